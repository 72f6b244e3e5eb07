"""Asking for notes at the end of a request that the provider has answered, and so holds in its cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from contextkit.errors import ContextkitError
from contextkit.history.messages import Json
from contextkit.wire import APIS, Format

Send = Callable[[Json], Any]
"""From a request to its whole reply, or to an awaitable of that."""


class NotExtended(ContextkitError):
    """The longer request does not fit, or the provider did not answer it this time."""


@dataclass(frozen=True)
class AnsweredRequest:
    format: Format
    body: Json
    depth: int
    """How many of the history's messages it covers."""
    reply_room: Callable[[int], int]
    """The provider's tokens that are left for a reply, once this many of ours are added."""
    send: Send

    def extended(self, text: str, text_tokens: int, least_reply_tokens: int, most_reply_tokens: int) -> Json:
        """Only what no cache depends on is changed: stop sequences go, and the limit on the reply is made to fit."""
        api, room = APIS[self.format.name], self.reply_room(text_tokens)
        if room < least_reply_tokens + api.thinking_tokens(self.body):
            raise NotExtended("the window has no room for the reply")
        limits = {
            key: min(room, max(self.body[key], most_reply_tokens))
            for key in self.format.reply_keys
            if isinstance(self.body.get(key), int)
        }
        return api.followed_by(self.body, self.format.user(text)) | limits
