"""Calls a summarizer of any kind, sync or async, and never waits past a deadline."""

import asyncio
import contextvars
import inspect
import json
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from contextkit.errors import ContextkitError
from contextkit.forking import per_process, waiting
from contextkit.history.events import Event
from contextkit.history.messages import Count, Json
from contextkit.history.usage import Usage
from contextkit.summariser.extension import AnsweredRequest
from contextkit.summariser.reply import Unusable
from contextkit.wire import APIS, endpoint_of
from contextkit.wire.api import Api, Completion
from contextkit.wire.outcomes import refuses, usage_of
from contextkit.wire.values import plain

T = TypeVar("T")

callers_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar("loop", default=None)
"""The event loop that awaits this turn, on which an async summarizer runs."""


class Metered(NamedTuple):
    """What a summarizer function of our own returns, so that its cost need not be estimated."""

    text: str
    usage: Usage


class Bill(NamedTuple):
    """What one reply cost."""

    purpose: str
    model: str | None
    usage: Usage
    is_reported: bool

    @property
    def event(self) -> Event:
        detail, usage = "as the provider reported" if self.is_reported else "estimated", self.usage
        sizes = usage.input_tokens, usage.output_tokens
        return Event("summary_cost", self.purpose, *sizes, detail=detail, cached_tokens=usage.cached_tokens)


class Caller:
    def __init__(self, summarizer: Any, conversation_format: str, count: Count) -> None:
        self._summarizer, self._count = summarizer, count
        self.costs: deque[Bill] = deque()
        """One for each reply, used or not, until a turn reports it."""
        self._endpoint = endpoint_of(summarizer, conversation_format)
        self._older_names: dict[str, str] = {}

    @property
    def is_sdk_client(self) -> bool:
        return self._endpoint is not None

    @property
    def takes_bounds(self) -> bool:
        return self._endpoint is not None and self._endpoint[0].takes_schema_bounds

    def complete(
        self,
        prompt: str,
        *,
        model: str | None,
        schema: Json | None,
        max_tokens: int,
        deadline: float,
        purpose: str,
    ) -> Completion:
        """Raises TimeoutError at `deadline`, by the monotonic clock."""
        if _left(deadline) <= 0:
            raise TimeoutError
        if not self._endpoint:
            answer = _wait(lambda: self._summarizer(prompt), deadline)
            text, usage = answer if isinstance(answer, Metered) else (_as_text(answer), None)
            self._bill(purpose, None, usage if usage and usage.input_tokens else None, prompt, text)
            return Completion(text)
        if not model:
            raise ContextkitError("no model is named: set compaction.summarizer.model, or `model` in the request")
        api, create = self._endpoint
        request = {"model": model, **api.prompting(prompt, schema, max_tokens)}
        reply = self._reply(api, create, request, deadline)
        completion = api.completion(reply)
        self._bill(purpose, model, usage_of(reply), prompt, completion.text)
        return completion

    def extend(self, sent: AnsweredRequest, request: Json, deadline: float) -> Completion:
        if _left(deadline) <= 0:
            raise TimeoutError
        api, reply = APIS[sent.format.name], _wait(lambda: sent.send(request), deadline)
        completion = api.completion(reply)
        self._bill("extended", request.get("model"), usage_of(reply), json.dumps(request), completion.text)
        if api.awaits_loop(reply):
            raise Unusable("the reply called a tool, which was not run")
        return completion

    def _bill(self, purpose: str, model: str | None, reported: Usage | None, prompt: str, text: str) -> None:
        usage = reported or Usage(self._count(prompt), self._count(text))
        self.costs.append(Bill(purpose, model, usage, reported is not None))

    def _reply(self, api: Api, create: Callable[..., Any], request: Json, deadline: float) -> Any:
        """Asks again in the API's older words if the server refuses the newer ones, and then keeps to them."""
        worded = {self._older_names.get(key, key): value for key, value in request.items()}
        try:
            return plain(_wait(lambda: create(**worded, timeout=_left(deadline)), deadline))
        except Exception as error:
            refused = {new: old for new, old in api.older_names.items() if new in worded and refuses(error, new)}
            if not refused:
                raise
        self._older_names |= refused
        return self._reply(api, create, request, deadline)


def in_background(work: Callable[[], T]) -> Future[T]:
    """A daemon thread, unlike an executor's, lets the process exit while a summarizer hangs."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="contextkit-summary", daemon=True).start()
    return future


def _left(deadline: float) -> float:
    return deadline - time.monotonic()


@waiting()
def _wait(call: Callable[[], Any], deadline: float) -> Any:
    reply = in_background(call).result(_left(deadline))
    if not inspect.isawaitable(reply):
        return reply
    loop = callers_loop.get()
    running = asyncio.run_coroutine_threadsafe(_awaited(reply), loop if loop and _is_free(loop) else _own_loop())
    try:
        return running.result(_left(deadline))
    except CancelledError:  # the loop is closing, and to ask in another way would hold up the process's exit
        raise TimeoutError from None
    finally:
        running.cancel()


async def _awaited(reply: Awaitable[T]) -> T:
    return await reply


def _is_free(loop: asyncio.AbstractEventLoop) -> bool:
    """Waiting in a loop's own thread would keep it from running the call."""
    try:
        return loop.is_running() and asyncio.get_running_loop() is not loop
    except RuntimeError:
        return True


@per_process
def _own_loop() -> asyncio.AbstractEventLoop:
    """One for the process, since an async client's connections belong to the loop that opened them."""
    loop = asyncio.new_event_loop()
    in_background(loop.run_forever)
    return loop


def _as_text(reply: object) -> str:
    if isinstance(reply, BaseModel):
        return reply.model_dump_json()
    if isinstance(reply, dict):
        return json.dumps(reply)
    return reply if isinstance(reply, str) else ""
