"""Warnings for a set-up in which the proxy works, but does little good."""

import math
import re

import httpx2

from contextkit.conversation.settings import Settings
from contextkit.history.messages import Json
from contextkit.wire.preamble import read_preamble
from contextkit.wire.sse import load

ENOUGH_ROOM_TOKENS = 40_000
"""For the conversation itself. Less will do where the fixed prompt and the reply take no more."""
OTHER_APIS = {
    "Vertex AI": re.compile(r"/publishers/.*:(?:\w*[Pp]redict|\w*[Gg]enerateContent)$"),
    "Gemini": re.compile(r":\w*[Gg]enerateContent$"),
    "Bedrock Converse": re.compile(r"/converse(?:-stream)?$"),
    "Bedrock": re.compile(r"/invoke(?:-with-response-stream)?$"),
    "Ollama": re.compile(r"/api/(?:chat|generate)$"),
}


def about_route(request: httpx2.Request) -> str | None:
    """For a request that is forwarded as it is, if it holds a conversation."""
    if request.method != "POST":
        return None
    name = next((name for name, route in OTHER_APIS.items() if route.search(request.url.path)), None)
    if name is None and not {"messages", "contents"} & load(request.content).keys():
        return None
    return (
        f"Requests to {f'the {name} API' if name else 'an unknown route'} are forwarded unmanaged. Only /v1/messages, "
        "/chat/completions and /responses are managed; many providers offer one of those too."
    )


def about_window(request: Json, settings: Settings) -> str | None:
    """For a window that the user chose. Nothing can be done about a model's own."""
    window = min(filter(None, (settings.window, settings.policy.budget.max_tokens)), default=None)
    if window is None:
        return None
    fixed = read_preamble(request, settings.format, (), settings.count, None).tokens
    reply = settings.format.reply_tokens(request) or 0
    enough = fixed + reply + min(fixed + reply, ENOUGH_ROOM_TOKENS)
    if window >= enough:
        return None
    # Rounded, so that requests which differ by a few tokens give the same warning.
    taken = f"about {_rounded_up(fixed):,} for its prompt and tools"
    taken += f", and keeps {reply:,} for the reply" if reply else ""
    return (
        f"A window of {window:,} tokens leaves little or no room for the conversation: the agent takes {taken}. "
        f"--window {_rounded_up(enough * 1.05)} would do."
    )


def _rounded_up(tokens: float) -> int:
    return math.ceil(tokens / 1000) * 1000
