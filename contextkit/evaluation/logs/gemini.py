"""Gemini CLI sessions, saved chats and checkpoints, replayed in the Anthropic format.

A session is one JSON object, or JSON Lines in which a message is written again each time it grows. When the agent
compresses its history it logs a summary and copies of what it kept, and a copied reply names no model.
A saved chat or a checkpoint holds the turns as they were sent.
"""

import json
from collections.abc import Iterator

from contextkit.evaluation.logs.session import LoggedSession, SessionBuilder, total
from contextkit.history.messages import Json

SUMMARY = "<state_snapshot>"
GREETINGS = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
"""The program writes these in the model's role."""
OUTPUT_FOLLOWS = "Tool execution succeeded."


def recognises(record: Json) -> bool:
    return {"sessionId", "projectHash"} <= record.keys() or bool(_turns_in(record))


def read(records: list[Json]) -> Iterator[LoggedSession]:
    builder, said = SessionBuilder("anthropic"), set[str]()
    turns = [turn for record in records for turn in _turns_in(record)]
    messages = _of_turns(turns) if turns else _of_session(records)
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


def _turns_in(record: Json) -> list[Json]:
    """A checkpoint's `history` is what the screen showed, and a saved chat's is what was sent."""
    saved = record.get("clientHistory") or record.get("history")
    turns = (turn for turn in (saved if isinstance(saved, list) else [record]) if isinstance(turn, dict))
    return [turn for turn in turns if turn.get("role") in ("user", "model") and "parts" in turn]


def _of_turns(turns: list[Json]) -> list[Json]:
    """A streamed reply may take several turns. A call may have no id, though the program gave its result one."""
    messages: list[Json] = []
    unpaired: dict[str, list[str]] = {}
    for at, turn in enumerate(turns):
        parts = _parts(turn["parts"])
        if turn["role"] == "user":
            messages.append({"type": "user", "content": parts})
        elif messages and messages[-1]["type"] == "gemini":
            messages[-1]["content"] += parts
        elif not (len(parts) == 1 and parts[0].get("text") in GREETINGS):
            messages.append({"type": "gemini", "content": parts})
            unpaired = {}
        for number, part in enumerate(parts):
            if "functionCall" in part and not part["functionCall"].get("id"):
                part["functionCall"]["id"] = f"call_{at}_{number}"
                unpaired.setdefault(part["functionCall"]["name"], []).append(part["functionCall"]["id"])
            elif "functionResponse" in part and (ids := unpaired.get(part["functionResponse"]["name"])):
                part["functionResponse"]["id"] = ids.pop(0)
    return messages


def _of_session(records: list[Json]) -> list[Json]:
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
    return [message for message in by_id.values() if message["type"] in ("user", "gemini")]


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
    """A tool that returns several texts has them follow its response, where they would pass for the user's words."""
    parts: list[Json] = []
    response: Json = {}
    for listed in content if isinstance(content, list) else [content] if content else []:
        part: Json = {"text": listed} if isinstance(listed, str) else listed
        if "functionResponse" in part:
            response = part["functionResponse"].get("response") or {}
        if "text" in part and str(response.get("output")).startswith(OUTPUT_FOLLOWS):
            response["output"] += f"\n{part['text']}"
        else:
            parts.append(part)
    return parts
