"""Which results may become stubs, and whether doing so now is worth the cache that it breaks."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from contextkit.history.actions import Action, same_file
from contextkit.history.events import Event
from contextkit.history.messages import Block, Media
from contextkit.history.steps import Step, ToolUse
from contextkit.planning import stubs
from contextkit.planning.draft import Draft
from contextkit.planning.focus import focus_of
from contextkit.policy.window import Offload

STUB_TOKENS = 200
FULLEST_STUB_TOKENS = 480
FULLEST_STUB_SHARE = 0.25
FIELDS_STUB_TOKENS = 800
IN_USE_REPLIES = 2
OPEN_FILE_STEPS = 30
MAX_MEDIA_ITEMS = 90  # Anthropic takes 100 on its smaller windows
BASE64_GROWTH = 4 / 3


@dataclass(frozen=True)
class Stubbable:
    use: ToolUse
    at: int
    item: Block | Media
    saving_tokens: int


def eligible(draft: Draft, steps: Sequence[Step]) -> list[Stubbable]:
    """The parts of large results that have had their turns, oldest first. A repeat gives its target new turns."""
    offload = draft.policy.offload
    if draft.policy.compaction.strategy.observations == "keep":
        return []
    replies = [step for step in steps if step.role == "assistant"]
    least = offload.least_threshold_tokens
    large = [
        use
        for age, step in zip(reversed(range(len(replies))), replies, strict=True)
        if step.tokens >= least
        for use in step.uses
        if _is_due(use, offload, age)
    ]
    being_edited = [change.path for action in _actions(replies[-IN_USE_REPLIES:]) for change in action.changes]
    free = [use for use in large if use.call.name not in offload.protect_tools and not _shows_any(use, being_edited)]
    places = {use.result_at for use in free}
    needed = {(each.target_at, each.target_id) for each in draft.view.pointers if each.at not in places}
    return [each for use in free for each in _parts(draft, use) if (each.at, each.item.id) not in needed]


def among(draft: Draft, steps: Sequence[Step]) -> list[Stubbable]:
    """The parts of these steps' large results, however new they are."""
    offload = draft.policy.offload
    uses = (use for step in dict.fromkeys(steps) for use in step.uses if use.call.name not in offload.protect_tools)
    large = (use for use in uses if _is_due(use, offload, math.inf))
    return [candidate for use in large for candidate in _parts(draft, use)]


def at_rest(candidates: Sequence[Stubbable], steps: Sequence[Step]) -> list[Stubbable]:
    """Without the files opened lately: edits quote a file many steps after it was read, so these wait for need."""
    actions = _actions(steps[-OPEN_FILE_STEPS:])
    opened = {text.path for action in actions for text in action.shown}
    opened |= {change.path for action in actions for change in action.changes}
    return [each for each in candidates if not _shows_any(each.use, opened)]


def stubbed(draft: Draft, candidates: Sequence[Stubbable]) -> Draft:
    """A pointer becomes a stub along with its target."""
    edits = [(each.at, each.item, _stub(draft, each)) for each in candidates]
    count = draft.given.count
    lighter = draft.edited([(at, item, text) for at, item, text in edits if count(text) < draft.shown_tokens(at, item)])
    ended = {(each.at, each.id) for each in draft.view.pointers if each not in lighter.view.pointers}
    if not ended:
        return lighter
    parts = (each for step in lighter.tail for use in step.uses for each in _parts(lighter, use))
    return stubbed(lighter, [each for each in parts if (each.at, each.item.id) in ended])


def within_media_budget(draft: Draft) -> Draft:
    """Images cost few tokens and many bytes. Past the budget the oldest leave, down to half of it."""
    if not any(message.all_media for step in draft.tail if step.stop > draft.given.seen for message in step.messages):
        return draft
    in_view = [
        (at, item)
        for step in draft.tail
        for at, message in step.numbered()
        for item in message.all_media
        if item.id not in draft.view.edits.get(at, {})
    ]
    limit = draft.policy.budget.media_bytes / BASE64_GROWTH
    size = sum(len(item.data) for _, item in in_view)
    if size <= limit and len(in_view) <= MAX_MEDIA_ITEMS:
        return draft
    edits = []
    for number, (at, item) in enumerate(in_view):
        share = 1 if at >= draft.given.seen and number == len(in_view) - 1 else 0.5
        if size <= limit * share and len(in_view) - number <= MAX_MEDIA_ITEMS * share:
            break
        size -= len(item.data)
        edits.append((at, item, stubs.media_stub(item, tool_name=draft.tool_name)))
    lighter = draft.edited(edits)
    ids, span = tuple(item.id for _, item, _ in edits), range(edits[0][0], edits[-1][0] + 1)
    return lighter.reporting(Event("offloaded", "media_bytes", draft.tokens, lighter.tokens, ids, span))


def _is_due(use: ToolUse, offload: Offload, later_replies: float) -> bool:
    rule = offload.for_tool(use.call.name)
    return use.result is not None and later_replies >= rule.delay_turns and use.result.tokens >= rule.threshold_tokens


def _parts(draft: Draft, use: ToolUse) -> Iterator[Stubbable]:
    result, at = use.result, use.result_at
    if result is None or at is None or result.sealed:
        return
    for item in result.items:
        if (
            saving := draft.shown_tokens(at, item) - _stub_tokens(draft, use, item)
        ) > 0:  # never so for what is a stub already
            yield Stubbable(use, at, item, saving)


def _stub_tokens(draft: Draft, use: ToolUse, item: Block | Media) -> int:
    """A file can be read again, and the working set has what edits need of it. A run's failure is only here."""
    if isinstance(item, Block) and draft.policy.offload.for_tool(use.call.name).keep_fields:
        return max(STUB_TOKENS, min(FIELDS_STUB_TOKENS, item.tokens // 2))
    if isinstance(item, Media) or use.action.kind in ("read", "edit", "search", "list", "recall"):
        return STUB_TOKENS
    return max(STUB_TOKENS, min(FULLEST_STUB_TOKENS, int(FULLEST_STUB_SHARE * item.tokens)))


def _actions(steps: Sequence[Step]) -> list[Action]:
    return [use.action for step in steps for use in step.uses]


def _shows_any(use: ToolUse, paths: Collection[str]) -> bool:
    return any(same_file(text.path, path) for text in use.action.shown for path in paths)


def _stub(draft: Draft, candidate: Stubbable) -> str:
    if isinstance(candidate.item, Media):
        return stubs.media_stub(candidate.item, tool_name=draft.tool_name)
    return stubs.stub(
        candidate.use,
        candidate.item,
        draft.policy.offload,
        focus_of(draft, candidate.use),
        tool_name=draft.tool_name,
        max_tokens=STUB_TOKENS,
        extra_tokens=_stub_tokens(draft, candidate.use, candidate.item) - STUB_TOKENS,
        folder=draft.given.artifact_folder,
    )
