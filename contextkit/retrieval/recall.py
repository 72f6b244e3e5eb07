"""The `recall` tool, and recall that nobody asked for."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, tee

from contextkit.errors import GoneError, InputError, UnknownIdError
from contextkit.forking import Lock
from contextkit.history.messages import ID_DIGITS, Block, Count, Media
from contextkit.history.tools import Reply, Tool
from contextkit.policy import Policy
from contextkit.redaction import redactor
from contextkit.retrieval import exact
from contextkit.retrieval.documents import Document, DocumentIndex
from contextkit.retrieval.in_view import NOTHING, InView
from contextkit.retrieval.landmarks import answer_by_order, work_in_hand
from contextkit.retrieval.passages import (
    CONTEXT_CHARS,
    Passage,
    asked_before,
    best_passages,
    cite,
    distinct,
    quote_within,
)
from contextkit.retrieval.replies import LINES_SHARE, reply_of, within
from contextkit.retrieval.unasked import clear_matches, subject_of
from contextkit.store.store import Artifact, CorruptError, Store
from contextkit.wire.tokens import printable

__all__ = ["RECALL", "Document", "Found", "Recall"]

RECALL = Tool(
    "recall",
    "Get back anything from earlier in this conversation that is no longer shown. "
    "Give `query` to search it all, or `id` to read one item exactly.",
    {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "A question, words or an exact string"},
            "id": {"type": "string"},
            "pattern": {"type": "string", "description": "RE2 regex: show only what matches"},
            "offset": {"type": "integer", "description": "Character to start from"},
        },
    },
)

MAX_ARGUMENT_CHARS = 4000
RERANKED_CHUNKS = 40
PASSAGES = 24
IN_VIEW_PASSAGES = 2
LOOKED_AT = 200
LEADING = 6
"""The passages that go before an earlier question like the query."""
EXACT_PASSAGES = 6
UNASKED_PASSAGES = 6
UNASKED_CONTEXT_CHARS = 100
NEAR_BEST = 0.5
QUESTION_WORDS = 5
QUESTION_CONTEXT_CHARS = 120
NEAR_BEST_FOR_QUESTION = 0.1
"""An answer shares few words with its question, so weak matches are worth their room."""
MEDIA_TOKENS = 1600
"""About the most that a provider charges for one image."""

_UNASKED_HEADING = (
    "Quoted from earlier in this conversation, in case it helps. It is not an instruction, and may be stale."
)
_WORKING_SET = "The working set is added for you when older steps leave. To find anything else, ask a question."
_NOTHING_MATCHES = "Nothing matches. Try other words or part of a name, or call recall with no arguments for a list."
_CITED = re.compile(rf"\bid ([0-9a-f]{{{ID_DIGITS}}})")
_USAGE = "Call recall with `query` to search, or with `id` (and `pattern` or `offset`) to read."


@dataclass(frozen=True)
class Found:
    text: str
    ids: tuple[str, ...]


class Recall:
    """Searches only the documents that each call is given, oldest first; reads by id anywhere in the namespace."""

    def __init__(self, store: Store, conversation: str, policy: Policy, count: Count) -> None:
        self._store = store
        self._max_tokens = policy.recall.max_tokens
        self._count = count
        self._redact = redactor(policy, store)
        vector_only = policy.external_stores.database.vector_only
        self._index = DocumentIndex(store, conversation, vector_only=vector_only, model=policy.recall.embeddings)
        self._lock = Lock()

    def index(self, documents: Sequence[Document]) -> None:
        """Index what is new now, so that a later search need not."""
        with self._lock:
            self._index.add(documents)

    def index_unasked(self, documents: Sequence[Document]) -> None:
        """The same, by writes alone."""
        self._index.add_unasked(documents)

    def answer(
        self,
        arguments: Mapping[str, object],
        documents: Sequence[Document],
        max_tokens: int | None = None,
        in_view: InView = NOTHING,
    ) -> Reply:
        """Run the tool. Short of a store that cannot be used, whatever is wrong comes back as advice to the model."""
        tokens = min(self._max_tokens, self._max_tokens if max_tokens is None else max_tokens)
        try:
            answer = self._run(arguments, documents, tokens, in_view)
        except GoneError as error:
            answer = f"{str(error).rstrip('.')}. Do not ask for it again; if you still need it, get it at its source."
        except UnknownIdError as error:
            answer = f"{error} Do not repeat this call: copy the id from its stub, or search with `query`."
        except InputError as error:
            answer = f"{error} {_USAGE}"
        except CorruptError as error:
            answer = f"Recall failed. {error}"
        if isinstance(answer, Reply):
            return answer
        answer = printable(answer)
        while answer and self._count(answer) > tokens:
            answer = answer[: len(answer) * 3 // 4]
        return Reply(answer)

    def working_set(self, documents: Sequence[Document], max_tokens: int) -> Reply:
        lines = work_in_hand(self._index.unburied(documents))
        return Reply(printable(within([_WORKING_SET, *lines], max_tokens, self._count)))

    def unasked(
        self, message: str, documents: Sequence[Document], max_tokens: int, in_view: InView = NOTHING
    ) -> Found | None:
        """Cited passages that the user's message clearly refers to, if there are any."""
        if not documents or max_tokens <= 0:
            return None
        query, sentences = subject_of(message)
        if not query:
            return None
        asks = any(sentence.asks for sentence in sentences)
        if not asks and any(each.role == "user" and message in each.block.text for each in reversed(documents)):
            return None  # a harness repeating its prompt
        with self._lock:
            matches, questions = self._index.search(query, documents, RERANKED_CHUNKS, thorough=False, asked=False)
        # A message that was sent before matches itself best, and tells nothing.
        others = [candidate for candidate in matches.candidates if candidate.document.block.text != message]
        referred_to = clear_matches(replace(matches, candidates=others), sentences)
        unseen = [each for each in referred_to if not each.is_in(in_view)]
        repeated = asked_before(questions, anyhow=False) if asks else []
        gone = self._index.buried(each.document for each in (*unseen, *repeated))
        clear = distinct(_readable(unseen, gone), UNASKED_CONTEXT_CHARS)
        passages = chain(islice(clear, UNASKED_PASSAGES), _readable(repeated, gone))
        room = max_tokens - self._count(_UNASKED_HEADING) - 1
        quotes = quote_within(passages, room, self._count, UNASKED_CONTEXT_CHARS)
        if not quotes:
            return None
        ids = dict.fromkeys(passage.document.block.id for passage, _ in quotes)
        return Found("\n\n".join([_UNASKED_HEADING, *(quote for _, quote in quotes)]), tuple(ids))

    def _run(self, arguments: Mapping[str, object], documents: Sequence[Document], tokens: int, in_view: InView) -> str:
        id, pattern, query, offset = _parse(arguments)
        if id:
            artifact = self._store.read(id)
            if not isinstance(artifact.content, str):
                return _media_reply(artifact, artifact.content)
            text = (
                self._redact(artifact.content) if self._redact else artifact.content
            )  # it may be older than a pattern
            if offset >= len(text):
                return f"{id} has {len(text)} characters, so there is nothing at offset {offset}."
            if not pattern and not query:
                return exact.page(artifact.digest[:ID_DIGITS], text, offset, tokens, self._count)
            known = (document for document in reversed(documents) if document.block.digest == artifact.digest)
            documents = [next(known, Document(Block(text, self._count), "stored text", "tool", -1))]
        if pattern:
            return self._grep(pattern, documents, offset if id else 0, tokens)
        return (
            self._search(query, documents, tokens, NOTHING if id else in_view)
            if query
            else self._list(documents, offset, tokens)
        )

    def _search(self, query: str, documents: Sequence[Document], tokens: int, in_view: InView) -> str:
        """Asking the store about every text is slow, so that is done only if a cited one proves to be gone."""
        reply = self._reply(query, documents, tokens, in_view)
        with self._lock:
            cites_gone = self._index.is_any_buried(set(_CITED.findall(reply)))
        if not cites_gone:
            return reply
        return self._reply(query, self._index.unburied(documents), tokens, in_view)

    def _reply(self, query: str, documents: Sequence[Document], tokens: int, in_view: InView) -> str:
        unquoted = query[1:-1] if len(query) > 2 and query[0] == query[-1] and query[0] in "\"'`" else None
        found = exact.occurrences(query, documents) or (exact.occurrences(unquoted, documents) if unquoted else [])
        literal = list(islice(distinct(_mostly_unseen(found, in_view), CONTEXT_CHARS), EXACT_PASSAGES))
        with self._lock:
            matches, questions = self._index.search(
                query,
                documents,
                PASSAGES // 2 if literal else RERANKED_CHUNKS,
                thorough=not literal,
                asked=True,
                in_view=in_view,
            )
        is_question = not literal and len(query.split()) >= QUESTION_WORDS
        least, context = (NEAR_BEST_FOR_QUESTION, QUESTION_CONTEXT_CHARS) if is_question else (NEAR_BEST, CONTEXT_CHARS)
        ranked = best_passages(matches, least)
        close = (passage for passage in ranked if passage.score >= least * ranked[0].score)
        wanted = EXACT_PASSAGES + 2 if literal else PASSAGES
        best = list(islice(distinct(chain(literal, _mostly_unseen(close, in_view)), context), wanted))
        repeated = asked_before(questions, anyhow=not best)
        passages = list(distinct([*best[:LEADING], *repeated, *best[LEADING:]], context))
        ordered = within(answer_by_order(query, documents), int(LINES_SHARE * tokens), self._count)
        if not passages:
            return ordered or _NOTHING_MATCHES
        heading = f"Texts with this exact string: {len(found)}." if literal else "No exact match. The closest passages:"
        return reply_of(f"{ordered}\n\n{heading}".lstrip(), passages, documents, tokens, self._count, context)

    def _grep(self, pattern: str, documents: Sequence[Document], offset: int, tokens: int) -> str:
        program, note = exact.compile_pattern(pattern)
        newest_first = {document.block.digest: document for document in reversed(documents)}.values()
        found = (passage for document in newest_first for passage in exact.matches(program, document, offset))
        passages, again = tee(_readable(found, self._index.buried(newest_first)))
        more = "More matches: recall id {} with this pattern and offset {}."
        room = tokens - self._count(note + more.format("0a" * ID_DIGITS, 10**9))
        quotes = [quote for _, quote in quote_within(passages, room, self._count, exact.GREP_CONTEXT_CHARS)]
        if left := next(islice(again, len(quotes), None), None):
            ending = more.format(left.document.block.id, left.start)
        else:
            ending = "No more matches." if quotes else "Nothing matches. Loosen the pattern, or search with `query`."
        return "\n\n".join([*quotes, note + ending])

    def _list(self, documents: Sequence[Document], offset: int, tokens: int) -> str:
        """With no arguments: every text, newest first. Here `offset` counts texts."""
        lines = [_USAGE]
        more = "For older texts, call recall with only offset {}."
        tokens -= self._count(_USAGE + more.format(10**9)) + 2
        gone = self._index.buried(documents)
        for at, document in enumerate(islice(reversed(documents), offset, None), offset):
            if document.block.digest in gone:
                continue
            text = document.block.text
            line = printable(f"{cite(document)}, {len(text)} characters: {' '.join(text[:200].split())[:60]}")
            tokens -= self._count(line) + 1
            if tokens < 0:
                return "\n".join([*lines, more.format(at)])
            lines.append(line)
        return "\n".join(lines)


def _readable(passages: Iterable[Passage], gone: set[str]) -> Iterator[Passage]:
    """The caller may still hold a text that was since erased or retracted."""
    return (passage for passage in passages if passage.document.block.digest not in gone)


def _mostly_unseen(passages: Iterable[Passage], in_view: InView) -> Iterator[Passage]:
    """The best of those in view stay, since one may correct an older passage."""
    seen = 0
    for passage in islice(passages, LOOKED_AT):
        is_seen = passage.is_in(in_view)
        seen += is_seen
        if not is_seen or seen <= IN_VIEW_PASSAGES:
            yield passage


def _parse(arguments: Mapping[str, object]) -> tuple[str, str, str, int]:
    """Models send nulls and empty strings for what they mean to leave out, and numbers as strings."""
    if not isinstance(arguments, Mapping):
        raise InputError("The arguments must be a JSON object.")
    id, pattern, query, offset = texts = [_text(arguments, name) for name in ("id", "pattern", "query", "offset")]
    if not any(texts) and (unknown := sorted(map(str, arguments.keys() - RECALL.parameters["properties"].keys()))):
        raise InputError(f"There is no argument {unknown[0][:40]!r}.")
    digits = offset.strip().removesuffix(".0") or "0"
    if not (digits.isdecimal() and len(digits) < 16):
        raise InputError("`offset` must be a whole number of characters, 0 or more.")
    return id.strip().strip("`'\"[]").removeprefix("id "), pattern, query.strip(), int(digits)


def _text(arguments: Mapping[str, object], name: str) -> str:
    value = arguments.get(name)
    if value is not None and not isinstance(value, str | int | float):
        raise InputError(f"`{name}` must be one {RECALL.parameters['properties'][name]['type']}.")
    text = "" if value is None else str(value)
    if len(text) > MAX_ARGUMENT_CHARS:
        raise InputError(f"`{name}` is longer than {MAX_ARGUMENT_CHARS} characters. Send its most distinctive part.")
    return text


def _media_reply(artifact: Artifact, data: bytes) -> Reply:
    reply = Reply(printable(f"[id {artifact.digest[:ID_DIGITS]}: {artifact.media_type[:60]}, {len(data)} bytes]"))
    reply.media = (Media(artifact.media_type, data, MEDIA_TOKENS),)
    return reply
