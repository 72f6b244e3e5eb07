"""Loaded instructions stay, and so does the open turn's first thinking where the provider asks for it."""

from collections.abc import Sequence

from contextkit.history.events import Event
from contextkit.history.steps import Step, ToolUse, newest_request
from contextkit.planning.keeping.cut import Cut
from contextkit.policy import Policy

SHARE = 0.15
ACKNOWLEDGEMENT_TOKENS = 16


def steps(cut: Cut) -> list[Step]:
    wanted = [step for step in reversed(cut.leaving) if results_of(step, cut.draft.policy)]
    if cut.draft.given.opens_with_thinking and (request := newest_request(cut.draft.given.steps)) is not None:
        opener = next((step for step in cut.leaving if step.start > request and step.role == "assistant"), None)
        wanted = [opener, *wanted] if opener and opener.messages[0].thinking else wanted
    # A step's own user text would stand after the newest request.
    return [step for step in wanted if not step.text_of("user")]


def loss(cut: Cut, left: Sequence[Step]) -> Event | None:
    if not (lost := [use for step in left for use in results_of(step, cut.draft.policy)]):
        return None
    names = ", ".join(dict.fromkeys(use.call.name for use in lost))
    ids = tuple(block.id for use in lost if use.result for block in use.result.blocks)
    detail = f"Protected results keep {SHARE:.0%} of the room at most, so one of {names} left. Pin it instead."
    return Event("warning", "protected_result_left", ids=ids, detail=detail)


def results_of(step: Step, policy: Policy) -> list[ToolUse]:
    """Some hosts answer such a call with a bare acknowledgement, and send the instructions as the user's words."""
    uses = (use for use in step.uses if use.call.name in policy.offload.protect_tools)
    return [use for use in uses if use.result and use.result.tokens > ACKNOWLEDGEMENT_TOKENS]
