"""Templates, events and files that projects rely on. templates/ is a frozen copy of the release's: do not update it."""

import json
import re
from pathlib import Path

import pytest

import contextkit
from tests.support.command import run

FROZEN = Path(__file__).with_name("templates")
NOTES = "sections words position unchecked archive handoff tool"
VARIABLES = {
    "summary": NOTES,
    "handoff": f"{NOTES} handoff.cause handoff.avoid",
    "sections": NOTES,
    "evidence": "sections strings files folder tool",
    "summarizer": "parts earlier focus schema problems most_notes most_chars",
    "condense": "text",
    "decision": "title record.text record.date record.about record.note.source record.note.cites",
}
# The frozen templates read some keys only in rare branches. These are read every time, from lists that must be filled.
KEYS = {
    "sections": {"words": "label text source", "sections['decision']": "text source status detail"},
    "evidence": {
        "files": "status text source detail",
        "strings[0]": "text source status detail",
        "sections['finding']": "text source",
        "sections['artifact']": "text source",
    },
    "summarizer": {"parts": "id speaker tool shown", "earlier": "section source key status text"},
}
BOUNDARIES = "subtask_complete hypothesis_resolved tests_pass"
SUPPRESSIONS = "mid_edit stuck immediately_after_error"
EVENTS = {
    "shaped": "",
    "offloaded": "repays cache_cold pressure on_time media_bytes",
    "compacted": "backstop requested retracted",
    "reset": "backstop requested loop_detected poison_found",
    "cut": "too_large stale_thinking",
    "recalled": "unasked",
    "suppressed": "plan_finished vetoed no_gain",
    "warning": "compaction_near window_cramped protected_result_left constraints_evicted no_summarizer "
    "history_trimmed server_held_history store_removed weak_summary hook_failed",
    "summary_failed": "timeout unusable error",
    "store_failed": "unwritable handoff_file memory_use",
}


class Chat:
    def __init__(self, root, policy=None, window=32_000, **options):
        policy = contextkit.Policy(**policy or {})
        self.context = contextkit.Context("chat", root=root, policy=policy, window=window, **options)
        self.history = [{"role": "user", "content": "Upgrade the parser. Never edit vendor/."}]
        self.events = []

    def use(self, tool, arguments, result, said=None):
        id = f"call_{len(self.history)}"
        call = {"id": id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self.history.append({"role": "assistant", "content": said, "tool_calls": [call]})
        self.history.append({"role": "tool", "tool_call_id": id, "content": result})

    def work(self):
        """Something for each main section of a summary."""
        n = len(self.history)
        self.use("read", {"path": f"src/lexer{n}.py"}, "\n".join(f"rule_{n}_{i} = {i * 7}" for i in range(400)))
        self.use("bash", {"command": f"make part{n}"}, "\n".join(f"built unit {n}.{i}" for i in range(300)))
        self.use("bash", {"command": f"pytest tests/t{n}.py"}, f"KeyError: 'token_{n}'\n1 failed\nExit code: 1")
        said = f"The root cause is that table {n} lacks a token. I decided to use a fallback because it is safe."
        self.use("write", {"path": f"src/table{n}.py", "content": "fallback = True"}, "Written.", said)
        self.history.append({"role": "assistant", "content": f"Part {n} is upgraded."})
        self.history.append({"role": "user", "content": f"Now the part after {n}."})

    def send(self):
        self.events += self.context.assemble({"messages": self.history}).events

    def compact(self):
        self.work()
        self.context.compact("the parser", before=len(self.history) - 1)
        self.send()

    @property
    def seen(self):
        return {(event.kind, event.reason) for event in self.events}


def rendered(root, overrides):
    """All that templates write in a compaction, a reset, a model's summaries, a condensing and a promotion."""
    (root / "mine").mkdir()
    for name, text in overrides.items():
        (root / "mine" / f"{name}.md.jinja").write_text(text, encoding="utf-8")
    # With no room in the record, the manifest is not left out as a repeat.
    policy, texts = {"templates": "mine", "agent_tools": ["remember"], "compaction": {"record_share": 0}}, []

    def model(prompt):
        texts.append(prompt)
        return {
            "decisions": [{"source": "", "quote": "I decided to use a fallback", "text": "A fallback, as it is safe."}],
            "findings": [{"source": "", "quote": "lacks a token", "text": "A table lacks a token."}],
        }

    for summarizer in (None, model):
        chat = Chat(root, policy, summarizer=summarizer, conversation=f"with {bool(summarizer)}")
        chat.compact()
        chat.compact()
        # After a notice, the live request is no longer the newest message, and so is quoted.
        chat.history.append({"role": "assistant", "content": "Starting."})
        chat.history.append({"role": "user", "content": "<system-reminder>Call a tool.</system-reminder>"})
        chat.use("bash", {"command": "./soak"}, "\n".join(f"request {n} took {n * 7} ms" for n in range(900)))
        chat.use("bash", {"command": "ls"}, "src")
        chat.context.compact(before=len(chat.history) - 2)
        chat.send()
        assert chat.seen >= {("compacted", "requested"), ("reset", "requested")}
        assert ("summary_failed", "error") not in chat.seen
        texts += [event.detail for event in chat.events]
    chat.context.call("remember", {"text": " ".join(f"Shard s{n} is kept on the host h{n}." for n in range(30))})

    (root / "contextkit.yaml").write_text("templates: mine\n")
    for command in (["add", "We use pnpm.", "--about", "tools", "--source", "Ann"], ["promote", "We use pnpm."]):
        code, output = run("memory", *command, "--root", root)
        assert code == 0, output
    return "\n".join([*texts, *(path.read_text(encoding="utf-8") for path in root.glob("docs/decisions/*.md"))])


@pytest.mark.parametrize("names", [*([name] for name in VARIABLES), [*VARIABLES, "rolling_summary"]], ids="+".join)
def test_a_copy_of_the_released_templates_still_renders(tmp_path, names):
    copies = {name: f"[ran {name}]" + (FROZEN / f"{name}.md.jinja").read_text(encoding="utf-8") for name in names}
    text = rendered(tmp_path, copies)
    assert [name for name in names if name in VARIABLES and f"[ran {name}]" not in text] == []


def test_each_template_gets_its_variables(tmp_path):
    probes, expected = {}, []
    for name, variables in VARIABLES.items():
        reads = {variable: variable for variable in variables.split()}
        for items, keys in KEYS.get(name, {}).items():
            reads |= {f"{items}.{key}": f"{items} and {items}[0]['{key}']" for key in keys.split()}
            expected.append(f"[{name} {items}]")
            probes[name] = (
                probes.get(name, "") + f"{{% if {items} is defined and {items} %}}{expected[-1]}{{% endif %}}"
            )
        # Only what is missing is printed, since a long text would outgrow the summary's budget.
        checks = (f"{{% if ({read}) is undefined %}}[lacks {name} {what}]{{% endif %}}" for what, read in reads.items())
        expected.append(f"[ran {name}]")
        probes[name] = expected[-1] + probes.get(name, "") + "".join(checks)
    for name in ("summary", "handoff"):
        probes[name] += '{% include "sections.md.jinja" %}'
    text = rendered(tmp_path, probes)
    assert re.findall(r"\[lacks .*?\]", text) == []
    assert [mark for mark in expected if mark not in text] == []


def test_a_reset_leaves_a_handoff_file_beside_the_artifacts(tmp_path):
    chat = Chat(tmp_path, {"compaction": {"max_per_session": 0}})
    chat.compact()
    (note,) = (event.detail for event in chat.events if event.kind == "reset")
    (path,) = tmp_path.glob(".agent/artifacts/*/handoff-*.md")
    assert note and note in path.read_text(encoding="utf-8")


def test_the_main_events_still_occur(tmp_path):
    def broken(_):
        raise RuntimeError("broken")

    chat = Chat(tmp_path, {"offload": {"timing": "on_time"}}, summarizer=broken, after_rewrite=broken)
    chat.use("bash", {"command": "make"}, "\x1b[32mbuilding\x1b[0m\n" * 200)
    for _ in range(2):
        chat.work()
        chat.send()
    chat.compact()
    chat.work()
    chat.context.signal("loop_detected")
    chat.send()
    chat.context.retract(next(event.ids[0] for event in chat.events if event.kind == "offloaded"), "wrong")
    chat.work()
    chat.send()
    assert chat.seen >= {
        *[("shaped", ""), ("offloaded", "on_time"), ("compacted", "requested"), ("summary_failed", "error")],
        *[("warning", "hook_failed"), ("reset", "loop_detected"), ("reset", "poison_found")],
    }

    chat = Chat(tmp_path, {"compaction": {"trigger": {"semantic": []}}}, window=6000, conversation="small")
    chat.use("bash", {"command": "cat log"}, "\n".join(f"line {n} of {n * 31}" for n in range(3000)))
    chat.send()
    for part in range(12):
        chat.history.append({"role": "assistant", "content": " ".join(f"shard {part}.{n}" for n in range(100))})
        chat.history.append({"role": "user", "content": "Go on."})
        chat.send()
    assert chat.seen >= {("cut", "too_large"), ("compacted", "backstop"), ("warning", "no_summarizer")}

    chat = Chat(tmp_path, conversation="new")
    chat.context.compact()
    chat.send()
    assert ("suppressed", "no_gain") in chat.seen


def test_every_event_is_still_documented_and_in_the_source():
    docs = Path(__file__).parents[2] / "docs/reference"
    source = "".join(path.read_text(encoding="utf-8") for path in Path(contextkit.__file__).parent.rglob("*.py"))
    listed, kinds = set(), []
    for first, second in re.findall(r"^\|(.*?)\|(.*?)\|.*\|$", (docs / "events.md").read_text(encoding="utf-8"), re.M):
        kinds = re.findall(r"`(\w+)`", first) or kinds  # an empty cell continues the kind above
        listed |= {(kind, reason) for kind in kinds for reason in ["", *re.findall(r"`(\w+)`", second)]}
    events = {(kind, reason) for kind, reasons in EVENTS.items() for reason in ["", *reasons.split()]}
    assert events - listed == set()

    # These reasons are listed by a link.
    linked = f"{BOUNDARIES} {SUPPRESSIONS}".split()
    assert [name for name in linked if f"`{name}`" not in (docs / "triggers.md").read_text(encoding="utf-8")] == []
    words = {*linked, *(word for event in events for word in event if word)}
    assert {word for word in words if f'"{word}"' not in source} == set()
