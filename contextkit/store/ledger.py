"""The ledger: a row of figures for each request to a model. A row goes when its conversation does."""

from collections.abc import Iterable

from contextkit.history.usage import Spending, Usage
from contextkit.store.database import Database, Row, pack, unpack

_COUNTS = ("sent", "full_size", "sent_before", "full_before", "window_size", "view_changed", "rewrites", "recalls")
_REVISED = ("state", *Usage._fields, *_COUNTS)
_COLUMNS = ("namespace", "conversation", "id", "run", "at", "model", "purpose", *_REVISED)
LEDGER_COLUMNS = ", ".join(_COLUMNS)
LEDGER_TABLE = f"""CREATE TABLE ledger (
    namespace {{key}} NOT NULL, conversation {{key}} NOT NULL, id {{key}} NOT NULL, run TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL, model {{bytes}} NOT NULL, purpose TEXT NOT NULL, state TEXT NOT NULL,
    {", ".join(f"{name} BIGINT NOT NULL" for name in (*Usage._fields, *_COUNTS))},
    PRIMARY KEY (namespace, conversation, id)) {{clustered}}"""
_WRITE = (
    f"INSERT INTO ledger ({LEDGER_COLUMNS}) VALUES ({', '.join('?' * len(_COLUMNS))})"
    " ON CONFLICT (namespace, conversation, id) DO UPDATE SET "
    + ", ".join(f"{name} = excluded.{name}" for name in _REVISED)
)


def write_spending(database: Database, scope: str, rows: Iterable[Spending]) -> None:
    """A row that is written again replaces its figures. Nothing is read back."""
    database.run_many(_WRITE, [(scope, *_row(each)) for each in rows])


def read_spending(database: Database, **equal: str | None) -> list[tuple[str, Spending]]:
    """Each with its namespace, oldest first. The keywords name columns; one that is None allows any value."""
    wanted = {column: value for column, value in equal.items() if value is not None}
    condition = " AND ".join(f"{column} = ?" for column in wanted) or "TRUE"
    rows = database.rows(f"SELECT {LEDGER_COLUMNS} FROM ledger WHERE {condition} ORDER BY at, id", *wanted.values())
    return [(row[0], _spending(row[1:])) for row in rows]


def _row(each: Spending) -> Row:
    about = each.conversation, each.id, each.run, each.at, pack(each.model), each.purpose, each.state
    sizes = each.sent, each.full, each.sent_before, each.full_before, each.window
    return *about, *each.usage, *sizes, int(each.view_changed), each.rewrites, each.recalls


def _spending(row: Row) -> Spending:
    conversation, id, run, at, model, purpose, state, *counts = row
    usage, rest = Usage(*counts[: len(Usage._fields)]), counts[len(Usage._fields) :]
    return Spending(id, conversation, run, at, unpack(model), purpose, state, usage, *rest)
