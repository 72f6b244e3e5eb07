"""What operators see: whom each log record is about, and OpenTelemetry's spans and metrics. Never any text.

A program that has not imported OpenTelemetry has nothing to send them to, and does not pay for the import.
"""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from contextkit.history.events import FAILURES, REWRITES, Event
from contextkit.history.usage import Spending

if TYPE_CHECKING:
    from opentelemetry.trace import Span

# As the GenAI conventions advise for tokens. Their buckets for time start at 10 ms, which is above most of our turns.
TOKEN_BUCKETS = [4**power for power in range(14)]
SECOND_BUCKETS = [0.00125 * 2**power for power in range(17)]
_NAMES = " [namespace %r, conversation %r]"


class Subject(NamedTuple):
    namespace: str
    conversation: str
    """Its name, or else its id. Empty before a conversation without a name has had a message."""


_subject: ContextVar[Callable[[], Subject] | None] = ContextVar("contextkit_subject", default=None)
_hosts_span: "ContextVar[Span | None]" = ContextVar("contextkit_hosts_span", default=None)


@contextmanager
def about(subject: Callable[[], Subject] | None) -> Iterator[None]:
    """Whatever is reported inside names this subject, which is asked for only then, as a turn may be what finds it."""
    token = _subject.set(subject)
    try:
        yield
    finally:
        _subject.reset(token)


def now_about(subject: Callable[[], Subject]) -> None:
    """Until the enclosing `about` ends."""
    _subject.set(subject)


def named(event: Event) -> Event:
    return replace(event, **subject()._asdict()) if (subject := _subject.get()) else event


def _name_record(record: logging.LogRecord) -> bool:
    subject = _subject.get()
    record.contextkit_namespace, record.contextkit_conversation = names = subject() if subject else ("", "")
    if subject and isinstance(record.args, tuple):
        template = str(record.msg) if record.args else str(record.msg).replace("%", "%%")
        record.msg, record.args = template + _NAMES, (*record.args, *names)
    return True


logging.getLogger("contextkit").addFilter(_name_record)


def without_names(text: str, record: logging.LogRecord) -> str:
    """Its text, for a reader who has only one project."""
    names = tuple(getattr(record, f"contextkit_{field}", "") for field in Subject._fields)
    return text.removesuffix(_NAMES % names)


class _Instruments:
    def __init__(self) -> None:
        from opentelemetry import metrics, trace

        self.trace, self.tracer, meter = trace, trace.get_tracer("contextkit"), metrics.get_meter("contextkit")

        def histogram(name: str, unit: str, description: str) -> metrics.Histogram:
            buckets = SECOND_BUCKETS if unit == "s" else TOKEN_BUCKETS
            return meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets)

        self.duration = histogram("contextkit.turn.duration", "s", "Time taken to assemble a request.")
        self.before = histogram("contextkit.tokens.before", "{token}", "A request's size with its full history.")
        self.after = histogram("contextkit.tokens.after", "{token}", "A request's size as it was assembled.")
        self.summary = histogram("contextkit.summary.token.usage", "{token}", "Tokens that a summary call took.")
        self.rewrites = meter.create_counter("contextkit.rewrites", "{rewrite}", "Offloads, compactions and resets.")
        self.recalls = meter.create_counter("contextkit.recalls", "{recall}", "Times that text was looked up.")
        self.failures = meter.create_counter("contextkit.failures", "{failure}", "Faults that a turn went on past.")


_made = cache(_Instruments)


def _instruments() -> _Instruments | None:
    return _made() if "opentelemetry.trace" in sys.modules or "opentelemetry.metrics" in sys.modules else None


def _names() -> dict[str, str]:
    """Not for metrics, where each name would make a series of its own."""
    namespace, conversation = subject() if (subject := _subject.get()) else ("", "")
    return {"contextkit.namespace": namespace, "gen_ai.conversation.id": conversation}


def _of_model(model: str) -> dict[str, str]:
    return {"gen_ai.request.model": model} if model else {}


@contextmanager
def timing_turn(model: str) -> Iterator[None]:
    """An exception's message may quote the conversation, so only its type is recorded."""
    if not (made := _instruments()):
        yield
        return
    started, attributes = time.perf_counter(), _of_model(model)
    token, span = _hosts_span.set(made.trace.get_current_span()), made.tracer.start_span("contextkit.assemble")
    try:
        if span.is_recording():
            with made.trace.use_span(span, record_exception=False, set_status_on_exception=False):
                yield
        else:
            yield
    except Exception as error:
        attributes["error.type"] = type(error).__name__
        span.set_status(made.trace.StatusCode.ERROR)
        raise
    finally:
        _hosts_span.reset(token)
        made.duration.record(time.perf_counter() - started, attributes)
        if span.is_recording():
            span.set_attributes({**attributes, **_names()})
            span.end()


def record_request(row: Spending, *, is_compacted: bool) -> None:
    if made := _instruments():
        attributes = _of_model(row.model)
        made.before.record(row.full, attributes)
        made.after.record(row.sent, attributes)
        if (span := made.trace.get_current_span()).is_recording() and span is not _hosts_span.get():
            sizes = {"contextkit.tokens.before": row.full, "contextkit.tokens.after": row.sent}
            span.set_attributes(sizes | ({"gen_ai.conversation.compacted": True} if is_compacted else {}))


def record_summary(row: Spending) -> None:
    if made := _instruments():
        for kind, tokens in (("input", row.usage.input_tokens), ("output", row.usage.output_tokens)):
            made.summary.record(tokens, _of_model(row.model) | {"gen_ai.token.type": kind})


def record_recall(reason: str) -> None:
    if made := _instruments():
        made.recalls.add(1, {"contextkit.reason": reason})


def record_failure(kind: str, reason: str) -> None:
    if made := _instruments():
        made.failures.add(1, {"error.type": kind, "contextkit.reason": reason})


def record_event(event: Event) -> None:
    if not (made := _instruments()):
        return
    sizes = {"tokens_before": event.tokens_before, "tokens_after": event.tokens_after}
    span = _hosts_span.get() or made.trace.get_current_span()
    span.add_event(f"contextkit.{event.kind}", {"reason": event.reason, **sizes, "ids": event.ids, **_names()})
    if event.kind in REWRITES:
        made.rewrites.add(1, {"contextkit.kind": event.kind, "contextkit.reason": event.reason})
    elif event.kind == "recalled":
        record_recall(event.reason)
    elif event.kind in FAILURES:
        record_failure(event.kind, event.reason)
    elif event.reason == "hook_failed":
        record_failure(event.reason, "error")
