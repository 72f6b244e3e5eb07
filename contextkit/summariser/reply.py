"""The reply that a model summariser is asked for, before it is checked."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import cycle, islice
from typing import Any

from pydantic import BaseModel, ValidationError, field_validator, model_validator

from contextkit.history.messages import Json
from contextkit.summary.schema import KEY_DIGITS
from contextkit.wire.values import with_strings

BRIEF_CHARS = 160
BRIEF_NOTE_TOKENS = 160
"""A note with its quote and text at full length, indented as models like to write it."""

_SINGLE = ("goal", "current")
_LISTS_BY_WORTH = (
    *("done", "findings", "decisions", "ruled_out", "not_started", "constraints", "unverified", "open_questions"),
    *("exact_strings", "lifted"),
)
_OBJECT = re.compile(r'\{\s*["}]')


class Unusable(Exception):
    """A reply that cannot be used. The message says why, in words that the model can act on."""


class RanOn(Unusable):
    """A reply that was cut off at the token limit."""


class Claim(BaseModel):
    source: str = ""
    quote: str = ""
    text: str = ""
    worth: int = 2

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: object) -> object:
        return {key: each for key, each in value.items() if each is not None} if isinstance(value, dict) else value

    @field_validator("worth", mode="before")
    @classmethod
    def _on_the_scale(cls, value: Any) -> int:
        with suppress(TypeError, ValueError, OverflowError):
            return min(max(int(value), 1), 3)
        return 2


class ModelReply(BaseModel):
    """A section that is left out counts as empty, since not every server enforces the schema."""

    goal: Claim | None = None
    done: list[Claim] = []
    current: Claim | None = None
    not_started: list[Claim] = []
    decisions: list[Claim] = []
    ruled_out: list[Claim] = []
    findings: list[Claim] = []
    exact_strings: list[Claim] = []
    open_questions: list[Claim] = []
    unverified: list[Claim] = []
    constraints: list[Claim] = []
    lifted: list[Claim] = []
    closed: list[str] = []

    @field_validator(*_SINGLE, mode="before")
    @classmethod
    def _first_of_a_list(cls, value: object) -> object:
        """Where the schema is not enforced, a model may write these like the rest."""
        return next(iter(value), None) if isinstance(value, list) else value

    @field_validator(*_LISTS_BY_WORTH, "closed", mode="before")
    @classmethod
    def _as_a_list(cls, value: object) -> object:
        return [] if value is None else [value] if isinstance(value, dict) else value

    def claims(self, name: str) -> list[Claim]:
        section = getattr(self, name)
        return section if isinstance(section, list) else [section] if section else []


@cache
def schema_of(most_notes: int | None = None) -> Json:
    """Without `most_notes`, the subset of JSON Schema that every provider enforces: no defaults and no bounds."""
    text: Json = {"type": "string", "maxLength": BRIEF_CHARS} if most_notes else {"type": "string"}
    claim = {"$ref": "#/$defs/claim"}
    sections: Json = {name: {"type": "array", "items": claim} for name in ModelReply.model_fields}
    sections["closed"]["items"] = {"type": "string"}
    for name in _SINGLE:
        sections[name] = {"anyOf": [claim, {"type": "null"}]}
    if most_notes:
        # A small model fills every list to its bound, so the bounds must add up to no more than there is room for.
        shares = Counter(islice(cycle(_LISTS_BY_WORTH), most_notes - len(_SINGLE)))
        for name in _LISTS_BY_WORTH:
            sections[name]["maxItems"] = shares[name]
        sections["closed"] |= {"items": {"type": "string", "maxLength": KEY_DIGITS}, "maxItems": most_notes}
    fields = dict.fromkeys(Claim.model_fields, text) | {"worth": {"type": "integer"}}
    return _strict(sections) | {"$defs": {"claim": _strict(fields)}}


def _strict(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def parse(reply: str, redact: Callable[[str], str] | None) -> ModelReply:
    fields = object_in(reply)
    try:
        return ModelReply.model_validate(with_strings(fields, redact) if redact else fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise Unusable(f"{'.'.join(map(str, first['loc']))} did not follow the schema: {first['msg']}") from None
    except RecursionError:
        raise Unusable("the JSON was nested too deeply") from None


def object_in(reply: str) -> Any:
    """Models without structured output put prose or a code fence round the object."""
    if not (start := _OBJECT.search(reply)):
        raise Unusable("the reply held no JSON object")
    try:
        return json.JSONDecoder(strict=False).raw_decode(reply, start.start())[0]
    except (ValueError, RecursionError):
        raise Unusable("the JSON was malformed or cut short") from None
