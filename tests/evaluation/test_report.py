"""The report as a file. test_report_in_browser.py uses it as a reader does."""

import gzip
import json
from base64 import b64decode
from html.parser import HTMLParser
from typing import get_args

import pytest

from contextkit.evaluation.report import page
from contextkit.evaluation.report.reasons import CAUSES
from contextkit.policy import Policy
from contextkit.policy.window import Boundary, Suppression
from tests.evaluation.logs import lines, long_run
from tests.support.command import run

HOSTILE = "</script></template><!--<img src=x onerror=\"document.title='run'\">"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags = html, []
        self.feed(html)
        packed = (attributes["data-packed"] for tag, attributes in self.tags if tag == "template")
        self.runs = [json.loads(gzip.decompress(b64decode(each))) for each in packed]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def reported(folder, *requests, window=8000):
    (folder / "log").write_text("\n".join(map(json.dumps, requests)))
    code, output = run("replay", folder / "log", "--window", window, "--html", folder / "report.html")
    assert code == 0, output
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    history = long_run(steps=8, extra=HOSTILE + "\ud83d")
    history[2]["tool_calls"][0]["function"]["name"] = HOSTILE
    return reported(tmp_path_factory.mktemp("report"), *[{"model": HOSTILE, "messages": history}] * 2)


def test_the_page_loads_nothing_and_its_transcript_stays_text(hostile):
    assert [tag for tag, _ in hostile.tags if tag in ("script", "img", "link", "iframe")] == ["script"]
    assert all("src" not in each and each.get("href", "#").startswith("#") for _, each in hostile.tags)
    assert "default-src 'none'" in hostile.html


def test_the_parts_of_every_request_add_up_to_its_size(hostile):
    data = hostile.runs[0]
    for system in data["systems"]:
        request = []
        for turn in system["turns"]:
            request[turn["kept"] :] = turn["added"]
            assert sum(tokens for message in request for _, tokens in data["messages"][message]) == turn["tokens"]


def test_a_stub_made_during_a_compaction_is_shown_and_counted_as_one(tmp_path):
    history = long_run(steps=14, output_lines=150)
    (tmp_path / "policy.yaml").write_text("compaction: {keep_share: 0.6}\noffload: {delay_turns: 1}\n")
    (tmp_path / "log").write_text(lines([history]))
    html = tmp_path / "report.html"
    _, output = run(
        "replay", tmp_path / "log", "--window", 8000, "--policy", tmp_path / "policy.yaml", "--html", html, "--json"
    )
    (data,) = Page(html.read_text(encoding="utf-8")).runs
    events = [event for turn in data["systems"][0]["turns"] for event in turn["events"]]
    assert any(event["ids"] for event in events if event["kind"] in ("compacted", "reset"))
    stubs = [part for part in data["parts"] if data["texts"][part[2]].startswith("<offloaded")]
    assert {(kind, label) for kind, label, *_ in stubs} == {("stubs", "stub")}
    assert json.loads(output[output.index("{") :])["systems"]["policy"]["stubs"] == len(stubs)
    assert {kind for kind, label, *_ in data["parts"] if label in ("recall", "recalled")} == {"notes"}


def test_a_report_that_would_be_too_large_keeps_the_turns_of_the_longest_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_PACKED_CHARS", 1)
    report = reported(tmp_path, *({"messages": long_run(steps, 5)} for steps in (1, 3, 2)))
    assert [len(data["replies"]) for data in report.runs] == [6]
    assert [each["href"] for tag, each in report.tags if tag == "a" and each["href"] != "#"] == ["#run=2"]
    assert sum("data-run" in each for _, each in report.tags) == 3
    assert "Replay another by" in report.html


def test_every_trigger_is_explained_with_a_key_that_the_policy_has():
    assert {*get_args(Boundary), *get_args(Suppression)} <= CAUSES.keys()
    for key in filter(None, (key for _, key in CAUSES.values())):
        section = Policy()
        for name in key.split("."):
            section = getattr(section, name)
