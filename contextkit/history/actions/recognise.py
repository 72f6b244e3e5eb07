"""Tells tools apart by general traits: the words in their names, and the names of their arguments."""

import json
import re
import shlex
from dataclasses import replace

from contextkit.history.actions.commands import shell_action
from contextkit.history.actions.edits import PATCH_START, changes_by_patch, changes_by_tool
from contextkit.history.actions.model import Action, Kind
from contextkit.history.actions.output import Output, one_line, verdict_of
from contextkit.history.actions.reads import numbered_text, shown_by_tool
from contextkit.history.hosts import tools, wrappers
from contextkit.history.hosts.ours import is_our_recall
from contextkit.history.messages import Call, Fields, fields_of, text_at
from contextkit.policy.hosts import Hosts

LABEL_CHARS = 120

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STRING = r'("(?:[^"\\\n]++|\\.)*+")'
_SCRIPTED_COMMAND = re.compile(rf'\b(?:cmd|command)"?: ?{_STRING}\s*[,}}]')
_SCRIPTED_PATCH = re.compile(rf'(?="\*\*\* Begin Patch){_STRING}')
_COMMITTED = re.compile(r"^\[\S{1,200} (?:\(root-commit\) )?[0-9a-f]{7,12}\] ", re.MULTILINE)


def action_of(call: Call, output: Output, flagged: bool, hosts: Hosts) -> Action:
    """`flagged` says that the result is marked as an error."""
    fields, words = _known_fields(call, hosts), tool_words(call.name, hosts)
    if is_our_recall(call, hosts):
        return Action("recall", _label(call, _brief(call)), failed=flagged)
    declined = output.exit_code is None and bool(wrappers.REFUSAL.match(output.body, 0, 200))
    refused = flagged or declined or (output.exit_code != 0 and _opens_with_error(output.body))
    if patch := _patch_in(fields, words):
        return _patch_action(call, patch, output, refused)
    if script := _script_in(fields, words):
        if script.strip() == wrappers.SUBMISSION:
            return Action("other", _label(call, script))
        action = shell_action(one_line(f"{call.name}: {_without_cd(script)}", LABEL_CHARS), script, output, refused)
        return replace(action, changes=(), exercises=False, folder="") if declined else action  # it never ran

    failed = refused or bool(output.exit_code)
    if isinstance(subcommand := fields.get("command"), str):
        words = _words_of(subcommand[:40])  # one tool that views, creates and replaces
    elif "editor" in words and text_at(fields, tools.NEW_KEYS) is not None:
        words |= {"edit"}
    path = text_at(fields, tools.PATH_KEYS) or _only_file(fields) or _open_file(output.body)
    query = text_at(fields, tools.QUERY_KEYS)
    if _is_todo(fields, words):
        return Action("todo", _label(call, text_at(fields, ("subject", "status")) or ""), failed=failed)
    if path and words & tools.EDIT_WORDS:
        return _edit_action(call, path, fields, words, output, failed)
    if path and words & tools.READ_WORDS and not _is_folder_view(output.body):
        shown = () if failed else shown_by_tool(path, output.body, _first_line(fields))
        return Action("read", _label(call, path), (path,), failed=failed, shown=shown, quotes_files=True)
    path = path or text_at(fields, tools.FOLDER_KEYS)
    if kind := _browsing_kind(words, path, query):
        label = _label(call, " in ".join(filter(None, (query, path))))
        return Action(kind, label, (path,) if path else (), failed=failed)
    return _other_action(call, fields, words, output, failed)


def _other_action(call: Call, fields: Fields, words: frozenset[str], output: Output, failed: bool) -> Action:
    # A test run or a commit may end in the result of a tool that only waits for it.
    runs = bool(words & (tools.POLL_WORDS | tools.SHELL_WORDS | {"test", "tests"}))
    verdict = verdict_of(output.body) if runs else None
    commits = words >= {"git", "commit"} or (runs and _COMMITTED.search(output.body, 0, 2_000))
    return Action(
        "test" if verdict else "commit" if commits else "other",
        _label(call, _brief(call)),
        exit_code=output.exit_code,
        failed=failed or bool(verdict and not verdict.passed),
        verdict=verdict,
        exercises=bool(verdict or words & tools.SHELL_WORDS),
        quotes_files=bool(words & tools.READ_WORDS)
        or text_at(fields, tools.OLD_KEYS + tools.NEW_KEYS + tools.CONTENT_KEYS) is not None,
        running=output.running,
    )


def tool_words(name: str, hosts: Hosts) -> frozenset[str]:
    """The words that say what a tool does: those of the kind that the policy gives it, or else those of its name."""
    kind = next((kind for kind, names in vars(hosts.tools).items() if name in names), None)
    return frozenset(tools.WORDS_OF_KIND[kind]) if kind in tools.WORDS_OF_KIND else _words_of(name)


def _words_of(name: str) -> frozenset[str]:
    """Without an MCP server's name."""
    return frozenset(word.lower() for word in _WORD.findall(name.rpartition("__")[2]))


def _known_fields(call: Call, hosts: Hosts) -> Fields:
    renamed = dict.fromkeys(hosts.path_arguments, "path") | dict.fromkeys(hosts.command_arguments, "command")
    return fields_of({renamed.get(key, key): value for key, value in call.arguments.items()})


def _opens_with_error(body: str) -> bool:
    return bool(wrappers.ERROR_OPENING.match(body, 0, 200))


def _script_in(fields: Fields, words: frozenset[str]) -> str | None:
    if words.isdisjoint(tools.SHELL_WORDS):
        return None
    action = fields.get("action")
    source = action if isinstance(action, dict) else fields
    command = next(filter(None, map(source.get, tools.COMMAND_KEYS)), source.get("script"))
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        if "commands" in source:
            return "\n".join(command)
        return str(command[2]) if len(command) == 3 and command[1] in ("-c", "-lc") else shlex.join(command)
    if isinstance(command, str):
        return command
    program = text_at(fields, ("input",)) or ""
    if "tools." in program:  # a program that calls the other tools
        return "\n".join(map(_string_value, _SCRIPTED_COMMAND.findall(program)))
    return program


def _patch_in(fields: Fields, words: frozenset[str]) -> str | None:
    text = text_at(fields, ("patch", "patchtext", "diff", "input")) or ""
    if text.lstrip().startswith(PATCH_START) or (words & {"patch", "diff"} and "\n+++ " in text):
        return text
    quoted = _SCRIPTED_PATCH.search(text) if PATCH_START in text else None
    return _string_value(quoted[1]) if quoted else None


def _string_value(literal: str) -> str:
    try:
        return str(json.loads(literal, strict=False))
    except ValueError:  # JavaScript has escapes that JSON lacks
        return literal[1:-1]


def _patch_action(call: Call, patch: str, output: Output, refused: bool) -> Action:
    changes = changes_by_patch(patch)
    paths = tuple(dict.fromkeys(change.path for change in changes))
    failed = refused or bool(output.exit_code) or _edit_was_refused(output.body)
    label = _label(call, ", ".join(paths))
    return Action("edit", label, paths, None, output.exit_code, failed, changes=() if failed else changes)


def _edit_action(call: Call, path: str, fields: Fields, words: frozenset[str], output: Output, failed: bool) -> Action:
    if failed or _edit_was_refused(output.body):
        return Action("edit", _label(call, path), (path,), failed=True, quotes_files=True)
    shown = tuple(text for text in numbered_text(path, output.body) if len(text.lines) > 1)
    changes = changes_by_tool(path, fields, words)
    return Action("edit", _label(call, path), (path,), shown=shown, changes=changes, quotes_files=True)


def _edit_was_refused(body: str) -> bool:
    return bool(wrappers.EDIT_REFUSED.search(body[:200].lstrip().partition("\n")[0]))


def _is_todo(fields: Fields, words: frozenset[str]) -> bool:
    if words & {"todo", "todos"} or any(isinstance(fields.get(key), list) for key in words & {"plan", "tasks"}):
        return True
    return "tasklist" in fields or ("task" in words and bool(words & {"create", "update", "list", "tracker"}))


def _browsing_kind(words: frozenset[str], path: str | None, query: str | None) -> Kind | None:
    """Listings and searches of files, as against those of flights or tickets."""
    of_files = path or words & tools.OF_FILES_WORDS
    if of_files and words & tools.SEARCH_WORDS and query:
        return "search"
    return (
        "list"
        if of_files and words & (tools.LIST_WORDS | tools.READ_WORDS) and (path or words & tools.LIST_WORDS)
        else None
    )


def _is_folder_view(body: str) -> bool:
    return "files and directories" in body[:60]


def _only_file(fields: Fields) -> str | None:
    """Some tools take a list of files. What they return for several cannot be tied to each for certain."""
    files = fields.get("files")
    is_one = isinstance(files, list) and len(files) == 1 and isinstance(files[0], dict)
    return text_at(fields_of(fields["files"][0]), tools.PATH_KEYS) if is_one else None


def _open_file(body: str) -> str | None:
    """Some editors work on whichever file is open, and name it only in their answer."""
    header = wrappers.OPEN_FILE.search(body, 0, 600) if "[File: " in body[:600] else None
    return header[1] if header else None


def _first_line(fields: Fields) -> int:
    span = fields.get("viewrange")
    stated = (*(span[:1] if isinstance(span, list) else ()), *(fields.get(key) for key in tools.FIRST_LINE_KEYS))
    return next((line for line in stated if type(line) is int and line > 0), 1)


def _without_cd(script: str) -> str:
    folder, joined, rest = script.partition(" && ")
    return rest if joined and folder.startswith("cd ") and "\n" not in folder else script


def _brief(call: Call) -> str:
    arguments = [item for item in call.arguments.items() if item[0] != tools.PROGRESS_ARGUMENT][:6]
    simple = [(key, value) for key, value in arguments if isinstance(value, str | int | float)]
    return " ".join(f"{key}={value}"[:80].removeprefix("input=") for key, value in simple)


def _label(call: Call, subject: str) -> str:
    room = max(20, LABEL_CHARS - len(call.name) - 1)
    if len(subject) > room and " " not in subject:  # the end of a path says the most
        subject = "…" + subject[-room + 1 :]
    return one_line(f"{call.name} {subject}", LABEL_CHARS)
