"""What has been erased, by hash alone. It keeps a copy or a running process from bringing anything back."""

from contextkit.history.messages import digest_of
from contextkit.store.database import Database

ERASURES_TABLE = "CREATE TABLE erasures (key {key} PRIMARY KEY, at DOUBLE PRECISION NOT NULL) {clustered}"
WHOLE_NAMESPACE = ""


def note_erasures(database: Database, scope: str, conversations: list[str], at: float) -> None:
    sql = "INSERT INTO erasures VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET at = excluded.at"
    database.run_many(sql, [(_key(scope, conversation), at) for conversation in conversations])


def erased_at(database: Database, scope: str, conversation: str = WHOLE_NAMESPACE) -> float | None:
    """When it, or its whole namespace, was last erased."""
    keys = [_key(scope, conversation), _key(scope, WHOLE_NAMESPACE)]
    return max((at for (at,) in database.rows("SELECT at FROM erasures WHERE key IN ?", keys)), default=None)


def _key(scope: str, conversation: str) -> str:
    return digest_of(f"{scope}/{conversation}")[:32]
