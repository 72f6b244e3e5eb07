"""Gives a command a loopback address in place of each base URL that it would have used."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote

import httpx2

from contextkit.errors import InputError
from contextkit.history.messages import Json
from contextkit.integrations.proxy.app import Proxy, Receive, Send
from contextkit.integrations.proxy.upstream import Upstream


@dataclass(frozen=True)
class _Target:
    proxy: Proxy
    path: bytes


class Routes:
    """An ASGI application. Its addresses have a random prefix, which is all that admits a caller to the project."""

    def __init__(self, origin: str, proxy_for: Callable[[Upstream], Proxy]) -> None:
        self._origin, self._proxy_for = httpx2.URL(origin), proxy_for
        self._prefix = secrets.token_hex(16).encode()
        self._proxies: dict[str, Proxy] = {}
        self._routes: dict[bytes, tuple[_Target, dict[str, _Target]]] = {}

    def to(self, url: str, *, by_header: dict[str, str] | None = None) -> str:
        """The address that stands for `url`. A request with one of the headers goes to that header's URL instead."""
        number = b"%d" % len(self._routes)
        others = {name: self._target(other) for name, other in (by_header or {}).items()}
        self._routes[number] = self._target(url), others
        theirs, ours = httpx2.URL(url), self._origin
        path = b"/%s/%s%s" % (self._prefix, number, b"" if theirs.raw_path == b"/" else theirs.raw_path)
        return str(theirs.copy_with(scheme=ours.scheme, host=ours.host, port=ours.port, raw_path=path))

    async def __call__(self, scope: Json, receive: Receive, send: Send) -> None:
        prefix, _, rest = scope["raw_path"].removeprefix(b"/").partition(b"/")
        number, _, rest = rest.partition(b"/")
        if not (secrets.compare_digest(prefix, self._prefix) and number in self._routes):
            await send({"type": "http.response.start", "status": 404, "headers": []})
            await send({"type": "http.response.body"})
            return
        (usual, others), sent = self._routes[number], dict(scope["headers"])
        target = next((other for name, other in others.items() if name.encode() in sent), usual)
        path = b"/" + rest
        if path.startswith(usual.path):
            path = target.path + path.removeprefix(usual.path)
        if path.startswith(b"/messages"):  # Vercel's AI SDK takes ANTHROPIC_BASE_URL to end in /v1
            path = b"/v1" + path
        await target.proxy(scope | {"raw_path": path, "path": unquote(path)}, receive, send)

    def _target(self, url: str) -> _Target:
        try:
            parsed = httpx2.URL(url)
            origin = f"{parsed.scheme}://{parsed.netloc.decode()}"
            if origin not in self._proxies:
                self._proxies[origin] = self._proxy_for(Upstream(origin))
        except (httpx2.InvalidURL, InputError):
            raise InputError(
                "A base URL in the environment or in the agent's settings is not an http or https URL. "
                "Correct it, or give --upstream."
            ) from None
        return _Target(self._proxies[origin], parsed.raw_path.partition(b"?")[0].rstrip(b"/"))
