"""What only saves time changes no request."""

from hypothesis import given
from hypothesis import strategies as st

from contextkit.history.memo import Memo
from contextkit.history.substrings import contained, reference_contained

TEXTS = st.text("ab \0é\u0161\U0001f600\ud800", max_size=40)


@given(st.lists(TEXTS, max_size=3), st.lists(TEXTS), st.integers(0, 20), st.integers(0, 40))
def test_the_native_search_for_texts_agrees_with_its_twin(wholes, others, start, stop):
    texts = [*others, *(whole[start:stop] for whole in wholes), "".join(wholes)]
    assert contained(texts, wholes) == reference_contained(texts, wholes)


def test_a_memo_keeps_only_what_its_last_round_asked_for():
    memo, worked_out = Memo(), []

    def upper(text):
        worked_out.append(text)
        return text.upper()

    for texts in ("aab", "bc", "abc"):
        assert "".join(map(memo.of(upper), texts)) == texts.upper()
    assert worked_out == ["a", "b", "c", "a"]
