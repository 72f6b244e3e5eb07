"""Tiers 1 and 2 as they stand at one moment, and edits to them."""

import re
from dataclasses import dataclass, field, replace

from contextkit.caching import cached_property
from contextkit.errors import UnknownIdError
from contextkit.memory.markdown import MarkdownEntry, entries_of, join_entries, read_records, split_front_matter
from contextkit.memory.notefile import NoteFile, originals_name
from contextkit.memory.records import BULLET, Record, RecordNote, format_record, list_item
from contextkit.memory.shelf import Files
from contextkit.memory.versions import check_markdown
from contextkit.memory.wording import claims

TIER1 = "MEMORY.md"
NOTES = "notes.md"

_ID = re.compile(r"[0-9a-f]{10,64}")
_BLOCK = re.compile(r"```|~~~|<!--|\n===")  # what would read differently once cut in two


@dataclass(frozen=True)
class Filed:
    """A record at its place."""

    record: Record = field(compare=False)
    file: str
    tier: int
    entry: MarkdownEntry


class Contents:
    def __init__(self, files: Files, tier1_max_lines: int) -> None:
        self.files = files
        self._max_lines = tier1_max_lines
        self._front_matter, standing = split_front_matter(files.get(TIER1, ""))
        check_markdown(TIER1, standing)
        self.tier1, self.overflow = _split_at(entries_of(standing), tier1_max_lines)
        self._edited: set[str] = set()

    @cached_property
    def notes(self) -> dict[str, NoteFile]:
        return {name: NoteFile(name, self.files) for name in self.files if name.endswith(".md") and name != TIER1}

    def memories(self) -> list[Filed]:
        """Overflow counts as tier 2 from the moment it is read, and moves there with the next write."""
        places = [(TIER1, 1, self.tier1), (TIER1, 2, self.overflow)]
        places += [(name, 2, file.entries) for name, file in self.notes.items()]
        return [Filed(e.record, name, tier, e) for name, tier, entries in places for e in entries if e.record]

    def with_id(self, id: str) -> list[Filed]:
        id = id.strip().lower()
        return [filed for filed in self.memories() if filed.record.digest.startswith(id)] if _ID.fullmatch(id) else []

    def resolve(self, reference: str) -> Filed:
        """The memory with this id, or with this wording."""
        said = claims(reference)
        found = self.with_id(reference) or [filed for filed in self.memories() if claims(filed.record.text) == said]
        if not found:
            raise UnknownIdError(f"No memory has the id or wording {reference[:80]!r}. A search gives the ids.")
        if len({filed.record.digest for filed in found}) > 1:
            raise UnknownIdError(f"{reference[:80]!r} fits more than one memory. Give a whole id.")
        return found[0]

    def successors(self, filed: Filed) -> list[Filed]:
        """This memory, then each correction of the one before."""
        chain = [filed]
        while found := self.with_id(chain[-1].record.note.replaced_by):
            if found[0] in chain:  # only an edit by hand makes a circle
                break
            chain.append(found[0])
        return chain

    def add(self, record: Record, tier: int = 2) -> Filed:
        """Into tier 2 instead, if tier 1 has no room."""
        entry = MarkdownEntry(_tier1_item(record), record=record)
        if tier == 1 and _lines([*self.tier1, entry]) <= self._max_lines:
            self.tier1.append(entry)
            self._edited.add(TIER1)
            return Filed(record, TIER1, 1, entry)
        entry.raw = format_record(record)
        self._append(entry)
        return Filed(record, NOTES, 2, entry)

    def update(self, filed: Filed, record: Record) -> None:
        if filed.file == TIER1 and (not record.is_current or record.note.promoted_to):
            self.remove(filed)
            self.add(record)
        elif record != filed.entry.record:
            filed.entry.raw = _tier1_item(record) if filed.file == TIER1 else format_record(record)
            filed.entry.record = record
            self._edited.add(filed.file)

    def remove(self, filed: Filed) -> None:
        if filed.file == TIER1:
            self.tier1 = [entry for entry in self.tier1 if entry is not filed.entry]
            self.overflow = [entry for entry in self.overflow if entry is not filed.entry]
        else:
            self.notes[filed.file].remove(filed.entry)
        self._edited.add(filed.file)

    def is_edited(self, filed: Filed) -> bool:
        return filed.file in self.notes and self.notes[filed.file].is_edited(filed.entry)

    def problems(self) -> list[str]:
        """Each place where a tier 2 file departs from its seals."""
        lost = (f"{name}: the file is missing, but its originals remain" for name in self._lost_files())
        return [*(problem for file in self.notes.values() for problem in file.problems()), *lost]

    def accept(self) -> list[str]:
        """Seal every tier 2 file as it stands, but for exact repeats, which a merge leaves. Returns what was wrong."""
        problems = self.problems()
        kept: dict[tuple[str, str, str], Filed] = {}
        for filed in sorted(self.memories(), key=lambda filed: filed.record.is_current):  # a correction wins
            if kept.setdefault((filed.file, filed.record.about, filed.record.digest), filed) != filed:
                self.remove(filed)
        for name, file in self.notes.items():
            if any(file.problems()):
                file.accept()
                self._edited.add(name)
        for name in self._lost_files():
            del self.files[originals_name(name)]
        return problems

    def save(self) -> None:
        for entry in self.overflow:
            self._append(MarkdownEntry(format_record(entry.record), record=entry.record) if entry.record else entry)
            self._edited.add(TIER1)
        self.overflow = []
        for name in self._edited:
            if name == TIER1:
                self.files[name] = self._front_matter + join_entries(self.tier1)
            else:
                self.notes[name].write_to(self.files)

    def _lost_files(self) -> list[str]:
        suffix = originals_name("")
        owners = (f"{name.removesuffix(suffix)}.md" for name in self.files if name.endswith(suffix))
        return [name for name in owners if name not in self.files]

    def _append(self, entry: MarkdownEntry) -> None:
        if NOTES not in self.notes:
            self.notes[NOTES] = NoteFile(NOTES, self.files)
        self.notes[NOTES].append(entry)
        self._edited.add(NOTES)


def _tier1_item(record: Record) -> str:
    """Every line counts here, so a bare fact goes without its header."""
    is_bare = record.note == RecordNote() and not (record.tags or record.stale)
    return list_item(record.text) if is_bare else format_record(replace(record, condensed=None))


def _lines(entries: list[MarkdownEntry]) -> int:
    return sum(bool(line.strip()) for entry in entries for line in entry.raw.split("\n"))


def _split_at(entries: list[MarkdownEntry], max_lines: int) -> tuple[list[MarkdownEntry], list[MarkdownEntry]]:
    """Entries stay whole, but for a paragraph that is longer than the limit by itself: that is a list of lines."""
    room = max_lines
    for at, entry in enumerate(entries):
        size = _lines([entry])
        if size > room:
            if room and size > max_lines and not (BULLET.match(entry.raw) or _BLOCK.search(entry.raw)):
                lines = entry.raw.split("\n")
                head, tail = MarkdownEntry("\n".join(lines[:room])), MarkdownEntry("\n".join(lines[room:]).strip())
                read_records([head, tail], {})
                return [*entries[:at], head], [tail, *entries[at + 1 :]]
            return entries[:at], entries[at:]
        room -= size
    return entries, []
