"""The view for a turn on which the store cannot be written: it cites nothing new, and says what is missing."""

from dataclasses import replace

from contextkit.planning import fit, notes, sections
from contextkit.planning.draft import Draft
from contextkit.planning.fullness import budgets_of
from contextkit.planning.placing import pinned
from contextkit.planning.proposal import ProjectText, Proposal, Rewrite
from contextkit.planning.sections.recent import newest_request_parts, starting_at, too_large

NOTICE = "[contextkit: {} earlier messages were left out to fit. They could not be stored, so cannot be recalled.]"


def unstored(before: Draft, *, with_record: bool = True) -> Draft:
    draft = before = replace(before, given=replace(before.given, can_store=False))
    retracting, steps = bool(draft.waiting("retract")), draft.given.steps
    if retracting:  # anything that we wrote may quote it
        summary = notes.so_far(draft).model_dump(mode="json", exclude_defaults=True)
        draft = draft.changed(instructions=None, record=(), brief="", evidence="", notes=(), summary=summary)
    if draft.waiting("pin") or draft.given.steering.retracted or draft.given.new_policy or draft.tokens > draft.room:
        draft = _with_pins_standing(draft)
    if draft.tokens <= draft.room and not ((retracting or draft.given.new_policy) and draft.view.start):
        return draft
    if not steps:
        raise too_large(draft)
    bare = _fitted(draft)
    if not with_record:
        return bare
    proposal = Proposal(Rewrite("compacted", "backstop"), ProjectText(), before, bare)
    full = replace(sections.written(sections.WITHOUT_STORE, bare, proposal), events=bare.events)
    return full if full.tokens <= full.room else bare


def _fitted(draft: Draft) -> Draft:
    """Without a record as yet, but with room left for one."""
    steps, budgets = draft.given.steps, budgets_of(draft)
    free = _truncated(draft, steps[-1].stop).spare_tokens
    shorter = _truncated(draft, _stable_start(draft, max(free - 3 * budgets.record // 2 - budgets.summary, free // 4)))
    outputs = fit.outputs_of([pair for step in shorter.tail for pair in step.numbered()])
    if shorter.tokens > shorter.room:
        shorter = fit.cut_to(shorter, outputs, _room_for(shorter, outputs) // 2, stored=False)
    if shorter.tokens <= shorter.room:
        return shorter
    shorter, words = _truncated(draft, steps[-1].stop), newest_request_parts(steps)
    if shorter.tokens > shorter.room:
        shorter = fit.cut_words(shorter, words, _room_for(shorter, words), stored=False)
    if shorter.tokens > shorter.room:
        raise too_large(shorter)
    return shorter


def _with_pins_standing(draft: Draft) -> Draft:
    """There they stay put from turn to turn, and outlast the steps that they followed."""
    view = draft.view
    pins = pinned([text for text in draft.given.steering.pins.values() if pinned([text]) not in view.standing])
    return draft.changed(
        standing=_joined(view.standing, pins), notes=tuple(note for note in view.notes if note.kind != "pin")
    )


def _truncated(draft: Draft, start: int) -> Draft:
    notice = NOTICE.format(start - draft.view.start) if start > draft.view.start else ""
    return starting_at(draft.changed(plan=_joined(draft.view.plan, notice)), start)


def _room_for(draft: Draft, parts: fit.Parts) -> int:
    return draft.room - draft.tokens + fit.shown_tokens(draft, parts)


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _stable_start(draft: Draft, free_tokens: int) -> int:
    """Nothing can be recorded, so replay the run: on each overflow drop to half. Later turns find the same cut."""
    tail = draft.tail
    first, tokens = 0, 0
    for last, step in enumerate(tail):
        tokens += draft.step_tokens(step)
        if tokens > free_tokens:
            while first < last and tokens > free_tokens / 2:
                tokens -= draft.step_tokens(tail[first])
                first += 1
    return tail[first].start if tail else draft.view.start
