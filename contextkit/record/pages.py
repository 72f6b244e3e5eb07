"""The whole record, in pages that a gap can cite. A page depends only on what precedes it, so is stored once."""

from collections.abc import Sequence
from itertools import groupby
from typing import get_args

from contextkit.history.memo import Memo
from contextkit.history.messages import Block, Count
from contextkit.record.line import Kind, Line, written
from contextkit.record.shortening import shortened

PAGE_MESSAGES = 60
LINE_TOKENS = 300


def pages_of(lines: Sequence[Line], count: Count, memo: Memo) -> dict[int, Block]:
    """By page number, oldest first. Every line cites its original, so that a retraction reaches the page too."""
    pages: dict[int, Block] = {}
    page, earlier = memo.of(_page), ""
    for number, run in groupby(lines, lambda line: line.at // PAGE_MESSAGES):
        pages[number] = page(tuple(run), earlier, count)
        earlier = f" The part before it is [{pages[number].id}]."
    return pages


def _page(lines: tuple[Line, ...], earlier: str, count: Count) -> Block:
    short = (
        each if each.tokens <= LINE_TOKENS else shortened(each, LINE_TOKENS, _roughly, cite=True) for each in lines
    )
    return Block(f"Part of the record, with nothing left out.{earlier}\n{written(short, cited=get_args(Kind))}", count)


def index_of(pages: dict[int, Block], count: Count) -> Block:
    """For a gap that spans many pages."""
    return Block(
        "The whole record, in pages, oldest first: " + " ".join(f"[{page.id}]" for page in pages.values()), count
    )


def _roughly(text: str) -> int:
    return len(text) // 4
