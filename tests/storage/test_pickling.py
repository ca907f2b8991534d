"""A pickle for another process refers to the model's file; one that is to last holds the model."""

import copy
import io
import multiprocessing
import operator
import os
import pickle
import sys
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
from programs import SMALL, topic_text

import wordvane
from wordvane import Vectors, WordvaneError
from wordvane.compat.gensim import KeyedVectors

REFERENCE_BYTES = 6000
TEXT = [*topic_text(100), *([f"w{at}", f"w{at + 1}"] for at in range(1000))]
KINDS = {
    "vectors": lambda: random_vectors(0),
    "word model": lambda: wordvane.train(TEXT, **SMALL),
    "count model": lambda: wordvane.train_lm(TEXT, order=3),
    "neural model": lambda: wordvane.train_lm(TEXT, method="neural", dim=4, epochs=1, threads=1),
    "mix": lambda: wordvane.mix([KINDS["count model"](), KINDS["neural model"]()], weights=[1, 1]),
}


def random_vectors(seed):
    return Vectors([f"a{at}" for at in range(1000)], np.random.default_rng(seed).random((1000, 8)))


def answers(model):
    if isinstance(model, wordvane.LanguageModel):
        return float(model.score("a1 a2 b3").log10_probability)
    return getattr(model, "vectors", model).nearest("a1")


def for_a_pool(model):
    return bytes(ForkingPickler.dumps(model))


@pytest.fixture
def path(tmp_path):
    random_vectors(0).save(tmp_path / "a.wv")
    return tmp_path / "a.wv"


@pytest.mark.parametrize("kind", KINDS)
def test_a_pool_gets_a_reference_and_a_file_gets_the_whole_model(kind, tmp_path, caplog):
    (made := KINDS[kind]()).save(path := tmp_path / "model.wv")
    loaded, lasting = wordvane.load(path), io.BytesIO()
    assert len(for_a_pool(loaded)) < REFERENCE_BYTES < len(for_a_pool(made))
    assert answers(pickle.loads(for_a_pool(loaded))) == answers(made)
    pickle.dump(loaded, lasting)
    assert os.fsencode(tmp_path.name) not in lasting.getvalue()
    assert answers(pickle.loads(lasting.getvalue())) == answers(made)
    assert answers(copy.deepcopy(loaded)) == answers(made)
    assert "refers to" not in caplog.text


def test_a_spawned_worker_opens_the_file_from_any_folder(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    loaded = wordvane.load(path.name)
    monkeypatch.chdir(path.parent.parent)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(loaded.nearest, ["a1"]).get(60) == answers(loaded)


def test_joblib_dumps_the_whole_model(path, tmp_path):
    joblib = pytest.importorskip("joblib")
    joblib.dump({"step": wordvane.load(path)}, tmp_path / "pipeline")
    random_vectors(1).save(path)
    assert answers(joblib.load(tmp_path / "pipeline")["step"]) == answers(random_vectors(0))


def test_dumps_says_that_it_refers_to_the_file_and_dump_beside_it_does_not(path, caplog):
    loaded, file = wordvane.load(path), io.BytesIO()
    pickle.dump([loaded, pickle.dumps(0)], file)
    assert not caplog.text
    assert len(pickle.dumps([loaded], protocol=5)) < REFERENCE_BYTES < file.tell()
    assert f"refers to {path}" in caplog.text


def test_a_reference_notices_another_file_and_a_missing_one(path):
    reference = for_a_pool(wordvane.load(path))
    random_vectors(0).save(path)
    assert answers(pickle.loads(reference)) == answers(random_vectors(0))
    for change in lambda: random_vectors(1).save(path), path.unlink:
        change()
        with pytest.raises(WordvaneError, match=r"a\.wv has changed or gone"):
            pickle.loads(reference)


def test_an_edited_model_goes_with_its_edits(path):
    loaded = wordvane.load(path)
    loaded["a1"] = np.ones(8)
    assert pickle.loads(for_a_pool(loaded))["a1"].tolist() == [1] * 8


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody replace a mapped file")
def test_a_model_whose_file_was_replaced_goes_whole_and_an_overwritten_one_is_refused(path):
    first, old = wordvane.load(path), path.read_bytes()
    random_vectors(1).save(path)
    assert answers(pickle.loads(for_a_pool(first))) == answers(random_vectors(0))
    second = wordvane.load(path)
    path.write_bytes(old)
    with pytest.raises(WordvaneError, match="has changed"):
        for_a_pool(second)


def test_the_gensim_adapter_refers_to_a_file_only_if_it_maps_it(path):
    mapped, read = (KeyedVectors.load(path, mmap) for mmap in ("r", None))
    assert len(for_a_pool(read)) - len(for_a_pool(mapped)) > 0.9 * read.vectors.nbytes
    assert pickle.loads(for_a_pool(mapped)).most_similar("a1") == read.most_similar("a1")


class RemovesOnArrival:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.remove, (self.path,)


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and removes a mapped file")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_file_that_goes_while_a_task_is_on_its_way_fails_the_task_and_hangs_no_pool(tmp_path):
    def reopened(kind, load=wordvane.load):
        KINDS[kind]().save(path)
        return load(path)

    path = tmp_path / "a.wv"
    tasks = (
        lambda: (reopened("vectors").nearest, "a1"),
        lambda: (len, reopened("vectors")),
        lambda: (operator.attrgetter("vectors"), reopened("word model")),
        lambda: (wordvane.mix([reopened("count model")] * 2).score, "a1"),
        lambda: (reopened("vectors", lambda path: KeyedVectors.load(path, "r")).most_similar, "a1"),
    )
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for task in tasks:
            with pytest.raises(WordvaneError, match=r"a\.wv has changed or gone"):
                pool.apply_async(call_after, [RemovesOnArrival(path), *task()]).get(20)


def call_after(_, function, argument):
    return function(argument)
