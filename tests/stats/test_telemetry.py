"""Operators can tell whose each event, log record and span is, and get metrics from the real OpenTelemetry SDK."""

import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest

import contextkit
from contextkit.planning import plan
from tests.context.run import Run
from tests.support.command import run
from tests.support.provider import Provider
from tests.wrap.loops import Loop


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    command = [sys.executable, "-m", "tests.stats.instrumented", tmp_path_factory.mktemp("otel")]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))


def test_metrics_count_tokens_rewrites_recalls_failures_and_time(exported):
    metrics, sent = exported["metrics"], exported["sent"]
    (before,), (after,), (time,) = (
        metrics[f"contextkit.{each}"] for each in ("tokens.before", "tokens.after", "turn.duration")
    )
    assert before["count"] == after["count"] == time["count"] == len(sent) and time["sum"] > 0
    assert after["sum"] == pytest.approx(sum(sent), rel=0.1)
    assert after["max"] < 8_000 < 7 * 1_500 < before["max"]
    assert after["attributes"] == {"gen_ai.request.model": "gpt-5"}
    assert sum(point["value"] for point in metrics["contextkit.rewrites"]) == exported["rewrites"] > 0
    assert {point["attributes"]["contextkit.reason"]: point["value"] for point in metrics["contextkit.recalls"]}[
        "asked"
    ] == 1
    assert [point["attributes"]["error.type"] for point in metrics["contextkit.failures"]] == ["summary_failed"]
    assert {each["attributes"]["gen_ai.token.type"] for each in metrics["contextkit.summary.token.usage"]} == {
        "input",
        "output",
    }


def test_spans_and_their_events_name_the_conversation_and_hold_none_of_its_text(exported):
    (job,) = (span for span in exported["spans"] if span["name"] == "job")
    turns = [span for span in exported["spans"] if span["name"] == "contextkit.assemble"]
    assert len(turns) == len(exported["sent"]) and {span["parent_id"] for span in turns} == {job["context"]["span_id"]}
    assert "contextkit.compacted" in {event["name"] for event in job["events"]}
    for each in (*turns, *job["events"]):
        assert {"contextkit.namespace": "acme", "gen_ai.conversation.id": "ticket-7"}.items() <= each[
            "attributes"
        ].items()
    assert [span["attributes"].get("gen_ai.conversation.compacted") for span in (turns[0], turns[-1])] == [None, True]
    assert "log0" not in json.dumps(exported) and "Read the logs" not in json.dumps(exported)


@pytest.mark.parametrize("name", [None, "100%s\nof ticket 7"])
def test_events_hooks_and_log_records_name_a_conversation_that_inspect_finds(tmp_path, caplog, name):
    hooked = []
    hooks = {"before_rewrite": hooked.append, "after_rewrite": lambda event: 1 / 0}
    agent = Run("chat", tmp_path, window=4_000, namespace="Acme Ltd", conversation=name, **hooks)
    with caplog.at_level(logging.INFO, "contextkit"):
        agent.work_until("compacted")
    ((namespace, conversation),) = {(each.namespace, each.conversation) for each in (*agent.events, *hooked)}
    assert namespace == "Acme Ltd" and name in (None, conversation) and "hook_failed" in agent.reasons("warning")
    records = [record for record in caplog.records if record.name == "contextkit"]
    assert {(each.contextkit_namespace, each.contextkit_conversation) for each in records} == {
        (namespace, conversation)
    }
    assert all(each.getMessage().endswith(f"[namespace 'Acme Ltd', conversation {conversation!r}]") for each in records)
    assert run("inspect", "--root", tmp_path, "--namespace", namespace, "--conversation", conversation)[0] == 0


def test_a_fault_of_ours_is_logged_under_its_conversation(tmp_path, caplog, monkeypatch, failures):
    monkeypatch.setattr(plan, "prepare", None)
    with Provider() as provider:
        Loop(contextkit.wrap(provider.client("chat"), root=tmp_path, conversation="ticket-7"), "chat").run()
    assert [(each.levelname, each.contextkit_conversation) for each in caplog.records] == [("ERROR", "ticket-7")]
    failures.clear()
