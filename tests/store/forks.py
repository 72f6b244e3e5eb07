"""Forks at awkward moments. Each child must take turns of its own, and the parent must go on unharmed.

    python -m tests.store.forks FOLDER SCENE...

It is a program of its own because forking under pytest is unsafe.
"""

import asyncio
import faulthandler
import itertools
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from contextkit import Context, Policy
from tests.store.agent import WINDOW, cited, request

HANG_SECONDS = 60
STEPS_TO_COMPACT = 9


def in_child(work):
    if not (child := os.fork()):
        try:
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def checked(context, turn):
    assert not [event for event in turn.events if event.kind == "store_failed"], turn.events
    assert all(context.read(id) for id in cited(turn.request))
    return turn


def take_turn(context, run, steps=STEPS_TO_COMPACT):
    return checked(context, context.assemble(request(run, steps)))


def after_async_turns(new_context):
    asked = []

    async def summarizer(prompt):
        asked.append(os.getpid())
        return "{}"

    def both_ways(run):
        context = new_context(summarizer=summarizer)
        checked(context, asyncio.run(context.assemble_async(request(f"{run} async", STEPS_TO_COMPACT))))
        asked.clear()
        take_turn(context, run)
        assert os.getpid() in asked

    both_ways("parent")
    in_child(partial(both_ways, "child"))


def beside_turns(new_context, forks=8):
    """The first forks meet the threads' first imports."""
    contexts, stop = [new_context(policy=Policy(agent_tools=["remember"])) for _ in range(3)], threading.Event()

    def busy(number):
        for turn in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            take_turn(contexts[number], f"{number}.{turn // 12}", turn % 12 + 1)
            contexts[number].call("remember", {"text": f"Job {number} stalls on shard {turn % 3}."})

    def inherit(number):
        context = contexts[number % len(contexts)]
        take_turn(context, f"child {number}")
        assert "Error" not in context.call("remember", {"text": f"Child {number} was here."})
        assert "retry" in context.call("recall", {"query": "socket retry"})

    with ThreadPoolExecutor() as threads:
        running = [threads.submit(busy, number) for number in range(len(contexts))]
        try:
            for number in range(forks):
                in_child(partial(inherit, number))
        finally:
            stop.set()
        for each in running:
            each.result()


def while_a_model_writes(new_context, background=False):
    parent, is_asked, may_answer = os.getpid(), threading.Event(), threading.Event()

    def summarizer(prompt):
        if os.getpid() == parent:
            is_asked.set()
            may_answer.wait()
        return "{}"

    policy = Policy(compaction={"summarizer": {"background": background, "timeout_seconds": 600}})
    context = new_context(summarizer=summarizer, policy=policy)

    def work(run):
        for steps in range(1, STEPS_TO_COMPACT + 1):
            take_turn(context, run, steps)

    with ThreadPoolExecutor() as threads:
        running = threads.submit(work, "job")
        try:
            assert is_asked.wait(HANG_SECONDS)
            in_child(partial(work, "job"))
        finally:
            may_answer.set()
        running.result()


def within_a_hook(new_context):
    forked = []
    context = new_context(before_rewrite=lambda _: forked.append(in_child(lambda: take_turn(new_context(), "child"))))
    take_turn(context, "parent")
    assert forked


def before_the_first_turn(new_context):
    context = new_context()
    context.pin("House rules.")

    def serve(customer):
        context.pin(f"The customer is {customer}.")
        sent = str(take_turn(context, "alike", 1).request)
        assert "House rules." in sent and sent.count("The customer is") == 1

    for customer in ("Ann", "Bob"):
        in_child(partial(serve, customer))


def around_a_bucket(new_context):
    def keep(name):
        asked = request(name, 1)
        asked["messages"][-1]["content"] = f"{name} " + "many words " * 10_000
        context = new_context()
        return context, context.assemble(asked)

    def is_told_why_not():
        (failure,) = [event for event in keep("late child")[1].events if event.kind == "store_failed"]
        assert "Fork workers before the first turn" in failure.detail

    take_turn(new_context(), "small", 1)
    in_child(lambda: checked(*keep("early child")))
    assert cited(checked(*keep("parent")).request)
    in_child(is_told_why_not)
    checked(*keep("parent again"))


def while_a_model_writes_ahead(new_context):
    while_a_model_writes(new_context, background=True)


if __name__ == "__main__":
    for scene in sys.argv[2:]:
        globals()[scene](partial(Context, "chat", root=os.path.join(sys.argv[1], scene), window=WINDOW))
