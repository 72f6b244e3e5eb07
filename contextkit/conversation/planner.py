"""Runs the pure plan, and fetches what it asks for on the way."""

from dataclasses import dataclass, replace
from functools import partial

from contextkit.conversation import effects, notes, project
from contextkit.conversation.arrival import Arrival
from contextkit.conversation.bound import Bound
from contextkit.conversation.ledger import Ledger
from contextkit.conversation.sent import LastSent
from contextkit.conversation.settings import Settings
from contextkit.planning import plan, rewrite
from contextkit.planning.draft import Draft
from contextkit.planning.proposal import ProjectText, Rewrite


@dataclass(frozen=True)
class Planner:
    settings: Settings
    bound: Bound
    ledger: Ledger
    last_sent: LastSent
    is_rehearsal: bool

    def run(self, arrival: Arrival, opening: ProjectText | None) -> Draft:
        draft, due = plan.prepare(arrival.start, opening)
        if due:
            draft = self._rewritten(arrival, draft, due)
        if draft.tokens > draft.room:
            draft = self._rewritten(arrival, draft, plan.BACKSTOP)
        if self.bound.summariser and draft.policy.compaction.summarizer.background:
            notes.start_notes(draft, self.bound.summariser, *self._for_notes(arrival))
        if bills := self.bound.summariser.costs() if self.bound.summariser else ():
            self.ledger.summarised(bills, self.bound.history.conversation, arrival.capacity.model)
            draft = draft.reporting(*(bill.event for bill in bills))
        question = None if self.is_rehearsal else plan.question(draft, due.focus if due else None)
        return plan.finish(draft, arrival.start, self.bound.search.unasked(question, draft) if question else None)

    def _rewritten(self, arrival: Arrival, draft: Draft, due: Rewrite) -> Draft:
        files = ProjectText() if due.kind == "offloaded" else project.project_text(self.settings, self.bound.memory)
        proposal = rewrite.propose(draft, due, files)
        if proposal.event and not self.is_rehearsal:
            verdict = effects.call_hook(self.settings.before_rewrite, arrival.for_host(proposal.event))
            proposal = rewrite.amend(proposal, replace(verdict, note=self.settings.redacted(verdict.note)))
            proposal = notes.with_notes(proposal, self.bound.summariser, *self._for_notes(arrival))
        return rewrite.carry_out(proposal)

    def _for_notes(self, arrival: Arrival) -> tuple[str, int, notes.ToExtend]:
        capacity, window = arrival.capacity, self.bound.limits.window(arrival.request)
        return capacity.model, window, partial(self.last_sent.to_extend, self.bound.history, capacity, window)
