"""Logs that are many JSON files: Inspect's archives, and agents' folders."""

import io
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from contextkit.errors import InputError
from contextkit.evaluation.logs import files

# Inspect compresses with Zstandard, which the standard library reads from 3.14 on.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

ZIP_MAGIC = b"PK\x03\x04"
HEADERS = ("header.json", "_journal/start.json")
"""An evaluation that is still running, or was killed, has only the second."""
EVENT_FILE = re.compile(r"event-(\d+)-[\w-]+\.json")
STATE_FILE = "base_state.json"
COMPANIONS = {
    **dict.fromkeys(
        ("ui_messages.json", "task_metadata.json", "context_history.json"), "api_conversation_history.json"
    ),
    **dict.fromkeys(("logs.json", "checkpoints"), "chats"),
}
"""What Cline and Gemini CLI keep beside a log, with the log's name. Each checkpoint repeats the start of a session."""


def logs_under(folder: Path) -> Iterator[Path]:
    """Files, and the folder of events of each OpenHands conversation in place of that conversation's files."""
    paths = [path for path in files.logs_under(folder) if not _is_companion(path, folder)]
    of_events = dict.fromkeys(path.parent for path in paths if EVENT_FILE.fullmatch(path.name))
    covered = {*of_events, *(events.parent for events in of_events if (events.parent / STATE_FILE).is_file())}
    yield from sorted([*of_events, *(path for path in paths if path.parent not in covered)])


def _is_companion(path: Path, folder: Path) -> bool:
    named = (each for each in (path, path.parent) if each.name in COMPANIONS and each != folder)
    return any(each.with_name(COMPANIONS[each.name]).exists() for each in named)


def conversation_in(events: Path, warn: Callable[[str], None]) -> list[object]:
    numbered = [(int(name[1]), path) for path in events.iterdir() if (name := EVENT_FILE.fullmatch(path.name))]
    paths = [*events.resolve().parent.glob(STATE_FILE), *(path for _, path in sorted(numbered))]
    files.require_within_limit(sum(path.stat().st_size for path in paths if path.is_file()))
    records = []
    for path in paths:
        try:
            records += files.parse(files.read_text(path), warn)
        except InputError as error:
            warn(f"passed over {path.name}: {error}")
    return records


def evaluation_in(data: bytes) -> list[object]:
    """An `.eval` archive, as the one object that Inspect's JSON format would hold."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}  # a retried sample is there twice
            if not (header := next((name for name in HEADERS if name in sizes), None)):
                raise InputError("a zip archive, but not one of Inspect's. Unpack it, and give the folder.")
            samples = [name for name in sizes if name.startswith("samples/") and name.endswith(".json")]
            if any(name.endswith("/sample.json") for name in samples):
                raise InputError("its samples are stored in chunks. Give the log that it was converted from.")
            files.require_within_limit(sum(sizes[name] for name in (header, *samples)))
            log, *runs = (json.loads(archive.read(name)) for name in (header, *samples))
            return [log | {"samples": runs}]
    except InputError:
        raise
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"the zip archive is damaged ({error}). Copy it again.") from error
