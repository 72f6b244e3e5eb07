"""One namespace's artifacts, log and saved values.

An artifact is `live`, or it is a tombstone whose content is the reason. One `buried` on purpose stays so; one `purged`
by clean-up lives again if it is put again.

Large text and media live in the file that their row names. It is written before the row, so a crash leaves at worst
a file that nothing names. Small text lives in the row; its file, if it has one, is a twin for people to grep, and
needs no flush. Nobody greps a bucket, so a shared store writes no twins.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote, unquote

from contextkit.errors import GoneError, StoreError, UnknownIdError
from contextkit.history.messages import ID_DIGITS, Block, Media, digest_of
from contextkit.store.database import Database, Row, compressed, expanded, pack, unpack
from contextkit.store.files import Blobs, Files
from contextkit.store.handles import HandleTable
from contextkit.store.log import LogTables
from contextkit.store.revisions import RevisionTable

INLINE_BYTES = 32 * 1024
STAGED_BYTES = 1024 * 1024
RETRACTED = "retracted:"
"""Before an id, the key of a namespace-wide value: why some conversation retracted it."""

_ID = re.compile(r"[0-9a-f]{10,64}")
_ARTIFACTS = "SELECT digest, state, media_type, file, content FROM artifacts WHERE namespace = ?"
_ENTRIES = "SELECT key, value FROM entries WHERE namespace = ? AND conversation = ?"
_REPLACE = (
    "INSERT INTO artifacts VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (namespace, digest) DO UPDATE"
    " SET state = excluded.state, size = excluded.size, media_type = excluded.media_type,"
    " file = excluded.file, content = excluded.content"
)
_SUFFIXES = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "application/pdf": "pdf",
}


@dataclass(frozen=True)
class Artifact:
    digest: str
    content: str | bytes
    media_type: str


class CorruptError(StoreError):
    """What is stored no longer matches its hash."""

    def __init__(self, digest: str) -> None:
        super().__init__(
            f"The stored copy of {digest[:12]} is missing or damaged. Get the content again at its source."
        )
        self.digest = digest


def scope_of(namespace: str) -> str:
    """The namespace as a database key and folder name: itself when that is safe on every file system."""
    return namespace if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", namespace) else f"_{digest_of(namespace)[:32]}"


def scope_as_listed(namespace: str) -> str:
    """For the command line, whose listings show a namespace as `scope_of` spells it."""
    return namespace if re.fullmatch(r"_[0-9a-f]{32}", namespace) else scope_of(namespace)


class Store:
    has_twins = True

    def __init__(self, database: Database, blobs: Blobs | None, scope: str) -> None:
        """Without `blobs`, all content is kept in the database."""
        self.database = database
        self.blobs = blobs
        self.namespace = scope
        """As `scope_of` spells it."""
        self.log = LogTables(database, scope)
        self.handles = HandleTable(database, scope)
        self.views = RevisionTable(database, scope)

    @contextmanager
    def transaction(self, durable: bool = False) -> Iterator[None]:
        """One atomic write. A durable one, and everything written before it, survives a power cut.

        Reads within it must not count on seeing its writes.
        """
        with self.database.transaction(durable=durable):
            yield
            if durable and self.blobs:
                self.blobs.flush()

    @contextmanager
    def staging(self, items: Iterable[Block | Media]) -> Iterator[None]:
        """Round a transaction that will put these. A local store has one writer, so large files go to disk first."""
        large = {item.digest: item for item in items if _length_of(item) >= STAGED_BYTES}
        with ExitStack() as stack:
            if large and isinstance(self.blobs, Files):
                for digest in large.keys() - {digest for digest, _, _ in self._known(large)}:
                    data, media_type = content_of(large[digest])
                    key = self.blobs.new_key(self.namespace, digest, _suffix_of(media_type))
                    stack.enter_context(self.blobs.staged(key, data))
            yield

    def expect(self, *reads: Callable[[], object]) -> None:
        """See `Database.expect`."""
        self.database.expect(*reads)

    def put(self, conversation: str, items: Iterable[Block | Media], *, as_files: bool = False) -> None:
        """Keep these, and note that the conversation cites them. `as_files` also mends damaged files."""
        # One order for all writers, so that two of them cannot deadlock.
        by_digest = dict(sorted({item.digest: item for item in items}.items()))
        if by_digest:
            with self.database.transaction():
                self.keep(by_digest, as_files=as_files)
                self.cite(conversation, by_digest)

    def keep(self, items: Mapping[str, Block | Media], *, as_files: bool) -> None:
        """Call this in a transaction that also cites them, or clean-up may take them at once."""
        wanted, files = dict(items), {}
        for digest, state, file in self._known(items):
            needs_file = as_files and state == "live" and self.blobs and not (file and self._intact(digest, file))
            if not needs_file:
                del wanted[digest]
            files[digest] = file
        if rows := [self._row(item, as_file=as_files, file=files.get(digest)) for digest, item in wanted.items()]:
            self.database.run_many(f"{_REPLACE} WHERE artifacts.state != 'buried'", rows)

    def cite(self, conversation: str, digests: Iterable[str]) -> None:
        """Keep these from clean-up for as long as the conversation lives."""
        rows = [(self.namespace, conversation, digest) for digest in digests]
        self.database.run_many("INSERT INTO citations VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def repair(self, item: Block | Media) -> None:
        with self.transaction(durable=True):
            place = "WHERE namespace = ? AND digest = ? AND state = 'live'"
            for (file,) in self.database.rows(f"SELECT file FROM artifacts {place}", self.namespace, item.digest):
                copies = self._row(item, as_file=bool(file), file=file)[-2:]
                sql = f"UPDATE artifacts SET file = ?, content = ? {place}"
                self.database.run(sql, *copies, self.namespace, item.digest)

    def read(self, prefix: str) -> Artifact:
        id = prefix.strip().lower()
        if not _ID.fullmatch(id):
            raise UnknownIdError(f"{prefix[:80]!r} is not an id. An id is 10 to 64 hexadecimal digits.")
        rows = self.database.rows(f"{_ARTIFACTS} AND digest >= ? AND digest < ? LIMIT 2", self.namespace, id, f"{id}g")
        if not rows:
            raise UnknownIdError(f"Nothing is stored under the id {id}. Check it for a typing mistake.")
        if len(rows) > 1:
            raise UnknownIdError(f"More than one id begins with {id}. Give more digits.")
        artifact, file = self._artifact(rows[0]), rows[0][3]
        if self.has_twins and file and rows[0][4] is not None and isinstance(artifact.content, str):
            with suppress(StoreError):  # The reader has the text, whatever becomes of its twin.
                if not self._intact(artifact.digest, file):
                    self.repair(Block(artifact.content, len))
        return artifact

    def read_many(self, digests: Iterable[str]) -> dict[str, Artifact]:
        """Leaves out what is unknown, gone or damaged."""
        rows = self.database.rows(f"{_ARTIFACTS} AND state = 'live' AND digest IN ?", self.namespace, list(digests))
        found = {}
        for row in rows:
            with suppress(CorruptError):
                found[row[0]] = self._artifact(row)
        return found

    def tombstones(self, digests: Iterable[str]) -> dict[str, str]:
        """Why each of these that was buried is gone."""
        sql = "SELECT digest, content FROM artifacts WHERE namespace = ? AND state = 'buried' AND digest IN ?"
        return {digest: unpack(reason) for digest, reason in self.database.rows(sql, self.namespace, list(digests))}

    def bury(self, digest: str, reason: str) -> None:
        """Remove the content for good. Reading it then gives the reason."""
        with self.transaction(durable=True):
            self._bury({digest: reason})

    def _bury(self, reasons: Mapping[str, str]) -> None:
        files = [file for _, _, file in self._known(reasons) if file]
        for digest, reason in sorted(reasons.items()):
            self.database.run(_REPLACE, self.namespace, digest, "buried", 0, None, None, pack(reason))
        ids = [digest[:ID_DIGITS] for digest in reasons]
        self.database.run("DELETE FROM chunks WHERE namespace = ? AND digest IN ?", self.namespace, ids)
        if self.blobs:
            for file in files:
                self.blobs.delete(file)

    def save(self, conversation: str, key: str, value: str, *, replace: bool = False) -> None:
        """The first value for a key stays, unless replaced. The conversation "" holds namespace-wide values."""
        conflict = "(namespace, conversation, key) DO UPDATE SET value = excluded.value" if replace else "DO NOTHING"
        sql = f"INSERT INTO entries VALUES (?, ?, ?, ?) ON CONFLICT {conflict}"
        self.database.run(sql, self.namespace, conversation, _escape(key), _stored(conversation, value))

    def swap(self, conversation: str, key: str, old: str | None, new: str) -> bool:
        """Replace a namespace-wide value if it is still `old` (None: absent). False if another writer came first."""
        place = (self.namespace, conversation, _escape(key))
        if old is None:
            return bool(
                self.database.changes(
                    "INSERT INTO entries VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", *place, pack(new)
                )
            )
        sql = "UPDATE entries SET value = ? WHERE namespace = ? AND conversation = ? AND key = ? AND value = ?"
        return bool(self.database.changes(sql, pack(new), *place, pack(old)))

    def load(self, conversation: str, key: str) -> str | None:
        return self._entries(conversation, "key = ?", _escape(key)).get(key)

    def load_many(self, conversation: str, keys: Iterable[str]) -> dict[str, str]:
        return self._entries(conversation, "key IN ?", [_escape(key) for key in keys])

    def load_prefix(self, conversation: str, prefix: str) -> dict[str, str]:
        start = _escape(prefix)
        return self._entries(conversation, "key >= ? AND key < ? ORDER BY key", start, f"{start}\x7f")

    def delete(self, conversation: str, key: str) -> None:
        sql = "DELETE FROM entries WHERE namespace = ? AND conversation = ? AND key = ?"
        self.database.run(sql, self.namespace, conversation, _escape(key))

    def _entries(self, conversation: str, condition: str, *parameters: object) -> dict[str, str]:
        rows = self.database.rows(f"{_ENTRIES} AND {condition}", self.namespace, conversation, *parameters)
        return {unquote(key, errors="surrogatepass"): unpack(value) for key, value in rows}

    def _known(self, digests: Iterable[str]) -> list[Row]:
        sql = "SELECT digest, state, file FROM artifacts WHERE namespace = ? AND digest IN ? AND state != 'purged'"
        return self.database.rows(sql, self.namespace, list(digests))

    def _is_inline(self, data: bytes, media_type: str | None) -> bool:
        return not self.blobs or (media_type is None and len(data) <= INLINE_BYTES)

    def _row(self, item: Block | Media, *, as_file: bool = False, file: str | None = None) -> Row:
        """Writes its file, if it is to have one. `file` is the key that it already has."""
        data, media_type = content_of(item)
        inline = self._is_inline(data, media_type)
        if self.blobs and (as_file or not inline):
            file = file or self.blobs.new_key(self.namespace, item.digest, _suffix_of(media_type))
            self.blobs.write(file, data, only_copy=not inline)
        kind = None if media_type is None else pack(media_type)
        content = (compressed(data) if kind is None and len(data) <= INLINE_BYTES else data) if inline else None
        return self.namespace, item.digest, "live", len(data), kind, file, content

    def _intact(self, digest: str, file: str) -> bool:
        data = self.blobs.read(file) if self.blobs else None
        return data is not None and digest_of(data) == digest

    def _artifact(self, row: Row) -> Artifact:
        digest, state, media_type, file, content = row
        if state != "live":
            raise GoneError(f"{digest[:12]} is gone and cannot be read again: {unpack(content)}")
        data = self.blobs.read(file) if content is None and file and self.blobs else content
        if isinstance(content, bytes) and media_type is None:
            data = expanded(content)
        if not isinstance(data, bytes) or digest_of(data) != digest:
            raise CorruptError(digest)
        if media_type is None:
            return Artifact(digest, unpack(data), "text/plain")
        return Artifact(digest, data, unpack(media_type))


def content_of(item: Block | Media) -> tuple[bytes, str | None]:
    """With its media type. Text has none."""
    return (pack(item.text), None) if isinstance(item, Block) else (item.data, item.media_type)


def _length_of(item: Block | Media) -> int:
    return len(item.text if isinstance(item, Block) else item.data)


def _suffix_of(media_type: str | None) -> str:
    return "txt" if media_type is None else _SUFFIXES.get(media_type, "bin")


def _stored(conversation: str, value: str) -> bytes:
    """Namespace-wide values stay as they are, since `swap` compares them."""
    return compressed(pack(value)) if conversation else pack(value)


def _escape(key: str) -> str:
    """Any key as ASCII, with its prefixes still prefixes."""
    return quote(key, safe="/:", errors="surrogatepass")
