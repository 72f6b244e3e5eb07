"""Pydantic AI: `Agent(model, capabilities=[ContextCapability()])`."""

import asyncio
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self, Unpack

from contextkit.context import Context
from contextkit.conversation.finder import finder_of
from contextkit.conversation.turn import Turn
from contextkit.errors import missing_extra
from contextkit.history.messages import Json
from contextkit.history.tools import Tool
from contextkit.history.usage import Usage
from contextkit.integrations.adapter import Adapter, ModelCall, Options, overflow, usage
from contextkit.integrations.mirror import BLOCKS, before_last_reply
from contextkit.integrations.pool import MAX_RETRIES, Scope
from contextkit.summariser import Metered
from contextkit.wire.base import images_of

try:
    import pydantic_ai
    from pydantic_ai import (
        AbstractToolset,
        AgentRunResult,
        BinaryContent,
        FunctionToolset,
        ModelRequest,
        ModelResponse,
        RetryModelRequest,
        RunContext,
        ToolDefinition,
    )
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.direct import model_request
    from pydantic_ai.exceptions import ModelContextWindowExceededError
    from pydantic_ai.messages import ToolCallPart
    from pydantic_ai.models import ModelRequestContext

    from contextkit.integrations.pydantic_ai_messages import PydanticTranscript
    from contextkit.integrations.pydantic_ai_notes import RunWatcher
    from contextkit.integrations.pydantic_ai_tools import WithFinder, declared, definitions, resolved
except ImportError as error:
    raise missing_extra("The Pydantic AI capability", "pydantic-ai") from error

__all__ = ["ContextCapability"]


class ContextCapability(AbstractCapability[Any]):
    """Keeps each model request within the window. The run's own history keeps every message.

    The options are those of `Context`. A `conversation_id` is a conversation. `namespace` may be a function of the
    run's `deps`. List this last, so that it sees what other capabilities have added.
    """

    def __init__(self, *, namespace: str | Callable[[Any], str] = "default", **options: Unpack[Options]) -> None:
        self._adapter = Adapter(BLOCKS, options)
        self._namespace = namespace
        self._toolset = FunctionToolset([self._tool(tool) for tool in self._adapter.tools], id="contextkit")
        self._turn: Turn | None = None
        self._retries = 0
        self._watcher = RunWatcher()

    def context(self, conversation_id: str, *, namespace: str | None = None) -> Context:
        """The Context of a conversation, to pin, signal, compact, retract or read."""
        scope = self._adapter.scope(self._namespace if namespace is None else namespace, conversation_id)
        return self._adapter.context(scope)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        return WithFinder(toolset, lambda: self._turn) if self._adapter.enabled else None

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """Each run has its own request in flight."""
        own = copy(self)
        own._watcher = RunWatcher()
        return own

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        self._watcher.starting(ctx, call)
        return args

    async def after_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any], result: Any
    ) -> Any:
        self._watcher.finished(call, result)
        return result

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        """A run may end on results that no model has seen yet."""
        if self._adapter.enabled:
            self._watcher.read(result.all_messages(), ctx.prompt)
            if self._watcher.unsaved:
                self._watcher.save_in(result.response)
        return result

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if not self._adapter.enabled:
            return request_context
        with self._adapter.translating(self._scope(ctx)):
            if fitted := await self._fitted(ctx, request_context):
                return fitted
        self._turn = None
        parameters = declared(request_context.model_request_parameters, None)
        return replace(request_context, model_request_parameters=parameters)

    async def _fitted(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> ModelRequestContext | None:
        parameters = request_context.model_request_parameters
        self._watcher.read(request_context.messages, ctx.prompt)
        transcript = PydanticTranscript(request_context.messages, self._watcher.unsaved)
        if not transcript.history:  # instructions alone
            return None

        async def summarise(prompt: str) -> Metered:
            reply = await model_request(request_context.model, [ModelRequest.user_text_prompt(prompt)])
            ctx.usage.incr(reply.usage)  # not `requests`, whose limit could then end a run that used to finish
            return Metered(reply.text or "", _counts(reply))

        call = ModelCall(self._scope(ctx), _request(request_context, transcript.history), summarise)
        self._turn = await self._adapter.assemble_async(call)
        settings: Any = request_context.model_settings
        if "thinking" not in self._turn.request:
            settings = {**(settings or {}), "anthropic_thinking": {"type": "disabled"}}
        messages = transcript.restored(self._turn.request["messages"])
        parameters = declared(parameters, self._turn)
        return replace(request_context, messages=messages, model_settings=settings, model_request_parameters=parameters)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self._retries = 0
        self._watcher.save_in(response)
        await self._observe(usage(_counts(response), response.usage.output_reasoning_tokens))
        return resolved(response, finder) if (finder := finder_of(self._turn)) else response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        learned = await self._observe(overflow(error) if isinstance(error, ModelContextWindowExceededError) else error)
        if not learned or self._retries == MAX_RETRIES:
            raise error
        self._retries += 1
        raise RetryModelRequest() from error

    async def _observe(self, outcome: object) -> bool:
        return self._turn is not None and await asyncio.to_thread(self._turn.observe, outcome)

    def _scope(self, ctx: RunContext[Any]) -> Scope:
        namespace = self._namespace(ctx.deps) if callable(self._namespace) else self._namespace
        return self._adapter.scope(namespace, ctx.conversation_id)

    def _tool(self, tool: Tool) -> pydantic_ai.Tool[Any]:
        def run(ctx: RunContext[Any], /, **arguments: Any) -> object:
            history = before_last_reply(PydanticTranscript(ctx.messages, {}).history)
            reply = self._adapter.answer(self._scope(ctx), history, tool.name, arguments)
            images = [BinaryContent(image.data, media_type=image.media_type) for image in images_of(reply)]
            return [str(reply), *images] if images else str(reply)

        return pydantic_ai.Tool.from_schema(run, tool.name, tool.description, tool.parameters, takes_ctx=True)


def _counts(response: ModelResponse) -> Usage:
    used = response.usage
    return Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)


def _request(context: ModelRequestContext, history: list[Json]) -> Json:
    model, parameters = context.model, context.model_request_parameters
    settings: Json = {**(model.settings or {}), **(context.model_settings or {})}
    thinks = model.system == "anthropic" and (settings.get("thinking") or parameters.thinking)
    manual = {"type": "enabled"} if thinks and not model.profile.get("anthropic_supports_adaptive_thinking") else None
    choice = settings.get("tool_choice")
    chosen = choice if isinstance(choice, list) else getattr(choice, "function_tools", ())
    return {
        "model": model.model_name,
        "max_tokens": settings.get("max_tokens"),
        "thinking": settings.get("anthropic_thinking") or manual,
        "system": "\n\n".join(part.content for part in parameters.instruction_parts or ()),
        "tools": definitions(parameters),
        "tool_choice": [{"name": name} for name in chosen],
        "output_config": parameters.output_object and parameters.output_object.json_schema,
        "messages": history,
    }
