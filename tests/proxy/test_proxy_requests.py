import gzip
import json
import re
import socket
import threading

import anthropic
import httpx2
import openai
import pytest

from contextkit.history.messages import digest_of
from tests.proxy.running import RunningProxy
from tests.support.command import run
from tests.support.provider import Fail, Say
from tests.support.stored import contents
from tests.wrap.loops import THINKING, Loop, asks_for_notes, log_text, notes_on, noting, reader

BAD_REQUEST = (anthropic.BadRequestError, openai.BadRequestError)
FIRST_LOG = ("recall", {"id": digest_of(log_text("log0"))[:12], "pattern": "hint"})
HELLO = {"model": "gpt-5", "messages": [{"role": "user", "content": "Hello."}]}


def recaller(seen):
    """Looks into the first log, and says what it was told."""
    return seen.results[-1] if seen.results else Say(calls=[FIRST_LOG])


@pytest.mark.parametrize("mode", ["create", "stream"])
def test_an_sdk_loop_runs_past_the_window_and_recalls(proxy, provider, key, format, mode):
    provider.model = reader(7, thinking="Next.")
    loop = Loop(proxy.client(format, api_key=key), format, mode)
    assert loop.run().text == "All read."

    provider.model = recaller
    loop.say("What was it?")
    answer = loop.ask()

    assert "hint of log0 is marmalade" in answer.text
    assert (answer.calls, provider.rejected) == ([], [])


def test_one_keys_data_is_out_of_reach_of_every_other_caller(proxy, provider, key):
    provider.model = reader(7)
    Loop(proxy.client("chat", api_key=key), "chat").run()
    raw = proxy.client("chat", api_key=key).chat.completions.with_raw_response.create(**HELLO)
    owner = raw.headers["contextkit-namespace"]
    provider.model = recaller

    def finds(headers):
        return "marmalade" in httpx2.post(f"{proxy.url}/v1/chat/completions", json=HELLO, headers=headers).text

    assert finds({"authorization": f"Bearer {key}"})
    assert finds({"x-api-key": key})
    assert not finds({"authorization": f"Bearer {key}", "contextkit-namespace": "a-customer"})
    assert not finds({"authorization": "Bearer another"})
    assert not finds({"authorization": "Bearer another", "contextkit-namespace": owner})
    assert not finds({"contextkit-namespace": owner})
    assert not finds({})


def test_summaries_use_the_callers_key_which_is_neither_stored_nor_logged(proxy, provider, root, key, format):
    provider.model = reader(30)

    Loop(proxy.client(format, api_key=key), format).run(lambda path: log_text(path, 30))

    summaries = [seen for seen in provider.requests if not seen.tools]
    assert summaries
    assert all(key in str(seen.headers) and "operator" not in str(seen.headers) for seen in summaries)
    assert all("unused" not in str(seen.headers) for seen in summaries)
    assert "compacted" in proxy.log
    assert key not in proxy.log
    assert not [path for path in root.rglob("*") if path.is_file() and key.encode() in contents(path) + bytes(path)]


def test_a_request_for_notes_is_read_from_the_cache(proxy, provider, key, format):
    provider.model = noting(reader(20, thinking="Hm."), notes_on)

    Loop(proxy.client(format, api_key=key), format, "stream", **THINKING[format]).run(lambda path: log_text(path, 30))

    at, seen = next((at, seen) for at, seen in enumerate(provider.requests) if asks_for_notes(seen))
    assert seen.cache_read == provider.requests[at - 1].tokens
    assert key in str(seen.headers) and "operator" not in str(seen.headers)
    assert "Noted everything up to" in provider.requests[at + 1].text
    assert not provider.rejected


def test_project_files_are_shown_only_when_asked_for(proxy, provider, root, key):
    Loop(proxy.client("chat", api_key=key), "chat").ask()
    with RunningProxy(f"{provider.url}/v1/", root, "--project-files") as sharing:
        Loop(sharing.client("chat", api_key=f"{key}b"), "chat").ask()

    assert ["private plan" in seen.text for seen in provider.requests] == [False, True]


def test_headers_and_queries_are_forwarded_but_not_ours(proxy, provider, key):
    headers = {"x-api-key": key, "x-trace": "é".encode(), "contextkit-conversation": "c"}

    httpx2.post(f"{proxy.url}/v1/messages?beta=true", json=HELLO, headers=headers).raise_for_status()
    listing = httpx2.get(f"{proxy.url}/v1/models?after=a%2Fb", headers=headers)

    assert [seen.path for seen in provider.requests] == ["/v1/messages?beta=true", "/v1/models?after=a%2Fb"]
    for seen in provider.requests:
        assert (seen.headers["x-api-key"], seen.headers["x-trace"].encode("latin-1")) == (key, "é".encode())
        assert seen.headers["host"] == provider.url.removeprefix("http://")
        assert "contextkit-conversation" not in seen.headers
    assert listing.json()["data"] == [{"id": "test-model"}]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("status", [307, 401, 429, 529])
def test_errors_limits_and_redirects_come_back_unchanged(proxy, provider, status, stream):
    headers = {"retry-after": "3", "x-ratelimit-remaining-tokens": "0", "location": f"{provider.url}/elsewhere"}
    provider.model = lambda seen: Fail(status, body=b"<not json>", headers=headers)

    response = httpx2.post(f"{proxy.url}/v1/chat/completions", json=HELLO | {"stream": stream})

    assert (response.status_code, response.content, len(provider.requests)) == (status, b"<not json>", 1)
    assert headers.items() <= dict(response.headers).items()


def test_a_compressed_reply_arrives_readable(proxy, provider):
    provider.model = lambda seen: Fail(429, body=gzip.compress(b'{"a": 1}'), headers={"content-encoding": "gzip"})

    assert httpx2.post(f"{proxy.url}/v1/chat/completions", json=HELLO).json() == {"a": 1}


def test_one_callers_cookie_never_goes_out_with_anothers_request(proxy, provider, key):
    provider.model = lambda seen: Fail(401, headers={"set-cookie": "session=first"})
    assert httpx2.post(f"{proxy.url}/v1/chat/completions", json=HELLO).cookies["session"] == "first"

    provider.model = reader(30)
    Loop(proxy.client("chat", api_key=key), "chat").run(lambda path: log_text(path, 30))

    assert not any("cookie" in seen.headers for seen in provider.requests)


@pytest.mark.parametrize("content", [b"", b"{not json", b"[]", b'{"messages": []}', b"\xff\xfe", b"[" * 100_000])
def test_a_body_without_a_history_is_left_to_the_upstream(proxy, provider, content):
    response = httpx2.post(f"{proxy.url}/v1/chat/completions", content=content)

    assert response.status_code in (400, 404)
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "wrong",
    [
        {"messages": ["hi"]},
        {"messages": [{"content": "no role"}]},
        {"messages": [{"role": "user", "content": 7}]},
        {"tools": "all"},
        {"tools": [7]},
        {"stream": True, "stream_options": "yes"},
    ],
)
def test_a_malformed_request_gets_a_400_that_says_why(proxy, provider, wrong):
    response = httpx2.post(f"{proxy.url}/v1/chat/completions", json=HELLO | wrong)

    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith("contextkit proxy: ")


def test_a_lone_surrogate_does_not_stop_the_conversation(proxy, provider):
    content = json.dumps({"model": "gpt-5", "messages": [{"role": "user", "content": "half \ud83d an emoji"}]})

    assert httpx2.post(f"{proxy.url}/v1/chat/completions", content=content).status_code == 200


def test_what_cannot_fit_is_a_400_in_the_providers_shape(proxy, provider, format):
    loop = Loop(proxy.client(format), format)
    if format == "chat":
        loop.history.insert(0, {"role": "system", "content": log_text("rules", 900)})
    else:
        loop.options["system" if format == "anthropic" else "instructions"] = log_text("rules", 900)

    with pytest.raises(BAD_REQUEST, match="contextkit proxy") as raised:
        loop.ask()

    assert (raised.value.response.json()["error"]["type"], provider.requests) == ("invalid_request_error", [])


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_the_limit_is_refused(proxy, provider, chunked):
    content = b" " * 1_000_001

    response = httpx2.post(f"{proxy.url}/v1/messages", content=iter([content]) if chunked else content)

    assert (response.status_code, response.json()["error"]["type"], provider.requests) == (413, "request_too_large", [])


@pytest.mark.parametrize("target", ["/v1/../admin", "/v1/%2e%2e/admin", "*"])
def test_a_path_cannot_leave_the_upstream(proxy, provider, target):
    with httpx2.Client() as client:
        response = client.get(proxy.url, extensions={"target": target.encode()})

    assert (response.status_code, provider.requests) == (400, [])


def test_a_target_that_names_another_server_does_not_reach_it(proxy, provider):
    with socket.create_server(("127.0.0.1", 0)) as other, httpx2.Client() as client:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        for target in (f"http://{address}/v1/models", f"//{address}/v1/models", f"/@{address}/"):
            client.get(proxy.url, headers={"host": address}, extensions={"target": target.encode()})
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_the_upstream_is_cancelled_when_the_caller_leaves_a_stream(proxy, provider, format):
    def endless(events):
        yield from events[:5]
        for _ in range(2_000_000):
            yield events[4]

    provider.model = lambda seen: Say("word " * 20, edit_stream=endless)
    loop = Loop(proxy.client(format), format)

    with loop.resource.create(**loop.request, stream=True) as stream:
        next(stream)

    assert provider.requests[0].abandoned.wait(10)


def test_the_upstream_is_cancelled_when_the_caller_leaves_before_any_reply(root):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        with RunningProxy(f"http://127.0.0.1:{silent.getsockname()[1]}", root) as proxy:
            with socket.create_connection(("127.0.0.1", httpx2.URL(proxy.url).port)) as caller:
                body = json.dumps(HELLO).encode()
                caller.sendall(_post("/v1/chat/completions", body))
                connection, _ = silent.accept()
                connection.settimeout(10)
                assert connection.recv(65536).startswith(b"POST /v1/chat/completions")
            with connection:
                while connection.recv(65536):  # times out unless the proxy hangs up
                    pass
            silent.close()

            response = httpx2.post(f"{proxy.url}/v1/chat/completions?key=sk-in-query", json=HELLO)

            assert (response.status_code, response.json()["error"]["type"]) == (502, "server_error")
            assert "sk-in-query" not in response.text + proxy.log
            assert re.search(r"did not answer.*\[namespace '[\w-]+', conversation '[0-9a-f]{12}'\]", proxy.log)


def _post(path, body):
    return b"POST %s HTTP/1.1\r\nhost: proxy\r\ncontent-length: %d\r\n\r\n%s" % (path.encode(), len(body), body)


def test_an_upstream_that_drops_a_stream_becomes_an_error_event(proxy, provider, format):
    def dropped(events):
        yield from events[:5]
        raise ConnectionResetError

    provider.model = lambda seen: Say("word " * 20, edit_stream=dropped)

    with pytest.raises((anthropic.APIError, openai.APIError), match="upstream did not answer"):
        Loop(proxy.client(format), format, "stream").ask()


def test_events_are_not_buffered(proxy, provider, format):
    received = threading.Event()

    def stall(events):
        yield from events[:-5]
        assert received.wait(10)
        yield from events[-5:]

    provider.model = lambda seen: Say("Zebras! " * 9, edit_stream=stall)
    loop = Loop(proxy.client(format), format)

    for event in loop.resource.create(**loop.request, stream=True):
        if "Zebras" in event.model_dump_json():
            received.set()

    assert received.is_set()


def test_the_tool_runner_needs_only_the_base_url(proxy, provider, key):
    @anthropic.beta_tool
    def read(path: str) -> str:
        """Read a file."""
        return log_text(path)

    provider.model = reader(7)
    runner = proxy.client("anthropic", api_key=key).beta.messages.tool_runner(
        model="claude-opus-5-5", max_tokens=500, tools=[read], messages=HELLO["messages"]
    )

    assert (runner.until_done().content[-1].text, provider.rejected) == ("All read.", [])


def test_it_listens_on_loopback_by_default(proxy):
    assert proxy.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "ftp://127.0.0.1", "http://me:hunter2@127.0.0.1", "http://", "http://[x"]
)
def test_a_bad_upstream_is_refused_without_being_repeated(provider, tmp_path, url):
    taken = provider.url.rpartition(":")[2]  # so that an accepted URL cannot leave a server running
    code, output = run("proxy", "--upstream", url, "--port", taken, "--root", tmp_path)

    assert code == 1
    assert "--upstream takes a base URL" in output
    assert "hunter2" not in output


def test_a_port_in_use_is_explained(provider, tmp_path):
    code, output = run(
        "proxy", "--upstream", provider.url, "--port", provider.url.rpartition(":")[2], "--root", tmp_path
    )

    assert (code, "Choose another --port" in output) == (1, True)
