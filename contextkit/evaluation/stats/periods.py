"""The ledger's rows for the last run, today and all time."""

from collections.abc import Iterator
from datetime import datetime, time
from math import inf

from contextkit.evaluation.locating import Located, Locator
from contextkit.evaluation.recorded import Recorded
from contextkit.evaluation.stats.totals import Totals, totals_of
from contextkit.history.events import REWRITES
from contextkit.history.hosts.ours import is_our_recall
from contextkit.history.steps import step_at
from contextkit.history.usage import Spending, Usage
from contextkit.policy import Policy
from contextkit.store.ledger import read_spending


def periods(locator: Locator, policy: Policy, only: Located | None) -> dict[str, Totals]:
    scope, conversation = (only.store.namespace, only.row.id) if only else (locator.scope, None)
    entries = read_spending(locator.backend.database, namespace=scope, conversation=conversation)
    first = {(scope, row.conversation): row.at for scope, row in reversed(entries)}
    rows = [row for _, row in entries]
    last_run = rows[-1].run if rows else None
    for each in [only] if only else locator.conversations():
        if each.row.started < (since := first.get((each.store.namespace, each.row.id), inf)):
            rows += _before_the_ledger(Recorded(each, policy), since)
    midnight = datetime.combine(datetime.now(), time.min).timestamp()
    return {
        "last_run": totals_of([row for row in rows if row.run == last_run]),
        "today": totals_of([row for row in rows if row.at >= midnight]),
        "all_time": totals_of(rows),
    }


def _before_the_ledger(recorded: Recorded, since: float) -> Iterator[Spending]:
    """A store of the first format has each turn's size and view, but no run, cache hits, output or summary calls."""
    model, steps, history_tokens, seen = recorded.model(), recorded.steps, 0, 0
    before: Spending | None = None
    for number, turn in enumerate(recorded.turns):
        if turn.at >= since:
            return
        new, seen = steps[step_at(steps, seen) : step_at(steps, turn.depth)], turn.depth
        recalls = sum(is_our_recall(use.call, step.hosts) for step in new for use in step.uses)
        history_tokens += sum(step.tokens for step in new)
        warm = before if before and turn.at - before.at <= recorded.policy.cache.lifetime_seconds else None
        before = Spending(
            *(turn.node, recorded.row.id, "", turn.at, model, "turn", "estimated", Usage(turn.reported or turn.tokens)),
            sent=turn.tokens,
            full=recorded.preamble_tokens(number) + history_tokens,
            sent_before=warm.sent if warm else 0,
            full_before=warm.full if warm else 0,
            view_changed=number > 0 and turn.view != recorded.turns[number - 1].view,
            rewrites=int(any(event.kind in REWRITES for event in recorded.events(number))),
            recalls=recalls,
        )
        yield before
