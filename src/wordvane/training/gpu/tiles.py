"""The kernel that learns on a GPU, for skip-gram and CBOW with either sparse loss.

A tile is up to 16 consecutive centres, the tokens around them, and a column for each output row
that they meet. With X the tokens' rows, U the columns' rows, and L saying which token is in which
centre's window, it is three matrix products:

    H = X or L X,    G = weights · (label − σ(H Uᵀ)),    U += Gᵀ H,    X += G U or Lᵀ G U.

So a row is fetched and changed once for a tile, and not once for each window that holds it. Every
gradient comes from the values before the tile, and changes are atomic, so that none is lost.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import triton
import triton.language as tl

from wordvane.settings.training import ChosenSettings
from wordvane.training.gpu import plan
from wordvane.training.gpu.plan import tokens_in_tile

CENTERS, NOISE_WORDS = tl.constexpr(plan.CENTERS), tl.constexpr(plan.NOISE_WORDS)
PATH_NODES, MOST_REPEATS = tl.constexpr(plan.PATH_NODES), tl.constexpr(plan.MOST_REPEATS)
# Rows pass through in strips, so any `dim` needs the same registers. This is the columns' share.
STRIP_NUMBERS = tl.constexpr(4096)
# More stages would fetch rows earlier than they are used, and so make them staler.
LAUNCH = {"num_warps": 4, "num_stages": 1, "enable_fp_fusion": True}


@triton.jit(do_not_specialize=["length", "window", "centers", "noise_length"])
def learn_tiles(
    inputs: tl.tensor,
    outputs: tl.tensor,
    input_ceilings: tl.tensor,
    output_ceilings: tl.tensor,
    tokens: tl.tensor,
    bounds: tl.tensor,
    decisions: tl.tensor,
    path_starts: tl.tensor,
    tallies: tl.tensor,
    rate: tl.float32,
    noise_weight: tl.float32,
    length: tl.int32,
    window: tl.int32,
    centers: tl.int32,
    noise_length: tl.int32,
    WIDTH: tl.constexpr,
    TOKENS: tl.constexpr,
    SKIPGRAM: tl.constexpr,
    MEAN: tl.constexpr,
) -> None:
    """A program learns from one chunk, as `draw_tokens` left it, and tallies its loss.

    `decisions` holds the words' paths, or if there are no `path_starts`, each chunk's noise.
    """
    COLUMNS: tl.constexpr = CENTERS + NOISE_WORDS if path_starts is None else PATH_NODES
    STRIP: tl.constexpr = STRIP_NUMBERS // COLUMNS
    chunk = tl.program_id(0)
    tokens += chunk * 3 * length
    first, stop = tl.load(bounds + 3 * chunk), tl.load(bounds + 3 * chunk + 1)
    end, drawn, loss, predictions = tl.load(bounds + 3 * chunk + 2), 0, 0.0, 0.0
    while first < stop:
        center = first + tl.arange(0, CENTERS)
        targets = tl.load(tokens + center, center < tl.minimum(first + centers, stop), -1)
        targets = _until_repeated(targets)
        if path_starts is None:
            noise = decisions + chunk * noise_length + drawn
            columns, labels, meets, weights = _noise(targets, noise, noise_weight)
            drawn = (drawn + NOISE_WORDS) % noise_length  # short tiles may use the draws up
        else:
            targets, columns, labels, meets = _paths(targets, decisions, path_starts)
            weights = tl.full((PATH_NODES,), 1, tl.float32)
        count = tl.sum((targets >= 0).to(tl.int32))
        token = first - window + tl.arange(0, TOKENS)
        is_near = (token >= 0) & (token < tl.minimum(first + count + window, end))
        words = tl.load(tokens + token, is_near, -1)
        links = _links(tokens, length, center, targets >= 0, token, is_near)
        sizes = tl.sum(links, 1)
        if SKIPGRAM:  # as on the processor, every word of a window predicts its centre
            pairs = tl.dot(tl.trans(links), meets.to(tl.float32))
            predictions += tl.sum(sizes)
        else:
            pairs = (meets & (sizes > 0)[:, None]).to(tl.float32)
            predictions += tl.sum(tl.minimum(sizes, 1))
        pairs *= weights[None, :]
        shares = 1 / tl.maximum(sizes, 1)

        scores = tl.zeros(pairs.shape, tl.float32)
        for start in range(0, WIDTH, STRIP):
            across = start + tl.arange(0, STRIP)
            hidden = _hidden(_strip(inputs, words, across, WIDTH), links, shares, SKIPGRAM, MEAN)
            scores = tl.dot(hidden, tl.trans(_strip(outputs, columns, across, WIDTH)), scores)
        gains, losses = _logistic(scores, labels)
        gains *= pairs
        loss += tl.sum(losses * pairs)

        input_rates = tl.minimum(rate, tl.load(input_ceilings + words, words >= 0, 0))
        output_rates = tl.minimum(rate, tl.load(output_ceilings + columns, columns >= 0, 0))
        for start in range(0, WIDTH, STRIP):
            across = start + tl.arange(0, STRIP)
            hidden = _hidden(_strip(inputs, words, across, WIDTH), links, shares, SKIPGRAM, MEAN)
            errors = tl.dot(gains, _strip(outputs, columns, across, WIDTH))
            if not SKIPGRAM:  # a mean passes its gradient on undivided
                errors = tl.dot(tl.trans(links), errors)
            changes = tl.dot(tl.trans(gains), hidden)
            _add(inputs, words, across, errors * input_rates[:, None], WIDTH)
            _add(outputs, columns, across, changes * output_rates[:, None], WIDTH)
        tl.debug_barrier()  # the next tile must see this one's changes
        first += count
    tl.store(tallies + 2 * chunk, loss)
    tl.store(tallies + 2 * chunk + 1, predictions)


@triton.jit
def _until_repeated(targets: tl.tensor) -> tl.tensor:
    """Leaves to the next tile a target that has come too often, and all after it.

    A row's ceiling follows its share of the whole text. In a run of one rare word, a full tile
    would add up a hundred steps to its row, each made without knowing of the others.
    """
    at = tl.arange(0, CENTERS)
    is_repeat = (targets[:, None] == targets[None, :]) & (at[None, :] < at[:, None])
    is_too_often = tl.sum(is_repeat.to(tl.int32), 1) >= MOST_REPEATS
    return tl.where(at < tl.min(tl.where(is_too_often, at, CENTERS)), targets, -1)


@triton.jit
def _noise(targets: tl.tensor, noise: tl.tensor, noise_weight: tl.tensor) -> tl.tensor:
    """A column for each target, then the noise words, which all centres share.

    Each counts as `negatives / NOISE_WORDS` of a draw, which keeps the expected gradient.
    """
    column = tl.arange(0, CENTERS + NOISE_WORDS)
    is_noise, is_own = column >= CENTERS, tl.arange(0, CENTERS)[:, None] == column[None, :]
    drawn = tl.load(noise + column - CENTERS, is_noise, -1)
    columns = tl.maximum(drawn, tl.max(tl.where(is_own, targets[:, None], -1), 0))
    meets = is_own | (is_noise[None, :] & (drawn[None, :] != targets[:, None]))
    return columns, column < CENTERS, meets, tl.where(is_noise, noise_weight, 1.0)


@triton.jit
def _paths(targets: tl.tensor, decisions: tl.tensor, path_starts: tl.tensor) -> tl.tensor:
    """The targets' paths, end to end. Targets whose paths do not fit are left to the next tile."""
    starts = tl.load(path_starts + targets, targets >= 0, 0)
    lengths = (tl.load(path_starts + targets + 1, targets >= 0, 0) - starts).to(tl.int32)
    ends = tl.cumsum(lengths, 0)
    targets = tl.where(ends <= PATH_NODES, targets, -1)
    along = tl.arange(0, PATH_NODES)[None, :] - (ends - lengths)[:, None]
    meets = (along >= 0) & (along < lengths[:, None]) & (targets >= 0)[:, None]
    places = tl.max(tl.where(meets, starts[:, None] + along, -1), 0)
    taken = tl.load(decisions + places, places >= 0, -2)
    return targets, taken >> 1, (taken & 1) == 0, meets


@triton.jit
def _links(
    tokens: tl.tensor,
    length: tl.tensor,
    center: tl.tensor,
    is_center: tl.tensor,
    token: tl.tensor,
    is_near: tl.tensor,
) -> tl.tensor:
    """For each centre, 1 at the tokens of its window."""
    sentence = tl.load(tokens + length + center, is_center, 0)
    window_size = tl.load(tokens + 2 * length + center, is_center, 0)
    is_together = sentence[:, None] == tl.load(tokens + length + token, is_near, -1)[None, :]
    distance = tl.abs(center[:, None] - token[None, :])
    return (is_together & (distance > 0) & (distance <= window_size[:, None])).to(tl.float32)


@triton.jit
def _hidden(
    rows: tl.tensor, links: tl.tensor, shares: tl.tensor, SKIPGRAM: tl.constexpr, MEAN: tl.constexpr
) -> tl.tensor:
    if not SKIPGRAM:
        rows = tl.dot(links, rows)
        if MEAN:
            rows *= shares[:, None]
    return rows


@triton.jit
def _logistic(scores: tl.tensor, labels: tl.tensor) -> tl.tensor:
    """label − σ(score), and the loss, without overflow."""
    signs = tl.where(labels, 1.0, -1.0)[None, :]
    margins, small = signs * scores, tl.exp(-tl.abs(scores))
    gains = signs * tl.where(margins < 0, 1.0, small) / (1 + small)
    return gains, tl.log(1 + small) - tl.minimum(margins, 0)


@triton.jit
def _strip(matrix: tl.tensor, rows: tl.tensor, across: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """Part of some rows; zeros for a row of -1."""
    places, exists = _places(matrix, rows, across, WIDTH)
    # Past the multiprocessor's own cache, which never hears of the others' changes.
    return tl.load(places, exists, 0.0, cache_modifier=".cg")


@triton.jit
def _add(
    matrix: tl.tensor, rows: tl.tensor, across: tl.tensor, changes: tl.tensor, WIDTH: tl.constexpr
) -> None:
    places, exists = _places(matrix, rows, across, WIDTH)
    tl.atomic_add(places, changes, exists, sem="relaxed")


@triton.jit
def _places(
    matrix: tl.tensor, rows: tl.tensor, across: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    rows, across = rows.to(tl.int64)[:, None], across[None, :]
    return matrix + rows * WIDTH + across, (rows >= 0) & (across < WIDTH)


class Samples(NamedTuple):
    """What the kernels of `sampling.py` make of some chunks."""

    tokens: Any
    bounds: Any
    noise: Any


@dataclass(frozen=True, eq=False)
class TileLauncher:
    """The lists hold tensors: the inputs' and the outputs', or the two parts of `HuffmanPaths`."""

    settings: ChosenSettings
    window: int
    centers: int
    matrices: list[Any]
    ceilings: list[Any]
    paths: list[Any] | None

    def learn(self, drawn: Samples, rate: float) -> Any:
        """Returns each chunk's summed loss and number of predictions, on the device."""
        count, _, length = drawn.tokens.shape
        tallies = self.matrices[0].new_empty((count, 2))
        learn_tiles[count,](
            *self.matrices,
            *self.ceilings,
            drawn.tokens,
            drawn.bounds,
            *(self.paths or (drawn.noise, None)),
            tallies,
            rate,
            self.settings.negatives / plan.NOISE_WORDS,
            length,
            self.window,
            self.centers,
            0 if self.paths else drawn.noise.shape[1],
            WIDTH=self.matrices[0].shape[1],
            TOKENS=tokens_in_tile(self.window),
            SKIPGRAM=self.settings.architecture == "skipgram",
            MEAN=self.settings.combine == "mean",
            **LAUNCH,
        )
        return tallies
