"""Reads the files in which agents keep their settings."""

import json
import re
from pathlib import Path
from typing import Any

from contextkit.errors import InputError
from contextkit.history.messages import Json

_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*["']?([^\s"']+)""", re.MULTILINE)
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*[\s\S]*?\*/")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    except (OSError, UnicodeDecodeError) as error:
        raise unreadable(path, error) from None


def read_variables(path: Path) -> dict[str, str]:
    return dict(_ASSIGNMENT.findall(read_text(path)))


def parse_json(text: str, source: object) -> Json:
    """Settings may have comments, and a comma after the last item."""
    bare = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
    try:
        settings = json.loads(bare.strip() or "{}")
    except ValueError as error:
        raise unreadable(source, error) from None
    if not isinstance(settings, dict):
        raise unreadable(source, "it is not a JSON object")
    return settings


def unreadable(source: object, cause: object) -> InputError:
    return InputError(f"Cannot read {source} ({cause}), which may say where the agent's requests go. Correct it.")


def merged(*layers: Json) -> Json:
    """Later settings win, key by key."""
    whole: Json = {}
    for key, value in (item for layer in layers for item in layer.items()):
        known = whole.get(key)
        whole[key] = merged(known, value) if isinstance(known, dict) and isinstance(value, dict) else value
    return whole


def setting(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings
