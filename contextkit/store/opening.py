"""Finds or makes the store that a policy names. Stores in one process share their connections."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote
from weakref import WeakValueDictionary

from contextkit.errors import PolicyError, StoreError, missing_extra
from contextkit.forking import Lock
from contextkit.history.messages import digest_of
from contextkit.policy import Policy, inside
from contextkit.store.database import Database
from contextkit.store.files import Blobs, Files, reporting
from contextkit.store.migrations import migrate, version_of
from contextkit.store.sqlite import Sqlite
from contextkit.store.store import Store, scope_of

DATABASE_FILE = "contextkit.db"
URL_VARIABLE = "CONTEXTKIT_STORAGE_URL"

_lock = Lock()
_databases: WeakValueDictionary[Path, Sqlite] = WeakValueDictionary()
_folders: WeakValueDictionary[Path, Files] = WeakValueDictionary()


@dataclass(frozen=True)
class Backend:
    """The data of every namespace."""

    database: Database
    blobs: Blobs | None

    def store(self, namespace: str) -> Store:
        return self.scoped(scope_of(namespace))

    def scoped(self, scope: str) -> Store:
        """For a namespace as `scope_of` spells it."""
        return Store(self.database, self.blobs, scope)


def open_store(policy: Policy, root: Path, namespace: str, *, create: bool = True) -> Store:
    return open_backend(policy, root, create=create).store(namespace)


def memory_store(namespace: str) -> Store:
    """A store that touches no disk and ends with its last reference."""
    database = Sqlite()
    migrate(database)
    return Backend(database, None).store(namespace)


def shared_url(policy: Policy) -> str | None:
    """None when the store is local."""
    url = os.environ.get(URL_VARIABLE) or policy.storage.url
    if not url and policy.external_stores.database.default == "postgres":
        raise PolicyError(f"external_stores.database.default is postgres, so set storage.url or {URL_VARIABLE}.")
    return url


def project_namespace(root: Path) -> str:
    """Where `contextkit run` keeps a project in a shared store."""
    return f"project-{digest_of(str(root.resolve()))[:16]}"


def open_backend(policy: Policy, root: Path, *, create: bool) -> Backend:
    url = shared_url(policy)
    return open_shared(url) if url else open_local(policy, root, create=create)


def open_for_upkeep(policy: Policy, root: Path, *, dry_run: bool = False) -> Backend:
    """A store that exists. It is never given a bucket here, and a dry run does not even migrate it."""
    if not (url := shared_url(policy)):
        if not dry_run:
            return open_local(policy, root, create=False)
        folder = policy.inside(root, policy.offload.store)
        if not (path := inside(folder, DATABASE_FILE)).exists():
            raise _no_store_in(folder)
        backend = Backend(Sqlite(path), Files(folder))
        version_of(backend.database)
        return backend
    backend, bucket = _connected(url)
    if not version_of(backend.database):
        raise StoreError(f"There is no store at {backend.database.name}. Check the storage URL.")
    if not dry_run:
        migrate(backend.database)
    agreed = Store(backend.database, None, scope="").load("", "artifacts")
    if not agreed:  # so nothing in that bucket is this store's
        return Backend(backend.database, None)
    if agreed != bucket:
        raise _other_bucket(backend.database, agreed)
    return backend


def _no_store_in(folder: Path) -> StoreError:
    return StoreError(f"There is no store at {folder}. Run this in the agent's project, or give --root.")


def open_local(policy: Policy, root: Path, *, create: bool) -> Backend:
    folder = policy.inside(root, policy.offload.store)
    path = inside(folder, DATABASE_FILE)
    with _lock:
        with reporting("open the store at", folder):
            if not path.exists():
                if not create:
                    raise _no_store_in(folder)
                _create(folder)
                _databases.pop(path, None)
        database = _databases.get(path)
        if database is None or database.was_removed():
            database = Sqlite(path)
            if version_of(database) == 0:
                database.start_journal()
            migrate(database)
            _databases[path] = database
        return Backend(database, _folders.setdefault(folder, Files(folder)))


@lru_cache(maxsize=4)
def open_shared(url: str) -> Backend:
    backend, bucket = _connected(url)
    migrate(backend.database)
    _agree_on_bucket(backend.database, bucket)
    return backend


def _connected(url: str) -> tuple[Backend, str]:
    """With its bucket's URL. Nothing is read or written yet."""
    try:
        from contextkit.store.bucket import Bucket
        from contextkit.store.postgres import Postgres
    except ImportError:
        raise missing_extra("A shared store", "postgres") from None
    address, _, query = url.partition("?")
    options = [option for option in query.split("&") if option and not option.startswith("artifacts=")]
    bucket = unquote(f"&{query}".partition("&artifacts=")[2].partition("&")[0]).rstrip("/")
    if not url.startswith(("postgres://", "postgresql://")) or (bucket and not bucket.startswith("s3://")):
        raise StoreError("Write the storage URL as postgresql://HOST/DATABASE?artifacts=s3://BUCKET/PREFIX.")
    database = Postgres(f"{address}?{'&'.join(options)}" if options else address)
    return Backend(database, Bucket(bucket) if bucket else None), bucket


def _agree_on_bucket(database: Database, bucket: str) -> None:
    """Workers that differed would each find the others' artifacts missing."""
    settings = Store(database, None, scope="")
    if bucket:
        settings.save("", "artifacts", bucket)
    if (agreed := settings.load("", "artifacts") or "") != bucket:
        raise _other_bucket(database, agreed)


def _other_bucket(database: Database, agreed: str) -> StoreError:
    return StoreError(f"The store at {database.name} keeps artifacts in a bucket. Give artifacts={agreed} in the URL.")


def _create(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if not os.path.lexists(ignore):
        ignore.write_text("*\n", encoding="utf-8")
    # SQLite gives its side files the mode of this one.
    (folder / DATABASE_FILE).touch(mode=0o600)
