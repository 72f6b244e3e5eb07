"""The database on SQLite.

A process holds one connection per file, under a lock: SQLite has one writer anyway. The connection is opened on
demand, so it can be closed whenever it is idle: when too many are open, and before a fork, which SQLite's file
locks do not survive.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Literal
from weakref import WeakSet, finalize

from contextkit.errors import StoreError
from contextkit.forking import Lock, before_fork, in_child
from contextkit.store.database import ConflictError, Database, Row
from contextkit.store.files import sync

BUSY_SECONDS = 30
MAX_OPEN_FILES = 32
SHORT_LIST = 8

_REBUILDING = {
    "store": "Move it away; each conversation is stored again from its history at its next turn.",
    "index": "Restore it from a backup, or move it away and add its texts again.",
}

_on_disk: WeakSet["Sqlite"] = WeakSet()
_on_disk_lock = Lock()
_inherited: list[sqlite3.Connection] = []


class Sqlite(Database):
    dialect = "sqlite"

    def __init__(self, path: Path | None = None, kind: Literal["store", "index"] = "store") -> None:
        """Without a path it lives in memory."""
        self.name = str(path or ":memory:")
        self._path = path
        self._kind = kind
        self._inode = _inode_of(path)
        self._lock = Lock()
        self._connection: sqlite3.Connection | None = None
        self._opened_at = 0.0
        self._depth = 0
        self._durable = False
        if path:
            with _on_disk_lock:
                _on_disk.add(self)
            before_fork(self._disconnect)
            in_child(self._abandon)

    def was_removed(self) -> bool:
        return _inode_of(self._path) != self._inode

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._lock:
            try:
                return self._execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._failure(error) from error

    def changes(self, sql: str, *parameters: object) -> int:
        with self._lock:
            try:
                return self._execute(sql, parameters).rowcount
            except sqlite3.Error as error:
                raise self._failure(error) from error

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._lock, nullcontext() if self._depth else self.transaction():
            try:
                self._connected().executemany(sql, rows)
            except sqlite3.Error as error:
                raise self._failure(error) from error

    @contextmanager
    def transaction(self, *, durable: bool = False, alone: bool = False) -> Iterator[None]:
        with self._lock:
            outermost = not self._depth
            if outermost:
                self.run("BEGIN IMMEDIATE")
            self._durable = durable or (self._durable and not outermost)
            self._depth += 1
            try:
                yield
                if outermost:
                    self._commit()
            finally:
                self._depth -= 1
                if outermost and self._connection and self._connection.in_transaction:
                    self.run("ROLLBACK")

    def reclaim(self) -> None:
        self.run(
            "INSERT INTO chunk_tokens (chunk_tokens, rowid, tokens) SELECT 'delete', doc, group_concat(term, ' ')"
            " FROM chunk_postings WHERE doc NOT IN (SELECT id FROM chunks) GROUP BY doc"
        )
        # FTS5 only marks deleted terms until its segments are merged.
        self.run("INSERT INTO chunk_tokens (chunk_tokens) VALUES ('optimize')")
        self.run("VACUUM")
        if self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StoreError(
                f"Another process has been reading {self.name} for {BUSY_SECONDS} seconds, so what was removed is "
                "still in its write-ahead log. It leaves when the last process closes the store."
            )

    def start_journal(self) -> None:
        """Switch a new file to write-ahead logging. SQLite does not wait for this lock by itself."""
        # A turn changes a few bytes in each of a dozen pages, and all of each is written.
        self.run("PRAGMA page_size = 2048")
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self.rows("PRAGMA journal_mode = WAL")
                return
            except StoreError as error:
                if _code_of(error.__cause__) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _commit(self) -> None:
        self.run("COMMIT")
        # PRAGMA synchronous cannot change inside a transaction, which is where durability is asked for.
        if self._durable and self._path:
            sync(Path(f"{self._path}-wal"))

    def _execute(self, sql: str, parameters: tuple[object, ...]) -> sqlite3.Cursor:
        if "IN ?" in sql:
            sql, parameters = _with_lists(sql, parameters)
        return self._connected().execute(sql, parameters)

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = self._connect()
        elif self._depth and not self._connection.in_transaction:
            # A full disk rolls back by itself; the statements after that must not commit one by one.
            raise StoreError(f"An earlier failure undid this write to {self.name}.")
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        _close_oldest()
        address = f"{self._path.as_uri()}?mode=rw" if self._path else ":memory:"
        connection = sqlite3.connect(
            address, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._close = finalize(self, connection.close)
        self._opened_at = time.monotonic()
        connection.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 4000"
        )
        return connection

    def _disconnect(self) -> None:
        if self._connection and not self._depth:
            self._close()
            self._connection = None

    def _abandon(self) -> None:
        """Still open only if the fork could not wait. Closing it here would undo the parent's transaction."""
        if self._connection:
            self._close.detach()
            _inherited.append(self._connection)
            self._connection, self._depth = None, 0

    def _failure(self, error: sqlite3.Error) -> StoreError:
        match _code_of(error):
            case sqlite3.SQLITE_CONSTRAINT:
                return ConflictError(f"Cannot write to the {self._kind} at {self.name}: {error}.")
            case sqlite3.SQLITE_BUSY:
                fix = f"Another process has been writing to it for {BUSY_SECONDS} seconds."
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                fix = f"The file is damaged. {_REBUILDING[self._kind]}"
            case _:
                fix = "Check that disk's space and permissions."
        return StoreError(f"Cannot use the {self._kind} at {self.name}: {error}. {fix}")


def _inode_of(path: Path | None) -> int | None:
    try:
        return path.stat().st_ino if path else None
    except OSError:
        return None


def _code_of(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _with_lists(sql: str, parameters: tuple[object, ...]) -> tuple[str, tuple[object, ...]]:
    """A short list is quickest as parameters; a long one would pass SQLite's limit on them."""
    flat: list[object] = []
    for value in parameters:
        if not isinstance(value, list):
            flat.append(value)
        elif len(value) <= SHORT_LIST:
            sql = sql.replace("IN ?", f"IN ({','.join('?' * len(value))})", 1)
            flat += value
        else:
            sql = sql.replace("IN ?", "IN (SELECT value FROM json_each(?))", 1)
            flat.append(json.dumps(value))
    return sql, tuple(flat)


def _all_on_disk() -> list[Sqlite]:
    with _on_disk_lock:
        return list(_on_disk)


def _close_oldest() -> None:
    connected = sorted((each for each in _all_on_disk() if each._connection), key=lambda each: each._opened_at)
    for database in connected[: -MAX_OPEN_FILES + 1]:
        database._lock.if_free(database._disconnect)
