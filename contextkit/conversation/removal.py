"""Clean-up or erasure may remove a conversation while a process still holds it. Its next request stores it anew."""

from contextkit.conversation.bound import Bound
from contextkit.conversation.erasure import Eraser
from contextkit.conversation.settings import Settings
from contextkit.errors import StoreError
from contextkit.history.records import TurnRecord
from contextkit.store.opening import Backend


def was_removed(bound: Bound, base: TurnRecord | None) -> bool:
    """`base` is the turn to look for if this process has given none."""
    turn = bound.records.last or base
    try:
        if turn is None or bound.history.failure or bound.history.store.log.holds(turn):
            return False
        bound.marks.refresh()
    except StoreError:  # whatever comes next meets the same failure
        return False
    return True


def erase(settings: Settings, bound: Bound) -> None:
    history, store = bound.history, bound.history.store
    backend = Backend(store.database, store.blobs).for_upkeep()
    eraser = Eraser(settings.policy, settings.root, backend, store.namespace)
    eraser.conversation(history.conversation if history.name is None else history.name)
    bound.marks.forget()
