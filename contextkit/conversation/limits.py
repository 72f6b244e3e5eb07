"""How much fits: the window, less the reply allowance, in our own tokens, corrected by what the provider has said."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from contextkit.conversation.calibration import BELIEVABLE_RATIOS, CountedRequest, TokenCalibration
from contextkit.conversation.effects import report
from contextkit.conversation.history import History
from contextkit.errors import BudgetError
from contextkit.history.events import Event
from contextkit.history.records import Steering, TurnRecord
from contextkit.policy.window import Budget
from contextkit.wire.outcomes import ProviderOutcome
from contextkit.wire.windows import ModelWindow, model_window, window_name

# For a request that sets no limit on its reply. The backstop leaves the reply more than this on most turns.
REPLY_SHARE = 1 / 32
MOST_REPLY_TOKENS = 8_192
AFTER_REJECTION = 0.85
ASSUMED_INPUT_TOKENS = 128_000
NO_LIMIT = 2**40
TRUNCATED_TOKENS = 1_000

ASSUMED = (
    "The window of {model} is not known, so requests are kept to {tokens:,} tokens, or to the limit that an overflow "
    "error names. Pass window= (or --window) to set it."
)
TRUNCATED = (
    "The server of {model} counted less than half of a request, so it may be dropping the rest without an error, as "
    "Ollama does. Raise its context length, and pass that as window= (or --window)."
)


@dataclass(frozen=True)
class Capacity:
    model: str
    window_name: str
    """The model, with whatever else in the request decides its window."""
    input_tokens: int
    """The provider's tokens that the request may take."""
    meter: TokenCalibration
    ceiling: int | None = None
    """In our tokens: below every request that this model has rejected on this branch."""
    _rooms: dict[int, int] = field(default_factory=dict, compare=False)

    def room(self, messages: int) -> int:
        messages = messages if self.meter.framing else 0
        if messages not in self._rooms:
            room = self.meter.room(self.input_tokens, messages)
            self._rooms[messages] = room if self.ceiling is None else min(room, self.ceiling)
        return self._rooms[messages]


class WindowLimits:
    def __init__(self, history: History, window: int | None, budget: Budget) -> None:
        self._history, self._window, self._budget = history, window, budget
        self._limits: dict[str, int | None] = {}
        self._meters: dict[str, TokenCalibration] = {}
        self._last_loaded: tuple[str, str] | None = None
        self._capacity: Capacity | None = None

    def window(self, request: Mapping[str, Any]) -> int:
        known = self._known(window_name(request))
        return known.total if known.total < NO_LIMIT else known.input

    def expect(self, request: Mapping[str, Any]) -> None:
        """What `window` reads, the first time."""
        store = self._history.store
        keys = (self._limit_key(window_name(request), of_input) for of_input in (False, True))
        store.expect(lambda: [store.load("", key) for key in keys if key not in self._limits])

    def is_stated(self, request: Mapping[str, Any]) -> bool:
        """By the caller or by this server. The table only knows what a model of that name takes elsewhere."""
        return bool(self._window or self._budget.max_tokens or any(self._learned(window_name(request))))

    def is_assumed(self, request: Mapping[str, Any]) -> bool:
        return not (self.is_stated(request) or model_window(window_name(request)))

    def warnings(self, request: Mapping[str, Any]) -> list[Event]:
        detail = ASSUMED.format(model=model_of(request) or "this model", tokens=ASSUMED_INPUT_TOKENS)
        return [Event("warning", "window_assumed", detail=detail)] if self.is_assumed(request) else []

    def input_tokens(self, request: Mapping[str, Any]) -> int:
        window, most = self._known(window_name(request))
        default = self._budget.reply_tokens or min(int(window * REPLY_SHARE), MOST_REPLY_TOKENS)
        reply = self._history.format.reply_tokens(request) or default
        if reply >= window:
            raise BudgetError(
                f"The reply may take {reply:,} tokens, which leaves no room for the request. Lower the request's "
                f"limit on reply tokens, or use a larger window. {self.describe(request)}"
            )
        return min(window - reply, most)

    def describe(self, request: Mapping[str, Any], ceiling: int | None = None) -> str:
        """For errors: a window below the one that the caller gave would otherwise be a riddle."""
        window = self.window(request)
        cause = ", by the policy's budget.max_tokens" if window == self._budget.max_tokens else ""
        if window in self._learned(window_name(request)):
            cause = ", as the provider once said. A new window= makes it forget that"
        if self.is_assumed(request):
            cause = ", by assumption. Pass window= (or --window) to set it"
        rejected = "" if ceiling is None else f" Requests that the provider rejected hold this one to {ceiling:,}."
        return f"The window is {window:,} tokens{cause}.{rejected}"

    def capacity(
        self, request: Mapping[str, Any], input_tokens: int, steering: Steering, base: TurnRecord | None
    ) -> Capacity:
        model = model_of(request)
        rejections = (mark for mark in steering.marks.values() if mark.kind == "rejected")
        ceilings = (_ceiling(mark.text, input_tokens) for mark in rejections if mark.name == model)
        now = Capacity(model, window_name(request), input_tokens, self._meter(model, base), min(ceilings, default=None))
        if self._capacity is None or now != self._capacity:  # an equal one has its rooms worked out already
            self._capacity = now
        return self._capacity

    def take_over(self, other: "WindowLimits") -> None:
        self._limits |= {key: limit for key, limit in other._limits.items() if limit}
        self._meters |= other._meters

    def learn(self, outcome: ProviderOutcome, capacity: Capacity, sent: CountedRequest) -> int:
        """Returns the request's size in our tokens, as it is now known."""
        meter = capacity.meter
        if outcome.prompt_tokens:
            meter = self._meters[capacity.model] = meter.told(outcome, sent)
            is_short = outcome.prompt_tokens + TRUNCATED_TOKENS < BELIEVABLE_RATIOS[0] * sent.tokens
            if is_short and meter is capacity.meter:
                report([Event("warning", "silent_truncation", detail=TRUNCATED.format(model=capacity.model))])
        if outcome.limit_tokens:
            self._limits[self._limit_key(capacity.window_name, outcome.limit_is_of_input)] = outcome.limit_tokens
        return sent.under(meter.unseen)

    def save(self, outcome: ProviderOutcome, capacity: Capacity, record: TurnRecord | None) -> None:
        store, model = self._history.store, capacity.model
        if outcome.prompt_tokens and record:
            self._last_loaded, meter = (model, record.node), self._meters[model].model_dump_json()
            with store.transaction():
                store.log.report(record.node, record.setup, outcome.prompt_tokens)
                store.save(self._history.conversation, _meter_key(model, record.node), meter, replace=True)
        if outcome.limit_tokens and model:
            key = self._limit_key(capacity.window_name, outcome.limit_is_of_input)
            store.save("", key, str(outcome.limit_tokens), replace=True)

    def _known(self, name: str) -> ModelWindow:
        """An assumed window bounds only the request: the reply that a caller asks for may be larger than all of it."""
        stated = ModelWindow(self._window, self._window) if self._window else model_window(name)
        total, most = self._learned(name)
        totals = [stated.total if stated else None, total, self._budget.max_tokens]
        inputs = [stated.input if stated else None, most, *totals]
        return ModelWindow(
            min(filter(None, totals), default=NO_LIMIT), min(filter(None, inputs), default=ASSUMED_INPUT_TOKENS)
        )

    def _learned(self, name: str) -> list[int | None]:
        """The limit on request and reply together, and that on the request alone."""
        keys = [self._limit_key(name, False), self._limit_key(name, True)]
        for key in keys:
            if key not in self._limits and not self._history.failure:
                learned = self._history.store.load("", key)
                self._limits[key] = int(learned) if learned else None
        return [self._limits.get(key) for key in keys]

    def _limit_key(self, name: str, of_input: bool) -> str:
        """A caller who states another window may well have another server or plan."""
        return f"{'input_' * of_input}limit:{name}:{self._window or ''}"

    def _meter(self, model: str, base: TurnRecord | None) -> TokenCalibration:
        """That of the turn being continued, which another process may have observed."""
        if base and not self._history.failure and self._last_loaded != (place := (model, base.node)):
            reported = base.reported is not None
            if saved := reported and self._history.store.load(self._history.conversation, _meter_key(*place)):
                self._meters[model], self._last_loaded = TokenCalibration.model_validate_json(saved), place
        if model not in self._meters:
            self._meters[model] = TokenCalibration.prior(model or None)
        return self._meters[model]


def model_of(request: Mapping[str, Any]) -> str:
    return str(request.get("model") or "")


def rejection(tokens: int, capacity: Capacity) -> str:
    """The text of a `rejected` mark: the request's size, and what it was thought that it could take."""
    return f"{tokens} {capacity.input_tokens}"


def _ceiling(rejection: str, input_tokens: int) -> int:
    """It rises with a larger window or a smaller reply allowance, either of which may have been the cause."""
    tokens, _, allowed = rejection.partition(" ")
    return int(int(tokens) * AFTER_REJECTION) + max(input_tokens - int(allowed or input_tokens), 0)


def _meter_key(model: str, node: str) -> str:
    return f"meter:{node}:{model}"
