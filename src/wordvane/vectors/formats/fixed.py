"""The text that word2vec.c writes: six decimals, and a blank after every number."""

from typing import BinaryIO

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import kernel

DECIMALS = 6
LARGEST = 1e12
NUMBER_BYTES = 22
BLOCK_NUMBERS = 1 << 17
MINUS, POINT, ZERO, BLANK = b"-.0 "


def write_fixed_rows(file: BinaryIO, keys: list[bytes], matrix: np.ndarray) -> None:
    step = max(1, BLOCK_NUMBERS // matrix.shape[1])
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step].astype(np.float64)
        if not np.abs(block).max() < LARGEST:
            raise WordvaneError(f"a vector holds a number above {LARGEST:g}; write it in binary")
        # A float32 times a million is exact in float64, so this rounds as printf does.
        millionths = np.rint(np.abs(block) * 10**DECIMALS).astype(np.int64)
        text, ends = np.empty(NUMBER_BYTES * block.size, np.uint8), np.zeros(len(block) + 1, int)
        _print(millionths, np.signbit(block), text, ends)
        lines = zip(keys[start : start + step], ends.tolist(), ends[1:].tolist(), strict=False)
        file.writelines(b"%b %b\n" % (key, text[at:end].tobytes()) for key, at, end in lines)


@kernel
def _print(millionths: np.ndarray, signs: np.ndarray, text: np.ndarray, ends: np.ndarray) -> None:
    at = 0
    for row in range(len(millionths)):
        for column in range(millionths.shape[1]):
            text[at] = MINUS
            at += signs[row, column]
            rest, point = millionths[row, column], at + 1
            whole = rest // 10**DECIMALS
            while whole >= 10:
                whole, point = whole // 10, point + 1
            text[point], text[point + DECIMALS + 1] = POINT, BLANK
            for place in range(point + DECIMALS, at - 1, -1):
                if place != point:
                    text[place], rest = ZERO + rest % 10, rest // 10
            at = point + DECIMALS + 2
        ends[row + 1] = at
