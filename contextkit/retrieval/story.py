"""A text's place in the story: what it answered, what came next, and what later replaced it."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from contextkit.history.actions import same_file
from contextkit.history.excerpts import clipped
from contextkit.history.steps import ToolUse
from contextkit.record.calls import call_of, folder_of, outcome_of
from contextkit.retrieval.documents import Document
from contextkit.retrieval.terms import terms_of

ASIDE_CHARS = 110
SHORT_ANSWER_CHARS = 200
REACH = 800
"""The most texts that are looked through, either way."""
NEXT_WITHIN = 12
FILES_NAMED = 4
JOB_CHARS = 1000

_SHELL_DRESSING = re.compile(r"^cd \S+ && |(?: 2>&1)?(?: \| *(?:head|tail)\b[^|;&]*)?$")


def story_of(document: Document, documents: Sequence[Document]) -> list[str]:
    if document not in documents:
        return []
    at = documents.index(document)
    lines = [_prompt(document, _around(documents, at, -1)), _sequel(document, _around(documents, at, 1))]
    return [line for line in (*lines, fate_of(documents, at)) if line]


def fate_of(documents: Sequence[Document], at: int, reach: int = REACH) -> str:
    """The last later run of the same command, or else the last later change to the same file."""
    use = documents[at].use
    if use is None:
        return ""
    later = [each for each in runs_in(_around(documents, at, 1, reach)) if each.use is not use]
    job, folder = job_of(use), folder_of(use)
    alike = (each for each in later if each.use and each.use.action.kind == use.action.kind not in ("read", "edit"))
    if reruns := [each for each in alike if each.use and _is_job(each.use, job, folder)]:
        between = (each.use.action for each in later[: later.index(reruns[-1])] if each.use)
        edited = [*dict.fromkeys(change.path for action in between for change in action.changes)][-FILES_NAMED:]
        after = (
            f", after edits to {clipped(', '.join(edited), 2 * ASIDE_CHARS)}" if use.action.failed and edited else ""
        )
        return f"Run again later{after}: {run_line(reruns[-1])}"
    changes = [each for each in later if each.use and use.action.paths and _changes(each.use, use.action.paths)]
    return f"Changed later: {run_line(changes[-1])}" if changes else ""


def retry_of(documents: Sequence[Document], at: int) -> str:
    """The later call of the same tool or program that is most like this one. A retry is seldom word for word."""
    use = documents[at].use
    assert use
    wanted, program = set(terms_of(job_of(use)[:JOB_CHARS])), _program_of(use)
    later = runs_in(_around(documents, at, 1, len(documents)))
    shared = {
        each: len(wanted.intersection(terms_of(job_of(each.use)[:JOB_CHARS])))
        for each in reversed(later)
        if each.use and each.use is not use and _program_of(each.use) == program
    }
    return (
        f"Not repeated exactly. The closest later call: {run_line(max(shared, key=shared.__getitem__))}"
        if shared
        else ""
    )


def runs_in(documents: Iterator[Document] | Sequence[Document]) -> list[Document]:
    """One text for each call: its result, or failing that its arguments."""
    return list({each.use: each for each in documents if each.use}.values())


def job_of(use: ToolUse) -> str:
    """Equal for two calls that do the same thing."""
    command = use.action.command
    if command:
        return _SHELL_DRESSING.sub("", command[:JOB_CHARS])
    return f"{use.call.name} {sorted(use.call.arguments.items())}"


def _program_of(use: ToolUse) -> list[str]:
    if use.action.kind == "test":
        return ["test"]
    return job_of(use).split(None, 1)[:1] if use.action.command else [use.call.name]


def _is_job(use: ToolUse, job: str, folder: str) -> bool:
    if (use.action.command is not None and job not in use.action.command) or job_of(use) != job:
        return False
    other = folder_of(use)
    return not (folder and other) or same_file(folder.rstrip("/"), other.rstrip("/"))


def run_line(document: Document) -> str:
    assert document.use
    outcome = outcome_of(document.use, ASIDE_CHARS, verbatim=True)
    return f"{call_of(document.use, ASIDE_CHARS)}{f' -> {_quoted(outcome)}' if outcome else ''} ({document.where})"


def said_line(document: Document, chars: int = ASIDE_CHARS) -> str:
    return f"{document.voice} ({document.where}): {_quoted(clipped(document.words, chars))}"


def _prompt(document: Document, earlier: Iterator[Document]) -> str:
    """A long message of the user's explains itself; "the second one" does not."""
    if document.voice == "user" and len(document.words) > SHORT_ANSWER_CHARS:
        return ""
    asker = "assistant" if document.voice == "user" else "user"
    found = next((each for each in earlier if each.voice == asker), None)
    return f"In reply to {said_line(found)}" if found and document.voice != "host" else ""


def _sequel(document: Document, later: Iterator[Document]) -> str:
    voices = ("user",) if document.voice == "assistant" else ("user", "assistant")
    found = next((each for each in islice(later, NEXT_WITHIN) if each.voice in voices), None)
    return f"Next, {said_line(found)}" if found else ""


def _changes(use: ToolUse, paths: Sequence[str]) -> bool:
    action = use.action
    changed = (*(change.path for change in action.changes), *action.removed, *action.restored)
    return any(same_file(one, other) for one in changed for other in paths)


def _around(documents: Sequence[Document], at: int, way: int, reach: int = REACH) -> Iterator[Document]:
    places = range(at + 1, len(documents)) if way > 0 else range(at - 1, -1, -1)
    near = (documents[place] for place in places[:reach])
    return takewhile(lambda each: each.conversation == documents[at].conversation, near)


def _quoted(text: str) -> str:
    """On one line and between quotation marks that it cannot close."""
    return json.dumps(text, ensure_ascii=False)
