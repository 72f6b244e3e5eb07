"""A conversation's views. Each is much like the one that it follows, its base, and is compressed against that.

Such a row lists all its bases, back to one that is stored whole, so two reads fetch any view. A key hashes the base's
key with the text, so whoever writes a row first, it stands on the same bases. Format 1 stored every view whole.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import zstandard

from contextkit.history.messages import digest_of
from contextkit.store.database import Database, compressed, expanded, pack, unpack

MOST_BASES = 24
KEY_DIGITS = 24
PREFIX = "view:"

_HAS_BASES = b"\xff"  # which begins neither UTF-8 nor a compressed value


class Revision(NamedTuple):
    key: str = ""
    text: str = ""
    bases: tuple[str, ...] = ()
    """Their keys, oldest first."""


class RevisionTable:
    def __init__(self, database: Database, scope: str) -> None:
        self._database, self._scope = database, scope

    def add(self, conversation: str, text: str, base: Revision) -> Revision:
        """`base` is one that the conversation has stored, or else an empty one."""
        if text == base.text:
            return base
        bases = (*base.bases, base.key) if base.key and len(base.bases) < MOST_BASES else ()
        if bases:
            compressor = zstandard.ZstdCompressor(dict_data=_dictionary(pack(base.text)), write_checksum=True)
            value = _HAS_BASES + pack(" ".join(bases)) + b"\n" + compressor.compress(pack(text))
        else:
            value = compressed(pack(text))
        key = digest_of(base.key + text)[:KEY_DIGITS]
        sql = "INSERT INTO entries VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        self._database.run(sql, self._scope, conversation, PREFIX + key, value)
        return Revision(key, text, bases)

    def get(self, conversation: str, key: str) -> Revision | None:
        """None if it or one of its bases is missing or damaged."""
        return restored(key, partial(self._values, conversation))

    def _values(self, conversation: str, keys: list[str]) -> dict[str, bytes]:
        sql = "SELECT key, value FROM entries WHERE namespace = ? AND conversation = ? AND key IN ?"
        rows = self._database.rows(sql, self._scope, conversation, [PREFIX + key for key in keys])
        return {key.removeprefix(PREFIX): value for key, value in rows}


def restored(key: str, read: Callable[[list[str]], Mapping[str, bytes]]) -> Revision | None:
    try:
        value = read([key])[key]
        if not value.startswith(_HAS_BASES):
            return Revision(key, unpack(value))
        bases = value.removeprefix(_HAS_BASES).partition(b"\n")[0].decode().split()
        whole, *changes = map(read(bases).__getitem__, bases)
        data = expanded(whole)
        for change in (*changes, value):
            data = zstandard.ZstdDecompressor(_dictionary(data)).decompress(change.partition(b"\n")[2])
        return Revision(key, unpack(data), tuple(bases))
    except (KeyError, ValueError, zstandard.ZstdError):
        return None


def _dictionary(data: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(data, zstandard.DICT_TYPE_RAWCONTENT)
