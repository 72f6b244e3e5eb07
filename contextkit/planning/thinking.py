"""Some models sign their thinking over all that precedes it, and refuse it once any of that has changed."""

from contextkit.history.events import Event
from contextkit.history.messages import Message
from contextkit.history.steps import step_at
from contextkit.planning.draft import Draft


def with_valid_thinking(draft: Draft, before: Draft) -> Draft:
    """`before` shows the same history as the last request did, so thinking goes from where the two differ."""
    all_stale = before.given.new_preamble or bool(before.waiting("stale_thinking") or before.waiting("retract"))
    all_stale = all_stale or draft.view.tools != before.view.tools
    all_stale |= before.given.tools_wait and before.view.needs_recall != draft.view.needs_recall
    # A new redaction changes the ids that the old edits go by, so `before` no longer shows what was sent.
    all_stale |= bool(before.given.new_policy and before.view.edits)
    draft, unasked = draft.applying("stale_thinking"), _in_unasked_replies(before)
    if draft.view is before.view and not (all_stale or unasked):
        return draft
    steps = draft.given.steps
    in_view = [*(steps[step_at(steps, at)] for at in draft.view.kept), *draft.tail]
    thinking = [at for step in in_view for at, message in step.numbered() if message.thinking]
    thinking = [at for at in thinking if at not in draft.view.thoughtless]
    # The layout keeps these messages in order, so the ones in the unchanged prefix are the first so many.
    sound = 0 if all_stale else sum(bool(message.thinking) for message in _shared(before.shown, draft.shown))
    stale = {*thinking[sound:], *unasked.intersection(thinking)}
    if not stale:
        return draft
    plainer = draft.changed(thoughtless=draft.view.thoughtless | stale)
    span = range(min(stale), max(stale) + 1)
    return plainer.reporting(Event("cut", "stale_thinking", draft.tokens, plainer.tokens, messages=span))


def _in_unasked_replies(before: Draft) -> set[int]:
    """One reply answered our last request. Later ones were signed over an edited history, or one we never sent."""
    steps, seen = before.given.steps, before.given.seen
    new = steps[step_at(steps, seen + 1) :] if seen else ()
    return {at for step in new for at, message in step.numbered() if message.thinking}


def _shared(first: list[Message], second: list[Message]) -> list[Message]:
    differing = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one.digest != other.digest)
    return second[: next(differing, len(first))]
