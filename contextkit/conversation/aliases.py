"""The aliases that this process has made. It need not wait for the store to know them, or to have taken them."""

from collections.abc import Iterable

from contextkit.conversation.branch import Branch
from contextkit.store import Store


class OwnAliases:
    def __init__(self) -> None:
        self._places: dict[str, tuple[str, int]] = {}
        """A node and its depth, by key."""
        self._unwritten: set[str] = set()

    def add(self, key: str, branch: Branch) -> None:
        """The key stands for the branch as it now is."""
        self._places[key] = branch.head, len(branch)
        self._unwritten.add(key)

    def among(self, keys: Iterable[str], branch: Branch) -> dict[str, str]:
        """The nodes of those that lead to somewhere on this branch."""
        return {key: place[0] for key in keys if (place := self._places.get(key)) and branch.holds(*place)}

    def write(self, store: Store, conversation: str, branch: Branch) -> None:
        """Within the transaction that saves the branch. Call `written` once that has succeeded."""
        if nodes := self.among(sorted(self._unwritten), branch):
            store.log.add_aliases(conversation, nodes)

    def written(self) -> None:
        self._unwritten.clear()
