"""A model that has seen a secret may repeat it, without the surroundings by which a pattern knows it."""

import re
from collections.abc import Callable
from typing import Any

from contextkit.redaction.attachments import is_base64_url, with_data_urls
from contextkit.redaction.messages import redacted_message
from contextkit.redaction.redactor import Redactor

SHORTEST_SECRET = 4
PART_OF_A_SECRET = "[REDACTED:secret]"

_WORD = re.compile(r"\w{4,}")
_MARKER_OR_WORD = re.compile(r"\[REDACTED:[^\]\n]{1,100}\]|\w{4,}")


def hiding_echoes(redact: Redactor, seen: Any) -> Callable[[str], str]:
    """Redacts a model's text, and also hides the secrets in the messages `seen` and the words found only in them."""
    markers: dict[str, str] = {}
    words: set[str] = set()

    def learn(text: str) -> str:
        if found := redact.markers_for(text):
            markers.update((value, marker) for value, marker in found.items() if len(value) >= SHORTEST_SECRET)
            words.update(set(_WORD.findall(" ".join(found))) - set(_WORD.findall(redact(text))))
        return text

    def hide(text: str) -> str:
        text = redact(text)
        for value in sorted(markers, key=len, reverse=True):
            text = text.replace(value, markers[value])
        return _MARKER_OR_WORD.sub(lambda word: PART_OF_A_SECRET if word[0] in words else word[0], text)

    redacted_message(seen, lambda text: with_data_urls(text if is_base64_url(text) else learn(text), learn))
    return hide
