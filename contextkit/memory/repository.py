"""Tier 3, the project's own documents, and the project files that memories cite. Everything is read fresh."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from blake3 import blake3

from contextkit.caching import cached_property
from contextkit.errors import ContextkitError, InputError
from contextkit.history.messages import ID_DIGITS
from contextkit.memory.records import Record, tidy
from contextkit.memory.shelf import read_text
from contextkit.memory.wording import exact_strings
from contextkit.policy import Policy, inside
from contextkit.store.files import reporting

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

DOCUMENT_SUFFIXES = (".md", ".markdown", ".rst", ".txt", ".adoc")
MAX_DOCUMENTS = 500
MAX_DOCUMENT_BYTES = 1_000_000
MAX_CITED_BYTES = 20_000_000

_SECTION = re.compile(r"^(?=#{1,6} )", re.MULTILINE)
_LINE_NUMBER = re.compile(r"(?::[0-9]+){1,2}$|::.*")


@dataclass(frozen=True)
class DocPassage:
    path: str
    line: int
    text: str


class Repository:
    def __init__(self, policy: Policy, root: Path) -> None:
        self._policy = policy
        self.root = root.resolve()

    def passages(self) -> Iterator[DocPassage]:
        for path in islice(dict.fromkeys(self._documents()), MAX_DOCUMENTS):
            line = 1
            for section in _SECTION.split(self.read(path) or ""):
                if section.strip():
                    yield DocPassage(path, line, tidy(section))
                line += section.count("\n")

    def read(self, path: str) -> str | None:
        """None for anything but a readable document of the project: one bad file must not stop a search."""
        with suppress(ContextkitError):
            file = inside(self.root, path)
            # These two folders hold every namespace's data, so they are never read as documents.
            own = (
                self._policy.inside(self.root, each)
                for each in (self._policy.memory.folder, self._policy.offload.store)
            )
            if file.suffix.lower() in DOCUMENT_SUFFIXES and not any(map(file.is_relative_to, own)):
                return read_text(file, MAX_DOCUMENT_BYTES)
        return None

    def has(self, path: str) -> bool:
        return self._file(path) is not None

    def citations(self, text: str, paths: Iterable[str]) -> dict[str, str]:
        """The files that are named outright, which must exist, and those that the text happens to mention."""
        files = [self._file(word) for word in sorted(exact_strings(text)) if "." in word or "/" in word]
        for path in paths:
            if not self.has(path):
                raise InputError(f"{path!r} cannot be cited: it is not a file of the project, or is over 20 MB.")
            files.append(self._file(path))
        return {file.relative_to(self.root).as_posix(): _fingerprint(file) for file in files if file}

    def changed(self, record: Record) -> list[str]:
        now = self.citations("", filter(self.has, record.note.cites))
        return [path for path, fingerprint in record.note.cites.items() if now.get(path) != fingerprint]

    def write_decision(self, title: str, text: str) -> str:
        """Number the record after those in the folder, and return its path."""
        relative = self._policy.memory.decisions.rstrip("/")
        folder = self._policy.inside(self.root, relative)
        slug = "-".join(re.findall(r"\w+", title.lower())[:8])[:60] or "decision"
        with reporting("write a decision record in", folder):
            folder.mkdir(parents=True, exist_ok=True)
            numbers = (int(path.name[:4]) for path in folder.glob("[0-9][0-9][0-9][0-9]-*"))
            name = f"{max(numbers, default=0) + 1:04}-{slug}.md"
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
        return f"{relative}/{name}"

    @cached_property
    def _ignored(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines([".*", *self._policy.prevention.ignore_files])

    def _documents(self) -> Iterator[str]:
        names = (self._policy.memory.decisions, *self._policy.memory.docs)
        for name in (name for name in names if os.path.exists(self.root / name)):
            with suppress(ContextkitError, OSError):
                place = inside(self.root, name)
                paths = [place] if place.is_file() else []
                for folder, inner, files in os.walk(place):
                    inner[:] = sorted(each for each in inner if not self._ignored.match_file(f"{each}/"))
                    paths += (Path(folder, file) for file in sorted(files))
                yield from (p.relative_to(self.root).as_posix() for p in paths if p.suffix.lower() in DOCUMENT_SUFFIXES)

    def _file(self, path: str) -> Path | None:
        with suppress(ContextkitError, OSError):
            file = inside(self.root, _LINE_NUMBER.sub("", path[:1000]))
            return file if file.is_file() and file.stat().st_size <= MAX_CITED_BYTES else None
        return None


def _fingerprint(file: Path) -> str:
    with reporting("read", file):  # line endings differ between checkouts of the same commit
        return blake3(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:ID_DIGITS]
