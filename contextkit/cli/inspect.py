"""contextkit inspect"""

import json
import shlex
from collections import Counter
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from contextkit.cli.common import AnyNamespaceOption, PolicyOption, RootOption
from contextkit.cli.terminal import say, show_table
from contextkit.errors import InputError
from contextkit.evaluation.inspection import Fate, Inspection
from contextkit.evaluation.locating import Located, Locator
from contextkit.evaluation.recorded import Recorded
from contextkit.history.messages import ID_DIGITS, Json
from contextkit.policy import resolve_policy

LISTED = 15
SOURCE_CHARS = 48
SUMMARY_COST = (
    "\nSummaries so far, in {requests:,} request(s): {cached_tokens:,} cached and {uncached_tokens:,} uncached input "
    "tokens, {output_tokens:,} output tokens. The conversation's own input: {conversation_input_tokens:,}."
)


def inspect(
    text: Annotated[str | None, typer.Argument(help="Say what became of this string or id.")] = None,
    message: Annotated[int | None, typer.Option(help="Say what became of the message at this index.")] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Print the summary and notes that the model has.")] = False,
    turn: Annotated[int | None, typer.Option(min=1, help="Look at this turn instead of the latest.")] = None,
    conversation: Annotated[str | None, typer.Option(help="A name or id. Otherwise the one used last.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the conversations.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    root: RootOption = Path(),
    policy: PolicyOption = None,
    namespace: AnyNamespaceOption = None,
) -> None:
    """Show what is in a conversation's window, what became of the rest, and how to get it back."""
    if sum((text is not None, message is not None, summary, listing)) > 1:
        raise InputError("Ask one thing at a time: a string or id, --message, --summary or --list.")
    loaded = resolve_policy(policy, root)
    locator = Locator.of(loaded, root, namespace)
    given = {
        "--root": root != Path() and str(root),
        "--policy": policy,
        "--namespace": namespace,
    }
    place = [word for option, value in given.items() if value for word in (option, str(value))]
    answer: Json
    if listing:
        answer, show = {"conversations": [_described(each) for each in locator.conversations()]}, _show_list
    else:
        located = locator.conversation(conversation)
        found = Inspection(Recorded(located, loaded), turn)
        if summary:
            texts = (*found.view.opening, *(note.text for note in found.view.notes))
            answer, show = {"summary": "\n\n".join(filter(None, texts))}, _show_summary
        elif message is not None:
            answer, show = _traced(found.of_message(message), None, place), _show_fates
        elif text:
            fates = found.of_text(text)
            is_string = not any(fate.id.startswith(text[:ID_DIGITS].lower()) for fate in fates)
            answer, show = _traced(fates, found.shows(text) if is_string else None, place), _show_fates
        else:
            answer, show = _window(located, found), _show_window
    if as_json:
        print(json.dumps({"version": 1, **answer}, indent=2))
    else:
        show(answer)


def _described(located: Located) -> Json:
    store, row = located
    used = datetime.fromtimestamp(row.at).astimezone().isoformat(timespec="seconds")
    return {"id": row.id, "name": row.name, "namespace": store.namespace, "format": row.format, "last_used": used}


def _traced(fates: list[Fate], in_window: bool | None, place: list[str]) -> Json:
    items = [asdict(fate) | {"recall": shlex.join(["contextkit", "recall", fate.id, *place])} for fate in fates]
    return {"in_window": in_window, "items": items}


def _window(located: Located, found: Inspection) -> Json:
    return {
        "conversation": _described(located),
        "turn": len(found.turns),
        "messages": found.messages,
        "tokens": found.now.tokens,
        "reported_tokens": found.now.reported,
        "makeup": dict(found.makeup().most_common()),
        "items": [asdict(fate) for fate in found.fates],
        "events": found.events(),
        "summary_cost": found.summary_cost(),
    }


def _show_list(answer: Json) -> None:
    rows = [
        (row["id"][:ID_DIGITS], row["name"] or "", row["namespace"], row["format"], row["last_used"])
        for row in answer["conversations"]
    ]
    show_table(["Conversation", "Name", "Namespace", "Format", "Last used"], rows, left=range(5))


def _show_summary(answer: Json) -> None:
    say(answer["summary"] or "There is no summary: nothing has been compacted yet.")


def _show_fates(answer: Json) -> None:
    items = answer["items"]
    if answer["in_window"] is not None:
        where = "in the window" if answer["in_window"] else "not in the window"
        say(f"That string is {where}. Texts in the history that hold it: {len(items)}.", style="bold")
        if answer["in_window"] and all(item["state"] == "out of view" for item in items):
            say("The model sees it in contextkit's notes, which --summary prints.")
    for item in items[-LISTED:]:
        say(f"\nMessage {item['message']}, {item['source']} ({item['tokens']:,} tokens, id {item['id']})")
        if item["state"] == "whole":
            say("  Shown whole.")
            continue
        cause = f" ({item['event']}), by {item['rule']}" if item["event"] else ""
        say(f"  {item['state'].capitalize()} since turn {item['turn']}{cause}.")
        say(f"  Get it back: {item['recall']}")
    if items[LISTED:]:
        say(f"\nThese are the last {LISTED}; --json lists them all.", style="dim")


def _show_window(answer: Json) -> None:
    about, tokens = answer["conversation"], answer["tokens"]
    reported = f" ({answer['reported_tokens']:,} by the provider's count)" if answer["reported_tokens"] else ""
    name = about["name"] or about["id"][:ID_DIGITS]
    name += "" if about["namespace"] == "default" else f" in namespace {about['namespace']}"
    say(f"Conversation {name}, turn {answer['turn']}: {tokens:,} tokens{reported}", style="bold")
    states = Counter(item["state"] for item in answer["items"])
    counts = ", ".join(f"{count:,} {state}" for state, count in states.items())
    say(f"Its {answer['messages']:,} messages hold {states.total():,} texts, calls and results: {counts}")
    rows = [(kind, f"{size:,}", f"{size / tokens:.0%}") for kind, size in answer["makeup"].items()]
    show_table(["In the window", "Tokens", "Share"], rows)
    present = [item for item in answer["items"] if item["state"] != "out of view"]
    largest = sorted(present, key=lambda item: -item["tokens"])[:LISTED]
    show_table(
        ["Largest originals", "Message", "Tokens", "Shown", "Id"],
        [
            (_clipped(item["source"]), item["message"], f"{item['tokens']:,}", item["state"], item["id"])
            for item in largest
        ],
        left=(0, 3, 4),
    )
    if (cost := answer["summary_cost"])["requests"]:
        say(SUMMARY_COST.format(**cost, uncached_tokens=cost["input_tokens"] - cost["cached_tokens"]))
    if events := answer["events"][-LISTED:]:
        show_table(["Latest events", "Turn", "Reason", "Tokens"], map(_event_row, events), left=(0, 2))
    say("\nAdd a string, an id or --message N to see what became of it.", style="dim")


def _clipped(source: str) -> str:
    """A path's end says more than its middle."""
    half = SOURCE_CHARS // 2
    return source if len(source) <= SOURCE_CHARS else f"{source[: half - 1]}…{source[-half:]}"


def _event_row(event: Json) -> tuple[object, ...]:
    before, after = event["tokens_before"], event["tokens_after"]
    change = f"{before:,} to {after:,}" if before != after else ""
    return event["kind"], event["turn"], event["reason"], change
