"""Redacts the parts of a message that a model reads, and leaves those that the provider checks."""

import json
from collections.abc import Callable
from typing import Any

from contextkit.history.messages import Count, Json, Message
from contextkit.redaction.attachments import with_base64
from contextkit.wire import Format
from contextkit.wire.values import compact_json

Redact = Callable[[str], str]

_SEALED = frozenset({"signature", "encrypted_content", "thought_signature"})
_STRUCTURE = frozenset({"type", "role", "id", "call_id", "tool_call_id", "tool_use_id"})
_ARGUMENTS = ("input", "arguments", "env")


def read_redacted(native: Json, format: Format, count: Count, redact: Redact | None) -> Message:
    """Its parts are read from the redacted copy. It is known by the original, which is sent while it is whole."""
    original = format.read(native, count)
    if not redact or (redacted := redacted_message(native, redact)) == native:
        return original
    message = format.read(redacted, count)
    message.native, message.redacted = native, redacted
    message.digest, message.tokens = original.digest, original.tokens
    return message


def redacted_message(value: Any, redact: Redact) -> Any:
    """A copy of a message, or of any part of a request."""
    if isinstance(value, list):
        return [redacted_message(inner, redact) for inner in value]
    if not isinstance(value, dict):
        return redacted_value(value, redact)
    kind = value.get("type")
    if kind in ("redacted_thinking", "input_audio"):
        return value
    if kind == "base64" and isinstance(value.get("data"), str):
        return {**value, "data": with_base64(value["data"], str(value.get("media_type")), redact)}
    return {_name(key, redact): _field(key, inner, redact) for key, inner in value.items()}


def redacted_value(value: Any, redact: Redact) -> Any:
    """A copy of data in which no key has a meaning of its own."""
    if isinstance(value, dict):
        return {redacted_value(key, redact): redacted_value(inner, redact) for key, inner in value.items()}
    if isinstance(value, list):
        return [redacted_value(inner, redact) for inner in value]
    return redact(value) if isinstance(value, str) else value


def _name(key: Any, redact: Redact) -> Any:
    return key if key in _STRUCTURE or key in ("content", "text") else redacted_value(key, redact)


def _field(key: Any, value: Any, redact: Redact) -> Any:
    if not isinstance(value, str):
        return _arguments(value, redact) if key in _ARGUMENTS else redacted_message(value, redact)
    if key in _SEALED or key in _STRUCTURE:
        return value
    if key == "file_data" and not value.startswith("data:"):
        return with_base64(value, "", redact)
    return _written_arguments(value, redact) if key in _ARGUMENTS else redact(value)


def _arguments(value: Any, redact: Redact) -> Any:
    """Value by value, and then as a whole, since a pattern may know a value by its key."""
    value = redacted_value(value, redact)
    if not isinstance(value, dict | list):
        return value
    written = compact_json(value)
    return value if (redacted := redact(written)) == written else json.loads(redacted)


def _written_arguments(text: str, redact: Redact) -> str:
    """The same for arguments that come as JSON text, which keeps its spelling where it can."""
    try:
        parsed = json.loads(text)
        redacted = redacted_value(parsed, redact)
    except (ValueError, RecursionError):
        return redact(text)
    return redact(text if redacted == parsed else compact_json(redacted))
