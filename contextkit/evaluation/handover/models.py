"""The user's model, and a stand-in that goes through the same steps to find what they would cost."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from contextkit.conversation.calibration import TokenCalibration
from contextkit.errors import ContextkitError
from contextkit.evaluation.handover.replies import Reply, SavedReplies
from contextkit.history.excerpts import one_line
from contextkit.summariser.caller import Caller
from contextkit.summariser.failures import described, overflowed
from contextkit.summariser.reply import RanOn, Unusable
from contextkit.summariser.summariser import MOST_REPLY_TOKENS
from contextkit.wire.tokens import counter, printable

T = TypeVar("T")

TIMEOUT_SECONDS = 600


class Stopped(ContextkitError):
    """The run cannot go on, though it can be started again."""


@dataclass(frozen=True)
class Task(Generic[T]):
    purpose: str
    prompt: str
    parse: Callable[[str], T]
    """Raises Unusable."""
    specimen: str
    """A reply that parses, for a rehearsal to go on with."""
    expected_tokens: int


@dataclass
class Spending:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    reused: int = 0

    def add(self, reply: Reply) -> None:
        self.calls += 1
        self.input_tokens += reply.input_tokens
        self.output_tokens += reply.output_tokens


class Model(ABC):
    def __init__(self, name: str, saved: SavedReplies) -> None:
        self.name = name
        self.spent = Spending()
        self.malformed = Counter[str]()
        """The replies that could not be used, by purpose."""
        self._saved = saved
        self._this_run: dict[str, Reply] = {}

    def ask(self, task: Task[T]) -> T:
        """A malformed reply gets one more try. Raises Unusable after that."""
        try:
            return self.ask_once(task)
        except Unusable as error:
            return self.ask_once(task, f"\n\nYour last reply could not be used: {error}. Send all of it again.")

    def ask_once(self, task: Task[T], complaint: str = "") -> T:
        reply = self._reply(printable(task.prompt + complaint), task)
        try:
            if reply.truncated:
                raise RanOn("the reply was cut off at the token limit, so it must be shorter")
            if reply.failure:
                raise Unusable(reply.failure)
            return task.parse(reply.text)
        except Unusable:
            self.malformed[task.purpose] += 1
            raise

    def _reply(self, prompt: str, task: Task[Any]) -> Reply:
        if prompt not in self._this_run:
            if reply := self._saved.get(prompt):
                self.spent.reused += 1
            else:
                self.spent.add(reply := self._buy(prompt, task))
            self._this_run[prompt] = reply
        return self._this_run[prompt]

    @abstractmethod
    def _buy(self, prompt: str, task: Task[Any]) -> Reply: ...


class Rehearsal(Model):
    """Sends nothing. What it counts as spent is the estimate."""

    def _buy(self, prompt: str, task: Task[Any]) -> Reply:
        read = TokenCalibration.prior(self.name).estimate(counter()(prompt), 1)
        return Reply(task.specimen, input_tokens=read, output_tokens=task.expected_tokens)


class PaidModel(Model):
    def __init__(self, name: str, saved: SavedReplies, client: Any, on_call: Callable[[str, Spending], None]) -> None:
        super().__init__(name, saved)
        self._caller = Caller(client, "chat", counter())
        self._on_call = on_call

    def _buy(self, prompt: str, task: Task[Any]) -> Reply:
        self._on_call(task.purpose, self.spent)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            completion = self._caller.complete(
                prompt, model=self.name, schema=None, max_tokens=MOST_REPLY_TOKENS, deadline=deadline, purpose=""
            )
        except Exception as error:  # an SDK raises anything, from a missing key to a body that is no reply
            raise Stopped(f"The request for {task.purpose} failed: {_cause_and_fix(error)}") from error
        usage = self._caller.costs.pop().usage
        reply = Reply(*completion, usage.input_tokens, usage.output_tokens)
        self._saved.put(prompt, reply)
        return reply


def _cause_and_fix(error: Exception) -> str:
    if isinstance(error, TypeError) and "authentication method" in str(error):  # Anthropic's SDK checks only now
        return "there is no key. Set ANTHROPIC_API_KEY."
    advice = " Give a smaller --window, or a model with a larger one." if overflowed(error) else ""
    return f"{one_line(described(error), 300).rstrip('.')}.{advice}"
