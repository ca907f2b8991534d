"""Spelling sentences of item ids as keys, without a Python object for each id."""

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.storage.keys import INTEGER_MARK

MARK, MINUS, ZERO = INTEGER_MARK + b"-0"
WIDEST = 22  # a mark, a sign, 19 digits and a separator


def spell_integers(
    values: np.ndarray, ends: np.ndarray, token_end: int, sentence_end: int
) -> bytes:
    """Sentence i is the int64 `values` up to `ends[i]`."""
    out = np.empty(WIDEST * len(values) + len(ends), np.uint8)
    return out[_spell(values, ends, token_end, sentence_end, out) :].tobytes()


@kernel
def _spell(
    values: np.ndarray, ends: np.ndarray, token_end: int, sentence_end: int, out: np.ndarray
) -> int:
    """Writes from the back, as digits come last first; returns where the text starts."""
    at, ten = len(out), np.uint64(10)
    for sentence in range(len(ends) - 1, -1, -1):
        at -= 1
        poke(out, at, sentence_end)
        for token in range(ends[sentence] - 1, (ends[sentence - 1] if sentence else 0) - 1, -1):
            value = peek(values, token)
            left, at = np.uint64(abs(value)), at - 2
            poke(out, at + 1, token_end)
            while left >= ten:
                poke(out, at, left % ten + np.uint64(ZERO))
                left, at = left // ten, at - 1
            poke(out, at, left + np.uint64(ZERO))
            poke(out, at - 1, MINUS)
            at -= 1 + (value < 0)
            poke(out, at, MARK)
    return at
