"""Rewrite the key reference in docs/reference/policy.md with: python -m tests.policy.test_policy_reference"""

import json
from pathlib import Path

from contextkit.policy import Policy

PAGE = Path(__file__).parents[2] / "docs/reference/policy.md"
START = "<!-- Generated from the models by `python -m tests.policy.test_policy_reference`. -->\n"
SCHEMA = Policy.model_json_schema()
KINDS = {"integer": "whole number", "number": "number", "string": "text", "boolean": "true, false", "null": "null"}
BOUNDS = {"exclusiveMinimum": ">", "minimum": "≥", "exclusiveMaximum": "<", "maximum": "≤"}


def keys(schema, defaults, parents=()):
    for key, field in schema["properties"].items():
        if "$ref" in field:
            yield from keys(SCHEMA["$defs"][field["$ref"].rpartition("/")[2]], defaults[key], (*parents, key))
        else:
            yield (*parents, key), field, defaults[key]
        if listed := field.get("items", {}).get("$ref"):
            entry = SCHEMA["$defs"][listed.rpartition("/")[2]]
            own = {name: each.get("default", "required") for name, each in entry["properties"].items()}
            yield from keys(entry, own, (*parents, f"{key}[]"))


def values(field):
    if "$ref" in field:
        return "sections"
    if "anyOf" in field:
        return " or ".join(map(values, field["anyOf"]))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{word}`" for word in field.get("enum") or [field["const"]])
    if field["type"] == "array":
        return f"list of {values(field['items'])}"
    return " ".join([KINDS[field["type"]], *(f"{sign} {field[key]}" for key, sign in BOUNDS.items() if key in field)])


def reference():
    tables = {}
    for path, field, default in keys(SCHEMA, Policy().model_dump(mode="json")):
        shown = json.dumps(default).replace('"', "")
        meaning = " ".join(field.get("description", "").split())
        row = f"| `{'.'.join(path[1:] or path)}` | `{shown}` | {values(field)} | {meaning} |\n"
        tables.setdefault(f"`{path[0]}`" if path[1:] else "Top level", []).append(row)
    head = "| Key | Default | Values | Meaning |\n|---|---|---|---|\n"
    return "".join(f"\n### {title}\n\n{head}{''.join(rows)}" for title, rows in tables.items())


def test_every_key_is_described():
    assert [path for path, field, _ in keys(SCHEMA, Policy().model_dump()) if not field.get("description")] == []


def test_the_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8").partition(START)[2] == reference(), __doc__


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text(encoding="utf-8").partition(START)[0] + START + reference(), encoding="utf-8")
