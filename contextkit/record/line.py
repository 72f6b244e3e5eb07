"""One entry of the record, and how entries are written out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from contextkit.history.excerpts import quoted
from contextkit.history.messages import Count

Kind = Literal["user", "plan", "reply", "remark", "host", "summary", "call", "look", "note", "gap"]

EDIT, NOTICE = "<edit>", "<notice>"
TAG_TOKENS = 6
ID_TOKENS = 9
_TAGS: dict[Kind, str] = {
    "user": "user",
    "plan": "you",
    "reply": "you",
    "remark": "you",
    "host": "host",
    "summary": "host",
    "call": "calls",
    "look": "calls",
    "note": "notes",
    "gap": "",
}


@dataclass(slots=True, eq=False)
class Line:
    """Never changed. It is not frozen only because thinning makes many, and that would triple their cost."""

    at: int
    """The history index of its message."""
    kind: Kind
    text: str
    source: str
    """The id of its original."""
    tokens: int
    """As it is written out."""
    worth: float
    """Lines leave in the order of their worth, which fades with age."""
    call: str = ""
    """The id of a call's arguments. Two calls may differ only in what their lines leave out."""
    topic: str = ""
    """`EDIT`, `NOTICE`, or the name of a tool or program that has an effect on the world."""

    @property
    def is_users(self) -> bool:
        return self.kind in ("user", "plan")

    def worth_now(self, worth: float) -> "Line":
        return Line(self.at, self.kind, self.text, self.source, self.tokens, worth, self.call, self.topic)

    @staticmethod
    def of(at: int, kind: Kind, text: str, source: str, worth: float, count: Count) -> "Line":
        return Line(at, kind, text, source, count(text) + TAG_TOKENS + ID_TOKENS * (kind == "call"), worth)


def text_tokens(lines: Sequence[Line]) -> int:
    """At least: without their tags and ids."""
    return sum([line.tokens for line in lines]) - len(lines) * (TAG_TOKENS + ID_TOKENS)


def written(lines: Iterable[Line], *, cited: tuple[Kind, ...] = ("call",)) -> str:
    """Only the kinds in `cited` show their ids: a text that is there whole needs none."""
    parts = []
    for tag, run in groupby(lines, lambda line: _TAGS[line.kind]):
        texts = [
            quoted(line.text) + (f" [{line.source}]" if line.kind in cited and line.source else "") for line in run
        ]
        if tag in ("user", "you", "host"):
            parts += [f"<{tag}>{text}</{tag}>" for text in texts]
        else:
            parts.append(f"<{tag}>{chr(10).join(texts)}</{tag}>" if tag else "\n".join(texts))
    return "\n".join(parts)
