import pytest

from tests.frameworks.hosts import LangChain
from tests.frameworks.test_every_framework import FILES, IMAGE, STUB_AT_ONCE, WINDOW, calling, turns
from tests.support.provider import Provider, Say
from tests.wrap.loops import reader

middleware = pytest.importorskip("langchain.agents.middleware", reason="needs the langchain extra")

THREAD = {"configurable": {"thread_id": "one"}}


def test_a_run_stopped_before_its_recall_resumes_in_a_new_host():
    with Provider(reader(FILES), window=WINDOW) as provider:
        host = LangChain(provider, "chat", window=WINDOW)
        host.ask("Read the logs.")
        provider.model = calling("recall", query="password hint of log0")
        with host.saver() as saver:
            stopped = host.agent(saver, interrupt_before=["tools"]).invoke({"messages": ["Go on."]}, THREAD)
            assert stopped["messages"][-1].tool_calls
            resumed = LangChain(provider, "chat", window=WINDOW).agent(saver).invoke(None, THREAD)
    assert "hint of log0 is marmalade" in resumed["messages"][-1].text


def test_a_graph_without_threads_recalls_twice_at_once_though_a_selector_drops_our_tools():
    @middleware.wrap_model_call
    def only_read(request, handler):
        return handler(request.override(tools=[tool for tool in request.tools if tool.name == "read"]))

    with Provider(reader(FILES), window=WINDOW) as provider:
        agent = LangChain(provider, "anthropic", window=WINDOW).agent(before=[only_read])
        messages = agent.invoke({"messages": ["Read the logs."]})["messages"]
        answers = iter([Say(calls=[("recall", {"query": f"password hint of log{at}"}) for at in (0, 1)])])
        provider.model = lambda seen: next(answers, "Done.") if seen.tools else "not a summary"
        *_, first, second, _ = agent.invoke({"messages": [*messages, "Go on."]})["messages"]
    assert "log0 is marmalade" in first.text
    assert "log1 is marmalade" in second.text
    assert all("recall" in seen.tools for seen in turns(provider))
    assert not provider.rejected


def test_unchanged_messages_are_the_states_own_objects_and_changed_ones_keep_their_fields():
    from langchain.agents import create_agent

    requests = []

    @middleware.wrap_model_call
    def watch(request, handler):
        requests.append(request)
        return handler(request)

    with Provider(reader(FILES, thinking="Hm."), window=WINDOW) as provider:
        host = LangChain(provider, "responses", window=WINDOW, policy=STUB_AT_ONCE)
        create_agent(host.model(), host.tools, middleware=[host.adapter, watch]).invoke(
            host._run("Read the logs.", None, IMAGE)["input"]
        )
    assert [*map(id, requests[1].messages)] == [*map(id, requests[1].state["messages"])]
    changed = 0
    for request in requests:
        originals = {message.id: message for message in request.state["messages"]}
        for message in (each for each in request.messages if each.id in originals and each is not originals[each.id]):
            assert message.content != originals[message.id].content
            assert message.model_dump(exclude={"content"}) == originals[message.id].model_dump(exclude={"content"})
            changed += 1
    assert changed


def test_a_summary_is_not_streamed_to_the_user():
    with Provider(reader(2 * FILES), window=WINDOW) as provider:
        agent = LangChain(provider, "chat", window=WINDOW).agent()
        chunks = [chunk.text for chunk, _ in agent.stream({"messages": ["Read the logs."]}, stream_mode="messages")]
    assert any(not seen.tools for seen in provider.requests)
    assert "All read." in "".join(chunks)
    assert "not a summary" not in "".join(chunks)


def test_a_pin_made_after_a_sub_agent_ran_reaches_the_main_agent():
    from langchain.agents import create_agent
    from langchain_core.tools import tool

    def model(seen):
        return Say(calls=[("delegate", {})]) if "delegate" in seen.tools and not seen.results else "Done."

    with Provider(model, window=WINDOW) as provider:
        host = LangChain(provider, "chat", window=WINDOW)

        @tool
        def delegate() -> str:
            """Ask the sub-agent."""
            create_agent(host.model(), [], middleware=[host.adapter]).invoke({"messages": ["Look it up."]})
            host.adapter.context("one").pin("The order is 4711.")
            return "Found."

        create_agent(host.model(), [delegate], middleware=[host.adapter]).invoke({"messages": ["Help."]}, THREAD)
    assert ["The order is 4711." in seen.text for seen in provider.requests] == [False, False, True]
