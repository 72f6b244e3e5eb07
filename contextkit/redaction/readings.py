"""A text as a model reads it: with JSON's escapes undone, and without what a terminal would not print."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable

from contextkit.caching import cached_property
from contextkit.history.messages import encode

NESTED_JSON_LEVELS = 3

ESCAPE = re.compile(
    rb"""\\(?: u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2} | u[0-9a-fA-F]{4} | ["\\/bfnrt]
             | (x1[bB]|033|e(?=\[)) )   # how Python and the shell spell the escape character""",
    re.VERBOSE,
)
_UNPRINTED = re.compile(
    rb"""(?:\x1b\[|\xc2\x9b)[0-?]{0,100}[ -/]{0,4}[@-~]                # colours and cursor moves
       | \x1b[\]PX^_][^\x07\x1b\n]{0,4000}(?:\x07|\x1b\\)              # links and titles
       | \x1b[ -/]{0,4}[0-~]                                           # character sets and modes
       | (?:[ -~]|[\xc2-\xf4][\x80-\xbf]{1,3})\x08                     # a letter that is struck over, as by `man`
       | [\x00-\x08\x0e-\x1f\x7f]
       | \xe2\x80[\x8b-\x8f] | \xe2\x81\xa0 | \xef\xbb\xbf | \xc2\xad  # characters of no width""",
    re.VERBOSE,
)
_SHORT_ESCAPES = {rb"\n": b"\n", rb"\t": b"\t", rb"\"": b'"', rb"\\": b"\\"}  # the usual ones, for speed
_WITHOUT_CONTROLS = bytes(byte for byte in range(256) if 0x20 <= byte < 0x7F or 0x09 <= byte <= 0x0D)


class Reading:
    """Another reading with each match of a pattern replaced, and the way back to the original's offsets."""

    def __init__(self, source: "Reading | bytes", pattern: re.Pattern[bytes], read: Callable[[re.Match[bytes]], bytes]):
        self._source, self._pattern, self._read = source, pattern, read
        self._before: bytes = source if isinstance(source, bytes) else source.data
        self.data: bytes = pattern.sub(read, self._before)

    @property
    def differs(self) -> bool:
        return len(self.data) != len(self._before)

    def in_original(self, start: int, stop: int) -> tuple[int, int]:
        """Never in the middle of an escape."""
        span = self._byte(start)[0], self._byte(stop - 1)[1]
        return span if isinstance(self._source, bytes) else self._source.in_original(*span)

    def _byte(self, at: int) -> tuple[int, int]:
        """What the byte at this offset was read from."""
        index = bisect_right(self._replaced, at, key=lambda each: each[0])
        _, stop, old_start, old_stop = self._replaced[index - 1] if index else (0, 0, 0, 0)
        return (old_start, old_stop) if at < stop else (old_stop + at - stop, old_stop + at - stop + 1)

    @cached_property
    def _replaced(self) -> list[tuple[int, int, int, int]]:
        """Where each replacement starts and stops, here and in the source. Most texts hold no secret to need this."""
        places, shift = [], 0
        for match in self._pattern.finditer(self._before):
            start, length = match.start() + shift, len(self._read(match))
            places.append((start, start + length, *match.span()))
            shift += length - len(match[0])
        return places


def readings_of(data: bytes) -> list[Reading]:
    """Those that differ from the text itself, the plainest last."""
    readings: list[Reading] = []
    source: Reading | bytes = data
    for level in range(NESTED_JSON_LEVELS + 1):
        text = source if isinstance(source, bytes) else source.data
        if text.translate(None, _WITHOUT_CONTROLS) and (printed := Reading(source, _UNPRINTED, lambda _: b"")).differs:
            readings.append(printed)
        if level == NESTED_JSON_LEVELS or not (source := Reading(source, ESCAPE, _unescaped)).differs:
            break
        readings.append(source)
    return readings


def plainest(data: bytes) -> bytes:
    return readings[-1].data if (readings := readings_of(data)) else data


def _unescaped(match: re.Match[bytes]) -> bytes:
    return _SHORT_ESCAPES.get(match[0]) or (b"\x1b" if match[1] else encode(json.loads(b'"%s"' % match[0])))
