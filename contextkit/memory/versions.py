"""The version that memory files carry. Tier 1 and hand-written Markdown have no mark, and are version 1."""

import json
import re
from contextlib import suppress

from contextkit.errors import InputError

VERSION = 1

_MARK = re.compile(r"^<!-- contextkit-memory v([0-9]{1,6}) ", re.MULTILINE)


def check_markdown(name: str, text: str) -> None:
    for found in _MARK.finditer(text):
        _check(name, int(found[1]))


def check_json(name: str, text: str) -> None:
    """Call this before validating: a later format may have any shape, and must not be taken for damage."""
    with suppress(json.JSONDecodeError, RecursionError):
        document = json.loads(text, parse_int=float)  # an int of thousands of digits would raise
        if isinstance(document, dict) and isinstance(version := document.get("version"), float):
            _check(name, version)


def _check(name: str, version: float) -> None:
    if version > VERSION:
        raise InputError(f"{name} is in memory format {version:g}. Upgrade contextkit to read it.")
