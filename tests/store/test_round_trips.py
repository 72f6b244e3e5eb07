"""How often a worker waits for PostgreSQL, counted on the wire."""

import pytest

from contextkit import Context, Policy
from contextkit.history.messages import digest_of
from tests.store.agent import request
from tests.support.relay import PostgresRelay
from tests.support.shared_store import new_shared_url


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    url, root = new_shared_url(), tmp_path_factory.mktemp("fleet")
    with PostgresRelay(url) as relay:

        def worker(name, **settings):
            policy = Policy(storage={"url": relay.before(url)}, **settings)
            return Context("chat", root=root, window=16_000, policy=policy, conversation=name)

        def trips(action, *arguments):
            before = relay.round_trips
            return action(*arguments), relay.round_trips - before

        worker("first").assemble(request("first", 0))
        yield worker, trips


@pytest.mark.parametrize("name", [None, "job"])
def test_turns_and_recall(fleet, name):
    worker, trips = fleet
    context, run = worker(name), f"job {name}"
    context.assemble(request(run, 0))
    context.assemble(request(run, 1))
    turns = [trips(context.assemble, request(run, step)) for step in range(2, 26)]
    assert "compacted" in {event.kind for turn, _ in turns for event in turn.events}
    assert {count for turn, count in turns if not turn.events} == {2}
    assert max(count for _, count in turns) <= 3
    assert trips(turns[-1][0].observe, {"usage": {"prompt_tokens": turns[-1][0].tokens}})[1] == 1

    fresh = worker(name)
    turn, count = trips(fresh.assemble, request(run, 26))
    assert count <= 6 and turn.request == context.assemble(request(run, 26)).request
    for asker, arguments in [
        (context, {"query": "Which part did we inspekt when the replica's lease timed out?"}),
        (fresh, {"query": "inspect --part 3"}),
        (fresh, {"pattern": "part [0-9]"}),
        (fresh, {}),
    ]:
        reply, count = trips(asker.call, "recall", arguments)
        assert count <= 6 and "part" in reply
    reply, count = trips(fresh.call, "recall", {"id": reply.split("id ")[-1][:12]})
    assert count <= 6 and "Nothing is stored" not in reply


def test_a_chat_turn_that_also_searches_the_memory(fleet):
    worker, trips = fleet
    context, messages, counts = worker("chat"), [], []
    for number in range(4):
        messages.append({"role": "user", "content": f"Where is order {number}?"})
        counts.append(trips(context.assemble, {"model": "gpt-4o", "messages": messages})[1])
        messages.append({"role": "assistant", "content": "On its way."})
    assert counts[1:] == [2, 2, 2]


def test_first_sight_of_500_steps_and_its_first_recall(fleet):
    worker, trips = fleet
    context, asked = worker(None), request("long", 500)
    for message in asked["messages"][2::2]:
        message["content"] = message["content"][:300]
    turn, count = trips(context.assemble, asked)
    assert count <= 10 and "compacted" in [event.kind for event in turn.events]
    reply, count = trips(context.call, "recall", {"query": "What did we inspekt in part 250?"})
    assert count <= 6 and "part 250" in reply


def test_many_secrets_cost_no_more_than_one(fleet):
    worker, trips = fleet
    context, asked = (
        worker("secrets", redaction={"enabled": True, "scanner": False, "patterns": ["part [0-9]+"]}),
        request("secrets", 30),
    )
    for message in asked["messages"][2::2]:
        message["content"] = message["content"][:100]
    assert trips(context.assemble, asked)[1] <= 10
    with pytest.raises(LookupError, match="redacted"):
        context.read(digest_of("Looking at part 29."))
