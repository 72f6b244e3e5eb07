"""The one server that the proxy talks to."""

import re
import sys
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from importlib import import_module
from typing import Any
from urllib.parse import unquote

import httpx2

from contextkit.errors import InputError
from contextkit.integrations.headers import OF_THE_BODY, without
from contextkit.wire import Api

HOST = re.compile(rb"[\w.:-]+")
# A base URL that has its own version: Z.ai's /api/paas/v4, or Gemini's /v1beta/openai.
VERSIONED = re.compile(rb"/v\d+(?:(?:alpha|beta)\d*)?(?:/openai)?$")
PROTOCOL_HEADERS = ("accept", "content-type", "user-agent", "anthropic-version")
TIMEOUT = httpx2.Timeout(None, connect=10)  # how long a reply may take is the caller's choice, made by leaving


class Upstream:
    def __init__(self, url: str) -> None:
        try:
            self._base = httpx2.URL(url)
        except httpx2.InvalidURL:
            self._base = httpx2.URL()
        base = self._base
        if base.scheme not in ("http", "https") or not HOST.fullmatch(base.raw_host) or base.userinfo or base.query:
            raise InputError("--upstream takes a base URL with no password or query, such as https://api.openai.com.")
        self.client = httpx2.AsyncClient(
            timeout=TIMEOUT,
            limits=httpx2.Limits(max_connections=None),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),  # cookies are the callers' to keep
        )

    def url_for(self, path: bytes, query: bytes) -> httpx2.URL:
        if not path.startswith(b"/") or ".." in unquote(path).replace("\\", "/").split("/"):
            raise InputError("Use this proxy as a base URL, with a plain path such as /v1/messages.")
        prefix = self._base.raw_path.rstrip(b"/")
        if path.startswith(b"/v1/") and VERSIONED.search(prefix):
            path = path.removeprefix(b"/v1")
        try:
            return self._base.copy_with(raw_path=prefix + path + (b"?" + query if query else b""))
        except (httpx2.InvalidURL, UnicodeDecodeError):
            raise InputError("The request's path or query is not valid in a URL. Percent-encode it.") from None

    def summarizer(self, api: Api, caller: "Caller") -> object:
        """An SDK client that pays with the caller's credentials."""
        sdk: Any = import_module(api.sdk)
        return (sdk.AsyncAnthropic if api.sdk == "anthropic" else sdk.AsyncOpenAI)(
            api_key="unused",
            base_url=str(caller.url.copy_with(query=None, path=caller.url.path.removesuffix(api.route) or "/")),
            http_client=sdk.DefaultAsyncHttpxClient(
                transport=_AsCaller(self.client, caller), trust_env=False, follow_redirects=False
            ),
        )


@dataclass
class Caller:
    """Where a conversation's newest request went, and as whom. A login token may have been replaced since its first."""

    url: httpx2.URL
    credentials: dict[str, str]


class _AsCaller(httpx2.AsyncBaseTransport):
    """Replaces the SDK's headers, into which it puts whatever credentials the proxy's environment has."""

    def __init__(self, client: httpx2.AsyncClient, caller: Caller) -> None:
        self._client, self._caller = client, caller

    async def handle_async_request(self, request: httpx2.Request) -> Any:
        headers = {name: value for name, value in request.headers.items() if name in PROTOCOL_HEADERS}
        headers |= self._caller.credentials
        url = httpx2.URL(str(request.url)).copy_with(params=self._caller.url.params)
        onward = httpx2.Request(
            request.method, url, headers=headers, content=request.content, extensions=request.extensions
        )
        response = await self._client.send(onward)
        library = sys.modules[type(request).__module__.partition(".")[0]]  # openai 2 has httpx, not httpx2
        kept = without(response.headers, OF_THE_BODY)
        return library.Response(response.status_code, headers=kept, content=response.content)
