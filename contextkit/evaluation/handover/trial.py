"""Takes logs through the test: replay to each checkpoint, then questions, answers and grades."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from contextkit.conversation.calibration import TokenCalibration
from contextkit.errors import BudgetError
from contextkit.evaluation.baselines import System, Truncation
from contextkit.evaluation.handover import quiz
from contextkit.evaluation.handover.models import Model
from contextkit.evaluation.handover.systems import RollingSummary, WithNotes
from contextkit.evaluation.handover.transcripts import transcript
from contextkit.evaluation.logs import LoggedSession
from contextkit.evaluation.managed import Managed
from contextkit.evaluation.recording import preamble_of
from contextkit.evaluation.replay import room_in
from contextkit.history.messages import Message
from contextkit.policy import Policy
from contextkit.summariser.reply import Unusable
from contextkit.wire import format_named
from contextkit.wire.tokens import counter
from contextkit.wire.windows import window_of

TRUNCATION, ROLLING = BASELINES = ("truncation", "rolling summary")
MOST_LOG_TOKENS = 100_000


@dataclass(frozen=True)
class Design:
    policies: Mapping[str, Policy]
    notes: bool
    window: int
    checkpoints: int
    questions: int


@dataclass(frozen=True)
class Checkpoint:
    turn: int
    """The number of the log's model call, from 1, whose request was tested."""
    questions: list[quiz.Question]
    tokens: dict[str, int]
    answers: dict[str, list[str]]
    grades: dict[str, list[quiz.Grade]]


@dataclass
class LogResult:
    name: str
    checkpoints: list[Checkpoint] = field(default_factory=list)
    problems: Counter[str] = field(default_factory=Counter)
    left_out: list[str] = field(default_factory=list)
    """Why any checkpoint, or the whole log, has no score."""


class Trial:
    """One log. The first policy's tokenizer and reply allowance apply to every system, as in a replay."""

    def __init__(self, session: LoggedSession, design: Design) -> None:
        self._session, self._design = session, design
        first = next(iter(design.policies.values()))
        self._count, self._meter = counter(first.tokenizer), TokenCalibration.prior(session.model)
        self._room_tokens = room_in(design.window, first)
        messages = (format_named(session.format).read(native, self._count) for native in session.history)
        self._messages = [preamble_of(session.preamble, self._count), *messages]
        self.name = session.name
        self.turns = self._checkpoint_turns()

    def run(self, model: Model) -> LogResult:
        result, systems, at = LogResult(self.name), self._systems(model), 0.0
        try:
            for turn, call in enumerate(self._session.calls[: self.turns[-1]], 1):
                history, at = self._messages[: call.reply.start + 1], call.at or at
                requests = {name: system.send(history, at).messages for name, system in systems.items()}
                if turn in self.turns:
                    self._examine(model, turn, history, requests, result)
        except BudgetError as error:
            result.left_out.append(f"from call {turn} on: {error}")
        except Unusable as error:  # a baseline without its summary would flatter the others
            result.left_out.append(f"from call {turn} on, as the model wrote no summary: {error}")
        for system in systems.values():
            if isinstance(system, WithNotes):
                result.problems["notes_failed"] += system.failures
            elif isinstance(system, RollingSummary):
                result.problems["summaries_shortened"] += system.shortened
        result.problems["checkpoints_left_out"] = len(self.turns) - len(result.checkpoints)
        return result

    def _examine(
        self, model: Model, turn: int, history: list[Message], requests: Mapping[str, Sequence[Message]], to: LogResult
    ) -> None:
        """A checkpoint counts for every system or for none, so that all are scored on the same questions."""
        window = self._design.window
        readable = min((window_of(model.name) or 0) // 2 or window, MOST_LOG_TOKENS)
        log = transcript([message for message in history if message.role != "system"], readable)
        try:
            written = model.ask(quiz.setting(log, self._design.questions, history))
            questions = quiz.proven(written, history)
            to.problems["questions_dropped"] += len(written) - len(questions)
            if not questions:
                raise Unusable("no question had a quote that is in the log")
            texts = {name: transcript(request, window) for name, request in requests.items()}
            answers = {name: model.ask(quiz.answering(text, questions)) for name, text in texts.items()}
            grades = model.ask(quiz.grading(questions, answers))
        except Unusable as error:
            to.left_out.append(f"call {turn}: {error}")
        else:
            tokens = {name: self._count(text) for name, text in texts.items()}
            to.checkpoints.append(Checkpoint(turn, questions, tokens, answers, grades))

    def _systems(self, model: Model) -> dict[str, System]:
        window, systems = self._design.window, dict[str, System]()
        for name, policy in self._design.policies.items():
            systems[name] = Managed(self._session, policy, window, self._count)
            if self._design.notes:
                systems[f"{name} with notes"] = WithNotes(model, self._session, policy, window, self._count)
        return systems | {
            TRUNCATION: Truncation(self._room_tokens, self._size),
            ROLLING: RollingSummary(model, window, self._room_tokens, self._size, self._count),
        }

    def _size(self, message: Message) -> int:
        return self._meter.estimate(message.tokens, 1)

    def _checkpoint_turns(self) -> list[int]:
        """Evenly spaced by tokens, from where the history outgrows the window to its end. None if it never does."""
        reached = list(accumulate(map(self._size, self._messages)))
        sizes = [reached[call.reply.start] for call in self._session.calls]
        excess, number = sizes[-1] - self._design.window, self._design.checkpoints
        targets = (sizes[-1] - excess * before // number for before in range(number))
        return sorted({bisect_left(sizes, target) + 1 for target in targets}) if excess > 0 else []
