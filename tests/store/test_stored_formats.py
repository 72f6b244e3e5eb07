"""What any release stored opens in every later one, and what a later one stored is refused untouched.

After adding a migration, add an example of the new format with: python -m tests.store.test_stored_formats
"""

import json
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from contextkit import Index, Policy, StoreError
from contextkit.conversation import stored
from contextkit.history.messages import digest_of
from contextkit.store import memory_store, open_store
from contextkit.store.database import unpack
from contextkit.store.migrations import MIGRATIONS
from tests.context.dialects import texts
from tests.memory.project import WORDY, Project
from tests.record.story import GAP
from tests.store import example
from tests.store.agent import cited
from tests.store.example import context_in
from tests.support.command import run

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def old_run(request, tmp_path):
    with zipfile.ZipFile(FORMATS / f"{request.param}.zip") as archive:
        archive.extractall(tmp_path)
    return json.loads((tmp_path / "run.json").read_text(encoding="utf-8"))


@pytest.fixture
def project(old_run, tmp_path):
    return Project(tmp_path)


def test_every_id_that_was_cited_still_resolves(old_run, tmp_path):
    context = context_in(tmp_path)
    assert old_run["ids"] and all(digest_of(context.read(id)).startswith(id) for id in old_run["ids"])
    with pytest.raises(LookupError, match="wrong job"):
        context.read(example.RETRACTED)


def test_its_history_views_and_events_can_be_read(old_run, tmp_path):
    store = open_store(Policy(), tmp_path, "default")
    (row,) = store.log.conversations()
    assert [message.native for message in stored.history(store, row.id, len)] == old_run["request"]["messages"][1:]
    window = json.loads(run("inspect", "--json", "--root", tmp_path)[1])
    assert (window["turn"], window["messages"]) == (example.STEPS, len(old_run["request"]["messages"]))
    assert {"offloaded", "compacted", "reset"} <= {event["kind"] for event in window["events"]}


def test_a_history_that_was_answered_gets_its_recorded_view(old_run, tmp_path):
    assert "<offloaded" in json.dumps(old_run["sent"])
    assert context_in(tmp_path).assemble(old_run["request"]).request["messages"] == old_run["sent"]


def test_the_conversation_goes_on_with_its_marks_its_summary_and_its_search(old_run, tmp_path):
    context, old = context_in(tmp_path), old_run["request"]
    context.compact()
    turn = context.assemble({**old, "messages": [*old["messages"], {"role": "user", "content": "Go on."}]})
    kinds = {event.kind for event in turn.events}
    assert "store_failed" not in kinds and kinds & {"compacted", "reset"}
    assert all(text in json.dumps(turn.request) for text in (example.PIN, example.FACT, example.STANDING))
    assert "--part 1" in context.call("recall", {"query": "inspect part 1"})
    assert example.RETRACTED not in context.call("recall", {"pattern": r"^4\.1 "})


def test_a_view_that_is_added_to_can_be_read_by_the_next_worker(old_run, tmp_path):
    old = old_run["request"]
    context_in(tmp_path).pin("Mind the gap.")
    for _ in range(2):
        turn = context_in(tmp_path).assemble(old)
        assert "store_failed" not in [event.kind for event in turn.events] and "Mind the gap." in str(turn.request)


@pytest.mark.parametrize("old_run", [1], indirect=True)
def test_a_conversation_from_before_the_record_gets_one_from_the_log(old_run, tmp_path):
    context, old = context_in(tmp_path), old_run["request"]
    assert "<context_record>" not in json.dumps(old_run["sent"])
    context.compact()
    turn = context.assemble({**old, "messages": [*old["messages"], {"role": "user", "content": "Go on."}]})
    (record,) = (text for text in texts(turn.request, "user") if text.startswith("<context_record>"))
    assert f"<user>FACT {example.FACT}</user>\n" in record and "<user>Find out why job kept stalls.</user>" in record
    assert "`./inspect --part 0`" in record or "[… left out" in record
    assert example.RETRACTED not in record and "→ 4.0 " not in record
    assert all(context.read(id) for id in cited(turn.request) - {example.RETRACTED})


@pytest.mark.parametrize("old_run", [2], indirect=True)
def test_the_example_of_format_2_holds_a_thinned_record_and_a_hosts_instructions(old_run, tmp_path):
    sent = "\n".join(texts({"messages": old_run["sent"]}, "user"))
    assert example.INSTRUCTION in sent.partition("</context_instructions>")[0]
    assert "./inspect --part 0" in context_in(tmp_path).read(GAP.search(sent)["id"])


def test_a_new_pattern_redacts_the_messages_that_it_stored(old_run, tmp_path):
    def holding_it():
        sql = "SELECT value FROM entries WHERE key LIKE 'message:%'"
        rows = open_store(Policy(), tmp_path, "default").database.rows(sql)
        return sum("Looking at part" in unpack(value) for (value,) in rows)

    assert holding_it()
    policy = Policy(redaction={"enabled": True, "scanner": False, "patterns": ["Looking at part"]})
    context_in(tmp_path, policy=policy).assemble(old_run["request"])
    assert not holding_it()


def test_migrating_gives_the_tables_of_a_new_store(old_run, tmp_path):
    sql = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert open_store(Policy(), tmp_path, "default").database.rows(sql) == memory_store("default").database.rows(sql)


def test_its_memory_verifies_and_keeps_originals_corrections_and_counts(project):
    assert "Intact: 3 record(s)" in project.ok("verify")
    assert project.ok("search", digest_of(WORDY)[:12]).strip() == WORDY
    assert [example.CORRECTED in line for line in project.listed("--history") if "history" in line] == [True]
    assert "Kept in compact form: 1 of 2" in (stats := project.ok("stats")) and "Never read: 1 of 2" in stats


def test_its_audits_go_on_and_its_retired_memory_comes_back(project):
    project.ok("audit", "--now", "--judge", "builtins:bool")
    assert [each["false"] for each in json.loads((project.folder / "audits.json").read_text())["audits"]] == [1, 0]
    project.ok("audit", "--restore")
    assert example.RETIRED in project.ok("list")


@pytest.mark.parametrize("vector_only", [False, True])
def test_its_index_finds_old_texts_and_takes_new_ones(old_run, tmp_path, vector_only):
    index = Index(tmp_path / "index.db", vector_only=vector_only)
    index.add("The cello was a gift.")
    assert index.search("violins")[0].text == example.INDEXED
    assert index.search("cello")[0].text == "The cello was a gift."


@pytest.mark.parametrize(
    "change", ["SET version = 1, recipe = 99", "SET version = 99; ALTER TABLE index_format DROP COLUMN dimension"]
)
def test_a_newer_index_is_refused_untouched(old_run, tmp_path, change):
    path = tmp_path / "index.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(f"UPDATE index_format {change}")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=r"newer contextkit.*Upgrade"):
        Index(path)
    assert path.read_bytes() == before


NEWER_MARKDOWN = "<!-- contextkit-memory v99 -->\n- A fact.\n"
NEWER_JSON = '{"version": 99, "other": ["shape"]}'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"MEMORY.md": NEWER_MARKDOWN}, ["add", "A new fact.", "--tier", "1"]),
        ({"notes.md": NEWER_MARKDOWN, "notes.originals.json": NEWER_JSON}, ["seal"]),
        ({"audits.json": NEWER_JSON}, ["audit", "--now", "--judge", "builtins:bool"]),
        ({"retired-9.json": NEWER_JSON}, ["audit", "--restore"]),
        ({"retired-9.json": NEWER_JSON}, ["forget", example.CURRENT]),
    ],
)
def test_a_newer_memory_file_is_refused_untouched(project, files, command):
    for name, text in files.items():
        project.write(f".memory/{name}", text)
    before = {path: path.read_bytes() for path in project.folder.glob("[!.]*")}
    code, output = project.run(*command)
    assert code == 1 and f"{next(iter(files))} is in memory format 99. Upgrade contextkit" in output
    assert {path: path.read_bytes() for path in project.folder.glob("[!.]*")} == before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        example.write(Path(folder), FORMATS / f"{len(MIGRATIONS)}.zip")
