"""What is known of each file's present text, from the reads and edits that the history shows.

A later read replaces what it overlaps, an edit is applied to what is known, and a change that cannot be followed
forgets the file. So an excerpt is never older than the last thing that the agent did to its file.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from contextkit.caching import cached_property
from contextkit.history.actions import Change, FileText, same_file
from contextkit.history.memo import Memo
from contextkit.history.steps import Step, ToolUse
from contextkit.planning.sections.working_set.scan import names_in

CHUNK_LINES = 24
MAX_LINES = 4_000
MAX_EVENTS = 60
TELLING_CHARS = 20
"""A shorter line may stand anywhere, and says nothing about where a text is."""


class Origin(NamedTuple):
    """The result that showed a line, or the call that wrote it."""

    at: int
    id: str


class Chunk(NamedTuple):
    start: int
    chars: int
    names: list[str]
    origins: Counter[Origin]


@dataclass(eq=False)
class Run:
    """Consecutive lines."""

    first: int | None
    lines: list[str]
    origins: list[Origin]

    @staticmethod
    def of(first: int | None, lines: Sequence[str], origin: Origin) -> "Run":
        kept = list(lines[:MAX_LINES])
        return Run(first, kept, [origin] * len(kept))

    @cached_property
    def chunks(self) -> list["Chunk"]:
        """Ask only once the run is final."""
        chunks = []
        for start in range(0, len(self.lines), CHUNK_LINES):
            text = "\n".join(self.lines[start : start + CHUNK_LINES])
            chunks.append(Chunk(start, len(text), names_in(text), Counter(self.origins[start : start + CHUNK_LINES])))
        return chunks

    def part(self, first: int, lines: slice) -> "Run":
        return Run(first, self.lines[lines], self.origins[lines])


@dataclass
class KnownFile:
    path: str
    runs: list[Run] = field(default_factory=list)

    def show(self, shown: FileText, origin: Origin) -> None:
        new = Run.of(shown.first_line, shown.lines, origin)
        runs = [new]
        for run in self.runs:
            if run.first is None or new.first is None:
                runs += [] if _mostly_within(run, new) else [run]
            elif _agree(run, new):
                stop = new.first + len(new.lines)
                runs.append(run.part(run.first, slice(max(new.first - run.first, 0))))
                runs.append(run.part(max(stop, run.first), slice(max(stop - run.first, 0), None)))
        self.runs = _joined([run for run in runs if run.lines])

    def change(self, change: Change, origin: Origin) -> None:
        if change.new is None:
            self.runs = []
        elif change.old is None:
            self.runs = [Run.of(1, change.new.splitlines(), origin)]
        elif not (change.old and self._replace(change.old, change.new, origin)):
            # It happened somewhere unknown, perhaps across the edge of a run, and moved the lines below it.
            old = {line for line in change.old.splitlines() if len(line.strip()) > TELLING_CHARS}
            self.runs = [Run(None, run.lines, run.origins) for run in self.runs if old.isdisjoint(run.lines)]
            self.runs.append(Run.of(None, change.new.splitlines(), origin))

    def _replace(self, old: str, new: str, origin: Origin) -> bool:
        places = [(run, text) for run in self.runs if old in (text := "\n".join(run.lines))]
        for run, text in places:
            start, end = text.find(old), text.rfind(old) + len(old)
            span = slice(text.count("\n", 0, start), text.count("\n", 0, end) + 1)
            before = run.lines[span]
            after = "\n".join(before).replace(old, new).split("\n")
            # Between the matches of a replace-all, lines stay as old as they were.
            unchanged = dict(zip(before, run.origins[span], strict=True)) if end - start > len(old) else {}
            run.lines[span], run.origins[span] = after, [unchanged.get(line, origin) for line in after]
            self._shift(run, len(after) - len(before))
        return bool(places)

    def _shift(self, changed: Run, lines: int) -> None:
        for run in self.runs if lines else ():
            if changed.first is None:
                run.first = None
            elif run.first is not None and run.first > changed.first:
                run.first += lines


_Event = tuple[int, ToolUse, int]
"""The index of a step, a call in it, and which of that call's changes and texts is meant."""


@dataclass
class _Dealings:
    path: str
    attention: float = 0
    events: list[_Event] = field(default_factory=list)


def known_files(steps: Sequence[Step], limit: int, memo: Memo) -> list[KnownFile]:
    """The files that have had the most attention lately."""
    by_name: dict[str, list[_Dealings]] = {}
    for age, step in zip(range(len(steps), 0, -1), steps, strict=True):
        for name, path, event in step.derived(_events):
            namesakes = by_name.setdefault(name, [])
            for file in namesakes:
                if file.path == path or same_file(file.path, path):
                    break
            else:
                namesakes.append(file := _Dealings(path))
            file.path = path
            file.attention += 1 / (age + 2)
            file.events.append(event)
    files = sorted((file for namesakes in by_name.values() for file in namesakes), key=lambda file: -file.attention)
    replayed = memo.of(_replayed)
    return [replayed(file.path, tuple(file.events[-MAX_EVENTS:])) for file in files[:limit]]


def _events(step: Step) -> tuple[tuple[str, str, _Event], ...]:
    """Each after its file's name and path."""
    return tuple(
        (each.path.rpartition("/")[2], each.path, (step.start, use, which))
        for use in step.uses
        for which, each in enumerate(_changes_and_texts(use))
    )


def _changes_and_texts(use: ToolUse) -> tuple[Change | FileText, ...]:
    return (*use.action.changes, *use.action.shown)


def _replayed(path: str, events: tuple[_Event, ...]) -> KnownFile:
    file = KnownFile(path)
    for at, use, which in events:
        if isinstance(event := _changes_and_texts(use)[which], Change):
            file.change(event, Origin(at, use.call.block.id))
        elif use.result and use.result.blocks:
            file.show(event, Origin(at, use.result.blocks[0].id))
    return file


def _agree(run: Run, new: Run) -> bool:
    """Where they overlap. If they differ, the file was changed by something that the history does not show."""
    offset = (new.first or 0) - (run.first or 0)
    olds, news = run.lines[max(offset, 0) :], new.lines[max(-offset, 0) :]
    if olds[: len(news)] == news[: len(olds)]:
        return True
    return all(old.strip() == line.strip() for old, line in zip(olds, news, strict=False))


def _mostly_within(run: Run, new: Run) -> bool:
    telling = {line for line in run.lines if len(line) > TELLING_CHARS}
    return 2 * len(telling.intersection(new.lines)) >= len(telling)


def _joined(runs: list[Run]) -> list[Run]:
    joined: list[Run] = []
    for run in sorted(runs, key=lambda run: run.first or 0):
        last = joined[-1] if joined else None
        if last and last.first is not None and run.first == last.first + len(last.lines):
            joined[-1] = Run(last.first, last.lines + run.lines, last.origins + run.origins)
        else:
            joined.append(run)
    return joined
