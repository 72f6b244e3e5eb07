"""`contextkit run`."""

import os
import secrets
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from contextkit.cli.common import NearestRootOption, PolicyOption, WindowOption, nearest_root, repeated
from contextkit.errors import InputError

NOT_RUNNABLE, NOT_FOUND = 126, 127  # as a shell has them
MOST_WARNINGS = 5


def run(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="The agent, with its own arguments.")],
    upstream: Annotated[
        str | None, typer.Option(help="The provider's base URL. Otherwise the one that the agent would have used.")
    ] = None,
    window: WindowOption = None,
    policy: PolicyOption = None,
    root: NearestRootOption = None,
) -> None:
    """Run Claude Code, Codex, OpenCode or any other agent with its context managed."""
    if os.name != "posix":
        raise InputError("contextkit run needs Linux, macOS or WSL. On Windows, use `contextkit proxy`.")
    from contextkit.conversation.settings import Settings
    from contextkit.evaluation.stats.wording import closing_lines
    from contextkit.integrations.run.child import die_of
    from contextkit.integrations.run.supervisor import supervise
    from contextkit.store.opening import project_namespace, shared_url
    from contextkit.wire import format_named

    folder = root or nearest_root(policy)
    settings = Settings.of(format_named("chat"), policy, folder, window=window, run=secrets.token_hex(6))
    if shared_url(settings.policy):  # other projects are in that store too
        settings = replace(settings, namespace=project_namespace(settings.root))
    try:
        code, warnings = supervise(command, settings, upstream)
    except OSError as error:
        if error.filename != command[0]:
            raise
        _say([f"contextkit: Cannot run {command[0]}: {error.strerror}."])
        raise typer.Exit(NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE) from None
    outcome = closing_lines(settings, shlex.join(["contextkit", "stats", *repeated(root=root, policy=policy)]))
    if len(warnings) > MOST_WARNINGS + 1:
        warnings[MOST_WARNINGS:] = [f"{len(warnings) - MOST_WARNINGS} more warnings are left out."]
    _say([*(f"contextkit: {line}" for line in warnings), *outcome])
    if code < 0:
        die_of(-code)
    raise typer.Exit(code)


def _say(lines: list[str]) -> None:
    with suppress(OSError):  # the terminal may be gone, and the exit code is still the command's
        for line in lines:
            print(line, file=sys.stderr, flush=True)
