"""Gemini CLI sessions and saved chats, replayed in the Anthropic format.

A session is one JSON object, or JSON Lines in which a message is written again each time it grows. When the agent
compresses its history it logs a summary and copies of what it kept, and a copied reply names no model.
"""

import json
from collections.abc import Iterator

from contextkit.evaluation.logs.session import LoggedSession, SessionBuilder, total
from contextkit.history.messages import Json

SUMMARY = "<state_snapshot>"


def recognises(record: Json) -> bool:
    saved = record.get("history")
    holds_turns = isinstance(saved, list) and any(isinstance(turn, dict) and _is_turn(turn) for turn in saved)
    return {"sessionId", "projectHash"} <= record.keys() or _is_turn(record) or holds_turns


def read(records: list[Json]) -> Iterator[LoggedSession]:
    builder, said = SessionBuilder("anthropic"), set[str]()
    messages = [message for message in _messages(records) if message["type"] in ("user", "gemini")]
    copies = _copied_replies(messages)
    for at, message in enumerate(messages):
        parts = _parts(message.get("content"))
        texts = [part["text"] for part in parts if part.get("text", "").strip() and not part.get("thought")]
        if message["type"] == "gemini":
            if at not in copies:
                _add_reply(builder, message, parts, texts)
            continue
        _add_results(builder, parts)
        words = "\n".join(texts)
        if at + 1 in copies and SUMMARY in words:
            builder.note_compaction()
        elif words and not (at + 1 in copies and words in said):
            said.add(words)
            builder.say({"role": "user", "content": [{"type": "text", "text": text} for text in texts]})
    yield builder.finish()


def _is_turn(record: Json) -> bool:
    return record.get("role") in ("user", "model") and "parts" in record


def _messages(records: list[Json]) -> list[Json]:
    """Each in its last form. The agent's later edits are passed over, as they only shorten or remove."""
    by_id: dict[object, Json] = {}
    for record in records:
        if "$rewindTo" in record:
            while by_id and by_id.popitem()[0] != record["$rewindTo"]:
                pass
        elif "type" in record:
            by_id[record["id"]] = record
        for message in record.get("$set", record).get("messages", []):
            by_id.setdefault(message["id"], message)
        for turn in filter(_is_turn, record.get("history", [record])):
            by_id[len(by_id)] = {"type": "user" if turn["role"] == "user" else "gemini", "content": turn["parts"]}
    return list(by_id.values())


def _copied_replies(messages: list[Json]) -> set[int]:
    """Before the first reply that names its model, a copy is all that is left of its original."""
    first = next((at for at, message in enumerate(messages) if "model" in message), len(messages))
    return {at for at, each in enumerate(messages) if at > first and each["type"] == "gemini" and "model" not in each}


def _add_reply(builder: SessionBuilder, message: Json, parts: list[Json], texts: list[str]) -> None:
    builder.model = message.get("model", builder.model)
    reply = builder.reply(message.get("timestamp"), total(message.get("tokens"), "input"))
    reply.reasoning_tokens = total(message.get("tokens"), "thoughts")
    for text in texts:
        reply.add({"type": "text", "text": text})
    calls = message.get("toolCalls") or [part["functionCall"] for part in parts if "functionCall" in part]
    for call in calls:
        use = {"type": "tool_use", "id": _id(call), "name": call["name"], "input": call.get("args") or {}}
        reply.add(use, _id(call))
    for call in calls:
        _add_results(builder, _parts(call.get("result")))


def _add_results(builder: SessionBuilder, parts: list[Json]) -> None:
    """A result is logged up to three times, and the builder takes only the first."""
    for answer in (part["functionResponse"] for part in parts if "functionResponse" in part):
        response = answer.get("response") or {}
        output = response.get("error") or response.get("output", response)
        text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        result = {"type": "tool_result", "tool_use_id": _id(answer), "is_error": bool(response.get("error"))}
        builder.answer(_id(answer), result | {"content": text or "(no output)"})


def _id(call: Json) -> str:
    return str(call.get("id") or call["name"])


def _parts(content: str | Json | list[str | Json] | None) -> list[Json]:
    listed = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else part for part in listed]
