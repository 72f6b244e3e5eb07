"""From the caller's list to the true history, and from there to the store.

Usually the two are the same list. They differ when a wrapper took steps that the caller never saw, or when the caller
feeds an assembled list back in. Both are recorded as aliases: a key that the caller's list leads to, and the node that
it really stands for. So a request is resolved by finding its deepest alias and following the list from there.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from contextkit.conversation import originals, skeletons
from contextkit.conversation.aliases import OwnAliases
from contextkit.conversation.branch import Branch, Chain, link, shared_length
from contextkit.conversation.caller import CallerHistory, amends
from contextkit.conversation.identity import UNCLEAR, Identity, Trail, recognise, replies, reply_key
from contextkit.conversation.settings import Settings
from contextkit.forking import in_child
from contextkit.history.events import Event
from contextkit.history.hosts.wrappers import ASKS_FOR_SUMMARY, HOST_SUMMARY
from contextkit.history.messages import Block, Json, Media, Message
from contextkit.history.records import Mark, Node, TurnRecord
from contextkit.store import Store
from contextkit.wire.formats import reply_in
from contextkit.wire.preamble import leading_of
from contextkit.wire.values import plain, unmarked

WRITTEN_UNCHECKED = 8

LookAhead = Callable[[list[str]], object]
"""Makes the reads that will follow if the branch comes to have these keys. See `Database.expect`."""


class History:
    def __init__(self, store: Store, settings: Settings, failure: str | None = None) -> None:
        name, format, count = settings.conversation, settings.format, settings.count
        self.store, self.name, self.format, self.count = store, name, format, count
        self.redact = settings.redact
        self.failure = failure
        """Why the store cannot be used. A turn then goes by what this process knows, and reads nothing."""
        self._root = root_of(store.namespace, format.name, name)
        self.identity = Identity.new() if name is None else Identity(self._root, self._root, is_known=True)
        self.caller = CallerHistory(self._root, format, count, settings.redact)
        self.branch = Branch(self.identity.root, format, count, settings.policy.hosts)
        self.system_messages = 0
        """How many open the caller's history. They are no part of the branch."""
        self.trims = 0
        """How often the host has cut the start off its own history."""
        self.summaries = 0
        """How often it has put a summary of its own in the history's place."""
        self.amended: Node | None = None
        """Where the last request ended, if this one changed only that message and went on."""
        self._aliases = OwnAliases()
        self._echo = Chain(self._root)
        self._resolved = (0, 0)  # how many of the caller's messages make how many of the branch's
        self._before_last = (0, 0)  # the same, without the caller's last message
        self._saved = (self.identity.root, 0)
        self._trimmed: list[str] = []
        self._is_shared = False  # with another history, such as a sub-agent's
        self._inherited: list[Mark] = []
        self._system = self._looked_up = ""
        self._system_key = link("")
        self._trail: Trail | None = None
        self._warnings: list[Event] = []
        if name is None:
            in_child(self._part_from_siblings)

    def _part_from_siblings(self) -> None:
        """Each process that inherits a conversation before its first turn makes another of it."""
        if not self.identity.is_known:
            self._become(Identity.new())

    @property
    def conversation(self) -> str:
        return self.identity.id

    def take_over(self, other: "History") -> None:
        if other.identity.is_known or not self.identity.is_known:
            self._become(replace(other.identity, anchor=None))  # this store may not have it

    def extend(
        self,
        natives: list[Any],
        hidden: Sequence[Json] = (),
        offset: int = 0,
        *,
        system: str = "",
        own_pins: Sequence[Mark] = (),
        look_ahead: LookAhead = len,
    ) -> None:
        """The system text, and the pins that wait for a first request, help to tell unnamed conversations apart."""
        same = self.receive(natives, offset, system, own_pins)
        trims = self.trims
        self._follow(same, hidden, look_ahead)
        first = self.branch.messages[0].digest if len(self.branch) else ""
        if self.name is None and self.identity.first not in ("", first) and trims == self.trims:
            self._become(Identity.new())  # the host has gone on to another conversation
            self._look_up(own_pins)
            self._follow(0, hidden, look_ahead)
        self.identity.first = self.branch.messages[0].digest if len(self.branch) else ""

    def receive(self, natives: list[Any], offset: int, system: str, own_pins: Sequence[Mark] = ()) -> int:
        """Finds the conversation, and leaves the branch to `extend`. Returns how many messages are as they were."""
        if system != self._system:
            self._system, self._system_key = system, link(system)
        self.system_messages = offset
        same = self.caller.update(natives, offset)
        self.branch.refresh(self.caller.remarked)
        if not self.identity.is_known:
            self._look_up(own_pins)
        return same

    def _look_up(self, own_pins: Sequence[Mark]) -> None:
        request = link(self.caller.chain.keys[-1], self._system, self.identity.id)
        if self._looked_up != request and not self.failure:
            found = recognise(self.store, self.caller, self._system_key, own_pins)
            if found.identity:
                self._become(found.identity)
            self._inherited, self._warnings = list(found.marks), [UNCLEAR] * found.is_unclear
            self._looked_up = request

    def _become(self, identity: Identity) -> None:
        if identity.root != self.identity.root:
            self.branch.start_over(identity.root)
            self._resolved, self._saved, self._trail = (0, 0), (identity.root, 0), None
            self._before_last, self.amended, self._aliases = (0, 0), None, OwnAliases()
        self.identity = replace(identity)

    def _follow(self, same: int, hidden: Sequence[Json], look_ahead: LookAhead) -> None:
        """A request that changes only the end of the last one costs no more than one that adds to it."""
        branch, asked = self.branch, self._resolved[1]
        head, length, was_saved = branch.head, len(branch), branch.holds(*self._saved)
        ending, last = (branch.nodes(asked - 1), branch.messages[asked - 1]) if asked > 1 else ([], None)
        self._resolve(same, steps := self._read(hidden), look_ahead)
        branch.rewind(branch.follow(self._resolved[1], steps))
        self.amended = self.amended if branch.head == head else None
        if length and branch.holds(head, length):
            return
        if last and branch.holds(ending[0].parent, asked - 1):
            if was_saved and not branch.holds(*self._saved):
                self._saved = ending[0].parent, asked - 1
            self._notice_amending(ending, last)
        elif self.identity.is_known and not self.failure:
            self._notice_trimming(self.conversation)

    def _resolve(self, same: int, hidden: list[Message], look_ahead: LookAhead) -> None:
        messages = self.caller.messages
        position, depth = next((each for each in (self._resolved, self._before_last) if each[0] <= same), (0, 0))
        before_last = self._before_last if same == len(messages) == position else (0, 0)
        self._resolved, self._before_last = (position, depth), (0, 0)  # should the store fail below
        position, depth = self._skip_to_deepest_alias(position, depth, hidden, look_ahead)
        depth = self.branch.follow(depth, messages[position:])
        self._resolved, self._before_last = (len(messages), depth), before_last
        if position < len(messages) and messages[-1].role != "assistant":
            self._before_last = len(messages) - 1, depth - 1

    def _notice_amending(self, ending: Sequence[Node], last: Message) -> None:
        """`ending` starts at the last message sent before. A pin moves back from there, so that it moves only once."""
        node, branch = ending[0], self.branch
        goes_on = 1 < node.depth < len(branch) and not branch.holds(node.id, node.depth)
        if goes_on and not self.failure and amends(branch.messages[node.depth - 1], last):
            self.amended, left = node, {each.id for each in ending}
            self._inherited = [
                replace(mark, node=node.parent, depth=node.depth - 1) if mark.kind == "pin" else mark
                for mark in self.store.log.marks(self.conversation)
                if mark.node in left
            ]

    def commit(
        self,
        shown: Sequence[Message],
        at: float,
        *,
        same_view_since: int | None,
        has_cut: bool,
        after: TurnRecord | None,
    ) -> None:
        """Within the caller's transaction. Call `committed` once that has succeeded."""
        self._save_messages(after)
        added = self.branch.messages[same_view_since:] if same_view_since is not None else None
        echo = ""
        # A list that only adds the history's own messages to the last one is resolved by that one's alias.
        if added is None or shown[len(shown) - len(added) :] != added:
            echo = self.note_sent(shown)
        self._aliases.write(self.store, self.conversation, self.branch)
        for order, digest in enumerate(self._trimmed):
            self.store.save(self.conversation, f"trimmed:{digest}", json.dumps([at, order]))
        # A host that has changed its last message will do so again, and is known by what precedes that.
        latest = self.caller.chain.keys[-2 if self.amended and self.identity.is_settled else -1] * (self.name is None)
        self.store.log.touch(self.conversation, self.name, self.format.name, self.branch.head, at, latest, after)
        if self.name is None:
            self._trail = Trail.of(self.identity, self.caller, self._system_key, echo, has_cut=has_cut)
            self._trail.write(self.store, self.identity)

    def note_sent(self, shown: Sequence[Message]) -> str:
        """The caller may feed this list back in. Returns its key."""
        leading = leading_of(message.native for message in shown)
        self._echo.update([message.digest for message in shown[len(leading) :]])
        self._add_alias(self._echo.keys[-1])
        return self._echo.keys[-1]

    def redact_stored(self) -> None:
        """What is stored may be older than a pattern of a new policy. Within the caller's transaction."""
        for message in self.branch.messages:
            if message.redacted:
                self.store.put(self.conversation, message.items)
                skeletons.save(self.store, self.conversation, message, replace=True)
                self._bury_originals(message)

    def redacted_items(self, message: Message) -> list[tuple[Block | Media, Block | Media]]:
        """Each part that holds a secret, with its redacted copy."""
        pairs = zip(self.format.read(message.native, self.count).items, message.items, strict=False)
        return [(original, item) for original, item in pairs if original.digest != item.digest]

    def renamed(self, ids: frozenset[str]) -> dict[str, str]:
        """Those of these ids that were given under other redaction, each with the id that its text has now."""
        messages = self.branch.messages
        items = [item for message in messages for item in message.items]
        if not (missing := ids - {item.id for item in items}):
            return {}
        pairs = [pair for message in messages if message.redacted for pair in self.redacted_items(message)]
        return originals.renamed(self.store, missing, [*zip(items, items, strict=True), *pairs])

    def is_latest(self) -> bool:
        """Whether this branch is where the conversation stands, and no unrelated history has gone by its name."""
        row = self.store.log.conversation(self.conversation) if len(self.branch) and not self._is_shared else None
        return row is not None and row.head in self.branch.chain.keys

    def committed(self) -> None:
        self._saved, self._trimmed = (self.branch.head, len(self.branch)), []
        self._aliases.written()
        self.identity = self._trail.identity if self._trail else self.identity

    def note_reply(self, response: object) -> None:
        """Conversations that are still alike may differ in what they were answered."""
        if (trail := self._unanswered()) and (reply := self._read(reply_in(response))):
            trail.write_passing(self.store, reply)

    def _unanswered(self) -> Trail | None:
        """The present request's, if a reply would change its handles."""
        trail = self._trail
        return trail if trail and trail.lists and trail.latest == self.caller.chain.keys[-1] else None

    def take_warnings(self) -> list[Event]:
        warnings, self._warnings = self._warnings, []
        return warnings

    @property
    def has_unsaved_trim(self) -> bool:
        return bool(self._trimmed)

    def take_inherited_marks(self) -> list[Mark]:
        """The marks on messages that the host trimmed or amended, which would otherwise be left behind with them."""
        inherited, self._inherited = self._inherited, []
        return inherited

    def remember_reply(self, visible: Sequence[Json], actual: Sequence[Json], after: TurnRecord | None) -> None:
        """Where the caller's list goes on with `visible`, the history goes on with `actual`."""
        key = reply_key(self.caller.chain.keys[-1], reply := self._read(visible))
        self.branch.rewind(self.branch.follow(self._resolved[1], self._read(actual)))
        self._add_alias(key)
        with self.store.transaction():
            if after:
                self.store.log.require(self.conversation, after)
            self._save_messages(after)
            self._aliases.write(self.store, self.conversation, self.branch)
            if trail := self._unanswered():
                trail.write_passing(self.store, reply)
        self._saved = self.branch.head, len(self.branch)
        self._aliases.written()

    def _read(self, natives: Sequence[Json]) -> list[Message]:
        return [self.caller.read(unmarked(plain(native))) for native in natives]

    def _skip_to_deepest_alias(
        self, position: int, depth: int, hidden: list[Message], look_ahead: LookAhead
    ) -> tuple[int, int]:
        messages, keys, branch = self.caller.messages, self.caller.chain.keys, self.branch
        ends = {reply_key(keys[start], messages[start:stop]): stop for start, stop in replies(messages, position)}
        ends |= {keys[stop]: stop for stop in range(position + 1, len(keys))}
        ends = {self._alias_key(key): stop for key, stop in ends.items()}

        def deepest(aliases: dict[str, str]) -> tuple[int, int]:
            key = max(aliases, key=ends.__getitem__, default=None)
            return (position, depth) if key is None else (ends[key], self._move_to(aliases[key]))

        own = self._aliases.among(ends, branch)
        self.store.expect(lambda: look_ahead(self._keys_after(*deepest(own), hidden)))
        return deepest(own | self.store.log.aliases(ends) if self.identity.is_known and not self.failure else own)

    def _keys_after(self, position: int, depth: int, hidden: list[Message]) -> list[str]:
        keys = self.branch.chain.keys[: depth + 1]
        for message in (*self.caller.messages[position:], *hidden):
            keys.append(link(keys[-1], message.digest))
        return keys

    def _move_to(self, node: str) -> int:
        if node in self.branch.chain.keys:
            return self.branch.chain.keys.index(node)
        nodes = self.store.log.ancestry(node)
        depth = shared_length(self.branch.chain.keys[1:], [each.id for each in nodes])
        # Each of the caller's messages is used once, so that its cache marker is not multiplied.
        at_hand: dict[str, list[Message]] = {}
        in_place = set(self.branch.messages[:depth])
        for message in reversed(self.caller.messages):
            if message not in in_place:
                at_hand.setdefault(message.digest, []).append(message)
        digests = [each.message for each in nodes[depth:]]
        found = [at_hand[digest].pop() if at_hand.get(digest) else None for digest in digests]
        missing = {digest for digest, message in zip(digests, found, strict=True) if message is None}
        loaded = skeletons.load(self.store, self.conversation, missing, self.format, self.count, self.redact)
        return self.branch.follow(depth, (each or loaded[digest] for digest, each in zip(digests, found, strict=True)))

    def _notice_trimming(self, conversation: str) -> None:
        """A trimmed history still ends as the last one did, only sooner, or holds a summary. A rewound one does not."""
        row = self.store.log.conversation(conversation)
        if row is None or row.head in self.branch.chain.keys:
            return
        nodes = self.store.log.ancestry(row.head)
        old, new = [node.message for node in nodes], [message.digest for message in self.branch.messages]
        same = shared_length(old, new)
        self._is_shared |= bool(old) and not same
        if 0 < same == len(old) - 1 < len(new) - 1 and new[same] != old[same]:
            loaded = skeletons.load(self.store, conversation, old[-1:], self.format, self.count, self.redact)
            self._notice_amending(nodes[-1:], loaded[old[-1]])
            if self.amended:
                return
        known = set(old)
        if self.name is not None and any(m.digest not in known and _sums_up(m) for m in self.branch.messages[same:]):
            self.summaries += 1
        elif any(new[at : at + 2] == old[-2:] for at in range(same, min(len(new), len(old) - 2))):
            self.trims += 1
        else:
            return
        if self.name is not None:
            present = set(new)
            self._trimmed += [digest for digest in old if digest not in present]
        left = {node.id for node in nodes[same:]}
        self._inherited = [mark for mark in self.store.log.marks(conversation) if mark.node in left]

    def _save_messages(self, after: TurnRecord | None) -> None:
        """A turn is stored with all the messages before it."""
        saved = [self._saved, *([(after.node, after.depth)] if after else [])]
        nodes = self.branch.nodes(max((depth for node, depth in saved if self.branch.holds(node, depth)), default=0))
        if len(nodes) > WRITTEN_UNCHECKED:
            known = self.store.log.known_nodes(node.id for node in nodes)
            nodes = [node for node in nodes if node.id not in known]
        messages = [self.branch.messages[node.depth - 1] for node in nodes]
        self.store.put(self.conversation, (item for each in messages for item in each.items))
        for message in messages:
            skeletons.save(self.store, self.conversation, message)
            if message.redacted:
                self._bury_originals(message)
        self.store.log.add_nodes(self.conversation, nodes)

    def _bury_originals(self, message: Message) -> None:
        for original, item in self.redacted_items(message):
            originals.bury(self.store, original, item)

    def _add_alias(self, key: str) -> None:
        is_plain = key == self.caller.chain.keys[-1] and self._resolved[1] == len(self.branch)
        if key != self.branch.head and not is_plain:
            self._aliases.add(self._alias_key(key), self.branch)

    def _alias_key(self, key: str) -> str:
        """Unnamed conversations may have the same lists."""
        return key if self.identity.root == self._root else link(self.identity.root, key)


def root_of(scope: str, format: str, name: str | None) -> str:
    """For a named conversation, this is its id."""
    return link(scope, format, json.dumps(name))


def _sums_up(message: Message) -> bool:
    texts = (block.text.strip() for block in message.prose if message.role == "user")
    return message.carries_state or any(HOST_SUMMARY.match(text) or text == ASKS_FOR_SUMMARY for text in texts)
