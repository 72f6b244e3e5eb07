"""What a wrapped client knows, whichever SDK it is of."""

from collections.abc import Mapping
from weakref import WeakValueDictionary

import httpx2
from pydantic import BaseModel

from contextkit.context import Context
from contextkit.conversation.conversation import Conversation
from contextkit.conversation.settings import Settings
from contextkit.errors import InputError
from contextkit.forking import Lock
from contextkit.history.messages import Json, digest_of
from contextkit.integrations.exchange import CONTEXT_EXTENSION, Exchange, is_manageable
from contextkit.integrations.headers import CONVERSATION, NAMESPACE, value_of
from contextkit.integrations.links import Link
from contextkit.integrations.pool import Pool, Scope, mark_of
from contextkit.wire import Api, api_of, format_named
from contextkit.wire.windows import BETA_HEADER

MAX_REPLIES = 10_000
WRAPPED_TWICE = "This client is already wrapped. Wrap the original client once, and share the result."

_by_reply: WeakValueDictionary[str, Context] = WeakValueDictionary()
_by_reply_lock = Lock()


class Host:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.enabled = settings, settings.policy.enabled
        self._pool = Pool()

    def manages(self, api: Api, request: Json) -> bool:
        return self.enabled and is_manageable(api, request, self._pool)

    async def respond(self, api: Api, request: Json, headers: Mapping[str, object], link: Link) -> httpx2.Response:
        namespace = value_of(headers, NAMESPACE)
        if namespace == "":  # falling back to the default would put one user's data with everyone's
            raise InputError(f"The {NAMESPACE} header is empty. Give it a name, or leave it out.")
        name = value_of(headers, CONVERSATION) or self._settings.conversation
        scope = Scope(api.name, namespace or self._settings.namespace, name)
        exchange = Exchange(api, request, link, self._pool, value_of(headers, BETA_HEADER))
        return await exchange.respond(scope, self._conversation, _note)

    def _conversation(self, scope: Scope) -> Conversation:
        return scope.opened(self._settings, format=format_named(scope.format))


def context_behind(response: object) -> Context | None:
    if isinstance(response, BaseModel):
        return _by_reply.get(_key(response.model_dump(exclude_unset=True, warnings=False)))
    for holder in ("http_response", "response", "_response"):
        if isinstance(extensions := getattr(getattr(response, holder, None), "extensions", None), dict):
            context: Context | None = extensions.get(CONTEXT_EXTENSION)
            return context
    return None


def _note(reply: Json, context: Context) -> None:
    key = _key(reply)
    with _by_reply_lock:
        _by_reply[key] = context
        if len(_by_reply) > MAX_REPLIES:
            _by_reply.pop(next(iter(_by_reply), ""), None)


def _key(reply: Json) -> str:
    # Some servers repeat their ids, so what the reply says counts too.
    api = api_of(reply)
    return digest_of(repr((reply.get("id"), mark_of(api.name, api.messages(reply))))) if api else ""
