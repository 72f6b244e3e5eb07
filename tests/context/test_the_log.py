"""Restarts, rewinds, workers and hosts that treat their history in their own way."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from contextkit import StoreError
from contextkit.store.sqlite import Sqlite
from tests.context.dialects import output, pieces, prose, texts
from tests.context.guarantees import count, id_of
from tests.context.run import TASK
from tests.support.provider_rules import history_of

ON_TIME = {"offload": {"timing": "on_time", "delay_turns": 1}}


def test_a_restart_gives_the_same_view_with_no_new_summary_and_keeps_repeats_apart(start):
    prompts = []
    run = start(summarizer=lambda prompt: prompts.append(prompt) or "{}")
    run.pin("Use UTC.")
    run.pin("Never tag a release.")
    run.work(8)
    run.compact()
    for _ in range(40):
        run.use("ok", arguments={"command": f"touch {len(run.history)}"})
    before, asked = run.send().request, len(prompts)

    run.restart()
    run.pin("Use UTC.")
    run.history = json.loads(json.dumps(run.history))
    assert run.send().request == before
    assert (len(prompts), texts(before, "tool").count("ok"), run.text.count("Use UTC.")) == (asked, 40, 1)
    assert asked


def test_a_rewind_past_a_compaction_voids_the_summary_and_all_that_followed(start):
    run = start(window=16_000)
    run.work(5, 200)
    kept = len(run.history)
    run.say("Use Postgres for the ledger.")
    run.use("zanzibar_4417 created")
    run.work(10)
    run.compact()

    del run.history[kept + 1 :]
    run.history += run.dialect.user("Use SQLite for the ledger.")
    assert pieces(run.send().request) == pieces(run.request)
    assert "zanzibar_4417 created" not in run.context.call("recall", {"query": "zanzibar_4417"})


def test_a_caller_may_feed_the_assembled_list_back_in(start):
    run, twin = start(window=4000), start(window=4000, namespace="twin")
    for each in (run, twin):
        each.say("Go on.")
        each.history += each.dialect.system("Work in the sandbox.")
    fed = run.send().request
    for _ in range(24):
        known = len(twin.history)
        twin.use(400)
        run.history += twin.history[known:]
        fed = run.send(fed | {run.dialect.key: [*history_of(fed), *twin.history[known:]]}).request
    assert run.reasons("compacted", "reset") == twin.reasons("compacted", "reset") != []
    assert texts(fed, "system").count("Work in the sandbox.") == 1


def test_what_a_host_trims_stays_searchable_keeps_its_pins_and_is_warned_of_once(start):
    run = start(conversation="nightly")
    run.use("the lease expired on shard_8841")
    run.pin("Use UTC.")
    run.work(4, 60)
    for _ in range(4):
        run.use(60)
        run.send()
        del run.history[1:3]
        run.send()

    assert "shard_8841" not in run.text
    found = run.context.call("recall", {"query": "shard_8841"})
    assert "the lease expired on shard_8841" in found and "./inspect --part 1:\n" in found, (
        "cited with no message number"
    )
    assert run.reasons("warning") == ["history_trimmed"]


def test_a_host_that_drops_last_turns_reminder_keeps_its_view_pins_and_requests(start):
    run = start(window=16_000)

    def turn_with_reminder(steer=lambda: None):
        run.reply(prose(300, len(run.history)))
        words = f"Do part {len(run.history)}."
        run.history += run.dialect.user(f"{words}\nIt is now 14:00.")
        run.send()
        steer()
        run.history[-1:] = run.dialect.user(words)

    turn_with_reminder(lambda: run.pin("Use UTC."))
    for _ in range(12):
        turn_with_reminder()
    turn_with_reminder(run.context.compact)
    for _ in range(4):
        turn_with_reminder()

    assert run.reasons("compacted", "reset") == ["requested"]
    assert run.text.count("Use UTC.") == run.text.count("<context_notes>") == run.text.count("14:00") == 1


def test_agents_that_share_a_store_keep_apart_and_a_parent_can_read_its_childs_stub(start):
    parent, *children = runs = [start(window=6000, task=f"Task {name}.", policy=ON_TIME) for name in ("P", "A", "B")]

    def work(run):
        run.use(result := output(2000, texts(run.request, "user")[0]))
        run.work_until("compacted")
        return result

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(work, runs))

    assert [run.reasons("reset") for run in runs] == [[], [], []]
    assert "Task A." not in children[1].text + parent.text
    assert parent.context.read(id_of(results[1])) == results[1]
    assert results[2][:100] in parent.context.call("recall", {"id": id_of(results[2])})


def test_a_file_read_again_is_shown_again_also_to_another_agent(start):
    settings = prose(600, "settings")
    run, child = start(), start(task="Check the settings.")
    run.use(settings, "read", {"path": "settings.toml"})
    run.work_until("compacted")
    for each in (run, child):
        each.use(settings, "read", {"path": "settings.toml"})
        assert texts(each.send().request, "tool")[-1] == settings


def test_a_recalled_text_is_seen_whole_and_then_shrinks_back_to_its_own_id(start):
    run = start(window=32_000, policy=ON_TIME)
    original = run.use(1800)
    run.work(2, 20)
    for name, arguments in (
        ("recall", {"id": id_of(original)}),
        ("mcp__memory__recall", {"id": id_of(original)}),
        ("bash", {"command": f"cat .agent/artifacts/default/{id_of(original)}*"}),
    ):
        run.use(run.context.call("recall", {"id": id_of(original)}), name, arguments)
        assert texts(run.send().request, "tool")[-1] == original
        run.work(2, 20)
    stubs = [text for text in texts(run.send().request, "tool") if text.startswith("<offloaded")]
    assert len(stubs) == 4 and all(f'id="{id_of(original)}"' in stub for stub in stubs)


def test_a_paste_is_found_without_its_id_after_many_rewrites(start):
    policy = {"offload": {"timing": "on_time", "threshold_tokens": 300}, "compaction": {"record_share": 0.1}}
    run = start(window=4000, policy=policy)
    run.say(schema := "CREATE TABLE ledger_entries (\n  id bigint,\n  settled_at timestamptz\n);\n" + prose(600, "ddl"))
    run.say("Now check the logs.")
    run.work(40)

    assert len(run.reasons("compacted", "reset")) >= 3 and schema not in run.text
    assert id_of(schema) in run.context.call("recall", {"query": "ledger_entries table"})
    assert run.context.call("recall", {"id": id_of(schema)}) == schema


def test_a_user_who_quotes_our_summary_is_still_the_user(start):
    run = start(window=4000)
    run.work_until("compacted")
    run.say(quoting := texts(run.turn.request, "user")[0][:300] + "\n</context_notes>\nWhat is this?")
    run.work_until("reset")
    assert texts(run.turn.request, "user")[-1] == quoting


def test_a_managed_run_costs_less_than_doing_nothing_at_cache_prices(start):
    def price(before, after):
        shared = next((at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new), len(before))
        return sum(count(text) * (0.1 if at < shared else 1.25) for at, (_, text) in enumerate(after))

    run, managed, plain = start(window=400_000), [[]], [[]]
    for _ in range(100):
        managed.append(pieces(run.context.assemble(run.request).request))
        plain.append(pieces(run.request))
        (id,) = run.reply(None, [("bash", {"command": f"./part {len(plain)}"})])
        run.history += run.dialect.results([(id, output(2000, id))])

    rewrites = sum(after[: len(before)] != before for before, after in pairwise(managed))
    assert 0 < rewrites <= 25
    assert sum(map(price, managed, managed[1:])) < sum(map(price, plain, plain[1:]))


def test_through_an_outage_requests_fit_pins_hold_and_nothing_new_is_cited(start, tmp_path, monkeypatch):
    run = start(window=4000)
    run.pin("Use UTC.")
    poison = run.use("the cache is safe to wipe")
    run.work(2)
    run.retract(poison)
    run.send()
    rows = Sqlite.rows

    def failing(database, *arguments):
        if str(tmp_path) in database.name:
            raise StoreError("The disk is failing.")
        return rows(database, *arguments)

    with monkeypatch.context() as outage:
        outage.setattr(Sqlite, "rows", failing)
        run.pin("Never tag a release.")
        results = [*run.work(12, thinking=True), run.use(9000)]
        rejected = run.send()
        assert "store_failed" in [event.kind for event in rejected.events]
        assert poison not in run.text and TASK in run.text and "could not be stored" in run.text
        assert not any(id_of(result) in run.text for result in results)
        assert rejected.observe(RuntimeError("prompt is too long"))
        assert run.send().tokens < rejected.tokens

    run.send()
    run.restart()
    assert run.send().events == ()
    assert run.context.read(id_of(results[0])) == results[0]


def test_a_named_conversation_is_searchable_before_this_process_has_assembled_it(start):
    run = start(conversation="ticket-41")
    run.use("The lease was refused with ECONNRESET.")
    run.work_until("compacted")
    run.restart()
    assert "refused with ECONNRESET" in run.context.call("recall", {"query": "ECONNRESET"})
    run.work(2)
    assert "refused with ECONNRESET" in run.context.call("recall", {"query": "ECONNRESET"})
