"""Why a stored conversation was rewritten, and what that removed."""

from dataclasses import asdict

from contextkit.evaluation.inspection import Inspection
from contextkit.evaluation.report.reasons import CAUSES, DEEDS
from contextkit.history.events import REWRITES, Event
from contextkit.history.messages import Json
from contextkit.history.steps import Step
from contextkit.store.ledger import read_spending


def rewrites(found: Inspection, kinds: tuple[str, ...] = REWRITES) -> list[Json]:
    events = ((number, event) for number, events in enumerate(found.events_by_turn, 1) for event in events)
    return [_in_words(number, event) for number, event in events if event.kind in kinds]


def explanation(found: Inspection, *, any_kind: bool) -> Json:
    """Of the latest compaction or reset, unless there is none, or `any_kind` lets a later offload count."""
    done = rewrites(found)
    if not done:
        return {"rewrites": []}
    number = ([each for each in done if any_kind or each["kind"] != "offloaded"] or done)[-1]["turn"]
    since = max((each["turn"] for each in done if each["turn"] < number), default=0)
    then, redact = Inspection(found.recorded, number), found.recorded.redact or str
    return {
        "turn": number,
        "rewrites": [each for each in done if each["turn"] == number],
        "limits": _limits(found, number),
        "newest_step": _described(found.recorded.steps_at(number - 1)[-1]),
        "held_back": [each for each in rewrites(then, ("suppressed",)) if each["turn"] > since],
        "removed": [asdict(fate) for fate in then.fates if fate.turn == number and fate.state != "shaped"],
        "written": redact("\n".join(event.detail for event in then.events_by_turn[-1] if event.kind in REWRITES)),
    }


def _limits(found: Inspection, number: int) -> Json:
    """The triggers go by the provider's count, which is known for the request before."""
    store, row = found.recorded.located
    turn, before = found.turns[number - 1], found.turns[max(number - 2, 0)]
    spent = [each for _, each in read_spending(store.database, namespace=store.namespace, conversation=row.id)]
    nearest = min((each for each in spent if each.window), key=lambda each: abs(each.at - turn.at), default=None)
    return {
        "window": nearest and nearest.window,
        "provider_tokens_per_token": before.reported / before.tokens if before.reported else None,
    }


def _in_words(turn: int, event: Event) -> Json:
    why, key = CAUSES.get(event.reason, (event.reason, ""))
    sizes = {"tokens_before": event.tokens_before, "tokens_after": event.tokens_after}
    words = {"what": DEEDS[event.kind], "why": why, "policy_key": key or None}
    return {"turn": turn, "kind": event.kind, "reason": event.reason, **sizes, **words}


def _described(step: Step) -> str:
    return ", ".join(use.action.label for use in step.uses) or f"a message from the {step.role}"
