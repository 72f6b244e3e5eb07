import random
import time

import pytest

from contextkit.errors import GoneError, UnknownIdError
from contextkit.history.messages import Block
from contextkit.history.records import Mark, Node, TurnRecord
from contextkit.policy import Policy
from contextkit.store import open_store
from tests.support.command import run
from tests.support.stored import files_holding, readable


def talk(store, name, *, days_ago, size=100_000, also=()):
    """A conversation whose name is in every kind of record. Returns its large result."""
    id, result = name.encode().hex(), Block(f"{name} {random.Random(name).randbytes(size // 2).hex()}", len)
    with store.transaction():
        store.put(id, [result, Block(f"said by {name}", len), *also])
        store.save(id, "view", f"summary of {name}")
        store.log.add_nodes(id, [Node(id, "", 0, "message")])
        store.log.add_aliases(id, {id: id})
        if not store.log.answers([id]):
            store.log.record(id, TurnRecord(id, "setup", name, 0.0, 1))
        store.log.add_mark(id, Mark(id, 0, "pin", name, name))
        store.log.touch(id, name, "chat", id, time.time() - days_ago * 86_400)
    return result


def names(store):
    return [row.name for row in store.log.conversations()]


def test_the_age_limit_spares_what_a_younger_conversation_cites(store, tmp_path):
    both = Block("read by both " * 5000, len)
    old, young = talk(store, "old", days_ago=40, also=[both]), talk(store, "young", days_ago=3, also=[both])
    (tmp_path / "contextkit.yaml").write_text("storage: {max_age_days: 30}")
    assert run("gc", "--root", tmp_path)[0] == 0
    assert names(store) == ["young"]
    assert [store.read(item.id).content for item in (both, young)] == [both.text, young.text]
    assert len(store.blobs.keys()) == 2
    with pytest.raises(GoneError, match=r"clean-up removed it.*again at its source"):
        store.read(old.id)
    with pytest.raises(UnknownIdError, match="typing mistake"):
        store.read("0" * 12)


def test_a_purged_item_lives_again_when_its_conversation_resumes(store, tmp_path):
    result = talk(store, "old", days_ago=40)
    run("gc", "--root", tmp_path, "--max-age-days", 30)
    talk(store, "old", days_ago=0)
    assert store.read(result.id).content == result.text


def test_the_quota_takes_the_oldest_of_any_namespace_and_no_more(store, tmp_path):
    other = open_store(Policy(), tmp_path, "Other Team")
    for days in range(10, 16):
        talk(other if days % 2 else store, f"{days} days", days_ago=days)
    (tmp_path / "contextkit.yaml").write_text("storage: {quota: 350kB}")
    _, forecast = run("gc", "--root", tmp_path, "--dry-run")
    assert len(names(store) + names(other)) == 6
    code, output = run("gc", "--root", tmp_path)
    assert (code, output) == (0, forecast.replace("Would remove", "Removed"))
    assert (names(store), names(other)) == (["10 days", "12 days"], ["11 days"])


def test_uncited_items_go_before_any_conversation(store, tmp_path):
    talk(store, "idle", days_ago=20)
    store.keep({(stray := Block("stray " * 50_000, len)).digest: stray}, as_files=True)
    store.blobs.write(f"default/{'0' * 64}.txt", b"left by a crash")
    assert run("gc", "--root", tmp_path, "--quota", "200kB")[0] == 0
    assert (names(store), len(store.blobs.keys())) == (["idle"], 1)


def test_a_quota_that_live_conversations_exceed_is_reported(store, tmp_path):
    results = [talk(store, f"live {i}", days_ago=3) for i in range(4)]
    code, output = run("gc", "--root", tmp_path, "--quota", "150kB")
    assert code == 1 and "quota of 150.0 KB is not met" in output
    assert len(store.read_many(result.digest for result in results)) == 4
    (tmp_path / "contextkit.yaml").write_text("storage: {live_days: 2}")
    assert run("gc", "--root", tmp_path, "--quota", "150kB")[0] == 0
    assert names(store) == ["live 3"]


@pytest.mark.parametrize("handle", ["zebra-crossing", b"zebra".hex()])
def test_erasing_leaves_no_trace_of_one_conversation(store, tmp_path, handle):
    kept, erased = talk(store, "kept", days_ago=0), talk(store, "zebra-crossing", days_ago=0)
    store.bury(Block("said by zebra-crossing", len).digest, "zebra was wrong")
    store.save("", "memory", "stays")
    assert run("gc", "--root", tmp_path, "--erase", handle)[0] == 0
    with pytest.raises(GoneError, match="erased"):
        store.read(erased.id)
    assert (store.read(kept.id).content, store.load("", "memory")) == (kept.text, "stays")
    tables = {
        "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'chunk_tokens'",
        "postgres": "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()",
    }
    database = store.database
    rows = [database.rows(f"SELECT * FROM {table}") for (table,) in database.rows(tables[database.dialect])]
    assert "zebra" not in repr(rows) + "".join(map(readable, rows)) and b"zebra".hex() not in repr(rows)
    assert len(store.blobs.keys()) == 1
    assert files_holding(tmp_path, "zebra") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--erase", ""], "No single conversation"), (["--quota", "lots"], "--quota"), (["--max-age-days", 0], "--max")],
)
def test_a_mistaken_option_removes_nothing(tmp_path, arguments, message):
    store = open_store(Policy(), tmp_path, "default")
    talk(store, "only", days_ago=50)
    code, output = run("gc", "--root", tmp_path, *arguments)
    assert code == 1 and message in output
    assert names(store) == ["only"]


def test_gc_in_the_wrong_folder_makes_no_store(tmp_path):
    code, output = run("gc", "--root", tmp_path)
    assert code == 1 and "There is no store" in output
    assert list(tmp_path.iterdir()) == []
