"""From paths to JSON records."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from contextkit.errors import InputError

STANDARD_INPUT = Path("-")
SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".eval")
GZIP_MAGIC = b"\x1f\x8b"
MAX_BYTES = 512_000_000


def logs_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.name.lower().removesuffix(".gz").endswith(SUFFIXES) and path.is_file():
            yield path


def read_text(path: Path) -> str:
    return decoded(read_bytes(path))


def read_bytes(path: Path) -> bytes:
    """What a file or standard input holds, gzipped or not."""
    try:
        with sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if data.startswith(GZIP_MAGIC):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged ({error}). Copy or compress it again.") from error
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from error
    require_within_limit(len(data))
    return data


def require_within_limit(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES // 1_000_000} MB. Split it.")


def decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data":  # a writer stopped in mid-character
            return error.object[: error.start].decode()
        raise InputError(f"not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def parse(text: str, warn: Callable[[str], None]) -> list[object]:
    """One JSON document, or JSON Lines. A writer that was killed leaves half a line, so those are passed over."""
    try:
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        return _parse_lines(text, warn, str(error))
    return document if isinstance(document, list) else [document]


def _parse_lines(text: str, warn: Callable[[str], None], why_not_one_document: str) -> list[object]:
    values, damaged = [], []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                values.append(json.loads(line, strict=False))
            except (ValueError, RecursionError):
                damaged.append(number)
    if len(damaged) > len(values) or damaged[:1] == [1]:
        raise InputError(f"neither JSON nor JSON Lines ({why_not_one_document}).")
    if damaged:
        more = f" and {len(damaged) - 1} more" if damaged[1:] else ""
        warn(f"passed over line {damaged[0]}{more}: not complete JSON.")
    return values
