"""Cline's tasks and sessions, replayed in the Anthropic format.

The editor extension logs a list of messages. A call may be XML in a reply's text, and a result may be plain text under
a heading even when its call was native. Both become the provider's own. Version 3 of the command line logs one object.
"""

import json
import re
from collections.abc import Iterator

from contextkit.evaluation.logs.session import LoggedSession, SessionBuilder, total
from contextkit.history.hosts.tools import REPLY_TOOLS
from contextkit.history.hosts.wrappers import RESULT_HEADING
from contextkit.history.messages import Json

FIELDS = {
    "text": ("text",),
    "image": ("source",),
    "thinking": ("thinking", "signature"),
    "tool_use": ("id", "name", "input"),
}
"""What the provider takes of each block. Cline adds fields of its own."""
_ARGUMENT = re.compile(r"<(content)>(.*)</content>|<(\w{1,40})>(.*?)</\3>", re.DOTALL)
_NOT_RUN = re.compile(r"(?:Tool(?= \[\w+\] was not executed)|Skipping tool) \[(?P<tool>\w+)")
"""What stands for the result of a reply's later calls, where Cline runs only one or the user refused the first."""
_USER_INPUT = re.compile(r"\A<user_input[^>]*>(.*)</user_input>\Z", re.DOTALL)


def recognises(record: Json) -> bool:
    if "messages" in record:
        return {"sessionId", "updated_at"} <= record.keys()
    if "role" not in record or not isinstance(record.get("content"), list):
        return False
    texts = [str(block.get("text")) for block in record["content"] if isinstance(block, dict)]
    opens_task = any(text.startswith("<task>") for text in texts)
    return (opens_task and any("<environment_details>" in text for text in texts)) or "modelInfo" in record


def read(records: list[Json]) -> Iterator[LoggedSession]:
    for run in records if "messages" in records[0] else [{"messages": records}]:
        builder, messages = SessionBuilder("anthropic"), run["messages"]
        builder.preamble = {"system": run["system_prompt"]} if run.get("system_prompt") else {}
        awaited: list[str] = []
        for at, message in enumerate(messages):
            if message["role"] == "assistant":
                following = [block for later in messages[at + 1 : at + 2] for block in _blocks(later["content"])]
                awaited = _add_reply(builder, message, following, at)
            elif message["role"] == "user":
                _add_user(builder, _blocks(message["content"]), awaited)
            else:
                raise ValueError(f"unknown role {message['role']!r:.40}")
        yield builder.finish()


def _add_reply(builder: SessionBuilder, message: Json, following: list[Json], at: int) -> list[str]:
    """Gives the ids of its calls that are not answered yet."""
    about, metrics = message.get("modelInfo") or {}, message.get("metrics") or {}
    builder.model = about.get("modelId") or about.get("id") or builder.model
    tokens = total(metrics, "inputTokens") or total(metrics.get("tokens"), "prompt", "cached")
    reply, blocks = builder.reply(message.get("ts"), tokens), _blocks(message["content"])
    if not any(block["type"] == "tool_use" for block in blocks):
        answered = [heading["tool"] for block in following if (heading := _heading(block))]
        names = dict.fromkeys([*answered, *sorted(REPLY_TOOLS)])
        blocks = [part for n, block in enumerate(blocks) for part in _with_calls(block, [*names], f"call_{at}_{n}")]
    for block in blocks:
        reply.add(block, *([block["id"]] if block["type"] == "tool_use" else []))
    return reply.open_calls


def _with_calls(block: Json, names: list[str], id: str) -> Iterator[Json]:
    if block["type"] != "text":
        yield block
        return
    text, end = block["text"], 0
    for found in re.finditer(rf"<({'|'.join(names)})>(?=\s*<)(.*?)</\1>", text, re.DOTALL):
        yield from _blocks(text[end : found.start()])
        arguments = {(one or other): (long or short).strip() for one, long, other, short in _ARGUMENT.findall(found[2])}
        yield {"type": "tool_use", "id": f"{id}_{found.start()}", "name": found[1], "input": arguments}
        end = found.end()
    yield from _blocks(text[end:])


def _add_user(builder: SessionBuilder, blocks: list[Json], awaited: list[str]) -> None:
    words, rest = [], iter(blocks)
    for block in rest:
        if block["type"] == "tool_result":
            result = {key: block[key] for key in ("type", "tool_use_id", "is_error") if key in block}
            builder.answer(block["tool_use_id"], result | {"content": _output(block.get("content"))})
        elif awaited and (heading := _heading(block)):
            text = block["text"]
            if not text[heading.end() :].strip():  # older versions put the result in a block of its own
                text += "\n" + next(rest, {}).get("text", "")
            failure = {"is_error": True} if heading.re is _NOT_RUN else {}
            builder.answer(awaited[0], {"type": "tool_result", "tool_use_id": awaited[0], "content": text} | failure)
        else:
            words.append(block | {"text": _USER_INPUT.sub(r"\1", block["text"])} if "text" in block else block)
    if words:
        builder.say({"role": "user", "content": words})


def _output(content: str | list[Json] | None) -> str | list[Json]:
    """The command line's tools return records, which the model gets as JSON."""
    if isinstance(content, list) and not all("type" in part for part in content):
        return json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return (_blocks(content) if isinstance(content, list) else content) or "(no output)"


def _heading(block: Json) -> re.Match[str] | None:
    text = block["text"] if block["type"] == "text" else ""
    return RESULT_HEADING.match(text) or _NOT_RUN.match(text)


def _blocks(content: str | list[Json]) -> list[Json]:
    blocks = []
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        fields = {key: block.get(key) for key in FIELDS.get(block["type"], ())}
        if block["type"] == "tool_result":
            blocks.append(block)
        elif fields and all(value is not None and str(value).strip() for value in fields.values()):
            blocks.append({"type": block["type"]} | fields)
    return blocks
