"""The ledger on both kinds of store: its rows stay with their namespace, and go with their conversation."""

import json

from contextkit import Context
from contextkit.store.opening import project_namespace
from tests.support.command import run


def answered(root, namespace, conversation):
    context = Context("chat", root=root, namespace=namespace, conversation=conversation)
    turn = context.assemble({"model": "gpt-5", "messages": [{"role": "user", "content": "Hello."}]})
    turn.observe({"usage": {"prompt_tokens": 100, "completion_tokens": 7}})


def tokens(root, *options):
    return json.loads(run("stats", "--json", "--root", root, *options)[1])["all_time"]["sent"]["input_tokens"]


def test_rows_are_counted_by_namespace_and_erased_with_their_conversation(backend, tmp_path):
    for namespace, conversation in (("ann", "one"), ("ann", "two"), ("bob", "one")):
        answered(tmp_path, namespace, conversation)
    assert (tokens(tmp_path), tokens(tmp_path, "--namespace", "ann")) == (300, 200)
    assert run("gc", "--erase", "one", "--namespace", "ann", "--root", tmp_path)[0] == 0
    assert (tokens(tmp_path), tokens(tmp_path, "--namespace", "ann")) == (200, 100)

    answered(tmp_path, project_namespace(tmp_path), "session")
    assert tokens(tmp_path) == {"local": 300, "shared": 100}[backend], "a project sees only its own in a shared store"
