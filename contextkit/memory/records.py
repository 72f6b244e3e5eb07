"""One memory, and its grammar.

    plain    = "- " body NEWLINE "  <!-- " header [" " note] " -->"
    compact  = "- " header " " body [NEWLINE "  <!-- " note " -->"]
    header   = "[" about "|" kind "|" tag ("," tag)* "|" confidence "|" date ["|stale"] "]"
    note     = a JSON object on one line

A body's later lines are indented by two spaces, and a line that could pass for a header or a comment gains a
backslash. Any other Markdown list item or paragraph reads as a plain record with default fields.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, cast, get_args
from urllib.parse import quote, unquote

from pydantic import BaseModel, ConfigDict, ValidationError

from contextkit.caching import cached_property
from contextkit.history.messages import ID_DIGITS, digest_of
from contextkit.memory.wording import claims
from contextkit.wire.tokens import printable

Kind = Literal["fact", "decision", "preference", "procedure", "pitfall", "link"]
KINDS: tuple[Kind, ...] = get_args(Kind)

LEGEND = "Legend: [about|kind|tags|confidence|date|stale] condensed text"
BULLET = re.compile(r"(?:[-*+]|[0-9]{1,9}[.)])[ \t\xa0]")

_HEADER = re.compile(
    rf"\[([^|\]\n]*+)\|({'|'.join(KINDS)})\|([^|\]\n]*+)\|(1|0|0\.[0-9]{{1,2}})\|([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})?"
    r"(\|stale)?\]"
)
_LOOKALIKE = re.compile(rf"\\*+(?:<!--|{_HEADER.pattern})")
_RESERVED = re.compile(r"[%|\],<>\n]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class RecordNote(BaseModel):
    """Bookkeeping that is stored with a record and never sent to a model."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    original: str = ""
    """The id of the text that a compact body was condensed from."""
    source: str = ""
    cites: dict[str, str] = {}
    """The hash that each cited file had when the memory was written."""
    replaced_by: str = ""
    promoted_to: str = ""


@dataclass(frozen=True)
class Record:
    text: str
    """The original wording."""
    condensed: str | None = None
    """The compact form's body, where that form is the smaller."""
    about: str = ""
    kind: Kind = "fact"
    tags: tuple[str, ...] = ()
    confidence: float = 1
    date: str = ""
    stale: bool = False
    note: RecordNote = field(default_factory=RecordNote)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.text)

    @property
    def id(self) -> str:
        return self.digest[:ID_DIGITS]

    @cached_property
    def claims(self) -> frozenset[tuple[str, ...]]:
        return frozenset(claims(self.text))

    @property
    def is_current(self) -> bool:
        return not self.note.replaced_by

    @property
    def header(self) -> str:
        tags = ",".join(map(_escape_field, self.tags))
        fields = (_escape_field(self.about), self.kind, tags, f"{round(self.confidence, 2):g}", self.date)
        return f"[{'|'.join(fields)}{'|stale' if self.stale else ''}]"


def tidy(text: str) -> str:
    """Text that editors, git and terminals all leave alone: no control characters or trailing space."""
    lines = re.split(r"\r\n?|\n", printable(text))
    return "\n".join(_CONTROL.sub(_visible, line).rstrip() for line in lines).strip()


def one_line(text: str) -> str:
    return " ".join(tidy(text).split())


def list_item(body: str, lead: str = "") -> str:
    first, *rest = (f"\\{line}" if _LOOKALIKE.match(line) else line for line in body.split("\n"))
    return "\n".join([f"- {lead}{first}", *(f"  {line}" if line else "" for line in rest)])


def format_record(record: Record) -> str:
    note = record.note.model_copy(update={"original": record.id if record.condensed else ""})
    fields = note.model_dump_json(exclude_defaults=True).replace(">", "\\u003e")
    comment = [] if fields == "{}" else [fields]
    if record.condensed:
        item = list_item(record.condensed, lead=f"{record.header} ")
    else:
        item, comment = list_item(record.text), [record.header, *comment]
    return f"{item}\n  <!-- {' '.join(comment)} -->" if comment else item


def parse_record(entry: str, originals: dict[str, str], heading: str = "") -> Record:
    """Never fails: whatever does not follow the grammar is part of the body."""
    bullet = BULLET.match(entry)
    if not bullet:
        return Record(tidy(entry), about=heading)
    first, *rest = entry[bullet.end() :].split("\n")
    rest = [line.removeprefix("  ") for line in rest]
    header, note = None, RecordNote()
    if rest and (comment := _parse_comment(rest[-1].rstrip())):
        header, note = comment
        rest.pop()
    if not header and (header := _HEADER.match(first)):
        first = first[header.end() :].removeprefix(" ")
    body = tidy("\n".join(line.removeprefix("\\") if _LOOKALIKE.match(line) else line for line in (first, *rest)))
    # An original is filed under its condensed body too, so a person's edit to that body wins over it.
    original = originals.get(original_key(note.original, body), "")
    condensed = body if note.original and digest_of(original)[:ID_DIGITS] == note.original else None
    if condensed:
        body, note = original, note.model_copy(update={"original": ""})
    if not header:
        return Record(body, condensed, about=heading, note=note)
    about, kind, tags, confidence, date, stale = header.groups("")
    tag_list = tuple(unquote(tag) for tag in tags.split(",") if tag)
    return Record(
        body, condensed, unquote(about), cast(Kind, kind), tag_list, float(confidence), date, bool(stale), note
    )


def original_key(id: str, condensed: str) -> str:
    return f"{id}/{digest_of(condensed)[:ID_DIGITS]}"


def _parse_comment(line: str) -> tuple[re.Match[str] | None, RecordNote] | None:
    if not (line.startswith("<!-- ") and line.endswith(" -->")):
        return None
    inner = line[len("<!-- ") : -len(" -->")]
    header = _HEADER.match(inner)
    fields = inner[header.end() :] if header else inner
    try:
        return header, RecordNote.model_validate_json(fields.strip() or "{}")
    except ValidationError:
        return None


def _visible(control: re.Match[str]) -> str:
    return " " if control[0].isspace() else f"\\x{ord(control[0]):02x}"


def _escape_field(text: str) -> str:
    return _RESERVED.sub(lambda found: quote(found[0], safe=""), text)
