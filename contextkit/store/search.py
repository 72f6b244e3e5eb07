"""One conversation's chunks: where each lies in its text, its hashed terms under full-text search, and any vector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contextkit.history.messages import ID_DIGITS, digest_of
from contextkit.store.database import Database

_WRITE_CHUNKS = 128
_REMOTE_WRITE_CHUNKS = 8192
PAGE_ROWS = 2_048

_COLUMNS = "namespace, conversation, digest, text_key, start, stop, terms, cues, vector"
_INSERT = {
    "sqlite": f"INSERT INTO chunks ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
    "postgres": f"INSERT INTO chunks ({_COLUMNS}, lexemes)"
    " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, array_to_tsvector(string_to_array(?, ' '))) ON CONFLICT DO NOTHING",
}
# The plus sign keeps the planner from reading the index by that range, through every other conversation's texts.
_OF_TEXTS = (
    "SELECT text_key, id, start, stop, terms, cues FROM chunks WHERE text_key IN ? AND (+text_key, start) > (?, ?)"
    f" ORDER BY text_key, start LIMIT {PAGE_ROWS}"
)
_BURIED = "FROM artifacts WHERE namespace = ? AND digest IN ? AND state = 'buried'"
# One string, because making a Python row for each posting costs more than finding it.
_POSTINGS = {
    "sqlite": ("SELECT group_concat(rowid) FROM chunk_tokens WHERE chunk_tokens MATCH ?", " OR "),
    "postgres": ("SELECT string_agg(id::text, ',') FROM chunks WHERE lexemes @@ ?::tsquery", " | "),
}


class NewChunk(NamedTuple):
    digest: str
    start: int
    stop: int
    terms: int
    """How many it has."""
    cues: int
    """Flags for what kind of text it is."""
    tokens: str
    vector: bytes = b""


class ChunkRow(NamedTuple):
    digest: str
    id: int
    start: int
    stop: int
    terms: int
    cues: int


class ChunkTable:
    def __init__(
        self, database: Database, namespace: str, conversation: str, recipe: int, digits: int = ID_DIGITS
    ) -> None:
        """A row holds so many `digits` of its text's digest. It is found by `_key`, so a store needs only the id."""
        self._digits = digits
        self._database = database
        self._scope = (namespace, conversation)
        self.salt = int(digest_of(repr((namespace, conversation, recipe)))[:16], 16)
        """Mixed into every token, so that a search never reads another conversation's postings."""
        self.expect = database.expect
        self.most_at_once = _REMOTE_WRITE_CHUNKS if database.is_remote else _WRITE_CHUNKS
        """How many chunks to `add` in one write. On one machine, every other writer waits for it."""

    def add(self, chunks: Sequence[NewChunk]) -> None:
        """Chunks that another worker has already added are left as they are."""
        database = self._database
        places = [(self._key(chunk.digest), chunk.start) for chunk in chunks]
        rows = [
            (*self._scope, chunk.digest[: self._digits], *place, chunk.stop, chunk.terms, chunk.cues, chunk.vector)
            for place, chunk in zip(places, chunks, strict=True)
        ]
        tokens = [chunk.tokens for chunk in chunks]
        if database.dialect == "postgres":
            database.run_many(_INSERT["postgres"], [(*row, each) for row, each in zip(rows, tokens, strict=True)])
            return
        by_place = dict(zip(places, tokens, strict=True))
        with database.transaction():
            [(newest,)] = database.rows("SELECT coalesce(max(id), 0) FROM chunks")
            database.run_many(_INSERT["sqlite"], rows)
            added = database.rows("SELECT id, text_key, start FROM chunks WHERE id > ? ORDER BY id", newest)
            postings = [(id, by_place[key, start]) for id, key, start in added]
            database.run_many("INSERT INTO chunk_tokens (rowid, tokens) VALUES (?, ?)", postings)

    def remove(self, chunks: Sequence[NewChunk]) -> None:
        """In SQLite, with their postings. They must be as they were added."""
        tokens = {(chunk.digest, chunk.start): chunk.tokens for chunk in chunks}
        rows = self.of_texts(list({chunk.digest for chunk in chunks}))
        postings = [(row.id, tokens.get((row.digest, row.start), "")) for row in rows]
        sql = "INSERT INTO chunk_tokens (chunk_tokens, rowid, tokens) VALUES ('delete', ?, ?)"
        self._database.run_many(sql, postings)
        self._database.run("DELETE FROM chunks WHERE id IN ?", [row.id for row in rows])

    def drop_buried(self, digests: list[str]) -> None:
        buried = f"SELECT substr(digest, 1, {self._digits}) {_BURIED}"
        sql = f"DELETE FROM chunks WHERE text_key IN ? AND digest IN ({buried})"
        self._database.run(sql, list(map(self._key, digests)), self._scope[0], digests)

    def of_texts(self, digests: list[str]) -> list[ChunkRow]:
        """In pages, since a local store serves nobody else during a read."""
        by_key, after = {self._key(digest): digest for digest in digests}, (-1, 0)
        rows: list[ChunkRow] = []
        while True:
            page = self._database.rows(_OF_TEXTS, list(by_key), *after)
            rows += (ChunkRow(by_key[key], *rest) for key, *rest in page)
            if len(page) < PAGE_ROWS:
                return rows
            after = self._key(rows[-1].digest), rows[-1].start

    def _key(self, digest: str) -> int:
        """The namespace, conversation, recipe and text in 63 bits, which keeps the table's index small."""
        return (int(digest[:16], 16) ^ self.salt) >> 1

    def postings(self, tokens: Sequence[str]) -> NDArray[np.int64]:
        """The ids of the chunks that hold any of these tokens."""
        sql, either = _POSTINGS[self._database.dialect]
        rows = self._database.rows(sql, either.join(tokens))
        return np.fromstring("".join(ids for (ids,) in rows if ids), np.int64, sep=",")

    def vectors(self, ids: list[int]) -> dict[int, bytes]:
        """Empty for a chunk that has none yet."""
        return dict(self._database.rows("SELECT id, vector FROM chunks WHERE id IN ?", ids))

    def save_vectors(self, vectors: dict[int, bytes]) -> None:
        rows = [(vectors[id], id) for id in sorted(vectors)]
        self._database.run_many("UPDATE chunks SET vector = ? WHERE id = ?", rows)

    def buried(self, digests: list[str]) -> set[str]:
        """Those of the texts that the store has removed on purpose."""
        return {digest for (digest,) in self._database.rows(f"SELECT digest {_BURIED}", self._scope[0], digests)}
