import gzip
import json

import pytest

from contextkit.evaluation.figures import table_of
from contextkit.evaluation.logs import read_sessions
from contextkit.evaluation.prices import prices_of
from contextkit.evaluation.replay import Totals, replay
from contextkit.evaluation.strings import exact_strings
from contextkit.policy import Policy
from tests.evaluation.logs import ANSWER, LOGS, TASK, claude, contextkit, lines, long_run, text
from tests.support.command import run


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replayed(folder, records, window=12_000, **policies):
    (folder / "log").write_text(lines(records))
    totals = Totals()
    for session in read_sessions([folder / "log"], pytest.fail):
        totals.add(replay(session, policies or {"contextkit": Policy()}, window, lambda: None))
    return totals.as_json()


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return replayed(tmp_path_factory.mktemp("log"), [long_run(output_lines=200)])


def test_contextkit_fits_a_run_that_the_full_history_overflows(result):
    ours, full = result["systems"]["contextkit"], result["systems"]["full history"]
    assert result["turns"] == 43
    assert ours["peak_tokens"] <= 12_000 < full["peak_tokens"]
    assert ours["over_window"] == result["systems"]["truncation"]["over_window"] == 0 < full["over_window"]
    assert ours["tokens_saved"] == full["tokens_sent"] - ours["tokens_sent"] > 0
    assert sum(ours["rewrite_reasons"].values()) == ours["rewrites"] > 0
    assert "unexplained" not in ours["rewrite_reasons"]


def test_the_full_history_loses_nothing_and_writes_each_token_once(result):
    full = result["systems"]["full history"]
    assert (full["rewrites"], full["missed"], full["refetches"], full["strings_surviving"]) == (0, 0, 0, 1)
    written = full["peak_tokens"]
    assert full["cost_tokens"] == pytest.approx(1.25 * written + 0.1 * (full["tokens_sent"] - written), abs=1)


def test_what_was_needed_while_hidden_is_named(result):
    masking, truncation = result["systems"]["masking"], result["systems"]["truncation"]
    assert masking["most_missed"] == {"handler_0_60": 1}
    assert truncation["most_missed"] == {"handler_0_60": 1, "src/pkg/module_0.py": 1}
    assert masking["refetches"] == truncation["refetches"] == 1
    assert (masking["stubs"], masking["rewrites"], masking["recalls_per_stub"]) == (32, 32, round(1 / 32, 4))
    assert masking["missed_recalled"] == 0
    assert result["systems"]["contextkit"]["missed_recalled"] == 1


def test_the_names_of_a_tools_arguments_are_not_counted_as_needed(tmp_path):
    log = lines([long_run(steps=3)]).replace("command", "shell_command")
    systems = [replayed(tmp_path, [history])["systems"] for history in (json.loads(log), long_run(steps=3))]
    assert [each["full history"]["needed"] for each in systems] == [2, 2]


def test_output_is_attributed_to_its_command(result):
    assert [(row["command"], row["calls"]) for row in result["commands"]] == [("cat", 41), ("grep", 1)]


def test_exact_strings_are_what_prose_is_not():
    found = exact_strings("Either/or, see src/app.py: self.retry_limit raised KeyError in commit 3fa94c0.")
    assert found == {"src/app.py", "retry_limit", "KeyError", "3fa94c0"}


def test_a_pause_in_the_log_empties_the_cache(tmp_path):
    def hit_rate(second_call):
        records = [
            claude("1", None, "user", TASK),
            claude("2", "1", "assistant", [text(ANSWER)], timestamp="2026-01-01T10:00:00Z"),
            claude("3", "2", "user", "Thanks."),
            claude("4", "3", "assistant", [text("Welcome.")], timestamp=f"2026-01-01T{second_call}Z"),
        ]
        return replayed(tmp_path, records)["systems"]["full history"]["cache_hit_rate"]

    assert hit_rate("10:06:00") == 0 < hit_rate("10:04:00")


def test_money_is_given_only_where_the_model_is_known(tmp_path, result):
    assert result["systems"]["contextkit"]["cost_usd"] is None
    priced = replayed(tmp_path, [{"model": "claude-sonnet-4-5", "messages": long_run(steps=5)}])
    full = priced["systems"]["full history"]
    assert full["cost_usd"] == pytest.approx(full["cost_tokens"] * 3 / 1e6, rel=0.01)
    assert prices_of("us.anthropic.claude-sonnet-4-5-20250929-v1:0") == prices_of("claude-sonnet-4-5")


@pytest.mark.parametrize("policy", [Policy(), Policy(cache={"read_price": 0.25, "write_price": 1})])
def test_the_ratio_and_the_dollars_use_the_same_prices(tmp_path, policy):
    systems = replayed(tmp_path, [{"model": "gpt-4o", "messages": long_run(steps=12)}], 6000, ours=policy)["systems"]
    ours, full = systems["ours"], systems["full history"]
    assert ours["cost_ratio"] == pytest.approx(ours["cost_usd"] / full["cost_usd"], abs=0.005)
    assert ours["cost_usd"] == pytest.approx(ours["cost_tokens"] * 2.5 / 1e6, abs=0.0001)
    cached, price = full["tokens_sent"] - full["peak_tokens"], 0.5 if policy == Policy() else 0.25
    assert full["cost_tokens"] == pytest.approx(full["peak_tokens"] + price * cached, abs=1)


def test_one_unknown_model_leaves_the_others_their_dollars(tmp_path):
    result = replayed(tmp_path, [{"model": model, "messages": long_run(steps=2)} for model in ("gpt-4o", "homemade")])
    total, known = result["systems"]["contextkit"], result["sessions"][0]["systems"]["contextkit"]
    assert total["cost_usd"] is None
    assert total["known_cost_usd"] == known["cost_usd"] > 0
    labels = [row[0] for row in table_of(result["systems"])]
    assert labels[4:6] == ["Cost ratio of all runs, in tokens", "Input cost of the priced runs"]


def test_every_format_replays_from_a_folder_and_leaves_no_store(tmp_path):
    for kind, records in LOGS.items():
        (tmp_path / f"{kind}.jsonl").write_text(lines(records))
    before = set(tmp_path.rglob("*"))
    code, output = run("replay", ".", "--json")
    assert (code, json.loads(output)["turns"]) == (0, 2 * len(LOGS))
    assert set(tmp_path.rglob("*")) == before


def test_gzipped_standard_input_is_read(tmp_path):
    done = contextkit("replay", "-", "--json", cwd=tmp_path, stdin=gzip.compress(lines(LOGS["Codex"]).encode()))
    assert json.loads(done.stdout)["turns"] == 2


def test_policies_are_compared_side_by_side(tmp_path):
    (tmp_path / "log").write_text(lines([long_run(steps=12)]))
    (tmp_path / "off.yaml").write_text("enabled: false")
    _, output = run("replay", "log", "--window", 8000, "--policy", "default", "--policy", "off.yaml", "--json")
    systems = json.loads(output)["systems"]
    assert list(systems) == ["default", "off", "full history", "truncation", "masking"]
    assert systems["off"] == systems["full history"] != systems["default"]


def test_transcript_text_cannot_steer_the_terminal(tmp_path):
    history = long_run(steps=1)
    history[2]["tool_calls"][0]["function"] = {"name": "[red]x\x1b[2J\u202e", "arguments": "{}"}
    (tmp_path / "log").write_text(lines([history]))
    code, output = run("replay", "log")
    assert code == 0
    assert r"[red]x\x1b[2J\u202e" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.json"], "missing.json: cannot be read"),
        (["log", "--window", 40], "No run could be replayed"),
        (["log", "--html", "log"], "would overwrite the log"),
    ],
)
def test_what_cannot_be_done_is_explained(tmp_path, arguments, cause):
    (tmp_path / "log").write_text(lines(LOGS["Codex"]))
    code, output = run("replay", *arguments)
    assert code == 1
    assert cause in output


def test_options_before_a_subcommand_do_not_name_it(tmp_path):
    history = [{"role": "user", "content": TASK}]
    for number, command in enumerate(["git -C repo diff", "git --no-pager diff HEAD", "python -m pytest -q"]):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        history.append(
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]}
        )
        history.append({"role": "tool", "tool_call_id": f"c{number}", "content": "some output"})
    rows = replayed(tmp_path, [{"messages": history}])["commands"]
    assert [(row["command"], row["calls"]) for row in rows] == [("git diff", 2), ("python -m pytest", 1)]
