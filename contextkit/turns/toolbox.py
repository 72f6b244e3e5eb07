"""The tools that contextkit answers itself."""

import json
from collections.abc import Mapping
from typing import Any

from contextkit.errors import GoneError, StoreError, UnknownIdError
from contextkit.history.messages import ID_DIGITS
from contextkit.history.tools import Reply, Tool
from contextkit.log import stored
from contextkit.retrieval.exact import page
from contextkit.retrieval.recall import RECALL, Document
from contextkit.store import Artifact, CorruptError
from contextkit.turns.session import Session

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
REPLY_SHARE = 0.25
MEMORY_SHARE = 0.3


def offered(session: Session) -> list[Tool]:
    optional = [tool for tool in (COMPACT, RETRACT) if tool.name in session.settings.policy.agent_tools]
    return [RECALL, *optional, *session.memory.tools()]


def run(session: Session, name: str, arguments: Mapping[str, Any] | str | None) -> Reply:
    """A model's mistakes come back as advice, never as an exception."""
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, Mapping):
        return Reply("The arguments were not a JSON object. Call the tool again with one.")
    if name == RECALL.name:
        return _recall(session, parsed)
    if name == COMPACT.name:
        return Reply(_compact(session, parsed))
    if name == RETRACT.name:
        return Reply(_retract(session, parsed))
    return Reply(session.memory.call(name, parsed, instructions=session.preamble.text if session.preamble else ""))


def read(session: Session, id: str) -> Artifact:
    """The stored item, mended from the history in hand if its copy is damaged."""
    store, branch = session.store, session.log.branch
    try:
        artifact = store.read(id)
    except CorruptError as error:
        items = (item for message in branch.messages for item in message.items)
        original = next((item for item in items if item.digest == error.digest), None)
        if original is None:
            raise
        store.repair(original)
        artifact = store.read(id)
    short = artifact.digest[:ID_DIGITS]
    reason = store.load("", f"retracted:{short}")
    # Another conversation may have met the same text, and not have retracted it.
    if reason is not None and (short in _retracted(session) or not _holds(session, artifact.digest)):
        raise GoneError(f"{short} was retracted: {reason or 'it is unreliable'}.")
    cited = [id for id in _retracted(session) if isinstance(artifact.content, str) and id in artifact.content]
    if cited and not _holds(session, artifact.digest):  # old summary entries, kept behind an id
        raise GoneError(f"{short} quotes {cited[0]}, which was retracted. A query finds the originals of the rest.")
    return artifact


def retract(session: Session, id: str, reason: str) -> None:
    try:
        short = read(session, id).digest[:ID_DIGITS]
    except GoneError:
        return
    reason = session.settings.redacted(reason)
    session.marks.add("retract", short, reason)
    session.marks.save()
    session.store.save("", f"retracted:{short}", reason)
    session.log.branch.retract(session.marks.steering().retracted)


def _retracted(session: Session) -> frozenset[str]:
    return session.log.branch.retracted


def _holds(session: Session, digest: str) -> bool:
    return any(item.digest == digest for each in session.log.branch.messages for item in each.items)


def _recall(session: Session, arguments: Mapping[str, Any]) -> Reply:
    tokens = session.settings.policy.recall.max_tokens
    tokens = max(min(tokens, int(REPLY_SHARE * session.room)), 200) if session.room else tokens
    id, query = arguments.get("id"), arguments.get("query")
    if isinstance(id, str) and id:
        try:
            session.store.cite(session.log.conversation, [read(session, id).digest])
        except GoneError as error:
            return Reply(f"{error} Do not ask for it again; if you still need it, get it at its source.")
        except UnknownIdError:
            if remembered := session.memory.read(id):
                offset = arguments.get("offset")
                start = max(offset, 0) if isinstance(offset, int) else 0
                return Reply(page(id, remembered, start, tokens, session.settings.count))
        except StoreError:
            pass  # `answer` meets the same failure, and words it for the model
    remembered = session.memory.search(query, int(MEMORY_SHARE * tokens)) if isinstance(query, str) and not id else ""
    tokens -= session.settings.count(remembered) + 2 * bool(remembered)
    reply = session.recall.answer(arguments, _documents(session), tokens)
    return Reply(f"{reply}\n\n{remembered}") if remembered else reply


def _documents(session: Session) -> list[Document]:
    """A process may answer a call before it has assembled anything: after a restart, or as a worker for tools."""
    log = session.log
    return (
        session.documents(log.branch.steps)
        if len(log.branch)
        else stored.documents(log.store, log.conversation, log.count)
    )


def _compact(session: Session, arguments: Mapping[str, Any]) -> str:
    used = session.answers.last.answer.tokens if session.answers.last else 0
    figure = f"About {max(session.room - used, 0):,} of {session.room:,} tokens are free."
    keep = str(arguments.get("keep") or "")
    if arguments.get("now", bool(keep)) not in (True, "true"):
        return figure
    session.mark("compact", "", session.settings.redacted(keep))
    return f"{figure} Older steps will be summarised before your next turn. Carry on."


def _retract(session: Session, arguments: Mapping[str, Any]) -> str:
    id = str(arguments.get("id") or "")
    users = (block for each in session.log.branch.messages if each.role in ("user", "system") for block in each.prose)
    try:
        digest = read(session, id).digest
        if not _holds(session, digest) or any(block.digest == digest for block in users):
            return "Only a tool result or a reply of your own, from this conversation, can be retracted."
        retract(session, id, str(arguments.get("reason") or ""))
    except (UnknownIdError, StoreError) as error:
        return str(error)
    return f"Retracted {id}. It will not be shown again."
