"""Each framework's real agent loop and real model classes, behind one interface, talking to the loopback provider.

A host keeps its conversations as that framework's users do, in the current folder: a new host resumes from there.
"""

import asyncio
import base64
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.wrap.loops import MODEL, log_text

INSTRUCTIONS = "You read logs."
REPLY_TOKENS = 500


def read(path: str) -> str:
    """Read a file."""
    return log_text(path)


def encoded(image):
    return base64.b64encode(image).decode()


class Host:
    def __init__(self, provider, format, *, stream=False, tools=(read,), model=None, thinking=None, **options):
        self.provider, self.format, self.stream, self.tools = provider, format, stream, tools
        self.model_name, self.thinking = model or MODEL[format], thinking
        self.adapter = self.adapter_class()(**options)

    def ask(self, text, conversation="one", **options):
        return asyncio.run(self.ask_async(text, conversation, **options))


class LangChain(Host):
    @staticmethod
    def adapter_class():
        pytest.importorskip("langchain", reason="needs the langchain extra")
        from contextkit.integrations.langchain import ContextMiddleware

        return ContextMiddleware

    def model(self):
        options = {"model": self.model_name, "api_key": "test-key", "max_tokens": REPLY_TOKENS, "max_retries": 0}
        if self.format == "anthropic":
            from langchain_anthropic import ChatAnthropic

            return ChatAnthropic(base_url=self.provider.url, thinking=self.thinking, **options)
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(base_url=f"{self.provider.url}/v1", use_responses_api=self.format == "responses", **options)

    def agent(self, checkpointer=None, before=(), **options):
        from langchain.agents import create_agent

        options |= {"system_prompt": INSTRUCTIONS, "middleware": [*before, self.adapter], "checkpointer": checkpointer}
        return create_agent(self.model(), self.tools, **options)

    def saver(self):
        from langgraph.checkpoint.sqlite import SqliteSaver

        return SqliteSaver.from_conn_string("checkpoints.db")

    def ask(self, text, conversation="one", **options):
        if self.stream:
            return super().ask(text, conversation, **options)
        with self.saver() as saver:
            return self.agent(saver).invoke(**self._run(text, conversation, **options))["messages"][-1].text

    async def ask_async(self, text, conversation, **options):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
            modes = ["values", "messages"] if self.stream else ["values"]
            events = self.agent(saver).astream(**self._run(text, conversation, **options), stream_mode=modes)
            return [state async for mode, state in events if mode == "values"][-1]["messages"][-1].text

    def _run(self, text, conversation, image=None, user=None):
        if image:
            text = [
                {"type": "text", "text": text},
                {"type": "image", "base64": encoded(image), "mime_type": "image/png"},
            ]
        config = {"configurable": {"thread_id": conversation}, "recursion_limit": 200}
        return {"input": {"messages": [{"role": "user", "content": text}]}, "config": config, "context": user}

    def saved(self, conversation="one"):
        """The text of each message in the framework's own record."""
        with self.saver() as saver:
            state = self.agent(saver).get_state({"configurable": {"thread_id": conversation}})
        return [message.text for message in state.values["messages"]]


class Agents(Host):
    shelves = False

    @staticmethod
    def adapter_class():
        pytest.importorskip("agents", reason="needs the openai-agents extra").set_trace_processors([])
        from contextkit.integrations.openai_agents import ContextFilter

        return ContextFilter

    def __init__(self, *arguments, namespace="default", **options):
        super().__init__(*arguments, **options)
        self.namespace = namespace

    @asynccontextmanager
    async def agent(self, **settings):
        import agents

        async with self.provider.openai(asynchronous=True) as client:
            model = agents.OpenAIResponsesModel if self.format == "responses" else agents.OpenAIChatCompletionsModel
            model = model(self.model_name, client)
            yield agents.Agent(
                name="reader",
                instructions=INSTRUCTIONS,
                model=self.adapter.model(model) if self.shelves else model,
                model_settings=agents.ModelSettings(max_tokens=REPLY_TOKENS, include_usage=True, **settings),
                tools=[*map(agents.function_tool, self.tools), *self.adapter.tools],
            )

    async def ask_async(self, text, conversation, image=None, user=None):
        from agents import Runner, SQLiteSession

        if image:
            picture = {"type": "input_image", "image_url": f"data:image/png;base64,{encoded(image)}"}
            text = [{"role": "user", "content": [{"type": "input_text", "text": text}, picture]}]
        session = SQLiteSession(conversation, "sessions.db")
        namespace = self.namespace(user) if callable(self.namespace) else self.namespace
        options = {"session": session, "max_turns": 100, "hooks": self.adapter.hooks}
        options["run_config"] = self.adapter.run_config(session, namespace=namespace)
        try:
            async with self.agent() as agent:
                if not self.stream:
                    result = await Runner.run(agent, text, **options)
                    self.usage = result.context_wrapper.usage
                    return result.final_output
                result = Runner.run_streamed(agent, text, **options)
                async for _ in result.stream_events():
                    pass
                self.usage = result.context_wrapper.usage
                return result.final_output
        finally:
            session.close()

    def saved(self, conversation="one"):
        from agents import SQLiteSession

        session = SQLiteSession(conversation, "sessions.db")
        items = asyncio.run(session.get_items())
        session.close()
        return [str(item.get("output") or item.get("content")) for item in items]


class PydanticAI(Host):
    @staticmethod
    def adapter_class():
        pytest.importorskip("pydantic_ai", reason="needs the pydantic-ai extra")
        from contextkit.integrations.pydantic_ai import ContextCapability

        return ContextCapability

    def model(self, client):
        if self.format == "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            return AnthropicModel(self.model_name, provider=AnthropicProvider(anthropic_client=client))
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        model = OpenAIResponsesModel if self.format == "responses" else OpenAIChatModel
        return model(self.model_name, provider=OpenAIProvider(openai_client=client))

    @asynccontextmanager
    async def agent(self, after=(), **options):
        from pydantic_ai import Agent

        settings = {"max_tokens": REPLY_TOKENS} | ({"anthropic_thinking": self.thinking} if self.thinking else {})
        options |= {"instructions": INSTRUCTIONS, "model_settings": settings, "capabilities": [self.adapter, *after]}
        async with self.provider.client(self.format, asynchronous=True) as client:
            yield Agent(self.model(client), tools=self.tools, **options)

    async def ask_async(self, text, conversation, image=None, user=None):
        from pydantic_ai import BinaryContent

        async def listen(context, events):
            async for _ in events:
                pass

        async with self.agent() as agent:
            result = await agent.run(
                [text, BinaryContent(image, media_type="image/png")] if image else text,
                message_history=self.messages(conversation),
                conversation_id=conversation,
                deps=user,
                event_stream_handler=listen if self.stream else None,
            )
        Path(f"{conversation}.json").write_bytes(result.all_messages_json())
        self.usage = result.usage
        return result.output

    def messages(self, conversation):
        from pydantic_ai import ModelMessagesTypeAdapter

        file = Path(f"{conversation}.json")
        return ModelMessagesTypeAdapter.validate_json(file.read_bytes()) if file.exists() else []

    def saved(self, conversation="one"):
        return [str(getattr(part, "content", "")) for message in self.messages(conversation) for part in message.parts]
