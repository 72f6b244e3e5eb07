"""`contextkit eval handover`."""

import json
import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from contextkit.cli.common import Sdk, client_of, named_policies
from contextkit.cli.terminal import say, show_table, warn
from contextkit.errors import ContextkitError, InputError
from contextkit.evaluation.handover.models import Model, PaidModel, Rehearsal, Spending, Stopped
from contextkit.evaluation.handover.replies import SavedReplies
from contextkit.evaluation.handover.scores import details_of, scores_of
from contextkit.evaluation.handover.trial import BASELINES, Design, LogResult, Trial
from contextkit.evaluation.logs import read_sessions
from contextkit.evaluation.prices import dollars_for
from contextkit.history.messages import Json, digest_of
from contextkit.summariser.summariser import MOST_REPLY_TOKENS
from contextkit.wire.windows import window_of

PROBLEMS = {
    "questions_dropped": "Questions dropped, as repeats or for a quote that is not in the log",
    "checkpoints_left_out": "Checkpoints left out for every system",
    "notes_failed": "Compactions at which contextkit went on without notes",
    "summaries_shortened": "Rolling summaries cut down to their allowance",
}


def handover(
    paths: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs or folders of them.")],
    sdk: Annotated[Sdk, typer.Option(help="How to reach the model. The SDK reads its usual key and base URL.")],
    model: Annotated[str, typer.Option(help="The model that asks, summarises, answers and grades.")],
    window: Annotated[int, typer.Option(min=4_000, help="The window that every system must fit.")] = 32_000,
    policy: Annotated[
        list[str] | None, typer.Option(help="A policy file or bundled name. Repeat it to compare several.")
    ] = None,
    notes: Annotated[bool, typer.Option("--notes", help="Also test each policy with the model's notes.")] = False,
    checkpoints: Annotated[int, typer.Option(min=1, max=20, help="Moments to test in each log.")] = 3,
    questions: Annotated[int, typer.Option(min=1, max=30, help="Questions at each checkpoint.")] = 10,
    replies: Annotated[Path, typer.Option(help="The folder that keeps replies, so that a run can resume.")] = Path(
        ".contextkit/handover"
    ),
    yes: Annotated[bool, typer.Option("--yes", help="Spend without asking.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, with every answer.")] = False,
) -> None:
    """Test, with your own logs and model, what the model still knows after a compaction."""
    design = Design(named_policies(policy or [], BASELINES), notes, window, checkpoints, questions)
    client = client_of(sdk)
    saved = SavedReplies(replies, f"{sdk} {client.base_url}", model)
    trials = _trials(paths, design)
    if (takes := window_of(model)) and takes < window + MOST_REPLY_TOKENS:
        warn(f"{model} takes {takes:,} tokens, too few for this window and a reply. Give a smaller --window.")

    rehearsal = Rehearsal(model, saved)
    rehearsed = _run(trials, rehearsal, "Estimating the cost of")
    if rehearsal.spent.calls:
        _show_estimate(rehearsal.spent, model, client.base_url.host, trials)
        _confirm(yes)
        saved.prepare()

    def on_call(purpose: str, spent: Spending) -> None:
        say(f"  Call {spent.calls + 1} of about {max(rehearsal.spent.calls, spent.calls + 1)}: {purpose}", stderr=True)

    paid = PaidModel(model, saved, client, on_call)
    try:
        results = _run(trials, paid, "Testing") if rehearsal.spent.calls else rehearsed
    except Stopped as error:
        raise ContextkitError(f"{error} {_how_to_resume(paid, saved)}") from error
    except KeyboardInterrupt:
        warn(f"Interrupted. {_how_to_resume(paid, saved)}")
        raise typer.Exit(130) from None

    report = _report(results, paid if rehearsal.spent.calls else rehearsal, window)
    for result in results:
        for reason in result.left_out:
            warn(f"{result.name}: left out {reason}")
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _show(report)
    if not report["systems"]:
        raise ContextkitError("No checkpoint could be scored, for the reasons above. Try another --model or --window.")


def _trials(paths: list[Path], design: Design) -> list[Trial]:
    trials: dict[str, Trial] = {}
    for session in read_sessions(paths, warn):
        if (key := digest_of(json.dumps(session.history))) in trials:
            warn(f"skipped {session.name}: it is the same run as {trials[key].name}")
        elif (trial := Trial(session, design)).turns:
            trials[key] = trial
        else:
            warn(f"skipped {session.name}: it fits in the window, so no system would lose anything")
    if not trials:
        raise InputError(f"No log is longer than {design.window:,} tokens. Give longer ones, or a smaller --window.")
    return list(trials.values())


def _run(trials: list[Trial], model: Model, doing: str) -> list[LogResult]:
    """The library's warnings are held back: the report counts them, and a rehearsal's are not real."""
    results, logger = [], logging.getLogger("contextkit")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        for number, trial in enumerate(trials, 1):
            say(f"{doing} log {number} of {len(trials)}: {trial.name}", style="dim", stderr=True)
            results.append(trial.run(model))
    finally:
        logger.setLevel(level)
    return results


def _show_estimate(spent: Spending, model: str, host: str, trials: list[Trial]) -> None:
    lines = [
        f"This sends the text of {_some(len(trials), 'log')} to {model} at {host}: about {_some(spent.calls, 'call')}, "
        f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out."
    ]
    if spent.reused:
        lines.append(f"That leaves out {_some(spent.reused, 'call')} already paid for.")
    if (dollars := dollars_for(model, spent.input_tokens, spent.output_tokens)) is None:
        lines.append(f"The price of {model} is unknown, so the cost is too.")
    else:
        most = dollars_for(model, spent.input_tokens, spent.calls * MOST_REPLY_TOKENS)
        lines.append(f"At list prices that is about ${dollars:,.2f}, or ${most:,.2f} if every reply runs to its limit.")
    if len(trials) == 1:
        lines.append("One log gives scores, but no measure of their uncertainty. Five or more are better.")
    say("\n".join(lines), stderr=True)


def _confirm(yes: bool) -> None:
    if yes:
        return
    if sys.stdin.closed or not sys.stdin.isatty():
        raise InputError("Nothing was sent, as there is no terminal to ask on. Add --yes to go ahead.")
    if not typer.confirm("Go ahead?", err=True):
        raise InputError("Nothing was sent.")


def _how_to_resume(model: Model, saved: SavedReplies) -> str:
    kept = _some(model.spent.calls + model.spent.reused, "call")
    return f"The replies to {kept} are kept in {saved.folder}. Run the same command again to carry on."


def _report(results: list[LogResult], model: Model, window: int) -> Json:
    spent = model.spent
    problems = {key: sum(result.problems[key] for result in results) for key in PROBLEMS}
    return {
        "version": 1,
        "model": model.name,
        "window": window,
        **scores_of(results),
        "problems": problems | {"malformed_replies": dict(model.malformed)},
        "spent": asdict(spent) | {"usd": dollars_for(model.name, spent.input_tokens, spent.output_tokens)},
        "logs": [details_of(result) for result in results],
    }


def _show(report: Json) -> None:
    if report["systems"]:
        _show_scores(report)
    for key, label in PROBLEMS.items():
        if report["problems"][key]:
            say(f"{label}: {report['problems'][key]:,}")
    if malformed := report["problems"]["malformed_replies"]:
        say(f"Malformed replies, none of them scored: {', '.join(f'{n} for {what}' for what, n in malformed.items())}")
    spent = report["spent"]
    price = "at an unknown price" if spent["usd"] is None else f"about ${spent['usd']:,.2f}"
    say(
        f"This run made {_some(spent['calls'], 'call')} and reused {spent['reused']:,}: "
        f"{spent['input_tokens']:,} tokens in and {spent['output_tokens']:,} out, {price}."
    )


def _show_scores(report: Json) -> None:
    scored = report["scored"]
    say(
        f"{_some(scored['questions'], 'question')} at {_some(scored['checkpoints'], 'checkpoint')} in "
        f"{_some(scored['logs'], 'log')}, in a window of {report['window']:,} tokens, graded by {report['model']}",
        style="bold",
    )
    rows = [
        (name, f"{of['score']['value']:.0f}", _interval(of["score"]), *of["grades"].values(), f"{of['mean_tokens']:,}")
        for name, of in report["systems"].items()
    ]
    show_table(["System", "Score", "95% interval", "Right", "Partly", "Unknown", "Wrong", "Tokens"], rows)
    rows = [
        (each["system"], each["against"], f"{each['value']:+.0f}", _interval(each, "+"), _verdict(each))
        for each in report["differences"]
    ]
    show_table(["System", "Against", "Difference", "95% interval", ""], rows, left=(0, 1, 4))
    say("\nEach log counts once. No system could use tools, so contextkit was scored without recall.", style="dim")
    if scored["logs"] == 1:
        say("One log cannot show how much these figures would vary. Give more.", style="dim")


def _interval(estimate: Json, sign: str = "") -> str:
    return "unknown" if estimate["low"] is None else f"{estimate['low']:{sign}.0f} to {estimate['high']:{sign}.0f}"


def _verdict(difference: Json) -> str:
    if difference["low"] is None or difference["low"] <= 0 <= difference["high"]:
        return "cannot tell"
    return "better" if difference["low"] > 0 else "worse"


def _some(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
