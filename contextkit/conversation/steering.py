"""Records steering, and reads it back.

A mark holds for the branch on which it was made. But no edit or rewind makes a retracted text true again, and a worker
may pin to a named conversation without knowing where that stands. These two hold on every branch.
"""

import re
from collections.abc import Callable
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
    def __init__(self, history: History, clock: Callable[[], float], *, offline: bool) -> None:
        self._clock = clock
        self._everywhere = ("retract",) if history.name is None else ("retract", "pin")
        self._history, self._offline = history, offline
        self._redact = history.redact and lru_cache(maxsize=1024)(history.redact)
        self._recorded: list[Mark] = []
        self._counted = "", 0  # how many this store has held, and for which conversation
        self._waiting: list[Mark] = []  # made before the first request, or while the store was failing
        self._unread: list[Mark] = []  # made since the last request

    def take_over(self, other: "Marks") -> None:
        """Pins and retractions hold through an outage, and those made during it are saved after it."""
        self._recorded, self._waiting = other._recorded, list(other._waiting)

    def unsave(self) -> None:
        """The store has lost what it recorded. What still holds waits to be saved again."""
        self._waiting[:0] = [mark for mark in self._on_branch().values() if mark.kind in (*LASTING, "retract")]

    def refresh(self) -> None:
        """After a clean-up, what still holds then waits to be saved again. After an erasure it is gone."""
        self._stored()

    def forget(self) -> None:
        self._recorded, self._waiting, self._unread = [], [], []

    def add(self, kind: str, name: str, text: str) -> None:
        self._waiting.append(mark := self._redacted(Mark("", 0, kind, name, text)))
        self._unread.append(mark)

    @property
    def are_unsaved(self) -> bool:
        return bool(self._waiting)

    @property
    def waiting_pins(self) -> list[Mark]:
        return [mark for mark in self._waiting if mark.kind == "pin"]

    @property
    def retractions(self) -> dict[str, str]:
        """The reason for each, by id."""
        return {mark.name: mark.text for mark in (*self._recorded, *self._waiting) if mark.kind == "retract"}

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
        history = self._history
        if any(map(self._has_place, self._waiting)) and (
            new := list(filter(self._has_place, self._unsaved(self._stored())))
        ):
            with history.store.transaction(durable=True):
                if history.name is not None and any(mark.kind in self._everywhere for mark in new):  # for gc to find
                    history.store.log.announce(history.conversation, history.name, history.format.name, self._clock())
                for mark in new:
                    history.store.log.add_mark(history.conversation, mark)

    def written(self) -> None:
        if self._waiting:
            self._recorded = [*self._recorded, *filter(self._has_place, self._unsaved(self._on_branch()))]
            self._waiting = [mark for mark in self._waiting if not self._has_place(mark)]
            self._counted = self._history.conversation, len(self._recorded)

    def _has_place(self, mark: Mark) -> bool:
        """Any other waits for the first request."""
        return len(self._history.branch) > 0 or (self._history.name is not None and mark.kind in self._everywhere)

    def steering(self) -> Steering:
        """What holds now. The branch hides what was retracted from here on."""
        inherited = self._history.take_inherited_marks()
        self._waiting[:0] = filter(self._moves_along, inherited)
        self._unread = []
        stored = self._stored()
        marks = {**stored, **dict(enumerate(self._unsaved(stored), len(self._recorded)))}
        retracted = frozenset(mark.name for mark in marks.values() if mark.kind == "retract")
        self._history.branch.retract(retracted)
        return Steering(marks, _pins(marks), retracted)

    def _moves_along(self, mark: Mark) -> bool:
        if not mark.node:  # handed to a new conversation
            return True
        return mark.kind not in self._everywhere and (mark.kind in LASTING or _unplaced(mark) in self._unread)

    def _stored(self) -> dict[int, Mark]:
        if not self._offline:
            log, conversation = self._history.store.log, self._history.conversation
            marks = log.marks(conversation)
            # Marks are only ever added, unless the whole conversation is removed.
            if self._counted[0] == conversation and len(marks) < self._counted[1] and not log.was_erased(conversation):
                self.unsave()
            self._recorded, self._counted = list(map(self._redacted, marks)), (conversation, len(marks))
        return self._on_branch()

    def _redacted(self, mark: Mark) -> Mark:
        """Also when one is read back, since it may be older than a pattern."""
        if not self._redact or mark.kind not in WORDED:
            return mark
        is_named = mark.kind == "pin" and not _UNNAMED.fullmatch(mark.name)
        return replace(mark, name=self._redact(mark.name) if is_named else mark.name, text=self._redact(mark.text))

    def _on_branch(self) -> dict[int, Mark]:
        marks, branch = enumerate(self._recorded), self._history.branch
        return {at: mark for at, mark in marks if mark.kind in self._everywhere or branch.holds(mark.node, mark.depth)}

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
            has_place = mark.node and branch.holds(mark.node, mark.depth)
            placed = mark if has_place else replace(mark, node=branch.head, depth=len(branch))
            if mark.kind == "pin" or placed not in (*stored.values(), *new):
                new.append(placed)
        return new


def _pins(marks: dict[int, Mark]) -> dict[str, str]:
    """A later pin replaces one of the same name, and an empty one removes it."""
    latest = {mark.name: mark.text for mark in marks.values() if mark.kind == "pin"}
    return {name: text for name, text in latest.items() if text}


def _unplaced(mark: Mark) -> Mark:
    return replace(mark, node="", depth=0)
