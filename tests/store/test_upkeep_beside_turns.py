"""Clean-up, erasure and copying while conversations go on."""

import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import contextkit
from contextkit import Context, Policy
from contextkit.history.messages import Block
from contextkit.policy.storage import Storage
from contextkit.store import open_store
from contextkit.store.cleanup import collect
from contextkit.store.opening import open_shared
from contextkit.store.search import ChunkTable
from tests.store.agent import WINDOW, cited, request
from tests.store.test_erasure import Customer, written
from tests.store.test_gc import names, talk
from tests.store.test_stored_formats import FORMATS
from tests.support.command import run
from tests.support.shared_store import new_shared_url

AT_ONCE = ("--max-age-days", 1e-9)


def shared(url):
    return Policy.model_validate({"storage": {"url": url}})


def named(root, name="job", **options):
    return Context("chat", root=root, window=WINDOW, conversation=name, **options)


@pytest.mark.parametrize("moment", ["between turns", "while a turn waits"])
@pytest.mark.parametrize("command", [("gc", *AT_ONCE), ("erase", "job")], ids=["gc", "erase"])
def test_a_context_whose_conversation_was_removed_stores_it_whole_again(backend, tmp_path, command, moment):
    pending = []

    def remove(_=None):
        while pending:
            assert run(*pending.pop(), "--root", tmp_path)[0] == 0

    context = named(tmp_path, before_rewrite=remove)
    context.pin("Use UTC.")
    for step in (1, 6):
        context.assemble(request("job", step))
    pending.append(command)
    if moment == "between turns":
        remove()
    else:
        context.compact()
    turn = context.assemble(request("job", 7 if moment == "between turns" else 12))

    assert not pending and "store_failed" not in [event.kind for event in turn.events]
    assert ("Use UTC." in str(turn.request)) == (command[0] == "gc")
    other = named(tmp_path)
    assert "--part 0" in other.call("recall", {"query": "inspect part 0"})
    assert cited(turn.request) and all(other.read(id) for id in cited(turn.request))
    assert other.assemble(request("job", 7 if moment == "between turns" else 12)).request == turn.request


def test_a_search_survives_an_erasure_while_it_indexes(tmp_path, monkeypatch):
    context, add = named(tmp_path), ChunkTable.add
    context.assemble(request("job", 1))

    def add_then_erase(table, chunks):
        add(table, chunks)
        contextkit.erase("job", root=tmp_path)

    monkeypatch.setattr(ChunkTable, "add", add_then_erase)
    assert "unavailable" in context.call("recall", {"query": "inspect part 0"})
    assert "--part 0" not in context.call("recall", {"query": "inspect part 0"})


def test_a_namespace_that_takes_several_batches_goes_whole(store, tmp_path):
    other, common = open_store(Policy(), tmp_path, "other"), Block("read by all " * 5000, len)
    kept = talk(other, "kept", days_ago=0, also=[common])
    for number in range(12):
        talk(store, f"zebra {number}", days_ago=0, size=100, also=[common])
    assert [contextkit.erase_namespace("default", root=tmp_path) for _ in range(2)] == [True, False]
    assert "zebra" not in written(tmp_path) and store.blobs.keys("default") == []
    assert len(other.read_many([kept.digest, common.digest])) == 2


def test_gc_of_one_namespace_touches_no_other(store, tmp_path):
    first, second = (open_store(Policy(), tmp_path, name) for name in ("cust-1", "cust-2"))
    results = [talk(each, "old", days_ago=1) for each in (first, second)]
    assert "Removed 1" in run("gc", "--root", tmp_path, "--namespace", "cust-1", *AT_ONCE)[1]
    assert (names(first), names(second), len(store.blobs.keys())) == ([], ["old"], 1)
    assert second.read(results[1].id).content == results[1].text


@pytest.mark.parametrize("command", [("gc", *AT_ONCE), ("erase", "kept"), ("erase", "--all", "--namespace", "default")])
def test_a_dry_run_does_not_even_migrate(tmp_path, command):
    with zipfile.ZipFile(FORMATS / "1.zip") as archive:
        archive.extractall(tmp_path)

    def contents():
        files = (path for path in tmp_path.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
        return {path: data for path in files if (data := path.read_bytes())}

    before = contents()
    code, output = run(*command, "--root", tmp_path, "--dry-run")
    assert (code, output.split()[0]) == (0, "Would") and contents() == before


@pytest.mark.parametrize("flags", [["--dry-run"], []])
def test_gc_never_gives_a_store_its_bucket(tmp_path, monkeypatch, flags):
    url = new_shared_url()
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", f"{url}-typo")
    assert "There is no store" in run("gc", "--root", tmp_path, *flags)[1]
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", url.partition("&artifacts")[0])
    open_store(Policy(), tmp_path, "default")
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", f"{url}-typo")
    assert run("gc", "--root", tmp_path, *flags)[0] == 0
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", url)
    assert talk(open_store(Policy(), tmp_path, "default"), "new", days_ago=0)


@pytest.mark.parametrize(
    "command", [("gc", "--max-age-days", 30), ("erase", "old"), ("erase", "--all", "--namespace", "default")]
)
def test_upkeep_holds_nothing_while_it_waits_on_the_bucket(tmp_path, monkeypatch, command):
    """And a turn may meanwhile store the very text that is being deleted."""
    from contextkit.store.bucket import Bucket

    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", (url := new_shared_url()).replace("?", "?application_name=turns&"))
    store = open_store(Policy(), tmp_path, "default")
    talk(store, "old", days_ago=40)
    label = url.rpartition("/")[2]
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", url.replace("?", f"?application_name={label}&"))
    is_waiting, may_go, delete = threading.Event(), threading.Event(), Bucket.delete

    def stalled(bucket, key):
        is_waiting.set()
        may_go.wait(60)
        delete(bucket, key)

    monkeypatch.setattr(Bucket, "delete", stalled)
    with ThreadPoolExecutor(1) as pool:
        collecting = pool.submit(run, *command, "--root", tmp_path)
        try:
            assert is_waiting.wait(60)
            states = store.database.rows("SELECT state FROM pg_stat_activity WHERE application_name = ?", label)
            result = talk(store, "old", days_ago=0)
        finally:
            may_go.set()
    assert collecting.result()[0] == 0 and set(states) == {("idle",)}
    assert store.read(result.id).content == result.text and len(store.blobs.keys()) == 1


def test_a_second_copy_brings_later_turns_and_nothing_that_was_erased(tmp_path, monkeypatch):
    url, local, elsewhere = new_shared_url(), tmp_path / "local", tmp_path / "elsewhere"
    for folder in (local, elsewhere):
        folder.mkdir()
        (folder / "contextkit.yaml").write_text("memory: {folder: memory}")
    live = named(local)
    live.assemble(request("job", 1))
    Customer(local, "zebra", conversation="one").talk()
    Customer(local, "okapi", namespace="two")
    assert run("copy", "--root", local, "--to", url)[0] == 0
    assert contextkit.erase("one", root=elsewhere, policy=shared(url))
    contextkit.erase_namespace("two", root=elsewhere, policy=shared(url))
    live.assemble(request("job", 2))

    code, output = run("copy", "--root", local, "--to", url)
    assert code == 0 and "Left out 2" in output
    here = open_store(Policy(), local, "default").log.conversations()
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", url)
    assert open_store(Policy(), elsewhere, "default").log.conversations() == [row for row in here if row.name == "job"]
    assert "zebra" not in written(elsewhere) and not open_store(Policy(), elsewhere, "two").log.conversations()


def test_turns_and_erasure_go_on_while_a_copy_uploads(tmp_path, monkeypatch):
    from contextkit.store.bucket import Bucket

    url, write = new_shared_url(), Bucket.write
    local = open_store(Policy(), tmp_path, "default")
    talk(local, "zebra", days_ago=0, size=100)
    assert run("copy", "--root", tmp_path, "--to", url)[0] == 0
    talk(local, "zebra", days_ago=0)

    def meanwhile():
        return named(tmp_path).assemble(request("job", 1)).events, contextkit.erase(
            "zebra", root=tmp_path, policy=shared(url)
        )

    def slow(bucket, *arguments, **options):
        assert pool.submit(meanwhile).result(60) == ((), True)
        write(bucket, *arguments, **options)

    monkeypatch.setattr(Bucket, "write", slow)
    with ThreadPoolExecutor(1) as pool:
        assert "Left out 1" in run("copy", "--root", tmp_path, "--to", url)[1]
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", url)
    assert "zebra" not in written(tmp_path / "nowhere")


def test_a_second_copy_brings_later_memories_unless_the_shared_store_has_its_own(tmp_path):
    url = new_shared_url()

    def remember(text, **options):
        assert "Saved" in named(tmp_path, **options).call("remember", {"text": text})
        return run("copy", "--root", tmp_path, "--to", url)

    (tmp_path / "contextkit.yaml").write_text("agent_tools: [remember]")
    policy = Policy.model_validate({"agent_tools": ["remember"], "storage": {"url": url}})
    assert [remember(text)[0] for text in ("Exports run at midnight.", "The depot is in Leeds.")] == [0, 0]
    assert "already has another notes.md" in remember("Refunds take a week.", policy=policy)[1]
    found = named(tmp_path, policy=policy).call("recall", {"query": "exports depot refunds"})
    assert all(word in found for word in ("midnight", "Leeds", "a week"))


def test_a_copy_is_whole_although_gc_took_the_conversation_while_it_uploaded(tmp_path, monkeypatch):
    from contextkit.store.bucket import Bucket

    url, write, once = new_shared_url(), Bucket.write, [True]
    local = open_store(Policy(), tmp_path, "default")
    first = talk(local, "job", days_ago=40, size=100)
    assert run("copy", "--root", tmp_path, "--to", url)[0] == 0
    talk(local, "job", days_ago=0)

    def slow(bucket, *arguments, **options):
        if once and once.pop():
            assert collect(open_shared(url), Storage(max_age_days=30)).conversations == 1
        write(bucket, *arguments, **options)

    monkeypatch.setattr(Bucket, "write", slow)
    assert run("copy", "--root", tmp_path, "--to", url)[0] == 0
    assert not once and open_store(shared(url), tmp_path, "default").read(first.id).content == first.text
