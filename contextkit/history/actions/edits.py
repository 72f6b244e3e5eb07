"""Finds the changes to files in a call's arguments or a patch."""

import re

from contextkit.history.actions.model import Change
from contextkit.history.hosts.tools import CONTENT_KEYS, DELETE_WORDS, NEW_KEYS, OLD_KEYS
from contextkit.history.messages import Fields, fields_of, text_at

PATCH_START = "*** Begin Patch"
_SEARCH = re.compile(r"^[-<]{3,} SEARCH\n", re.MULTILINE)
_REPLACEMENT = re.compile(r"(.+?)\n={3,}\n(.*?)\n?^[+>]{3,} REPLACE", re.MULTILINE | re.DOTALL)


def changes_by_tool(path: str, fields: Fields, words: frozenset[str]) -> tuple[Change, ...]:
    if isinstance(edits := fields.get("edits"), list):
        parts = (fields_of(edit) for edit in edits if isinstance(edit, dict))
        return tuple(_change(path, part, words) for part in parts)
    blocks = [_REPLACEMENT.match(block) for block in _SEARCH.split(text_at(fields, ("diff",)) or "")[1:]]
    if blocks and all(blocks):
        return tuple(Change(path, block[1], block[2]) for block in blocks if block)
    return (_change(path, fields, words),)


def changes_by_patch(patch: str) -> tuple[Change, ...]:
    """Hunks of a unified diff or of the `*** Begin Patch` format, context lines included."""
    changes: list[Change] = []
    path, whole = "", False
    hunk: list[str] = []
    lines = patch.replace("\r\n", "\n").rstrip("\n").split("\n")
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        opens_file = line.startswith("--- ") and following.startswith("+++ ")
        if line[:1] in " +-" and not opens_file:
            hunk.append(line)
            continue
        changes += _hunk(path, hunk, whole)
        hunk = []
        if opens_file:
            path, whole = following[4:].partition("\t")[0].removeprefix("b/"), line.startswith("--- /dev/null")
        elif line.startswith(("*** Update File: ", "*** Add File: ", "*** Delete File: ")):
            path, whole = line.partition(": ")[2].strip(), line.startswith("*** Add")
        if line.startswith(("*** Delete File: ", "*** Move to: ")):
            changes.append(Change(path, None, None, removes=True))
            path = line.partition(": ")[2].strip()
    return (*changes, *_hunk(path, hunk, whole))


def _change(path: str, fields: Fields, words: frozenset[str]) -> Change:
    old, new, content = (text_at(fields, keys) for keys in (OLD_KEYS, NEW_KEYS, CONTENT_KEYS))
    if words & {"insert", "append"}:
        return Change(path, "", new or content or "")
    if old:
        return Change(path, old, new or "")
    if words & {"write", "create", "save"}:
        return Change(path, None, content)
    return Change(path, None, None, removes=bool(words & DELETE_WORDS) and new is None and content is None)


def _hunk(path: str, lines: list[str], whole: bool) -> list[Change]:
    if lines and lines[0].startswith("+++ ") and len(lines) == 1:
        return []
    if not path or not any(line.startswith(("+", "-")) for line in lines):
        return []
    old = "\n".join(line[1:] for line in lines if not line.startswith("+"))
    new = "\n".join(line[1:] for line in lines if not line.startswith("-"))
    return [Change(path, None if whole else old, new)]
