"""One process's connections to PostgreSQL.

psycopg's pool spends a round trip to check each connection, and tells of a server's refusal only as a timeout.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from weakref import finalize

import psycopg
from psycopg.pq import PipelineStatus, TransactionStatus

from contextkit.store.pipeline import Connection, Result, Statement, exchange

MAX_CONNECTIONS = 8


class Connections:
    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._places = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._served = 0
        self._idle: list[Connection] = []
        finalize(self, _close_all, self._idle, os.getpid())

    @contextmanager
    def place(self, timeout_seconds: float) -> Iterator[None]:
        """The right to hold one connection. A queue that moves is no failure, however long it is."""
        served = self._served
        while not self._places.acquire(timeout=timeout_seconds):
            if served == self._served:
                raise TimeoutError(f"all {MAX_CONNECTIONS} connections were busy for {timeout_seconds:g} seconds")
            served = self._served
        try:
            yield
        finally:
            self._served += 1
            self._places.release()

    def start(self, statements: Sequence[Statement], timeout_seconds: float) -> tuple[Connection, list[Result]]:
        """Run these on some connection, which the caller must `release`. One that died while idle is replaced."""
        with suppress(IndexError, psycopg.OperationalError):
            return self._run(self._idle.pop(), statements, timeout_seconds)
        return self._run(self._connect(), statements, timeout_seconds)

    def release(self, connection: Connection) -> None:
        link = connection.pgconn
        if link.transaction_status == TransactionStatus.IDLE and link.pipeline_status == PipelineStatus.OFF:
            self._idle.append(connection)
        else:
            connection.close()  # which also undoes an unfinished transaction

    def _run(
        self, connection: Connection, statements: Sequence[Statement], timeout_seconds: float
    ) -> tuple[Connection, list[Result]]:
        try:
            return connection, exchange(connection, statements, timeout_seconds)
        except BaseException as error:
            self.release(connection)
            if isinstance(error, TimeoutError):  # whatever silenced one has most likely silenced the others
                _close_all(self._idle, os.getpid())
            raise


def _close_all(idle: list[Connection], owner: int) -> None:
    with suppress(IndexError):
        while os.getpid() == owner:
            idle.pop().close()
