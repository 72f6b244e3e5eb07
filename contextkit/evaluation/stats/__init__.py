"""What contextkit saved or lost on real requests, from the ledger."""

from contextkit.evaluation.stats.wording import closing_lines

__all__ = ["closing_lines"]
