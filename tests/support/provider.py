"""A strict stand-in for the Anthropic and OpenAI APIs on loopback. Only the model is scripted.

with Provider([Say(calls=[("read", {"path": "a.py"})]), "Done."], window=8000) as provider:
    provider.anthropic().messages.create(...)
    assert not provider.rejected
"""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import provider_replies as replies
from tests.support.provider_meter import Cache, positions, texts, tokens
from tests.support.provider_rules import blocks_of, faults, history_of, tool_names
from tests.support.provider_rules_responses import CALLS

__all__ = ["FORMATS", "Fail", "Provider", "Say", "Seen", "faults"]

ROUTES = {"/v1/messages": "anthropic", "/v1/chat/completions": "chat", "/v1/responses": "responses"}
FORMATS = tuple(ROUTES.values())


@dataclass
class Say:
    """What the model answers. A call is a pair of a tool's name and its arguments."""

    text: str = ""
    calls: Sequence = ()
    thinking: str | None = None
    truncated: bool = False
    edit_stream: object = field(default=iter, repr=False)
    """Takes the list of (name, data) events and yields those to send, to stall or break a stream."""

    @property
    def tokens(self):
        return tokens([self.text, self.thinking, [list(call) for call in self.calls]])


@dataclass
class Fail:
    """An HTTP error. Without a `body`, the message is put in the API's own shape."""

    status: int
    message: str = "scripted failure"
    body: object = None
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    """One request, and what became of it."""

    method: str
    path: str
    headers: dict
    body: object
    format: str | None
    status: int = 200
    faults: Sequence = ()
    tokens: int = 0
    cache_read: int = 0
    cache_written: int = 0
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set when the client left before the reply ended."""

    @property
    def history(self):
        return history_of(self.body)

    @property
    def tools(self):
        return tool_names(self.body)

    @property
    def text(self):
        """All that the model reads, but for the tool definitions."""
        return "\n".join(texts(positions(self.body | {"tools": []}, self.format)))

    @property
    def results(self):
        """The texts of the tool results that follow the model's last reply."""
        found = []
        for message in self.history:
            if message.get("role") == "assistant" or message.get("type") in CALLS:
                found = []
            elif message.get("role") == "tool" or str(message.get("type")).removesuffix("_output") in CALLS:
                found.append(message.get("content", message.get("output")))
            else:
                found += [block.get("content") for block in blocks_of(message) if block.get("type") == "tool_result"]
        return ["\n".join(texts(result)) for result in found]


class Provider:
    """`model` is a list of answers, or a function from `Seen` to one. An answer is a str, `Say` or `Fail`.

    `ratio` scales the token counts, as a tokenizer other than o200k_base would.
    """

    def __init__(self, model=lambda seen: "ok", *, window=1_000_000, ratio=1.0, strict_roles=False):
        script = None if callable(model) else iter(model)
        self.model = model if script is None else lambda seen: next(script, Fail(400, "the script has run out"))
        self.window, self.ratio, self.strict_roles = window, ratio, strict_roles
        self.requests = []
        self.cache = Cache()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @property
    def rejected(self):
        """Why each request that broke a rule or the window was refused."""
        return [fault for seen in self.requests for fault in seen.faults]

    def anthropic(self, *, asynchronous=False, **options):
        return client_for(self.url, "anthropic", asynchronous=asynchronous, **options)

    def openai(self, *, asynchronous=False, **options):
        return client_for(self.url, "chat", asynchronous=asynchronous, **options)

    def client(self, format, *, asynchronous=False, **options):
        return client_for(self.url, format, asynchronous=asynchronous, **options)

    def answer(self, seen):
        if seen.format is None:
            return self._other(seen)
        seen.faults = faults(seen.body, seen.format, strict_roles=self.strict_roles)
        if seen.faults:
            return Fail(400, seen.faults[0])
        size = round(sum(map(tokens, positions(seen.body, seen.format))) * self.ratio)
        if size > self.window:
            seen.tokens, seen.faults = size, [f"overflow: {size} tokens > {self.window}"]
            return Fail(400, body=replies.overflow(seen.format, size, self.window))
        counts = self.cache.use(seen.body, seen.format)
        seen.tokens, seen.cache_read, seen.cache_written = size, *(int(part * self.ratio) for part in counts[1:])
        answer = self.model(seen)
        return Say(answer) if isinstance(answer, str) else answer

    def _other(self, seen):
        if seen.path.startswith("/v1/models"):
            return Fail(200, body={"object": "list", "data": [{"id": "test-model"}], "has_more": False})
        if seen.path.startswith("/v1/messages/count_tokens"):
            return Fail(200, body={"input_tokens": sum(map(tokens, positions(seen.body, "anthropic")))})
        return Fail(404, "no such route")


def client_for(url, format, *, asynchronous=False, **options):
    """A real SDK client for a server on loopback."""
    options = {"api_key": "test-key", "max_retries": 0} | options
    if format == "anthropic":
        import anthropic

        return (anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic)(base_url=url, **options)
    import openai

    return (openai.AsyncOpenAI if asynchronous else openai.OpenAI)(base_url=f"{url}/v1", **options)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
        format = ROUTES.get(self.path.partition("?")[0]) if self.command == "POST" and isinstance(body, dict) else None
        seen = Seen(self.command, self.path, {key.lower(): value for key, value in self.headers.items()}, body, format)
        self.server.provider.requests.append(seen)
        answer = self.server.provider.answer(seen)
        try:
            if isinstance(answer, Fail):
                seen.status = answer.status
                self._send(answer.status, answer.body or replies.error(format, answer.message), answer.headers)
            elif body.get("stream"):
                self._stream(answer.edit_stream(replies.events(replies.whole(answer, seen), seen)))
            else:
                self._send(200, replies.whole(answer, seen), {})
        except ConnectionError:
            seen.abandoned.set()
            raise

    do_GET = do_DELETE = do_POST

    def _start(self, status, headers):
        self.send_response(status)
        request_id = f"req_{len(self.server.provider.requests)}"
        for name, value in ({"request-id": request_id, "x-request-id": request_id} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status, body, headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._start(status, {"content-type": "application/json", "content-length": len(data)} | headers)
        self.wfile.write(data)

    def _stream(self, events):
        self._start(200, {"content-type": "text/event-stream; charset=utf-8", "transfer-encoding": "chunked"})
        for name, data in events:
            text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
            frame = ((f"event: {name}\n" if name else "") + f"data: {text}\n\n").encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass
