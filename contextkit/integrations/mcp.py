"""Recall and memory as an MCP server, for agents whose loop is not ours to wrap."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from contextkit.conversation import stored
from contextkit.errors import ContextkitError, InputError, missing_extra
from contextkit.forking import Lock
from contextkit.history.messages import Block, Media
from contextkit.history.tools import Reply
from contextkit.memory import Memory
from contextkit.memory.sources import Location
from contextkit.policy import Policy
from contextkit.retrieval.recall import RECALL, Document, Recall
from contextkit.store import Artifact, memory_store, open_store
from contextkit.wire.tokens import counter, printable

try:
    import anyio
    from mcp import stdio_server, types
    from mcp.server.lowlevel import Server
except ImportError:
    raise missing_extra("contextkit mcp", "mcp") from None

RECENT_CONVERSATIONS = 20

_RECALL = replace(
    RECALL,
    description="Search this project's memory, documents and recorded agent conversations with `query`, "
    "or read one item exactly with `id`.",
    parameters={
        "type": "object",
        "properties": {
            **RECALL.parameters["properties"],
            "conversation": {"type": "string", "description": "Search only the one with this name or id"},
        },
    },
)


class _Tools:
    def __init__(self, policy: Policy, root: Path, namespace: str, sources: Mapping[str, Location]) -> None:
        self._max_tokens = policy.recall.max_tokens
        self._count = counter(policy.tokenizer)
        self._store = open_store(policy, root, namespace)
        offering = policy.model_copy(update={"agent_tools": ("remember",)})
        self.memory = Memory(offering, root, namespace, self._store, self._count, sources=sources)
        # The store's own index is kept by conversation, so that erasing one is exact. This one spans many.
        self._scratch = memory_store(namespace)
        self._searcher = Recall(self._scratch, "", policy, self._count)
        self._lock = Lock()

    def call(self, name: str, arguments: Mapping[str, Any]) -> tuple[Reply, bool]:
        """The reply, and whether it is an error."""
        with self._lock:
            try:
                if name != RECALL.name:
                    reply = self.memory.call(name, arguments)
                    return Reply(reply), reply.startswith("Error:")
                return self._recall(dict(arguments)), False
            except ContextkitError as error:
                return Reply(f"Error: {error}"), True

    def _recall(self, arguments: dict[str, Any]) -> Reply:
        conversation, query = arguments.pop("conversation", None), arguments.get("query")
        if arguments.get("id"):
            return self._read(arguments)
        documents = self._documents(conversation)
        if not isinstance(query, str) or not query or conversation:
            return self._searcher.answer(arguments, documents)
        remembered = self.memory.search(query, self._max_tokens // 2 if documents else self._max_tokens)
        if remembered and not documents:
            return Reply(remembered)
        found = self._searcher.answer(arguments, documents, self._max_tokens - self._count(f"{remembered}\n\n"))
        return Reply(f"{remembered}\n\n{found}".lstrip())

    def _read(self, arguments: dict[str, Any]) -> Reply:
        """Whatever is read is paged from the scratch store, so that a search within it leaves no index behind."""
        id = str(arguments["id"]).strip()
        original = self.memory.read(id)
        found = Artifact(id, original, "text/plain") if original else self._store.read(id)
        content = found.content
        item = Block(content, self._count) if isinstance(content, str) else Media(found.media_type, content, 0)
        self._scratch.put("", [item])
        return self._searcher.answer({**arguments, "id": item.digest}, [])

    def _documents(self, wanted: object) -> list[Document]:
        rows = self._store.log.conversations()
        if wanted:
            rows = [row for row in rows if row.name == wanted or row.id.startswith(str(wanted))]
            if not rows:
                raise InputError("No conversation has that name or id. Leave it out to search the recent ones.")
        return [
            replace(document, label=f"{document.label}, conversation {row.name or row.id[:12]}", conversation=row.id)
            for row in reversed(rows[:RECENT_CONVERSATIONS])
            for document in stored.documents(self._store, row.id, self._count)
        ]


def serve(policy: Policy, root: Path, namespace: str, sources: Mapping[str, Location]) -> None:
    """Answer on standard input and output until the client leaves."""
    tools = _Tools(policy, root, namespace, sources)
    offered = [
        types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
        for tool in (_RECALL, *tools.memory.tools())
    ]

    async def list_tools(context: object, request: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=offered)

    async def call_tool(context: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        reply, failed = await anyio.to_thread.run_sync(tools.call, request.name, request.arguments or {})
        images = [
            types.ImageContent(data=b64encode(item.data).decode(), mime_type=item.media_type)
            for item in reply.media
            if item.media_type.startswith("image/")
        ]
        return types.CallToolResult(content=[types.TextContent(text=printable(reply)), *images], is_error=failed)

    async def run() -> None:
        standing = tools.memory.tier1() or None
        server = Server("contextkit", instructions=standing, on_list_tools=list_tools, on_call_tool=call_tool)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
