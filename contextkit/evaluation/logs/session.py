"""A recorded run, and the builder that turns a log's loose records into a history that a provider would accept."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from contextkit.history.messages import Json

FormatName = Literal["anthropic", "chat", "responses"]

NO_RESULT = "[The call was interrupted: no result was recorded.]"
NO_INPUT = "[No input was recorded.]"


@dataclass(frozen=True)
class LoggedCall:
    reply: range
    """The history indexes of the model's reply. The request was everything before them."""
    at: float | None = None
    reported_tokens: int | None = None
    """The prompt's size as the provider reported it."""
    reasoning_tokens: int = 0
    """What the reply spent on reasoning that the log does not show."""
    after_own_compaction: bool = False
    """The agent had just compacted its history by its own means."""


@dataclass(frozen=True)
class LoggedSession:
    format: FormatName
    history: list[Json]
    calls: list[LoggedCall]
    model: str | None = None
    preamble: Json = field(default_factory=dict)
    """The request's system text and tools, where the log has them."""
    name: str = ""
    source: str = ""
    """The kind of log that it came from."""
    preamble_tokens: int | None = None
    """Where only the size of the system text and tools was kept."""


@dataclass
class LoggedReply:
    """What one model call returned: content blocks in the Anthropic format, otherwise messages or items."""

    at: float | None
    reported_tokens: int | None
    after_own_compaction: bool
    reasoning_tokens: int = 0
    parts: list[Json] = field(default_factory=list)
    results: list[Json] = field(default_factory=list)
    open_calls: list[str] = field(default_factory=list)

    def add(self, part: Json, *call_ids: str) -> None:
        self.parts.append(part)
        self.open_calls += call_ids


class SessionBuilder:
    """Collects records in log order. Each result goes right after its call, and one with no call is dropped."""

    def __init__(self, format: FormatName) -> None:
        self.format = format
        self.model: str | None = None
        self.preamble: Json = {}
        self._entries: list[Json | LoggedReply] = []
        self._compacted = False

    def say(self, message: Json) -> None:
        self._entries.append(message)

    def reply(self, timestamp: object = None, reported_tokens: int | None = None) -> LoggedReply:
        reply = LoggedReply(_seconds(timestamp), reported_tokens, self._compacted)
        self._entries.append(reply)
        self._compacted = False
        return reply

    def answer(self, call_id: str, result: Json) -> None:
        for entry in reversed(self._entries):  # ids repeat, so the newest open call wins
            if isinstance(entry, LoggedReply) and call_id in entry.open_calls:
                entry.open_calls.remove(call_id)
                entry.results.append(result)
                return

    def note_compaction(self) -> None:
        self._compacted = True

    def finish(self) -> LoggedSession:
        history: list[Json] = []
        calls: list[LoggedCall] = []
        for entry in self._entries:
            if not isinstance(entry, LoggedReply):
                history.append(entry)
            elif entry.parts:
                if len(history) == (calls[-1].reply.stop if calls else 0):
                    history.append({"role": "user", "content": NO_INPUT})
                reply, results = self._messages(entry)
                indexes = range(len(history), len(history) + len(reply))
                usage = entry.reported_tokens or None, entry.reasoning_tokens
                calls.append(LoggedCall(indexes, entry.at, *usage, entry.after_own_compaction))
                history += reply + results
        return LoggedSession(self.format, history, calls, self.model, self.preamble)

    def _messages(self, reply: LoggedReply) -> tuple[list[Json], list[Json]]:
        results = reply.results + [self._no_result(call) for call in reply.open_calls]
        if self.format != "anthropic":
            return reply.parts, results
        return [{"role": "assistant", "content": reply.parts}], [{"role": "user", "content": results}] * bool(results)

    def _no_result(self, call_id: str) -> Json:
        if self.format == "anthropic":
            return {"type": "tool_result", "tool_use_id": call_id, "content": NO_RESULT}
        if self.format == "chat":
            return {"role": "tool", "tool_call_id": call_id, "content": NO_RESULT}
        return {"type": "function_call_output", "call_id": call_id, "output": NO_RESULT}


def total(usage: Json | None, *keys: str) -> int:
    return sum(int((usage or {}).get(key) or 0) for key in keys)


def _seconds(timestamp: object) -> float | None:
    """Of an ISO 8601 text, or of milliseconds as JavaScript counts them."""
    if type(timestamp) is int:
        return timestamp / 1000
    try:
        moment = datetime.fromisoformat(str(timestamp))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
