"""What the proxy does for agents that keep their own history, and watch its size."""

import json
import re
import signal
import threading

import httpx2
import pytest

from tests.proxy.running import RunningProxy
from tests.proxy.test_proxy_requests import HELLO
from tests.support.command import run
from tests.support.provider import Provider, Say
from tests.wrap.loops import Loop, log_text, reader, tool

SESSION_HEADERS = {"anthropic": "x-claude-code-session-id", "responses": "session-id", "chat": "x-opencode-session-id"}
SUMMARIES = {
    "anthropic": [{"role": "user", "content": "This session is being continued from a previous conversation. Logs."}],
    "responses": [{"role": "user", "content": "Read the logs."}, {"type": "compaction", "encrypted_content": "x"}],
    "chat": [{"role": "user", "content": "What did we do so far?"}, {"role": "assistant", "content": "Logs."}],
}


def searcher(seen):
    return seen.results[-1] if seen.results else Say(calls=[("recall", {"query": "password hint of log0"})])


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    """A proxy that reports the last usage, goes by each model's own window, and has its own upstream."""
    root = tmp_path_factory.mktemp("roomy")
    with Provider() as provider, RunningProxy(provider.url, root, "--usage", "last") as proxy:
        yield proxy, provider


@pytest.mark.parametrize("mode", ["create", "stream"])
def test_usage_is_summed_unless_the_last_is_asked_for(proxy, provider, roomy, key, format, mode):
    for each, upstream, rounds in ((proxy, provider, 2), (*roomy, 1)):
        upstream.model = searcher

        answer = Loop(each.client(format, api_key=key), format, mode).ask()

        assert answer.input_tokens == sum(seen.tokens for seen in upstream.requests[-rounds:])


def test_count_tokens_counts_what_is_then_sent(proxy, provider, key):
    provider.model = reader(9)
    loop = Loop(proxy.client("anthropic", api_key=key), "anthropic", max_tokens=3000)
    counts = []
    for _ in range(9):
        loop.reply(loop.ask())
        request = {name: value for name, value in loop.request.items() if name != "max_tokens"}
        counts.append(loop.client.messages.count_tokens(**request).input_tokens)
    loop.ask()

    turns = [seen.tokens for seen in provider.requests if seen.format and re.search("log\\d row", str(seen.results))]
    assert counts[-1] == pytest.approx(turns[-1], rel=0.05)
    assert max(counts) <= 5000
    assert not [seen for seen in provider.requests if not seen.format and "max_tokens" in seen.body]


def test_text_stays_recallable_after_the_agent_compacts_by_hand(proxy, provider, key, format):
    client = proxy.client(format, api_key=key, default_headers={SESSION_HEADERS[format]: "s1"})
    provider.model = reader(2)
    loop = Loop(client, format)
    loop.run()
    provider.model = searcher

    loop.history = list(SUMMARIES[format])
    loop.say("Go on.")

    assert "hint of log0 is marmalade" in loop.ask().text


def test_a_sub_agent_has_its_own_conversation_and_a_side_request_has_none(proxy, provider, root, key):
    headers = {"x-api-key": key, "x-claude-code-session-id": "s1"}
    turn, title = HELLO | {"tools": [tool("anthropic", "read")]}, HELLO | {"system": log_text("titles", 100)}
    url = f"{proxy.url}/v1/messages"

    namespace = httpx2.post(url, json=turn, headers=headers).headers["contextkit-namespace"]
    httpx2.post(url, json=turn, headers=headers | {"x-claude-code-agent-id": "a1"})
    httpx2.post(url, json=title, headers=headers)
    httpx2.post(url, json=turn, headers=headers | {"x-claude-code-request-class": "auxiliary"})

    listed = json.loads(run("inspect", "--list", "--json", "--root", root, "--namespace", namespace)[1])
    assert sorted(row["name"] for row in listed["conversations"]) == ["s1", "s1/a1"]
    assert [seen.body for seen in provider.requests[2:]] == [title, turn]


def test_codex_is_kept_below_the_window_that_it_believes_in(roomy, key):
    proxy, provider = roomy
    provider.model = lambda seen: "ok"
    declared = {"type": "additional_tools", "role": "developer", "tools": [tool("responses", "read")]}
    body = {"model": "gpt-5.4", "input": [declared, *HELLO["messages"]], "max_output_tokens": 260_000}
    headers = {"authorization": key, "session-id": "s1"}

    other = httpx2.post(f"{proxy.url}/v1/responses", json=body, headers=headers)
    codex = httpx2.post(
        f"{proxy.url}/v1/responses", json=body, headers={"session-id": "s2", "originator": "codex_exec"}
    )

    assert (other.status_code, provider.requests[-1].tools) == (200, ["recall"])
    assert "The window is 258,400 tokens" in codex.text


def test_claude_code_is_kept_to_its_own_window_as_its_model_changes(roomy, key):
    proxy, provider = roomy
    provider.model = lambda seen: "ok"
    headers = {"x-api-key": key, "x-claude-code-session-id": "s1"}

    def window(model, beta=""):
        body = HELLO | {"model": model, "tools": [tool("anthropic", "read")], "max_tokens": 500_000}
        url = f"{proxy.url}/v1/messages"
        reply = httpx2.post(url, json=body, headers=headers | {"anthropic-beta": beta}, timeout=60)
        return "the model's" if reply.is_success else re.search(r"The window is ([\d,]+) tokens\.", reply.text)[1]

    windows = [window(model) for model in ("claude-sonnet-4-5", "claude-opus-5-5", "claude-opus-4-6")]

    assert windows == ["the model's", "400,000", "200,000"]
    assert window("claude-opus-4-6", "context-1m-2025-08-07") == "the model's"


def test_a_websocket_is_refused_so_that_codex_turns_to_http_at_once(proxy, provider):
    response = httpx2.get(f"{proxy.url}/v1/responses", headers={"connection": "Upgrade", "upgrade": "websocket"})

    assert (response.status_code, provider.requests) == (426, [])
    assert "uvicorn" not in proxy.log


def test_a_window_too_small_for_the_fixed_prompt_is_warned_of(proxy, provider, key):
    Loop(proxy.client("anthropic", api_key=key), "anthropic", system=log_text("rules", 200), max_tokens=3210).ask()

    [enough] = re.findall(r"keeps 3,210 for the reply. --window (\d+) would do", proxy.log)
    assert 2 * 3210 + 1.9 * provider.requests[0].tokens < int(enough) < 16_000


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/v1beta/models/gemini-2.5-pro:streamGenerateContent", "the Gemini API"),
        ("/model/claude/converse-stream", "the Bedrock Converse API"),
        ("/model/claude/invoke", "the Bedrock API"),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/claude:streamRawPredict", "the Vertex AI API"),
        ("/api/chat", "the Ollama API"),
        ("/v2/chat", "an unknown route"),
    ],
)
def test_an_unmanaged_route_says_so_once(proxy, provider, path, name):
    for _ in range(2):
        httpx2.post(proxy.url + path, json=HELLO)

    assert [seen.body for seen in provider.requests] == [HELLO] * 2
    assert proxy.log.count(f"Requests to {name} are forwarded unmanaged") == 1


def test_sigterm_ends_the_proxy_though_a_stream_is_stalled(provider, root):
    released = threading.Event()

    def stall(events):
        yield from events[:5]
        released.wait(120)

    provider.model = lambda seen: Say("word " * 20, edit_stream=stall)
    with RunningProxy(provider.url, root, "--grace-seconds", "1") as proxy:
        with httpx2.stream("POST", f"{proxy.url}/v1/chat/completions", json=HELLO | {"stream": True}, timeout=60):
            proxy.process.terminate()
            try:
                assert proxy.process.wait(60) == -signal.SIGTERM
            finally:
                released.set()
        assert "Traceback" not in proxy.log
