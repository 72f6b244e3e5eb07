"""Context: the public face of a conversation."""

import json
import os
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, cast, get_args

from contextkit.conversation.conversation import Conversation
from contextkit.conversation.settings import AfterRewrite, BeforeRewrite, Settings, Sources, require_text
from contextkit.conversation.turn import Turn
from contextkit.errors import InputError
from contextkit.history.messages import digest_of
from contextkit.planning.stubs import holds_stub
from contextkit.policy import Policy
from contextkit.policy.window import Boundary, Suppression
from contextkit.wire import format_named
from contextkit.wire.tokens import printable

Arguments = TypeVar("Arguments")

SIGNALS = (*get_args(Boundary), *get_args(Suppression), "loop_detected")


class Context:
    """Keeps one conversation's requests within the window. docs/reference/context.md describes the arguments."""

    def __init__(
        self,
        format: Literal["anthropic", "chat", "responses"],
        *,
        policy: Policy | str | os.PathLike[str] | None = None,
        root: str | os.PathLike[str] | None = None,
        window: int | None = None,
        summarizer: Any = None,
        namespace: str = "default",
        conversation: str | None = None,
        sources: Sources | None = None,
        before_rewrite: BeforeRewrite | None = None,
        after_rewrite: AfterRewrite | None = None,
    ) -> None:
        settings = Settings.of(
            format_named(format),
            policy,
            root,
            window=window,
            summarizer=summarizer,
            namespace=namespace,
            conversation=conversation,
            sources=sources,
            before_rewrite=before_rewrite,
            after_rewrite=after_rewrite,
        )
        self._conversation = Conversation(settings)

    def assemble(self, request: Mapping[str, Any], *, dry_run: bool = False) -> Turn:
        """The request to send in place of this one. A dry run records nothing, and calls no hook or model."""
        return self._conversation.assemble(request, dry_run=dry_run)

    async def assemble_async(self, request: Mapping[str, Any], *, dry_run: bool = False) -> Turn:
        """`assemble`, without blocking the event loop."""
        return await self._conversation.assemble_async(request, dry_run=dry_run)

    def owns(self, name: str) -> bool:
        """Whether a tool call of this name is for `call` to answer."""
        return any(tool.name == name for tool in self._conversation.tools().values())

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> str:
        """Run one of our tools, and return the text to send as its result."""
        return self._conversation.call(name, arguments)

    def resolve(self, name: str, arguments: Arguments) -> tuple[str, Arguments]:
        """The call to run for the one that the model made: the same, unless it stands for a call to a found tool."""
        finder = self._conversation.finder
        if not (meant := finder and finder.resolve(name, arguments)):
            return name, arguments
        return meant[0], cast(
            Arguments, json.dumps(meant[1], ensure_ascii=False) if isinstance(arguments, str) else meant[1]
        )

    def read(self, id: str) -> str | bytes:
        """The exact original of a text or image. A LookupError if the id is unknown or was removed on purpose."""
        require_text("id", id)
        return self._conversation.read(id)

    def pin(self, text: str, *, name: str | None = None) -> None:
        """Keep this text in every request. It replaces an earlier pin of the same name; empty text removes that."""
        require_text("A pin's text", text)
        require_text("A pin's name", name, optional=True)
        text = printable(text)
        self._conversation.mark("pin", name or digest_of(text), text)

    def signal(self, name: str) -> None:
        """Tell the trigger what the transcript does not show, such as `tests_pass`. It holds for the next turn."""
        if name not in SIGNALS:
            raise InputError(f"Unknown signal {name!r}. Use one of: {', '.join(SIGNALS)}.")
        self._conversation.mark("signal", name, "")

    def compact(self, focus: str | None = None, *, before: int | None = None) -> None:
        """Compact at the next safe point. With `before`, the messages from that index on stay as they are."""
        require_text("focus", focus, optional=True)
        if before is not None and (not isinstance(before, int) or before < 0):
            raise InputError(f"before is the index of a message in the history, counted from 0, not {before!r}.")
        self._conversation.mark("compact", "" if before is None else str(before), focus or "")

    def retract(self, id: str, reason: str = "") -> None:
        """Hide a text for good, with whatever cites it, even though the history still holds it."""
        require_text("id", id)
        require_text("reason", reason)
        self._conversation.retract(id, reason)

    def erase(self) -> None:
        """Remove this conversation from the store for good, with the memories that it wrote."""
        self._conversation.erase()

    @staticmethod
    def has_placeholder(arguments: Mapping[str, Any] | str) -> bool:
        """Whether the model copied a stub into a call's arguments. Refuse such a call, or it may corrupt a file."""
        return holds_stub(arguments if isinstance(arguments, str) else repr(dict(arguments)))


def context_for(conversation: Conversation) -> Context:
    """For a conversation that an integration made, with settings that `Context` does not offer."""
    context = Context.__new__(Context)
    context._conversation = conversation
    return context
