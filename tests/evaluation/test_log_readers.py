import gzip
import json

import pytest

from contextkit.errors import InputError
from contextkit.evaluation.logs import files, read_sessions
from contextkit.wire import format_named
from tests.evaluation.logs import ANSWER, CHAT, COMMAND, LOGS, OUTPUT, TASK, claude, codex, lines, result, text, use
from tests.support.provider import faults


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "log"
        path.write_bytes(content if isinstance(content, bytes) else lines(content).encode())
        return list(read_sessions([path], read.warnings.append))

    read.warnings = []
    return read


def messages_of(session):
    return [format_named(session.format).read(native, len) for native in session.history]


def assert_valid(session):
    history = session.history[: session.calls[-1].reply.start]
    request = {"model": "m", "max_tokens": 9, format_named(session.format).history_key: history}
    assert faults(request, session.format) == []


@pytest.mark.parametrize("kind", LOGS)
def test_every_format_gives_the_same_run(read, kind):
    (session,) = read(LOGS[kind])
    asked, called, answered, replied = messages_of(session)
    assert (asked.text, answered.results[0].text, replied.text) == (TASK, OUTPUT, ANSWER)
    assert called.calls[0].arguments == {"command": COMMAND}
    assert [call.reply for call in session.calls] == [range(1, 2), range(3, 4)]
    assert_valid(session)


@pytest.mark.parametrize("kind", ["Claude Code", "tau-bench"])
@pytest.mark.parametrize(
    "save", [gzip.compress, lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"\n", b"\r\n\r\n")]
)
def test_how_a_log_was_saved_makes_no_difference(read, kind, save):
    assert read(save(lines(LOGS[kind]).encode())) == read(LOGS[kind])


@pytest.mark.parametrize("ending", [b'{"type": "user", "mess', '{"text": "é'.encode()[:-1]])
def test_a_half_written_last_line_is_passed_over(read, ending):
    assert read(lines(LOGS["Claude Code"]).encode() + ending) == read(LOGS["Claude Code"])
    assert "line 6" in read.warnings[0]


def test_a_unicode_line_separator_does_not_end_a_record(read):
    (session,) = read([{"role": "user", "content": "one\u2028two"}, *CHAT[1:]])
    assert session.history[0]["content"] == "one\u2028two"


def test_usage_is_read_in_each_providers_convention(read):
    assert [call.reported_tokens for call in read(LOGS["Claude Code"])[0].calls] == [1000, 1000]
    assert [call.reported_tokens for call in read(LOGS["Codex"])[0].calls] == [1000, 1100]


def test_rewound_branches_and_sub_agents_are_left_out(read):
    (session,) = read(
        [
            claude("1", None, "user", TASK),
            claude("2", "1", "assistant", [text("First.")]),
            claude("3", "2", "user", "abandoned"),
            claude("4", "3", "assistant", [use("abandoned")]),
            claude("5", "4", "user", [result("abandoned")]),
            claude("6", "2", "user", "Again."),
            claude("7", "6", "assistant", [text(ANSWER)]),
            claude("8", None, "user", "side task", isSidechain=True),
            claude("9", "8", "assistant", [text("side answer")], isSidechain=True),
        ]
    )
    assert [message.text for message in messages_of(session)] == [TASK, "First.", "Again.", ANSWER]


def test_a_sub_agents_own_file_is_replayed(read):
    (session,) = read([record | {"isSidechain": True} for record in LOGS["Claude Code"]])
    assert len(session.calls) == 2


def test_parallel_and_interrupted_calls_make_one_valid_reply(read):
    (session,) = read(
        [
            claude("1", None, "user", TASK),
            claude("2", "1", "assistant", [use("a")], reply="m"),
            claude("3", "2", "assistant", [use("b")], reply="m"),
            claude("4", "3", "assistant", [use("never")], reply="m"),
            claude("5", "3", "user", [result("b", "B")]),
            claude("6", "2", "user", [result("a", "A"), result("orphan")]),
            claude("7", "6", "assistant", [text(ANSWER)]),
        ]
    )
    outputs = {each.call_id: each.text for each in messages_of(session)[2].results}
    assert (outputs.pop("a"), outputs.pop("b")) == ("A", "B")
    assert list(outputs) == ["never"]
    assert_valid(session)


@pytest.mark.parametrize("logical_parent", ["2", "not in the file", None])
def test_the_run_continues_through_the_agents_own_compaction(read, logical_parent):
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "b", "logicalParentUuid": logical_parent}
    (session,) = read(
        [
            *LOGS["Claude Code"][:4],
            boundary,
            claude("s", "b", "user", "This session is being continued", isCompactSummary=True),
            claude("3", "s", "assistant", [text(ANSWER)]),
        ]
    )
    assert session.history == read(LOGS["Claude Code"])[0].history
    assert [call.after_own_compaction for call in session.calls] == [False, True]


def test_a_codex_call_that_was_aborted_is_answered(read):
    (session,) = read([*LOGS["Codex"][:4], codex("compacted", {}), LOGS["Codex"][2], *LOGS["Codex"][7:]])
    assert session.calls[1].after_own_compaction
    assert_valid(session)


def test_parents_that_form_a_circle_end(read):
    (session,) = read([claude("1", "2", "user", TASK), claude("2", "1", "assistant", [text(ANSWER)])])
    assert len(session.history) == 2


def test_a_request_is_itself_a_call_but_the_end_of_a_list_is_not(read):
    assert len(read([{"model": "gpt-5", "messages": CHAT[:3]}])[0].calls) == 2
    assert len(read([CHAT[:3]])[0].calls) == 1


def test_a_file_may_hold_many_runs(read):
    assert [session.name[-2:] for session in read([LOGS["tau-bench"] * 2])] == ["#1", "#2"]


def test_a_folder_is_searched_and_what_is_no_log_is_named(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "run.jsonl.gz").write_bytes(gzip.compress(lines(LOGS["pi"]).encode()))
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    warnings = []
    assert [session.source for session in read_sessions([tmp_path], warnings.append)] == ["pi"]
    assert "settings.json" in warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty.*Claude Code"),
        (b'{"a": 1}', "unknown format.*Claude Code, Codex, pi, SWE-agent, mini-swe-agent, Trae, tau-bench"),
        (b'{"messages": [{"from": "me"}]}', "unknown format.*Gemini CLI, OpenHands, Inspect, Cline"),
        (b"\x89PNG\r\n", "Known formats"),
        (b"task,run\n1,2\n", "neither JSON.*Known formats"),
        (json.dumps({"messages": CHAT}, indent=1).encode()[:-30], "neither JSON"),
        (b"[" * 100_000, "neither JSON"),
        ("{}".encode("utf-16"), "Save it as UTF-8"),
        (gzip.compress(b"{}" * 999)[:-12], "gzip data is damaged"),
        (b'{"traj": [{"content": "no role"}]}', "tau-bench.*no 'role' field"),
        (lines(CHAT).replace('"bash"', "{}").encode(), "malformed"),
        (b'{"messages": []}', "no model call"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_the_size_limit_holds_for_what_a_gzip_expands_to(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read(gzip.compress(b" " * 2_000_000))
