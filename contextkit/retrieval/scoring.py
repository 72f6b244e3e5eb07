"""The arithmetic of ranking: from where the query's words occur to a score for each chunk.

A word also counts, for less, in the chunks around one that holds it, since an answer seldom repeats its question.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from contextkit.caching import cached_property
from contextkit.retrieval.roles import Cue
from contextkit.retrieval.vectors import Floats

Ints = NDArray[np.int64]

NEIGHBOURS = {-2: 0.45, -1: 0.45, 1: 0.4, 2: 0.3}
"""What a word counts for when it stands this many chunks away."""
ANSWERED = 0.95
"""What it counts for in a question just before."""
THREAD = 0.2
"""The part of the score that goes to a word being anywhere in the same thread."""
QUESTION = 0.9
"""A chunk that asks is less likely to tell."""
SHORT_TERMS = 24
"""A chunk with more terms than this matches more by chance, and leans less on its neighbours."""
LENGTH_POWER = 0.5


@dataclass(frozen=True)
class ChunkSet:
    """The chunks to search, in reading order. A chunk's place is its index in these arrays."""

    ids: Ints
    threads: Ints
    lengths: Ints
    """In terms."""
    cues: Ints
    worth: Floats | None = None
    """What the caller knows of how likely each is to be wanted."""
    speakers: dict[str, Ints] = field(default_factory=dict)
    """The places of those looked up so far."""

    @cached_property
    def has_roles(self) -> bool:
        return bool((self.cues & int(Cue.HAS_ROLES)).any())

    @cached_property
    def _by_id(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.ids, kind="stable")
        return self.ids[order], order

    @cached_property
    def shortness(self) -> Floats:
        return np.asarray(SHORT_TERMS / np.maximum(self.lengths, SHORT_TERMS), np.float32)

    @cached_property
    def prior(self) -> Floats:
        """How likely each chunk is to be an answer, whatever the query."""
        prior = np.where(self.cues & int(Cue.ASKS), QUESTION, 1)
        return np.asarray(prior if self.worth is None else prior * self.worth, np.float32)

    def places(self, ids: Ints) -> Ints:
        """Ids that are not in this set are dropped."""
        known, order = self._by_id
        at = np.minimum(np.searchsorted(known, ids), len(known) - 1)
        places: Ints = order[at[known[at] == ids]]
        return places

    def has(self, cue: Cue, places: Ints) -> NDArray[np.bool_]:
        return (self.cues[places] & int(cue)).astype(np.bool_)


def rarity(holders: int, chunks: int) -> float:
    """BM25's inverse document frequency."""
    return float(np.log1p((chunks - holders + 0.5) / (max(holders, 1) + 0.5)))


def shortlist(rough: Floats, count: int) -> Ints:
    """The places of the `count` highest scores above zero, and their neighbours. Of equals, the later are kept."""
    best = np.flatnonzero(rough > 0)
    if len(best) > count:
        scores = rough[best]
        best = best[scores >= np.sort(scores)[-count]]
        best = best[np.argsort(rough[best], kind="stable")[-count:]]
    near = np.zeros(len(rough), np.bool_)
    near[np.clip(best[:, None] - np.array([0, *NEIGHBOURS]), 0, len(rough) - 1)] = True
    return np.flatnonzero(near)


def in_context(match: Floats, places: Ints, chunks: ChunkSet) -> Floats:
    """Each row of matches, with those of the neighbours added in quadrature and those of the thread mixed in."""
    threads, asks = chunks.threads[places], chunks.has(Cue.ASKS, places)
    shortness = chunks.shortness[places]
    match = match * shortness**LENGTH_POWER
    power = match**2
    total = power.copy()
    for offset, weight in NEIGHBOURS.items():
        earlier, later = slice(None, -abs(offset)), slice(abs(offset), None)
        source, target = (earlier, later) if offset < 0 else (later, earlier)
        adjacent = (places[source] - places[target] == offset) & (threads[source] == threads[target])
        weights = np.where(asks[source], ANSWERED, weight) if offset == -1 else weight
        total[:, target] += power[:, source] * (adjacent * weights * shortness[target]) ** 2
    first = np.diff(threads, prepend=threads[0] - 1) != 0
    anywhere = np.maximum.reduceat(match, np.flatnonzero(first), axis=1)[:, np.cumsum(first) - 1]
    return np.asarray((1 - THREAD) * np.sqrt(total) + THREAD * anywhere, np.float32)
