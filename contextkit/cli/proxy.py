"""`contextkit proxy`."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from contextkit.cli.common import PolicyOption, RootOption, WindowOption


def proxy(
    upstream: Annotated[str, typer.Option(help="The provider's base URL, such as https://api.anthropic.com.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8787,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    window: WindowOption = None,
    policy: PolicyOption = None,
    root: RootOption = Path(),
    project_files: Annotated[
        bool, typer.Option("--project-files", help="Show every caller the project's plan, and read and write memory.")
    ] = False,
    max_body_mb: Annotated[int, typer.Option(min=1, help="Refuse larger requests.")] = 64,
    usage: Annotated[
        Literal["sum", "last"],
        typer.Option(help="After hidden recall rounds, report the usage of all, or of the last request that was sent."),
    ] = "sum",
    key_header: Annotated[
        list[str] | None, typer.Option(help="A further header that tells callers apart. It may be given again.")
    ] = None,
    grace_seconds: Annotated[int, typer.Option(min=0, help="How long requests may go on after SIGTERM.")] = 8,
) -> None:
    """Manage the context of any agent that can be given a base URL."""
    from contextkit.conversation.settings import Settings
    from contextkit.integrations.proxy.app import Proxy
    from contextkit.integrations.proxy.callers import Callers
    from contextkit.integrations.proxy.responder import Responder
    from contextkit.integrations.proxy.server import listen, server_for
    from contextkit.integrations.proxy.upstream import Upstream
    from contextkit.wire import format_named

    settings = Settings.of(format_named("chat"), policy, root, window=window, project_files=project_files)
    responder = Responder(Upstream(upstream), settings, Callers(key_header or ()), sums_usage=usage == "sum")
    server = server_for(Proxy(responder, max_body_bytes=max_body_mb * 1_000_000), grace_seconds)
    listener = listen(host, port)
    _log_events()
    address = f"[{host}]" if ":" in host else host
    print(f"Listening on http://{address}:{listener.getsockname()[1]} for {upstream}", flush=True)
    with suppress(KeyboardInterrupt):
        server.run([listener])


def _log_events() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("contextkit")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
