"""A turn's view while it is being decided."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from contextkit.caching import cached_property
from contextkit.history.events import Event
from contextkit.history.memo import Memo
from contextkit.history.messages import Block, Count, Media, Message
from contextkit.history.records import Mark, Steering
from contextkit.history.steps import Step, message_at, step_at
from contextkit.history.unseen import Unseen, unseen_in
from contextkit.history.view import OPENING, Note, Pointer, View
from contextkit.policy import Policy
from contextkit.wire.preamble import Preamble
from contextkit.wire.repairs import quoted


@dataclass(frozen=True)
class NewPolicy:
    """The view being continued was written under another."""

    key: str
    redact: Callable[[str], str] | None
    """For text that cannot be written again from the log."""
    ids: Mapping[str, str]
    """From the id of a text that holds a secret to that of its redacted copy."""


@dataclass(frozen=True)
class PlanInput:
    """Everything that a plan depends on. All sizes are in our own tokens."""

    policy: Policy
    count: Count
    recount: Count
    """The same, for a text that is asked about on every turn."""
    render: Callable[[Sequence[Step], View], list[Message]]
    """The messages that a view of the steps comes to."""
    fill: Callable[..., str]
    """From a template's name and its values to text."""
    preamble: Preamble
    steps: Sequence[Step]
    room: Callable[[int], int]
    """The largest request that fits, given its number of messages."""
    seen: int = 0
    """How many of the history's messages an earlier turn has shown."""
    steering: Steering = field(default_factory=Steering)
    cache_is_cold: bool = False
    new_setup: bool = False
    """The policy, model, window or preamble is not that of the turn being continued."""
    new_preamble: bool = False
    new_policy: NewPolicy | None = None
    writes_calls: bool = True
    """Whether the provider takes a `recall` call that we wrote."""
    tools_wait: bool = False
    """Our tools are declared only once the view needs them."""
    unseen: Unseen = field(default_factory=dict)
    opens_with_thinking: bool = False
    binds_thinking: bool = False
    reply_allowance: int | None = None
    """The room that is kept for a reply, where a request for notes may extend this request."""
    can_store: bool = True
    """If not, nothing new may be cited."""
    artifact_folder: str | None = None
    """Where a stubbed result's file can be found, if on this machine."""
    memo: Memo = field(default_factory=Memo)


@dataclass(frozen=True)
class Draft:
    given: PlanInput
    view: View
    events: tuple[Event, ...] = ()
    cited: tuple[Block | Media, ...] = ()
    """What the view cites by id, and must be a durable file before it is sent."""

    @property
    def policy(self) -> Policy:
        return self.given.policy

    @property
    def tool_name(self) -> str:
        return self.given.preamble.ours["recall"].name

    @cached_property
    def shown(self) -> list[Message]:
        return self.given.render(self.given.steps, self.view)

    @property
    def preamble_tokens(self) -> int:
        preamble = self.given.preamble
        return preamble.tokens + (preamble.shelf.tokens(self.view.tools) if preamble.shelf else 0)

    @cached_property
    def tokens(self) -> int:
        unseen = unseen_in(self.shown, self.given.unseen) if self.given.unseen else 0
        return self.preamble_tokens + sum([message.tokens for message in self.shown]) + unseen

    @property
    def room(self) -> int:
        return self.given.room(len(self.shown))

    @cached_property
    def tail(self) -> Sequence[Step]:
        """The steps that have not been compacted."""
        return self.given.steps[step_at(self.given.steps, self.view.start) :]

    @property
    def has_news(self) -> bool:
        return bool(self.given.steps) and self.given.steps[-1].stop > self.given.seen

    @cached_property
    def fixed_tokens(self) -> int:
        """What no rewrite can shrink: system text, wherever it stands, and tools."""
        system = {message.digest: message.tokens for message in self.shown if message.role == "system"}
        return self.preamble_tokens + sum(system.values())

    @property
    def spare_tokens(self) -> int:
        return self.room - self.tokens

    @property
    def standing_tokens(self) -> int:
        """Pins, tier 1 memory and the plan file, which are never cut."""
        return self.given.recount(self.view.standing) + self.given.recount(self.view.plan)

    @cached_property
    def lasting_tokens(self) -> int:
        """What a compaction leaves in the cache, after the system text."""
        return sum(map(self.given.recount, self.view.lasting))

    @property
    def carried_tokens(self) -> int:
        """The size of the newest user message, where it stays although its step has left."""
        at = self.view.request
        return (
            0 if at is None else sum(self.shown_tokens(at, block) for block in message_at(self.given.steps, at).prose)
        )

    def has_in_record(self, text: str) -> bool:
        return any(text in segment.text for segment in self.view.record)

    @property
    def signals(self) -> list[str]:
        marks = self.given.steering.marks.values()
        return [mark.name for mark in marks if mark.kind == "signal" and mark.depth >= self.given.seen]

    def waiting(self, kind: str) -> dict[int, Mark]:
        """The marks that this view has not acted on yet."""
        marks = self.given.steering.marks.items()
        return {number: mark for number, mark in marks if mark.kind == kind and number not in self.view.applied}

    def applying(self, *kinds: str) -> "Draft":
        waiting = [number for kind in kinds for number in self.waiting(kind)]
        return self.changed(applied=(*self.view.applied, *waiting)) if waiting else self

    def changed(self, **fields: Any) -> "Draft":
        return replace(self, view=self.view.model_copy(update=fields))

    def reporting(self, *events: Event) -> "Draft":
        return replace(self, events=(*self.events, *events)) if events else self

    def citing(self, items: Iterable[Block | Media]) -> "Draft":
        return replace(self, cited=(*self.cited, *items))

    def edited(self, edits: Sequence[tuple[int, Block | Media, str]]) -> "Draft":
        """Each edit is a message's index, a part of that message, and the text to show instead."""
        if not edits:
            return self
        changing = {(at, item.id) for at, item, _ in edits}
        draft = self.without_pointers(
            lambda each: bool(changing & {(each.at, each.id), (each.target_at, each.target_id)})
        )
        merged = dict(draft.view.edits)
        for at, item, text in edits:
            merged[at] = {**merged.get(at, {}), item.id: text}
        return draft.changed(edits=merged).citing(item for _, item, _ in edits)

    def without_pointers(self, ends: Callable[[Pointer], bool]) -> "Draft":
        """No pointer may outlive its target. Each that ends gives way to the result itself."""
        ended = list(filter(ends, self.view.pointers))
        if not ended:
            return self
        edits = dict(self.view.edits)
        for pointer in ended:
            shown = {**edits.pop(pointer.at, {}), pointer.id: pointer.otherwise}
            if shown := {id: text for id, text in shown.items() if text}:
                edits[pointer.at] = shown
        return self.changed(edits=edits, pointers=tuple(each for each in self.view.pointers if each not in ended))

    def noted(self, note: Note) -> "Draft":
        if note.arguments is not None and not self.given.writes_calls:
            at = OPENING if note.kind == "working_set" else note.at
            note = Note(at=at, kind=note.kind, text=quoted(note.text))
        return self.changed(notes=(*self.view.notes, note))

    def warned_once(self, reason: str, detail: str, ids: tuple[str, ...] = ()) -> "Draft":
        if reason in self.view.warned:
            return self
        event = Event("warning", reason, self.tokens, self.tokens, ids, detail=detail)
        return self.changed(warned=(*self.view.warned, reason)).reporting(event)

    def shown_tokens(self, at: int, item: Block | Media) -> int:
        edit = self.view.edits.get(at, {}).get(item.id)
        return self._whole_tokens(item) if edit is None else self.given.recount(edit)

    def _whole_tokens(self, item: Block | Media) -> int:
        return item.tokens + (self.given.unseen.get(item.id, 0) if self.given.unseen else 0)

    def step_tokens(self, step: Step) -> int:
        """As it is shown, edits included."""
        edited = ((at, message) for at, message in step.numbered() if at in self.view.edits)
        parts = ((at, item) for at, message in edited for item in message.items)
        thinking = (message for at, message in step.numbered() if at not in self.view.thoughtless)
        return (
            step.tokens
            + (unseen_in(thinking, self.given.unseen) if self.given.unseen else 0)
            - sum(
                self._whole_tokens(item) - self.shown_tokens(at, item)
                for at, item in parts
                if item.id in self.view.edits[at]
            )
        )

    def leaving_since(self, before: "Draft") -> tuple[list[Block | Media], list[Block | Media]]:
        """Everything in the steps that leave the view, and what a person should find as a file."""
        steps, threshold = self.given.steps, self.policy.offload.threshold_tokens
        left = steps[step_at(steps, before.view.start) : step_at(steps, self.view.start)]
        messages = [message for step in left for message in step.messages]
        outputs = (block for message in messages for result in message.results for block in result.blocks)
        large = (block for block in outputs if block.tokens >= threshold)
        return [item for message in messages for item in message.items], [*self.cited, *large]
