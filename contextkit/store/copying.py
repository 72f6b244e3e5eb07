"""Copies one store into another. What the target already holds wins, so a copy can be repeated or resumed.

The search index is left behind: it rebuilds itself from the text.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from contextkit.history.messages import Block, Media
from contextkit.store.database import Database, Row, unpack
from contextkit.store.ledger import LEDGER_COLUMNS
from contextkit.store.log import ANSWER_COLUMNS
from contextkit.store.opening import Backend
from contextkit.store.store import CorruptError, Store

PAGE_ROWS = 500

# A table, the columns to read it in the order of, and the columns to copy.
_TABLES = (
    ("nodes", "namespace, id", "namespace, id, conversation, parent, depth, message"),
    ("aliases", "namespace, key", "namespace, key, conversation, node"),
    ("entries", "namespace, conversation, key", "namespace, conversation, key, value"),
    ("answers", "serial", f"namespace, conversation, {ANSWER_COLUMNS}"),
    ("ledger", "namespace, conversation, id", LEDGER_COLUMNS),
    ("conversations", "namespace, conversation", "namespace, conversation, name, format, head, started, at, latest"),
    ("handles", "namespace, key, conversation", "namespace, key, conversation, turn, opening"),
)
_CITATION = "namespace, conversation, digest"


@dataclass
class Copied:
    conversations: int = 0
    artifacts: int = 0
    damaged: list[str] = field(default_factory=list)
    """Digests whose content failed its hash, and was left out."""


def copy_store(source: Backend, target: Backend) -> Copied:
    copied = Copied()
    # The source is held still, so that no view is copied without what it cites.
    with source.database.transaction(alone=True):
        # Citations first: a clean-up of the target would take artifacts that nothing cites yet.
        _copy_table(source.database, target.database, "citations", _CITATION, _CITATION)
        _copy_artifacts(source, target, copied)
        _copy_marks(source, target)
        for table in _TABLES:
            _copy_table(source.database, target.database, *table)
        copied.conversations = source.database.rows("SELECT count(*) FROM conversations")[0][0]
    return copied


def _copy_table(source: Database, target: Database, table: str, order: str, columns: str) -> None:
    for page in _pages(source, table, order, columns):
        target.run_many(f"INSERT INTO {table} ({columns}) VALUES ({_places(page[0])}) ON CONFLICT DO NOTHING", page)


def _copy_artifacts(source: Backend, target: Backend, copied: Copied) -> None:
    for page in _pages(source.database, "artifacts", "namespace, digest", "namespace, digest, state, file, content"):
        with target.database.transaction(durable=True):
            for scope, digest, state, file, content in page:
                old, new = source.scoped(scope), target.scoped(scope)
                if state == "live":
                    _copy_artifact(old, new, digest, bool(file), copied)
                elif state == "buried":
                    new.bury(digest, unpack(content))
                else:
                    sql = "INSERT INTO artifacts VALUES (?, ?, ?, 0, NULL, NULL, ?) ON CONFLICT DO NOTHING"
                    target.database.run(sql, scope, digest, state, content)


def _copy_artifact(old: Store, new: Store, digest: str, as_file: bool, copied: Copied) -> None:
    try:
        artifact = old.read(digest)
    except CorruptError:
        copied.damaged.append(digest)
        return
    content = artifact.content
    item = Block(content, len) if isinstance(content, str) else Media(artifact.media_type, content, tokens=0)
    new.keep({digest: item}, as_files=as_file)
    copied.artifacts += 1


def _copy_marks(source: Backend, target: Backend) -> None:
    for scope, conversation in source.database.rows("SELECT DISTINCT namespace, conversation FROM marks"):
        old, new = source.scoped(scope), target.scoped(scope)
        with new.transaction():
            there = set(new.log.marks(conversation))
            for mark in old.log.marks(conversation):
                if mark not in there:
                    new.log.add_mark(conversation, mark)


def _pages(database: Database, table: str, order: str, columns: str) -> Iterator[list[Row]]:
    width = len(order.split(","))
    last: Row = ()
    while True:
        after = f"WHERE ({order}) > ({_places(last)})" if last else ""
        rows = database.rows(
            f"SELECT {order}, {columns} FROM {table} {after} ORDER BY {order} LIMIT {PAGE_ROWS}", *last
        )
        if not rows:
            return
        yield [row[width:] for row in rows]
        last = rows[-1][:width]


def _places(row: Row) -> str:
    return ", ".join("?" * len(row))
