"""A named conversation is steered from any worker."""

from functools import partial

import pytest

from contextkit import Context, Policy, StoreError
from tests.context.guarantees import id_of
from tests.context.test_conversations_apart import PRICES, SHARED, model, pins_in, request, user
from tests.support.shared_store import new_shared_url

EDITED = [*SHARED[:2], user("What do pans cost?")]


@pytest.fixture(params=["local", "postgres"])
def named(request, tmp_path, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", new_shared_url(bucket=False))
    return partial(Context, format="chat", root=tmp_path, window=8000, conversation="ticket")


def pins(context, history):
    return pins_in(context.assemble(request(history)).request)


def test_a_context_that_has_not_assembled_pins_and_retracts(named):
    named().pin("before any turn", name="rule")
    worker, other = named(), named(conversation="other")
    assert pins(worker, SHARED[:5]) == {"before any turn"}
    other.assemble(request(SHARED[:5]))
    other.retract(id_of(PRICES), "theirs")
    assert PRICES in str(worker.assemble(request(SHARED[:5])).request)

    worker.pin("the worker's", name="own")
    named().pin("later")
    named().pin("", name="rule")
    named().pin("", name="own")
    named().retract(id_of(PRICES), "out of date")
    for context in (worker, named()):
        sent = context.assemble(request(SHARED)).request
        assert pins_in(sent) == {"later"} and PRICES not in str(sent)
        with pytest.raises(LookupError, match="out of date"):
            context.read(id_of(PRICES))


def test_it_need_not_know_the_format(named):
    worker = named()
    worker.assemble(request(SHARED[:5]))
    named(format="anthropic").pin("from afar")
    named(format="responses").retract(id_of(PRICES))
    sent = worker.assemble(request(SHARED)).request
    assert pins_in(sent) == {"from afar"} and PRICES not in str(sent)


def test_an_edit_undoes_only_the_pins_of_the_turns_that_it_undoes(named):
    behind, worker = named(), named()
    behind.assemble(request(SHARED[:3]))
    worker.assemble(request(SHARED[:5]))
    worker.pin("about kettles")
    behind.pin("from a worker that is behind")
    named().pin("from afar")
    assert pins(named(), EDITED) == {"from a worker that is behind", "from afar"}
    assert len(pins(named(), SHARED)) == 3


def test_a_pin_after_a_side_question_under_the_same_name_reaches_the_main_history(named):
    worker = named()
    for history in (SHARED[:3], [user("Think of a title.")]):
        worker.assemble(request(history))
    worker.pin("after the title")
    assert pins(named(), SHARED[:5]) == {"after the title"}


def test_a_pin_that_was_replaced_from_afar_does_not_return_with_a_dropped_reminder(named):
    worker = named()
    worker.assemble(request([*SHARED[:2], user("Go on. Be brief.")]))
    worker.pin("old", name="rule")
    named().pin("new", name="rule")
    assert pins(worker, [*SHARED[:2], user("Go on."), model("Yes."), user("More.")]) == {"new"}


def test_steering_that_cannot_be_stored_says_so(tmp_path, caplog):
    (tmp_path / ".agent").write_text("in the way")
    named = partial(Context, "chat", root=tmp_path, window=8000, conversation="ticket")
    (context := named()).pin("here only")
    assert "store_failed" in caplog.text and pins(context, SHARED) == {"here only"}
    with pytest.raises(StoreError):
        named(policy=Policy(on_failure="raise")).pin("everywhere")
    with pytest.raises(StoreError):
        named().retract(id_of(PRICES))
