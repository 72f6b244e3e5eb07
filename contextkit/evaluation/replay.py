"""Replays recorded runs through contextkit and the baselines, one model call at a time."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from contextkit.conversation.calibration import TokenCalibration
from contextkit.conversation.limits import MOST_REPLY_TOKENS, REPLY_SHARE
from contextkit.evaluation.baselines import FullHistory, Masking, System, Truncation
from contextkit.evaluation.figures import FULL_HISTORY, Tally, figures_of
from contextkit.evaluation.logs import LoggedSession
from contextkit.evaluation.managed import Managed
from contextkit.evaluation.prices import prices_of
from contextkit.evaluation.recording import Recording
from contextkit.evaluation.scoring import Scorecard, Terms
from contextkit.history.messages import Json, Message
from contextkit.policy import Policy
from contextkit.wire.tokens import counter
from contextkit.wire.windows import window_of

JSON_VERSION = 1
BASELINES = (FULL_HISTORY, "truncation", "masking")
LISTED = 10
DEFAULT_WINDOW = 128_000


@dataclass(frozen=True)
class Replay:
    recording: Recording
    window: int
    terms: Terms
    cards: dict[str, Scorecard]
    """The policies in the order given, then the baselines."""


def room_in(window: int, policy: Policy) -> int:
    """The tokens that a request may take, once the reply is allowed for."""
    return window - (policy.budget.reply_tokens or min(int(window * REPLY_SHARE), MOST_REPLY_TOKENS))


def replay(
    session: LoggedSession, policies: Mapping[str, Policy], window: int | None, on_turn: Callable[[], None]
) -> Replay:
    """The first policy's tokenizer, reply allowance and cache prices apply to every system, so that they compare."""
    first = next(iter(policies.values()))
    window = window or window_of(session.model or "") or DEFAULT_WINDOW
    systems = {name: Managed(session, policy, window, counter(first.tokenizer)) for name, policy in policies.items()}
    return compare(session, systems, first, window, on_turn)


def compare(
    session: LoggedSession,
    systems: Mapping[str, System],
    policy: Policy,
    window: int,
    on_turn: Callable[[], None] = lambda: None,
) -> Replay:
    """Scores the requests of these systems beside the baselines'. A system may send ones that were recorded earlier."""
    count, meter = counter(policy.tokenizer), TokenCalibration.prior(session.model)
    room_tokens = room_in(window, policy)

    def size(message: Message) -> int:
        return meter.estimate(message.tokens, 1)

    recording = Recording(session, count)
    prices = prices_of(session.model)
    terms = Terms(room_tokens, size, policy.cache, prices and prices.under(policy.cache))
    baselines = zip(BASELINES, (FullHistory(), Truncation(room_tokens, size), Masking()), strict=True)
    cards = {name: Scorecard(system, recording, terms) for name, system in (*systems.items(), *baselines)}
    for moment in recording.moments():
        for card in cards.values():
            card.play(moment)
        on_turn()
    for card in cards.values():
        card.finish()
    return Replay(recording, window, terms, cards)


@dataclass
class Totals:
    """The figures of many replays, without their transcripts."""

    sessions: list[Json] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    missed: dict[str, Counter[str]] = field(default_factory=dict)
    output_tokens: Counter[str] = field(default_factory=Counter)
    output_calls: Counter[str] = field(default_factory=Counter)

    def add(self, replayed: Replay) -> None:
        session = replayed.recording.session
        for name, card in replayed.cards.items():
            self.tallies[name] = self.tallies.get(name, Tally()) + card.tally
            self.missed.setdefault(name, Counter()).update(string for turn in card.turns for string in turn.missed)
        tokens, calls = replayed.recording.output_by_command()
        self.output_tokens += tokens
        self.output_calls += calls
        self.sessions.append(
            {
                "name": session.name,
                "source": session.source,
                "format": session.format,
                "model": session.model,
                "window": replayed.window,
                "turns": len(session.calls),
                "own_compactions": sum(call.after_own_compaction for call in session.calls),
                "systems": figures_of({name: card.tally for name, card in replayed.cards.items()}),
            }
        )

    def as_json(self) -> Json:
        return {
            "version": JSON_VERSION,
            "turns": sum(session["turns"] for session in self.sessions),
            "systems": {
                name: figures | {"most_missed": dict(self.missed[name].most_common(LISTED))}
                for name, figures in figures_of(self.tallies).items()
            },
            "commands": [
                {
                    "command": command,
                    "calls": self.output_calls[command],
                    "tokens": tokens,
                    "share": round(tokens / self.output_tokens.total(), 4),
                }
                for command, tokens in self.output_tokens.most_common(LISTED)
            ],
            "sessions": self.sessions,
        }


def describe(result: Json) -> str:
    """One sentence on what `Totals.as_json` covers."""
    sessions = result["sessions"]
    windows = sorted({session["window"] for session in sessions})
    window = f"{windows[0]:,}" + (f" to {windows[-1]:,}" if windows[1:] else "")
    what = f"{len(sessions):,} runs"
    if len(sessions) == 1:
        about = ", ".join(filter(None, (sessions[0]["source"], sessions[0]["model"])))
        what = f"{Path(sessions[0]['name']).name} ({about})"
    calls = "1 model call" if result["turns"] == 1 else f"{result['turns']:,} model calls"
    return f"{calls} from {what}, in a window of {window} tokens"
