"""The keys by which a history finds its unnamed conversation. `conversation/identity.py` makes them."""

from collections.abc import Iterable
from typing import NamedTuple

from contextkit.store.database import Database

HANDLE_TABLES = """
ALTER TABLE conversations ADD COLUMN latest TEXT NOT NULL DEFAULT '';
CREATE TABLE handles (
    namespace {key} NOT NULL, key {key} NOT NULL, conversation {key} NOT NULL,
    turn TEXT NOT NULL, opening INTEGER NOT NULL,
    PRIMARY KEY (namespace, key, conversation)) {clustered};
CREATE INDEX handles_by_conversation ON handles (namespace, conversation)
"""
MOST_FOUND = 64


class Found(NamedTuple):
    key: str
    conversation: str
    opening: int
    """How many messages its first request had."""
    latest: str
    """The key of the history that its latest turn was given."""


class HandleTable:
    def __init__(self, database: Database, scope: str) -> None:
        self._database, self._scope = database, scope

    def add(self, conversation: str, keys: Iterable[str], opening: int, turn: str = "") -> None:
        """With a `turn`, they hold only while that is the conversation's latest."""
        rows = [(self._scope, key, conversation, turn, opening) for key in keys]
        self._database.run_many("INSERT INTO handles VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def drop_passing(self, conversation: str) -> None:
        sql = "DELETE FROM handles WHERE namespace = ? AND conversation = ? AND turn != ''"
        self._database.run(sql, self._scope, conversation)

    def find(self, keys: Iterable[str], history: Iterable[str]) -> list[Found]:
        """Those whose latest turn is among the keys of `history` come first, and then the most recently used."""
        rows = self._database.rows(
            "SELECT key, conversation, opening, latest FROM handles JOIN conversations USING (namespace, conversation)"
            " WHERE namespace = ? AND key IN ? AND turn IN ('', latest)"
            f" ORDER BY latest IN ? DESC, at DESC LIMIT {MOST_FOUND}",
            *(self._scope, list(keys), list(history)),
        )
        return [Found(*row) for row in rows]
