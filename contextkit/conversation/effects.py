"""How events reach the host: its hooks, its log and its OpenTelemetry span."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from contextkit.conversation import telemetry
from contextkit.conversation.turn import Turn
from contextkit.errors import StoreError
from contextkit.forking import waiting
from contextkit.history.events import REWRITES, Event
from contextkit.planning.proposal import HookVerdict

logger = logging.getLogger("contextkit")

_TROUBLE = ("warning", "summary_failed", "store_failed")
_OF_THE_SERVER = ("window_assumed", "recall_withheld", "silent_truncation")
"""Every conversation would give these alike."""
_ROUTINE = ("compaction_near", "no_summarizer")


def _log(level: int, kind: str, reason: str, detail: str) -> None:
    logger.log(level, "%s (%s): %s", kind, reason, detail)


_log_once = lru_cache(maxsize=256)(_log)


def call_hook(hook: Callable[[Event], Any] | None, event: Event) -> HookVerdict:
    """One that raises is reported, and changes nothing."""
    try:
        with waiting():
            answer = hook(event) if hook else None
    except Exception as error:
        return HookVerdict(events=(Event("warning", "hook_failed", detail=f"{type(error).__name__}: {error}"),))
    return HookVerdict(vetoed=answer is False, note=answer if isinstance(answer, str) else "")


def announced(turn: Turn, hook: Callable[[Event], Any] | None) -> Turn:
    failures = [each for event in turn.events if event.kind in REWRITES for each in call_hook(hook, event).events]
    report((*turn.events, *failures))
    return replace(turn, events=tuple(map(telemetry.named, (*turn.events, *failures))))


def report_unwritable(error: StoreError) -> None:
    report([Event("store_failed", "unwritable", detail=str(error))])


def report(events: Iterable[Event]) -> None:
    """Sizes and ids, never the conversation's text."""
    for event in events:
        troubled = event.kind in _TROUBLE
        level = logging.WARNING if troubled and event.reason not in _ROUTINE else logging.INFO
        detail = event.detail if troubled else _sizes(event)
        (_log_once if event.reason in _OF_THE_SERVER else _log)(level, event.kind, event.reason, detail)
        telemetry.record_event(event)


def _sizes(event: Event) -> str:
    if event.kind == "summary_cost":
        return f"{event.tokens_before:,} tokens in, {event.tokens_after:,} out"
    return f"{event.tokens_before:,} -> {event.tokens_after:,} tokens"
