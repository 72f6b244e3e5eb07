"""How full a view is, how a rewrite would share out the room, and what it would gain.

A request is read from the cache up to its first changed token, and written from there on. So a rewrite pays once to
write again what it could have read, and then saves reading, on every turn, the tokens that it removed. Costs are in
plain-priced input tokens.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from contextkit.caching import cached_property
from contextkit.history.steps import Step, message_at, newest_request
from contextkit.planning import offload
from contextkit.planning.draft import Draft
from contextkit.policy.window import Cache
from contextkit.summary.notes import LARGEST_PART, REPLY_PER_NOTE_TOKEN, REQUEST_TOKENS

FULL_SHARES_UP_TO_TOKENS = 30_000
USUAL_BACKSTOP = 0.88
"""Under a lower one the shares shrink with it, or a compaction could not get below it."""
RECORD_CEILING = 0.56
SMALL_WINDOW_BOOST = 1.3
BOOSTED_UP_TO_TOKENS = 18_000
"""What was said is no shorter for the window being small, so there the record takes more than its share."""
SUMMARY_FLOOR_TOKENS = 700
NOTES_FLOOR_TOKENS = 1_500
CALL_LINE_TOKENS = 40
USUAL_STATE_TOKENS = 500
NOTE_FRAMING_TOKENS = 120
RECENT_SHARE = 0.07
WORKING_SET_MOST = 0.4
LEAST_FREED = 0.4
"""The backstop waits until this share of the room that can shrink is in use, however large the system text."""
MOST_FOR_ASKING = 0.2
"""The most of the room that is left free for a request for notes."""
LEAST_GAIN = 0.35
"""A compaction is worth making when it frees this share of what can shrink."""
LEAST_GAIN_OF_ROOM = 0.15
STAYING_SHARE = 0.3
EXPECTED_YIELD = 0.3
"""The usual size of a first working set, as a share of what it stands in for."""
USUAL_WORKING_SET_TOKENS = 5_000


@dataclass(frozen=True)
class Budgets:
    record: int
    record_ceiling: int
    """What not even the user's words may take it past, or compactions would follow one another closely."""
    notes: int
    summary: int
    recent: int
    names: int
    excerpts: int
    working_set: int
    """The most that names and excerpts take together."""


def budgets_of(draft: Draft) -> Budgets:
    """What a run needs at hand grows far more slowly than windows do, and every token kept is paid for on every turn.

    So the shares apply in full up to a modest room, and to the square root of its growth beyond that.
    """
    instructions = draft.given.recount(draft.view.instructions.text) if draft.view.instructions else 0
    in_use = min(draft.policy.compaction.trigger.backstop_threshold / USUAL_BACKSTOP, 1)
    room, fixed = draft.given.room(0), draft.fixed_tokens + instructions
    free = max(in_use * room - fixed, min(in_use, LEAST_FREED) * (room - fixed), 0)
    basis = _basis(free)
    # The less room a rewrite leaves for new steps, the sooner the next one comes and writes the working set again.
    for_notes = _basis(max(free - _staying_tokens(draft), 0))
    shares = draft.policy.working_set
    record = int(
        max(basis, min(SMALL_WINDOW_BOOST * free, BOOSTED_UP_TO_TOKENS)) * draft.policy.compaction.record_share
    )
    return Budgets(
        record=record,
        record_ceiling=max(record, int(RECORD_CEILING * free)),
        notes=int(max(basis * draft.policy.compaction.notes_share, min(NOTES_FLOOR_TOKENS, free / 6))),
        summary=int(max(basis * draft.policy.compaction.summary_share, min(SUMMARY_FLOOR_TOKENS, free / 4))),
        recent=int(basis * RECENT_SHARE),
        names=int(for_notes * shares.names_share),
        excerpts=int(for_notes * shares.excerpts_share),
        working_set=int(for_notes * min(shares.names_share + shares.excerpts_share, WORKING_SET_MOST)),
    )


def request_tokens(draft: Draft) -> int:
    """The size of the newest user message, unless it is part of the newest step."""
    steps = draft.given.steps
    at = newest_request(steps)
    if at is None or at >= steps[-1].start or (at < draft.view.start and at != draft.view.request):
        return 0
    return sum(draft.shown_tokens(at, block) for block in message_at(steps, at).prose)


def _staying_tokens(draft: Draft) -> int:
    last = draft.step_tokens(draft.tail[-1]) if draft.tail else 0
    record = sum(draft.given.recount(segment.text) for segment in draft.view.record)
    return request_tokens(draft) + last + draft.standing_tokens + record


def _tokens_in_record(step: Step) -> int:
    """An estimate."""
    return sum(block.tokens for message in step.messages for block in message.prose) + CALL_LINE_TOKENS * len(step.uses)


def _basis(tokens: float) -> float:
    return min(tokens, math.sqrt(tokens * FULL_SHARES_UP_TO_TOKENS))


@dataclass(frozen=True)
class Fullness:
    """The measures that the rules go by, each taken when first needed."""

    draft: Draft

    @property
    def tokens(self) -> int:
        return self.draft.tokens

    @property
    def fixed(self) -> int:
        return self.draft.fixed_tokens

    @cached_property
    def budgets(self) -> Budgets:
        return budgets_of(self.draft)

    @cached_property
    def results(self) -> list[offload.Stubbable]:
        return offload.eligible(self.draft, self.draft.tail)

    @cached_property
    def backstop(self) -> float:
        room = self.draft.room
        share = self.draft.policy.compaction.trigger.backstop_threshold
        return max(
            min(share * room, room - self._for_asking), self.fixed + min(share, LEAST_FREED) * (room - self.fixed)
        )

    @property
    def _for_asking(self) -> float:
        """What a request for notes and its reply add to this request, beyond the room for its own reply."""
        draft = self.draft
        if draft.given.reply_allowance is None:
            return 0
        needed = REQUEST_TOKENS + REPLY_PER_NOTE_TOKEN * LARGEST_PART * self.budgets.notes
        return min(needed - draft.given.reply_allowance, MOST_FOR_ASKING * draft.room)

    @cached_property
    def after_compaction(self) -> int:
        draft, budgets = self.draft, self.budgets
        leaving = sum(step.derived(_tokens_in_record) for step in draft.tail[:-1])
        lasting = max(draft.lasting_tokens, min(draft.lasting_tokens + leaving, draft.standing_tokens + budgets.record))
        state = max(
            min(USUAL_STATE_TOKENS, budgets.summary), draft.given.recount(draft.view.brief + draft.view.evidence)
        )
        notes, recent = (
            self._working_set_after(self.tokens - self.cached),
            max(budgets.recent, draft.step_tokens(draft.tail[-1])),
        )
        return int(self.fixed + lasting + state + request_tokens(draft) + notes + recent)

    @property
    def cached(self) -> int:
        """The start of the request that a compaction usually leaves as it is."""
        return self.fixed + self.draft.lasting_tokens

    def after_offload(self, results: Sequence[offload.Stubbable]) -> int:
        saved = sum(result.saving_tokens for result in results)
        return int(self.tokens - saved + self._working_set_after(saved) - self.draft.view.working_set_tokens)

    def _working_set_after(self, leaving_tokens: int) -> float:
        """An estimate. A working set stays about as large as it was, since its entries fade as new ones come."""
        present = self.draft.view.working_set_tokens
        return min(
            self.budgets.working_set, max(present, min(EXPECTED_YIELD * leaving_tokens, USUAL_WORKING_SET_TOKENS))
        )

    @property
    def compaction_gains(self) -> bool:
        return self.tokens - self.after_compaction >= max(
            LEAST_GAIN * (self.tokens - self.cached), LEAST_GAIN_OF_ROOM * (self.draft.room - self.fixed)
        )

    @property
    def mostly_staying(self) -> bool:
        """Whether the newest request and step, with the working set, are what fills the view."""
        draft = self.draft
        staying = request_tokens(draft) + draft.step_tokens(draft.tail[-1]) + draft.view.working_set_tokens
        return staying >= STAYING_SHARE * (self.tokens - self.cached) and not self.compaction_gains

    def pays(self, after_tokens: int, cached_tokens: int) -> bool:
        if self.draft.given.cache_is_cold:
            return after_tokens < self.tokens
        cache, new = self.draft.policy.cache, self.draft.tail[-1].tokens
        return payback_turns(self.tokens, after_tokens, cached_tokens, cache, added_per_turn=new) <= cache.payback_turns

    def might_pay(self) -> bool:
        """Whether even the smallest compaction that keeps the working set would pay: a quick no for most turns."""
        return self.pays(self.cached + self.draft.view.working_set_tokens, self.cached)

    def offload_pays(self, results: Sequence[offload.Stubbable]) -> bool:
        view = self.draft.view
        first_change = min([results[0].at, *(note.at for note in view.notes if note.kind == "working_set")])
        steps = (step for step in self.draft.tail if step.stop > first_change)
        changed = view.working_set_tokens + sum(map(self.draft.step_tokens, steps))
        return self.pays(self.after_offload(results), max(self.tokens - changed, 0))


def request_cost(tokens: float, cached_tokens: float, cache: Cache) -> float:
    """The price of one request whose first `cached_tokens` are in the cache."""
    return cache.read_price * cached_tokens + cache.write_price * (tokens - cached_tokens)


def payback_turns(
    before_tokens: float,
    after_tokens: float,
    still_cached_tokens: float,
    cache: Cache,
    *,
    summary_cost: float = 0.0,
    added_per_turn: float = 0.0,
) -> float:
    """The number of requests, this one included, after which a rewrite has paid for itself; infinity if never.

    Both sizes are of this turn's request. `still_cached_tokens` is the prefix that the rewrite leaves alone.
    `added_per_turn` is the new end of the request, which has to be written with or without the rewrite.
    """
    saved_per_turn = cache.read_price * (before_tokens - after_tokens)
    if saved_per_turn <= 0:
        return math.inf
    written_again = max(0.0, after_tokens - still_cached_tokens - added_per_turn)
    return max(0.0, ((cache.write_price - cache.read_price) * written_again + summary_cost) / saved_per_turn)
