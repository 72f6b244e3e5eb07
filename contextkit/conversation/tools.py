"""The tools that contextkit answers itself."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from contextkit.caching import cached_property
from contextkit.conversation import originals
from contextkit.conversation.finder import Finder
from contextkit.conversation.history import History
from contextkit.conversation.search import Search
from contextkit.conversation.settings import Settings
from contextkit.conversation.steering import Marks
from contextkit.errors import GoneError, StoreError, UnknownIdError
from contextkit.history.messages import ID_DIGITS, Message
from contextkit.history.tools import Reply, Tool
from contextkit.memory import Memory
from contextkit.planning.sections.working_set.compose import WORKING_SET_QUERY
from contextkit.retrieval.exact import page
from contextkit.retrieval.recall import RECALL
from contextkit.store import Artifact, CorruptError
from contextkit.store.store import RETRACTED

COMPACT = Tool(
    "compact",
    "Learn how much room is left in your context. With now=true, also have older steps summarised before your next "
    "turn; do that when a piece of work is finished. Everything stays available to recall.",
    {
        "type": "object",
        "properties": {
            "now": {"type": "boolean"},
            "keep": {"type": "string", "description": "What the summary must keep"},
        },
    },
)
RETRACT = Tool(
    "retract",
    "Withdraw an earlier result that proved false or misleading, so that it is no longer shown or recalled.",
    {
        "type": "object",
        "properties": {"id": {"type": "string", "description": "As recall cites it"}, "reason": {"type": "string"}},
        "required": ["id", "reason"],
    },
)
UNAVAILABLE = (
    "Recall is unavailable for now, because its storage cannot be reached. Nothing was lost. "
    "Go on with what you can see, or get it again at its source."
)
NOT_SAVED = "That was not saved, because its storage cannot be reached for now. Go on, and try again later."
REPLY_SHARE = 0.25
MEMORY_SHARE = 0.3


@dataclass(frozen=True)
class LastRequest:
    """Its sizes are in our own tokens."""

    tokens: int = 0
    room: int = 0
    system_text: str = ""
    finder: Finder | None = None
    shown: Sequence[Message] = ()


@dataclass
class Toolbox:
    settings: Settings
    history: History
    marks: Marks
    search: Search
    memory: Memory

    @cached_property
    def offered(self) -> list[Tool]:
        optional = [tool for tool in (COMPACT, RETRACT) if tool.name in self.settings.policy.agent_tools]
        return [RECALL, *optional, *self.memory.tools()]

    def run(self, name: str, arguments: Mapping[str, Any] | str | None, last: LastRequest) -> Reply:
        """A model's mistakes come back as advice, never as an exception."""
        try:
            parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, Mapping):
            return Reply("The arguments were not a JSON object. Call the tool again with one.")
        parsed = {
            key: value for key, value in parsed.items() if value is not None
        }  # as a strict schema leaves them out
        if name == RECALL.name:
            return self._recall(parsed, last)
        if last.finder and name in last.finder.shelf.ours:
            return last.finder.run(name, parsed)
        if name == COMPACT.name:
            return Reply(self._compact(parsed, last))
        if name == RETRACT.name:
            return Reply(self._retract(parsed))
        return Reply(self.memory.call(name, parsed, instructions=last.system_text))

    def _intact(self, id: str) -> Artifact:
        """The stored item, mended from the history in hand if its copy is damaged."""
        store, branch = self.history.store, self.history.branch
        try:
            return store.read(id)
        except CorruptError as error:
            items = (item for message in branch.messages for item in message.items)
            original = next((item for item in items if item.digest == error.digest), None)
            if original is None:
                raise
            store.repair(original)
            return store.read(id)

    def read(self, id: str) -> Artifact:
        store, branch, artifact = self.history.store, self.history.branch, self._intact(id)
        short = artifact.digest[:ID_DIGITS]
        reason = self.marks.retractions.get(short)
        # Another conversation may have met the same text, and not have retracted it.
        if reason is None and not self._holds(artifact.digest):
            reason = store.load("", RETRACTED + short)
        if reason is not None:
            raise GoneError(f"{short} was retracted: {reason or 'it is unreliable'}.")
        cited = [id for id in branch.retracted if isinstance(artifact.content, str) and id in artifact.content]
        if cited and not self._holds(artifact.digest):  # old summary entries, kept behind an id
            raise GoneError(f"{short} quotes {cited[0]}, which was retracted. A query finds the originals of the rest.")
        return artifact

    def retract(self, id: str, reason: str) -> None:
        self.marks.steering()
        try:
            short = self._intact(id).digest[:ID_DIGITS]
        except GoneError as error:
            if copy := originals.copy_named_in(str(error)):
                self.retract(copy, reason)
            return
        if short in self.history.branch.retracted:
            return
        reason = self.settings.redacted(reason)
        self.marks.add("retract", short, reason)
        self.marks.save()
        self.history.store.save("", RETRACTED + short, reason)
        self.marks.steering()

    def _holds(self, digest: str) -> bool:
        return any(item.digest == digest for each in self.history.branch.messages for item in each.items)

    def _recall(self, arguments: Mapping[str, Any], last: LastRequest) -> Reply:
        tokens, room = self.settings.policy.recall.max_tokens, last.room
        tokens = max(min(tokens, int(REPLY_SHARE * room)), 200) if room else tokens
        id, query = arguments.get("id"), arguments.get("query")
        if not (id or arguments.get("pattern")) and str(query).strip().lower() == WORKING_SET_QUERY["query"]:
            return self.search.recall.working_set(self.search.all_documents(), tokens)
        if isinstance(id, str) and id:
            try:
                self.history.store.cite(self.history.conversation, [self.read(id).digest])
            except GoneError as error:
                return Reply(f"{error} Do not ask for it again; if you still need it, get it at its source.")
            except UnknownIdError:
                if remembered := self.memory.read(id):
                    offset = arguments.get("offset")
                    start = max(offset, 0) if isinstance(offset, int) else 0
                    return Reply(page(id, remembered, start, tokens, self.settings.count))
            except StoreError:
                pass  # `answer` meets the same failure
        remembered = self.memory.search(query, int(MEMORY_SHARE * tokens)) if isinstance(query, str) and not id else ""
        tokens -= self.settings.count(remembered) + 2 * bool(remembered)
        reply = self.search.answer(arguments, tokens, last.shown)
        return Reply(f"{reply}\n\n{remembered}") if remembered else reply

    def _compact(self, arguments: Mapping[str, Any], last: LastRequest) -> str:
        figure = f"About {max(last.room - last.tokens, 0):,} of {last.room:,} tokens are free."
        keep = str(arguments.get("keep") or "")
        if arguments.get("now", bool(keep)) not in (True, "true"):
            return figure
        self.marks.keep("compact", "", keep)
        return f"{figure} Older steps will be summarised before your next turn. Carry on."

    def _retract(self, arguments: Mapping[str, Any]) -> str:
        id = str(arguments.get("id") or "")
        users = (
            block for each in self.history.branch.messages if each.role in ("user", "system") for block in each.prose
        )
        try:
            digest = self.read(id).digest
            if not self._holds(digest) or any(block.digest == digest for block in users):
                return "Only a tool result or a reply of your own, from this conversation, can be retracted."
            self.retract(id, str(arguments.get("reason") or ""))
        except (UnknownIdError, CorruptError) as error:
            return str(error)
        return f"Retracted {id}. It will not be shown again."
