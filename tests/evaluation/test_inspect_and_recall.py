import json
from importlib.metadata import version

import pytest

from contextkit import Context
from contextkit.history.messages import digest_of
from tests.evaluation.logs import CHAT, contextkit, long_run
from tests.support.command import run

HISTORY = long_run(steps=60, output_lines=200, extra="\x07")
FIRST_OUTPUT = HISTORY[3]["content"]
FIRST_ID = digest_of(FIRST_OUTPUT)[:12]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    Context("chat", root=folder, window=8000, conversation="other").assemble({"messages": CHAT[:3]})
    (folder / "contextkit.yaml").write_text("offload: {timing: on_time}")
    context = Context("chat", root=folder, window=12_000, conversation="audit")
    for stop in range(2, len(HISTORY), 2):
        context.assemble({"messages": HISTORY[:stop]})
    return folder


def inspected(root, *arguments):
    code, output = run("inspect", *arguments, "--root", root, "--json")
    assert code == 0, output
    return json.loads(output)


def test_the_window_is_accounted_for(root):
    window = inspected(root)
    assert (window["conversation"]["name"], window["turn"]) == ("audit", 63)
    assert sum(window["makeup"].values()) == window["tokens"] <= 12_000
    assert window["makeup"]["system text and tools"] < 300
    assert window["items"][-1]["state"] == "whole"
    assert "Largest originals" in run("inspect", "--root", root)[1]


def test_a_message_is_followed_from_whole_to_stub_to_out_of_view(root):
    fates = [inspected(root, "--message", 3, "--turn", turn)["items"][0] for turn in (2, 4, 63)]
    assert [fate["state"] for fate in fates] == ["whole", "stub", "out of view"]
    assert fates[1]["rule"].startswith("offload.")
    assert fates[2]["rule"].startswith("compaction.trigger")
    assert inspected(root, "--message", 3, "--turn", fates[2]["turn"] - 1)["items"][0]["state"] == "stub"


@pytest.mark.parametrize("system_messages", [0, 1, 3])
def test_a_message_has_one_number_everywhere(tmp_path, system_messages):
    history = [*[HISTORY[0]] * system_messages, *HISTORY[1:12]]
    before, output_at = len(history) - 2, history.index(HISTORY[3])
    context = Context("chat", root=tmp_path, window=100_000)
    context.compact(before=before)
    (event,) = (each for each in context.assemble({"messages": history}).events if each.kind == "compacted")
    assert event.messages == range(system_messages, before)

    window = inspected(tmp_path)
    assert window["messages"] == len(history)
    assert {item["message"] for item in window["items"] if item["state"] == "whole"} >= {before, before + 1}
    assert max(item["message"] for item in window["items"] if item["state"] == "out of view") == event.messages[-1]
    assert [item["id"] for item in inspected(tmp_path, "--message", output_at)["items"]] == [FIRST_ID]
    assert f"(message {output_at})" in run("recall", "--pattern", "handler_0_150", "--root", tmp_path)[1]
    assert f"(message {output_at})" in context.call("recall", {"pattern": "handler_0_150"})


def test_a_string_leads_to_the_command_that_gets_it_back(root):
    _, output = run("inspect", "handler_0_150(", "--root", root)
    assert "not in the window" in output
    assert f"contextkit recall {FIRST_ID}" in output
    assert contextkit("recall", FIRST_ID, "--raw", cwd=root).stdout == FIRST_OUTPUT
    assert inspected(root, FIRST_ID)["items"] == inspected(root, "handler_0_150(")["items"]


def test_the_summary_can_be_read(root):
    assert "module_" in inspected(root, "--summary")["summary"]
    assert inspected(root, "--summary", "--conversation", "other")["summary"] == ""


def test_conversations_are_listed_and_searched_apart(root):
    assert [row["name"] for row in inspected(root, "--list")["conversations"]] == ["audit", "other"]
    assert "retry_limit = 0" in run("recall", "retry_limit", "--conversation", "other", "--root", root)[1]
    assert "retry_limit = 0" not in run("recall", "retry_limit", "--root", root)[1]


@pytest.mark.parametrize("arguments", [["handler_0_199"], [FIRST_ID, "--pattern", "_0_19[9]"]])
def test_recall_finds_by_query_and_pattern_and_shows_only_text(root, arguments):
    code, output = run("recall", *arguments, "--root", root)
    assert code == 0
    assert r"def handler_0_199(request): return 199\x07" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["recall", "0123456789ab"], "Nothing is stored"),
        (["recall", "words", "--raw"], "give its id"),
        (["inspect", "--message", 999], "no message 999"),
        (["inspect", "--message", 0], "is system text"),
        (["inspect", "--turn", 999], "no turn 999"),
        (["inspect", "--conversation", "nameless"], "inspect --list"),
        (["inspect", "--namespace", "another"], "no conversation"),
    ],
)
def test_a_question_without_an_answer_fails_with_the_reason(root, arguments, cause):
    code, output = run(*arguments, "--root", root)
    assert code == 1
    assert cause in output


@pytest.mark.parametrize("command", ["inspect", "recall"])
def test_looking_for_a_store_does_not_make_one(tmp_path, command):
    assert "There is no store" in run(command, "--root", tmp_path)[1]
    assert not any(tmp_path.iterdir())


def test_a_string_that_outlived_its_message_is_traced_to_the_notes(root):
    noted, whole = (run("inspect", text, "--root", root)[1] for text in ("module_58", HISTORY[1]["content"]))
    assert "sees it in contextkit's notes" in noted
    assert "is in the window" in whole and "contextkit's notes" not in whole


def test_the_version_is_printed():
    assert run("--version") == (0, f"contextkit {version('contextkit')}\n")


def test_why_names_the_cause_of_a_compaction_and_all_that_it_removed(root):
    why = inspected(root, "--why")
    (rewrite,) = why["rewrites"]
    assert rewrite == [each for each in inspected(root)["rewrites"] if each["kind"] != "offloaded"][-1]
    before, after = (inspected(root, "--turn", turn)["items"] for turn in (why["turn"] - 1, why["turn"]))
    changed = [new for old, new in zip(before, after, strict=False) if old["state"] != new["state"]]
    assert changed and why["removed"] == changed
    output = run("inspect", "--why", "--root", root)[1]
    assert "a rewrite cannot wait." in output and "compaction.trigger.backstop_threshold" in output
    assert f"from messages {changed[0]['message']} to {changed[-1]['message']}" in output

    assert [item["id"] for item in inspected(root, "--why", "--turn", 4)["removed"]] == [FIRST_ID]
    assert "Nothing has been rewritten" in run("inspect", "--why", "--conversation", "other", "--root", root)[1]


def test_why_gives_the_sizes_that_decided_and_one_policy_key(tmp_path):
    context, resets = Context("chat", root=tmp_path, window=8000), []
    for stop in range(2, len(HISTORY), 2):
        turn = context.assemble({"messages": HISTORY[:stop]})
        counted = inspected(tmp_path)["tokens"]
        turn.observe({"usage": {"prompt_tokens": round(1.3 * counted), "completion_tokens": 10}})
        if resets := [event for event in turn.events if event.kind == "reset"]:
            break
    context.assemble({"messages": [*HISTORY[:stop], {"role": "assistant", "content": "Next."}]})
    why = inspected(tmp_path, "--why")
    output = " ".join(run("inspect", "--why", "--turn", why["turn"] + 1, "--root", tmp_path)[1].split())

    assert {item["rule"] for item in why["removed"]} == {why["rewrites"][0]["policy_key"]}
    assert "The window was 8,000 tokens" in output
    assert f"had reached about {round(1.3 * resets[0].tokens_before, -2):,.0f}" in output
    assert "a reset because compaction.max_per_session" in output and "had no rewrite" in output


def test_a_text_that_the_host_trimmed_is_found_with_no_message_number(tmp_path):
    context = Context("chat", root=tmp_path, window=100_000, conversation="trimming")
    context.assemble({"messages": HISTORY[:10]})
    context.assemble({"messages": [*HISTORY[:2], *HISTORY[4:12]]})
    (item,) = inspected(tmp_path, FIRST_ID)["items"]
    assert (item["message"], item["state"]) == (None, "trimmed")
    output = run("inspect", "handler_0_150(", "--root", tmp_path)[1]
    assert "Trimmed from the history by its host" in output and f"contextkit recall {FIRST_ID}" in output
