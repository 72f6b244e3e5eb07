"""The turns that a branch has had, and the view that each was given."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from contextkit.conversation.history import History
from contextkit.conversation.telemetry import Subject
from contextkit.errors import StoreError
from contextkit.history.events import Event
from contextkit.history.messages import Json
from contextkit.history.records import TurnRecord
from contextkit.history.view import View
from contextkit.planning.draft import Draft
from contextkit.store import Store
from contextkit.store.revisions import Revision

FIRST_LOOK_NODES = 16


@dataclass(frozen=True)
class Setup:
    """What a view was made for. Only a view made for the very same is given again without planning."""

    policy: str
    preamble: str
    """The system text and the tools."""
    frame: str
    """The model and its window."""
    marks: int

    def __str__(self) -> str:
        return f"{self.line}{self.marks}"

    @property
    def line(self) -> str:
        """What stays the same from turn to turn, however the host steers."""
        return f"{self.policy}:{self.preamble}:{self.frame}:"

    def has_preamble_of(self, record: TurnRecord) -> bool:
        return record.setup.split(":")[1] == self.preamble


class StoredView(NamedTuple):
    revision: Revision
    view: View


class TurnRecords:
    def __init__(self, history: History) -> None:
        self._history, self._store = history, history.store
        self.last: TurnRecord | None = None
        """The last one that this process gave."""
        self._held = self._of_last = StoredView(Revision(), View())
        self._before_last = ""
        """The node before that turn's."""

    def gave(self, record: TurnRecord) -> None:
        """It is the turn of the branch as it now is."""
        self.last, self._of_last = record, self._stored_view(record)
        self._before_last = self._history.branch.chain.keys[record.depth - 1]

    def latest(self, setup: Setup) -> TurnRecord | None:
        """The turn of this very history if there is one, or else the one to continue from."""
        branch, last = self._history.branch, self.last
        if self._history.failure:
            return self._last_if_continued()
        if not len(branch):
            return self._best_within(0, 1, setup)
        if node := self._history.amended:
            amended = (
                last
                if last and last.node == node.id
                else _best(records_at(self._store, {node.id: node.depth}), setup, "")
            )
            if amended and self.view_of(amended).start < node.depth:
                return self._best_within(len(branch), len(branch) + 1, setup) or replace(amended, depth=node.depth - 1)
        start, stop = self._first_look(branch.chain.keys), len(branch) + 1
        while stop > 1:
            if record := self._best_within(max(start, 1), stop, setup):
                return record
            start, stop = start - 8 * (stop - start), start
        return None

    def _last_if_continued(self) -> TurnRecord | None:
        """A host may have changed that turn's last message, as one does that drops its reminder."""
        branch, last = self._history.branch, self.last
        if last is None or branch.holds(last.node, last.depth):
            return last
        is_amended = branch.holds(self._before_last, last.depth - 1) and self.view_of(last).start < last.depth
        return replace(last, depth=last.depth - 1) if is_amended else None

    def look_ahead(self, keys: list[str]) -> None:
        """The first read that `latest` makes, if these prove to be the branch's keys."""
        self._store.log.answers(keys[max(self._first_look(keys), 1) :])

    def _first_look(self, keys: list[str]) -> int:
        last = self.last
        is_on_branch = last and keys[last.depth : last.depth + 1] == [last.node]
        return last.depth if last and is_on_branch else len(keys) - 1 - FIRST_LOOK_NODES

    def expect_view(self, record: TurnRecord) -> None:
        if self._held.revision.key != record.view:
            self._store.expect(lambda: self._store.views.get(self._history.conversation, record.view))

    def view_of(self, record: TurnRecord) -> View:
        """The same object for as long as it is unchanged, so that nothing need be compared or laid out again."""
        return self._stored_view(record).view

    def _stored_view(self, record: TurnRecord) -> StoredView:
        if self._held.revision.key != record.view == self._of_last.revision.key:  # a newer one could not be recorded
            self._held = self._of_last
        if self._held.revision.key != record.view:
            self._held = load_view(self._store, self._history.conversation, record.view)
        return self._held

    def add(self, setup: Setup, draft: Draft, at: float, base: TurnRecord | None) -> TurnRecord:
        """Within the caller's transaction, which fails if another worker has recorded this turn first."""
        history = self._history
        if not (base and self.view_of(base) is draft.view):
            before = self._stored_view(base).revision if base else Revision()
            revision = self._store.views.add(history.conversation, _dump_view(draft.view), before)
            self._held = StoredView(revision, draft.view)
        place = history.branch.head, str(setup), self._held.revision.key
        events = _dump_events(draft.events, draft.view)
        record = TurnRecord(*place, at, draft.tokens, events, None, history.system_messages)
        self._store.log.record(history.conversation, record)
        return replace(record, depth=len(history.branch))

    def _best_within(self, start: int, stop: int, setup: Setup) -> TurnRecord | None:
        branch = self._history.branch
        depths = {branch.chain.keys[depth]: depth for depth in range(start, stop)}
        return _best(records_at(self._store, depths), setup, branch.head)


def records_at(store: Store, depths: dict[str, int]) -> list[TurnRecord]:
    """The turns that ended at these nodes, shallowest first."""
    records = (replace(record, depth=depths[record.node]) for record in store.log.answers(depths))
    return sorted(records, key=lambda record: record.depth)


def _best(records: list[TurnRecord], setup: Setup, head: str) -> TurnRecord | None:
    """One history may be run under several setups side by side; each then follows its own line of turns."""
    exact = next((each for each in records if each.node == head and each.setup == str(setup)), None)
    newest_first = [each for each in reversed(records) if each.node != head or each.setup.startswith(setup.policy)]
    before_head = next((each.node for each in newest_first if each.node != head), None)
    own = (each for each in newest_first if each.node in (head, before_head) and each.setup.startswith(setup.line))
    return exact or next(own, None) or next(iter(newest_first), None)


def _dump_view(view: View) -> str:
    fields = view.model_dump(exclude_defaults=True)
    return json.dumps({"record": []} | fields | {"thoughtless": sorted(view.thoughtless)})


def load_view(store: Store, conversation: str, key: str) -> StoredView:
    if (revision := store.views.get(conversation, key)) is None:
        raise StoreError("A recorded view of this conversation is missing from the store. Use contextkit erase on it.")
    fields = json.loads(revision.text)
    if "record" not in fields:  # format 1, whose brief opens with the standing text
        fields["brief"] = fields.get("brief", "").removeprefix(fields.get("standing", "")).removeprefix("\n\n")
    return StoredView(revision, View.model_validate(fields))


def _dump_events(events: tuple[Event, ...], view: View) -> str:
    """A compaction's detail is what it wrote, which the view holds. So the segments that it quotes stand for it."""

    def dumped(event: Event) -> Json:
        fields = {key: value for key, value in vars(event).items() if key not in Subject._fields}
        quoted = [at for at, segment in enumerate(view.record) if segment.text in event.detail]
        detail = quoted if event.detail and event.detail == view.written(quoted) else event.detail
        return fields | {"messages": [event.messages.start, event.messages.stop], "detail": detail}

    return json.dumps(list(map(dumped, events)))


def load_events(text: str, view: Callable[[], View]) -> tuple[Event, ...]:
    """`view` gives that of the same turn."""

    def loaded(fields: Json) -> Event:
        if isinstance(fields["detail"], list):
            fields["detail"] = view().written(fields["detail"])
        return Event(**{**fields, "ids": tuple(fields["ids"]), "messages": range(*fields["messages"])})

    return tuple(map(loaded, json.loads(text)))
