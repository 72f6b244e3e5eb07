"""Finds the words that cannot be guessed and must be spelled exactly: paths, identifiers and ids."""

import re
from collections.abc import Callable

_RUN = re.compile(r"[A-Za-z0-9_./-]{5,}")
_CODE_LIKE = re.compile(r"[A-Za-z0-9_][_./][A-Za-z0-9_]|[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]")
_LETTER = re.compile(r"[A-Za-z]")
MIN_CHARS, MAX_CHARS = 5, 200


def reference_names_in(text: str) -> list[str]:
    """In order, and once each. cython_ext/_names.pyx does the same, faster."""
    runs = dict.fromkeys(run.rstrip("./-") for run in _RUN.findall(text))
    return [
        run for run in runs if MIN_CHARS <= len(run) <= MAX_CHARS and _CODE_LIKE.search(run) and _LETTER.search(run)
    ]


def reference_places_of(name: str, text: str, most: int) -> list[int]:
    """Where the name first stands in the text. It has a native twin too."""
    places: list[int] = []
    while len(places) < most and (at := text.find(name, places[-1] + 1 if places else 0)) >= 0:
        places.append(at)
    return places


names_in: Callable[[str], list[str]]
places_of: Callable[[str, str, int], list[int]]
try:
    from contextkit._names import names_in, places_of
except ImportError:
    names_in, places_of = reference_names_in, reference_places_of
