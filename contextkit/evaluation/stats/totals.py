"""Adds up the ledger, beside what the same requests would have taken with their full history.

Where that has to be guessed, the guess favours the full history. docs/how-to/stats.md gives the method.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from contextkit.evaluation.stats.rates import rates_of
from contextkit.history.messages import Json
from contextkit.history.usage import Spending, Usage

DOLLAR_DIGITS = 6


@dataclass
class Side:
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
    """For the models that have a price."""

    def add(self, usage: Usage, model: str) -> None:
        self.input_tokens += usage.input_tokens
        self.cached_tokens += usage.cached_tokens
        self.output_tokens += usage.output_tokens
        self.dollars += rates.of(usage) if (rates := rates_of(model)) else 0


@dataclass
class Totals:
    requests: int = 0
    estimated_requests: int = 0
    """Those for which the provider reported nothing."""
    oversize_requests: int = 0
    """Those whose full history would not have fitted the window."""
    rewrites: int = 0
    recalls: int = 0
    summary_requests: int = 0
    estimated_summaries: int = 0
    sent: Side = field(default_factory=Side)
    summaries: Side = field(default_factory=Side)
    full_history: Side = field(default_factory=Side)
    priced_models: set[str] = field(default_factory=set)
    unpriced_models: set[str] = field(default_factory=set)

    @property
    def saved_tokens(self) -> int:
        """Input tokens. Negative for a loss, as is the next."""
        return self.full_history.input_tokens - self.sent.input_tokens - self.summaries.input_tokens

    @property
    def saved_dollars(self) -> float | None:
        saved = self.full_history.dollars - self.sent.dollars - self.summaries.dollars
        return round(saved, DOLLAR_DIGITS) if self.priced_models else None

    def as_json(self) -> Json:
        fields: Json = asdict(self) | {"saved_tokens": self.saved_tokens, "saved_dollars": self.saved_dollars}
        for side in ("sent", "summaries", "full_history"):
            fields[side]["dollars"] = round(fields[side]["dollars"], DOLLAR_DIGITS) if self.priced_models else None
        return fields | {"priced_models": sorted(self.priced_models), "unpriced_models": sorted(self.unpriced_models)}


def totals_of(rows: Sequence[Spending]) -> Totals:
    totals = Totals()
    caching = {row.model for row in rows if row.usage.cached_tokens or row.usage.written_tokens}
    for row in rows:
        totals.rewrites += row.rewrites
        totals.recalls += row.recalls
        if row.state == "failed":
            continue
        (totals.priced_models if rates_of(row.model) else totals.unpriced_models).add(row.model)
        if row.purpose == "summary":
            totals.summary_requests += 1
            totals.estimated_summaries += row.state == "estimated"
            totals.summaries.add(row.usage, row.model)
            continue
        totals.requests += 1
        totals.estimated_requests += row.state == "estimated"
        usage = row.usage if row.state == "reported" else _with_likely_cache(row)
        totals.sent.add(usage, row.model)
        if row.purpose == "turn":
            caches = row.model in caching or row.state == "estimated"
            totals.full_history.add(full := _with_full_history(row, usage, caches), row.model)
            totals.oversize_requests += full.input_tokens > row.window > 0
    return totals


def _with_likely_cache(row: Spending) -> Usage:
    """A rewrite is taken to lose all of the cache."""
    share = 0 if row.rewrites else min(row.sent_before / row.sent, 1)
    return row.usage._replace(cached_tokens=round(share * row.usage.input_tokens))


def _with_full_history(row: Spending, usage: Usage, caches: bool) -> Usage:
    scale = usage.input_tokens / row.sent
    tokens, cached = round(scale * row.full), usage.cached_tokens
    if caches and row.sent_before and row.view_changed:  # a miss may be our doing
        cached = max(cached, round(scale * row.full_before))
    elif row.sent_before:  # a miss is the provider's, and would have happened anyway
        hit = min(cached / (scale * row.sent_before), 1)
        cached += round(hit * scale * (row.full_before - row.sent_before))
    cached = min(max(cached, 0), tokens)
    growth = (tokens - cached) / max(usage.input_tokens - usage.cached_tokens, 1)
    written, hour = round(growth * usage.written_tokens), round(growth * usage.hour_tokens)
    return Usage(tokens, usage.output_tokens, cached, written, hour)
