"""When each name was last pinned, so that a pin which an outage delayed undoes nothing that came after it."""

from collections.abc import Iterable

from contextkit.conversation.history import History
from contextkit.history.messages import digest_of
from contextkit.history.records import Mark
from contextkit.store.erasures import erased_at


class PinDates:
    """Of the pins that wait to be saved. Only a shared store keeps dates, since only there are pins saved late."""

    def __init__(self) -> None:
        self._made_at: dict[str, float] = {}
        self._late: set[str] = set()

    def made(self, name: str, at: float) -> None:
        self._made_at[name] = at
        self._late.discard(name)

    def delayed(self) -> None:
        self._late = set(self._made_at)

    def overtaken(self, history: History) -> set[str]:
        """The delayed names that have since been pinned again, or erased. They are forgotten here."""
        if not self._late:
            return set()
        store, conversation = history.store, history.conversation
        stored = store.load_many(conversation, map(_key, self._late))
        erased = erased_at(store.database, store.namespace, conversation) or 0
        changed = {name: max(float(stored.get(_key(name), 0)), erased) for name in self._late}
        overtaken = {name for name, at in changed.items() if at > self._made_at[name]}
        self.forget(overtaken)
        return overtaken

    def due(self, marks: Iterable[Mark], history: History) -> list[str]:
        """The names among these whose dates are to be written."""
        pins = (mark.name for mark in marks if mark.kind == "pin")
        return sorted(self._made_at.keys() & pins) if history.store.database.is_remote else []

    def write(self, names: Iterable[str], history: History) -> None:
        for name in names:
            history.store.save(history.conversation, _key(name), repr(self._made_at[name]), replace=True)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._made_at.pop(name, None)
            self._late.discard(name)


def _key(name: str) -> str:
    return f"pinned:{digest_of(name)[:32]}"
