"""Decides what becomes of a request that the proxy has read: it is managed, fitted or forwarded as it is."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import quote
from weakref import WeakValueDictionary

import anyio
import httpx2

from contextkit.conversation import telemetry
from contextkit.conversation.conversation import Conversation
from contextkit.conversation.failing_open import tolerating
from contextkit.conversation.limits import ASSUMED_INPUT_TOKENS, model_of
from contextkit.conversation.settings import Settings
from contextkit.errors import BudgetError, ContextkitError
from contextkit.history.messages import Json
from contextkit.integrations import headers
from contextkit.integrations.exchange import Exchange, is_manageable
from contextkit.integrations.links import AsyncLink
from contextkit.integrations.pool import Pool, Scope
from contextkit.integrations.proxy import advice
from contextkit.integrations.proxy.callers import Callers
from contextkit.integrations.proxy.sessions import Session, is_side_request, session_of
from contextkit.integrations.proxy.upstream import Caller, Upstream
from contextkit.wire import APIS, Api, format_named
from contextkit.wire.sse import dump, load
from contextkit.wire.windows import BETA_HEADER, model_window, window_of

COMPRESSED = "A compressed request is forwarded unmanaged. Switch the client's compression off."


class Responder:
    def __init__(self, upstream: Upstream, settings: Settings, callers: Callers, *, sums_usage: bool) -> None:
        self.upstream, self._settings, self._callers, self._sums_usage = upstream, settings, callers, sums_usage
        self._pool = Pool()
        self._newest: WeakValueDictionary[Scope, Caller] = WeakValueDictionary()

    async def respond(self, asked: Api | None, request: httpx2.Request) -> httpx2.Response:
        """`asked` is the API from which the request asks for a reply, if it does."""
        if not self._settings.policy.enabled:
            return await self._forward(request)
        api = asked or _accompanied(request)
        if api is None or "content-encoding" in request.headers:
            if warning := COMPRESSED if api else advice.about_route(request):
                self._pool.warn_once(warning)
            return await self._forward(request)
        body = load(request.content)
        if refusal := api.refusal(body, request.headers):
            return httpx2.Response(400, json=refusal)
        if not is_manageable(api, body, self._pool):
            return await self._forward(request)
        session = session_of(request.headers, model_of(body))
        if session and is_side_request(session, api, body):
            if await anyio.to_thread.run_sync(self._needs_no_help, request, body):
                return await self._forward(request)
            session = replace(session, name=f"{session.name}/side")
        name = request.headers.get(headers.CONVERSATION) or (session.name if session else None)
        namespace = self._callers.namespace_of(request, self._pool.warn_once)
        scope = Scope(api.name, namespace, name, self._agents_window(session, body))
        if asked:
            return await self._manage(api, request, body, scope)
        fitted = await anyio.to_thread.run_sync(self._as_it_would_be_sent, api, request, body, scope)
        return await (self._send(request, fitted) if fitted else self._forward(request))

    async def _manage(self, api: Api, request: httpx2.Request, body: Json, scope: Scope) -> httpx2.Response:
        settings = replace(self._settings, format=format_named(api.name))
        caller = self._newest.setdefault(scope, Caller(request.url, {}))
        caller.url, caller.credentials = request.url, self._callers.credentials(request)

        def create(scope: Scope) -> Conversation:
            summarizer = self.upstream.summarizer(api, caller)
            conversation = scope.opened(settings, summarizer=summarizer, summarizer_is_provider=True)
            with tolerating(conversation, "The window was not checked."):
                if warning := advice.about_window(body, settings):
                    self._pool.warn_once(warning)
            return conversation

        link, betas = AsyncLink(partial(self._send, request)), request.headers.get(BETA_HEADER)
        exchange = Exchange(api, body, link, self._pool, betas, sums_usage=self._sums_usage)
        asked_for = telemetry.Subject(scope.namespace, scope.conversation or "")
        telemetry.now_about(lambda: exchange.conversation.subject() if exchange.conversation else asked_for)
        try:
            response = await exchange.respond(scope, create)
        except BudgetError as error:
            raise BudgetError(f"{error} {advice.about_window(body, settings) or ''}".rstrip()) from None
        response.headers[headers.NAMESPACE] = quote(scope.namespace)
        return response

    def _as_it_would_be_sent(self, api: Api, request: httpx2.Request, body: Json, scope: Scope) -> Json | None:
        """For a route that takes a request and asks for no reply. Nothing is stored."""
        settings, leases = replace(self._settings, format=format_named(api.name)), self._pool.idle(scope)
        lease = next((each for each in leases if each.conversation.continues(api.history(body) or [])), None)
        conversation = lease.conversation if lease else scope.opened(settings)
        # Such a route takes no limit on the reply, though that decides how much room the request has.
        added: Json = {"extra_headers": {BETA_HEADER: request.headers.get(BETA_HEADER, "")}}
        if leases and (reply_tokens := (lease or leases[0]).reply_tokens) and not settings.format.reply_tokens(body):
            added[settings.format.reply_keys[0]] = reply_tokens
        with suppress(ContextkitError), tolerating(conversation, "The request was sent as it came."):
            fitted = conversation.assemble(body | added, dry_run=True).request
            return {key: value for key, value in fitted.items() if key not in added}
        return None

    def _agents_window(self, session: Session | None, body: Json) -> int | None:
        """Requests are no larger than the agent's own would have been, unless the user chose a window."""
        if not (session and session.window) or self._settings.window or self._settings.policy.budget.max_tokens:
            return None
        known = model_window(model_of(body))
        return session.window if known and known.total > session.window else None

    def _needs_no_help(self, request: httpx2.Request, body: Json) -> bool:
        settings = self._settings
        window = window_of(model_of(body)) or settings.window or ASSUMED_INPUT_TOKENS
        if settings.redact:
            return False
        return settings.count(request.content.decode(errors="replace")) < window

    async def _forward(self, request: httpx2.Request) -> httpx2.Response:
        for name in headers.OURS:
            request.headers.pop(name, None)
        return await self.upstream.client.send(request, stream=True)

    async def _send(self, request: httpx2.Request, body: Json, attempt: int = 0) -> httpx2.Response:
        # The reply has to be read here, so it must come in an encoding that we know.
        kept = headers.onward(request.headers, attempt) | {"accept-encoding": "gzip"}
        encoded = httpx2.Headers(kept, encoding=request.headers.encoding)
        onward = httpx2.Request("POST", request.url, headers=encoded, content=dump(body))
        return await self.upstream.client.send(onward, stream=True)


def _accompanied(request: httpx2.Request) -> Api | None:
    path = request.url.path if request.method == "POST" else ""
    return next((api for api in APIS.values() if path.endswith(api.companions)), None)
