"""Totals in sentences, and as a table. A loss is always called one."""

from collections.abc import Iterator, Sequence

from contextkit.conversation.settings import Settings
from contextkit.errors import StoreError
from contextkit.evaluation.stats.totals import Totals, totals_of
from contextkit.store import open_store
from contextkit.store.ledger import read_spending

TOKENS, COST = "Input tokens", "Cost, with output"
NOTHING_MANAGED = [
    "contextkit: no request was managed.",
    "If the command did call a model and no warning says why, it has a base URL of its own: see docs/start/run.md.",
]
NOTHING_ANSWERED = [
    "contextkit: the provider answered no request.",
    "Check the agent's login, and its base URL or --upstream.",
]


def closing_lines(settings: Settings, stats_command: str) -> list[str]:
    """Two or three lines on the run that `settings.run` names."""
    try:
        database = open_store(settings.policy, settings.root, settings.namespace, create=False).database
        rows = [row for _, row in read_spending(database, run=settings.run)]
    except StoreError:
        rows = []
    totals = totals_of(rows)
    if not totals.requests:
        return NOTHING_ANSWERED if rows else NOTHING_MANAGED
    return [
        f"contextkit: {counted(totals.requests, 'request')}, {_input(totals)}; "
        f"{counted(totals.rewrites, 'rewrite')}, {counted(totals.recalls, 'recall')}.",
        f"Against sending the full history, it {_outcome(totals)} (estimated).",
        f"For more, run `{stats_command}`.",
    ]


def _outcome(totals: Totals) -> str:
    tokens, money = totals.saved_tokens, totals.saved_dollars
    outcome = f"{_verb(tokens)} {abs(tokens):,} input tokens"
    if money is None:
        return outcome
    joint = "and" if _verb(money) == _verb(tokens) else f"but {_verb(money)}"
    return f"{outcome} {joint} {dollars(abs(money))} at list prices"


def _verb(saved: float) -> str:
    return "lost" if saved < 0 else "saved"


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0.00005 <= amount < 0.1 else f"${amount:,.2f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _input(totals: Totals) -> str:
    sent = totals.sent
    if totals.estimated_requests:
        return f"about {sent.input_tokens:,} input tokens"
    return f"{sent.input_tokens:,} input tokens ({sent.cached_tokens / sent.input_tokens:.0%} from the cache)"


def table_of(periods: Sequence[Totals]) -> list[list[str]]:
    """A row that is empty in every period is left out."""
    columns = [_column(totals) for totals in periods]
    rows = [[cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)]
    is_priced = any(totals.priced_models for totals in periods)
    return [row for row in rows if any(row[1:]) or row[0] == TOKENS or (row[0] == COST and is_priced)]


def caveats(totals: Totals) -> Iterator[str]:
    yield "~ marks an estimate. Other token counts are the provider's own. Dollars are at list prices."
    if totals.estimated_requests:
        yield (
            f"The provider's usage was not recorded for {counted(totals.estimated_requests, 'request')}, so cache hits "
            "are estimated and output is left out. In a loop of your own, call turn.observe(response)."
        )
    if totals.oversize_requests:
        yield (
            f"For {counted(totals.oversize_requests, 'request')}, the full history would not have fitted the window. "
            "An agent that shortens its own history may have paid less than is shown."
        )
    if totals.unpriced_models:
        names = ", ".join(sorted(name or "requests that name no model" for name in totals.unpriced_models))
        yield f"No price is known for {names}, which the dollars leave out."


def _column(totals: Totals) -> list[tuple[str, str]]:
    sent, summaries, full = totals.sent, totals.summaries, totals.full_history
    of_sent, of_summaries = "~" * bool(totals.estimated_requests), "~" * bool(totals.estimated_summaries)
    tokens = [
        ("Rewrites", f"{totals.rewrites:,}"),
        ("Recalls", f"{totals.recalls:,}"),
        ("Summary calls", f"{totals.summary_requests:,}"),
        ("Cache hits", f"{of_sent}{sent.cached_tokens / max(sent.input_tokens, 1):.0%}"),
        (TOKENS, ""),
        ("  requests", f"{of_sent}{sent.input_tokens:,}"),
        ("  summaries", f"{of_summaries}{summaries.input_tokens:,}"),
        ("  full history", f"~{full.input_tokens:,}"),
        *_difference(totals.saved_tokens, full.input_tokens, f"{abs(totals.saved_tokens):,}"),
    ]
    saved = totals.saved_dollars or 0
    cost = [
        (COST, ""),
        ("  requests", of_sent + dollars(sent.dollars)),
        ("  summaries", of_summaries + dollars(summaries.dollars)),
        ("  full history", f"~{dollars(full.dollars)}"),
        *_difference(saved, full.dollars, dollars(abs(saved))),
    ]
    return [
        ("Requests", f"{totals.requests:,}"),
        *((label, value if totals.requests else "") for label, value in tokens),
        *((label, value if totals.priced_models else "") for label, value in cost),
    ]


def _difference(saved: float, whole: float, amount: str) -> list[tuple[str, str]]:
    cell = f"~{amount} ({abs(saved) / whole:.0%})" if whole else f"~{amount}"
    return [("  saved", cell * (saved >= 0)), ("  lost", cell * (saved < 0))]
