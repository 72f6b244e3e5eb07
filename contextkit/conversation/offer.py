"""Whether a request declares our tools."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from contextkit.conversation.settings import Settings
from contextkit.history.events import Event
from contextkit.history.messages import Json
from contextkit.history.records import Steering
from contextkit.history.view import View
from contextkit.wire.declaring import declared_in, for_parsing, leaves_no_room, mode_of, without_ours
from contextkit.wire.preamble import Preamble

REFUSED = "tools_refused"
"""The kind of mark. Its name is the model, and its text how many tools the caller had, and in what mode."""
WITHHELD = (
    "The server takes no tools in such a request, or no more than it has, so `recall` is not offered. What leaves the "
    "view is still stored, and is quoted when a user's message asks about it."
)


@dataclass(frozen=True)
class Offer:
    ours: frozenset[str]
    """The names of our tools, with those that reach a shelf."""
    added: frozenset[str]
    """Those that a request can do without: neither the shelf's, nor declared by the caller itself."""
    theirs: int
    mode: str
    is_withheld: bool
    waits: bool
    """Until something has left the view, as there is nothing to recall and the caller has no tools."""

    @classmethod
    def of(cls, request: Mapping[str, Any], preamble: Preamble, steering: Steering, settings: Settings) -> Self:
        added, model = preamble.added, str(request.get("model") or "")
        theirs, mode = len(preamble.tools) - len(added), mode_of(request)
        refusals = (mark for mark in steering.marks.values() if mark.kind == REFUSED and mark.name == model)
        refused = (mark.text.partition(" ") for mark in refusals)
        is_refused = any(theirs >= int(count) and mode == refused_mode for count, _, refused_mode in refused)
        is_withheld = is_refused or leaves_no_room(settings.format, theirs, len(added))
        ours = frozenset(tool.name for tool in preamble.ours.values())
        # Memory brings a tool of its own, as does a policy that wants one offered.
        waits = settings.is_hosted and not (theirs or declared_in(preamble.leading)) and len(added) == 1
        return cls(ours, added, theirs, mode, is_withheld, waits)

    @property
    def warnings(self) -> list[Event]:
        return [Event("warning", "recall_withheld", detail=WITHHELD)] if self.is_withheld else []

    def declares(self, view: View) -> bool:
        return not self.added or self._stands(view)

    def refusal(self, view: View) -> str:
        """The text of the mark, should the server refuse this request's tools. Empty if none of them were our doing."""
        return f"{self.theirs} {self.mode}" if self._stands(view) else ""

    def applied(self, outgoing: Json, request: Mapping[str, Any], view: View, settings: Settings) -> Json:
        if not self.declares(view):
            outgoing = without_ours(outgoing, request, self.added)
        return outgoing if settings.is_hosted else for_parsing(outgoing, request, self.ours, settings.format)

    def _stands(self, view: View) -> bool:
        return bool(self.added) and not self.is_withheld and (not self.waits or view.needs_recall)
