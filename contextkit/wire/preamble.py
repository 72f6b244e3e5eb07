"""What precedes the history in a request: tool definitions and system text. It is sent as it came."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from contextkit.caching import cached_property
from contextkit.errors import InputError
from contextkit.history.messages import FRAMING_TOKENS, Count, Json
from contextkit.history.tools import CLASH_PREFIX, Tool
from contextkit.wire.base import Format, read_parts, tool_name
from contextkit.wire.shelf import Shelf
from contextkit.wire.values import compact_json, fingerprint, plain, sendable, snapshot, unmarked

_SCHEMA_KEYS = ("response_format", "output_config", "text")


@dataclass(frozen=True)
class Preamble:
    source: Any
    """The caller's values, to notice a change by."""
    system: Any
    tools: list[Json]
    leading: list[Json]
    """The system messages that open the history."""
    ours: dict[str, Tool]
    """Our tools by their usual name, each under the name that the model sees."""
    system_tokens: int
    tool_tokens: int
    digest: str
    text: str
    """All the system text."""
    added: frozenset[str] = frozenset()
    """The names of the tools that the caller did not declare."""
    shelf: Shelf | None = None
    """The caller's tools that `tools` leaves out, for want of room."""

    def definitions(self, used: Sequence[str]) -> list[Json]:
        return self.shelf.definitions(self.tools, used) if self.shelf else list(self.tools)

    @property
    def tokens(self) -> int:
        return self.system_tokens + self.tool_tokens

    @cached_property
    def leading_digests(self) -> frozenset[str]:
        return frozenset(fingerprint([native]) for native in self.leading)


def read_preamble(
    request: Mapping[str, Any], format: Format, ours: Sequence[Tool], count: Count, previous: Preamble | None
) -> Preamble:
    # `or None` also covers the SDKs' falsy placeholders for an argument left out.
    source = [request.get(key or "") or None for key in (format.system_key, "tools")]
    source += [
        leading_of(format.history(request)),
        [value for key in _SCHEMA_KEYS if isinstance(value := request.get(key), dict)],
    ]
    if previous and previous.source == source:
        return previous
    as_plain = plain(source)
    system, tools, leading, schemas = sendable(as_plain)
    if not (tools is None or (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools))):
        raise InputError('"tools" must be a list of tool definitions.')
    theirs = len(tools or ())
    tools, named = _with_ours(tools or [], ours, format)
    added = frozenset(str(tool_name(tool)) for tool in tools[theirs:])
    texts, _, others = read_parts(system, count)
    system_tokens = sum(block.tokens + FRAMING_TOKENS for block in (*texts, *others))
    opening_messages = [format.read(native, count) for native in leading]
    system_tokens += sum(message.tokens for message in opening_messages)
    text = "\n".join([*(block.text for block in texts), *(message.text for message in opening_messages)])
    loaded = [unmarked(tool) for tool in tools if not tool.get("defer_loading")]
    tool_tokens = count(compact_json([*loaded, *schemas])) + FRAMING_TOKENS
    digest = fingerprint([{"content": system}, *tools, *leading])
    return Preamble(
        snapshot(source, as_plain), system, tools, leading, named, system_tokens, tool_tokens, digest, text, added
    )


def leading_of(history: Iterable[Any]) -> list[Any]:
    return list(takewhile(lambda native: _role(native) in ("system", "developer"), history))


def _role(native: Any) -> Any:
    return native.get("role") if isinstance(native, dict) else getattr(native, "role", None)


def _with_ours(tools: list[Json], ours: Sequence[Tool], format: Format) -> tuple[list[Json], dict[str, Tool]]:
    """A tool with our description is ours already: a request fed back, or a framework's own registration."""
    descriptions = {tool_name(tool): (tool.get("function") or tool).get("description") for tool in tools}
    named = {}
    for tool in ours:
        name = tool.name
        while descriptions.get(name, tool.description) != tool.description:
            name = CLASH_PREFIX + name
        named[tool.name] = replace(tool, name=name)
    added = [format.definition(tool) for tool in named.values() if tool.name not in descriptions]
    return [*tools, *added], named
