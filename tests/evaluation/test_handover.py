import io
import json
import random
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from contextkit.evaluation.handover.scores import estimate
from tests.evaluation.examiner import FACT, data_in, examiner, purpose_of, run_with_facts
from tests.support.command import run
from tests.support.provider import Fail, Provider, Say

SMALL = ("--window", 6000, "--checkpoints", 1, "--questions", 20)


@pytest.fixture
def provider(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("alpha", "beta", "gamma"):
        Path(f"{name}.json").write_text(json.dumps(run_with_facts(name)))
    with Provider(examiner, window=20_000) as provider:
        for vendor, url in (("OPENAI", f"{provider.url}/v1"), ("ANTHROPIC", provider.url)):
            monkeypatch.setenv(f"{vendor}_BASE_URL", url)
            monkeypatch.setenv(f"{vendor}_API_KEY", "test-key")
        yield provider
    assert not provider.rejected


def handover(*arguments, sdk="openai", model="test-model"):
    return run("eval", "handover", "--sdk", sdk, "--model", model, *SMALL, *arguments)


def report(*arguments, expect=0, **options):
    code, output = handover(*arguments, "--yes", "--json", **options)
    assert code == expect, output
    return json.JSONDecoder().raw_decode(output, output.index("{\n"))[0]


def sent(provider, purpose):
    return [seen for seen in provider.requests if purpose_of(seen) == purpose]


def spoiling(purpose, reply, times=1000):
    left = iter(range(times))
    return lambda seen: reply if purpose_of(seen) == purpose and next(left, None) is not None else examiner(seen)


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_each_system_is_scored_on_what_its_own_request_holds(provider, sdk):
    result = report("alpha.json", "beta.json", "gamma.json", sdk=sdk)
    scores = {name: system["score"]["value"] for name, system in result["systems"].items()}
    assert scores["contextkit"] == 100 > scores["rolling summary"] > scores["truncation"] > 0
    assert result["scored"] == {"logs": 3, "checkpoints": 3, "questions": 36}
    assert result["problems"]["questions_dropped"] == 3
    oldest = result["logs"][0]["checkpoints"][0]["questions"][0]
    assert oldest["answers"] == {"contextkit": "7000", "truncation": "unknown", "rolling summary": "unknown"}
    assert oldest["grades"] == {"contextkit": "right", "truncation": "unknown", "rolling summary": "unknown"}
    gain = result["differences"][0]
    assert (gain["against"], gain["value"]) == ("truncation", pytest.approx(100 - scores["truncation"], abs=0.1))
    assert 0 < gain["low"] < gain["value"] < gain["high"]
    assert result["spent"]["calls"] == len(provider.requests)
    assert result["spent"]["input_tokens"] == sum(seen.tokens for seen in provider.requests)


def test_nobody_sees_what_would_give_the_game_away(provider):
    Path("mine.yaml").write_text("recall: {max_tokens: 500}")
    result = report("alpha.json", "--notes", "--policy", "default", "--policy", "mine.yaml", "--checkpoints", 2)
    assert list(result["systems"])[:4] == ["default", "default with notes", "mine", "mine with notes"]
    assert any("Heard: " in seen.text for seen in sent(provider, "answers"))
    summaries = sent(provider, "summary")
    assert FACT.search(data_in(summaries[1]).partition("\n\n[")[0])  # it builds on the model's last summary
    assert not [seen for seen in summaries + sent(provider, "notes") if "Which port" in seen.text]
    assert not [seen for seen in sent(provider, "answers") if FACT.search(seen.text.rpartition("</data-")[2])]
    assert "alpha11" not in sent(provider, "questions")[0].text  # the first checkpoint comes before that
    sheet = sent(provider, "grades")[-1]
    assert not re.search("default|mine|truncation|summary|contextkit", sheet.text)
    pairs = [entry["candidates"] for entry in json.loads(data_in(sheet)) if len(entry["candidates"]) == 2]
    assert {first["answer"] == "unknown" for first, _ in pairs} == {True, False}


def test_the_cost_is_shown_and_nothing_is_sent_without_consent(provider, monkeypatch):
    code, output = handover("alpha.json")
    assert (code, "price of test-model is unknown" in output, "--yes" in output) == (1, True, True)
    monkeypatch.setattr("sys.stdin", type("Terminal", (io.StringIO,), {"isatty": lambda self: True})("n\ny\n"))
    code, output = handover("alpha.json", "--notes", model="gpt-4o")
    assert (code, provider.requests, Path(".contextkit").exists()) == (1, [], False)
    figures = re.search(r"about (\d+) calls (\d+) tokens in and (\d+) out.*?\$([\d.]+)", output.replace(",", ""), re.S)
    calls, read, written, dollars = map(float, figures.groups())
    assert dollars == pytest.approx((2.5 * read + 10 * written) / 1e6, abs=0.006)
    code, output = handover("alpha.json", "--notes", model="gpt-4o")
    assert (code, len(provider.requests)) == (0, calls)
    assert sum(seen.tokens for seen in provider.requests) == pytest.approx(read, rel=0.15)
    assert f"Call {calls:.0f} of about {calls:.0f}: grades" in output
    assert re.search(r"contextkit +100 +unknown +12 ", output) and "cannot tell" in output


@pytest.mark.parametrize("purpose", ["notes", "summary", "grades"])
def test_a_provider_error_stops_the_run_and_nothing_is_paid_twice(provider, purpose):
    provider.model = spoiling(purpose, Fail(402, "no credit left"))
    code, output = handover("alpha.json", "--notes", "--yes")
    assert (code, "no credit left" in output, "same command again" in output) == (1, True, True)
    provider.model = examiner
    resumed = report("alpha.json", "--notes")
    assert set(Counter(seen.text for seen in provider.requests if seen.status == 200).values()) == {1}
    assert resumed["logs"] == report("alpha.json", "--notes", "--replies", "fresh")["logs"]


def test_an_interrupted_run_resumes_in_another_process(provider):
    def interrupting(seen):
        if purpose_of(seen) == "grades":
            process.send_signal(signal.SIGINT)
            process.wait()
        return examiner(seen)

    provider.model = interrupting
    options = ["alpha.json", "--notes", "--yes", "--sdk", "openai", "--model", "test-model", *map(str, SMALL)]
    start = "import signal, contextkit.cli as c; signal.signal(signal.SIGINT, signal.default_int_handler); c.main()"
    process = subprocess.Popen([sys.executable, "-c", start, "eval", "handover", *options], stderr=subprocess.PIPE)
    assert b"Interrupted" in process.communicate()[1] and process.returncode == 130
    provider.model = examiner
    assert report("alpha.json", "--notes")["spent"]["calls"] == 1


def test_a_reply_is_reused_only_for_the_same_prompt_and_model(provider):
    first = report("alpha.json")
    assert handover("alpha.json")[0] == 0  # it asks nothing, since it spends nothing
    assert len(provider.requests) == first["spent"]["calls"]
    assert report("alpha.json", model="other-model")["spent"]["reused"] == 0
    Path("alpha.json").write_text(Path("alpha.json").read_text().replace("port 7000", "port 9999"))
    assert report("alpha.json")["logs"][0]["checkpoints"][0]["questions"][0]["answers"]["contextkit"] == "9999"


@pytest.mark.parametrize(
    ("purpose", "reply"),
    [
        ("questions", "I cannot help with that."),
        ("summary", Say("The work so", truncated=True)),
        ("answers", '{"answers": [{"id": "1", "answer": "7000"}]}'),
        ("grades", '{"grades": [{"id": "1.1", "grade": "excellent"}]}'),
    ],
)
def test_a_malformed_reply_is_asked_for_again_and_never_scored(provider, purpose, reply):
    provider.model = spoiling(purpose, reply, times=3)
    result = report("alpha.json", "beta.json")
    assert result["problems"]["malformed_replies"] == {purpose: 3}
    assert result["problems"]["checkpoints_left_out"] == 1
    assert [len(log["checkpoints"]) for log in result["logs"]] == [0, 1]
    assert result["systems"]["contextkit"]["score"] == {"value": 100, "low": None, "high": None}


@pytest.mark.parametrize("quote", ["the", "The alpha0 service must use port 7001", "Be careful. ... Be careful."])
def test_without_a_proven_question_there_is_no_score(provider, quote):
    provider.model = spoiling("questions", json.dumps({"questions": [{"question": "?", "answer": 1, "quote": quote}]}))
    assert report("alpha.json", expect=1)["systems"] == {}
    assert not sent(provider, "answers")


def test_what_cannot_work_is_refused_before_anything_is_sent(provider, monkeypatch):
    assert "smaller --window" in handover("alpha.json", "--yes", "--window", 100_000)[1]
    assert "--replies" in handover("alpha.json", "--yes", "--replies", "beta.json")[1]
    assert "the same run as" in handover("alpha.json", "alpha.json")[1]
    assert "gpt-4 takes 8,192 tokens" in handover("alpha.json", model="gpt-4")[1]
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "Set ANTHROPIC_API_KEY" in handover("alpha.json", "--yes", sdk="anthropic")[1]
    assert provider.requests == []


def test_the_summary_is_told_what_the_work_was_for(provider):
    _, request, *work = run_with_facts("alpha")
    Path("alpha.json").write_text(json.dumps([request, *(each for each in work if each["role"] != "user")]))
    report("alpha.json")
    assert {request["content"] in seen.text for seen in sent(provider, "summary")} == {True}


def test_a_result_larger_than_the_window_gives_a_baseline_no_extra_room(provider):
    messages = run_with_facts("alpha")
    messages[-2]["content"] *= 40
    Path("alpha.json").write_text(json.dumps(messages))
    assert max(system["mean_tokens"] for system in report("alpha.json")["systems"].values()) < 6300


@pytest.mark.parametrize("logs", [2, 5, 12])
def test_the_interval_holds_the_truth_though_a_logs_questions_share_its_luck(logs):
    chance = random.Random(0)

    def covers():
        rates = [chance.betavariate(3, 2) for _ in range(logs)]
        found = estimate([[float(chance.random() < rate) for _ in range(30)] for rate in rates], 0)
        return found["low"] <= 60 <= found["high"]

    assert 0.91 < sum(covers() for _ in range(300)) / 300 < 0.995
