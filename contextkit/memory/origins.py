"""Which conversation wrote which memory, so that erasing one can forget the other.

It is kept apart from the conversation's own rows, since a memory outlives the clean-up of those.
"""

from collections.abc import Iterable

from contextkit.history.messages import digest_of
from contextkit.store import Store


def note_origin(store: Store, owner: str, id: str) -> None:
    """`owner` is a conversation's name, or its id if it has none."""
    store.save("", _prefix(owner) + id, "")


def written_by(store: Store, owners: Iterable[str]) -> set[str]:
    return {key.rpartition("/")[2] for owner in owners for key in store.load_prefix("", _prefix(owner))}


def drop_origins(store: Store, owners: Iterable[str], ids: Iterable[str]) -> None:
    for key in [_prefix(owner) + id for owner in owners for id in ids]:
        store.delete("", key)


def _prefix(owner: str) -> str:
    return f"memory/from/{digest_of(owner)[:32]}/"
