import os
import sqlite3
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import pytest
from blake3 import blake3

from contextkit import Index, InputError, MiniLM, StoreError

TEXTS = [
    "We adopted two puppies from the shelter.",
    "She bought a violin for her children.",
    "def parseHTTPResponse(raw_bytes): ...",
    "Le café de la rue Saint-Honoré était fermé.",
    "数据库连接超时了请检查网络",
    "東京タワーへ行きました",
    "서울에서 친구를 만났어요",
    "Die STRAßE nach Łódź",
    "Мы переехали в Москву",
    "Photosynthesis needs light.",
]


def filled(*path, **options):
    index = Index(*path, **options)
    for text in TEXTS:
        index.add(text)
    return index


def top(index, query):
    return index.search(query, 1)[0].text


@pytest.mark.parametrize("vector_only", [False, True])
@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("puppy adoption", 0),
        ("what did she buy for the child", 1),
        ("http response parser", 2),
        ("rawBytes", 2),
        ("CAFE honore", 3),
        (unicodedata.normalize("NFD", "fermé"), 3),
        ("连接超时", 4),
        ("网", 4),
        ("ﾀﾜｰ", 5),
        ("서울", 6),
        ("strasse lodz", 7),
        ("МОСКВА", 8),  # noqa: RUF001
        ("synthesis", 9),
    ],
)
def test_other_forms_of_a_word_find_it(query, wanted, vector_only):
    assert top(filled(vector_only=vector_only), query) == TEXTS[wanted]


@pytest.mark.parametrize("query", ["vioiln", "iolin", "violiin", "biolin"])
def test_a_typo_is_forgiven(query):
    assert top(filled(), query) == TEXTS[1]


@pytest.mark.parametrize("query", ["", "hello", "what is it?", "zzzqqq", '" OR *'])
def test_nothing_matches_nothing(query):
    assert filled().search(query) == Index().search(query) == []


def test_a_hit_is_the_whole_text_once_under_its_hash():
    index, text = Index(), "filler words here\n" * 5000 + "needle \ud800\0" + " needle" * 500
    ids = {index.add(text), index.add(text), index.add(text, speaker="Ann")}
    [hit] = index.search("needle")
    assert ids == {hit.id} == {blake3(text.encode(errors="surrogatepass")).hexdigest()[:12]}
    assert hit.text == text


def test_k_bounds_the_hits_and_scores_fall():
    index = Index()
    for at in range(500):
        index.add(f"apple {at}" + " pie" * (at % 2))
    scores = [hit.score for hit in index.search("apple pie", 400)]
    assert len(scores) == 400
    assert scores == sorted(scores, reverse=True)
    assert index.search("apple", 0) == []


@pytest.mark.parametrize("vector_only", [False, True])
def test_a_named_speaker_or_date_decides_between_like_texts(vector_only):
    index = Index(vector_only=vector_only)
    index.add("I cooked soup", speaker="Ann Lee", when=datetime(2023, 5, 8))
    index.add("I cooked rice", speaker="Bob", when=datetime(2023, 5, 25))
    index.add("I cooked fish", speaker="Cy", when=datetime(2024, 5, 2))
    assert top(index, "What did Ann cook?") == top(index, "cooking on 8th May") == "I cooked soup"
    assert top(index, "Bob's cooking") == top(index, "2023-05-25") == "I cooked rice"
    assert top(index, "What was cooked in May 2024?") == "I cooked fish"


def test_an_answer_is_found_by_its_question_even_when_threads_interleave():
    index = Index()
    index.add("Where did you spend the holiday?", thread="a")
    index.add("Tuesday suits me.", thread="b")
    index.add("Lisbon, mostly.", thread="a")
    index.add("Unrelated note.")
    assert {hit.text for hit in index.search("holiday")} == {"Where did you spend the holiday?", "Lisbon, mostly."}


def test_a_file_keeps_its_texts_and_dimension_and_is_shared(tmp_path):
    path = tmp_path / "new folder" / "index.db"
    first = filled(path, dimension=4096)
    second = Index(str(path))
    assert second.search("violin") == first.search("violin") != []
    first.add("a late arrival")
    assert top(second, "arriving") == "a late arrival"
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="4,096"):
        Index(path, dimension=8192)


def test_a_removed_text_is_gone_for_every_reader(tmp_path):
    index, other = filled(tmp_path / "index.db"), Index(tmp_path / "index.db")
    [hit] = other.search("violin")
    index.remove(hit.id)
    assert index.search("violin") == other.search("violin") == []
    with pytest.raises(LookupError):
        index.remove(hit.id)


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes " * 100)
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE mine (x)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(StoreError, match=path.name):
            Index(path)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: Index().add(b"bytes"),
        lambda: Index().add("text", when="2023-05-08"),
        lambda: Index().search(None),
        lambda: Index().search("text", -1),
        lambda: Index(dimension=1000),
        lambda: Index(embedder="minilm"),
        lambda: Index(512),
        lambda: filled(embedder=lambda texts: [1.0, 2.0]).search("violin"),
    ],
)
def test_misuse_is_named(misuse):
    with pytest.raises(InputError, match="must"):
        misuse()


def test_threads_can_add_and_search_at_once():
    index = Index()

    def work(number):
        return index.add(f"ticket t{number}x") == index.search(f"t{number}x")[0].id

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(80)))


def test_an_embedder_finds_meaning_embeds_once_and_can_be_changed(tmp_path):
    embedded = []

    def about(*words):
        def embed(texts):
            embedded.extend(texts)
            return [
                [any(word in text for word in words), 0.1, (len(words) - 2) * ("sentence" in text)] for text in texts
            ]

        return embed

    path = tmp_path / "index.db"
    assert filled(path).search("instrument") == []
    for _ in range(2):
        assert top(Index(path, embedder=about("violin", "instrument")), "instrument") == TEXTS[1]
    assert embedded.count(TEXTS[1]) == 1
    assert top(Index(path, embedder=about("puppies", "dog", "hound")), "dog") == TEXTS[0]


@pytest.mark.skipif("CONTEXTKIT_TEST_MINILM" not in os.environ, reason="downloads a model: set CONTEXTKIT_TEST_MINILM")
def test_minilm_finds_what_shares_no_word():
    assert top(filled(embedder=MiniLM()), "musical instrument") == TEXTS[1]


def test_minilm_names_what_its_folder_lacks(tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(InputError, match=r"tokenizer\.json"):
        MiniLM(tmp_path)


def test_minilm_explains_files_that_are_not_a_model(tmp_path):
    pytest.importorskip("onnxruntime")
    (tmp_path / "onnx").mkdir()
    for name in ("tokenizer.json", "onnx/model.onnx"):
        (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="Git LFS"):
        MiniLM(tmp_path)


def test_sqlites_name_for_memory_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    index = Index(":memory:")
    id = index.add(TEXTS[0])
    assert [hit.id for hit in index.search("puppies", k=10**20)] == [id]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("vector_only", [False, True])
def test_a_file_of_another_recipe_is_indexed_again(tmp_path, vector_only):
    path = tmp_path / "index.db"
    filled(path).add("I cooked soup", speaker="Ann", when=datetime(2023, 5, 8))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE index_format SET version = 1, recipe = 1")
        database.execute("UPDATE chunks SET text_key = id")
    index = Index(path, vector_only=vector_only)
    assert top(index, "violins") == TEXTS[1]
    assert top(index, "Ann on 8 May") == "I cooked soup"


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We implemented it", "implementation"),
        ("Written in C#", "c#"),
        ("Written in C++17", "C++"),
        ("Die Datenbankverbindung steht", "Verbindung"),
        ("Hemos configurado el servidor", "configuraciones"),
        ("Мы обновили базу", "база"),
    ],
)
def test_relatives_of_a_word_find_it_in_several_languages(text, query):
    index = filled()
    for each in (text, "Written in C", "Written in F#"):
        index.add(each)
    assert top(index, query) == text
