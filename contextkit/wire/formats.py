"""The formats by name, and their APIs by route."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from contextkit.errors import InputError
from contextkit.history.messages import Json
from contextkit.wire.api import Api
from contextkit.wire.base import Format
from contextkit.wire.values import plain

REGISTERED = ("anthropic", "chat", "responses")
"""Each is a package beside this module, with a `FORMAT` and an `API`."""

_PACKAGES = {name: import_module(f"contextkit.wire.{name}") for name in REGISTERED}
FORMATS: dict[str, Format] = {name: package.FORMAT for name, package in _PACKAGES.items()}
APIS: dict[str, Api] = {name: package.API for name, package in _PACKAGES.items()}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"Unknown format {name!r}. Use one of: {', '.join(FORMATS)}.")
    return FORMATS[name]


def api_at(method: str, path: str) -> Api | None:
    """The API that asks a model for a reply at this route, if any does."""
    return next((api for api in APIS.values() if method.upper() == "POST" and path.endswith(api.route)), None)


def api_of(reply: Json) -> Api | None:
    return next((api for api in APIS.values() if api.is_reply(reply)), None)


def reply_in(response: object) -> list[Json]:
    """The messages of a response, given as an SDK object or as JSON. None if it is an error, or only usage."""
    with suppress(InputError, LookupError, TypeError, AttributeError):
        reply = plain(response)
        return api.messages(reply) if (api := api_of(reply)) else []
    return []


def endpoint_of(client: Any, conversation_format: str) -> tuple[Api, Callable[..., Any]] | None:
    """The API to use on an SDK client, and its `create`. The conversation's own is the one known to be served."""
    apis = (APIS[conversation_format], *APIS.values())
    return next(((api, api.create_of(client)) for api in apis if hasattr(client, api.resource)), None)
