"""The OpenAI Agents SDK: an input filter, the tools that go with it, and hooks that report usage."""

import asyncio
import inspect
from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from contextkit.context import Context
from contextkit.conversation.finder import finder_of
from contextkit.conversation.turn import Turn
from contextkit.errors import BudgetError, InputError, missing_extra
from contextkit.history.messages import Json
from contextkit.history.tools import Tool
from contextkit.history.usage import Usage
from contextkit.integrations.adapter import Adapter, ModelCall, Options, usage
from contextkit.integrations.pool import MAX_RETRIES, Scope
from contextkit.summariser import Metered
from contextkit.wire.base import images_of
from contextkit.wire.media import data_url

try:
    from agents import (
        Agent,
        FunctionTool,
        ItemHelpers,
        Model,
        ModelResponse,
        ModelRetrySettings,
        ModelSettings,
        ModelTracing,
        RetryDecision,
        RetryPolicyContext,
        RunConfig,
        RunContextWrapper,
        RunHooks,
        Session,
        ToolOutputImage,
        ToolOutputText,
    )
    from agents.models import get_default_model
    from agents.run_config import CallModelData, ModelInputData
    from agents.tool_context import ToolContext

    from contextkit.integrations.openai_agents_items import AgentsTranscript
    from contextkit.integrations.openai_agents_tools import (
        ITEMS,
        OURS,
        SHELVES,
        FittedInput,
        definitions,
        is_needed,
        shelving,
    )
except ImportError as error:
    raise missing_extra("The OpenAI Agents SDK filter", "openai-agents") from error

__all__ = ["ContextFilter"]

ANY_RETRIES = 100  # a RunConfig needs one limit for all its agents, so the policy applies the real ones
NO_TOOLS = "The agent {!r} lacks contextkit's tools, so its input is sent as it is. Add *filter.tools to its tools."
SERVER_HISTORY = (
    "contextkit cannot manage a history that the server holds, and sends it as it is. "
    "Use a session in place of previous_response_id or conversation_id."
)
MANY_TOOLS = "If it is the tools, give the agent model=filter.model(its_model), which declares them as they are needed."
NO_FILTER = "This tool is not available in this run. Go on without it."


@dataclass
class _Step:
    """One model call, with the retries and tool calls that follow from it."""

    filter: "_Filter"
    call: ModelCall
    agent: Agent[Any]
    given: list[Any]
    sent: ModelInputData
    awaits_model: bool
    """The model is one from `ContextFilter.model`, which fits its own input, and it has not answered yet."""
    turn: Turn | None = None
    retries: int = 0

    async def fit(self, items: list[Any], **changes: Any) -> tuple[list[Any], Turn]:
        transcript = AgentsTranscript(items, self.agent)
        self.call = replace(self.call, request=self.call.request | {"input": transcript.history} | changes)
        self.turn = await self.filter.adapter.assemble_async(self.call)
        return transcript.restored(self.turn.request["input"], nested=not self.retries), self.turn


# The SDK tells neither hooks nor tools which input they follow, but runs them in the filter's task or its children.
_step: ContextVar[_Step | None] = ContextVar("contextkit_step", default=None)
_agent_retry: ContextVar[ModelRetrySettings | None] = ContextVar("contextkit_agent_retry", default=None)


class ContextFilter:
    """Keeps each model call within the window. Sessions, results and run states keep every item.

    The options are those of `Context`. Give each agent `tools`, and each run `run_config(...)` and `hooks`.
    """

    def __init__(self, *, namespace: str = "default", **options: Unpack[Options]) -> None:
        self._adapter = Adapter(ITEMS, options)
        self._namespace = namespace
        self.tools = [self._tool(tool) for tool in self._adapter.tools]
        self.tools += [_finder_tool(tool) for tool in OURS if self._adapter.enabled]
        self.hooks: RunHooks[Any] = _UsageHooks()

    def run_config(
        self, session: Session | str | None = None, *, namespace: str | None = None, base: RunConfig | None = None
    ) -> RunConfig:
        """`base` with this filter after its own. The conversation is named by `session`, or else by its `group_id`."""
        base = base or RunConfig()
        if not self._adapter.enabled:
            return base
        filter = _Filter(self._adapter, self._scope(session or base.group_id, namespace), base)
        retry = ModelSettings(retry=ModelRetrySettings(max_retries=ANY_RETRIES, policy=filter.retry))
        settings = base.model_settings.resolve(retry) if base.model_settings else retry
        return replace(base, call_model_input_filter=filter, model_settings=settings)

    def model(self, model: Model) -> Model:
        """A copy of the model, for an agent with so many tools that they must be found rather than declared."""
        if not isinstance(model, Model):
            raise InputError(f"model takes a Model, not {model!r:.60}. For a name: MultiProvider().get_model(name).")
        return model if hasattr(model, SHELVES) else shelving(model, _fitted_for_model)

    def context(self, session: Session | str, *, namespace: str | None = None) -> Context:
        """The Context of a session, to pin, signal, compact, retract or read."""
        return self._adapter.context(self._scope(session, namespace))

    def _scope(self, session: Session | str | None, namespace: str | None) -> Scope:
        name = getattr(session, "session_id", session)
        return self._adapter.scope(self._namespace if namespace is None else namespace, name)

    def _tool(self, tool: Tool) -> FunctionTool:
        async def run(context: ToolContext[Any], arguments: str) -> object:
            step = _step.get()
            if not (step and context.run_config and context.run_config.call_model_input_filter is step.filter):
                return NO_FILTER  # the step is some earlier run's
            scope, history = step.call.scope, step.call.request["input"]
            reply = await asyncio.to_thread(self._adapter.answer, scope, history, tool.name, arguments)
            images = [ToolOutputImage(image_url=data_url(image)) for image in images_of(reply)]
            return [ToolOutputText(text=str(reply)), *images] if images else str(reply)

        return FunctionTool(tool.name, tool.description, tool.parameters, run, strict_json_schema=False)


@dataclass(eq=False)
class _Filter:
    adapter: Adapter
    scope: Scope
    base: RunConfig
    uncounted: deque[ModelResponse] = field(default_factory=deque)
    """Summaries. They wait for a hook, since a filter is not given the run's usage."""

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given, agent = data.model_data, data.agent
        if self.base.call_model_input_filter:
            given = await _settled(self.base.call_model_input_filter(data))
        settings = agent.model_settings.resolve(self.base.model_settings)
        _agent_retry.set(settings.retry)
        _step.set(None)
        if self._manages(agent, given.input):
            with self.adapter.translating(self.scope):
                return await self._fitted(given, agent, settings)
        return given

    async def _fitted(self, given: ModelInputData, agent: Agent[Any], settings: ModelSettings) -> ModelInputData:
        model = self.base.model or agent.model or get_default_model()
        request = {
            "model": getattr(model, "model", model) if isinstance(getattr(model, "model", model), str) else None,
            "max_output_tokens": settings.max_tokens,
            "instructions": given.instructions,
            "tools": definitions(agent.tools),
            "tool_choice": {"name": settings.tool_choice} if isinstance(settings.tool_choice, str) else None,
        }
        call = ModelCall(self.scope, request, lambda prompt: self._summarise(model, prompt))
        sent = ModelInputData(given.input, given.instructions)
        step = _Step(self, call, agent, given.input, sent, awaits_model=hasattr(model, SHELVES))
        if not step.awaits_model:
            try:
                sent.input, _ = await step.fit(step.given)
            except BudgetError as error:
                raise BudgetError(f"{error} {MANY_TOOLS}") from None
        _step.set(step)
        return sent

    async def retry(self, failure: RetryPolicyContext) -> bool | RetryDecision:
        """The SDK does not filter again for a retry, but reads again what the filter returned."""
        step, own = _step.get(), _agent_retry.get()
        if step and step.turn and bool(await asyncio.to_thread(step.turn.observe, failure.error)):
            if step.retries == MAX_RETRIES:
                return False
            step.retries += 1
            if not step.awaits_model:
                step.sent.input, _ = await step.fit(step.given)
            return RetryDecision(retry=True, delay=0)
        if not (own and own.policy) or failure.attempt - (step.retries if step else 0) > (own.max_retries or 0):
            return False
        decision: bool | RetryDecision = await _settled(own.policy(failure))
        return decision

    def _manages(self, agent: Agent[Any], items: list[Any]) -> bool:
        if not any(tool.name == "recall" for tool in agent.tools):
            self.adapter.warn_once(NO_TOOLS.format(agent.name))
            return False
        # The filter is not told of a history on the server. It gets only the new items, which open with a result.
        if items and str(items[0].get("type")).endswith("_output"):
            self.adapter.warn_once(SERVER_HISTORY)
            return False
        return bool(items)

    async def _summarise(self, model: str | Model, prompt: str) -> Metered:
        model = model if isinstance(model, Model) else self.base.model_provider.get_model(model)
        unchained: dict[str, Any] = {"previous_response_id": None, "conversation_id": None, "prompt": None}
        response = await model.get_response(
            None, prompt, ModelSettings(), [], None, [], ModelTracing.DISABLED, **unchained
        )
        self.uncounted.append(response)
        return Metered(
            "".join(ItemHelpers.extract_last_text(item) or "" for item in response.output), _counts(response)
        )


class _UsageHooks(RunHooks[Any]):
    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        if (step := _step.get()) and step.turn:
            while step.filter.uncounted:
                context.usage.add(step.filter.uncounted.popleft().usage)
            reported = usage(_counts(response), response.usage.output_tokens_details.reasoning_tokens)
            await asyncio.to_thread(step.turn.observe, reported)


def _counts(response: ModelResponse) -> Usage:
    used, details = response.usage, response.usage.input_tokens_details
    written = getattr(details, "cache_write_tokens", 0)  # older versions of the OpenAI SDK lack it
    return Usage(used.input_tokens, used.output_tokens, details.cached_tokens, written)


async def _fitted_for_model(items: list[Any], tools: list[Json], can_shelve: bool) -> FittedInput | None:
    step = _step.get()
    if not (step and step.awaits_model):
        return None
    fitted = await step.fit(items, tools=tools, **{SHELVES: can_shelve})
    return FittedInput(*fitted, lambda: setattr(step, "awaits_model", False))


def _finder_tool(tool: Tool) -> FunctionTool:
    async def run(context: ToolContext[Any], arguments: str) -> str:
        finder = finder_of(step.turn) if (step := _step.get()) else None
        return str(await asyncio.to_thread(finder.run, tool.name, arguments)) if finder else NO_FILTER

    return FunctionTool(
        tool.name, tool.description, tool.parameters, run, strict_json_schema=False, is_enabled=is_needed
    )


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
