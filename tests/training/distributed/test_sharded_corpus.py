import gzip
import json
import zipfile
from contextlib import closing
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from programs import topic_text

import wordvane
from wordvane.settings.text import ReadingSettings
from wordvane.text.read import read_corpus
from wordvane.text.sources import lines
from wordvane.training.distributed import sharded_corpus
from wordvane.training.distributed.pool import LocalWorker, WorkerPool
from wordvane.training.distributed.sharded_corpus import ShardedFiles, absolute_files
from wordvane.training.epoch_plan import sentence_lengths

SENTENCES = [[*sentence, f"once{at}"] for at, sentence in enumerate(topic_text(200))]
LINES = [" ".join(sentence) for sentence in SENTENCES]
TEXT = "\n".join(LINES)
PROSE = "The cat, it is said, sat on Mr. Smith's mat. Nobody minded!\n" * 40
CHINESE = "小明打翻了桌上的牛奶，妈妈没有生气。\n今天天气很好，我们去公园散步。\n" * 30


def read_sharded(source, workers, tokenizer_used=None, **options):
    """The corpus as the driver sees it, and each worker's sentences."""
    with closing(WorkerPool(LocalWorker, workers, 1)) as pool:
        source, settings = ShardedFiles(absolute_files(source), pool), ReadingSettings(**options)
        corpus = read_corpus(source, settings, tokenizer=tokenizer_used)
        return corpus, corpus.measured(list)


def assert_read_alike(source, workers=3, tokenizer_used=None, **options):
    alone = read_corpus(source, ReadingSettings(**options), tokenizer=tokenizer_used)
    corpus, shards = read_sharded(source, workers, tokenizer_used, **options)
    assert list(corpus.types) == list(alone.types)
    assert corpus.counts.tolist() == alone.counts.tolist()
    assert [sentence for shard in shards for sentence in shard] == list(alone)
    assert (corpus.sentences, corpus.skipped_rows) == (alone.sentences, alone.skipped_rows)
    assert corpus.tokenizer.to_record().values == alone.tokenizer.to_record().values
    assert not len(corpus.ids)
    return shards


FILES = {
    "plain.txt": TEXT.encode(),
    "windows.txt": b"\xef\xbb\xbf" + "\r\n\r\n".join(LINES).encode(),
    "old-mac.txt": "\r".join(LINES).encode(),
    "packed.txt.gz": gzip.compress(TEXT.encode()),
    "table.csv": ("id,text\n" + "".join(f'{n},"{x}"\n' for n, x in enumerate(LINES))).encode(),
    "titled.csv": (
        "\ufeffSurvey of 2020\r\n\r\nid,text\r\n"
        + "".join(f'{n},"{x}\r\nand, ""more"""\r\n' for n, x in enumerate(LINES))
    ).encode(),
    "texts.jsonl": "".join(json.dumps({"text": line}) + "\n" for line in LINES).encode(),
    "records.txt": "".join(json.dumps({"text": line}) + "\n" for line in LINES).encode(),
    "lists.jsonl": "".join(json.dumps({"text": each}) + "\n" for each in SENTENCES).encode(),
    "prose.txt": PROSE.encode(),
    "chinese.txt": CHINESE.encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_one_file_of_any_kind_is_sharded_evenly_and_read_as_by_one_process(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    sizes = list(map(len, assert_read_alike(tmp_path / name)))
    assert min(sizes) > 0.8 * max(sizes)


def test_a_folder_is_sharded_across_its_files(tmp_path):
    for name in ("packed.txt.gz", "plain.txt", "table.csv"):
        (tmp_path / name).write_bytes(FILES[name])
    (tmp_path / "empty.txt").touch()
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("inner.txt", TEXT)
    assert all(assert_read_alike(tmp_path, workers=5))


def test_another_encoding_is_not_split_within_a_character(tmp_path):
    (tmp_path / "wide.txt").write_text(TEXT, "utf-16")
    assert all(assert_read_alike(tmp_path / "wide.txt", encoding="utf-16"))


@given(st.text(" \n\rabé中\ufeff", max_size=40), st.integers(1, 6), st.sampled_from(["", ".gz"]))
def test_no_line_is_skipped_or_read_twice(tmp_path_factory, text, workers, packing):
    path = tmp_path_factory.mktemp("lines") / f"corpus.txt{packing}"
    data = text.rstrip("\ufeff").encode()  # a last line of only that may count as an empty row
    path.write_bytes(gzip.compress(data) if packing else data)
    assert_read_alike(path, workers, tokenizer="whitespace")


@pytest.mark.parametrize("packing", ["", ".gz"])
def test_a_corpus_of_one_long_line_is_split_at_spaces(tmp_path, monkeypatch, packing):
    for module in lines, sharded_corpus:
        monkeypatch.setattr(module, "BLOCK_BYTES", 256)
    path, line = tmp_path / f"line.txt{packing}", " ".join(LINES).encode()
    path.write_bytes(gzip.compress(line) if packing else line)
    _, shards = read_sharded(path, 4)
    assert [token for (sentence,) in shards for token in sentence] == line.decode().split()
    assert min(len(sentence) for (sentence,) in shards) > 0.2 * len(line.split())


@example(f"{'a' * 10} {'b' * 3} {'c' * 17}", 8, "")  # blanks further apart than a block is long
@given(st.text(" \n\raaab中中", max_size=60), st.integers(2, 9), st.sampled_from(["", ".gz"]))
def test_no_token_of_a_long_line_is_skipped_or_read_twice(tmp_path_factory, text, workers, packing):
    path = tmp_path_factory.mktemp("long") / f"corpus.txt{packing}"
    path.write_bytes(gzip.compress(text.encode()) if packing else text.encode())
    with (
        mock.patch.object(lines, "BLOCK_BYTES", 6),
        mock.patch.object(sharded_corpus, "BLOCK_BYTES", 6),
    ):
        _, shards = read_sharded(path, workers, tokenizer="whitespace")
    assert [token for shard in shards for sentence in shard for token in sentence] == text.split()


def test_the_tokenizer_is_chosen_from_the_whole_corpus(tmp_path):
    (tmp_path / "mixed.txt").write_text(f"{TEXT}\n{PROSE * 2}", "utf-8")
    assert_read_alike(tmp_path / "mixed.txt")
    assert read_sharded(tmp_path / "mixed.txt", 3)[0].tokenizer.name == "words"
    assert wordvane.prepare(LINES).tokenizer.name == "whitespace"


def test_a_large_corpus_has_its_sentence_lengths_counted_in_the_shards(corpus):
    with closing(WorkerPool(LocalWorker, 3, 1)) as pool:
        sharded = read_corpus(ShardedFiles(absolute_files(corpus), pool), ReadingSettings())
        assert sentence_lengths(sharded) == {8: 1000}


@pytest.mark.parametrize(
    "options",
    [
        {"stop_words": ["the", "it"]},
        {"split_sentences": True},
        {"tokenizer": "characters"},
        {"tokenizer": lambda line: line.upper().split(",")},
    ],
)
def test_options_for_reading_reach_the_workers(tmp_path, options):
    (tmp_path / "prose.txt").write_text(PROSE, "utf-8")
    assert_read_alike(tmp_path / "prose.txt", **options)


def test_a_prepared_corpus_and_a_models_tokenizer_keep_their_phrases(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(f"new york {line}" for line in LINES), "utf-8")
    prepared = wordvane.prepare(tmp_path / "text.txt", phrases=1)
    prepared.save(tmp_path / "corpus.wv")
    for shards in (
        assert_read_alike(tmp_path / "corpus.wv", phrases=1),
        assert_read_alike(tmp_path / "text.txt", tokenizer_used=prepared.tokenizer),
    ):
        assert [shard[0][0] for shard in shards] == ["new_york"] * 3


def test_a_bad_byte_is_reported_with_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1024)
    monkeypatch.setattr("wordvane.text.read.HEAD_BYTES", 1024)
    (tmp_path / "bad.txt").write_bytes(TEXT.encode() * 10 + b"\n\xff\n")
    with pytest.raises(wordvane.WordvaneError, match=r"bad.txt from byte [\d,]+, line .*not UTF-8"):
        read_sharded(tmp_path / "bad.txt", 2)
