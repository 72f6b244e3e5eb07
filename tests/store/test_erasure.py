"""A marker is planted in every kind of input, and looked for in everything that was written."""

import base64
import json
import re

import pytest

import contextkit
from contextkit import Context, Policy
from contextkit.history.messages import digest_of
from contextkit.store import open_store
from contextkit.store.tables import tables_with
from tests.memory.project import Project
from tests.store.agent import result
from tests.store.example import PIXEL
from tests.store.test_gc import talk
from tests.summary.sessions import faithful
from tests.support.command import run
from tests.support.provider import Provider, Say
from tests.support.shared_store import new_shared_url
from tests.support.stored import contents, readable
from tests.wrap.loops import Loop

POLICY = Policy.model_validate({"agent_tools": ["remember"], "memory": {"folder": "memory"}})
KINDS = [
    "user",
    "image",
    "reply",
    "argument",
    "result",
    "large",
    "pin",
    "pinname",
    "reason",
    "focus",
    "hook",
    "memory",
    "label",
    "notes",
]


class Customer:
    """Everything that it says holds its name, followed by the kind of input."""

    def __init__(self, root, name, **options):
        self.name, self.options = name, {"root": root, "window": 6000, "policy": POLICY, **options}
        self.context = Context("chat", summarizer=self._notes, before_rewrite=lambda _: f"{name}hook", **self.options)
        image = base64.b64encode(base64.b64decode(PIXEL) + f"{name}image".encode()).decode()
        parts = [
            {"type": "text", "text": f"FACT {name}user lost a parcel"},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}},
        ]
        self.history = [{"role": "system", "content": "Help."}, {"role": "user", "content": "Hi"}]
        self.send()
        self.history += [{"role": "assistant", "content": f"{name}reply"}, {"role": "user", "content": parts}]

    def _notes(self, prompt):
        return json.dumps(faithful(prompt)).replace("Noted:", f"Noted {self.name}notes:")

    def send(self):
        self.turn = self.context.assemble({"model": "gpt-5", "messages": self.history})
        self.turn.observe({"usage": {"prompt_tokens": self.turn.tokens}})
        return self.turn

    def use(self, output, tool="bash"):
        id = f"call_{len(self.history)}"
        function = {"name": tool, "arguments": json.dumps({"command": f"find {self.name}argument {id}"})}
        call = {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}
        self.history += [call, {"role": "tool", "tool_call_id": id, "content": output}]
        return self.send()

    def talk(self):
        name, context = self.name, self.context
        self.use(f"{name}large\n" + result(name, 0) * 8)
        context.pin(f"{name}pin", name=f"{name}pinname")
        self.use(wrong := f"{name}result is in Leeds")
        self.use(f"{name}result\n{result(name, 1)[:5000]}")
        context.compact(f"{name}focus")
        self.use(f"{name}result is on its way")
        context.retract(digest_of(wrong), f"{name}reason")
        assert "reset" in [event.kind for event in self.use("ok").events]
        assert "Saved" in context.call("remember", {"text": f"Ring {name}memory twice.", "about": f"{name}label"})
        assert f"{name}result" in self.recall()
        return self

    def recall(self):
        return self.context.call("recall", {"query": f"{self.name}result way"})


def written(root):
    """Every row, decoded, and every byte of every file and object."""
    store = open_store(Policy(), root, "default")
    database = store.database
    tables = tables_with(database).keys() - {"chunk_tokens"}  # which is read through chunk_postings
    rows = [row for table in tables for row in database.rows(f"SELECT * FROM {table}")]
    data = [*map(store.blobs.read, store.blobs.keys()), *(contents(path) for path in root.rglob("*") if path.is_file())]
    return "\n".join([readable(rows), *map(str, root.rglob("*")), *(each.decode("latin-1") for each in data)])


def kinds_of(name, text):
    return [kind for kind in KINDS if f"{name}{kind}" in text]


def owners(root):
    database = open_store(Policy(), root, "default").database
    tables = tables_with(database, "namespace", "conversation")
    return {row for table in tables for row in database.rows(f"SELECT namespace, conversation FROM {table}") if row[1]}


@pytest.fixture
def root(backend, tmp_path):
    (tmp_path / "contextkit.yaml").write_text("memory: {folder: memory}")
    return tmp_path


@pytest.mark.parametrize("way", ["command", "context", "namespace"])
def test_nothing_is_left_of_what_was_erased_and_nothing_else_goes(root, way):
    kept = Customer(root, "okapi").talk()
    others = owners(root)
    options = {"command": {"conversation": "zebraname"}, "context": {}, "namespace": {"namespace": "zebraspace"}}[way]
    gone = Customer(root, "zebra", **options).talk()
    planted = kinds_of("zebra", written(root))
    assert planted == KINDS

    if way == "command":
        assert run("erase", "zebraname", "--root", root)[0] == 0
    elif way == "context":
        gone.context.erase()
    else:
        contextkit.erase_namespace("zebraspace", root=root)

    assert "zebra" not in gone.recall()
    assert re.findall(r"zebra\w*", written(root).replace("/zebraspace", "")) == []
    assert owners(root) == others and kinds_of("okapi", written(root)) == planted
    database = open_store(Policy(), root, "default").database
    if database.dialect == "sqlite":
        assert not database.rows("SELECT doc FROM chunk_postings EXCEPT SELECT id FROM chunks")
    assert "okapiresult" in kept.recall() and "okapipin" in str(kept.use("ok").request)


@pytest.mark.parametrize("moment", ["afterwards", "while the model answers"])
def test_a_wrapped_clients_hidden_calls_are_erased_too(root, moment):
    def model(seen):
        if not seen.results:
            return Say(calls=[("recall", {"query": "zebraquery"})], thinking="zebrathought")
        if moment != "afterwards":
            assert "zebraquery" in written(root) and contextkit.erase("one", root=root)
        return Say("zebrareply")

    with Provider(model, window=8000) as provider:
        client = contextkit.wrap(provider.client("anthropic"), root=root, window=8000, conversation="one")
        answer = Loop(client, "anthropic", prompt="zebrauser").run()
    if moment == "afterwards":
        assert all(f"zebra{kind}" in written(root) for kind in ("user", "query", "thought", "reply"))
        contextkit.context_of(answer.response).erase()
    assert answer.text == "zebrareply" and "zebra" not in written(root)


def test_every_table_that_could_hold_text_has_a_namespace(root):
    database = open_store(Policy(), root, "default").database
    assert set(tables_with(database)) - set(tables_with(database, "namespace")) <= {
        *("format", "erasures", "sqlite_sequence", "chunk_postings", "chunk_tokens"),
        *(f"chunk_tokens_{part}" for part in ("config", "data", "idx")),
    }


@pytest.mark.parametrize(
    "command", [("erase", "one"), ("erase", "--all", "--namespace", "default"), ("gc", "--max-age-days", 1e-9)]
)
def test_the_applications_own_tables_and_files_are_never_touched(root, command):
    Customer(root, "zebra", conversation="one")
    (root / "memory").mkdir()
    (root / "memory/package.json").write_text("{}")
    store = open_store(Policy(), root, "default")
    store.database.run("CREATE TABLE tickets (namespace TEXT, conversation TEXT)")
    store.database.run("INSERT INTO tickets VALUES ('default', ?)", store.log.conversations()[0].id)
    assert run(*command, "--root", root)[0] == 0
    assert not owners(root) and store.database.rows("SELECT 1 FROM tickets") and (root / "memory/package.json").exists()


def test_a_new_store_never_drops_a_table_that_was_there(tmp_path, monkeypatch):
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", url := new_shared_url(bucket=False))
    import psycopg

    with psycopg.connect(url, autocommit=True) as application:
        application.execute("CREATE TABLE chunks AS SELECT 'theirs' AS words")
        with pytest.raises(contextkit.StoreError, match='"chunks" already exists'):
            open_store(Policy(), tmp_path, "default")
        assert application.execute("SELECT words FROM chunks").fetchall() == [("theirs",)]


@pytest.mark.parametrize("again", [("erase", "zebra"), ("gc",)])
def test_files_that_an_erasure_could_not_delete_go_at_the_next_try(store, tmp_path, monkeypatch, again):
    def refuse(blobs, key):
        raise contextkit.StoreError("Access denied.")

    talk(store, "zebra", days_ago=0)
    with monkeypatch.context() as failing:
        failing.setattr(type(store.blobs), "delete", refuse)
        with pytest.raises(contextkit.StoreError, match="some files remain"):
            contextkit.erase("zebra", root=tmp_path)
    assert store.blobs.keys()
    run(*again, "--root", tmp_path)
    assert store.blobs.keys() == [] and store.load_prefix("", "") == {}


@pytest.mark.parametrize("command", [("erase", "one"), ("erase", "--all"), ("gc", "--max-age-days", 1e-9)])
def test_a_namespace_may_be_given_as_it_is_listed(tmp_path, command):
    Customer(tmp_path, "zebra", namespace="Ann@example.com", conversation="one")
    (listed,) = json.loads(run("inspect", "--list", "--json", "--root", tmp_path)[1])["conversations"]
    assert run(*command, "--namespace", listed["namespace"], "--root", tmp_path)[0] == 0 and not owners(tmp_path)


def test_the_id_in_a_log_record_is_enough_and_a_shorter_one_is_not(tmp_path):
    Customer(tmp_path, "zebra")
    ((_, id),) = owners(tmp_path)
    assert [contextkit.erase(each, root=tmp_path) for each in (id[:8], id[:12], id[:12])] == [False, True, False]


def test_a_memory_is_erased_even_after_it_was_retired_and_its_conversation_cleaned_up(tmp_path):
    project = Project(tmp_path)
    project.add("Exports run at midnight.")
    context = Context("chat", root=tmp_path, window=6000, conversation="one")
    context.assemble({"messages": [{"role": "user", "content": "Hi"}]})
    context.call("remember", {"text": "The zebra lives in Leeds."})
    project.ok("audit", "--now", "--yes", "--judge", "operator:not_")
    assert "Removed 1" in run("gc", "--root", tmp_path, "--max-age-days", 1e-9)[1]
    assert "zebra" in written(tmp_path) and list(tmp_path.rglob("retired-*"))

    assert contextkit.erase("one", root=tmp_path)
    assert "zebra" not in written(tmp_path) and "midnight" in written(tmp_path)


def test_a_pin_made_before_any_turn_is_erased_and_does_not_come_back(root):
    context = Context("chat", root=root, window=6000, conversation="one")
    context.pin("zebra")
    assert run("inspect", "--list", "--root", root)[0] == 0
    assert contextkit.erase("one", root=root)
    assert "zebra" not in str(context.assemble({"messages": [{"role": "user", "content": "Hi"}]}).request)
    assert "zebra" not in written(root)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--all"],
        ["one", "--all", "--namespace", "default"],
        ["one", "--namespace", "x"],
        ["--all", "--namespace", "x"],
    ],
)
def test_an_unclear_command_erases_nothing(tmp_path, arguments):
    Customer(tmp_path, "zebra", conversation="one")
    assert run("erase", "--root", tmp_path, *arguments)[0] == 1
    assert owners(tmp_path)
