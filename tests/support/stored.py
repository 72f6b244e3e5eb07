"""What a folder really holds. The store compresses its rows, so a search of the bytes alone would miss most text."""

import sqlite3
from contextlib import closing, suppress

from contextkit.store.database import pack, unpack
from contextkit.store.revisions import PREFIX, restored


def files_holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in contents(path)]


def contents(path):
    """The file's bytes, and for a database the text of every value too."""
    if path.suffix != ".db":
        return path.read_bytes() if path.exists() else b""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'").fetchall()
        rows = [row for (table,) in tables for row in database.execute(f"SELECT * FROM {table}")]
    return pack(readable(rows)) + path.read_bytes()


def readable(rows):
    views = {row[2].removeprefix(PREFIX): row[3] for row in rows if len(row) == 4 and str(row[2]).startswith(PREFIX)}
    texts = [restored(key, lambda _: views).text for key in views]
    for value in (value for row in rows for value in row):
        with suppress(ValueError):  # vectors and postings
            texts.append(unpack(value) if isinstance(value, bytes) else str(value))
    return "\n".join(texts)
