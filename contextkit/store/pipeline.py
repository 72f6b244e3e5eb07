"""Many statements to PostgreSQL in one round trip, with a limit on the wait.

psycopg's own pipeline would wait for ever on a silent server, so this drives libpq. Nothing is prepared under a name
and nothing outlasts its transaction, which is what a pooler in transaction mode needs.
"""

import itertools
import re
import selectors
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus, Format
from psycopg.pq.abc import PGconn, PGresult

from contextkit.store.database import Row

ROWS_AT_ONCE = 128
_LOST_A_RACE = b"23", b"40"
"""The classes of error for a broken constraint, and for a deadlock."""

Connection = psycopg.Connection[Row]


class Statement(NamedTuple):
    sql: str
    parameters: Sequence[object] = ()


class Result(NamedTuple):
    rows: list[Row]
    changed: int


def for_each(sql: str, rows: Sequence[Sequence[object]]) -> Iterator[Statement]:
    """The server plans each statement anew, so an insertion takes many rows at once."""
    values = re.search(r"(?<=VALUES )\(.*\)(?= ON CONFLICT DO NOTHING$)", sql) if len(rows) > 1 else None
    if values is None:
        yield from (Statement(sql, row) for row in rows)
        return
    for start in range(0, len(rows), ROWS_AT_ONCE):
        some = rows[start : start + ROWS_AT_ONCE]
        yield Statement(sql.replace(values[0], ", ".join([values[0]] * len(some))), list(itertools.chain(*some)))


def exchange(connection: Connection, statements: Sequence[Statement], timeout_seconds: float) -> list[Result]:
    """Outside a transaction they make one. A TimeoutError means that the server was silent for that long."""
    link, transformer = connection.pgconn, Transformer(connection)
    link.enter_pipeline_mode()
    for number, (sql, parameters) in enumerate(statements, 1):
        values = transformer.dump_sequence(parameters, [PyFormat.AUTO] * len(parameters))
        link.send_query_params(_translated(sql), values, transformer.types, transformer.formats, Format.BINARY)
        if len(parameters) >= ROWS_AT_ONCE or not number % ROWS_AT_ONCE:  # a server that works is then not silent
            link.send_flush_request()
    link.pipeline_sync()
    replies = list(_replies(link, timeout_seconds))
    link.exit_pipeline_mode()
    results = []
    for reply in replies:
        if reply.status == ExecStatus.FATAL_ERROR:
            raise _error_in(reply)
        transformer.set_pgresult(reply, format=Format.BINARY)
        rows = transformer.load_rows(0, reply.ntuples, tuple) if reply.ntuples else []
        results.append(Result(rows, reply.command_tuples or 0))
    return results


def _error_in(reply: PGresult) -> psycopg.Error:
    code = reply.error_field(DiagnosticField.SQLSTATE) or b""
    kind = psycopg.IntegrityError if code.startswith(_LOST_A_RACE) else psycopg.DatabaseError
    return kind(reply.error_message.decode(errors="replace").partition("\n")[0])  # the rest may quote a row


def _replies(link: PGconn, timeout_seconds: float) -> Iterator[PGresult]:
    with selectors.DefaultSelector() as selector:
        socket = selector.register(link.socket, selectors.EVENT_READ).fd
        while True:
            while (is_sending := link.flush()) or link.is_busy():
                selector.modify(socket, selectors.EVENT_READ | selectors.EVENT_WRITE * is_sending)
                if not selector.select(timeout_seconds):
                    raise TimeoutError(f"no answer in {timeout_seconds:g} seconds")
                link.consume_input()
            if reply := link.get_result():  # None stands between two statements' replies
                if reply.status == ExecStatus.PIPELINE_SYNC:
                    return
                yield reply


@lru_cache(maxsize=256)
def _translated(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql.replace("IN ?", "= ANY(?)")).encode()
