"""The latest result of each test run, linter and build, and the errors that nothing has cleared since."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from contextkit.caching import cached_property
from contextkit.history.actions import same_file
from contextkit.history.actions.commands import INERT, LAUNCHERS, TASK_RUNNERS
from contextkit.history.actions.shell import pipelines_of
from contextkit.history.excerpts import clipped
from contextkit.history.failures import error_lines
from contextkit.history.hosts import tools
from contextkit.history.steps import ToolUse
from contextkit.record.calls import folder_of, process_of
from contextkit.summary.facts import PROSE, Placed, Uses, launched_as
from contextkit.summary.schema import Entry

MOST_CHECKS = 5
MOST_OTHER_FAILURES = 3
RUNS_READ = 80
ERROR_LINES = 2
ERROR_CHARS = 240
EVERYTHING = (".", "./...", "./", "...")

_WORD = re.compile(r"[a-z]+")
_VERB = re.compile(r"[a-z]+(?:[:-][a-z]+)*")


@dataclass(frozen=True)
class Program:
    """One program of a command line."""

    name: tuple[str, ...]
    """With its subcommands, such as `go test`."""
    targets: frozenset[str]
    """Empty when it ran on everything."""
    folder: str = ""

    @cached_property
    def checks(self) -> bool:
        return not tools.CHECK_WORDS.isdisjoint(_WORD.findall(" ".join(self.name)))

    def covers(self, other: "Program") -> bool:
        def within(target: str) -> bool:
            return any(target.startswith(mine.removesuffix("...")) for mine in self.targets)

        wider = not self.targets or (bool(other.targets) and all(map(within, other.targets)))
        return wider and self.runs_beside(other) and other.name[: len(self.name)] == self.name

    def runs_beside(self, other: "Program") -> bool:
        """A shell stays where it was put, so a command that names no folder may run in any."""
        return not (self.folder and other.folder) or same_file(self.folder, other.folder)


def latest_results(uses: Uses, *, verbatim: bool) -> list[Entry]:
    """Oldest first. A run is left out once later ones have tried the same, or the like of it after an edit."""
    results: list[list[Entry]] = []
    later: list[tuple[Program, int]] = []
    checks = failures = 0
    programs_of, errors_in = uses.memo.of(_programs), uses.memo.of(error_lines)
    for edits, launch, ended in _runs_newest_first(uses):
        action, programs = ended.use.action, programs_of(launch)
        is_check = bool(action.verdict) or any(program.checks for program in programs)
        telling = [program for program in programs if program.checks] or programs
        has_no_place = checks == MOST_CHECKS if is_check else not action.failed or failures == MOST_OTHER_FAILURES
        is_left_out = has_no_place or all(
            any(
                new.covers(old) or (new.name == old.name and new.runs_beside(old) and (since < edits or not is_check))
                for new, since in later
            )
            for old in telling
        )
        later += [(program, edits) for program in programs]
        if is_left_out:
            continue
        checks, failures = checks + is_check, failures + (not is_check)
        outcome = (
            "FAILED" if action.failed else "passed" if action.verdict or action.exit_code == 0 else "no error seen"
        )
        totals = f" ({action.verdict.totals})" if verbatim and action.verdict and action.verdict.totals else ""
        detail = f"{outcome}{totals}{'; files were edited since' if edits else ''}"
        place = {"source": ended.output.id, "at": ended.at}
        errors = errors_in(ended.output.text, ERROR_LINES) if verbatim and action.failed else []
        entries = [{"section": "done", "text": launch.label, "status": "check", "detail": detail}]
        entries += [
            {"section": "exact_string", "text": clipped(line, ERROR_CHARS), "status": "error", "detail": launch.label}
            for line in errors
        ]
        results.append([Entry.model_validate(fields | place) for fields in entries])
    return [entry for entries in reversed(results) for entry in entries]


def _runs_newest_first(uses: Uses) -> Iterator[tuple[int, Placed, Placed]]:
    """The number of edits since, the call that started the run, and the one that saw it end."""
    launches = {launched_as(each.use): each for each in uses.where(_launches)}
    edits = runs = 0
    for placed in reversed(uses.all):
        use, action = placed.use, placed.use.action
        is_run = (
            action.exercises
            or action.kind in ("other", "commit")
            or (action.kind == "shell" and not action.quotes_files)
        )
        refused = use.result is None or use.part_in_dialogue or use.is_refused
        if is_run and not (action.running or refused):
            process = process_of(use) if launches else None
            if not process or action.exit_code is not None or action.verdict:
                yield edits, launches.get(process, placed) if process else placed, placed
            if (runs := runs + 1) == RUNS_READ:
                return
        edits += any(not change.path.endswith(PROSE) for change in action.changes)


def _launches(use: ToolUse) -> bool:
    return use.action.running and not process_of(use)


def _programs(launch: Placed) -> list[Program]:
    commands = [pipeline[0] for pipeline in pipelines_of(launch.use.action.command or "")]
    programs = []
    for command in [each for each in commands if each.program not in INERT] or commands[-1:]:
        program = command.program
        operands = [word for word in command.operands if word not in ("run", "exec", *EVERYTHING)]
        while program.rstrip("3") in LAUNCHERS - TASK_RUNNERS and operands and _VERB.fullmatch(operands[0]):
            program, *operands = operands  # `uv run ruff` is `ruff`
        verbs = [word for word in operands[:2] if _VERB.fullmatch(word)]
        name = (program, *(part for verb in verbs for part in verb.split(":")))
        targets = frozenset(word.removeprefix("./") for word in operands if word not in verbs)
        programs.append(Program(name, targets, command.folder or folder_of(launch.use)))
    return programs or [Program((launch.use.call.name,), frozenset())]
