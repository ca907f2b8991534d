import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import WordvaneError
from wordvane.storage.keys import KeyTable

KEYS = st.lists(st.text(st.characters(), max_size=5) | st.integers(), unique=True, max_size=60)


def stored(keys):
    return KeyTable.from_record(KeyTable.from_keys(keys).to_record())


@given(KEYS)
def test_every_key_is_found_by_the_stored_index_and_by_the_dictionary(keys):
    for row, key in enumerate(keys):
        assert stored(keys).find(key) == KeyTable.from_keys(keys).find(key) == row
        assert stored(keys)[row] == key
    assert list(stored(keys)) == keys
    assert stored(keys).find("not a key") == -1


@given(KEYS, st.randoms())
def test_taking_rows_keeps_their_order(keys, random):
    rows = random.sample(range(len(keys)), len(keys) // 2)
    assert list(stored(keys).take(np.array(rows, np.intp))) == [keys[row] for row in rows]


def test_keys_with_the_same_hash_stay_apart():
    keys = ["plumless", "buckeroo", *range(100)]
    assert [stored(keys).find(key) for key in keys[:2]] == [0, 1]


def test_an_integer_is_not_its_digits():
    table = stored([7, "7"])
    assert [table.find(key) for key in ("7", np.int64(7), 7.0)] == [1, 0, -1]


def test_only_text_and_integers_are_keys():
    with pytest.raises(WordvaneError, match=r"1\.5 cannot be a key"):
        KeyTable.from_keys([1.5])
