import json

import pytest

from contextkit.errors import PolicyError
from contextkit.policy import Policy, resolve_policy
from contextkit.policy.model import bundled_names, bundled_text
from tests.support.command import run


@pytest.fixture
def file(tmp_path):
    return tmp_path / "contextkit.yaml"


def test_the_bundled_default_equals_the_models_defaults(tmp_path):
    bundled = resolve_policy("default", tmp_path)
    assert bundled.offload.model_fields_set
    assert bundled.model_dump() == Policy().model_dump()


@pytest.mark.parametrize("name", bundled_names())
def test_init_writes_a_bundled_policy_and_never_overwrites(tmp_path, file, name):
    assert run("policy", "init", name, "--root", tmp_path)[0] == 0
    assert Policy.load(file) == resolve_policy(name, tmp_path)
    file.write_text("enabled: false")
    code, output = run("policy", "init", "--root", tmp_path)
    assert (code, file.read_text()) == (1, "enabled: false") and "already exists" in output


def test_an_argument_beats_the_projects_file_which_beats_the_default(tmp_path, file):
    assert resolve_policy(None, tmp_path) == Policy()
    file.write_text("offload: {delay_turns: 5}")
    (tmp_path / "other.yaml").write_text("offload: {delay_turns: 6}")
    choices = [None, "other.yaml", tmp_path / "other.yaml", "default", Policy(offload={"delay_turns": 7})]
    assert [resolve_policy(choice, tmp_path).offload.delay_turns for choice in choices] == [5, 6, 6, 2, 7]


def test_a_partial_file_changes_only_its_keys(file):
    file.write_text("compaction:\n  trigger:\n    backstop_threshold: 0.5\nmemory:\n  # tier1_max_lines: 10\n")
    expected = Policy().model_dump()
    expected["compaction"]["trigger"]["backstop_threshold"] = 0.5
    assert Policy.load(file).model_dump() == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"---\n# café\n{text}\n...\n",
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: json.dumps(Policy().model_dump()),
        lambda text: "",
    ],
)
def test_files_as_people_save_them(file, save):
    file.write_bytes(save(bundled_text("default")).encode())
    assert Policy.load(file).model_dump() == Policy().model_dump()


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("offload:\n  delay_turns: 2\n  treshold_tokens: 9", 3, "Did you mean threshold_tokens?"),
        ("offload:\ndelay_turns: 2", 2, "It belongs at offload.delay_turns"),
        ("offload:\n  rules:\n  - tool: a\n    keep_feilds: [id]", 4, "Did you mean keep_fields?"),
        ("offload:\n  rules:\n  - delay_turns: 1", 3, "rules.tool: every entry of this list needs this key"),
        ("offload:\n  rules:\n    get_order: {delay_turns: 1}", 2, "Start each with `- tool: NAME`"),
        ("offload:\n  rules: [get_order]", 2, "Start each with `- tool: NAME`"),
        ("offload:\n  rules:\n  - tool: a", 3, "the rule for a sets nothing"),
        ("offload:\n  rules:\n  - tool: a\n    keep_fields: id", 4, "Write it in brackets: [id]"),
        ("offload:\n  rules:\n  - tool: a\n    keep_fields: ['items[0].sku']", 4, "such as items.sku"),
        ("offload:\n  rules: [{tool: 'a*', delay_turns: 1}, {tool: ab, delay_turns: 2}]", 2, "ab would never apply"),
        ("offload:\n  rules: [{tool: Skill, delay_turns: 1}]", 2, "Skill is in protect_tools"),
        ("cache:\n  zzz: 1", 2, "The keys here are read_price"),
        ("compaction:\n  trigger:\n    semantic:\n    - tests_pass\n    - test_pass", 5, "Did you mean 'tests_pass'?"),
        ("compaction:\n  trigger:\n    backstop_threshold: 88", 3, "Did you mean 0.88?"),
        ("compaction:\n  post_compaction: PLAN.md", 2, "reread"),
        ("\nagent_tools: [compcat]", 2, "Did you mean 'compact'?"),
        ("prevention:\n  ignore_files: dist", 2, "[dist]"),
        ("offload:\n  threshold_tokens: 1,500", 2, "valid integer"),
        ("offload:\n  threshold_tokens: -1", 2, "greater than 0"),
        ("offload:\n  threshold_tokens: true", 2, "a number"),
        ("offload:\n  threshold_tokens:", 2, "an empty value"),
        ("offload: false", 1, "this is a section"),
        ("storage:\n  quota: lots", 2, "byte"),
        ("redaction:\n  patterns: ['(?<=key=)x']", 2, "RE2"),
        ("offload:\n\tdelay_turns: 2", 2, "Indent with spaces"),
        ("enabled: true\nenabled: false", 2, "duplicate key"),
        ("prevention:\n  ignore_files: [*.lock]", 2, "quote text"),
        ("offload:\xa0\n  timing: on_time", 2, "no-break spaces"),
        ("offload:\n  timing: ON_TIME", 2, "Did you mean 'on_time'?"),
        ("compaction.strategy.reasoning: extractive", 1, "or as `compaction: {strategy: {reasoning: ...}}`"),
        ("- enabled", 1, "key: value"),
        ("1: 2", 1, "unknown key"),
        ("enabled: " + "[" * 100 + "]" * 100, 1, "nested"),
        ("enabled: !!python/object/apply:os.getcwd []", 1, "boolean"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_given_its_file_line_and_fix(file, text, line, advice):
    file.write_text(text)
    with pytest.raises(PolicyError) as caught:
        Policy.load(file)
    assert str(caught.value).startswith(f"{file}:{line}: ")
    assert advice in str(caught.value)


def test_aliases_that_stand_for_billions_of_values_are_not_expanded(file):
    levels = [f"l{i}: &l{i} [{', '.join([f'*l{i - 1}'] * 9)}]" for i in range(1, 12)]
    file.write_text("\n".join(["l0: &l0 [x]", *levels, "agent_tools: *l11", "tokenizer: *l11"]))
    with pytest.raises(PolicyError, match=r"tokenizer: .* not a list"):
        Policy.load(file)


@pytest.mark.parametrize(
    ("data", "cause"), [("enabled: true".encode("utf-16"), "UTF-8"), (b"#" * 70_000, "at most")], ids=["utf-16", "huge"]
)
def test_an_unreadable_file_names_the_cause(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(PolicyError, match=cause):
        Policy.load(file)


def test_check_lists_every_mistake_without_a_traceback(tmp_path, file):
    assert "policy init" in run("policy", "check", "--root", tmp_path)[1]
    file.write_text("enabld: true\noffload: {timing: late}")
    code, output = run("policy", "check", file)
    assert code == 1 and len(output.splitlines()) == 2
    file.write_text("enabled: true")
    assert run("policy", "check", "--root", tmp_path) == (0, f"{file} is valid.\n")


def test_what_show_prints_is_the_same_policy(tmp_path, file):
    file.write_text("storage: {quota: 5MB}\nrecall: {max_tokens: 900}")
    (tmp_path / "shown.yaml").write_text(run("policy", "show", "--root", tmp_path)[1])
    assert Policy.load(tmp_path / "shown.yaml").model_dump() == Policy.load(file).model_dump()


def test_the_schema_describes_keys_and_forbids_others():
    offload = json.loads(run("policy", "schema")[1])["$defs"]["Offload"]
    assert offload["additionalProperties"] is False
    assert "stub" in offload["properties"]["threshold_tokens"]["description"]
