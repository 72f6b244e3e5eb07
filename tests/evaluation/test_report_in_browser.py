"""The report as a reader uses it. What it says is checked against a real Context given the same history."""

import json
import re
from urllib.parse import urlencode

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from contextkit import Context
from contextkit.history.messages import digest_of
from tests.evaluation.logs import lines, long_run
from tests.evaluation.test_report import HOSTILE
from tests.support.browser import start_browser
from tests.support.command import run

WINDOW = 8000
THOUGHT, BURIED, LATE = "mulling over zebra_91", "needle_in_the_middle", "handler_9_77"
SCRIPT_SETTLED = """const address = new URLSearchParams(location.hash.slice(1));
return document.body.ariaBusy === "false" && PLACE_KEYS.every((key) => place[key] === (address.get(key) ?? ""))"""
SCRIPT_TEXTS = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"


def story():
    """Reads a file a step, with something said at each, so that both the results and the record outgrow the window."""
    history = long_run(steps=16, output_lines=150, extra=HOSTILE)
    for step, reply in enumerate(history[2:-1:2]):
        reply["content"] = " ".join(f"Finding {step}.{n} is that route {n} has no check." for n in range(25))
    history[2]["reasoning_content"] = THOUGHT
    history[5]["content"] += "\r\nCRLF one\r\nCRLF two (a+b)*[c] Grüße"
    return history


class Reader:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def open(self, name, **place):
        self.browser.get("about:blank")
        self.browser.get(f"{(self.folder / name).as_uri()}#{urlencode(place)}")
        self.wait()

    def move(self, **place):
        self.browser.get(f"{self.browser.current_url.partition('#')[0]}#{urlencode(place)}")
        self.wait()

    def wait(self):
        self.until(SCRIPT_SETTLED)

    def until(self, script):
        WebDriverWait(self.browser, 30, 0.02).until(lambda browser: browser.execute_script(script))

    def do(self, action):
        action()
        self.wait()

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        element = self.find(selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        self.do(element.click)

    def press(self, *keys):
        self.do(ActionChains(self.browser, duration=0).send_keys(*keys).perform)

    def texts(self, selector):
        return self.browser.execute_script(SCRIPT_TEXTS, selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def focused(self):
        return self.browser.switch_to.active_element

    def turn(self):
        return int(self.find("#turn").get_property("value"))

    def resize(self, width):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


@pytest.fixture(scope="module")
def shared_reader(tmp_path_factory):
    with start_browser() as browser:
        folder = tmp_path_factory.mktemp("reports")
        wide = long_run(steps=1, output_lines=5)
        wide[1]["content"] = "filler words " * 9000 + BURIED + " more filler" * 9000
        logs = {
            "story": {"messages": story()},
            "wide": {"messages": wide},
            "runs/a/trajectory.json": {"model": "gpt-4o", "messages": long_run(steps=7, extra="Only in a.")},
            "runs/b/trajectory.json": {"model": "homemade", "messages": long_run(steps=1, extra="Only in b.")},
            "runs/c<i>/trajectory.json": {"model": "gpt-4o", "messages": long_run(steps=2)},
        }
        for name, request in logs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(lines([request]))
        for name, window in {"story": WINDOW, "wide": 200_000, "runs": 6000}.items():
            assert run("replay", folder / name, "--window", window, "--html", folder / f"{name}.html")[0] == 0
        yield Reader(browser, folder)


@pytest.fixture
def reader(shared_reader):
    shared_reader.resize(1200)
    yield shared_reader
    assert shared_reader.browser.get_log("browser") == []  # an error, or a request that the page's policy refused


QUERIES = ("handler_0_60", LATE, "HANDLER_2_1(", "Finding 1.3 ", "Be careful.", THOUGHT, "<context_record>", "no such")
QUERIES += ("CRLF two (a+b)*[c] grüße", HOSTILE, "cat src/pkg/module_3.py")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """The story's turns from a real Context, each with a way to ask `recall` as the model could then."""
    history, root = story(), tmp_path_factory.mktemp("root")
    context = Context("chat", window=WINDOW, root=root)
    requests = [{"messages": history[:at]} for at, message in enumerate(history) if message["role"] == "assistant"]
    turns = [context.assemble(request) for request in requests]

    def recall(number, query):
        context.assemble(requests[number - 1])
        return str(context.call("recall", {"query": query}))

    return context, turns, recall, root


def strings_in(value):
    if isinstance(value, dict | list):
        return "\n".join(map(strings_in, value.values() if isinstance(value, dict) else value))
    return str(value)


def turns_named(sentence):
    stretches = re.findall(r"(\d+)(?:\u2013(\d+))?", sentence)
    return [turn for first, last in stretches for turn in range(int(first), int(last or first) + 1)]


def test_a_search_names_the_turns_whose_real_request_held_the_string(reader, real):
    reader.open("story.html")
    outcomes = set()
    for query in QUERIES:
        reader.move(q=query)
        expected = [n for n, turn in enumerate(real[1], 1) if query.strip().lower() in strings_in(turn.request).lower()]
        said = "".join(reader.texts("#in-view [data-system=contextkit] p"))
        assert turns_named(said.partition(";")[0]) == expected, query
        if hidden := re.search("hidden in ([^;]*)", said):
            assert not {*turns_named(hidden[1])} & {*expected}
        outcomes.add((bool(expected), bool(hidden)))
    assert outcomes >= {(True, True), (True, False), (False, False)}


def test_what_a_search_says_of_recall_is_what_recall_does(reader, real):
    reader.open("story.html")
    verdicts = {}
    for turn in (10, 11, 19):
        for query in (*QUERIES, "CRLF one\nCRLF two") if turn == 19 else (LATE, "return 7"):
            reader.move(turn=turn, q=query)
            said = reader.text("#recall")
            if found := re.search(r"would find it: recall\(query=(.*)\) matches (\d+) text", said):
                spelling = json.loads(found[1])
                reply = real[2](turn, spelling)
                assert f"Texts with this exact string: {found[2]}." in reply
                assert spelling in reply
            else:
                assert "would not find" in said
                assert "Texts with this exact string" not in real[2](turn, query)
            verdicts[turn, query] = bool(found)
    assert (verdicts[10, LATE], verdicts[11, LATE]) == (False, True)
    assert {query for query in QUERIES if not verdicts[19, query]} == {
        "Be careful.",
        THOUGHT,
        "<context_record>",
        "no such",
    }
    reader.move(system="truncation", q=LATE)
    assert "there is no recall" in reader.text("#recall")


def test_a_string_in_the_middle_of_a_very_long_text_is_found_and_shown(reader):
    reader.open("wide.html")
    reader.press("/", BURIED.upper())
    assert "That text is in 1 of" in reader.text("#request-note")
    reader.click("#request summary")
    assert reader.texts("#request pre mark") == [BURIED]
    reader.click("#request pre button")
    assert reader.text("#request pre") == "filler words " * 9000 + BURIED + " more filler" * 9000
    reader.click("#case")
    assert "not in this request" in reader.text("#request-note")


def test_a_rewrite_shows_why_and_what_left_beside_what_replaced_it(reader, real):
    number, turn = next((n, t) for n, t in enumerate(real[1], 1) if any(e.kind == "compacted" for e in t.events))
    reader.open("story.html")
    assert reader.turn() == number
    assert "cannot wait. Policy key: compaction.trigger.backstop_threshold" in reader.text("#why")
    span = next(event.messages for event in turn.events if event.kind == "compacted")
    left = reader.texts(".left [data-kind=calls] summary span")
    assert left == [f"command: cat src/pkg/module_{at // 2 - 1}.py" for at in span if at % 2 == 0] != []
    assert reader.texts(".left [data-kind=user] em") == ["quoted"] * len(reader.texts(".left [data-kind=user]"))
    assert "gone" in reader.texts(".left [data-kind=assistant] em")  # its thinking
    assert reader.texts(".came pre")[0] in strings_in(turn.request)
    first, second = reader.find(".left").rect, reader.find(".came").rect
    assert first["y"] == second["y"] and first["x"] + first["width"] <= second["x"]

    reader.move(system="masking", turn=12)
    assert reader.texts(".left b") == ["result: bash: cat src/pkg/module_0.py"]
    assert reader.texts(".left em") == ["gone"]
    assert reader.text("#fates").startswith(f"gone {reader.text('.left i')} tokens:")
    assert reader.texts(".left pre") == [story()[3]["content"]]
    assert reader.texts(".came summary span") == [f"[Output {digest_of(story()[3]['content'])[:12]} omitted.]"]


def test_a_record_that_is_written_afresh_shows_the_lines_that_it_lost(reader, real):
    requests = [strings_in(turn.request) for turn in real[1]]
    lost_at = next(at for at in range(5, len(requests)) if "Finding 0.12 " not in requests[at])
    reader.open("story.html", turn=lost_at + 1)
    reader.browser.execute_script("document.querySelectorAll('.left summary').forEach((each) => each.click())")
    assert any("Finding 0.12 " in line for line in reader.texts(".left del"))
    assert not any("Audit the handlers" in line for line in reader.texts(".left del"))


def test_every_id_opens_its_original(reader, real):
    context, turns, *_ = real
    reader.open("story.html", turn=len(turns))
    reader.browser.execute_script("document.querySelectorAll('#request summary').forEach((each) => each.click())")
    ids = set(re.findall(r"\b[0-9a-f]{12}\b", strings_in(turns[-1].request["messages"])))
    assert set(reader.texts("#request pre a")) == ids
    reader.click("#request pre a")
    assert reader.text("dialog[open] pre") == context.read(reader.texts("#request pre a")[0])
    labels, waiting = set(), list(ids)
    while waiting:
        reader.move(id=(id := waiting.pop()))
        assert reader.text("dialog[open] pre") == context.read(id)
        labels.add(reader.text("#original-title").split()[1])
        waiting += (cited := set(reader.texts("dialog pre a")) - ids)
        ids |= cited
    assert labels >= {"result:", "stored"}  # the record's older pages are in no request


def test_the_report_of_a_stored_conversation_tells_the_same_story(reader, real):
    real[2](len(real[1]), "anything")  # so that the conversation stands at its last turn
    assert run("stats", "--root", real[3], "--html", reader.folder / "stored.html")[0] == 0
    stories = []
    for name in ("story.html", "stored.html"):
        reader.open(name, q="handler_0_60")
        stories.append([reader.texts(each) for each in ("[data-system=contextkit] p", "#recall", ".left b, .left em")])
        assert reader.find("#unsearched").is_displayed() == (name == "stored.html")
    assert stories[0] == stories[1] and all(stories[0])


def test_the_transcript_stays_text(reader):
    reader.open("story.html", turn=2, q="<img")
    reader.click("#request summary")
    assert reader.text("#request pre") == f"Audit the handlers. {HOSTILE}"
    assert not reader.texts("img") and reader.browser.title == "story - contextkit report"


def test_a_folder_gives_a_table_that_sorts(reader):
    a, b, c = (f"{name}/trajectory.json" for name in ("a", "b", "c<i>"))
    reader.open("runs.html")
    assert reader.texts("#runs tbody th") == [a, b, c]
    assert [cost[0] for cost in reader.texts("#runs td:nth-child(4)")] == ["$", "-", "$"]
    assert "2 of 3 runs" in reader.texts("#overview .tiles dd")[0]
    for column, order in [("turns", [a, c, b]), ("turns", [b, c, a]), ("cost", [a, c, b]), ("cost", [c, a, b])]:
        reader.click(f"[data-sort={column}] button")
        assert reader.texts("#runs tbody th") == order
    reader.do(reader.browser.refresh)
    assert reader.texts("#runs tbody th") == [c, a, b]


def test_back_and_reload_keep_the_place(reader):
    def shown():
        return reader.text("#run-name").split()[0], reader.turn(), reader.texts("#request pre mark")

    reader.open("runs.html")
    reader.click("[data-run='2'] a")
    reader.press("/", "only in b")
    reader.click("#request summary")
    place = ("b/trajectory.json", 4, ["Only in b"])
    assert shown() == place
    scrolled = reader.browser.execute_script("return scrollY")
    reader.do(reader.browser.refresh)
    assert shown() == place
    assert reader.browser.execute_script("return scrollY") == pytest.approx(scrolled, abs=5) != 0
    reader.browser.get("about:blank")
    reader.do(reader.browser.back)
    assert shown() == place
    reader.click("#run nav a")
    reader.click("[data-run='1'] a")
    assert "nowhere in this run" in reader.text("#in-view")
    reader.do(reader.browser.back)
    assert reader.find("#runs").is_displayed()
    reader.do(reader.browser.back)
    assert shown() == place


@pytest.mark.parametrize("place", [{"run": "9"}, {"run": "1", "turn": "1e9", "system": "x", "id": "x", "open": "."}])
def test_an_address_that_names_nothing_still_shows_the_report(reader, place):
    reader.open("runs.html", **place)
    assert reader.find("#runs").is_displayed() if place["run"] == "9" else reader.turn() == 10


def test_a_request_has_one_size(reader):
    reader.open("runs.html", run=1)
    assert "compacted" in reader.text("#why")
    assert not re.search(r"\d tokens", reader.text("#why"))
    sizes = [int(size.replace(",", "")) for size in reader.texts("#request i")]
    assert reader.text("#size").startswith(f"{sum(sizes):,} tokens")


def test_a_narrow_window_keeps_the_open_text_and_does_not_scroll_sideways(reader):
    reader.open("story.html", q="handler_0_60")
    reader.click("#holders summary")
    text = reader.find("#holders pre")
    reader.resize(360)
    reader.until("return document.querySelector('#timeline svg').width.baseVal.value < 360")
    assert text.is_displayed()
    assert reader.browser.execute_script("return document.documentElement.scrollWidth") <= 360


def test_the_keyboard_alone_reaches_a_rewrite_and_an_original(reader):
    def tab_to(selector):
        for _ in range(30):
            reader.press(Keys.TAB)
            if reader.browser.execute_script("return document.activeElement.matches(arguments[0])", selector):
                return reader.focused()
        pytest.fail(f"Tab does not reach {selector}")

    reader.open("story.html", system="masking")
    tab_to("#timeline")
    reader.press(Keys.HOME, Keys.RIGHT)
    assert reader.turn() == 2
    tab_to("#next")
    reader.press(Keys.ENTER)
    assert reader.turn() == 12
    id = tab_to("#why a")
    reader.press(Keys.ENTER)
    assert "def handler_0_60" in reader.text("dialog[open] pre")
    reader.press(Keys.ESCAPE)
    assert not reader.texts("dialog[open]") and reader.focused() == id
    tab_to("#request summary")
    reader.press(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert reader.text("#request [open] pre").startswith("Audit the handlers.")
