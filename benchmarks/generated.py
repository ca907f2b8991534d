"""Corpora of any length whose vocabulary, and stock of n-grams, keep growing as real ones do."""

import functools

import numpy as np
from harness import WORK

BLOCK_TOKENS = 1_000_000
MEAN_SENTENCE = 70
# A Zipf-Mandelbrot law with a steeper tail, which gives 225,000 types in 17 million tokens;
# en_wikipedia has 269,000.
HEAD_WORDS, TAIL_SHARE, TAIL_EXPONENT = 8000, 0.14, 0.85
# This share of words follows from the word before, so that n-grams recur.
PREDICTABLE_SHARE, SUCCESSORS = 0.45, 3
LETTERS, PADDING = 26, 4
TABLE_WORDS = 1 << 17


def generated_corpus(tokens, seed=0):
    """The path of a space-separated corpus. A shorter one is the start of a longer one."""
    random = np.random.default_rng(seed)
    return _written(f"generated-{tokens}-{seed}", tokens, lambda _: _ranks(random), random)


def distinct_corpus(tokens):
    """The path of a corpus in which no token is repeated."""
    random = np.random.default_rng(0)
    return _written(f"distinct-{tokens}", tokens, lambda at: at + np.arange(BLOCK_TOKENS), random)


def _written(name, tokens, ranks_from, random):
    path = WORK / f"{name}.txt"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        with path.with_suffix(".part").open("wb") as file:
            for start in range(0, tokens, BLOCK_TOKENS):
                ranks, ends = ranks_from(start), random.random(BLOCK_TOKENS) < 1 / MEAN_SENTENCE
                file.write(_spelled(ranks[: tokens - start], ends[: tokens - start]))
        path.with_suffix(".part").replace(path)
    return path


def _ranks(random):
    ranks = _quantiles(random.random(BLOCK_TOKENS))
    follows = np.flatnonzero(random.random(BLOCK_TOKENS) < PREDICTABLE_SHARE)[1:]
    choices = random.integers(SUCCESSORS, size=len(follows))
    for _ in range(4):  # each round settles one more word of a run of predictable words
        pairs = (ranks[follows - 1] * SUCCESSORS + choices + 1).astype(np.uint64)
        ranks[follows] = _quantiles(pairs * np.uint64(0x9E3779B97F4A7C15) / 2.0**64)
        unsettled = np.flatnonzero(np.diff(follows) == 1) + 1
        follows, choices = follows[unsettled], choices[unsettled]
    return ranks


def _quantiles(shares):
    shares = shares.clip(1e-10, 1)
    ranks = HEAD_WORDS ** ((1 - shares) / (1 - TAIL_SHARE)) - 1
    tail = np.flatnonzero(shares <= TAIL_SHARE)
    ranks[tail] = HEAD_WORDS * (TAIL_SHARE / shares[tail]) ** (1 / TAIL_EXPONENT)
    return ranks.astype(np.int64)


def _spelled(ranks, ends):
    is_rare = ranks >= TABLE_WORDS
    digits = _table().take(ranks, axis=0, mode="clip")
    digits[is_rare] = _letters(ranks[is_rare])
    digits[:, -1] = np.where(ends, ord("\n"), ord(" "))
    return digits.tobytes().translate(None, b"\0")


@functools.cache
def _table():
    return _letters(np.arange(TABLE_WORDS))


def _letters(ranks):
    """Each rank in base 26, repeated in part so that rarer words are longer."""
    digits = np.zeros((len(ranks), 16), np.uint8)
    left = ranks + 1
    for place in range(11):
        digits[:, place] = np.where(left > 0, ord("a") + (left - 1) % LETTERS, 0)
        left = (left - 1).clip(0) // LETTERS
    digits[:, 11 : 11 + PADDING] = digits[:, :PADDING]
    return digits
