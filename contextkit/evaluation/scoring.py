"""Scores one system's requests, turn by turn. Only what changed since the last request is looked at."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from contextkit.evaluation.baselines import Size, System
from contextkit.evaluation.figures import Tally
from contextkit.evaluation.prices import Prices
from contextkit.evaluation.recording import Moment, Recording
from contextkit.history.events import Event
from contextkit.history.messages import ID_DIGITS, Message, Result
from contextkit.planning.fullness import request_cost
from contextkit.policy.window import Cache

REWRITING = ("reset", "compacted", "truncated", "offloaded", "masked", "cut")
"""The events that change what was sent before, most drastic first."""
STUBBING = ("offloaded", "masked", "cut", "compacted", "reset")
"""The events whose ids are those of new stubs. A compaction stubs the large results among the steps that it keeps."""
CITED_ID = re.compile(rf"\b[0-9a-f]{{{ID_DIGITS}}}\b")


@dataclass(frozen=True)
class Terms:
    """What every system in one session is measured by."""

    room_tokens: int
    size: Size
    cache: Cache
    prices: Prices | None

    def cost(self, tokens: int, cached_tokens: int) -> float:
        """In plain-priced tokens, and at the same prices as the dollars, so that the two tell one story."""
        if self.prices and self.prices.plain:
            return self.prices.of(tokens, cached_tokens) / self.prices.plain
        return request_cost(tokens, cached_tokens, self.cache)


@dataclass(frozen=True)
class Scored:
    """One request: the first `kept` messages of the one before, then `added`."""

    kept: int
    added: list[Message]
    tokens: int
    cached_tokens: int
    cost: float
    rewrite: str | None
    events: tuple[Event, ...]
    missed: dict[str, bool]
    """What the reply used and could not see, and whether one recall brings it back."""


class Scorecard:
    def __init__(self, system: System, recording: Recording, terms: Terms) -> None:
        self.tally = Tally()
        self.turns: list[Scored] = []
        self.system, self._recording, self._terms = system, recording, terms
        self._view: list[Message] = []
        self._sizes: list[int] = []
        self._stub_ids: set[str] = set()
        self._last_at = 0.0

    def play(self, moment: Moment) -> None:
        at = moment.call.at or self._last_at
        sent = self.system.send(moment.history, at)
        kept = sum(takewhile(bool, (old is new for old, new in zip(self._view, sent.messages, strict=False))))
        rewrite = _reason(sent.events) if kept < len(self._view) else None
        self._view = list(sent.messages)
        self._sizes[kept:] = map(self._terms.size, self._view[kept:])
        self._stub_ids.update(id for event in sent.events if event.kind in STUBBING for id in event.ids)
        warm = at - self._last_at <= self._terms.cache.lifetime_seconds
        self._last_at = at

        tokens, cached = sum(self._sizes), sum(self._sizes[:kept]) if warm else 0
        cost = self._terms.cost(tokens, cached)
        turn = Scored(kept, self._view[kept:], tokens, cached, cost, rewrite, sent.events, self._missed(moment))
        self.turns.append(turn)
        self._count(turn, moment)

    def finish(self) -> None:
        met = self._recording.sources.keys()
        shown = (self._recording.strings_in(block) for message in self._view for block in message.blocks)
        self.tally.strings, self.tally.strings_visible = len(met), len(met & set().union(*shown))
        self.tally.stubs = len(self._stub_ids)

    def is_stub(self, result: Result) -> bool:
        rewritten = any(block.id not in self._recording.original_ids for block in result.blocks)
        recorded = result.call_id in self._recording.call_ids  # our own notes cite stubs too
        return recorded and rewritten and not self._stub_ids.isdisjoint(CITED_ID.findall(result.text))

    def _count(self, turn: Scored, moment: Moment) -> None:
        prices = self._terms.prices
        self.tally += Tally(
            turns=1,
            tokens=turn.tokens,
            peak_tokens=turn.tokens,
            cached_tokens=turn.cached_tokens,
            cost=turn.cost,
            dollars=prices.of(turn.tokens, turn.cached_tokens) if prices else 0.0,
            priced_turns=prices is not None,
            over_window=turn.tokens > self._terms.room_tokens,
            rewrites=Counter([turn.rewrite] if turn.rewrite else []),
            needed=len(moment.needed),
            missed=len(turn.missed),
            missed_recalled=sum(turn.missed.values()),
            refetches=sum(not self._shows(result) for result in moment.fetched_again),
            stub_recalls=len({moment.needed[string] for string in turn.missed} & self._stub_ids),
        )

    def _missed(self, moment: Moment) -> dict[str, bool]:
        hidden = [string for string in moment.needed if not any(string in text for text in self._texts())]
        return {string: string in self.system.recall(string) for string in hidden}

    def _texts(self) -> Iterator[str]:
        return (block.text for message in reversed(self._view) for block in message.blocks)

    def _shows(self, earlier: Result) -> bool:
        results = (result for message in self._view for result in message.results)
        return any(result.call_id == earlier.call_id and not self.is_stub(result) for result in results)


def _reason(events: tuple[Event, ...]) -> str:
    causes = sorted((event for event in events if event.kind in REWRITING), key=lambda e: REWRITING.index(e.kind))
    return ": ".join(filter(None, (causes[0].kind, causes[0].reason))) if causes else "unexplained"
