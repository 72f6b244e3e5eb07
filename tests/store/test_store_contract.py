"""What every back end promises."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import pytest

from contextkit.errors import GoneError, StoreError, UnknownIdError
from contextkit.history.messages import Block, Media, digest_of
from contextkit.history.records import Mark, Node, TurnRecord
from contextkit.policy import Policy
from contextkit.store import ConflictError, CorruptError, memory_store, open_store
from contextkit.store.search import PAGE_ROWS, ChunkTable, NewChunk

ODD = "NUL \0, lone \ud83d, 한글 🙂, '; DROP TABLE nodes; -- ? %s\r\n"


def block(text):
    return Block(text, len)


def chain(length):
    return [Node(digest_of(f"{i}"), digest_of(f"{i - 1}"), i, f"message {i}") for i in range(length)]


@pytest.mark.parametrize("as_files", [False, True])
def test_any_content_comes_back_exactly(store, as_files):
    texts = [block(""), block(ODD), block(ODD * 5000)]
    media = [Media("image/png", bytes(range(256)), 1), Media("text/plain", b"\xff not UTF-8", 1)]
    for _ in range(2):
        store.put("c", [*texts, *media, *texts], as_files=as_files)
    assert [store.read(item.digest[:10]).content for item in texts] == [item.text for item in texts]
    assert [(each.content, each.media_type) for each in (store.read(item.id.upper()) for item in media)] == [
        (item.data, item.media_type) for item in media
    ]


@pytest.mark.parametrize("id", ["", "abc", "0" * 10, "0" * 65, "../../contextkit.db", "%%%%%%%%%%", ODD])
def test_a_wrong_id_is_a_lookup_error_and_not_a_tombstone(store, id):
    store.put("c", [block("text")])
    with pytest.raises(LookupError) as caught:
        store.read(id)
    assert type(caught.value) is UnknownIdError


def test_an_ambiguous_prefix_asks_for_more_digits(store):
    store.bury("a" * 63 + "0", "one")
    store.bury("a" * 63 + "1", "two")
    with pytest.raises(UnknownIdError, match="more digits"):
        store.read("a" * 10)


@pytest.mark.parametrize("other", ["Default", "../default", "", ODD])
def test_namespaces_share_nothing(store, tmp_path, other):
    secret, (node,) = block("mine"), chain(1)
    store.put("c", [secret], as_files=True)
    store.save("c", "key", "value")
    store.log.touch("c", None, "chat", node.id, 1.0)
    store.log.add_nodes("c", [node])
    store.log.add_aliases("c", {"alias": node.id})
    store.log.record("c", TurnRecord(node.id, "setup", "view", 1.0, 1))
    store.log.add_mark("c", Mark(node.id, 0, "pin", "name", "text"))
    stranger = open_store(Policy(), tmp_path, other)
    log = stranger.log
    seen = [stranger.read_many([secret.digest]), stranger.load("c", "key"), log.conversations(), log.marks("c")]
    seen += [log.known_nodes([node.id]), log.ancestry(node.id), log.aliases(["alias"]), log.answers([node.id])]
    assert not any(seen)
    stranger.put("c", [secret], as_files=True)
    stranger.bury(secret.digest, "not yours")
    assert store.read(secret.id).content == "mine"


def test_a_buried_item_gives_its_reason_and_is_not_resurrected(store):
    item = block("poison")
    store.put("c", [item], as_files=True)
    store.bury(item.digest, "retracted as false")
    store.put("c", [item], as_files=True)
    store.repair(item)
    with pytest.raises(GoneError, match="retracted as false"):
        store.read(item.id)
    assert store.blobs.keys() == []
    assert store.read_many([item.digest]) == {}


@pytest.mark.parametrize("mend", ["repair", "put"])
@pytest.mark.parametrize("damage", ["changed", "deleted"])
def test_damage_is_noticed_and_mended(store, damage, mend):
    item = block("original" * 5000)
    store.put("c", [item], as_files=True)
    (key,) = store.blobs.keys()
    store.blobs.write(key, b"tampered") if damage == "changed" else store.blobs.delete(key)
    with pytest.raises(CorruptError) as caught:
        store.read(item.id)
    assert caught.value.digest == item.digest
    assert store.read_many([item.digest]) == {}
    store.repair(item) if mend == "repair" else store.put("c", [item], as_files=True)
    assert store.read(item.id).content == item.text


@pytest.mark.parametrize("backend", ["local"])
def test_a_small_texts_file_is_mended_from_its_row(store):
    item = block("original")
    store.put("c", [item], as_files=True)
    (key,) = store.blobs.keys()
    store.blobs.write(key, b"")
    assert store.read(item.id).content == "original"
    assert store.blobs.read(key) == b"original"


def test_a_failed_transaction_leaves_nothing(store):
    item = block("text")
    with pytest.raises(ZeroDivisionError), store.transaction():
        with store.transaction(durable=True):
            store.put("c", [item])
        store.save("c", "key", "value")
        raise ZeroDivisionError
    assert (store.read_many([item.digest]), store.load("c", "key")) == ({}, None)


def test_a_swallowed_failure_cannot_commit_half_a_transaction(store):
    with pytest.raises(StoreError), store.transaction():
        store.save("c", "first", "value")
        with suppress(StoreError):  # Rolls back by itself, as a full disk does.
            store.database.run("INSERT OR ROLLBACK INTO format VALUES (1)")
        store.save("c", "second", "value")
    assert store.load_prefix("c", "") == {}


def test_thousands_of_nodes_and_a_fork(store):
    nodes = chain(3000)
    fork = Node("f" * 64, nodes[9].id, 10, "edited")
    store.log.add_nodes("c", nodes)
    store.log.add_nodes("c", [*nodes[:10], fork])
    assert store.log.ancestry(nodes[-1].id) == nodes
    assert store.log.ancestry(fork.id) == [*nodes[:10], fork]
    assert store.log.known_nodes(node.id for node in chain(40_000)) == {node.id for node in nodes}
    assert store.log.known_nodes([]) == set()


def test_the_first_writer_wins(store):
    answers = [TurnRecord("node", "setup", f"view {i} {ODD}", 1.5, 10, ODD) for i in range(8)]

    def recorded(answer):
        with suppress(ConflictError):
            store.log.record("c", answer)
            return answer

    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, pool.map(recorded, answers))
    later = recorded(TurnRecord("earlier node", "setup", "view", 1.5, 10))
    store.log.report("node", "setup", 12)
    expected = [replace(winner, reported=12), later]
    assert store.log.answers(["earlier node", "node"]) == expected
    store.log.add_aliases("c", {"key": "first"})
    store.log.add_aliases("c", {"key": "second", "other": "third"})
    assert store.log.aliases(["key", "other", "none"]) == {"key": "first", "other": "third"}


def test_conversations_are_newest_first_and_marks_keep_their_order(store):
    store.log.touch("a", ODD, "chat", "n1", 1.0)
    store.log.touch("b", None, "chat", "n2", 2.0)
    store.log.touch("a", ODD, "chat", "n3", 1798202804.123456)
    rows = [(row.id, row.name, row.head, row.started, row.at) for row in store.log.conversations()]
    assert rows == [("a", ODD, "n3", 1.0, 1798202804.123456), ("b", None, "n2", 2.0, 2.0)]
    assert store.log.conversation("c") is None
    marks = [Mark(node, 1, "pin", ODD, ODD) for node in "zaza"]
    for mark in marks:
        store.log.add_mark("a", mark)
    assert store.log.marks("a") == marks


def test_values_keep_their_first_writer_unless_replaced(store):
    for key in ("view:1", f"view:{ODD}", "view;", "view", "view_"):
        store.save("c", key, key)
    store.save("c", "view:1", "ignored")
    store.save("c", "view", "new", replace=True)
    store.delete("c", "view_")
    assert store.load_prefix("c", "view:") == {"view:1": "view:1", f"view:{ODD}": f"view:{ODD}"}
    assert store.load_many("c", ["view", "view_"]) == {"view": "new"}
    assert store.load("", "view") is None


def test_swap_loses_no_update(store):
    def increment(_):
        while not store.swap("", "count", old := store.load("", "count"), str(int(old or 0) + 1)):
            pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(40)))
    assert store.load("", "count") == "40"


def test_a_store_in_memory_keeps_everything_to_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store, item = memory_store("default"), block("large " * 20_000)
    with store.transaction(durable=True):
        store.put("c", [item], as_files=True)
    assert store.read(item.id).content == item.text
    assert memory_store("default").read_many([item.digest]) == {}
    assert list(tmp_path.iterdir()) == []


def test_the_chunks_of_long_texts_come_back_whole_and_in_order(store):
    table = ChunkTable(store.database, store.namespace, "c", recipe=1)
    lengths = {block("one").digest: PAGE_ROWS + 3, block("two").digest: 5}
    table.add([NewChunk(digest, at, at + 1, 1, 0, "a") for digest, length in lengths.items() for at in range(length)])
    rows = table.of_texts(list(lengths))
    by_text = {digest: [row.start for row in own] for digest, own in groupby(rows, lambda row: row.digest)}
    assert by_text == {digest: list(range(length)) for digest, length in lengths.items()}
