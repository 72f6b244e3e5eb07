"""Reads the logs that agents already write."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from contextkit.errors import InputError
from contextkit.evaluation.logs import (
    claude_code,
    cline,
    codex,
    containers,
    files,
    gemini,
    inspect_ai,
    openhands,
    pi,
    plain,
    trajectories,
)
from contextkit.evaluation.logs.session import LoggedCall, LoggedSession
from contextkit.history.messages import Json
from contextkit.wire import format_named

__all__ = ["LoggedCall", "LoggedSession", "read_sessions"]

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Reader:
    name: str
    recognises: Callable[[Json], bool]
    read: Callable[[list[Json]], Iterator[LoggedSession]]


READERS = (
    Reader("Claude Code", claude_code.recognises, claude_code.read),
    Reader("Codex", codex.recognises, codex.read),
    Reader("pi", pi.recognises, pi.read),
    Reader("SWE-agent", lambda record: {"history", "trajectory"} <= record.keys(), trajectories.read_swe_agent),
    Reader("mini-swe-agent", lambda record: "trajectory_format" in record, trajectories.read_mini_swe_agent),
    Reader("Trae", lambda record: "llm_interactions" in record, trajectories.read_trae),
    Reader("tau-bench", lambda record: "traj" in record, trajectories.read_tau_bench),
    Reader("Gemini CLI", gemini.recognises, gemini.read),
    Reader("OpenHands", openhands.recognises, openhands.read),
    Reader("Inspect", inspect_ai.recognises, inspect_ai.read),
    Reader("Cline", cline.recognises, cline.read),
    Reader("request", plain.is_request, plain.read_requests),
    Reader("message list", plain.is_message, plain.read_messages),
)
KNOWN = (
    f"Known formats: {', '.join(reader.name for reader in READERS[:-2])}, "
    "and a request or message list for Anthropic Messages, Chat Completions or Responses."
)


def read_sessions(paths: Iterable[Path], warn: Warn) -> Iterator[LoggedSession]:
    """Every run in these files and folders. A named file must be a log; in a folder, others only get a warning."""
    for path in paths:
        if not path.is_dir():
            yield from _read_log(path, warn)
            continue
        found = False
        for inner in containers.logs_under(path):
            try:
                sessions = _read_log(inner, warn)
            except InputError as error:
                warn(f"skipped {str(error).removesuffix(KNOWN).strip()}")
            else:
                found = True
                yield from sessions
        if not found:
            raise InputError(f"{path}: no log among its {', '.join(files.SUFFIXES)} files. {KNOWN}")


def _read_log(path: Path, warn: Warn) -> list[LoggedSession]:
    name = "standard input" if path == files.STANDARD_INPUT else str(path)
    name = name.removesuffix("/events") if path.is_dir() else name
    try:
        sessions = _sessions_in(_values_in(path, lambda note: warn(f"{name}: {note}")))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return [replace(session, name=f"{name}#{n}" if sessions[1:] else name) for n, session in enumerate(sessions, 1)]


def _values_in(path: Path, warn: Warn) -> list[object]:
    if path.is_dir():
        return containers.conversation_in(path, warn)
    data = files.read_bytes(path)
    try:
        if data.startswith(containers.ZIP_MAGIC):
            return containers.evaluation_in(data)
        return files.parse(files.decoded(data), warn)
    except InputError as error:
        raise InputError(f"{error} {KNOWN}") from error


def _sessions_in(values: list[object]) -> list[LoggedSession]:
    if values and all(isinstance(value, list) for value in values):
        values = [{"messages": value} for value in values]
    records = [value for value in values if isinstance(value, dict)]
    reader = next((reader for reader in READERS if any(map(reader.recognises, records))), None)
    if reader is None:
        raise InputError(f"{'unknown format' if values else 'empty'}. {KNOWN}")
    # Readers index records as their agent writes them, so any other shape surfaces as one of these.
    try:
        sessions = [_checked(session, reader) for session in reader.read(records) if session.calls]
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"no {error} field" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"read as {reader.name}, but a record is malformed: {cause}. {KNOWN}") from error
    if not sessions:
        raise InputError(f"read as {reader.name}, but it records no model call, so there is nothing to replay.")
    return sessions


def _checked(session: LoggedSession, reader: Reader) -> LoggedSession:
    """Fail now, with the file's name, on a message that the replay could not read."""
    for native in session.history:
        message = format_named(session.format).read(native, len)
        names = [name for call in message.calls for name in (call.id, call.name)]
        if not all(isinstance(name, str) for name in (*names, *(result.call_id for result in message.results))):
            raise TypeError("a tool call's name or id is not text")
    return replace(session, source=reader.name, model=session.model if isinstance(session.model, str) else None)
