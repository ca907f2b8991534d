import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wordvane.storage.keys import KeyTable
from wordvane.text.encode import intern


def test_strings_with_one_fingerprint_stay_apart():
    def mixed(bits):
        bits = (bits ^ bits >> 32) * intern.MULTIPLIER % 2**64
        return bits ^ (bits >> 29) % 2**32

    twins = [
        first.to_bytes(8, "little") + ((5 - mixed(first)) % 2**64).to_bytes(8, "little")
        for first in (1, 2)
    ]
    data = np.frombuffer(b"".join([*twins, *twins, b"a\0a"]), np.uint8)
    starts, ends = np.array([0, 16, 32, 48, 64, 66]), np.array([16, 32, 48, 64, 66, 67])
    assert intern.Interner().ids_of_spans(data, starts, ends).tolist() == [0, 1, 0, 1, 2, 3]


def test_a_growing_table_keeps_its_rows():
    words = KeyTable.from_keys(f"{number}{'y' * (number % 40)}" for number in range(30_000))
    table = intern.Interner()
    assert table.ids_of_keys(words).tolist() == list(range(30_000))
    assert table.ids_of_keys(words, add=False).tolist() == list(range(30_000))
    assert table.ids_of_keys(KeyTable.from_keys(["absent"]), add=False).tolist() == [-1]
    assert list(table.keys()) == list(words)


def test_strings_that_differ_in_one_byte_or_in_length_stay_apart():
    zeros = [bytes(length) for length in range(1, 2 * intern.SHORT)]
    keys = zeros + [
        each[:at] + b"\x80" + each[at + 1 :] for each in zeros for at in range(len(each))
    ]
    table = intern.Interner()
    assert table.ids_of_keys(KeyTable.from_encoded(keys)).tolist() == list(range(len(keys)))
    for row, key in enumerate(keys):  # alone, so with nothing to read past its end
        assert table.ids_of_keys(KeyTable.from_encoded([key]), add=False).tolist() == [row]


@given(st.integers(0, 2**32), st.integers(0, 40), st.integers(0, 4 * intern.BATCH))
def test_ids_are_those_that_a_dict_gives(seed, size, count):
    random = np.random.default_rng(seed)
    data = random.choice(np.array([0, 1, 0xFE], np.uint8), size * size // 4)
    table, known = intern.Interner(), {}
    for add in True, False:
        starts = random.integers(len(data) + 1, size=count)
        ends = np.minimum(starts + random.integers(2 * intern.SHORT, size=count), len(data))
        keys = [data[start:end].tobytes() for start, end in zip(starts, ends, strict=True)]
        for key in filter(None, keys) if add else ():
            known.setdefault(key, len(known))
        ids = table.ids_of_spans(data, starts, ends, add=add)
        assert ids.tolist() == [known.get(key, intern.ABSENT) for key in keys]
