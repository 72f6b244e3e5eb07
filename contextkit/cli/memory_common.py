"""What the memory commands share."""

from pathlib import Path

from contextkit.memory.notebook import Notebook
from contextkit.memory.repository import Repository
from contextkit.memory.shelf import FolderShelf, StoreShelf
from contextkit.policy import Policy, resolve_policy
from contextkit.store import Store, open_store
from contextkit.store.opening import DATABASE_FILE, shared_url
from contextkit.store.store import scope_of
from contextkit.wire.tokens import counter


def open_notebook(root: Path, policy: str | None, namespace: str) -> Notebook:
    """Local memory is files alone, so no database is opened for it, except for the key of redaction's markers."""
    loaded = resolve_policy(policy, root)
    is_shared = shared_url(loaded)
    shelf = (
        StoreShelf(open_store(loaded, root, namespace)) if is_shared else FolderShelf(loaded, root, scope_of(namespace))
    )
    keyed = used_store(loaded, root, namespace) if loaded.redaction.enabled else None
    return Notebook(loaded, shelf, Repository(loaded, root), counter(loaded.tokenizer), keyed)


def used_store(policy: Policy, root: Path, namespace: str) -> Store | None:
    """The store that counts retrievals, if there is one yet."""
    exists = shared_url(policy) or (policy.inside(root, policy.offload.store) / DATABASE_FILE).exists()
    return open_store(policy, root, namespace) if exists else None
