"""Serves an ASGI application, with uvicorn set up as a proxy needs it."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from contextkit.errors import InputError, missing_extra

if TYPE_CHECKING:
    import uvicorn

KEEP_ALIVE_SECONDS = 120  # longer than clients keep an idle connection, so that they are the ones to close it
OF_UPGRADES = ("Unsupported upgrade request", "No supported WebSocket library")


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: Callable[..., Awaitable[None]], grace_seconds: int) -> "uvicorn.Server":
    """Once told to stop, it takes no new request, and cuts off those that outlast the grace period."""
    try:
        import uvicorn
    except ImportError:
        raise missing_extra("The proxy", "proxy") from None
    logging.getLogger("uvicorn.error").addFilter(_is_news)
    # An access log would show keys that are sent in a query. The date and server headers are the upstream's.
    config = uvicorn.Config(
        app,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=grace_seconds,
        forwarded_allow_ips="*",  # behind a gateway, a caller's address is the one in X-Forwarded-For
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        date_header=False,
        server_header=False,
    )
    return uvicorn.Server(config)


def _is_news(record: logging.LogRecord) -> bool:
    """We refuse WebSockets and cut requests off on purpose."""
    was_cut_off = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not (was_cut_off or str(record.msg).startswith(OF_UPGRADES))
