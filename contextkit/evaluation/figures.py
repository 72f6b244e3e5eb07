"""The figures of a replay: counts that add up across sessions, and the ratios and table made from them."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace

from contextkit.history.messages import Json

FULL_HISTORY = "full history"


@dataclass
class Tally:
    turns: int = 0
    tokens: int = 0
    peak_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0
    """In plain-priced input tokens."""
    dollars: float = 0.0
    priced_turns: int = 0
    over_window: int = 0
    rewrites: Counter[str] = field(default_factory=Counter)
    strings: int = 0
    strings_visible: int = 0
    needed: int = 0
    missed: int = 0
    missed_recalled: int = 0
    refetches: int = 0
    stubs: int = 0
    stub_recalls: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        sums = {item.name: getattr(self, item.name) + getattr(other, item.name) for item in fields(self)}
        return replace(Tally(**sums), peak_tokens=max(self.peak_tokens, other.peak_tokens))

    def figures(self, full: "Tally") -> Json:
        """A ratio with nothing to count is None, and so is `cost_usd` unless every session's model has a price."""
        is_priced = self.priced_turns == self.turns
        return {
            "tokens_sent": self.tokens,
            "tokens_saved": full.tokens - self.tokens,
            "peak_tokens": self.peak_tokens,
            "over_window": self.over_window,
            "cost_tokens": round(self.cost),
            "cost_ratio": _ratio(self.dollars, full.dollars)
            if is_priced and full.dollars
            else _ratio(self.cost, full.cost),
            "cost_usd": round(self.dollars, 4) if is_priced else None,
            "known_cost_usd": round(self.dollars, 4) if self.priced_turns else None,
            "cache_hit_rate": _ratio(self.cached_tokens, self.tokens),
            "rewrites": self.rewrites.total(),
            "rewrite_reasons": dict(self.rewrites.most_common()),
            "strings_surviving": _ratio(self.strings_visible, self.strings),
            "needed": self.needed,
            "needed_visible": _ratio(self.needed - self.missed, self.needed),
            "missed": self.missed,
            "missed_recalled": _ratio(self.missed_recalled, self.missed),
            "refetches": self.refetches,
            "stubs": self.stubs,
            "recalls_per_stub": _ratio(self.stub_recalls, self.stubs),
        }


def _ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None


def figures_of(tallies: Mapping[str, Tally]) -> dict[str, Json]:
    return {name: tally.figures(tallies[FULL_HISTORY]) for name, tally in tallies.items()}


def money(dollars: float) -> str:
    """Small sums get more digits, or they would not bear out the ratio beside them."""
    return f"${dollars:,.{2 if dollars >= 1 or not dollars else 3 if dollars >= 0.1 else 4}f}"


ROWS: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("tokens_sent", "Tokens sent", "{:,}".format),
    ("tokens_saved", "Tokens saved", "{:,}".format),
    ("peak_tokens", "Largest request", "{:,}".format),
    ("over_window", "Requests over the window", "{:,}".format),
    ("cost_ratio", "Cost against full history", "{:.2f}".format),
    ("cost_usd", "Input cost", money),
    ("known_cost_usd", "Input cost of the priced runs", money),
    ("cache_hit_rate", "Cache hit rate", "{:.1%}".format),
    ("rewrites", "Rewrites", "{:,}".format),
    ("strings_surviving", "Exact strings surviving", "{:.1%}".format),
    ("needed_visible", "Needed next, and in view", "{:.1%}".format),
    ("missed", "Needed next, and hidden", "{:,}".format),
    ("missed_recalled", "Hidden, found by recall", "{:.1%}".format),
    ("refetches", "Re-fetches of hidden output", "{:,}".format),
    ("stubs", "Stubs", "{:,}".format),
    ("recalls_per_stub", "Recalls per stub", "{:.2f}".format),
)


def table_of(systems: Mapping[str, Json]) -> list[list[str]]:
    """One row per figure, one column per system. A figure that no system has is left out."""
    known = {key for figures in systems.values() for key, value in figures.items() if value is not None}
    if "cost_usd" in known:
        known.discard("known_cost_usd")
    # The ratio is then of other runs than the dollars below it, and weighs them alike whatever their models cost.
    labels = {"cost_ratio": "Cost ratio of all runs, in tokens"} if "known_cost_usd" in known else {}
    return [
        [labels.get(key, label), *("-" if figures[key] is None else show(figures[key]) for figures in systems.values())]
        for key, label, show in ROWS
        if key in known
    ]
