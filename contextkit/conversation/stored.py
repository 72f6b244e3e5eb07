"""Reads a conversation back from the store alone, for tools that have no request in hand."""

import json
from dataclasses import replace

from contextkit.conversation import skeletons
from contextkit.conversation.branch import Branch
from contextkit.conversation.documents import documents_of
from contextkit.conversation.records import records_at
from contextkit.history.messages import Count, Message
from contextkit.history.records import TurnRecord
from contextkit.history.steps import Step
from contextkit.redaction import Redactor
from contextkit.retrieval.recall import Document
from contextkit.store import Store
from contextkit.wire import Format, format_named


def history(store: Store, conversation: str, count: Count, redact: Redactor | None = None) -> list[Message]:
    """The branch of the conversation's latest turn."""
    row = store.log.conversation(conversation)
    if row is None:
        return []
    nodes = store.log.ancestry(row.head)
    messages = skeletons.load(
        store, conversation, (node.message for node in nodes), format_named(row.format), count, redact
    )
    return [messages[node.message] for node in nodes]


def steps(store: Store, conversation: str, count: Count, redact: Redactor | None = None) -> list[Step]:
    """That branch as it is shown and searched: without what was retracted."""
    row = store.log.conversation(conversation)
    if row is None:
        return []
    branch = Branch("", format_named(row.format), count)
    branch.follow(0, history(store, conversation, count, redact))
    branch.retract(retracted(store, conversation))
    return branch.steps


def documents(store: Store, conversation: str, count: Count, redact: Redactor | None = None) -> list[Document]:
    store.expect(lambda: store.log.marks(conversation))
    row = store.log.conversation(conversation)
    if row is None:
        return []
    store.expect(lambda: store.log.ancestry(row.head))
    earlier = trimmed_documents(
        store, conversation, format_named(row.format), count, retracted(store, conversation), redact
    )
    answers = store.log.answers([row.head])
    return [
        *earlier,
        *documents_of(steps(store, conversation, count, redact), answers[-1].system_messages if answers else 0),
    ]


def trimmed_documents(
    store: Store, conversation: str, format: Format, count: Count, retracted: frozenset[str], redact: Redactor | None
) -> list[Document]:
    """What the host cut from the start of its own history. It ranks as older than everything else."""
    order = store.load_prefix(conversation, "trimmed:")
    digests = [key.removeprefix("trimmed:") for key in sorted(order, key=lambda key: json.loads(order[key]))]
    messages = skeletons.load(store, conversation, digests, format, count, redact) if digests else {}
    branch = Branch("", format, count)
    branch.follow(0, list(messages.values()))
    branch.retract(retracted)
    return [replace(each, position=-1) for each in documents_of(branch.steps) if each.block.id not in retracted]


def retracted(store: Store, conversation: str) -> frozenset[str]:
    return frozenset(mark.name for mark in store.log.marks(conversation) if mark.kind == "retract")


def turns(store: Store, conversation: str) -> list[TurnRecord]:
    """The turns on the latest branch, oldest first."""
    row = store.log.conversation(conversation)
    return records_at(store, {node.id: node.depth for node in store.log.ancestry(row.head)} if row else {})
