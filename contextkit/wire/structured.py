"""One prompt and its text reply, optionally held to a JSON schema, on each of the three APIs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from contextkit.history.messages import Json
from contextkit.wire.values import plain

SCHEMA_NAME = "context_notes"
_CUT_SHORT = ("max_tokens", "model_context_window_exceeded", "length", "max_output_tokens")
_FINISHED = ("end_turn", "stop_sequence", "stop", "completed", None)


@dataclass(frozen=True)
class Completion:
    text: str
    truncated: bool = False
    failure: str = ""
    """Why the model gave no answer, such as a refusal. Providers report these with HTTP 200."""


def endpoint_of(client: Any, conversation_format: str) -> tuple[str, Callable[..., Any]] | None:
    """The API to use on an SDK client, and its `create`. Most OpenAI-compatible servers have Chat Completions only."""
    if hasattr(client, "responses") and conversation_format == "responses":
        return "responses", client.responses.create
    if hasattr(client, "chat"):
        return "chat", client.chat.completions.create
    return ("anthropic", client.messages.create) if hasattr(client, "messages") else None


def takes_bounds(api: str) -> bool:
    """Claude refuses a schema with `maxItems` or `maxLength`. So do a few of the servers that imitate OpenAI."""
    return api != "anthropic"


def request_for(api: str, model: str, prompt: str, schema: Json | None, max_tokens: int) -> Json:
    """The raw parameters, since the SDKs' typed calls raise on a truncated reply without saying why it stopped."""
    messages = [{"role": "user", "content": prompt}]
    named = {"name": SCHEMA_NAME, "strict": True, "schema": schema}
    shaped: Json
    if api == "anthropic":
        request = {"messages": messages, "max_tokens": max_tokens}
        shaped = {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
    elif api == "chat":
        request = {"messages": messages, "max_completion_tokens": max_tokens}
        shaped = {"response_format": {"type": "json_schema", "json_schema": named}}
    else:
        request = {"input": messages, "max_output_tokens": max_tokens, "store": False}
        shaped = {"text": {"format": {"type": "json_schema", **named}}}
    return {"model": model, **request, **(shaped if schema else {})}


def completion_of(api: str, response: Any) -> Completion:
    body = plain(response)
    if api == "anthropic":
        return _completion(body["content"], body.get("stop_reason"))
    if api == "chat":
        choice = body["choices"][0]
        stop = "refusal" if choice["message"].get("refusal") else choice.get("finish_reason")
        return _completion([{"type": "text", "text": choice["message"].get("content") or ""}], stop)
    parts = [part for item in body["output"] if item["type"] == "message" for part in item["content"]]
    stop = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    return _completion(parts, "refusal" if any(part["type"] == "refusal" for part in parts) else stop)


def _completion(parts: list[Json], stop: str | None) -> Completion:
    text = "".join(part["text"] for part in parts if part["type"] in ("text", "output_text"))
    failure = "" if stop in _FINISHED or stop in _CUT_SHORT else f"the model stopped with {stop!r}"
    return Completion(text, stop in _CUT_SHORT, failure)
