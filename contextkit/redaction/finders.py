"""Finds secrets in bytes: by the policy's patterns, by a scanner, and by one rule of our own."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

import re2

from contextkit.errors import missing_extra
from contextkit.history.messages import encode
from contextkit.policy.storage import Redaction

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

Span = tuple[int, int, str]
"""Start and stop in bytes, and the kind of secret."""

# The scanner knows secrets by their shape, so it passes over a plain password in an environment dump.
_ASSIGNMENT = (
    r"(?:PASSWORD|PASSWD|SECRET|SECRET_KEY|_TOKEN|API_KEY)="
    r"""(?:\\?["'])?([^\s"'\\$()\[\]{}<\x1b][^\s"'\\()\[\]{}]{7,})(?:[\s"'\\]|$)"""
)
# Surrogates, byte order marks and NUL would have the scanner decode the text anew, and its offsets would shift.
_MISLEADING = re.compile(rb"\xed[\xa0-\xbf].|\xef\xbb\xbf|\x00")


@lru_cache(maxsize=8)
def finder(settings: Redaction) -> Callable[[bytes], list[Span]]:
    finders = [partial(_matches, re2.compile(encode(pattern)), "pattern") for pattern in settings.patterns]
    if settings.scanner:
        finders += [partial(_findings, _scanner()), partial(_matches, re2.compile(encode(_ASSIGNMENT)), "assignment")]

    def find(data: bytes) -> list[Span]:
        searched = _MISLEADING.sub(lambda match: b" " * len(match[0]), data)
        return [span for each in finders for span in each(searched)]

    return find


@cache
def _scanner() -> "Scanner":
    try:
        from kingfisher_sdk import Scanner
    except ImportError:
        raise missing_extra("`redaction.scanner`", "redaction") from None
    return Scanner()


def _findings(scanner: "Scanner", data: bytes) -> Iterator[Span]:
    # Only `scan` is used: the package's validation would send each secret to its provider.
    for finding in scanner.scan(data):
        if finding.visible:
            kind = re.sub(r"[^a-z0-9]+", "-", finding.rule_id.partition(".")[2].lower())[:60] or "secret"
            yield finding.location["start_offset"], finding.location["end_offset"], kind


def _matches(pattern: Any, kind: str, data: bytes) -> Iterator[Span]:
    for match in pattern.finditer(data):
        start, stop = match.span(1 if pattern.groups and match.start(1) >= 0 else 0)
        if start < stop:
            yield start, stop, kind
