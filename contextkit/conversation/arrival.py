"""Reads a request: its new messages, the deepest turn that it continues, and all that its plan may depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from contextkit.conversation.bound import Bound
from contextkit.conversation.branch import link
from contextkit.conversation.history import History
from contextkit.conversation.limits import Capacity, model_of
from contextkit.conversation.offer import Offer
from contextkit.conversation.records import Setup
from contextkit.conversation.settings import Settings
from contextkit.conversation.telemetry import named
from contextkit.history.events import Event
from contextkit.history.messages import Json
from contextkit.history.records import TurnRecord
from contextkit.history.view import View
from contextkit.planning.draft import Draft, NewPolicy, PlanInput
from contextkit.redaction import hiding_echoes
from contextkit.wire.lifetimes import outlived
from contextkit.wire.preamble import Preamble

Request = Mapping[str, Any]

RECENT_MESSAGES = 8
SETUP_DIGITS = 12
TRIMS_BEFORE_WARNING = 2
TRIMMING = (
    "The history keeps changing at its start, so neither the prompt cache nor the summary can carry over. "
    "Pass the whole history, and leave the trimming to contextkit."
)


@dataclass(frozen=True)
class Arrival:
    """A request, and its place in the log."""

    request: Request
    at: float
    capacity: Capacity
    offer: Offer
    setup: Setup
    base: TurnRecord | None
    """The turn that this one continues or repeats."""
    is_repeat: bool
    start: Draft
    """The present history under that turn's view."""

    @property
    def reads_project(self) -> bool:
        """On a first turn, and on the first under a new policy."""
        return self.base is None or self.start.given.new_policy is not None

    def for_host(self, event: Event) -> Event:
        """The log's indexes leave out the leading system messages. The host's do not."""
        offset, span = len(self.start.given.preamble.leading), event.messages
        return named(replace(event, messages=range(span.start + offset, span.stop + offset)) if span else event)


def arrive(
    request: Request, hidden: Sequence[Json], preamble: Preamble, settings: Settings, bound: Bound, *, is_wrapped: bool
) -> Arrival:
    """A wrapper sends the request itself, so a request for notes can follow it."""
    history, format = bound.history, settings.format
    bound.renderer.follow(preamble)
    history.branch.follow_recall(bound.renderer.recall_name)
    model, input_tokens = model_of(request), bound.limits.input_tokens(request)

    trims, offset = history.trims, len(preamble.leading)
    history.extend(
        *(format.history(request)[offset:], hidden, offset),
        system=preamble.text,
        own_pins=bound.marks.waiting_pins,
        look_ahead=bound.look_ahead,
    )
    steering = bound.marks.steering()
    offer = Offer.of(request, preamble, steering, settings)

    frame = link(model, str(input_tokens) + "-" * offer.is_withheld)[:SETUP_DIGITS]
    setup = Setup(settings.policy_key, preamble.digest[:SETUP_DIGITS], frame, len(steering.marks))
    base, now = bound.records.latest(setup), settings.clock()
    if base:
        bound.records.expect_view(base)
    capacity = bound.limits.capacity(request, input_tokens, steering, base)
    max_idle = settings.policy.cache.lifetime_seconds
    extends = is_wrapped and bound.summariser and bound.summariser.may_extend(model)
    view = bound.records.view_of(base) if base else View(policy=settings.wording_key)
    is_outdated = base and view.policy != settings.wording_key and not base.setup.startswith(setup.policy)
    given = PlanInput(
        policy=settings.policy,
        count=settings.count,
        recount=bound.renderer.tokens_of,
        render=bound.renderer.messages,
        fill=settings.fill,
        preamble=preamble,
        steps=history.branch.steps,
        room=capacity.room,
        seen=base.depth if base else 0,
        steering=steering,
        cache_is_cold=base is not None
        and now - base.at > max_idle
        and outlived(request, history.caller.messages, now - base.at),
        new_setup=base is not None and not base.setup.startswith(setup.line),
        new_preamble=base is not None and not setup.has_preamble_of(base),
        new_policy=_new_policy(settings, history) if is_outdated else None,
        tools_wait=offer.waits and not offer.is_withheld,
        unseen=capacity.meter.unseen,
        writes_calls=not offer.is_withheld
        and format.accepts_our_calls(request, history.branch.messages[-RECENT_MESSAGES:]),
        opens_with_thinking=format.opens_with_thinking(request),
        binds_thinking=format.binds_thinking(request),
        memo=bound.memo,
        artifact_folder=bound.artifact_folder,
        reply_allowance=bound.limits.window(request) - input_tokens if extends else None,
    )
    start = Draft(given, view)
    if trims < history.trims == TRIMS_BEFORE_WARNING:
        start = start.reporting(Event("warning", "history_trimmed", detail=TRIMMING))
    if warnings := history.take_warnings():
        start = start.reporting(*warnings)
    if base is None or given.new_setup:
        start = start.reporting(*bound.limits.warnings(request), *offer.warnings)
    is_repeat = base is not None and (base.node, base.setup) == (history.branch.head, str(setup))
    return Arrival(request, now, capacity, offer, setup, base, is_repeat, start)


def _new_policy(settings: Settings, history: History) -> NewPolicy:
    """A model's earlier notes may repeat a secret that only now counts as one."""
    secret = [message for message in history.branch.messages if message.redacted]
    ids = {old.id: new.id for message in secret for old, new in history.redacted_items(message)}
    hide = settings.redact and hiding_echoes(settings.redact, [message.native for message in secret])
    return NewPolicy(settings.wording_key, hide, ids)
