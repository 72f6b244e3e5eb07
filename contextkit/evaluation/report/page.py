"""Puts the page together: figures as plain HTML, each run's turns as packed data, and one script."""

import gzip
import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from itertools import takewhile
from pathlib import PurePath

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from contextkit.evaluation.figures import money, table_of
from contextkit.evaluation.replay import BASELINES, Replay, Totals, describe
from contextkit.evaluation.report.turns import turns_of
from contextkit.history.messages import Json
from contextkit.wire.tokens import printable

MOST_PACKED_CHARS = 30_000_000
SCRIPTS = ("dom", "place", "run", "texts", "charts", "turn", "rewrite", "search", "runs", "main")
"""They are joined in this order and share one scope, since modules cannot be imported from within a page."""


@dataclass(frozen=True)
class _Run:
    number: int
    result: Json
    """Its own figures, as `Totals.as_json` gives them."""
    packed: str


class Report:
    """Add the same replays, in the same order, as to the `Totals` whose result goes to `html`."""

    def __init__(self) -> None:
        self._added = 0
        self._runs: list[_Run] = []

    def add(self, replayed: Replay) -> None:
        """A page must stay small enough to open. Past that size, the shortest runs keep only their figures."""
        self._added += 1
        self._runs.append(_Run(self._added, _result_of(replayed), _packed(turns_of(replayed))))
        self._runs.sort(key=lambda run: -run.result["turns"])
        while self._runs[1:] and sum(len(run.packed) for run in self._runs) > MOST_PACKED_CHARS:
            self._runs.pop()

    def html(self, result: Json) -> str:
        templates = Environment(
            loader=FunctionLoader(_source),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {"money": money, "whole": "{:,}".format, "table": table_of}
        script = "\n".join(_source(f"script/{name}.js") for name in SCRIPTS)
        page = templates.get_template("page.html").render(
            result=result,
            description=describe(result),
            policies=[name for name in result["systems"] if name not in BASELINES],
            names=_short_names([session["name"] for session in result["sessions"]]),
            sessions={run.number: run for run in self._runs},
            style=Markup(_source("style.css")),
            script=Markup(script),
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )
        return printable(page)


def page_of(replayed: Replay) -> str:
    """The report of one conversation. `replay.compare` makes a `Replay` from requests that were recorded earlier."""
    report = Report()
    report.add(replayed)
    return report.html(_result_of(replayed))


def _source(name: str) -> str:
    return (files("contextkit.templates") / "report" / name).read_text(encoding="utf-8")


def _result_of(replayed: Replay) -> Json:
    totals = Totals()
    totals.add(replayed)
    return totals.as_json()


def _packed(data: Json) -> str:
    """Base 64 holds nothing that HTML could take for markup."""
    text = printable(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _short_names(paths: Sequence[str]) -> list[str]:
    """Without the folders that all of them share."""
    levels = zip(*(PurePath(path).parts[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [str(PurePath(*PurePath(path).parts[shared:])) for path in paths]
