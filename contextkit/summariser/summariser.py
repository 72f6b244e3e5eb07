"""The model summariser: it reads a span's originals in pieces, and any failure leaves the rest without notes."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

from contextkit.errors import ContextkitError, StoreError
from contextkit.forking import in_child, waiting, working
from contextkit.history.events import Event
from contextkit.history.excerpts import one_line, within
from contextkit.history.messages import Count, Json
from contextkit.history.steps import Step
from contextkit.policy import Policy
from contextkit.redaction import Redactor, hiding_echoes
from contextkit.summariser.attempts import checked_notes
from contextkit.summariser.caller import Bill, Caller, in_background
from contextkit.summariser.checks import Sources
from contextkit.summariser.extension import AnsweredRequest, NotExtended
from contextkit.summariser.failures import described, overflowed, reason_of, refused_schema
from contextkit.summariser.job import NotesJob, tokens_of
from contextkit.summariser.reply import BRIEF_CHARS, BRIEF_NOTE_TOKENS, RanOn, Unusable, schema_of
from contextkit.summariser.transcript import Part, next_piece, originals, users_words
from contextkit.summary.notes import REPLY_PER_NOTE_TOKEN, REQUEST_TOKENS
from contextkit.summary.schema import Entry, Notes, NotesOutcome, NotesWanted
from contextkit.templating import Templates
from contextkit.wire.api import Completion
from contextkit.wire.outcomes import outcome_of
from contextkit.wire.tokens import printable

ASSUMED_WINDOW = 128_000
SMALLEST_WINDOW = 4_096  # a smaller window is the host's own budget, not a model's limit
MOST_REPLY_TOKENS = 8_192  # reasoning models spend most of it before they write
COUNT_MARGIN = 1.5  # some models count half as many tokens again as we do
SMALLEST_PIECE_TOKENS = 200
REPAIR_TOKENS = 200
EXTENSIONS_THAT_MAY_FAIL = 2


class Summariser:
    def __init__(
        self,
        summarizer: Any,
        policy: Policy,
        count: Count,
        templates: Templates,
        format: str,
        load: Callable[[str], str | None],
        save: Callable[[str, str], None],
        redact: Redactor | None = None,
    ) -> None:
        self._caller = Caller(summarizer, format, count)
        self._redact, self._failed_extensions = redact, 0
        self._settings = policy.compaction.summarizer
        self._count, self._templates, self._load, self._save = count, templates, load, save
        self._window = self._settings.window or ASSUMED_WINDOW
        self._model: str | None = None
        self._runs_on = False
        self._takes_schema = self._caller.is_sdk_client
        self._ahead: tuple[NotesJob, Future[NotesOutcome]] | None = None
        in_child(self._drop_background_work)

    def notes(self, wanted: NotesWanted, model: str | None, sent: AnsweredRequest | None) -> NotesOutcome:
        """Notes on the span, or on as much of its start as could be read in time."""
        job, span = self._job(wanted, model, sent), wanted.span
        if saved := self._saved(job):
            return NotesOutcome(saved)
        deadline = self._deadline()
        ahead = self._ahead[0] if self._ahead and self._ahead[0].starts(job) else job
        outcome = self._collect(job) or NotesOutcome(None)
        done = outcome.notes or Notes()
        # The background is there so that this turn does not wait: a short remainder goes without notes.
        if not outcome.events and tokens_of(span[done.steps :]) > tokens_of(span[: done.steps]):
            outcome = self._read(job, done, deadline)
        # Notes from an extended request rest on more than the span, so another branch cannot use them.
        if outcome.notes and not (outcome.events or job.sent or ahead.sent):
            with suppress(StoreError):  # only a cache: the store's failure is reported when the view is recorded
                self._save(job.key(), outcome.notes.model_dump_json())
        return outcome

    def prefetch(self, wanted: NotesWanted, model: str | None, sent: AnsweredRequest | None) -> None:
        """Start on a span that is likely to leave soon, unless work on a start of it has begun."""
        job = self._job(wanted, model, sent)
        if not self._started(job) and not self._saved(job):
            deadline = self._deadline()
            self._ahead = job, in_background(lambda: self._read(job, Notes(), deadline))

    def costs(self) -> list[Bill]:
        """Those that have not been reported yet."""
        unreported = self._caller.costs
        return [unreported.popleft() for _ in range(len(unreported))]

    def may_extend(self, model: str | None) -> bool:
        """A project's own prompt was written to stand alone."""
        is_same_model = self._settings.model in (None, model)
        has_failed = self._failed_extensions >= EXTENSIONS_THAT_MAY_FAIL
        return is_same_model and not has_failed and not self._templates.is_replaced("summarizer")

    def share_window(self, window: int) -> None:
        """Take the conversation's window as the summariser's, when they are one model and the policy gives none."""
        if self._caller.is_sdk_client and not (self._settings.model or self._settings.window):
            self._window = min(self._window, max(window, SMALLEST_WINDOW))

    def ask(self, prompt: str) -> str:
        """The model's plain reply. Raises ContextkitError when there is none."""
        try:
            return self._complete(
                printable(prompt), self._settings.model or self._model, None, self._deadline(), "memory"
            )
        except Exception as error:
            raise ContextkitError(f"The summarizer gave no answer: {self._describe(error)}.") from error

    def _job(self, wanted: NotesWanted, model: str | None, sent: AnsweredRequest | None) -> NotesJob:
        self._model = model or self._model
        return NotesJob(wanted, self._settings.model or model, sent if self.may_extend(model) else None)

    def _saved(self, job: NotesJob) -> Notes | None:
        with suppress(StoreError):
            if saved := self._load(job.key()):
                return Notes.model_validate_json(saved)
        return None

    def _deadline(self) -> float:
        return time.monotonic() + self._settings.timeout_seconds

    def _started(self, job: NotesJob) -> Future[NotesOutcome] | None:
        if self._ahead and self._ahead[0].starts(job):
            return self._ahead[1]
        return None

    def _collect(self, job: NotesJob) -> NotesOutcome | None:
        started, self._ahead = self._started(job), None
        with waiting():
            return started.result() if started else None  # its own deadline is earlier than ours

    def _drop_background_work(self) -> None:
        self._ahead = None

    @working()
    def _read(self, job: NotesJob, notes: Notes, deadline: float) -> NotesOutcome:
        """Carry on from `notes`, piece by piece."""
        try:
            if job.sent and not notes.steps:
                notes = self._extended(job, job.sent, deadline) or notes
            while notes.steps < len(job.span):
                notes = notes.followed_by(self._read_piece(job, notes, deadline))
        except Exception as error:  # a summarizer is the host's code or a network call, and can raise anything
            rest = job.span[notes.steps :]
            detail = f"{self._describe(error)}; the record goes on without notes"
            event = Event(
                "summary_failed", reason_of(error), messages=range(rest[0].start, rest[-1].stop), detail=detail
            )
            return NotesOutcome(notes if notes.steps else None, (event,))
        return NotesOutcome(notes)

    def _extended(self, job: NotesJob, sent: AnsweredRequest, deadline: float) -> Notes | None:
        """None leaves the span to the stand-alone prompt. Steps that the request lacks go with the question."""
        unread = job.span
        shown = [step for step in unread if step.stop <= sent.depth]
        least = REPLY_PER_NOTE_TOKEN * job.wanted.max_tokens
        if not shown:
            return None
        room = int((sent.reply_room(REQUEST_TOKENS) - least) / COUNT_MARGIN)
        added, parts = next_piece(unread[len(shown) :], room, self._count) if room > SMALLEST_PIECE_TOKENS else (0, [])
        steps = unread[: len(shown) + added]
        values = {"appended": True, "has_record": bool(job.wanted.left), "staying": len(job.also_seen), "schema": ""}

        def ask(problems: list[str]) -> str:
            text = self._templates.render("notes", **self._values(job, steps, parts, problems) | values)
            request = sent.extended(text, self._count(text), least, MOST_REPLY_TOKENS)
            return _text_of(self._caller.extend(sent, request, deadline))

        record = Part("record", "", steps[0].start, job.wanted.record, "", 0)
        sources = self._sources(job, steps, originals(steps), job.wanted.previous.entries)
        sources = replace(sources, aside=[record, *sources.aside, *originals(job.also_seen)])
        try:
            notes = checked_notes(ask, sources, self._redact and hiding_echoes(self._redact, sent.body), self._count)
        except Exception as error:  # whatever kept this request from working, the other kind may not mind
            if reason_of(error) == "timeout":
                raise
            self._failed_extensions += isinstance(error, Unusable | ContextkitError) and not isinstance(
                error, NotExtended
            )
            return None
        self._failed_extensions = 0
        return notes

    def _read_piece(self, job: NotesJob, so_far: Notes, deadline: float) -> Notes:
        """An overflow shrinks the next request and later ones. A refused schema moves into the prompt."""
        first_at, unread = job.span[0].start, job.span[so_far.steps :]
        written = (entry.model_copy(update={"at": entry.at + first_at}) for entry in so_far.entries)
        earlier = [entry for entry in (*job.wanted.previous.entries, *written) if entry.key not in so_far.closed]
        while True:
            usable = int((self._window - self._reply_tokens) / COUNT_MARGIN) - REPAIR_TOKENS
            shown = _newest(earlier, usable // 8, self._count)
            room = usable - self._count(self._prompt(job, shown, unread, [], []))
            if room < SMALLEST_PIECE_TOKENS:
                raise ContextkitError(f"a window of {self._window:,} tokens is too small for the summarizer's prompt")
            steps, parts = next_piece(unread, room, self._count)
            try:
                return self._stand_alone(job, earlier, shown, unread[:steps], parts, deadline)
            except Exception as error:
                if self._takes_schema and refused_schema(error):
                    self._takes_schema = False
                    continue
                if not overflowed(error):
                    raise
                sent = usable - room + sum(part.tokens for part in parts)
                self._window = min(self._window * 3 // 4, outcome_of(error).limit_tokens or sent)

    def _stand_alone(
        self,
        job: NotesJob,
        earlier: list[Entry],
        shown: list[Entry],
        steps: Sequence[Step],
        parts: list[Part],
        deadline: float,
    ) -> Notes:
        def ask(problems: list[str]) -> str:
            prompt = self._prompt(job, shown, steps, parts, problems)
            try:
                return self._complete(prompt, job.model, self._schema, deadline, "stand_alone")
            except RanOn:
                self._runs_on = True
                raise

        if not parts:
            return Notes(steps=len(steps))
        return checked_notes(ask, self._sources(job, steps, parts, earlier), self._redact, self._count)

    def _sources(self, job: NotesJob, steps: Sequence[Step], parts: list[Part], earlier: Sequence[Entry]) -> Sources:
        before = [*job.wanted.left, *(step for step in job.span if step.start < steps[0].start)]
        return Sources(parts, len(steps), job.span[0].start, len(steps) == len(job.span), earlier, users_words(before))

    @property
    def _reply_tokens(self) -> int:
        return min(MOST_REPLY_TOKENS, self._window // 4)

    @property
    def _most_notes(self) -> int | None:
        return self._reply_tokens // BRIEF_NOTE_TOKENS if self._runs_on else None

    @property
    def _schema(self) -> Json | None:
        return schema_of(self._most_notes if self._caller.takes_bounds else None) if self._takes_schema else None

    def _prompt(
        self, job: NotesJob, earlier: list[Entry], steps: Sequence[Step], parts: list[Part], problems: list[str]
    ) -> str:
        return self._templates.render(
            "summarizer",
            earlier=[{**entry.__dict__, "key": "" if entry.section == "request" else entry.key} for entry in earlier],
            schema="" if self._takes_schema else json.dumps(schema_of(), separators=(",", ":")),
            appended=False,
            **self._values(job, steps, parts, problems),
        )

    def _values(self, job: NotesJob, steps: Sequence[Step], parts: list[Part], problems: list[str]) -> Json:
        return job.budget(steps) | {
            "focus": within(job.wanted.focus or "", self._window // 16, self._count),
            "parts": [part.__dict__ for part in parts],
            "problems": problems,
            "most_notes": self._most_notes,
            "most_chars": BRIEF_CHARS,
        }

    def _complete(self, prompt: str, model: str | None, schema: Json | None, deadline: float, purpose: str) -> str:
        return _text_of(
            self._caller.complete(
                prompt, model=model, schema=schema, max_tokens=self._reply_tokens, deadline=deadline, purpose=purpose
            )
        )

    def _describe(self, error: Exception) -> str:
        if reason_of(error) == "timeout":
            return f"no reply within {self._settings.timeout_seconds:g} s (compaction.summarizer.timeout_seconds)"
        ours = isinstance(error, Unusable | ContextkitError)
        return one_line(str(error) if ours else described(error), 300)


def _text_of(completion: Completion) -> str:
    if completion.failure:
        raise ContextkitError(completion.failure)
    if completion.truncated:
        raise RanOn("the reply was cut off at the token limit, so it needs fewer and shorter entries")
    return completion.text


def _newest(entries: Sequence[Entry], room_tokens: int, count: Count) -> list[Entry]:
    """The earlier entries that tell the model where the work stood."""
    shown = []
    for entry in reversed(entries):
        text = within(entry.text, max(room_tokens // 3, 1), count)
        if (room_tokens := room_tokens - count(text) - 15) < 0:
            break
        shown.append(entry if text == entry.text else entry.model_copy(update={"text": text}))
    return shown[::-1]
