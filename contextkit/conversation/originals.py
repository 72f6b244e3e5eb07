"""A text's id is the hash of its redacted copy, so it changes with the patterns. Its original ties those ids together.

The original is never stored. A tombstone stands under its digest, and names the copy that was made last.
"""

import re
from collections.abc import Iterable, Set

from contextkit.history.messages import Block, Media
from contextkit.store import Store

_COPY = re.compile(r"The rest of it is ([0-9a-f]+)\.$")


def bury(store: Store, original: Block | Media, copy: Block | Media) -> None:
    store.bury(original.digest, f"it held a secret and was redacted. The rest of it is {copy.id}.")


def copy_named_in(reason: str) -> str | None:
    return found[1] if (found := _COPY.search(reason)) else None


def renamed(store: Store, ids: Set[str], items: Iterable[tuple[Block | Media, Block | Media]]) -> dict[str, str]:
    """The id that each of `ids` has now. `items` are originals, each with its present copy or with itself."""
    pairs = list(items)
    reasons = store.tombstones(original.digest for original, _ in pairs)
    return {
        id: copy.id
        for original, copy in pairs
        for id in (original.id, copy_named_in(reasons.get(original.digest, "")))
        if id and id in ids
    }
