"""The database on PostgreSQL.

Writers share one advisory lock, and so run side by side; migrations and clean-up take it alone.
Every commit is as durable as the server is set to make it.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from weakref import finalize

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from contextkit.errors import StoreError
from contextkit.forking import Lock
from contextkit.store.database import Database, Row

MAX_CONNECTIONS = 8
WAIT_SECONDS = 10
LOCK_SECONDS = 30

_WRITERS_LOCK = int.from_bytes(b"ctxkit")

Connection = psycopg.Connection[Row]


class Postgres(Database):
    dialect = "postgres"

    def __init__(self, url: str) -> None:
        try:
            parts = conninfo_to_dict(url)
        except psycopg.Error:
            # The driver's message would quote the password.
            raise StoreError(
                "The storage URL is malformed. Write it as postgresql://USER@HOST:PORT/DATABASE."
            ) from None
        self.name = f"postgresql://{parts.get('host', '')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"
        self._url = url
        self._settings = {"autocommit": True, "connect_timeout": parts.get("connect_timeout", WAIT_SECONDS)}
        self._pools: dict[int, ConnectionPool[Connection]] = {}
        self._pools_lock = Lock()
        self._thread = threading.local()

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._connection() as connection:
            return connection.execute(_translated(sql), parameters, binary=True).fetchall()

    def run(self, sql: str, *parameters: object) -> int:
        with self._connection() as connection:
            return connection.execute(_translated(sql), parameters).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if rows := list(rows):
            with self.transaction(), self._connection() as connection:
                connection.cursor().executemany(_translated(sql), rows)

    @contextmanager
    def transaction(self, *, durable: bool = False, alone: bool = False) -> Iterator[None]:
        if getattr(self._thread, "connection", None):
            yield
            return
        with self._connection() as connection:
            self._thread.connection = connection
            try:
                lock = "pg_advisory_xact_lock" if alone else "pg_advisory_xact_lock_shared"
                begin = f"BEGIN; SET LOCAL lock_timeout = '{LOCK_SECONDS}s'; SELECT {lock}({_WRITERS_LOCK})"
                connection.execute(begin, prepare=False)
                yield
                if connection.info.transaction_status == TransactionStatus.INERROR:
                    raise StoreError(f"An earlier failure undid this write to {self.name}.")
            finally:
                self._thread.connection = None

    def reclaim(self) -> None:
        """Autovacuum does."""

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """This thread's transaction, or a connection that the pool commits or rolls back on its return."""
        try:
            if connection := getattr(self._thread, "connection", None):
                yield connection
            else:
                with self._pool().connection() as connection:
                    yield connection
        except psycopg.Error as error:
            # While the server is down, a pool makes every call wait, and afterwards it is slow to notice its return.
            if isinstance(error, PoolTimeout) and (pool := self._pools.pop(os.getpid(), None)):
                pool.close(timeout=0)
            raise StoreError(f"Cannot use the store at {self.name}: {str(error).strip()}") from error

    def _pool(self) -> ConnectionPool[Connection]:
        """One for each process: a forked child must not speak on its parent's sockets."""
        with self._pools_lock:
            process = os.getpid()
            if (pool := self._pools.get(process)) is None:
                # A pool would only time out; a direct attempt says what is wrong, and at once.
                psycopg.connect(self._url, **self._settings).close()  # type: ignore[arg-type]
                self._pools[process] = pool = ConnectionPool(
                    self._url,
                    kwargs=self._settings,
                    min_size=1,
                    max_size=MAX_CONNECTIONS,
                    timeout=WAIT_SECONDS,
                    check=ConnectionPool.check_connection,
                    open=True,
                )
                finalize(self, _close, pool, process)
            return pool


def _close(pool: ConnectionPool[Connection], owner: int) -> None:
    if os.getpid() == owner:
        pool.close()


@lru_cache(maxsize=256)
def _translated(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("IN ?", "= ANY(?)").replace("?", "%s").encode()
