"""Fits a secret's place to JSON's syntax, so that JSON is still JSON with a marker in it."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator

from contextkit.redaction.readings import ESCAPE

_SCALAR = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|-?\d[\d.eE+-]*')


class Scalars:
    """The strings and numbers of a JSON text."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._spans = [match.span() for match in _SCALAR.finditer(data)]
        self._escapes = [match.span() for match in ESCAPE.finditer(data)]

    @staticmethod
    def of(data: bytes) -> "Scalars | None":
        """None unless it is an object or an array."""
        try:
            return Scalars(data) if isinstance(json.loads(data, parse_int=str), dict | list) else None
        except (ValueError, RecursionError):
            return None

    def within(self, start: int, stop: int) -> Iterator[tuple[int, int, bool]]:
        """The parts of strings that a span covers, and the whole of each number, whose marker needs quotes."""
        start, stop = self._escape_round(start)[0], self._escape_round(stop)[1]
        for index in range(bisect_right(self._spans, start, key=lambda span: span[1]), len(self._spans)):
            first, last = self._spans[index]
            if first >= stop:
                return
            if not self._data.startswith(b'"', first):
                yield first, last, True
            elif (inner := max(start, first + 1)) < min(stop, last - 1):
                yield inner, min(stop, last - 1), False

    def _escape_round(self, at: int) -> tuple[int, int]:
        index = bisect_right(self._escapes, at, key=lambda span: span[1])
        return self._escapes[index] if index < len(self._escapes) and self._escapes[index][0] < at else (at, at)
