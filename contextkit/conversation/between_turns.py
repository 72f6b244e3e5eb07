"""What may be asked of a conversation between its turns, by the model's calls, by the host, and by a wrapper."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from contextkit.conversation import effects, telemetry
from contextkit.conversation.arrival import Request
from contextkit.conversation.binding import Binding
from contextkit.conversation.finder import Finder
from contextkit.conversation.identity import Identity
from contextkit.conversation.sent import LastSent
from contextkit.conversation.settings import Settings
from contextkit.conversation.tools import NOT_SAVED, UNAVAILABLE, LastRequest
from contextkit.errors import InputError, StoreError, UnknownIdError
from contextkit.history.messages import ID_DIGITS, Json, Message
from contextkit.history.tools import Reply, Tool
from contextkit.history.view import View
from contextkit.retrieval.documents import Document
from contextkit.store import NewerFormatError, Store
from contextkit.wire.api import StableEnds
from contextkit.wire.preamble import Preamble, leading_of, read_preamble


class BetweenTurns(Binding):
    """Holds what the last turn left behind. `Conversation` adds the turn itself."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.last_sent = LastSent()
        self._is_unfinished = False
        self._preamble: Preamble | None = None
        self._shown: Sequence[Message] = ()
        self._view, self._last = View(), LastRequest()

    def subject(self) -> telemetry.Subject:
        name = self.settings.conversation
        if name is None and self._is_bound and len(self._bound.history.branch):
            name = self._bound.history.conversation[:ID_DIGITS]
        return telemetry.Subject(self.settings.namespace, name or "")

    def tools(self) -> dict[str, Tool]:
        """By their usual name, each under the name that the model sees."""
        if not self.settings.policy.enabled:
            return {}
        with self._lock:
            self._connect(create=False)
            ours = self._preamble.ours if self._preamble else {tool.name: tool for tool in self._bound.tools.offered}
            return ours | self.finder.shelf.ours if self.finder else ours

    @property
    def finder(self) -> Finder | None:
        """For the last request, if its tools were shelved."""
        return self._last.finder

    def call(self, name: str, arguments: Request | str | None, history: Sequence[Json] | None = None) -> Reply:
        """`history` is what the model had been given, for a run that resumes at its calls in another process."""
        with self._lock, telemetry.about(self.subject):
            usual = next((usual for usual, tool in self.tools().items() if tool.name == name), None)
            if usual is None:
                raise InputError(f"{name!r} is not a tool of contextkit's. Check with context.owns(name) first.")
            if usual == "recall":
                telemetry.record_recall("asked")
            try:
                self._connect_to_read()
                if usual == "recall":  # it searches the history in hand, and gives ids for what it finds
                    self._catch_up_if_behind()
                with self._bound.history.store.database.reading():
                    return self._called(usual, arguments, history)
            except NewerFormatError:
                raise
            except StoreError as error:
                effects.report_unwritable(error)
                if usual == "recall":
                    return Reply(UNAVAILABLE)
                if usual in ("remember", "retract"):  # the store that stands in would take them, and lose them
                    return Reply(NOT_SAVED)
                with self._bound.doing_without_store(str(error)):
                    return self._called(usual, arguments, history)

    def _called(self, name: str, arguments: Request | str | None, history: Sequence[Json] | None) -> Reply:
        self._bound.search.expect()
        self._drop_if_removed()
        if history is not None:
            opening = len(leading_of(history))
            self._bound.history.extend(list(history[opening:]), (), opening)
            self._bound.marks.steering()
        return self._bound.tools.run(name, arguments, self._last)

    def read(self, id: str) -> str | bytes:
        with self._lock:
            self._connect_to_read(create=False)
            try:
                content = self._bound.tools.read(id).content
                return self.settings.redacted(content) if isinstance(content, str) else content
            except UnknownIdError:
                if (remembered := self._bound.memory.read(id)) is None:
                    raise
                return remembered

    def documents(self) -> list[Document]:
        """What `recall` searches."""
        with self._lock:
            self._connect(create=False)
            self._drop_if_removed()
            return self._bound.search.all_documents()

    def retract(self, id: str, reason: str) -> None:
        with self._lock:
            self._connect()
            self._drop_if_removed()
            try:
                self._bound.tools.retract(id, reason)
            except UnknownIdError:
                if self._failure:
                    raise StoreError(self._failure) from None
                raise

    def mark(self, kind: str, name: str, text: str) -> None:
        with self._lock:
            self._connect()
            self._drop_if_removed()
            try:
                self._bound.marks.keep(kind, name, text)
            finally:
                if self._bound.marks.are_overdue:
                    self._catch_up_later()

    @property
    def has_unsaved_marks(self) -> bool:
        return self._is_bound and self._bound.marks.are_unsaved

    @property
    def identity(self) -> Identity | None:
        """None until the store has this conversation."""
        return self._bound.history.identity if self._is_bound and self._bound.history.identity.is_known else None

    def identify(self, request: Request) -> str:
        """The id of the conversation that this request belongs to. Only before a first turn. Nothing is written."""
        settings = self.settings
        with self._lock:
            self._connect(create=False)
            if self._failure:
                raise StoreError(self._failure)
            self._preamble = read_preamble(request, settings.format, self._bound.tools.offered, settings.count, None)
            history, offset = self._bound.history, len(self._preamble.leading)
            history.receive(settings.format.history(request)[offset:], offset, self._preamble.text)
            return history.conversation

    def awaits(self, request: Request, *, is_amended: bool) -> bool:
        """Whether the last turn here was not recorded, was rejected or is amended, under this request's system text."""
        with self._lock:
            last, settings = self._preamble, self.settings
            now = read_preamble(request, settings.format, self._bound.tools.offered, settings.count, last)
            return (self._is_unfinished or is_amended) and last is not None and now.text == last.text

    def continues(self, history: list[Any], *, amending: bool = False) -> bool:
        """Whether this history extends the last one assembled here, or does so after `amending` its last message."""
        with self._lock:
            if self._preamble is None:
                return False
            caller, natives = self._bound.history.caller, history[len(self._preamble.leading) :]
            return caller.amended_by(natives) if amending else caller.continued_by(natives)

    def stable_ends(self) -> StableEnds:
        """Of the last request."""
        with self._lock:
            ends = self._bound.renderer.before_working_set(self._shown, self._view)
            offset = self._bound.history.system_messages
            return StableEnds("".join(self._view.lasting[-1:]), [offset + at for at in ends])

    def remember_reply(self, visible: Sequence[Json], actual: Sequence[Json]) -> None:
        """When the caller sends `visible` as the reply to its last request, the model is shown `actual`."""
        with self._lock, telemetry.about(self.subject):
            try:
                self._connect()
                if self._bound.history.caller.messages:  # or the request was erased while it was being answered
                    self._bound.history.remember_reply(visible, actual, self._bound.records.last)
            except StoreError as error:  # the reply is in hand, and is worth more than the record of how it came about
                effects.report_unwritable(error)

    def _forget(self) -> None:
        preamble = self._preamble
        super()._forget()
        self._shown, self._view, self._last = (), View(), replace(self._last, shown=())
        self._preamble = preamble  # the preamble names our tools
        self.last_sent.assembled = self.last_sent.answered = None

    def _bind(self, store: Store, failure: str | None) -> None:
        super()._bind(store, failure)
        self._preamble = None
