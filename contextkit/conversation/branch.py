"""The history of the branch in hand: what really happened, hidden steps included, as a hash chain."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from contextkit.history.hosts.ours import HostWithRecall
from contextkit.history.messages import RETRACTED, Count, Message, digest_of
from contextkit.history.records import Node
from contextkit.history.steps import BUILT_IN_HOSTS, Step, steps_of
from contextkit.policy.hosts import Hosts
from contextkit.wire import Format

KEY_DIGITS = 32


def link(*parts: str) -> str:
    return digest_of("\0".join(parts))[:KEY_DIGITS]


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    length = min(len(first), len(second))
    if first[:length] == second[:length]:
        return length
    return next(at for at in range(length) if first[at] != second[at])


class Chain:
    """`keys[n]` names the first n messages. An update hashes only what differs from last time."""

    def __init__(self, root: str) -> None:
        self.keys = [root]
        self._digests: list[str] = []

    def update(self, digests: list[str]) -> None:
        same = shared_length(self._digests, digests)
        self.truncate(same)
        for digest in digests[same:]:
            self.append(digest)

    def append(self, digest: str) -> None:
        self._digests.append(digest)
        self.keys.append(link(self.keys[-1], digest))

    def truncate(self, length: int) -> None:
        del self._digests[length:], self.keys[length + 1 :]


class Branch:
    def __init__(self, root: str, format: Format, count: Count, hosts: Hosts = BUILT_IN_HOSTS) -> None:
        self._format, self._count, self._hosts = format, count, hosts
        self.messages: list[Message] = []
        self.chain = Chain(root)
        self.retracted: frozenset[str] = frozenset()
        self._steps: list[Step] = []
        self._withheld: set[Step] = set()
        self._first_call: dict[str, int] = {}
        self._grouped = 0

    def __len__(self) -> int:
        return len(self.messages)

    @property
    def head(self) -> str:
        return self.chain.keys[-1]

    def holds(self, node: str, depth: int) -> bool:
        return depth <= len(self) and self.chain.keys[depth] == node

    def nodes(self, start: int) -> list[Node]:
        keys = self.chain.keys
        return [Node(keys[at + 1], keys[at], at + 1, self.messages[at].digest) for at in range(start, len(self))]

    def follow(self, depth: int, messages: Iterable[Message]) -> int:
        """Make these the messages from `depth` on, keeping those that already are. Returns the depth reached."""
        for message in messages:
            if depth == len(self) or self.messages[depth] is not message:
                self.rewind(depth)
                self.messages.append(message)
                self.chain.append(message.digest)
            depth += 1
        return depth

    def rewind(self, depth: int) -> None:
        if depth < len(self):
            del self.messages[depth:]
            self.chain.truncate(depth)
            self._regroup_from(depth)

    def start_over(self, root: str) -> None:
        self.rewind(0)
        self.chain = Chain(root)

    def retract(self, ids: frozenset[str]) -> None:
        if ids != self.retracted:
            self.retracted = ids
            self._regroup_from(0)

    def follow_recall(self, name: str) -> None:
        """Ours has another name only if the host has taken the usual one."""
        if name != "recall" and not isinstance(self._hosts, HostWithRecall):
            self._hosts = HostWithRecall(**vars(self._hosts))
            self._regroup_from(0)

    def refresh(self, changed: list[Message]) -> None:
        """Whatever was worked out from these messages' steps is out of date."""
        waiting = set(changed)
        for at in reversed(range(len(self._steps))):
            if not waiting:
                return
            step = self._steps[at]
            if not waiting.isdisjoint(step.messages) and step not in self._withheld:
                waiting.difference_update(step.messages)
                self._steps[at] = replace(step)

    @property
    def steps(self) -> list[Step]:
        """With retracted text replaced. A step whose call was retracted is left out, as arguments are never edited."""
        if self._grouped < len(self):
            self._group()
        return [step for step in self._steps if step not in self._withheld] if self._withheld else self._steps

    def _regroup_from(self, depth: int) -> None:
        while self._steps and self._steps[-1].stop > depth:
            self._pop_step()
        self._grouped = self._steps[-1].stop if self._steps else 0

    def _pop_step(self) -> None:
        step = self._steps.pop()
        self._withheld.discard(step)
        for call in (call for message in step.messages for call in message.calls):
            if self._first_call.get(call.id) == step.start:
                del self._first_call[call.id]

    def _group(self) -> None:
        last = self._steps[-1] if self._steps else None
        fresh = [self._censored(message) for message in self.messages[self._grouped :]]
        steps = steps_of([*(last.messages if last else ()), *fresh], last.start if last else 0, self._hosts, last)
        if last and steps[0].stop == last.stop:
            del steps[0]
        elif last:
            self._pop_step()
        for step in steps:
            calls = [call for message in step.messages for call in message.calls]
            firsts = {self._first_call.setdefault(call.id, step.start) for call in calls}
            step.reuses_call_id = bool(firsts - {step.start}) or len({call.id for call in calls}) < len(calls)
            if self.retracted and any(call.block.id in self.retracted for call in calls) and not step.text_of("user"):
                self._withheld.add(step)
        self._steps += steps
        self._grouped = len(self)

    def _censored(self, message: Message) -> Message:
        if not self.retracted or message.role == "system":
            return message
        ids = {item.id for item in message.items} & self.retracted
        citing = [block for result in message.results for block in result.blocks]
        citing += message.prose if message.role == "assistant" else ()
        ids.update(block.id for block in citing if any(id[:10] in block.text for id in self.retracted))
        if not ids:
            return message
        native = self._format.edited(message.redacted or message.native, dict.fromkeys(ids, RETRACTED))
        return self._format.read(native, self._count)
