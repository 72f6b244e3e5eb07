"""The log of one namespace: conversations, their message chains, and what was decided at each node."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from contextkit.history.records import Mark, Node, TurnRecord
from contextkit.store.database import Database, Row, compressed, pack, unpack
from contextkit.store.erasures import erased_at

ANSWER_COLUMNS = "node, setup, view, at, tokens, events, reported, system_messages"

_ABOUT = "conversation, name, format, head, started, at"
_CONVERSATIONS = f"SELECT {_ABOUT} FROM conversations WHERE namespace = ?"
_IF_KNOWN = "ON CONFLICT (namespace, conversation) DO UPDATE SET"
_SAME_TURN = "namespace = ? AND node = ? AND setup = ? AND at = ?"
_ANSWERS = f"SELECT {ANSWER_COLUMNS} FROM answers WHERE namespace = ?"

# Left to itself, PostgreSQL takes a new namespace to be small, and reads all of it for each node.
_PARENT = {
    "sqlite": "nodes WHERE nodes.namespace = ? AND nodes.id = chain.parent",
    "postgres": "LATERAL (SELECT * FROM nodes WHERE namespace = ? AND id = chain.parent LIMIT 1) AS nodes",
}


@dataclass(frozen=True)
class ConversationRow:
    id: str
    name: str | None
    format: str
    head: str
    """The node of its latest turn."""
    started: float
    at: float
    """When it was last used."""


class LogTables:
    def __init__(self, database: Database, scope: str) -> None:
        self._database = database
        self._scope = scope

    def touch(
        self,
        conversation: str,
        name: str | None,
        format: str,
        head: str,
        at: float,
        latest: str = "",
        after: TurnRecord | None = None,
    ) -> None:
        """`latest` is the key of the caller's own list, by which `handles` knows the turn.

        If the turn `after` has been removed, this fails, and with it the transaction that builds on that turn.
        """
        started, guard = (f"(SELECT at FROM answers WHERE {_SAME_TURN})", self._same(after)) if after else ("?", [at])
        self._database.run(
            f"INSERT INTO conversations VALUES (?, ?, ?, ?, ?, {started}, ?, ?) {_IF_KNOWN}"
            " format = excluded.format, head = excluded.head, at = excluded.at, latest = excluded.latest",
            *(self._scope, conversation, None if name is None else pack(name), format, head, *guard, at, latest),
        )

    def require(self, conversation: str, turn: TurnRecord) -> None:
        """Changes nothing, but fails as `touch` does. It needs no answer, so it can travel with other writes."""
        self._database.run(
            f"INSERT INTO conversations VALUES (?, ?, NULL, '', '', (SELECT at FROM answers WHERE {_SAME_TURN}), 0, '')"
            " ON CONFLICT DO NOTHING",
            *(self._scope, conversation, *self._same(turn)),
        )

    def holds(self, turn: TurnRecord) -> bool:
        return bool(self._database.rows(f"SELECT 1 FROM answers WHERE {_SAME_TURN}", *self._same(turn)))

    def was_erased(self, conversation: str) -> bool:
        return erased_at(self._database, self._scope, conversation) is not None

    def _same(self, turn: TurnRecord) -> list[object]:
        return [self._scope, turn.node, turn.setup, turn.at]

    def announce(self, conversation: str, name: str, format: str, at: float) -> None:
        """Note that a named conversation is in use, although it may have had no turn yet."""
        row = self._scope, conversation, pack(name), format, conversation, at, at, ""
        self._database.run(
            f"INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?) {_IF_KNOWN} at = excluded.at", *row
        )

    def conversation(self, id: str) -> ConversationRow | None:
        rows = self._database.rows(f"{_CONVERSATIONS} AND conversation = ?", self._scope, id)
        return _conversation(rows[0]) if rows else None

    def conversations(self) -> list[ConversationRow]:
        """Newest first."""
        return [_conversation(row) for row in self._database.rows(f"{_CONVERSATIONS} ORDER BY at DESC", self._scope)]

    def named(self, name: str) -> list[ConversationRow]:
        """One name may have been used with several formats."""
        return list(map(_conversation, self._database.rows(f"{_CONVERSATIONS} AND name = ?", self._scope, pack(name))))

    def beginning_with(self, digits: str) -> list[ConversationRow]:
        sql = f"{_CONVERSATIONS} AND conversation >= ? AND conversation < ?"
        return list(map(_conversation, self._database.rows(sql, self._scope, digits, f"{digits}g")))

    def add_nodes(self, conversation: str, nodes: Sequence[Node]) -> None:
        self._database.run_many(
            "INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [(self._scope, node.id, conversation, node.parent, node.depth, node.message) for node in nodes],
        )

    def known_nodes(self, ids: Iterable[str]) -> set[str]:
        rows = self._database.rows("SELECT id FROM nodes WHERE namespace = ? AND id IN ?", self._scope, list(ids))
        return {id for (id,) in rows}

    def ancestry(self, node_id: str) -> list[Node]:
        """The chain that ends at this node, root first."""
        rows = self._database.rows(
            f"""WITH RECURSIVE chain AS (
                SELECT id, parent, depth, message FROM nodes WHERE namespace = ? AND id = ?
                UNION
                SELECT nodes.id, nodes.parent, nodes.depth, nodes.message
                FROM chain CROSS JOIN {_PARENT[self._database.dialect]})
            SELECT * FROM chain ORDER BY depth""",
            *(self._scope, node_id, self._scope),
        )
        return [Node(*row) for row in rows]

    def add_aliases(self, conversation: str, nodes: Mapping[str, str]) -> None:
        """Other keys by which nodes are found. The first writer of a key wins."""
        self._database.run_many(
            "INSERT INTO aliases VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [(self._scope, key, conversation, node) for key, node in nodes.items()],
        )

    def aliases(self, keys: Iterable[str]) -> dict[str, str]:
        sql = "SELECT key, node FROM aliases WHERE namespace = ? AND key IN ?"
        return dict(self._database.rows(sql, self._scope, list(keys)))

    def record(self, conversation: str, answer: TurnRecord) -> None:
        """The first answer for a node and setup wins. A later one fails its transaction with a ConflictError."""
        self._database.run(
            f"INSERT INTO answers (namespace, conversation, {ANSWER_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(self._scope, conversation, answer.node, answer.setup, pack(answer.view)),
            *(answer.at, answer.tokens, compressed(pack(answer.events)), answer.reported, answer.system_messages),
        )

    def answers(self, node_ids: Iterable[str]) -> list[TurnRecord]:
        """Oldest first."""
        rows = self._database.rows(f"{_ANSWERS} AND node IN ? ORDER BY serial", self._scope, list(node_ids))
        return [
            TurnRecord(node, setup, unpack(view), at, tokens, unpack(events), *counts)
            for node, setup, view, at, tokens, events, *counts in rows
        ]

    def report(self, node: str, setup: str, tokens: int) -> None:
        sql = "UPDATE answers SET reported = ? WHERE namespace = ? AND node = ? AND setup = ?"
        self._database.run(sql, tokens, self._scope, node, setup)

    def add_mark(self, conversation: str, mark: Mark) -> None:
        self._database.run(
            "INSERT INTO marks (namespace, conversation, node, depth, kind, name, text) VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(self._scope, conversation, mark.node, mark.depth, mark.kind, pack(mark.name), pack(mark.text)),
        )

    def marks(self, conversation: str) -> list[Mark]:
        """In the order they were added."""
        rows = self._database.rows(
            "SELECT node, depth, kind, name, text FROM marks WHERE namespace = ? AND conversation = ? ORDER BY serial",
            *(self._scope, conversation),
        )
        return [Mark(node, depth, kind, unpack(name), unpack(text)) for node, depth, kind, name, text in rows]


def conversations_in(database: Database, scope: str | None) -> list[tuple[str, ConversationRow]]:
    """Those of one namespace or of all, each with its namespace, newest first."""
    condition, parameters = ("", ()) if scope is None else ("WHERE namespace = ?", (scope,))
    rows = database.rows(f"SELECT namespace, {_ABOUT} FROM conversations {condition} ORDER BY at DESC", *parameters)
    return [(row[0], _conversation(row[1:])) for row in rows]


def _conversation(row: Row) -> ConversationRow:
    id, name, *rest = row
    return ConversationRow(id, None if name is None else unpack(name), *rest)
