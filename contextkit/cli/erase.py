"""contextkit erase: remove everything that is held of one conversation, or of one namespace."""

from pathlib import Path
from typing import Annotated

import typer

from contextkit.cli.common import PolicyOption, RootOption
from contextkit.conversation.erasure import MIN_ID_DIGITS, Eraser
from contextkit.errors import InputError
from contextkit.policy import resolve_policy
from contextkit.store.opening import open_for_upkeep


def erase(
    conversation: Annotated[str | None, typer.Argument(help="Its name or id.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Erase the whole of --namespace, and its memory.")] = False,
    namespace: Annotated[str | None, typer.Option(help="Whose data this is. Otherwise the default one.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")] = False,
    root: RootOption = Path(),
    policy: PolicyOption = None,
) -> None:
    """Erase a conversation with the memories that it wrote, or a whole namespace."""
    if everything == (conversation is not None) or (everything and namespace is None):
        raise InputError("Give a conversation's name or id, or else both --all and --namespace.")
    loaded, namespace = resolve_policy(policy, root), "default" if namespace is None else namespace
    eraser = Eraser(loaded, root, open_for_upkeep(loaded, root, dry_run=dry_run), namespace, dry_run=dry_run)
    verb = "Would erase" if dry_run else "Erased"
    if conversation is None:
        erased = eraser.everything()
        print(f"{verb} {len(erased.conversations)} conversation(s) and {erased.memories} memory file(s).")
        return
    erased = eraser.conversation(conversation, by_prefix=True)
    if not (erased.conversations or erased.memories):
        raise InputError(
            f"No single conversation in the namespace {namespace!r} has the name or id {conversation!r}. "
            f"`contextkit inspect --list` shows them; an id needs at least {MIN_ID_DIGITS} digits."
        )
    memories = [f"{erased.memories} of the memories"] if erased.memories else []
    print(f"{verb} {', '.join([*erased.conversations, *memories])}.")
