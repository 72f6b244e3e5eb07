"""The caller's own list, followed from turn to turn without ever being changed."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from contextkit.conversation.branch import Chain
from contextkit.errors import InputError
from contextkit.history.messages import Count, Json, Message
from contextkit.redaction import read_redacted, redacted_message
from contextkit.wire import Format
from contextkit.wire.values import copied, fingerprint, is_sendable, plain, sendable, snapshot, unmarked

if TYPE_CHECKING:
    from contextkit._watch import Watch

_Watch: "type[Watch] | None"
try:
    from contextkit._watch import Watch as _Watch
except ImportError:  # built without a compiler: every message is compared with its snapshot, a few times slower
    _Watch = None

MAX_MESSAGES = 100_000


class CallerHistory:
    def __init__(self, root: str, format: Format, count: Count, redact: Callable[[str], str] | None) -> None:
        self._format, self._count, self._redact = format, count, redact
        self.messages: list[Message] = []
        self.chain = Chain(root)
        self.remarked: list[Message] = []
        """The messages whose cache markers the last update moved."""
        self._natives: list[Any] = []
        self._snapshots: list[Any] = []
        self._watch = _Watch() if _Watch else None
        self._reusable: dict[Message, int] = {}
        self._sendable: WeakKeyDictionary[Message, tuple[Json, Json]] = WeakKeyDictionary()

    def update(self, natives: list[Any], offset: int = 0) -> int:
        """Take the caller's list as it now is, and return how many messages are as they were."""
        if len(natives) > MAX_MESSAGES:
            raise InputError(f"The history has more than {MAX_MESSAGES:,} messages. Start a new conversation.")
        self.remarked = []
        same = min(len(natives), len(self.messages))
        for at in self._differences(natives):
            as_plain = plain(natives[at])
            if not isinstance(as_plain, dict) or fingerprint([as_plain]) != self.messages[at].digest:
                same = at
                break
            self._remark(self.messages[at], as_plain)
            self._remember(at, natives[at], as_plain)
        self._truncate(same)
        for at in range(same, len(natives)):
            try:
                as_plain = plain(natives[at])
                self.messages.append(self.read(as_plain))
            except InputError as error:
                raise InputError(f"Cannot read message {at + offset} of the history: {error}") from error
            self._snapshots.append(None)
            self._remember(at, natives[at], as_plain)
            self.chain.append(self.messages[at].digest)
        self._natives = natives
        return same

    def continued_by(self, natives: list[Any]) -> bool:
        if not self.messages or len(natives) < len(self.messages):
            return False
        return all(fingerprint([plain(natives[at])]) == self.messages[at].digest for at in self._differences(natives))

    def amended_by(self, natives: list[Any]) -> bool:
        """Whether they go on from these messages, with the last one changed as `amends` allows."""
        last = len(self.messages) - 1
        if not 0 < last < len(natives) - 1:
            return False
        earlier = (at for at in self._differences(natives) if at < last)
        if any(fingerprint([plain(natives[at])]) != self.messages[at].digest for at in earlier):
            return False
        return amends(self.read(plain(natives[last])), self.messages[last])

    def read(self, native: Json) -> Message:
        return read_redacted(native, self._format, self._count, self._redact)

    def outgoing(self, shown: Sequence[Message]) -> list[Json]:
        """The caller's own objects where a message is unchanged, and fresh copies of ours."""
        natives, reusable = self._natives, self._reusable
        return [natives[at] if (at := reusable.get(each)) is not None else self._copy(each) for each in shown]

    def _copy(self, message: Message) -> Json:
        """Copied afresh each turn, so that a caller who changes what we returned changes nothing of ours."""
        known = self._sendable.get(message)
        if known is None or known[0] is not message.native:
            known = self._sendable[message] = message.native, sendable(message.native)
        copy: Json = copied(known[1])
        return copy

    def _differences(self, natives: list[Any]) -> list[int]:
        suspects = self._watch.changed(natives) if self._watch else range(min(len(natives), len(self._snapshots)))
        return [at for at in suspects if natives[at] != self._snapshots[at]]

    def _remember(self, at: int, native: Any, as_plain: Json) -> None:
        self._snapshots[at] = snapshot(native, as_plain)
        if self._watch:
            self._watch.record(at, native)
        if self._snapshots[at] is as_plain and is_sendable(as_plain):
            self._reusable[self.messages[at]] = at
        else:
            self._reusable.pop(self.messages[at], None)

    def _remark(self, message: Message, native: Json) -> None:
        if native != message.native:
            message.native = native
            message.markers += 1
            if message.redacted and self._redact:
                message.redacted = redacted_message(native, self._redact)
            self.remarked.append(message)

    def _truncate(self, length: int) -> None:
        for message in self.messages[length:]:
            # A caller who feeds our output back leaves these in the log, where their markers would add up past four.
            self._remark(message, unmarked(message.native))
            self._reusable.pop(message, None)
        del self.messages[length:], self._snapshots[length:]
        self.chain.truncate(length)
        if self._watch:
            self._watch.truncate(length)


def amends(new: Message, old: Message) -> bool:
    """What a host does to drop a reminder: it changes a message only by adding or removing text, or takes it away."""
    if new.role == "assistant":
        return old.role in ("user", "system") and not old.results
    shorter, longer = sorted(("\n".join(block.text for block in each.blocks) for each in (old, new)), key=len)
    same_calls = [result.call_id for result in old.results] == [result.call_id for result in new.results]
    return same_calls and old.native.get("role") == new.native.get("role") and shorter in longer
