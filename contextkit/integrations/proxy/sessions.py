"""What Claude Code, Codex and OpenCode say about a request in its headers."""

from dataclasses import dataclass

import httpx2

from contextkit.history.messages import Json
from contextkit.wire import Api
from contextkit.wire.declaring import declared_in
from contextkit.wire.sse import load
from contextkit.wire.windows import BETA_HEADER, LONG_CONTEXT_BETA

CLAUDE_CODE_WINDOW = 400_000
"""As its /context shows. It compacts there, however many tokens the model takes."""
CLAUDE_4_6_WINDOW = 200_000
"""The same for these models, unless `[1m]` follows their name. Newer ones ignore that, and send no header for it."""
CODEX_SHARE = 0.95
CODEX_WINDOW = int(CODEX_SHARE * 272_000)
"""Codex uses 95% of 272,000 tokens, however many the model takes, and compacts by itself shortly before that."""


@dataclass(frozen=True)
class Session:
    name: str
    """Of the conversation. A sub-agent has its own."""
    is_auxiliary: bool = False
    """The agent says that this request is none of its turns."""
    window: int | None = None
    """The most that the agent would use of any window."""


def session_of(headers: httpx2.Headers, model: str) -> Session | None:
    if id := headers.get("x-claude-code-session-id"):
        name = "/".join(filter(None, (id, headers.get("x-claude-code-agent-id"))))
        usual = CLAUDE_4_6_WINDOW if "-4-6" in model else CLAUDE_CODE_WINDOW
        window = None if LONG_CONTEXT_BETA in headers.get(BETA_HEADER, "") else usual
        return Session(name, headers.get("x-claude-code-request-class") == "auxiliary", window)
    if id := headers.get("x-opencode-session-id"):
        return Session(id)
    if id := headers.get("session-id"):
        source = load(headers.get("x-codex-turn-metadata", "").encode()).get("thread_source")
        window = CODEX_WINDOW if "originator" in headers else None
        return Session(headers.get("thread-id") or id, source not in (None, "user", "subagent"), window)
    return None


def is_side_request(session: Session, api: Api, request: Json) -> bool:
    """A single question, such as for a title. One that repeats the history has to be fitted like any turn."""
    history = _objects(api.history(request))
    tools = [*_objects(request.get("tools")), *declared_in(history)]
    has_no_tools = all(str(tool.get("type")).startswith("web_search") for tool in tools)
    if any(item.get("role") == "assistant" or "call_id" in item for item in history):
        return session.is_auxiliary and has_no_tools
    choice = request.get("tool_choice")
    is_forced = isinstance(choice, dict) and ("name" in choice or "function" in choice)
    return session.is_auxiliary or is_forced or has_no_tools


def _objects(value: object) -> list[Json]:
    """What is malformed is refused later, with its cause."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
