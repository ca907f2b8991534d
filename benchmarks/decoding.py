"""pyctcdecode's beam search through the `kenlm` adapter, beside KenLM itself.

    python benchmarks/decoding.py [RUNS]

The language model takes about 2% of the decoder's time, which is less than a machine's speed
drifts. So each side has a process of its own, and the sides take turns, an utterance at a time.
Every utterance is new, and the times include garbage collection. A second KenLM process shows what
chance alone gives. `build_binary` must be on PATH.
"""

import gc
import importlib
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

import numpy as np
from harness import print_header, print_row
from wide.case import kept
from wide.kenlm_binaries import ADAPTER, KENLM, binary
from wide.language_models import HELD_OUT, TENFOLD, USUAL, saved

import wordvane

LETTERS = ["", *" abcdefghijklmnopqrstuvwxyz"]
MODELS = (USUAL, "probing"), (USUAL, "quantised"), (USUAL, ".wv"), (TENFOLD, "probing")
UTTERANCES = 60  # in a run
decoder = None


def install_pyctcdecode(path):
    """It asks for NumPy 1, so it is installed apart from the project."""
    command = "uv", "pip", "install", "--quiet", "--no-deps", "--python", sys.executable
    subprocess.run([*command, "--target", path, "pyctcdecode==0.5.0", "pygtrie"], check=True)


def utterances(lines):
    """What an unsure acoustic model might give: two frames a letter, each with some rivals."""
    random = np.random.default_rng(0)
    for line in lines:
        words = [word for word in line.split() if set(word) <= set(LETTERS)][:15]
        labels = [label for letter in " ".join(words) for label in (LETTERS.index(letter), 0)]
        logits = random.normal(0, 1.5, (len(labels), len(LETTERS)))
        logits[np.arange(len(labels)), labels] += 7
        yield logits


def start_decoder(module, path, words, logits):
    global decoder
    sys.modules["kenlm"] = kenlm = importlib.import_module(module)
    import pyctcdecode

    model = pyctcdecode.LanguageModel(kenlm.Model(path), words)
    decoder = pyctcdecode.BeamSearchDecoderCTC(pyctcdecode.Alphabet.build_alphabet(LETTERS), model)
    decoder.decode(logits)
    gc.collect()  # or one side might pay for a full collection that its set-up had made due


def decode(logits):
    began = time.perf_counter()
    transcript = decoder.decode(logits)
    return time.perf_counter() - began, transcript


def in_turn(sides, words, heard):
    """Each side's seconds, and how many transcripts all sides agree on."""
    seconds, agreed = np.zeros(len(sides)), 0
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in sides]
        for pool, side in zip(pools, sides, strict=True):
            pool.submit(start_decoder, *side, words, heard[0]).result()
        for turn, logits in enumerate(heard[1:]):
            transcripts = set()
            for at in np.roll(range(len(sides)), turn):
                spent, transcript = pools[at].submit(decode, logits).result()
                seconds[at] += spent
                transcripts.add(transcript)
            agreed += len(transcripts) == 1
    return seconds, agreed


def spread(ratios):
    return f"{statistics.mean(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"


def main(runs=5):
    sys.path.append(str(kept("pyctcdecode", install_pyctcdecode)))
    print_header("Model", "Our file", "Times as fast", "KenLM against itself", "Same transcripts")
    for text, form in MODELS:
        theirs = binary(text, "probing" if form == ".wv" else form)
        ours = str(saved(text, form)) if form == ".wv" else theirs
        sides = (ADAPTER, ours), (KENLM, theirs), (KENLM, theirs)
        words = list(wordvane.load(theirs).words)
        lines = [line for line in HELD_OUT[text].lines() if len(line) > 200]
        times, agreed = [], 0
        for run in range(int(runs)):
            os.environ["PYTHONHASHSEED"] = str(run)  # it decides how the decoder's words are stored
            heard = list(utterances(lines[run * UTTERANCES :][: UTTERANCES + 1]))
            seconds, same = in_turn(sides, words, heard)
            times, agreed = [*times, seconds], agreed + same
        own, peer, again = np.transpose(times)
        same = f"{agreed} of {len(times) * UTTERANCES}"
        print_row(text.name, form, spread((peer + again) / 2 / own), spread(peer / again), same)


if __name__ == "__main__":
    main(*sys.argv[1:])
