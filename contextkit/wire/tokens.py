"""Token counts that accept any string."""

from functools import cache, lru_cache

import toktok  # type: ignore[import-untyped]

from contextkit.errors import PolicyError
from contextkit.history.messages import Count

DEFAULT_ENCODING = "o200k_base"
SLICE_CHARS = 65_536  # very long runs of whitespace overflow the tokenizers' regex stack
SHORT_CHARS = 80


def printable(text: str) -> str:
    """Replace lone surrogates, which neither a tokenizer nor an SDK can encode."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


@cache
def counter(tokenizer: str = DEFAULT_ENCODING) -> Count:
    """The counting function for an encoding or model that tiktoken knows."""
    count_slice = _count_offline if tokenizer == DEFAULT_ENCODING else _tiktoken_counter(tokenizer)

    def count_long(text: str) -> int:
        if len(text) <= SLICE_CHARS:
            return count_slice(printable(text))
        return sum(count_slice(printable(text[at : at + SLICE_CHARS])) for at in range(0, len(text), SLICE_CHARS))

    count_short = lru_cache(maxsize=32_768)(count_long)  # names and labels come round on every rewrite
    return lambda text: count_short(text) if len(text) <= SHORT_CHARS else count_long(text)


def _count_offline(text: str) -> int:
    # `batch_count` starts a thread for every call, which takes several times as long as counting a usual message.
    tokens: int = toktok._encoding(DEFAULT_ENCODING).count(text)
    return tokens


def _tiktoken_counter(name: str) -> Count:
    import tiktoken

    try:
        known = name in tiktoken.list_encoding_names()
        encoding = tiktoken.get_encoding(name) if known else tiktoken.encoding_for_model(name)
    except KeyError:
        choices = ", ".join(tiktoken.list_encoding_names())
        raise PolicyError(f"tokenizer: tiktoken does not know {name!r}. Use an OpenAI model or: {choices}.") from None
    except OSError as error:
        raise PolicyError(
            f"tokenizer: tiktoken could not download {name!r} ({error}). "
            f"Point TIKTOKEN_CACHE_DIR at a copy, or use {DEFAULT_ENCODING}, which needs no network."
        ) from error
    return lambda text: len(encoding.encode_ordinary(text))
