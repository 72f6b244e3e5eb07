"""contextkit itself as a replayed system: the real Conversation, on a store in memory and the log's own clock."""

from collections.abc import Callable, Sequence

from contextkit.conversation.conversation import Conversation
from contextkit.conversation.settings import Settings
from contextkit.evaluation.baselines import SentRequest, System
from contextkit.evaluation.logs import LoggedSession
from contextkit.evaluation.recording import preamble_of
from contextkit.history.messages import Count, Message
from contextkit.policy import Policy
from contextkit.retrieval.documents import Document
from contextkit.store import memory_store
from contextkit.wire import format_named


class Managed(System):
    def __init__(
        self,
        session: LoggedSession,
        policy: Policy,
        window: int,
        count: Count,
        summarizer: Callable[[str], str] | None = None,
    ) -> None:
        self._format = format_named(session.format)
        self._request = session.preamble | ({"model": session.model} if session.model else {})
        self._count = count
        self._now = 0.0
        self._previous = [preamble_of({}, count)]
        settings = Settings.of(
            self._format,
            policy=policy,
            project_files=False,  # today's PLAN.md and memory files were no part of the recorded run
            window=window,
            summarizer=summarizer,
            store=memory_store("default"),
            clock=lambda: self._now,
        )
        self._conversation = Conversation(settings)

    def send(self, history: Sequence[Message], at: float) -> SentRequest:
        self._now = at
        key = self._format.history_key
        turn = self._conversation.assemble(self._request | {key: [message.native for message in history[1:]]})
        originals = {id(message.native): message for message in history}
        preamble = preamble_of(turn.request, self._count)
        messages = [self._previous[0] if preamble.native == self._previous[0].native else preamble]
        for at_index, native in enumerate(turn.request[key], 1):
            if at_index < len(self._previous) and self._previous[at_index].native == native:
                messages.append(self._previous[at_index])
            else:
                messages.append(originals.get(id(native)) or self._format.read(native, self._count))
        self._previous = messages
        return SentRequest(messages, turn.events)

    def recall(self, query: str) -> str:
        return self._conversation.call("recall", {"query": query})

    def documents(self) -> Sequence[Document] | None:
        return self._conversation.documents() if self._conversation.settings.policy.enabled else None

    def read(self, id: str) -> str | bytes:
        return self._conversation.read(id)
