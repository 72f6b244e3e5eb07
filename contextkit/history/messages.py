"""Messages and their parts. Nothing here changes once made, so hashes and counts are worked out once, on demand."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from blake3 import blake3

from contextkit.caching import cached_property

Json = dict[str, Any]
Fields = Mapping[str, Any]
Count = Callable[[str], int]
Role = Literal["system", "user", "assistant", "tool"]
Origin = Literal["refusal", "user", "reviewer_or_tool", "answer_receipt"]

ID_DIGITS = 12
FRAMING_TOKENS = 4
RETRACTED = "[retracted: this text was withdrawn as unreliable. Do not rely on it or on what followed from it.]"


def encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def digest_of(content: str | bytes) -> str:
    return blake3(encode(content) if isinstance(content, str) else content).hexdigest()


@dataclass(eq=False)
class Block:
    """One run of text: the unit that is stored, cited and recalled."""

    text: str
    count: Count

    @cached_property
    def digest(self) -> str:
        return digest_of(self.text)

    @property
    def id(self) -> str:
        return self.digest[:ID_DIGITS]

    @cached_property
    def tokens(self) -> int:
        return self.count(self.text)


@dataclass(eq=False)
class Media:
    """An image, document or sound. One given by address has no data of ours, only that address."""

    media_type: str
    data: bytes
    tokens: int

    @cached_property
    def digest(self) -> str:
        return digest_of(self.data)

    @property
    def id(self) -> str:
        return self.digest[:ID_DIGITS]


@dataclass(eq=False)
class Call:
    id: str
    name: str
    raw: Block
    """The arguments as the provider counts them: JSON, or a free-form tool's input."""
    kind: Literal["plain", "async", "built_in"] = "plain"
    """Only a plain call has to be answered at once, and only it can be answered by us."""
    by_program: bool = False
    """A program that the model wrote made it, and reads its result."""

    @cached_property
    def arguments(self) -> Json:
        """Anything but a JSON object stands under the key `input`."""
        try:
            parsed = json.loads(self.raw.text)
        except (ValueError, RecursionError):
            parsed = None
        return parsed if isinstance(parsed, dict) else {"input": self.raw.text}

    @cached_property
    def block(self) -> Block:
        """The arguments without JSON's escapes, so that they can be searched and quoted."""
        return Block("\n".join(f"{key}: {value}" for key, value in _leaves(self.arguments)), self.raw.count)


def fields_of(arguments: Fields) -> Fields:
    """Arguments under one spelling, so that `old_text` and `oldText` meet."""
    return {key.lower().replace("_", ""): value for key, value in arguments.items()}


def text_at(fields: Fields, keys: tuple[str, ...]) -> str | None:
    """The first of these arguments to hold text. Some models send every unused argument as an empty string."""
    texts = [value for key in keys if isinstance(value := fields.get(key), str)]
    return next(filter(None, texts), "") if texts else None


def _leaves(arguments: Json) -> Iterator[tuple[str, object]]:
    """Without recursion, since a model can nest its arguments to any depth."""
    waiting: list[tuple[str, object]] = [("", arguments)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed(value.items())
        elif isinstance(value, list):
            waiting += ((key, inner) for inner in reversed(value))
        else:
            yield key, value


@dataclass(eq=False)
class Result:
    call_id: str
    blocks: tuple[Block, ...]
    media: tuple[Media, ...] = ()
    is_error: bool = False
    sealed: bool = False
    """The provider requires this result as it is, so it can only leave with its step."""
    for_program: bool = False
    """A program reads it and the model does not, so it takes no room in the window."""
    is_running: bool = False
    """More results of its call will follow."""
    needs_call: bool = True
    """Whether we may conclude, from seeing no call for it, that the provider would refuse it."""
    exit_code: int | None = None
    """Where the provider's shape has a field for it."""
    origin: Origin | None = None
    """What it is, where a framework knows that it is not, or may not be, a tool's own output."""
    ran_with: str | None = None
    """The arguments that a reviewer put in place of the model's, as JSON."""

    @cached_property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)

    @property
    def items(self) -> tuple[Block | Media, ...]:
        return (*self.blocks, *self.media)

    @cached_property
    def tokens(self) -> int:
        return sum(item.tokens for item in self.items)


class Link(NamedTuple):
    """A message's part in a job that the provider wants to see whole: a program, a server's call, an approval."""

    job: str
    part: Literal["begins", "continues", "ends"]


@dataclass(eq=False)
class Message:
    """One native message or item. Developer text is `system`; a message of results alone is `tool`."""

    role: Role
    native: Json
    prose: tuple[Block, ...] = ()
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    media: tuple[Media, ...] = ()
    thinking: tuple[Block, ...] = ()
    opaque: tuple[Block, ...] = ()
    """Text of parts that pass through unread: it takes room, and is stored like the rest."""
    carries_state: bool = False
    """It holds the provider's own summary of what came before, and the newest such is needed in every request."""
    expires: bool = False
    """System text that holds for one turn only."""
    attached: bool = False
    """It completes something that the step before began, so no cut may fall before it."""
    links: tuple[Link, ...] = ()
    is_reference: bool = False
    """It stands for an item that only the server has, which may be a call or a result."""
    loads: tuple[str, ...] = ()
    """The deferred tools that the model has for as long as this message is in view."""
    holds_sources: bool = False
    """It has documents or search results, which a reply can cite by their position."""
    cites: bool = False
    digest: str = ""
    """A hash of the content that ignores cache markers and how the caller spelled it."""
    markers: int = 0
    """How often the caller has moved its cache markers, which is the one way that `native` changes."""
    redacted: Json | None = None
    """`native` with its secrets replaced. When set, every part above was read from this copy."""

    @cached_property
    def text(self) -> str:
        return "\n".join(block.text for block in self.prose)

    @cached_property
    def tokens(self) -> int:
        parts: tuple[Block | Result | Media, ...] = (
            *self.prose,
            *self.thinking,
            *self.opaque,
            *(result for result in self.results if not result.for_program),
            *self.media,
        )
        calls = sum(call.raw.tokens + call.raw.count(call.name) + FRAMING_TOKENS for call in self.calls)
        return FRAMING_TOKENS + calls + sum(part.tokens for part in parts)

    @property
    def blocks(self) -> tuple[Block, ...]:
        """Everything that can be read back by id."""
        outputs = (block for result in self.results for block in result.blocks)
        return (*outputs, *self.prose, *(call.block for call in self.calls), *self.opaque)

    @property
    def items(self) -> tuple[Block | Media, ...]:
        return (*self.blocks, *self.all_media)

    @property
    def all_media(self) -> tuple[Media, ...]:
        return (*(item for result in self.results for item in result.media), *self.media)
