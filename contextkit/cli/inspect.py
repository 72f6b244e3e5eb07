"""contextkit inspect"""

import json
import shlex
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Annotated

import typer

from contextkit.cli.common import AnyNamespaceOption, NearestRootOption, PolicyOption, nearest_root, repeated
from contextkit.cli.inspect_output import show_fates, show_list, show_summary, show_why, show_window
from contextkit.errors import InputError
from contextkit.evaluation.explaining import explanation, rewrites
from contextkit.evaluation.inspection import Fate, Inspection
from contextkit.evaluation.locating import Located, Locator
from contextkit.evaluation.recorded import Recorded
from contextkit.history.messages import ID_DIGITS, Json
from contextkit.policy import resolve_policy


def inspect(
    text: Annotated[str | None, typer.Argument(help="Say what became of this string or id.")] = None,
    message: Annotated[int | None, typer.Option(help="Say what became of the message at this index.")] = None,
    why: Annotated[
        bool, typer.Option("--why", help="Say why the last compaction happened, and what it removed.")
    ] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Print the summary and notes that the model has.")] = False,
    turn: Annotated[int | None, typer.Option(min=1, help="Look at this turn instead of the latest.")] = None,
    conversation: Annotated[str | None, typer.Option(help="A name or id. Otherwise the one used last.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the conversations.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    root: NearestRootOption = None,
    policy: PolicyOption = None,
    namespace: AnyNamespaceOption = None,
) -> None:
    """Show what is in a conversation's window, what became of the rest, and how to get it back."""
    if sum((text is not None, message is not None, why, summary, listing)) > 1:
        raise InputError("Ask one thing at a time: a string or id, --message, --why, --summary or --list.")
    folder = root or nearest_root(policy)
    loaded = resolve_policy(policy, folder)
    locator = Locator.of(loaded, folder, namespace)
    place = repeated(root=root, policy=policy, namespace=namespace)
    answer: Json
    show: Callable[[Json], None]
    if listing:
        answer, show = {"conversations": [_described(each) for each in locator.conversations()]}, show_list
    else:
        located = locator.conversation(conversation)
        found = Inspection(Recorded(located, loaded), turn)
        if why:
            again = [*repeated(conversation=conversation), *place]
            answer = explanation(found, any_kind=turn is not None)
            show = partial(show_why, place=again, asked_turn=turn)
        elif summary:
            texts = (*found.view.opening, *(note.text for note in found.view.notes))
            answer, show = {"summary": "\n\n".join(filter(None, texts))}, show_summary
        elif message is not None:
            answer, show = _traced(found.of_message(message), None, place), show_fates
        elif text:
            fates = found.of_text(text)
            is_string = not any(fate.id.startswith(text[:ID_DIGITS].lower()) for fate in fates)
            answer, show = _traced(fates, found.shows(text) if is_string else None, place), show_fates
        else:
            answer, show = _window(located, found), show_window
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
        "rewrites": rewrites(found),
        "events": found.events(),
        "summary_cost": found.summary_cost(),
    }
