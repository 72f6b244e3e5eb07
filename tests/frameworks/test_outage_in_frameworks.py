"""A shared store goes away in the middle of each framework's own loop, and comes back after it."""

import re

import pytest

from contextkit.store import open_store
from tests.frameworks.hosts import Agents, LangChain, PydanticAI
from tests.frameworks.test_every_framework import WINDOW, calling, turns
from tests.store.test_outage import RULE, eventually, has, shared
from tests.support.provider import Provider, Say
from tests.support.relay import Relay
from tests.support.shared_store import new_shared_url
from tests.wrap.loops import log_text, reader


@pytest.mark.parametrize(("host", "api"), [(LangChain, "chat"), (Agents, "responses"), (PydanticAI, "anthropic")])
def test_a_run_loses_only_recall(host, api, tmp_path, monkeypatch):
    monkeypatch.setattr("contextkit.conversation.courier.RETRY_SECONDS", 0.05)
    url, reading = new_shared_url(), reader(7, thinking="Hm.")

    def model(seen):
        answer = reading(seen)
        if isinstance(answer, Say) and answer.text == "Reading 4.":
            relay.refuse()
        return answer

    with Relay(url) as relay, Provider(model, window=WINDOW) as provider:
        agent = host(provider, api, window=WINDOW, policy=shared(f"{relay.before(url)}&timeout_seconds=60"))
        assert agent.ask(f"Read the logs. {RULE}") == "All read."
        provider.model = calling("recall", query="password hint of log0")
        assert "Recall is unavailable" in agent.ask("Go on.")

        relay.restore()
        eventually(lambda: has(url, tmp_path, log_text("log6")))
        provider.model = calling("recall", query="password hint of log5")
        assert "log5 is marmalade" in host(provider, api, window=WINDOW, policy=shared(url)).ask("Again.")
    assert all(RULE in seen.text for seen in turns(provider)) and not provider.rejected
    ids = {id for seen in turns(provider) for id in re.findall(r"\b[0-9a-f]{12}\b", seen.text)}
    assert ids and all(map(open_store(shared(url), tmp_path, "default").read, ids))
