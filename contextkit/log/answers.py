"""The views that a branch has been given."""

from dataclasses import dataclass, replace

from contextkit.history.messages import digest_of
from contextkit.history.records import Answer
from contextkit.history.view import View
from contextkit.log.chain import KEY_DIGITS
from contextkit.log.log import Log
from contextkit.log.stored import dump_view, load_view

FIRST_LOOK_NODES = 16


@dataclass(frozen=True)
class Setup:
    """What a view was made for. Only a view made for the very same is given again without planning."""

    policy: str
    preamble: str
    """The system text and the tools."""
    frame: str
    """The model and its window."""
    marks: int

    def __str__(self) -> str:
        return f"{self.line}{self.marks}"

    @property
    def line(self) -> str:
        """What stays the same from turn to turn, however the host steers."""
        return f"{self.policy}:{self.preamble}:{self.frame}:"

    def has_preamble_of(self, answer: Answer) -> bool:
        return answer.setup.split(":")[1] == self.preamble


@dataclass(frozen=True)
class Answered:
    answer: Answer
    depth: int
    view: View


class Answers:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.last: Answered | None = None
        """The last one that this process gave."""

    def latest(self, setup: Setup) -> Answered | None:
        """The answer to this very history if there is one, or else the one to continue from."""
        branch = self._log.branch
        if self.last and self.last.answer.node == self._log.amended and self.last.view.start < self.last.depth:
            return self._at_head(setup) or replace(self.last, depth=self.last.depth - 1)
        known = self.last and branch.holds(self.last.answer.node, self.last.depth)
        start, stop = self.last.depth if self.last and known else len(branch) - FIRST_LOOK_NODES, len(branch) + 1
        while stop > 1:
            depths = {branch.chain.keys[depth]: depth for depth in range(max(start, 1), stop)}
            if answer := _best(self._log.store.log.answers(depths), depths, setup, branch.head):
                return self._with_view(answer, depths[answer.node])
            start, stop = start - 8 * (stop - start), start
        return None

    def record(self, setup: Setup, view: View, at: float, tokens: int, events: str, base: Answered | None) -> Answered:
        """The first writer wins, so what comes back may be another worker's."""
        store, branch = self._log.store, self._log.branch
        if base and base.view is view:
            key = base.answer.view
        else:
            text = dump_view(view)
            key = digest_of(text)[:KEY_DIGITS]
            store.save(self._log.conversation, f"view:{key}", text)
        answer = Answer(branch.head, str(setup), key, at, tokens, events, system_messages=self._log.system_messages)
        winner = store.log.record(self._log.conversation, answer)
        return Answered(winner, len(branch), view) if winner.view == key else self._with_view(winner, len(branch))

    def _at_head(self, setup: Setup) -> Answered | None:
        branch = self._log.branch
        answer = _best(self._log.store.log.answers([branch.head]), {branch.head: len(branch)}, setup, branch.head)
        return self._with_view(answer, len(branch)) if answer else None

    def _with_view(self, answer: Answer, depth: int) -> Answered:
        if self.last and self.last.answer.view == answer.view:
            return Answered(answer, depth, self.last.view)
        return Answered(answer, depth, load_view(self._log.store, self._log.conversation, answer.view))


def _best(answers: list[Answer], depths: dict[str, int], setup: Setup, head: str) -> Answer | None:
    """One history may be run under several setups side by side; each then follows its own line of answers."""
    exact = next((each for each in answers if each.node == head and each.setup == str(setup)), None)
    usable = [each for each in answers if each.node != head or each.setup.startswith(setup.policy)]
    newest_first = sorted(usable, key=lambda each: depths[each.node])[::-1]
    before_head = next((each.node for each in newest_first if each.node != head), None)
    own = (each for each in newest_first if each.node in (head, before_head) and each.setup.startswith(setup.line))
    return exact or next(own, None) or next(iter(newest_first), None)
