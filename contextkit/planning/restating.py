"""A view holds finished text, so after a change of policy all that we wrote in it is written again from the log.

The steps that have left stay out, and a model's notes on them are kept, so no model is asked.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from contextkit.history.events import Event
from contextkit.history.messages import Json
from contextkit.history.steps import step_at
from contextkit.history.view import View
from contextkit.planning import offload, shaping
from contextkit.planning.draft import Draft, NewPolicy
from contextkit.planning.fullness import Fullness
from contextkit.planning.keeping import protected
from contextkit.planning.proposal import Rewrite
from contextkit.summary import Entry
from contextkit.summary.notes import stored_notes

REASON = "policy_changed"


def cleared(draft: Draft, policy: NewPolicy) -> Draft:
    """With the results that are now protected brought back. The rewrite keeps as many of them as it has room for."""
    view, steps = draft.view, draft.given.steps
    back = (step.start for step in steps[: step_at(steps, view.start)] if protected.results_of(step, draft.policy))
    draft = draft.without_pointers(lambda _: True)
    return draft.changed(
        policy=policy.key,
        standing="",
        plan="",
        instructions=None,
        record=(),
        brief="",
        evidence="",
        notes=(),
        kept=tuple(sorted({*view.kept, *back})),
        summary=_redacted_notes(view, policy.redact, policy.ids) if policy.redact else view.summary,
        folds=tuple(fold for fold in view.folds if not policy.redact or policy.redact(fold.text) == fold.text),
    )


def reshaped(draft: Draft, start: Draft) -> Draft:
    """Every result in view is taken as if it had just arrived."""
    anew = replace(draft, given=replace(draft.given, seen=draft.view.start)).changed(edits={})
    draft = replace(offload.within_media_budget(shaping.shaped(anew)), given=draft.given)
    old, new = start.view, draft.view
    edits = {at: texts for at, texts in new.edits.items() if at < draft.given.seen}
    if old.start or (old.opening, old.notes, old.edits) == (new.opening, new.notes, edits):
        return draft  # a compaction tells of the change, or there is none
    return draft.reporting(Event("cut", REASON, start.tokens, draft.tokens))


def rewrite(draft: Draft, old: View, due: Rewrite | None) -> Rewrite | None:
    """`due` is what the trigger asks for anyway."""
    if due and due.kind != "offloaded" and (due.required or not old.start):
        return due
    now = Fullness(draft)
    if not old.start:
        again = [each for each in now.results if each.at in old.edits]
        return due or (Rewrite("offloaded", REASON, results=again) if again else None)
    if due and due.kind != "offloaded":
        return replace(due, required=True)
    before = old.start + len(draft.given.preamble.leading)  # as the host counts
    fits = now.after_offload(now.results) <= now.backstop
    return Rewrite("compacted", REASON, required=True, results=now.results, before=before if fits else None)


def _redacted_notes(view: View, redact: Callable[[str], str], ids: Mapping[str, str]) -> Json:
    def redacted(note: Entry) -> Entry:
        source = ids.get(note.source, note.source)
        return note.model_copy(update={"text": redact(note.text), "detail": redact(note.detail), "source": source})

    notes = stored_notes(view.summary)
    notes = notes.model_copy(update={"entries": tuple(map(redacted, notes.entries))})
    return notes.model_dump(mode="json", exclude_defaults=True)
