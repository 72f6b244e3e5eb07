"""What happens to lines before the record is even full: repeats are counted, and runs of reads fold into one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from contextkit.record.line import EDIT, NOTICE, TAG_TOKENS, Line
from contextkit.record.lines import REPEAT, REPLY

LOOKS_ON_A_LINE = 12
OWN_MEANING_TOKENS = 8
"""A shorter message, such as "yes", means something new each time that it is said."""


def condensed(lines: Sequence[Line]) -> list[Line]:
    return _with_looks_folded(_without_repeats(lines))


def _without_repeats(lines: Sequence[Line]) -> list[Line]:
    """The newest copy stays, since it may undo what came between. After an edit or new words, nothing is a repeat."""
    kept: list[Line] = []
    later: dict[int, int] = {}
    times: Counter[int] = Counter()
    last_news = -1
    for line in reversed(lines):
        copy = later.get(key := hash((line.kind, line.text, line.call)))
        is_short = line.kind == "user" and line.tokens - TAG_TOKENS < OWN_MEANING_TOKENS
        if copy is not None and not is_short and (copy >= last_news or line.topic == NOTICE or line.kind == "summary"):
            times[copy] += 1
            continue
        if copy is not None and line.kind == "user":
            line = line.worth_now(REPLY if is_short else REPEAT)
        if is_short or (copy is None and (line.kind == "user" or line.topic == EDIT)):
            last_news = len(kept)
        later[key] = len(kept)
        kept.append(line)
    for at, repeats in times.items():
        if kept[at].kind == "call":
            kept[at] = replace(kept[at], text=f"{kept[at].text} ({repeats + 1} times)")
    return kept[::-1]


def _with_looks_folded(lines: Sequence[Line]) -> list[Line]:
    folded: list[Line] = []
    looks = 0
    for line in lines:
        joins = line.kind == "look" and folded and folded[-1].kind == "look"
        looks = looks + 1 if joins and looks < LOOKS_ON_A_LINE else 0
        if looks:
            last = folded[-1]
            also_read = line.text.startswith("read ") and last.text.rpartition("; ")[2].startswith("read ")
            more = f", {line.text.removeprefix('read ')}" if also_read else f"; {line.text}"
            tokens = last.tokens + line.tokens - TAG_TOKENS
            folded[-1] = Line(last.at, "look", last.text + more, last.source, tokens, last.worth)
        else:
            folded.append(line)
    return folded
