"""The tables as the database itself lists them, so that clean-up, erasure and copying cannot miss a new one."""

from contextkit.store.database import Database

_COLUMNS = {
    "sqlite": "SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns"
    " WHERE tables.type = 'table' ORDER BY 1, cid",
    "postgres": "SELECT table_name::text, column_name::text FROM information_schema.columns"
    " WHERE table_schema = current_schema() ORDER BY 1, ordinal_position",
}


def tables_with(database: Database, *wanted: str) -> dict[str, list[str]]:
    """The columns of each table that has all of these."""
    tables: dict[str, list[str]] = {}
    for table, column in database.rows(_COLUMNS[database.dialect]):
        tables.setdefault(table, []).append(column)
    return {table: columns for table, columns in tables.items() if set(wanted) <= set(columns)}
