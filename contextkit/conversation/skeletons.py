"""A message in the store: its native shape, with references in place of the text and media stored beside it."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import Any

from contextkit.errors import StoreError
from contextkit.history.messages import Count, Json, Media, Message
from contextkit.redaction import Redactor, read_redacted
from contextkit.store import Artifact, Store
from contextkit.wire import Format
from contextkit.wire.media import base64_of
from contextkit.wire.values import unmarked, with_strings

REFERENCE = "$contextkit"
INLINE_CHARS = 100
KEY_DIGITS = 24
MISSING = "[this content is no longer in the store]"


def save(store: Store, conversation: str, message: Message, *, replace: bool = False) -> None:
    digests = {block.text: block.digest for block in message.blocks if len(block.text) > INLINE_CHARS}
    encoded = {base64_of(item): item.digest for item in message.all_media}

    def referenced(text: str) -> Any:
        if text in digests:
            return {REFERENCE: [digests[text], ""]}
        header = text[: text.find(",", 0, 250) + 1] if encoded else ""
        digest = encoded.get(text[len(header) :])
        return {REFERENCE: [digest, header]} if digest else text

    skeleton = with_strings(unmarked(message.redacted or message.native), referenced)
    key, old_key = _keys(message.digest)
    store.save(conversation, key, json.dumps(skeleton), replace=replace)
    if replace:
        store.delete(conversation, old_key)


def load(
    store: Store,
    conversation: str,
    digests: Iterable[str],
    format: Format,
    count: Count,
    redact: Redactor | None = None,
) -> dict[str, Message]:
    keys = {digest: _keys(digest) for digest in digests}
    found = store.load_many(conversation, chain(*keys.values()))
    skeletons = {digest: found.get(key) or found.get(old_key, "") for digest, (key, old_key) in keys.items()}
    if not all(skeletons.values()):
        raise StoreError("Part of this conversation's log is missing from the store. Send its original history.")
    wanted: set[str] = set()
    for skeleton in skeletons.values():
        json.loads(skeleton, object_hook=lambda value: wanted.update(value.get(REFERENCE, ())[:1]))
    artifacts = store.read_many(wanted)

    def filled(value: Json) -> Any:
        if REFERENCE not in value:
            return value
        digest, header = value[REFERENCE]
        return header + _text(artifacts[digest]) if digest in artifacts else MISSING

    messages = {}
    for digest, skeleton in skeletons.items():
        messages[digest] = read_redacted(json.loads(skeleton, object_hook=filled), format, count, redact)
        messages[digest].digest = digest  # what was redacted or is missing would hash otherwise
    return messages


def _keys(digest: str) -> tuple[str, str]:
    """Its key within the conversation, and the one that it had in format 1."""
    return f"message:{digest[:KEY_DIGITS]}", f"message:{digest}"


def _text(artifact: Artifact) -> str:
    content = artifact.content
    return content if isinstance(content, str) else base64_of(Media(artifact.media_type, content, 0))
