import socket

import pytest

from contextkit import Context
from contextkit.errors import GoneError, PolicyError, StoreError
from contextkit.history.messages import Block, Media
from contextkit.history.records import Mark, Node, TurnRecord
from contextkit.policy import Policy
from contextkit.store import open_store
from tests.store.agent import WINDOW, cited, request
from tests.support.command import run
from tests.support.shared_store import new_shared_url

ITEM = Block("a stubbed result", len)


def shared(url):
    return Policy(storage={"url": url}, external_stores={"database": {"default": "postgres"}})


@pytest.mark.parametrize("bucket", [True, False])
def test_one_url_moves_everything_off_the_local_disk(tmp_path, bucket):
    url = new_shared_url(bucket=bucket)
    open_store(shared(url), tmp_path, "default").put("c", [ITEM], as_files=True)
    other_worker = open_store(shared(f"{url}&application_name=other"), tmp_path, "default")
    assert other_worker.read(ITEM.id).content == ITEM.text
    assert list(tmp_path.iterdir()) == []


def test_postgres_as_the_default_never_falls_back_to_a_local_store(tmp_path):
    with pytest.raises(PolicyError, match="CONTEXTKIT_STORAGE_URL"):
        open_store(shared(None), tmp_path, "default")
    assert list(tmp_path.iterdir()) == []


def test_workers_must_agree_on_the_bucket(tmp_path):
    url = new_shared_url()
    open_store(shared(url), tmp_path, "default")
    for other in (f"{url}-other", url.partition("&artifacts")[0]):
        with pytest.raises(StoreError, match="Give artifacts=s3://"):
            open_store(shared(other), tmp_path, "default")


def test_a_failed_upload_leaves_no_row(tmp_path):
    with socket.socket() as unused, pytest.MonkeyPatch.context() as patch:
        unused.bind(("127.0.0.1", 0))
        patch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{unused.getsockname()[1]}")
        store = open_store(shared(new_shared_url()), tmp_path, "default")
        with pytest.raises(StoreError, match="Check the bucket"):
            store.put("c", [ITEM, Block("large " * 10_000, len)])
    assert store.database.rows("SELECT * FROM artifacts") == []


def test_a_dropped_connection_is_replaced(tmp_path):
    url = new_shared_url()
    store = open_store(shared(f"{url}&application_name=dropped"), tmp_path, "default")
    store.put("c", [ITEM])
    sql = "SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity WHERE application_name = 'dropped'"
    assert open_store(shared(url), tmp_path, "default").database.rows(sql)
    assert store.read(ITEM.id).content == ITEM.text


@pytest.mark.parametrize(
    "url", ["postgresql://me:hunter2@127.0.0.1:{}/db", "postgresql://me:hunter2%zz@127.0.0.1:{}/db"]
)
def test_errors_do_not_show_the_password(tmp_path, url):
    pytest.importorskip("psycopg")
    with socket.socket() as unused, pytest.raises(StoreError, match="postgresql://") as caught:
        unused.bind(("127.0.0.1", 0))
        open_store(shared(url.format(unused.getsockname()[1])), tmp_path, "default")
    assert "hunter2" not in str(caught.value)


def test_a_newer_shared_format_is_refused(tmp_path):
    url = new_shared_url()
    open_store(shared(url), tmp_path, "default").database.run("INSERT INTO format VALUES (99)")
    with pytest.raises(StoreError, match="format 99"):
        open_store(shared(f"{url}&application_name=older"), tmp_path, "default")


def test_copy_carries_everything_and_can_be_repeated(tmp_path):
    url, local = new_shared_url(), open_store(Policy(), tmp_path, "Team A")
    blocks, image, gone = (
        [Block(f"text {i}", len) for i in range(600)],
        Media("image/png", b"\x89PNG", 1),
        Block("x", len),
    )
    nodes = [Node(f"n{i}", f"n{i - 1}", i, "message") for i in range(600)]
    local.put("c", [*blocks, image])
    local.put("c", [ITEM], as_files=True)
    local.bury(gone.digest, "retracted")
    local.save("c", "key", "value")
    local.log.touch("c", "name", "chat", "n599", 5.0)
    local.log.add_nodes("c", nodes)
    local.log.add_aliases("c", {"alias": "n1"})
    for node in ("n9", "n1"):
        local.log.record("c", TurnRecord(node, "setup", "view", 1.0, 10))
        local.log.add_mark("c", Mark(node, 1, "pin", "name", "text"))

    for new in (602, 0):
        code, output = run("copy", "--root", tmp_path, "--to", url)
        assert code == 0 and f"1 conversation(s) and {new} artifact(s)" in output

    def contents(store):
        log, digests = store.log, [item.digest for item in (*blocks, image, ITEM)]
        rows = [
            log.conversations(),
            log.ancestry("n599"),
            log.aliases(["alias"]),
            log.answers(f"n{n}" for n in range(600)),
            log.marks("c"),
        ]
        return [*rows, store.read_many(digests), store.load("c", "key")]

    copy = open_store(shared(url), tmp_path, "Team A")
    assert contents(copy) == contents(local) and all(contents(copy))
    assert len(copy.blobs.keys()) == 1
    with pytest.raises(GoneError, match="retracted"):
        copy.read(gone.id)


def test_copy_reports_what_is_damaged(tmp_path):
    url = new_shared_url()
    large = Block("large " * 10_000, len)
    open_store(Policy(), tmp_path, "default").put("c", [large])
    next(tmp_path.rglob("*.txt")).write_text("damaged")
    code, output = run("copy", "--root", tmp_path, "--to", url)
    assert code == 1 and large.id in output


def test_after_a_copy_the_conversation_and_its_memory_go_on_elsewhere(tmp_path):
    url, elsewhere = new_shared_url(), tmp_path / "elsewhere"
    elsewhere.mkdir()
    local = Context("chat", root=tmp_path, window=WINDOW, policy=Policy(agent_tools=["remember"]))
    turns = [local.assemble(request("job", step)) for step in range(1, 8)]
    local.call("remember", {"text": "The staging database listens on port 7311."})
    assert run("copy", "--root", tmp_path, "--to", url)[0] == 0
    worker = Context("chat", root=elsewhere, window=WINDOW, policy=shared(url))
    assert cited(worker.assemble(request("job", 7)).request) >= cited(turns[-1].request) != set()
    assert "7311" in worker.call("recall", {"query": "staging database port"})
    assert "--part 1" in worker.call("recall", {"query": "inspect part 1"})
    assert list(elsewhere.iterdir()) == []
