"""The three steps of a rewrite. Between them the conversation asks the host's hook, and then a model."""

from dataclasses import replace

from contextkit.history.events import Event
from contextkit.history.view import Note
from contextkit.planning import notes, offload, sections
from contextkit.planning.draft import Draft
from contextkit.planning.placing import pinned, place_for_pins
from contextkit.planning.proposal import HookVerdict, ProjectText, Proposal, Rewrite
from contextkit.planning.sections.recent import warned_if_cramped

NO_ROOM = "The newest step leaves no room for the record, which returns at the next compaction. Use a larger window."


def propose(draft: Draft, rewrite: Rewrite, project: ProjectText) -> Proposal:
    if rewrite.kind == "offloaded":
        return _with_stubs(Proposal(rewrite, project, draft, draft))
    draft = draft.applying("compact") if rewrite.reason == "requested" else draft
    proposal = _with_essentials(Proposal(rewrite, project, draft, draft))
    if not (proposal.span or rewrite.required):
        return _held_back(proposal, "no_gain") if rewrite.reason == "requested" else replace(proposal, after=draft)
    span = range(draft.view.start, proposal.after.view.start)
    event = Event(rewrite.kind, rewrite.reason, draft.tokens, proposal.after.tokens, messages=span)
    return replace(proposal, event=event)


def amend(proposal: Proposal, verdict: HookVerdict) -> Proposal:
    if verdict.vetoed and not _is_required(proposal):
        return _held_back(proposal, "vetoed")
    if verdict.note and proposal.rewrite.kind == "offloaded":
        note = Note(at=place_for_pins(proposal.after), kind="pin", text=pinned([verdict.note]))
        proposal = replace(proposal, after=proposal.after.noted(note))
    elif verdict.note:
        proposal = _with_essentials(replace(proposal, host_note=verdict.note))
    return replace(proposal, after=proposal.after.reporting(*verdict.events))


def carry_out(proposal: Proposal) -> Draft:
    before, rewrite = proposal.before, proposal.rewrite
    if proposal.event is None or rewrite.kind == "offloaded":
        return proposal.after
    smaller = _filled(proposal, proposal.event)
    if smaller.tokens < before.tokens or _is_required(proposal) or rewrite.avoid:
        return warned_if_cramped(smaller)
    no_gain = Event("suppressed", "no_gain", before.tokens, smaller.tokens, detail=rewrite.reason)
    failures = (event for event in smaller.events if event.kind == "summary_failed")
    return before.changed(unsummarised=smaller.view.unsummarised).reporting(*failures, no_gain)


def _with_stubs(proposal: Proposal) -> Proposal:
    before, results = proposal.before, proposal.rewrite.results
    others = tuple(note for note in before.view.notes if note.kind != "working_set")
    lighter = offload.stubbed(before, results).changed(notes=others, working_set_tokens=0)
    lighter = sections.written(sections.AFTER_OFFLOAD, lighter, proposal)
    if lighter.tokens >= before.tokens:
        return proposal
    ids, span = tuple(dict.fromkeys(result.item.id for result in results)), range(results[0].at, results[-1].at + 1)
    event = Event("offloaded", proposal.rewrite.reason, before.tokens, lighter.tokens, ids, span)
    return replace(proposal, after=lighter.reporting(event), event=event)


def _with_essentials(proposal: Proposal) -> Proposal:
    return replace(
        proposal, after=sections.written(sections.ESSENTIAL, proposal.before.applying("pin", "retract"), proposal)
    )


def _filled(proposal: Proposal, event: Event) -> Draft:
    before, bare, rewrite = proposal.before, proposal.after, proposal.rewrite
    full = sections.written(sections.FILLING, notes.carried(proposal), proposal)
    if full.tokens > full.room:  # the counts of the parts need not add up to that of the whole
        full = full.changed(notes=bare.view.notes, working_set_tokens=0)
    if full.tokens > full.room:
        full = full.changed(instructions=None, record=(), brief="", request=bare.view.request, edits=bare.view.edits)
        full = full.reporting(Event("warning", "constraints_evicted", detail=NO_ROOM))
    lasting = (reason for reason in full.view.warned if reason not in ("compaction_near", "looping"))
    full = full.changed(
        compactions=0 if rewrite.kind == "reset" else before.view.compactions + bool(proposal.span),
        warned=(*lasting, *(("looping",) if rewrite.reason == "loop_detected" else ())),
    )
    stubbed = tuple(item.id for item in bare.cited[len(before.cited) :])
    span = range(before.view.start, bare.view.start)
    detail = full.view.written(at for at, each in enumerate(full.view.record) if each not in before.view.record)
    return full.reporting(replace(event, tokens_after=full.tokens, ids=stubbed, messages=span, detail=detail))


def _is_required(proposal: Proposal) -> bool:
    overflows = proposal.before.tokens > proposal.before.room
    return proposal.rewrite.required or (overflows and proposal.rewrite.kind != "offloaded")


def _held_back(proposal: Proposal, reason: str) -> Proposal:
    before = proposal.before
    event = Event("suppressed", reason, before.tokens, before.tokens, detail=proposal.rewrite.reason)
    return replace(proposal, after=before.reporting(event), event=None)
