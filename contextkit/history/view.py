"""A view says how a history is shown. It holds finished text, so that it reads the same in any later process."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict

from contextkit.history.messages import Json

OPENING = -1
"""The place of a note that follows the brief."""


class Note(BaseModel):
    """Text of ours, placed before the message at index `at`."""

    model_config = ConfigDict(frozen=True)

    at: int
    kind: Literal["working_set", "recalled", "pin"]
    text: str
    arguments: Json | None = None
    """The arguments of the `recall` call that the text is shown as answering. Without them it is user-role text."""


class Segment(BaseModel):
    """A block of text that many views share."""

    model_config = ConfigDict(frozen=True)

    text: str
    stop: int = 0
    """For the record: the history index up to which it and the segments before it reach."""
    page: str = ""
    """For a record that has been thinned: the id of the last page that will not change again."""


class Fold(BaseModel):
    """Steps that went round in a loop, and the one line that the record has in their place."""

    model_config = ConfigDict(frozen=True)

    steps: tuple[int, ...]
    text: str


class Pointer(BaseModel):
    """A result that is shown as a reference to an earlier one, for as long as that is shown as it was then."""

    model_config = ConfigDict(frozen=True)

    at: int
    id: str
    target_at: int
    target_id: str
    otherwise: str = ""
    """The result's own fold, if it has one."""


class View(BaseModel):
    """In order: the opening texts, what is kept from before `start`, then the later steps with edits and notes."""

    model_config = ConfigDict(frozen=True)

    policy: str = ""
    """A hash of the policy's keys that its text was written under. Format 1 has none."""
    standing: str = ""
    """Tier 1 memory and pins."""
    instructions: Segment | None = None
    """What the host delivered in messages that have left."""
    record: tuple[Segment, ...] = ()
    plan: str = ""
    """The plan file, and a hook's note."""
    brief: str = ""
    """Where things stand."""
    start: int = 0
    kept: tuple[int, ...] = ()
    """The first indexes of earlier steps that stay whole: system text, open calls, loaded tools and instructions."""
    server_compaction: int | None = None
    """The index of the message whose block, the server's own summary, goes before everything else."""
    request: int | None = None
    """The index of the newest user message, when its step has left and its words stay."""
    edits: dict[int, dict[str, str]] = {}
    """By message index, then block id: the text shown in the block's place."""
    pointers: tuple[Pointer, ...] = ()
    """The edits that refer to other results."""
    notes: tuple[Note, ...] = ()
    thoughtless: frozenset[int] = frozenset()
    """Messages shown without their thinking, because it was signed over text that has changed."""
    tools: tuple[str, ...] = ()
    """The shelved tools that are declared, because they were used."""
    folds: tuple[Fold, ...] = ()
    squeezed: bool = False
    """The record had less than its room, because of a large step. The next compaction writes it afresh."""
    summary: Json = {}
    """A model's notes."""
    evidence: str = ""
    """The part of where things stand that quotes tool output. It opens the working set's note."""
    working_set_tokens: int = 0
    compactions: int = 0
    """Since the last reset."""
    unsummarised: int = 0
    """The compactions in a row for which the model summariser failed, or was left to rest."""
    applied: tuple[int, ...] = ()
    """The numbers of the marks that this view has acted on."""
    warned: tuple[str, ...] = ()
    """The reasons of the warnings that are not to be given again."""

    @property
    def needs_recall(self) -> bool:
        """Whether anything has left, or a call of ours is shown."""
        return bool(self.start or self.edits) or any(note.arguments is not None for note in self.notes)

    @property
    def lasting(self) -> list[str]:
        """The blocks that a rewrite leaves as they are, or only adds to."""
        segments = [segment.text for segment in (self.instructions, *self.record) if segment]
        return [*filter(None, [self.standing]), *segments] if segments else []

    def written(self, segments: Iterable[int]) -> str:
        """What a compaction wrote, if it added these segments of the record. Stored events are read through this."""
        return "\n\n".join(filter(None, (*(self.record[at].text for at in segments), self.brief, self.evidence)))

    @property
    def opening(self) -> list[str]:
        rest = "\n\n".join(filter(None, ("" if self.lasting else self.standing, self.plan, self.brief)))
        return [*self.lasting, *filter(None, [rest])]
