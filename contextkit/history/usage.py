"""What requests to a model took, in tokens. None of it is the conversation's text."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Usage(NamedTuple):
    input_tokens: int
    """With those that were read from the cache, and those written to it."""
    output_tokens: int = 0
    cached_tokens: int = 0
    written_tokens: int = 0
    """Written to the cache, where the provider charges for that."""
    hour_tokens: int = 0
    """Those of them that it keeps for an hour, which costs more."""


@dataclass(frozen=True)
class Spending:
    """One request to a model, as the ledger keeps it."""

    id: str
    conversation: str
    run: str
    at: float
    model: str
    purpose: Literal["turn", "lookup", "summary"]
    """A `lookup` follows a call to a tool of ours, and would not have been made without us."""
    state: Literal["estimated", "reported", "failed"]
    usage: Usage
    sent: int = 0
    """The request's size. This and the next three are by our own count."""
    full: int = 0
    """Its size without us: the whole history, with the caller's own tools."""
    sent_before: int = 0
    full_before: int = 0
    """The same two for the request before, if the provider's cache could still hold that."""
    window: int = 0
    view_changed: bool = False
    rewrites: int = 0
    recalls: int = 0
