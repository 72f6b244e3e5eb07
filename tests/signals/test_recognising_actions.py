import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextkit.history.actions import Change, FileText
from contextkit.history.failures import error_lines
from contextkit.history.findings import rejected_hypotheses, root_causes
from contextkit.history.todos import TodoItem, todo_list
from tests.signals.transcripts import bash, exchange, use

LINES = ("def f():", "", "    return 1")
PLAIN = "def f():\n\n    return 1\n"
TABBED = "     7\tdef f():\n     8\t\n     9\t    return 1\n"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n x = 0\n-a = 1\n+a = 2\n*** End Patch"


def action(run):
    return exchange(run).action


@pytest.mark.parametrize(
    "run",
    [
        use("Read", {"file_path": "a.py"}, "     7→def f():\n     8→\n     9→    return 1\n\n<system-reminder>\nhi"),
        use("read", {"path": "a.py", "offset": 7}, PLAIN + "\n[40 more lines in file. Use offset=10 to continue]"),
        use("editor", {"command": "view", "path": "a.py", "file_text": ""}, "Here it is:\r\n" + TABBED),
        use("open", {"path": "a.py"}, "[File: a.py (9 lines total)]\r\n7:def f():\r\n8:\r\n9:    return 1\n"),
        use("mcp__fs__readFile", {"filePath": "a.py"}, "00007| def f():\n00008| \n00009|     return 1"),
        bash("sed -n '7,9p' a.py", PLAIN),
        bash("head -n 9 a.py | tail -n +7", PLAIN),
        bash("nl -ba a.py | sed -n 7,20p", f"<returncode>0</returncode>\n<output>\n{TABBED}</output>"),
        bash("git status -s; echo ---; sed -n 7,9p a.py", f" M a.py\n---\n{PLAIN}"),
        use(
            "exec_command", {"cmd": "sed -n 7,9p a.py"}, f"Wall time: 1 s\nProcess exited with code 0\nOutput:\n{PLAIN}"
        ),
        use("shell", {"command": ["bash", "-lc", "sed -n 7,9p a.py"]}, json.dumps({"output": PLAIN, "exit_code": 0})),
    ],
)
def test_file_text_is_found_whatever_the_tool(run):
    assert action(run).shown == (FileText("a.py", 7, LINES),)


def test_chained_reads_are_told_apart():
    shown = action(bash("cd src && sed -n 1,2p a.py && sed -n 5,6p b.py", "a1\na2\nb5\nb6\n")).shown
    assert shown == (FileText("src/a.py", 1, ("a1", "a2")), FileText("src/b.py", 5, ("b5", "b6")))


def test_text_that_could_be_from_either_file_is_not_attributed():
    assert action(bash("cat a.py b.py", "one\ntwo\nthree\n")).shown == ()
    assert action(bash("sed -n 1,50p a.py; sed -n 1,50p b.py", "one\ntwo\nthree\n")).shown == ()


def test_lines_after_a_truncation_have_no_number():
    head, tail = action(bash("cat a.py", "l1\nl2\nl3\nl4…900 tokens truncated…l7\nl8\nl9\nl10\n")).shown
    assert (head.first_line, head.lines[0], tail.first_line, tail.lines[-1]) == (1, "l1", None, "l10")
    assert not any("truncated" in line for line in head.lines + tail.lines)


@pytest.mark.parametrize(
    ("run", "change"),
    [
        (use("Edit", {"file_path": "a.py", "old_string": "1", "new_string": "2"}, "ok"), Change("a.py", "1", "2")),
        (use("edit", {"path": "a.py", "edits": [{"oldText": "1", "newText": ""}]}, "ok"), Change("a.py", "1", "")),
        (use("Write", {"file_path": "a.py", "content": "x"}, "ok"), Change("a.py", None, "x")),
        (use("editor", {"command": "insert", "path": "a.py", "new_str": "x"}, "ok"), Change("a.py", "", "x")),
        (use("apply_patch", {"input": PATCH}, "Success."), Change("a.py", "x = 0\na = 1", "x = 0\na = 2")),
        (bash("git apply <<E\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-1\n+2\nE", ""), Change("a.py", "1", "2")),
        (bash("cat > a.py <<'EOF'\nrm -rf x; pytest\nEOF", ""), Change("a.py", None, "rm -rf x; pytest\n")),
        (bash("cat <<EOF >> a.py\nx\nEOF", ""), Change("a.py", "", "x\n")),
        (bash("sed -i '' 's/1/2/' a.py", ""), Change("a.py", None, None)),
    ],
)
def test_changes_are_found_whatever_the_tool(run, change):
    assert (action(run).kind, action(run).changes) == ("edit", (change,))


@pytest.mark.parametrize("answer", ["<tool_use_error>No match.</tool_use_error>", "Could not find the text in a.py."])
def test_a_refused_edit_changes_nothing(answer):
    refused = action(use("edit", {"path": "a.py", "old": "1", "new": "2"}, answer))
    assert (refused.failed, refused.changes) == (True, ())


@pytest.mark.parametrize(
    ("run", "kind"),
    [
        (bash("cd x && FOO=1 timeout 60 python -m pytest -q | tail", ""), "test"),
        (bash("pip install pytest", ""), "shell"),
        (bash("grep -rn 'git commit' .", ""), "search"),
        (bash("git -C x commit -m \"$(cat <<'EOF'\nRun pytest; cat a.py\nEOF\n)\"", ""), "commit"),
        (bash("cat test.log", "3 passed in 0.1s"), "read"),
        (use("Glob", {"pattern": "*.py"}, "a.py"), "list"),
        (use("search_direct_flight", {"origin": "JFK"}, "[]"), "other"),
        (use("mcp__contextkit__recall", {"id": "0123456789"}, "text"), "recall"),
    ],
)
def test_kinds(run, kind):
    assert action(run).kind == kind


@pytest.mark.parametrize(
    ("run", "exit_code", "failed"),
    [
        (bash("make", "Exit code 2\nboom"), 2, True),
        (bash("make", "boom\n\nCommand exited with code 2"), 2, True),
        (bash("make", json.dumps({"output": "", "metadata": {"exit_code": 2}})), 2, True),
        (bash("grep x a.py", "Exit code 1"), 1, False),
        (bash("python a.py", "starting\nKeyError: 'x'"), None, True),
        (bash("cat notes", "we saw exit code 3 once\nand KeyError: 'x'"), None, False),
    ],
)
def test_outcomes(run, exit_code, failed):
    assert (action(run).exit_code, action(run).failed) == (exit_code, failed)


JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text(" \n'\"<>|&;$(\\-1,p", max_size=12) | st.sampled_from(["view", PATCH]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["old", "status"]), inner),
    max_leaves=4,
)
SHELL_WORDS = ["cat", "sed", "-n", "-i", "nl", "head", "tail", "-", "0", "9,2p", "|", "&&", ">", "<<E", "\n", "E", "''"]
KEYS = ["command", "path", "input", "edits", "todos", "view_range", "offset", "status", "action"]


@settings(max_examples=300, deadline=None)
@given(
    st.sampled_from(["bash", "edit", "read", "todo_write", "apply_patch", "TaskUpdate", ""]),
    st.dictionaries(st.sampled_from(KEYS), JSON_VALUES | st.lists(st.sampled_from(SHELL_WORDS)).map(" ".join)),
    st.sampled_from(["", "1\ta\n2\tb", '{"output": 1}', "<returncode>", "…truncated…", "\n"]),
)
def test_any_call_gets_a_one_line_label(name, arguments, result):
    odd = exchange(use(name, arguments, result))
    todo_list([odd])
    assert "\n" not in odd.action.label
    assert all(text.lines for text in odd.action.shown)


def test_error_lines_prefer_causes_and_skip_source_code():
    log = "FAILED a\nFAILED b\n    raise KeyError('x: y')\n0 errors\nKeyError: 'port'\nKeyError: 'port'\nFAILED c"
    assert error_lines(log, 2) == ["FAILED a", "KeyError: 'port'"]


def test_todo_updates_by_id_keep_their_text():
    calls = [
        use("TaskCreate", {"subject": "Port the parser"}, "Task #1 created"),
        use("TaskCreate", {"subject": "Write docs"}, "Task #2 created"),
        use("TaskUpdate", {"taskId": "1", "status": "completed"}, "Updated"),
    ]
    expected = (TodoItem("Port the parser", "done", "1"), TodoItem("Write docs", "pending", "2"))
    assert todo_list(map(exchange, calls)) == expected


def test_findings_are_statements_not_guesses():
    text = (
        "Let me find the root cause. Maybe the issue is that DNS is slow. Is the cache not the problem? "
        "Found the bug. The pool is closed twice. The proxy was a red herring, since it fails locally too."
    )
    assert root_causes(text) == ["Found the bug. The pool is closed twice."]
    assert rejected_hypotheses(text) == ["The proxy was a red herring, since it fails locally too."]


def test_mini_swe_agents_envelope_is_read():
    def outcome(command, **fields):
        used = exchange(bash(command, json.dumps(fields, indent=2)))
        return used.action.failed, used.output.body

    skipped = {"returncode": -1, "output": "", "exception_info": "action was not executed"}
    assert outcome("make", returncode=2, output_head="a", output_tail="b") == (True, "a[... truncated ...]b")
    assert outcome("make", **skipped) == (True, "action was not executed")
    assert not outcome("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", **skipped)[0]
