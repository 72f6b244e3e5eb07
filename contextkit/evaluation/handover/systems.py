"""The two systems that need the model while a log is replayed: a rolling summary, and contextkit with notes."""

import json
import re
from collections.abc import Sequence

from contextkit.errors import ContextkitError
from contextkit.evaluation.baselines import SentRequest, Size, System, Truncation
from contextkit.evaluation.handover.models import TIMEOUT_SECONDS, Model, Task
from contextkit.evaluation.handover.transcripts import fenced, transcript
from contextkit.evaluation.logs import LoggedSession
from contextkit.evaluation.managed import Managed
from contextkit.history.excerpts import within
from contextkit.history.messages import Block, Count, Message
from contextkit.policy import Policy
from contextkit.summariser.reply import Unusable, parse
from contextkit.summariser.summariser import ASSUMED_WINDOW, SMALLEST_WINDOW

SUMMARY_SHARE = 0.15
MOST_SUMMARY_TOKENS = 4_000
WORDS_PER_TOKEN = 0.5  # paths and code take more tokens than prose, and models overshoot
NOTES_TOKENS = 1_500
_PART = re.compile(r'<part id="(\w+)".*>\n(\w.{11,59})')

SUMMARISING = """\
Below is the oldest part of an agent's conversation. It may begin with a summary of what came before that.

{leaving}

All of it is about to be removed. Write the summary that takes its place, in at most {words} words, so that the agent \
can carry on: what the user asked for and ruled out, what was decided and why, what was tried and failed, what was \
found, what is done and what is still open. Keep whatever still matters from the earlier summary. Copy names, paths \
and values exactly. Reply with the summary alone."""


class RollingSummary(System):
    """Truncates, and has the model fold what leaves into the summary so far. It is never given the questions."""

    def __init__(self, model: Model, window: int, room_tokens: int, size: Size, count: Count) -> None:
        self._model, self._window, self._count = model, window, count
        self._max_tokens = min(int(room_tokens * SUMMARY_SHARE), MOST_SUMMARY_TOKENS)
        self._truncation = Truncation(room_tokens - self._max_tokens, size)
        self._summary: list[Message] = []
        self._summarised: set[Message] = set()
        self.shortened = 0

    def send(self, history: Sequence[Message], at: float) -> SentRequest:
        sent = self._truncation.send(history, at)
        if sent.events:
            gone = set(history) - set(sent.messages)
            unread = [message for message in history if message.role != "system" and message not in self._summarised]
            # The user's request may stay while the work on it leaves, and that work makes no sense without it.
            last = max((at for at, message in enumerate(unread) if message in gone), default=-1)
            self._fold(unread[: last + 1])
            self._summarised = gone
        return SentRequest([sent.messages[0], *self._summary, *sent.messages[1:]])

    def _fold(self, leaving: list[Message]) -> None:
        earlier = "".join(f"[summary]\n{message.text}\n\n" for message in self._summary)
        text = earlier + transcript(leaving, self._window - self._max_tokens)
        words = int(self._max_tokens * WORDS_PER_TOKEN)
        prompt = SUMMARISING.format(leaving=fenced(text), words=words)
        written = self._model.ask(Task("summary", prompt, _some_text, "word " * words, self._max_tokens * 3 // 4))
        summary = within(written, self._max_tokens, self._count)
        self.shortened += summary != written
        block = Block(f"A summary of the conversation so far:\n{summary}", self._count)
        self._summary = [Message("user", {}, prose=(block,))]


class WithNotes(System):
    """contextkit goes on when its summariser fails. Here a provider's error must stop the test, not lower a score."""

    def __init__(self, model: Model, session: LoggedSession, policy: Policy, window: int, count: Count) -> None:
        self._model = model
        self._error: ContextkitError | None = None
        self._managed = Managed(session, _asking_for_notes(policy, window), window, count, self._notes)
        self.failures = 0

    def send(self, history: Sequence[Message], at: float) -> SentRequest:
        sent = self._managed.send(history, at)
        if self._error:
            raise self._error
        self.failures += sum(event.kind == "summary_failed" for event in sent.events)
        return sent

    def _notes(self, prompt: str) -> str:
        quoted = [{"source": id, "quote": words, "text": words} for id, words in _PART.findall(prompt)[-1:]]
        try:
            return self._model.ask_once(Task("notes", prompt, _notes, json.dumps({"findings": quoted}), NOTES_TOKENS))
        except ContextkitError as error:
            self._error = error
            raise


def _asking_for_notes(policy: Policy, window: int) -> Policy:
    """In the foreground and with time to spare, so that a run which is started again sends the same prompts."""
    compaction = policy.compaction
    reads = compaction.summarizer.window or min(max(window, SMALLEST_WINDOW), ASSUMED_WINDOW)
    patient = {"window": reads, "timeout_seconds": 100 * TIMEOUT_SECONDS, "background": False}
    changes = {
        "summarizer": compaction.summarizer.model_copy(update=patient),
        "strategy": compaction.strategy.model_copy(update={"reasoning": "llm_summary"}),
    }
    return policy.model_copy(update={"compaction": compaction.model_copy(update=changes)})


def _some_text(reply: str) -> str:
    if not reply.strip():
        raise Unusable("the reply was empty")
    return reply.strip()


def _notes(reply: str) -> str:
    parse(reply, None)
    return reply
