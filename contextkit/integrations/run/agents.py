"""The agents that are known by their command's name."""

import re
from collections.abc import Callable
from pathlib import Path

from contextkit.integrations.run import claude_code, codex, mini, opencode
from contextkit.integrations.run.launch import Launch, prepare_any

Prepare = Callable[[Launch], None]

AGENTS: dict[str, Prepare] = {
    "claude": claude_code.prepare,
    "claude-code": claude_code.prepare,
    "codex": codex.prepare,
    "opencode": opencode.prepare,
    "opencode-ai": opencode.prepare,
    "mini": mini.prepare,
    "mini-swe-agent": mini.prepare,
}
PACKAGE_RUNNERS = ("npx", "bunx", "pnpx", "uvx")
VERSION = re.compile(r"(?<=\w)(?:@|==)[^/]*$")


def agent_of(command: list[str]) -> tuple[Prepare, int]:
    """What prepares this command, and where the agent's own arguments begin."""
    at, name = 0, Path(command[0]).stem
    if name in PACKAGE_RUNNERS:
        at = next((at for at, word in enumerate(command) if at and not word.startswith("-")), 0)
        name = Path(VERSION.sub("", command[at])).name
    return AGENTS.get(name, prepare_any), at + 1
