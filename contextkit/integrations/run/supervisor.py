"""Starts the proxy, runs the command, and stops the proxy."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from contextkit.conversation.settings import Settings
from contextkit.conversation.telemetry import without_names
from contextkit.integrations.proxy.app import Proxy
from contextkit.integrations.proxy.callers import Callers
from contextkit.integrations.proxy.responder import Responder
from contextkit.integrations.proxy.server import listen, server_for
from contextkit.integrations.proxy.upstream import Upstream
from contextkit.integrations.run.agents import agent_of
from contextkit.integrations.run.child import run_child
from contextkit.integrations.run.launch import Launch
from contextkit.integrations.run.routes import Routes

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 1_000_000_000
"""An agent that never compacts sends all of its history, with every screenshot."""
GRACE_SECONDS = 1
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


def supervise(command: list[str], settings: Settings, upstream: str | None) -> tuple[int, list[str]]:
    """What `run_child` returns, and the warnings that were kept off the command's screen."""
    prepare, start = agent_of(command)

    def proxy_for(upstream: Upstream) -> Proxy:
        return Proxy(
            Responder(upstream, replace(settings, window=launch.window), callers, sums_usage=False),
            max_body_bytes=MAX_BODY_BYTES,
        )

    callers = Callers(only=settings.namespace)
    with listen(LOOPBACK, 0) as listener, ExitStack() as afterwards:
        routes = Routes(f"http://{LOOPBACK}:{listener.getsockname()[1]}", proxy_for)
        chosen = None if upstream is None else Upstream(upstream)
        window, is_enabled = settings.window, settings.policy.enabled
        launch = Launch(command[start:], _environment(), routes, chosen, window, is_enabled, afterwards)
        prepare(launch)
        with _warnings_held() as warnings, _serving(routes, listener):
            code = run_child([*command[:start], *launch.arguments], launch.environment)
    return code, list(warnings)


def _environment() -> dict[str, str]:
    """A company's HTTP proxy could not reach our address. We go through it in the command's place."""
    environment = dict(os.environ)
    if any(name.lower() in PROXY_VARIABLES for name in environment):
        listed = environment.get("no_proxy") or environment.get("NO_PROXY")
        exempt = listed if listed == "*" else ",".join(filter(None, (listed, LOOPBACK)))
        environment |= {"no_proxy": exempt, "NO_PROXY": exempt}
    return environment


@contextmanager
def _serving(routes: Routes, listener: socket.socket) -> Iterator[None]:
    server = server_for(routes, GRACE_SECONDS)
    thread = threading.Thread(target=server.run, args=([listener],), name="contextkit-proxy", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(2 * GRACE_SECONDS)


class _Holder(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.warnings: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.warnings[without_names(self.format(record), record).strip()] = None


@contextmanager
def _warnings_held() -> Iterator[dict[str, None]]:
    """Ours and any library's, each once."""
    holder = _Holder()
    logging.getLogger().addHandler(holder)
    logging.captureWarnings(True)
    try:
        yield holder.warnings
    finally:
        logging.captureWarnings(False)
        logging.getLogger().removeHandler(holder)
