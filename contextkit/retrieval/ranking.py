"""Ranks chunks against a query.

Each word of the query is looked for in the full-text index: as it is, and failing that by its spelling and its affixes.
It counts by its rarity, and a named speaker or date multiplies the sum. Rarity is counted among the chunks searched, so
nothing else in the store can move a result. With `vector_only`, the chunks' hypervectors are asked instead.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_lowercase

import numpy as np

from contextkit.retrieval.chunks import tokens_of
from contextkit.retrieval.roles import Cue, asks_about_self, asks_when, dates_named
from contextkit.retrieval.scoring import LENGTH_POWER, ChunkSet, Ints, in_context, rarity, shortlist
from contextkit.retrieval.stems import stem
from contextkit.retrieval.terms import affixes_of, words_of
from contextkit.retrieval.vectors import Floats, bundles, presence
from contextkit.store.search import ChunkTable

Meaning = Callable[[str], Floats]
"""From a text to its embedding's similarity to every chunk; NaN for one that has no embedding yet."""

MAX_WORDS = 48
MAX_RESPELLED = 6
RESPELLED_LETTERS = range(4, 17)
SHORTLIST = 64
SCAN_ROWS = 1024
LIKENESS = 0.8
"""What a like word counts for beside an exact one. It is shared among the exact ones."""
SCARCE = 4
"""A word with more exact matches than this needs no others."""
RARE = 24
"""An identifier in more chunks than this is a topic, and ranks like any word."""
HELD = 0.45
"""The match at which a hypervector is taken to hold a word."""
GUESS = 0.6
"""The weight kept by a word that was found only under another spelling."""
NAME_IN_TEXT = 0.05
"""A speaker's name inside a text mostly addresses them; it is not about them."""
MEANING = 0.1
"""What one standard deviation of embedding similarity counts for."""
ROLE_ALONE = 0.01
FIRST_SPEAKER_BOOST, SPEAKER_BOOST, DATE_BOOST, TIME_BOOST = 2.0, 1.6, 1.7, 1.5

_IDENTIFIER = re.compile(r"\b(?:\w+(?:[-.]\w+)+|\w*(?:[\d_]|[a-z][A-Z])\w*)")


@dataclass
class Word:
    term: str
    written: str
    places: Ints
    """The chunks that hold it."""
    spoken: Ints
    """The chunks whose speaker it names."""
    weight: float = 1
    spellings: frozenset[str] = frozenset()
    """Other terms that stand for it, when it occurs nowhere as written."""


@dataclass(frozen=True)
class Ranking:
    words: list[Word] = field(default_factory=list)
    places: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Best first."""
    scores: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    """Before boosts, about the share of the query's weight that each place matches."""
    similarity: Floats | None = None
    """Of every chunk, by its embedding."""


@dataclass(frozen=True)
class Ranker:
    table: ChunkTable
    dimension: int
    to_bundle: Callable[[list[int]], dict[int, list[str]]] | None = None
    """For ranking by hypervectors alone: gives the terms of the chunks with these ids."""

    def rank(
        self, query: str, chunks: ChunkSet, *, wanted: int = 0, thorough: bool = True, meaning: Meaning | None = None
    ) -> Ranking:
        """Unless `thorough`, no time is spent on misspelt words or on a query that matches no whole term."""
        written = _words_by_term(query)
        if not written or not len(chunks.ids):
            return Ranking()
        holders = self._find([[term] for term in written], chunks)
        words = list(map(Word, written, written.values(), holders, self._find_speakers(list(written.values()), chunks)))
        if thorough and not self.to_bundle:
            self._find_misspelt(words, chunks)
        for word in words:
            word.weight *= rarity(len(word.places), len(chunks.ids)) * (NAME_IN_TEXT if len(word.spoken) else 1)
        dates = self._find(dates_named(query), chunks) if chunks.has_roles else []
        boost = _boosts(words, dates, len(chunks.ids))
        if asks_about_self(query):
            boost[self._find_speakers(["user"], chunks)[0]] *= SPEAKER_BOOST
        similarity = meaning(_without_speakers(query, words)) if meaning else None
        semantic = None if similarity is None else _standardised(similarity)
        places, scores = self._score(words, boost, semantic, chunks, max(SHORTLIST, 2 * wanted))
        if asks_when(query):
            scores[chunks.has(Cue.TELLS_TIME, places)] *= TIME_BOOST
        order = np.argsort(scores, kind="stable")[::-1][: np.count_nonzero(scores)]
        return Ranking(words, places[order], scores[order], similarity)

    def _score(
        self, words: list[Word], boost: Floats, semantic: Floats | None, chunks: ChunkSet, count: int
    ) -> tuple[Ints, Floats]:
        """A cheap score over every chunk chooses those that are worth scoring in context."""
        weights = np.array([word.weight for word in words], np.float32)
        weights /= weights.sum()
        held = np.zeros((len(words), len(boost)), np.bool_)
        rough = ROLE_ALONE * (boost - 1) + (0 if semantic is None else semantic)
        for row, word, weight in zip(held, words, weights, strict=True):
            row[word.places] = True
            rough[word.places] += weight
        places = shortlist(rough * boost * chunks.prior * chunks.shortness**LENGTH_POWER, count)
        if not len(places):
            return places, rough[places]
        match = held[:, places].astype(np.float32)
        for row, word in zip(match, words, strict=True):
            if self.to_bundle:
                np.maximum(row, LIKENESS * self._presence([word.term], chunks, places)[0], out=row)
            elif len(word.places) <= SCARCE and (affixes := affixes_of([word.term])):
                [kin] = self._find([affixes[:1]], chunks)
                np.maximum(row, LIKENESS / (1 + len(word.places)) * np.isin(places, kin), out=row)
        if semantic is not None:
            match, weights = np.vstack([match, semantic[places]]), np.append(weights, np.float32(1))
        scores = weights @ in_context(match, places, chunks) + ROLE_ALONE * (boost[places] - 1)
        return places, scores * boost[places] * chunks.prior[places]

    def _find(self, choices: Sequence[Sequence[str]], chunks: ChunkSet) -> list[Ints]:
        """For each list of terms, the places that hold any of them."""
        if choices and self.to_bundle:
            return self._scan(choices, chunks)
        return list(map(chunks.places, _postings(self.table, choices)))

    def _find_speakers(self, names: list[str], chunks: ChunkSet) -> list[Ints]:
        """A speaker holds a large share of all chunks and is asked about again and again, so the set keeps them."""
        new = [name for name in names if name not in chunks.speakers] if chunks.has_roles else []
        for name, places in zip(new, self._find([[f"@{name}"] for name in new], chunks), strict=True):
            if len(places):
                chunks.speakers[name] = places
        return [chunks.speakers.get(name, np.empty(0, np.int64)) for name in names]

    def _find_misspelt(self, words: list[Word], chunks: ChunkSet) -> None:
        missing = [word for word in words if not len(word.places) and not len(word.spoken)]
        for word in missing:
            word.weight = GUESS
        respelled = [word for word in missing if _may_be_misspelt(word.written)][:MAX_RESPELLED]
        for word in respelled:
            word.spellings = frozenset(map(stem, _one_edit_from(word.written))) - {""}
        self.table.expect(
            lambda: _postings(self.table, [list(word.spellings) for word in respelled]),
            lambda: _postings(self.table, [[affix] for word in missing for affix in affixes_of([word.term])]),
        )
        for word in respelled:
            [word.places] = self._find([list(word.spellings)], chunks)
        for word in missing:
            if not len(word.places) and (affixes := affixes_of([word.term])):
                start, end = self._find([[affix] for affix in affixes], chunks)
                both = np.intersect1d(start, end)
                word.places, word.spellings = both if len(both) else np.union1d(start, end), frozenset(affixes)

    def _scan(self, choices: Sequence[Sequence[str]], chunks: ChunkSet) -> list[Ints]:
        """`_find` by hypervectors, which are read a batch at a time and not kept."""
        terms = [term for terms in choices for term in terms]
        batches = np.split(np.arange(len(chunks.ids)), range(SCAN_ROWS, len(chunks.ids), SCAN_ROWS))
        held = np.hstack([self._presence(terms, chunks, places) > HELD for places in batches])
        ends = np.cumsum([len(terms) for terms in choices])
        return [np.flatnonzero(rows.any(axis=0)) for rows in np.split(held, ends[:-1])]

    def _presence(self, terms: Sequence[str], chunks: ChunkSet, places: Ints) -> Floats:
        assert self.to_bundle
        return presence(terms, *bundles(self.table, chunks.ids[places].tolist(), self.dimension, self.to_bundle))


def expect_words(table: ChunkTable, query: str) -> None:
    """All that a ranking looks up, unless a word proves to be misspelt."""

    def look_up() -> None:
        written = _words_by_term(query)
        starts = [affix for term in written for affix in affixes_of([term])[:1]]
        speakers = [f"@{name}" for name in (*written.values(), "user")]
        _postings(table, [*([term] for term in (*written, *starts, *speakers)), *dates_named(query)])

    table.expect(look_up)


def _words_by_term(query: str) -> dict[str, str]:
    return dict(list({term: word for word in words_of(query) if (term := stem(word))}.items())[:MAX_WORDS])


def _postings(table: ChunkTable, choices: Sequence[Sequence[str]]) -> list[Ints]:
    return [table.postings(tokens_of(terms, table.salt).split()) for terms in choices]


def rare_names(query: str, words: Sequence[Word]) -> list[Word]:
    """The query's identifiers, each as a whole, that few chunks hold."""
    wholes = {max(words_of(name), key=len, default="") for name in _IDENTIFIER.findall(query)}
    return [word for word in words if word.written in wholes and 0 < len(word.places) <= RARE and not word.spellings]


def with_holders(names: Sequence[Word], ranking: Ranking, chunks: ChunkSet) -> Ranking:
    """A log does not hold a rare name by chance, so its length must not sink it below talk of similar names."""
    holders = np.unique(np.concatenate([name.places for name in names]))
    held = sum(word.weight * np.isin(holders, word.places) for word in ranking.words)
    scores = np.zeros(len(chunks.ids), np.float32)
    scores[holders] = held / sum(word.weight for word in ranking.words) * np.maximum(chunks.prior[holders], 1)
    scores[ranking.places] = np.maximum(scores[ranking.places], ranking.scores)
    places = np.flatnonzero(scores)
    places = places[np.argsort(scores[places], kind="stable")[::-1]]
    return replace(ranking, places=places, scores=scores[places])


def _boosts(words: list[Word], dates: list[Ints], chunks: int) -> Floats:
    boost = np.ones(chunks, np.float32)
    speakers = [word.spoken for word in words if len(word.spoken)]
    # The first person that a question names is usually its subject.
    for at, places in reversed(list(enumerate(speakers))):
        boost[places] = SPEAKER_BOOST if at else FIRST_SPEAKER_BOOST
    for places in dates:
        boost[places] *= DATE_BOOST
    return boost


def _without_speakers(query: str, words: list[Word]) -> str:
    """To an embedder a name outweighs the topic, and the speaker is matched exactly anyway."""
    names = "|".join(re.escape(word.written) for word in words if len(word.spoken))
    return re.sub(rf"\b(?:{names})\b(?:['\u2019]s)?", "", query, flags=re.IGNORECASE) if names else query


def _standardised(similarity: Floats) -> Floats:
    """Models differ in the range of their similarities, so each is measured against its own spread."""
    known = similarity[~np.isnan(similarity)]
    if not len(known):
        return np.zeros_like(similarity)
    deviations = np.nan_to_num((similarity - known.mean()) / max(float(known.std()), 1e-6))
    return np.asarray(MEANING * np.maximum(deviations, 0), np.float32)


def _may_be_misspelt(word: str) -> bool:
    return word.isascii() and word.isalpha() and len(word) in RESPELLED_LETTERS


def _one_edit_from(word: str) -> set[str]:
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    swapped = {head + tail[1::-1] + tail[2:] for head, tail in cuts}
    return swapped | {
        head + letter + tail[skip:] for head, tail in cuts for letter in ("", *ascii_lowercase) for skip in (0, 1)
    }
