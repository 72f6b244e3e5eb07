"""The database and the bucket that a storage URL names."""

import math
from urllib.parse import unquote

from contextkit.errors import StoreError, missing_extra
from contextkit.forking import Lock
from contextkit.store.database import Database
from contextkit.store.files import Blobs

TIMEOUT_SECONDS = 5
MOST_TIMEOUT_SECONDS = 3600

_OUR_OPTIONS = ("artifacts", "timeout_seconds")


class Servers:
    """Making this reads and writes nothing."""

    def __init__(self, url: str) -> None:
        try:
            from contextkit.store.bucket import Bucket
            from contextkit.store.postgres import Postgres
        except ImportError:
            raise missing_extra("A shared store", "postgres") from None
        address, _, query = url.partition("?")
        options = [option.partition("=") for option in query.split("&") if option]
        ours = {name: unquote(value) for name, _, value in options if name in _OUR_OPTIONS}
        libpq = "&".join("".join(option) for option in options if option[0] not in _OUR_OPTIONS)
        self.bucket = bucket = ours.get("artifacts", "").rstrip("/")
        if not url.startswith(("postgres://", "postgresql://")) or (bucket and not bucket.startswith("s3://")):
            raise StoreError("Write the storage URL as postgresql://HOST/DATABASE?artifacts=s3://BUCKET/PREFIX.")
        timeout_seconds = _seconds(ours.get("timeout_seconds", str(TIMEOUT_SECONDS)))
        self.database: Database = Postgres(f"{address}?{libpq}" if libpq else address, timeout_seconds)
        self.blobs: Blobs | None = Bucket(bucket, timeout_seconds) if bucket else None
        self.migrating = Lock()
        self.is_ready = False
        """The tables are there, and the bucket is the one that the database names."""


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= MOST_TIMEOUT_SECONDS:
        raise StoreError(f"Give timeout_seconds in the storage URL as a number above 0, up to {MOST_TIMEOUT_SECONDS}.")
    return seconds
