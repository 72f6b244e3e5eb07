"""Makes a record fit, by shortening and dropping whatever is worth least.

A line's worth fades with its age, but never by as much as separates the user's words from the rest. So old glances and
asides go first, then old remarks and calls, then the middles of long replies and of pastes, then replies, and the
user's own words last. What is dropped between two of the user's messages becomes one gap.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import get_args

import numpy as np

from contextkit.record.line import Kind, Line
from contextkit.record.lines import REPLY, USERS_WORDS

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
    exchanges = _exchanges(lines)
    columns = _moves(lines, protected)
    first: list[Move] = []
    while True:
        moves = chain(first, zip(*columns, strict=True))
        sizes, merged_to, large_cut = _fitted(lines, exchanges, moves, max_tokens, most_for_words)
        if large_cut is None:
            break
        first.insert(0, (0, *large_cut[1:]))  # made first, it may spare what was dropped on the way to it
    sizes = _without_needless_gaps(lines, sizes, exchanges, merged_to)
    kept: list[Line | list[Line]] = []
    gaps: dict[int, list[Line]] = {}
    for line, size, exchange in zip(lines, sizes, exchanges, strict=True):
        if size:
            kept.append(line if size == line.tokens else shorten(line, size - GAP_TOKENS))
        elif (place := max(exchange, merged_to)) in gaps:
            gaps[place].append(line)
        elif kept and isinstance(kept[-1], list):
            gaps.setdefault(place, kept[-1]).append(line)
        else:
            kept.append(gaps.setdefault(place, [line]))
    words = [(line, size) for line, size in zip(lines, sizes, strict=True) if line.worth >= USERS_WORDS]
    return Thinned(
        [
            each if isinstance(each, Line) else _gap(each, each is gaps.get(merged_to), page_of, notes_id)
            for each in kept
        ],
        [line for line, size in words if not size],
        [line for line, size in words if 0 < size < line.tokens],
    )


def _fitted(
    lines: Sequence[Line], exchanges: Sequence[int], moves: Iterable[Move], max_tokens: int, most_for_words: int
) -> tuple[list[int], int, Move | None]:
    """Each line's size, the exchange up to which gaps are merged, and the last move if it cut a great deal."""
    sizes = [line.tokens for line in lines]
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
    return sizes, merged_to, large_cut


def _without_needless_gaps(lines: Sequence[Line], sizes: list[int], exchanges: list[int], merged_to: int) -> list[int]:
    """What is no longer than its gap would be stays."""
    tokens, size, exchange = (
        np.array([line.tokens for line in lines], int),
        np.array(sizes, int),
        np.array(exchanges, int),
    )
    dropped = np.bincount(exchange, tokens * (size == 0))
    stays = (size == 0) & (exchange > merged_to) & (dropped[exchange] <= GAP_TOKENS)
    return list(np.where(stays, tokens, size).tolist())


def _exchanges(lines: Sequence[Line]) -> list[int]:
    """For each line, where the last message of the user's stands."""
    starts = [0]
    for at, line in enumerate(lines):
        starts.append(at if line.kind == "user" else starts[-1])
    return starts[1:]


def _moves(lines: Sequence[Line], protected: Collection[tuple[int, Kind]]) -> tuple[list[float], list[int], list[int]]:
    """The least loss first. In columns, since a long run has tens of thousands."""
    places = np.arange(len(lines))
    at, tokens, worth = (np.fromiter(map(attrgetter(name), lines), float) for name in ("at", "tokens", "worth"))
    kinds = np.fromiter(map(_KINDS.__getitem__, map(attrgetter("kind"), lines)), int)
    is_users = kinds == _KINDS["user"]
    by_age = OLDEST_FADES_TO + (1 - OLDEST_FADES_TO) * places / len(lines)
    fade, standing = by_age.copy(), np.zeros(len(lines))
    fade[places[is_users][:1]] = 1  # the opening request says what all the rest is for
    for index, kind in protected:
        standing[(at == index) & (kinds == _KINDS[kind])] = 2 * USERS_WORDS
    choices = [(places, 2 * standing + worth * fade, 0), (places[is_users | (places == 0)], GAP_WORTH * by_age, MERGE)]
    choices += [
        (places[(kinds == _KINDS[kind]) & (tokens > WORTH_CUTTING * size)], standing + share * REPLY * fade, size)
        for kind, cuts in SHORTER.items()
        for size, share in cuts
    ]
    columns = [(losses[chosen], chosen, np.full(len(chosen), size)) for chosen, losses, size in choices]
    losses, chosen, sizes = map(np.concatenate, zip(*columns, strict=True))
    order = np.lexsort((sizes, chosen, losses))
    return losses[order].tolist(), chosen[order].tolist(), sizes[order].tolist()


def _gap(dropped: Sequence[Line], is_merged: bool, page_of: Callable[[int, int], str], notes_id: str) -> Line:
    numbers = Counter(map(attrgetter("kind"), dropped))
    counted = ", ".join(
        f"{numbers[kind]:,} {names[numbers[kind] > 1]}" for kind, names in _COUNTED_AS.items() if numbers[kind]
    )
    where = (
        " here and between the next messages, which were dealt with at the time" if is_merged else " of this exchange"
    )
    page = page_of(dropped[0].at, dropped[-1].at)
    cited = f": {page}{f', the notes in {notes_id}' * bool(numbers['note'])}" if page else ""
    return Line(dropped[0].at, "gap", f"[… left out{where}: {counted}{cited}]", "", GAP_TOKENS, 0)
