"""Makes a record fit, by shortening and dropping whatever is worth least.

A line's worth fades with its age, but never by as much as separates the user's words from the rest. So old glances and
asides go first, then old remarks and calls, then the middles of long replies and of pastes, then replies, and the
user's own words last. What is dropped between two of the user's messages becomes one gap.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class Move(NamedTuple):
    worth: float
    line: int
    to_tokens: int
    """0 drops the line. `MERGE` gives up the gap that follows it."""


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
    moves = sorted(_moves(lines, protected))
    while True:
        sizes, merged_to, large_cut = _fitted(lines, exchanges, moves, max_tokens, most_for_words)
        if large_cut is None:
            break
        moves.insert(0, large_cut._replace(worth=0))  # made first, it may spare what was dropped on the way to it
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
    lines: Sequence[Line], exchanges: Sequence[int], moves: Sequence[Move], max_tokens: int, most_for_words: int
) -> tuple[list[int], int, Move | None]:
    """Each line's size, the exchange up to which gaps are merged, and the last move if it cut a great deal."""
    sizes = [line.tokens for line in lines]
    total, has_gap, merged_to = sum(sizes) + GAP_TOKENS, set[int](), -1
    large_cut = None
    for move in moves:
        fits = total <= (most_for_words if move.worth > REPLY else max_tokens)
        if fits and move.worth >= LEAST_WORTH:
            break
        if fits and lines[move.line].kind not in ("call", "look", "summary"):
            continue
        exchange = exchanges[move.line]
        if move.to_tokens == MERGE:
            total -= GAP_TOKENS * (exchange in has_gap)
            merged_to = exchange
        elif move.to_tokens < sizes[move.line]:
            freed = sizes[move.line] - move.to_tokens
            is_large = move.to_tokens and move.worth >= LEAST_WORTH and freed > LARGE_CUT * max(max_tokens, 0)
            total, large_cut = total - freed, move if is_large else None
            sizes[move.line] = move.to_tokens
            if not move.to_tokens and exchange > merged_to and exchange not in has_gap:
                total += GAP_TOKENS
                has_gap.add(exchange)
    return sizes, merged_to, large_cut


def _without_needless_gaps(lines: Sequence[Line], sizes: list[int], exchanges: list[int], merged_to: int) -> list[int]:
    """What is no longer than its gap would be stays."""
    dropped: Counter[int] = Counter()
    for line, size, exchange in zip(lines, sizes, exchanges, strict=True):
        dropped[exchange] += 0 if size else line.tokens
    return [
        size or line.tokens * (exchange > merged_to and dropped[exchange] <= GAP_TOKENS)
        for line, size, exchange in zip(lines, sizes, exchanges, strict=True)
    ]


def _exchanges(lines: Sequence[Line]) -> list[int]:
    """For each line, where the last message of the user's stands."""
    starts = [0]
    for at, line in enumerate(lines):
        starts.append(at if line.kind == "user" else starts[-1])
    return starts[1:]


def _moves(lines: Sequence[Line], protected: Collection[tuple[int, Kind]]) -> Iterator[Move]:
    opening = next((line for line in lines if line.kind == "user"), None)
    for at, line in enumerate(lines):
        fade = OLDEST_FADES_TO + (1 - OLDEST_FADES_TO) * at / len(lines)
        standing = 2 * USERS_WORDS if (line.at, line.kind) in protected else 0
        fade = 1 if line is opening else fade  # it says what all the rest is for
        for size, share in SHORTER.get(line.kind, ()):
            if line.tokens > WORTH_CUTTING * size:
                yield Move(standing + share * REPLY * fade, at, size)
        yield Move(2 * standing + line.worth * fade, at, 0)
        if line.kind == "user" or at == 0:
            yield Move(GAP_WORTH * (OLDEST_FADES_TO + (1 - OLDEST_FADES_TO) * at / len(lines)), at, MERGE)


def _gap(dropped: Sequence[Line], is_merged: bool, page_of: Callable[[int, int], str], notes_id: str) -> Line:
    numbers = Counter(line.kind for line in dropped)
    counted = ", ".join(
        f"{numbers[kind]:,} {names[numbers[kind] > 1]}" for kind, names in _COUNTED_AS.items() if numbers[kind]
    )
    where = (
        " here and between the next messages, which were dealt with at the time" if is_merged else " of this exchange"
    )
    page = page_of(dropped[0].at, dropped[-1].at)
    cited = f": {page}{f', the notes in {notes_id}' * bool(numbers['note'])}" if page else ""
    return Line(dropped[0].at, "gap", f"[… left out{where}: {counted}{cited}]", "", GAP_TOKENS, 0)
