"""Which store a conversation is bound to, and letting go of what that store no longer has.

Clean-up or erasure may remove a conversation while a process still holds it. Its next request then stores it anew.
"""

from abc import ABC, abstractmethod

from contextkit.conversation import effects
from contextkit.conversation.bound import Bound
from contextkit.conversation.courier import keep_trying
from contextkit.conversation.erasure import Eraser
from contextkit.conversation.settings import Settings
from contextkit.errors import StoreError
from contextkit.forking import Lock
from contextkit.history.events import Event
from contextkit.history.records import TurnRecord
from contextkit.store import NewerFormatError, Store, memory_store, open_store
from contextkit.store.opening import Backend, shared_url


class Binding(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lock = Lock()
        self._is_bound = self._is_behind = False
        self._failure: str | None = None
        """Why the real store cannot be used. One in memory then stands in, and nothing may cite it."""

    def _connect(self, *, create: bool = True, check: bool = False) -> None:
        """The store is opened when first needed, and tried again on every call for as long as it fails."""
        settings = self.settings
        if self._is_bound and not self._failure:
            database = self._bound.history.store.database
            if not (check and database.was_removed()):  # as by an agent's `git clean -x`
                return
            self._failure = f"{database.name} was removed. The conversation is stored again from its history."
            self._bound.marks.unsave()
            effects.report([Event("warning", "store_removed", detail=self._failure)])
        try:
            store = settings.store or open_store(settings.policy, settings.root, settings.namespace, create=create)
            self._bind(store, None)
        except NewerFormatError:
            raise
        except StoreError as error:
            if not self._is_bound:
                self._bind(memory_store(settings.namespace), str(error))
            self._failure = str(error)

    def _connect_to_read(self, *, create: bool = True) -> None:
        """A local store that cannot be made is empty. Of a shared one that cannot be reached, nothing is known."""
        self._connect(create=create)
        if self._failure and self._is_shared:
            raise StoreError(self._failure)

    @property
    def _is_shared(self) -> bool:
        return self.settings.store is None and bool(shared_url(self.settings.policy))

    def _catch_up_later(self) -> None:
        """The next turn would do it, but there may be none, or another worker may get it."""
        if self._is_shared:
            self._is_behind = True
            keep_trying(self._catch_up_if_behind)

    def _catch_up_if_behind(self) -> None:
        with self._lock:
            if self._is_behind:
                self._catch_up()
                self._is_behind = False

    @abstractmethod
    def _catch_up(self) -> None:
        """Store what the store has missed, or raise StoreError."""

    def erase(self) -> None:
        with self._lock:
            self._connect()
            if self._failure:
                raise StoreError(self._failure)
            history, store = self._bound.history, self._bound.history.store
            backend = Backend(store.database, store.blobs).for_upkeep()
            eraser = Eraser(self.settings.policy, self.settings.root, backend, store.namespace)
            eraser.conversation(history.conversation if history.name is None else history.name)
            self._bound.marks.forget()
            self._forget()

    def _drop_if_removed(self, base: TurnRecord | None = None) -> bool:
        """`base` is the turn to look for if this process has given none."""
        history, turn = self._bound.history, self._bound.records.last or base
        try:
            if self._failure or history.failure or turn is None or history.store.log.holds(turn):
                return False
            self._bound.marks.refresh()
        except StoreError:  # whatever comes next meets the same failure
            return False
        self._forget()
        return True

    def _forget(self) -> None:
        self._bind(self._bound.history.store, None)

    def _bind(self, store: Store, failure: str | None) -> None:
        self._bound: Bound = Bound(self.settings, store, failure, self._bound if self._is_bound else None)
        self._is_bound, self._failure = True, failure
