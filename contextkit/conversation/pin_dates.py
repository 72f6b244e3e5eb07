"""When each name was last pinned, so that a pin which an outage delayed does not replace a later one."""

from collections.abc import Iterable

from contextkit.conversation.history import History
from contextkit.history.messages import digest_of
from contextkit.history.records import Mark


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
        """The names of the delayed pins that another worker has pinned since. They are forgotten here."""
        names = {_key(name): name for name in self._late}
        stored = history.store.load_many(history.conversation, names) if names else {}
        overtaken = {names[key] for key, at in stored.items() if float(at) > self._made_at[names[key]]}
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
