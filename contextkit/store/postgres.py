"""The database on PostgreSQL, which is a network away: reads and writes travel in groups, and every wait ends.

Writers share one advisory lock, and so run side by side; migrations and clean-up take it alone.
Every commit is as durable as the server is set to make it.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from contextkit.errors import StoreError
from contextkit.forking import per_process
from contextkit.store.breaker import Breaker
from contextkit.store.connections import Connections
from contextkit.store.database import ConflictError, Database, Row
from contextkit.store.pipeline import Connection, Result, Statement, exchange, for_each

UPKEEP_SECONDS = 600

_WRITERS_LOCK = int.from_bytes(b"ctxkit")


@dataclass
class _Reads:
    """Both are keyed by the query and its parameters."""

    expected: dict[str, Statement] = field(default_factory=dict)
    answers: dict[str, list[Row]] = field(default_factory=dict)
    is_noting: bool = False


class _Thread(threading.local):
    connection: Connection | None = None
    """That of its transaction."""
    batch: list[Statement] | None = None
    reads: _Reads | None = None


class Postgres(Database):
    dialect = "postgres"
    is_remote = True

    def __init__(self, url: str, timeout_seconds: float, connections: Callable[[], Connections] | None = None) -> None:
        try:
            parts = conninfo_to_dict(url)
        except psycopg.Error:
            # The driver's message would quote the password.
            raise StoreError(
                "The storage URL is malformed. Write it as postgresql://USER@HOST:PORT/DATABASE."
            ) from None
        self.name = f"postgresql://{parts.get('host', '')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"
        self._url, self._timeout_seconds = url, timeout_seconds
        connect_seconds = parts.get("connect_timeout", math.ceil(timeout_seconds))
        connect = partial(psycopg.connect, url, autocommit=True, connect_timeout=connect_seconds)
        self._connections = connections or per_process(lambda: Connections(connect))
        self._breaker = Breaker(lambda: self._exchange([self._lock()]), timeout_seconds)
        self._thread = _Thread()

    def for_upkeep(self) -> Database:
        return Postgres(self._url, max(self._timeout_seconds, UPKEEP_SECONDS), self._connections)

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        reads, query = self._thread.reads, Statement(sql, parameters)
        if reads is None or (self._thread.connection and not reads.is_noting):
            return self._exchange([query])[0].rows
        key = repr(query)
        if reads.is_noting:
            reads.expected[key] = query
            return []
        if key not in reads.answers:
            wanted = {each: other for each, other in reads.expected.items() if each not in reads.answers} | {key: query}
            results = self._exchange(list(wanted.values()))
            reads.answers |= {each: result.rows for each, result in zip(wanted, results, strict=True)}
        reads.expected.pop(key, None)
        return reads.answers[key]

    def run(self, sql: str, *parameters: object) -> None:
        self.run_many(sql, [parameters])

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        statements = list(for_each(sql, list(rows)))
        if self._thread.batch is not None:
            self._thread.batch += statements
        elif statements:
            self._write(statements)

    def changes(self, sql: str, *parameters: object) -> int:
        return self._write([Statement(sql, parameters)]).changed

    @contextmanager
    def batch(self) -> Iterator[None]:
        thread = self._thread
        if thread.batch is not None:
            yield
            return
        thread.batch = []
        try:
            yield
            if thread.batch:
                self._write(thread.batch)
        finally:
            thread.batch = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        outer, self._thread.reads = self._thread.reads, _Reads()
        try:
            yield
        finally:
            self._thread.reads = outer and _Reads(outer.expected)  # this one may have written

    def expect(self, *reads: Callable[[], object]) -> None:
        if (noted := self._thread.reads) is None:
            return
        was_noting, noted.is_noting = noted.is_noting, True
        try:
            for read in reads:
                read()
        finally:
            noted.is_noting = was_noting

    @contextmanager
    def transaction(self, *, durable: bool = False, alone: bool = False) -> Iterator[None]:
        thread = self._thread
        if thread.connection or thread.batch is not None:
            yield
            return
        # A client that vanishes must not keep the lock.
        idle = Statement(f"SET LOCAL idle_in_transaction_session_timeout = '{UPKEEP_SECONDS}s'")
        with self._started([Statement("BEGIN"), idle, self._lock(alone=alone)]) as (connection, _):
            thread.connection = connection
            try:
                yield
                if connection.info.transaction_status == TransactionStatus.INERROR:
                    raise StoreError(f"An earlier failure undid this write to {self.name}.")
                self._write([Statement("COMMIT")])
            finally:
                thread.connection = None

    def reclaim(self) -> None:
        """Autovacuum does."""

    def _lock(self, *, alone: bool = False) -> Statement:
        """The server gives up when the client does, or abandoned connections would pile up behind the lock."""
        lock = "pg_advisory_xact_lock" if alone else "pg_advisory_xact_lock_shared"
        sql = f"SELECT set_config('lock_timeout', ?, true), {lock}({_WRITERS_LOCK})::text"
        return Statement(sql, [f"{math.ceil(self._timeout_seconds * 1000)}ms"])

    def _write(self, statements: list[Statement]) -> Result:
        if self._thread.reads:
            self._thread.reads.answers.clear()
        return self._exchange(statements if self._thread.connection else [self._lock(), *statements])[-1]

    def _exchange(self, statements: list[Statement]) -> list[Result]:
        if self._thread.connection:
            with self._reporting():
                return exchange(self._thread.connection, statements, self._timeout_seconds)
        with self._started(statements) as (_, results):
            return results

    @contextmanager
    def _started(self, statements: list[Statement]) -> Iterator[tuple[Connection, list[Result]]]:
        connections = self._connections()
        with self._reporting(), connections.place(self._timeout_seconds):
            with self._breaker.guarding(), self._reporting():
                connection, results = connections.start(statements, self._timeout_seconds)
            try:
                yield connection, results
            finally:
                connections.release(connection)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, TimeoutError) as error:
            kind = ConflictError if isinstance(error, psycopg.IntegrityError) else StoreError
            raise kind(f"Cannot use the store at {self.name}: {' '.join(str(error).split())}") from error
