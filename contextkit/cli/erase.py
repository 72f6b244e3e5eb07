"""contextkit erase: remove everything that is held of one conversation, or of one namespace."""

from pathlib import Path
from typing import Annotated

import typer

from contextkit.cli.common import PolicyOption, RootOption
from contextkit.conversation.erasure import Eraser
from contextkit.errors import InputError
from contextkit.history.messages import ID_DIGITS
from contextkit.policy import resolve_policy
from contextkit.store.opening import open_for_upkeep
from contextkit.store.store import scope_as_listed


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
    if conversation is not None:
        erase_conversation(conversation, namespace, root, policy, dry_run)
    elif namespace is not None:
        erased = _eraser(namespace, root, policy, dry_run).everything()
        if not erased:
            raise InputError(f"The namespace {namespace!r} holds nothing. `contextkit inspect --list` shows all.")
        print(f"{_verb(dry_run)} {len(erased.conversations)} conversation(s) and {erased.memories} memory file(s).")


def erase_conversation(
    wanted: str, namespace: str | None, root: Path, policy: str | None, dry_run: bool, least_digits: int = ID_DIGITS
) -> None:
    namespace = "default" if namespace is None else namespace
    erased = _eraser(namespace, root, policy, dry_run).conversation(wanted, least_digits)
    if not erased:
        raise InputError(
            f"No single conversation in the namespace {namespace!r} has the name or id {wanted!r}. "
            f"`contextkit inspect --list` shows them; an id needs at least {least_digits} digits."
        )
    memories = [f"{erased.memories} of the memories"] if erased.memories else []
    print(f"{_verb(dry_run)} {', '.join([*erased.conversations, *memories])}.")


def _eraser(namespace: str, root: Path, policy: str | None, dry_run: bool) -> Eraser:
    loaded = resolve_policy(policy, root)
    return Eraser(
        loaded, root, open_for_upkeep(loaded, root, dry_run=dry_run), scope_as_listed(namespace), dry_run=dry_run
    )


def _verb(dry_run: bool) -> str:
    return "Would erase" if dry_run else "Erased"
