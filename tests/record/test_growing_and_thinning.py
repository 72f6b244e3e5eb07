import re

import pytest

from contextkit.errors import GoneError
from tests.context.dialects import output, prose
from tests.context.guarantees import count
from tests.context.run import TASK
from tests.record.story import GAP, reminder
from tests.summary.sessions import Recording, claim, faithful
from tests.support.stored import files_holding

SECRET = "the lease belongs to zanzibar-7"


def exchanges(story, numbers, *, reply_tokens=150):
    """Returns what the user said, and what the agent did and said."""
    asked, done = [], []
    for number in numbers:
        story.did("book_room", f"Booked R{number}X.", guest=f"guest {number}")
        done += [f"Booked R{number}X.", prose(reply_tokens, f"reply {number}")]
        asked.append(f"Now find a room for guest {number + 1}.")
        story.answered(done[-1], asked[-1])
    return asked, done


def long_run(story, rounds, first=0):
    asked, done = [], []
    for round in range(first, first + rounds):
        more = exchanges(story, range(4 * round, 4 * round + 4))
        asked, done = asked + more[0], done + more[1]
        story.compacted()
    return asked, done


def test_it_only_grows_at_its_end_until_it_is_thinned(begin):
    story, before, grown, thinnings = begin(), [], 0, 0
    for round in range(16):
        long_run(story, 1, round)
        if story.segments[:-1] == before:
            grown += 1
        else:
            thinnings += 1
            assert len(story.segments) == 1 and GAP.search(story.segments[0])
        before = story.segments
    assert grown > thinnings > 0


def test_after_many_compactions_every_gap_says_what_is_missing_and_leads_to_it(begin):
    story = begin(window=12_000)
    asked, done = long_run(story, 22)
    record = story.part("record")
    gaps = list(GAP.finditer(record))
    assert len(gaps) == record.count("[… left out") > 0
    assert all(re.fullmatch(r"(?:[\d,]+ [a-z' ]+(?:, )?)+", gap["what"]) for gap in gaps)
    assert story.quoted("user") == "\n".join([TASK, *asked])

    missing = [text for text in done if text not in record]
    cut = [story.context.read(id) for id in re.findall(r"characters left out: (\w+)\]", record)]
    pages = "".join(map(story.pages, {gap["id"] for gap in gaps}))
    assert missing and [text for text in missing if text not in pages and text not in cut] == []
    replies = sum(int(number) for gap in gaps for number in re.findall(r"(\d+) repl", gap["what"]))
    assert replies + record.count("</you>") == len(done) / 2


def test_the_users_words_go_last_and_with_an_event(begin):
    story, said = begin(window=8_000), []
    while "constraints_evicted" not in story.reasons("warning"):
        assert all(text in story.text for text in said)
        assert len(said) < 400
        for _ in range(10):
            said.append(prose(40, f"wish {len(said)}"))
            story.answered(prose(60, f"reply {len(said)}"), said[-1])
        story.compacted()
    (event,) = (event for event in story.events if event.reason == "constraints_evicted")
    lost = [text for text in said if text not in story.text]
    assert lost == said[: len(lost)] != [] and TASK in story.quoted("user")
    assert story.quoted("you") in ("", prose(60, f"reply {len(said)}"))
    assert {story.context.read(id) for id in event.ids} == set(lost[-20:])
    for number in range(20):
        story.answered("Done.", prose(40, f"later wish {number}"))
    story.compacted()
    assert said[len(lost)] not in story.text and story.reasons("warning").count("constraints_evicted") == 1


@pytest.mark.parametrize("cause", ["second compaction", "loop", "poison"])
def test_a_reset_keeps_the_record(begin, cause):
    story = begin(policy={"compaction": {"max_per_session": 1}})
    story.ran("./lease", SECRET)
    asked, done = long_run(story, 1)
    story.browse()
    if cause == "poison":
        story.retract(SECRET)
    else:
        story.context.signal("loop_detected") if cause == "loop" else story.context.compact()
    assert "reset" in [event.kind for event in story.send().events]
    assert all(text in story.part("record") for text in (TASK, *asked, *done))


def test_a_loop_is_folded_into_one_cited_line(begin):
    story, error = begin(), "Exit code 1\nOSError: port 5432 is taken"
    story.did("send_email", "Sent.", to="team@example.com")
    story.browse()
    while "loop_detected" not in story.reasons("reset"):
        assert len(story.history) < 80
        story.ran("make migrate", error, says=f"Trying again, after {len(story.history)} messages.")
        story.send()
    for _ in range(2):
        folded = [line for line in story.quoted("calls").splitlines() if "times without progress" in line]
        assert len(folded) == 1 and "make migrate" in folded[0] and "port 5432 is taken" in folded[0]
        assert story.context.read(re.search(r"\[(\w{12})\]$", folded[0])[1]) == error
        assert story.part("record").count("Trying again") <= 1 and "Sent." in story.quoted("calls")
        story.compacted()


@pytest.mark.parametrize("rounds", [1, 8], ids=["whole", "thinned"])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("get_lease", {"job": "nightly"}), ("bash", {"command": "echo 1 > a.txt; whoami"})],
    ids=["lookup", "edit"],
)
def test_a_retraction_leaves_no_trace(begin, rounds, tool, arguments):
    def model(prompt):
        noted = [claim(SECRET, "It is held by zanzibar-7.")] if SECRET in prompt else []
        return {
            "findings": faithful(prompt)["findings"] + noted,
            "decisions": noted and [claim(SECRET, "Ask zanzibar.")],
        }

    summarizer = Recording(model)
    story = begin(window=12_000, summarizer=summarizer)
    story.did(tool, SECRET, **arguments)
    long_run(story, 1)
    assert "held by zanzibar-7" in story.part("record")
    long_run(story, rounds - 1, 1)
    ids = set(re.findall(r"\b[0-9a-f]{12}\b", story.text))
    assert bool(GAP.search(story.text)) is (rounds > 1)

    story.retract(SECRET)
    summarizer.prompts.clear()
    for round in range(rounds, rounds + 2):
        long_run(story, 1, round)
        assert "zanzibar" not in story.text
        ids |= set(re.findall(r"\b[0-9a-f]{12}\b", story.text))
    assert summarizer.prompts and "zanzibar" not in "".join(summarizer.prompts)
    assert [id for id in ids if "zanzibar" in readable(story, id)] == []
    assert "zanzibar-7" not in story.context.call("recall", {"query": "who holds the lease"})
    assert all("zanzibar" not in story.pages(gap["id"]) for gap in GAP.finditer(story.text))


def readable(story, id):
    try:
        return story.pages(id)
    except GoneError:
        return ""


@pytest.mark.parametrize("share", [0.8, 0.9, 3])
@pytest.mark.parametrize("huge", ["result", "message"])
def test_something_huge_does_not_cost_the_record_for_good(begin, huge, share):
    story = begin()
    asked, done = long_run(story, 4)
    if huge == "result":
        story.did("get_dump", output(int(share * story.window), "dump"))
    else:
        story.answered("Paste it.", prose(int(share * story.window), "paste"))
    story.send()
    story.answered("That was long.", "Go on.")
    story.compacted()
    assert [text for text in (TASK, *asked, *done) if text not in story.part("record")] == []


def test_redaction_reaches_the_record_its_pages_and_the_instructions(begin, tmp_path):
    story = begin(
        window=12_000, task=None, policy={"redaction": {"enabled": True, "scanner": False, "patterns": [r"PIN-\d+"]}}
    )
    story.user(reminder("# claudeMd\nThe door takes PIN-1111."), "Mine is PIN-2222.")
    story.did("unlock", "Changed to PIN-3333.", code="PIN-4444", says="I will try PIN-5555.")
    for round in range(8):
        exchanges(story, range(4 * round, 4 * round + 4))
        story.browse()
        story.context.compact(before=len(story.history) - 2)
        story.turn = story.context.assemble(story.request)
        assert "PIN-" not in story.text
    assert "Mine is [REDACTED" in story.quoted("user") and "takes [REDACTED" in story.part("instructions")
    assert "I will try [REDACTED" in story.pages(GAP.search(story.text)["id"])
    assert files_holding(tmp_path, "PIN-") == []


@pytest.mark.parametrize("between", [[], [reminder("The date has changed.")]], ids=["at once", "after a notice"])
def test_the_reply_that_the_live_request_answers_is_whole(begin, between):
    story, options = begin(window=12_000), "\n".join(f"Option {number}. {prose(250, number)}" for number in range(5))
    long_run(story, 4)
    story.reply(options)
    for text in (*between, "Do the third."):
        story.user(text)
    for round in range(5):
        for number in range(12):
            story.did("book_room", "Booked.", guest=f"{round}.{number}", says=prose(80, f"remark {round}.{number}"))
        story.compacted()
    assert GAP.search(story.text) and options in story.quoted("you")


def test_a_long_live_request_is_sent_once_and_whole(begin):
    request = prose(3_000, "specification")
    story = begin(task=request).compacted(3)
    assert story.text.count(request) == 1


def test_the_record_share_bounds_the_record(begin):
    sizes = []
    for share in (0.05, 0.3):
        story = begin(policy={"compaction": {"record_share": share}}, conversation=f"share {share}")
        long_run(story, 8)
        sizes.append(count(story.part("record")))
        assert sizes[-1] < 1.4 * share * story.window + 300 and TASK in story.quoted("user")
    assert sizes[1] > 2 * sizes[0]


def test_the_notes_share_bounds_a_models_notes_and_the_rest_can_be_read(begin):
    def model(prompt):
        rooms = re.findall(r"^Booked R\d+X", prompt, re.MULTILINE)
        return {"findings": [claim(room, f"{room} is a quiet room{', far from the lift' * 8}.") for room in rooms]}

    kept = []
    for share in (0.01, 0.2):
        story = begin(policy={"compaction": {"notes_share": share}}, summarizer=model, conversation=f"share {share}")
        long_run(story, 14)
        kept.append(story.text.count("is a quiet room"))
        readable, older = story.text, re.search(r"Older notes: \[(\w+)\]", story.text)
        readable += "".join(story.context.read(gap["notes"]) for gap in GAP.finditer(story.text) if gap["notes"])
        while older:
            readable += (archive := story.context.read(older[1]))
            older = re.search(r"Older entries: \[(\w+)\]", archive)
        assert all(f"R{number}X is a quiet room" in readable for number in range(56))
    assert 0 < kept[0] < kept[1]


def test_the_summary_share_bounds_where_things_stand_and_the_next_things_to_do_stay(begin):
    items = [{"content": prose(20, f"item {number}"), "status": "pending"} for number in range(150)]
    kept = []
    for share in (0.02, 0.2):
        story = begin(policy={"compaction": {"summary_share": share}}, conversation=f"share {share}")
        story.did("TodoWrite", "Updated.", todos=items)
        notes = story.compacted().part("notes")
        shown = [item for item in items if item["content"] in notes]
        assert shown == items[: len(shown)]
        if rest := items[len(shown) :]:
            archive = story.context.read(re.search(r"Older notes: \[(\w+)\]", notes)[1])
            assert all(item["content"] in archive for item in rest)
        kept.append(len(shown))
    assert 0 < kept[0] < kept[1]
