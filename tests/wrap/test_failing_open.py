"""A fault of contextkit's own, put in by hand, and what the loop gets all the same."""

import pytest

import contextkit
from contextkit import Policy
from contextkit.history.messages import digest_of
from tests.support.provider import Say
from tests.support.stored import files_holding
from tests.wrap.loops import Loop, log_text, reader

PLANNING = "contextkit.planning.plan.prepare"
LAYOUT = "contextkit.wire.renderer.Renderer.messages"
SECRET = "tok-31415926"


@pytest.fixture
def break_at(monkeypatch):
    def fail(*arguments, **options):
        raise KeyError(SECRET)

    return lambda target: monkeypatch.setattr(target, fail)


def test_a_loop_runs_past_its_window_although_no_plan_can_be_made(start, format, mode, break_at, failures):
    provider, loop = start(reader(7, thinking="Hm."), format, mode)
    break_at(PLANNING)

    assert loop.run().text == "All read."
    assert provider.rejected == []
    assert all("Read the logs." in seen.text for seen in provider.requests)
    assert len(failures) == 8 and "KeyError" in failures[0] and "in _plan" in failures[0]
    failures.clear()


@pytest.mark.parametrize(
    "target",
    [
        LAYOUT,
        "contextkit.conversation.history.History.extend",
        "contextkit.conversation.history.History.commit",
        "contextkit.conversation.history.History.remember_reply",
        "contextkit.conversation.limits.WindowLimits.learn",
        "contextkit.conversation.tools.Toolbox.run",
        "contextkit.conversation.conversation.Conversation.stable_ends",
    ],
)
def test_a_fault_anywhere_is_survived_and_the_conversation_recovers(
    start, format, target, break_at, monkeypatch, failures
):
    def model(seen):
        asks = "recall" in seen.tools and not seen.results
        return Say(calls=[("recall", {"query": "logs"})]) if asks else Say("Done.", thinking="Hm.")

    provider, loop = start(model, format)
    for turn in range(4):
        break_at(target) if turn == 1 else monkeypatch.undo()
        assert loop.ask().text == "Done."
        assert bool(failures) == (turn == 1)
        failures.clear()
        loop.say("More.")
    # Thinking that was signed over another request may cost one retry.
    assert all("bound to a different" in fault for fault in provider.rejected)


@pytest.mark.parametrize("target", [PLANNING, LAYOUT])
@pytest.mark.parametrize("restart", [False, True])
def test_retracted_and_redacted_text_is_neither_sent_nor_stored(
    serve, wrapped, format, target, restart, break_at, failures, tmp_path
):
    policy = Policy(redaction={"enabled": True, "scanner": False, "patterns": [r"tok-\d+"]})
    provider = serve(reader(1))
    loop = Loop(wrapped(provider, format, policy=policy), format)
    contextkit.context_of(loop.run().response).retract(digest_of(log_text("log0")))
    loop.say(f"Use {SECRET}.")
    if restart:
        loop.client = wrapped(provider, format, policy=policy)
    break_at(target)
    loop.ask()

    sent = provider.requests[-1].text
    assert "Use [REDACTED" in sent and "marmalade" not in sent and SECRET not in sent + failures.pop()
    assert not files_holding(tmp_path, SECRET)
    assert provider.rejected == []


@pytest.mark.parametrize("target", [PLANNING, LAYOUT])
@pytest.mark.parametrize("model", ["claude-opus-5-5", "claude-opus-4-6"])
@pytest.mark.parametrize(("prompt", "thinking"), [("Read.", SECRET), (f"Use {SECRET}.", "Hm.")])
def test_redaction_leaves_no_thinking_with_a_broken_signature(
    serve, wrapped, target, model, prompt, thinking, break_at, failures
):
    policy = Policy(redaction={"enabled": True, "scanner": False, "patterns": [r"tok-\d+"]})
    provider = serve([Say("Done.", thinking=thinking), "Again."])
    loop = Loop(wrapped(provider, "anthropic", policy=policy), "anthropic", prompt=prompt, model=model)
    loop.ask()
    loop.say("More.")
    break_at(target)

    assert loop.ask().text == "Again."
    assert SECRET not in str(provider.requests[-1].body)
    assert provider.rejected == []
    failures.clear()


@pytest.mark.parametrize("target", [PLANNING, LAYOUT])
@pytest.mark.parametrize(("format", "key"), [("anthropic", "system"), ("responses", "instructions")])
def test_system_text_outside_the_history_is_redacted_too(serve, wrapped, format, key, target, break_at, failures):
    policy = Policy(redaction={"enabled": True, "scanner": False, "patterns": [r"tok-\d+"]})
    provider = serve([Say("Done.", thinking="Hm."), "Again."])
    loop = Loop(wrapped(provider, format, policy=policy), format, **{key: f"Use {SECRET}."})
    loop.ask()
    loop.say("More.")
    break_at(target)

    assert loop.ask().text == "Again."
    assert "Use [REDACTED" in str(provider.requests[-1].body[key])
    assert provider.rejected == []
    failures.clear()


def test_a_message_that_only_sets_effort_survives_the_last_fallback(start, break_at, failures):
    provider, loop = start(["Done."], "anthropic")
    loop.history.append({"role": "system", "output_config": {"effort": "low"}})
    break_at(LAYOUT)

    assert loop.ask().text == "Done."
    assert provider.requests[0].history == loop.history[:2]
    failures.clear()


def test_nothing_is_sent_if_what_was_retracted_cannot_be_taken_out(start, break_at):
    provider, loop = start(reader(1), "chat")
    contextkit.context_of(loop.run().response).retract(digest_of(log_text("log0")))
    loop.say("Go on.")
    break_at("contextkit.conversation.branch.Branch.retract")
    with pytest.raises(KeyError):
        loop.ask()
    assert len(provider.requests) == 2


def test_the_policy_can_ask_for_the_exception(serve, wrapped, format, break_at):
    provider = serve()
    break_at(PLANNING)
    with pytest.raises(KeyError):
        Loop(wrapped(provider, format, policy=Policy(on_failure="raise")), format).ask()
    assert not provider.requests
