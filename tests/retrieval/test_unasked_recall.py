import json

import pytest

from contextkit import Context, Policy
from contextkit.wire.tokens import counter


@pytest.fixture
def talk(talk):
    talk.id = talk.add("hello world, good morning\nfalcon-gateway listens on 8443\nyes, go on and continue")
    talk.add_noise()
    return talk


@pytest.mark.parametrize(
    "message",
    [
        "Which port did we give the falcon gateway?",
        "remind me where FalconGateway is listening",
        "Restart falcon-gateway.",
        "Here is the log:\n" + "unrelated output\n" * 50_000 + "What was the falcon port?",
    ],
    ids=range(4),
)
def test_a_clear_reference_brings_the_passage_with_its_source(talk, message):
    found = talk.unasked(message)
    assert "falcon-gateway listens on 8443" in found.text
    assert found.ids == (talk.id,)
    assert talk.id in found.text


@pytest.mark.parametrize(
    "message",
    [
        "hello",
        "Good morning!",
        "yes, go on",
        "",
        "???",
        "Run the tests again.",
        "Did the tests finish?",
        "Draw a falcon.",
    ],
)
def test_small_talk_and_loose_overlap_bring_nothing(talk, message):
    assert talk.unasked(message) is None


@pytest.mark.parametrize("budget", [0, 20, 60, 120, 600])
def test_the_budget_holds(talk, budget):
    for at in range(5):
        talk.add(f"falcon-gateway replica {at} " + "is busy and " * 100)
    found = talk.unasked("What about falcon-gateway?", budget)
    assert found or budget <= 60
    assert counter()(found.text if found else "") <= budget


def long_conversation(tmp_path, policy=None):
    context = Context("chat", root=tmp_path, window=4000, policy=policy)
    history, rewrites = [{"role": "user", "content": "Read the logs."}], 0
    for at in range(40):
        lines = [f"INFO worker {line} finished batch {at * 100 + line}" for line in range(100)]
        lines.insert(50, f"service shard{at} is listening on port {70_000 + at * 7}")
        lines.append("The record quotes the longest line of a result, which is this one.")
        call = {"id": f"call_{at}", "type": "function", "function": {"name": "logs", "arguments": "{}"}}
        history += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": "\n".join(lines)},
        ]
        rewrites += any(each.kind in ("compacted", "reset") for each in context.assemble({"messages": history}).events)
    assert rewrites >= 10

    def say(text):
        history.extend([{"role": "assistant", "content": "Done."}, {"role": "user", "content": text}])
        return context.assemble({"messages": history})

    return context, say


def test_recall_stays_flat_through_many_rewrites(tmp_path):
    context, say = long_conversation(tmp_path)
    assert "recalled" not in [event.kind for event in say("Hello!").events]
    for at in range(0, 40, 3):
        question, answer = f"Where can I reach shard{at}?", f"port {70_000 + at * 7}"
        assert answer in context.call("recall", {"query": question})
        assert answer in json.dumps(say(question).request)


def test_the_policy_can_switch_it_off(tmp_path):
    _, say = long_conversation(tmp_path, Policy.model_validate({"recall": {"unasked_tokens": 0}}))
    assert "port 70021" not in json.dumps(say("Where can I reach shard3?").request)


def test_a_numbered_question_brings_neither_a_stray_digit_nor_calls_that_the_record_shows(tmp_path):
    context = Context("chat", root=tmp_path, window=6000)
    history = [{"role": "user", "content": "Help me with my deliveries."}]

    def use(name, arguments, result):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{len(history)}", "type": "function", "function": function}
        history.append({"role": "assistant", "tool_calls": [call]})
        history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        history.append({"role": "assistant", "content": "I have looked it up."})

    use("stock", {}, "\n".join(f"spokes of {250 + n} mm are on shelf {n}" for n in range(300)))
    use("track", {"parcel": 1}, "\n".join(f"scanned at depot {1000 + n * 13}" for n in range(200)))
    context.compact()
    history.append({"role": "user", "content": "And where is parcel 7?"})
    shown = json.dumps(context.assemble({"messages": history}).request)

    assert "track(parcel=1)" in shown
    assert "parcel: 1" not in shown and "on shelf 7" not in shown
