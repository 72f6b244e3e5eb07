"""Which memories and documents answer a query, and which match a message clearly enough to come unasked."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from contextkit.caching import cached_property
from contextkit.memory.contents import Contents, Filed
from contextkit.memory.graph import ends
from contextkit.memory.notebook import Notebook
from contextkit.memory.quoting import Quote
from contextkit.memory.records import Kind, Record, one_line, tidy
from contextkit.memory.wording import exact_strings, sentences, terms
from contextkit.policy import Policy

if TYPE_CHECKING:
    from contextkit.memory.likeness import Likeness

ASKED_MEMORIES = 8
UNASKED_MEMORIES = 3
DOCUMENTS = 3
CANDIDATES = 100
CLEAR_SHARE = 0.5
MESSAGE_CHARS = 8_000
DISTINCTIVE_CHARS = 8
HISTORY_CHARS = 200
RESPELT_TERMS = 24
RESPELT_LIKENESS = 0.75
ASKED_LIKENESS, UNASKED_LIKENESS = 0.15, 0.4
"""How far above the usual memory's an embedding's cosine must be."""
MEANING = 2.0
DOUBT = 0.5
"""The share of its score that a memory loses at confidence 0."""


def ranked(texts: Sequence[str], query: str, k: int, policy: Policy) -> dict[int, float]:
    """The best texts' positions and scores. The index lasts for one search, so a forgotten text can linger in none."""
    from contextkit.retrieval.index import Index

    if not texts:
        return {}
    index = Index(vector_only=policy.external_stores.database.vector_only)
    places: dict[str, int] = {}
    for at, text in enumerate(texts):
        places.setdefault(index.add(text), at)
    return {places[hit.id]: hit.score for hit in index.search(query, k)}


def best_passages(texts: Sequence[str], query: str, policy: Policy) -> list[int]:
    """Documents are long and many, so a passage must hold most of the query."""
    wanted = terms(query)
    shares = {at: len(wanted & terms(text)) / len(wanted) for at, text in enumerate(texts)} if wanted else {}
    close = sorted((at for at in shares if shares[at] > CLEAR_SHARE), key=lambda at: -shares[at])[:CANDIDATES]
    return [close[at] for at in ranked([texts[at] for at in close], query, DOCUMENTS, policy)]


class Finder:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._contents: Contents | None = None
        self._terms: dict[Filed, frozenset[str]] = {}

    def asked(self, query: str, kind: Kind | None = None, least_confidence: float = 0) -> list[Quote]:
        contents, wanted = self._read(), terms(query := query[:MESSAGE_CHARS])
        wanted |= self._respelt(wanted)
        alike = self._alike(query, wait=True)
        allowed = [f for f in self._terms if kind in (None, f.record.kind) and f.record.confidence >= least_confidence]
        candidates = [f for f in allowed if wanted & self._terms[f] or alike.get(f, 0) >= ASKED_LIKENESS]
        found = self._rank(candidates, wanted, query, ASKED_MEMORIES, alike)
        linked = ends(found[0].record) if found else set()
        neighbours = [filed for filed in allowed if linked & ends(filed.record) and filed.record.is_current]
        documents = [] if kind else self._documents(query)
        return [*self._quotes(contents, [*found, *neighbours[:ASKED_MEMORIES]]), *documents]

    def unasked(self, message: str) -> list[Quote]:
        contents = self._read()
        if not self._terms:
            return []
        message = message[:MESSAGE_CHARS]
        said = [terms(sentence) for sentence in sentences(message)]
        wanted = frozenset().union(*said)
        least = 2 + int(math.log(len(said) or 1, 6))  # each sentence is another chance of a match by accident
        names = {string for string in exact_strings(message) if _is_distinctive(string)}
        clear = [
            filed
            for filed, has in self._terms.items()
            if wanted & has
            and (
                any(_is_clear(one, has, least) for one in said) or (names and names & exact_strings(filed.record.text))
            )
        ]
        alike = self._alike(message, wait=False)
        clear += [filed for filed in alike if alike[filed] >= UNASKED_LIKENESS and filed not in clear]
        found = self._rank(clear, wanted, message, UNASKED_MEMORIES, alike)
        newest = {filed: contents.successors(filed)[-1] for filed in found}
        # Tier 1 is in the prompt already, and history alone is not worth an interruption.
        return self._quotes(contents, (f for f in found if newest[f].tier == 2 and newest[f].record.is_current))

    def _read(self) -> Contents:
        contents = self._notebook.read()
        if contents is not self._contents:
            self._terms = {filed: terms(_searchable(filed.record)) for filed in contents.memories()}
            self._contents = contents
        return contents

    def _respelt(self, wanted: frozenset[str]) -> set[str]:
        """The memories' terms that an unknown one may be a slip for. They only widen the field; the index decides."""
        known = frozenset[str]().union(*self._terms.values())
        found: set[str] = set()
        for term in sorted(wanted - known)[:RESPELT_TERMS]:
            alike = [other for other in known if other[0] == term[0] or other[1:3] == term[1:3]]
            found.update(get_close_matches(term, alike, cutoff=RESPELT_LIKENESS))
        return found

    @cached_property
    def _likeness(self) -> "Likeness | None":
        if not (model := self._notebook.policy.recall.embeddings):
            return None
        from contextkit.memory.likeness import Likeness

        return Likeness(model)

    def _alike(self, query: str, *, wait: bool) -> dict[Filed, float]:
        if not (self._terms and self._likeness):
            return {}
        found = self._likeness.of(query, [filed.record.text for filed in self._terms], wait=wait)
        return {filed: found.get(filed.record.text, 0) for filed in self._terms}

    def _rank(
        self, candidates: list[Filed], wanted: frozenset[str], query: str, k: int, alike: Mapping[Filed, float]
    ) -> list[Filed]:
        close = sorted(candidates, key=lambda filed: -len(wanted & self._terms[filed]))[:CANDIDATES]
        by_words = ranked([_searchable(filed.record) for filed in close], query, CANDIDATES, self._notebook.policy)
        scores = {close[at]: score for at, score in by_words.items()}
        for filed in candidates:
            if alike.get(filed, 0) > 0:
                scores[filed] = scores.get(filed, 0) + MEANING * alike[filed]
        return sorted(scores, key=lambda filed: -scores[filed] * (1 - DOUBT * (1 - filed.record.confidence)))[:k]

    def _quotes(self, contents: Contents, found: Iterable[Filed]) -> list[Quote]:
        """A match on old wording leads to the current fact, with the old one under it as history."""
        history: dict[Filed, list[Record]] = {}
        for filed in found:
            newest = contents.successors(filed)[-1]
            history.setdefault(newest, []).extend([filed.record] if filed != newest else [])
        ordered = sorted(history, key=lambda filed: not filed.record.is_current)
        return [self._redacted(self._quote(contents, filed, history[filed][:2])) for filed in ordered]

    def _quote(self, contents: Contents, filed: Filed, history: list[Record]) -> Quote:
        record, repository = filed.record, self._notebook.repository
        ids = (record.id, *(old.id for old in history))
        earlier = "\n".join(f"[history {old.id}, no longer true] {_brief(old.text)}" for old in history)
        if not record.is_current:
            return Quote(f"memory {record.id}, history, no longer true", record.text, ids, history=earlier)
        path = record.note.promoted_to
        if repository and path and (document := repository.read(path)):
            return Quote(f"memory {record.id}, now {path}", tidy(document), ids, history=earlier)
        doubts = self._notebook.doubts(record)
        facts = [f"memory {record.id}", f"{self._notebook.shelf.place}{filed.file}"]
        if not record.condensed:
            facts += [
                record.kind if record.kind not in ("fact", "link") else "",
                record.date,
                f"about {record.about}" if record.about else "",
            ]
            facts += [f"confidence {record.confidence:g}" if record.confidence < 1 else ""]
        facts += [f"source {record.note.source}" if record.note.source else ""]
        facts += [f"STALE: {'; '.join(doubts)}" if doubts else ""]
        facts += ["EDITED by hand and not yet sealed" if contents.is_edited(filed) else ""]
        header = replace(record, stale=bool(doubts)).header if record.condensed else ""
        return Quote(", ".join(filter(None, facts)), record.condensed or record.text, ids, header, earlier)

    def _documents(self, query: str) -> list[Quote]:
        repository, policy = self._notebook.repository, self._notebook.policy
        if not repository or policy.memory.tier3 == "none":
            return []
        promoted = {filed.record.note.promoted_to for filed, has in self._terms.items() if has >= terms(query)}
        passages = [passage for passage in repository.passages() if passage.path not in promoted]
        best = (passages[at] for at in best_passages([passage.text for passage in passages], query, policy))
        return [self._redacted(Quote(f"document {passage.path}:{passage.line}", passage.text)) for passage in best]

    def _redacted(self, quote: Quote) -> Quote:
        """A person may have typed a secret into any of these files."""
        citation, text, header, history = map(
            self._notebook.redact, (quote.citation, quote.text, quote.header, quote.history)
        )
        return Quote(citation, text, quote.ids, header, history)


def _searchable(record: Record) -> str:
    kind = "" if record.kind in ("fact", "link") else record.kind
    return " ".join((kind, record.about, *record.tags, record.text)).strip()


def _is_clear(sentence: frozenset[str], memory: frozenset[str], least: int) -> bool:
    """Enough terms in common, and they are at least half of the sentence or of the memory."""
    shared = len(sentence & memory)
    return shared >= least and shared >= CLEAR_SHARE * min(len(sentence), len(memory))


def _is_distinctive(string: str) -> bool:
    return len(string) >= DISTINCTIVE_CHARS and any(character.isalpha() for character in string)


def _brief(text: str) -> str:
    return one_line(text) if len(text) <= HISTORY_CHARS else "(recall it by id)"
