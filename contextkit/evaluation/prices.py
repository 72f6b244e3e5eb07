"""List prices, from the offline table in genai-prices."""

from dataclasses import dataclass

from contextkit.policy.window import Cache

SAMPLE_TOKENS = 1000  # under every long-context tier, which would flatter whatever sends less


@dataclass(frozen=True)
class Prices:
    """US dollars per token."""

    cached: float
    uncached: float
    plain: float
    """Of a token that is neither read from the cache nor written to it."""

    def under(self, cache: Cache) -> "Prices":
        """A policy that gives cache prices of its own knows better than the list."""
        usual = Cache()
        if (cache.read_price, cache.write_price) == (usual.read_price, usual.write_price):
            return self
        return Prices(cache.read_price * self.plain, cache.write_price * self.plain, self.plain)

    def of(self, tokens: int, cached_tokens: int) -> float:
        return self.cached * cached_tokens + self.uncached * (tokens - cached_tokens)


def prices_of(model: str | None) -> Prices | None:
    try:
        read = price_per_token(model or "", "input_tokens", "cache_read_tokens")
        write = price_per_token(model or "", "input_tokens", "cache_write_tokens")
        return Prices(read, write, price_per_token(model or "", "input_tokens"))
    except LookupError:
        return None


def price_per_token(model: str, *kinds: str) -> float:
    """Of a token that counts as each of these kinds. A LookupError if the model is unknown."""
    from genai_prices import Usage, calc_price

    name = model.rpartition("/")[2].rpartition("anthropic.")[2]  # as routers and Bedrock spell it
    return float(calc_price(Usage(**dict.fromkeys(kinds, SAMPLE_TOKENS)), name).total_price) / SAMPLE_TOKENS


def dollars_for(model: str, input_tokens: int, output_tokens: int) -> float | None:
    """Of many requests together, with nothing cached. None if the model's price is unknown."""
    try:
        read, written = price_per_token(model, "input_tokens"), price_per_token(model, "output_tokens")
    except LookupError:
        return None
    return read * input_tokens + written * output_tokens
