"""A real model behind a real server. docs/reference/design.md says how to start one."""

import json
import os
import re

import openai
import pytest

import contextkit
from contextkit.history.messages import digest_of
from tests.support.provider import client_for
from tests.wrap.loops import Loop, log_text

URL = os.environ.get("CONTEXTKIT_LLAMA_URL")
WINDOW = 4096
LOOP_WINDOW = 2000
REPLY_TOKENS = 24
JOBS = ("billing", "export", "search", "backup", "mail", "audit", "report", "archive")
pytestmark = pytest.mark.skipif(not URL, reason=f"set CONTEXTKIT_LLAMA_URL to a llama-server started with -c {WINDOW}")


def _loop(root, format, **options):
    client = contextkit.wrap(client_for(URL, format, timeout=600), root=root, **options)
    limit = "max_output_tokens" if format == "responses" else "max_tokens"
    return Loop(client, format, prompt="I will paste logs. Answer each with OK.", tools=(), **{limit: 12})


def _job_log(job):
    copied = (f"Copied table {job}_{year}: every row matches the source." for year in range(2012, 2026))
    return "\n".join([f"The {job} job failed because its disk was full.", *copied])


def test_a_loop_runs_past_the_window_with_a_summary_that_the_model_wrote(tmp_path, caplog):
    notes, rewrites, sent_tokens = [], [], []

    def overhear(response):
        if "response_format" in json.loads(response.request.content):
            notes.append(json.loads(response.read())["choices"][0]["message"]["content"])

    plain = client_for(URL, "chat", http_client=openai.DefaultHttpxClient(event_hooks={"response": [overhear]}))
    policy = contextkit.Policy(compaction={"summarizer": {"timeout_seconds": 1800}})
    client = contextkit.wrap(plain, root=tmp_path, window=LOOP_WINDOW, policy=policy, after_rewrite=rewrites.append)
    history = [{"role": "user", "content": "Find out why the nightly jobs failed. Never delete a table."}]
    for job in JOBS:
        reply = client.chat.completions.create(model="local", messages=history, max_tokens=REPLY_TOKENS)
        sent_tokens.append(reply.usage.prompt_tokens)
        # A model this small seldom calls a tool, so the loop adds the call to its words.
        call = {"id": job, "type": "function", "function": {"name": "read", "arguments": json.dumps({"log": job})}}
        history.append({"role": "assistant", "content": reply.choices[0].message.content, "tool_calls": [call]})
        history.append({"role": "tool", "tool_call_id": job, "content": _job_log(job)})

    unwrapped = plain.chat.completions.create(model="local", messages=history[:-2], max_tokens=1)
    assert max(sent_tokens) + REPLY_TOKENS <= LOOP_WINDOW < unwrapped.usage.prompt_tokens
    assert not [message for message in caplog.messages if message.startswith("summary_failed")]
    summary = next(event.detail for event in rewrites if event.kind == "compacted")
    written = [json.loads(text) for draft in notes for text in re.findall(r'"text":\s*("(?:[^"\\]|\\.)+")', draft)]
    assert any(f"{text.strip()} [" in summary for text in written)
    assert contextkit.context_of(reply).read(digest_of(_job_log(JOBS[0]))) == _job_log(JOBS[0])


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
