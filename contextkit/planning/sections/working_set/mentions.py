"""The paths and identifiers in a step, each with how strongly the step suggests that it will be needed again."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import filterfalse
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from contextkit.history.messages import Block
from contextkit.history.steps import Step
from contextkit.planning.sections.working_set.scan import names_in
from contextkit.record.calls import call_of

SourceKind = Literal["prose", "file", "command", "record", "search", "output"]

LABEL_CHARS = 60
SCANNED_CHARS = 200_000
LONG_OUTPUT_CHARS = 12_000
"""A longer log is worth no more in all. What matters of it is in its stub, and the rest is mostly its set-up."""
USED, SAID, IN_FILE, IN_OUTPUT = 1.0, 0.5, 0.1, 0.02
"""What one mention is worth: in a call, in someone's prose, in a file that was read, and in other output."""
FOCUS = 0.5
"""Added for a result, over the square root of its number of names: a short answer was asked for on purpose."""

_MARKUP = re.compile(r"\\[ntr]|\\u[0-9a-f]{4}|</\w{1,40}>|://")  # these would run into the name beside them
# A duration or size, too short to be a commit, a memory address, a timestamp.
_FIGURE = re.compile(r"[\d.]{1,6}[a-zA-Z]{1,2}|[\da-f]{5,6}|0x[\da-f]{9,}|[\d-]{10}T\d\d")


@dataclass(frozen=True, eq=False)
class Source:
    """One text that names came from."""

    place: str
    """The file that it shows or changes, or else what produced it."""
    kind: SourceKind
    text: str
    """Its real lines. Empty if they are not worth seeing again, as those of a call that failed."""
    id: str
    weight: float
    names: list[str]
    keys: NDArray[np.int64]
    """The names' hashes, which let NumPy add mentions up. They differ between processes, so never order anything."""


def sources_of(step: Step) -> tuple[Source, ...]:
    return step.derived(_with_names)


def _with_names(step: Step) -> tuple[Source, ...]:
    return tuple(source for source in _sources(step) if source.names)


def _sources(step: Step) -> Iterator[Source]:
    for message in step.messages:
        if message.role != "system":
            yield from (_source("", "prose", "", block, SAID) for block in message.prose)
    for use in step.uses:
        action = use.action
        if action.kind == "recall" or use.part_in_dialogue == "answer":
            continue
        files = {each.path for each in action.shown} | {each.path for each in action.changes}
        place = files.pop() if len(files) == 1 else call_of(use, LABEL_CHARS)
        written = "\n".join(change.new or "" for change in action.changes)
        worked = "" if action.failed or action.running else action.command or ""
        kind: SourceKind = "file" if action.changes else "command"
        yield _source(place, kind, written or worked, use.call.block, USED, known=use.call.arguments)
        shown = "\n".join(line for text in action.shown for line in text.lines)
        kind = "file" if shown else "search" if action.kind == "search" or action.quotes_files else "output"
        kind = "record" if action.kind == "other" and not (action.exercises or action.exit_code is not None) else kind
        for block in use.result.blocks if use.result else ():
            text = shown or ("" if action.failed and kind == "record" else use.output.body)
            yield _source(place, kind, text, block, IN_FILE if shown else IN_OUTPUT, FOCUS)


def _source(
    place: str, kind: SourceKind, lines: str, block: Block, weight: float, focus: float = 0, known: Container[str] = ()
) -> Source:
    text = block.text[:SCANNED_CHARS]
    if "\\" in text or "</" in text or "://" in text:
        text = _MARKUP.sub(" ", text)
    names = list(filterfalse(_FIGURE.fullmatch, names_in(text)))
    names = [name for name in names if name not in known] if known else names
    keys = np.fromiter(map(hash, names), np.int64, len(names))
    weight += focus / max(len(names), 1) ** 0.5
    if kind == "output":
        weight *= min(1, LONG_OUTPUT_CHARS / max(len(block.text), 1))
    return Source(place, kind, lines[:SCANNED_CHARS], block.id, weight, names, keys)
