"""What a provider's response or error says about the request that was sent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from contextkit.history.usage import Usage

# The wordings from Gemini's on are those that badlogic/pi-mono collects in packages/ai/src/utils/overflow.ts.
_OVERFLOW = re.compile(
    r"prompt is too long|context[_ ]length[_ ]exceeded|exceed the configured limit|maximum context length"
    r"|exceeds? the context window|exceed_context_size_error|exceeds the available context size"
    r"|ContextWindowExceeded|input is too long|exceed context limit|request_too_large|maximum model length"
    r"|input token count.{0,30}exceeds the maximum"  # Gemini
    r"|maximum prompt length is \d"  # xAI
    r"|reduce the length of the messages"  # Groq
    r"|greater than the context length"  # LM Studio
    r"|exceeded model token limit"  # Kimi
    r"|context window exceeds limit"  # MiniMax
    r"|prompt token count of \d+ exceeds the limit"  # Copilot
    r"|longer than the model'?s context length",  # Together
    re.IGNORECASE,
)
_LIMIT = re.compile(
    r"(?:tokens > |maximum context length is |maximum model length of |n_ctx\W{1,4}|context size \("
    r"|context limit: \d+ \+ \d+ > |model token limit: |model'?s context length \()(\d[\d,]*)"
)
_INPUT_LIMIT = re.compile(
    r"(?:configured limit of |tokens allowed \(?|maximum prompt length is |\d exceeds the limit of )(\d[\d,]*)"
)
_PROMPT = re.compile(
    r"(?:too long: |resulted in |n_prompt_tokens\W{1,4}|context limit: |request has |request contains "
    r"|token count \(|token count of )(\d[\d,]*)|(\d[\d,]*) in (?:the|your) messages"
)
_NO_TOOLS = re.compile(
    r"does not support tools"  # ollama/ollama#5793
    r"|tool choice requires --enable-auto-tool-choice"  # vLLM, in langchain4j/langchain4j#2550
    r"|tools param requires --jinja"  # llama.cpp, tools/server/server-common.cpp
    r"|No endpoints found that support tool use"  # OpenRouter
    r"|'tools': array too long"  # OpenAI, in zed-industries/zed#42393
    # Not beside JSON output or reasoning: Gemini in googleapis/python-genai#867, and users' reports of OpenAI and Groq.
    r"|function (?:calling|tools) with [^.]{1,80} (?:unsupported|not supported)"
    r"|cannot be combined with tool"
    r"|\b(?:tools?|tool use|(?:tool|function) call(?:ing|s)?)\W{1,2}(?:is|are) not (?:supported|enabled)"
    r"|(?:not|n't) support (?:tool|function)[ _-]?(?:use|call)",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(
    r"extra[_ ](?:forbidden|inputs|param)|un(?:known|recogni[sz]ed|supported|expected)|not (?:supported|allowed)",
    re.IGNORECASE,
)
_STALE_THINKING = "bound to a different conversation"

# A server that validates with pydantic repeats what it was sent, as a field or within its message.
_ECHO_KEYS = ("input", "body", "messages", "request", "failed_generation")
_ECHO = re.compile(rf"""["'](?:{"|".join(_ECHO_KEYS)}|content)\\?["']: ?\\?["'\[{{]|input_value=""")
NOT_OF_THE_REQUEST = (401, 403, 429)
_MOST_TOKENS = 2**40
_SERVER_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call", "server_tool_use")


@dataclass(frozen=True)
class ProviderOutcome:
    prompt_tokens: int | None = None
    overflow: bool = False
    limit_tokens: int | None = None
    limit_is_of_input: bool = False
    """The reply has its room beyond that limit."""
    stale_thinking: bool = False
    refuses_tools: bool = False
    reasoning_tokens: int = 0
    sums_passes: bool = False
    """The server ran tools of its own, so `prompt_tokens` is more than one prompt's."""
    usage: Usage | None = None
    has_failed: bool = False


def outcome_of(response: Any) -> ProviderOutcome:
    """Reads SDK objects, exceptions and plain JSON bodies alike."""
    if isinstance(response, BaseException):
        status, body = getattr(response, "status_code", None), getattr(response, "body", None)
        if status in NOT_OF_THE_REQUEST:
            return ProviderOutcome(has_failed=True)
        said = f"{type(response).__name__} {own_words(str(response))} {own_words(body)}"
        return _rejection(said, too_large=status == 413)
    if error := _field(response, "error"):
        return _rejection(own_words(error), too_large=False)
    if _field(response, "object") == "error" or _field(response, "type") == "error":
        return _rejection(own_words(response), too_large=False)
    usage = _field(response, "usage")
    details = _field(usage, "output_tokens_details") or _field(usage, "completion_tokens_details")
    parts = _field(response, "output") or _field(response, "content")
    ran_tools = isinstance(parts, list) and any(_field(part, "type") in _SERVER_CALLS for part in parts)
    return ProviderOutcome(
        _prompt_tokens(usage),
        reasoning_tokens=_field(details, "reasoning_tokens") or _field(details, "thinking_tokens") or 0,
        sums_passes=ran_tools and not _field(usage, "iterations"),
        usage=usage_of(response),
    )


def refuses(error: object, parameter: str) -> bool:
    """Whether the server says that it does not know a parameter, as opposed to disliking its value."""
    said = own_words(getattr(error, "body", None) or error)
    return parameter in said and bool(_UNKNOWN.search(said))


def own_words(error: object) -> str:
    """What the server says, without what it repeats of the request."""
    if isinstance(error, Mapping):
        return " ".join(f"{key}: {own_words(value)}" for key, value in error.items() if key not in _ECHO_KEYS)
    if isinstance(error, list):
        return " ".join(map(own_words, error))
    return _ECHO.split(str(error), maxsplit=1)[0]


def usage_of(reply: Any) -> Usage | None:
    """What is charged for, which is every pass over the prompt."""
    usage = _field(reply, "usage")
    # Anthropic's totals leave out a compaction of the server's own.
    passes = [usage, *(each for each in _field(usage, "iterations") or () if _field(each, "type") == "compaction")]
    total = Usage(*map(sum, zip(*map(_charged, passes), strict=True)))
    return total if total.input_tokens else None


def _charged(usage: Any) -> Usage:
    details = _field(usage, "input_tokens_details") or _field(usage, "prompt_tokens_details")
    return Usage(
        _input_tokens(usage),
        _first(usage, "output_tokens", "completion_tokens"),
        _first(usage, "cache_read_input_tokens", "prompt_cache_hit_tokens") or _first(details, "cached_tokens"),
        _first(usage, "cache_creation_input_tokens") or _first(details, "cache_write_tokens"),
        _first(_field(usage, "cache_creation"), "ephemeral_1h_input_tokens"),
    )


def _first(fields: Any, *names: str) -> int:
    counts = (_field(fields, name) for name in names)
    return next((int(count) for count in counts if isinstance(count, int | float) and 0 < count < _MOST_TOKENS), 0)


def _rejection(text: str, *, too_large: bool) -> ProviderOutcome:
    if not (too_large or _OVERFLOW.search(text)):
        refuses_tools = bool(_NO_TOOLS.search(text))
        return ProviderOutcome(stale_thinking=_STALE_THINKING in text, refuses_tools=refuses_tools, has_failed=True)
    of_input = _number(_INPUT_LIMIT.search(text))
    limit = of_input or _number(_LIMIT.search(text))
    return ProviderOutcome(_number(_PROMPT.search(text)), True, limit, bool(of_input), has_failed=True)


def _number(match: re.Match[str] | None) -> int | None:
    return int(match[match.lastindex or 0].replace(",", "")) if match else None


def _prompt_tokens(usage: Any) -> int | None:
    # With server tools or compaction, Anthropic's totals add up several passes over the prompt.
    passes = [entry for entry in _field(usage, "iterations") or () if _field(entry, "type") == "message"]
    return _input_tokens(passes[-1] if passes else usage) or None


def _input_tokens(usage: Any) -> int:
    if included := _field(usage, "prompt_tokens"):
        return int(included)
    # OpenAI's input_tokens includes cached tokens and has neither of the other two fields.
    fields = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return sum(_first(usage, name) for name in fields)


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
