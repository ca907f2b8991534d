import numpy as np
import pytest

import wordvane
from wordvane import Vectors
from wordvane.storage.keys import KeyTable
from wordvane.vectors.subwords.ngrams import HashedNgrams, Subwords

WORDS = ["north", "south", "east", "west", "centre"]


@pytest.fixture
def vectors():
    random = np.random.default_rng(1)
    matrix, buckets = (random.standard_normal((rows, 4), np.float32) for rows in (len(WORDS), 30))
    subwords = Subwords(HashedNgrams(4, 5, 30), buckets)
    return Vectors.sharing(KeyTable.from_keys(WORDS), matrix, subwords=subwords)


def test_pairs_with_a_composed_word_are_scored_and_counted(vectors, tmp_path):
    pairs = [("north", "south"), ("nort", "east"), ("wets", "soth"), ("west", "centre")]
    lines = [f"{one}\t{other}\t{vectors.similarity(one, other)}" for one, other in pairs]
    (path := tmp_path / "pairs.txt").write_text("\n".join([*lines, "x\tnorth\t1"]))
    result = wordvane.evaluate(vectors, path)
    assert (result.covered, result.composed, result.total) == (4, 2, 5)
    assert result.pearson == pytest.approx(1)
    assert wordvane.evaluate(vectors, path, top=4).covered == 1


def test_a_composed_word_can_be_asked_about_and_is_never_the_answer(vectors, tmp_path):
    first, second = (word for word, _ in vectors.analogy("nort", "south", "eats", 2))
    lines = [f"nort south eats {answer}" for answer in (first, second, "wets")]
    (path := tmp_path / "questions.txt").write_text("\n".join([": all", *lines]))
    result = wordvane.evaluate(vectors, path)
    assert (result.score, result.covered, result.composed) == (0.5, 2, 2)
