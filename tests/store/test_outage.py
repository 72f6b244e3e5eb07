"""The database or the bucket is down, cut off or silent. A relay in front of the real server makes it so."""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import contextkit
from contextkit import Context, Policy, StoreError
from contextkit.history.messages import digest_of
from contextkit.store import open_store
from tests.proxy.running import RunningProxy
from tests.store.agent import WINDOW, cited, request, result
from tests.support.provider import Provider, Say
from tests.support.relay import Relay
from tests.support.shared_store import new_shared_url
from tests.wrap.loops import Loop, log_text, notes_on, noting

RULE = "Never touch the billing tables."
NOTE = "The lease is renewed too late."
LARGE = "many words " * 5000


@pytest.fixture(autouse=True)
def eager_courier(monkeypatch):
    monkeypatch.setattr("contextkit.conversation.courier.RETRY_SECONDS", 0.05)


@pytest.fixture
def url():
    return new_shared_url()


@pytest.fixture
def relay(url):
    with Relay(url) as relay:
        yield relay


@pytest.fixture
def worker(tmp_path, url, relay):
    """`process` stands for another one, since each URL has connections of its own."""

    def make(name=None, *, process="one", timeout_seconds=60, **options):
        policy = shared(f"{relay.before(url)}&application_name={process}&timeout_seconds={timeout_seconds}")
        return Context("chat", root=tmp_path, window=WINDOW, policy=policy, conversation=name, **options)

    return make


def shared(url):
    return Policy(storage={"url": url})


def job(steps):
    """The task and its rule are no longer the newest thing that the user said."""
    asked = request("job", steps)
    asked["messages"][0]["content"] += f" {RULE}"
    if steps > 2:
        asked["messages"][5:5] = [{"role": "assistant", "content": "Go on?"}, {"role": "user", "content": "go on"}]
    return asked


def failed(turn):
    return "store_failed" in [event.kind for event in turn.events]


def eventually(check):
    deadline = time.monotonic() + 60
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def has(url, tmp_path, text):
    database = open_store(shared(url), tmp_path, "default").database
    return database.rows("SELECT 1 FROM artifacts WHERE digest = ?", digest_of(text))


def take_notes(prompt):
    return json.dumps({"findings": [{"quote": "Looking at part 0.", "text": NOTE}]})


@pytest.mark.parametrize(("fault", "name"), [("refuse", None), ("refuse", "job"), ("go_silent", "job")])
def test_a_running_conversation_loses_only_recall(worker, relay, url, tmp_path, fault, name):
    context = worker(name, summarizer=take_notes, timeout_seconds=60 if fault == "refuse" else 2)
    context.pin("Use UTC.")
    before = [context.assemble(job(step)) for step in (0, 1, 2, 4, 8, 11)][-1]
    assert NOTE in str(before.request) and not failed(before)

    getattr(relay, fault)()
    context.pin("Ask before deleting.")
    started = time.monotonic()
    during = [context.assemble(job(step)) for step in (12, 16, 22)] + [context.assemble(job(23), dry_run=True)]
    assert "Recall is unavailable" in context.call("recall", {"query": "part 1"})
    assert time.monotonic() - started < 5 * 2, "only the first call waits"
    for turn in during:
        assert failed(turn) and turn.tokens <= WINDOW
        assert all(text in str(turn.request) for text in ("why job job stalls", RULE, "Use UTC.", "before deleting"))
    assert all(NOTE in str(turn.request) for turn in during[:3])
    new = {digest_of(result("job", step))[:12] for step in range(11, 23)}
    assert not new & set().union(*(cited(turn.request) for turn in during))

    relay.restore()
    eventually(lambda: has(url, tmp_path, result("job", 21)))
    assert "--part 15" in eventually(lambda: context.call("recall", {"query": "inspect --part 15"}))
    after = worker(name, process="two").assemble(job(23))
    assert not failed(after) and all(text in str(after.request) for text in (RULE, NOTE, "before deleting"))
    assert all(context.read(id) for id in cited(after.request))


@pytest.mark.parametrize("process", ["one", "two"])
@pytest.mark.parametrize("name", [None, "job"])
def test_a_worker_that_starts_in_an_outage_goes_by_the_history(worker, relay, url, tmp_path, process, name):
    first = worker(name)
    first.pin("Use UTC.")
    for step in (0, 1, 2, 5):
        first.assemble(job(step))
    relay.refuse()
    context = worker(name, process=process)
    assert context.owns("recall")
    turn = context.assemble(job(14))
    assert failed(turn) and RULE in str(turn.request) and "--part 1" in str(turn.request) and not cited(turn.request)
    assert "Recall is unavailable" in context.call("recall", {"id": digest_of(result("job", 1))[:12]})
    with pytest.raises(StoreError):
        context.read(digest_of(result("job", 1))[:12])

    relay.restore()
    eventually(lambda: has(url, tmp_path, result("job", 13)))
    after = context.assemble(job(15))
    assert not failed(after) and "Use UTC." in str(after.request)
    assert len(open_store(shared(url), tmp_path, "default").log.conversations()) == 1


def test_a_pin_from_afar_arrives_when_the_store_does(worker, relay):
    server = worker("job")
    server.assemble(job(0))
    relay.refuse()
    worker("job", process="two").pin("Use UTC.")
    relay.restore()
    eventually(lambda: "Use UTC." in str(server.assemble(job(1), dry_run=True).request))


def test_catching_up_does_not_undo_an_erasure(worker, relay, url, tmp_path):
    worker("job").assemble(job(1))
    relay.refuse()
    context = worker("job")
    context.assemble(job(3))
    context.pin("The customer's name is Zebra.")
    assert contextkit.erase("job", root=tmp_path, policy=shared(url))
    worker("witness").assemble(request("witness", 2))
    relay.restore()
    eventually(lambda: has(url, tmp_path, result("witness", 1)))
    assert "Zebra" not in str(eventually(lambda: context.assemble(job(0), dry_run=True)).request)
    assert not has(url, tmp_path, result("job", 1))


@pytest.fixture
def late(monkeypatch):
    """The catching up that workers have asked for, which the test runs in an order of its own."""
    deliveries = []
    monkeypatch.setattr("contextkit.conversation.binding.keep_trying", deliveries.append)
    return deliveries


def with_random_ids(asked):
    """As long as a vendor's, which tell one unnamed conversation from another."""
    return json.loads(json.dumps(asked).replace('"call_', '"call_Zq3vX81mWkTb7RfYc0Ld'))


@pytest.mark.parametrize("first_back", ["earlier", "later", "next turn"])
@pytest.mark.parametrize("name", [None, "job"])
def test_two_workers_served_it_in_an_outage(worker, relay, url, tmp_path, late, name, first_back):
    earlier, later = worker(name), worker(name)
    for step in (0, 1, 2):
        earlier.assemble(with_random_ids(job(step)))
    relay.refuse()
    for context, step, who in [(earlier, 3, "earlier"), (later, 4, "later")]:
        context.assemble(with_random_ids(job(step)))
        context.pin(f"The {who} worker was here.")
        context.pin(f"Follow the {who} plan.", name="plan")
    relay.restore()
    if first_back == "next turn":
        worker(name).assemble(with_random_ids(job(5)))
    for deliver in late if first_back == "earlier" else reversed(late):
        deliver()
    assert has(url, tmp_path, result("job", 3))
    for context in (worker(name), earlier):
        sent = str(context.assemble(with_random_ids(job(6))).request)
        assert all(text in sent for text in ("earlier worker", "later worker", "later plan"))
        assert "earlier plan" not in sent
    assert len(open_store(shared(url), tmp_path, "default").log.conversations()) == 1


@pytest.mark.parametrize("since", ["Refunds are paused.", ""])
def test_a_late_pin_gives_way_to_a_newer_one_that_changed_nothing(worker, relay, late, since):
    cut_off = worker("job")
    cut_off.pin(since, name="refunds")
    cut_off.assemble(job(0))
    relay.refuse()
    cut_off.pin("Refund everyone.", name="refunds")
    relay.restore()
    worker("job").pin(since, name="refunds")
    assert "Refund everyone." not in str(cut_off.assemble(job(1)).request)


def test_a_pin_from_afar_is_no_later_turn(worker, relay, late):
    worker("job").assemble(job(0))
    relay.refuse()
    worker("job").assemble(job(2))
    relay.restore()
    worker("job").pin("Use UTC.")
    late[0]()
    assert "--part 1" in worker("job").call("recall", {"query": "inspect --part 1"})


@pytest.mark.parametrize("is_serving", [False, True])
def test_a_late_pin_does_not_outlive_an_erasure(worker, relay, url, tmp_path, late, is_serving):
    server = worker("job")
    server.assemble(job(0))
    relay.refuse()
    (server if is_serving else worker("job")).pin("The customer's name is Zebra.")
    assert contextkit.erase("job", root=tmp_path, policy=shared(url))
    relay.restore()
    late[0]()
    assert not open_store(shared(url), tmp_path, "default").database.rows("SELECT 1 FROM marks")


@pytest.mark.parametrize("process", ["one", "two"])
def test_a_recall_just_after_an_outage_gives_ids_that_can_be_read(worker, relay, late, process):
    context = worker()
    context.assemble(job(0))
    relay.refuse()
    context = context if process == "one" else worker(process=process)
    context.assemble(job(9))
    relay.restore()
    ids = cited({"messages": context.call("recall", {"query": "inspect --part 3"})})
    assert ids and all(map(context.read, ids))


@pytest.mark.parametrize("process", ["one", "two"])
def test_the_model_is_told_what_was_not_saved_and_not_where(url, relay, tmp_path, late, process):
    def worker(process):
        storage = {"url": f"{relay.before(url)}&application_name={process}"}
        policy = Policy(storage=storage, agent_tools=["remember", "retract"])
        return Context("chat", root=tmp_path, policy=policy, conversation="job")

    worker("one").assemble(job(1))
    relay.refuse()
    context = worker(process)
    context.assemble(job(2))
    for name, arguments in [
        ("remember", {"text": "The customer prefers email to calls."}),
        ("retract", {"id": digest_of(result("job", 0))[:12], "reason": "stale"}),
    ]:
        reply = context.call(name, arguments)
        assert "was not saved" in reply and "127.0.0.1" not in reply


ENDS_BEFORE_THE_NEXT_TRY = """
import sys
from contextkit import Context, Policy
from contextkit.conversation import courier
from tests.support.relay import Relay

courier.RETRY_SECONDS = 600
relay = Relay(sys.argv[1])
relay.refuse()
policy = Policy(storage={"url": relay.before(sys.argv[1]) + "&timeout_seconds=60"})
Context("chat", root=sys.argv[2], policy=policy, conversation="job").pin("Use UTC.")
courier.EXIT_SECONDS = 60
relay.restore()
"""


def test_a_process_that_ends_tries_once_more(worker, url, tmp_path):
    command = [sys.executable, "-c", ENDS_BEFORE_THE_NEXT_TRY, url, tmp_path]
    subprocess.run(command, check=True, timeout=120, cwd=Path(__file__).parents[2])
    assert "Use UTC." in str(worker("job").assemble(job(0)).request)


def test_cut_connections_are_replaced_unnoticed(worker, relay):
    context = worker()
    for step in range(3):
        assert not failed(context.assemble(job(step)))
        relay.cut()
    assert "--part 1" in context.call("recall", {"query": "inspect --part 1"})


def test_a_crowd_of_first_turns_shares_eight_connections(worker, relay):
    threads = 128
    together = threading.Barrier(threads)

    def first_turn(number):
        context = worker()
        together.wait()
        return context.assemble(request(f"job {number}", 0))

    with ThreadPoolExecutor(threads) as pool:
        assert not any(map(failed, pool.map(first_turn, range(threads))))
    assert relay.connections <= 8


def test_a_stalled_bucket_holds_up_only_the_turns_that_need_it(url, tmp_path, monkeypatch):
    def with_large(name):
        asked = request(name, 1)
        asked["messages"][-1]["content"] = f"{name} {LARGE}"
        return Context("chat", root=tmp_path, window=WINDOW, policy=policy).assemble(asked)

    label = uuid.uuid4().hex
    with Relay(os.environ["AWS_ENDPOINT"]) as bucket, ThreadPoolExecutor(8) as pool:
        monkeypatch.setenv("AWS_ENDPOINT", bucket.before(os.environ["AWS_ENDPOINT"]))
        policy = shared(f"{url}&application_name={label}&timeout_seconds=60")
        small, watcher = Context("chat", root=tmp_path, policy=policy), open_store(shared(url), tmp_path, "default")
        small.assemble(request("small", 0))
        bucket.go_silent()
        large = [pool.submit(with_large, f"large {number}") for number in range(8)]
        eventually(lambda: bucket.connections >= 8)
        sql = "SELECT state FROM pg_stat_activity WHERE application_name = ?"
        assert set(watcher.database.rows(sql, label)) == {("idle",)}
        assert not failed(small.assemble(request("small", 1)))
        assert not any(each.done() for each in large)
        bucket.refuse()
        for turn in (each.result() for each in large):
            assert failed(turn) and turn.tokens <= WINDOW and not cited(turn.request)
        bucket.restore()
        eventually(lambda: all(has(url, tmp_path, f"large {number} {LARGE}") for number in range(8)))


def test_only_one_call_waits_for_a_silent_bucket(monkeypatch, url):
    from contextkit.store.bucket import Bucket  # which needs the postgres extra

    with Relay(os.environ["AWS_ENDPOINT"]) as relay:
        monkeypatch.setenv("AWS_ENDPOINT", relay.before(os.environ["AWS_ENDPOINT"]))
        bucket = Bucket(url.partition("artifacts=")[2], timeout_seconds=0.3)
        relay.go_silent()
        with pytest.raises(StoreError) as first:
            bucket.write("key", b"data")
        with pytest.raises(StoreError) as second:
            bucket.write("key", b"data")
        assert first.value.__cause__ and not second.value.__cause__, "the second never reached the S3 client"


@pytest.mark.parametrize("door", ["wrap", "proxy"])
def test_a_wrapped_loop_goes_on_and_its_model_is_told(url, relay, tmp_path, monkeypatch, door):
    script = [Say(f"Reading {number}.", [("read", {"path": f"log{number}"})]) for number in range(12)]
    lookup = Say("", [("recall", {"query": "password hint of log0"})])
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", f"{relay.before(url)}&timeout_seconds=60")
    with ExitStack() as stack:
        answers = [*script[:1], "Go on?", *script[1:7], "Half.", lookup, *script[7:], lookup, "Done.", lookup, "Found."]
        provider = stack.enter_context(Provider(noting(lambda _: answers.pop(0), notes_on), window=8000))
        if door == "wrap":
            client = contextkit.wrap(provider.client("anthropic"), root=tmp_path, window=8000)
        else:
            client = stack.enter_context(RunningProxy(provider.url, tmp_path, "--window", "8000")).client("anthropic")
        loop = Loop(client, "anthropic", prompt=f"Read the logs. {RULE}")
        for words in ("go on", "go on"):
            loop.run()
            loop.say(words)
        relay.refuse()
        healthy = len(provider.requests)
        assert loop.run().text.endswith("Done.")
        during = provider.requests[healthy:]
        assert all("Noted everything" in seen.text for seen in during)
        assert all(RULE in seen.text for seen in during) and "Recall is unavailable" in during[1].results[0]

        relay.restore()
        eventually(lambda: has(url, tmp_path, log_text("log11")))
        loop.say("What was the hint?")
        assert loop.run().text.endswith("Found.") and "marmalade" in provider.requests[-1].results[0]
        assert not provider.rejected
    assert len(open_store(shared(url), tmp_path, "default").database.rows("SELECT 1 FROM conversations")) == 1


@pytest.mark.parametrize("value", ["0", "-1", "soon", "nan", "inf", ""])
def test_a_bad_timeout_is_named(tmp_path, value):
    with pytest.raises(StoreError, match="timeout_seconds"):
        open_store(shared(f"{new_shared_url()}&timeout_seconds={value}"), tmp_path, "default")
