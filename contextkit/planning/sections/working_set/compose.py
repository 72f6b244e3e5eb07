"""Puts the working set together from the recent history, leaving out what is still in view."""

from collections.abc import Sequence

from contextkit.history.steps import Step
from contextkit.history.view import Note
from contextkit.planning.draft import Draft
from contextkit.planning.fullness import FULL_SHARES_UP_TO_TOKENS, NOTE_FRAMING_TOKENS, Budgets, budgets_of
from contextkit.planning.placing import end_for_notes
from contextkit.planning.proposal import Proposal
from contextkit.planning.sections.working_set.excerpts import excerpts
from contextkit.planning.sections.working_set.lines import real_lines
from contextkit.planning.sections.working_set.scan import names_in
from contextkit.wire.tokens import printable

HORIZON_STEPS = 400
HORIZON_CHARS = 2_000_000
"""A fixed horizon keeps the cost of a rewrite flat however long the run. `recall` reaches what lies beyond it."""
NAMES_HEADING = "Signatures and other single lines from earlier steps. They are not neighbours, and may have changed."
EXCERPTS_HEADING = "Parts of files in use, as of your latest read or edit:"
HEADINGS_TOKENS = 36
LINES_CLAIM = 0.5
"""Single lines bring back more names for their tokens, so excerpts leave them this share of a tight budget."""
SMALLEST_NOTE_TOKENS = 80
WORKING_SET_YIELD = 0.55
"""The working set takes no more than this share of what it stands in for."""
WORKING_SET_QUERY = {"query": "working set"}


def write(draft: Draft, proposal: Proposal) -> Draft:
    """It goes just before the steps that are too new to offload, where the next rewrite starts anyway."""
    count, evidence, before = draft.given.count, draft.view.evidence, proposal.before
    replies = [step for step in draft.tail if step.role == "assistant"]
    recent = replies[-max(draft.policy.offload.delay_turns, 1) :]
    at = recent[0].start if recent else end_for_notes(draft)
    if draft.given.opens_with_thinking or not draft.given.writes_calls:
        at = draft.view.start
    if at is None:
        return draft
    budgets = budgets_of(draft)
    earned = before.view.working_set_tokens + WORKING_SET_YIELD * (before.tokens - draft.tokens)
    spare = min(draft.room - draft.tokens - count(evidence) - NOTE_FRAMING_TOKENS, earned, budgets.working_set)
    kept = ""
    if spare >= SMALLEST_NOTE_TOKENS:
        kept = _composed(draft, budgets, int(spare))
    text = "\n\n".join(filter(None, (evidence, kept)))
    if not text:
        return draft
    noted = draft.noted(Note(at=at, kind="working_set", text=text, arguments=WORKING_SET_QUERY))
    return noted.changed(working_set_tokens=max(noted.tokens - draft.tokens - count(evidence), 0))


def _composed(draft: Draft, budgets: Budgets, max_tokens: int) -> str:
    """`draft` is the view after the rewrite, as yet without a working set."""
    steps, count, edits, memo = _horizon(draft.given.steps), draft.given.recount, draft.view.edits, draft.given.memo
    whole = {
        block.id
        for step in draft.tail
        for at, message in step.numbered()
        for block in message.blocks
        if block.id not in edits.get(at, ())
    }
    in_view = [block.text for message in draft.shown for block in message.blocks]
    visible = _names_and_path_ends([draft.given.preamble.text, draft.view.evidence, *in_view])
    room = max_tokens - HEADINGS_TOKENS
    for_excerpts = min(budgets.excerpts, room - min(budgets.names // 2, int(room * LINES_CLAIM)))
    # A small window holds fewer excerpts, but is no harder to please: else it would keep none.
    reach = int(budgets.excerpts * max(1, FULL_SHARES_UP_TO_TOKENS / draft.given.room(0)))
    quoted = excerpts(steps, whole, for_excerpts, reach, count, memo) if for_excerpts > 0 else ""
    visible |= _names_and_path_ends([quoted])
    for_names = min(budgets.names, room - count(quoted))
    names = real_lines(steps, visible, for_names, budgets.names, count, memo) if for_names > 0 else ""
    sections = [names and f"{NAMES_HEADING}\n{names}", quoted and f"{EXCERPTS_HEADING}\n{quoted}"]
    return printable("\n\n".join(filter(None, sections)))


def _names_and_path_ends(texts: list[str]) -> set[str]:
    """`config.py` is in view where `src/config.py` is."""
    names = names_in("\n".join(texts))
    ends = set(names)
    for end in [name for name in names if "/" in name]:
        while "/" in end and (end := end.partition("/")[2]) not in ends:
            ends.add(end)
    return ends


def _horizon(steps: Sequence[Step]) -> Sequence[Step]:
    recent, chars = steps[-HORIZON_STEPS:], 0
    for taken, step in enumerate(reversed(recent)):
        if chars > HORIZON_CHARS:
            return recent[-taken:]
        chars += step.chars
    return recent
