"""Messages as the rows that the page shows. Each text, part and message is written once, and cited by its number."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import NamedTuple

from contextkit.errors import ContextkitError
from contextkit.evaluation.baselines import Size
from contextkit.evaluation.recording import Recording
from contextkit.evaluation.scoring import Scorecard
from contextkit.history.excerpts import clipped
from contextkit.history.messages import ID_DIGITS, Block, Json, Media, Message, Result
from contextkit.history.steps import steps_of

ID = re.compile(rf"(?<![0-9a-f])([0-9a-f]{{{ID_DIGITS}}})(?:[0-9a-f]{{{64 - ID_DIGITS}}})?(?![0-9a-f])")
"""An id, or the whole hash that it begins, as in the name of a stub's file."""
OUR_TAG = re.compile(r"<context_(\w+)")
LABEL_CHARS = 80


class Part(NamedTuple):
    kind: str
    """Its layer in the chart."""
    label: str
    text: int
    id: str
    call: str = ""
    """The id of the call that it makes or answers, by which a stub meets its original."""


class Parts:
    def __init__(self, recording: Recording, size: Size) -> None:
        self._recording, self._size = recording, size
        self._texts: dict[str, int] = {}
        self._parts: dict[Part, int] = {}
        self._numbers: dict[Message, int] = {}
        self._messages: list[list[tuple[int, int]]] = []
        self._starts = [call.reply.start for call in recording.session.calls]
        self._originals = {item.id for message in recording.messages for item in message.items}
        uses = [use for step in steps_of(recording.messages) for use in step.uses if use.result]
        self._sources = {
            (use.call.id, item.id): clipped(use.action.label, LABEL_CHARS)
            for use in uses
            for item in (use.result.items if use.result else ())
        }

    def as_json(self) -> Json:
        return {"texts": list(self._texts), "parts": list(self._parts), "messages": self._messages}

    def first_turn_with(self, index: int) -> int:
        """The first turn whose history has the message at this index."""
        return bisect_right(self._starts, index)

    def text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def message(self, message: Message, card: Scorecard) -> int:
        if message not in self._numbers:
            self._numbers[message] = len(self._messages)
            pieces = list(self._pieces(message, card)) or [(message.role, "framing", Block("", len), "")]
            # Framing and the provider's ratio are spread over the parts, so that they add up to the request exactly.
            weights = [0, *accumulate(max(1, content.tokens) for _, _, content, _ in pieces)]
            edges = [self._size(message) * weight // weights[-1] for weight in weights]
            sizes = (high - low for low, high in pairwise(edges))
            self._messages.append([(self._part(*piece), size) for piece, size in zip(pieces, sizes, strict=True)])
        return self._numbers[message]

    def add_cited(self, card: Scorecard) -> None:
        """Fetch what requests cite and no request holds, such as the record's older pages, and what those cite."""
        known = {part.id for part in self._parts}
        texts = list(self._texts)
        waiting = [texts[part.text] for part in self._parts if part.kind in ("notes", "stubs")]
        waiting += (id for turn in card.turns for event in turn.events for id in event.ids)
        while waiting:
            for id in sorted(set(ID.findall(waiting.pop())) - known):
                known.add(id)
                with suppress(ContextkitError):  # a commit's hash looks just like an id
                    content = card.system.read(id)
                    text = content if isinstance(content, str) else f"[{len(content):,} bytes that are not text]"
                    self._parts.setdefault(Part("stored", "stored text", self.text(text), id), len(self._parts))
                    waiting.append(text)

    def _part(self, kind: str, label: str, content: Block | Media, call: str) -> int:
        text = content.text if isinstance(content, Block) else f"[{content.media_type}, {len(content.data):,} bytes]"
        return self._parts.setdefault(Part(kind, label, self.text(text), content.id, call), len(self._parts))

    def _pieces(self, message: Message, card: Scorecard) -> Iterator[tuple[str, str, Block | Media, str]]:
        for result in message.results:
            yield from ((*self._named(result, item, card), item, result.call_id) for item in result.items)
        yield from (("assistant", "thinking", block, "") for block in message.thinking)
        yield from ((*self._speaker(message, block), block, "") for block in message.prose)
        kind = "results" if message.role == "tool" else message.role
        yield from ((kind, message.role, block, "") for block in message.opaque)
        yield from ((kind, message.role, media, "") for media in message.media)
        for call in message.calls:
            yield "calls" if call.id in self._recording.call_ids else "notes", call.name, call.block, call.id

    def _speaker(self, message: Message, block: Block) -> tuple[str, str]:
        if message.role == "system":
            return "system", "tools" if "tools" in message.native and block is message.prose[-1] else "system"
        if block.id not in self._originals:
            return "notes", tag[1] if (tag := OUR_TAG.match(block.text)) else "contextkit"
        return ("assistant", "assistant") if message.role == "assistant" else ("user", "user")

    def _named(self, result: Result, item: Block | Media, card: Scorecard) -> tuple[str, str]:
        if item.id in self._originals:
            outcome, source = "error" if result.is_error else "result", self._sources.get((result.call_id, item.id))
            return "results", f"{outcome}: {source}" if source else outcome
        if result.call_id in self._recording.call_ids:
            return "stubs", "stub" if card.is_stub(result) else "shortened"
        return "notes", "recalled"
