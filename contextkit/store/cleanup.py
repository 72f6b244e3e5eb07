"""Removes whole conversations, and then whatever no conversation cites.

Nothing is ever taken from a conversation that stays, so each of its ids goes on resolving. Rows go before files,
each while other writers wait, so neither a crash nor a turn in progress can leave a row without its file.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from contextkit.policy.storage import Storage
from contextkit.store.database import Database, pack
from contextkit.store.opening import Backend

T = TypeVar("T")

BATCH = 200
DAY_SECONDS = 86_400

_PURGED = "clean-up removed it with its conversation. Get the content again at its source."
_ERASED = "its conversation was erased."
# Each table that belongs to conversations, and about what one of its rows takes with its indexes.
_ROW_BYTES = {
    "citations": "120",
    "nodes": "200",
    "aliases": "160",
    "answers": "300 + length(view) + length(events)",
    "ledger": "200",
    "marks": "150 + length(text)",
    "entries": "150 + length(value)",
    "chunks": "150 + length(vector) + 3 * terms",
    "handles": "200",
    "conversations": "200",
}
_ARTIFACT_BYTES = "200 + coalesce(length(content), 0) + CASE WHEN file IS NULL THEN 0 ELSE size END"
# Conversations go oldest first, so an artifact's space comes back with the last one that cites it.
_ARTIFACTS_BY_LAST_CITER = f"""
    SELECT namespace, conversation, sum({_ARTIFACT_BYTES}) FROM artifacts LEFT JOIN (
        SELECT namespace, digest, conversation,
            row_number() OVER (PARTITION BY namespace, digest ORDER BY at DESC NULLS FIRST, conversation DESC) AS place
        FROM citations LEFT JOIN conversations USING (namespace, conversation)) AS citers USING (namespace, digest)
    WHERE state = 'live' AND coalesce(place, 1) = 1 GROUP BY namespace, conversation"""
_UNCITED = """namespace = ? AND digest IN (
    SELECT digest FROM artifacts WHERE namespace = ? EXCEPT SELECT digest FROM citations WHERE namespace = ?)"""


@dataclass(frozen=True)
class Cleanup:
    """Sizes count contents exactly, and estimate the rows around them."""

    conversations: int
    """How many were removed."""
    bytes_before: int
    bytes_after: int


def collect(backend: Backend, limits: Storage, *, dry_run: bool = False) -> Cleanup:
    """Apply the age limit and the quota to all namespaces together. Live conversations may keep it over the quota."""
    database, now = backend.database, time.time()
    sizes = _sizes(database)
    before = sizes.total()
    left = sum(size for (_, conversation), size in sizes.items() if conversation is not None)
    doomed = []
    sql = "SELECT namespace, conversation, at FROM conversations ORDER BY at, conversation"
    for namespace, conversation, at in database.rows(sql):
        idle_days = (now - at) / DAY_SECONDS
        too_old = limits.max_age_days is not None and idle_days > limits.max_age_days
        in_the_way = limits.quota is not None and left > limits.quota and idle_days > limits.live_days
        if not (too_old or in_the_way):
            break
        doomed.append((namespace, conversation, at))
        left -= sizes[namespace, conversation]
    if dry_run:
        return Cleanup(len(doomed), before, left)
    removed = sum(_remove_if_still_idle(database, batch) for batch in _batches(doomed))
    for (namespace,) in database.rows("SELECT DISTINCT namespace FROM artifacts"):
        with database.transaction(durable=True, alone=True):
            _purge_uncited(database, namespace, _PURGED)
    _sweep(backend)
    if left < before:
        database.reclaim()
    return Cleanup(removed, before, _sizes(database).total())


def erase(backend: Backend, namespace: str, conversations: list[str]) -> None:
    """Remove these at once, live or not. Text that another conversation also holds stays, as that one's."""
    database, scope = backend.database, backend.store(namespace).namespace
    with database.transaction(durable=True, alone=True):
        _remove(database, scope, conversations)
        _purge_uncited(database, scope, _ERASED)
        # The reason given for a retraction is the conversation's text too.
        sql = f"UPDATE artifacts SET content = ? WHERE state = 'buried' AND {_UNCITED}"
        database.run(sql, pack("it was removed on purpose."), scope, scope, scope)
    _sweep(backend)
    database.reclaim()


def _sizes(database: Database) -> Counter[tuple[str, str | None]]:
    """Bytes by namespace and conversation. What nothing cites stands under the conversation None."""
    sizes: Counter[tuple[str, str | None]] = Counter()
    queries = [
        f"SELECT namespace, conversation, sum({row_bytes}) FROM {table} GROUP BY namespace, conversation"
        for table, row_bytes in _ROW_BYTES.items()
    ]
    for query in (*queries, _ARTIFACTS_BY_LAST_CITER):
        for namespace, conversation, size in database.rows(query):
            sizes[namespace, conversation] += int(size)
    return sizes


def _remove_if_still_idle(database: Database, doomed: Sequence[tuple[str, str, float]]) -> int:
    sql = "SELECT 1 FROM conversations WHERE namespace = ? AND conversation = ? AND at = ?"
    with database.transaction(alone=True):
        idle = [each for each in doomed if database.rows(sql, *each)]
        for scope in {namespace for namespace, _, _ in idle}:
            _remove(database, scope, [conversation for namespace, conversation, _ in idle if namespace == scope])
    return len(idle)


def _remove(database: Database, scope: str, conversations: list[str]) -> None:
    for table in _ROW_BYTES:
        database.run(f"DELETE FROM {table} WHERE namespace = ? AND conversation IN ?", scope, conversations)


def _purge_uncited(database: Database, scope: str, reason: str) -> None:
    database.run(
        "UPDATE artifacts SET state = 'purged', size = 0, media_type = NULL, file = NULL, content = ?"
        f" WHERE state = 'live' AND {_UNCITED}",
        *(pack(reason), scope, scope, scope),
    )


def _sweep(backend: Backend) -> None:
    """Delete the files that no row names: those just purged, and those left by a crash."""
    if backend.blobs is None:
        return
    database = backend.database
    named = {file for (file,) in database.rows("SELECT file FROM artifacts WHERE file IS NOT NULL")}
    sql = "SELECT 1 FROM artifacts WHERE namespace = ? AND digest = ? AND file = ?"
    for batch in _batches(sorted(set(backend.blobs.keys()) - named)):
        with database.transaction(alone=True):
            for key in batch:
                namespace, _, name = key.partition("/")
                if not database.rows(sql, namespace, name.partition(".")[0], key):
                    backend.blobs.delete(key)


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))
