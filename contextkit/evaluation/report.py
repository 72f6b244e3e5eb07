"""The HTML report: one page that loads nothing, and draws its charts from data that it carries."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from contextkit.evaluation.figures import table_of
from contextkit.evaluation.replay import BASELINES, Replay, Totals, describe
from contextkit.evaluation.scoring import Scorecard
from contextkit.history.events import Event
from contextkit.history.messages import Block, Json, Media, Message
from contextkit.wire.tokens import printable

SHOWN_CHARS = 24_000
DETAILED_SESSIONS = 40


class Report:
    def __init__(self) -> None:
        self._sessions: list[Json] = []

    def add(self, replayed: Replay) -> None:
        """A page must stay small enough to open, so only the longest sessions keep their turns."""
        self._sessions.append(_Detail(replayed).as_json())
        self._sessions.sort(key=lambda session: -session["turns"])
        del self._sessions[DETAILED_SESSIONS:]

    def html(self, result: Json) -> str:
        page, style, script = (
            (files("contextkit.templates") / "report" / name).read_text(encoding="utf-8")
            for name in ("page.html", "style.css", "script.js")
        )
        template = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True).from_string(page)
        return template.render(
            result=result,
            description=describe(result),
            rows=table_of(result["systems"]),
            policies=[name for name in result["systems"] if name not in BASELINES],
            sessions=self._sessions,
            style=Markup(style),
            script=Markup(script),
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )


def _remark(event: Event) -> str:
    return "" if event.kind in ("compacted", "reset") else event.detail  # theirs is the summary, shown in the request


class _Detail:
    """One session's turns. Each text and message is written once, and a turn lists only what it changed."""

    def __init__(self, replayed: Replay) -> None:
        self._replayed = replayed
        self._texts: dict[str, int] = {}
        self._numbers: dict[Message, int] = {}
        self._messages: list[list[list[object]]] = []

    def as_json(self) -> Json:
        replayed, recording = self._replayed, self._replayed.recording
        card = next(iter(replayed.cards.values()))
        calls = recording.session.calls
        return {
            "name": recording.session.name,
            "turns": len(calls),
            "window": replayed.window,
            "ownCompactions": [turn for turn, call in enumerate(calls) if call.after_own_compaction],
            "replies": [[self._number(recording.messages[at], card) for at in call.reply] for call in calls],
            "systems": [{"name": name, "turns": [*self._turns(card)]} for name, card in replayed.cards.items()],
            "messages": self._messages,
            "texts": list(self._texts),
        }

    def _turns(self, card: Scorecard) -> Iterator[Json]:
        prices = self._replayed.terms.prices
        for turn in card.turns:
            yield {
                "kept": turn.kept,
                "added": [self._number(message, card) for message in turn.added],
                "tokens": turn.tokens,
                "cached": turn.cached_tokens,
                "cost": round(turn.cost),
                "dollars": round(prices.of(turn.tokens, turn.cached_tokens), 6) if prices else None,
                "rewrite": turn.rewrite,
                "events": [
                    [event.kind, event.reason, event.tokens_before, event.tokens_after, _remark(event)]
                    for event in turn.events
                    if event.reason != "no_summarizer"
                ],
                "missed": list(turn.missed.items()),
            }

    def _number(self, message: Message, card: Scorecard) -> int:
        if message not in self._numbers:
            self._numbers[message] = len(self._messages)
            parts = list(self._parts(message, card))
            # Framing and the provider's ratio are spread over the parts, so that the layers add up to the request.
            weights = [max(1, content.tokens) for _, _, content in parts]
            scale = self._replayed.terms.size(message) / max(1, sum(weights))
            shown = [
                [kind, label, round(weights[at] * scale), self._text_number(content)]
                for at, (kind, label, content) in enumerate(parts)
            ]
            self._messages.append(shown)
        return self._numbers[message]

    def _parts(self, message: Message, card: Scorecard) -> Iterator[tuple[str, str, Block | Media]]:
        recording = self._replayed.recording
        for result in message.results:
            kind = "stubs" if card.is_stub(result) else "results" if result.call_id in recording.call_ids else "notes"
            label = {"stubs": "stub", "results": "error" if result.is_error else "result", "notes": "recalled"}[kind]
            yield from ((kind, label, block) for block in result.blocks)
            yield from ((kind, label, media) for media in result.media)
        yield from (("assistant", "thinking", block) for block in message.thinking)
        for block in message.prose:
            ours = message.role != "system" and block.id not in recording.original_ids
            yield ("notes", "contextkit", block) if ours else (message.role, message.role, block)
        speaker = "results" if message.role == "tool" else message.role
        yield from ((speaker, message.role, block) for block in message.opaque)
        yield from ((speaker, message.role, media) for media in message.media)
        for call in message.calls:
            yield "calls" if call.block.id in recording.original_ids else "notes", call.name, call.block

    def _text_number(self, content: Block | Media) -> int:
        text = content.text if isinstance(content, Block) else f"[{content.media_type}, {len(content.data):,} bytes]"
        if (surplus := len(text) - SHOWN_CHARS) > 0:
            gap = f"\n\n[The model saw {surplus:,} more characters here. The report leaves them out.]\n\n"
            text = text[: SHOWN_CHARS // 2] + gap + text[-SHOWN_CHARS // 2 :]
        return self._texts.setdefault(printable(text), len(self._texts))


def page_of(replayed: Replay) -> str:
    """The report of one conversation. `replay.compare` makes a `Replay` from requests that were recorded earlier."""
    totals, report = Totals(), Report()
    totals.add(replayed)
    report.add(replayed)
    return report.html(totals.as_json())
