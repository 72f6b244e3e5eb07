"""A conversation that a fault of ours cannot stop, for callers who never asked to handle our exceptions.

It falls back in two steps: to the plan that needs no store, and then to the request as it came. Neither stores
anything. Errors that we raise on purpose name a mistake of the caller's, and still reach it.
"""

import logging
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from contextkit.conversation import telemetry
from contextkit.conversation.arrival import Request
from contextkit.conversation.conversation import Conversation
from contextkit.conversation.tools import LastRequest
from contextkit.conversation.turn import Turn
from contextkit.errors import BudgetError, ContextkitError, StoreError
from contextkit.history.events import Event
from contextkit.history.messages import Json
from contextkit.history.tools import Reply
from contextkit.planning import plan
from contextkit.redaction import redacted_message
from contextkit.store.store import RETRACTED
from contextkit.wire.values import plain

AS_IT_CAME = Event("warning", "failed", detail="The request was sent as it came.")
PLAINLY = Event("warning", "failed", detail="The request was fitted without a new summary, and nothing was stored.")
TOOL_FAILED = "This tool failed, through no mistake of yours. Go on without it."

logger = logging.getLogger("contextkit")


def report_failure(conversation: Conversation, error: Exception, instead: str) -> None:
    """Raises if the policy says so. An exception's message may quote the conversation, so only its place is logged."""
    if conversation.settings.policy.on_failure == "raise":
        raise error
    place = "".join(traceback.format_tb(error.__traceback__))
    advice = "Set on_failure: raise in the policy to get the exception."
    telemetry.record_failure("failed", type(error).__name__)
    with telemetry.about(conversation.subject):
        logger.error("contextkit failed with %s. %s %s\n%s", type(error).__name__, instead, advice, place)


@contextmanager
def tolerating(conversation: Conversation, instead: str) -> Iterator[None]:
    try:
        yield
    except ContextkitError:
        raise
    except Exception as error:
        report_failure(conversation, error, instead)


class FailingOpen(Conversation):
    def assemble(self, request: Request, hidden: Sequence[Json] = (), *, dry_run: bool = False) -> Turn:
        with self._lock, telemetry.about(self.subject):
            try:
                return super().assemble(request, hidden, dry_run=dry_run)
            except Exception as error:
                if dry_run or self.settings.policy.on_failure == "raise" or not self._is_our_fault(error, request):
                    raise
                for fallback in (self._plainly, self._as_it_came):
                    try:
                        self._start_over()
                        turn = fallback(request, hidden)
                    except Exception:  # the first error is the one to tell of
                        continue
                    self.last_sent.assembled = None  # no request for notes may extend this one
                    report_failure(self, error, turn.events[-1].detail)
                    return replace(turn, events=tuple(map(telemetry.named, turn.events)))
                raise

    def call(self, name: str, arguments: Request | str | None, history: Sequence[Json] | None = None) -> Reply:
        with tolerating(self, "The model was told that the tool failed."):
            try:
                return super().call(name, arguments, history)
            except StoreError as error:
                report_failure(self, error, "The model was told that the tool failed.")
        return Reply(TOOL_FAILED)

    def continues(self, history: list[Any], *, amending: bool = False) -> bool:
        with tolerating(self, "The history is read again."):
            return super().continues(history, amending=amending)
        return False

    def remember_reply(self, visible: Sequence[Json], actual: Sequence[Json]) -> None:
        with tolerating(self, "Later requests will not show this reply's hidden calls."):
            super().remember_reply(visible, actual)

    def retracted(self) -> set[str]:
        """Anywhere in the namespace, which can be known without reading a history."""
        with self._lock:
            self._connect(create=False)
            if self._failure:
                raise StoreError(self._failure)
            stored = self._bound.history.store.load_prefix("", RETRACTED)
            return {key.removeprefix(RETRACTED) for key in stored} | self._bound.marks.retractions.keys()

    def _observe(self, *arguments: Any) -> bool:
        with tolerating(self, "Nothing was learned from this response."):
            return super()._observe(*arguments)
        return False

    def _is_our_fault(self, error: Exception, request: Request) -> bool:
        """A request that is too large only for a window that we assumed or looked up may well fit."""
        if isinstance(error, BudgetError):
            return not self._bound.limits.is_stated(request)
        return not isinstance(error, ContextkitError)

    def _start_over(self) -> None:
        """The failure may have left what we hold half changed."""
        if self._is_bound:
            self._bind(self._bound.history.store, self._failure)
        self._last = LastRequest()

    def _plainly(self, request: Request, hidden: Sequence[Json]) -> Turn:
        arrival = self._arrive(request, hidden)
        turn = self._write(arrival, plan.after_failure(arrival.start), None)
        return replace(turn, request=self._redacted(turn.request), events=(PLAINLY,))

    def _as_it_came(self, request: Request, hidden: Sequence[Json]) -> Turn:
        format = self.settings.format
        history = format.history(request)
        if retracted := self.retracted():
            self._bound.history.branch.follow(0, (self._bound.history.caller.read(plain(native)) for native in history))
            self._bound.history.branch.retract(frozenset(retracted))
            history = [message.native for step in self._bound.history.branch.steps for message in step.messages]
        if format.binds_thinking(request):  # it was signed over the requests that we sent
            history = [kept for native in history if (kept := format.without_thinking(plain(native)))]
        return Turn(self._redacted({**request, format.history_key: history}), 0, (AS_IT_CAME,))

    def _redacted(self, request: Json) -> Json:
        format, redact = self.settings.format, self.settings.redact
        if not redact:
            return request
        system = {key: plain(request[key]) for key in [format.system_key] if key and request.get(key)}
        clean_system, history = redacted_message(system, redact), plain(request[format.history_key])
        if isinstance(history, str):
            return {**request, **clean_system, format.history_key: redact(history)}
        may_bind = format.binds_thinking(request) or not format.opens_with_thinking(request)
        sent, is_unbound = [], may_bind and clean_system != system
        for native in history:
            message = redacted_message(native, redact)
            # Thinking is signed, so it is refused once its text, or on some models anything before it, has changed.
            thought, redacted = (format.read(each, len).thinking for each in (native, message))
            is_edited = [block.text for block in thought] != [block.text for block in redacted]
            sent.append(format.without_thinking(message) if is_edited or is_unbound else message)
            is_unbound |= may_bind and message != native
        return {**request, **clean_system, format.history_key: [message for message in sent if message]}
