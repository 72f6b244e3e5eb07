"""Where one namespace's memory files are kept: in the project, or in a store that many workers share."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

from filelock import FileLock

from contextkit.errors import InputError
from contextkit.policy import Policy, inside
from contextkit.store import Store
from contextkit.store.files import reporting, write_whole

Files = dict[str, str]
T = TypeVar("T")

MAX_BYTES = 8_000_000
LOCK_SECONDS = 30
DEFAULT_SCOPE = "default"
NAMESPACES = "namespaces"

_KEY = "memory/files/v1"
_OURS = re.compile(r".*\.md|.*\.originals\.json|retired-.*\.json|audits\.json")


class Shelf(Protocol):
    place: str
    """What goes before a file's name when it is cited."""

    def read(self) -> Files: ...

    def update(self, edit: Callable[[Files], T]) -> T:
        """Change the files in place, excluding other writers. `edit` may be run more than once."""


class FolderShelf:
    def __init__(self, policy: Policy, root: Path, scope: str) -> None:
        inner = "" if scope == DEFAULT_SCOPE else f"{NAMESPACES}/{scope}/"
        self.place = f"{policy.memory.folder.rstrip('/')}/{inner}"
        self._folder = inside(policy.inside(root, policy.memory.folder), inner)

    def read(self) -> Files:
        texts = {name: read_text(inside(self._folder, name), MAX_BYTES) for name in self.names()}
        return {name: text for name, text in texts.items() if text is not None}

    def names(self) -> list[str]:
        if not self._folder.is_dir():
            return []
        with reporting("list", self._folder):
            return sorted(name for name in os.listdir(self._folder) if _OURS.fullmatch(name) and name[0] != ".")

    def clear(self) -> None:
        """Whatever the files hold, and with what a crash left half written."""
        if self._folder.is_dir():
            with (
                reporting("erase memory in", self._folder),
                FileLock(inside(self._folder, ".lock"), timeout=LOCK_SECONDS, mode=0o600),
            ):
                for path in (*map(self._folder.joinpath, self.names()), *self._folder.glob("tmp*.part")):
                    path.unlink()

    def update(self, edit: Callable[[Files], T]) -> T:
        if not self._folder.is_dir():
            files: Files = {}
            result = edit(files)
            if not files:
                return result
        with reporting("write memory in", self._folder):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(inside(self._folder, ".lock"), timeout=LOCK_SECONDS, mode=0o600):
                before = self.read()
                result = edit(after := dict(before))
                _check_size(after)
                if not os.path.lexists(self._folder / ".gitignore"):
                    write_whole(self._folder / ".gitignore", b".lock\n*.part\n", durable=True)
                # Files that grow go first, so a crash in the middle of a move can repeat a memory but not lose it.
                for name in sorted(after, key=lambda name: len(before.get(name, "")) - len(after[name])):
                    if after[name] != before.get(name):
                        write_whole(self._folder / name, after[name].encode(), durable=True)
                for name in before.keys() - after.keys():
                    (self._folder / name).unlink()
        return result


class StoreShelf:
    place = ""

    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self) -> Files:
        return dict(json.loads(self._store.load("", _KEY) or "{}"))

    def update(self, edit: Callable[[Files], T]) -> T:
        while True:
            before = self._store.load("", _KEY)
            result = edit(files := json.loads(before or "{}"))
            _check_size(files)
            after = json.dumps(files, sort_keys=True)
            if after == (before or "{}") or self._store.swap("", _KEY, before, after):
                return result


class NoShelf:
    place = ""

    def read(self) -> Files:
        return {}

    def update(self, edit: Callable[[Files], T]) -> T:
        raise InputError("The policy sets memory.scope to namespace, so give a namespace to keep memories in.")


def shelf_for(policy: Policy, root: Path, store: Store, *, project_files: bool = True) -> Shelf:
    if project_files and store.database.dialect == "sqlite":
        return FolderShelf(policy, root, store.namespace)
    return StoreShelf(store)


def read_text(path: Path, max_bytes: int) -> str | None:
    """None when there is no such file."""
    with reporting("read", path):
        if not path.is_file():
            return None
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than {max_bytes:,} bytes. Split it, or move it away.")
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text, or holds a NUL byte. Save it with the UTF-8 encoding.")
    return text


def _check_size(files: Files) -> None:
    for name, text in files.items():
        if len(text.encode()) > MAX_BYTES:
            raise InputError(f"{name} would pass {MAX_BYTES:,} bytes. Forget or promote some memories first.")
