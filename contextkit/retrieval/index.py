"""The retriever on its own."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from contextkit.errors import InputError, UnknownIdError
from contextkit.forking import Lock
from contextkit.history.messages import ID_DIGITS, digest_of
from contextkit.retrieval.chunks import RECIPE, chunks_of
from contextkit.retrieval.embeddings import Embeddings
from contextkit.retrieval.projection import Embedder
from contextkit.retrieval.ranking import Ranker
from contextkit.retrieval.roles import role_terms
from contextkit.retrieval.scoring import ChunkSet, Ints
from contextkit.retrieval.terms import terms_of
from contextkit.store.search import NewChunk
from contextkit.store.search_file import IndexedText, IndexFile
from contextkit.vsa.arrays import DEFAULT_DIMENSION, check_count, check_dimension


@dataclass(frozen=True)
class Hit:
    id: str
    text: str
    score: float
    """Higher is better. It is about 1 when the text holds every word of the query."""


class Index:
    """Searchable texts, in memory or in one SQLite file. It needs no model, and is safe to share between threads."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        embedder: Embedder | None = None,
        dimension: int | None = None,
        vector_only: bool = False,
    ) -> None:
        """`embedder` turns a list of texts into a row of numbers each. An existing file keeps its `dimension`."""
        if embedder is not None and not callable(embedder):
            raise InputError(f"embedder must be a callable such as contextkit.MiniLM(), not {type(embedder).__name__}")
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"path must be a file's path, not {type(path).__name__}")
        wanted = check_dimension(DEFAULT_DIMENSION if dimension is None else dimension)
        self._file = IndexFile(None if path is None or path == ":memory:" else Path(path).absolute(), RECIPE, wanted)
        if dimension not in (None, self._file.dimension):
            raise InputError(f"The index at {path} has dimension {self._file.dimension:,}. Leave `dimension` out.")
        self._file.renew(self._chunks_of)
        self._ranker = Ranker(self._file.chunks, self._file.dimension, self._terms if vector_only else None)
        self._embeddings = None if embedder is None else Embeddings(self._file, embedder)
        self._lock = Lock()
        self._catalogue = _Catalogue(np.empty((0, 5), np.int64))

    def add(self, text: str, *, speaker: str | None = None, when: date | None = None, thread: object = None) -> str:
        """Index a text and return its id. Texts of one `thread` are read as a conversation, in the order added."""
        _check("text", text, str)
        _check("speaker", speaker, str, optional=True)
        _check("when", when, date, optional=True)
        id = digest_of(text)[:ID_DIGITS]
        group = None if thread is None else int(digest_of(str(thread))[:15], 16)
        day = when.isoformat() if when else None
        key = digest_of(repr((id, group, speaker, day)))[:24]
        entry = IndexedText(key, id, group, speaker, day, text)
        self._file.add(entry, self._chunks_of(entry))
        return id

    def remove(self, id: str) -> None:
        """Delete the text with this id, whoever said it and whenever."""
        _check("id", id, str)
        with self._lock:
            if not (id.isascii() and self._file.remove(id, self._chunks_of)):
                raise UnknownIdError(f"The index holds no text with the id {id[:80]!r}. Use one that `add` returned.")
            self._catalogue = _Catalogue(self._catalogue.rows[:0])

    def search(self, query: str, k: int = 10) -> list[Hit]:
        """At most `k` texts, best first. A query of stop words alone finds nothing."""
        _check("query", query, str)
        catalogue = self._catch_up()
        k = min(check_count(k, "k"), len(catalogue.rows))
        meaning = partial(self._embeddings.similarity, ids=catalogue.chunks.ids) if self._embeddings else None
        ranking = self._ranker.rank(query, catalogue.chunks, wanted=k, meaning=meaning)
        return self._hits(zip(catalogue.serials[ranking.places].tolist(), ranking.scores.tolist(), strict=True), k)

    def _chunks_of(self, entry: IndexedText) -> list[NewChunk]:
        return list(chunks_of(entry.key, entry.text, _roles(entry), self._file.chunks.salt))

    def _terms(self, chunks: list[int]) -> dict[int, list[str]]:
        return {id: [*terms_of(entry.text), *_roles(entry)] for id, entry in self._file.chunk_texts(chunks).items()}

    def _catch_up(self) -> "_Catalogue":
        with self._lock:
            if new := self._file.chunks_after(self._catalogue.newest):
                self._catalogue = _Catalogue(np.vstack([self._catalogue.rows, np.array(new, np.int64)]))
            return self._catalogue

    def _hits(self, ranked: Iterator[tuple[int, float]], k: int) -> list[Hit]:
        """A text scores as its best chunk does. Another process may have removed it meanwhile."""
        hits: dict[str, Hit] = {}
        read: set[int] = set()
        while batch := list(islice(ranked, k - len(hits))):
            texts = self._file.texts([serial for serial, _ in batch if serial not in read])
            read.update(texts)
            for serial, score in batch:
                if serial in texts:
                    hits.setdefault(texts[serial][0], Hit(*texts[serial], score))
        return list(hits.values())


class _Catalogue:
    """The few numbers of each chunk that ranking needs in memory. Texts and vectors stay in the file."""

    def __init__(self, rows: Ints) -> None:
        self.rows = rows[np.argsort(rows[:, 1], kind="stable")]
        self.serials, threads, ids, lengths, cues = np.ascontiguousarray(self.rows.T)
        self.chunks = ChunkSet(ids, threads, lengths, cues)
        self.newest = int(ids.max(initial=0))


def _roles(entry: IndexedText) -> list[str]:
    return role_terms(entry.speaker, date.fromisoformat(entry.day[:10]) if entry.day else None)


def _check(name: str, value: object, kind: type, *, optional: bool = False) -> None:
    if not isinstance(value, kind) and not (optional and value is None):
        expected = "datetime" if kind is date else kind.__name__
        raise InputError(f"{name} must be a {expected}, not {type(value).__name__}")
