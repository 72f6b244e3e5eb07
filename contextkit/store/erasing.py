"""Removes a conversation or a namespace at once, live or not. An erasure that fails can be run again."""

import time
from collections.abc import Iterable

from contextkit.errors import StoreError
from contextkit.store.database import Database, pack
from contextkit.store.erasures import WHOLE_NAMESPACE, note_erasures
from contextkit.store.files import Files, digest_in, handoff_key
from contextkit.store.opening import Backend
from contextkit.store.removing import conversations_at_once, purge, remove_conversations, uncited
from contextkit.store.sweeping import batches, condemn, condemned, listed, strays, sweep
from contextkit.store.tables import tables_with


def erase(backend: Backend, scope: str, conversations: list[str]) -> None:
    """Text that another conversation also holds stays, as that one's."""
    database, keys = backend.database, listed(backend, scope)
    with database.transaction(durable=True, alone=True):
        note_erasures(database, scope, conversations, time.time())
        removed = _erase_rows(backend, scope, conversations, (), keys)
    if (files := condemned(database, scope)) or removed:
        _finish(backend, files)


def discard(backend: Backend, scope: str, conversation: str, digests: list[str]) -> None:
    """Take back what was written for a conversation while it was being erased."""
    keys = listed(backend, scope)
    with backend.database.transaction(durable=True, alone=True):
        _erase_rows(backend, scope, [conversation], digests, keys)
    _finish(backend, condemned(backend.database, scope))


def erase_namespace(backend: Backend, scope: str) -> None:
    """Most of it goes in batches, so that turns in other namespaces get in between."""
    database, files = backend.database, listed(backend, scope)
    ids = [id for (id,) in database.rows("SELECT conversation FROM conversations WHERE namespace = ?", scope)]
    for batch in map(list, batches(ids, conversations_at_once(database))):
        with database.transaction(alone=True):
            note_erasures(database, scope, [WHOLE_NAMESPACE], time.time())
            theirs = _cited_by(database, scope, batch)
            remove_conversations(database, scope, batch)
            files += _drop_artifacts(database, scope, uncited(database, scope, theirs))
    with database.transaction(durable=True, alone=True):
        note_erasures(database, scope, [WHOLE_NAMESPACE], time.time())
        sql = "SELECT file FROM artifacts WHERE namespace = ? AND file IS NOT NULL"
        files += [file for (file,) in database.rows(sql, scope)]
        for table in tables_with(database, "namespace"):
            database.run(f"DELETE FROM {table} WHERE namespace = ?", scope)
    _finish(backend, [*files, *strays(listed(backend, scope))])


def _erase_rows(backend: Backend, scope: str, conversations: list[str], also: Iterable[str], keys: list[str]) -> int:
    """Returns how many went, and condemns their files. `keys` are those of the namespace."""
    database = backend.database
    theirs = [*also, *_cited_by(database, scope, conversations)]
    removed = remove_conversations(database, scope, conversations)
    digests = uncited(database, scope, theirs)
    sql = "UPDATE artifacts SET content = ? WHERE namespace = ? AND state = 'buried' AND digest IN ?"
    database.run(sql, pack("it was removed on purpose."), scope, digests)  # the reason may be their text too
    gone, handoffs = set(digests), {handoff_key(scope, each) for each in conversations}
    files = purge(database, scope, digests, "its conversation was erased.")
    files += [key for key in keys if digest_in(key) in gone or key in handoffs]
    if removed and isinstance(backend.blobs, Files):  # one may have been written since the keys were listed
        files += handoffs
    condemn(database, scope, files)
    return removed


def _cited_by(database: Database, scope: str, conversations: list[str]) -> list[str]:
    sql = "SELECT digest FROM citations WHERE namespace = ? AND conversation IN ?"
    return [digest for (digest,) in database.rows(sql, scope, conversations)]


def _drop_artifacts(database: Database, scope: str, digests: list[str]) -> list[str]:
    """Returns the files that they had."""
    these = "FROM artifacts WHERE namespace = ? AND digest IN ?"
    files = database.rows(f"SELECT file {these} AND file IS NOT NULL", scope, digests)
    database.run(f"DELETE {these}", scope, digests)
    return [file for (file,) in files]


def _finish(backend: Backend, files: list[str]) -> None:
    try:
        sweep(backend, files)
    except StoreError as error:
        raise StoreError(f"The rows are erased, but some files remain. {error} Then erase it again.") from error
    finally:
        backend.database.reclaim()
