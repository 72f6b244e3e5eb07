"""What only saves time changes no request."""

from hypothesis import example, given
from hypothesis import strategies as st

from contextkit.history.memo import Gathered, Memo
from contextkit.history.substrings import contained, reference_contained
from contextkit.planning.sections.working_set.scan import places_of, reference_places_of
from contextkit.wire.canonical import canonical_json, reference_canonical_json

TEXTS = st.text("ab \0é\u0161\U0001f600\ud800", max_size=40)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner) | st.dictionaries(st.integers(), inner),
    max_leaves=10,
)


@given(st.lists(TEXTS, max_size=3), st.lists(TEXTS), st.integers(0, 20), st.integers(0, 40))
def test_the_native_search_for_texts_agrees_with_its_twin(wholes, others, start, stop):
    texts = [*others, *(whole[start:stop] for whole in wholes), "".join(wholes), None]
    assert contained(texts, wholes) == reference_contained(texts, wholes)


@given(VALUES)
@example("".join(map(chr, range(300))))
def test_the_native_json_that_is_hashed_agrees_with_its_twin(value):
    assert canonical_json(value) == reference_canonical_json(value)


@given(st.text("abZé", max_size=3), st.text("abZ", max_size=30) | st.text("abé", max_size=30), st.integers(0, 5))
def test_the_native_search_for_a_name_agrees_with_its_twin(name, text, most):
    assert places_of(name, text, most) == reference_places_of(name, text, most)


def test_a_memo_keeps_only_what_its_last_round_asked_for():
    memo, worked_out = Memo(), []

    def upper(text):
        worked_out.append(text)
        return text.upper()

    for texts in ("aab", "bc", "abc"):
        assert "".join(map(memo.of(upper), texts)) == texts.upper()
    assert worked_out == ["a", "b", "c", "a"]


PLACES = st.integers(0, 12)


@given(st.lists(st.tuples(PLACES, st.lists(st.integers(0, 3), max_size=6), PLACES, PLACES)))
def test_what_is_gathered_follows_a_history_that_grows_and_is_rewound(turns):
    gathered, steps = Gathered(list), []
    for kept, sizes, start, stop in turns:
        steps[kept:] = [[object() for _ in range(size)] for size in sizes]
        assert gathered.over(steps, start, stop) == [each for step in steps[start:stop] for each in step]
