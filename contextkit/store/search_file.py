"""The database of a stand-alone index: its texts and their embeddings, beside the chunk tables."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from contextkit.errors import StoreError
from contextkit.store.database import Row, pack, unpack
from contextkit.store.files import reporting
from contextkit.store.search import ChunkTable, NewChunk
from contextkit.store.search_schema import create_search_tables
from contextkit.store.sqlite import Sqlite

FORMAT = 2

_TABLES = (
    "CREATE TABLE index_format (version INTEGER NOT NULL, recipe INTEGER NOT NULL, dimension INTEGER NOT NULL)",
    "CREATE TABLE texts (serial INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, id TEXT NOT NULL,"
    " thread INTEGER, speaker BLOB, day TEXT, text BLOB NOT NULL)",
    "CREATE INDEX texts_by_id ON texts (id)",
    "CREATE TABLE embeddings (chunk INTEGER PRIMARY KEY, vector BLOB NOT NULL)",
)
_TRIGGER = (
    "CREATE TRIGGER embeddings_deleted AFTER DELETE ON chunks BEGIN DELETE FROM embeddings WHERE chunk = old.id; END"
)


class IndexedText(NamedTuple):
    key: str
    """A hash of all the rest."""
    id: str
    thread: int | None
    speaker: str | None
    day: str | None
    text: str


class IndexFile:
    def __init__(self, path: Path | None, recipe: int, dimension: int) -> None:
        """`dimension` is for a new index; an existing one keeps its own."""
        if path:
            with reporting("open the index at", path):
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.touch(mode=0o600)
        self._database = database = Sqlite(path, "index")
        if not self._table_names():
            self._create(recipe, dimension)
        if "index_format" not in self._table_names():
            raise StoreError(f"{path} is a database, but not an index. It was left untouched. Choose another path.")
        # The version is read alone, since a later format may have other columns.
        [(version,)] = database.rows("SELECT version FROM index_format")
        if version > FORMAT or (version == 1 and database.rows("SELECT recipe FROM index_format") != [(1,)]):
            raise StoreError(
                f"The index at {path} is from a newer contextkit. It was left untouched. Upgrade to read it."
            )
        [(self.dimension,)] = database.rows("SELECT dimension FROM index_format")
        self._recipe = recipe
        self.chunks = ChunkTable(database, "", "", recipe, digits=64)

    def renew(self, chunks_of: Callable[[IndexedText], Iterable[NewChunk]]) -> None:
        """Index the texts again, if that was done by another recipe."""
        database, current = self._database, [(FORMAT, self._recipe)]
        if database.rows("SELECT version, recipe FROM index_format") == current:
            return
        with database.transaction(alone=True):
            if database.rows("SELECT version, recipe FROM index_format") == current:  # Another process got here first.
                return
            create_search_tables(database)
            database.run(_TRIGGER)
            self.clear_embeddings()
            for (key,) in database.rows("SELECT key FROM texts ORDER BY serial"):
                self.chunks.add(list(chunks_of(self._entries([key])[key])))
            database.run("UPDATE index_format SET version = ?, recipe = ?", FORMAT, self._recipe)

    def _entries(self, keys: list[str]) -> dict[str, IndexedText]:
        rows = self._database.rows("SELECT key, id, thread, speaker, day, text FROM texts WHERE key IN ?", keys)
        return {
            key: IndexedText(key, id, thread, None if speaker is None else unpack(speaker), day, unpack(text))
            for key, id, thread, speaker, day, text in rows
        }

    def _table_names(self) -> list[str]:
        return [name for (name,) in self._database.rows("SELECT name FROM sqlite_master")]

    def _create(self, recipe: int, dimension: int) -> None:
        self._database.start_journal()
        with self._database.transaction(alone=True):
            if self._table_names():  # Another process got here first.
                return
            create_search_tables(self._database)
            for statement in (*_TABLES, _TRIGGER):
                self._database.run(statement)
            self._database.run("INSERT INTO index_format VALUES (?, ?, ?)", FORMAT, recipe, dimension)

    def add(self, entry: IndexedText, chunks: Sequence[NewChunk]) -> None:
        sql = "INSERT INTO texts (key, id, thread, speaker, day, text) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        speaker = None if entry.speaker is None else pack(entry.speaker)
        with self._database.transaction():
            if self._database.changes(sql, entry.key, entry.id, entry.thread, speaker, entry.day, pack(entry.text)):
                self.chunks.add(chunks)

    def remove(self, id: str, chunks_of: Callable[[IndexedText], Iterable[NewChunk]]) -> bool:
        with self._database.transaction():
            keys = [key for (key,) in self._database.rows("SELECT key FROM texts WHERE id = ?", id)]
            self.chunks.remove([chunk for entry in self._entries(keys).values() for chunk in chunks_of(entry)])
            return bool(self._database.changes("DELETE FROM texts WHERE id = ?", id))

    def chunks_after(self, id: int) -> list[Row]:
        """Rows of text serial, thread, chunk id, number of terms and cues. A text with no thread is its own."""
        # A text's chunks are added with it, so ids rise with serials.
        sql = (
            "SELECT serial, coalesce(thread, -serial), chunks.id, terms, cues FROM chunks CROSS JOIN texts"
            " WHERE chunks.id > ? AND key = digest ORDER BY chunks.id"
        )
        return self._database.rows(sql, id)

    def texts(self, serials: list[int]) -> dict[int, tuple[str, str]]:
        """Each text's id and content, unless it has been removed."""
        rows = self._database.rows("SELECT serial, id, text FROM texts WHERE serial IN ?", serials)
        return {serial: (id, unpack(text)) for serial, id, text in rows}

    def chunk_texts(self, chunks: list[int]) -> dict[int, IndexedText]:
        """Each chunk's entry, with its own part of the text."""
        rows = self._database.rows("SELECT id, digest, start, stop FROM chunks WHERE id IN ?", chunks)
        entries = self._entries([row[1] for row in rows])
        return {
            id: entries[key]._replace(text=entries[key].text[start:stop])
            for id, key, start, stop in rows
            if key in entries
        }

    def clear_embeddings(self) -> None:
        self._database.run("DELETE FROM embeddings")

    def embeddings(self, chunks: list[int]) -> dict[int, bytes]:
        return dict(self._database.rows("SELECT chunk, vector FROM embeddings WHERE chunk IN ?", chunks))

    def save_embeddings(self, vectors: dict[int, bytes]) -> None:
        self._database.run_many("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", vectors.items())
