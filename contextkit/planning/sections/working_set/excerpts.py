"""Chooses the parts of files in use that the next edits are likely to quote.

A chunk is worth more the more recently it was read or written, the more of its names the last steps used, and the more
they named its file. Each counts as a power well below one, so no single sign decides.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from contextkit.history.memo import Memo
from contextkit.history.messages import Count
from contextkit.history.steps import Step
from contextkit.planning.sections.working_set.files import CHUNK_LINES, KnownFile, Run, known_files
from contextkit.planning.sections.working_set.mentions import sources_of
from contextkit.planning.sections.working_set.scan import names_in

FILES = 16
RECENT_STEPS = 12
AGE_POWER, SIMILARITY_POWER, FILE_POWER = -0.4, 0.45, 0.15
TOP_OF_FILE = 1.5
"""Imports and headers are edited along with whatever else changes in a file."""
FLOOR = 750
"""The least worth, times the policy's budget: a larger budget also reaches for less likely chunks."""
CHARS_PER_TOKEN = 3.6
HEADING_TOKENS = 14


class Rated(NamedTuple):
    file: KnownFile
    run: Run
    start: int
    chars: int
    worth: float


def excerpts(
    steps: Sequence[Step], visible_ids: set[str], max_tokens: int, budget_tokens: int, count: Count, memo: Memo
) -> str:
    ages = {step.start: age for age, step in enumerate(reversed(steps))}
    talk: dict[str, float] = {}
    for step in steps[-RECENT_STEPS:]:
        for source in sources_of(step):
            weight = source.weight / (ages[step.start] + 2)
            for name in source.names:
                talk[name] = talk.get(name, 0) + weight
    chunks = [chunk for file in known_files(steps, FILES, memo) for chunk in _chunks(file, ages, talk, visible_ids)]
    chosen: list[Rated] = []
    left = float(max_tokens)
    for chunk in sorted(chunks, key=lambda chunk: -chunk.worth):
        if chunk.worth < FLOOR / budget_tokens:
            break
        if (cost := chunk.chars / CHARS_PER_TOKEN + HEADING_TOKENS) <= left:
            left -= cost
            chosen.append(chunk)
    while (tokens := count(text := _rendered(chosen))) > max_tokens:
        del chosen[min(len(chosen) * max_tokens // tokens, len(chosen) - 1) :]
    return text


def _chunks(file: KnownFile, ages: dict[int, int], talk: dict[str, float], visible_ids: set[str]) -> Iterator[Rated]:
    named = sum(talk.get(name, 0) for name in dict.fromkeys([*names_in(file.path), file.path.rpartition("/")[2]]))
    file_worth = (named + 0.05) ** FILE_POWER
    for run in file.runs:
        for start, chars, names, origins in run.chunks:
            hidden = [origin for origin in origins if origin.id not in visible_ids]
            if not hidden or (
                len(hidden) < len(origins) and 2 * sum(map(origins.__getitem__, hidden)) < origins.total()
            ):
                continue
            similarity = sum(filter(None, map(talk.get, names))) / (len(names) + 2)
            worth = file_worth * (ages[max(hidden).at] + 3) ** AGE_POWER * (similarity + 0.01) ** SIMILARITY_POWER
            yield Rated(file, run, start, chars, worth * (TOP_OF_FILE if (run.first, start) == (1, 0) else 1))


def _rendered(chosen: Sequence[Rated]) -> str:
    by_file: dict[str, list[Rated]] = {}
    for chunk in chosen:
        by_file.setdefault(chunk.file.path, []).append(chunk)
    sections = []
    for path, chunks in by_file.items():
        chunks.sort(key=lambda chunk: (chunk.file.runs.index(chunk.run), chunk.start))
        pieces = [f"--- {path}"]
        for run, start, stop in _spans(chunks):
            pieces += [_span_heading(run, start, stop), *run.lines[start:stop]]
        sections.append("\n".join(pieces))
    return "\n".join(sections)


def _spans(chunks: Sequence[Rated]) -> list[tuple[Run, int, int]]:
    spans: list[tuple[Run, int, int]] = []
    for chunk in chunks:
        stop = min(chunk.start + CHUNK_LINES, len(chunk.run.lines))
        if spans and spans[-1][0] is chunk.run and spans[-1][2] == chunk.start:
            spans[-1] = (chunk.run, spans[-1][1], stop)
        else:
            spans.append((chunk.run, chunk.start, stop))
    return spans


def _span_heading(run: Run, start: int, stop: int) -> str:
    lines = "" if run.first is None else f" lines {run.first + start}-{run.first + stop - 1}"
    return f"@@{lines} [{max(run.origins[start:stop]).id}]"
