"""Large artifacts in S3-compatible storage. Credentials, region and endpoint come from the usual AWS_ variables."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import S3Store

from contextkit.errors import StoreError
from contextkit.store.breaker import Breaker
from contextkit.store.files import ARTIFACT_NAME

TRANSFER_WAITS = 6
FORKED = (
    "The S3 client does not work in a process forked from one that has used it. "
    'Fork workers before the first turn, or use the start method "spawn" or "forkserver".'
)

_CLIENT_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "http1_only", "http2_only", "user_agent"),
    *("proxy_url", "proxy_ca_certificate", "proxy_excludes", "pool_idle_timeout", "pool_max_idle_per_host"),
)
_used_by: set[int] = set()
"""The process that has obstore's threads. They start only once, so a child of it would wait on them for ever."""


class Bucket:
    def __init__(self, url: str, timeout_seconds: float) -> None:
        self._url = url
        self._breaker = Breaker(lambda: self.read("probe"), timeout_seconds)
        wait = timedelta(seconds=timeout_seconds)
        # Options that are given here displace all of the environment's, so those are passed on.
        options: Any = {name: value for name in _CLIENT_OPTIONS if (value := os.environ.get(f"AWS_{name.upper()}"))}
        options |= {"connect_timeout": wait, "read_timeout": wait, "timeout": TRANSFER_WAITS * wait}
        with self._reporting():
            self._store = S3Store.from_url(
                url, client_options=options, retry_config={"max_retries": 2, "retry_timeout": wait / 2}
            )

    def new_key(self, scope: str, digest: str, suffix: str) -> str:
        """Never the same twice, so that clean-up can delete an object while a turn uploads the same content."""
        return f"{scope}/{digest}.{int(time.time())}-{secrets.token_hex(4)}.{suffix}"

    def write(self, key: str, data: bytes, *, only_copy: bool = True) -> None:
        with self._breaker.guarding(), self._reporting():
            self._client.put(key, data)

    def read(self, key: str) -> bytes | None:
        with self._breaker.guarding(), self._reporting(), suppress(FileNotFoundError):
            return self._client.get(key).bytes().to_bytes()
        return None

    def delete(self, key: str) -> None:
        with self._breaker.guarding(), self._reporting(), suppress(FileNotFoundError):
            self._client.delete(key)

    def keys(self, scope: str | None = None) -> list[str]:
        with self._reporting():
            return [
                each["path"]
                for page in self._client.list(scope)
                for each in page
                if ARTIFACT_NAME.fullmatch(each["path"])
            ]

    def flush(self) -> None:
        """An acknowledged upload is already durable."""

    @property
    def _client(self) -> S3Store:
        if _used_by - {os.getpid()}:
            raise StoreError(FORKED)
        _used_by.add(os.getpid())
        return self._store

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise StoreError(f"Cannot use {self._url}: {cause}. Check the bucket and the AWS_ variables.") from error
