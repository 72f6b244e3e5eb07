"""The store of a fleet. A transaction is one round trip, and holds no connection or lock until then.

So what it has read may have changed by the time that it writes. Small contents are sent whether the database has them
or not. Large ones go to the bucket first, and the transaction fails if clean-up took one that it counted on.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from contextkit.history.messages import Block, Media
from contextkit.store.database import Database, Row
from contextkit.store.files import Blobs
from contextkit.store.store import Store, content_of

_CITE_IF_THERE = (
    "INSERT INTO citations VALUES"
    " (?, ?, (SELECT digest FROM artifacts WHERE namespace = ? AND digest = ? AND state != 'purged'))"
    " ON CONFLICT DO NOTHING"
)


@dataclass
class _Pending:
    """What a transaction is to do with artifacts. It is done once, at the end, for all of them."""

    items: dict[str, Block | Media] = field(default_factory=dict)
    to_mend: set[str] = field(default_factory=set)
    citations: set[tuple[str, str]] = field(default_factory=set)
    burials: dict[str, str] = field(default_factory=dict)


class _Thread(threading.local):
    pending: _Pending | None = None


class SharedStore(Store):
    has_twins = False

    def __init__(self, database: Database, blobs: Blobs | None, scope: str) -> None:
        super().__init__(database, blobs, scope)
        self._thread = _Thread()

    @contextmanager
    def transaction(self, durable: bool = False) -> Iterator[None]:
        with self._gathering():
            yield

    def put(self, conversation: str, items: Iterable[Block | Media], *, as_files: bool = False) -> None:
        by_digest = {item.digest: item for item in items}
        with self._gathering() as pending:
            self.keep(by_digest, as_files=as_files)
            pending.citations.update((conversation, digest) for digest in by_digest)

    def keep(self, items: Mapping[str, Block | Media], *, as_files: bool) -> None:
        with self._gathering() as pending:
            pending.items |= items
            pending.to_mend.update(items if as_files else ())

    def bury(self, digest: str, reason: str) -> None:
        with self._gathering() as pending:
            pending.burials[digest] = reason

    @contextmanager
    def _gathering(self) -> Iterator[_Pending]:
        if self._thread.pending:
            yield self._thread.pending
            return
        self._thread.pending = pending = _Pending()
        try:
            with self.database.batch():
                yield pending
                self._write(pending)
        finally:
            self._thread.pending = None

    def _write(self, pending: _Pending) -> None:
        if pending.burials:
            self._bury(pending.burials)
        items = {digest: item for digest, item in pending.items.items() if digest not in pending.burials}
        scope, in_bucket = self.namespace, self._keep(items, pending.to_mend)
        citations = sorted(pending.citations)
        counted_on = [(scope, conversation, scope, digest) for conversation, digest in citations if digest in in_bucket]
        self.database.run_many(_CITE_IF_THERE, counted_on)
        sql = "INSERT INTO citations VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self.database.run_many(sql, [(scope, *citation) for citation in citations])

    def _keep(self, items: Mapping[str, Block | Media], to_mend: set[str]) -> set[str]:
        """Returns the digests whose content is in the bucket."""
        large = {digest for digest, item in items.items() if not self._is_inline(*content_of(item))}
        rows = [self._row(item) for digest, item in items.items() if digest not in large]
        if large:
            rows += self._uploaded({digest: items[digest] for digest in large}, to_mend)
        if rows:
            sql = "DELETE FROM artifacts WHERE namespace = ? AND digest IN ? AND state = 'purged'"
            self.database.run(sql, self.namespace, [row[1] for row in rows])
            # In one order for all writers, so that two of them cannot deadlock.
            sql = "INSERT INTO artifacts VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
            self.database.run_many(sql, sorted(rows))
        return large

    def _uploaded(self, items: Mapping[str, Block | Media], to_mend: set[str]) -> list[Row]:
        """The rows of those that are new."""
        new = dict(items)
        for digest, state, file in self._known(items):
            item = new.pop(digest)
            if digest in to_mend and state == "live" and file and not self._intact(digest, file):
                self._row(item, file=file)
        return list(map(self._row, new.values()))
