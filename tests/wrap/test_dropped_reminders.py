"""A host that adds a reminder to each request, and drops it from the next, costs what any other does."""

import pytest

import contextkit
from contextkit.conversation.caller import CallerHistory
from contextkit.store import open_store
from contextkit.store.log import LogTables
from tests.support.provider import Say
from tests.wrap.loops import Loop

REMINDER = "<system-reminder>It is 14:00.</system-reminder>"
TURNS = 14


def within_the_last(history):
    return [*history[:-1], {**history[-1], "content": f"{history[-1]['content']}\n{REMINDER}"}]


def after_the_last(history):
    return [*history, {"role": "user", "content": REMINDER}]


class RemindingLoop(Loop):
    @property
    def request(self):
        request = super().request
        return request | {key: self.remind(request[key]) for key in ("input", "messages") if key in request}

    def go_on(self):
        self.say(f"Do part {len(self.history)}.")
        return self.ask()


@pytest.fixture(params=[within_the_last, after_the_last])
def reminding(request, serve, wrapped):
    def start(format, **options):
        provider = serve(lambda seen: Say(f"Part {len(provider.requests)} is done. " * 30), window=8000)
        loop = RemindingLoop(wrapped(provider, format, **options), format)
        loop.remind = request.param
        loop.ask()
        return provider, loop

    return start


def noted_calls(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self, argument: calls.append(argument) or method(self, argument))
    return calls


def test_the_history_is_not_read_or_stored_again(reminding, format, tmp_path, monkeypatch):
    provider, loop = reminding(format)
    context = contextkit.context_of(loop.go_on().response)
    context.pin("Use UTC.")
    for _ in range(TURNS):
        loop.go_on()
    read, looked_up = noted_calls(monkeypatch, CallerHistory, "read"), noted_calls(monkeypatch, LogTables, "aliases")
    walked = noted_calls(monkeypatch, LogTables, "ancestry")

    assert contextkit.context_of(loop.go_on().response) is context

    assert len(read) < 8 and sum(map(len, looked_up)) < 8 and walked == []
    sent = provider.requests[-1].text
    assert (sent.count("Use UTC."), sent.count("14:00"), provider.rejected) == (1, 1, [])
    database = open_store(contextkit.Policy(), tmp_path, "default").database
    assert database.rows("SELECT count(*) FROM marks")[0][0] <= 2
    assert database.rows("SELECT count(*) FROM nodes")[0][0] < 2 * len(loop.history)


@pytest.mark.parametrize("options", [{}, {"conversation": "named"}], ids=["unnamed", "named"])
def test_another_process_goes_on_with_the_view_and_the_pins(reminding, wrapped, options):
    provider, loop = reminding("chat", **options)
    for _ in range(TURNS):
        context = contextkit.context_of(loop.go_on().response)
    context.pin("Use UTC.")
    context.compact()
    loop.go_on()
    before = provider.requests[-1].history

    loop.client = wrapped(provider, "chat", **options)
    loop.go_on()

    assert "<context_record>" in str(before[0]) and "Use UTC." in str(before[0])
    assert provider.requests[-1].history[0] == before[0]
