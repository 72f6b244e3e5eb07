"""Copies one store into another, a conversation at a time, so that turns go on in both and a copy can be resumed.

The search index is left behind: it rebuilds itself from the text.
"""

from collections import Counter
from dataclasses import dataclass, field

from contextkit.errors import GoneError
from contextkit.history.messages import Block, Media
from contextkit.history.records import Mark
from contextkit.store.database import Database, Row, unpack
from contextkit.store.erasing import discard
from contextkit.store.erasures import erased_at
from contextkit.store.opening import Backend
from contextkit.store.store import RETRACTED, CorruptError, Store
from contextkit.store.sweeping import CONDEMNED, batches
from contextkit.store.tables import tables_with

_NOT_ROW_BY_ROW = ("chunks", "citations", "marks")
_OF_ONE = "WHERE namespace = ? AND conversation = ?"


@dataclass
class Copied:
    conversations: int = 0
    artifacts: int = 0
    erased: int = 0
    """Conversations that were left out, because the target has erased them."""
    damaged: list[str] = field(default_factory=list)
    """Digests whose content failed its hash, and was left out."""


def copy_store(source: Backend, target: Backend) -> Copied:
    copied = Copied()
    tables = tables_with(source.database, "namespace", "conversation")
    owners = " UNION ".join(f"SELECT namespace, conversation FROM {table}" for table in tables)
    for scope, conversation in source.database.rows(f"{owners} ORDER BY 1, 2"):
        old, new = source.scoped(scope), target.scoped(scope)
        if is_erased(old, new, conversation):
            copied.erased += bool(conversation)
        elif not conversation:
            _copy_shared_values(old, new)
        elif digests := _copy_conversation(old, new, conversation, tables, copied):
            discard(target, scope, conversation, digests)
    _copy_tombstones(source, target)
    return copied


def is_erased(old: Store, new: Store, conversation: str) -> bool:
    """One that began anew after the erasure holds none of what was erased."""
    at, row = erased_at(new.database, new.namespace, conversation), old.log.conversation(conversation)
    return at is not None and (row is None or row.started <= at)


def _copy_conversation(
    old: Store, new: Store, conversation: str, tables: dict[str, list[str]], copied: Copied
) -> list[str]:
    """If the target erased it meanwhile, returns the digests that were copied for it."""
    place = old.namespace, conversation
    with old.database.transaction(alone=True):  # so that no view is read without what it cites
        rows = {
            table: _read(old.database, table, columns, place)
            for table, columns in tables.items()
            if table not in _NOT_ROW_BY_ROW
        }
        digests = [digest for (digest,) in old.database.rows(f"SELECT digest FROM citations {_OF_ONE}", *place)]
        marks = old.log.marks(conversation)
    while True:  # again if a clean-up of the target took the conversation meanwhile, as an earlier copy had left it
        new.cite(conversation, digests)  # first, or a clean-up would take the artifacts as they arrive
        _copy_artifacts(old, new, _lacking(old, new, digests, copied), copied)
        with new.database.transaction(durable=True):
            if is_erased(old, new, conversation):
                copied.erased += 1
                return digests
            if not _lacking(old, new, digests, copied):
                new.cite(conversation, digests)
                _write(new, conversation, rows, marks)
                break
    copied.conversations += len(rows["conversations"][1])
    return []


def _lacking(old: Store, new: Store, digests: list[str], copied: Copied) -> list[str]:
    def found(store: Store, *states: str) -> set[str]:
        sql = "SELECT digest FROM artifacts WHERE namespace = ? AND state IN ? AND digest IN ?"
        return {digest for (digest,) in store.database.rows(sql, store.namespace, list(states), digests)}

    return sorted(found(old, "live") - found(new, "live", "buried") - set(copied.damaged))


def _write(new: Store, conversation: str, rows: dict[str, tuple[list[str], list[Row]]], marks: list[Mark]) -> None:
    for table, (columns, values) in rows.items():
        new.database.run_many(_insert(table, columns), values)
    for mark in _missing(marks, new.log.marks(conversation)):
        new.log.add_mark(conversation, mark)
        if mark.kind == "retract":
            new.save("", RETRACTED + mark.name, mark.text)


def _read(database: Database, table: str, columns: list[str], place: tuple[str, str]) -> tuple[list[str], list[Row]]:
    order = "ORDER BY serial" if "serial" in columns else ""
    columns = [column for column in columns if column != "serial"]
    return columns, database.rows(f"SELECT {', '.join(columns)} FROM {table} {_OF_ONE} {order}", *place)


def _insert(table: str, columns: list[str]) -> str:
    """What the target holds wins, except that a conversation stands where it was last used."""
    newer = (
        "(namespace, conversation) DO UPDATE SET head = excluded.head, at = excluded.at, latest = excluded.latest"
        " WHERE excluded.at > conversations.at"
    )
    conflict = newer if table == "conversations" else "DO NOTHING"
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) ON CONFLICT {conflict}"


def _missing(marks: list[Mark], there: list[Mark]) -> list[Mark]:
    """A pin may be set, changed and set again, so equal marks are counted."""
    left = Counter(there)
    missing = []
    for mark in marks:
        left[mark] -= 1
        if left[mark] < 0:
            missing.append(mark)
    return missing


def _copy_shared_values(old: Store, new: Store) -> None:
    """The reason for a retraction is its conversation's text, and goes with that."""
    for key, value in old.load_prefix("", "").items():
        if not key.startswith((RETRACTED, CONDEMNED)):
            new.save("", key, value)


def _copy_artifacts(old: Store, new: Store, digests: list[str], copied: Copied) -> None:
    sql = "SELECT digest, file FROM artifacts WHERE namespace = ? AND state = 'live' AND digest IN ?"
    for batch in batches(digests):
        for digest, file in old.database.rows(sql, old.namespace, list(batch)):
            try:
                artifact = old.read(digest)
            except CorruptError:
                copied.damaged.append(digest)
                continue
            except GoneError:  # removed a moment ago
                continue
            content = artifact.content
            item = Block(content, len) if isinstance(content, str) else Media(artifact.media_type, content, tokens=0)
            new.keep({digest: item}, as_files=bool(file))
            copied.artifacts += 1


def _copy_tombstones(source: Backend, target: Backend) -> None:
    for scope, digest, state, reason in source.database.rows(
        "SELECT namespace, digest, state, content FROM artifacts WHERE state != 'live'"
    ):
        if state == "buried":
            target.scoped(scope).bury(digest, unpack(reason))
        else:
            sql = "INSERT INTO artifacts VALUES (?, ?, ?, 0, NULL, NULL, ?) ON CONFLICT DO NOTHING"
            target.database.run(sql, scope, digest, state, reason)
