"""The agent's own to-do list, as its tools show it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from contextkit.history.hosts.tools import PROGRESS_ARGUMENT, TODO_TEXT_KEYS
from contextkit.history.messages import Fields, fields_of, text_at
from contextkit.history.steps import ToolUse

Status = Literal["pending", "in_progress", "done", "dropped"]

STATUSES: dict[str, Status] = {
    **dict.fromkeys(("completed", "complete", "done", "finished", "x"), "done"),
    **dict.fromkeys(("inprogress", "active", "doing", "started", "-"), "in_progress"),
    **dict.fromkeys(("cancelled", "canceled", "deleted", "skipped"), "dropped"),
}

_CHECKBOX = re.compile(r"^[ \t]{0,12}(?:[-*+] |\d{1,3}[.)] )?\[([ xX-])\] +(.+)", re.MULTILINE)
_LISTED = re.compile(r"^#(\w+)\.? \[(\w+)\] (.+)", re.MULTILINE)
_NEW_ID = re.compile(r"#(\w+)")


@dataclass(frozen=True)
class TodoItem:
    text: str
    """Empty when an update names the item by its id alone."""
    status: Status
    id: str = ""


class TodoUpdate(NamedTuple):
    items: tuple[TodoItem, ...]
    is_whole: bool

    @property
    def stands_alone(self) -> bool:
        """Nothing before it matters any more."""
        return self.is_whole and all(item.text for item in self.items)


def todo_items(use: ToolUse) -> tuple[TodoItem, ...]:
    """The items that one call wrote, updated or listed."""
    if use.action.kind != "todo" or use.action.failed:
        return _progress(use)
    fields = fields_of(use.call.arguments)
    answer = use.result.text if use.result else ""
    if (whole := _list_in(fields)) is not None:
        return whole
    if "status" in fields:
        return (_item(fields, ("subject", "title", "content")),)
    if (item := _item(fields)).text and not item.id:
        given = _NEW_ID.search(answer, 0, 100)
        return (replace(item, id=given[1] if given else ""),)
    return tuple(TodoItem(text, _status(status), key) for key, status, text in _LISTED.findall(answer))


def todo_list(uses: Iterable[ToolUse], earlier: Iterable[TodoItem] = ()) -> tuple[TodoItem, ...]:
    """The list as it stands after these calls."""
    return updated(map(update_by, uses), earlier)


def update_by(use: ToolUse) -> TodoUpdate:
    if progress := _progress(use):
        return TodoUpdate(progress, is_whole=True)
    written = todo_items(use)
    fields = fields_of(use.call.arguments) if written else {}
    return TodoUpdate(written, bool(written and _list_in(fields) and not fields.get("merge")))


def updated(updates: Iterable[TodoUpdate], earlier: Iterable[TodoItem] = ()) -> tuple[TodoItem, ...]:
    """A whole list replaces the one before; single items are merged in."""
    items = {item.id or item.text: item for item in earlier}
    for written, is_whole in updates:
        known, items = items, {} if is_whole else items
        for item in written:
            key = item.id or item.text
            items[key] = replace(item, text=known[key].text) if key in known and not item.text else item
    return tuple(items.values())


def checklist(markdown: str) -> tuple[TodoItem, ...]:
    return tuple(TodoItem(text.strip(), _status(mark)) for mark, text in _CHECKBOX.findall(markdown))


def _progress(use: ToolUse) -> tuple[TodoItem, ...]:
    markdown = use.call.arguments.get(PROGRESS_ARGUMENT)
    return checklist(markdown) if isinstance(markdown, str) else ()


def _list_in(fields: Fields) -> tuple[TodoItem, ...] | None:
    for value in fields.values():
        if isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value):
            return tuple(_item(fields_of(entry)) for entry in value)
    return checklist(text_at(fields, ("todos", "plan")) or "") or None


def _item(fields: Fields, text_keys: tuple[str, ...] = TODO_TEXT_KEYS) -> TodoItem:
    key = fields.get("id", fields.get("taskid", ""))
    return TodoItem(text_at(fields, text_keys) or "", _status(text_at(fields, ("status", "state")) or ""), str(key))


def _status(word: str) -> Status:
    return STATUSES.get(word.lower().replace("_", "").replace("n-p", "np").replace(" ", ""), "pending")
