"""Damages KenLM binaries at random, and uses them: `python tests/kenlm_fuzz.py SEED ROUNDS`."""

import ctypes
import faulthandler
import mmap
import random
import sys

import numpy as np
from kenlm_samples import FOLDER, WORDS, sentences

from wordvane import WordvaneError
from wordvane.lm.kenlm.model import KenlmModel
from wordvane.lm.kenlm.tables import check_tables
from wordvane.storage.container import interpreting

TEXTS = [" ".join(each) for each in sentences(14, 0) + sentences(30, 1, [*WORDS, "new"])]
HEADER = range(88, 170)
ROOM, FENCE = 1 << 16, 1 << 30


def damaged(data, draw):
    data = bytearray(data)
    for _ in range(draw.choice([1, 1, 3, 20])):
        at = draw.choice(HEADER) if draw.random() < 0.1 else draw.randrange(HEADER[0], len(data))
        length = min(draw.choice([1, 1, 4, 8, 300]), len(data) - at)
        flipped = bytes([data[at] ^ 1 << draw.randrange(8)])
        filler = draw.choice([flipped, b"\0" * length, b"\xff" * length, draw.randbytes(length)])
        data[at : at + len(filler)] = filler
    return data


def fenced_memory():
    """Memory that ends where none may be read, so that a stray read is a crash."""
    if sys.platform == "win32":
        return np.empty(ROOM, np.uint8)
    whole = np.frombuffer(mmap.mmap(-1, ROOM + 2 * FENCE), np.uint8)
    for fence in whole[:FENCE], whole[-FENCE:]:
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), FENCE, 0)
    return whole[FENCE:-FENCE]


def use(data, verify):
    with interpreting("damaged"):
        model = KenlmModel(data, "damaged")
        if verify:
            check_tables(*model.tables[:2])
    assert not np.isnan(model.score(TEXTS).log10_probabilities).any()
    assert not np.isnan(model.score(TEXTS[1]).log10_probability)
    if model.describe()["spellings"]:
        model.predict_next("a a b")
    if verify:
        model.to_record()


def main(seed, rounds):
    draw, memory, outcomes = random.Random(seed), fenced_memory(), [0, 0]
    files = [path.read_bytes() for path in sorted(FOLDER.iterdir())]
    faulthandler.enable()
    for _ in range(rounds):
        faulthandler.dump_traceback_later(120, exit=True)
        data = damaged(draw.choice(files), draw)
        memory[-len(data) :] = data
        try:
            use(memory[-len(data) :], verify=draw.random() < 0.3)
        except WordvaneError as error:
            assert "\n" not in str(error)  # noqa: PT017
            outcomes[0] += 1
        else:
            outcomes[1] += 1
    print(*outcomes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
