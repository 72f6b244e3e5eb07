"""The values that a tool's rule names in a JSON result, for its stub and its line in the record."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

from contextkit.history.actions.output import unwrap


class _Number(str):
    """As it was spelled: a float would turn 1.10 into 1.1."""


def field_lines(text: str, fields: Sequence[str]) -> list[str]:
    """Each is a place and its value, such as `items[2].sku: "A-7"`. Fields take turns, so none is crowded out."""
    try:
        value = _document(unwrap(text).body.removeprefix("\ufeff"))
        found = [list(_matches(value, tuple(field.split(".")), (), "")) for field in fields]
    except (ValueError, RecursionError):
        return []
    turns = sorted((turn, rank) for rank, lines in enumerate(found) for turn in range(len(lines)))
    return list(dict.fromkeys(found[rank][turn] for turn, rank in turns))


def _document(text: str) -> object:
    """JSON Lines are read as an array."""
    try:
        return _loads(text)
    except ValueError:
        return [_loads(line) for line in text.split("\n") if line.strip()]


def _loads(text: str) -> object:
    return json.loads(text, parse_float=_Number, parse_int=_Number)


def _matches(value: object, wanted: tuple[str, ...], keys: tuple[str, ...], place: str) -> Iterator[str]:
    if keys[-len(wanted) :] == wanted:
        yield f"{place}: {_written(value)}"
    elif isinstance(value, dict):
        for key, inner in value.items():
            name = key if key.isidentifier() else json.dumps(key)
            yield from _matches(inner, wanted, (*keys, key), f"{place}.{name}" if place else name)
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from _matches(inner, wanted, keys, f"{place}[{at}]")
    elif isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # as an MCP tool's result often comes
        with suppress(ValueError):
            yield from _matches(_document(value), wanted, keys, place)


def _written(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_written(key)}: {_written(inner)}' for key, inner in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
