"""Behind the real PgBouncer in transaction mode, which hands each transaction to any of two server connections."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import contextkit
from contextkit import Context
from contextkit.history.messages import digest_of
from tests.store.agent import WINDOW, cited, request
from tests.support.command import run


@pytest.fixture
def pooled(monkeypatch):
    if not (pooler := os.environ.get("CONTEXTKIT_TEST_PGBOUNCER")):
        pytest.skip("needs PgBouncer: run `source .ci/services.sh` first")
    import psycopg

    name = f"test_{uuid.uuid4().hex}"  # a database, since PgBouncer refuses a search path among the options
    with psycopg.connect(os.environ["CONTEXTKIT_TEST_POSTGRES"], autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    url = f"{pooler.rpartition('/')[0]}/{name}?timeout_seconds=60&artifacts={os.environ['CONTEXTKIT_TEST_S3']}/{name}"
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", url)


def test_workers_migrate_take_turns_recall_clean_up_and_erase(pooled, tmp_path):
    def worker(name):
        return Context("chat", root=tmp_path, window=WINDOW, conversation=name)

    def play(name):
        worker(name).pin(f"The rule of {name}.")
        turns = [worker(name).assemble(request(name, step)) for step in (1, 2, 5, 9)]
        assert "store_failed" not in [event.kind for turn in turns for event in turn.events]
        assert f"The rule of {name}." in str(turns[-1].request)
        assert "--part 1" in worker(name).call("recall", {"query": "inspect --part 1"})
        return cited(turns[-1].request)

    with ThreadPoolExecutor(6) as pool:
        ids = set().union(*pool.map(play, [f"job{number}" for number in range(4)]))
    assert run("gc", "--root", tmp_path, "--max-age-days", 1)[0] == 0
    assert ids and all(digest_of(worker("reader").read(id)).startswith(id) for id in ids)
    assert contextkit.erase("job0", root=tmp_path)
    assert "--part 1" not in worker("job0").call("recall", {"query": "inspect part 1"})
