"""The kernels that draw on the device: which tokens stay, their window sizes, and the noise words.

Loops over a number that is only known at run time are `while` loops here and in `tiles`, since
Triton 3.6 cannot interpret such a `range` under a recent NumPy.
"""

from dataclasses import dataclass
from typing import Any

import triton
import triton.language as tl

from wordvane.network import windows
from wordvane.network.losses import negative
from wordvane.training.gpu.tiles import LAUNCH, Samples

ALWAYS, ALIAS_SCALE = tl.constexpr(windows.ALWAYS), tl.constexpr(negative.SCALE)
AT_ONCE = tl.constexpr(1024)


@triton.jit(do_not_specialize=["seed", "length", "margin", "window"])
def draw_tokens(
    ids: tl.tensor,
    types: tl.tensor,
    tokens: tl.tensor,
    bounds: tl.tensor,
    seed: tl.int64,
    length: tl.int32,
    margin: tl.int32,
    window: tl.int32,
    FIXED_WINDOW: tl.constexpr,
) -> None:
    """A program subsamples one row of `ids`: a chunk between its margins.

    Its three rows of `tokens` get each kept token's word, sentence and window size. Its `bounds`
    are how many were kept before the chunk, before the second margin, and in all.
    """
    chunk = tl.program_id(0)
    tokens += chunk * 3 * length
    start, first, stop, end, sentence = 0, 0, 0, 0, 0
    while start < length:
        at = start + tl.arange(0, AT_ONCE)
        entry = 2 * (tl.load(ids + chunk * length + at, at < length, -1) + 1)
        word, threshold = tl.load(types + entry), tl.load(types + entry + 1)
        keeping, sizing, _, _ = tl.randint4x(seed, chunk * length + at)
        kept = ((word >= 0) & (_below(keeping, ALWAYS) < threshold)).to(tl.int32)
        ends = (entry == 0).to(tl.int32)
        window_size = window if FIXED_WINDOW else 1 + _below(sizing, window)
        place = tokens + end + tl.cumsum(kept, 0) - 1
        tl.store(place, word, kept > 0)
        tl.store(place + length, sentence + tl.cumsum(ends, 0), kept > 0)
        tl.store(place + 2 * length, window_size, kept > 0)
        first += tl.sum(kept * (at < margin))
        stop += tl.sum(kept * (at < length - margin))
        end += tl.sum(kept)
        sentence += tl.sum(ends)
        start += AT_ONCE
    tl.store(bounds + 3 * chunk, first)
    tl.store(bounds + 3 * chunk + 1, stop)
    tl.store(bounds + 3 * chunk + 2, end)


@triton.jit(do_not_specialize=["seed", "words", "count"])
def draw_noise(
    aliases: tl.tensor, noise: tl.tensor, seed: tl.int64, words: tl.int32, count: tl.int32
) -> None:
    """Fills `noise` with `count` draws from an alias table."""
    at = tl.program_id(0) * AT_ONCE + tl.arange(0, AT_ONCE)
    _, _, choosing, staying = tl.randint4x(seed, at)  # the two that `draw_tokens` leaves
    slot = _below(choosing, words)
    stays = _below(staying, ALIAS_SCALE) < tl.load(aliases + 2 * slot)
    tl.store(noise + at, tl.where(stays, slot, tl.load(aliases + 2 * slot + 1)), at < count)


@triton.jit
def _below(bits: tl.tensor, bound: tl.tensor) -> tl.tensor:
    """A uniform integer in [0, bound), from 32 random bits."""
    return ((bits.to(tl.uint32).to(tl.int64) * bound) >> 32).to(tl.int32)


@dataclass(frozen=True, eq=False)
class Sampler:
    """`types` and `aliases` are tensors; there are no aliases without negative sampling."""

    types: Any
    aliases: Any
    margin: int
    window: int
    fixed_window: bool
    noise_length: int
    """The noise words of one chunk."""

    def draw(self, ids: Any, seed: int) -> Samples:
        """`ids` is a tensor with a row for each chunk."""
        count, length = ids.shape
        tokens, bounds, noise = ids.new_empty((count, 3, length)), ids.new_empty((count, 3)), None
        arguments = seed, length, self.margin, self.window, self.fixed_window
        draw_tokens[count,](ids, self.types, tokens, bounds, *arguments, **LAUNCH)
        if self.aliases is not None:
            noise = ids.new_empty((count, self.noise_length))
            draw_noise[-(-noise.numel() // AT_ONCE.value),](
                self.aliases, noise, seed, len(self.aliases), noise.numel(), **LAUNCH
            )
        return Samples(tokens, bounds, noise)
