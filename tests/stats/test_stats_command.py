"""`contextkit stats`, held against what the provider counted, and against the same loop run without contextkit."""

import json
import re
import sqlite3
import zipfile
from contextlib import closing

import pytest

import contextkit
from contextkit.evaluation.locating import Locator
from contextkit.evaluation.recorded import Recorded, replay_of
from contextkit.history.messages import digest_of
from tests.evaluation.logs import long_run
from tests.proxy.running import RunningProxy
from tests.store.test_stored_formats import FORMATS
from tests.support.command import run
from tests.support.provider import Fail, Provider, Say
from tests.wrap.loops import Loop, asks_for_notes, log_text, reader

MODEL = {"anthropic": "claude-sonnet-4-5", "chat": "gpt-5", "responses": "gpt-5"}
PER_MILLION = {"claude-sonnet-4-5": (3, 0.3, 3.75), "gpt-5": (1.25, 0.125, 1.25)}
"""Plain input, cache reads and cache writes."""


@pytest.fixture(autouse=True)
def in_the_agents_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stats(*arguments):
    code, output = run("stats", "--json", *arguments)
    assert code == 0, output
    return json.loads(output)


def looped(client, format, mode="create", **options):
    loop = Loop(client, format, mode, model=MODEL[format], **options)
    loop.run()
    return loop


def input_dollars(requests):
    plain, read, write = PER_MILLION[requests[0].body["model"]]
    extras = ((read - plain) * seen.cache_read + (write - plain) * seen.cache_written for seen in requests)
    return (plain * sum(seen.tokens for seen in requests) + sum(extras)) / 1e6


@pytest.mark.parametrize(("format", "mode"), [("anthropic", "stream"), ("chat", "stream"), ("responses", "create")])
def test_the_figures_are_the_providers_and_the_full_history_is_that_of_a_run_without_us(format, mode):
    with Provider(reader(12), ratio=1.2) as provider:
        looped(contextkit.wrap(provider.client(format), window=13_000), format, mode)
    with Provider(reader(12), ratio=1.2) as bare:
        looped(
            bare.client(format), format, **({"cache_control": {"type": "ephemeral"}} if format == "anthropic" else {})
        )
    turns = [seen for seen in provider.requests if not asks_for_notes(seen)]
    summaries = [seen for seen in provider.requests if asks_for_notes(seen)]
    totals = stats()["last_run"]
    sent, full = totals["sent"], totals["full_history"]

    assert (totals["requests"], totals["estimated_requests"], totals["summary_requests"]) == (13, 0, len(summaries))
    assert (sent["input_tokens"], sent["cached_tokens"]) == (
        sum(s.tokens for s in turns),
        sum(s.cache_read for s in turns),
    )
    assert totals["summaries"]["input_tokens"] == sum(seen.tokens for seen in summaries)
    assert totals["rewrites"] > 0 and totals["oversize_requests"] == sum(seen.tokens > 13_000 for seen in bare.requests)
    assert full["input_tokens"] == pytest.approx(sum(seen.tokens for seen in bare.requests), rel=0.03)
    output_dollars = sent["dollars"] - input_dollars(turns)
    assert output_dollars == pytest.approx(
        sent["output_tokens"] * (15 if format == "anthropic" else 10) / 1e6, abs=1e-5
    )
    assert full["dollars"] - output_dollars == pytest.approx(input_dollars(bare.requests), rel=0.05)


def test_a_recall_is_a_loss_and_a_refused_request_is_nothing():
    script = [Fail(429), Say(calls=[("recall", {"query": "logs"})]), "Done.", Fail(401)]
    with Provider(script) as provider:
        loop = looped(contextkit.wrap(provider.client("chat", max_retries=1)), "chat")
        loop.say("Go on.")
        with pytest.raises(Exception, match="401"):
            loop.ask()
    totals = stats()["all_time"]
    assert (totals["requests"], totals["recalls"], totals["estimated_requests"]) == (2, 1, 0)
    assert totals["saved_tokens"] < -provider.requests[2].tokens and totals["saved_dollars"] < 0
    output = run("stats")[1]
    assert re.search(r"lost +~\d", output) and re.search(r"lost +~\$", output) and "saved" not in output


def test_periods_and_conversations_are_told_apart_and_estimates_are_marked(tmp_path):
    for name in ("old", "today", "now"):
        context = contextkit.Context("chat", conversation=name, namespace=f"User {name}")
        request = {"model": "home-made", "messages": [{"role": "user", "content": "My secret is marmalade."}]}
        context.assemble(request, dry_run=True)
        context.assemble(request)
        context.assemble(request)
    with closing(sqlite3.connect(next(tmp_path.rglob("*.db")), isolation_level=None)) as database:
        assert "marmalade" not in str(database.execute("SELECT * FROM ledger").fetchall())
        database.execute("UPDATE ledger SET run = 'earlier' WHERE at < (SELECT max(at) FROM ledger)")
        database.execute("UPDATE ledger SET at = at - 86400 * 2 WHERE at = (SELECT min(at) FROM ledger)")
    assert [stats()[period]["requests"] for period in ("last_run", "today", "all_time")] == [1, 2, 3]
    assert (
        stats("--conversation", "old")["all_time"]["requests"]
        == stats("--namespace", "User now")["today"]["requests"]
        == 1
    )
    assert stats()["all_time"]["saved_dollars"] is None
    output = run("stats")[1]
    assert re.search(r"requests +~\d", output) and "not recorded for 3 requests" in output
    assert "No price is known for home-made" in output and "$" not in output


def test_after_a_proxy_run_every_command_finds_its_conversations_with_no_flags(tmp_path):
    with Provider(reader(7)) as provider, RunningProxy(provider.url, tmp_path, "--window", "8000") as proxy:
        looped(proxy.client("anthropic", api_key="first"), "anthropic")
        assert "hint of log0 is marmalade" in run("recall", "password hint of log0")[1]
        provider.model = lambda seen: "Hello."
        looped(proxy.client("chat", api_key="second"), "chat")
    assert run("stats", "--html", "report.html")[0] == 0
    totals = stats()["last_run"]
    assert totals["sent"]["input_tokens"] + totals["summaries"]["input_tokens"] == sum(
        s.tokens for s in provider.requests
    )
    newer, older = json.loads(run("inspect", "--list", "--json")[1])["conversations"]
    assert newer["namespace"] != older["namespace"] and f"in namespace {newer['namespace']}" in run("inspect")[1]
    assert "not in the window" in run("inspect", "log0 row 7 ", "--conversation", older["id"][:12])[1]
    assert "log0 row 7 " in run("recall", digest_of(log_text("log0"))[:12])[1]
    assert run("recall", digest_of(log_text("log0"))[:12], "--namespace", newer["namespace"])[0] == 1


def test_a_store_of_the_first_format_gives_what_it_has_and_goes_on(tmp_path):
    with zipfile.ZipFile(FORMATS / "1.zip") as archive:
        archive.extractall(tmp_path)
    old, turns = json.loads((tmp_path / "run.json").read_text()), json.loads(run("inspect", "--json")[1])["turn"]
    before = stats()
    assert before["all_time"]["requests"] == before["all_time"]["estimated_requests"] == turns
    assert (
        before["all_time"]["saved_tokens"] > 0 < before["all_time"]["rewrites"] and not before["last_run"]["requests"]
    )
    assert run("stats", "--html", "old.html")[0] == 0
    messages = [*old["request"]["messages"], {"role": "user", "content": "Go on."}]
    contextkit.Context("chat", conversation="kept").assemble(old["request"] | {"messages": messages})
    assert (stats()["all_time"]["requests"], stats()["last_run"]["requests"]) == (turns + 1, 1)


def test_the_report_shows_the_requests_that_a_live_conversation_sent(tmp_path):
    history, context, sent = long_run(steps=20, output_lines=200), contextkit.Context("chat", window=8_000), []
    for stop in range(2, len(history), 2):
        sent.append(context.assemble({"messages": history[:stop]}))
    policy = contextkit.Policy()
    replayed = replay_of(Recorded(Locator.of(policy, tmp_path, None).conversation(None), policy))
    shown = []
    for turn, real in zip(replayed.cards["contextkit"].turns, sent, strict=True):
        shown = [*shown[: turn.kept], *turn.added]
        assert [message.native for message in shown[1:]] == real.request["messages"][1:]
        assert turn.tokens == pytest.approx(real.tokens, abs=10) and turn.rewrite != "unexplained"
    assert replayed.window == 8_000 and any(turn.rewrite for turn in replayed.cards["contextkit"].turns)
    assert run("stats", "--html", "report.html")[0] == 0 and "8,000" in (tmp_path / "report.html").read_text()
