"""Writing to one namespace's memory: add, correct, forget, promote, seal."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from textwrap import shorten
from typing import Literal, TypeVar

from pydantic import ConfigDict, with_config

from contextkit.errors import InputError
from contextkit.history.messages import Count
from contextkit.memory.condense import smaller_form
from contextkit.memory.contents import Contents, Filed
from contextkit.memory.duplicates import corrects, echoes
from contextkit.memory.graph import link_text
from contextkit.memory.quoting import without_quotes
from contextkit.memory.records import Kind, Record, RecordNote, one_line, tidy
from contextkit.memory.repository import Repository
from contextkit.memory.retirement import archives, pack
from contextkit.memory.shelf import Files, Shelf
from contextkit.memory.wording import sentences
from contextkit.policy import Policy
from contextkit.redaction import redactor
from contextkit.store import Store
from contextkit.templating import Templates

T = TypeVar("T")

MAX_TEXT_CHARS = 20_000
MAX_LABEL_CHARS = 200
MAX_LABELS = 20


def today() -> date:
    return datetime.now(UTC).date()


@with_config(ConfigDict(coerce_numbers_to_str=True))
@dataclass(frozen=True)
class NewMemory:
    """What a person or an agent asks to have remembered."""

    text: str = ""
    about: str = ""
    kind: Kind = "fact"
    tags: tuple[str, ...] = ()
    confidence: float = 1
    cites: tuple[str, ...] = ()
    source: str = ""
    link: tuple[str, ...] = ()
    replaces: str = ""


@dataclass(frozen=True)
class Filing:
    status: Literal["added", "known", "outdated"]
    filed: Filed
    """The new memory, or the one that made it needless."""
    replaced: tuple[Record, ...] = ()
    is_relabelled: bool = False
    """A known memory gained labels from the new one."""


class Notebook:
    def __init__(
        self, policy: Policy, shelf: Shelf, repository: Repository | None, count: Count, store: Store | None = None
    ) -> None:
        """`store` has the key by which redacted values are told apart."""
        self.policy = policy
        self.shelf = shelf
        self.repository = repository
        self.count = count
        self._redact = redactor(policy, store)
        self._contents = self._parse({})

    def redact(self, text: str) -> str:
        return self._redact(text) if self._redact else text

    def read(self) -> Contents:
        """Fresh from the shelf, but the same object for as long as the files are the same. Not for editing."""
        files = self.shelf.read()
        if files != self._contents.files:
            self._contents = self._parse(files)
        return self._contents

    def edit(self, change: Callable[[Contents], T]) -> T:
        def apply(files: Files) -> T:
            result = change(contents := self._parse(files))
            contents.save()
            return result

        return self.shelf.update(apply)

    def add(
        self,
        draft: NewMemory,
        *,
        tier: int = 2,
        rewrite: Callable[[str], str] | None = None,
        recalled: Collection[str] = (),
        by_agent: bool = False,
    ) -> Filing:
        """`recalled` holds the ids that the writer was shown. An agent cannot change tier 1, which a person owns."""
        record = self._record(draft)
        if tier == 2:
            is_worth_a_model = rewrite and (draft.replaces or not _known(self.read(), record, recalled))
            record = smaller_form(record, self.count, rewrite if is_worth_a_model else None)
        return self.edit(lambda contents: _add(contents, record, draft.replaces, tier, recalled, by_agent))

    def forget(self, reference: str) -> Record:
        """What it had replaced stays history: forgetting a correction does not make the old fact true again."""

        def change(contents: Contents) -> Record:
            record = contents.resolve(reference).record
            successor = record.note.replaced_by or "forgotten"
            _remove(contents, record, successor)
            for name, files in archives(contents.files).items():
                _remove(retired := self._parse(files), record, successor)
                retired.save()
                contents.files[name] = pack(files)
            return record

        return self.edit(change)

    def promote(self, reference: str, title: str = "") -> str:
        """Write a decision record and give its path. From then on that file is read in the memory's place."""
        assert self.repository
        record = self.read().resolve(reference).record
        if not record.is_current:
            raise InputError(f"{record.id} has been replaced, so it is no decision to record.")
        if record.note.promoted_to:
            raise InputError(f"{record.id} is already promoted, to {record.note.promoted_to}.")
        title = self.redact(one_line(title) or shorten(sentences(record.text)[0].rstrip("."), 80, placeholder=" ..."))
        text = self.redact(self.templates().render("decision", title=title, record=record))
        path = self.repository.write_decision(title, f"{text}\n")
        self.edit(lambda contents: contents.update(contents.resolve(record.id), noted(record, promoted_to=path)))
        return path

    def templates(self) -> Templates:
        folder = self.policy.templates
        return Templates(self.policy.inside(self.repository.root, folder) if folder and self.repository else None)

    def doubts(self, record: Record) -> list[str]:
        """Why a memory may no longer be true."""
        changed = self.repository.changed(record) if self.repository else []
        return [*(["marked stale"] if record.stale else []), *(f"{path} has changed since" for path in changed)]

    def _record(self, draft: NewMemory) -> Record:
        labels = (draft.about, draft.source, *draft.tags, *draft.link)
        if len(draft.text) > MAX_TEXT_CHARS:
            raise InputError(f"A memory is at most {MAX_TEXT_CHARS:,} characters. Put that in a document and cite it.")
        if max(len(draft.tags), len(draft.cites)) > MAX_LABELS or max(map(len, labels)) > MAX_LABEL_CHARS:
            raise InputError(f"Give at most {MAX_LABELS} tags or files, and {MAX_LABEL_CHARS} characters for a label.")
        if not 0 <= draft.confidence <= 1:
            raise InputError("Confidence is a number from 0 to 1.")
        if draft.link and draft.text:
            raise InputError("Give a text or a link, not both.")
        rules = self.policy.external_stores.knowledge_graph
        text = link_text(draft.link, draft.source, rules, self.repository) if draft.link else draft.text
        if not tidy(text):
            raise InputError("There is nothing to remember: the text is empty.")
        if not (text := tidy(self.redact(without_quotes(text)))):
            raise InputError("That is recalled text, which is never stored again.")
        about, source, *tags = (one_line(self.redact(label)) for label in (draft.about, draft.source, *draft.tags))
        cites = self.repository.citations(text, draft.cites) if self.repository else {}
        cites = {path: state for path, state in cites.items() if self.redact(path) == path}
        kind = "fact" if draft.kind == "link" else draft.kind  # only `link` makes one, so the policy's rules apply
        return Record(
            text,
            about=about,
            kind="link" if draft.link else kind,
            tags=tuple(dict.fromkeys(filter(None, tags))),
            confidence=abs(round(draft.confidence, 2)),
            date=today().isoformat(),
            note=RecordNote(source=source, cites=cites),
        )

    def _parse(self, files: Files) -> Contents:
        return Contents(files, self.policy.memory.tier1_max_lines)


def without_memories(files: Files, ids: Collection[str], policy: Policy) -> None:
    """Forget these wherever they are, in use or retired."""
    contents = Contents(files, policy.memory.tier1_max_lines)
    if found := [filed.record for id in ids for filed in contents.with_id(id)]:
        for record in found:
            _remove(contents, record, record.note.replaced_by or "forgotten")
        contents.save()
    for name, retired in archives(files).items():
        without_memories(retired, ids, policy)
        files[name] = pack(retired)


def noted(record: Record, **changes: object) -> Record:
    return replace(record, note=record.note.model_copy(update=changes))


def _remove(contents: Contents, record: Record, successor: str) -> None:
    """What it had replaced is now replaced by `successor`."""
    for filed in contents.memories():
        if filed.record.digest == record.digest:
            contents.remove(filed)
        elif filed.record.note.replaced_by == record.id:
            contents.update(filed, noted(filed.record, replaced_by=successor))


def _add(
    contents: Contents, record: Record, replaces: str, tier: int, recalled: Collection[str], by_agent: bool
) -> Filing:
    memories = contents.memories()
    if replaces or tier == 1:
        twin = next((filed for filed in memories if filed.record.claims == record.claims), None)
    else:
        twin = _known(contents, record, recalled)
    if replaces:
        olds = [old for old in contents.successors(contents.resolve(replaces))[-1:] if old != twin]
    elif twin and not twin.record.is_current:
        return Filing("outdated", contents.successors(twin)[-1])
    else:
        olds = [] if twin else [old for old in memories if old.record.is_current and corrects(record, old.record)]
    if by_agent and any(old.tier == 1 for old in olds):
        raise InputError("That contradicts a standing note, which only a person can change. Tell the user.")

    tier = min([tier, *(old.tier for old in olds)])
    kept = _merged(twin.record, record) if twin and twin.record.is_current else record
    for old in olds:
        contents.update(old, noted(old.record, replaced_by=kept.id))
    replaced = tuple(old.record for old in olds)
    if twin and twin.record.is_current and twin.tier <= tier:
        if may_change := not (by_agent and twin.tier == 1):
            contents.update(twin, kept)
        return Filing("known", twin, replaced, may_change and kept != twin.record)
    if twin:  # it comes back from history, or rises to tier 1
        _remove(contents, twin.record, successor=kept.id)
    return Filing("added", contents.add(kept, tier), replaced)


def _known(contents: Contents, record: Record, recalled: Collection[str]) -> Filed | None:
    """The memory that already says all of this. Part of a replaced memory may still be true, so that is news."""
    memories = sorted(contents.memories(), key=lambda filed: not filed.record.is_current)
    for filed in memories:
        if record.claims <= filed.record.claims and (filed.record.is_current or record.claims == filed.record.claims):
            return filed
    shown = [f for f in memories if f.record.id in recalled and (f.record.is_current or len(f.record.claims) == 1)]
    if shown and record.claims <= {claim for filed in shown for claim in filed.record.claims}:
        return next(filed for filed in shown if record.claims & filed.record.claims)
    return next((f for f in shown if echoes(record.text, f.record) and not corrects(record, f.record)), None)


def _merged(old: Record, new: Record) -> Record:
    """Saying a thing again is no evidence for it, so the date, confidence and file hashes stay as they were."""
    about = ", ".join(dict.fromkeys(filter(None, (*old.about.split(", "), new.about))))
    tags = tuple(dict.fromkeys((*old.tags, *new.tags)))[:MAX_LABELS]
    merged = replace(old, about=about[:MAX_LABEL_CHARS], tags=tags)
    return noted(merged, cites=new.note.cites | old.note.cites, source=old.note.source or new.note.source)
