"""Finds the conversations that a command is about, without being told their namespace."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from contextkit.errors import GoneError, InputError, StoreError, UnknownIdError
from contextkit.history.messages import ID_DIGITS
from contextkit.policy import Policy
from contextkit.store import Artifact, ConversationRow, Store
from contextkit.store.log import conversations_in
from contextkit.store.opening import Backend, open_backend, project_namespace, shared_url
from contextkit.store.store import scope_as_listed


class Located(NamedTuple):
    store: Store
    row: ConversationRow

    @property
    def label(self) -> str:
        return self.row.name or self.row.id[:ID_DIGITS]


@dataclass(frozen=True)
class Locator:
    backend: Backend
    scope: str | None
    """None for every namespace."""

    @staticmethod
    def of(policy: Policy, root: Path, namespace: str | None) -> "Locator":
        """A shared store may hold other projects, so one that `contextkit run` was used in keeps to its own."""
        backend = open_backend(policy, root, create=False)
        if namespace is not None:
            return Locator(backend, scope_as_listed(namespace))
        own = Locator(backend, project_namespace(root))
        return own if shared_url(policy) and own.conversations() else Locator(backend, None)

    def conversations(self) -> list[Located]:
        """Newest first."""
        rows = conversations_in(self.backend.database, self.scope)
        return [Located(self.backend.scoped(scope), row) for scope, row in rows]

    def conversation(self, name: str | None) -> Located:
        """By name or the start of its id; otherwise the one used last."""
        known = self.conversations()
        if not known:
            where = "in this namespace. Leave out --namespace to look in all" if self.scope else "yet. Check --root"
            raise StoreError(f"The store has no conversation {where}.")
        if name is None:
            return known[0]
        found = [each for each in known if each.row.name == name]
        found = [each for each in found if each.store.namespace == "default"] or found
        found = found or [each for each in known if each.row.id.startswith(name)]
        if len(found) != 1:
            raise InputError(f"{len(found)} conversations match {name!r}. `contextkit inspect --list` shows their ids.")
        return found[0]

    def holding(self, id: str) -> tuple["Locator", Artifact]:
        """What has this id, and its namespace. Of several, the one used last."""
        scopes = [self.scope] if self.scope else [each.store.namespace for each in self.conversations()]
        errors: list[UnknownIdError] = []
        for scope in dict.fromkeys([*scopes, self.scope or "default"]):
            try:
                return Locator(self.backend, scope), self.backend.scoped(scope).read(id)
            except UnknownIdError as error:
                errors.append(error)
        raise max(errors, key=lambda error: isinstance(error, GoneError))  # a reason why it is gone says more
