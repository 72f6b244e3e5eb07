"""List prices, from the offline table in genai-prices."""

from dataclasses import dataclass

SAMPLE_TOKENS = 1000  # under every long-context tier, which would flatter whatever sends less


@dataclass(frozen=True)
class Prices:
    """US dollars per token."""

    cached: float
    uncached: float

    def of(self, tokens: int, cached_tokens: int) -> float:
        return self.cached * cached_tokens + self.uncached * (tokens - cached_tokens)


def prices_of(model: str | None) -> Prices | None:
    try:
        read = price_per_token(model or "", "input_tokens", "cache_read_tokens")
        return Prices(read, price_per_token(model or "", "input_tokens", "cache_write_tokens"))
    except LookupError:
        return None


def price_per_token(model: str, *kinds: str) -> float:
    """Of a token that counts as each of these kinds. A LookupError if the model is unknown."""
    from genai_prices import Usage, calc_price

    name = model.rpartition("/")[2].rpartition("anthropic.")[2]  # as routers and Bedrock spell it
    return float(calc_price(Usage(**dict.fromkeys(kinds, SAMPLE_TOKENS)), name).total_price) / SAMPLE_TOKENS
