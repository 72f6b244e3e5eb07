"""What agents do without contextkit, and the shape that every replayed system gives its requests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from contextkit.errors import UnknownIdError
from contextkit.history.events import Event
from contextkit.history.messages import Block, Message, Result
from contextkit.history.steps import Step, steps_of
from contextkit.retrieval.documents import Document

UNMASKED_RESULTS = 10

Size = Callable[[Message], int]


@dataclass(frozen=True)
class SentRequest:
    """One request. A message that is sent again unchanged is the same object; system text and tools come first."""

    messages: Sequence[Message]
    events: tuple[Event, ...] = ()


class System(Protocol):
    def send(self, history: Sequence[Message], at: float) -> SentRequest: ...

    def recall(self, query: str) -> str:
        """What the model would get by asking for something that it cannot see."""
        return ""

    def documents(self) -> Sequence[Document] | None:
        """What `recall` searches after the last request. None where there is no `recall`."""
        return None

    def read(self, id: str) -> str | bytes:
        """What a request cites by this id. Raises a ContextkitError if it cannot be read."""
        raise UnknownIdError(f"Nothing is stored under the id {id}.")


class FullHistory(System):
    """Sends everything, whether or not it fits."""

    def send(self, history: Sequence[Message], at: float) -> SentRequest:
        return SentRequest(history)


class Truncation(System):
    """On overflow, drops the oldest steps until half the room is free. System text and the newest request stay."""

    def __init__(self, room_tokens: int, size: Size) -> None:
        self._room_tokens = room_tokens
        self._size = size
        self._kept: list[Message] = []
        self._seen = 0

    def send(self, history: Sequence[Message], at: float) -> SentRequest:
        self._kept = [*self._kept, *history[self._seen :]]
        self._seen = len(history)
        before = after = sum(map(self._size, self._kept))
        if before <= self._room_tokens:
            return SentRequest(self._kept)
        steps = steps_of(self._kept)
        newest_request = next((step for step in reversed(steps) if step.text_of("user")), None)
        kept: list[Step] = []
        for step in steps:
            if after <= self._room_tokens // 2 or step.role == "system" or step in (newest_request, steps[-1]):
                kept.append(step)
            else:
                after -= sum(map(self._size, step.messages))
        self._kept = [message for step in kept for message in step.messages]
        event = Event("truncated", tokens_before=before, tokens_after=after)
        return SentRequest(self._kept, (event,) * (after < before))


class Masking(System):
    """On every turn, replaces all but the ten newest results with a placeholder."""

    def __init__(self) -> None:
        self._view: list[Message] = []
        self._unmasked: list[tuple[int, int]] = []

    def send(self, history: Sequence[Message], at: float) -> SentRequest:
        for index, message in enumerate(history[len(self._view) :], len(self._view)):
            self._view.append(message)
            self._unmasked += [(index, place) for place, result in enumerate(message.results) if result.blocks]
        ids = []
        while len(self._unmasked) > UNMASKED_RESULTS:
            index, place = self._unmasked.pop(0)
            results = list(self._view[index].results)
            first = results[place].blocks[0]
            results[place] = Result(results[place].call_id, (Block(f"[Output {first.id} omitted.]", first.count),))
            self._view[index] = replace(self._view[index], results=tuple(results))
            ids.append(first.id)
        return SentRequest(list(self._view), (Event("masked", ids=tuple(ids)),) * bool(ids))
