"""Makes a record fit, by shortening and dropping whatever is worth least.

A line's worth fades with its age, but never by as much as separates the user's words from the rest. So old glances and
asides go first, then old remarks and calls, then the middles of long replies and of pastes, then replies, and the
user's own words last. What is dropped between two of the user's messages becomes one gap.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from contextkit.record.line import EDIT, Kind, Line
from contextkit.record.lines import RARE, REPLY, USERS_WORDS

OLDEST_FADES_TO = 0.35
LEAST_WORTH = 1.5
"""A call that is worth less goes whether or not there is room: every token is paid for on every turn."""
GAP_TOKENS = 24
GAP_WORTH = 7.5
"""Dropping a gap's own line merges it into the first one."""
SHORTER: dict[Kind, tuple[tuple[int, float], ...]] = {
    "user": ((1_500, 0.5), (600, 1.0), (200, 3.0)),
    "plan": ((1_500, 0.5), (600, 1.0), (200, 3.0)),
    "reply": ((700, 0.3), (300, 0.5), (100, 0.7)),
    "remark": ((300, 0.3), (100, 0.35)),
    "host": ((300, 0.3), (100, 0.6)),
    "summary": ((1_500, 0.08), (500, 0.09)),
}
"""For each kind: sizes to cut to, in tokens, with the worth of what that loses, as a share of a reply's."""
WORTH_CUTTING = 1.3
_KINDS = {kind: number for number, kind in enumerate(get_args(Kind))}
_COUNTED_AS: dict[Kind, tuple[str, str]] = {
    "user": ("message of the user's", "messages of the user's"),
    "plan": ("approved plan", "approved plans"),
    "reply": ("reply", "replies"),
    "remark": ("remark", "remarks"),
    "call": ("call", "calls"),
    "look": ("run of reads", "runs of reads"),
    "host": ("notice", "notices"),
    "summary": ("host's summary", "host's summaries"),
    "note": ("set of notes", "sets of notes"),
}


Ints = NDArray[np.int64]
Move = tuple[float, int, int]
"""What it loses, the place of a line, and that line's new size: 0 drops it, and `MERGE` gives up the gap after it."""

MERGE = -1
LARGE_CUT = 0.1
"""As a share of the record's room."""


@dataclass(frozen=True)
class Thinned:
    lines: list[Line]
    lost_words: list[Line]
    """The user's messages that are not in it at all."""
    cut_words: list[Line]


class _Columns:
    """A long run has tens of thousands of lines and keeps a few hundred, so they are weighed in arrays."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.places = np.arange(len(lines))
        self.at = np.fromiter([line.at for line in lines], np.int64)
        self.tokens = np.fromiter([line.tokens for line in lines], np.int64)
        self.kinds = np.fromiter([_KINDS[line.kind] for line in lines], np.int64)
        self.worths = np.fromiter([line.worth for line in lines], float) + _for_rarity([line.topic for line in lines])
        self.is_users = self.kinds == _KINDS["user"]
        self.exchanges = np.maximum.accumulate(self.places * self.is_users)
        """For each line, where the last message of the user's stands."""


def _for_rarity(topics: list[str]) -> NDArray[np.float64]:
    """One email sent must outlast the talk round it, or it may be sent again. One click among hundreds need not."""
    shares = {topic: RARE / lines for topic, lines in Counter(topics).items()} | {"": 0, EDIT: 0}
    return np.fromiter(map(shares.__getitem__, topics), float, len(topics))


def thinned(
    lines: Sequence[Line],
    max_tokens: int,
    most_for_words: int,
    protected: Collection[tuple[int, Kind]],
    page_of: Callable[[int, int], str],
    shorten: Callable[[Line, int], Line],
    notes_id: str,
) -> Thinned:
    """The user's words may overrun `max_tokens` up to `most_for_words`.

    `page_of` gives the id that a gap between two history indexes cites. A model's notes are on no page, so a
    gap cites `notes_id` for them.
    """
    columns = _Columns(lines)
    moves = _moves(columns, protected)
    first: list[Move] = []
    while True:
        in_order = chain(first, zip(*moves, strict=True))
        fitted, merged_to, large_cut = _fitted(lines, columns, in_order, max_tokens, most_for_words)
        if large_cut is None:
            break
        first.insert(0, (0, *large_cut[1:]))  # made first, it may spare what was dropped on the way to it
    sizes = _without_needless_gaps(columns, fitted, merged_to)
    is_cut, are_words = (sizes > 0) & (sizes < columns.tokens), columns.worths >= USERS_WORDS
    kept = {
        at: shorten(lines[at], int(sizes[at]) - GAP_TOKENS) if is_cut[at] else lines[at]
        for at in np.flatnonzero(sizes).tolist()
    }
    for dropped in _gaps(columns, sizes, merged_to):
        start, end = lines[dropped[0]].at, lines[dropped[-1]].at
        is_merged = columns.exchanges[dropped[0]] <= merged_to
        kept[int(dropped[0])] = _gap(start, columns.kinds[dropped], is_merged, page_of(start, end), notes_id)
    return Thinned(
        [kept[at] for at in sorted(kept)],
        [lines[at] for at in np.flatnonzero(are_words & (sizes == 0)).tolist()],
        [lines[at] for at in np.flatnonzero(are_words & is_cut).tolist()],
    )


def _fitted(
    lines: Sequence[Line], columns: _Columns, moves: Iterable[Move], max_tokens: int, most_for_words: int
) -> tuple[Ints, int, Move | None]:
    """Each line's size, the exchange up to which gaps are merged, and the last move if it cut a great deal."""
    sizes, exchanges = columns.tokens.tolist(), columns.exchanges.tolist()
    total, has_gap, merged_to = sum(sizes) + GAP_TOKENS, set[int](), -1
    large_cut = None
    for worth, at, to_tokens in moves:
        if total <= (most_for_words if worth > REPLY else max_tokens):
            if worth >= LEAST_WORTH:
                break
            if lines[at].kind not in ("call", "look", "summary"):
                continue
        exchange = exchanges[at]
        if to_tokens == MERGE:
            total -= GAP_TOKENS * (exchange in has_gap)
            merged_to = exchange
        elif (freed := sizes[at] - to_tokens) > 0:
            is_large = to_tokens and worth >= LEAST_WORTH and freed > LARGE_CUT * max(max_tokens, 0)
            total, large_cut = total - freed, (worth, at, to_tokens) if is_large else None
            sizes[at] = to_tokens
            if not to_tokens and exchange > merged_to and exchange not in has_gap:
                total += GAP_TOKENS
                has_gap.add(exchange)
    return np.fromiter(sizes, np.int64), merged_to, large_cut


def _without_needless_gaps(columns: _Columns, sizes: Ints, merged_to: int) -> Ints:
    """What is no longer than its gap would be stays."""
    tokens, exchanges = columns.tokens, columns.exchanges
    dropped = np.bincount(exchanges, tokens * (sizes == 0))
    return np.where((sizes == 0) & (exchanges > merged_to) & (dropped[exchanges] <= GAP_TOKENS), tokens, sizes)


def _gaps(columns: _Columns, sizes: Ints, merged_to: int) -> list[Ints]:
    """The places of the lines in each. An exchange's gap joins the one before it if no line stays between them."""
    dropped, stayed = np.flatnonzero(sizes == 0), np.cumsum(sizes != 0)
    if not len(dropped):
        return []
    opens = np.flatnonzero(np.diff(np.maximum(columns.exchanges[dropped], merged_to), prepend=-1))
    return np.split(dropped, opens[1:][np.diff(stayed[dropped[opens]]) > 0])


def _moves(columns: _Columns, protected: Collection[tuple[int, Kind]]) -> tuple[list[float], list[int], list[int]]:
    """The least loss first, in columns."""
    places, tokens, kinds, is_users = columns.places, columns.tokens, columns.kinds, columns.is_users
    by_age = OLDEST_FADES_TO + (1 - OLDEST_FADES_TO) * places / len(places)
    fade, standing = by_age.copy(), np.zeros(len(places))
    fade[places[is_users][:1]] = 1  # the opening request says what all the rest is for
    for index, kind in protected:
        standing[(columns.at == index) & (kinds == _KINDS[kind])] = 2 * USERS_WORDS
    choices = [
        (places, 2 * standing + columns.worths * fade, 0),
        (places[is_users | (places == 0)], GAP_WORTH * by_age, MERGE),
    ]
    choices += [
        (places[(kinds == _KINDS[kind]) & (tokens > WORTH_CUTTING * size)], standing + share * REPLY * fade, size)
        for kind, cuts in SHORTER.items()
        for size, share in cuts
    ]
    parts = [(losses[chosen], chosen, np.full(len(chosen), size)) for chosen, losses, size in choices]
    losses, chosen, sizes = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((sizes, chosen, losses))
    return losses[order].tolist(), chosen[order].tolist(), sizes[order].tolist()


def _gap(at: int, kinds: Ints, is_merged: bool, page: str, notes_id: str) -> Line:
    numbers = dict(zip(_KINDS, np.bincount(kinds, minlength=len(_KINDS)).tolist(), strict=True))
    counted = ", ".join(
        f"{numbers[kind]:,} {names[numbers[kind] > 1]}" for kind, names in _COUNTED_AS.items() if numbers[kind]
    )
    where = (
        " here and between the next messages, which were dealt with at the time" if is_merged else " of this exchange"
    )
    cited = f": {page}{f', the notes in {notes_id}' * bool(numbers['note'])}" if page else ""
    return Line(at, "gap", f"[… left out{where}: {counted}{cited}]", "", GAP_TOKENS, 0)
