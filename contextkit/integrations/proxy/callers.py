"""Tells the proxy's callers apart by their credentials, so that each has a namespace of its own."""

import re
from collections.abc import Callable, Iterable

import httpx2
from blake3 import blake3

from contextkit.errors import InputError
from contextkit.integrations.headers import NAMESPACE

KEY_HEADER_ENDINGS = ("authorization", "api-key")
KEY_PARAMETERS = ("key", "api-key", "api_key")
SHORTEST_REAL_KEY = 24
"""An SDK insists on a key, so a caller who authenticates in another way sends one such as "unused" or "EMPTY"."""
ACCOUNT_HEADERS = (
    "openai-organization",
    "openai-project",
    "chatgpt-account-id",
    "anthropic-workspace-id",
    "anthropic-beta",
)
CREDENTIAL = re.compile(
    r"key|token(?![si])|auth|secret|passw|credential|jwt|subscription|principal|identity|tenant|customer"
    r"|(?:user|account|client)[-_]?(?:id|name|email)|(?:^|-)user$|email"
)
PASSING = re.compile(r"idempoten|cache|[cx]srf|session-key")
"""These look like credentials, but change from one request or conversation to the next."""
ROUTING_COOKIE = re.compile(
    r"AWS[AE]LB|_+cf|cf_|ARRAffinity|ApplicationGatewayAffinity|GCI?LB|BIGipServer|INGRESSCOOKIE|SERVERID|route="
    r"|_ga[_=]"
)
ORDINARY = re.compile(
    r"host$|accept|content-|user-agent|cookie|origin|referer|sec-|cache-|pragma|priority|trace|baggage|via$|forwarded"
    r"|x-forwarded-|x-real-ip|x-stainless-|x-request-id|idempotency-|anthropic-|openai-|contextkit-"
)
TOLD_APART = (
    "A caller has no API key, or only a placeholder, so it is known by its cookies and by the headers that look like "
    "credentials. Whenever those change, it starts in a new namespace."
)
BY_ADDRESS = (
    "A caller on another machine has no API key, or only a placeholder, so it is kept apart by its address. To follow "
    f"it from one address to another, give it a key of {SHORTEST_REAL_KEY} characters or a {NAMESPACE} header."
)
AS_ONE = (
    "Callers on this machine with no API key, or the same placeholder, count as one, and share ids and memory. "
    f"If they act for different people, have each send a {NAMESPACE} header."
)
UNTOLD = "A caller with no API key sent {names}. If that says who it is, restart with --key-header NAME."
ADDRESS = "contextkit.address"
"""The request's extension that says where it came from."""
THIS_MACHINE = ("127.0.0.1", "::1")


class Callers:
    def __init__(self, key_headers: Iterable[str] = (), *, only: str | None = None) -> None:
        """With `only`, there is one caller whatever its credentials are, and that is its namespace."""
        self._key_headers, self._only = frozenset(name.lower() for name in key_headers), only

    def namespace_of(self, request: httpx2.Request, warn: Callable[[str], None]) -> str:
        """A header can divide the caller's namespace, but not leave it."""
        owner = self._only or self._owner(request, warn)
        name = request.headers.get(NAMESPACE)
        if name == "":
            raise InputError(f"The {NAMESPACE} header is empty. Give it a name, or leave it out.")
        return f"{owner}/{name}" if name else owner

    def credentials(self, request: httpx2.Request) -> dict[str, str]:
        """The headers that a request of our own needs, to be taken for the caller's."""
        named = {*ACCOUNT_HEADERS, *self._key_headers, "cookie"}
        return {name: value for name, value in request.headers.items() if name in named or _is_credential(name)}

    def _owner(self, request: httpx2.Request, warn: Callable[[str], None]) -> str:
        headers = request.headers
        keys = {value.removeprefix("Bearer ") for name, value in headers.items() if name.endswith(KEY_HEADER_ENDINGS)}
        keys |= {value for name, value in request.url.params.multi_items() if name in KEY_PARAMETERS}
        named = {f"{name}: {headers[name]}" for name in self._key_headers if name in headers}
        if all(len(key) < SHORTEST_REAL_KEY for key in keys):
            if others := _other_credentials(request):
                warn(TOLD_APART)
                keys |= others
            elif not (named or NAMESPACE in headers):
                keys |= _last_resort(request, warn)
        if not (keys := keys | named):
            return "no-key"
        digest = blake3(repr(sorted(keys)).encode(), derive_key_context="contextkit proxy namespace v1")
        return f"key-{digest.hexdigest(16)}"


def _last_resort(request: httpx2.Request, warn: Callable[[str], None]) -> set[str]:
    """An unknown header cannot tell callers apart, since it may differ in every request."""
    if (address := request.extensions[ADDRESS]) not in THIS_MACHINE:
        warn(BY_ADDRESS)
        return {f"address: {address}"}
    warn(AS_ONE)
    if unknown := sorted(name for name in request.headers if not (ORDINARY.match(name) or _is_credential(name))):
        warn(UNTOLD.format(names=", ".join(unknown)))
    return set()


def _other_credentials(request: httpx2.Request) -> set[str]:
    cookies = (cookie.strip() for header in request.headers.get_list("cookie") for cookie in header.split(";"))
    found = {f"cookie: {each}" for each in cookies if each and not (ROUTING_COOKIE.match(each) or _is_passing(each))}
    headers = [(name, value) for name, value in request.headers.items() if not name.endswith(KEY_HEADER_ENDINGS)]
    parameters = [(name, value) for name, value in request.url.params.multi_items() if name not in KEY_PARAMETERS]
    return found | {f"{name}: {value}" for name, value in (*headers, *parameters) if _is_credential(name.lower())}


def _is_credential(name: str) -> bool:
    return name.endswith(KEY_HEADER_ENDINGS) or bool(CREDENTIAL.search(name) and not PASSING.search(name))


def _is_passing(cookie: str) -> bool:
    return bool(PASSING.search(cookie.partition("=")[0].lower()))
