"""`wrap` and `context_of`. Importing this loads neither SDK."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

from contextkit.errors import InputError
from contextkit.policy import Policy

if TYPE_CHECKING:
    from contextkit.context import Context
    from contextkit.conversation.settings import AfterRewrite, BeforeRewrite, Sources

Client = TypeVar("Client")


def wrap(
    client: Client,
    *,
    policy: str | os.PathLike[str] | Policy | None = None,
    root: str | os.PathLike[str] | None = None,
    window: int | None = None,
    summarizer: object = None,
    namespace: str = "default",
    conversation: str | None = None,
    sources: "Sources | None" = None,
    before_rewrite: "BeforeRewrite | None" = None,
    after_rewrite: "AfterRewrite | None" = None,
) -> Client:
    """A copy of an Anthropic or OpenAI client whose requests stay within the window.

    The options are those of `Context`; summaries are written through `client` unless `summarizer` is given. The
    headers `contextkit-namespace` and `contextkit-conversation` override those two options for one request.
    """
    from contextkit.conversation.settings import Settings
    from contextkit.integrations.host import Host
    from contextkit.wire import format_named

    attach = _attacher(client)
    settings = Settings.of(
        format_named("chat"),  # each request brings its own
        policy,
        root,
        window=window,
        summarizer=client if summarizer is None else summarizer,
        summarizer_is_provider=summarizer is None,
        namespace=namespace,
        conversation=conversation,
        sources=sources,
        before_rewrite=before_rewrite,
        after_rewrite=after_rewrite,
    )
    return cast(Client, attach(client, Host(settings)))


def context_of(response: object) -> "Context":
    """The Context of the conversation that a wrapped client's reply, stream or raw response belongs to."""
    from contextkit.integrations.host import context_behind

    context = context_behind(response)
    if context is None:
        raise InputError(
            f"This {type(response).__name__} has no Context. Pass the latest reply, stream or raw response of a "
            "wrapped client that is still in use, to a request that carried its whole history."
        )
    return context


def _attacher(client: object) -> Callable[..., object]:
    # Whoever has a client has imported its SDK, and should not wait for the other.
    packages = {ancestor.__module__.partition(".")[0] for ancestor in type(client).__mro__}
    if "anthropic" in packages and hasattr(client, "with_middleware"):
        from contextkit.integrations import anthropic_client

        return anthropic_client.attach
    if "openai" in packages and isinstance(client, sys.modules["openai"].OpenAI | sys.modules["openai"].AsyncOpenAI):
        from contextkit.integrations import openai_client

        return openai_client.attach
    raise InputError(
        f"wrap takes a client of the anthropic or openai package, such as anthropic.Anthropic(), not {client!r:.60}. "
        "With another client of the Messages, Chat Completions or Responses API, call Context.assemble on each turn, "
        "or run `contextkit proxy`. The native APIs of Gemini, Bedrock, Vertex and Ollama are not managed: use the "
        "openai package with their OpenAI-compatible address."
    )
