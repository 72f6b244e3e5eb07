"""Where large artifacts live: a folder that only its owner can read, and that a person can grep."""

import os
import re
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from contextkit.errors import StoreError
from contextkit.forking import Lock

ARTIFACT_NAME = re.compile(r"[a-z0-9_-]+/[0-9a-f]{64}(\.(?P<at>[0-9]+)-[0-9a-f]+)?\.[a-z]+(\.\w+\.part)?")
HANDOFF_NAME = re.compile(r"[a-z0-9_-]+/handoff-(?P<conversation>[0-9a-f]+)\.md")
UPLOAD_SECONDS = 3600


def handoff_key(scope: str, conversation: str) -> str:
    return f"{scope}/handoff-{conversation}.md"


def digest_in(key: str) -> str:
    return key.partition("/")[2].partition(".")[0]


def may_await_its_row(key: str) -> bool:
    """Whether it was uploaded so lately that the turn which did so may not have ended."""
    found = ARTIFACT_NAME.fullmatch(key)
    return bool(found and found["at"] and time.time() - int(found["at"]) < UPLOAD_SECONDS)


def _is_ours(key: str) -> bool:
    return bool(ARTIFACT_NAME.fullmatch(key) or HANDOFF_NAME.fullmatch(key))


class Blobs(Protocol):
    """Contents under keys of the form NAMESPACE/DIGEST.SUFFIX. A write is whole or absent."""

    def new_key(self, scope: str, digest: str, suffix: str) -> str: ...
    def write(self, key: str, data: bytes, *, only_copy: bool = True) -> None: ...
    def read(self, key: str) -> bytes | None: ...
    def delete(self, key: str) -> None: ...
    def keys(self, scope: str | None = None) -> list[str]: ...
    def flush(self) -> None:
        """Make each only copy survive a power cut."""


@contextmanager
def reporting(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise StoreError(
            f"Cannot {action} {path}: {cause}. Check that disk's space and permissions, "
            "or choose another folder with root= (or --root)."
        ) from error


def sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder.
        return
    with reporting("flush", path):
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_whole(path: Path, data: bytes, *, prefix: str | None = None, durable: bool = False) -> None:
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=prefix, suffix=".part")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        os.replace(partial, path)
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise


class Files:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unflushed: set[Path] = set()
        self._staged: dict[str, Path] = {}
        self._lock = Lock()

    def new_key(self, scope: str, digest: str, suffix: str) -> str:
        return f"{scope}/{digest}.{suffix}"

    @contextmanager
    def staged(self, key: str, data: bytes) -> Iterator[None]:
        """Puts it on the disk under another name. Meanwhile, `write` has only to rename it."""
        with self._at(key, "write") as path:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.part")
            with suppress(FileNotFoundError):  # clean-up took it, so `write` will start again
                write_whole(partial, data, prefix=f"{path.name}.", durable=True)
        self._staged[key] = partial
        try:
            yield
        finally:
            self._staged.pop(key, None)
            with suppress(OSError):
                partial.unlink()

    def write(self, key: str, data: bytes, *, only_copy: bool = True) -> None:
        with self._at(key, "write") as path:
            try:
                self._staged.pop(key).replace(path)
            except (KeyError, FileNotFoundError):  # clean-up may have taken it
                path.parent.mkdir(mode=0o700, exist_ok=True)
                write_whole(path, data, prefix=f"{path.name}.")
        if only_copy:
            with self._lock:
                self._unflushed |= {path, path.parent, self._folder}

    def read(self, key: str) -> bytes | None:
        with self._at(key, "read") as path:
            return path.read_bytes() if path.is_file() else None

    def delete(self, key: str) -> None:
        with self._at(key, "delete") as path:
            path.unlink(missing_ok=True)

    def keys(self, scope: str | None = None) -> list[str]:
        with reporting("list", self._folder):
            keys = (f"{path.parent.name}/{path.name}" for path in self._folder.glob(f"{scope or '*'}/*"))
            return list(filter(_is_ours, keys))

    def flush(self) -> None:
        with self._lock:
            for path in filter(os.path.exists, self._unflushed):
                sync(path)
            self._unflushed.clear()

    @contextmanager
    def _at(self, key: str, action: str) -> Iterator[Path]:
        path = self._folder / key
        # A cloned repository may bring a store of its own, with any names and links in it.
        if not _is_ours(key) or os.path.islink(path.parent) or os.path.islink(path):
            raise StoreError(f"{key!r} in the store at {self._folder} is a link or no artifact. Remove it.")
        with reporting(action, path):
            yield path
