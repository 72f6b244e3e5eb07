"""The real agents under `contextkit run`, against a scripted model on loopback."""

import json
import random
import re
from itertools import chain, pairwise, product, repeat

import httpx2
import pytest

from contextkit.integrations.proxy.sessions import session_of
from tests.agents.agents import RULE, ClaudeCode, ClaudeCodeWithSonnet, Codex, Mini, OpenCode, needs_agents
from tests.support.provider import Provider, Say
from tests.support.provider_meter import count
from tests.wrap.loops import asks_for_notes

pytestmark = needs_agents

TOKENS = 300_000
FACT = "the lighthouse keeper is called Marmaduke Ostrander"
PROMPTS = ["Review the first half of the modules.", "Now review the rest, and say who keeps the lighthouse."]
WORDS = "ledger parcel tariff berth cargo quota pilot anchor manifest freight harbour crane tide vessel dock".split()  # noqa: SIM905
SIGNS_OF_COMPACTION = (
    "This session is being continued",
    "compaction_trigger",
    "What did we do so far?",
    "Old tool result content cleared",
)


def write_modules(agent):
    """Source files that hold `TOKENS` between them. The fact is in the middle of the first."""
    chance, paths, tokens = random.Random(0), [], 0

    def name():
        return "_".join(chance.sample(WORDS, 2))

    while tokens < TOKENS:
        lines = [f"{name()} = {name()}({name()}, {chance.randrange(9999)})" for _ in range(agent.file_lines)]
        if not paths:
            lines[len(lines) // 2] = f"# Note that {FACT}."
        tokens += count("\n".join(lines))
        paths.append(agent.write(f"project/module{len(paths)}.py", "\n".join(lines) + "\n"))
    return paths


def reading(agent, paths):
    for at in range(0, len(paths), agent.calls_a_turn):
        yield Say(f"Reading {paths[at].name}.", [agent.read(path) for path in paths[at : at + agent.calls_a_turn]])


class Model:
    """Follows a script on the agent's turns, and keeps those."""

    def __init__(self, *parts):
        self.script, self.turns = chain(*parts), []

    def __call__(self, seen):
        if asks_for_notes(seen):
            return json.dumps({"findings": [{"quote": "Reading module", "text": "The modules only assign names."}]})
        if "recall" not in seen.tools:
            return "A title"
        self.turns.append(seen)
        return next(self.script)


RECALLING = [Say(calls=[("recall", {"query": "lighthouse keeper"})])]


@pytest.mark.parametrize(
    ("kind", "window"), [*product([ClaudeCode, Codex, OpenCode, Mini], [None, 100_000]), (ClaudeCodeWithSonnet, None)]
)
def test_an_agent_reads_300_000_tokens_over_two_prompts(tmp_path, kind, window):
    with Provider(window=window or 1_000_000) as provider:
        agent = kind(tmp_path, provider.url)
        paths, settings = write_modules(agent), agent.settings.read_text()
        first, second = (reading(agent, half) for half in (paths[: len(paths) // 2], paths[len(paths) // 2 :]))
        provider.model = model = Model(first, [agent.finish], second, RECALLING, [agent.finish])

        runs = agent.ask(PROMPTS, *(["--window", str(window)] if window else []))

    (tmp_path / "requests.json").write_text(json.dumps([seen.body for seen in provider.requests]))  # to be read
    read = sum(count(result) for seen in model.turns[:-1] for result in seen.results)
    largest = max(seen.tokens for seen in model.turns)
    print(f"\n{kind.__name__}, window {window}: {read:,} tokens read, at most {largest:,} in a request")
    print(*runs[-1].stderr.splitlines()[-3:], agent.contextkit("stats").stdout, sep="\n")
    assert (next(model.script, None), provider.rejected) == (None, [])
    assert read >= TOKENS
    assert all(RULE in seen.text and PROMPTS[0] in seen.text for seen in model.turns)
    assert FACT not in model.turns[-2].text
    assert FACT in model.turns[-1].results[-1]
    assert not [sign for sign in SIGNS_OF_COMPACTION for seen in provider.requests if sign in json.dumps(seen.body)]
    assert any(after.tokens < before.tokens for before, after in pairwise(model.turns))
    assert len(json.loads(agent.contextkit("inspect", "--list", "--json").stdout)["conversations"]) == 1
    assert agent.settings.read_text() == settings


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, OpenCode])
def test_a_sub_agent_has_a_conversation_of_its_own(tmp_path, kind):
    with Provider() as provider:
        agent = kind(tmp_path, provider.url)
        provider.model = Model(agent.delegate("Look around."), repeat("Done."))

        agent.ask(["Delegate."])

    assert provider.rejected == []
    assert len(json.loads(agent.contextkit("inspect", "--list", "--json").stdout)["conversations"]) == 2


def test_text_stays_recallable_after_claude_code_compacts_by_hand(tmp_path):
    with Provider() as provider:
        agent = ClaudeCode(tmp_path, provider.url)
        paths = write_modules(agent)[:8]
        provider.model = Model(reading(agent, paths), repeat("<summary>The modules were read.</summary>"))
        agent.ask([PROMPTS[0], "/compact"])
        provider.model = model = Model(RECALLING, [agent.finish])

        agent.contextkit("run", "--", *agent.command(PROMPTS[1], resumes=True))

    assert SIGNS_OF_COMPACTION[0] in model.turns[0].text
    assert FACT not in model.turns[0].text
    assert FACT in model.turns[1].results[-1]


@pytest.mark.parametrize("model", ["opus", "opus[1m]", "claude-sonnet-4-6", "claude-opus-4-6[1m]"])
def test_the_window_that_we_assume_is_the_one_that_claude_code_shows(tmp_path, model):
    with Provider() as provider:
        agent = ClaudeCode(tmp_path, provider.url)
        shown, _ = (agent.start("claude", "-p", prompt, "--model", model).stdout for prompt in ("/context", "Hi"))

    seen = [seen for seen in provider.requests if seen.format][-1]
    window = session_of(httpx2.Headers(seen.headers), seen.body["model"]).window
    assert re.search(r"Tokens:.* / (\w+)", shown)[1] == (f"{window // 1000}k" if window else "1m")
