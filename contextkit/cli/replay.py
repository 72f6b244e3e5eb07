"""contextkit replay"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from contextkit.cli.common import named_policies
from contextkit.cli.terminal import inert, say, show_table, warn, write_file
from contextkit.errors import BudgetError, InputError
from contextkit.evaluation.figures import table_of
from contextkit.evaluation.logs import read_sessions
from contextkit.evaluation.logs.files import STANDARD_INPUT
from contextkit.evaluation.replay import BASELINES, Totals, describe, replay
from contextkit.evaluation.report import Report
from contextkit.history.messages import Json
from contextkit.policy import Policy

LISTED = 5
PROGRESS_EVERY_TURNS = 200


def replay_logs(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Logs or folders of them, gzipped or not; - is standard input.")
    ] = None,
    window: Annotated[
        int | None, typer.Option(min=1, help="The window in tokens. Otherwise the logged model's, or 128,000.")
    ] = None,
    policy: Annotated[
        list[str] | None, typer.Option(help="A policy file or bundled name. Repeat it to compare several.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write a self-contained report here.", dir_okay=False)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what contextkit would have kept, hidden and saved in logs that you already have."""
    if not paths and sys.stdin.isatty():
        raise InputError("Give a log or a folder of logs, such as ~/.claude/projects or ~/.codex/sessions.")
    if html and html.exists() and any(path.exists() and path.samefile(html) for path in paths or []):
        raise InputError(f"--html would overwrite the log {html}. Give the report another name.")
    totals, report = Totals(), Report() if html else None
    _replay_all(paths or [STANDARD_INPUT], named_policies(policy or [], BASELINES), window, totals, report)
    result = totals.as_json()
    if html and report:  # first, so that a reader of the output who stops early still gets the file
        write_file(html, report.html(result))
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        _show(result)


def _replay_all(
    paths: list[Path], policies: dict[str, Policy], window: int | None, totals: Totals, report: Report | None
) -> None:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    refusal = None
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task, turns = progress.add_task("Reading", total=None), 0

        def on_turn() -> None:
            nonlocal turns
            turns += 1
            progress.advance(task)
            if not console.is_terminal and turns % PROGRESS_EVERY_TURNS == 0:
                say(f"Replayed {turns:,} model calls", stderr=True)

        for session in read_sessions(paths, warn):
            label = f"{len(totals.sessions) + 1}. {inert(Path(session.name).name)[:40]}"
            progress.update(task, description=label, total=len(session.calls), completed=0)
            try:
                replayed = replay(session, policies, window, on_turn)
            except (BudgetError, InputError) as error:
                refusal = error
                warn(f"skipped {session.name}: {error}")
                continue
            totals.add(replayed)
            if report:
                report.add(replayed)
    if not totals.sessions:
        raise InputError("No run could be replayed.") from refusal


def _show(result: Json) -> None:
    systems = result["systems"]
    say(describe(result), style="bold")
    show_table(["", *systems], table_of(systems))
    for name in (name for name in systems if name not in BASELINES):
        say()
        say(f"Rewrites by {name}: {_counted(systems[name]['rewrite_reasons']) or 'none'}")
        if missed := dict([*systems[name]["most_missed"].items()][:LISTED]):
            say(f"Most often needed while hidden: {_counted(missed)}")
    if commands := result["commands"][:LISTED]:
        rows = [(row["command"], f"{row['calls']:,}", f"{row['tokens']:,}", f"{row['share']:.0%}") for row in commands]
        show_table(["Most output", "Calls", "Tokens", "Share"], rows)
    say("\nSizes and prices are estimates, and the recorded agent cannot react to what it is shown.", style="dim")
    if not any(figures["over_window"] for figures in systems.values()):
        say("The full history always fitted. Give a smaller --window to see it under pressure.", style="dim")


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items())
