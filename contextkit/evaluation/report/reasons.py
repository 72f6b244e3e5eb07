"""Events in plain words: what was done, why, and which policy key decides it."""

from contextkit.history.events import Event

DEEDS = {
    "shaped": "A new result was shortened before the model saw it.",
    "offloaded": "Old results became stubs, which say what was there and give its id.",
    "compacted": "Older steps gave way to a written record of them.",
    "reset": "Older steps gave way to a written record, worded as a handoff to a fresh start.",
    "cut": "A text was cut.",
    "recalled": "Something that had left was brought back.",
    "suppressed": "A rewrite was held back.",
    "truncated": "The oldest steps were dropped, with nothing in their place.",
    "masked": "All but the ten newest results became placeholders.",
}
"""By kind."""
_FULL = "The request had grown to the size at which a rewrite cannot wait.", "compaction.trigger.backstop_threshold"
CAUSES = {
    "backstop": _FULL,
    "tests_pass": ("Tests had just passed, which is a good moment.", "compaction.trigger.semantic"),
    "subtask_complete": ("A piece of work had just ended, which is a good moment.", "compaction.trigger.semantic"),
    "hypothesis_resolved": ("A question had just been settled, which is a good moment.", "compaction.trigger.semantic"),
    "requested": ("The program or the agent asked for it.", ""),
    "loop_detected": ("The agent was going round in a loop.", "session.reset_after"),
    "poison_found": ("A text was retracted.", "session.reset_after"),
    "retracted": ("A text was retracted.", ""),
    "server_compaction": ("The server had compacted the conversation itself.", ""),
    "policy_changed": ("The policy had changed since the turn before.", ""),
    "repays": ("The saving repays the prompt cache that this breaks.", "cache.payback_turns"),
    "cache_cold": ("The prompt cache had expired, so rewriting cost nothing.", "cache.lifetime_seconds"),
    "pressure": _FULL,
    "on_time": ("The policy says to do so at once.", "offload.timing"),
    "media_bytes": ("Images and documents took too many bytes.", "budget.media_bytes"),
    "repeat": ("It repeats an earlier one.", "prevention.output_shaping"),
    "too_large": ("It could not fit in the window whole.", ""),
    "stale_thinking": ("Thinking that was signed over changed text would be refused.", ""),
    "unasked": ("The user's message referred to it.", "recall.unasked_tokens"),
    "mid_edit": ("The agent was in the middle of an edit.", "compaction.trigger.suppress"),
    "stuck": ("The agent was stuck.", "compaction.trigger.suppress"),
    "immediately_after_error": ("A call had just failed.", "compaction.trigger.suppress"),
    "plan_finished": ("The work was about to end.", ""),
    "vetoed": ("The program's hook vetoed it.", ""),
    "no_gain": ("It would not have made the request smaller.", ""),
}
"""By reason, with the policy's key."""
KEYS = {"shaped": "prevention.output_shaping"}
"""By kind, for an event that gives no reason."""
HAVE_OTHER_DETAIL = ("compacted", "reset", "suppressed")
"""Theirs is the record, which the request shows, or the name of another reason."""


def explained(event: Event) -> dict[str, str]:
    cause, key = CAUSES.get(event.reason, ("", KEYS.get(event.kind, "")))
    detail = "" if event.kind in HAVE_OTHER_DETAIL else event.detail
    return {"says": " ".join(filter(None, (DEEDS.get(event.kind), cause, detail))), "key": key}
