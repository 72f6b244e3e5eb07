"""What the model can already read, so that a reply is not spent on it."""

from collections.abc import Iterable
from dataclasses import dataclass

from contextkit.caching import cached_property
from contextkit.history.messages import Block


@dataclass(frozen=True)
class InView:
    whole: frozenset[str] = frozenset()
    """The digests of the texts that are shown as they are."""
    quoting: tuple[str, ...] = ()
    """Our own text, which quotes parts of others: the record, notes, stubs and earlier replies."""

    @classmethod
    def of(cls, whole: Iterable[str], quoting: Iterable[str]) -> "InView":
        return cls(frozenset(whole), tuple(quoting))

    @cached_property
    def quoted(self) -> str:
        return _bare("\n".join(self.quoting))

    def holds(self, block: Block, start: int, stop: int) -> bool:
        return block.digest in self.whole or (bool(self.quoted) and _bare(block.text[start:stop]) in self.quoted)


NOTHING = InView()


def _bare(text: str) -> str:
    """Without emphasis, and alike for `a: 1` in a call's arguments and `a=1,` in its line of the record."""
    return " ".join(text.replace("*", "").replace("=", ": ").replace(",", "").split())
