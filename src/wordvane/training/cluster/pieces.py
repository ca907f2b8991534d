"""Messages in pieces that Ray sends with a call. Larger ones would go through two object stores."""

import pickle
from collections.abc import Iterable
from itertools import groupby
from typing import Any

PIECE_BYTES = 96_000


def in_pieces(message: Any) -> tuple[bytes, ...]:
    """A pickle and then its large arrays, which are copied only once. An empty piece ends each."""
    large: list[pickle.PickleBuffer] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if not (is_small := buffer.raw().nbytes < PIECE_BYTES // 4):
            large.append(buffer)
        return is_small

    pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_inside)
    pieces: list[bytes] = []
    for whole in (memoryview(pickled), *(buffer.raw() for buffer in large)):
        starts = range(0, len(whole), PIECE_BYTES)
        pieces += [*(bytes(whole[start : start + PIECE_BYTES]) for start in starts), b""]
    return tuple(pieces)


def from_pieces(pieces: Iterable[bytes]) -> Any:
    pickled, *large = (b"".join(run) for has_bytes, run in groupby(pieces, bool) if has_bytes)
    return pickle.loads(pickled, buffers=large)
