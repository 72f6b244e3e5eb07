"""Benchmark harnesses that write one JSON object per run. All are replayed as Chat Completions."""

import json
from collections.abc import Iterator

from contextkit.evaluation.logs import chat
from contextkit.evaluation.logs.claude_code import ANTHROPIC_PROMPT
from contextkit.evaluation.logs.session import LoggedSession, SessionBuilder, total
from contextkit.history.messages import Json

BASH_FENCE = "```bash\n"


def read_swe_agent(records: list[Json]) -> Iterator[LoggedSession]:
    for run in records:
        config = run.get("replay_config") or {}
        config = json.loads(config) if isinstance(config, str) else config
        yield _chat_session(run["history"], config.get("agent", {}).get("model", {}).get("name"), text_commands=True)


def read_mini_swe_agent(records: list[Json]) -> Iterator[LoggedSession]:
    for run in records:
        model = run.get("info", {}).get("config", {}).get("model", {}).get("model_name")
        yield _chat_session(run["messages"], model, text_commands=True)


def read_tau_bench(records: list[Json]) -> Iterator[LoggedSession]:
    for run in records:
        yield _chat_session(run["traj"], None, text_commands=False)


def read_trae(records: list[Json]) -> Iterator[LoggedSession]:
    for run in records:
        builder = SessionBuilder("chat")
        builder.model = run.get("model")
        for interaction in run["llm_interactions"]:
            for message in interaction["input_messages"]:  # only what is new since the last call
                if result := message.get("tool_result"):
                    text = "\n".join(filter(None, (result.get("result"), result.get("error"))))
                    chat.answer(builder, result["call_id"], text)
                elif message.get("content"):
                    builder.say({"role": message["role"], "content": message["content"]})
            response = interaction["response"]
            keys = ANTHROPIC_PROMPT if interaction.get("provider") == "anthropic" else ("input_tokens",)
            calls = [chat.call(c["call_id"], c["name"], c["arguments"]) for c in response.get("tool_calls") or []]
            reply = builder.reply(interaction.get("timestamp"), total(response.get("usage"), *keys))
            reply.reasoning_tokens = total(response.get("usage"), "reasoning_tokens")
            chat.write(reply, response.get("content"), calls)
        yield builder.finish()


def _chat_session(messages: list[Json], model: str | None, *, text_commands: bool) -> LoggedSession:
    """With `text_commands`, a command written in a reply becomes a call, and the next user message its result."""
    builder = SessionBuilder("chat")
    builder.model = model
    command_id = None
    for at, message in enumerate(messages):
        role, content = message["role"], chat.text_of(message.get("content"))
        awaited, command_id = command_id, None
        if role == "assistant":
            calls = chat.calls_in(message)
            if text_commands and not calls and (split := _split_command(content, message.get("action"))):
                content, command_id = split[0], f"command_{at}"
                calls = [chat.call(command_id, "bash", {"command": split[1]})]
            usage = ((message.get("extra") or {}).get("response") or {}).get("usage")
            reply = builder.reply(reported_tokens=total(usage, "prompt_tokens"))
            chat.write(reply, content, calls)
        elif role == "tool":
            chat.answer(builder, message.get("tool_call_id") or message["tool_call_ids"][0], content)
        elif role == "user" and awaited:
            chat.answer(builder, awaited, content)
        elif role in ("user", "system", "developer"):
            builder.say({"role": role, "content": content})
    return builder.finish()


def _split_command(reply: str, action: str | None) -> tuple[str, str] | None:
    if action:
        return "".join(reply.rsplit(action, 1)), action
    thought, _, rest = reply.partition(BASH_FENCE)
    command, closed, after = rest.rpartition("\n```")
    return (thought + after, command) if closed and BASH_FENCE not in rest else None
