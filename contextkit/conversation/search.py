"""Searches a conversation's text and the project's memory, for the `recall` tool and unasked."""

from collections.abc import Mapping, Sequence
from itertools import compress, filterfalse
from typing import Any

from contextkit.conversation import stored
from contextkit.conversation.documents import documents_of
from contextkit.conversation.history import History
from contextkit.history.memo import Gathered
from contextkit.history.messages import Message
from contextkit.history.steps import Step, step_at
from contextkit.history.substrings import contained
from contextkit.history.tools import Reply
from contextkit.memory import Memory
from contextkit.planning.draft import Draft
from contextkit.planning.plan import Question, Recalled
from contextkit.policy import Policy
from contextkit.retrieval.in_view import InView
from contextkit.retrieval.recall import Document, Recall

INDEX_BATCH_CHARS = 16_000
INDEX_LOOK_BACK_MESSAGES = 16
MOST_CHARS_WITH_TURN = 200_000


class Search:
    def __init__(self, history: History, memory: Memory, policy: Policy) -> None:
        self._history, self._memory, self._policy = history, memory, policy
        self._indexed_to = 0  # a search indexes whatever this has missed
        self._recall: tuple[str, Recall] | None = None
        self._trimmed: tuple[object, list[Document]] | None = None
        self._texts = _Texts(0)
        self._left: tuple[object, list[Document]] | None = None

    @property
    def recall(self) -> Recall:
        history = self._history
        if self._recall is None or self._recall[0] != history.conversation:
            self._recall = (
                history.conversation,
                Recall(history.store, history.conversation, self._policy, history.count),
            )
        return self._recall[1]

    def all_documents(self) -> list[Document]:
        """A process may answer a call before it has assembled anything: after a restart, or as a worker for tools."""
        history = self._history
        if len(history.branch):
            return self._documents(history.branch.steps)
        return stored.documents(history.store, history.conversation, history.count, history.redact)

    def answer(self, arguments: Mapping[str, Any], tokens: int, shown: Sequence[Message]) -> Reply:
        """`shown` are the messages of the last request."""
        documents = self.all_documents()
        blocks = [block for message in shown for block in message.blocks]
        originals = {document.block for document in documents}
        ours = (block.text for block in blocks if block not in originals)
        return self.recall.answer(arguments, documents, tokens, InView.of((block.digest for block in blocks), ours))

    def unasked(self, question: Question, draft: Draft) -> Recalled:
        def in_view(id: str) -> bool:
            return any(id in note.text for note in draft.view.notes)

        remembered = self._memory.unasked(question.words, question.max_tokens // 2, in_view=in_view)
        edits, offset = draft.view.edits, self._history.system_messages
        gone = list(self._unquoted(draft))
        tail = documents_of(draft.tail, offset) if edits else []
        repeats = {pointer.id for pointer in draft.view.pointers if pointer.id == pointer.target_id}
        gone += [each for each in tail if each.block.id in edits.get(each.position - offset, {}).keys() - repeats]
        room, in_record = question.max_tokens - draft.given.count(remembered), InView.of((), draft.view.opening)
        found = self.recall.unasked(question.words, gone, room, in_record)
        text = "\n\n".join(filter(None, (found.text if found else "", remembered)))
        return Recalled(question, text, found.ids if found else ())

    def _unquoted(self, draft: Draft) -> list[Document]:
        """The texts that have left, apart from those said in the record. They change only at a compaction."""
        steps, stop = draft.given.steps, step_at(draft.given.steps, draft.view.start)
        left, record = self._documents(steps, stop), [segment.text for segment in draft.view.record]
        if self._left is None or self._left[0] != (left, record):
            words = [*_words_in(self._trimmed_documents()), *self._gathered().words.over(steps, 0, stop)]
            quoted = set(compress(left, contained(words, record)))
            self._left = (left, record), list(filterfalse(quoted.__contains__, left))
        return self._left[1]

    def note_memory_use(self, draft: Draft) -> None:
        if not self._memory.watched:
            return
        steps = draft.given.steps
        split = step_at(steps, draft.given.seen)

        def seen(text: str) -> bool:
            earlier = (document.block.text for document in self._documents(steps, split))
            return text in draft.given.preamble.text or any(text in each for each in earlier)

        self._memory.observe([use.call for step in steps[split:] for use in step.uses], seen)

    def index_ahead(self, draft: Draft) -> None:
        """In batches on quiet turns, so that neither a rewrite nor the first search of a long run pays for it all."""
        if draft.events or (self._history.store.database.is_remote and not self._policy.recall.embeddings):
            return
        steps = draft.given.steps
        waiting = steps[step_at(steps, max(self._indexed_to, draft.view.start - INDEX_LOOK_BACK_MESSAGES)) :]
        if sum([step.chars for step in waiting]) >= INDEX_BATCH_CHARS:
            self._indexed_to = waiting[-1].stop
            self.recall.index(documents_of(waiting, self._history.system_messages))

    def index_with_turn(self, draft: Draft) -> None:
        """In a remote store, a turn's new text travels with the turn. A search indexes what is too much for that."""
        if self._history.store.database.is_remote:
            steps = draft.given.steps
            new = steps[step_at(steps, max(draft.given.seen, draft.view.start)) :]
            if sum(step.chars for step in new) <= MOST_CHARS_WITH_TURN:
                self.recall.index_unasked(documents_of(new, self._history.system_messages))

    def expect(self) -> None:
        """What any search reads first."""
        history = self._history
        self._memory.expect_search()
        if history.name is not None and self._trimmed is None:
            history.store.expect(lambda: history.store.load_prefix(history.conversation, "trimmed:"))

    def _documents(self, steps: Sequence[Step], stop: int | None = None) -> list[Document]:
        """The text of the steps up to this position, after whatever the host has trimmed from before them."""
        own, trimmed = self._gathered().documents.over(steps, 0, stop), self._trimmed_documents()
        return [*trimmed, *own] if trimmed else own

    def _gathered(self) -> "_Texts":
        if self._texts.offset != self._history.system_messages:
            self._texts = _Texts(self._history.system_messages)
        return self._texts

    def _trimmed_documents(self) -> list[Document]:
        history = self._history
        if history.name is None:
            return []
        retracted = history.branch.retracted
        state = history.trims, history.summaries, history.has_unsaved_trim, retracted
        if self._trimmed is None or self._trimmed[0] != state:
            trimmed = stored.trimmed_documents(
                history.store, history.conversation, history.format, history.count, retracted, history.redact
            )
            self._trimmed = state, trimmed
        return self._trimmed[1]


class _Texts:
    """Those of a history that opens with so many system messages."""

    def __init__(self, offset: int) -> None:
        self.offset = offset
        self.documents = Gathered(lambda step: documents_of([step], offset))
        self.words = Gathered(lambda step: _words_in(documents_of([step], offset)))


def _words_in(documents: Sequence[Document]) -> list[str | None]:
    """For each, what the record would hold of it if it were there whole. It never so holds a tool's output."""
    return [None if each.role == "tool" else each.block.text.strip() for each in documents]
