"""Deletes the files that no row names any more.

A file in a folder is named by its content, so a turn may want it again at any moment: it goes while other writers
wait. An object in a bucket has a name that is never used twice, so it goes with no lock or connection held.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import filterfalse
from typing import TypeVar

from contextkit.store.database import Database
from contextkit.store.files import HANDOFF_NAME, Files, digest_in, handoff_key, may_await_its_row
from contextkit.store.opening import Backend

T = TypeVar("T")

BATCH = 200


def listed(backend: Backend, scope: str | None) -> list[str]:
    """Call this before the rows go: it leaves out what is written later, and fails early if the bucket is away."""
    return backend.blobs.keys(scope) if backend.blobs else []


def strays(keys: list[str]) -> list[str]:
    """Those that may go unless a row names them."""
    return [key for key in keys if not may_await_its_row(key)]


def sweep(backend: Backend, keys: Collection[str]) -> None:
    database, blobs = backend.database, backend.blobs
    if blobs is None:
        return
    for batch in batches(sorted(set(keys))):
        if not (unnamed := _unnamed(database, batch)):
            continue
        if isinstance(blobs, Files):
            with database.transaction(alone=True):
                for key in _unnamed(database, unnamed):
                    blobs.delete(key)
        else:
            for key in filterfalse(HANDOFF_NAME.fullmatch, unnamed):  # only a folder has those
                blobs.delete(key)


def _unnamed(database: Database, keys: Sequence[str]) -> list[str]:
    named = set()
    for scope in {key.partition("/")[0] for key in keys}:
        sql = "SELECT file FROM artifacts WHERE namespace = ? AND digest IN ?"
        named |= {file for (file,) in database.rows(sql, scope, list(map(digest_in, keys)))}
        if owners := [found["conversation"] for key in keys if (found := HANDOFF_NAME.fullmatch(key))]:
            sql = "SELECT conversation FROM conversations WHERE namespace = ? AND conversation IN ?"
            named |= {handoff_key(scope, owner) for (owner,) in database.rows(sql, scope, owners)}
    return [key for key in keys if key not in named]


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))
