"""A real model behind a real server. docs/wrap.md says how to start one."""

import json
import os
import re
from itertools import product

import openai
import pytest

import contextkit
from contextkit.history.messages import digest_of
from tests.support.provider import client_for
from tests.wrap.loops import Loop, log_text

URL = os.environ.get("CONTEXTKIT_LLAMA_URL")
WINDOW = 4096
LOOP_WINDOW = 1600
REPLY_TOKENS = 80
CROPS = ("tomatoes", "beans", "carrots", "leeks", "onions", "peas", "kale", "squash", "garlic", "potatoes", "beets")
pytestmark = pytest.mark.skipif(not URL, reason=f"set CONTEXTKIT_LLAMA_URL to a llama-server started with -c {WINDOW}")


def _loop(root, format, **options):
    client = contextkit.wrap(client_for(URL, format, timeout=600), root=root, **options)
    limit = "max_output_tokens" if format == "responses" else "max_tokens"
    return Loop(client, format, prompt="I will paste logs. Answer each with OK.", tools=(), **{limit: 12})


def test_a_loop_runs_past_the_window_with_a_summary_that_the_model_wrote(tmp_path, caplog):
    notes, rewrites, sent_tokens, written_tokens = [], [], [], 0

    def overhear(response):
        if "response_format" in json.loads(response.request.content):
            notes.append(json.loads(response.read())["choices"][0]["message"]["content"])

    plain = client_for(URL, "chat", http_client=openai.DefaultHttpxClient(event_hooks={"response": [overhear]}))
    policy = contextkit.Policy(compaction={"summarizer": {"timeout_seconds": 1800}})
    client = contextkit.wrap(plain, root=tmp_path, window=LOOP_WINDOW, policy=policy, after_rewrite=rewrites.append)
    loop = Loop(client, "chat", prompt="Help me plan a vegetable garden. Never suggest pesticides.", tools=())
    loop.options["max_tokens"] = REPLY_TOKENS
    for verb, crop in product(("grow", "water", "feed", "store"), CROPS):
        answer = loop.ask()
        sent_tokens.append(answer.input_tokens)
        loop.say(f"How do I {verb} {crop}?")
        written_tokens += answer.output_tokens
        if written_tokens > LOOP_WINDOW:
            break

    unwrapped = plain.chat.completions.create(**loop.request | {"max_tokens": 1})
    assert max(sent_tokens) + REPLY_TOKENS <= LOOP_WINDOW < unwrapped.usage.prompt_tokens
    assert not [message for message in caplog.messages if message.startswith("summary_failed")]
    summary = next(event.detail for event in rewrites if event.kind == "compacted")
    written = [json.loads(text) for reply in notes for text in re.findall(r'"text":\s*("(?:[^"\\]|\\.)+")', reply)]
    assert any(f"\n{start}{text.strip()} [" in summary for text in written for start in ("", "- "))
    assert "Never suggest pesticides." in summary
    first_reply = loop.history[1].content
    assert contextkit.context_of(answer.response).read(digest_of(first_reply)) == first_reply


def test_the_servers_overflow_error_leads_to_a_request_that_fits(tmp_path, format):
    loop = _loop(tmp_path, format, window=50_000)
    loop.history[0]["content"] += "\n" + log_text("paste", 400)

    assert 0 < loop.ask().input_tokens < WINDOW


def test_the_servers_streams_end_as_they_do_unwrapped(tmp_path, format):
    def last_event(loop):
        *_, last = loop.resource.create(**loop.request, stream=True)
        return last.choices[0].finish_reason is not None if format == "chat" else last.type

    wrapped, plain = _loop(tmp_path, format, window=WINDOW), _loop(tmp_path, format)
    plain.client = client_for(URL, format)

    assert last_event(wrapped) == last_event(plain)
