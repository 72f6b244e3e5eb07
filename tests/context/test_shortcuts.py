"""What only saves time changes no request."""

import copy

import pytest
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


def containers_in(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers_in(inner)


NESTED = st.recursive(
    st.integers(0, 3), lambda inner: st.lists(inner) | st.dictionaries(st.integers(0, 3), inner), max_leaves=8
)
EDITS = st.sampled_from(["add", "change", "empty", "record", "truncate"])


@given(st.lists(NESTED, max_size=20), st.lists(st.tuples(EDITS, st.integers(0, 99), st.integers(0, 99), NESTED)))
def test_the_native_watch_misses_nothing_that_a_comparison_with_copies_finds(values, edits):
    watch, items, copies, touched = pytest.importorskip("contextkit._watch").Watch(), [], [], set()
    for edit, place, part, value in [*(("add", 0, 0, each) for each in values), *edits]:
        at = len(items) if edit == "add" or not items else place % len(items)
        if at == len(items) or edit == "record":
            items[at : at + 1], copies[at : at + 1] = [[copy.deepcopy(value)]], [[value]]
            watch.record(at, items[at])
            touched.discard(at)
        elif edit == "truncate":
            del items[at:], copies[at:]
            watch.truncate(at)
        else:
            inner = list(containers_in(items[at]))
            container = inner[part % len(inner)]
            if edit == "empty":
                container.clear()
            else:
                container[part % 4 if isinstance(container, dict) else slice(-1, None)] = [copy.deepcopy(value)]
            touched.add(at)
        assert {at for at, item in enumerate(items) if item != copies[at]} <= set(watch.changed(items)) <= touched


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
