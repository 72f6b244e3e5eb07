"""Stores what a shared store missed, once it is back."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from contextkit.conversation.arrival import Arrival, Request
from contextkit.conversation.bound import Bound
from contextkit.conversation.history import History
from contextkit.errors import StoreError
from contextkit.forking import Lock, per_process
from contextkit.history.messages import Json
from contextkit.planning.draft import Draft
from contextkit.store.erasures import erased_at

RETRY_SECONDS = 1
MOST_WAITING = 1000
"""Conversations. One that has to give way is still stored by its next turn."""

logger = logging.getLogger("contextkit")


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
        if row and row.at > self.at:  # another worker has gone on from here
            return
        with history.store.transaction():
            history.commit([], self.at, same_view_since=len(history.branch), has_cut=self.has_cut, after=last)
        if last:  # without one, the next turn could not tell whether clean-up had come between
            history.committed()


class _Courier:
    """A thread that lives while it has something to deliver."""

    def __init__(self) -> None:
        self._waiting: dict[Callable[[], None], None] = {}
        self._is_working = False
        self._lock = Lock()

    def take(self, delivery: Callable[[], None]) -> None:
        with self._lock:
            self._waiting[delivery] = None
            if len(self._waiting) > MOST_WAITING:
                del self._waiting[next(iter(self._waiting))]
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, name="contextkit-catching-up", daemon=True).start()

    def _work(self) -> None:
        time.sleep(RETRY_SECONDS)
        while delivery := self._next():
            try:
                delivery()
            except StoreError:
                self.take(delivery)
                time.sleep(RETRY_SECONDS)
            except Exception as error:  # its message may quote the conversation
                logger.error("contextkit failed with %s. The next turn stores what was missed.", type(error).__name__)

    def _next(self) -> Callable[[], None] | None:
        with self._lock:
            if delivery := next(iter(self._waiting), None):
                del self._waiting[delivery]
            self._is_working = delivery is not None
            return delivery


_courier = per_process(_Courier)


def keep_trying(delivery: Callable[[], None]) -> None:
    """Call this from another thread until it raises no StoreError."""
    _courier().take(delivery)
