"""Shelves a request's tools when they take too much of the window, and answers the model's calls for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from contextkit.caching import cached_property
from contextkit.conversation.settings import Settings
from contextkit.conversation.turn import Turn
from contextkit.errors import ContextkitError
from contextkit.history.hosts import tools as host_tools
from contextkit.history.messages import Json
from contextkit.history.tools import FOUND, RELAY, Reply, Tool, json_object, relayed
from contextkit.planning.shelving import NOT_RESOLVED
from contextkit.policy import Policy
from contextkit.retrieval.encoders import encoder_named, warn_of_failure
from contextkit.retrieval.tools import ToolIndex
from contextkit.wire import shelf as shelves
from contextkit.wire.base import tool_name
from contextkit.wire.formats import APIS
from contextkit.wire.preamble import Preamble
from contextkit.wire.shelf import Shelf
from contextkit.wire.values import compact_json, fingerprint, plain, unmarked

MATCHES = 5
LISTING_SHARE = 0.4
"""Of the tools' share of the window."""
MOST_LISTING_TOKENS = 4_000
REPLY_SHARE = 0.5
"""Likewise."""
NO_QUERY = "Give a `query`: what you need to do, or the names of tools."
NO_MATCH = "No tool matches. Try other words, or a name from the list."


@dataclass(frozen=True)
class Finder:
    shelf: Shelf
    embeddings: str | None

    @cached_property
    def _index(self) -> ToolIndex:
        tools = [each.tool for each in self.shelf.tools.values()]
        if self.embeddings:
            try:
                return ToolIndex(tools, encoder_named(self.embeddings))
            except ContextkitError as error:
                warn_of_failure(error)
        return ToolIndex(tools)

    def owns(self, name: str) -> bool:
        return any(tool.name == name for tool in self.shelf.ours.values())

    def run(self, name: str, arguments: Mapping[str, Any] | str) -> Reply:
        if name == RELAY:
            return Reply(self._fault(arguments) or NOT_RESOLVED)
        return Reply(self._find((json_object(arguments) or {}).get("query")))

    def _find(self, query: object) -> str:
        if not isinstance(query, str) or not query.strip():
            return NO_QUERY
        room = REPLY_SHARE * self.shelf.max_tokens
        names: list[str] = []
        for name in self._index.search(query, MATCHES):
            if (tokens := self.shelf.tools[name].tokens) <= room or not names:
                room -= tokens
                names.append(name)
        return "\n".join([FOUND + ", ".join(names), *map(self._described, names)]) if names else NO_MATCH

    def resolve(self, name: str, arguments: object) -> tuple[str, Json] | None:
        """The call that this one stands for, if it is a relayed call that the loop can run."""
        return relayed(arguments) if name == RELAY and not self._fault(arguments) else None

    def _fault(self, arguments: object) -> str | None:
        """No provider checks a relayed call, and the model may have guessed it from the listing."""
        if not (meant := relayed(arguments)):
            return "Error: not run. Give the tool's `name`, and its `arguments` as a JSON object, and nothing else."
        name, given = meant
        if name not in self.shelf.tools:
            return (
                f"Error: not run. {name[:80]!r} is not one that {self.shelf.finder.name} lists. "
                "Call a declared tool directly, or search for another."
            )
        required = self.shelf.tools[name].tool.parameters.get("required")
        missing = [str(key) for key in required if str(key) not in given] if isinstance(required, list) else []
        return f"Error: not run. It needs {', '.join(missing)}.\n{self._described(name)}" if missing else None

    def _described(self, name: str) -> str:
        tool = self.shelf.tools[name].tool
        return compact_json({"name": name, "description": tool.description, "parameters": tool.parameters})


def finder_of(turn: Turn | None) -> Finder | None:
    """For an adapter, whose conversation may serve another request before this turn's calls are run."""
    return turn._finder if turn else None


class Shelver:
    """Remembers its last work, since a loop sends the same tools turn after turn."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last: tuple[object, Preamble] | None = None
        self.finder: Finder | None = None
        """For the last request, if its tools were shelved."""

    def fitted(self, preamble: Preamble, request: Mapping[str, Any], window: int) -> Preamble:
        format, policy = self._settings.format, self._settings.policy.tools
        room = int(policy.share * window)
        if preamble.tool_tokens <= room:
            self._last = self.finder = None
            return preamble
        loading = format.tool_loading(request) if APIS[format.name].can_hide_calls(dict(request)) else None
        chosen = frozenset(shelves.names_in(plain(request.get("tool_choice") or None)))
        if self._last is None or self._last[0] != (preamble, room, loading, chosen):
            shelf = self._shelf(preamble, room, is_native=loading == "native" and policy.native) if loading else None
            shelf = shelf and replace(shelf, chosen=chosen.intersection(shelf.tools))
            self._last = (preamble, room, loading, chosen), self._with(shelf, preamble) if shelf else preamble
            self.finder = Finder(shelf, self._settings.policy.recall.embeddings) if shelf else None
        return self._last[1]

    def _shelf(self, preamble: Preamble, room: int, *, is_native: bool) -> Shelf | None:
        settings, names = self._settings, {tool_name(tool) for tool in preamble.tools}
        if RELAY in names or any(tool.get("defer_loading") for tool in preamble.tools):
            return None  # the caller has a search of its own
        stays = _staying(settings.policy, list(preamble.ours.values()))
        tools = shelves.shelvable(preamble.tools, stays, settings.count)
        listed = min(int(LISTING_SHARE * room), MOST_LISTING_TOKENS)
        finder = shelves.find_tool(
            shelves.listing([each.tool for each in tools.values()], listed, settings.count), names
        )
        shelf = Shelf(settings.format, tools, finder, is_native, room, marker=shelves.last_marker(preamble.tools))
        return shelf if shelf.tokens(tools) > 2 * settings.count(compact_json(self._ours(shelf))) else None

    def _ours(self, shelf: Shelf) -> list[Json]:
        return [self._settings.format.definition(tool) for tool in shelf.ours.values()]

    def _with(self, shelf: Shelf, preamble: Preamble) -> Preamble:
        count, everything = self._settings.count, [unmarked(tool) for tool in preamble.tools]
        tools = [*(tool for tool in everything if tool_name(tool) not in shelf.tools), *self._ours(shelf)]
        return replace(
            preamble,
            tools=tools,
            shelf=shelf,
            ours=preamble.ours | shelf.ours,
            tool_tokens=preamble.tool_tokens - count(compact_json(everything)) + count(compact_json(tools)),
            digest=fingerprint([{"content": preamble.digest, "chosen": sorted(shelf.chosen)}, *tools]),
        )


def _staying(policy: Policy, ours: list[Tool]) -> Callable[[str], bool]:
    """An agent does not think of searching for the tools by which it answers, asks or loads instructions."""
    added = policy.hosts.tools
    names = {*host_tools.ANSWER_TOOLS, *host_tools.QUESTION_TOOLS, *host_tools.PLAN_TOOLS}
    names |= {*added.answer, *added.question, *added.plan, *policy.offload.protect_tools, *(tool.name for tool in ours)}
    return lambda name: name in names or any(fnmatchcase(name, pattern) for pattern in policy.tools.keep)
