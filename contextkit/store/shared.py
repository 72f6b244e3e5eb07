"""The store of a fleet. A transaction is one round trip, and holds no connection or lock until then.

So what it has read may have changed by the time that it writes. Small contents are sent whether the database has them
or not. Large ones go to the bucket first, and the transaction fails if clean-up took one that it counted on.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from contextkit.history.messages import Block, Media
from contextkit.store.database import Database, Row
from contextkit.store.files import Blobs
from contextkit.store.store import Store, content_of

_CITE_IF_THERE = (
    "INSERT INTO citations VALUES"
    " (?, ?, (SELECT digest FROM artifacts WHERE namespace = ? AND digest = ? AND state != 'purged'))"
    " ON CONFLICT DO NOTHING"
)


class _Put(threading.local):
    """What this thread's transaction has put so far."""

    items: dict[str, Block | Media] | None = None
    to_mend: set[str]
    citations: set[tuple[str, str]]


class SharedStore(Store):
    has_twins = False

    def __init__(self, database: Database, blobs: Blobs | None, scope: str) -> None:
        super().__init__(database, blobs, scope)
        self._put = _Put()

    @contextmanager
    def transaction(self, durable: bool = False) -> Iterator[None]:
        put = self._put
        if put.items is not None:
            yield
            return
        put.items, put.to_mend, put.citations = {}, set(), set()
        try:
            with self.database.batch():
                yield
                uploaded = self._keep(put.items, put.to_mend)
                rows = [(self.namespace, *citation) for citation in sorted(put.citations)]
                self.database.run_many(
                    _CITE_IF_THERE, [(*row[:2], self.namespace, row[2]) for row in rows if row[2] in uploaded]
                )
                self.database.run_many("INSERT INTO citations VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)
        finally:
            put.items, put.citations = None, set()

    def put(self, conversation: str, items: Iterable[Block | Media], *, as_files: bool = False) -> None:
        by_digest = {item.digest: item for item in items}
        with self.transaction():
            self.keep(by_digest, as_files=as_files)
            self._put.citations.update((conversation, digest) for digest in by_digest)

    def keep(self, items: Mapping[str, Block | Media], *, as_files: bool) -> None:
        with self.transaction():
            assert self._put.items is not None
            self._put.items |= items
            self._put.to_mend.update(items if as_files else ())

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
