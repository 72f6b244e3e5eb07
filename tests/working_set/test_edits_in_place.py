"""A long history is checked by address, not by content. None of these ways of changing it may slip through."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
from anthropic.types import TextBlock
from pydantic import BaseModel, Field

from contextkit import Context

CHANGES = {
    "a value": lambda message: message["content"][0].update(text="the port is 7311"),
    "a new part": lambda message: message["content"].append({"type": "text", "text": "the port is 7311"}),
    "a replaced part": lambda message: message["content"].__setitem__(0, {"type": "text", "text": "the port is 7311"}),
    "a replaced list": lambda message: message.update(content="the port is 7311"),
    "an SDK object's field": lambda message: setattr(message["content"][1], "text", "the port is 7311"),
}


def history():
    messages = [{"role": "user", "content": "Start."}]
    for number in range(300):
        parts = [{"type": "text", "text": f"Step {number}. " + "word " * 40}, TextBlock(type="text", text="Next.")]
        messages += [{"role": "assistant", "content": parts}, {"role": "user", "content": "Go on."}]
    return messages


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_to_a_message_that_left_the_view_is_noticed(tmp_path, change):
    context, messages = Context("anthropic", root=tmp_path, window=4_000), history()
    context.assemble({"messages": messages})
    assert "port is" not in context.call("recall", {"query": "7311"})
    change(messages[11])
    context.assemble({"messages": messages})
    assert "the port is 7311" in context.call("recall", {"query": "7311"})


def test_an_equal_copy_is_the_same_history(tmp_path):
    context, messages = Context("anthropic", root=tmp_path, window=4_000), history()
    first = context.assemble({"messages": messages})
    again = context.assemble({"messages": copy.deepcopy(messages)})
    assert (again.request, again.events) == (first.request, ())


class Said(BaseModel):
    role: str
    content: str
    unsent: object = Field(exclude=True)


def assert_an_edit_is_noticed(root, messages, unsent):
    context = Context("chat", root=root, window=4_000)
    messages.append(Said(role="user", content="Start.", unsent=unsent))
    context.assemble({"messages": messages})
    messages[0].content = "the port is 7311"
    assert context.assemble({"messages": messages}).request["messages"][0]["content"] == "the port is 7311"


def test_a_message_whose_unsent_field_nests_deeply_is_still_watched(tmp_path):
    nested = []
    for _ in range(300):
        nested = [nested]
    assert_an_edit_is_noticed(tmp_path, [], nested)


def test_a_message_may_point_back_at_its_history(tmp_path):
    """In a process of its own, since an endless walk in C would take the whole test run down."""
    script = f"import {__name__} as test; own = []; test.assert_an_edit_is_noticed({str(tmp_path)!r}, own, own)"
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=False).returncode == 0
