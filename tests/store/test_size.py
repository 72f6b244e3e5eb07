"""The store takes little room, and a large write is made of short ones."""

import pytest

from contextkit import Policy, StoreError
from contextkit.history.messages import Block
from contextkit.store import CorruptError, open_store
from contextkit.store.erasing import erase
from contextkit.store.opening import open_local
from contextkit.store.search import ChunkTable
from tests.retrieval.conftest import Conversation
from tests.support.stored import files_holding

LOG = "".join(f"{at:05} worker finished its batch without trouble\n" for at in range(600))


def test_text_is_compressed_in_its_row_and_plain_in_its_file(tmp_path):
    store, block = open_store(Policy(), tmp_path, "default"), Block(LOG, len)
    store.put("talk", [block])
    assert store.database.rows("SELECT length(content) FROM artifacts")[0][0] < len(LOG) / 5
    assert [path.suffix for path in files_holding(tmp_path, LOG)] == [".db"]
    store.put("talk", [block], as_files=True)
    assert [path.read_text() for path in tmp_path.rglob("*.txt")] == [LOG] == [store.read(block.id).content]


@pytest.mark.parametrize("damage", ["substr(content, 1, 200)", "x'28b52ffdffffffff'"])
def test_a_damaged_row_is_reported(tmp_path, damage):
    store, block = open_store(Policy(), tmp_path, "default"), Block(LOG, len)
    store.put("talk", [block])
    store.database.run(f"UPDATE artifacts SET content = {damage}")
    with pytest.raises(CorruptError):
        store.read(block.id)


def test_erasure_takes_a_conversations_postings_and_leaves_the_others(tmp_path):
    erased, kept = Conversation(tmp_path, name="a" * 64), Conversation(tmp_path, name="b" * 64)
    for talk in (kept, erased):
        talk.add("the gateway listens on port 8443")
        talk.recall.index(talk.documents)
    holders = "SELECT count(DISTINCT doc) FROM chunk_postings"
    assert kept.store.database.rows(holders) == [(2,)]
    erase(open_local(Policy(), tmp_path, create=False), "default", [erased.name])
    assert kept.store.database.rows(holders) == [(1,)]
    assert "8443" in kept.unasked("Which port is the gateway on?").text


def test_a_long_text_is_indexed_in_short_writes_and_finished_after_a_failure(tmp_path, monkeypatch):
    talk, add, sizes = Conversation(tmp_path), ChunkTable.add, []
    talk.add(LOG * 20 + "the gateway listens on port 8443")

    def failing_once(table, chunks):
        sizes.append(sum(chunk.stop - chunk.start for chunk in chunks))
        if len(sizes) == 2:
            raise StoreError("The disk is full.")
        add(table, chunks)

    monkeypatch.setattr(ChunkTable, "add", failing_once)
    with pytest.raises(StoreError):
        talk.recall.index(talk.documents)
    assert "8443" in talk.unasked("Which port is the gateway on?").text
    assert max(sizes) < 200_000
