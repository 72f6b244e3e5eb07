"""The plan of a turn, cheapest and most reversible first. `rewrite.py` has what may come between its two halves."""

import re
from dataclasses import dataclass

from contextkit.history.events import Event
from contextkit.history.view import Note
from contextkit.history.voices import spoken
from contextkit.planning import offload, placing, repeats, restating, shaping, shelving, trigger
from contextkit.planning.draft import Draft
from contextkit.planning.fullness import NOTE_FRAMING_TOKENS
from contextkit.planning.proposal import ProjectText, Rewrite
from contextkit.planning.sections import recent, standing
from contextkit.planning.thinking import with_valid_thinking
from contextkit.planning.unstored import unstored

BACKSTOP = Rewrite("compacted", "backstop", required=True)
UNASKED_SHARE = 0.1
QUERY_CHARS = 60


@dataclass(frozen=True)
class Question:
    """What to look for, unasked, among the text that has left."""

    words: str
    max_tokens: int
    at: int


@dataclass(frozen=True)
class Recalled:
    question: Question
    text: str
    ids: tuple[str, ...]


def prepare(start: Draft, opening: ProjectText | None) -> tuple[Draft, Rewrite | None]:
    """Admit the new messages, and say which rewrite is due. `opening` is given on a policy's first turn."""
    draft = _opened(start, opening)
    draft = restating.reshaped(draft, start) if start.given.new_policy else shaping.shaped(draft)
    if draft.waiting("pin"):
        draft = placing.with_new_pins(draft)
    if draft.tokens > draft.room:
        draft = recent.newest_fitted(draft)
    draft, due = trigger.decide(offload.within_media_budget(draft))
    return draft, restating.rewrite(draft, start.view, due) if start.given.new_policy else due


def question(draft: Draft, focus: str | None) -> Question | None:
    """For a new user message, or a compaction's focus, which the record knows nothing of."""
    last = draft.given.steps[-1] if draft.has_news else None
    words = spoken(last) if last and last.messages[-1].role == "user" else ""
    words = _as_questions(focus) if focus else words
    if not words or (at := placing.end_for_notes(draft)) is None:
        return None
    spare = min(draft.room - draft.tokens - NOTE_FRAMING_TOKENS, int(UNASKED_SHARE * draft.room))
    budget = min(draft.policy.recall.unasked_tokens, spare)
    return Question(words, budget, at) if budget > 0 else None


def finish(draft: Draft, start: Draft, recalled: Recalled | None = None) -> Draft:
    """`start` is the present history under the last turn's view."""
    if recalled and recalled.text:
        query = {"query": " ".join(recalled.question.words[:QUERY_CHARS].split())}
        noted = draft.noted(Note(at=recalled.question.at, kind="recalled", text=recalled.text, arguments=query))
        draft = noted.reporting(Event("recalled", "unasked", draft.tokens, noted.tokens, recalled.ids))
    rejected = any(mark.kind == "stale_thinking" for mark in draft.given.steering.marks.values())
    return with_valid_thinking(draft, start) if draft.given.binds_thinking or rejected else draft


def without_store(start: Draft, opening: ProjectText | None, failure: str) -> Draft:
    """The whole plan for a turn that cannot be recorded."""
    opened = _opened(start, opening)
    draft = finish(unstored(opened), start)
    return draft.reporting(Event("store_failed", "unwritable", opened.tokens, draft.tokens, detail=failure))


def after_failure(start: Draft) -> Draft:
    """The whole plan for a turn whose usual plan raised. It writes no record, since that may be what failed."""
    return finish(unstored(_opened(start, None), with_record=False), start)


def _opened(draft: Draft, opening: ProjectText | None) -> Draft:
    if draft.given.new_policy:
        draft = restating.cleared(draft, draft.given.new_policy)
    if draft.view.pointers and draft.given.steering.retracted:
        draft = repeats.without_retracted(draft)
    if draft.given.preamble.shelf:
        draft = shelving.admitted(draft, is_opening=opening is not None)
    if opening:
        return standing.opened(draft, opening)
    return placing.for_another_model(draft) if draft.given.new_setup else draft


def _as_questions(focus: str) -> str:
    """Each thing in a list is looked for on its own, and as readily as the answer to a question."""
    return " ".join(f"{thing.strip()}?" for thing in re.split(r"[,;\n]| and ", focus) if thing.strip())
