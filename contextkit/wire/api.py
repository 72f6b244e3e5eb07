"""What a wrapper, the proxy and the summariser must know of an API, beyond the shape of its messages.

`ours` is always the names of the tools that the loop must not see.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, ClassVar, NamedTuple

from contextkit.history.messages import Json
from contextkit.wire.base import tool_name
from contextkit.wire.splice import Splice
from contextkit.wire.values import compact_json

SCHEMA_NAME = "context_notes"
_CUT_SHORT = ("max_tokens", "model_context_window_exceeded", "length", "max_output_tokens")
_RUN_BY_PROVIDER = ("mcp", "code_execution", "code_interpreter")
"""Tools that could change something before we had the chance to refuse the call."""
_FINISHED = ("end_turn", "stop_sequence", "stop", "completed", None)


class Completion(NamedTuple):
    """The text reply to one prompt."""

    text: str
    truncated: bool = False
    failure: str = ""
    """Why the model gave no answer, such as a refusal. Providers report these with HTTP 200."""

    @staticmethod
    def of(parts: list[Json], stop: str | None) -> "Completion":
        text = "".join(part["text"] for part in parts if part["type"] in ("text", "output_text"))
        failure = "" if stop in _FINISHED or stop in _CUT_SHORT else f"the model stopped with {stop!r}"
        return Completion(text, stop in _CUT_SHORT, failure)


class StableEnds(NamedTuple):
    """Where the next rewrite is expected to begin."""

    lasting: str
    """The text of the last block that a compaction leaves alone."""
    messages: Sequence[int]
    """The last message that an offload leaves alone."""


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Json | str

    @property
    def as_text(self) -> Json:
        """The name and arguments as OpenAI writes them."""
        arguments = self.arguments if isinstance(self.arguments, str) else compact_json(self.arguments)
        return {"name": self.name, "arguments": arguments}


class Api(ABC):
    name: ClassVar[str]
    sdk: ClassVar[str] = "openai"
    resource: ClassVar[str]
    """The attribute by which the SDK's client offers this API."""
    route: ClassVar[str]
    companions: ClassVar[tuple[str, ...]] = ()
    """The routes that take the same request, and do something else with it than to ask for a reply."""
    history_key: ClassVar[str] = "messages"
    reply_key: ClassVar[str]
    no_tools: ClassVar[object] = "none"
    takes_schema_bounds: ClassVar[bool] = True
    older_names: ClassVar[Mapping[str, str]] = {}
    """Parameters that some servers know only by another name."""
    reply_shapers: ClassVar[tuple[str, ...]] = ()
    """Parameters that would cut or steer a reply to another question, and that no cache depends on."""

    def history(self, request: Json) -> list[Json] | None:
        history = request.get(self.history_key)
        return history if isinstance(history, list) and history else None

    def tool_names(self, request: Json) -> list[str]:
        return [name for tool in request.get("tools") or () if (name := tool_name(tool))]

    def can_hide_calls(self, request: Json) -> bool:
        """Whether this request gets a single reply, at once, whose calls can be answered."""
        return True

    def without_tools(self, request: Json, ours: Set[str]) -> Json:
        theirs = [tool for tool in request.get("tools") or () if tool_name(tool) not in ours]
        return request | {"tools": theirs} if theirs else {key: request[key] for key in request if key != "tools"}

    def with_tools_off(self, request: Json, ours: Set[str]) -> Json:
        """The request with the loop's own tools still usable, if it has any."""
        reduced = self.without_tools(request, ours)
        return reduced if "tools" in reduced else request | {"tool_choice": self.no_tools}

    def refusal(self, request: Json, headers: Mapping[str, object]) -> Json | None:
        """An error to answer with, because it makes the client send a request that we can manage instead."""
        return None

    def with_breakpoints(self, request: Json, tokens: int, stable: StableEnds, previous: Sequence[Json]) -> Json:
        """`previous` is the history sent last."""
        return request

    def can_extend(self, request: Json) -> bool:
        """Whether one more user message gets a free text reply, with nothing changed that the cache depends on."""
        choice = request.get("tool_choice") or "auto"
        is_free = (choice.get("type") if isinstance(choice, dict) else choice) in ("auto", "none")
        acts = any(str(tool.get("type")).startswith(_RUN_BY_PROVIDER) for tool in request.get("tools") or ())
        is_prefilled = request[self.history_key][-1].get("role") == "assistant"
        return is_free and not (acts or is_prefilled or self.fixes_format(request)) and self.can_hide_calls(request)

    def followed_by(self, request: Json, message: Json) -> Json:
        kept = {key: value for key, value in request.items() if key not in self.reply_shapers}
        return kept | {self.history_key: [*request[self.history_key], message]}

    def thinking_tokens(self, request: Json) -> int:
        """The part of the limit on the reply that the request sets aside for thinking."""
        return 0

    def create_of(self, client: Any) -> Callable[..., Any]:
        create: Callable[..., Any] = getattr(client, self.resource).create
        return create

    def asking_for_usage(self, request: Json) -> Json:
        return request

    def is_reply(self, body: object) -> bool:
        parts = body.get(self.reply_key) if isinstance(body, dict) else None
        return isinstance(parts, list) and all(isinstance(part, dict) for part in parts)

    def error(self, status: int, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    @abstractmethod
    def fixes_format(self, request: Json) -> bool:
        """Whether the reply must be something other than free text."""

    @abstractmethod
    def messages(self, reply: Json) -> list[Json]:
        """The reply as it goes into a history."""

    @abstractmethod
    def calls(self, reply: Json) -> list[ToolCall]:
        """The calls that could be to a tool of ours."""

    @abstractmethod
    def with_calls(self, reply: Json, calls: Sequence[ToolCall]) -> Json:
        """The reply with these names and arguments in place of those of its `calls`, one for one."""

    @abstractmethod
    def awaits_loop(self, reply: Json) -> bool:
        """Whether the model cannot go on until the loop answers something in this reply."""

    @abstractmethod
    def cut_short(self, reply: Json) -> bool: ...

    @abstractmethod
    def shown(self, reply: Json, request: Json, ours: Set[str]) -> Json:
        """The reply to the loop's `request` with no trace of our tools."""

    @abstractmethod
    def joined(self, replies: Sequence[Json]) -> Json:
        """What several shown replies add up to when they are streamed as one."""

    @abstractmethod
    def splice(self, request: Json, ours: Set[str]) -> Splice: ...

    @abstractmethod
    def prompting(self, prompt: str, schema: Json | None, max_tokens: int) -> Json:
        """Raw parameters, since the SDKs' typed calls raise on a truncated reply without saying why it stopped."""

    @abstractmethod
    def completion(self, reply: Json) -> Completion: ...


def without_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def total(first: Any, second: Any) -> Any:
    """Add two usage reports: counts are summed, lists joined, and for labels the later one stands."""
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: total(first.get(key), second.get(key)) for key in first | second}
    if all(type(value) in (int, float) for value in (first, second)) or type(first) is type(second) is list:
        return first + second
    return first if second is None else second
