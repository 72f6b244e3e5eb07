"""contextkit recall"""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from contextkit.cli.common import NamespaceOption, PolicyOption, RootOption
from contextkit.cli.terminal import say, warn
from contextkit.conversation import stored
from contextkit.errors import InputError
from contextkit.evaluation.inspection import conversation_named
from contextkit.history.messages import ID_DIGITS, encode
from contextkit.policy import resolve_policy
from contextkit.redaction import redactor
from contextkit.retrieval.recall import Recall
from contextkit.store import open_store
from contextkit.wire.tokens import counter

LOOKS_LIKE_ID = re.compile(r"[0-9a-fA-F]{10,64}")


def recall(
    what: Annotated[list[str] | None, typer.Argument(help="An id to read, or words to search for.")] = None,
    query: Annotated[str | None, typer.Option(help="Search for this, even if it looks like an id.")] = None,
    pattern: Annotated[str | None, typer.Option(help="Show only what matches this RE2 expression.")] = None,
    offset: Annotated[int, typer.Option(min=0, help="The character to start from.")] = 0,
    raw: Annotated[bool, typer.Option("--raw", help="Write the whole original, byte for byte.")] = False,
    conversation: Annotated[str | None, typer.Option(help="A name or id. Otherwise the one used last.")] = None,
    root: RootOption = Path(),
    policy: PolicyOption = None,
    namespace: NamespaceOption = "default",
) -> None:
    """Run the model's recall tool from a shell. With no arguments, list what there is."""
    words = " ".join(what or [])
    id = words if LOOKS_LIKE_ID.fullmatch(words) else None
    if words and not id:
        if query:
            raise InputError("Give the words to search for once: as arguments or as --query.")
        query = words
    loaded = resolve_policy(policy, root)
    store = open_store(loaded, root, namespace, create=False)
    # The tool answers a bad id with advice; a script needs it to fail.
    original = store.read(id) if id else None
    if raw:
        if original is None or query or pattern or offset:
            raise InputError("--raw writes one whole item: give its id, and nothing to search for.")
        sys.stdout.buffer.write(encode(original.content) if isinstance(original.content, str) else original.content)
        return
    row, count = conversation_named(store, conversation), counter(loaded.tokenizer)
    if not (id or conversation) and store.log.conversations()[1:]:
        warn(f"searching {row.name or row.id[:ID_DIGITS]}, the conversation used last; --conversation picks another.")
    arguments = {"id": id, "query": query, "pattern": pattern, "offset": offset}
    reply = Recall(store, row.id, loaded, count).answer(
        arguments, stored.documents(store, row.id, count, redactor(loaded, store))
    )
    say(reply)
    if reply.media:
        say("Save it with --raw > FILE.", stderr=True)
