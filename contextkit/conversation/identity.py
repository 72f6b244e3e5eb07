"""Which conversation a history without a name belongs to.

A conversation is a line of turns, and never a prefix: many open alike. Each gets an id of its own at its first turn,
and from then on is stored exactly as a named one is, so that two share no pin, view or row. A process that has served
it knows the id. Any other must recognise the history, by the handles that each turn leaves in the store.

While a conversation is young, its history may well be another's too. Its handles then name the latest turn exactly:
the history, the system text and, once it is observed, the reply. After the model has called a tool or said much, one
lasting handle, the anchor, does instead, and turns write no more.

Wherever a history could be that of two conversations, it gets only the steering that both have.
"""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from contextkit.conversation.branch import Chain, link
from contextkit.conversation.caller import CallerHistory
from contextkit.history.events import Event
from contextkit.history.messages import Message
from contextkit.history.records import Mark
from contextkit.store import Store
from contextkit.store.handles import Found

GREETING_CHARS = 80
TELLING_CHARS = 400
RANDOM_ID_CHARS = 20
SETTLING_MESSAGES = 8
MOST_RIVALS = 8
ID_BYTES = 10
"""Every row repeats the id. Among a billion conversations, two are alike with a chance of one in two million."""

UNCLEAR = Event(
    "warning",
    "conversation_unclear",
    detail="This history may belong to a conversation that has pins or retractions, or only open like it, so they "
    "were not applied. Name your conversations with conversation= to keep them.",
)


class Fit(IntEnum):
    """How a history stands to a conversation's latest turn, from the weakest claim to the strongest."""

    FORK = 0
    LATER = 1
    NEXT_BUT_FOR_REPLY = 2
    """Some hosts rework a reply before they send it back, as by removing its thinking."""
    NEXT_BY_REPLY = 3
    NEXT_BY_SYSTEM = 4
    NEXT = 5
    EQUAL = 6


@dataclass(frozen=True)
class Claim:
    found: Found
    fit: Fit
    depth: int
    """How many of the history's messages that turn was given."""
    is_anchored: bool
    has_system: bool
    """That conversation had this system text."""


@dataclass
class Identity:
    id: str
    root: str
    """Of its chain of messages. It is the id, except in a conversation of format 1."""
    is_known: bool = False
    """The store has it. Until then each request is looked up afresh."""
    opening: int = 0
    """How many of the caller's messages it was given, rather than seen to grow."""
    first: str = ""
    """The digest of its first message."""
    anchor: tuple[str, int] | None = None
    """Its key, and how many messages that stands for."""
    is_settled: bool = False
    """No other conversation can be expected to have come the same way."""

    @staticmethod
    def new() -> "Identity":
        id = secrets.token_hex(ID_BYTES)
        return Identity(id, id)


@dataclass(frozen=True)
class Recognised:
    identity: Identity | None = None
    marks: Sequence[Mark] = ()
    """For a new conversation to start with."""
    is_unclear: bool = False


@dataclass(frozen=True)
class Trail:
    """The handles that one turn leaves."""

    identity: Identity
    """As it is once the turn is stored."""
    latest: str
    system: str
    lists: tuple[str, ...]
    """The keys of the lists that the next request may extend, where the anchor will not find it."""
    can_repeat: bool
    is_opening: bool
    is_short: bool

    @staticmethod
    def of(identity: Identity, caller: CallerHistory, system: str, echo: str, *, has_cut: bool) -> "Trail":
        """`echo` is the key of the assembled list, if that is new. No opening is so long that it must be cut."""
        keys, length, anchor = caller.chain.keys, len(caller.messages), identity.anchor
        opening = min(identity.opening, length) if identity.is_known else length
        if anchor and (anchor[1] > length or keys[anchor[1]] != anchor[0]):
            anchor, opening = None, length
        opening = 0 if has_cut and not identity.is_known else opening
        if not anchor and (depth := _telling_depth(caller.messages, opening)):
            anchor = keys[depth], depth
        lists = {echo} - {"", keys[-1]} | (set() if anchor else {keys[-1]})
        is_settled = anchor is not None and (
            length - anchor[1] >= SETTLING_MESSAGES or _cannot_be_chance(caller.messages, opening)
        )
        after = replace(identity, is_known=True, opening=opening, anchor=anchor, is_settled=is_settled)
        can_repeat = bool(lists) and any(message.role == "assistant" for message in caller.messages)
        is_short = bool(lists) and _is_short(caller.messages)
        return Trail(after, keys[-1], system, tuple(lists), can_repeat, opening == length, is_short)

    def write(self, store: Store, before: Identity) -> None:
        if (anchor := self.identity.anchor) and anchor != before.anchor:
            store.handles.add(self.identity.id, [anchor[0], link(anchor[0], self.system)], self.identity.opening)
        if self.lists or (before.is_known and not before.anchor):
            self.write_passing(store)

    def write_passing(self, store: Store, reply: Sequence[Message] = ()) -> None:
        """An opening that has been answered, and comes again, is another conversation's."""
        systems = [self.system, *([""] if _says_more_than_a_greeting(reply) else [])]
        keys = [_next_key(each, system, reply) for each in self.lists for system in systems]
        if reply and not self.is_short:
            keys += [_reworked_key(each, self.system) for each in self.lists]
        if self.can_repeat and not (reply and self.is_opening):
            keys += [_same_key(each, self.system) for each in self.lists]
        store.handles.drop_passing(self.identity.id)
        store.handles.add(self.identity.id, keys, self.identity.opening, self.latest)


def recognise(store: Store, caller: CallerHistory, system: str, own_pins: Sequence[Mark]) -> Recognised:
    """A request that holds no reply yet always opens a new conversation."""
    spans = list(replies(caller.messages))
    if not spans:
        return Recognised()
    claims = _claims(store, caller, system, spans)
    if not claims:
        return Recognised(_of_format_1(store, caller, spans))
    rivals = _strongest(claims)
    best = rivals[0]
    if best.fit == Fit.FORK:
        return _fork(store, caller, spans, rivals[:MOST_RIVALS])
    if best.fit == Fit.NEXT_BUT_FOR_REPLY and (rivals[1:] or _steering(store, best.found.conversation)):
        return _in_doubt(store, rivals[:MOST_RIVALS])
    if best.fit == Fit.LATER:
        if older := _of_format_1(store, caller, spans, best.depth):
            return Recognised(older)
        # An opening, and then turns that nobody has seen.
        if _is_short(caller.messages[: best.depth]) and best.depth < spans[-1][0]:
            return _in_doubt(store, rivals[:MOST_RIVALS])
    return _among(store, caller, rivals, own_pins)


def _among(store: Store, caller: CallerHistory, rivals: list[Claim], own_pins: Sequence[Mark]) -> Recognised:
    """The history follows or repeats the latest turn of each of these."""
    best = rivals[0]
    opens_alike = best.fit == Fit.EQUAL and not best.is_anchored and best.depth <= best.found.opening
    if len(rivals) == 1 and not opens_alike:
        return Recognised(_identity(best, caller))
    if len(rivals) > MOST_RIVALS and not best.is_anchored:
        return Recognised()
    steerings = [_steering(store, claim.found.conversation) for claim in rivals[:MOST_RIVALS]]
    common = [mark for mark in steerings[0] if all(mark in steering for steering in steerings)]
    agree = all(len(steering) == len(common) for steering in steerings)
    if opens_alike:
        is_restart = agree and all(pin in common for pin in own_pins if pin.text)
        return Recognised(marks=common if is_restart else ())
    if agree and best.is_anchored:
        return Recognised(_identity(best, caller))
    return Recognised(marks=common, is_unclear=not agree)


def _claims(store: Store, caller: CallerHistory, system: str, spans: list[tuple[int, int]]) -> list[Claim]:
    keys, length = caller.chain.keys, len(caller.messages)
    start, stop = spans[-1]
    before_last = spans[-2][1] if spans[1:] else 0
    reply = caller.messages[start:stop]
    passing = {_same_key(keys[depth], system): (Fit.LATER, depth) for depth in range(1, length) if depth != start} | {
        _reworked_key(keys[start], system): (Fit.NEXT_BUT_FOR_REPLY, start),
        _next_key(keys[start], "", reply): (Fit.NEXT_BY_REPLY, start),
        _next_key(keys[start], system, ()): (Fit.NEXT_BY_SYSTEM, start),
        _next_key(keys[start], system, reply): (Fit.NEXT, start),
        _same_key(keys[length], system): (Fit.EQUAL, length),
    }
    depths = {key: depth for depth, key in enumerate(keys)}
    anchors = {key: keys[stop] for _, stop in spans for key in (keys[stop], link(keys[stop], system))}
    claims = []
    for found in store.handles.find([*passing, *anchors], keys):
        if found.key in passing:
            fit, depth = passing[found.key]
            claims.append(Claim(found, fit, depth, is_anchored=False, has_system=fit != Fit.NEXT_BY_REPLY))
            continue
        depth = depths.get(found.latest, 0)
        fit = Fit.EQUAL if depth == length else Fit.NEXT if depth >= before_last else Fit.LATER
        anchor = found._replace(key=anchors[found.key])
        claims.append(Claim(anchor, fit if depth else Fit.FORK, depth, is_anchored=True, has_system=anchor != found))
    return claims


def _strongest(claims: list[Claim]) -> list[Claim]:
    """One conversation's next request may equal another's last, and then neither has the better claim."""
    best = max((claim.depth, claim.fit) for claim in claims)
    rivals = [claim for claim in claims if best[1] == Fit.EQUAL and claim.fit == Fit.NEXT]
    rivals += [claim for claim in claims if (claim.depth, claim.fit) == best]
    rivals = [claim for claim in rivals if claim.has_system] or rivals
    return list({claim.found.conversation: claim for claim in rivals}.values())


def _fork(store: Store, caller: CallerHistory, spans: list[tuple[int, int]], claims: list[Claim]) -> Recognised:
    """A rewind or an edit stays with the conversation whose turns it follows furthest, unless that may be chance."""
    messages, identities = caller.messages, [_identity(claim, caller) for claim in claims]
    shared = [max(depths, default=0) for depths in _turns_within(store, caller, identities)]
    depth = max(shared)
    identity = identities[shared.index(depth)]
    anchor = identity.anchor[1] if identity.anchor else 0
    # A long answer may be a stock one, so the history must go on alike after it.
    is_certain = (
        depth == len(messages)
        or _has_random_id(messages[identity.opening : anchor])
        or (depth > anchor and _cannot_be_chance(messages[:depth], identity.opening))
    )
    if is_certain and shared.count(depth) == 1:
        return Recognised(identity)
    if older := _of_format_1(store, caller, spans, anchor):
        return Recognised(older)
    return _in_doubt(store, claims)


def _in_doubt(store: Store, claims: list[Claim]) -> Recognised:
    return Recognised(is_unclear=any(_steering(store, claim.found.conversation) for claim in claims))


def _turns_within(store: Store, caller: CallerHistory, identities: list[Identity]) -> list[set[int]]:
    """For each conversation, the lengths at which this history was the request of one of its turns."""
    digests, chains = [message.digest for message in caller.messages], [Chain(each.root) for each in identities]
    for chain in chains:
        chain.update(digests)
    turns = {answer.node for answer in store.log.answers(key for chain in chains for key in chain.keys)}
    return [{depth for depth, key in enumerate(chain.keys) if key in turns} for chain in chains]


def _of_format_1(store: Store, caller: CallerHistory, spans: list[tuple[int, int]], beyond: int = 0) -> Identity | None:
    """There, all that opened with one message were one conversation, and kept no handles.

    It must have had a turn of this history that is longer than `beyond`, which another conversation can show too.
    """
    messages, keys = caller.messages, caller.chain.keys
    if (row := store.log.conversation(keys[1])) is None:
        return None
    identity = Identity(keys[1], keys[0], is_known=True)
    (turns,) = _turns_within(store, caller, [identity])
    if turns == {len(messages)} and not _cannot_be_chance(messages, 0):  # a newcomer's first request may be the same
        return None
    if max(turns, default=0) > max(beyond, 1) or row.head in keys[beyond + 1 :]:
        return identity
    hidden = (reply_key(keys[start], messages[start:stop]) for start, stop in spans if start > beyond)
    return identity if store.log.aliases(hidden) else None


def _identity(claim: Claim, caller: CallerHistory) -> Identity:
    found, keys = claim.found, caller.chain.keys
    root = keys[0] if found.conversation == keys[1] else found.conversation
    anchor = (found.key, keys.index(found.key)) if claim.is_anchored else None
    return Identity(found.conversation, root, True, min(found.opening, claim.depth or found.opening), anchor=anchor)


def _steering(store: Store, conversation: str) -> list[Mark]:
    latest = {(mark.kind, mark.name): mark.text for mark in store.log.marks(conversation)}
    in_force = ((kind, name, text) for (kind, name), text in latest.items() if text or kind == "retract")
    return [Mark("", 0, *fields) for fields in in_force if fields[0] in ("pin", "retract")]


def _telling_depth(messages: Sequence[Message], opening: int) -> int:
    """The end of the reply by which the model has called a tool, or said much. 0 if it has not yet."""
    said = 0
    for start, stop in replies(messages, opening):
        said += sum(len(message.text) for message in messages[start:stop])
        if said >= TELLING_CHARS or any(message.calls for message in messages[start:stop]):
            return stop
    return 0


def _is_short(messages: Sequence[Message]) -> bool:
    return len(messages) < SETTLING_MESSAGES and not _cannot_be_chance(messages, 0)


def _cannot_be_chance(messages: Sequence[Message], opening: int) -> bool:
    own = messages[opening:]
    return _has_random_id(own) or sum(len(each.text) for each in own if each.role == "assistant") >= TELLING_CHARS


def _has_random_id(messages: Sequence[Message]) -> bool:
    """Most providers draw a call's id at random, but some count from nought."""
    return any(len(call.id) >= RANDOM_ID_CHARS for message in messages for call in message.calls)


def _says_more_than_a_greeting(reply: Sequence[Message]) -> bool:
    return any(message.calls or len(message.text) > GREETING_CHARS for message in reply)


def _next_key(history: str, system: str, reply: Sequence[Message]) -> str:
    return reply_key(link(history, "next", system), reply)


def _reworked_key(history: str, system: str) -> str:
    return link(history, "reworked", system)


def _same_key(history: str, system: str) -> str:
    return link(history, "same", system)


def replies(messages: Sequence[Message], position: int = 0) -> Iterator[tuple[int, int]]:
    start = None
    for at in range(position, len(messages) + 1):
        if at < len(messages) and messages[at].role == "assistant":
            start = at if start is None else start
        elif start is not None:
            yield start, at
            start = None


def reply_key(prefix: str, reply: Sequence[Message]) -> str:
    """Loops rebuild a reply in many ways, but they keep its words and its call ids."""
    words = "".join("".join(message.text for message in reply).split())
    return link(prefix, "reply", words, *(call.id for message in reply for call in message.calls))
