"""contextkit gc: keep the store within an age limit and a quota, or erase one conversation."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ByteSize, ValidationError

from contextkit.cli.common import NamespaceOption, PolicyOption, RootOption
from contextkit.errors import InputError, StoreError
from contextkit.policy import resolve_policy
from contextkit.policy.storage import Storage
from contextkit.store import cleanup
from contextkit.store.opening import Backend, open_backend

MIN_ID_DIGITS = 8


def gc(
    quota: Annotated[str | None, typer.Option(help="Such as 500MB. Overrides storage.quota.")] = None,
    max_age_days: Annotated[float | None, typer.Option(help="Overrides storage.max_age_days.")] = None,
    live_days: Annotated[float | None, typer.Option(help="Overrides storage.live_days.")] = None,
    erase: Annotated[str | None, typer.Option(help="Erase this conversation of --namespace, by name or id.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")] = False,
    root: RootOption = Path(),
    policy: PolicyOption = None,
    namespace: NamespaceOption = "default",
) -> None:
    """Remove idle conversations of every namespace, by age and quota; or erase one."""
    loaded = resolve_policy(policy, root)
    limits = _overridden(loaded.storage, quota=quota, max_age_days=max_age_days, live_days=live_days)
    backend = open_backend(loaded, root, create=False)
    if erase is None:
        _collect(backend, limits, dry_run)
    else:
        _erase(backend, namespace, erase, dry_run)


def _overridden(limits: Storage, **options: object) -> Storage:
    try:
        return Storage.model_validate(
            dict(limits) | {key: value for key, value in options.items() if value is not None}
        )
    except ValidationError as error:
        first = error.errors()[0]
        option = str(first["loc"][0]).replace("_", "-")
        raise InputError(f"--{option} cannot be {first['input']!r}: {first['msg']}. See --help.") from None


def _collect(backend: Backend, limits: Storage, dry_run: bool) -> None:
    done = cleanup.collect(backend, limits, dry_run=dry_run)
    verb = "Would remove" if dry_run else "Removed"
    print(f"{verb} {done.conversations} conversation(s): {_size(done.bytes_before)} -> {_size(done.bytes_after)}.")
    if limits.quota is None and limits.max_age_days is None:
        print("No limit is set. Give --quota or --max-age-days, or set them under `storage` in the policy.")
    if limits.quota is not None and done.bytes_after > limits.quota:
        raise StoreError(
            f"The quota of {_size(limits.quota)} is not met: {_size(done.bytes_after)} belongs to memory or to "
            f"conversations used in the last {limits.live_days:g} days. Lower --live-days, or --erase one."
        )


def _erase(backend: Backend, namespace: str, wanted: str, dry_run: bool) -> None:
    rows = backend.store(namespace).log.conversations()
    ids = [row.id for row in rows if row.name == wanted]
    if not ids:
        ids = [row.id for row in rows if len(wanted) >= MIN_ID_DIGITS and row.id.startswith(wanted)]
        if len(ids) != 1:
            raise InputError(
                f"No single conversation in the namespace {namespace!r} has the name or id {wanted!r}. "
                f"`contextkit inspect --list` shows them; an id needs at least {MIN_ID_DIGITS} digits."
            )
    if not dry_run:
        cleanup.erase(backend, namespace, ids)
    print(f"{'Would erase' if dry_run else 'Erased'} {', '.join(ids)}.")


def _size(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True, separator=" ")
