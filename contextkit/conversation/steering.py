"""Records steering against the branch, and reads it back."""

import re
from dataclasses import replace
from functools import lru_cache

from contextkit.conversation.effects import report_unwritable
from contextkit.conversation.history import History
from contextkit.errors import StoreError
from contextkit.history.records import Mark, Steering

LASTING = ("pin", "rejected", "tools_refused")
WORDED = ("pin", "retract", "compact")

_UNNAMED = re.compile(r"[0-9a-f]{64}")


class Marks:
    def __init__(self, history: History, *, offline: bool) -> None:
        self._history, self._offline = history, offline
        self._redact = history.redact and lru_cache(maxsize=1024)(history.redact)
        self._recorded: list[Mark] = []
        self._waiting: list[Mark] = []  # made before the first request, or while the store was failing
        self._unread: list[Mark] = []  # made since the last request

    def take_over(self, other: "Marks") -> None:
        """Pins and retractions hold through an outage, and those made during it are saved after it."""
        self._recorded, self._waiting = other._recorded, list(other._waiting)

    def unsave(self) -> None:
        """The store has lost what it recorded. What still holds waits to be saved again."""
        self._waiting[:0] = [mark for mark in self._on_branch().values() if mark.kind in (*LASTING, "retract")]

    def add(self, kind: str, name: str, text: str) -> None:
        self._waiting.append(mark := self._redacted(Mark("", 0, kind, name, text)))
        self._unread.append(mark)

    @property
    def are_unsaved(self) -> bool:
        return bool(self._waiting)

    @property
    def retracted(self) -> set[str]:
        return {mark.name for mark in (*self._recorded, *self._waiting) if mark.kind == "retract"}

    def keep(self, kind: str, name: str, text: str) -> None:
        self.add(kind, name, text)
        try:
            self.save()
        except StoreError as error:  # it holds in this process, and is saved with the next turn that can be
            report_unwritable(error)

    def save(self) -> None:
        if self._waiting and not self._offline:
            self.write()
            self.written()

    def write(self) -> None:
        """Within the caller's transaction, if there is one. Call `written` once that has succeeded."""
        if self._waiting and len(self._history.branch) and (new := self._unsaved(self._stored())):
            with self._history.store.transaction(durable=True):
                for mark in new:
                    self._history.store.log.add_mark(self._history.conversation, mark)

    def written(self) -> None:
        if self._waiting and len(self._history.branch):
            self._recorded = [*self._recorded, *self._unsaved(self._on_branch())]
            self._waiting = []

    def steering(self) -> Steering:
        """What holds now. The branch hides what was retracted from here on."""
        inherited = self._history.take_inherited_marks()
        self._waiting[:0] = [mark for mark in inherited if mark.kind in LASTING or _unplaced(mark) in self._unread]
        self._unread = []
        stored = self._stored()
        marks = {**stored, **dict(enumerate(self._unsaved(stored), len(self._recorded)))}
        retracted = frozenset(mark.name for mark in marks.values() if mark.kind == "retract")
        self._history.branch.retract(retracted)
        return Steering(marks, _pins(marks), retracted)

    def _stored(self) -> dict[int, Mark]:
        if not self._offline:
            self._recorded = list(map(self._redacted, self._history.store.log.marks(self._history.conversation)))
        return self._on_branch()

    def _redacted(self, mark: Mark) -> Mark:
        """Also when one is read back, since it may be older than a pattern."""
        if not self._redact or mark.kind not in WORDED:
            return mark
        is_named = mark.kind == "pin" and not _UNNAMED.fullmatch(mark.name)
        return replace(mark, name=self._redact(mark.name) if is_named else mark.name, text=self._redact(mark.text))

    def _on_branch(self) -> dict[int, Mark]:
        """A retraction holds for the whole conversation: no edit or rewind makes the text true again."""
        marks, branch = enumerate(self._recorded), self._history.branch
        return {at: mark for at, mark in marks if mark.kind == "retract" or branch.holds(mark.node, mark.depth)}

    def _unsaved(self, stored: dict[int, Mark]) -> list[Mark]:
        """A host that pins the same text after every restart has still pinned it once."""
        if not self._waiting:
            return []
        branch, pins = self._history.branch, _pins(stored)
        new: list[Mark] = []
        for mark in self._waiting:
            if mark.kind == "pin":
                if pins.get(mark.name, "") == mark.text:
                    continue
                pins[mark.name] = mark.text
            placed = Mark(branch.head, len(branch), mark.kind, mark.name, mark.text)
            if mark.kind == "pin" or placed not in (*stored.values(), *new):
                new.append(placed)
        return new


def _pins(marks: dict[int, Mark]) -> dict[str, str]:
    """A later pin replaces one of the same name, and an empty one removes it."""
    latest = {mark.name: mark.text for mark in marks.values() if mark.kind == "pin"}
    return {name: text for name, text in latest.items() if text}


def _unplaced(mark: Mark) -> Mark:
    return replace(mark, node="", depth=0)
