"""What code can know of where things stand. It is read from the log each time, so none of it can go stale."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from contextkit.caching import cached_property
from contextkit.history.actions import same_file
from contextkit.history.excerpts import clipped
from contextkit.history.hosts import tools, wrappers
from contextkit.history.memo import Memo
from contextkit.history.messages import RETRACTED, Block, fields_of, text_at
from contextkit.history.steps import Step, ToolUse, step_at
from contextkit.history.todos import Status as TodoStatus
from contextkit.history.todos import TodoUpdate, update_by, updated
from contextkit.history.voices import pieces_of
from contextkit.record.calls import call_of, is_look, process_of
from contextkit.summary.schema import Entry, Section

LABEL_CHARS = 110
TODO_CHARS = 400
PATH_CHARS = 300
IDS_PER_RESULT = 2
SCANNED_CHARS = 4_000
PROSE = (".md", ".rst")
TODO_SECTIONS: dict[TodoStatus, Section] = {"done": "done", "in_progress": "current", "pending": "not_started"}

_ID_FIELD = re.compile(r'"(\w{0,40}(?:_id|Id)|id)": ?(?:"[^"\n]{1,80}"|\d{1,20}\b)')


@dataclass(frozen=True, eq=False)
class Placed:
    """A call, and the history index of its step."""

    at: int
    use: ToolUse

    @property
    def output(self) -> Block:
        blocks = self.use.result.blocks if self.use.result else ()
        return max(blocks, key=lambda block: len(block.text), default=self.use.call.block)

    @cached_property
    def label(self) -> str:
        return call_of(self.use, LABEL_CHARS)


@dataclass(frozen=True)
class Uses:
    """The calls in `steps[start:stop]`."""

    steps: Sequence[Step]
    memo: Memo
    start: int
    stop: int | None = None

    def before(self, index: int) -> "Uses":
        return replace(self, stop=step_at(self.steps, index))

    def since(self, index: int) -> "Uses":
        return replace(self, start=max(self.start, step_at(self.steps, index)))

    @cached_property
    def all(self) -> list[Placed]:
        return self.memo.gathered(_placed).over(self.steps, self.start, self.stop)

    def where(self, test: Callable[..., object], *arguments: Hashable) -> list[Placed]:
        """`test` is given each call once in its life, so may depend on nothing but that and the arguments."""
        return self.memo.gathered(_Passing(test, arguments)).over(self.steps, self.start, self.stop)


@dataclass(frozen=True)
class _Passing:
    test: Callable[..., object]
    arguments: tuple[Hashable, ...]

    def __call__(self, step: Step) -> list[Placed]:
        return [placed for placed in _placed(step) if self.test(placed.use, *self.arguments)]


def last_uses(steps: Sequence[Step], horizon_steps: int, memo: Memo) -> Uses:
    return Uses(steps, memo, max(len(steps) - horizon_steps, 0))


def todos(steps: Sequence[Step], memo: Memo) -> list[Entry]:
    """The agent's list, whole. One that a tool printed is tool output, and stays out."""
    written = memo.gathered(_todo_updates).over(steps)
    del written[: next((at for at in reversed(range(len(written))) if written[at][1].stands_alone), 0)]
    return [
        Entry(section=section, text=clipped(item.text, TODO_CHARS), source="", at=written[-1][0], status="todo")
        for item in updated(update for _, update in written)
        if item.text and (section := TODO_SECTIONS.get(item.status))
    ]


def changes_files(use: ToolUse) -> bool:
    return bool(use.action.changes or use.action.removed or use.action.restored)


def files(uses: Uses) -> list[Entry]:
    """The net change to each file, the most recently changed last."""
    changed: dict[str, tuple[str, Placed]] = {}
    by_name: dict[str, list[str]] = {}

    def note(path: str, status: str, placed: Placed) -> None:
        spellings = by_name.setdefault(path.rpartition("/")[2], [])
        known = next((each for each in spellings if each in changed and same_file(each, path)), None)
        before = changed.pop(known)[0] if known else ""
        path = max(path, known or "", key=len)
        spellings += [path] * (path not in spellings)
        changed[path] = "written" if (before, status) == ("written", "edited") else status, placed

    for placed in uses.where(changes_files):
        action = placed.use.action
        for change in action.changes:
            written = change.old is None and change.new is not None
            note(change.path, "deleted" if change.removes else "written" if written else "edited", placed)
        for status, paths in (("deleted", action.removed), ("reverted", action.restored)):
            for path in paths:
                inside = [each for each in changed if _is_inside(each, path)]
                for each in inside or [path] * (path != "."):
                    note(each, status, placed)
    entry_of = uses.memo.of(_file_entry)
    return [entry_of(path, status, placed) for path, (status, placed) in changed.items()]


def _file_entry(path: str, status: str, placed: Placed) -> Entry:
    return Entry(section="file", text=path[:PATH_CHARS], source=placed.use.call.block.id, at=placed.at, status=status)


def unchecked_edits(uses: Uses) -> list[str]:
    """The files edited since anything was last run, apart from prose, which no run would check."""
    paths: list[str] = []
    removed: list[str] = []
    for action in (placed.use.action for placed in reversed(uses.all)):
        if action.exercises or action.kind == "commit":
            break
        removed += [*action.removed, *action.restored, *(change.path for change in action.changes if change.removes)]
        edited = (change.path for change in reversed(action.changes) if not change.path.endswith(PROSE))
        left = (path for path in edited if not any(_is_inside(path, folder) for folder in removed))
        paths += [path for path in left if not any(same_file(path, other) for other in (*paths, *removed))]
    return list(dict.fromkeys(paths))[::-1]


def jobs(steps: Sequence[Step]) -> list[Entry]:
    """Commands that had not ended when they were last heard of."""
    running: dict[str, Placed] = {}
    for step in steps:
        for placed in _placed(step):
            use, process = placed.use, process_of(placed.use) if running else None
            if use.action.running and not process and (started := launched_as(use)):
                running[started] = placed
            elif process and use.result and not use.action.running and _has_ended(use):
                running.pop(process, None)
        for piece in pieces_of(step) if running else ():
            running = {
                id: job for id, job in running.items() if id not in piece.text[:SCANNED_CHARS] or piece.voice == "user"
            }
    return [
        Entry(section="job", text=job.label, source=job.output.id, at=job.at, detail=id) for id, job in running.items()
    ]


def launched_as(use: ToolUse) -> str | None:
    found = wrappers.PROCESS_ID.search(use.result.text, 0, SCANNED_CHARS) if use.result else None
    return found[found.lastindex or 0] if found else None


def shell_folder(uses: Uses) -> str:
    """Where the last command to name a folder ran."""
    relative: list[str] = []
    for use in (placed.use for placed in reversed(uses.where(_names_a_folder))):
        stated = _stated_folder(use)
        folder = "" if "cd: " in use.output.body[:200] else use.action.folder
        if folder.startswith(("/", "~")) or stated:
            base = [folder] if folder.startswith(("/", "~")) else [stated, folder]
            return ", then ".join(filter(None, [*base, *relative[:1]]))[:PATH_CHARS]
        relative += [folder] * bool(folder)
    return "".join(relative[:1])[:PATH_CHARS]


def _names_a_folder(use: ToolUse) -> bool:
    return bool(use.action.command and (use.action.folder or _stated_folder(use)))


def _stated_folder(use: ToolUse) -> str:
    return text_at(fields_of(use.call.arguments), tools.WORKING_FOLDER_KEYS) or ""


def record_ids(uses: Sequence[Placed]) -> Iterator[Entry]:
    """The ids of records that tools returned. Each would cost a call to learn again."""
    for placed in uses:
        use = placed.use
        if use.action.kind == "other" and use.output.body.startswith("{") and not use.action.failed:
            first_by_key: dict[str, str] = {}  # a key's later values belong to nested records
            for field in _ID_FIELD.finditer(use.output.body, 0, SCANNED_CHARS):
                first_by_key.setdefault(field[1], field[0])
            new = [
                text for text in first_by_key.values() if text.partition(":")[2].strip(' "') not in use.call.raw.text
            ]
            for text in new[:IDS_PER_RESULT]:
                yield Entry(
                    section="exact_string", text=text, source=placed.output.id, at=placed.at, detail=placed.label
                )


def artifacts(uses: Uses, threshold_tokens: int, most: int) -> list[Entry]:
    """The newest large results, apart from the project's files, which can be read again."""
    large = (
        (placed, block)
        for placed in reversed(uses.where(_returned_much, threshold_tokens))
        for block in reversed(placed.use.result.blocks if placed.use.result else ())
        if block.tokens >= threshold_tokens
    )
    return [
        Entry(section="artifact", text=each.label, source=block.id, at=each.at)
        for each, block in list(islice(large, most))[::-1]
    ]


def _returned_much(use: ToolUse, threshold_tokens: int) -> bool:
    is_large = use.result is not None and use.result.tokens >= threshold_tokens
    return is_large and not is_look(use) and use.action.kind not in ("edit", "recall")


def _placed(step: Step) -> tuple[Placed, ...]:
    return step.derived(_unretracted)


def _unretracted(step: Step) -> tuple[Placed, ...]:
    return tuple(Placed(step.start, use) for use in step.uses if not (use.result and RETRACTED in use.result.text))


def _is_inside(path: str, folder: str) -> bool:
    return folder == "." or f"/{folder.strip('/')}/" in f"/{path}"


def _todo_updates(step: Step) -> list[tuple[int, TodoUpdate]]:
    uses = (placed.use for placed in _placed(step))
    updates = ((update_by(use), use.call.block.text) for use in uses)
    own = (update for update, sent in updates if update.items and all(item.text in sent for item in update.items))
    return [(step.start, update) for update in own]


def _has_ended(use: ToolUse) -> bool:
    """A poll that says nothing of the job's state is taken to have found it running."""
    said = use.result.text[:SCANNED_CHARS] if use.result else ""
    over = use.action.exit_code is not None or use.action.verdict or wrappers.JOB_ENDED.search(said)
    return bool(over or use.words & tools.STOP_WORDS)
