"""Requests and message lists in a provider's own format. They are replayed exactly as they are."""

from collections.abc import Iterator

from contextkit.evaluation.logs.session import FormatName, LoggedCall, LoggedSession
from contextkit.history.messages import Json
from contextkit.history.steps import steps_of
from contextkit.wire import format_named

ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document", "server_tool_use")
RESPONSES_ITEMS = ("function_call", "function_call_output", "custom_tool_call", "reasoning")
RESPONSES_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
PREAMBLE_KEYS = ("system", "instructions", "tools")


def is_message(record: Json) -> bool:
    return "role" in record or record.get("type") in RESPONSES_ITEMS


def is_request(record: Json) -> bool:
    history = record.get("messages", record.get("input"))
    if not isinstance(history, list):
        return {"model", "input"} <= record.keys()
    return not history or any(isinstance(item, dict) and is_message(item) for item in history)


def read_messages(records: list[Json]) -> Iterator[LoggedSession]:
    return read_requests([{"messages": records}])


def read_requests(records: list[Json]) -> Iterator[LoggedSession]:
    for request in records:
        history = request["messages"] if "messages" in request else request["input"]
        if isinstance(history, str):
            history = [{"role": "user", "content": history}]
        format = _format_of(request, history)
        steps = steps_of([format_named(format).read(native, len) for native in history])
        calls = [
            LoggedCall(range(step.start, step.start + sum(message.role == "assistant" for message in step.messages)))
            for step in steps
            if step.role == "assistant" and step.start
        ]
        # What names a model was itself sent, though its reply is not on record.
        if steps and steps[-1].messages[-1].role != "assistant" and ("model" in request or not calls):
            calls.append(LoggedCall(range(len(history), len(history))))
        preamble = {key: request[key] for key in PREAMBLE_KEYS if request.get(key)}
        yield LoggedSession(format, history, calls, request.get("model"), preamble)


def _format_of(request: Json, history: list[Json]) -> FormatName:
    blocks = [part.get("type") for item in history if isinstance(item.get("content"), list) for part in item["content"]]
    items = [item.get("type") for item in history]
    if "messages" not in request or any(kind in RESPONSES_ITEMS + RESPONSES_BLOCKS for kind in items + blocks):
        return "responses"
    if any(item.get("role") == "tool" or item.get("tool_calls") for item in history):
        return "chat"
    anthropic_tools = any("input_schema" in tool for tool in request.get("tools") or [])
    if "system" in request or anthropic_tools or any(kind in ANTHROPIC_BLOCKS for kind in blocks):
        return "anthropic"
    return "chat"
