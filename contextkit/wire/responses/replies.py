"""Replies of the OpenAI Responses API."""

from collections.abc import Sequence, Set
from functools import partial

from contextkit.history.messages import Json
from contextkit.wire.api import SCHEMA_NAME, Api, Completion, ToolCall, without_nulls
from contextkit.wire.responses.stream import ResponsesSplice, is_call_to, is_plain_call


class ResponsesApi(Api):
    name = resource = "responses"
    route = "/responses"
    companions = ("/responses/input_tokens", "/responses/compact")
    history_key = "input"
    reply_key = "output"

    def history(self, request: Json) -> list[Json] | None:
        text = request.get("input")
        return [{"role": "user", "content": text}] if isinstance(text, str) and text else super().history(request)

    def fixes_format(self, request: Json) -> bool:
        return bool(((request.get("text") or {}).get("format") or {}).get("type", "text") != "text")

    def can_hide_calls(self, request: Json) -> bool:
        return not request.get("background")

    def messages(self, reply: Json) -> list[Json]:
        return [without_nulls(item) for item in reply["output"]]

    def calls(self, reply: Json) -> list[ToolCall]:
        items = (item for item in reply["output"] if is_plain_call(item))
        return [ToolCall(item.get("call_id", ""), item.get("name", ""), item.get("arguments") or {}) for item in items]

    def with_calls(self, reply: Json, calls: Sequence[ToolCall]) -> Json:
        new = (call.as_text for call in calls)
        return reply | {"output": [item | next(new) if is_plain_call(item) else item for item in reply["output"]]}

    def awaits_loop(self, reply: Json) -> bool:
        # A tool that the server runs has its output in the same reply.
        items = [(str(item.get("type")), item.get("call_id")) for item in reply["output"]]
        answered = {None, *(call_id for kind, call_id in items if kind.endswith("_output"))}
        return any(kind == "mcp_approval_request" or call_id not in answered for kind, call_id in items)

    def cut_short(self, reply: Json) -> bool:
        return reply.get("status") not in ("completed", None)

    def shown(self, reply: Json, request: Json, ours: Set[str]) -> Json:
        # A response repeats the request that the server got, which is not quite the one that the loop made.
        shown = dict(reply)
        if reply.get("output"):
            shown["output"] = [item for item in reply["output"] if not is_call_to(ours, item)]
        if reply.get("tools"):
            shown["tools"] = [tool for tool in reply["tools"] if tool.get("name") not in ours]
        if reply.get("tool_choice") == self.no_tools:
            shown["tool_choice"] = request.get("tool_choice") or "auto"
        if isinstance(reply.get("instructions"), str):
            shown["instructions"] = request.get("instructions")
        return shown

    def joined(self, replies: Sequence[Json]) -> Json:
        output = [item for reply in replies for item in reply["output"]]
        return replies[-1] | {"id": replies[0].get("id"), "output": output}

    def splice(self, request: Json, ours: Set[str]) -> ResponsesSplice:
        return ResponsesSplice(ours, partial(self.shown, request=request, ours=ours))

    def prompting(self, prompt: str, schema: Json | None, max_tokens: int) -> Json:
        named = {"type": "json_schema", "name": SCHEMA_NAME, "strict": True, "schema": schema}
        request = {"input": [{"role": "user", "content": prompt}], "max_output_tokens": max_tokens, "store": False}
        return request | ({"text": {"format": named}} if schema else {})

    def completion(self, reply: Json) -> Completion:
        parts = [part for item in reply["output"] if item["type"] == "message" for part in item["content"]]
        stop = (reply.get("incomplete_details") or {}).get("reason") or reply.get("status")
        return Completion.of(parts, "refusal" if any(part["type"] == "refusal" for part in parts) else stop)
