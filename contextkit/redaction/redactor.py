"""Replaces each secret with a marker such as `[REDACTED:github-pat:5c1e07b9]`. Redacting twice changes nothing more.

The marker gives the kind of secret and a tag, so that a model can tell two values apart. A plain hash would give a PIN
away to anyone who tried them all, so the tag is keyed. The key is random, and lies in the store, one for each
namespace: workers agree on it, and nobody can learn another namespace's tags by sending values of their own.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from blake3 import blake3

from contextkit.errors import StoreError
from contextkit.history.messages import encode
from contextkit.policy import Policy
from contextkit.policy.storage import Redaction
from contextkit.redaction.attachments import is_base64_url, with_data_urls
from contextkit.redaction.finders import finder
from contextkit.redaction.json_spans import Scalars
from contextkit.redaction.readings import plainest, readings_of
from contextkit.store import Store

TAG_BYTES = 4
KEY_ENTRY = "redaction/key"

_MARKER = re.compile(rb"\[REDACTED:[a-z0-9-]{1,60}(?::[0-9a-f]{8})?\]")


class _Found(NamedTuple):
    start: int
    stop: int
    kind: str
    """Empty for a marker that is there already."""
    reading: int = 0
    """Higher for a plainer reading of the text."""
    needs_quotes: bool = False


def redactor(policy: Policy, store: Store | None = None) -> "Redactor | None":
    """None when redaction is off."""
    return Redactor(policy.redaction, store) if policy.redaction.enabled else None


class Redactor:
    def __init__(self, settings: Redaction, store: Store | None = None) -> None:
        """Without a store there is no key, and markers have no tag."""
        self._find = finder(settings)
        self._key = secrets.token_hex(32)
        self.follow(store)

    def follow(self, store: Store | None) -> None:
        """Take this store's key when a secret next needs it. A store that has none is given the one in use."""
        self._store, self._has_asked = store, False

    def __call__(self, text: str) -> str:
        text = with_data_urls(text, self._replaced)
        return text if is_base64_url(text) else self._replaced(text)

    def markers_for(self, text: str) -> dict[str, str]:
        """Each secret in the text, as it reads, with its marker."""
        found = self._secrets(encode(text))
        return {value.decode(errors="replace"): marker.decode().strip('"') for _, _, value, marker in found if value}

    def _replaced(self, text: str) -> str:
        data, pieces, done = encode(text), [], 0
        for start, stop, _, marker in self._secrets(data):
            pieces += [data[done:start], marker]
            done = stop
        return b"".join([*pieces, data[done:]]).decode(errors="surrogatepass") if pieces else text

    def _secrets(self, data: bytes) -> Iterator[tuple[int, int, bytes, bytes]]:
        """The place, value and marker of each. Places that overlap are one, and a marker among them stays."""
        for group in _overlapping(self._places(data)):
            start, stop = group[0].start, max(each.stop for each in group)
            if not group[0].kind:
                yield start, stop, b"", data[start : group[0].stop]
                continue
            # A pattern may run on past an escaped line break. The tag is of what it matches where that is undone.
            reading = max(each.reading for each in group)
            best = [each for each in group if each.reading == reading]
            value = plainest(data[best[0].start : max(each.stop for each in best)])
            marker = f"[REDACTED:{best[0].kind}{self._tag(value)}]"
            yield start, stop, value, encode(f'"{marker}"' if group[0].needs_quotes else marker)

    def _places(self, data: bytes) -> list[_Found]:
        found = [_Found(*span) for span in self._find(data)]
        for number, reading in enumerate(readings_of(data), 1):
            spans = self._find(reading.data)
            found += [_Found(*reading.in_original(start, stop), kind, number) for start, stop, kind in spans]
        if not found:
            return []
        if scalars := Scalars.of(data):
            found = [
                _Found(start, stop, each.kind, each.reading, is_number)
                for each in found
                for start, stop, is_number in scalars.within(each.start, each.stop)
            ]
        markers = [_Found(*match.span(), "") for match in _MARKER.finditer(data)]
        return sorted([*markers, *found], key=lambda each: each.start)

    def _tag(self, value: bytes) -> str:
        if self._store is None:
            return ""
        if not self._has_asked:
            with suppress(StoreError):  # the key in use hides the value just as well
                self._key = _agreed_key(self._store, self._key)
            self._has_asked = True
        return ":" + blake3(value, key=bytes.fromhex(self._key)).hexdigest(TAG_BYTES)


def _agreed_key(store: Store, offered: str) -> str:
    if (key := store.load("", KEY_ENTRY)) is not None:
        return key
    return offered if store.swap("", KEY_ENTRY, None, offered) else store.load("", KEY_ENTRY) or offered


def _overlapping(places: list[_Found]) -> Iterator[list[_Found]]:
    group: list[_Found] = []
    stop = 0
    for place in places:
        if group and place.start >= stop:
            yield group
            group = []
        group.append(place)
        stop = max(stop, place.stop)
    if group:
        yield group
