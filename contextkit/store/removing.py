"""Takes rows away, for clean-up and for erasure. Call these in a transaction that keeps other writers out."""

from collections.abc import Iterable

from contextkit.store.database import Database, pack, unpack
from contextkit.store.store import RETRACTED, Store
from contextkit.store.tables import tables_with


def conversations_at_once(database: Database) -> int:
    """A fleet's turns wait for each batch. SQLite reads whole tables for each, so there they are larger."""
    return 10 if database.is_remote else 200


def remove_conversations(database: Database, scope: str, conversations: list[str]) -> int:
    """Returns the number of rows. Their artifacts stay."""
    retractions = "SELECT name, text FROM marks WHERE namespace = ? AND kind = 'retract'"
    theirs = {id for id, _ in database.rows(f"{retractions} AND conversation IN ?", scope, conversations)}
    removed = sum(
        database.changes(f"DELETE FROM {table} WHERE namespace = ? AND conversation IN ?", scope, conversations)
        for table in tables_with(database, "namespace", "conversation")
    )
    # The namespace keeps one reason for each retracted id. Another conversation's takes the place of theirs.
    store = Store(database, None, scope)
    others: dict[bytes, bytes] = dict(database.rows(retractions, scope)) if theirs else {}
    for id in theirs:
        store.delete("", RETRACTED + unpack(id))
        if id in others:
            store.save("", RETRACTED + unpack(id), unpack(others[id]))
    return removed


def uncited(database: Database, scope: str, digests: Iterable[str]) -> list[str]:
    among = set(digests)
    sql = "SELECT DISTINCT digest FROM citations WHERE namespace = ? AND digest IN ?"
    return list(among - {digest for (digest,) in database.rows(sql, scope, list(among))})


def purge(database: Database, scope: str, digests: list[str], reason: str) -> list[str]:
    """Leave tombstones in place of these artifacts. Returns the files that they had."""
    these = "WHERE namespace = ? AND state = 'live' AND digest IN ?"
    files = database.rows(f"SELECT file FROM artifacts {these} AND file IS NOT NULL", scope, digests)
    emptied = "state = 'purged', size = 0, media_type = NULL, file = NULL, content = ?"
    database.run(f"UPDATE artifacts SET {emptied} {these}", pack(reason), scope, digests)
    return [file for (file,) in files]
