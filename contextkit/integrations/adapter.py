"""What the framework adapters share: their options, and the conversations that they serve.

A framework calls the model and runs tools at different moments, perhaps in different processes. So each call brings
its own history, and a conversation is borrowed only for as long as it takes to answer.
"""

import asyncio
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from contextkit.context import Context
from contextkit.conversation.conversation import Conversation
from contextkit.conversation.failing_open import AS_IT_CAME, report_failure
from contextkit.conversation.settings import AfterRewrite, BeforeRewrite, Settings, Sources
from contextkit.conversation.turn import Turn
from contextkit.errors import ContextkitError, InputError
from contextkit.history.messages import Json
from contextkit.history.usage import Usage
from contextkit.integrations.pool import Lease, Pool, Scope
from contextkit.policy import Policy
from contextkit.summariser import SMALLEST_WINDOW
from contextkit.wire import Format
from contextkit.wire.base import tool_name


class Options(TypedDict, total=False):
    """As for `Context`."""

    policy: str | os.PathLike[str] | Policy | None
    root: str | os.PathLike[str] | None
    window: int | None
    summarizer: object
    sources: Sources | None
    before_rewrite: BeforeRewrite | None
    after_rewrite: AfterRewrite | None


@dataclass(frozen=True)
class ModelCall:
    scope: Scope
    request: Json
    summarizer: object
    """The agent's own model, for when the options name none."""


class Adapter:
    def __init__(self, format: Format, options: Options) -> None:
        settings = Settings.of(format, **options, is_steered_by_name=True)
        if settings.summarizer is None and settings.window:
            settings = replace(settings, policy=_with_summarizer_window(settings.policy, settings.window))
        self._format, self._settings, self._pool = format, settings, Pool()
        self.warn_once = self._pool.warn_once
        self.enabled = settings.policy.enabled
        self.tools = list(Conversation(settings).tools().values())

    def scope(self, namespace: object, conversation: object) -> Scope:
        if not namespace or not isinstance(namespace, str):  # a default would put one user's data with everyone's
            raise InputError(f"The namespace must be a name, such as a user's id as a string, not {namespace!r}.")
        return Scope(self._format.name, namespace, None if conversation is None else str(conversation))

    def assemble(self, call: ModelCall) -> Turn:
        with self._borrowed(self._lease_for(call)) as lease:
            return lease.conversation.assemble(call.request)

    async def assemble_async(self, call: ModelCall) -> Turn:
        with self._borrowed(await asyncio.to_thread(self._lease_for, call)) as lease:
            return await lease.conversation.assemble_async(call.request)

    @contextmanager
    def translating(self, scope: Scope) -> Iterator[None]:
        """If a framework's messages cannot be read or rebuilt, the caller goes on to send its own.

        Nothing can then be taken out of them, so the error stands wherever something might have to be.
        """
        try:
            yield
        except ContextkitError:
            raise
        except Exception as error:
            conversation = scope.opened(self._settings)
            if self._settings.redact or conversation.retracted():
                raise
            report_failure(conversation, error, AS_IT_CAME.detail)

    def answer(self, scope: Scope, history: list[Json], name: str, arguments: Mapping[str, Any] | str) -> str:
        """Run one of our tools. `history` is what the model had been given when it made the call."""
        with self._borrowed(self._pool.lease(scope, history, self._opened)) as lease:
            return lease.conversation.call(name, arguments, history)

    def context(self, scope: Scope) -> Context:
        if scope.conversation is None:
            raise InputError("Only a conversation with a name can be looked up. Pass its thread or session id.")
        with self._borrowed(self._pool.lease(scope, [], self._opened)) as lease:
            return lease.context

    def _lease_for(self, call: ModelCall) -> Lease:
        names = [tool_name(tool) for tool in call.request["tools"]]
        for tool in self.tools:
            own = (each for each, name in zip(call.request["tools"], names, strict=True) if name == tool.name)
            if any(each.get("description") != tool.description for each in own):
                raise InputError(
                    f"The agent has a tool named {tool.name!r}, and so has contextkit. Rename the agent's."
                )
        lease = self._pool.lease(call.scope, call.request[self._format.history_key], self._opened, call.request)
        if isinstance(summarizer := lease.conversation.settings.summarizer, _AgentModel):
            summarizer.ask = call.summarizer
        return lease

    def _opened(self, scope: Scope) -> Conversation:
        given = self._settings.summarizer
        return scope.opened(self._settings, summarizer=_AgentModel() if given is None else given)

    @contextmanager
    def _borrowed(self, lease: Lease) -> Iterator[Lease]:
        try:
            yield lease
        finally:
            self._pool.release(lease)


class _AgentModel:
    """Whichever model the agent last called in one conversation."""

    ask: Any = None

    def __call__(self, prompt: str) -> object:
        if self.ask is None:
            raise InputError("no model has been called in this conversation yet, and no summarizer was given")
        return self.ask(prompt)


def _with_summarizer_window(policy: Policy, window: int) -> Policy:
    """The agent's model reaches the summariser as a function, whose window it cannot know."""
    summarizer = policy.compaction.summarizer
    summarizer = summarizer.model_copy(update={"window": summarizer.window or max(window, SMALLEST_WINDOW)})
    return policy.model_copy(update={"compaction": policy.compaction.model_copy(update={"summarizer": summarizer})})


def usage(counts: Usage, reasoning_tokens: int) -> Json:
    """For `Turn.observe`."""
    return {
        "usage": {
            "prompt_tokens": counts.input_tokens,
            "prompt_tokens_details": {
                "cached_tokens": counts.cached_tokens,
                "cache_write_tokens": counts.written_tokens,
            },
            "cache_creation": {"ephemeral_1h_input_tokens": counts.hour_tokens},
            "output_tokens": counts.output_tokens,
            "output_tokens_details": {"reasoning_tokens": reasoning_tokens},
        }
    }


def overflow(error: Exception) -> Json:
    """For `Turn.observe`: an error that the framework knows to be an overflow, however the provider worded it."""
    return {"error": f"context_length_exceeded: {error}"}
