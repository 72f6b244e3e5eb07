"""The store takes little room, and a large write is made of short ones."""

import json
import random

import pytest

from contextkit import Policy, StoreError
from contextkit.history.events import REWRITES
from contextkit.history.messages import Block
from contextkit.store import CorruptError, open_store
from contextkit.store.erasing import erase
from contextkit.store.opening import open_local
from contextkit.store.revisions import MOST_BASES, Revision
from contextkit.store.search import ChunkTable
from tests.record.story import Story
from tests.retrieval.conftest import Conversation
from tests.support.command import run
from tests.support.stored import files_holding, readable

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


def test_views_do_not_store_the_record_again_each_time(tmp_path):
    story, noise = Story("chat", tmp_path, task=None), random.Random(0).randbytes(300).hex()
    story.user(f"Read every page of {noise}.")
    story.compacted(4)
    assert len(story.segments) == 4 and noise in str(story.segments[0])
    sql = "SELECT length(value) FROM entries WHERE key LIKE 'view:%' ORDER BY rowid"
    sizes = [size for (size,) in open_store(Policy(), tmp_path, "default").database.rows(sql)]
    assert sizes[-1] < max(sizes) - 300


def test_what_a_compaction_wrote_is_stored_in_its_view_alone(tmp_path):
    story = Story("chat", tmp_path)
    details = [event.detail for _ in range(3) for event in story.compacted().turn.events if event.kind in REWRITES]
    events = json.loads(run("inspect", "--json", "--root", tmp_path)[1])["events"]
    assert [event["detail"] for event in events if event["kind"] in REWRITES] == details
    assert len(details) == 3 and all("<context_record>" in detail for detail in details)
    stored = open_store(Policy(), tmp_path, "default").database.rows("SELECT events FROM answers")
    assert "<context_record>" not in readable(stored)


def test_every_view_of_a_long_line_and_of_its_forks_is_read_back(backend, tmp_path):
    views, line = open_store(Policy(), tmp_path, "default").views, [Revision()]
    for number in range(2 * MOST_BASES + 4):  # each text comes again, on another base
        line.append(views.add("talk", f"{LOG}\ud800\n{number % 5}", line[-1]))
    forks = [views.add("talk", "the same fork", base) for base in line]
    assert all(views.get("talk", each.key) == each for each in (*line[1:], *forks))
    assert max(len(each.bases) for each in line) == MOST_BASES


@pytest.mark.parametrize(
    "damage", ["DELETE FROM entries", "UPDATE entries SET value = x'7b7d'", "UPDATE entries SET value = x'ff'"]
)
def test_a_view_is_not_read_from_a_damaged_base(tmp_path, damage):
    store = open_store(Policy(), tmp_path, "default")
    base = store.views.add("talk", LOG, Revision())
    view = store.views.add("talk", f"{LOG}and more", base)
    assert files_holding(tmp_path, "trouble\nand more")
    store.database.run(f"{damage} WHERE key = ?", f"view:{base.key}")
    assert store.views.get("talk", view.key) is None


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
