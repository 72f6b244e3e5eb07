"""The proxy as an ASGI application."""

import logging
from collections.abc import Awaitable, Callable

import anyio
import httpx2

from contextkit.conversation import telemetry
from contextkit.errors import ContextkitError, InputError, StoreError
from contextkit.history.messages import Json
from contextkit.integrations import headers
from contextkit.integrations.exchange import CONTEXT_EXTENSION
from contextkit.integrations.proxy.callers import ADDRESS
from contextkit.integrations.proxy.responder import Responder
from contextkit.wire import APIS, Api, api_at
from contextkit.wire.sse import dump

Receive = Callable[[], Awaitable[Json]]
Send = Callable[[Json], Awaitable[None]]

HOP_BY_HOP = ("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer", "upgrade")
NOT_FORWARDED = (*HOP_BY_HOP, "transfer-encoding", "content-length", "host", "expect")

logger = logging.getLogger("contextkit")


class TooLargeError(InputError):
    pass


class WebSocketError(InputError):
    """Its status makes Codex turn to HTTP at once. After any other, it tries again for several seconds."""


STATUSES = {TooLargeError: 413, WebSocketError: 426, StoreError: 503}


class Proxy:
    def __init__(self, responder: Responder, *, max_body_bytes: int) -> None:
        self._responder, self._max_body_bytes = responder, max_body_bytes

    async def __call__(self, scope: Json, receive: Receive, send: Send) -> None:
        api = api_at(scope["method"], scope["path"])
        dialect = api or APIS["anthropic" if b"anthropic-version" in dict(scope["headers"]) else "chat"]
        try:
            request = await self._read(scope, receive)
        except InputError as error:
            await _relay(_failure(dialect, error), dialect, send)
            return
        if request is None:
            return
        with telemetry.about(None):  # until the responder knows whose request it is
            await self._answer(api, dialect, request, receive, send)

    async def _answer(
        self, api: Api | None, dialect: Api, request: httpx2.Request, receive: Receive, send: Send
    ) -> None:
        async with anyio.create_task_group() as group:

            async def cancel_when_caller_leaves() -> None:
                await receive()
                group.cancel_scope.cancel()

            group.start_soon(cancel_when_caller_leaves)
            try:
                response = await self._responder.respond(api, request)
            except (ContextkitError, httpx2.RequestError) as error:
                response = _failure(dialect, error)
            await _relay(response, dialect, send)
            group.cancel_scope.cancel()

    async def _read(self, scope: Json, receive: Receive) -> httpx2.Request | None:
        """The request as addressed to the upstream, or None if the caller left before it was all sent."""
        received = httpx2.Headers(scope["headers"])
        if received.get("upgrade", "").lower() == "websocket":
            raise WebSocketError("WebSockets are not proxied. Send the request over HTTP.")
        body, declared, more = bytearray(), int(received.get("content-length", 0)), True
        while more and max(declared, len(body)) <= self._max_body_bytes:
            event = await receive()
            if event["type"] == "http.disconnect":
                return None
            body += event.get("body", b"")
            more = event.get("more_body", False)
        if max(declared, len(body)) > self._max_body_bytes:
            raise TooLargeError(f"the request is over {self._max_body_bytes:,} bytes. Raise --max-body-mb.")
        url = self._responder.upstream.url_for(scope["raw_path"], scope["query_string"])
        kept, origin = headers.without(received, NOT_FORWARDED), {ADDRESS: scope["client"][0]}
        return httpx2.Request(scope["method"], url, headers=kept, content=bytes(body), extensions=origin)


async def _relay(response: httpx2.Response, api: Api, send: Send) -> None:
    """Send a response on: as it was read, if it has been; otherwise as it arrives, still encoded."""
    was_read = response.is_closed
    kept = headers.without(
        response.headers, (*HOP_BY_HOP, *(headers.OF_THE_BODY if was_read else ("transfer-encoding",)))
    )
    kept += [(b"content-length", b"%d" % len(response.content))] if was_read else []
    ending = response.content if was_read else b""
    try:
        await send({"type": "http.response.start", "status": response.status_code, "headers": kept})
        if not was_read:
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except (ContextkitError, httpx2.RequestError) as error:
        if CONTEXT_EXTENSION not in response.extensions:
            return  # left unfinished, the connection is dropped, as the upstream's was
        ending = api.splice({}, frozenset()).failing(_failure(api, error).json()).raw
    finally:
        with anyio.CancelScope(shield=True):
            await response.aclose()
    await send({"type": "http.response.body", "body": ending})


def _failure(api: Api, error: Exception) -> httpx2.Response:
    if isinstance(error, httpx2.RequestError):
        # The error's own text may quote a URL or header, and so a key.
        status, message = 502, f"the upstream did not answer ({type(error).__name__}). Check --upstream."
    else:
        status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400)
        message = str(error)
    if status >= 500:
        logger.warning("%s", message)
    body = dump(api.error(status, f"contextkit proxy: {message}"))
    return httpx2.Response(status, content=body, headers={"content-type": "application/json"})
