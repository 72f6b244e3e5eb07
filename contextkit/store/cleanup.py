"""Removes whole conversations, and then whatever no conversation cites.

Nothing is ever taken from a conversation that stays, so each of its ids goes on resolving. Rows go before files, so
neither a crash nor a turn in progress can leave a row without its file.
"""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from contextkit.errors import StoreError
from contextkit.policy.storage import Storage
from contextkit.store.database import Database, pack, unpack
from contextkit.store.erasures import WHOLE_NAMESPACE, erased_at, note_erasures
from contextkit.store.files import digest_in, handoff_key
from contextkit.store.opening import Backend
from contextkit.store.store import RETRACTED, Store
from contextkit.store.sweeping import batches, listed, strays, sweep
from contextkit.store.tables import tables_with

DAY_SECONDS = 86_400

_PURGED = "clean-up removed it with its conversation. Get the content again at its source."
_ERASED = "its conversation was erased."
# About what a row takes with its indexes, where that is not the usual.
_USUAL_ROW_BYTES = "200"
_ROW_BYTES = {
    "citations": "120",
    "aliases": "160",
    "answers": "300 + length(view) + length(events)",
    "marks": "150 + length(text)",
    "entries": "150 + length(value)",
    "chunks": "150 + length(vector) + (stop - start) / 3",
}
_ARTIFACT_BYTES = "200 + coalesce(length(content), 0) + CASE WHEN file IS NULL THEN 0 ELSE size END"
# Conversations go oldest first, so an artifact's space comes back with the last one that cites it.
_ARTIFACTS_BY_LAST_CITER = f"""
    SELECT namespace, conversation, sum({_ARTIFACT_BYTES}) FROM artifacts LEFT JOIN (
        SELECT namespace, digest, conversation,
            row_number() OVER (PARTITION BY namespace, digest ORDER BY at DESC NULLS FIRST, conversation DESC) AS place
        FROM citations LEFT JOIN conversations USING (namespace, conversation)) AS citers USING (namespace, digest)
    WHERE state = 'live' AND coalesce(place, 1) = 1 GROUP BY namespace, conversation"""
_UNCITED = """SELECT digest FROM artifacts WHERE namespace = ? AND state != 'purged'
    EXCEPT SELECT digest FROM citations WHERE namespace = ?"""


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
    removed = sum(_remove_if_still_idle(database, batch) for batch in batches(doomed))
    _remove_stragglers(database, sizes)
    for (namespace,) in [(scope,)] if scope else database.rows("SELECT DISTINCT namespace FROM artifacts"):
        with database.transaction(durable=True, alone=True):
            files += _purge(database, namespace, _uncited(database, namespace), _PURGED)
    sweep(backend, files)
    if left < before:
        database.reclaim()
    return Cleanup(removed, before, _sizes(database, scope).total())


def erase(backend: Backend, scope: str, conversations: list[str]) -> None:
    """Remove these at once, live or not. Text that another conversation also holds stays, as that one's."""
    database, keys = backend.database, listed(backend, scope)
    with database.transaction(durable=True, alone=True):
        note_erasures(database, scope, conversations, time.time())
        files = _erase_rows(database, scope, conversations, [], keys)
    _finish(backend, files)


def discard(backend: Backend, scope: str, conversation: str, digests: list[str]) -> None:
    """Take back what was written for a conversation while it was being erased."""
    keys = listed(backend, scope)
    with backend.database.transaction(durable=True, alone=True):
        files = _erase_rows(backend.database, scope, [conversation], digests, keys)
    _finish(backend, files)


def erase_namespace(backend: Backend, scope: str) -> None:
    database, files = backend.database, listed(backend, scope)
    with database.transaction(durable=True, alone=True):
        note_erasures(database, scope, [WHOLE_NAMESPACE], time.time())
        sql = "SELECT file FROM artifacts WHERE namespace = ? AND file IS NOT NULL"
        files += [file for (file,) in database.rows(sql, scope)]
        for table in tables_with(database, "namespace"):
            database.run(f"DELETE FROM {table} WHERE namespace = ?", scope)
    _finish(backend, [*files, *strays(listed(backend, scope))])


def _erase_rows(
    database: Database, scope: str, conversations: list[str], also: list[str], keys: list[str]
) -> list[str]:
    """Returns the files to delete. `keys` are those of the namespace."""
    sql = "SELECT digest FROM citations WHERE namespace = ? AND conversation IN ?"
    theirs = {*also, *(digest for (digest,) in database.rows(sql, scope, conversations))}
    _remove(database, scope, conversations)
    digests = theirs.intersection(_uncited(database, scope))
    sql = "UPDATE artifacts SET content = ? WHERE namespace = ? AND state = 'buried' AND digest IN ?"
    database.run(sql, pack("it was removed on purpose."), scope, list(digests))  # the reason may be their text too
    copies = [key for key in keys if digest_in(key) in digests]
    handoffs = [handoff_key(scope, each) for each in conversations]
    return [*_purge(database, scope, list(digests), _ERASED), *copies, *handoffs]


def _finish(backend: Backend, files: list[str]) -> None:
    try:
        sweep(backend, files)
    except StoreError as error:
        raise StoreError(f"The rows are erased, but some files remain. {error} Then run contextkit gc.") from error
    finally:
        backend.database.reclaim()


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
            _remove(database, scope, [conversation for namespace, conversation, _ in idle if namespace == scope])
    return len(idle)


def _remove_stragglers(database: Database, owners: Iterable[tuple[str, str | None]]) -> None:
    """A turn that was ending as its conversation was erased may have left figures and hashed terms."""
    known = set(database.rows("SELECT namespace, conversation FROM conversations"))
    for scope, conversation in owners:
        if conversation and (scope, conversation) not in known and erased_at(database, scope, conversation):
            with database.transaction(alone=True):
                if Store(database, None, scope).log.conversation(conversation) is None:
                    _remove(database, scope, [conversation])


def _remove(database: Database, scope: str, conversations: list[str]) -> None:
    retractions = "SELECT name, text FROM marks WHERE namespace = ? AND kind = 'retract'"
    theirs = {id for id, _ in database.rows(f"{retractions} AND conversation IN ?", scope, conversations)}
    for table in tables_with(database, "namespace", "conversation"):
        database.run(f"DELETE FROM {table} WHERE namespace = ? AND conversation IN ?", scope, conversations)
    # The namespace keeps one reason for each retracted id. Another conversation's takes the place of theirs.
    store = Store(database, None, scope)
    others: dict[bytes, bytes] = dict(database.rows(retractions, scope)) if theirs else {}
    for id in theirs:
        store.delete("", RETRACTED + unpack(id))
        if id in others:
            store.save("", RETRACTED + unpack(id), unpack(others[id]))


def _uncited(database: Database, scope: str) -> list[str]:
    return [digest for (digest,) in database.rows(_UNCITED, scope, scope)]


def _purge(database: Database, scope: str, digests: list[str], reason: str) -> list[str]:
    """Returns the files that they had."""
    these = "WHERE namespace = ? AND state = 'live' AND digest IN ?"
    files = database.rows(f"SELECT file FROM artifacts {these} AND file IS NOT NULL", scope, digests)
    emptied = "state = 'purged', size = 0, media_type = NULL, file = NULL, content = ?"
    database.run(f"UPDATE artifacts SET {emptied} {these}", pack(reason), scope, digests)
    return [file for (file,) in files]
