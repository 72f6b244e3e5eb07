"""What of a service's folder, and of other customers, reaches a customer's chat."""

import json

import pytest

from contextkit import Context
from contextkit.policy import resolve_policy

STAFF_ONLY = {
    "docs/runbook.md": "# Refund\nStaff only: a refund above 500 needs override ZEBRA.",
    "docs/decisions/0001-refund.md": "# Refund\nStaff only: we refund nobody in Zebraland.",
    "README.md": "# Refund service\nStaff only: the refund database is zebra-1.",
    "PLAN.md": "- [ ] Staff only: end every refund",
    ".memory/MEMORY.md": "- Staff only: stall each refund for a week.",
    ".memory/notes.md": "- Staff only: the refund script is zebra.sh.",
}


def chat(root, policy, **options):
    context = Context("chat", policy=policy, root=root, window=8000, **options)
    request = context.assemble({"messages": [{"role": "user", "content": "Where is my refund?"}]}).request
    return context, json.dumps(request) + context.call("recall", {"query": "refund"})


@pytest.mark.parametrize("name", STAFF_ONLY)
def test_no_file_of_the_service_reaches_a_customer(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(STAFF_ONLY[name])

    assert "Staff only" in chat(tmp_path, None)[1]
    for options in ({}, {"conversation": "ticket-1"}, {"namespace": "customer-1"}):
        context, shown = chat(tmp_path, "support", **options)
        assert "Staff only" not in shown and not context.owns("remember")


def test_what_is_remembered_stays_with_its_customer(tmp_path):
    policy = resolve_policy("support", tmp_path).model_copy(update={"agent_tools": ("remember",)})
    chat(tmp_path, policy, namespace="ann")[0].call("remember", {"text": "Her refund goes to account 5521."})

    assert "5521" in chat(tmp_path, policy, namespace="ann", conversation="later")[1]
    assert "5521" not in chat(tmp_path, policy, namespace="bob")[1]
    assert not chat(tmp_path, policy, conversation="ticket-1")[0].owns("remember")
