"""The texts of a conversation, and their index in the store."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice, repeat
from typing import Literal

import numpy as np

from contextkit.history.memo import same_objects
from contextkit.history.messages import ID_DIGITS, Block, Role
from contextkit.history.steps import ToolUse
from contextkit.retrieval.chunk_embeddings import ChunkEmbeddings, Wanted
from contextkit.retrieval.chunks import RECIPE, chunks_of
from contextkit.retrieval.in_view import NOTHING, InView
from contextkit.retrieval.projection import above_usual
from contextkit.retrieval.ranking import Ranker, Word, expect_words, rare_names, with_holders
from contextkit.retrieval.roles import Cue
from contextkit.retrieval.scoring import ChunkSet, Ints
from contextkit.retrieval.terms import terms_of
from contextkit.store.database import ConflictError
from contextkit.store.search import ChunkRow, ChunkTable
from contextkit.store.store import Store
from contextkit.vsa.arrays import DEFAULT_DIMENSION

Speaker = Literal["user", "assistant", "call", "tool", "host"]

WORTH: dict[Speaker, float] = {"user": 1.4, "assistant": 1.0, "call": 0.55, "tool": 0.55, "host": 0.5}
"""What was said holds far more answers, for its length, than what tools were sent or sent back."""
IN_VIEW = 0.6
IN_VIEW_CHUNKS = 4

_SPARE_DOCUMENTS = 10_000


@dataclass(frozen=True, eq=False)
class Document:
    """A text of this conversation's branch: a result, prose, or a call's arguments."""

    block: Block
    label: str
    """Where it came from, such as `Read src/app.py` or `user`."""
    role: Role
    position: int
    """The index of its message, or -1 if the history no longer has one."""
    voice: Speaker = "tool"
    """Whose words it holds, whatever role carried them."""
    use: ToolUse | None = None
    """The call whose arguments or result it is."""
    spoken: str = ""
    """The user's part of a text that the host has added to."""
    conversation: str = ""
    """Tells apart those of several conversations that are searched together."""

    @property
    def where(self) -> str:
        return f"message {self.position}, id {self.block.id}" if self.position >= 0 else f"id {self.block.id}"

    @property
    def words(self) -> str:
        return self.spoken or self.block.text


@dataclass(frozen=True)
class ScoredChunk:
    document: Document
    start: int
    stop: int
    score: float
    following: Document | None
    terms: frozenset[str]
    """The query's terms that the chunk holds."""
    similarity: float = 0
    """The cosine of its embedding with the query's, less the usual chunk's."""


@dataclass(frozen=True)
class Matches:
    words: list[Word]
    candidates: list[ScoredChunk]
    """Best first."""
    chunks: int
    """How many were searched."""
    names: frozenset[str] = frozenset()
    """The terms of the query's rare identifiers."""


class DocumentIndex:
    """Indexes each text once, and searches whichever of them it is handed."""

    def __init__(self, store: Store, conversation: str, *, vector_only: bool, model: str | None) -> None:
        self._table = ChunkTable(store.database, store.namespace, conversation, RECIPE)
        self._vector_only = vector_only
        self._new_embeddings = partial(ChunkEmbeddings, store, conversation, model) if model else None
        self._forget()

    def _forget(self) -> None:
        self._embeddings = self._new_embeddings() if self._new_embeddings else None
        self._rows = np.empty((0, 6), np.int64)
        """Each chunk's id, start, stop, number of terms and cues, then the number of chunks in its text."""
        self._used = 0
        self._first_row: dict[str, int] = {}
        self._met: dict[Document, int] = {}
        """`_first_row` by identity, which spares a visit to the document."""
        self._searched: list[Document] = []
        self._firsts, self._worths = np.empty(0, np.int64), np.empty(0, np.float32)
        """For each document of the last search. The next is mostly over the same ones."""
        self._newest: ChunkRow | None = None

    def add(self, documents: Sequence[Document]) -> None:
        self._check_rows(documents)
        self._first_rows(documents)

    def _follow(self, documents: Sequence[Document]) -> None:
        """Make these the documents to search."""
        same = same_objects(self._searched, documents)
        self._check_rows(documents[same:])
        new = documents[(same := min(same, len(self._searched))) :]
        self._firsts = np.concatenate([self._firsts[:same], self._first_rows(new)])
        self._worths = np.concatenate([self._worths[:same], [WORTH[each.voice] for each in new]], dtype=np.float32)
        self._searched[same:] = new

    def _check_rows(self, documents: Sequence[Document]) -> None:
        self._table.expect(partial(self._ask_about_new, documents))
        # Clean-up, or a transaction that failed around the last call, may have taken the rows away.
        if self._newest and self._newest not in self._table.of_texts([self._newest.digest]):
            self._forget()

    def _first_rows(self, documents: Sequence[Document]) -> Ints:
        """Indexes those that are new."""
        if len(self._met) > 2 * len(self._first_row) + len(documents) + _SPARE_DOCUMENTS:
            self._met.clear()
        firsts = np.fromiter(map(self._met.get, documents, repeat(-1)), np.int64, len(documents))
        unmet = np.flatnonzero(firsts < 0).tolist()
        unknown = (documents[at] for at in unmet if documents[at].block.digest not in self._first_row)
        if new := {document.block.digest: document for document in unknown}:
            rows = self._stored({digest: document.block.text for digest, document in new.items()})
            if self._embeddings:
                self._embeddings.add([_wanted(at, row, new[row.digest]) for at, row in enumerate(rows, self._used)])
            self._remember(rows)
        if self._embeddings:
            self._embeddings.collect(wait=False)
        for at in unmet:
            firsts[at] = self._met[documents[at]] = self._first_row[documents[at].block.digest]
        return firsts

    def add_unasked(self, documents: Sequence[Document]) -> None:
        """Without a read, so that it can travel with other writes. What is indexed already stays as it is."""
        if texts := {document.block.digest: document.block.text for document in documents}:
            self._write(texts)
            self._table.drop_buried(list(texts))

    def _stored(self, texts: dict[str, str]) -> list[ChunkRow]:
        """A long text goes in by many short writes, so that no other writer waits. One found in part is finished."""
        rows = self._table.of_texts(list(texts))
        indexed: Counter[str] = Counter()
        for row in rows:
            indexed[row.digest] += row.stop - row.start
        missing = {digest: text for digest, text in texts.items() if indexed.get(digest) != len(text)}
        if not missing:
            return rows
        self._write(missing | dict.fromkeys(self._table.buried(list(texts)) & missing.keys(), ""))
        written = self._table.of_texts(list(missing))
        if missing.keys() - {row.digest for row in written}:
            raise ConflictError("The conversation was removed while it was being indexed.")
        return [row for row in rows if row.digest not in missing] + written

    def _write(self, texts: dict[str, str]) -> None:
        chunks = (chunk for digest, text in texts.items() for chunk in chunks_of(digest, text, (), self._table.salt))
        while batch := list(islice(chunks, self._table.most_at_once)):
            self._table.add(batch)

    def _ask_about_new(self, documents: Sequence[Document]) -> None:
        digests = dict.fromkeys(document.block.digest for document in documents)
        if new := [digest for digest in digests if digest not in self._first_row]:
            self._table.of_texts(new)
            self._table.buried(new)

    def _remember(self, rows: list[ChunkRow]) -> None:
        start, self._used = self._used, self._used + len(rows)
        if self._used > len(self._rows):
            self._rows = np.resize(self._rows, (2 * self._used, 6))
        counts = Counter(row.digest for row in rows)
        self._rows[start : self._used] = [(*row[1:], counts[row.digest]) for row in rows]
        for at, row in enumerate(rows, start):
            self._first_row.setdefault(row.digest, at)
        self._newest = rows[-1]

    def search(
        self,
        query: str,
        documents: Sequence[Document],
        limit: int,
        *,
        thorough: bool,
        asked: bool,
        in_view: InView = NOTHING,
    ) -> tuple[Matches, Matches]:
        """The best chunks among the texts that tell something, and the best among those that only ask.

        An earlier question is worded much like a new one and holds no answer, so it would crowd out what does.
        Only a search that was `asked` for waits for embeddings.
        """
        if not self._vector_only:
            expect_words(self._table, query)
        self._follow(documents)
        firsts = self._firsts
        if self._embeddings and asked:
            self._embeddings.collect(wait=True)
        latest = np.full(self._used, -1)
        np.maximum.at(latest, firsts, np.arange(len(firsts)))
        chosen = np.sort(latest[latest >= 0])
        asks = (self._rows[firsts[chosen], 4] & int(Cue.ONLY_ASKS)).astype(np.bool_)
        return (
            self._matches(query, documents, chosen[~asks], limit, thorough, in_view),
            self._matches(query, documents, chosen[asks], 1, False, NOTHING),
        )

    def _matches(
        self, query: str, documents: Sequence[Document], chosen: Ints, limit: int, thorough: bool, in_view: InView
    ) -> Matches:
        firsts = self._firsts[chosen]
        counts = self._rows[firsts, 5]
        owners = np.repeat(chosen, counts)
        rows = np.arange(len(owners)) + np.repeat(firsts - (counts.cumsum() - counts), counts)
        ids, starts, stops, lengths, cues, _ = self._rows.take(rows, axis=0).T
        is_shown = np.zeros(len(ids), np.bool_)
        if in_view.whole:
            shown_firsts = [self._first_row.get(digest, -1) for digest in in_view.whole]
            is_shown = np.repeat(np.isin(firsts, shown_firsts), counts)
        worth = np.repeat(self._worths[chosen], counts)
        worth[is_shown] *= IN_VIEW
        chunks = ChunkSet(ids, np.zeros_like(ids), lengths, cues, worth)

        def terms_in(wanted: list[int]) -> dict[int, list[str]]:
            places = chunks.places(np.array(wanted, np.int64)).tolist()
            return {int(ids[at]): terms_of(documents[owners[at]].block.text[starts[at] : stops[at]]) for at in places}

        ranker = Ranker(self._table, DEFAULT_DIMENSION, terms_in if self._vector_only else None)
        meaning = partial(self._embeddings.similarity, rows=rows) if self._embeddings and limit > 1 else None
        ranking = ranker.rank(query, chunks, wanted=limit, thorough=thorough, meaning=meaning)
        if names := rare_names(query, ranking.words) if thorough else []:
            ranking = with_holders(names, ranking, chunks)
        shown = is_shown[ranking.places]
        kept = np.flatnonzero(~shown | (shown.cumsum() <= IN_VIEW_CHUNKS))[:limit]
        best, scores = ranking.places[kept], ranking.scores[kept]
        likeness = np.zeros(len(ids)) if ranking.similarity is None else above_usual(ranking.similarity)
        held = np.zeros((len(ranking.words), len(ids)), np.bool_)
        for row, word in zip(held, ranking.words, strict=True):
            row[word.places] = True
        terms = [word.term for word in ranking.words]
        candidates = []
        for place, score, holds in zip(best.tolist(), scores.tolist(), held[:, best].T.tolist(), strict=True):
            at = int(owners[place])
            following = documents[at + 1] if at + 1 < len(documents) else None
            span = int(starts[place]), int(stops[place])
            shared = frozenset(compress(terms, holds))
            candidates.append(ScoredChunk(documents[at], *span, score, following, shared, float(likeness[place])))
        return Matches(ranking.words, candidates, len(ids), frozenset(name.term for name in names))

    def unburied(self, documents: Sequence[Document]) -> Sequence[Document]:
        """The caller may still hold a text that was since erased or retracted."""
        buried = self.buried(documents)
        return [each for each in documents if each.block.digest not in buried] if buried else documents

    def is_any_buried(self, ids: set[str]) -> bool:
        """Of the texts that have been indexed."""
        return bool(self._table.buried([digest for digest in self._first_row if digest[:ID_DIGITS] in ids]))

    def buried(self, documents: Iterable[Document]) -> set[str]:
        digests = [each.block.digest for each in documents]
        return self._table.buried(digests) if digests else set()


def _wanted(at: int, row: ChunkRow, document: Document) -> Wanted:
    text = document.block.text[row.start : row.stop]
    return Wanted(at, row.digest, row.start, text, document.voice in ("user", "assistant"))
