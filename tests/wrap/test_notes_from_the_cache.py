"""A request for notes extends the request last sent, so that the provider reads it from its cache."""

import json
import re

import pytest

import contextkit
from tests.support.command import run
from tests.support.provider import Fail, Say
from tests.support.provider_meter import texts
from tests.support.stored import files_holding
from tests.wrap.loops import THINKING, Loop, asks_for_notes, log_text, notes_on, noting, reader

WINDOW = 12_000
OF_THE_REPLY = ("messages", "input", "max_tokens", "max_output_tokens")


def short_log(path):
    return log_text(path, 40)


def policy(**keys):
    return contextkit.Policy.model_validate(keys)


def requests_for_notes(provider):
    return [seen for seen in provider.requests if asks_for_notes(seen)]


def extensions(provider):
    return [seen for seen in requests_for_notes(provider) if seen.tools]


@pytest.fixture
def looped(serve, wrapped):
    def make(format, mode="create", *, notes=notes_on, files=22, request=(), read=short_log, **options):
        provider = serve(noting(reader(files, thinking="Hm."), notes), window=WINDOW)
        loop = Loop(wrapped(provider, format, window=WINDOW, **options), format, mode, **dict(request))
        assert loop.run(read).text == "All read."
        assert not provider.rejected
        assert "Budget:" not in str(loop.history)
        return provider

    return make


@pytest.mark.parametrize("asynchronous", [False, True])
def test_all_that_was_sent_is_read_from_the_cache(looped, format, mode, asynchronous):
    headers = {"x-tenant": "blue", "idempotency-key": "one"}
    request = THINKING[format] | {"extra_headers": headers}
    provider = looped(format, mode, request=request, asynchronous=asynchronous)

    assert requests_for_notes(provider) == extensions(provider) != []
    for seen in extensions(provider):
        at = provider.requests.index(seen)
        before, after = provider.requests[at - 1], provider.requests[at + 1]
        assert seen.cache_read == before.tokens > 0.85 * seen.tokens
        assert seen.history[:-1] == before.history
        assert all(
            seen.body.get(key) == before.body.get(key) for key in seen.body | before.body if key not in OF_THE_REPLY
        )
        assert seen.headers["x-tenant"] == "blue"
        assert seen.headers["idempotency-key"] != after.headers["idempotency-key"] == "one"
        assert notes_on(seen)["findings"][0]["text"] in after.text


def test_room_is_left_for_the_question_and_its_reply(serve, wrapped):
    provider = serve(noting(reader(90), notes_on), window=8000)
    Loop(wrapped(provider, "chat"), "chat", max_tokens=200).run(lambda path: log_text(path, 6))

    assert requests_for_notes(provider) == extensions(provider) != []
    assert all(700 < seen.body["max_tokens"] <= 8000 - seen.tokens for seen in extensions(provider))


def test_background_notes_extend_an_answered_request(looped, format):
    provider = looped(format, policy=policy(compaction={"summarizer": {"background": True}}))

    [first, *_] = extensions(provider)
    assert first.cache_read > 0.85 * first.tokens
    assert notes_on(first)["findings"][0]["text"] in provider.requests[-1].text


BAD_REPLIES = {
    "a call": Say(calls=[("read", {"path": "log99"})]),
    "wrong shape": '{"findings": "plenty"}',
    "invention": {"exact_strings": [{"quote": "ERR_4471_LOCKED", "text": "the error"}]},
}


@pytest.mark.parametrize("fault", BAD_REPLIES)
def test_a_bad_reply_is_repaired_from_the_cache(looped, format, fault):
    provider = looped(format, notes=lambda seen: notes_on(seen) if "was rejected" in seen.text else BAD_REPLIES[fault])

    first, repair = requests_for_notes(provider)[:2]
    assert repair.cache_read == first.cache_read > 0
    last = provider.requests[-1].text
    assert notes_on(repair)["findings"][0]["text"] in last
    assert "log99" not in last and "ERR_4471" not in last


@pytest.mark.parametrize(("answer", "tries"), [(BAD_REPLIES["a call"], 4), (Fail(400), 2), (Fail(529), None)])
def test_the_stand_alone_prompt_takes_over_and_only_a_passing_fault_is_tried_for_ever(looped, answer, tries):
    provider = looped("anthropic", files=45, notes=lambda seen: answer if seen.tools else notes_on(seen))

    assert len(extensions(provider)) == tries if tries else len(extensions(provider)) > 2
    assert "Noted" in provider.requests[-1].text


FORCED = {"anthropic": {"type": "any"}, "chat": "required", "responses": "required"}
SHAPED = {
    "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}}},
    "chat": {"response_format": {"type": "json_object"}},
    "responses": {"text": {"format": {"type": "json_object"}}},
}


@pytest.mark.parametrize("case", ["forced tool", "fixed format"])
def test_a_request_that_allows_no_free_reply_is_not_extended(looped, format, case):
    provider = looped(format, request={"tool_choice": FORCED[format]} if case == "forced tool" else SHAPED[format])

    assert requests_for_notes(provider) and not extensions(provider)


@pytest.mark.parametrize(
    "keys",
    [
        {"cache": {"lifetime_seconds": 1e-6}},
        {"cache": {"breakpoints": False}},
        {"compaction": {"summarizer": {"model": "cheap-model"}}},
    ],
    ids=["cold", "never cached", "another model"],
)
def test_without_a_warm_cache_the_prompt_stands_alone(looped, keys):
    provider = looped("anthropic", policy=policy(**keys))

    assert requests_for_notes(provider) and not extensions(provider)


def test_a_summarizer_that_was_given_gets_every_request_for_notes(looped, serve):
    other = serve(noting(reader(0), notes_on))

    assert not requests_for_notes(looped("chat", summarizer=other.openai()))
    assert requests_for_notes(other)


def test_a_retracted_result_reaches_no_later_request_not_even_through_a_note(serve, wrapped, format):
    def notes(seen):
        poisoned = [{"quote": "the moon is cheese", "text": "Cheese makes up the moon."}] * ("is cheese" in seen.text)
        return {"findings": notes_on(seen)["findings"] + poisoned}

    provider = serve(noting(reader(99), notes), window=WINDOW)
    loop = Loop(wrapped(provider, format, window=WINDOW), format)
    while "Cheese makes" not in "".join(seen.text for seen in provider.requests[-1:]):
        loop.reply(answer := loop.ask(), lambda path: short_log(path) + "\nthe moon is cheese" * (path == "log1"))
    for _ in range(5):
        loop.reply(answer := loop.ask(), short_log)
    context = contextkit.context_of(answer.response)
    context.retract(re.search(r"\b[0-9a-f]{12}\b", context.call("recall", {"query": "the moon is cheese"}))[0])
    provider.requests.clear()
    for _ in range(18):
        loop.reply(loop.ask(), short_log)

    assert extensions(provider)
    assert not [seen for seen in provider.requests if "cheese" in seen.text.lower()]


@pytest.mark.parametrize("secret", ["swordfishes", "p@s$-w0!"])
def test_a_secret_that_the_model_repeats_is_not_stored(looped, tmp_path, secret):
    def notes(seen):
        said = (f"Log in with passcode={secret} now.", f"The way in is {secret}.")
        leaks = [{"quote": "holds the reading", "text": text} for text in said]
        return {"findings": leaks}

    redaction = {"enabled": True, "scanner": False, "patterns": [r"passcode=(\S+)"]}
    provider = looped(
        "chat",
        notes=notes,
        policy=policy(redaction=redaction),
        read=lambda path: f"{short_log(path)} passcode={secret}",
    )

    assert secret in extensions(provider)[0].text
    assert "The way in is [REDACTED:pattern:" in provider.requests[-1].text
    assert not files_holding(tmp_path, secret)


def test_a_reply_that_leaves_before_it_was_ever_sent_goes_with_the_question(serve, wrapped):
    provider = serve(noting(reader(6), notes_on), window=WINDOW)
    loop = Loop(wrapped(provider, "chat", window=WINDOW), "chat")
    contextkit.context_of(loop.run(short_log).response).compact(before=len(loop.history))
    loop.say("And now?")
    loop.ask()

    [seen] = requests_for_notes(provider)
    assert seen.cache_read and "All read." in "".join(texts(seen.history[-1]))


def test_inspect_shows_what_summaries_cost(looped, format, tmp_path):
    provider = looped(format)
    asked = requests_for_notes(provider)

    assert json.loads(run("inspect", "--json", "--root", tmp_path)[1])["summary_cost"] == {
        "requests": len(asked),
        "input_tokens": sum(seen.tokens for seen in asked),
        "cached_tokens": sum(seen.cache_read for seen in asked),
        "output_tokens": sum(Say(json.dumps(notes_on(seen))).tokens for seen in asked),
        "conversation_input_tokens": sum(seen.tokens for seen in provider.requests if seen not in asked),
    }
    assert f"{sum(seen.cache_read for seen in asked):,} cached" in run("inspect", "--root", tmp_path)[1]
