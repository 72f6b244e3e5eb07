"""A stored conversation's requests, laid out again from the views that it was given. Nothing is planned afresh."""

from collections.abc import Sequence
from itertools import takewhile

from contextkit.caching import cached_property
from contextkit.conversation import stored
from contextkit.conversation.branch import Branch
from contextkit.conversation.documents import documents_of
from contextkit.conversation.records import load_events, load_view
from contextkit.errors import InputError
from contextkit.evaluation.baselines import SentRequest, System
from contextkit.evaluation.locating import Located
from contextkit.evaluation.logs.session import LoggedCall, LoggedSession
from contextkit.evaluation.replay import DEFAULT_WINDOW, Replay, compare
from contextkit.history.events import Event
from contextkit.history.messages import Message
from contextkit.history.steps import Step, step_at
from contextkit.history.view import View
from contextkit.policy import Policy
from contextkit.redaction import redactor
from contextkit.retrieval.recall import Document, Recall
from contextkit.store.ledger import read_spending
from contextkit.wire import format_named
from contextkit.wire.renderer import Renderer
from contextkit.wire.tokens import counter
from contextkit.wire.windows import window_of

NOT_STORED = "[The system text and tools were sent whole. Only their size is stored.]"


class Recorded:
    """The branch of the conversation's latest turn."""

    def __init__(self, located: Located, policy: Policy) -> None:
        self.located, self.policy, (self.store, self.row) = located, policy, located
        self.count, self.format = counter(policy.tokenizer), format_named(self.row.format)
        self.redact = redactor(policy, self.store)
        self.turns = stored.turns(self.store, self.row.id)
        self._renderer = Renderer(self.format, self.count)
        self._views: dict[str, View] = {}

    @cached_property
    def steps(self) -> list[Step]:
        return stored.steps(self.store, self.row.id, self.count, self.redact)

    def trimmed(self) -> list[Document]:
        retracted = stored.retracted(self.store, self.row.id)
        return stored.trimmed_documents(self.store, self.row.id, self.format, self.count, retracted, self.redact)

    def view(self, turn: int) -> View:
        """Turns are counted from 0 here."""
        if (key := self.turns[turn].view) not in self._views:
            self._views[key] = load_view(self.store, self.row.id, key).view
        return self._views[key]

    def events(self, turn: int) -> tuple[Event, ...]:
        return load_events(self.turns[turn].events, lambda: self.view(turn))

    def steps_at(self, turn: int) -> list[Step]:
        return self.steps[: step_at(self.steps, self.turns[turn].depth)]

    def shown(self, turn: int) -> list[Message]:
        return self._renderer.messages(self.steps_at(turn), self.view(turn))

    def preamble_tokens(self, turn: int) -> int:
        """What the messages do not account for."""
        return max(self.turns[turn].tokens - sum(message.tokens for message in self.shown(turn)), 0)

    def model(self) -> str:
        """For a conversation that the ledger does not know: what was learned of token counts is filed by model."""
        keys = self.store.load_prefix(self.row.id, "meter:")
        return next((key.split(":", 2)[2] for key in keys), "")


def replay_of(recorded: Recorded) -> Replay:
    """For the report, which shows the requests that were really sent beside the baselines'."""
    if not recorded.turns:
        raise InputError(f"Conversation {recorded.located.label} has no recorded turn yet.")
    store, row = recorded.located
    entries = [each for _, each in read_spending(store.database, namespace=store.namespace, conversation=row.id)]
    last = next((each for each in reversed(entries) if each.purpose != "summary"), None)
    model = last.model if last else recorded.model()
    history = stored.history(store, row.id, recorded.count, recorded.redact)
    for step in recorded.steps:  # without what was retracted
        history[step.start : step.stop] = step.messages
    calls = [LoggedCall(_reply(history, turn.depth), turn.at, turn.reported) for turn in recorded.turns]
    session = LoggedSession(
        format=row.format,  # type: ignore[arg-type]
        history=[message.native for message in history],
        calls=calls,
        model=model or None,
        preamble={"system": NOT_STORED},
        preamble_tokens=recorded.preamble_tokens(-1),
        name=recorded.located.label,
        source="contextkit's store",
    )
    window = last.window if last else window_of(model) or DEFAULT_WINDOW
    return compare(session, {"contextkit": _AsSent(recorded)}, recorded.policy, window)


def _reply(history: Sequence[Message], start: int) -> range:
    replies = takewhile(lambda at: history[at].role == "assistant", range(start, len(history)))
    return range(start, start + len(list(replies)))


class _AsSent(System):
    def __init__(self, recorded: Recorded) -> None:
        self._recorded, self._turn = recorded, -1
        self._branch = Branch("", recorded.format, recorded.count)
        self._renderer = Renderer(recorded.format, recorded.count)
        self._previous: Sequence[Message] = ()
        self._recall = Recall(recorded.store, recorded.row.id, recorded.policy, recorded.count)

    def send(self, history: Sequence[Message], at: float) -> SentRequest:
        self._turn += 1
        self._branch.follow(0, history[1:])
        messages = [history[0], *self._renderer.messages(self._branch.steps, self._recorded.view(self._turn))]
        for index, (old, new) in enumerate(zip(self._previous, messages, strict=False)):
            if old is not new and old.digest == new.digest:
                messages[index] = old
        self._previous = messages
        return SentRequest(messages, self._recorded.events(self._turn))

    def recall(self, query: str) -> str:
        return self._recall.answer({"query": query}, self.documents())

    def documents(self) -> list[Document]:
        return documents_of(self._branch.steps)

    def read(self, id: str) -> str | bytes:
        if any(id.startswith(each) for each in self._retracted):
            return super().read(id)
        content, redact = self._recorded.store.read(id).content, self._recorded.redact
        return redact(content) if redact and isinstance(content, str) else content

    @cached_property
    def _retracted(self) -> frozenset[str]:
        return stored.retracted(self._recorded.store, self._recorded.row.id)
