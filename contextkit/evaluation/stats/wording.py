"""Totals in sentences."""

from contextkit.conversation.settings import Settings
from contextkit.errors import StoreError
from contextkit.evaluation.stats.totals import Totals, totals_of
from contextkit.store import open_store
from contextkit.store.ledger import read_spending


def closing_lines(settings: Settings, command: str = "contextkit stats") -> list[str]:
    """Two or three lines on the run that `settings.run` names. Empty if no request of it was recorded."""
    try:
        store = settings.store or open_store(settings.policy, settings.root, settings.namespace, create=False)
        totals = totals_of([row for _, row in read_spending(store.database, run=settings.run)])
    except StoreError:
        return []
    if not totals.requests:
        return []
    return [
        f"contextkit: {counted(totals.requests, 'request')}, {_input(totals)}; "
        f"{counted(totals.rewrites, 'rewrite')}, {counted(totals.recalls, 'recall')}.",
        verdict(totals),
        f"For more, run `{command}`.",
    ]


def verdict(totals: Totals) -> str:
    outcome = f"{change(totals.saved_tokens, f'{abs(totals.saved_tokens):,} input tokens')}"
    if (saved := totals.saved_dollars) is not None:
        outcome += f" and {change(round(saved, 4), dollars(abs(saved)))} at list prices"
    return f"Against sending the full history, it {outcome} (estimated)."


def change(saved: float, amount: str) -> str:
    return f"{'lost' if saved < 0 else 'saved'} {amount}"


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0.00005 <= amount < 0.1 else f"${amount:,.2f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _input(totals: Totals) -> str:
    sent = totals.sent
    if totals.estimated_requests:
        return f"about {sent.input_tokens:,} input tokens"
    return f"{sent.input_tokens:,} input tokens ({sent.cached_tokens / sent.input_tokens:.0%} from the cache)"
