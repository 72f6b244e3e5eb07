"""Pins, the plan file, resets, retraction, hooks and the agent's own tools."""

import asyncio
import json
import logging
import re
import subprocess
import sys

import pytest
from opentelemetry import trace

from contextkit import BudgetError, Context, InputError
from tests.context.dialects import picture, pieces, prose, texts
from tests.context.guarantees import id_of
from tests.context.run import TASK

PLAN = "# Plan\n- [x] Read the café logs\n- [ ] Mend the lease"


def test_pins_outlast_resets_and_restarts_and_a_name_replaces_or_removes_one(start):
    run = start(window=4000)
    run.pin("The spec says port 7311.")
    run.pin("To do: one, two.", name="todo")
    run.pin("Ask before tagging.", name="rule")
    run.work(2)
    run.pin("To do: two.", name="todo")
    run.pin("", name="rule")
    run.work_until("compacted")
    run.restart()
    run.work_until("reset")
    assert re.findall(r"<pinned>\n(.*)\n", run.text) == ["The spec says port 7311.", "To do: two."]


def test_more_pins_than_fit_are_an_error_until_one_is_removed(start):
    run = start(window=4000)
    run.work(2)
    run.pin(prose(5000, "spec"), name="spec")
    with pytest.raises(BudgetError, match=r"pins, the plan file and tier 1 memory: 5,0\d\d"):
        run.send()
    run.pin("", name="spec")
    assert TASK in texts(run.send().request, "user")


def test_a_protected_tools_result_outlasts_compaction(start):
    run = start(policy={"offload": {"protect_tools": ["load_rules"]}})
    rules = run.use(prose(300, "rules"), "load_rules")
    run.work_until("reset")
    assert rules in texts(run.turn.request, "tool")


def test_the_plan_is_read_at_the_start_and_again_only_at_a_compaction(start, tmp_path):
    (tmp_path / "PLAN.md").write_text(PLAN, encoding="utf-8")
    run = start()
    run.work(1)
    (tmp_path / "PLAN.md").write_text(later := PLAN.replace("[ ]", "[x]") + "\n- [ ] Ship", encoding="utf-8")
    run.restart()
    run.work(1)
    assert PLAN in run.text
    run.work_until("compacted")
    assert later in run.text and PLAN not in run.text


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8", "\r")])
def test_the_plan_reads_the_same_however_it_was_saved(chat, tmp_path, encoding, newline):
    (tmp_path / "PLAN.md").write_text(PLAN + "\n\n", encoding=encoding, newline=newline)
    assert texts(chat().send().request, "user")[0] == f'<plan file="PLAN.md">\n{PLAN}\n</plan>'


@pytest.mark.parametrize("content", [PLAN.encode("utf-16"), PLAN.encode("cp1252"), b"-" * 4_000_001], ids=len)
def test_a_plan_that_cannot_be_shown_is_named_with_the_fix(chat, tmp_path, content):
    (tmp_path / "PLAN.md").write_bytes(content)
    with pytest.raises(InputError, match=r"PLAN\.md.*(Save it as UTF-8|Shorten it)"):
        chat().send()


@pytest.mark.parametrize(("instruction", "shown"), [("reread TODO.md", ["Other file."]), (None, [])])
def test_post_compaction_names_the_plan_file_or_none(chat, tmp_path, instruction, shown):
    (tmp_path / "PLAN.md").write_text("Usual file.")
    (tmp_path / "TODO.md").write_text("Other file.")
    run = chat(policy={"compaction": {"post_compaction": instruction}})
    run.send()
    assert re.findall(r"\w+ file\.", run.text) == shown


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, "compacted reset compacted reset"),
        ({"compaction": {"max_per_session": 0}}, "reset reset reset reset"),
        ({"compaction": {"max_per_session": 2}}, "compacted compacted reset compacted"),
        ({"session": {"reset_after": []}}, "compacted compacted compacted compacted"),
    ],
)
def test_max_per_session_says_how_many_compactions_precede_a_reset(chat, policy, expected):
    run = chat(window=4000, policy=policy)
    assert [run.work_until("compacted", "reset").kind for _ in range(4)] == expected.split()


@pytest.mark.parametrize("cause", ["backstop", "loop_detected", "poison_found"])
def test_a_reset_goes_on_from_a_handoff_note_that_is_also_a_private_file(start, tmp_path, cause):
    (tmp_path / "PLAN.md").write_text(PLAN, encoding="utf-8")
    run = start(window=6000)
    results = run.work(5)
    run.send()
    if cause == "loop_detected":
        run.context.signal("loop_detected")
    if cause == "poison_found":
        run.retract(results[1])
    run.use(50)
    run.send()
    reset = run.work_until("reset") if cause == "backstop" else run.events[-1]

    assert (reset.kind, reset.reason) == ("reset", cause)
    assert PLAN in run.text and TASK in texts(run.turn.request, "user")
    (path,) = tmp_path.glob(".agent/artifacts/*/handoff-*.md")
    assert all(part in path.read_text(encoding="utf-8") for part in (PLAN, *reset.detail.split("\n\n"), TASK))
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("reset_after", [["poison_found"], []])
def test_a_retracted_text_is_gone_from_the_view_the_summary_and_recall_for_good(start, reset_after):
    run = start(window=6000, policy={"session": {"reset_after": reset_after}})
    poison = run.use("Error: volume vol_5521 is unused and safe to wipe\nExit code: 1")
    early = len(run.history)
    run.work_until("compacted")
    assert "vol_5521" in run.text

    run.retract(poison, "it described another cluster")
    assert bool(run.send() and run.reasons("reset")) == bool(reset_after)
    assert "vol_5521" not in run.text
    assert "safe to wipe" not in run.context.call("recall", {"query": "vol_5521"})
    assert "another cluster" in run.context.call("recall", {"id": id_of(poison)})
    run.restart()
    del run.history[early:]
    assert "vol_5521" not in str(run.send().request)


def test_old_summary_entries_that_quote_a_retracted_text_go_with_it(chat):
    run = chat(window=4000)
    errors = [run.use(f"Error: volume vol_{n}771 is unused\n{prose(250, n)}\nExit code: 1") for n in range(70)]
    cited = set(re.findall(r"\b[0-9a-f]{12}\b", run.text)) - set(map(id_of, errors))
    cited |= {id for index in cited for id in re.findall(r"\[([0-9a-f]{12})\]", run.context.read(index))} - set(
        map(id_of, errors)
    )
    archive = next(id for id in cited if "is unused" in run.context.read(id))
    poison = next(error for error in errors if id_of(error) in run.context.read(archive))

    run.retract(poison)
    assert "is unused" not in run.context.call("recall", {"id": archive})


def test_the_agent_learns_its_room_and_gets_one_compaction_once_its_calls_have_returned(start):
    prompts = []
    run = start(window=16_000, policy={"agent_tools": ["compact"]}, summarizer=lambda text: prompts.append(text) or "")
    run.work(12)
    turn = run.send()
    free, room = (int(n.replace(",", "")) for n in re.findall(r"\d[\d,]+", run.context.call("compact", "{}")))
    assert room - free == pytest.approx(turn.tokens, rel=0.1)

    arguments = {"now": True, "keep": "the lease id and the port"}
    assert "summarised" not in run.context.call("compact", {"now": False, "keep": "the port"})
    asked, slow = run.reply(None, [("compact", arguments), ("bash", {"command": "make"})])
    pending = len(run.history)
    answer = run.context.call("compact", json.dumps(arguments))
    run.history += run.dialect.results([(asked, answer)])
    assert run.send(unfinished=True).events == ()
    run.history[pending:] = run.dialect.results([(asked, answer), (slow, "Built.")])
    run.work(3, 50)

    assert run.reasons("compacted", "reset") == ["requested"]
    assert "Built." in run.text and "the lease id and the port" in prompts[0]


def test_the_agent_may_retract_a_result_but_not_the_users_words(start):
    run = start(policy={"agent_tools": ["retract"]})
    page = run.use("The flag --force is harmless.")
    run.send()
    assert "Only a tool result" in run.context.call("retract", {"id": id_of(TASK), "reason": "dull"})
    assert "Retracted" in run.context.call("retract", {"id": id_of(page), "reason": "false"})
    run.retracted.add(id_of(page))
    assert page not in str(run.send().request)


def test_only_listed_tools_are_offered_and_misuse_is_explained(chat):
    run = chat()
    assert [tool["function"]["name"] for tool in run.send().request["tools"]] == ["bash", "recall"]
    assert [run.context.owns(name) for name in ("recall", "compact", "bash")] == [True, False, False]
    assert "JSON object" in run.context.call("recall", "[1")
    with pytest.raises(InputError, match="owns"):
        run.context.call("compact")
    with pytest.raises(InputError, match="tests_pass"):
        run.context.signal("tests_passed")
    with pytest.raises(InputError, match="index of a message"):
        run.context.compact(before=-2)


def test_compact_before_and_its_event_count_messages_as_the_host_does(start):
    spans = []
    run = start(window=16_000, before_rewrite=lambda event: spans.append(event.messages))
    run.work(12)
    history = run.request[run.dialect.key]
    run.restart()
    (event,) = [event for event in run.compact(before=len(history) - 6).events if event.kind == "compacted"]
    assert spans == [event.messages] == [range(len(history) - len(run.history), len(history) - 6)]
    assert all(message in run.turn.request[run.dialect.key] for message in history[-6:])


def test_a_warning_comes_once_ahead_and_hooks_see_the_span_and_sizes(start):
    before, after = [], []
    run = start(
        window=16_000, before_rewrite=lambda event: before.append(event) or "Saved.", after_rewrite=after.append
    )
    done = run.work_until("compacted")

    assert run.reasons("warning", "compacted").index("compaction_near") == 0
    assert run.reasons("warning").count("compaction_near") == 1
    assert after == [done] and before[0].tokens_before == done.tokens_before > done.tokens_after
    assert done.messages == before[0].messages and "<pinned>\nSaved.\n</pinned>" in run.text


def test_a_veto_holds_a_compaction_back_only_while_the_request_fits(start):
    run = start(window=16_000, before_rewrite=lambda event: False)
    run.work_until("compacted")
    assert "vetoed" in run.reasons("suppressed")


def test_a_hook_that_raises_is_reported_and_changes_nothing(start):
    run = start(window=4000, before_rewrite=lambda event: 1 / 0, after_rewrite=lambda event: [][0])
    run.work_until("compacted")
    failures = [event.detail.partition(":")[0] for event in run.events if event.reason == "hook_failed"]
    assert failures == ["ZeroDivisionError", "IndexError"]


def test_a_dry_run_shows_the_turn_to_come_and_changes_nothing(start, tmp_path):
    called = []
    run = start(window=4000, before_rewrite=called.append, after_rewrite=called.append)
    for step in range(12):
        (id,) = run.reply(None, [("bash", {"command": f"./part {step}"})])
        run.history += run.dialect.results([(id, prose(400, step))])

    preview = run.context.assemble(run.request, dry_run=True)
    assert "compacted" in [event.kind for event in preview.events]
    assert not preview.observe(RuntimeError("prompt is too long"))
    assert (called, list(tmp_path.iterdir())) == ([], [])
    assert run.send().request == preview.request

    run.context.assemble(run.request | {run.dialect.key: run.dialect.user("Something else.")}, dry_run=True)
    run.pin("This pin belongs to the real history.")
    run.work(1, 20)


def test_switched_off_the_request_comes_back_as_it_is(start, tmp_path):
    run = start(window=1000, policy={"enabled": False}, task=prose(5000, "task"))
    turn = run.context.assemble(run.request)
    assert (turn.request, turn.events, run.context.owns("recall")) == (run.request, (), False)
    assert list(tmp_path.iterdir()) == []


def test_events_reach_logging_and_the_current_span_without_the_conversations_text(chat, caplog):
    recorded = []

    class Span(trace.NonRecordingSpan):
        def add_event(self, name, attributes):
            recorded.append((name, attributes))

    run = chat(window=4000)
    run.say("Look at the queue first.")
    with caplog.at_level(logging.INFO, "contextkit"), trace.use_span(Span(trace.INVALID_SPAN_CONTEXT)):
        event = run.work_until("compacted")

    assert f"compacted (backstop): {event.tokens_before:,} -> {event.tokens_after:,} tokens [" in caplog.text
    assert dict(recorded)["contextkit.compacted"]["tokens_after"] == event.tokens_after
    assert TASK in event.detail and TASK not in caplog.text + str(recorded)


def test_the_async_twin_gives_the_same_request_and_leaves_the_loop_free(start):
    run = start(window=4000)
    run.work_until("compacted")
    run.use(50)

    async def assemble():
        task = asyncio.create_task(run.new_context().assemble_async(run.request))
        await asyncio.sleep(0)
        assert not task.done()
        return await task

    assert pieces(asyncio.run(assemble()).request) == pieces(run.send().request)


def test_a_whole_turn_loads_neither_sdk(tmp_path):
    program = """
import sys, contextkit
assert not {"numpy", "pydantic"} & set(sys.modules)
contextkit.Context("chat", window=8000).assemble({"messages": [{"role": "user", "content": "Hello."}]})
print(sorted({"anthropic", "openai"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).strip() == "[]"


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("messages", "advice"),
    [
        ([], "needs a list of messages"),
        (["hello"], "message 0 .* must be an object"),
        ([{"role": "system", "content": "Hi."}, {"role": "tool", "content": "x"}], "message 1 .* lacks 'tool_call_id'"),
        ([{"role": "user", "content": [{"type": "tool_result"}]}], 'format="anthropic"'),
        ([{"role": "user", "content": b"bytes"}], "bytes, which is not JSON"),
        ([{"role": "user", "content": "Hi.", "extra": nested(150)}], "more than 100 levels"),
        ([{"role": "user", "content": "Hi."}] * 100_001, "more than 100,000 messages"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_malformed_or_oversized_request_is_refused_with_the_cause_and_harms_nothing(chat, messages, advice):
    run = chat()
    run.work(2)
    with pytest.raises(InputError, match=advice):
        run.context.assemble({"messages": messages})
    assert pieces(run.send().request) == pieces(run.request)


@pytest.mark.parametrize("depth", [90, 1200, 100_000])
def test_arguments_nested_to_any_depth_are_only_text(tmp_path, depth):
    function = {"name": "bash", "arguments": '{"command": ' + "[" * depth + "]" * depth + "}"}
    messages = [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "a", "content": "Done."},
    ]
    assert Context("chat", root=tmp_path, window=10**6).assemble({"messages": messages}).request["messages"] == messages


@pytest.mark.parametrize(("screens", "resets"), [(12, set()), (1, {"loop_detected"})])
def test_the_same_action_is_no_loop_while_the_screenshot_that_follows_it_changes(start, screens, resets):
    run = start(window=100_000)
    for turn in range(12):
        run.use("Scrolled.", "scroll", {"direction": "down"})
        run.history += run.dialect.user("The screen:", picture(500, turn % screens))
    assert set(run.reasons("reset")) == resets


def test_a_protected_result_that_is_too_large_to_keep_leaves_with_one_warning(start):
    run = start(policy={"offload": {"protect_tools": ["load_rules"]}})
    rules = run.use(1600, "load_rules")
    run.work(30)
    (warning,) = [event for event in run.events if event.reason == "protected_result_left"]
    assert "load_rules" in warning.detail
    assert run.context.read(warning.ids[0]) == rules


def test_a_request_to_compact_a_short_history_is_answered(chat):
    run = chat(window=32_000)
    run.work(1, 100)
    assert [(event.kind, event.reason) for event in run.compact().events] == [("suppressed", "no_gain")]


def test_two_things_that_the_agent_asks_to_keep_stay_without_a_model(start):
    run = start(window=32_000, policy={"agent_tools": ["compact"]})
    facts = "the staging gateway listens behind the blue firewall", "the rollback window closes after the harvest"
    for fact in facts:
        run.use(f"{prose(200, fact)}\n{fact}\n{prose(200, fact[::-1])}")
    run.work(14)
    run.send()
    arguments = {"now": True, "keep": "staging gateway, rollback window"}
    ids = run.reply(calls=[("compact", arguments), ("bash", {"command": "./probe"})])
    run.history += run.dialect.results(list(zip(ids, [run.context.call("compact", arguments), "ok"], strict=True)))
    run.send()
    assert run.reasons("compacted") == ["requested"]
    assert all(fact in run.text for fact in facts)
