"""One request from a loop, and all the requests to the provider that it takes to answer it.

Sync clients, async clients and the proxy share this. It works on JSON bodies and HTTP responses, below the SDKs'
types, so that `create`, `parse`, streams and raw responses are all one case.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from datetime import timedelta
from functools import reduce

import httpx2

from contextkit.context import Context
from contextkit.conversation.conversation import Conversation
from contextkit.conversation.failing_open import AS_IT_CAME, tolerating
from contextkit.conversation.limits import model_of
from contextkit.conversation.sent import Assembled
from contextkit.conversation.turn import Turn
from contextkit.history.messages import Json
from contextkit.history.tools import RELAY, Reply
from contextkit.integrations import follow_up, headers
from contextkit.integrations.links import Chunks, Link
from contextkit.integrations.pool import MAX_RETRIES, Lease, Pool, Scope, mark_of
from contextkit.wire import Api, format_named
from contextkit.wire.api import ToolCall, total
from contextkit.wire.outcomes import NOT_OF_THE_REQUEST, refuses
from contextkit.wire.splice import Splice
from contextkit.wire.sse import Decoder, Frame, dump, load
from contextkit.wire.windows import BETA_HEADER

MAX_HIDDEN_ROUNDS = 5
CONTEXT_EXTENSION = "contextkit.context"
REFUSED = {"error": "refused"}
"""For `observe`: the request cost nothing, and what the server said is no fact about its size."""
NOT_RUN = "Not run: your reply ended before this call was complete, or this tool was switched off."
LAST_ROUND = "\n\n[That was the last call to this tool for now. Go on with what you have.]"


def is_manageable(api: Api, request: Json, pool: Pool) -> bool:
    """If not, the request goes to the provider as it is."""
    if fix := format_named(api.name).held_by_server(request):
        pool.warn_once(f"contextkit cannot manage a history that the server holds, and sends it as it is. {fix}")
        return False
    return api.history(request) is not None


class Exchange:
    def __init__(
        self, api: Api, request: Json, link: Link, pool: Pool, betas: str | None = None, *, sums_usage: bool = True
    ) -> None:
        self._api, self._request, self._link, self._pool = api, request, link, pool
        self._sums_usage = sums_usage
        """The sum over hidden rounds is what was paid for. The last round's usage is how full the window is."""
        self._headers = {"extra_headers": {BETA_HEADER: betas}} if betas else {}
        """As `Context.assemble` would be told of them."""
        self.conversation: Conversation | None = None
        self._lease: Lease
        self._turn: Turn
        self._upstream: httpx2.Response | None = None
        self._sent: tuple[Assembled, Json] | None = None
        self._for_notes = follow_up.sender(api, link)
        self._leased = False
        self._started = time.perf_counter()
        self._ours: frozenset[str] = frozenset()
        self._hidden: list[Json] = []
        """All that has followed the loop's history so far."""
        self._shown: list[Json] = []
        """Each round's reply, less our calls."""
        self._attempts = self._retries = 0
        self._on_reply: Callable[[Json, Context], None] | None = None

    async def respond(
        self,
        scope: Scope,
        create: Callable[[Scope], Conversation],
        on_reply: Callable[[Json, Context], None] | None = None,
    ) -> httpx2.Response:
        """The response for the loop. If it is a stream, the exchange goes on as that is read."""
        self._on_reply = on_reply
        history = self._api.history(self._request)
        self._lease = await self._link.work(self._pool.lease, scope, history, create, self._request)
        self._leased, self.conversation = True, self._lease.conversation
        self._lease.reply_tokens = self._lease.conversation.settings.format.reply_tokens(self._request)
        try:
            response = await self._ask()
            is_stream = self._request.get("stream") and "json" not in response.headers.get("content-type", "")
            if response.is_success and is_stream and self._api.can_hide_calls(self._request):
                return self._in_place_of(response, self._link.body(self._streamed(response), self._close))
            if response.is_success and is_stream:
                self._upstream = None  # the loop reads and closes it
            else:
                response = await self._whole(response)
        except BaseException:
            await self._close()
            raise
        await self._close()
        response.extensions[CONTEXT_EXTENSION] = self._lease.context
        return response

    async def _whole(self, response: httpx2.Response) -> httpx2.Response:
        while response.is_success and self._api.is_reply(reply := load(await self._link.read(response))):
            goes_on = False
            with tolerating(self._lease.conversation, "The reply is passed on as it came."):
                if not (goes_on := await self._goes_on(reply)):
                    visible = await self._finish(self._shown[-1])
                    return response if visible == reply else self._in_place_of(response, dump(visible))
            if not goes_on:
                break
            response = await self._ask()
        return response

    async def _streamed(self, response: httpx2.Response) -> Chunks:
        splice = self._api.splice(self._request, self._ours)
        while response.is_success:
            batches = self._round(response, splice)
            async for batch in batches:
                yield batch
                if splice.reply or splice.error:
                    break
            if splice.reply and not await self._goes_on(splice.reply):
                # A loop may stop reading at the last event, so everything is recorded before that is sent.
                visible = await self._finish(self._api.joined(self._shown))
                yield _joined([*splice.postponed(self._shown[-1]), *splice.closing(visible)])
                with suppress(Exception):  # the transport's, of httpx or httpx2
                    async for _ in batches:  # read to the end, so that the connection can be used again
                        pass
                return
            if not splice.reply and (not splice.error or splice.has_output or not await self._retries_on(splice.error)):
                yield _joined(splice.held)
                return
            await self._link.close(response)
            splice.start_round()
            response = await self._ask()
        yield splice.failing(self._error_of(response)).raw

    async def _round(self, response: httpx2.Response, splice: Splice) -> AsyncIterator[bytes]:
        def passed(frames: list[Frame]) -> bytes:
            return b"".join(_joined(splice.feed(frame)) for frame in frames if not (splice.reply or splice.error))

        decoder = Decoder()
        async for chunk in self._link.chunks(response):
            yield passed(decoder.feed(chunk))
        yield passed(decoder.finish()) + (b"" if splice.reply or splice.error else _joined(splice.run_out()))

    async def _ask(self) -> httpx2.Response:
        """Send the next round, and send it again, smaller, while the provider finds it too large."""
        while True:
            outgoing = await self._assembled()
            response = self._upstream = await self._link.send(outgoing, self._attempts)
            self._attempts += 1
            if response.is_success:
                self._lease.sent = self._turn.request[self._api.history_key]
                return response
            await self._link.read(response)
            error = self._error_of(response)
            if outgoing.get("stream_options") != self._request.get("stream_options") and refuses(
                error, "stream_options"
            ):
                self._pool.without_usage.add(model_of(outgoing))
            elif not await self._retries_on(REFUSED if response.status_code in NOT_OF_THE_REQUEST else error):
                return response

    async def _assembled(self) -> Json:
        conversation = self._lease.conversation
        with conversation.last_sent.sending_by(self._for_notes if conversation.settings.extends_requests else None):
            self._turn = await self._link.assemble(conversation, self._request | self._headers, self._hidden)
        if AS_IT_CAME in self._turn.events:
            self._hidden = []
        outgoing = {key: value for key, value in self._turn.request.items() if key not in self._headers}
        with tolerating(conversation, "The request has no cache breakpoints of ours."):
            outgoing = self._outgoing(outgoing)
        assembled = conversation.last_sent.assembled
        self._sent = (assembled, outgoing) if assembled else None
        return outgoing

    def _outgoing(self, request: Json) -> Json:
        api, conversation = self._api, self._lease.conversation
        ours = frozenset(tool.name for tool in conversation.tools().values()) - set(api.tool_names(self._request))
        if not api.can_hide_calls(self._request):
            return api.without_tools(request, ours)
        self._ours = ours
        if len(self._shown) >= MAX_HIDDEN_ROUNDS:
            request = api.with_tools_off(request, self._ours - {RELAY})
        if conversation.settings.policy.cache.breakpoints:
            request = api.with_breakpoints(request, self._turn.tokens, conversation.stable_ends(), self._lease.sent)
        return request if model_of(request) in self._pool.without_usage else api.asking_for_usage(request)

    async def _retries_on(self, error: Json) -> bool:
        learned = await self._link.work(self._turn.observe, error)
        self._retries += 1
        return learned and self._retries <= MAX_RETRIES

    async def _goes_on(self, reply: Json) -> bool:
        """Take in one round's reply, answer our calls in it, and say whether to ask the model again."""
        api = self._api
        await self._link.work(self._turn.observe, reply)
        self._lease.conversation.last_sent.answered = self._sent
        meant = self._resolved(reply)
        shown = api.shown(meant, self._request, self._ours)
        self._shown.append(shown)
        self._retries = 0
        calls = [call for call in api.calls(meant) if call.name in self._ours]
        runs = not api.cut_short(reply) and len(self._shown) <= MAX_HIDDEN_ROUNDS
        goes_on = bool(calls) and runs and not api.awaits_loop(shown)
        conversation, answers = self._lease.conversation, []
        for call in calls:
            answers.append(
                (call.id, await self._link.work(conversation.call, call.name, call.arguments) if runs else NOT_RUN)
            )
        if goes_on and len(self._shown) == MAX_HIDDEN_ROUNDS:
            answers[-1] = (answers[-1][0], _with_notice(answers[-1][1]))
        if calls or self._hidden or meant is not reply:
            results = conversation.settings.format.results(answers) if answers else []
            self._hidden = [*self._hidden, *api.messages(reply), *results]
        return goes_on

    def _resolved(self, reply: Json) -> Json:
        """The reply with each relayed call as the call that it stands for."""
        calls = self._api.calls(reply) if RELAY in self._ours else []
        meant = [ToolCall(call.id, *self._lease.context.resolve(call.name, call.arguments)) for call in calls]
        return reply if meant == calls else self._api.with_calls(reply, meant)

    async def _finish(self, reply: Json) -> Json:
        usage = reduce(total, (shown.get("usage") for shown in self._shown[0 if self._sums_usage else -1 :]))
        visible = reply | {"usage": usage} if usage else reply
        messages = self._api.messages(visible)
        if self._hidden:
            await self._link.work(self._lease.conversation.remember_reply, messages, self._hidden)
        self._lease.reply = mark_of(self._api.name, messages)
        if self._on_reply:
            self._on_reply(visible, self._lease.context)
        self._release()
        return visible

    def _error_of(self, response: httpx2.Response) -> Json:
        body = load(response.content)
        if isinstance(body.get("error"), dict) and response.status_code != 413:
            return body
        described = (
            f"{response.status_code} {'request_too_large' * (response.status_code == 413)} {response.text[:2000]}"
        )
        return self._api.error(response.status_code, described)

    def _in_place_of(
        self, response: httpx2.Response, body: bytes | httpx2.SyncByteStream | httpx2.AsyncByteStream
    ) -> httpx2.Response:
        replacement = httpx2.Response(
            response.status_code,
            headers=headers.without(response.headers, headers.OF_THE_BODY),
            content=body if isinstance(body, bytes) else None,
            stream=None if isinstance(body, bytes) else body,
            request=response.request,
            extensions={**response.extensions, CONTEXT_EXTENSION: self._lease.context},
        )
        replacement.elapsed = timedelta(seconds=time.perf_counter() - self._started)
        return replacement

    def _release(self) -> None:
        if self._leased:
            self._leased = False
            self._pool.release(self._lease)

    async def _close(self) -> None:
        self._release()
        if self._upstream is not None and not self._upstream.is_closed:
            await self._link.close(self._upstream)


def _joined(frames: list[Frame]) -> bytes:
    return b"".join(frame.raw for frame in frames)


def _with_notice(answer: str) -> Reply:
    noticed = Reply(answer + LAST_ROUND)
    noticed.media = answer.media if isinstance(answer, Reply) else ()
    return noticed
