"""One run's data for the page. A turn lists only what it changed, and no text is cut, so a search is exact."""

from contextkit.evaluation.replay import Replay
from contextkit.evaluation.report.parts import Parts
from contextkit.evaluation.report.reasons import explained
from contextkit.evaluation.scoring import Scorecard, Scored
from contextkit.history.messages import Json
from contextkit.planning.sections.working_set.compose import WORKING_SET_QUERY
from contextkit.retrieval.recall import MAX_ARGUMENT_CHARS

NOT_ABOUT_THE_REQUEST = ("no_summarizer", "compaction_near")


def turns_of(replayed: Replay) -> Json:
    recording = replayed.recording
    parts = Parts(recording, replayed.terms.size)
    first = next(iter(replayed.cards.values()))
    history = [parts.message(message, first) for message in recording.messages]
    systems = [
        {"name": name, "turns": [_turn(turn, card, parts) for turn in card.turns], "recalls": _recalls(card, parts)}
        for name, card in replayed.cards.items()
    ]
    for card in replayed.cards.values():
        parts.add_cited(card)
    calls, prices = recording.session.calls, replayed.terms.prices
    return parts.as_json() | {
        "window": replayed.window,
        "price": prices.plain if prices else 0,
        "lacksSystemText": recording.session.preamble_tokens is not None,
        "history": history,
        "replies": [(call.reply.start, call.reply.stop) for call in calls],
        "ownCompactions": [turn for turn, call in enumerate(calls) if call.after_own_compaction],
        "systems": systems,
        "recall": {"longestQuery": MAX_ARGUMENT_CHARS, "reservedQuery": WORKING_SET_QUERY["query"]},
    }


def _turn(turn: Scored, card: Scorecard, parts: Parts) -> Json:
    return {
        "kept": turn.kept,
        "added": [parts.message(message, card) for message in turn.added],
        "tokens": turn.tokens,
        "cached": turn.cached_tokens,
        "cost": round(turn.cost, 2),
        "rewrite": turn.rewrite,
        "events": [
            {"kind": event.kind, "reason": event.reason, "ids": event.ids, **explained(event)}
            for event in turn.events
            if event.reason not in NOT_ABOUT_THE_REQUEST
        ],
        "missed": list(turn.missed.items()),
    }


def _recalls(card: Scorecard, parts: Parts) -> list[tuple[int, int]] | None:
    """The texts that `recall` searches, each with the first turn at which it does. The system itself lists them."""
    if (documents := card.system.documents()) is None:
        return None
    newest_first = sorted(documents, key=lambda document: -document.position)
    return list({parts.text(each.block.text): parts.first_turn_with(each.position) for each in newest_first}.items())
