"""A secret is found however it is spelled, and its marker tells it from others without giving it away."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from contextkit import Context, Policy
from contextkit.history.messages import digest_of
from contextkit.redaction import redacted_message, redactor
from contextkit.store import memory_store
from tests.context.dialects import DIALECTS, prose
from tests.support.stored import contents

SECRET = "hunter2/é-x9"
POLICY = Policy(redaction={"enabled": True, "scanner": False, "patterns": [r"\bPASSWORD=(\S+)", r'"pin": (\d+)']})
MARKER = re.compile(r"\[REDACTED:pattern:[0-9a-f]{8}\]")
FORMATS = pytest.mark.parametrize("format", list(DIALECTS))


@pytest.fixture
def redact():
    return redactor(POLICY, memory_store("default"))


def written(root):
    return b"".join(contents(path) for path in root.rglob("*") if path.is_file())


def compacted(format, root, history, **options):
    """Takes `history` on until it has left. The context, with the request and the summariser's prompts as text."""
    prompts, dialect = [], DIALECTS[format]
    context = Context(
        format, root=root, window=8000, policy=POLICY, summarizer=lambda text: prompts.append(text) or "{}", **options
    )
    history += [*dialect.reply(None, [("c2", "bash", {"command": "make"})]), *dialect.results([("c2", prose(1400, 1))])]
    history += [*dialect.reply("Done.", []), *dialect.user("Go on.")]
    context.compact(before=len(history))
    turn = context.assemble(dialect.request("Help.", history, 500))
    assert prompts and "compacted" in [event.kind for event in turn.events]
    return context, json.dumps([turn.request, prompts], ensure_ascii=False)


@pytest.mark.parametrize("json_levels", [0, 1, 2])
@pytest.mark.parametrize(
    "line",
    [
        f"\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K={SECRET}",
        f"PASSWORD={SECRET[:4]}\x1b[1m{SECRET[4:]}",
        f"\x1b]8;;file:///.env\x1b\\PASSWORD\x1b]8;;\x1b\\={SECRET}",
        f"PASSWORD\x1b(B\x0f={SECRET}",
        "".join(f"{letter}\b{letter}" for letter in "PASSWORD") + f"={SECRET}",
        f"PASS\u200bWORD={SECRET}",
        f"PASSWORD\\x1b[0m={SECRET}",
    ],
)
def test_escapes_neither_hide_a_secret_nor_change_its_marker(redact, line, json_levels):
    text = f"é before\n{line}\n after"
    for _ in range(json_levels):
        text = json.dumps({"output": text})
    clean = redact(text)

    assert redact(clean) == clean
    for _ in range(json_levels):
        clean = json.loads(clean)["output"]
    assert clean.startswith("é before\n") and clean.endswith(" after") and "x9" not in clean and "hunt" not in clean
    assert MARKER.findall(clean) == MARKER.findall(redact(f"PASSWORD={SECRET}"))


def test_json_stays_json(redact):
    clean = json.loads(redact(json.dumps({"pin": 4821, "command": f"PASSWORD={SECRET}"})))
    assert MARKER.fullmatch(clean["pin"]) and MARKER.fullmatch(clean["command"].removeprefix("PASSWORD="))


@FORMATS
def test_keys_and_names_are_redacted(format, tmp_path):
    dialect, line = DIALECTS[format], f"PASSWORD={SECRET}"
    arguments = {line: 1, "signature": line, "nested": {"type": "base64", "id": line}, "pin": 48219977}
    history = [*dialect.user("Log in."), *dialect.reply(None, [("c1", "login", arguments)])]
    history += dialect.results([("c1", f"\x1b[31mPASSWORD\x1b[m={SECRET}")])
    context, shown = compacted(format, tmp_path, history)
    context.pin("First.", name=line)
    context.pin("Second.", name=line)
    context.pin("Other.", name="PASSWORD=another")

    assert "hunter2" not in shown and "48219977" not in shown
    assert b"hunter2" not in written(tmp_path) and b"48219977" not in written(tmp_path)
    history += [*dialect.reply("Done.", []), *dialect.user("Go on.")]
    pinned = json.dumps(context.assemble(dialect.request("Help.", history, 500)).request)
    assert "Second." in pinned and "Other." in pinned and "First." not in pinned


def attached(format, data, media_type, name):
    payload = base64.b64encode(data).decode()
    if format == "anthropic":
        source = {"type": "base64", "media_type": media_type, "data": payload}
        return {"type": "document", "title": name, "source": source}
    file = {"filename": name, "file_data": f"data:{media_type};base64,{payload}"}
    return {"type": "file", "file": file} if format == "chat" else {"type": "input_file", **file}


@FORMATS
@pytest.mark.parametrize(
    ("media_type", "encoding"),
    [("text/plain", "utf-8"), ("text/csv", "utf-16"), ("application/octet-stream", "cp1252")],
)
def test_a_text_attachment_is_stored_redacted(format, media_type, encoding, tmp_path):
    data = f"größe=1\r\nPASSWORD={SECRET}\r\n".encode(encoding)
    part = attached(format, data, media_type, f"PASSWORD={SECRET}")
    context, shown = compacted(format, tmp_path, [{"role": "user", "content": [part]}])

    with pytest.raises(LookupError, match="redacted") as gone:
        context.read(digest_of(data))
    rest = context.read(re.findall(r"[0-9a-f]{12}", str(gone.value))[-1])
    assert MARKER.sub("?", rest.decode(encoding)) == "größe=1\r\nPASSWORD=?\r\n"
    assert "hunter2" not in shown
    assert not [form for form in (b"hunter2", data, base64.b64encode(data)) if form in written(tmp_path)]


def test_a_shell_calls_variables_are_redacted_whatever_their_names(tmp_path):
    action = {"type": "exec", "command": ["env"], "env": {"id": f"PASSWORD={SECRET}"}}
    call = {"type": "local_shell_call", "id": "s1", "call_id": "c1", "status": "completed", "action": action}
    result = {"type": "local_shell_call_output", "id": "c1", "call_id": "c1", "output": "Done."}
    _, shown = compacted("responses", tmp_path, [*DIALECTS["responses"].user("Log in."), call, result])
    assert "hunter2" not in shown and b"hunter2" not in written(tmp_path)


def test_other_spellings_of_an_attachment(redact):
    text = f"PASSWORD={SECRET}"
    before, after = (base64.b64encode(each.encode()).decode() for each in (text, redact(text)))

    assert redacted_message({"type": "input_file", "file_data": before}, redact)["file_data"] == after
    assert redact(f"See data:text/plain;base64,{before} now.") == f"See data:text/plain;base64,{after} now."
    assert redact(f"data:text/plain,{quote(text)}") == f"data:text/plain,{quote(redact(text))}"


def test_images_signatures_and_call_ids_stay():
    digits = redactor(Policy(redaction={"enabled": True, "scanner": False, "patterns": [r"\d{4}"]}))
    parts = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,12345678"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "12345678"}},
        {"type": "thinking", "thinking": "Hm.", "signature": "12345678"},
        {"type": "tool_result", "tool_use_id": "toolu_12345678", "content": "Done."},
    ]
    assert redacted_message(parts, digits) == parts


def markers(root, **options):
    said = "Send it to PASSWORD=1111 and never to PASSWORD=2222 , I said PASSWORD=1111"
    return MARKER.findall(compacted("chat", root, DIALECTS["chat"].user(said), **options)[1])[:3]


def test_workers_agree_on_markers_that_nobody_else_can_work_out(tmp_path):
    with ThreadPoolExecutor(4) as workers:
        seen = list(workers.map(lambda number: markers(tmp_path / "a", conversation=f"chat-{number}"), range(4)))
    first, second, again = seen[0]

    assert first == again != second
    assert seen == [seen[0]] * 4
    assert not {first, second} & {*markers(tmp_path / "a", namespace="other"), *markers(tmp_path / "b")}
