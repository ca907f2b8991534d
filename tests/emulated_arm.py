"""Whole jobs on an emulated ARM processor against the same on the host, for `.ci/arm` to run."""

import os
import pickle
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from programs import topic_purity, topic_text

import wordvane
from wordvane.jit.compile import CHECKSUM_BYTES
from wordvane.training.cpu.kernel import run_job
from wordvane.vectors.quantization import quantize
from wordvane.vectors.search import int8_index

ON_HOST = "import pickle, sys, emulated_arm; pickle.dump(emulated_arm.{}(), sys.stdout.buffer)"


def here_and_on_host(job):
    assert platform.machine() == "aarch64"
    variables = {name: value for name, value in os.environ.items() if "NUMBA_CPU" not in name}
    command = [os.environ["WORDVANE_HOST_PYTHON"], "-c", ON_HOST.format(job.__name__)]
    on_host = subprocess.check_output(command, cwd=Path(__file__).parent, env=variables)
    return job(), pickle.loads(on_host)


def assert_neon(kernel, instruction, least, folder):
    """Each variant that has run holds so many of an instruction, on four lanes of 32 bits.

    The code is read from the compile cache, since Numba cannot list what it loaded from there.
    """
    assert kernel.signatures
    for signature in kernel.signatures:
        stored = kernel._cache._entry(signature, kernel.targetctx.codegen()).read_bytes()
        (_, _, (code, _)), *_ = pickle.loads(stored[CHECKSUM_BYTES:])
        (path := folder / "kernel.o").write_bytes(code)
        listing = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", path], text=True)
        vector = len(re.findall(rf"\t{instruction}\tv\d+\.4s", listing))
        print(f"{kernel.__name__}: {vector} vector {instruction}")
        assert vector >= least


def train(**options):
    lines = [" ".join(sentence) for sentence in topic_text()]
    return wordvane.train(lines, **{"dim": 100, "epochs": 5, "threads": 1} | options)


def trained():
    model = train()
    return list(model.vectors.words), model.vectors.matrix, [each.loss for each in model.history]


def test_training_gives_the_hosts_vectors_and_uses_neon(tmp_path):
    (words, matrix, losses), expected = here_and_on_host(trained)
    assert words == expected[0]
    error = np.linalg.norm(matrix - expected[1]) / np.linalg.norm(matrix)
    print(f"the vectors differ from the host's by {error:.1e} of their length")
    assert error < 1e-4  # sums are rounded in another order
    assert losses == pytest.approx(expected[2], rel=1e-4)
    assert_neon(run_job, "fmla", 100, tmp_path)


def test_training_on_threads_finds_the_topics_and_can_be_repeated():
    assert topic_purity(train(threads=2).vectors) > 0.95
    first, second = (train(threads=2, deterministic=True).vectors for _ in range(2))
    assert topic_purity(first) > 0.95
    assert np.array_equal(first.matrix, second.matrix)


def searched():
    matrix = np.random.default_rng(0).standard_normal((3000, 37), np.float32)
    matrix[5], matrix[6] = 0, 1e-42
    plain, found, panels = wordvane.Vectors(range(len(matrix)), matrix), [], []
    found += [plain.nearest(0)]  # before there is an index
    for bits in None, 8, 4:
        vectors = wordvane.Vectors.sharing(plain.words, quantize(matrix, bits)) if bits else plain
        vectors.prepare()
        found += [vectors.nearest(1), *vectors.nearest_batch(range(7, 12))]
        panels += [vectors.storage.panels.tobytes()] if bits else []
    return np.array(found), panels


def test_search_gives_the_hosts_neighbours_and_uses_neon(tmp_path):
    (found, panels), expected = here_and_on_host(searched)
    np.testing.assert_allclose(found, expected[0], rtol=0, atol=1e-6)
    assert panels == expected[1]
    assert_neon(int8_index._scan_float32, "fmla", 16, tmp_path)
    assert_neon(int8_index._scan_int8, "mla", 16, tmp_path)


def scored():
    lines = [" ".join(sentence) for sentence in topic_text(2020)]
    model, texts = wordvane.train_lm(lines[:2000], order=3), [*lines[2000:], "a1 雪橇 b2"]
    scores = [model.score(text).log10_probability for text in texts]
    return [*scores, model.perplexity(texts).perplexity]


def test_lm_gives_the_hosts_scores():
    scores, expected = here_and_on_host(scored)
    assert scores == pytest.approx(expected, rel=1e-6)
