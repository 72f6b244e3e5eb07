"""contextkit stats"""

import json
from pathlib import Path
from typing import Annotated

import typer

from contextkit.cli.common import AnyNamespaceOption, NearestRootOption, PolicyOption, nearest_root
from contextkit.cli.terminal import say, show_table, write_file
from contextkit.evaluation.locating import Locator
from contextkit.evaluation.recorded import Recorded, replay_of
from contextkit.evaluation.report import page_of
from contextkit.evaluation.stats.periods import periods
from contextkit.evaluation.stats.wording import caveats, table_of
from contextkit.policy import resolve_policy


def stats(
    conversation: Annotated[str | None, typer.Option(help="Count only the one with this name or id.")] = None,
    html: Annotated[
        Path | None, typer.Option(help="Write the report of that conversation, or the one used last.", dir_okay=False)
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    root: NearestRootOption = None,
    policy: PolicyOption = None,
    namespace: AnyNamespaceOption = None,
) -> None:
    """Show the tokens and dollars that contextkit saved or lost, against sending the full history."""
    folder = root or nearest_root(policy)
    loaded = resolve_policy(policy, folder)
    locator = Locator.of(loaded, folder, namespace)
    located = locator.conversation(conversation)
    if html:
        write_file(html, page_of(replay_of(Recorded(located, loaded))))
    totals = periods(locator, loaded, None if conversation is None else located)
    if as_json:
        print(json.dumps({"version": 1} | {name: each.as_json() for name, each in totals.items()}, indent=2))
        return
    show_table(["", "Last run", "Today", "All time"], table_of(list(totals.values())))
    say()
    for caveat in caveats(totals["all_time"]):
        say(caveat, style="dim")
