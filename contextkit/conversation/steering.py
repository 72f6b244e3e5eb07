"""Records steering, and reads it back.

A mark holds for the branch on which it was made, with two exceptions. No edit or rewind makes a retracted text true
again, so a retraction holds on every branch. And a host may pin to a named conversation without knowing where that
stands. Such a pin is placed at the root, which is on every branch.
"""

import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache

from contextkit.conversation.effects import report_unwritable
from contextkit.conversation.history import History, root_of
from contextkit.conversation.pin_dates import PinDates
from contextkit.conversation.settings import Settings
from contextkit.errors import StoreError
from contextkit.history.records import Mark, Steering
from contextkit.wire.formats import FORMATS

LASTING = ("pin", "rejected", "tools_refused")
WORDED = ("pin", "retract", "compact")

_UNNAMED = re.compile(r"[0-9a-f]{64}")


class Marks:
    def __init__(self, history: History, settings: Settings) -> None:
        self._history, self._settings = history, settings
        self._redact = history.redact and lru_cache(maxsize=1024)(history.redact)
        self._recorded: list[Mark] = []
        self._counted = "", 0  # how many this store has held, and for which conversation
        self._waiting: list[Mark] = []  # made before the first request, or while the store was failing
        self._unread: list[Mark] = []  # made since the last request
        self._traced: frozenset[str] = frozenset()  # the retractions that have been looked for under other ids
        self._dates = PinDates()

    def take_over(self, other: "Marks") -> None:
        """Pins and retractions hold through an outage, and those made during it are saved after it."""
        self._recorded, self._waiting = other._recorded, list(other._waiting)
        self._dates = deepcopy(other._dates)

    def unsave(self) -> None:
        """The store has lost what it recorded. What still holds waits to be saved again."""
        self._waiting[:0] = [mark for mark in self._on_branch().values() if mark.kind in (*LASTING, "retract")]

    def refresh(self) -> None:
        """After a clean-up, what still holds then waits to be saved again. After an erasure it is gone."""
        self._stored()

    def forget(self) -> None:
        self._recorded, self._waiting, self._unread = [], [], []
        self._dates = PinDates()

    def add(self, kind: str, name: str, text: str) -> None:
        node = self._history.conversation if self._belongs_at_root(kind) else ""
        self._waiting.append(mark := self._redacted(Mark(node, 0, kind, name, text)))
        self._unread.append(mark)
        if kind == "pin":
            self._dates.made(mark.name, self._settings.clock())

    def _belongs_at_root(self, kind: str) -> bool:
        if self._history.name is None or kind not in ("pin", "retract"):
            return False
        if kind == "pin" and not self._settings.is_steered_by_name and not self._history.failure:
            with suppress(StoreError):  # saving the pin meets the same failure
                return not self._history.is_latest()
        return True

    @property
    def are_unsaved(self) -> bool:
        return bool(self._waiting)

    @property
    def are_overdue(self) -> bool:
        """Some wait for the store, and not for a first request."""
        return any(map(self._has_place, self._waiting))

    @property
    def waiting_pins(self) -> list[Mark]:
        return [mark for mark in self._waiting if mark.kind == "pin"]

    @property
    def retractions(self) -> dict[str, str]:
        """The reason for each, by id."""
        return {mark.name: mark.text for mark in (*self._recorded, *self._waiting) if mark.kind == "retract"}

    def keep(self, kind: str, name: str, text: str) -> None:
        """If the store fails, the mark holds in this process, and is saved with the next turn that can be."""
        self.add(kind, name, text)
        try:
            if self._history.failure:
                raise StoreError(self._history.failure)
            self.save()
        except StoreError as error:
            self._dates.delayed()
            if kind == "pin" and self._settings.policy.on_failure == "raise":
                raise
            report_unwritable(error)

    def save(self) -> None:
        if self._waiting and not self._history.failure:
            self.write()
            self.written()

    def write(self) -> None:
        """Within the caller's transaction, if there is one. Call `written` once that has succeeded."""
        if not self.are_overdue:
            return
        history, log = self._history, self._history.store.log
        new = list(filter(self._has_place, self._unsaved(self._stored())))
        copies = self._for_other_formats([mark for mark in self._waiting if _is_at_root(mark)])
        dated = self._dates.due(filter(self._has_place, self._waiting), history)  # even if their text is as it was
        if new or copies or dated:
            with history.store.transaction(durable=True):
                if history.name is not None and (dated or any(map(_is_at_root, new))):  # for gc to find
                    log.announce(history.conversation, history.name, history.format.name, self._settings.clock())
                for mark in new:
                    log.add_mark(history.conversation, mark)
                for mark in copies:
                    log.add_mark(mark.node, mark)
                self._dates.write(dated, history)

    def _for_other_formats(self, marks: list[Mark]) -> list[Mark]:
        """A name has a log for each format, and whoever steers it from afar may not know which is in use."""
        history, log, copies = self._history, self._history.store.log, []
        roots = {root_of(history.store.namespace, format, history.name) for format in FORMATS} if marks else set()
        for root in filter(log.conversation, roots - {history.conversation}):
            held = log.marks(root)
            for mark in (replace(mark, node=root) for mark in marks):
                if _is_news(mark, held):
                    held.append(mark)
                    copies.append(mark)
        return copies

    def written(self) -> None:
        if self._waiting:
            self._dates.forget(mark.name for mark in self._waiting if mark.kind == "pin" and self._has_place(mark))
            self._recorded = [*self._recorded, *filter(self._has_place, self._unsaved(self._on_branch()))]
            self._waiting = [mark for mark in self._waiting if not self._has_place(mark)]
            self._counted = self._history.conversation, len(self._recorded)

    def _has_place(self, mark: Mark) -> bool:
        """Any other waits for the first request."""
        return len(self._history.branch) > 0 or (self._history.name is not None and _is_at_root(mark))

    def steering(self) -> Steering:
        """What holds now. The branch hides what was retracted from here on."""
        stored = self._stored()
        self._waiting[:0] = filter(self._moves_along, self._history.take_inherited_marks())
        self._retract_under_new_ids()
        self._unread = []
        marks = {**stored, **dict(enumerate(self._unsaved(stored), len(self._recorded)))}
        retracted = frozenset(mark.name for mark in marks.values() if mark.kind == "retract")
        self._history.branch.retract(retracted)
        return Steering(marks, _pins(marks), retracted)

    def _retract_under_new_ids(self) -> None:
        """A change of redaction must not bring a retracted text back."""
        reasons = self.retractions
        if reasons.keys() - self._traced and len(self._history.branch) and not self._history.failure:
            for old, new in self._history.renamed(frozenset(reasons)).items():
                if new not in reasons:
                    self.add("retract", new, reasons[old])
            self._traced = frozenset(reasons)

    def _moves_along(self, mark: Mark) -> bool:
        if not mark.node:  # handed to a new conversation
            return True
        if mark.kind == "pin":  # unless it has since been replaced from afar
            return not any(map(_is_at_root, _namesakes(mark, self._recorded)[-1:]))
        return mark.kind != "retract" and (mark.kind in LASTING or _unplaced(mark) in self._unread)

    def _stored(self) -> dict[int, Mark]:
        if not self._history.failure:
            log, conversation = self._history.store.log, self._history.conversation
            marks = log.marks(conversation)
            # Marks are only ever added, unless the whole conversation is removed.
            if self._counted[0] == conversation and len(marks) < self._counted[1] and not log.was_erased(conversation):
                self.unsave()
            self._recorded, self._counted = list(map(self._redacted, marks)), (conversation, len(marks))
            if overtaken := self._dates.overtaken(self._history):
                self._waiting = [each for each in self._waiting if each.kind != "pin" or each.name not in overtaken]
        return self._on_branch()

    def _redacted(self, mark: Mark) -> Mark:
        """Also when one is read back, since it may be older than a pattern."""
        if not self._redact or mark.kind not in WORDED:
            return mark
        is_named = mark.kind == "pin" and not _UNNAMED.fullmatch(mark.name)
        return replace(mark, name=self._redact(mark.name) if is_named else mark.name, text=self._redact(mark.text))

    def _on_branch(self) -> dict[int, Mark]:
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
                differs = pins.get(mark.name, "") != mark.text
                if not (_is_news(mark, [*self._recorded, *new]) if _is_at_root(mark) else differs):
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


def _is_at_root(mark: Mark) -> bool:
    return bool(mark.node) and mark.depth == 0


def _namesakes(mark: Mark, marks: list[Mark]) -> list[Mark]:
    return [each for each in marks if (each.kind, each.name) == (mark.kind, mark.name)]


def _is_news(mark: Mark, held: list[Mark]) -> bool:
    """Whether a mark at the root would change what holds on some branch."""
    earlier = _namesakes(mark, held)
    return earlier[-1] != mark if earlier else mark.kind == "retract" or bool(mark.text)


def _unplaced(mark: Mark) -> Mark:
    return replace(mark, node="", depth=0)
