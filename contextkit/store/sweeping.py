"""Deletes the files that no row names any more.

A file in a folder is named by its content, so a turn may want it again at any moment: it goes while other writers
wait. An object in a bucket has a name that is never used twice, so it goes with no lock or connection held.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from contextkit.store.database import Database
from contextkit.store.files import HANDOFF_NAME, Blobs, Files, digest_in, handoff_key, may_await_its_row
from contextkit.store.opening import Backend

T = TypeVar("T")

BATCH = 200
CONDEMNED = "condemned:"
"""Before a file's key, the key of a namespace-wide value which says that the file is yet to be deleted."""


def listed(backend: Backend, scope: str | None) -> list[str]:
    """Call this before the rows go: it leaves out what is written later, and fails early if the bucket is away."""
    return backend.blobs.keys(scope) if backend.blobs else []


def strays(keys: list[str]) -> list[str]:
    """Those that may go unless a row names them."""
    return [key for key in keys if not may_await_its_row(key)]


def condemn(database: Database, scope: str, keys: Iterable[str]) -> None:
    """In the transaction that drops their rows. Should the sweep fail, a later one knows that these may go."""
    rows = [(scope, CONDEMNED + key, b"") for key in keys]
    database.run_many("INSERT INTO entries VALUES (?, '', ?, ?) ON CONFLICT DO NOTHING", rows)


def condemned(database: Database, scope: str | None) -> list[str]:
    sql = "SELECT key FROM entries WHERE conversation = '' AND key > ? AND key < ?"
    bounds = CONDEMNED, f"{CONDEMNED}~"
    rows = database.rows(sql, *bounds) if scope is None else database.rows(f"{sql} AND namespace = ?", *bounds, scope)
    return [key.removeprefix(CONDEMNED) for (key,) in rows]


def sweep(backend: Backend, keys: Collection[str]) -> None:
    database, blobs = backend.database, backend.blobs
    if blobs is None:
        return
    for scope, of_scope in groupby(sorted(set(keys)), lambda key: key.partition("/")[0]):
        for batch in batches(list(of_scope)):
            if unnamed := _unnamed(database, scope, batch):
                _delete(database, blobs, scope, unnamed)
            sql = "DELETE FROM entries WHERE namespace = ? AND conversation = '' AND key IN ?"
            database.run(sql, scope, [CONDEMNED + key for key in batch])


def _delete(database: Database, blobs: Blobs, scope: str, keys: list[str]) -> None:
    if isinstance(blobs, Files):
        with database.transaction(alone=True):
            for key in _unnamed(database, scope, keys):
                blobs.delete(key)
    else:
        for key in keys:
            blobs.delete(key)


def _unnamed(database: Database, scope: str, keys: Sequence[str]) -> list[str]:
    sql = "SELECT file FROM artifacts WHERE namespace = ? AND digest IN ?"
    named = {file for (file,) in database.rows(sql, scope, list(map(digest_in, keys)))}
    if owners := [found["conversation"] for key in keys if (found := HANDOFF_NAME.fullmatch(key))]:
        sql = "SELECT conversation FROM conversations WHERE namespace = ? AND conversation IN ?"
        named |= {handoff_key(scope, owner) for (owner,) in database.rows(sql, scope, owners)}
    return [key for key in keys if key not in named]


def batches(items: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
