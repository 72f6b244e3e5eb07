import os
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from contextkit import Context, Index
from contextkit.errors import PolicyError, StoreError
from contextkit.history.messages import Block
from contextkit.policy import Policy
from contextkit.store import open_store

ITEM = Block("ECONNRESET at worker 7", len)


def test_artifacts_are_greppable_owner_only_and_ignored_by_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    store = open_store(Policy(offload={"store": "spill/here"}), tmp_path, "default")
    store.put("c", [ITEM])
    store.put("c", [ITEM], as_files=True)
    folder = tmp_path / "spill/here"
    assert (folder / "default" / f"{ITEM.digest}.txt").read_text() == ITEM.text
    shared = [path.name for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]
    assert set(shared) <= {".gitignore"}
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""


def test_a_durable_write_flushes_earlier_files_and_then_the_log(tmp_path, monkeypatch):
    store, flushed = open_store(Policy(), tmp_path, "default"), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    store.put("c", [Block("large " * 10_000, len)])
    assert flushed == []
    with store.transaction(), store.transaction(durable=True):
        store.save("c", "view", ITEM.id)
    (file,), (log,) = tmp_path.rglob("*.txt"), tmp_path.rglob("*-wal")
    assert {file.stat().st_ino, file.parent.stat().st_ino} <= set(flushed[:-1])
    assert flushed[-1] == log.stat().st_ino


def test_stubbing_small_texts_takes_one_flush(tmp_path, monkeypatch):
    store, flushed = open_store(Policy(), tmp_path, "default"), []
    monkeypatch.setattr(os, "fsync", flushed.append)
    with store.transaction(durable=True):
        store.put("c", [ITEM, Block("another", len)], as_files=True)
    assert len(flushed) == 1


@pytest.mark.parametrize("is_swept", [False, True])
def test_another_conversation_has_its_turn_while_a_large_result_goes_to_disk(tmp_path, monkeypatch, is_swept):
    busy, other = (Context("chat", window=8_000, root=tmp_path, namespace=name) for name in "ab")
    large, hello = "A line of an export.\n" * 60_000, [{"role": "user", "content": "Export it."}]
    call = {"id": "1", "type": "function", "function": {"name": "export", "arguments": "{}"}}
    step = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": large}]
    turns, replace = [], os.replace

    def on_reaching_the_disk(source, target):
        replace(source, target)
        if os.path.getsize(target) == len(large) and not turns:
            turns.append(thread.submit(other.assemble, {"messages": hello}).result(timeout=20))
            if is_swept:
                os.unlink(target)

    monkeypatch.setattr(os, "replace", on_reaching_the_disk)
    with ThreadPoolExecutor(1) as thread:
        turn = busy.assemble({"messages": [*hello, *step]})
    assert len(turns) == 1 and all(event.kind != "store_failed" for event in (*turn.events, *turns[0].events))
    assert [path.read_text() for path in tmp_path.glob(".agent/artifacts/a/*")] == [large]


def test_a_newer_format_is_refused_untouched(tmp_path):
    open_store(Policy(), tmp_path, "default").put("c", [ITEM])
    (path,) = tmp_path.rglob("*.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("INSERT INTO format VALUES (99)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=r"format 99.*Upgrade contextkit"):
        open_store(Policy(), tmp_path, "default")
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    path = tmp_path / ".agent/artifacts/contextkit.db"
    path.parent.mkdir(parents=True)
    path.write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"the store at .*contextkit\.db.*damaged.*stored again from its history"):
        open_store(Policy(), tmp_path, "default")
    assert path.read_text() == "not a database " * 100


def test_a_damaged_index_does_not_promise_to_mend_itself(tmp_path):
    path = tmp_path / "texts.db"
    Index(path).add(ITEM.text)
    path.write_bytes(damaged := path.read_bytes()[:3000])
    with pytest.raises(StoreError, match=r"the index at .*texts\.db.*damaged.*add its texts again"):
        Index(path).search("worker")
    assert path.read_bytes() == damaged


def test_a_store_deleted_while_in_use_is_made_anew(tmp_path):
    old = open_store(Policy(), tmp_path, "default")
    old.put("c", [ITEM])
    shutil.rmtree(tmp_path / ".agent")
    new = open_store(Policy(), tmp_path, "default")
    assert new.read_many([ITEM.digest]) == {}
    new.put("c", [ITEM], as_files=True)
    assert new.read(ITEM.id).content == ITEM.text


def test_many_stores_hold_few_files_open_and_all_keep_working(tmp_path):
    before = len(os.listdir("/dev/fd"))
    stores = [open_store(Policy(), tmp_path / str(i % 60), f"user{i}") for i in range(180)]
    for i, store in enumerate(stores):
        store.save("", "number", str(i))
    assert len(os.listdir("/dev/fd")) - before <= 100
    assert [store.load("", "number") for store in stores] == [str(i) for i in range(180)]
    del stores, store
    assert len(os.listdir("/dev/fd")) <= before


@pytest.mark.parametrize("link", [".agent", ".agent/artifacts/contextkit.db", ".agent/artifacts/default"])
def test_a_link_in_the_project_cannot_lead_the_store_outside(tmp_path, link):
    outside, path = tmp_path / "outside", tmp_path / "project" / link
    outside.mkdir()
    path.parent.mkdir(parents=True)
    path.symlink_to(outside / "file" if link.endswith(".db") else outside)
    with pytest.raises((PolicyError, StoreError), match=r"outside|link"):
        open_store(Policy(), tmp_path / "project", "default").put("c", [ITEM], as_files=True)
    assert list(outside.iterdir()) == []


def test_a_row_cannot_name_a_file_outside_the_store(tmp_path):
    (tmp_path / "precious").write_text("keep")
    store = open_store(Policy(), tmp_path, "default")
    store.put("c", [ITEM], as_files=True)
    store.database.run("UPDATE artifacts SET file = '../../precious'")
    with pytest.raises(StoreError, match="no artifact"):
        store.bury(ITEM.digest, "retracted")
    assert (tmp_path / "precious").exists()
