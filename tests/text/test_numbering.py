import errno
import io
import tempfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import WordvaneError, prepare
from wordvane.settings.text import TextSettings
from wordvane.storage.keys import KeyTable
from wordvane.text.encode import id_stream, intern, scan
from wordvane.text.read import read_corpus
from wordvane.text.sources import blocks
from wordvane.text.sources import lines as decoding

BLANKS = [chr(code) for code in range(0x3001) if chr(code).isspace()] + ["\ufeff", "\r\n"]
# Letters that share their first bytes with a blank, and words around the 8 bytes of a fingerprint.
PIECES = ["a", "b", "é", "\xa1", "、", "\u200b", "，", "ក", "😀", "\x01", "abcdefg", "x" * 70]
texts = st.lists(st.sampled_from(BLANKS) | st.sampled_from(PIECES), max_size=300).map("".join)


def plain_reading(text):
    lines = (line.decode().replace("\ufeff", " ") for line in text.encode().splitlines())
    return [line.split() for line in lines]


def assert_holds(corpus, sentences):
    tokens = [token for sentence in sentences for token in sentence]
    assert list(corpus) == [sentence for sentence in sentences if sentence]
    assert list(zip(corpus.types, corpus.counts, strict=True)) == list(Counter(tokens).items())
    assert (corpus.tokens, corpus.sentences) == (len(tokens), sum(map(bool, sentences)))
    assert corpus.skipped_rows == sentences.count([])


@given(texts, st.sampled_from([3, 17, 1 << 20]), st.sampled_from([1, 3]))
def test_text_is_cut_as_str_split_cuts_it_wherever_the_blocks_end(text, block_bytes, threads):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block_bytes)
        settings = TextSettings(tokenizer="whitespace", threads=threads)
        corpus = read_corpus(io.BytesIO(f"a{text}".encode()), settings)
    assert_holds(corpus, plain_reading(f"a{text}"))


@pytest.mark.parametrize("blank", BLANKS)
def test_every_blank_parts_words_at_every_place_in_a_window(blank):
    text = "".join(f"{'a' * length}{blank}b\n" for length in range(1, 140))
    assert list(prepare(io.BytesIO(text.encode()))) == plain_reading(text)


keys = st.sampled_from(["a", "new york", "7", "长城", "x" * 9, "\ud800", "a\n"]) | st.integers()


@given(st.lists(st.lists(keys, max_size=8), max_size=20))
def test_token_lists_are_kept_exactly_as_given(sentences):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", 16)
        assert_holds(read_corpus(iter(sentences), TextSettings()), sentences)


@given(st.lists(st.lists(st.integers(-(2**63), 2**63) | st.integers(-11, 101), max_size=4)))
def test_integers_of_any_size_stay_themselves(sentences):
    sentences = [[0, -(2**63), 2**63 - 1], *sentences]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_INTEGERS", 7)
        assert_holds(prepare(sentences), sentences)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (scan.LINES, "a b c  d  e"),
        (scan.ROWS, "a b c d  e"),
        (scan.SENTENCE, "a b c d e"),
        (scan.FIELDS, "a\u3000b c d  e"),
    ],
)
def test_each_mode_has_its_own_blanks_and_line_ends(mode, expected):
    for indent in range(70):
        data = (" " * indent + "a\u3000b\tc\rd\r\ne").encode()
        starts, ends = np.empty((2, len(data)), np.int64)
        spans = scan.find_spans(np.frombuffer(data, np.uint8), mode, starts, ends)
        assert [data[starts[at] : ends[at]].decode() for at in range(spans)] == expected.split(" ")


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
    assert intern.Interner().rows(data, starts, ends).tolist() == [0, 1, 0, 1, 2, 3]


def test_a_growing_table_keeps_its_rows():
    words = KeyTable.from_keys(f"{number}{'y' * (number % 40)}" for number in range(30_000))
    table = intern.Interner()
    assert table.rows_of_keys(words).tolist() == list(range(30_000))
    assert table.rows_of_keys(words, add=False).tolist() == list(range(30_000))
    assert table.rows_of_keys(KeyTable.from_keys(["absent"]), add=False).tolist() == [-1]
    assert list(table.keys()) == list(words)


@pytest.fixture(scope="module")
def long_line(tmp_path_factory):
    words = np.random.default_rng(0).zipf(1.3, 1_200_000).astype(str).tolist()
    path = tmp_path_factory.mktemp("long") / "line.txt"
    path.write_text(" ".join(words))
    return path, words


def test_a_long_line_is_one_sentence_with_the_same_ids_on_any_threads(long_line):
    path, words = long_line
    one, many = prepare(path, threads=1), prepare(path, threads=7)
    assert_holds(one, [words])
    assert np.array_equal(one.ids, many.ids)
    assert not one.ids.flags.writeable


def test_a_token_may_be_longer_than_a_block():
    token = "z" * 3_000_000
    assert list(prepare(io.BytesIO(f"a {token} b".encode()))) == [["a", token, "b"]]


def test_one_piece_may_hold_more_words_than_the_buffer():
    assert prepare(["a," * 300_000], tokenizer="words").tokens == 300_000


def test_no_temporary_file_is_left_by_success_or_failure(long_line, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert prepare(long_line[0]).tokens == len(long_line[1])
    with pytest.raises(WordvaneError, match="not UTF-8"):
        prepare(io.BytesIO(long_line[0].read_bytes() * 2 + b"\xff"))
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_a_clear_error(monkeypatch):
    class FullDisk(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(id_stream.tempfile, "SpooledTemporaryFile", lambda *_, **__: FullDisk())
    with pytest.raises(WordvaneError, match=r"No space left on device.*TMPDIR"):
        prepare(["a b"])
