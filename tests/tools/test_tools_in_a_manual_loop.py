"""Too many tools, through a `Context`."""

import json
import zlib

import numpy as np
import pytest

from contextkit import Context, Policy
from contextkit.wire import format_named
from tests.support.provider import Provider, Say, faults
from tests.tools.catalogue import NATIVE, PURPOSES, RELAYED, SCHEMA, WINDOW, callable_in, catalogue, definition

each_model = pytest.mark.parametrize(("format", "model"), [*NATIVE, *RELAYED])
RELAY = {"name": "cancel_parcel", "arguments": {"path": "p1"}}


class Manual:
    def __init__(self, root, format="chat", model="gpt-5", **options):
        self.wire, self.options = format_named(format), {"root": root, "window": WINDOW} | options
        self.context = Context(format, **self.options)
        self.history = [{"role": "user", "content": "Cancel parcel p1."}]
        self.request = {"model": model, "tools": catalogue(format), self.wire.history_key: self.history}

    def turn(self, **changes):
        turn = self.context.assemble(self.request | changes)
        assert not faults(turn.request, self.wire.name)
        assert Context(self.wire.name, **self.options).assemble(self.request | changes).request == turn.request
        return turn

    def call(self, name, arguments, result=None):
        id, result = f"call{len(self.history)}", result or self.context.call(name, arguments)
        self.history += [self.wire.call(id, name, arguments), *self.wire.results([(id, result)])]
        return result


def found(reply):
    return [json.loads(line)["name"] for line in reply.splitlines()[1:]]


@each_model
def test_each_request_extends_the_last_and_another_worker_gives_the_same(format, model, tmp_path):
    loop = Manual(tmp_path, format, model)
    first = loop.turn()
    assert first.tokens < 5_000
    assert all(name in json.dumps(first.request["tools"]) for name in PURPOSES)
    assert found(loop.call("find_tools", {"query": "cancel a parcel"}))[0] == "cancel_parcel"
    second = loop.turn()
    assert second.tokens > first.tokens + 1_200
    assert ("cancel_parcel" in callable_in(second.request)) == ((format, model) in NATIVE)
    loop.call("find_tools", {"query": "cancel_parcel"})
    third, key = loop.turn(), loop.wire.history_key
    assert first.request["tools"] == second.request["tools"] == third.request["tools"]
    assert third.request[key][: len(second.request[key])] == second.request[key]
    assert loop.turn(**{key: third.request[key]}).request == third.request


@pytest.mark.parametrize("refuses_recall", [False, True])
def test_strict_tools_can_still_be_parsed(tmp_path, refuses_recall):
    loop = Manual(tmp_path, conversation="parcels")  # by its opening alone, a second worker would not know the refusal
    for tool in loop.request["tools"]:
        tool["function"] |= {"strict": True, "parameters": SCHEMA | {"additionalProperties": False}}
    if refuses_recall:
        assert loop.turn().observe({"error": {"message": "Invalid 'tools': array too long"}})
    request = loop.turn().request
    with Provider([Say(calls=[("call_found_tool", RELAY | {"arguments": '{"path": "p1"}'})])]) as provider:
        (call,) = provider.openai().chat.completions.parse(**request).choices[0].message.tool_calls

    assert loop.context.resolve(call.function.name, call.function.parsed_arguments) == tuple(RELAY.values())
    assert provider.requests[0].tools == [*["recall"] * (not refuses_recall), "find_tools", "call_found_tool"]
    for schema in (tool["function"]["parameters"] for tool in request["tools"]):
        assert (schema["required"], schema["additionalProperties"]) == (list(schema["properties"]), False)
        assert all(each["type"] != "object" for each in schema["properties"].values())


def test_resolve_gives_the_call_to_run_in_the_form_that_it_came_in(tmp_path):
    loop = Manual(tmp_path)
    loop.turn()
    resolve = loop.context.resolve
    assert resolve("call_found_tool", RELAY) == ("cancel_parcel", {"path": "p1"})
    assert resolve("call_found_tool", json.dumps(RELAY)) == ("cancel_parcel", '{"path": "p1"}')
    assert resolve("call_found_tool", RELAY | {"arguments": '{"path": "p1"}'}) == ("cancel_parcel", {"path": "p1"})
    assert resolve("bash", RELAY) == ("bash", RELAY)


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("call_found_tool", {"name": "launch", "arguments": {}}, "'launch' is not one that find_tools lists"),
        ("call_found_tool", {"name": "cancel_parcel"}, "It needs path."),
        ("call_found_tool", RELAY | {"arguments": [1]}, "as a JSON object"),
        ("call_found_tool", RELAY | {"dry_run": True}, "and nothing else"),
        ("call_found_tool", "{", "not a JSON object"),
        ("find_tools", {"query": 3}, "Give a `query`"),
        ("find_tools", {"query": "zzzz"}, "No tool matches"),
        ("find_tools", {"query": "?"}, "No tool matches"),
    ],
)
def test_a_models_mistake_comes_back_as_advice(name, arguments, advice, tmp_path):
    loop = Manual(tmp_path)
    loop.turn()
    assert loop.context.resolve(name, arguments) == (name, arguments)
    assert loop.context.owns(name)
    assert advice in loop.context.call(name, arguments)


def test_a_loop_that_never_resolves_still_gets_to_run_the_tool(tmp_path):
    loop = Manual(tmp_path)
    loop.turn()
    assert "call it again" in loop.call("call_found_tool", RELAY)
    turn = loop.turn()
    assert "cancel_parcel" in callable_in(turn.request)
    assert [(event.kind, event.reason) for event in turn.events] == [("cut", "tool_declared")]


@each_model
def test_chosen_kept_used_and_answering_tools_are_declared(format, model, tmp_path):
    loop = Manual(tmp_path, format, model, policy=Policy(tools={"keep": ["audit_s*"]}))
    loop.request["tools"] += [definition(format, "final_answer"), {"type": "web_search", "name": "web_search"}]
    loop.call("share_photo", {"path": "a"}, "Shared.")
    choice = (
        {"type": "function", "function": {"name": "merge_recipe"}} if format == "chat" else {"name": "merge_recipe"}
    )
    names = set(callable_in(loop.turn(tool_choice=choice).request)) - {"recall", "find_tools", "call_found_tool"}
    kept = {"audit_server", "audit_survey", "audit_satellite"}
    assert names == {*kept, "final_answer", "web_search", "share_photo", "merge_recipe"}


def test_only_the_latest_of_very_many_used_tools_are_declared(tmp_path):
    loop = Manual(tmp_path)
    for name in PURPOSES:
        loop.call(name, {"path": "a"}, "Done.")
    declared = [name for name in callable_in(loop.turn().request) if name in PURPOSES]
    assert 10 < len(declared) < 30
    assert declared == list(PURPOSES)[-len(declared) :]


@pytest.mark.parametrize("options", [{"window": 400_000}, {"window": 100_000, "policy": Policy(tools={"share": 1})}])
def test_below_the_share_nothing_changes(options, tmp_path):
    loop = Manual(tmp_path, **options)
    assert loop.turn().request["tools"][:-1] == catalogue("chat")
    assert not loop.context.owns("find_tools")


def test_a_host_that_defers_tools_itself_is_left_to_it(tmp_path):
    loop = Manual(tmp_path, *NATIVE[0], window=200_000)
    loop.request["tools"][0]["defer_loading"] = True
    assert loop.turn().request["tools"][:-1] == loop.request["tools"]


def test_the_policy_can_switch_native_loading_off(tmp_path):
    tools = Manual(tmp_path, *NATIVE[0], policy=Policy(tools={"native": False})).turn().request["tools"]
    assert [tool["name"] for tool in tools] == ["recall", "find_tools", "call_found_tool"]


def test_the_callers_cache_marker_moves_to_the_last_declared_tool(tmp_path):
    loop = Manual(tmp_path, *NATIVE[0])
    loop.request["tools"][-1]["cache_control"] = {"type": "ephemeral"}
    assert [tool["name"] for tool in loop.turn().request["tools"] if "cache_control" in tool] == ["find_tools"]


def test_a_hosts_own_find_tools_keeps_its_name(tmp_path):
    loop = Manual(tmp_path)
    loop.request["tools"].append(definition("chat", "find_tools"))
    loop.turn()
    assert not loop.context.owns("find_tools")
    assert found(loop.call("contextkit_find_tools", {"query": "find_tools, audit_photo"})) == [
        "find_tools",
        "audit_photo",
    ]


def test_a_list_too_long_to_name_in_full_can_still_be_searched(tmp_path):
    loop = Manual(tmp_path, window=4_000)
    assert " more" in loop.turn().request["tools"][1]["function"]["parameters"]["properties"]["query"]["description"]
    assert found(loop.call("find_tools", {"query": "merging satellites"})) == ["merge_satellite"]


def test_the_policys_embedding_model_finds_a_tool_that_shares_no_word_with_the_query(tmp_path, monkeypatch):
    def model(texts):
        topics = ("undo" if "cancel parcel" in text or "rescind" in text else text for text in texts)
        return [np.random.default_rng(zlib.crc32(topic.encode())).normal(size=128) for topic in topics]

    monkeypatch.setattr("contextkit.conversation.finder.encoder_named", lambda name: model)
    monkeypatch.setattr("contextkit.retrieval.backlog.encoder_named", lambda name: model)
    loop = Manual(tmp_path, policy=Policy(recall={"embeddings": "some/model"}))
    loop.turn()
    assert found(loop.call("find_tools", {"query": "rescind"}))[0] == "cancel_parcel"


def test_tools_are_found_by_words_when_the_embedding_model_cannot_be_loaded(tmp_path, caplog):
    loop = Manual(tmp_path, policy=Policy(recall={"embeddings": str(tmp_path)}))
    loop.turn()
    assert found(loop.call("find_tools", {"query": "cancel a parcel"}))[0] == "cancel_parcel"
    assert caplog.text.count("embeddings_failed") == 1
