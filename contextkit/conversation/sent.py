"""The request that a wrapper last had answered, and whether a request for notes may extend it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from contextkit.conversation.history import History
from contextkit.conversation.limits import Capacity
from contextkit.history.messages import Json
from contextkit.planning.draft import Draft
from contextkit.summariser import AnsweredRequest, Send
from contextkit.wire import APIS


class Assembled(NamedTuple):
    """What a request was made from."""

    head: str
    depth: int
    start: int
    retracted: frozenset[str]
    model: str
    tokens: int
    messages: int


class LastSent:
    def __init__(self) -> None:
        self.assembled: Assembled | None = None
        self.answered: tuple[Assembled, Json] | None = None
        """With the body as the provider got it."""
        self._send: Send | None = None

    @contextmanager
    def sending_by(self, send: Send | None) -> Iterator[None]:
        """Notes go the way of the request that is being assembled, whose credentials are the current ones."""
        self._send = send
        try:
            yield
        finally:
            self._send = None

    @property
    def is_open(self) -> bool:
        return self._send is not None

    def note(self, history: History, draft: Draft, model: str) -> None:
        if self.is_open:
            place = history.branch.head, len(history.branch), draft.view.start
            self.assembled = Assembled(*place, draft.given.steering.retracted, model, draft.tokens, len(draft.shown))

    def to_extend(self, history: History, capacity: Capacity, window: int, draft: Draft) -> AnsweredRequest | None:
        if self._send is None or self.answered is None or draft.given.cache_is_cold or draft.waiting("retract"):
            return None
        then, body = self.answered
        now = draft.view.start, draft.given.steering.retracted, capacity.model
        is_amended = history.amended is not None and history.amended.id == then.head
        is_continued = history.branch.holds(then.head, then.depth) or is_amended
        if not is_continued or (then.start, then.retracted, then.model) != now:
            return None

        def reply_room(added: int) -> int:
            if capacity.ceiling is not None and then.tokens + added > capacity.ceiling:
                return 0
            return window - capacity.meter.ceiling(then.tokens + added, then.messages + 1)

        # The reply may now stand in the place of a message that the host has taken away.
        depth = then.depth - (is_amended and history.branch.messages[then.depth - 1].role == "assistant")
        can_extend = APIS[history.format.name].can_extend(body)
        return AnsweredRequest(history.format, body, depth, reply_room, self._send) if can_extend else None
