"""`contextkit eval retention`."""

import json
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import Progress

from contextkit.cli.common import Sdk, client_of
from contextkit.cli.terminal import say, show_table, write_file
from contextkit.errors import InputError
from contextkit.evaluation.plots import line_chart
from contextkit.evaluation.retention import ARMS, IN_VIEW, MOST_ASKED, ROLLING, measure
from contextkit.evaluation.retention_story import story

SHOWN_ROUNDS = (1, 2, 3, 5, 10, 15, 25, 50)


def retention(
    facts: Annotated[int, typer.Option(help="Facts stated before the first compaction.")] = 40,
    compactions: Annotated[int, typer.Option(help="Compactions to follow them through.")] = 25,
    window: Annotated[int, typer.Option(min=4_000, help="The window, in tokens.")] = 16_000,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    runs: Annotated[int, typer.Option(min=1, max=100, help="Runs to average, with consecutive seeds.")] = 1,
    sdk: Annotated[Sdk | None, typer.Option(help="Summarise with a model. The SDK reads its usual variables.")] = None,
    model: Annotated[str | None, typer.Option(help="That model's name.")] = None,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the curves to this SVG file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Count the facts whose exact value can still be read after each compaction."""
    if bool(sdk) != bool(model):
        raise InputError("--sdk and --model go together. Give both for a real model, or neither for the simulation.")
    client = client_of(sdk) if sdk else None
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        task = progress.add_task("Compacting", total=runs * compactions)
        results = [
            measure(
                story(run, facts, compactions),
                window=window,
                seed=run,
                client=client,
                model=model,
                tick=lambda: progress.advance(task),
            )
            for run in range(seed, seed + runs)
        ]
    shares = {arm: list(map(fmean, zip(*(result.shares[arm] for result in results), strict=True))) for arm in ARMS}
    report = {
        "version": 1,
        "simulation": not sdk,
        "model": model,
        "facts": facts,
        "recalled_sample": min(facts, MOST_ASKED),
        "window": window,
        "seeds": list(range(seed, seed + runs)),
        "mean_tokens": round(fmean(tokens for result in results for tokens in result.tokens)),
        "fallbacks": sum(result.fallbacks for result in results),
        "retained": shares,
    }
    title = f"{facts:,} facts, {f'summarised by {model}' if model else 'simulation (no model)'}"
    if as_json:
        print(json.dumps(report))
    else:
        _print(report, title, compactions)
    if plot:
        write_file(plot, _chart(shares, title))


def _print(report: dict[str, Any], title: str, compactions: int) -> None:
    rounds = sorted({number for number in SHOWN_ROUNDS if number < compactions} | {compactions})
    rows = [(arm, *(f"{100 * shares[n - 1]:.0f}" for n in rounds)) for arm, shares in report["retained"].items()]
    say(f"Percentage of facts whose exact value can be read: {title}", style="bold")
    show_table(["After compaction", *map(str, rounds)], rows)
    say(
        f"\nEach summary had {report['mean_tokens']:,} tokens on average. With the question known, the summary of "
        "summary sees every question at each compaction; contextkit sees each only when it is asked, "
        "and makes one recall."
    )
    if report["fallbacks"]:
        say(f"The model's notes failed {report['fallbacks']} times, and contextkit went on without them.")


def _chart(shares: dict[str, list[float]], title: str) -> str:
    series = {arm: [(number, 100 * share) for number, share in enumerate(values, 1)] for arm, values in shares.items()}
    return line_chart(
        series, title=title, x_label="compactions", y_label="facts readable, %", dashed=(ROLLING, IN_VIEW)
    )
