"""contextkit recall"""

import re
import sys
from typing import Annotated

import typer

from contextkit.cli.common import AnyNamespaceOption, NearestRootOption, PolicyOption, nearest_root
from contextkit.cli.terminal import say, warn
from contextkit.conversation import stored
from contextkit.errors import InputError
from contextkit.evaluation.locating import Locator
from contextkit.history.messages import encode
from contextkit.policy import resolve_policy
from contextkit.redaction import redactor
from contextkit.retrieval.recall import Recall
from contextkit.wire.tokens import counter

LOOKS_LIKE_ID = re.compile(r"[0-9a-fA-F]{10,64}")


def recall(
    what: Annotated[list[str] | None, typer.Argument(help="An id to read, or words to search for.")] = None,
    query: Annotated[str | None, typer.Option(help="Search for this, even if it looks like an id.")] = None,
    pattern: Annotated[str | None, typer.Option(help="Show only what matches this RE2 expression.")] = None,
    offset: Annotated[int, typer.Option(min=0, help="The character to start from.")] = 0,
    raw: Annotated[bool, typer.Option("--raw", help="Write the whole original, byte for byte.")] = False,
    conversation: Annotated[str | None, typer.Option(help="A name or id. Otherwise the one used last.")] = None,
    root: NearestRootOption = None,
    policy: PolicyOption = None,
    namespace: AnyNamespaceOption = None,
) -> None:
    """Run the model's recall tool from a shell. With no arguments, list what there is."""
    words = " ".join(what or [])
    id = words if LOOKS_LIKE_ID.fullmatch(words) else None
    if words and not id:
        if query:
            raise InputError("Give the words to search for once: as arguments or as --query.")
        query = words
    folder = root or nearest_root(policy)
    loaded = resolve_policy(policy, folder)
    locator = Locator.of(loaded, folder, namespace)
    if id:  # The tool answers a bad id with advice; a script needs it to fail.
        locator, original = locator.holding(id)
    if raw:
        if not id or query or pattern or offset:
            raise InputError("--raw writes one whole item: give its id, and nothing to search for.")
        sys.stdout.buffer.write(encode(original.content) if isinstance(original.content, str) else original.content)
        return
    located, count = locator.conversation(conversation), counter(loaded.tokenizer)
    store, row = located
    if not (id or conversation) and locator.conversations()[1:]:
        warn(f"searching {located.label}, the conversation used last; --conversation picks another.")
    arguments = {"id": id, "query": query, "pattern": pattern, "offset": offset}
    reply = Recall(store, row.id, loaded, count).answer(
        arguments, stored.documents(store, row.id, count, redactor(loaded, store))
    )
    say(reply)
    if reply.media:
        say("Save it with --raw > FILE.", stderr=True)
