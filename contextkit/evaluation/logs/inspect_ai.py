"""Inspect's evaluation logs. Each sample, in each epoch, is a run, replayed as Chat Completions."""

from collections.abc import Iterator

from contextkit.evaluation.logs import chat
from contextkit.evaluation.logs.session import LoggedSession, SessionBuilder, total
from contextkit.history.messages import Json
from contextkit.wire.values import with_strings

ATTACHMENT = "attachment://"


def recognises(record: Json) -> bool:
    return isinstance(record.get("eval"), dict) and "task_id" in record["eval"]


def read(records: list[Json]) -> Iterator[LoggedSession]:
    for log in records:
        for sample in log.get("samples") or []:
            yield _session(sample, log["eval"].get("model"))


def _session(sample: Json, model: str | None) -> LoggedSession:
    attachments = sample.get("attachments") or {}

    def resolved(text: str) -> str:
        return str(attachments.get(text.removeprefix(ATTACHMENT), text)) if text.startswith(ATTACHMENT) else text

    builder = SessionBuilder("chat")
    builder.model = model
    events = _events_by_reply(sample)
    for message in with_strings(sample["messages"], resolved):
        role, text = message["role"], chat.text_of(message.get("content"))
        if role == "assistant":
            event = events.get(message.get("id"), {})
            usage = event.get("output", {}).get("usage")
            prompt_tokens = max(total(usage, "total_tokens") - total(usage, "output_tokens"), 0)
            reply = builder.reply(event.get("timestamp"), prompt_tokens)
            calls = message.get("tool_calls") or []
            chat.write(reply, text, [chat.call(call["id"], call["function"], call["arguments"]) for call in calls])
            if event.get("tools"):
                builder.preamble["tools"] = with_strings([_tool(tool) for tool in event["tools"]], resolved)
        elif role == "tool":
            error = message.get("error")
            chat.answer(builder, message["tool_call_id"], f"Error: {error['message']}" if error else text)
        elif role == "user" and (message.get("metadata") or {}).get("summary") is True:
            builder.note_compaction()
        elif role in ("system", "user"):
            builder.say({"role": role, "content": text})
        else:
            raise ValueError(f"unknown role {role!r:.40}")
    return builder.finish()


def _events_by_reply(sample: Json) -> dict[object, Json]:
    """Graders and sub-agents call models too, so a call is found by the id of its reply."""
    calls = (event for event in sample.get("events") or [] if event.get("event") == "model")
    found = {choice["message"].get("id"): event for event in calls for choice in event["output"].get("choices", [])}
    return {id: event for id, event in found.items() if id}


def _tool(tool: Json) -> Json:
    return {"type": "function", "function": {key: tool[key] for key in ("name", "description", "parameters")}}
