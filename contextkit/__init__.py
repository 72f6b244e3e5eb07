"""Keeps an LLM agent's request within the window without losing anything."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

from contextkit.errors import BudgetError, ContextkitError, InputError, PolicyError, StoreError

# Run from a clone, the source folder shadows the installed one, which alone has the kernels and data.
__path__ = extend_path(__path__, __name__)

__all__ = [
    "BudgetError",
    "Context",
    "ContextkitError",
    "Event",
    "Hit",
    "Index",
    "InputError",
    "MiniLM",
    "Policy",
    "PolicyError",
    "StoreError",
    "Turn",
    "context_of",
    "erase",
    "erase_namespace",
    "run_twice",
    "wrap",
]

# Each name is imported when first used, so that `import contextkit` and the command line start at once.
_HOMES = {
    "Context": "context",
    "Event": "history.events",
    "Hit": "retrieval.index",
    "Index": "retrieval.index",
    "MiniLM": "retrieval.encoders",
    "Policy": "policy",
    "Turn": "conversation.turn",
    "erase": "conversation.erasure",
    "erase_namespace": "conversation.erasure",
    "run_twice": "evaluation.stability",
    "context_of": "integrations.wrapping",
    "wrap": "integrations.wrapping",
}

if TYPE_CHECKING:
    from contextkit.context import Context
    from contextkit.conversation.erasure import erase, erase_namespace
    from contextkit.conversation.turn import Turn
    from contextkit.evaluation.stability import run_twice
    from contextkit.history.events import Event
    from contextkit.integrations.wrapping import context_of, wrap
    from contextkit.policy import Policy
    from contextkit.retrieval.encoders import MiniLM
    from contextkit.retrieval.index import Hit, Index
else:

    def __getattr__(name: str) -> object:
        if name == "vsa":
            return import_module("contextkit.vsa")
        if name not in _HOMES:
            raise AttributeError(f"module 'contextkit' has no attribute {name!r}")
        return getattr(import_module(f"contextkit.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
