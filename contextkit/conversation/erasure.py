"""Erases a conversation or a namespace from the store and from memory. docs/how-to/erasure.md says what that covers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from contextkit.conversation import stored
from contextkit.conversation.history import root_of
from contextkit.conversation.settings import Folder, PolicySource, require_text
from contextkit.errors import InputError, StoreError
from contextkit.history.messages import ID_DIGITS
from contextkit.memory.notebook import without_memories
from contextkit.memory.origins import drop_origins, written_by
from contextkit.memory.shelf import Files, FolderShelf, StoreShelf
from contextkit.memory.usage import forget_use
from contextkit.policy import Policy, resolve_policy
from contextkit.store import ConversationRow, Store, erasing
from contextkit.store.copying import is_erased
from contextkit.store.erasures import WHOLE_NAMESPACE
from contextkit.store.opening import Backend, open_for_upkeep
from contextkit.store.store import scope_of
from contextkit.wire.formats import REGISTERED

_SAVED = re.compile(r"Saved as memory ([0-9a-f]{12})\.")


@dataclass(frozen=True)
class Erased:
    conversations: tuple[str, ...]
    """Their ids."""
    memories: int
    """For a whole namespace, its memory files."""

    def __bool__(self) -> bool:
        return bool(self.conversations or self.memories)


def erase(conversation: str, *, namespace: str = "default", root: Folder = None, policy: PolicySource = None) -> bool:
    """Erase the conversation of this name or id, with the memories that it wrote. False if nothing of it was found."""
    require_text("conversation", conversation)
    return bool(_eraser(namespace, root, policy).conversation(conversation))


def erase_namespace(namespace: str, *, root: Folder = None, policy: PolicySource = None) -> bool:
    """Erase every conversation of this namespace, and all of its memory. False if it held neither."""
    return bool(_eraser(namespace, root, policy).everything())


def _eraser(namespace: str, root: Folder, policy: PolicySource) -> "Eraser":
    require_text("namespace", namespace)
    folder = Path(root or ".").resolve()
    loaded = resolve_policy(policy, folder)
    return Eraser(loaded, folder, open_for_upkeep(loaded, folder), scope_of(namespace))


class Eraser:
    """Memory goes first: what it was written from is still there, should that fail and be tried again."""

    def __init__(self, policy: Policy, root: Path, backend: Backend, scope: str, *, dry_run: bool = False) -> None:
        self._policy, self._backend, self._dry_run = policy, backend, dry_run
        self._store = backend.scoped(scope)
        self._folder = FolderShelf(policy, root, scope)

    def conversation(self, wanted: str, least_digits: int = ID_DIGITS) -> Erased:
        rows, store = self._named(wanted, least_digits), self._store
        owners = {wanted, *map(_owner_of, rows)}
        memories = _memories_of(store, owners, rows)
        ids = [row.id for row in rows]
        if memories and not self._dry_run:
            for shelf in (self._folder, StoreShelf(store)):
                shelf.update(lambda files: without_memories(files, memories, self._policy))
            for id in memories:
                forget_use(store, id)
            drop_origins(store, owners, memories)
        if not self._dry_run:
            # A name that is not listed may have rows from a first turn that failed, or be on its way in a copy.
            possible = [root_of(store.namespace, format, wanted) for format in REGISTERED]
            erasing.erase(self._backend, store.namespace, sorted({*ids, *possible}))
        return Erased(tuple(ids), len(memories))

    def everything(self) -> Erased:
        store = self._store
        ids = tuple(row.id for row in store.log.conversations())
        files = len(self._folder.names()) + len(StoreShelf(store).read())
        if not self._dry_run:
            self._folder.clear()
            erasing.erase_namespace(self._backend, store.namespace)
        return Erased(ids, files)

    def _named(self, wanted: str, least_digits: int) -> Sequence[ConversationRow]:
        if (named := self._store.log.named(wanted)) or not re.fullmatch(f"[0-9a-f]{{{least_digits},}}", wanted):
            return named
        found = self._store.log.beginning_with(wanted)
        if len(found) > 1:
            raise InputError(f"No single conversation has an id that begins with {wanted}. Give more digits.")
        return found


def leave_out_erased(policy: Policy, source: Backend, target: Backend, scope: str, files: Files) -> None:
    """Take from a namespace's memory files, on their way to another store, what that store has erased."""
    old, new = source.scoped(scope), target.scoped(scope)
    if is_erased(old, new, WHOLE_NAMESPACE):
        files.clear()
    rows = [row for row in old.log.conversations() if is_erased(old, new, row.id)] if files else []
    without_memories(files, _memories_of(old, set(map(_owner_of, rows)), rows), policy)


def _memories_of(store: Store, owners: set[str], rows: Sequence[ConversationRow]) -> set[str]:
    return written_by(store, owners).union(*(_saved_in(store, row) for row in rows))


def _owner_of(row: ConversationRow) -> str:
    return row.id if row.name is None else row.name


def _saved_in(store: Store, row: ConversationRow) -> set[str]:
    """Format 1 noted no origins, but its log has the tool's answers. A damaged log must not stop an erasure."""
    with suppress(StoreError):
        messages = stored.history(store, row.id, len)
        calls = {call.id for message in messages for call in message.calls if call.name.endswith("remember")}
        results = (result for message in messages for result in message.results if result.call_id in calls)
        return {found[1] for result in results for block in result.blocks if (found := _SAVED.match(block.text))}
    return set()
