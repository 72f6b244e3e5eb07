"""Copies a project's memory files into a shared store. No file that was changed there is ever replaced."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from contextkit.errors import StoreError
from contextkit.history.messages import digest_of
from contextkit.memory.shelf import DEFAULT_SCOPE, NAMESPACES, Files, FolderShelf, StoreShelf
from contextkit.policy import Policy
from contextkit.store.opening import Backend

_COPIED = "memory/copied/"
"""Before a file's name, a key in the local store: the hash of that file as it was last copied."""


def carry_over(
    policy: Policy, root: Path, source: Backend, target: Backend, leave_out: Callable[[str, Files], None]
) -> int:
    """Returns how many files were new or newer. `leave_out` takes a `Store.namespace`, and edits its files."""
    others = policy.inside(root, policy.memory.folder).glob(f"{NAMESPACES}/*/")
    copied = 0
    for scope in (DEFAULT_SCOPE, *sorted(folder.name for folder in others)):
        leave_out(scope, local := FolderShelf(policy, root, scope).read())
        if local:
            here = source.scoped(scope)
            sent = here.load_prefix("", _COPIED)
            copied += StoreShelf(target.scoped(scope)).update(partial(_copy_in, local, sent, scope))
            for name, text in local.items():
                here.save("", _COPIED + name, digest_of(text), replace=True)
    return copied


def _copy_in(local: Files, sent: dict[str, str], scope: str, shared: Files) -> int:
    changed = [name for name, text in local.items() if shared.get(name) != text]
    for name in changed:
        if name in shared and digest_of(shared[name]) != sent.get(_COPIED + name):
            raise StoreError(
                f"The shared store already has another {name} in the namespace {scope}. "
                "Rename the local file, so that both are kept, and copy again."
            )
    shared.update(local)
    return len(changed)
