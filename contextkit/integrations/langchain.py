"""LangChain and LangGraph: `create_agent(model, tools, middleware=[ContextMiddleware()])`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import count, groupby
from typing import Any, Unpack

from contextkit.context import Context
from contextkit.conversation.turn import Turn
from contextkit.errors import missing_extra
from contextkit.history.messages import Json
from contextkit.history.tools import Tool
from contextkit.history.usage import Usage
from contextkit.integrations.adapter import Adapter, ModelCall, Options, overflow, usage
from contextkit.integrations.mirror import BLOCKS, before_last_reply, text_block
from contextkit.integrations.pool import MAX_RETRIES, Scope
from contextkit.summariser import Metered
from contextkit.wire.base import images_of
from contextkit.wire.media import base64_of

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import ToolStrategy
    from langchain.tools import ToolRuntime
    from langchain_core.exceptions import ContextOverflowError
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_function
    from langgraph.constants import TAG_NOSTREAM
    from langgraph.runtime import Runtime

    from contextkit.integrations.langchain_messages import Transcript
    from contextkit.integrations.langchain_tools import answered, declared
except ImportError as error:
    raise missing_extra("The LangChain middleware", "langchain") from error

__all__ = ["ContextMiddleware"]

QUOTED = "Quoted from the tool result above, not sent by the user:"


class ContextMiddleware(AgentMiddleware[Any, Any, Any]):
    """Keeps each model call within the window. The graph's state and checkpoints keep every message.

    The options are those of `Context`. A thread is a conversation. `namespace` may be a function of the run's
    `context`. List this last, so that it sees what other middleware has added.
    """

    def __init__(self, *, namespace: str | Callable[[Any], str] = "default", **options: Unpack[Options]) -> None:
        self._adapter = Adapter(BLOCKS, options)
        self._namespace = namespace
        self.tools = [self._tool(tool) for tool in self._adapter.tools]

    def context(self, thread_id: str, *, namespace: str | None = None) -> Context:
        """The Context of a thread, to pin, signal, compact, retract or read."""
        scope = self._adapter.scope(self._namespace if namespace is None else namespace, thread_id)
        return self._adapter.context(scope)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        if not (self._adapter.enabled and request.messages):
            return handler(request)
        for retries in count():
            turn, sent = Turn({}, 0), request
            with self._adapter.translating(self._scope(request.runtime)):
                call, fitted = self._read(request)
                sent, turn = fitted(assembled := self._adapter.assemble(call)), assembled
            try:
                response = handler(sent)
                break
            except Exception as error:
                if not turn.observe(_failure(error)) or retries == MAX_RETRIES:
                    raise
        turn.observe(_usage(response))
        return answered(response, turn)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        if not (self._adapter.enabled and request.messages):
            return await handler(request)
        for retries in count():
            turn, sent = Turn({}, 0), request
            with self._adapter.translating(self._scope(request.runtime)):
                call, fitted = self._read(request)
                sent, turn = fitted(assembled := await self._adapter.assemble_async(call)), assembled
            try:
                response = await handler(sent)
                break
            except Exception as error:
                if not await asyncio.to_thread(turn.observe, _failure(error)) or retries == MAX_RETRIES:
                    raise
        await asyncio.to_thread(turn.observe, _usage(response))
        return await asyncio.to_thread(answered, response, turn)

    def _read(self, request: ModelRequest[Any]) -> tuple[ModelCall, Callable[[Turn], ModelRequest[Any]]]:
        """The call for a Context to assemble, and the function that puts its answer in LangChain's terms."""
        model, transcript = request.model, Transcript(request.messages, _receipts(request))
        names = {tool.name for tool in request.tools if isinstance(tool, BaseTool)}
        tools = [*request.tools, *(tool for tool in self.tools if tool.name not in names)]  # a selector may drop ours

        def setting(*keys: str) -> Any:
            return next(
                filter(None, (request.model_settings.get(key, getattr(model, key, None)) for key in keys)), None
            )

        body = {
            "model": setting("model_name", "model", "model_id"),
            "max_tokens": setting("max_tokens", "max_output_tokens"),
            "thinking": setting("thinking"),
            "system": request.system_prompt,
            "tools": [convert_to_openai_function(tool) if isinstance(tool, BaseTool) else tool for tool in tools],
            "tool_choice": {"name": request.tool_choice}
            if isinstance(request.tool_choice, str)
            else request.tool_choice,
            "messages": transcript.history,
        }

        def summarise(prompt: str) -> Metered:
            """The run's callbacks, which count its usage, come along in the context."""
            reply = model.invoke(prompt, {"tags": [TAG_NOSTREAM]})
            return Metered(str(reply.text), _counts(reply.usage_metadata or {}))

        def fitted(turn: Turn) -> ModelRequest[Any]:
            messages = list(_with_recalled_images_apart(transcript.restored(turn.request["messages"])))
            smaller = request.override(messages=messages, tools=declared(tools, turn))
            if "thinking" in turn.request:
                return smaller
            off = {"thinking": {"type": "disabled"}}  # the model's own field wins over the call's settings
            return smaller.override(model=model.model_copy(update=off), model_settings=request.model_settings | off)

        return ModelCall(self._scope(request.runtime), body, summarise), fitted

    def _scope(self, runtime: Runtime[Any] | ToolRuntime[Any, Any]) -> Scope:
        namespace = self._namespace(runtime.context) if callable(self._namespace) else self._namespace
        return self._adapter.scope(namespace, runtime.execution_info.thread_id if runtime.execution_info else None)

    def _tool(self, tool: Tool) -> BaseTool:
        def run(runtime: ToolRuntime, **arguments: Any) -> str | list[Json]:
            history = before_last_reply(Transcript(runtime.state["messages"]).history)
            reply = self._adapter.answer(self._scope(runtime), history, tool.name, arguments)
            images = [
                {"type": "image", "base64": base64_of(each), "mime_type": each.media_type} for each in images_of(reply)
            ]
            return [text_block(str(reply)), *images] if images else str(reply)

        return StructuredTool(name=tool.name, description=tool.description, args_schema=tool.parameters, func=run)


def _receipts(request: ModelRequest[Any]) -> list[tuple[str, str | None]]:
    """The usual wording is known without this. Only a `ToolStrategy` can change it."""
    strategy = request.response_format
    if not isinstance(strategy, ToolStrategy):
        return []
    return [(spec.name, strategy.tool_message_content) for spec in strategy.schema_specs]


def _with_recalled_images_apart(messages: list[AnyMessage]) -> Iterator[AnyMessage]:
    """Chat Completions takes no image in a tool message, and LangChain would send one all the same."""
    for _, run in groupby(messages, key=lambda message: message.type == "tool"):
        images: list[Any] = []
        for message in run:
            if isinstance(message, ToolMessage) and message.name == "recall" and isinstance(message.content, list):
                images += [part for part in message.content if isinstance(part, dict) and part["type"] == "image"]
                message = message.model_copy(update={"content": str(message.text)})
            yield message
        if images:
            yield HumanMessage([text_block(QUOTED), *images])


def _failure(error: Exception) -> object:
    return overflow(error) if isinstance(error, ContextOverflowError) else error


def _usage(response: ModelResponse[Any]) -> Json:
    reported = next((each.usage_metadata for each in response.result if isinstance(each, AIMessage)), None)
    return usage(_counts(reported), reported.get("output_token_details", {}).get("reasoning", 0)) if reported else {}


def _counts(reported: Mapping[str, Any]) -> Usage:
    details = reported.get("input_token_details", {})
    hour = details.get("ephemeral_1h_input_tokens") or 0
    written = details.get("cache_creation") or hour + (details.get("ephemeral_5m_input_tokens") or 0)
    totals = reported.get("input_tokens", 0), reported.get("output_tokens", 0)
    return Usage(*totals, details.get("cache_read") or 0, written, hour)
