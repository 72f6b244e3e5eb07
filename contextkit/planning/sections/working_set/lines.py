"""Chooses real lines for the names that the next steps are likely to need.

A name is of little use without the text that it stood in, so only a path stands alone. Any other comes in its
definition, a command that worked, a small record, or a line that uses it. They are taken by the worth of the names
that they bring back, per token.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

from contextkit.history.actions import same_file
from contextkit.history.actions.output import without_colour
from contextkit.history.memo import Memo
from contextkit.history.messages import Count
from contextkit.history.steps import Step
from contextkit.planning.sections.working_set.mentions import USED, Source
from contextkit.planning.sections.working_set.names import ranked
from contextkit.planning.sections.working_set.scan import names_in, places_of

NAMES_TRIED = 400
FLOOR = 0.9
"""The least worth per token, times the policy's budget: a larger budget also reaches for less likely lines."""
CHARS_PER_TOKEN = 3.5
HEADING_TOKENS = 8
"""A line's share of the heading that it stands under."""
LINE_CHARS = 160
COMMAND_CHARS = 300
RECORD_CHARS = 1_500
MENTIONS_READ = 4
DEFINITION_WORTH = 1.5

_PATH = re.compile(
    r"[\w./-]*/[\w.-]*\.[A-Za-z]\w{0,5}|\.{0,2}/[\w.-]+/[\w./-]+|[\w-]+\.(?:py|go|rs|[jt]sx?|md|json|ya?ml|toml|sh)"
)
_COMMENT = re.compile(r"//|/?\*|#")
_KEYWORDS = "def|class|func|fn|function|type|interface|struct|enum|trait|const|var|let"
_DEFINES = re.compile(rf"\b(?:{_KEYWORDS}) (?:\([^)]*\) )?$")
_BEFORE_DEFINED = (") ", *(f"{keyword} " for keyword in _KEYWORDS.split("|")))
_PREFIX = re.compile(r"^(?:\S*[:-])?\d+[:-]|^\+")


class Candidate(NamedTuple):
    text: str
    source: Source | None
    """None for a path."""
    names: list[str]
    factor: float
    is_whole: bool = False
    """All of its source, and no line of a file."""


def real_lines(
    steps: Sequence[Step], visible: set[str], max_tokens: int, budget_tokens: int, count: Count, memo: Memo
) -> str:
    floor = FLOOR / budget_tokens
    names = list(islice(ranked(steps, visible, floor * HEADING_TOKENS / 2), NAMES_TRIED))
    worths, gone = {name.text: name.worth for name in names}, _Gone(steps)
    candidates = memo.of(_candidates)
    offered = (candidates(name.text, gone.in_what_is_left(name.sources)) for name in names)
    offers = list({each.text: each for own in offered for each in islice(filterfalse(gone.has, own), 2)}.values())

    def cost(offer: Candidate) -> float:
        return len(offer.text) / CHARS_PER_TOKEN + (HEADING_TOKENS if offer.source else 1)

    def gain(offer: Candidate) -> float:
        return offer.factor * sum(filter(None, map(worths.get, offer.names))) / cost(offer)

    # Taking a line only lowers what the others would add, so one that still leads when looked at again is the best.
    queue = [(-gain(offer), at) for at, offer in enumerate(offers)]
    heapq.heapify(queue)
    chosen, left = [], float(max_tokens)
    while queue and -queue[0][0] >= floor:
        promised, at = heapq.heappop(queue)
        if (now := gain(offers[at])) < -promised:
            heapq.heappush(queue, (-now, at))
        elif cost(offers[at]) <= left:
            left -= cost(offers[at])
            chosen.append(offers[at])
            worths |= dict.fromkeys(offers[at].names, 0)
    while (tokens := count(text := _rendered(chosen))) > max_tokens:
        del chosen[min(len(chosen) * max_tokens // tokens, len(chosen) - 1) :]
    return text


class _Gone:
    """The lines that edits have taken out, and the files that were deleted."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._lines: set[str] = set()
        self._files: set[str] = set()
        self._verdicts: dict[str, bool] = {}
        for step in steps:
            for path, is_removed, old, new in step.derived(_losses):
                self._lines.update(old)
                self._lines.difference_update(new)
                (self._files.add if is_removed else self._files.discard)(path)
        self._last_parts = {each.rpartition("/")[2] for file in self._files for each in (file, file.strip("/"))}

    def has(self, offer: Candidate) -> bool:
        if offer.source is None:
            return self._has_file(offer.text)
        return not offer.is_whole and self._has_line(offer.text)

    def in_what_is_left(self, sources: list[Source]) -> tuple[Source, ...]:
        return tuple([source for source in sources if not self._has_file(source.place)] if self._files else sources)

    def _has_file(self, path: str) -> bool:
        if (verdict := self._verdicts.get(path)) is None:
            files = () if self._last_parts.isdisjoint(path.split("/")) else self._files
            inside = (same_file(path, file) or f"/{file.strip('/')}/" in f"/{path}" for file in files)
            verdict = self._verdicts[path] = any(inside)
        return verdict

    def _has_line(self, line: str) -> bool:
        """A search puts the file and the line's number before it, and a diff a sign."""
        return bool(self._lines) and (line in self._lines or _PREFIX.sub("", line).strip() in self._lines)


def _losses(step: Step) -> tuple[tuple[str, bool, tuple[str, ...], tuple[str, ...]], ...]:
    """For each change: its file, whether that went, the lines that were taken out, and those put in."""

    def lines(text: str | None) -> tuple[str, ...]:
        return tuple(map(str.strip, (text or "").split("\n")))

    losses: list[tuple[str, bool, tuple[str, ...], tuple[str, ...]]] = []
    for action in (use.action for use in step.uses):
        losses += [(change.path, change.removes, lines(change.old), lines(change.new)) for change in action.changes]
        losses += [(path, True, (), ()) for path in action.removed]
    return tuple(losses)


def _candidates(name: str, sources: tuple[Source, ...]) -> list[Candidate]:
    """The best first: definitions, and then the shortest uses."""
    if name.startswith("/dev/"):
        return []
    if ("/" in name or "." in name) and _PATH.fullmatch(name):
        # One that only a file's text mentions may be an example, an import or long gone.
        if all(source.kind == "file" and name in source.text for source in sources):
            return []
        parts = name.split("/")
        return [Candidate(name, None, ["/".join(parts[at:]) for at in range(len(parts))], 1)]
    was_used = any(source.weight >= USED for source in sources)
    found = [offer for source in sources if source.text for offer in _found_in(source, name, was_used)]
    return sorted(found, key=lambda offer: -1 if offer.factor == DEFINITION_WORTH else len(offer.text))


def _found_in(source: Source, name: str, was_used: bool) -> list[Candidate]:
    if source.kind in ("command", "record"):
        whole = source.text.strip()
        if source.kind == "command":
            fits = len(whole) <= COMMAND_CHARS and "\n" not in whole
            return [Candidate(whole, source, names_in(whole), 1, is_whole=True)] if fits else []
        if len(whole) <= RECORD_CHARS:
            return [Candidate(whole, source, names_in(whole), DEFINITION_WORTH, is_whole=True)]
    shows_uses = was_used and source.kind != "output"
    return [
        Candidate(line, source, names_in(line), DEFINITION_WORTH if defines else 1)
        for line, defines in _lines_with(name, source.text, shows_uses)
        if defines or not _COMMENT.match(line)
    ]


def _lines_with(name: str, text: str, shows_uses: bool) -> Iterator[tuple[str, bool]]:
    """Each with whether it defines the name."""
    for at in places_of(name, text, MENTIONS_READ):
        may_define = text[at - 1] == " "
        if not (may_define or shows_uses):
            continue
        start, stop = text.rfind("\n", max(at - LINE_CHARS, 0), at) + 1, text.find("\n", at, at + LINE_CHARS)
        stop = len(text) if stop < 0 else stop
        if stop - start <= LINE_CHARS and not text.startswith("-", start):  # in a diff, such a line is gone
            defines = (
                may_define and text.endswith(_BEFORE_DEFINED, start, at) and bool(_DEFINES.search(text, start, at))
            )
            if (defines or shows_uses) and len(line := without_colour(text[start:stop]).strip()) > len(name) + 3:
                yield line, defines


def _rendered(chosen: Sequence[Candidate]) -> str:
    groups: dict[str, tuple[Source, list[Candidate]]] = {}
    for offer in chosen:
        if offer.source:
            place = "commands that worked" if offer.source.kind == "command" else offer.source.place
            groups.setdefault(place, (offer.source, []))[1].append(offer)
    parts = []
    for place, (source, offers) in groups.items():
        parts.append(f"--- {place}" + ("" if source.kind in ("command", "file") else f" [{source.id}]"))
        parts += [offer.text for offer in sorted(offers, key=lambda offer: source.text.find(offer.text))]
    paths = sorted(offer.text for offer in chosen if offer.source is None)
    return "\n".join([*parts, *(["--- paths", *paths] if paths else [])])
