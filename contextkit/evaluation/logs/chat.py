"""Chat Completions messages, for the readers whose logs have a shape of their own."""

import json

from contextkit.evaluation.logs.session import LoggedReply, SessionBuilder
from contextkit.history.messages import Json


def text_of(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content or [] if "text" in part)


def call(call_id: str, name: str, arguments: object) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def calls_in(message: Json) -> list[Json]:
    """Without the fields that a client library added."""
    listed = message.get("tool_calls") or []
    return [call(each["id"], each["function"]["name"], each["function"]["arguments"]) for each in listed]


def write(reply: LoggedReply, content: str | None, calls: list[Json]) -> None:
    message = {"role": "assistant", "content": content or ""} | ({"tool_calls": calls} if calls else {})
    reply.add(message, *(each["id"] for each in calls))


def answer(builder: SessionBuilder, call_id: str, text: str) -> None:
    builder.answer(call_id, {"role": "tool", "tool_call_id": call_id, "content": text})
