"""What contextkit tells its host about a turn."""

from dataclasses import dataclass, field

REWRITES = ("offloaded", "compacted", "reset")
FAILURES = ("summary_failed", "store_failed")


@dataclass(frozen=True)
class Event:
    """One thing that was done, held back or went wrong. docs/reference/events.md lists the kinds."""

    kind: str
    reason: str = ""
    tokens_before: int = 0
    tokens_after: int = 0
    ids: tuple[str, ...] = ()
    """What it concerns, each readable with `Context.read`."""
    messages: range = range(0)
    """The history indexes that it concerns."""
    detail: str = ""
    cached_tokens: int = 0
    """For `summary_cost`: how many of `tokens_before` the provider read from its cache."""
    namespace: str = field(default="", compare=False)
    conversation: str = field(default="", compare=False)
    """Its name, or else its id. Both are filled in as the event reaches the host."""
