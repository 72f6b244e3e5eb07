"""Turns YAML into a tree of sections, or into an error that gives the line and the likely fix of each mistake."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import YAMLError

from contextkit.errors import PolicyError
from contextkit.policy.section import Section

Keys = Sequence[str | int]
Root = TypeVar("Root", bound=Section)

MAX_DEPTH = 16


def parse(root: type[Root], text: str, source: str, objections: Callable[[Root], Iterable[tuple[Keys, str]]]) -> Root:
    document = _read_yaml(text, source)
    try:
        policy = root.model_validate(_plain(document, root))
        mistakes = list(objections(policy))
    except ValidationError as error:
        mistakes = [(details["loc"], _advice(root, details)) for details in error.errors()]
    if mistakes:
        lines = (f"{source}:{_line(document, keys)}: {_dotted(keys)}: {advice}" for keys, advice in mistakes)
        raise PolicyError("\n".join(lines))
    return policy


def keys_of(section: type[Section], parents: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key in section.model_fields:
        yield (*parents, key)
        if inner := _section_at(section, key) or _section_listed_at(section, key):
            yield from keys_of(inner, (*parents, key))


def _read_yaml(text: str, source: str) -> CommentedMap:
    yaml = YAML()
    yaml.max_depth = MAX_DEPTH
    try:
        document = yaml.load(text)
    except MaxDepthExceededError:
        raise PolicyError(f"{source}:1: not valid YAML: it is nested more than {MAX_DEPTH} deep.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it holds characters that YAML does not allow"
        fix = "Indent with spaces, give each key once, and quote text that starts with * or holds a colon."
        if "\xa0" in text:
            fix = "The file holds no-break spaces, as text copied from a web page does. Replace them with plain ones."
        raise PolicyError(f"{source}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}. {fix}") from None
    except (ValueError, TypeError, KeyError) as error:
        raise PolicyError(
            f"{source}:1: not valid YAML: a date, number or tagged value is malformed. Quote it."
        ) from error
    if document is None:
        return CommentedMap()
    if not isinstance(document, CommentedMap):
        raise PolicyError(f"{source}:1: a policy is made of `key: value` lines. `contextkit policy init` writes one.")
    return document


def _section_at(section: type[Section], key: Any) -> type[Section] | None:
    kind = section.model_fields[key].annotation if key in section.model_fields else None
    return kind if isinstance(kind, type) and issubclass(kind, Section) else None


def _section_listed_at(section: type[Section], key: str) -> type[Section] | None:
    kinds = get_args(section.model_fields[key].annotation)
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)), None)


def _plain(document: CommentedMap, section: type[Section]) -> dict[Any, Any]:
    """A section whose keys are all commented out reads as null, and means its defaults."""
    values = dict(document)
    for key, value in document.items():
        if (inner := _section_at(section, key)) and (value is None or isinstance(value, CommentedMap)):
            values[key] = _plain(value or CommentedMap(), inner)
    return values


def _advice(root: type[Section], error: ErrorDetails) -> str:
    keys, value = error["loc"], error["input"]
    match error["type"]:
        case "extra_forbidden" | "invalid_key":
            return f"unknown key. {_likely_key(root, keys)}"
        case "literal_error":
            expected = error["ctx"]["expected"]
            close = get_close_matches(value.lower(), expected.split("'")[1::2], 1) if isinstance(value, str) else []
            return f"{_shown(value)} is not one of {expected}." + "".join(f" Did you mean {word!r}?" for word in close)
        case "missing":
            return "every entry of this list needs this key."
        case "tuple_type" | "model_type" if "rules" in keys[-2:] and "keep_fields" not in keys:
            return "this takes a list of rules. Start each with `- tool: NAME`, and indent its keys below that."
        case "model_type":
            return f"this is a section, so it takes indented `key: value` lines, not {_shown(value)}."
        case "tuple_type":
            return f"this takes a list. Write it in brackets: [{value if isinstance(value, str) else ''}]."
        case "less_than_equal" if error["ctx"]["le"] <= 1 < value <= 100:
            return f"this is a share of at most {error['ctx']['le']}, not a percentage. Did you mean {value / 100}?"
        case "value_error":
            return f"{error['ctx']['error']}."
        case _ if keys == ("storage", "url"):  # It may hold a password.
            return "this should begin with postgresql://."
        case "string_pattern_mismatch" if keys[-1] == "post_compaction":
            return f"write `reread FILE` or null, not {_shown(value)}."
        case _:
            return f"{error['msg'].replace('Input should', 'this should')}, not {_shown(value)}."


def _likely_key(root: type[Section], keys: Keys) -> str:
    known = list(keys_of(root))
    keys = [*(key for key in keys[:-1] if isinstance(key, str)), keys[-1]]  # without places in a list
    siblings = [each[-1] for each in known if each[:-1] == tuple(keys[:-1])]
    if isinstance(keys[-1], str) and "." in keys[-1] and (*keys[:-1], *(parts := keys[-1].split("."))) in known:
        nested = ": {".join(parts) + ": ..." + "}" * (len(parts) - 1)
        return f"Each dot stands for a level of indentation. Write the keys one below the other, or as `{nested}`."
    if elsewhere := [each for each in known if each[-1] == keys[-1]]:
        return f"It belongs at {' or '.join(map(_dotted, elsewhere))}; check the indentation."
    if close := get_close_matches(str(keys[-1]).lower(), siblings, 1):
        return f"Did you mean {close[0]}?"
    return f"The keys here are {', '.join(siblings)}."


def _shown(value: object) -> str:
    # Never a collection's contents: a few YAML aliases can stand for billions of values.
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a section"
    return "an empty value" if value is None else repr(value)[:60]


def _dotted(keys: Keys) -> str:
    return ".".join(key if key.isprintable() else repr(key) for key in keys if isinstance(key, str))


def _line(node: Any, keys: Keys) -> int:
    line = 0
    for key in keys:
        if not isinstance(node, CommentedMap | CommentedSeq) or key not in (node.lc.data or {}):
            break
        line, node = node.lc.data[key][0], node[key]
    return line + 1
