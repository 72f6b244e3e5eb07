"""OpenHands event streams, replayed as Chat Completions.

Before version 1 an event is an `action` or an `observation`. Since then it has a `kind`, and events form a tree.
A benchmark's output holds either sort under `history`, one run to a line, with its task and model beside it.
"""

from collections.abc import Iterator

from contextkit.evaluation.logs import chat
from contextkit.evaluation.logs.branches import last_branch
from contextkit.evaluation.logs.session import LoggedReply, LoggedSession, SessionBuilder, total
from contextkit.history.messages import Json

KINDS = ("SystemPromptEvent", "MessageEvent", "ActionEvent", "ObservationEvent")
TOOL_ACTIONS = ("run", "run_ipython", "read", "write", "edit", "browse", "browse_interactive", "delegate", "finish")
NO_PARENT = "__root__"


def recognises(record: Json) -> bool:
    history = record.get("history")
    return _is_event(record) or (isinstance(history, list) and any(map(_is_event, _flat(history))))


def read(records: list[Json]) -> Iterator[LoggedSession]:
    runs: list[Json] = [{"history": records}] if any(map(_is_event, records)) else records
    for run in runs:
        builder, events = SessionBuilder("chat"), _flat(run.get("history") or [])
        about = run.get("metadata") or {}
        builder.model = (about.get("llm") or about.get("llm_config") or {}).get("model") or about.get("model_name")
        if run.get("instruction") and events and events[0].get("kind") == "ActionEvent":  # its first events are missing
            builder.say({"role": "user", "content": run["instruction"]})
        add = _since_version_1 if any("kind" in event for event in events) else _before_version_1
        add(builder, events)
        yield builder.finish()


def _is_event(record: object) -> bool:
    if not isinstance(record, dict) or "source" not in record:
        return False
    return record.get("kind") in KINDS or {"action", "args"} <= record.keys()


def _flat(history: list[Json]) -> list[Json]:
    """Early benchmarks wrote each action and its observation as a pair."""
    return [event for entry in history for event in (entry if isinstance(entry, list) else [entry])]


def _before_version_1(builder: SessionBuilder, events: list[Json]) -> None:
    responses = set[str]()
    for event in events:
        action, metadata = event.get("action"), event.get("tool_call_metadata") or {}
        if action in ("condensation", "summarize") or event.get("observation") == "condense":
            builder.note_compaction()
        elif event.get("observation") not in (None, "null"):
            chat.answer(builder, metadata.get("tool_call_id") or f"event_{event.get('cause')}", _observed(event))
        elif action and metadata:
            response = metadata["model_response"]
            if response["id"] not in responses:  # each of a reply's calls is an event that holds the whole reply
                responses.add(response["id"])
                message, builder.model = response["choices"][0]["message"], response.get("model")
                reply = builder.reply(event.get("timestamp"), total(response.get("usage"), "prompt_tokens"))
                chat.write(reply, chat.text_of(message.get("content")), chat.calls_in(message))
        elif action:
            _add_action(builder, event)


def _add_action(builder: SessionBuilder, event: Json) -> None:
    action, arguments, by_agent = event["action"], dict(event["args"]), event.get("source") == "agent"
    if action == "system":
        builder.say({"role": "system", "content": arguments["content"]})
        builder.preamble |= {"tools": arguments["tools"]} if arguments.get("tools") else {}
    elif action == "message" and by_agent:
        chat.write(builder.reply(event.get("timestamp")), arguments["content"], [])
    elif action == "message":
        builder.say({"role": "user", "content": arguments["content"]})
    elif action in TOOL_ACTIONS and by_agent:
        thought = arguments.pop("thought", "")
        calls = [chat.call(f"event_{event['id']}", action, arguments)]
        chat.write(builder.reply(event.get("timestamp")), thought, calls)


def _observed(event: Json) -> str:
    extras = event.get("extras") or {}
    if event["observation"] == "run":
        return _with_status(event["content"], extras.get("metadata") or extras)
    endings = {"error": "\n[Error occurred in processing last action]"}
    return str(event["content"] + endings.get(event["observation"], ""))


def _since_version_1(builder: SessionBuilder, events: list[Json]) -> None:
    """A conversation's folder also gives its state, which has the model, the usage and the branch in use."""
    replies = dict[object, LoggedReply]()
    state = next((record for record in events if "kind" not in record and "agent" in record), {})
    builder.model = state.get("agent", {}).get("llm", {}).get("model") or builder.model
    metrics = state.get("stats", {}).get("usage_to_metrics", {}).values()
    usage = {each["response_id"]: each for metric in metrics for each in metric.get("token_usages", [])}
    for event in _branch([event for event in events if "kind" in event], state.get("leaf_event_id")):
        kind, response = event["kind"], event.get("llm_response_id")
        when = event.get("timestamp"), total(usage.get(response), "prompt_tokens")
        if kind == "SystemPromptEvent":
            texts = [event["system_prompt"], *filter(None, [event.get("dynamic_context")])]
            builder.say({"role": "system", "content": chat.text_of(texts)})
        elif kind == "MessageEvent" and event["llm_message"]["role"] == "assistant":
            chat.write(builder.reply(*when), chat.text_of(event["llm_message"]["content"]), [])
        elif kind == "MessageEvent":
            texts = event["llm_message"]["content"] + event.get("extended_content", [])
            builder.say({"role": "user", "content": chat.text_of(texts)})
        elif kind == "ActionEvent":
            made = event["tool_call"].get("function", event["tool_call"])
            call = chat.call(event["tool_call_id"], made["name"], made["arguments"])
            if response in replies and not replies[response].results:
                replies[response].parts[0]["tool_calls"].append(call)
                replies[response].open_calls.append(call["id"])
            else:
                replies[response] = builder.reply(*when)
                chat.write(replies[response], chat.text_of(event.get("thought")), [call])
        elif kind == "Condensation":
            builder.note_compaction()
        elif "tool_call_id" in event:
            chat.answer(builder, event["tool_call_id"], _result(event))


def _branch(events: list[Json], leaf: str | None) -> list[Json]:
    """An event without a parent follows the one before it."""
    ids = [event["id"] for event in events]
    parents = [None if event.get("parent_id") == NO_PARENT else event.get("parent_id") or "" for event in events]
    tip = ids.index(leaf) if leaf in ids else len(ids) - 1
    return [events[at] for at in sorted(last_branch(ids, parents, tip))]


def _result(event: Json) -> str:
    if "observation" not in event:
        return f"Action rejected: {event['rejection_reason']}" if "rejection_reason" in event else str(event["error"])
    seen = event["observation"]
    text = chat.text_of(seen.get("content") or seen.get("output"))
    text = _with_status(text, seen["metadata"]) if "exit_code" in (seen.get("metadata") or {}) else text
    return "[An error occurred during execution.]\n" * bool(seen.get("is_error")) + text


def _with_status(output: str, metadata: Json) -> str:
    """The log keeps apart what the model was shown round a command's output."""
    lines = [f"{metadata.get('prefix') or ''}{output}{metadata.get('suffix') or ''}"]
    if metadata.get("working_dir"):
        lines.append(f"[Current working directory: {metadata['working_dir']}]")
    if metadata.get("py_interpreter_path"):
        lines.append(f"[Python interpreter: {metadata['py_interpreter_path']}]")
    if metadata.get("exit_code") not in (None, -1):
        lines.append(f"[Command finished with exit code {metadata['exit_code']}]")
    return "\n".join(lines)
