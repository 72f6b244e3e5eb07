"""The parts of a conversation that belong to one store, and are made again when the store changes."""

from collections.abc import Iterator
from contextlib import contextmanager

from contextkit.conversation import notes
from contextkit.conversation.history import History
from contextkit.conversation.limits import WindowLimits
from contextkit.conversation.records import TurnRecords
from contextkit.conversation.search import Search
from contextkit.conversation.settings import Settings
from contextkit.conversation.steering import Marks
from contextkit.conversation.tools import Toolbox
from contextkit.history.memo import Memo
from contextkit.memory import Memory
from contextkit.store import Store
from contextkit.store.files import Files
from contextkit.wire.renderer import Renderer


class Bound:
    def __init__(self, settings: Settings, store: Store, failure: str | None, before: "Bound | None") -> None:
        """What this process has been told or has learned is taken over from `before`."""
        if settings.redact:
            settings.redact.follow(store)
        self.history = history = History(store, settings, failure)
        self.records = TurnRecords(history)
        self.summariser = None if settings.summarizer is None else notes.summariser_for(settings, history)
        self.memory = Memory(
            *(settings.policy, settings.root, settings.namespace, store, settings.count),
            sources=settings.sources,
            ask=self.summariser.ask if self.summariser else None,
            project_files=settings.project_files,
            owner=lambda: history.conversation if history.name is None else history.name,
        )
        self.marks = Marks(history, settings)
        self.limits = WindowLimits(history, settings.window, settings.policy.budget)
        if before:
            self.take_over(before)
        self.search = Search(history, self.memory, settings.policy)
        self.tools = Toolbox(settings, history, self.marks, self.search, self.memory)
        self.renderer = Renderer(settings.format, settings.count)
        self.memo = Memo()
        folder = f"{settings.policy.offload.store.rstrip('/')}/{store.namespace}"
        self.artifact_folder = folder if isinstance(store.blobs, Files) else None

    @contextmanager
    def doing_without_store(self, failure: str | None) -> Iterator[None]:
        before, self.history.failure = self.history.failure, failure
        try:
            yield
        finally:
            self.history.failure = before

    def look_ahead(self, keys: list[str]) -> None:
        """The reads of a turn whose branch will have these keys. They can then go in one round trip."""
        history = self.history
        self.records.look_ahead(keys)
        history.store.log.marks(history.conversation)
        if not len(history.branch):
            history.store.log.conversation(history.conversation)
        if any(message.role == "user" and message.prose for message in history.caller.messages[-1:]):
            self.search.expect()

    def take_over(self, other: "Bound") -> None:
        self.history.take_over(other.history)
        self.marks.take_over(other.marks)
        self.limits.take_over(other.limits)
