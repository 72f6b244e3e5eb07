"""What each kind of token costs, at list prices."""

from functools import cache
from typing import NamedTuple

from contextkit.evaluation.prices import price_per_token
from contextkit.history.usage import Usage


class Rates(NamedTuple):
    """US dollars per token."""

    plain: float
    output: float
    cached: float
    written: float
    hour: float

    def of(self, usage: Usage) -> float:
        return (
            self.plain * max(usage.input_tokens - usage.cached_tokens - usage.written_tokens, 0)
            + self.output * usage.output_tokens
            + self.cached * usage.cached_tokens
            + self.written * (usage.written_tokens - usage.hour_tokens)
            + self.hour * usage.hour_tokens
        )


@cache
def rates_of(model: str) -> Rates | None:
    kinds = (
        ["input_tokens"],
        ["output_tokens"],
        ["input_tokens", "cache_read_tokens"],
        ["input_tokens", "cache_write_tokens"],
        ["input_tokens", "cache_write_tokens", "cache_write_1h_tokens"],
    )
    try:
        return Rates(*(price_per_token(model, *kind) for kind in kinds))
    except LookupError:
        return None
