"""Stores what a shared store missed, once it is back."""

from collections.abc import Sequence
from dataclasses import dataclass

from contextkit.conversation.arrival import Arrival, Request
from contextkit.conversation.bound import Bound
from contextkit.conversation.history import History
from contextkit.history.messages import Json
from contextkit.planning.draft import Draft
from contextkit.store.erasures import erased_at
from contextkit.store.log import ConversationRow


@dataclass(frozen=True)
class UnstoredTurn:
    """A conversation's latest, whose history holds all the earlier ones. Its view is never stored."""

    request: Request
    hidden: Sequence[Json]
    at: float
    has_cut: bool

    @staticmethod
    def of(arrival: Arrival, hidden: Sequence[Json], draft: Draft, history: History) -> "UnstoredTurn":
        history.note_sent(draft.shown)
        format = history.format
        request = {**arrival.request, format.history_key: list(format.history(arrival.request))}  # the loop adds to it
        return UnstoredTurn(request, list(hidden), arrival.at, draft.view.start > 0)

    def was_erased(self, history: History) -> bool:
        at = erased_at(history.store.database, history.store.namespace, history.conversation)
        return at is not None and at >= self.at

    def write(self, bound: Bound) -> None:
        history, last = bound.history, bound.records.last
        row = history.store.log.conversation(history.conversation)
        if row and self._is_overtaken(row, history):
            return
        at = max(self.at, row.at) if row else self.at
        with history.store.transaction():
            history.commit([], at, same_view_since=len(history.branch), has_cut=self.has_cut, after=last)
        if last:  # without one, the next turn could not tell whether clean-up had come between
            history.committed()

    def _is_overtaken(self, row: ConversationRow, history: History) -> bool:
        """Whether another worker has had a later turn. The row's own date also moves with a pin."""
        if turns := history.store.log.answers([row.head]):
            return turns[-1].at > self.at
        return row.head not in history.branch.chain.keys and row.at > self.at
