"""Conversations that open alike share no steering."""

import json
import os
import random
import re
import sqlite3
from contextlib import closing

import httpx2
import openai
import pytest

import contextkit
from contextkit import Context
from contextkit.conversation.branch import link
from contextkit.conversation.history import root_of
from contextkit.conversation.identity import Identity
from contextkit.wire.values import fingerprint
from tests.context.guarantees import id_of
from tests.support.command import run

SEEDS = range(int(os.environ.get("CONTEXTKIT_EXAMPLES", 4)))
PRICES = "The price list says that a blue kettle costs 41 pounds."
CALL = {"id": "call_0", "type": "function", "function": {"name": "prices", "arguments": "{}"}}


def user(text):
    return {"role": "user", "content": text}


def model(text):
    return {"role": "assistant", "content": text}


SHARED = [
    *(user("Hi"), model("Hello."), user("What do kettles cost?")),
    *(
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "call_0", "content": PRICES},
    ),
    *(model("41 pounds."), user("Thanks.")),
]


def request(history, system="Help."):
    return {"model": "gpt-5", "messages": [{"role": "system", "content": system}, *history]}


def completion(message):
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {"id": "r", "object": "chat.completion", "created": 0, "model": "gpt-5", "choices": [choice]}


def pins_in(sent):
    return set(re.findall(r"<pinned>\\n(.*?)\\n", json.dumps(sent)))


class Workers:
    """Wrapped clients on one store. Their model gives the reply that the caller has chosen."""

    def __init__(self, root):
        http = httpx2.Client(transport=httpx2.MockTransport(self._answer))
        client = openai.OpenAI(api_key="none", http_client=http)
        self.clients = [contextkit.wrap(client, root=root, window=8000) for _ in range(2)]

    def _answer(self, sent):
        self.sent = json.loads(sent.content)
        return httpx2.Response(200, json=completion(self.reply) | {"id": os.urandom(8).hex()})

    def ask(self, asked, reply, worker=0):
        self.reply = reply
        return contextkit.context_of(self.clients[worker].chat.completions.create(**asked)), self.sent


class Customer:
    """Says the start of SHARED, at once or turn by turn, and then things of its own."""

    def __init__(self, name, chance):
        self.name, self.system = name, chance.choice(["Help.", "Help.", f"Help {name}."])
        self.shared = chance.choice([1, 3, 5, 7])
        self.script = SHARED[: self.shared]
        for turn in range(6):
            self.script += [model("I see."), user(f"{name} says {turn}.")]
        self.length, self.next = 0, chance.choice([1, 1, self.shared + 2])
        self.ordinary_after = self.shared + 2  # a first request that comes again is another conversation's
        self.context, self.pins, self.sure, self.has_retracted = None, set(), set(), False

    @property
    def is_unique(self):
        return self.length > self.shared

    def could_be(self, other):
        """A history that holds all of another's, and more, is that one resumed for all that anyone can tell."""
        return not self.length and self.next > other.length > 0 and not other.is_unique


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_wrapped", [False, True], ids=["Context", "wrap"])
def test_interleaved_conversations_that_share_openings_keep_their_own_steering(tmp_path, seed, is_wrapped):
    chance = random.Random(seed)
    workers = Workers(tmp_path) if is_wrapped else None
    customers = [Customer(f"customer {number}", chance) for number in range(6)]
    while waiting := [each for each in customers if each.next < len(each.script) - 1]:
        me = chance.choice([each for each in waiting if not any(map(each.could_be, customers))])
        is_retry = me.length > me.ordinary_after and chance.random() < 0.2
        length = me.length if is_retry else me.next
        asked, reply = request(me.script[:length], me.system), me.script[length]
        if workers:
            me.context, sent = workers.ask(asked, reply, chance.randrange(2))
        else:
            if not me.context or (me.is_unique and chance.random() < 0.5):
                me.context = Context("chat", root=tmp_path, window=8000)
            turn = me.context.assemble(asked)
            turn.observe(completion(reply))
            sent = turn.request
        me.length, me.next = length, length + 2

        assert me.sure <= pins_in(sent) <= me.pins
        if length >= 5 and me.shared >= 5:
            assert (
                ("[retracted" in str(sent) or "Retracted" in str(sent)) == me.has_retracted == (PRICES not in str(sent))
            )

        is_told_apart = me.is_unique or not workers
        if chance.random() < 0.4:
            me.context.pin(pin := f"{me.name} pinned {len(me.pins)}")
            me.pins.add(pin)
            me.sure |= {pin} if is_told_apart else set()
        if is_told_apart and length >= 5 and me.shared >= 5 and chance.random() < 0.2:
            me.context.retract(id_of(PRICES))
            me.has_retracted = True
        if length > len(SHARED) + 2 and chance.random() < 0.1:
            me.context.erase()
            me.pins, me.sure, me.has_retracted, me.ordinary_after = set(), set(), False, me.next


@pytest.mark.parametrize("left_at", [3, 5])
def test_a_history_from_elsewhere_does_not_take_up_an_abandoned_opening(tmp_path, left_at):
    context = Context("chat", root=tmp_path, window=8000)
    context.pin("Ann")
    for length in range(1, left_at + 1, 2):
        context.assemble(request(SHARED[:length]))
    assert not resumed(tmp_path, [*SHARED, model("I see."), user("I am Bob.")])
    assert resumed(tmp_path, SHARED[: left_at + 2]) == {"Ann"}


@pytest.mark.parametrize("opening", [1, 3])
def test_a_batch_with_one_prompt_never_gathers_pins(tmp_path, opening):
    for number in range(12):
        context = Context("chat", root=tmp_path, window=8000)
        context.pin(f"item {number}")
        assert pins_in(context.assemble(request(SHARED[:opening])).request) == {f"item {number}"}


@pytest.mark.parametrize("opening", [1, 3, 7])
def test_steering_after_an_equal_opening_stays_with_its_own_context(tmp_path, opening):
    contexts = {name: Context("chat", root=tmp_path, window=8000) for name in ("Ann", "Bob")}
    for context in contexts.values():
        context.assemble(request(SHARED[:opening]))
    for name, context in contexts.items():
        context.pin(name)
    for name, context in contexts.items():
        assert pins_in(context.assemble(request(SHARED[:opening])).request) == {name}


def test_a_wrapped_client_knows_conversations_by_system_text_or_reply_and_warns_if_it_cannot(tmp_path, caplog):
    workers = Workers(tmp_path)
    openings = {
        "Ann": ("Shop.", "Hello."),
        "Bob": ("Bank.", "Hello."),
        "Cy": ("Bank.", "Yes?"),
        "Di": ("Bank.", "Yes?"),
    }
    for name, (system, reply) in openings.items():
        workers.ask(request([user("Hi")], system), model(reply))[0].pin(name)
    seen = [
        pins_in(workers.ask(request([user("Hi"), model(reply), user(name)], system), model("Fine."), worker=1)[1])
        for name, (system, reply) in openings.items()
    ]
    assert seen == [{"Ann"}, {"Bob"}, set(), set()]
    assert caplog.text.count("conversation=") == 2


def test_a_host_that_reworks_replies_keeps_to_one_conversation(tmp_path):
    workers, history, stored = Workers(tmp_path), [user("Hi")], []
    for turn in range(12):
        workers.ask(request(history), model(f"<think>Well.</think>Answer {turn}."), worker=turn % 2)
        history += [model(f"Answer {turn}."), user(f"Question {turn}.")]
        stored.append(len(json.loads(run("inspect", "--list", "--json", "--root", tmp_path)[1])["conversations"]))
    assert stored == [1, 2, 3, 4, *[5] * 8]  # a short history could be anyone's


def test_another_reply_to_a_long_opening_gets_none_of_its_pins(tmp_path, caplog):
    workers, opening = Workers(tmp_path), TALK[:5]
    workers.ask(request(opening), model("Yes."))[0].pin("Ann")
    assert pins_in(workers.ask(request([*opening, model("No."), user("Bob")]), model("Fine."))[1]) == set()
    assert "conversation=" in caplog.text
    assert pins_in(workers.ask(request([*opening, model("Yes."), user("Ann")]), model("Fine."))[1]) == {"Ann"}


def with_call_id(id):
    return json.loads(json.dumps(SHARED).replace("call_0", id))


TALK = [user("Hi"), model("Hello."), user(PRICES), model("Kettles boil water. " * 25), *SHARED[6:], *SHARED[5:]]


@pytest.mark.parametrize(
    ("history", "is_kept"),
    [(with_call_id("call_Zq81mXv0pLr5TnA7eKd2"), True), (TALK, True), (SHARED, False), (TALK[:5], False)],
    ids=["a random call id", "a long talk", "a counted call id", "one stock answer"],
)
def test_an_edit_keeps_earlier_steering_unless_the_likeness_may_be_chance(tmp_path, caplog, history, is_kept):
    workers = Workers(tmp_path)
    for length in range(1, len(history) + 1, 2):
        context, _ = workers.ask(request(history[:length]), [*history, model("Bye.")][length])
        if length == 3:
            context.pin("early")
    context.pin("late")
    context.retract(id_of(PRICES))

    _, sent = workers.ask(request([*history[:-1], user("No, wait.")]), model("Yes?"))
    assert (pins_in(sent), PRICES in str(sent)) == (({"early"}, False) if is_kept else (set(), True))
    assert ("conversation_unclear" in caplog.text) != is_kept


def test_an_edit_on_another_worker_keeps_the_view(start):
    run = start(window=4000)
    run.send()
    (id,) = run.reply(None, [("bash", {"command": "ls"})], ids=["call_Zq81mXv0pLr5TnA7eKd2"])
    run.history += run.dialect.results([(id, "a.py")])
    run.work_until("compacted")
    run.say("Use Postgres.")
    run.send()
    run.history[-1:] = run.dialect.user("Use SQLite.")
    assert "compacted" not in [event.kind for event in run.new_context().assemble(run.request).events]


@pytest.fixture
def as_format_1(tmp_path, monkeypatch):
    """That format knew a conversation by its first message, and had no handles."""

    def store(history, lengths, pin):
        root = root_of("default", "chat", None)
        with monkeypatch.context() as released:
            released.setattr(Identity, "new", lambda: Identity(link(root, fingerprint(history[:1])), root))
            old = Context("chat", root=tmp_path, window=8000)
            old.pin(pin)
            for length in lengths:
                old.assemble(request(history[:length]))
        with closing(sqlite3.connect(next(tmp_path.rglob("*.db")), isolation_level=None)) as database:
            database.executescript("DELETE FROM handles; UPDATE conversations SET latest = ''")

    return store


def resumed(root, history):
    return pins_in(Context("chat", root=root, window=8000).assemble(request(history)).request)


def test_an_unnamed_conversation_of_format_1_keeps_its_pins_from_newcomers(tmp_path, as_format_1):
    as_format_1(SHARED, (1, 3), "Ann")
    assert not resumed(tmp_path, SHARED[:1])
    assert not resumed(tmp_path, [SHARED[0], model("Good day."), user("I am Bob.")])
    assert [resumed(tmp_path, SHARED[:length]) for length in (3, 5, 7)] == [{"Ann"}] * 3


def test_a_greeting_that_all_are_shown_joins_nobody_to_a_conversation_of_format_1(tmp_path, as_format_1):
    history = [model("Welcome!"), user("Hi"), model("Hello."), user("I am Ann."), model("I see."), user("Bye.")]
    as_format_1(history, (2, 4), "Ann")
    newcomer = Context("chat", root=tmp_path, window=8000)
    newcomer.pin("Bob")
    assert pins_in(newcomer.assemble(request(history[:2])).request) == {"Bob"}
    assert resumed(tmp_path, history) == {"Ann"}
