"""Requests as plain JSON values: copying, comparing and hashing them."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from contextkit.errors import InputError
from contextkit.history.messages import Json, digest_of
from contextkit.wire.canonical import canonical_json
from contextkit.wire.tokens import printable

MAX_DEPTH = 100
CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")
PROVENANCE = "contextkit"
"""The key under which an adapter says where a message came from."""
_UNHASHED = (*CACHE_MARKERS, PROVENANCE)
TEXT_TYPES = ("text", "input_text", "output_text")
_SCALARS = (str, int, float, type(None))


def plain(value: Any, depth: int = 0) -> Any:
    """A copy made of dicts and lists only. SDK objects become what the SDK would send."""
    if isinstance(value, _SCALARS):
        return value
    if depth > MAX_DEPTH:
        raise InputError(f"The request nests more than {MAX_DEPTH} levels deep. Pass that value as a JSON string.")
    if isinstance(value, dict | Mapping):
        return {key: plain(inner, depth + 1) for key, inner in value.items()}
    if hasattr(value, "model_dump"):
        local_only = getattr(value, "__api_exclude__", None)
        dumped = value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=local_only, warnings=False)
        return plain(dumped, depth + 1)
    if isinstance(value, list | tuple):
        return [plain(inner, depth + 1) for inner in value]
    raise InputError(f"The request holds a {type(value).__name__}, which is not JSON. Pass dicts, lists and strings.")


def snapshot(value: Any, as_plain: Any) -> Any:
    """A private copy that equals `value` until the caller changes it. Strings are shared, so comparing is quick."""
    return as_plain if as_plain == value else copy.deepcopy(value)


def with_strings(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy with every string changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: with_strings(inner, change) for key, inner in value.items()}
    return [with_strings(inner, change) for inner in value] if isinstance(value, list) else value


def sendable(value: Any) -> Any:
    """A copy that encodes as UTF-8."""
    return with_strings(value, printable)


def is_sendable(value: Any) -> bool:
    if isinstance(value, str):
        return printable(value) is value
    if isinstance(value, dict):
        return all(map(is_sendable, value.values()))
    return not isinstance(value, list) or all(map(is_sendable, value))


def copied(value: Any) -> Any:
    """A copy of plain JSON that shares only the strings."""
    if type(value) is dict:
        return {key: inner if type(inner) is str else copied(inner) for key, inner in value.items()}
    return [copied(inner) for inner in value] if type(value) is list else value


def as_parts(content: Any) -> list[Json]:
    """Content as a list of parts, whichever way it was written."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if content is None:
        return []
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        raise InputError(f"content must be a string or a list of objects, not {str(content)[:60]!r}")
    return content


def unmarked(part: Json) -> Json:
    """A message or part without cache markers."""
    bare = {key: value for key, value in part.items() if key not in CACHE_MARKERS}
    for key in ("content", "output"):
        if isinstance(bare.get(key), list):
            bare[key] = [unmarked(inner) if isinstance(inner, dict) else inner for inner in bare[key]]
    return bare


def fingerprint(parts: Iterable[Json]) -> str:
    """A hash that is the same however cache markers move, and whether text is a string or one part."""
    return digest_of(canonical_json([_canonical(part) for part in parts]))


def _canonical(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    bare = {key: value for key, value in part.items() if value is not None and key not in _UNHASHED}
    for key in ("content", "output"):
        if isinstance(bare.get(key), list):
            inner = [_canonical(item) for item in bare[key]]
            bare[key] = inner[0]["text"] if len(inner) == 1 and _is_bare_text(inner[0]) else inner
    return bare


def _is_bare_text(part: Any) -> bool:
    return isinstance(part, dict) and part.keys() == {"type", "text"} and part["type"] in TEXT_TYPES


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
