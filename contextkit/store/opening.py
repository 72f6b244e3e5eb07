"""Finds or makes the store that a policy names. Stores in one process share their connections."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

from contextkit.errors import PolicyError, StoreError
from contextkit.forking import Lock
from contextkit.history.messages import digest_of
from contextkit.policy import Policy, inside
from contextkit.store.database import Database
from contextkit.store.files import Blobs, Files, reporting
from contextkit.store.migrations import MIGRATIONS, migrate, version_of
from contextkit.store.servers import Servers
from contextkit.store.shared import SharedStore
from contextkit.store.sqlite import Sqlite
from contextkit.store.store import Store, scope_of

DATABASE_FILE = "contextkit.db"
URL_VARIABLE = "CONTEXTKIT_STORAGE_URL"

_lock = Lock()
_databases: WeakValueDictionary[Path, Sqlite] = WeakValueDictionary()
_servers: WeakValueDictionary[str, Servers] = WeakValueDictionary()
_folders: WeakValueDictionary[Path, Files] = WeakValueDictionary()


@dataclass(frozen=True)
class Backend:
    """The data of every namespace."""

    database: Database
    blobs: Blobs | None

    def for_upkeep(self) -> "Backend":
        return Backend(self.database.for_upkeep(), self.blobs)

    def store(self, namespace: str) -> Store:
        return self.scoped(scope_of(namespace))

    def scoped(self, scope: str) -> Store:
        """For a namespace as `scope_of` spells it."""
        return (SharedStore if self.database.is_remote else Store)(self.database, self.blobs, scope)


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
    servers = _servers_at(url)
    backend, bucket = Backend(servers.database, servers.blobs).for_upkeep(), servers.bucket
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


def open_shared(url: str) -> Backend:
    servers = _servers_at(url)
    if not servers.is_ready:  # threads that find this together each check, rather than wait in turn on a silent server
        if version_of(servers.database) < len(MIGRATIONS):
            with servers.migrating:
                migrate(servers.database.for_upkeep())
        _agree_on_bucket(servers.database, servers.bucket)
        servers.is_ready = True
    return Backend(servers.database, servers.blobs)


@lru_cache(maxsize=4)  # which keeps their connections open between one conversation and the next
def _servers_at(url: str) -> Servers:
    with _lock:
        if (servers := _servers.get(url)) is None:
            servers = _servers[url] = Servers(url)
        return servers


def _agree_on_bucket(database: Database, bucket: str) -> None:
    """Workers that differed would each find the others' artifacts missing."""
    settings = Store(database, None, scope="")
    agreed = settings.load("", "artifacts") or ""
    if bucket and not agreed:
        settings.save("", "artifacts", bucket)
        agreed = settings.load("", "artifacts") or ""
    if agreed != bucket:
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
