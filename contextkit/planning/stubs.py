"""The text that stands in for what left the view.

A stub is written once, for the question of that moment, and never changes. contextkit knows its own stubs from its
records and never from their wording: a result that imitates one is a result like any other.
"""

import re
from collections.abc import Sequence

from contextkit.folding.ranking import PASSAGE_CHARS, RankedPassage
from contextkit.folding.relevance import NO_FOCUS, Focus
from contextkit.history.actions.output import one_line
from contextkit.history.hosts.tools import INSTRUCTION_FILES
from contextkit.history.kept_fields import field_lines
from contextkit.history.messages import ID_DIGITS, Block, Media
from contextkit.history.steps import ToolUse
from contextkit.planning.previews import Preview, preview_of
from contextkit.policy.window import Offload
from contextkit.wire.tokens import printable

ROW_CHARS = 140
MIN_ROW_TOKENS = 8
FIRST_ROW_TOKENS = 50
OTHER_ROWS_TOKENS = 40
SUMMARY_CHARS = 120
LEFT_OUT_TOKENS = 20

_ID = re.compile(r"[0-9a-f]{10,64}")
_TAG_OPENING = re.compile(r"<(?=/|offloaded)", re.IGNORECASE)
_DEEP_FOLDERS = re.compile(r"(?<![\w/:.])/(?:[\w.@-]{1,80}/){3,}(?=[\w.@-]{1,80}/)")
_CUT_WORD = re.compile(r" \S*…$")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_MARKER = re.compile(
    r"""<offloaded\ id=\\{0,3}"[0-9a-f]{10}
      | \[contextkit:\ .{0,400}?(?:\bid\W{1,5}[0-9a-f]{10}|not\ (?:be\ )?stored)""",
    re.VERBOSE,
)


def stub(
    use: ToolUse,
    block: Block,
    offload: Offload,
    focus: Focus = NO_FOCUS,
    *,
    tool_name: str = "recall",
    max_tokens: int = 200,
    extra_tokens: int = 0,
    folder: str | None = None,
) -> str:
    """Describe a result well enough for the model to decide whether to recall it.

    `folder` is where the block's file is, if it has one. The preview shrinks to fit `max_tokens`; the citation stays.
    Only the fields that a rule names, and lines that tell of a failure or bear on the question, may use `extra_tokens`.
    """
    if original := _recalled_id(use, offload):
        return (
            f'<offloaded id="{original}">\nA stored text was read here. '
            f'The original is intact: {tool_name}(id="{original}") reads it again.\n</offloaded>'
        )
    preview = preview_of(use, block.text, focus)
    facts = _facts(use, block, offload, preview, folder)
    rows: dict[tuple[int, int], str] = {}

    def render() -> str:
        notice = (
            f"{_hidden(preview.span, bool(rows))} The original is intact: "
            f'{tool_name}(id="{block.id}") reads it; add pattern to search it.'
        )
        quoted = (rows[place] for place in sorted(rows))
        return "\n".join((f'<offloaded id="{block.id}">', *facts, *quoted, notice, "</offloaded>"))

    if names := offload.for_tool(use.call.name).keep_fields:
        fields = _fitting(field_lines(block.text, names), block, max_tokens + extra_tokens - block.count(render()))
        if fields:  # they say more of the result than its first and last lines would
            facts += fields
            return render()

    room = max_tokens - block.count(render())
    if room + extra_tokens < FIRST_ROW_TOKENS:  # the call is in view just above, and the error line is not
        facts[0] = f"Result of {_CUT_WORD.sub(' …', _inert(use.action.label, ROW_CHARS // 4))}"
        room = max_tokens - block.count(render())

    def add(candidates: Sequence[RankedPassage], room: int, max_chars: int) -> int:
        """How many tokens they took."""
        spent = 0
        for passage in candidates:
            if room - spent < MIN_ROW_TOKENS:
                break
            row = f"{passage.line}| " * preview.numbered + _inert(_trimmed(passage.text), max_chars)
            if passage[:2] not in rows and (cost := block.count(row) + 1) <= room - spent:
                rows[passage[:2]] = row
                spent += cost
        return spent

    kept_for_the_rest = min(OTHER_ROWS_TOKENS, room // 3) if room > FIRST_ROW_TOKENS and not extra_tokens else 0
    telling = add(preview.telling, room + extra_tokens - kept_for_the_rest, PASSAGE_CHARS)
    add(preview.rows, room - max(telling - extra_tokens, 0), ROW_CHARS)
    max_tokens += extra_tokens
    while block.count(text := render()) > max_tokens and (rows or facts):
        if rows:
            rows.popitem()
        else:
            facts.pop()
    return text


def media_stub(media: Media, *, tool_name: str = "recall") -> str:
    return (
        f"[contextkit: {_inert(media.media_type, 40)} of {len(media.data):,} bytes moved to the store. "
        f'It is intact: {tool_name}(id="{media.id}") shows it.]'
    )


def holds_stub(text: str) -> bool:
    """Whether a text that the model wrote, such as a file's new body, has a copied placeholder in it."""
    return bool(_MARKER.search(text))


def _recalled_id(use: ToolUse, offload: Offload) -> str | None:
    """The id of the stored text that this call read, by the tool or from the store's folder."""
    action = use.action
    if action.failed:
        return None
    if action.kind == "recall":
        wanted = str(use.call.arguments.get("id") or "").strip().lower()
        return wanted if _ID.fullmatch(wanted) else None
    if action.kind == "read" and len(action.paths) == 1 and offload.store.strip("./") in action.paths[0]:
        name = action.paths[0].rpartition("/")[2].removesuffix(".txt")
        return name[:ID_DIGITS] if _ID.fullmatch(name) else None
    return None


def _facts(use: ToolUse, block: Block, offload: Offload, preview: Preview, folder: str | None) -> list[str]:
    """The stub's opening lines, in the order in which they are worth their room."""
    action, includes = use.action, offload.stub_includes
    status = []
    if "exit_code" in includes and action.exit_code is not None:
        status.append(f"exit code {action.exit_code}")
    if "size" in includes:
        status.append(f"{len(preview.span):,} line{'s' * (len(preview.span) != 1)}, {block.tokens:,} tokens")
    if "one_line_summary" in includes:
        status.append(_inert(preview.summary, SUMMARY_CHARS))
    facts = [f"Result of {_inert(action.label, ROW_CHARS)}", "; ".join(status)]
    if "[REDACTED" in block.text:
        facts.append("Secrets in it were redacted, and cannot be recalled.")
    if _is_instructions(use):
        facts.append("These instructions are no longer loaded: read them again before relying on them.")
    if "path" in includes and folder:
        facts.append(f"Saved at {folder.rstrip('/')}/{block.digest}.txt")
    return [fact for fact in facts if fact]


def _fitting(lines: Sequence[str], block: Block, room: int) -> list[str]:
    """A value is shown exactly or not at all, so `<` is escaped as JSON would have it."""
    kept, room = [], room - LEFT_OUT_TOKENS
    for line in lines:
        if room < MIN_ROW_TOKENS:
            break
        quoted = _TAG_OPENING.sub(r"\\u003c", printable(line))
        if (cost := block.count(quoted) + 1) <= room:
            kept.append(quoted)
            room -= cost
    left_out = len(lines) - len(kept)
    return [*kept, f"Values of these fields that did not fit: {left_out:,}."] if left_out else kept


def _is_instructions(use: ToolUse) -> bool:
    return "skill" in use.call.name.lower() or any(path.endswith(INSTRUCTION_FILES) for path in use.action.paths)


def _hidden(span: range, some_shown: bool) -> str:
    if len(span) == 1:
        return "The rest of the line is hidden." if some_shown else "The text is hidden."
    return f"Lines {span[0]}-{span[-1]} are hidden{' but for these' * some_shown}."


def _trimmed(line: str) -> str:
    """Long folders and banners would take the room of the message."""
    return _DEEP_FOLDERS.sub("…/", line[: 4 * ROW_CHARS]).strip("= ")


def _inert(text: str, max_chars: int) -> str:
    """One line of a tool's text that can neither close a wrapper nor open one."""
    line = _CONTROL.sub("\ufffd", printable(one_line(text, max_chars)))
    return _TAG_OPENING.sub("&lt;", line) if "<" in line else line
