"""What a tool printed, without the envelope that its agent put round it, and how that says it ended."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from contextkit.history.actions.model import Verdict
from contextkit.history.hosts import wrappers

ENVELOPE_CHARS = 400
TAIL_CHARS = 2_000
TOTALS_CHARS = 120
GAP = "[... truncated ...]"

_COLOUR = re.compile(r"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([A-Z])")
_TOTALS = re.compile(
    r"""^(?:\[[\w:.-]{1,40}\]\ )?[=\ ]{0,80}(
        \d+\ (?:passed|failed|errors?)\b.{0,200}?\ in\ [\d.]+\ ?s.{0,20}?      # pytest
      | Ran\ \d+\ tests?\ in\ [\d.]+s\s{1,4}(?:OK|FAILED)\b.{0,100}?           # unittest
      | test\ result:\ (?:ok|FAILED)\..{0,200}?                                # cargo
      | Tests:?\ +\d+\ (?:passed|failed|skipped)\b.{0,200}?                    # jest, vitest
      | tests\ finished:\ \d+\ passed.{0,200}?                                 # sympy
      | \d+\ (?:passing|failing)\b.{0,20}?                                     # mocha
      | \d+\ (?:examples?|tests?),\ \d+\ failures?\b.{0,100}?                  # rspec, ExUnit
      | Tests\ run:\ \d+,\ Failures:.{0,200}?                                  # JUnit
      | (?:ok\ \ |FAIL)\t\S{1,200}[\t\ ].{1,100}?                              # go
    )[=\ \r]{0,80}$""",
    re.MULTILINE | re.VERBOSE,
)
_HINTS = ("passed", "failed", "Ran ", "ok  \t", "FAIL", " error", "passing", "ailure")
_RED = re.compile(r"\b[1-9]\d* (?:fail|error|exception)|FAIL|(?:Failures|Errors): [1-9]")
_GREEN = re.compile(r"\b[1-9]\d* (?:pass|example|test)|Tests run: [1-9]|^ok  \t(?!.*no tests to run)")


class Output(NamedTuple):
    body: str
    exit_code: int | None = None
    running: bool = False


def unwrap(text: str, exit_code_labels: Sequence[str] = ()) -> Output:
    text = without_heading(text)
    output = _unwrapped(text.removeprefix(f"{wrappers.OBSERVATION}\n"))
    if exit_code_labels and output.exit_code is None:
        edges = text[:ENVELOPE_CHARS].partition("\n")[0], text[-ENVELOPE_CHARS:].rstrip().rpartition("\n")[2]
        labels = "|".join(map(re.escape, exit_code_labels))
        if stated := re.search(rf"(?<!\w)(?:{labels}) *(-?\d{{1,4}})\b", "\n".join(edges)):
            return output._replace(exit_code=int(stated[1]))
    return output


def without_heading(text: str) -> str:
    heading = wrappers.RESULT_HEADING.match(text)
    return text[heading.end() :] if heading else text


def verdict_of(body: str) -> Verdict | None:
    """How a test run ended. None when the output holds no totals, or totals of no tests."""
    tail = without_colour(body[-TAIL_CHARS:])
    if not any(hint in tail for hint in _HINTS):
        return None
    totals = _TOTALS.findall(tail)
    if red := [line for line in totals if _RED.search(line)]:
        return Verdict(False, one_line(red[-1], TOTALS_CHARS))
    if totals and (at := body.find("FAIL\t")) >= 0:  # go reports each package, so a failure may be far from the end
        return Verdict(False, one_line(body[at : at + TOTALS_CHARS].partition("\n")[0], TOTALS_CHARS))
    if "FAIL" in tail and "FAIL" in tail.split("\n"):
        return Verdict(False, "FAIL")
    green = [line for line in totals if _GREEN.search(line)]
    return Verdict(True, one_line(green[-1], TOTALS_CHARS)) if green else None


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def one_line(text: str, max_chars: int) -> str:
    line = " ".join(without_colour(text[: max_chars * 4]).split())
    return line if len(line) <= max_chars else line[: max_chars - 1] + "…"


def _unwrapped(text: str) -> Output:
    if text.startswith("<returncode>"):
        return _from_tags(text)
    if text.startswith(wrappers.UNTRUSTED[0]):
        text = text.removeprefix(wrappers.UNTRUSTED[0]).removesuffix(wrappers.UNTRUSTED[1])
    if output := _from_labels(text) or _from_records(text):
        return output
    if header := wrappers.HEADER.match(text, 0, ENVELOPE_CHARS):
        # Only a script's envelope has a blank line after it; elsewhere that line is the file's own.
        end = header.end() - (header[0].endswith("\n\n") and not text.startswith("Script"))
        notice = wrappers.CUT_NOTICE.match(text, end, end + ENVELOPE_CHARS)
        body = text[notice.end() if notice else end :]
        stated = wrappers.EXIT_IN_HEADER.search(header[0])
        return (
            Output(body, int(stated[1])) if stated else _from_json(body) or Output(body, None, "running" in header[0])
        )
    return _from_json(text) or _from_plain(text)


def _from_tags(text: str) -> Output:
    stated = wrappers.EXIT_IN_HEADER.search(text, 0, ENVELOPE_CHARS)
    if "<output_head>" in text[: 2 * ENVELOPE_CHARS]:
        body = _between(text, "output_head").rstrip("\n") + GAP + _between(text, "output_tail")
    else:
        body = _between(text, "output")
    return Output(body, int(stated[1]) if stated else None)


def _between(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].removeprefix("\n")


def _from_labels(text: str) -> Output | None:
    start = wrappers.LABELLED_START.match(text)
    end = start and wrappers.LABELLED_END.search(text, max(start.end(), len(text) - ENVELOPE_CHARS))
    if not (start and end):
        return None
    body = text[start.end() : end.start()]
    may_have_failed = end["signal"] or body.rpartition("\n")[2].startswith("Error: ")
    code = end["code"] or ("" if may_have_failed else "0")
    return Output(body, int(code) if re.fullmatch(r"-?\d{1,4}", code) else None)


def _from_records(text: str) -> Output | None:
    """Cline's command line answers with a record for each command or file that a call named."""
    if not text.startswith(('[{"query":', '{"query":')):
        return None
    try:
        records = json.loads(text if text[0] == "[" else f"[{text}]")
    except (ValueError, RecursionError):
        return None
    for record in records:
        if not (isinstance(record, dict) and "success" in record and record.keys() <= wrappers.RECORD_KEYS):
            return None
    texts = [record.get("result") or (f"Error: {record['error']}" if "error" in record else "") for record in records]
    if not all(isinstance(each, str) for each in texts):
        return None
    outputs = [
        Output(each) if record["success"] else _from_plain(each) for record, each in zip(records, texts, strict=True)
    ]
    exit_code = next((output.exit_code for output in outputs if output.exit_code), None)
    return Output("\n".join(output.body.removesuffix("\n") for output in outputs), exit_code)


def _from_json(text: str) -> Output | None:
    head = text[:ENVELOPE_CHARS]
    if not head.startswith("{") or not ('"output"' in head or '"stdout"' in head or '"output_head"' in head):
        return None
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return None
    streams = [fields[key] for key in wrappers.STREAM_KEYS if isinstance(fields.get(key), str)]
    if all(isinstance(fields.get(key), str) for key in wrappers.EDGE_KEYS):
        streams.append(GAP.join(fields[key] for key in wrappers.EDGE_KEYS))
    if not streams:
        return None
    if isinstance(fields.get("metadata"), dict):
        fields |= fields["metadata"]
    codes = (fields.get(key) for key in wrappers.EXIT_CODE_KEYS)
    exit_code = next((code for code in codes if type(code) is int), None)
    return Output("\n".join(filter(None, streams)), exit_code, exit_code is None and "session_id" in fields)


def _from_plain(text: str) -> Output:
    first = text[:ENVELOPE_CHARS].partition("\n")[0]
    last = text[-ENVELOPE_CHARS:].rstrip().rpartition("\n")[2]
    exit_code = None
    if stated := wrappers.EXIT_LINE.fullmatch(first.rstrip()):
        text, exit_code = text[len(first) + 1 :], int(stated[1])
    elif stated := wrappers.EXIT_LINE.fullmatch(last):
        text, exit_code = text.rstrip()[: -len(last)], int(stated[1])
    for trailer in wrappers.TRAILERS:
        if (at := text.find(trailer, max(0, len(text) - 2 * ENVELOPE_CHARS))) >= 0:
            text = text[:at]
    return Output(text, exit_code, text.startswith(wrappers.STILL_RUNNING))
