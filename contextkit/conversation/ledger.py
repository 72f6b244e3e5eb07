"""Keeps the books of one conversation: what each request took, and what it would have taken without us.

A row waits here for a transaction that happens anyway. It is written with its turn as an estimate, and again with what
the provider reported.
"""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace

from contextkit.conversation import telemetry
from contextkit.conversation.arrival import Arrival
from contextkit.conversation.bound import Bound
from contextkit.conversation.settings import Settings
from contextkit.history.events import REWRITES
from contextkit.history.steps import Step, step_at
from contextkit.history.tools import RELAY
from contextkit.history.unseen import unseen_in
from contextkit.history.usage import Spending, Usage
from contextkit.planning.draft import Draft
from contextkit.store import Store
from contextkit.store.ledger import write_spending
from contextkit.summariser import Bill
from contextkit.wire.preamble import Preamble
from contextkit.wire.values import compact_json

MOST_UNWRITTEN = 10_000
"""While the store is down. Beyond that, the oldest are forgotten."""


class Ledger:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._unwritten: dict[str, Spending] = {}
        self._unanswered: tuple[str, Spending] | None = None
        """The last request, under its place in the log."""
        self._ours: tuple[Preamble, int] | None = None
        self._summed: tuple[int, Step, int] | None = None
        """A step's index, the step, and the tokens before it."""

    def assembled(self, arrival: Arrival, draft: Draft, bound: Bound, preamble: Preamble) -> Spending:
        """`preamble` has all the caller's tools. A request that is assembled again before any answer counts once."""
        place = f"{bound.history.branch.head}:{arrival.setup}"
        earlier = self._unanswered[1] if self._unanswered and self._unanswered[0] == place else None
        if earlier and earlier.sent == draft.tokens:
            return earlier
        given, base, ours = draft.given, arrival.base, arrival.offer.ours - {RELAY}
        full = preamble.tokens + self._history_tokens(given.steps, ours)
        full -= self._tokens_of_our_tools(preamble) if arrival.offer.declares(draft.view) else 0
        full += unseen_in(draft.shown, given.unseen) if given.unseen else 0
        new = given.steps[step_at(given.steps, given.seen) :] if base else ()
        before = base if base and not given.cache_is_cold and not given.new_setup else None
        row = Spending(
            id=earlier.id if earlier else _new_id(),
            conversation=bound.history.conversation,
            run=self._settings.run,
            at=arrival.at,
            model=arrival.capacity.model,
            purpose="lookup" if given.steps and _is_ours(given.steps[-1], ours) else "turn",
            state="estimated",
            usage=Usage(arrival.capacity.meter.estimate(draft.tokens, len(draft.shown))),
            sent=draft.tokens,
            full=full,
            sent_before=before.tokens if before else 0,
            full_before=full - _tokens(new, ours) if before else 0,
            window=bound.limits.window(arrival.request),
            view_changed=draft.view is not arrival.start.view,
            rewrites=int(any(event.kind in REWRITES for event in draft.events)),
            recalls=sum(use.call.name == draft.tool_name for step in new for use in step.uses),
        )
        self._unanswered = place, row
        if not arrival.is_repeat:  # which may be no more than a look at the request, until a response says otherwise
            self._keep(row)
        return row

    def answered(self, row: Spending, usage: Usage | None, *, has_failed: bool) -> None:
        if self._unanswered and self._unanswered[1].id == row.id:
            self._unanswered = None
        if has_failed:
            self._keep(replace(row, state="failed"))
        else:
            self._keep(replace(row, state="reported", usage=usage) if usage else row)

    def summarised(self, bills: Iterable[Bill], conversation: str, model: str) -> None:
        """A function does not say which model it asks, so it is taken to be the conversation's."""
        for bill in bills:
            about = _new_id(), conversation, self._settings.run, self._settings.clock(), bill.model or model
            row = Spending(*about, "summary", "reported" if bill.is_reported else "estimated", bill.usage)
            self._keep(row)
            telemetry.record_summary(row)

    def write(self, store: Store) -> None:
        """Within the caller's transaction. Call `written` once that has succeeded."""
        if self._unwritten:
            write_spending(store.database, store.namespace, self._unwritten.values())

    def written(self) -> None:
        self._unwritten = {}

    def _keep(self, row: Spending) -> None:
        self._unwritten[row.id] = row
        if len(self._unwritten) > MOST_UNWRITTEN:
            del self._unwritten[next(iter(self._unwritten))]

    def _tokens_of_our_tools(self, preamble: Preamble) -> int:
        if self._ours is None or self._ours[0] is not preamble:
            definitions = [self._settings.format.definition(tool) for tool in preamble.ours.values()]
            self._ours = preamble, self._settings.count(compact_json(definitions))
        return self._ours[1]

    def _history_tokens(self, steps: Sequence[Step], ours: frozenset[str]) -> int:
        """Goes on from the last sum, so that a quiet turn works only on the new steps."""
        if not steps:
            return 0
        at, step, total = self._summed or (0, None, 0)
        if at >= len(steps) or steps[at] is not step:
            at, total = 0, 0
        settled = max(len(steps) - 2, at)  # the last step may yet grow, or have its cache marker moved
        self._summed = settled, steps[settled], total + _tokens(steps[at:settled], ours)
        return self._summed[2] + _tokens(steps[settled:], ours)


def _new_id() -> str:
    return secrets.token_hex(8)


def _is_ours(step: Step, ours: frozenset[str]) -> bool:
    return bool(step.uses) and all(use.call.name in ours for use in step.uses)


def _tokens(steps: Sequence[Step], ours: frozenset[str]) -> int:
    return sum(step.tokens for step in steps if not _is_ours(step, ours))
