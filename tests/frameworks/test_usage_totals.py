"""A framework's own totals, and `contextkit stats`, hold every token that the provider counted."""

import json
from types import SimpleNamespace

import pytest

from tests.frameworks.hosts import Agents, LangChain, PydanticAI
from tests.support.command import run
from tests.support.provider import Provider
from tests.wrap.loops import reader

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated by its provider")


def usage_of_a_run(agent):
    if not isinstance(agent, LangChain):
        agent.ask("Read the logs.")
        return agent.usage
    from langchain_core.callbacks import get_usage_metadata_callback

    with get_usage_metadata_callback() as callback:
        agent.ask("Read the logs.")
    return SimpleNamespace(**callback.usage_metadata[agent.model_name])


@pytest.mark.parametrize(("host", "api"), [(LangChain, "anthropic"), (Agents, "responses"), (PydanticAI, "anthropic")])
def test_summary_calls_are_in_the_totals(host, api):
    with Provider(reader(7), window=8_000) as provider:
        usage = usage_of_a_run(host(provider, api, stream=host is Agents, window=8_000))
    summaries = [seen.tokens for seen in provider.requests if not seen.tools]
    assert summaries and usage.input_tokens == sum(seen.tokens for seen in provider.requests)
    stats = json.loads(run("stats", "--json")[1])["all_time"]
    assert run("stats", "--html", "report.html")[0] == 0
    assert (stats["summaries"]["input_tokens"], stats["estimated_summaries"]) == (sum(summaries), 0)
    assert stats["sent"]["input_tokens"] + sum(summaries) == usage.input_tokens
    assert stats["sent"]["cached_tokens"] == sum(seen.cache_read for seen in provider.requests if seen.tools)
