"""Our tools beside the caller's: whether there is room for them, and in what form."""

import re
from collections.abc import Iterable, Mapping, Set
from typing import Any

from contextkit.history.messages import Json
from contextkit.wire.base import Format, tool_name

MOST_OPENAI_TOOLS = 128  # "Invalid 'tools': array too long", as in zed-industries/zed#42393
_OPENAI_MODEL = re.compile(r"(?:ft:)?(?:gpt-(?!oss)|o\d)")


def leaves_no_room(format: Format, theirs: int, ours: int) -> bool:
    """A caller who already sends more than the limit has a server without it."""
    return format.name != "anthropic" and theirs <= MOST_OPENAI_TOOLS < theirs + ours


def declared_in(history: Iterable[Json]) -> list[Json]:
    """Codex sends no `tools`. It declares them in an item of the history."""
    return [tool for item in history if item.get("type") == "additional_tools" for tool in item.get("tools") or ()]


def mode_of(request: Mapping[str, Any]) -> str:
    """The settings beside which a server may refuse tools that it takes otherwise."""
    return f"{bool(request.get('response_format'))} {request.get('reasoning_effort') or ''}"


def without_ours(outgoing: Json, request: Mapping[str, Any], ours: Set[str]) -> Json:
    tools = [tool for tool in outgoing["tools"] if tool_name(tool) not in ours]
    bare = {key: value for key, value in outgoing.items() if key != "tools"}
    return bare | ({"tools": tools or request["tools"]} if "tools" in request else {})


def for_parsing(outgoing: Json, request: Mapping[str, Any], ours: Set[str], format: Format) -> Json:
    """`chat.completions.parse` takes only strict tools (openai/lib/_parsing/_completions.py).

    Other servers may not know strict schemas, so ours are strict only where the request shows that this one does.
    """
    if format.name != "chat" or not outgoing.get("tools"):
        return outgoing
    theirs = {tool_name(tool): tool for tool in request.get("tools") or () if isinstance(tool, dict)}
    if not all((tool.get("function") or {}).get("strict") for tool in theirs.values()):
        return outgoing
    if not (theirs or request.get("response_format") or _OPENAI_MODEL.match(str(request.get("model")))):
        return outgoing
    # The caller's own objects, since one from `pydantic_function_tool` carries the class to parse its arguments into.
    tools = [
        _strict(tool) if (name := tool_name(tool)) in ours else theirs[name] if theirs.get(name) == tool else tool
        for tool in outgoing["tools"]
    ]
    return outgoing | {"tools": tools}


def _strict(tool: Json) -> Json:
    """A strict schema requires every property, so the optional ones may be null."""
    schema = tool["function"]["parameters"]
    properties = {
        name: _closed(each) if name in schema.get("required", ()) else _nullable(each)
        for name, each in schema["properties"].items()
    }
    closed = schema | {"properties": properties, "required": list(properties), "additionalProperties": False}
    return tool | {"function": tool["function"] | {"parameters": closed, "strict": True}}


def _closed(schema: Json) -> Json:
    """A strict schema has no object with free keys, so that is asked for as text."""
    if schema.get("additionalProperties") is not True:
        return schema
    return {"type": "string", "description": f"{schema['description']}: a JSON object, written as text"}


def _nullable(schema: Json) -> Json:
    return schema | {"type": [schema["type"], "null"]} | ({"enum": [*schema["enum"], None]} if "enum" in schema else {})
