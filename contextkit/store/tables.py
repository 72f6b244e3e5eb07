"""Our tables, as the migrations make them, so that clean-up, erasure and copying cannot miss a new one.

The database may also hold the application's own tables, which are never touched.
"""

from functools import cache

from contextkit.store.database import Database
from contextkit.store.migrations import migrate
from contextkit.store.sqlite import Sqlite

_COLUMNS = {
    "sqlite": "SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns"
    " WHERE tables.name IN ? ORDER BY 1, cid",
    "postgres": "SELECT table_name::text, column_name::text FROM information_schema.columns"
    " WHERE table_schema = current_schema() AND table_name::text IN ? ORDER BY 1, ordinal_position",
}


def tables_with(database: Database, *wanted: str) -> dict[str, list[str]]:
    """The columns of each table that has all of these. A store that is not yet migrated has fewer."""
    tables: dict[str, list[str]] = {}
    for table, column in database.rows(_COLUMNS[database.dialect], _ours()):
        tables.setdefault(table, []).append(column)
    return {table: columns for table, columns in tables.items() if set(wanted) <= set(columns)}


@cache
def _ours() -> list[str]:
    migrate(empty := Sqlite())
    return [name for (name,) in empty.rows("SELECT name FROM sqlite_master WHERE type = 'table'")]
