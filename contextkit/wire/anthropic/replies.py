"""Replies of the Anthropic Messages API."""

from collections.abc import Mapping, Sequence, Set
from typing import ClassVar

from contextkit.history.messages import Json
from contextkit.wire.anthropic.breakpoints import LEAST_CACHED_TOKENS, with_breakpoints
from contextkit.wire.anthropic.messages import THINKING
from contextkit.wire.anthropic.stream import AnthropicSplice
from contextkit.wire.api import Api, Completion, StableEnds, ToolCall, without_nulls

SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
FINISHED = ("tool_use", "end_turn", None)


class AnthropicApi(Api):
    name = sdk = "anthropic"
    resource = "messages"
    route = "/v1/messages"
    companions = ("/v1/messages/count_tokens",)
    reply_key = "content"
    no_tools: ClassVar[object] = {"type": "none"}
    takes_schema_bounds = False  # Claude refuses `maxItems` and `maxLength`
    reply_shapers = ("stop_sequences",)

    def can_extend(self, request: Json) -> bool:
        # Nothing is cached without a marker, and only a reply may follow a system message.
        last = request["messages"][-1]
        blocks = last["content"] if isinstance(last["content"], list) else []
        is_cached = any(each.get("cache_control") for each in (request, *blocks))
        return is_cached and last["role"] == "user" and not request.get("mcp_servers") and super().can_extend(request)

    def fixes_format(self, request: Json) -> bool:
        return bool(request.get("output_format") or (request.get("output_config") or {}).get("format"))

    def thinking_tokens(self, request: Json) -> int:
        return int((request.get("thinking") or {}).get("budget_tokens") or 0)

    def can_hide_calls(self, request: Json) -> bool:
        return not request.get("thread")  # a thread keeps its first tools, for turns that we cannot answer

    def with_tools_off(self, request: Json, ours: Set[str]) -> Json:
        # Signatures cover the tool definitions, so where there is thinking, all tools are switched off in place.
        # So they are where only deferred tools would be left, which is refused.
        contents = (message["content"] for message in request["messages"] if isinstance(message["content"], list))
        all_deferred = {tool.get("defer_loading") for tool in request["tools"] if tool.get("name") not in ours} == {
            True
        }
        if all_deferred or any(block.get("type") in THINKING for content in contents for block in content):
            return request | {"tool_choice": self.no_tools}
        return super().with_tools_off(request, ours)

    def refusal(self, request: Json, headers: Mapping[str, object]) -> Json | None:
        """The error that makes the SDK's tool runner, which starts a thread unasked, send whole histories instead."""
        helpers = " ".join(str(value) for name, value in headers.items() if name.lower() == "x-stainless-helper")
        if request.get("thread") != {"type": "create"} or "BetaToolRunner" not in helpers:
            return None
        body = self.error(400, "contextkit cannot manage a server-held thread. Pass thread=False to tool_runner.")
        body["error"]["details"] = {"error_code": "thread_unsupported_request", "unsupported": ["contextkit"]}
        return body

    def with_breakpoints(self, request: Json, tokens: int, stable: StableEnds, previous: Sequence[Json]) -> Json:
        return (
            request
            if tokens < LEAST_CACHED_TOKENS
            else with_breakpoints(request, stable.messages, previous, stable.lasting)
        )

    def error(self, status: int, message: str) -> Json:
        kind = "request_too_large" if status == 413 else "invalid_request_error" if status < 500 else "api_error"
        return {"type": "error", "error": {"type": kind, "message": message}}

    def messages(self, reply: Json) -> list[Json]:
        # A reply may hold blank text, which a request may not.
        blocks = [
            without_nulls(b) for b in reply["content"] if b.get("type") != "text" or (b.get("text") or "").strip()
        ]
        return [{"role": "assistant", "content": blocks}]

    def calls(self, reply: Json) -> list[ToolCall]:
        uses = (block for block in reply["content"] if block.get("type") == "tool_use")
        return [ToolCall(use.get("id", ""), use.get("name", ""), use.get("input") or {}) for use in uses]

    def with_calls(self, reply: Json, calls: Sequence[ToolCall]) -> Json:
        new = ({"name": call.name, "input": call.arguments} for call in calls)
        return reply | {"content": [b | next(new) if b.get("type") == "tool_use" else b for b in reply["content"]]}

    def awaits_loop(self, reply: Json) -> bool:
        return bool(self.calls(reply))

    def cut_short(self, reply: Json) -> bool:
        return reply.get("stop_reason") not in FINISHED

    def shown(self, reply: Json, request: Json, ours: Set[str]) -> Json:
        def theirs(blocks: list[Json]) -> list[Json]:
            return [block for block in blocks if block.get("type") in SERVER_CALLS or block.get("name") not in ours]

        shown = reply | {key: theirs(reply[key]) for key in ("content", "incomplete_content") if reply.get(key)}
        if shown != reply and shown.get("stop_reason") == "tool_use" and not self.awaits_loop(shown):
            shown["stop_reason"] = "end_turn"
        return shown

    def joined(self, replies: Sequence[Json]) -> Json:
        content = [block for reply in replies for block in reply["content"]]
        return replies[-1] | {"id": replies[0].get("id"), "content": content}

    def splice(self, request: Json, ours: Set[str]) -> AnthropicSplice:
        return AnthropicSplice(ours)

    def prompting(self, prompt: str, schema: Json | None, max_tokens: int) -> Json:
        shaped = {"output_config": {"format": {"type": "json_schema", "schema": schema}}} if schema else {}
        return {"messages": [{"role": "user", "content": prompt}], "max_tokens": max_tokens, **shaped}

    def completion(self, reply: Json) -> Completion:
        return Completion.of(reply["content"], reply.get("stop_reason"))
