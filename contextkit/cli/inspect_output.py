"""The answers of `contextkit inspect`, for a person to read."""

import shlex
from collections import Counter

from contextkit.cli.terminal import say, show_table
from contextkit.history.events import FAILURES
from contextkit.history.excerpts import clipped
from contextkit.history.messages import ID_DIGITS, Json

LARGEST = 8
RECORD_LINES, LINE_CHARS = 8, 110
LISTED = 15
SOURCE_CHARS = 36
TROUBLES = ("warning", *FAILURES)
SUMMARY_COST = (
    "\nSummaries so far, in {requests:,} request(s): {cached_tokens:,} cached and {uncached_tokens:,} uncached input "
    "tokens, {output_tokens:,} output tokens. The conversation's own input: {conversation_input_tokens:,}."
)


def show_list(answer: Json) -> None:
    rows = [
        (row["id"][:ID_DIGITS], row["name"] or "", row["namespace"], row["format"], row["last_used"])
        for row in answer["conversations"]
    ]
    show_table(["Conversation", "Name", "Namespace", "Format", "Last used"], rows, left=range(5))


def show_summary(answer: Json) -> None:
    say(answer["summary"] or "There is no summary: nothing has been compacted yet.")


def show_fates(answer: Json) -> None:
    items = answer["items"]
    if answer["in_window"] is not None:
        where = "in the window" if answer["in_window"] else "not in the window"
        say(f"That string is {where}. Texts in the history that hold it: {len(items)}.", style="bold")
        if answer["in_window"] and all(item["state"] in ("out of view", "trimmed") for item in items):
            say("The model sees it in contextkit's notes, which --summary prints.")
    for item in items[-LISTED:]:
        where = "Trimmed from the history by its host" if item["message"] is None else f"Message {item['message']}"
        say(f"\n{where}, {item['source']} ({item['tokens']:,} tokens, id {item['id']})")
        if item["state"] == "whole":
            say("  Shown whole.")
            continue
        cause = f" ({item['event']}), by {item['rule']}" if item["event"] else ""
        if item["turn"]:
            say(f"  {item['state'].capitalize()} since turn {item['turn']}{cause}.")
        say(f"  Get it back: {item['recall']}")
    if items[LISTED:]:
        say(f"\nThese are the last {LISTED}; --json lists them all.", style="dim")


def show_window(answer: Json) -> None:
    about, tokens = answer["conversation"], answer["tokens"]
    reported = f" ({answer['reported_tokens']:,} by the provider's count)" if answer["reported_tokens"] else ""
    name = about["name"] or about["id"][:ID_DIGITS]
    name += "" if about["namespace"] == "default" else f" in namespace {about['namespace']}"
    say(f"Conversation {name}, turn {answer['turn']}: {tokens:,} tokens{reported}", style="bold")
    states = Counter(item["state"] for item in answer["items"])
    counts = ", ".join(f"{count:,} {state}" for state, count in states.items())
    say(f"Its {answer['messages']:,} messages hold {states.total():,} texts, calls and results: {counts}")
    rows: list[tuple[object, ...]] = [
        (kind, f"{size:,}", f"{size / tokens:.0%}") for kind, size in answer["makeup"].items()
    ]
    show_table(["In the window", "Tokens", "Share"], rows)
    _show_largest("Largest originals", [item for item in answer["items"] if item["state"] != "out of view"])
    if (cost := answer["summary_cost"])["requests"]:
        say(SUMMARY_COST.format(**cost, uncached_tokens=cost["input_tokens"] - cost["cached_tokens"]))
    if done := answer["rewrites"][-LISTED:]:
        rows = [(each["kind"], each["turn"], _change(each), each["why"]) for each in done]
        show_table(["Latest rewrites", "Turn", "Tokens", "Why"], rows, left=(0, 3))
    troubles = {(each["kind"], each["reason"]): each for each in answer["events"] if each["kind"] in TROUBLES}
    for (kind, reason), event in troubles.items():
        if reason != "compaction_near":
            say(f"\nTurn {event['turn']}, {kind} ({reason}): {event['detail']}", style="yellow")
    say("\nAdd --why to explain the last compaction, or a string, an id or --message N to trace it.", style="dim")


def show_why(answer: Json, place: list[str], asked_turn: int | None) -> None:
    if not answer["rewrites"]:
        say("Nothing has been rewritten yet: no step has left the window, and no result has become a stub.")
        return
    if asked_turn not in (None, answer["turn"]):
        say(f"Turn {asked_turn} had no rewrite. This is the last one before it.")
    for each in answer["rewrites"]:
        say(f"Turn {each['turn']}: {each['kind']}, from {_change(each)} tokens", style="bold")
        say(each["what"])
        say(f"Why: {each['why']}")
        say(f"     The reason is {each['reason']}" + (f", set by {each['policy_key']}." if each["policy_key"] else "."))
        if each["kind"] == "reset" and each["policy_key"] != "session.reset_after":
            say("     It was a reset because compaction.max_per_session had been reached.")
    if sizes := _sizes(answer["rewrites"][0], answer["limits"]):
        say(sizes)
    say(f"The newest step was: {answer['newest_step']}")
    for each in answer["held_back"]:
        say(f"Held back at turn {each['turn']}: {each['why']}")
    if removed := answer["removed"]:
        first, last, tokens = removed[0]["message"], removed[-1]["message"], sum(each["tokens"] for each in removed)
        say(f"\nIt removed {len(removed):,} texts from messages {first} to {last}, of {tokens:,} tokens when whole.")
        _show_largest("Largest", removed)
        say(f"\nGet one back: {shlex.join(['contextkit', 'recall', 'ID', *place])}")
    if lines := [line for line in answer["written"].splitlines() if line.strip()]:
        say("\nWhat was written in their place begins:")
        for line in lines[:RECORD_LINES]:
            say(f"  {clipped(line, LINE_CHARS)}")
        say(f"Read it all: {shlex.join(['contextkit', 'inspect', '--summary', '--turn', str(answer['turn']), *place])}")


def _sizes(rewrite: Json, limits: Json) -> str:
    window, scale = limits["window"], limits["provider_tokens_per_token"]
    sentences = [f"The window was {window:,} tokens, of which the reply and a margin need some."] if window else []
    if scale:
        size = round(rewrite["tokens_before"] * scale, -2)
        sentences.append(f"By the provider's count, which decides, the request had reached about {size:,.0f}.")
    return " ".join(sentences)


def _show_largest(title: str, items: list[Json]) -> None:
    rows = [
        (_clipped(item["source"]), item["message"], f"{item['tokens']:,}", item["state"], item["id"])
        for item in sorted(items, key=lambda item: -item["tokens"])[:LARGEST]
    ]
    show_table([title, "Message", "Tokens", "Shown", "Id"], rows, left=(0, 3, 4))


def _clipped(source: str) -> str:
    """A path's end says more than its middle."""
    half = SOURCE_CHARS // 2
    return source if len(source) <= SOURCE_CHARS else f"{source[: half - 1]}…{source[-half:]}"


def _change(event: Json) -> str:
    return f"{event['tokens_before']:,} to {event['tokens_after']:,}"
