"""Finds an agent going round in circles: the same attempt, with the same outcome, and nothing gained in between."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from contextkit.caching import cached_property
from contextkit.history.actions.output import one_line
from contextkit.history.failures import error_lines
from contextkit.history.hosts.tools import POLL_WORDS
from contextkit.history.steps import Step, ToolUse
from contextkit.vsa.fingerprint import fingerprint, resemblance

LOOK_BACK_STEPS = 32
LOOP_TIMES_FAILING = 4
LOOP_TIMES = 6
SAMPLE_CHARS = 600  # from each end of a text
SAME_CALL = 0.8
SAME_REPLY = 0.3  # prose is reworded far more than a command is
SAME_OUTCOME = 0.9
TELLING_CHARS = 200
ADVICE = " Do not repeat it: try another way."

_VOLATILE = re.compile(r"\d+(?:\.\d+)? ?m?s\b|\d\d:\d\d:\d\d[\d.,]*|0x[0-9a-f]+|line \d+: ")
_POLLING = re.compile(r"\b(?:sleep|watch|wait|ps|pgrep|tail|squeue|(?:gh|kubectl|docker) (?:run|pr|get|ps|logs))\b")
_UNFINISHED = re.compile(r"\b(?:running|pending|queued|in.progress|waiting|processing|not ready)\b", re.IGNORECASE)


@dataclass(eq=False)
class Attempt:
    """One model reply, reduced to what it tried and what came of it."""

    at: int
    uses: tuple[ToolUse, ...]
    tools: tuple[str, ...]
    tried: str
    answered: str
    rebuff: str = ""
    """What the user's side said next, if anything."""
    pictures: str = ""
    """The ids of what it showed. Chat Completions can return a screenshot in no other way."""
    prints: dict[str, bytes] = field(default_factory=dict)
    """The fingerprints made so far. Its copies share them."""

    @cached_property
    def failed(self) -> bool:
        return any(use.action.failed for use in self.uses)

    @property
    def fruitless(self) -> bool:
        return self.failed or bool(self.rebuff)

    @cached_property
    def edits(self) -> bool:
        return any(use.action.changes for use in self.uses)

    @cached_property
    def key(self) -> int:
        calls = (use.call.raw.text for use in self.uses)
        return hash((self.tools, *calls, self.tried, self.answered, self.pictures))

    def repeats(self, other: "Attempt") -> bool:
        if self.tools != other.tools or self.rebuff != other.rebuff or self.pictures != other.pictures:
            return False
        if self.key == other.key:
            return True
        if self.rebuff:
            return self._tries_like(other) >= SAME_REPLY
        # Like calls that each get a bare "ok" are a batch being worked through.
        if not self.uses or not (self.failed or (len(self.answered) >= TELLING_CHARS and not self.edits)):
            return False
        if self.answered != other.answered and not (self.failed and other.failed and self._fails_like(other)):
            return False
        return self._tries_like(other) >= SAME_CALL

    def _tries_like(self, other: "Attempt") -> float:
        return resemblance(self._print(self.tried), other._print(other.tried))

    def _fails_like(self, other: "Attempt") -> bool:
        return resemblance(self._print(self.answered), other._print(other.answered)) >= SAME_OUTCOME

    def _print(self, text: str) -> bytes:
        return self.prints.get(text) or self.prints.setdefault(text, fingerprint(text))

    def describe(self, times: int) -> str:
        if not self.uses:
            what = f'Much the same reply ("{one_line(self.tried, 100)}") was given {times} times'
        else:
            what = f"`{'`, `'.join(use.action.label for use in self.uses[:3])}` was tried {times} times"
        outcome = self.rebuff or next(iter(error_lines(self.answered, 1)), self.answered)
        answer = f'"{one_line(outcome, 160)}"' if outcome.strip() else "nothing"
        return f"{what} without progress, and answered each time with {answer}.{ADVICE}"


class Loop(NamedTuple):
    warning: str
    """What was repeated without progress, and is to be avoided. It quotes tool text."""
    steps: tuple[int, ...]


def loop(steps: Sequence[Step]) -> Loop | None:
    attempts = repetition(steps)
    if not attempts or len(attempts) < (LOOP_TIMES_FAILING if attempts[0].fruitless else LOOP_TIMES):
        return None
    return Loop(attempts[0].describe(len(attempts)), tuple(attempt.at for attempt in reversed(attempts)))


def repetition(steps: Sequence[Step]) -> list[Attempt]:
    """Each time that the newest attempt was made since the last sign of progress, newest first, if more than once."""
    attempts = _recent_attempts(steps)
    if not attempts:
        return []
    newest, *earlier = attempts
    keys = [attempt.key for attempt in attempts]
    rebuffs = [attempt.rebuff for attempt in attempts]
    times, novel, counted = [newest], 0, 1
    for attempt in earlier:
        is_new = keys.count(attempt.key) == 1
        if attempt.repeats(newest):
            times.append(attempt)
            # An occasional re-run amid other work is a habit, not a loop.
            counted = len(times) if novel < len(times) else counted
        elif attempt.rebuff and rebuffs.count(attempt.rebuff) == 1:
            break  # the user said something new
        elif is_new and attempt.edits:
            break
        elif is_new and not attempt.rebuff:
            novel += 1
    return [] if counted == 1 or any(map(_polls, newest.uses)) else times[:counted]


def _recent_attempts(steps: Sequence[Step]) -> list[Attempt]:
    """Newest first."""
    attempts = []
    said = pictures = ""
    for at in range(len(steps) - 1, max(-1, len(steps) - 1 - LOOK_BACK_STEPS), -1):
        step = steps[at]
        if step.role == "assistant":
            attempt = step.derived(_attempt_of)
            attempts.append(replace(attempt, rebuff=said, pictures=pictures) if said or pictures else attempt)
            said = pictures = ""
        elif step.role == "user":
            said = f"{step.text_of('user')}\n{said}" if said else step.text_of("user")
            pictures += "".join(media.id for message in step.messages for media in message.media)
    return attempts


def _attempt_of(step: Step) -> Attempt:
    uses = step.uses
    calls = (use.action.command or use.call.block.text for use in uses)
    tried = "\n".join(_sample(_without_cd(call)) for call in calls) or _sample(step.text_of("assistant"))
    answered = "\n".join(map(_outcome, uses))
    return Attempt(step.start, uses, tuple(use.call.name for use in uses), tried, answered)


def _outcome(use: ToolUse) -> str:
    if not use.result:
        return ""
    body = use.output.body
    pictures = "".join(media.id for media in use.result.media)
    if use.action.exercises:
        return _VOLATILE.sub("", _sample(body)) + pictures
    return _sample(body) + pictures


def _without_cd(command: str) -> str:
    return command.partition(" && ")[2] or command if command.startswith("cd ") else command


def _sample(text: str) -> str:
    return text if len(text) <= 2 * SAMPLE_CHARS else f"{text[:SAMPLE_CHARS]}\n{text[-SAMPLE_CHARS:]}"


def _polls(use: ToolUse) -> bool:
    """Asking again is how one waits."""
    action = use.action
    if action.command and _POLLING.search(action.command.replace("| tail", "")[:SAMPLE_CHARS]):
        return True
    if action.running or not POLL_WORDS.isdisjoint(use.words):
        return True
    answer = use.result.text[:SAMPLE_CHARS] if use.result else ""
    return not action.failed and not action.quotes_files and bool(_UNFINISHED.search(answer))
