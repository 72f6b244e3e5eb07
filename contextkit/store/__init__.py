"""Everything that outlives a process: artifacts by hash, the log, and saved values. Only this package knows SQL."""

from contextkit.store.database import ConflictError
from contextkit.store.log import ConversationRow
from contextkit.store.migrations import NewerFormatError
from contextkit.store.opening import memory_store, open_store
from contextkit.store.store import Artifact, CorruptError, Store

__all__ = [
    "Artifact",
    "ConflictError",
    "ConversationRow",
    "CorruptError",
    "NewerFormatError",
    "Store",
    "memory_store",
    "open_store",
]
