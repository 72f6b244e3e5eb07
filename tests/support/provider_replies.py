"""A scripted reply, as each API would send it: whole, or as a stream of events."""

import json

from tests.support.provider_rules import fingerprint, history_of, signature

PIECE_CHARS = 7


class Freeform(str):
    """In place of a call's arguments: the input of a Responses custom tool."""


def whole(say, seen):
    # Ids come from the request, so that equal conversations get equal replies on any server.
    tag = fingerprint([history_of(seen.body)[-1:], len(history_of(seen.body)), seen.tokens, repr(say)])[:12]
    return {"anthropic": _message, "chat": _completion, "responses": _response}[seen.format](say, seen, tag)


def events(reply, seen):
    """Pairs of an event's name, or None, and its data."""
    if seen.format == "chat":
        return [(None, data) for data in _chunks(reply, seen.body)]
    if seen.format == "anthropic":
        return [(data["type"], data) for data in _message_events(reply)]
    return [(data["type"], data | {"sequence_number": at}) for at, data in enumerate(_response_events(reply))]


def error(format, message, *, kind="invalid_request_error", code=None):
    if format == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": message}}
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def overflow(format, tokens, window):
    message = {
        "anthropic": f"prompt is too long: {tokens} tokens > {window} maximum",
        "chat": f"This model's maximum context length is {window} tokens. "
        f"However, your messages resulted in {tokens} tokens. Please reduce the length of the messages.",
        "responses": "Your input exceeds the context window of this model. Please adjust your input and try again.",
    }[format]
    return error(format, message, code="context_length_exceeded")


def _pieces(text):
    return [text[at : at + PIECE_CHARS] for at in range(0, len(text), PIECE_CHARS)]


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _message(say, seen, tag):
    content = []
    if say.thinking is not None:
        signed = signature(seen.body, seen.body["messages"], say.thinking)
        content.append({"type": "thinking", "thinking": say.thinking, "signature": signed})
    if say.text:
        content.append({"type": "text", "text": say.text})
    for at, (name, arguments) in enumerate(say.calls):
        content.append({"type": "tool_use", "id": f"toolu_{tag}{at}", "name": name, "input": arguments})
    usage = {
        "input_tokens": seen.tokens - seen.cache_read - seen.cache_written,
        "cache_read_input_tokens": seen.cache_read,
        "cache_creation_input_tokens": seen.cache_written,
        "output_tokens": say.tokens,
    }
    stop = "max_tokens" if say.truncated else "tool_use" if say.calls else "end_turn"
    head = {"id": f"msg_{tag}", "type": "message", "role": "assistant", "model": seen.body.get("model")}
    return head | {"content": content, "stop_reason": stop, "stop_sequence": None, "usage": usage}


def _message_events(reply):
    usage = reply["usage"] | {"output_tokens": 1}
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None, "usage": usage}}
    yield {"type": "ping"}
    for index, block in enumerate(reply["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": text} for text in _pieces(block["text"])]
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": text} for text in _pieces(block["thinking"])]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        else:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": text} for text in _pieces(_json(block["input"]))]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": reply["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}


def _completion(say, seen, tag):
    message = {"role": "assistant", "content": say.text or (None if say.calls else "")}
    if say.thinking is not None:
        message["reasoning_content"] = say.thinking
    if say.calls:
        message["tool_calls"] = [
            {"id": f"call_{tag}{at}", "type": "function", "function": {"name": name, "arguments": _json(arguments)}}
            for at, (name, arguments) in enumerate(say.calls)
        ]
    finish = "length" if say.truncated else "tool_calls" if say.calls else "stop"
    usage = {
        "prompt_tokens": seen.tokens,
        "completion_tokens": say.tokens,
        "total_tokens": seen.tokens + say.tokens,
        "prompt_tokens_details": {"cached_tokens": seen.cache_read},
    }
    choices = [{"index": at, "message": message, "finish_reason": finish} for at in range(seen.body.get("n") or 1)]
    head = {"id": f"chatcmpl-{tag}", "object": "chat.completion", "created": 1, "model": seen.body.get("model")}
    return head | {"choices": choices, "usage": usage}


def _chunks(reply, request):
    head = {key: reply[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    for choice in reply["choices"]:
        message = choice["message"]
        deltas = [{"role": "assistant", "content": None if message["content"] is None else ""}]
        deltas += [{key: text} for key in ("reasoning_content", "content") for text in _pieces(message.get(key) or "")]
        for index, call in enumerate(message.get("tool_calls", [])):
            deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
            for text in _pieces(call["function"]["arguments"]):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": text}}]})
        for delta, finish in [*((delta, None) for delta in deltas), ({}, choice["finish_reason"])]:
            yield head | {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": finish}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": reply["usage"]}
    yield "[DONE]"


def _response(say, seen, tag):
    output = []
    if say.text:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        output.append({"type": "message", "id": f"msg_{tag}", "role": "assistant", "content": [part]})
    for at, (name, arguments) in enumerate(say.calls):
        ids = {"id": f"fc_{tag}{at}", "call_id": f"call_{tag}{at}"}
        if isinstance(arguments, Freeform):
            output.append({"type": "custom_tool_call", **ids, "name": name, "input": arguments})
        else:
            output.append({"type": "function_call", **ids, "name": name, "arguments": _json(arguments)})
    output = [item | {"status": "completed"} for item in output]
    if say.thinking is not None and output:
        output[0]["id"] += "_reasoned"
        sealed = fingerprint(say.thinking)
        output.insert(0, {"type": "reasoning", "id": f"rs_for_{output[0]['id']}", "summary": []})
        output[0]["encrypted_content"] = sealed
    usage = {
        "input_tokens": seen.tokens,
        "input_tokens_details": {"cached_tokens": seen.cache_read},
        "output_tokens": say.tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": seen.tokens + say.tokens,
    }
    echoed = {"tools": seen.body.get("tools", []), "tool_choice": seen.body.get("tool_choice", "auto")}
    head = {"id": f"resp_{tag}", "object": "response", "created_at": 1, "model": seen.body.get("model"), **echoed}
    status = "incomplete" if say.truncated else "completed"
    return head | {"parallel_tool_calls": True, "status": status, "output": output, "usage": usage}


def _response_events(reply):
    opening = reply | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(reply["output"]):
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        where = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            part, where = item["content"][0], where | {"content_index": 0}
            yield {"type": "response.content_part.added", **where, "part": part | {"text": ""}}
            for text in _pieces(part["text"]):
                yield {"type": "response.output_text.delta", **where, "delta": text, "logprobs": []}
            yield {"type": "response.output_text.done", **where, "text": part["text"], "logprobs": []}
            yield {"type": "response.content_part.done", **where, "part": part}
        elif item["type"] == "function_call":
            for text in _pieces(item["arguments"]):
                yield {"type": "response.function_call_arguments.delta", **where, "delta": text}
            yield {"type": "response.function_call_arguments.done", **where, "arguments": item["arguments"]}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{reply['status']}", "response": reply}
