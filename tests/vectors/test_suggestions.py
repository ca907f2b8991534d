import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordvane
from wordvane import UnknownWordError, Vectors
from wordvane.storage.keys import KeyTable
from wordvane.vectors import suggestions

KEYS = ["the", "with", "which", "其", "木", "language", "rich", "wish", "calendar", "tomorrow"]
KEYS += ["乌鲁", "北京", "乌鲁木齐", "Paris", "nul\0l", 1234, "langauge.", "langauge,", "(langauge"]


def error_for(word, keys=KEYS):
    with pytest.raises(UnknownWordError) as raised:
        Vectors(keys, np.ones((len(keys), 2)))[word]
    return raised.value


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("langauge", "language"),
        ("calender", "calendar"),
        ("tommorow", "tomorrow"),
        ("乌鲁木其", "乌鲁木齐"),
        ("北惊", "北京"),
        ("teh", "the"),
        ("parsi", "Paris"),
        ("null", "nul\0l"),
    ],
)
def test_a_typo_gets_the_word_that_was_meant(typed, meant):
    assert error_for(typed).suggestions[0] == meant


def test_equally_near_keys_come_by_frequency():
    assert error_for("wich").suggestions == ["with", "which", "rich"]


def test_a_common_word_comes_before_a_rare_typo_that_is_nearer():
    keys = ["tomorrow", *range(500), "tommorrow"]
    assert error_for("tommorow", keys).suggestions == ["tomorrow", "tommorrow"]


@pytest.mark.parametrize("typed", ["zq", "qqqqqqq", "01234", "猫", "x" * 10_000, None])
def test_nothing_far_is_suggested(typed):
    assert error_for(typed).suggestions == []


def test_a_typo_that_the_corpus_holds_gets_its_count_and_a_suggestion():
    text = ["the language of tomorrow"] * 30 + ["the langauge"]
    with pytest.raises(KeyError, match="seen once, min_count is 5; near keys: 'language'"):
        wordvane.train(text, min_count=5, dim=4, epochs=1, threads=1).vectors["langauge"]


def test_an_error_that_is_only_caught_searches_nothing(monkeypatch):
    searched = []
    monkeypatch.setattr(suggestions, "near_keys", lambda word, _: searched.append(word) or [])
    error = error_for("wich")
    assert searched == []
    assert str(error) == str(error) == error.reason
    assert searched == ["wich"]


def test_a_pickled_error_keeps_its_suggestions_and_not_the_vocabulary():
    pickled = pickle.dumps(error_for("calender"))
    assert pickle.loads(pickled).suggestions == ["calendar"]
    assert b"tomorrow" not in pickled


def edit_distance(a, b):
    """Insertions, deletions, substitutions, and swaps of two neighbours."""
    table = np.add.outer(range(len(a) + 1), range(len(b) + 1))
    for i, j in np.ndindex(len(a), len(b)):
        ways = [table[i, j] + (a[i] != b[j]), table[i, j + 1] + 1, table[i + 1, j] + 1]
        if i and j and a[i - 1 : i + 1] == b[j] + b[j - 1]:
            ways.append(table[i - 1, j - 1] + 1)
        table[i + 1, j + 1] = min(ways)
    return table[-1, -1]


@given(st.lists(st.text("abcé北𠀀", max_size=4), max_size=40, unique=True))
def test_the_filtered_search_equals_ranking_every_key(endings):
    typed, keys = "wordab", ["word" + ending for ending in endings]
    distances = [edit_distance(typed, key) for key in keys]
    ranked = sorted(((row + 1) * 100**far, row) for row, far in enumerate(distances) if far <= 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(suggestions, "KEYS_PER_BLOCK", 3)
        found = suggestions._rows_by_edit_distance(typed, KeyTable.from_keys(keys))
    assert found == [row for _, row in ranked[:3]]
