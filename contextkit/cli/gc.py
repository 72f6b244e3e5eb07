"""contextkit gc: keep the store within an age limit and a quota."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ByteSize, ValidationError

from contextkit.cli.common import PolicyOption, RootOption
from contextkit.cli.erase import erase_conversation
from contextkit.errors import InputError, StoreError
from contextkit.policy import resolve_policy
from contextkit.policy.storage import Storage
from contextkit.store import cleanup
from contextkit.store.opening import Backend, open_for_upkeep
from contextkit.store.store import scope_as_listed


def gc(
    quota: Annotated[str | None, typer.Option(help="Such as 500MB. Overrides storage.quota.")] = None,
    max_age_days: Annotated[float | None, typer.Option(help="Overrides storage.max_age_days.")] = None,
    live_days: Annotated[float | None, typer.Option(help="Overrides storage.live_days.")] = None,
    erase: Annotated[str | None, typer.Option(help="The same as `contextkit erase` of this name or id.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")] = False,
    root: RootOption = Path(),
    policy: PolicyOption = None,
    namespace: Annotated[str | None, typer.Option(help="Touch only this one. Otherwise all of them.")] = None,
) -> None:
    """Remove idle conversations, by age and quota."""
    loaded = resolve_policy(policy, root)
    limits = _overridden(loaded.storage, quota=quota, max_age_days=max_age_days, live_days=live_days)
    if erase is None:
        scope = None if namespace is None else scope_as_listed(namespace)
        _collect(open_for_upkeep(loaded, root, dry_run=dry_run), limits, scope, dry_run)
    else:
        erase_conversation(erase, namespace, root, policy, dry_run, least_digits=8)  # as it has always taken


def _overridden(limits: Storage, **options: object) -> Storage:
    try:
        return Storage.model_validate(
            dict(limits) | {key: value for key, value in options.items() if value is not None}
        )
    except ValidationError as error:
        first = error.errors()[0]
        option = str(first["loc"][0]).replace("_", "-")
        raise InputError(f"--{option} cannot be {first['input']!r}: {first['msg']}. See --help.") from None


def _collect(backend: Backend, limits: Storage, scope: str | None, dry_run: bool) -> None:
    done = cleanup.collect(backend, limits, scope, dry_run=dry_run)
    verb = "Would remove" if dry_run else "Removed"
    print(f"{verb} {done.conversations} conversation(s): {_size(done.bytes_before)} -> {_size(done.bytes_after)}.")
    if limits.quota is None and limits.max_age_days is None:
        print("No limit is set. Give --quota or --max-age-days, or set them under `storage` in the policy.")
    if limits.quota is not None and done.bytes_after > limits.quota:
        raise StoreError(
            f"The quota of {_size(limits.quota)} is not met: {_size(done.bytes_after)} belongs to memory or to "
            f"conversations used in the last {limits.live_days:g} days. Lower --live-days, or erase one."
        )


def _size(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True, separator=" ")
