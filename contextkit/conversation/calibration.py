"""From our count of a request to the provider's.

The last reported size is exact, so only the change since then is estimated, and only the change needs much margin.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from contextkit.history.messages import Message
from contextkit.history.unseen import Unseen, attributed, carriers_in, unseen_in
from contextkit.wire.outcomes import ProviderOutcome

CLAUDE_VERSION = re.compile(r"claude\D{0,12}(\d)(?:[-.](\d)(?!\d))?")
NEW_CLAUDE_TOKENIZER = (4, 7)

# docs/figures/cost.md derives the margins from recorded usage.
ANCHOR_MARGIN = 0.02
CHANGE_MARGIN = 0.25
PRIOR_MARGIN = 0.08

PRIOR_WEIGHT_TOKENS = 2000
DECAY = 0.95
BELIEVABLE_RATIOS = (0.5, 3.0)
HIDDEN_PREAMBLE_TOKENS = 4000
NOISE_TOKENS = 100


class CountedRequest(NamedTuple):
    tokens: int
    """By our count, with what was known to be unseen."""
    messages: Sequence[Message]
    new: Sequence[Message]
    """The history's messages since the request before."""
    unseen: Unseen

    def under(self, unseen: Unseen) -> int:
        if unseen is self.unseen:
            return self.tokens
        return self.tokens + unseen_in(self.messages, unseen) - unseen_in(self.messages, self.unseen)


class TokenCalibration(BaseModel):
    """What is known so far of how one provider counts."""

    model_config = ConfigDict(frozen=True)

    ratio: float = 1.0
    """The model family's tokens per token of ours."""
    framing: float = 0.0
    """Its tokens per message, beyond those that we count."""
    anchor: tuple[float, int] | None = None
    """The last request's size as the two figures above give it, and as it was reported."""
    growth: tuple[float, float] = (0.0, 0.0)
    """The same pair for what recent turns added."""
    reasoning_tokens: int = 0
    """The last reply's hidden reasoning. It may be sent back with the reply, and we cannot count it."""
    unseen: dict[str, int] = {}
    """In our tokens, by the id of what carries them."""

    @classmethod
    def prior(cls, model: str | None) -> Self:
        name = (model or "").lower()
        if "claude" not in name:
            return cls()
        found = CLAUDE_VERSION.search(name)
        older = found is not None and (int(found[1]), int(found[2] or 0)) < NEW_CLAUDE_TOKENIZER
        return cls(ratio=1.15 if older else 1.45, framing=25)

    def told(self, outcome: ProviderOutcome, sent: CountedRequest) -> Self:
        """What the new text cannot explain is put down to thinking and documents, before the rest is learned from."""
        reported, messages = outcome.prompt_tokens or 0, len(sent.messages)
        expected = self.estimate(sent.tokens, messages)
        doubt = CHANGE_MARGIN * abs(expected - self.anchor[1]) if self.anchor else expected / 2
        if outcome.sums_passes or abs(reported - expected) <= doubt + NOISE_TOKENS:
            return self.observed(sent.tokens, messages, reported, outcome.reasoning_tokens)
        shown, new = list(carriers_in(sent.messages)), set(carriers_in(sent.new))
        surplus = round((reported - expected) / self.ratio)
        unseen = attributed(surplus, self.unseen, shown, [carrier for carrier in shown if carrier in new])
        meter = self.model_copy(update={"unseen": unseen})
        learned = meter.observed(sent.under(unseen), messages, reported, outcome.reasoning_tokens)
        return self if learned is meter else learned

    def observed(self, counted: int, messages: int, reported: int, reasoning_tokens: int = 0) -> Self:
        """Learn from the provider's size for a request. A size that no tokenizer could give is ignored."""
        low, high = BELIEVABLE_RATIOS
        nominal = self._nominal(counted, messages)
        if counted <= 0 or not low * counted <= reported <= high * nominal + HIDDEN_PREAMBLE_TOKENS:
            return self
        growth = self.growth
        if self.anchor:
            expected, actual = nominal - self.anchor[0], reported - self.anchor[1]
            if expected > self.reasoning_tokens and low * expected <= actual <= high * expected:
                growth = (DECAY * growth[0] + expected, DECAY * growth[1] + actual)
        learned = {"anchor": (nominal, reported), "growth": growth, "reasoning_tokens": max(0, reasoning_tokens)}
        return self.model_copy(update=learned)

    def estimate(self, counted: int, messages: int) -> int:
        """The size that the provider is likely to report."""
        nominal = self._nominal(counted, messages)
        if self.anchor is None:
            return math.ceil(nominal)
        anchor, reported = self.anchor
        # New text counts as recent turns did; before there are any, as the whole request did.
        overall = (reported + PRIOR_WEIGHT_TOKENS) / (anchor + PRIOR_WEIGHT_TOKENS)
        slope = (self.growth[1] + overall * PRIOR_WEIGHT_TOKENS) / (self.growth[0] + PRIOR_WEIGHT_TOKENS)
        by_change = reported + slope * (nominal - anchor)
        # After a rewrite it is unknown whether the surplus over our count left with the text, so assume the worse.
        return round(by_change if nominal >= anchor else max(by_change, reported * nominal / anchor))

    def ceiling(self, counted: int, messages: int) -> int:
        """The estimate with its safety margin."""
        estimate = self.estimate(counted, messages)
        if self.anchor is None:
            return math.ceil(estimate * (1 + (ANCHOR_MARGIN if self.ratio == 1 else PRIOR_MARGIN)))
        added = max(0, estimate - self.anchor[1])
        return math.ceil(estimate * (1 + ANCHOR_MARGIN) + CHANGE_MARGIN * added + self.reasoning_tokens)

    def room(self, limit_tokens: int, messages: int) -> int:
        """The largest count of ours that safely fits in the provider's `limit_tokens`."""
        counts = range(1, math.ceil(limit_tokens / BELIEVABLE_RATIOS[0]))
        return bisect_right(counts, limit_tokens, key=lambda counted: self.ceiling(counted, messages))

    def _nominal(self, counted: int, messages: int) -> float:
        return self.ratio * counted + self.framing * messages
