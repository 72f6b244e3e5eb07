"""Which of an agent's calls are to our `recall`, and which to a tool of its own with a like name."""

import re

from contextkit.history.messages import ID_DIGITS, Call
from contextkit.policy.hosts import Hosts

_PREFIXED = re.compile(r".*contextkit.*[\W_]recall", re.IGNORECASE)  # after a clash, or through an MCP server
_SERVED = re.compile(r"mcp__.+__recall")  # users name our MCP server as they like, so the id must tell
_ID = re.compile(rf"[0-9a-f]{{{ID_DIGITS}}}")
_ARGUMENTS = frozenset({"id", "query", "pattern", "offset"})


class HostWithRecall(Hosts):
    """One that has declared a `recall` of its own."""


def is_our_recall(call: Call, hosts: Hosts) -> bool:
    if call.name != "recall":
        reads_our_id = _SERVED.fullmatch(call.name) and _ID.fullmatch(str(call.arguments.get("id")))
        return bool(reads_our_id or _PREFIXED.fullmatch(call.name))
    # Stored logs are also read without their tool definitions, and then only the arguments can tell.
    return not isinstance(hosts, HostWithRecall) and not (call.arguments and _ARGUMENTS.isdisjoint(call.arguments))
