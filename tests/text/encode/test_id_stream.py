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
from wordvane.text.encode import id_stream
from wordvane.text.read import read_corpus
from wordvane.text.sources import blocks
from wordvane.text.sources import lines as line_reader

SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()] + ["\ufeff", "\r\n"]
# Letters that share their first bytes with a space, and words around the 11 bytes of a slot.
LETTERS = ["a", "b", "é", "\xa1", "、", "\u200b", "＃", "ក", "😀", "\x01", "abcdefg", "x" * 70]
texts = st.lists(st.sampled_from(SPACES) | st.sampled_from(LETTERS), max_size=300).map("".join)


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
def test_text_is_split_as_by_str_split_wherever_the_blocks_end(text, block_bytes, threads):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(line_reader, "BLOCK_BYTES", block_bytes)
        settings = TextSettings(tokenizer="whitespace", threads=threads)
        corpus = read_corpus(io.BytesIO(f"a{text}".encode()), settings)
    assert_holds(corpus, plain_reading(f"a{text}"))


@pytest.mark.parametrize("space", SPACES)
def test_every_space_separates_words_at_every_place_in_a_window(space):
    text = "".join(f"{'a' * length}{space}b\n" for length in range(1, 140))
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


def test_one_type_may_split_into_more_tokens_than_the_buffer_holds():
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
