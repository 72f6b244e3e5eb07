"""contextkit copy: move from one machine's store to a shared one."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from contextkit.cli.common import PolicyOption, RootOption
from contextkit.conversation.erasure import leave_out_erased
from contextkit.errors import InputError, StoreError
from contextkit.memory.carrying import carry_over
from contextkit.policy import resolve_policy
from contextkit.store.copying import copy_store
from contextkit.store.opening import URL_VARIABLE, open_local, open_shared, shared_url


def copy(
    to: Annotated[
        str | None, typer.Option(help=f"The shared store's URL. Otherwise {URL_VARIABLE} or storage.url.")
    ] = None,
    root: RootOption = Path(),
    policy: PolicyOption = None,
) -> None:
    """Copy the project's local store and memory into a shared store. It is safe to repeat."""
    loaded = resolve_policy(policy, root)
    url = to or shared_url(loaded)
    if not url:
        raise InputError(f"Name the shared store with --to, {URL_VARIABLE} or storage.url.")
    target = open_shared(url).for_upkeep()
    # A project may have memory and, as yet, no conversation.
    source = open_local(loaded, root, create=loaded.inside(root, loaded.memory.folder).is_dir())
    pages = carry_over(loaded, root, source, target, partial(leave_out_erased, loaded, source, target))
    print(f"Copied {pages} memory file(s).")
    copied = copy_store(source, target)
    print(
        f"Copied {copied.conversations} conversation(s) and {copied.artifacts} artifact(s) to {target.database.name}."
    )
    if copied.erased:
        print(f"Left out {copied.erased} conversation(s) that were erased there. This project still holds them.")
    if copied.damaged:
        ids = ", ".join(digest[:12] for digest in copied.damaged)
        raise StoreError(f"These artifacts are damaged in the local store, and were left out: {ids}.")
