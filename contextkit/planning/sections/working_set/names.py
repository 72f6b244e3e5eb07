"""Ranks the names that have left the view by how likely the next steps are to need them.

A name's worth is the sum of its mentions, each fading with its age as a power law: what was used often stays likely
long after its last use.
"""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from contextkit.history.steps import Step
from contextkit.planning.sections.working_set.mentions import Source, sources_of

AGE_OFFSET_STEPS = 20
PLACES_TRIED = 6
BATCH = 512
POSITION_MASK = 2**22 - 1  # the horizon holds fewer mentions than this


class Name(NamedTuple):
    text: str
    worth: float
    sources: list[Source]
    """The texts that mention it, newest first."""


def ranked(steps: Sequence[Step], visible: Container[str], floor: float) -> Iterator[Name]:
    aged = [(source, age) for age, step in enumerate(reversed(steps)) for source in sources_of(step)]
    if not aged:
        return
    sources = [source for source, _ in aged]
    sizes = np.array([len(source.names) for source in sources])
    owners, offsets = np.repeat(np.arange(len(sources)), sizes), sizes.cumsum() - sizes
    weights = np.array([source.weight / (age + AGE_OFFSET_STEPS) for source, age in aged])
    keys = np.concatenate([source.keys for source in sources])
    # With each mention's position in the low bits, a plain sort does the work of a stable one at a tenth of the time.
    grouped = np.sort(keys & ~POSITION_MASK | np.arange(len(keys)))
    order = grouped & POSITION_MASK
    starts = np.flatnonzero(np.r_[True, np.diff(grouped & ~POSITION_MASK) != 0])
    first = order[starts]
    worths = np.add.reduceat(weights[owners[order]], starts)
    best = np.flatnonzero(worths >= floor)
    best = best[np.lexsort((first[best], -worths[best]))]
    newest = owners[first[best]]
    stops = np.minimum(np.r_[starts, len(keys)][best + 1], starts[best] + PLACES_TRIED)
    mentioned_by = owners[order]
    columns = newest, first[best] - offsets[newest], starts[best], stops, worths[best]
    for batch in range(0, len(best), BATCH):  # the caller seldom reads them all
        rows = zip(*(column[batch : batch + BATCH].tolist() for column in columns), strict=True)
        for owner, at, start, stop, worth in rows:
            if (text := sources[owner].names[at]) not in visible:
                others = mentioned_by[start:stop].tolist() if stop - start > 1 else [owner]
                yield Name(text, worth, list(map(sources.__getitem__, others)))
