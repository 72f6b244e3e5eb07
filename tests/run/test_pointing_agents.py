"""Each command reaches the upstream that it would have used, through the proxy."""

import json
import re
from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.provider import Fail, Provider, Say
from tests.wrap.loops import log_text, tool

PATHS = {"anthropic": "/v1/messages", "chat": "/chat/completions", "responses": "/responses"}


def post(variable, format, *, path=None, headers=None, text="Hello.", **more):
    history = {"input" if format == "responses" else "messages": [{"role": "user", "content": text}]}
    body = {"model": "claude-opus-5-5" if format == "anthropic" else "gpt-5", "tools": [tool(format, "read")]}
    return [variable, path or PATHS[format], headers or {}, body | history | more]


def managed(provider):
    return [seen.path for seen in provider.requests if "recall" in seen.tools]


def files_in(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file() and ".agent" not in path.parts}


def test_any_command_gets_the_usual_variables_and_keeps_each_upstream(start, provider, monkeypatch):
    with Provider() as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        monkeypatch.setenv("OPENAI_API_BASE", f"{other.url}/v1/")
        posts = [post(f"ANTHROPIC_{name}", "anthropic") for name in ("BASE_URL", "API_BASE")]
        posts += [post("ANTHROPIC_BASE_URL", "anthropic", path="/messages")]

        told = start("agent", "--window", "x", posts=[*posts, post("OPENAI_BASE_URL", "chat", path="chat/completions")])

    assert (managed(provider), managed(other)) == (["/v1/messages"] * 3, ["/v1/chat/completions"])
    assert told["arguments"] == ["--window", "x"]


@pytest.mark.parametrize("ending", ["", "/v1/"])
def test_the_upstream_flag_wins(start, provider, monkeypatch, ending):
    monkeypatch.setenv("OPENAI_BASE_URL", "not a URL")
    posts = [post("ANTHROPIC_BASE_URL", "anthropic"), post("OPENAI_BASE_URL", "responses")]

    start("agent", options=["--upstream", provider.url + ending], posts=posts)

    assert managed(provider) == ["/v1/messages", "/v1/responses"]


def test_only_the_random_prefix_admits_a_request(start, provider):
    posts = [post("ORIGIN", "anthropic", path=path) for path in ("/v1/messages", f"/{'0' * 32}/0/v1/messages")]

    first, second = (start("agent", options=["--upstream", provider.url], posts=posts) for _ in range(2))

    assert (first["replies"], provider.requests) == ([404, 404], [])
    assert len({told["environment"]["ANTHROPIC_BASE_URL"].split("/")[3] for told in (first, second)}) == 2
    assert "no request was managed" in first["printed"]


def test_a_new_login_token_goes_on_with_the_conversation_that_inspect_and_stats_find(start, provider):
    def turn(token, *later):
        history = [{"role": "user", "content": log_text("log0")}, *later]
        headers = {"authorization": f"Bearer {token}", "x-claude-code-session-id": "s1"}
        return [post("ANTHROPIC_BASE_URL", "anthropic", headers=headers, messages=history)]

    options = ["--upstream", provider.url]
    start("claude", options=options, posts=turn("first"))
    provider.model = lambda seen: "Found." if seen.results else Say(calls=[("recall", {"query": "hint"})])
    later = {"role": "assistant", "content": "ok"}, {"role": "user", "content": "Go on."}
    told = start("claude", options=options, posts=turn("second", *later))

    usage = told["replies"][0]["usage"]
    assert sum(usage.values()) - usage["output_tokens"] == provider.requests[-1].tokens
    assert [row["name"] for row in json.loads(run("inspect", "--list", "--json")[1])["conversations"]] == ["s1"]
    lines = told["printed"].splitlines()
    assert (len(lines), "2 requests" in lines[0], "`contextkit stats`" in lines[2]) == (3, True, True)


def test_a_refused_login_is_not_blamed_on_the_route(start, provider):
    provider.model = lambda seen: Fail(401)

    told = start("agent", options=["--upstream", provider.url], posts=[post("OPENAI_BASE_URL", "chat")])

    assert told["replies"] == [401]
    assert "the provider answered no request" in told["printed"]


def test_a_subfolder_belongs_to_the_project_but_another_repository_does_not(start, provider, write, monkeypatch):
    def turn(name):
        posts = [post("ANTHROPIC_BASE_URL", "anthropic", headers={"x-claude-code-session-id": name})]
        start("claude", options=["--upstream", provider.url], posts=posts)

    turn("above")
    monkeypatch.chdir(write("project/src/deep/a.py", "").parent)
    turn("below")

    assert json.loads(run("stats", "--json")[1])["all_time"]["requests"] == 2
    assert len(json.loads(run("inspect", "--list", "--json")[1])["conversations"]) == 2
    assert "Hello." in run("recall", "Hello")[1]
    monkeypatch.chdir(write("project/vendor/.git", "").parent)
    assert "There is no store" in run("stats")[1]


def test_claude_code_s_settings_name_the_upstream_and_stay_as_they_are(start, provider, home, write):
    write(".claude/settings.json", "\ufeff" + json.dumps({"env": {"ANTHROPIC_BASE_URL": provider.url}}) + "\r\n")
    before = files_in(home)

    told = start("claude", '--settings={"model": "opus"}', "-p", "Hi", posts=[post("ANTHROPIC_BASE_URL", "anthropic")])

    [settings] = told["settings"]
    assert (managed(provider), told["arguments"][2:], settings["model"]) == (["/v1/messages"], ["-p", "Hi"], "opus")
    assert settings["env"]["ANTHROPIC_BASE_URL"] == told["environment"]["ANTHROPIC_BASE_URL"]
    assert settings["env"]["DISABLE_AUTO_COMPACT"] == "1"
    assert json.loads(Path(told["arguments"][1]).read_text()) == {"model": "opus"}
    assert files_in(home) == before


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}),
        ("claude", "project/contextkit.yaml", "enabled: false"),
        ("codex", "project/contextkit.yaml", "enabled: false"),
        ("opencode", "project/opencode.json", {"model": "google/gemini-2.5-pro"}),
    ],
)
def test_an_agent_that_we_do_not_manage_keeps_its_own_compaction(start, write, name, file, content):
    write(file, content)

    told = start(name)

    given = [*told["arguments"], *told["environment"], told["environment"].get("OPENCODE_CONFIG_CONTENT", "")]
    assert not re.search(r'(?i)auto_compact|"auto"', " ".join(given))


def test_a_project_s_upstream_waits_until_claude_code_trusts_the_folder(start, provider, home, write):
    write("project/.claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": provider.url}})
    assert "Run claude here once, or give --upstream" in start("claude")["printed"]

    write(".claude.json", {"projects": {str(home / "project"): {"hasTrustDialogAccepted": True}}})
    start("claude", posts=[post("ANTHROPIC_BASE_URL", "anthropic")])

    assert managed(provider) == ["/v1/messages"]


def test_codex_keeps_its_provider(start, provider, home, write):
    write(".codex/config.toml", '[model_providers.corp]\nbase_url = "overridden"\n')
    write(".codex/work.config.toml", 'model_provider = "corp"\n')
    before, theirs = files_in(home), f"model_providers.corp.base_url={provider.url}/v1"

    told = start("codex", "exec", "-p", "work", "-c", theirs, "Hi", posts=[post("OPTION", "responses")])

    assert (managed(provider), told["arguments"][-4:]) == (["/v1/responses"], ["exec", "-p", "work", "Hi"])
    assert [word for word in told["arguments"] if word.startswith("model_providers.corp.base_url=")]
    assert files_in(home) == before


def test_codex_s_login_decides_the_upstream(start, provider, write, monkeypatch):
    write(".codex/config.toml", f'chatgpt_base_url = "{provider.url}/backend-api/"\n')
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    posts = [post("OPTION", "responses"), post("OPTION", "responses", headers={"chatgpt-account-id": "a"})]

    start("npx", "-y", "@openai/codex@latest", posts=posts)

    assert managed(provider) == ["/v1/responses", "/backend-api/codex/responses"]


def test_opencode_s_configuration_names_the_upstream(start, provider, write, monkeypatch):
    text = '{\n// ours\n"provider": {"corp": {"options": {"baseURL": "{env:GATEWAY}/v1", /* sic */}},},}'
    write("project/opencode.jsonc", text)
    monkeypatch.setenv("GATEWAY", provider.url)
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"share": "disabled"}')

    told = start("opencode", posts=[post("CONFIG", "chat")])

    config = json.loads(told["environment"]["OPENCODE_CONFIG_CONTENT"])
    assert managed(provider) == ["/v1/chat/completions"]
    assert (config["share"], list(config["provider"])) == ("disabled", ["corp"])


def test_mini_s_own_settings_name_the_upstream(start, provider, write, monkeypatch):
    file = write("mini/.env", f"# mine\r\nexport OPENAI_BASE_URL='{provider.url}/v1'\r\n")
    monkeypatch.setenv("MSWEA_GLOBAL_CONFIG_DIR", str(file.parent))
    write("project/own.yaml", f"model:\n  model_kwargs:\n    api_base: {provider.url}/v1\n")

    start("mini", "-c", "own.yaml", posts=[post("OPENAI_BASE_URL", "chat"), post("OPTION", "chat")])

    assert managed(provider) == ["/v1/chat/completions"] * 2


@pytest.mark.parametrize(
    ("name", "file", "content", "advice"),
    [
        ("agent", "project/.env", "OPENAI_BASE_URL=theirs", "Give --upstream, or export"),
        ("claude", ".claude/settings.json", '{"env": {"ANTHROPIC_BA', "settings.json"),
        ("claude", ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "gateway"}}', "not an http or https"),
        ("codex", ".codex/config.toml", "[model_providers", "config.toml"),
    ],
)
def test_a_command_whose_upstream_is_in_doubt_is_not_started(start, write, name, file, content, advice):
    write(file, content)

    told = start(name)

    assert (told["code"], advice in told["printed"]) == (1, True)


def test_an_http_proxy_is_not_used_to_reach_ours(start, provider, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", provider.url)
    monkeypatch.setenv("NO_PROXY", "intranet")

    assert start("agent")["environment"]["no_proxy"] == "intranet,127.0.0.1"


def test_a_summary_is_paid_for_with_the_newest_login_token(start, provider):
    history, posts = [{"role": "user", "content": "Read."}], []
    for number in range(25):
        call = {"id": f"c{number}", "type": "function", "function": {"name": "read", "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": call["id"], "content": log_text(f"log{number}", 30)}
        history = [*history, {"role": "assistant", "tool_calls": [call]}, result]
        posts.append(post("OPENAI_BASE_URL", "chat", headers={"authorization": f"{number}"}, messages=history))

    start("agent", options=["--upstream", provider.url, "--window", "8000"], posts=posts)

    tokens = [int(seen.headers["authorization"]) for seen in provider.requests]
    assert tokens == sorted(tokens)
    assert [seen for seen in provider.requests if not seen.tools]
