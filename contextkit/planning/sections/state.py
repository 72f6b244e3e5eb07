"""Where things stand: the live request, the to-do list, and a model's goal, decisions and dead ends."""

from collections import defaultdict
from collections.abc import Sequence

from contextkit.history.excerpts import within
from contextkit.history.messages import Json
from contextkit.history.steps import Step
from contextkit.history.voices import Piece, live_request
from contextkit.planning.draft import Draft
from contextkit.planning.fullness import NOTE_FRAMING_TOKENS, budgets_of
from contextkit.planning.proposal import Proposal
from contextkit.summary import Entry, facts
from contextkit.summary.notes import ENTRY_TOKENS, OF_THE_PAST, archive_of, stored_notes

QUOTED_TOKENS = 80
AVOID_SHARE = 0.2
TODO_MAY_TAKE = 2
"""Times the summary's room: half a to-do list is of little use."""


def write(draft: Draft, proposal: Proposal) -> Draft:
    rewrite, count, budgets = proposal.rewrite, draft.given.count, budgets_of(draft)
    if not draft.view.start and rewrite.kind != "reset":
        return draft
    notes, live = stored_notes(draft.view.summary), live_request(draft.given.steps)
    noted = [each for each in notes.entries if not (each.section == "constraint" and draft.has_in_record(each.text))]
    avoid = within(rewrite.avoid, int(budgets.summary * AVOID_SHARE), count)
    handoff = {"cause": rewrite.reason if avoid else "second_compaction_needed", "avoid": avoid}
    values = {
        "tool": draft.tool_name,
        "handoff": handoff if rewrite.kind == "reset" else None,
        "position": _position(draft, live),
        "words": [_current(live, draft)]
        if live and live.at < draft.view.start and live.at != draft.view.request
        else [],
        "unchecked": facts.unchecked_edits(facts.last_uses(draft.given.steps, 100, draft.given.memo)),
    }
    todos = [entry for entry in facts.todos(draft.given.steps, draft.given.memo) if entry.at < draft.view.start]
    # Finished items leave first, and then the end of the list: the next thing to do is at its start.
    queue = [
        *(each for each in todos if each.section == "done"),
        *(each for each in todos[::-1] if each.section != "done"),
    ]
    queue += [entry for entry in noted if entry.section not in OF_THE_PAST]
    most = min(TODO_MAY_TAKE * budgets.summary + budgets.notes * bool(noted), draft.spare_tokens - NOTE_FRAMING_TOKENS)
    left = 0
    while True:
        gone = {id(entry) for entry in queue[:left]}
        archived = [archive_of(queue[:left], notes.archive, count)] if left and draft.given.can_store else []
        sections = by_section([entry for entry in (*todos, *noted) if id(entry) not in gone])
        archive = archived[0].id if archived else notes.archive
        text = draft.given.fill(
            "handoff" if values["handoff"] else "summary", sections=sections, archive=archive, **values
        )
        if (excess := count(text) - most) <= 0 or left == len(queue):
            break
        while excess > 0 and left < len(queue):
            excess, left = excess - count(queue[left].text) - ENTRY_TOKENS // 4, left + 1
    brief = "\n\n".join(filter(None, ("" if excess > 0 else text, _unseen_results(draft, proposal.span))))
    return draft.changed(brief=brief).citing(archived)


def by_section(entries: Sequence[Entry]) -> dict[str, list[Json]]:
    sections: dict[str, list[Json]] = defaultdict(list)
    for entry in entries:
        sections[entry.section].append(vars(entry))
    return sections


def _position(draft: Draft, live: Piece | None) -> str:
    if live is None:
        return "unknown"
    if live.at >= draft.view.start:
        return "follows"
    last = draft.given.steps[-1]
    if last.role == "assistant" and not last.uses:
        return "waiting"
    return "begun" if live.at == draft.view.request else "quoted"


def _current(live: Piece, draft: Draft) -> Json:
    text = within(live.text, QUOTED_TOKENS, draft.given.count)
    return {"label": "current", "text": text, "source": live.block.id}


def _unseen_results(bare: Draft, span: Sequence[Step]) -> str:
    """A batch with more results than can be shown leaves whole. Told nothing, the model would run it again."""
    if bare.tail or not span or not bare.has_news:
        return ""
    step = span[-1]
    if 2 * sum(each.result.tokens for each in step.uses if each.result) <= step.tokens:
        return ""
    return (
        f"[contextkit: the last step to leave ran {len(step.uses)} call(s), whose results did not fit. Do not run "
        f"them again: search them with `{bare.tool_name}`, and make fewer calls at a time.]"
    )
