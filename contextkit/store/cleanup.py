"""Removes idle conversations whole, and then whatever no conversation cites.

Nothing is ever taken from a conversation that stays, so each of its ids goes on resolving. Rows go before files, so
neither a crash nor a turn in progress can leave a row without its file.
"""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from contextkit.policy.storage import Storage
from contextkit.store.database import Database
from contextkit.store.erasures import erased_at
from contextkit.store.opening import Backend
from contextkit.store.removing import conversations_at_once, purge, remove_conversations, uncited
from contextkit.store.store import Store
from contextkit.store.sweeping import batches, condemn, condemned, listed, strays, sweep
from contextkit.store.tables import tables_with

DAY_SECONDS = 86_400

_PURGED = "clean-up removed it with its conversation. Get the content again at its source."
# About what a row takes with its indexes, where that is not the usual.
_USUAL_ROW_BYTES = "200"
_ROW_BYTES = {
    "citations": "120",
    "aliases": "160",
    "answers": "300 + length(view) + length(events)",
    "marks": "150 + length(text)",
    "entries": "150 + length(value)",
    "chunks": "100 + length(vector) + (stop - start) / 3",
}
_ARTIFACT_BYTES = "200 + coalesce(length(content), 0) + CASE WHEN file IS NULL THEN 0 ELSE size END"
# Conversations go oldest first, so an artifact's space comes back with the last one that cites it.
_ARTIFACTS_BY_LAST_CITER = f"""
    SELECT namespace, conversation, sum({_ARTIFACT_BYTES}) FROM artifacts LEFT JOIN (
        SELECT namespace, digest, conversation,
            row_number() OVER (PARTITION BY namespace, digest ORDER BY at DESC NULLS FIRST, conversation DESC) AS place
        FROM citations LEFT JOIN conversations USING (namespace, conversation)) AS citers USING (namespace, digest)
    WHERE state = 'live' AND coalesce(place, 1) = 1 GROUP BY namespace, conversation"""
_UNCITED = """SELECT namespace, digest FROM artifacts WHERE state = 'live'
    EXCEPT SELECT namespace, digest FROM citations"""


@dataclass(frozen=True)
class Cleanup:
    """Sizes count contents exactly, and estimate the rows around them."""

    conversations: int
    """How many were removed."""
    bytes_before: int
    bytes_after: int


def collect(backend: Backend, limits: Storage, scope: str | None = None, *, dry_run: bool = False) -> Cleanup:
    """Apply the limits to one namespace, or to all together. Live conversations may keep it over the quota."""
    database, now = backend.database, time.time()
    sizes = _sizes(database, scope)
    before = sizes.total()
    left = sum(size for (_, conversation), size in sizes.items() if conversation is not None)
    doomed = []
    sql = "SELECT namespace, conversation, at FROM conversations ORDER BY at, conversation"
    for namespace, conversation, at in database.rows(sql):
        if scope not in (None, namespace):
            continue
        idle_days = (now - at) / DAY_SECONDS
        too_old = limits.max_age_days is not None and idle_days > limits.max_age_days
        in_the_way = limits.quota is not None and left > limits.quota and idle_days > limits.live_days
        if not (too_old or in_the_way):
            break
        doomed.append((namespace, conversation, at))
        left -= sizes[namespace, conversation]
    if dry_run:
        return Cleanup(len(doomed), before, left)
    files = strays(listed(backend, scope))
    removed = sum(_remove_if_still_idle(database, batch) for batch in batches(doomed, conversations_at_once(database)))
    _remove_stragglers(database, sizes)
    _purge_uncited(database, scope)
    sweep(backend, [*files, *condemned(database, scope)])
    if left < before:
        database.reclaim()
    return Cleanup(removed, before, _sizes(database, scope).total())


def _sizes(database: Database, scope: str | None) -> Counter[tuple[str, str | None]]:
    """Bytes by namespace and conversation. What nothing cites stands under the conversation None."""
    sizes: Counter[tuple[str, str | None]] = Counter()
    queries = [
        f"SELECT namespace, conversation, sum({_ROW_BYTES.get(table, _USUAL_ROW_BYTES)}) FROM {table} GROUP BY 1, 2"
        for table in tables_with(database, "namespace", "conversation")
    ]
    for query in (*queries, _ARTIFACTS_BY_LAST_CITER):
        for namespace, conversation, size in database.rows(query):
            if scope in (None, namespace):
                sizes[namespace, conversation] += int(size)
    return sizes


def _remove_if_still_idle(database: Database, doomed: Sequence[tuple[str, str, float]]) -> int:
    sql = "SELECT 1 FROM conversations WHERE namespace = ? AND conversation = ? AND at = ?"
    with database.transaction(alone=True):
        idle = [each for each in doomed if database.rows(sql, *each)]
        for scope in {namespace for namespace, _, _ in idle}:
            remove_conversations(database, scope, [id for namespace, id, _ in idle if namespace == scope])
    return len(idle)


def _remove_stragglers(database: Database, owners: Iterable[tuple[str, str | None]]) -> None:
    """A turn that was ending as its conversation was erased may have left figures and hashed terms."""
    known = set(database.rows("SELECT namespace, conversation FROM conversations"))
    for scope, conversation in owners:
        if conversation and (scope, conversation) not in known and erased_at(database, scope, conversation):
            with database.transaction(alone=True):
                if Store(database, None, scope).log.conversation(conversation) is None:
                    remove_conversations(database, scope, [conversation])


def _purge_uncited(database: Database, scope: str | None) -> None:
    """They are looked for while turns go on. Only a batch that is found again holds those up."""
    by_namespace: dict[str, list[str]] = {}
    for namespace, digest in database.rows(_UNCITED):
        if scope in (None, namespace):
            by_namespace.setdefault(namespace, []).append(digest)
    for namespace, digests in by_namespace.items():
        for batch in batches(digests):
            with database.transaction(durable=True, alone=True):
                condemn(database, namespace, purge(database, namespace, uncited(database, namespace, batch), _PURGED))
