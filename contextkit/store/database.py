"""What the store asks of a database.

One SQL text serves SQLite and PostgreSQL. `?` marks a parameter, and `IN ?` takes a list of any length.
Text from outside goes in as bytes (see `pack`), since neither database keeps NUL and lone surrogates as text.
Every driver error comes out as a StoreError.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, Literal

import zstandard

from contextkit.errors import StoreError
from contextkit.history.messages import encode

Row = tuple[Any, ...]
Dialect = Literal["sqlite", "postgres"]

pack = encode

_COMPRESSED = zstandard.FRAME_HEADER  # which is not valid UTF-8
_WORTH_COMPRESSING_BYTES = 96
# Every stored value depends on these bytes. They spare a short message the cost of spelling out its shape.
_COMMON = (
    b'{"type": "function_call", "call_id": "call_", "output": {"type": "function_call_output", "status": "completed"'
    b'{"type": "tool_result", "tool_use_id": "toolu_", "is_error": false, {"type": "tool_use", "input": {'
    b'[{"kind": "", "reason": "", "tokens_before": , "tokens_after": , "ids": [], "messages": [0, 0], "detail": "'
    b'{"role": "user", "content": [{"type": "text", "text": "{"role": "assistant", "content": null, "tool_calls": '
    b'[{"id": "", "type": "function", "function": {"name": "", "arguments": "{\\"command\\": \\"file_path\\"}"}}]}'
    b'{"role": "tool", "tool_call_id": "call_", "content": {"$contextkit": ["", ""]}}'
)


class _Codec(threading.local):
    def __init__(self) -> None:
        common = zstandard.ZstdCompressionDict(_COMMON, zstandard.DICT_TYPE_RAWCONTENT)
        common.precompute_compress(level=3)
        self.compressor = zstandard.ZstdCompressor(dict_data=common)
        self.decompressor = zstandard.ZstdDecompressor(common)


_codec = _Codec()


def compressed(data: bytes) -> bytes:
    """Packed text in less room, for a value that no query compares. `unpack` reads both forms."""
    if len(data) < _WORTH_COMPRESSING_BYTES:
        return data
    return min(data, _codec.compressor.compress(data), key=len)


def expanded(data: bytes) -> bytes:
    """What cannot be expanded is damaged, and is left for the reader's own check to refuse."""
    if data.startswith(_COMPRESSED):
        with suppress(zstandard.ZstdError):
            return _codec.decompressor.decompressobj().decompress(data)
    return data


def unpack(data: bytes) -> str:
    return expanded(data).decode(errors="surrogatepass")


class ConflictError(StoreError):
    """Another writer has added what this write would add, or removed what it builds on."""


class Database(ABC):
    """Safe to share between threads. A transaction belongs to the thread that began it."""

    dialect: Dialect
    name: str
    """Where it is, for messages. Never holds a password."""
    is_remote = False
    """Each question then costs a round trip."""

    def for_upkeep(self) -> "Database":
        """The same, for work that may take minutes and that no turn waits for."""
        return self

    def was_removed(self) -> bool:
        """Whether it was deleted or moved away after it was opened, so that what is written now would be lost."""
        return False

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Row]: ...

    @abstractmethod
    def changes(self, sql: str, *parameters: object) -> int:
        """Runs it at once, even within a `batch`, and returns the number of rows changed."""

    def run(self, sql: str, *parameters: object) -> None:
        self.changes(sql, *parameters)

    @abstractmethod
    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def transaction(self, *, durable: bool = False, alone: bool = False) -> AbstractContextManager[None]:
        """An inner one joins the outer one. `durable` survives a power cut; `alone` keeps other writers out."""

    def batch(self) -> AbstractContextManager[None]:
        """A transaction whose writes may all wait for its end, so its reads must not count on seeing them."""
        return self.transaction()

    def reading(self) -> AbstractContextManager[None]:
        """Within this, a read that is repeated may get its earlier answer, unless this thread has written since."""
        return nullcontext()

    def expect(self, *reads: Callable[[], object]) -> None:  # noqa: B027
        """A hint, within `reading`: these will be made soon, and can travel with the next read that must be sent.

        A remote database calls each to learn its queries, and answers it with no rows. So they must change nothing.
        """

    @abstractmethod
    def reclaim(self) -> None:
        """Give back the space of deleted rows."""
