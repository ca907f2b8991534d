"""Telling prose from item sequences, and walks from logs."""

import lzma
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from programs import walks

import wordvane
from wordvane.training.corpus_statistics import is_prose, unseen_pair_share

RANDOM = np.random.default_rng(0)
BASKETS = RANDOM.zipf(1.2, (8000, 10)) % 5000


@pytest.mark.parametrize("name", ["en_novels.txt.gz", "zh_peoples_daily.txt.xz", "ptb.test.txt.xz"])
def test_prose_is_prose_also_as_numbers_and_without_its_stop_words(shared_data, name):
    corpus = wordvane.prepare(shared_data / "corpora" / name)
    frequent = corpus.types.take(np.argsort(-corpus.counts)[:200])
    numbers = np.split(corpus.ids, np.flatnonzero(corpus.ids < 0) + 1)
    assert is_prose(corpus)
    assert is_prose(wordvane.prepare(corpus, stop_words=frequent))
    assert is_prose(wordvane.prepare([sentence[:-1] for sentence in numbers]))


def test_short_texts_are_prose_although_many_are_copies(shared_data):
    with lzma.open(shared_data / "corpora" / "ptb.test.txt.xz", "rt") as lines:
        texts = [line.split()[:14] for line in lines]
    assert is_prose(wordvane.prepare(texts + texts[:20] * 80))


def test_source_code_is_prose():
    sources = sorted(Path(wordvane.__file__).parent.rglob("*.py"))
    lines = [line.split() for path in sources for line in path.read_text("utf-8").splitlines()]
    assert is_prose(wordvane.prepare(lines))


@pytest.mark.parametrize(
    "sentences",
    [BASKETS, np.sort(BASKETS), walks(100, 10, 20), walks(2000, 3, 20, directed=True)],
    ids=["baskets", "sorted baskets", "walks", "directed walks"],
)
def test_items_are_not_prose_although_spelled_like_words(sentences):
    assert not is_prose(wordvane.prepare([[f"word{n}" for n in row] for row in sentences]))


def test_sentences_from_templates_are_prose():
    assert is_prose(wordvane.prepare(RANDOM.integers(20, size=(3000, 5)) + 20 * np.arange(5)))


def test_too_few_tokens_are_taken_for_prose():
    assert is_prose(wordvane.prepare(walks(100, 1, 20)))


def test_the_share_of_unseen_pairs_is_that_of_the_pairs_seen_once():
    sentences = [RANDOM.permutation(100).tolist() for _ in range(50)]  # all words are typical
    pairs = Counter(pair for sentence in sentences for pair in pairwise(sentence))
    expected = sum(count == 1 for count in pairs.values()) / pairs.total()
    assert unseen_pair_share(wordvane.prepare(sentences)) == pytest.approx(expected)


def test_workers_choose_the_settings_that_one_process_does(tmp_path):
    np.savetxt(tmp_path / "log.txt", RANDOM.integers(300, size=(3000, 30)), "%d")
    options = {"dim": 16, "architecture": "skipgram", "threads": 1}
    alone, two = (wordvane.train(tmp_path / "log.txt", **options, workers=n) for n in (None, 2))
    assert alone.settings == two.settings
    assert alone.settings.noise_exponent == 0
