"""Packing a level whose n-grams come a block at a time."""

from typing import Any

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.backoff.bits import Packer, width_for
from wordvane.lm.backoff.level import NO_CODEBOOKS, PackedLevel
from wordvane.parallel import spans
from wordvane.storage.container import read_only
from wordvane.storage.scratch import Scratch, Spool

# The usual history is the commonest in this many runs, which are spread over the level.
SAMPLED_RUNS, RUN_LENGTH = 32, 256


class LevelWriter:
    """Takes at most `capacity` n-grams, in order. The caller also fills two spools.

    Each of those has an item for each history, and those that are left out at the end are 0.
    """

    def __init__(
        self, scratch: Scratch, histories: int, capacity: int, backoffs: Spool | None = None
    ) -> None:
        self._scratch, self._histories = scratch, histories
        self._words = Packer(scratch, capacity, width_for(scratch.words))
        self._probabilities = scratch.spool(capacity, np.float32)
        self.children = scratch.spool(histories, np.int32)
        self.backoffs = scratch.spool(histories, np.float32) if backoffs is None else backoffs

    def __len__(self) -> int:
        return len(self._words)

    def add_ngrams(self, words: np.ndarray, probabilities: np.ndarray) -> None:
        self._words.append(words)
        self._probabilities.append(probabilities)

    def finish(self) -> PackedLevel:
        self.children.pad(self._histories)
        self.backoffs.pad(self._histories)
        return PackedLevel(
            vocabulary_size=self._scratch.words,
            count=len(self),
            words=self._words.finish(),
            probabilities=self._probabilities.array(),
            codebooks=NO_CODEBOOKS,
            **packed_histories(self._scratch, self.children, self.backoffs, len(self)),
        )


def packed_histories(
    scratch: Scratch, children: Spool, backoffs: Spool, ngrams: int
) -> dict[str, Any]:
    """The fields of a `PackedLevel` that describe its histories."""
    histories, (usual_children, usual_backoff) = len(children), _usual_history(children, backoffs)
    marks = scratch.spool(histories // 64 + 1, np.int64, 2)
    starts = Packer(scratch, histories + 1, width_for(ngrams))
    listed_backoffs = scratch.spool(histories + 1, np.float32)
    starts.append(np.zeros(1))
    listed_backoffs.append(np.array([usual_backoff], np.int32).view(np.float32))
    listed = end = 0
    for span in spans(histories + 1, 64 * (scratch.block_rows(32) // 64 + 1)):
        columns = read_only(children.read(span)), read_only(backoffs.read(span).view(np.int32))
        rows = np.empty(((span.stop - span.start + 63) // 64, 2), np.int64)
        ends, bits = np.empty(len(columns[0]), np.int64), np.empty(len(columns[0]), np.int32)
        count, end = _list(*columns, usual_children, usual_backoff, listed, end, rows, ends, bits)
        marks.append(rows)
        starts.append(ends[:count])
        listed_backoffs.append(bits[:count].view(np.float32))
        listed += count
    return {
        "histories": histories,
        "listed": listed,
        "usual_children": usual_children,
        "marks": marks.array(),
        "starts": starts.finish(),
        "backoffs": listed_backoffs.array(),
    }


def _usual_history(children: Spool, backoffs: Spool) -> tuple[int, int]:
    """Its children, and the bits of its back-off."""
    step = max(RUN_LENGTH, len(children) // SAMPLED_RUNS)
    runs = [slice(start, start + RUN_LENGTH) for start in range(0, len(children) + 1, step)]
    counts = np.concatenate([*map(children.read, runs)])
    bits = np.concatenate([*map(backoffs.read, runs)]).view(np.int32).astype(np.int64)
    kinds, seen = np.unique(np.append((2 * bits + counts)[counts < 2], 0), return_counts=True)
    usual = int(kinds[seen.argmax()])
    return usual & 1, usual >> 1


@kernel
def _list(
    children: np.ndarray,
    backoffs: np.ndarray,
    usual_children: int,
    usual_backoff: int,
    listed: int,
    end: int,
    marks: np.ndarray,
    ends: np.ndarray,
    listed_backoffs: np.ndarray,
) -> tuple[int, int]:
    """Goes on from `listed` histories with `end` children. Returns those it adds, and the end."""
    count = 0
    for row in range(len(marks)):
        marks[row, 1], bits = listed + count, 0
        for at in range(64 * row, min(64 * row + 64, len(children))):
            own, backoff = peek(children, at), peek(backoffs, at)
            is_listed = int((own != usual_children) | (backoff != usual_backoff))
            end += own & -is_listed
            poke(ends, count, end)
            poke(listed_backoffs, count, backoff)
            count, bits = count + is_listed, bits | is_listed << (at & 63)
        marks[row, 0] = bits
    return count, end
