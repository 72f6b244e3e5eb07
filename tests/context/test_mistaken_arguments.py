"""A caller's slip is refused where it is made, by name, and leaves the conversation usable."""

import uuid

import pytest

from contextkit import Context, ContextkitError, InputError


async def coroutine_hook(event):
    return False


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("namespace", 42),
        ("namespace", None),
        ("conversation", uuid.UUID(int=7)),
        ("policy", {"offload": {"delay_turns": 1}}),
        ("summarizer", "gpt-5"),
        ("summarizer", {"model": "gpt-5"}),
        ("before_rewrite", coroutine_hook),
        ("after_rewrite", "print"),
    ],
)
def test_an_option_of_the_wrong_kind_is_refused_at_once(tmp_path, option, value):
    with pytest.raises(ContextkitError, match=f"^{option} "):
        Context("chat", root=tmp_path, **{option: value})


@pytest.mark.parametrize(
    ("slip", "named"),
    [
        (lambda context: context.compact(["the port", "the flag"]), "focus"),
        (lambda context: context.pin({"role": "user", "content": "Keep this."}), "text"),
        (lambda context: context.pin("Keep this.", name=3), "name"),
        (lambda context: context.read(None), "id"),
        (lambda context: context.retract("3fa94c07e1", ValueError("wrong")), "reason"),
        (lambda context: context.assemble([{"role": "user", "content": "Hello."}]), "keyword arguments"),
    ],
)
def test_a_mistaken_call_changes_nothing(chat, slip, named):
    run = chat()
    before = run.send()
    with pytest.raises(InputError, match=named):
        slip(run.context)
    assert run.send().request == before.request
