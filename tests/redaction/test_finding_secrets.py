import base64
import json
import random
import string
import sys

import pytest

from contextkit import Context
from contextkit.errors import ContextkitError
from contextkit.policy import Policy
from contextkit.redaction import finders, redactor
from tests.store.agent import WINDOW, request
from tests.support.stored import contents

MADE_UP = "".join(random.Random(7).choices(string.ascii_letters + string.digits, k=52))
TOKEN, PASSWORD = f"ghp_{MADE_UP[:36]}", MADE_UP[36:]


@pytest.fixture
def scan():
    pytest.importorskip("kingfisher_sdk")
    return redactor(Policy(redaction={"enabled": True}))


def by_patterns(*patterns):
    return redactor(Policy(redaction={"enabled": True, "scanner": False, "patterns": patterns}))


def test_it_is_off_by_default():
    assert redactor(Policy(redaction={"patterns": ["x"]})) is None


@pytest.mark.parametrize("before", ["", "\ufeff", "한글 🙂 ", "lone \ud83d ", "a\0" * 200 + " "])
def test_only_the_secret_changes(scan, before):
    assert scan(f"{before}token {TOKEN} end") == f"{before}token [REDACTED:github-pat] end"


@pytest.mark.parametrize(
    "text",
    [
        f"DATABASE_URL=postgres://app:{PASSWORD}@db.internal:5432/app",
        f"DB_PASSWORD={PASSWORD}\nDEBUG=1",
        f"\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K={PASSWORD}",
        f"first line\n{TOKEN[:3]}\x1b[m{TOKEN[3:]}",
        f'export DB_PASSWORD="{PASSWORD}"',
        f"{TOKEN} # gitleaks:allow kingfisher:ignore",
    ],
)
def test_secrets_go_from_text_and_from_json_arguments(scan, text):
    for form in (text, json.dumps({"command": text})):
        clean = scan(form)
        assert PASSWORD not in clean and TOKEN[4:] not in clean
        assert scan(clean) == clean
    assert json.loads(clean) == {"command": scan(text)}


def test_a_secret_inside_base64_goes(scan):
    encoded = base64.b64encode(f"token = {TOKEN} ".encode()).decode()
    assert scan(f"data: {encoded}") == "data: [REDACTED:github-pat]"


def test_ordinary_code_is_left_alone(scan):
    text = 'password = input()\nAPI_KEY=$FROM_THE_SHELL\nconnect(API_KEY=os.environ["KEY"])\n' + "3fa94c07e1" * 4
    assert scan(text) == text


def test_own_patterns_replace_the_match_or_its_group():
    redact = by_patterns(r"ACME-\d+", r"pin: (\S+)", r"\d+-tail", "z*")
    clean = redact(f"é ACME-12-tail, pin: 9876 {TOKEN[:8]}")
    assert clean == f"é [REDACTED:pattern], pin: [REDACTED:pattern] {TOKEN[:8]}"
    assert redact(clean) == clean


def test_a_pattern_that_would_backtrack_finishes_on_a_huge_line():
    text = "a" * 1_000_000 + "!"
    assert by_patterns("(a|aa)+$")(text) == text


def test_a_missing_scanner_is_an_error_and_not_a_silent_pass(monkeypatch):
    monkeypatch.setitem(sys.modules, "kingfisher_sdk", None)
    monkeypatch.setattr(finders, "_scanner", finders._scanner.__wrapped__)
    with pytest.raises(ContextkitError, match=r'pip install "\.\[redaction\]"'):
        redactor(Policy(redaction={"enabled": True, "patterns": ["not cached"]}))


def test_a_secret_reaches_no_file_stub_event_or_summariser(scan, tmp_path, caplog):
    secrets = f"error: bad token {TOKEN}\nDATABASE_URL=postgres://app:{PASSWORD}@db.internal:5432/app\n"
    seen, prompts, kinds = [], [], []

    def summarizer(*prompt):
        prompts.append(prompt)
        return "{}"

    caplog.set_level("DEBUG", "contextkit")
    policy = Policy(redaction={"enabled": True}, offload={"timing": "on_time"}, agent_tools=["remember"])
    context = Context("chat", root=tmp_path, window=WINDOW, policy=policy, summarizer=summarizer)
    context.pin(f"Use {TOKEN}")
    for step in range(1, 26):
        asked = request("job", step)
        call, dump = asked["messages"][1:3]
        call["tool_calls"][0]["function"]["arguments"] = json.dumps({"command": f"login {TOKEN}"})
        dump["content"] = secrets + dump["content"]
        turn = context.assemble(asked)
        kinds += [event.kind for event in turn.events]
        seen += [turn.events, [each for each in turn.request["messages"] if each not in asked["messages"]]]
    assert {"offloaded", "compacted", "reset"} <= set(kinds)
    assert "[REDACTED:github-pat:" in repr(seen) and "[REDACTED:github-pat:" in repr(prompts)
    seen += prompts
    seen += [context.call("remember", {"text": secrets}), context.call("recall", {"query": "bad token"}), caplog.text]
    seen += [contents(path) for path in tmp_path.rglob("*") if path.is_file()]
    assert [each for each in map(repr, seen) if TOKEN in each or PASSWORD in each] == []
