"""Answers questions about a conversation from its store: what is in the window, and what became of the rest."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from contextkit.errors import InputError
from contextkit.evaluation.recorded import Recorded
from contextkit.evaluation.report.reasons import CAUSES
from contextkit.history.events import Event
from contextkit.history.messages import Block, Json, Media, Message
from contextkit.history.steps import Step, step_at
from contextkit.history.view import View

State = Literal["whole", "shaped", "stub", "cut", "out of view", "trimmed"]

EDITS: dict[str, State] = {"shaped": "shaped", "offloaded": "stub", "cut": "cut"}
REMOVALS = ("reset", "compacted", "cut")
RULES = {
    "shaped": "prevention.output_shaping",
    "offloaded": "offload.threshold_tokens and offload.delay_turns",
    "cut": "the size of the window",
}
"""By kind. A compaction or a reset goes by its reason instead."""
WITHOUT_KEY = {
    "requested": "a request to compact",
    "retracted": "a retraction",
    "server_compaction": "the server's own compaction",
    "policy_changed": "a change of policy",
}


@dataclass(frozen=True)
class Fate:
    """Where one text or image stands now, and what put it there."""

    message: int | None
    """Its index in the caller's history. None once the caller has trimmed it from there."""
    id: str
    source: str
    tokens: int
    state: State
    turn: int | None = None
    event: str | None = None
    rule: str | None = None


class Inspection:
    """A conversation as it stood at one turn, counted from 1; by default its latest."""

    def __init__(self, recorded: Recorded, turn: int | None) -> None:
        self.recorded, self.turns = recorded, recorded.turns
        if not 1 <= (turn or 1) <= len(self.turns):
            raise InputError(
                f"This conversation has {len(self.turns)} recorded turns, so there is no turn {turn or 1}."
            )
        self.turns = self.turns[:turn]
        self.now = self.turns[-1]
        self._views = [recorded.view(number) for number in range(len(self.turns))]
        self.view = self._views[-1]
        self._first = self.now.system_messages
        self.messages = self._first + self.now.depth
        self._steps, self.shown = recorded.steps_at(len(self.turns) - 1), recorded.shown(len(self.turns) - 1)
        self.events_by_turn = list(map(recorded.events, range(len(self.turns))))
        self._texts: dict[str, str] = {}
        self.fates = list(self._fates())

    def of_message(self, index: int) -> list[Fate]:
        if not 0 <= index < self.messages:
            raise InputError(f"There is no message {index}. They are numbered 0 to {self.messages - 1}.")
        if index < self._first:
            raise InputError(
                f"Message {index} is system text, which is always sent whole and is not stored. "
                f"The first stored message is {self._first}."
            )
        return [fate for fate in self.fates if fate.message == index]

    def of_text(self, text: str) -> list[Fate]:
        """What has this id, or holds this string."""
        trimmed = [each for each in self.recorded.trimmed() if each.block.id not in self._texts]
        texts = self._texts | {each.block.id: each.block.text for each in trimmed}
        fates = [Fate(None, each.block.id, each.label, each.block.tokens, "trimmed") for each in trimmed] + self.fates
        return [fate for fate in fates if text in texts[fate.id] or _names(text.lower(), fate.id)]

    def shows(self, text: str) -> bool:
        return any(text in block.text for message in self.shown for block in message.blocks)

    def makeup(self) -> Counter[str]:
        """The window's tokens by kind. What the messages do not account for is system text and tools."""
        originals = self._texts.keys()
        edited = {text for edits in self.view.edits.values() for text in edits.values()}
        tokens = Counter[str]()
        for message in self.shown:
            left = message.tokens
            for block in (*message.prose, *(block for result in message.results for block in result.blocks)):
                if block.id not in originals:
                    tokens["stubs and shortened text" if block.text in edited else "summary and notes"] += block.tokens
                    left -= block.tokens
            tokens["tool results" if message.results else message.role] += left
        tokens["system text and tools"] = self.now.tokens - tokens.total()
        return +tokens

    def events(self) -> list[Json]:
        return [
            {
                "turn": number,
                "kind": event.kind,
                "reason": event.reason,
                "tokens_before": event.tokens_before,
                "tokens_after": event.tokens_after,
                "ids": list(event.ids),
                "detail": event.detail,
            }
            for number, events in enumerate(self.events_by_turn, 1)
            for event in events
        ]

    def summary_cost(self) -> Json:
        """In tokens, over all turns so far, beside the input of the conversation's own requests."""
        costs = [event for events in self.events_by_turn for event in events if event.kind == "summary_cost"]
        return {
            "requests": len(costs),
            "input_tokens": sum(event.tokens_before for event in costs),
            "cached_tokens": sum(event.cached_tokens for event in costs),
            "output_tokens": sum(event.tokens_after for event in costs),
            "conversation_input_tokens": sum(turn.reported or turn.tokens for turn in self.turns),
        }

    def _fates(self) -> Iterator[Fate]:
        for step in self._steps:
            for at, message in step.numbered():
                for item, source in _parts(step, message):
                    self._texts[item.id] = item.text if isinstance(item, Block) else ""
                    history = self._history_of(at, item.id, source == "user")
                    yield Fate(self._first + at, item.id, source, item.tokens, *history)

    def _history_of(self, at: int, id: str, is_words: bool) -> tuple[State, int | None, str | None, str | None]:
        """Its state, and the turn, event and rule by which it came to be so."""
        first = self._steps[step_at(self._steps, at + 1) - 1].start

        def showing(view: View) -> str | None:
            present = at >= view.start or first in view.kept or (is_words and at == view.request)
            return view.edits.get(at, {}).get(id, "") if present else None

        if (current := showing(self.view)) == "":
            return "whole", None, None, None
        number = len(self.turns)
        while number > 1 and showing(self._views[number - 2]) == current:
            number -= 1
        events = self.events_by_turn[number - 1]
        if current is None:
            cause = next((event for kind in REMOVALS for event in events if event.kind == kind), None)
            return "out of view", number, *_explained(cause)
        cause = next((event for event in reversed(events) if event.kind in EDITS and id in event.ids), None)
        return EDITS[cause.kind] if cause else "stub", number, *_explained(cause)


def _parts(step: Step, message: Message) -> Iterator[tuple[Block | Media, str]]:
    """Everything in a message that has an id, and where it came from."""
    answers = {use.result: f"result of {use.action.label}" for use in step.uses}
    for result in message.results:
        yield from ((block, answers.get(result, "result")) for block in result.blocks)
        yield from ((media, answers.get(result, "result")) for media in result.media)
    yield from ((block, message.role) for block in (*message.prose, *message.opaque))
    yield from ((media, message.role) for media in message.media)
    for use in step.uses:
        if use.call in message.calls:
            yield use.call.block, f"call: {use.action.label}"


def _names(text: str, id: str) -> bool:
    return len(text) >= 10 and text[: len(id)] == id[: len(text)]


def _explained(event: Event | None) -> tuple[str | None, str | None]:
    if event is None:
        return None, None
    rule = RULES.get(event.kind) or WITHOUT_KEY.get(event.reason) or CAUSES.get(event.reason, ("", "the policy"))[1]
    return ": ".join(filter(None, (event.kind, event.reason))), rule
