"""Decides whether a user's message clearly refers to a passage, so that it is worth showing unasked.

A passage qualifies when the words it shares with one sentence of the message are a fair part of that sentence, and
too rare to have met by chance. A question needs less than a statement, since a question wants something found.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from contextkit.retrieval.documents import Matches
from contextkit.retrieval.passages import Passage, best_passages, opening_of
from contextkit.retrieval.ranking import MAX_WORDS
from contextkit.retrieval.roles import SENTENCE_END
from contextkit.retrieval.stems import stem
from contextkit.retrieval.terms import terms_of, words_of

EDGE_CHARS = 1500
"""Of a long message only the start and the end are read: the middle is a paste."""
QUESTION_SHARE = 0.35
STATEMENT_SHARE = 0.7
STATEMENT_TERMS = 2
"""Among several sentences it takes one more, since each is another chance of a false match."""
UNKNOWN_WORD = 0.3
"""The weight kept by a word that occurs nowhere: more likely the user's own wording than a new topic."""
CHANCE_MATCHES = 8
SAME_LINES = 0.3
"""The chance that two words of a chunk stand within a line of each other."""
NEAR_BEST = 0.8
CHUNKS_READ = 16
CLEAR_LIKENESS = 0.35
"""How far above the usual chunk's an embedding's cosine must be, for a question."""
ALIKE_PASSAGES = 2

# "Can you fix it?" is a request, whatever it ends with.
_ASKS = re.compile(
    r"^(?!.{0,30}\b(?:(?:can|could|would|will|shall|should) (?:you|we|i)|let'?s|please)\b).*[?\uff1f]"
    r"|\b(?:what|which|who|when|where|why|how)\b[^?]{0,200}\?|^\W{0,4}(?:\w+, )?(?:what|which|who|when|where|why|how)\b"
    r"|\b(?:remind|remember|recall|forgot|earlier|find|(?:tell|give|show) me|look up|need (?:to know|the))\b",
    re.IGNORECASE,
)
_SMALL_NUMBER = re.compile(r"\d\d?")
"""It counts or numbers something, and names nothing without the word beside it."""
# Words that steer a conversation and say nothing of its subject.
_SMALL_TALK = """
    afternoon agreed ahead alright anyway awesome back bye carry cheers continue cool correct day earlier evening
    exactly excellent fine finish forgot get give go good goodbye great happen help keep know like look lot make mention
    morning need next nice night nope one perfect proceed question quick ready recall remember remind resume right say
    see sense sorry sound start still stop sure tell thing think today try understood wait want way well work
"""
_SMALL_TALK_TERMS = frozenset(terms_of(_SMALL_TALK))


@dataclass(frozen=True)
class Sentence:
    terms: frozenset[str]
    asks: bool


def subject_of(message: str) -> tuple[str, list[Sentence]]:
    """The words to search for, those of questions first, and the sentences that they came from."""
    if len(message) > 2 * EDGE_CHARS:
        message = f"{message[:EDGE_CHARS]}\n{message[-EDGE_CHARS:]}"
    sentences = []
    query: dict[str, str] = {}
    for text in sorted(SENTENCE_END.split(message), key=lambda text: not _ASKS.search(text)):
        words = {term: word for word in words_of(text) if (term := stem(word)) and term not in _SMALL_TALK_TERMS}
        if words and len(query) < MAX_WORDS:
            query |= words
            sentences.append(Sentence(frozenset(words), bool(_ASKS.search(text))))
    return " ".join(query.values()), sentences


def clear_matches(matches: Matches, sentences: Sequence[Sentence]) -> Iterator[Passage]:
    """For each sentence, the passages that it clearly refers to and that are about as good as its best."""
    words, chunks = matches.words, matches.chunks
    weights = {word.term: word.weight * (1 if len(word.places) else UNKNOWN_WORD) for word in words}
    frequencies = {word.term: max(len(word.places), 1) / chunks for word in words}
    totals = {sentence: math.fsum(weights.get(term, 0) for term in sentence.terms) for sentence in sentences}

    @cache
    def referring_to(terms: frozenset[str]) -> list[Sentence]:
        shared = ((sentence, terms & sentence.terms) for sentence in sentences)
        return [
            sentence
            for sentence, common in shared
            if len(common) >= (1 if sentence.asks else STATEMENT_TERMS + (len(sentences) > 1))
            and not all(map(_SMALL_NUMBER.fullmatch, common))
            and math.fsum(map(weights.__getitem__, common))
            >= totals[sentence] * (QUESTION_SHARE if sentence.asks else STATEMENT_SHARE)
            and _by_chance([frequencies[term] for term in common], chunks) <= CHANCE_MATCHES
        ]

    # A passage holds no more of the words than its chunk does, so most chunks need not be read.
    promising = [candidate for candidate in matches.candidates if referring_to(candidate.terms)][:CHUNKS_READ]
    best: dict[Sentence, float] = {}
    for passage in best_passages(replace(matches, candidates=promising)):
        if any(
            passage.score >= NEAR_BEST * best.setdefault(each, passage.score) for each in referring_to(passage.terms)
        ):
            yield passage
    if any(sentence.asks for sentence in sentences):
        alike = [candidate for candidate in matches.candidates if candidate.similarity >= CLEAR_LIKENESS]
        yield from map(opening_of, alike[:ALIKE_PASSAGES])


def _by_chance(frequencies: list[float], chunks: int) -> float:
    """How many passages would hold all these words if they had nothing to do with each other."""
    return chunks * math.prod(sorted(frequencies)) * SAME_LINES ** (len(frequencies) - 1)
