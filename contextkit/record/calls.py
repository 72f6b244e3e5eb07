"""A tool call and its outcome, on one line."""

import json
import re
from collections.abc import Collection, Sequence

from contextkit.history.excerpts import clipped
from contextkit.history.failures import error_lines
from contextkit.history.hosts import tools
from contextkit.history.hosts.wrappers import PROCESS_ID, SUBMISSION
from contextkit.history.kept_fields import field_lines
from contextkit.history.messages import RETRACTED, Call, fields_of, text_at
from contextkit.history.steps import ToolUse
from contextkit.record.line import EDIT

LOOK, ROUTINE, TELLING, LASTING = 1.0, 2.0, 5.0, 8.0
"""What a line is worth: a glance, a step on the way, a failure or a report, and an effect on the world."""
ARGUMENTS = 10
JSON_CHARS = 20_000
LINES_READ = 200
OUTCOME_KEYS = ("error", "errors", "success", "ok", "status")

_CD = re.compile(r"^cd \S+ && ")
_COMMITTED = re.compile(r"^\[[^\]\n]{1,200} [0-9a-f]{7,12}\] .+", re.MULTILINE)
_ADDRESS = re.compile(r"https?://[^\s\"'<>)\\]{1,300}")
_PUBLISHES = re.compile(
    r"\bgit (?:push|merge|rebase|tag|revert|reset|stash|checkout|switch)\b|\bgh \w+ (?!view|list|diff)"
)
_DEFINES = re.compile(r"\b(?:def|class|func|fn|function|type|interface|struct|enum)\b")
_LONG_WORD = re.compile(r"\w{4,}")
_WORDY = re.compile(r"\w\w")


def is_look(use: ToolUse) -> bool:
    """A read, search or listing of files that went well. It changed nothing, and can be made again."""
    action = use.action
    return action.kind in ("read", "search", "list") and not (action.failed or action.removed)


def look_of(use: ToolUse, chars: int) -> str:
    action = use.action
    if action.kind == "read" and action.paths:
        return "read " + ", ".join(clipped(path, chars) for path in action.paths)
    return clipped(_CD.sub("", action.command or action.label), chars // 2)


def call_of(use: ToolUse, chars: int) -> str:
    """What was called. `chars` is about the length of each half of a line."""
    action = use.action
    if action.command:
        folder = folder_of(use).strip("/'\"").rpartition("/")[2]
        return f"`{clipped(_CD.sub('', action.command), chars)}`{f' in {folder[-40:]}' if folder else ''}"
    if (process := process_of(use)) and use.words & tools.POLL_WORDS:
        return f"{use.call.name} on job {process}"
    if action.kind == "edit":
        verb = "deleted" if action.changes and all(change.removes for change in action.changes) else "edited"
        verb = "wrote" if any(change.old is None and change.new for change in action.changes) else verb
        return f"{use.call.name if action.failed else verb} {', '.join(clipped(path, chars) for path in action.paths)}"
    return signature_of(use.replacement or use.call, chars)


def signature_of(call: Call, chars: int, first: Collection[str] = ()) -> str:
    arguments = [(key, value) for key, value in call.arguments.items() if value not in (None, "", [], {})]
    arguments.sort(key=lambda argument: argument[0] not in first)
    each = max(chars // max(len(arguments), 1), chars // 3)
    shown = (f"{key}={clipped(_flat(value), each)}" for key, value in arguments[:ARGUMENTS])
    return f"{call.name}({', '.join(shown)})"


def outcome_of(use: ToolUse, chars: int, *, verbatim: bool, fields: Sequence[str] = ()) -> str:
    """Without `verbatim` it says only whether the call went well. `fields` are those of the tool's rule."""
    action, body = use.action, use.output.body.strip()
    if use.result is None:
        return "no result"
    if RETRACTED in use.result.text:
        return "its result was retracted"
    if SUBMISSION in action.label and not action.failed:
        return "you handed in your work"
    if action.running:
        process = PROCESS_ID.search(use.result.text, 0, 400)
        return f"went on in the background{f' as job {process[process.lastindex or 0]}' if process else ''}"
    status = f"FAILED{f' (exit {action.exit_code})' if action.exit_code else ''}" if action.failed else ""
    status = status or ("passed" if action.verdict else "")
    if action.kind == "edit" and not (action.failed or action.exercises):
        return _gist(use, chars // 2) if verbatim else ""
    kept = ", ".join(field_lines(body, fields)) if fields else ""
    detail = (clipped(kept, 2 * chars) or _detail(use, body, chars)) if verbatim else ""
    pictures = ", ".join(f"{media.media_type} [{media.id}]" for media in use.result.media)
    return ": ".join(filter(None, (status, detail, pictures))) or ("no output" if verbatim else "done")


def worth_of(use: ToolUse) -> float:
    action = use.action
    if action.failed and action.kind == "edit":  # it is nearly always made again at once
        return ROUTINE
    if action.failed or use.words & tools.SUBAGENT_WORDS:
        return TELLING
    if action.kind == "commit" or action.removed or _PUBLISHES.search(action.command or ""):
        return LASTING
    if action.command or action.exit_code is not None or action.kind != "other" or use.words & tools.POLL_WORDS:
        return ROUTINE if action.exercises or action.changes else LOOK
    return ROUTINE if use.words & tools.LOOKUP_WORDS else LASTING


def topic_of(use: ToolUse) -> str:
    if use.action.changes:
        return EDIT
    program = " ".join(_CD.sub("", use.action.command or "").split(None, 2)[:2])
    return program or use.call.name if worth_of(use) == LASTING else ""


def folder_of(use: ToolUse) -> str:
    """Where a command was told to run."""
    opening = _CD.match(use.action.command or "")
    return opening[0][3:-4] if opening else text_at(fields_of(use.call.arguments), tools.WORKING_FOLDER_KEYS) or ""


def process_of(use: ToolUse) -> str | None:
    """The background job that this call polls, feeds or stops."""
    fields = fields_of(use.call.arguments)
    return next((str(fields[key]) for key in tools.PROCESS_KEYS if fields.get(key)), None)


def _detail(use: ToolUse, body: str, chars: int) -> str:
    action = use.action
    if action.kind == "commit" and (commit := _COMMITTED.search(body, 0, 4_000)):
        return clipped(commit[0], chars)
    if len(body) <= chars and not action.verdict:
        return clipped(_flat(body), chars)
    telling = action.failed or (action.exercises and not action.quotes_files and not action.verdict)
    errors = [clipped(line, chars) for line in error_lines(body, 2)] if telling else []
    if action.verdict or errors:
        return " | ".join(filter(None, dict.fromkeys([action.verdict.totals if action.verdict else "", *errors])))
    lines = [line for line in body.split("\n") if _WORDY.search(line)]
    if action.quotes_files and not action.failed:
        return f"{len(lines):,} lines"
    if use.words & tools.SUBAGENT_WORDS or len(lines) < 3 or body.startswith(("{", "[")):
        return clipped(_flat(body), 2 * chars if use.words & tools.SUBAGENT_WORDS else chars)
    if not action.command:
        return f"{clipped(_most_to_the_point(lines, use), chars)} (among {len(lines):,} lines)"
    edges = f"{clipped(lines[0], chars // 3)} … {clipped(lines[-1], chars // 2)}"
    addresses = [address for address in _ADDRESS.findall(body[-2_000:]) if address not in edges]
    return " ".join([edges, *addresses[:1] * bool(_PUBLISHES.search(action.command)), f"({len(lines):,} lines)"])


def _most_to_the_point(lines: list[str], use: ToolUse) -> str:
    """A page opens with its menus, so take the line that shares most words with the call, or else the longest."""
    asked = set(_LONG_WORD.findall(use.call.block.text.lower()))
    return max(
        lines[:LINES_READ], key=lambda line: (len(asked & set(_LONG_WORD.findall(line[:500].lower()))), len(line))
    )


def _gist(use: ToolUse, chars: int) -> str:
    """The added line that says most about an edit: a definition if there is one, or else the first."""
    old = {line.strip() for change in use.action.changes for line in (change.old or "").split("\n")}
    new = (line.strip() for change in use.action.changes for line in (change.new or "")[:JSON_CHARS].split("\n"))
    added = [line for line in new if line not in old and _WORDY.search(line)]
    telling = next(filter(_DEFINES.match, added), added[0] if added else "")
    return f"+ {clipped(telling, chars)}" if telling else ""


def _flat(value: object) -> str:
    """JSON without the quotation marks and padding that take half of its tokens."""
    if isinstance(value, str) and value.startswith(("{", "[")) and len(value) <= JSON_CHARS:
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return value
    if isinstance(value, dict):  # what says how it went must survive the cut
        value = {key: value[key] for key in OUTCOME_KEYS if key in value} | value
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False).replace('"', "")


def words_in(use: ToolUse) -> str:
    """What the agent said by way of a tool."""
    fields = fields_of(use.call.arguments)
    texts = [value for value in fields.values() if isinstance(value, str)]
    if len(fields) == len(texts) == 1 or use.part_in_dialogue in ("plan", "thought"):
        return text_at(fields, ("plan", "thought")) or "".join(texts[:1])
    return use.call.block.text
