"""All the conversations that one wrapped client or proxy serves.

Any `Conversation` can go on from any other, through the store. Finding the one that served the last turn saves reading
the history again, and brings along what the host has told it since.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

from contextkit.caching import cached_property
from contextkit.context import Context, context_for
from contextkit.conversation.conversation import Conversation
from contextkit.conversation.failing_open import FailingOpen
from contextkit.conversation.settings import Settings
from contextkit.forking import Lock
from contextkit.history.messages import Json
from contextkit.wire import format_named

MAX_IDLE = 256
MAX_RETRIES = 3
"""How often a rejected request is assembled again."""

logger = logging.getLogger("contextkit")

Mark = tuple[str, tuple[str, ...]]
NO_REPLY: Mark = ("", ())


class Scope(NamedTuple):
    format: str
    namespace: str
    conversation: str | None
    window: int | None = None
    """In place of the settings' own. It may change with the model, in mid-conversation."""

    def opened(self, settings: Settings, **changes: Any) -> FailingOpen:
        changes |= {"window": self.window} if self.window else {}
        changes |= {"namespace": self.namespace, "conversation": self.conversation, "is_hosted": True}
        return FailingOpen(replace(settings, **changes))


@dataclass(eq=False)
class Lease:
    """A conversation, which serves one request at a time, and where it stands."""

    scope: Scope
    conversation: Conversation
    length: int = 0
    """Of the history last received."""
    reply: Mark | None = None
    """What the loop was answered, unless that request failed."""
    sent: Sequence[Json] = ()
    """The history last accepted by the provider."""
    reply_tokens: int | None = None
    """The last request's limit on its reply."""

    @cached_property
    def context(self) -> Context:
        return context_for(self.conversation)


def mark_of(format: str, history: Sequence[Json]) -> Mark:
    """The text and call ids of the model's last message, which survive however a loop copies it."""
    read = format_named(format).read
    messages = (read(native, len) for native in reversed(history))
    try:
        last = next((message for message in messages if message.role == "assistant"), None)
    except Exception:  # assembling the history meets the same fault, and deals with it
        last = None
    return (last.text.strip(), tuple(call.id for call in last.calls)) if last else NO_REPLY


class Pool:
    def __init__(self) -> None:
        self._idle: list[Lease] = []  # the most recently used last
        self._warned: set[str] = set()
        self.without_usage: set[str] = set()
        """The models whose server has refused `stream_options`."""
        self._lock = Lock()  # re-entered if the garbage collector releases the lease of an abandoned stream

    def lease(
        self, scope: Scope, history: list[Json], create: Callable[[Scope], Conversation], request: Json | None = None
    ) -> Lease:
        """`request` is the one that holds the history, if it is about to be assembled."""
        mark = mark_of(scope.format, history)
        leases = self.idle(scope)
        leases.sort(key=lambda lease: (lease.reply == mark, lease.length), reverse=True)
        following = (lease for lease in leases if _is_next(lease, history))
        suitable: Iterable[Lease] = chain(following, leases)
        fresh = None
        if scope.conversation is None:
            exact = list(following)
            answered_so = (lease for lease in leases if lease.reply == mark and lease.length < len(history))
            suitable = alike = exact or [
                each for each in answered_so if each.conversation.continues(history, amending=True)
            ]
            if request and _is_in_doubt(alike):
                fresh = create(scope)
                suitable = _its_own(alike, fresh, request, mark, is_amended=not exact)
        lease = next(filter(self._claim, suitable), None) or Lease(scope, fresh or create(scope))
        lease.length, lease.reply = len(history), None
        return lease

    def idle(self, scope: Scope) -> list[Lease]:
        """The most recently used first."""
        with self._lock:
            return [lease for lease in reversed(self._idle) if lease.scope == scope]

    def _claim(self, lease: Lease) -> bool:
        with self._lock:
            if is_idle := lease in self._idle:
                self._idle.remove(lease)
            return is_idle

    def release(self, lease: Lease) -> None:
        with self._lock:
            self._idle.append(lease)
            if len(self._idle) > MAX_IDLE:
                self._idle.remove(min(self._idle, key=lambda lease: lease.conversation.has_unsaved_marks))

    def warn_once(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                logger.warning(message)


def _is_in_doubt(alike: list[Lease]) -> bool:
    """A young conversation may have a twin, here or on another worker, that only the store knows from it."""
    identities = [lease.conversation.identity for lease in alike]
    return len({each and each.id for each in identities}) > 1 or any(
        each and not each.is_settled for each in identities
    )


def _its_own(alike: list[Lease], fresh: Conversation, request: Json, mark: Mark, *, is_amended: bool) -> list[Lease]:
    try:
        id = fresh.identify(request)
    except Exception:  # assembling the request meets the same fault, and deals with it
        id = None
    answered_so = [lease for lease in alike if lease.reply in (mark, None)]
    stored = [lease for lease in alike if (identity := lease.conversation.identity) and identity.id == id]
    if stored or fresh.identity:
        return stored
    # The store has no word of a turn that it could not record, of an attempt to make again, or of an amendment.
    unknown = [
        lease for lease in answered_so if id is None or lease.conversation.awaits(request, is_amended=is_amended)
    ]
    return unknown if len(unknown) == 1 else []


def _is_next(lease: Lease, history: list[Json]) -> bool:
    """An answered history that comes again may be another conversation's; an unanswered one is a retry."""
    return len(history) >= lease.length + (lease.reply is not None) and lease.conversation.continues(history)
