"""One conversation, and its turn. `Context`, `wrap`, the proxy, the adapters and replay all hold one."""

import asyncio
import contextvars
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

from contextkit.conversation import effects, project, telemetry
from contextkit.conversation.arrival import Arrival, Request, arrive
from contextkit.conversation.between_turns import BetweenTurns
from contextkit.conversation.calibration import CountedRequest
from contextkit.conversation.catching_up import UnstoredTurn
from contextkit.conversation.finder import Shelver
from contextkit.conversation.ledger import Ledger
from contextkit.conversation.limits import Capacity, model_of, rejection
from contextkit.conversation.offer import REFUSED
from contextkit.conversation.planner import Planner
from contextkit.conversation.settings import Settings
from contextkit.conversation.tools import LastRequest
from contextkit.conversation.turn import Turn
from contextkit.errors import BudgetError, InputError, StoreError
from contextkit.forking import per_process
from contextkit.history.events import Event
from contextkit.history.messages import Json
from contextkit.history.records import TurnRecord
from contextkit.history.usage import Spending
from contextkit.planning import plan
from contextkit.planning.draft import Draft
from contextkit.planning.proposal import ProjectText
from contextkit.store import ConflictError, Store
from contextkit.summariser import callers_loop
from contextkit.wire.outcomes import outcome_of
from contextkit.wire.preamble import read_preamble
from contextkit.wire.values import sendable

MOST_ATTEMPTS = 5

# A turn holds its thread while a summary is written. asyncio's few default threads would soon all be waiting.
_workers = per_process(lambda: ThreadPoolExecutor(256, "contextkit"))


class Conversation(BetweenTurns):
    """Safe to share between threads, which take turns."""

    def __init__(self, settings: Settings, *, is_rehearsal: bool = False) -> None:
        super().__init__(settings)
        self._is_rehearsal = is_rehearsal
        self._told_of_server_history = False
        self._shelver, self._ledger = Shelver(settings), Ledger(settings)
        self._understudy: Conversation | None = None
        self._unstored: UnstoredTurn | None = None

    def assemble(self, request: Request, hidden: Sequence[Json] = (), *, dry_run: bool = False) -> Turn:
        """`hidden` are messages that follow the caller's, and that the caller has not seen."""
        with self._lock, telemetry.about(self.subject):
            if unmanaged := self._unmanaged(request):
                return unmanaged
            with nullcontext() if dry_run else telemetry.timing_turn(model_of(request)):
                return self._assembled(request, hidden, dry_run)

    def _assembled(self, request: Request, hidden: Sequence[Json], dry_run: bool) -> Turn:
        self._connect(create=not dry_run, check=not dry_run)
        turn = partial(self._rehearsed, request) if dry_run else partial(self._turn, request, hidden)
        try:
            for _ in range(MOST_ATTEMPTS):  # another worker may record this turn first, or clean-up take the last
                with suppress(ConflictError), self._bound.history.store.database.reading():
                    return turn()
            raise StoreError("Other writers kept changing this conversation.")
        except StoreError as error:  # it cannot even be read
            with self._bound.doing_without_store(str(error)):
                return turn()

    async def assemble_async(self, request: Request, hidden: Sequence[Json] = (), *, dry_run: bool = False) -> Turn:
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        context.run(callers_loop.set, loop)
        return await loop.run_in_executor(
            _workers(), partial(context.run, self.assemble, request, hidden, dry_run=dry_run)
        )

    def _turn(self, request: Request, hidden: Sequence[Json]) -> Turn:
        arrival = self._arrive(request, hidden)
        bound = self._bound
        if arrival.is_repeat and arrival.base:
            bound.records.gave(arrival.base)
            return self._write(arrival, arrival.start, arrival.base)
        if arrival.base is None and self._drop_if_removed():
            raise ConflictError
        opening = project.opening_text(self.settings, bound.history, bound.memory) if arrival.reads_project else None
        try:
            if failure := self._failure or bound.history.failure:
                raise StoreError(failure)
            draft, record = self._commit(arrival, self._plan(arrival, opening))
        except StoreError as error:
            if self._drop_if_removed(arrival.base) or isinstance(error, ConflictError):
                raise ConflictError from None
            draft, record = plan.without_store(arrival.start, opening, str(error)), None
            self._unstored = UnstoredTurn.of(arrival, hidden, draft, bound.history)
            self._catch_up_later()
        except BudgetError as error:
            raise BudgetError(f"{error} {self._bound.limits.describe(request, arrival.capacity.ceiling)}") from None
        turn = self._write(arrival, draft, record)
        return effects.announced(turn, self.settings.after_rewrite) if turn.events else turn

    def _plan(self, arrival: Arrival, opening: ProjectText | None) -> Draft:
        return Planner(self.settings, self._bound, self._ledger, self.last_sent, self._is_rehearsal).run(
            arrival, opening
        )

    def _arrive(self, request: Request, hidden: Sequence[Json]) -> Arrival:
        settings, bound = self.settings, self._bound
        bound.limits.expect(request)
        self._preamble = read_preamble(request, settings.format, bound.tools.offered, settings.count, self._preamble)
        preamble = self._shelver.fitted(self._preamble, request, bound.limits.window(request))
        return arrive(request, hidden, preamble, settings, bound, is_wrapped=self.last_sent.is_open)

    def _commit(self, arrival: Arrival, draft: Draft) -> tuple[Draft, TurnRecord]:
        """Nothing is sent before what it cites is stored."""
        history, store = self._bound.history, self._bound.history.store
        leaving, files = draft.leaving_since(arrival.start)
        new = (item for message in history.branch.messages[draft.given.seen :] for item in message.items)
        with store.staging(new), store.transaction(durable=bool(leaving or files or draft.given.new_policy)):
            store.put(history.conversation, files, as_files=True)
            store.put(history.conversation, leaving)
            if draft.given.new_policy:
                history.redact_stored()
            self._bound.marks.write()
            record = self._bound.records.add(arrival.setup, draft, arrival.at, arrival.base)
            unchanged = arrival.base and draft.view is arrival.start.view
            since = draft.given.seen if unchanged else None
            history.commit(
                draft.shown,
                arrival.at,
                same_view_since=since,
                has_cut=draft.view.start > 0,
                after=self._bound.records.last or arrival.base,
            )
            self._bound.search.index_with_turn(draft)
            self._entered(arrival, draft)
            self._ledger.write(store)
        history.committed()
        self._ledger.written()
        self._bound.marks.written()
        self._bound.records.gave(record)
        self._unstored = None
        return self._after_commit(draft), record

    def _entered(self, arrival: Arrival, draft: Draft) -> Spending:
        return self._ledger.assembled(arrival, draft, self._bound, self._preamble or draft.given.preamble)

    def _after_commit(self, draft: Draft) -> Draft:
        """The view is recorded and cites none of these, so a failure here is only reported."""
        writes = {"memory_use": self._bound.search.note_memory_use, "index": self._bound.search.index_ahead}
        if draft.events:
            writes["handoff_file"] = lambda draft: project.write_handoff(self.settings, self._bound.history, draft)
        for reason, write in writes.items():
            try:
                write(draft)
            except StoreError as error:
                draft = draft.reporting(Event("store_failed", reason, detail=str(error)))
        return draft

    def _write(self, arrival: Arrival, draft: Draft, record: TurnRecord | None) -> Turn:
        preamble, format, shown = draft.given.preamble, self.settings.format, draft.shown
        messages = [*sendable(preamble.leading), *self._bound.history.caller.outgoing(shown)]
        request = {
            **format.with_history(arrival.request, messages, shown),
            "tools": preamble.definitions(draft.view.tools),
        }
        if format.system_key and preamble.system:
            request[format.system_key] = sendable(preamble.system)
        request = arrival.offer.applied(request, arrival.request, draft.view, self.settings)
        self._shown, self._view, self._is_unfinished = shown, draft.view, record is None
        self._last = LastRequest(draft.tokens, draft.room, preamble.text, self._shelver.finder, shown)
        self.last_sent.note(self._bound.history, draft, arrival.capacity.model)
        sent = CountedRequest(
            draft.tokens, shown, self._bound.history.branch.messages[draft.given.seen :], draft.given.unseen
        )
        refusal = arrival.offer.refusal(draft.view)
        row = None if self._is_rehearsal else self._entered(arrival, draft)
        if row:
            telemetry.record_request(row, is_compacted=draft.view.start > 0)
        observe = partial(self._observe, arrival.capacity, sent, refusal, record, row) if row else None
        tokens = arrival.capacity.meter.estimate(draft.tokens, len(shown))
        return Turn(request, tokens, tuple(map(arrival.for_host, draft.events)), observe, self.finder)

    def _observe(
        self,
        capacity: Capacity,
        sent: CountedRequest,
        refusal: str,
        record: TurnRecord | None,
        row: Spending,
        response: object,
    ) -> bool:
        outcome = outcome_of(response)
        with self._lock, telemetry.about(self.subject):
            tokens = self._bound.limits.learn(outcome, capacity, sent)
            if outcome.overflow:
                self._bound.marks.add("rejected", capacity.model, rejection(tokens, capacity))
            if refused := outcome.refuses_tools and bool(refusal):
                self._bound.marks.add(REFUSED, capacity.model, refusal)
            if outcome.stale_thinking:
                self._bound.marks.add("stale_thinking", record.view if record else "", "")
            self._is_unfinished |= outcome.has_failed
            self._ledger.answered(row, outcome.usage, has_failed=outcome.has_failed)
            try:
                if not self._failure:
                    with self._bound.history.store.transaction():
                        self._bound.limits.save(outcome, capacity, record)
                        self._ledger.write(self._bound.history.store)
                        if record and record is self._bound.records.last:
                            self._bound.history.note_reply(response)
                    self._ledger.written()
                self._bound.marks.save()
            except StoreError as error:  # what was learned still holds in this process
                effects.report_unwritable(error)
                self._catch_up_later()
        return outcome.overflow or outcome.stale_thinking or refused

    def _rehearsed(self, request: Request) -> Turn:
        """A dry run follows its history in a conversation of its own, so that pins and recall concern the real one."""
        if self._understudy is None:
            self._understudy = Conversation(replace(self.settings, summarizer=None), is_rehearsal=True)
            self._understudy._bind(self._bound.history.store, self._failure)
        twin = self._understudy
        twin._bound.take_over(self._bound)
        with twin._bound.doing_without_store(self._bound.history.failure):
            arrival, bound = twin._arrive(request, ()), twin._bound
            opening = (
                project.opening_text(twin.settings, bound.history, bound.memory) if arrival.reads_project else None
            )
            if bound.history.failure and not self._failure:
                return twin._write(arrival, plan.without_store(arrival.start, opening, bound.history.failure), None)
            return twin._write(arrival, arrival.start if arrival.is_repeat else twin._plan(arrival, opening), None)

    def _unmanaged(self, request: Request) -> Turn | None:
        format = self.settings.format
        if not isinstance(request, Mapping):
            raise InputError(f'A request is the keyword arguments of the API call: {{"{format.history_key}": [...]}}.')
        if not self.settings.policy.enabled:
            return Turn(dict(request), 0)
        if not (fix := format.held_by_server(request)):
            return None
        detail = f"The server holds this conversation's history, so contextkit cannot manage it. {fix}"
        events = () if self._told_of_server_history else (Event("warning", "server_held_history", detail=detail),)
        self._told_of_server_history = True
        return effects.announced(Turn(dict(request), 0, events), None)

    # The store

    def _catch_up(self) -> None:
        with self._lock, telemetry.about(self.subject):
            self._connect_to_read()
            self._drop_if_removed()
            if self._unstored and self._unstored.was_erased(self._bound.history):
                self._bound.marks.forget()
                self._forget()
            if unstored := self._unstored:
                if not (self._bound.history.identity.is_known and len(self._bound.history.branch)):
                    self._arrive(unstored.request, unstored.hidden)
                unstored.write(self._bound)
                self._unstored = None
            self._bound.marks.save()
            self._ledger.write(self._bound.history.store)
            self._ledger.written()

    def _forget(self) -> None:
        super()._forget()
        self._unstored = None

    def _bind(self, store: Store, failure: str | None) -> None:
        super()._bind(store, failure)
        self._understudy = None
