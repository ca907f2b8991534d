"""From the id stream to examples: subsampling, windows and `num_skips`."""

from typing import Any, Literal, NamedTuple

import numpy as np

from wordvane.jit.compile import in_python, inline, kernel
from wordvane.jit.memory import peek, pick, poke, prefetch
from wordvane.jit.random import below, random_bits
from wordvane.text.corpus import SENTENCE_END

# An example is taken from each of this many distant segments in turn. Examples that follow each
# other are then unrelated, so they can share noise words and overlap in the processor.
STREAMS = 4
DROPPED = -2
LOOK_UPS_AHEAD = 96  # training pushes the table of types out of the cache
ALWAYS = 1 << 30  # the keep threshold of a word that is never dropped
SUBSAMPLING_DRAWS, WINDOW_DRAWS = 0, 1 << 61

Span = tuple[int, int, int, int]


class ChunkedText(NamedTuple):
    """An id stream, its division into chunks, and the windows to take from it."""

    ids: np.ndarray
    types: np.ndarray
    """Row `id + 1` holds a type's word id and its keep threshold; row 0 is the sentence end."""
    window: int
    max_distance: int
    """No context word is further from its centre: `window`, or less if no sentence is that long."""
    fixed_window: bool
    num_skips: int
    """0 for every context word."""
    max_context: int
    """A larger context is split into several examples."""
    run_length: int
    """So many centres in a row, in every stream, draw one window size. CBOW takes them at once."""
    segment_length: int
    """A chunk is `STREAMS` segments of this many ids, far apart in the text."""
    chunks: int

    @property
    def mean_context(self) -> int:
        """The words in an average window of a long sentence."""
        return min(2 * self.max_distance, mean_context(self.window, self.fixed_window))


class Examples(NamedTuple):
    """A chunk's kept tokens, and its examples as positions among them."""

    words: np.ndarray
    sentences: np.ndarray
    """For each token, the position of its sentence's first token."""
    listed: np.ndarray
    """Each centre, and where its sentence starts and ends, in the text's order."""
    spans: np.ndarray
    """Each example's centre, first context token, number of context tokens and window size."""
    targets: np.ndarray
    """The centre word of each row of `spans`."""
    window: int

    @classmethod
    def create(cls, text: ChunkedText) -> "Examples":
        tokens = STREAMS * (text.segment_length + 3 * text.window + 2)
        per_token = examples_per_token(text.max_distance, text.num_skips, text.max_context)
        examples = STREAMS * text.segment_length * per_token
        words, sentences = np.zeros((2, tokens), np.int32)
        listed, spans = np.zeros((tokens, 3), np.int32), np.zeros((examples, 4), np.int32)
        return cls(words, sentences, listed, spans, np.zeros(examples, np.int32), text.window)


class Windows(NamedTuple):
    """Examples as plain arrays, for batches and predictions."""

    centers: np.ndarray
    contexts: np.ndarray
    """A row of words for each centre, padded with -1."""
    offsets: np.ndarray
    """How far each context word is from its centre; negative before it."""

    @classmethod
    def of(cls, examples: Examples, start: int, stop: int) -> "Windows":
        center, first, size = examples.spans[start:stop, :3].T[:, :, None]
        slots = np.arange(size.max())
        tokens = np.where(slots < size, in_python(context_token)(center, first, slots), center)
        contexts = np.where(slots < size, examples.words[tokens], -1)
        return cls(examples.targets[start:stop], contexts, tokens - center)


def mean_context(window: int, fixed_window: bool) -> int:
    """Unless it is fixed, the window size is drawn from 1 to `window`."""
    return 2 * window if fixed_window else window + 1


def context_in_sentence(
    window: int | Literal["sentence"], fixed_window: bool, length: float
) -> float:
    """The words in an average context of a sentence of this length, whose ends cut some short."""
    if window == "sentence":
        return max(length - 1, 1)
    distances = np.arange(1, min(window + 1, length))
    within_window = 1 if fixed_window else 1 - (distances - 1) / window
    return max(2 * float((within_window * (1 - distances / length)).sum()), 1)


def keep_probabilities(counts: np.ndarray, subsample: float) -> np.ndarray:
    """min(1, √(t/f) + t/f) for a word of relative frequency f."""
    if not subsample:
        return np.ones(len(counts))
    ratio = subsample * counts.sum() / np.maximum(counts, 1)
    return np.minimum(1, np.sqrt(ratio) + ratio)  # type: ignore[no-any-return]


def type_table(word_ids: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`ChunkedText.types`, from each type's word id (or -1) and each word's keep probability."""
    table = np.empty((len(word_ids) + 1, 2), np.int32)
    table[0] = SENTENCE_END, ALWAYS
    table[1:, 0] = word_ids
    table[1:, 1] = np.where(word_ids >= 0, np.ceil(keep * ALWAYS)[word_ids], 0)
    return table


def examples_per_token(max_distance: int, num_skips: int, max_context: int) -> int:
    return min(num_skips, 2 * max_distance) or -(-2 * max_distance // max_context)


@inline
def span(examples: Examples, index: int) -> Span:
    """A row of `examples.spans`."""

    def column(at: int) -> Any:
        return np.intp(peek(examples.spans, 4 * index + at))

    return column(0), column(1), column(2), column(3)


@inline
def context_token(center: Any, first: Any, at: Any) -> Any:
    """The position of context token number `at`: the centre is stepped over."""
    return first + at + ((first <= center) & (first + at >= center))


@kernel
def chunk_examples(text: ChunkedText, chunk: int, seed: int, examples: Examples) -> int:
    """`fill_examples`, for Python to call."""
    return fill_examples(text, chunk, seed, examples)


@inline
def fill_examples(text: ChunkedText, chunk: int, seed: int, examples: Examples) -> int:
    """Fills `examples` for one chunk and counts them. All chunks of an epoch share a seed."""
    tokens = count = 0
    for stream in range(STREAMS):
        start = min((stream * text.chunks + chunk) * text.segment_length, len(text.ids))
        stop = min(start + text.segment_length, len(text.ids))
        # Tokens beyond the segment are context only, so that no window is cut short.
        before, left = _margin(text, seed, start - 1, -1)
        after, right = _margin(text, seed, stop, 1)
        end = _subsample(text, seed, before + 1, after, examples, tokens)
        count = _list_centers(examples, tokens + left, end - right, end, count)
        tokens = end
    return _list_windows(
        text, seed + WINDOW_DRAWS + 2 * chunk * len(examples.listed), examples, count
    )


@inline
def _look_up(text: ChunkedText, seed: int, position: int) -> int:
    """The word at a position, or SENTENCE_END, or DROPPED."""
    entry = 2 * peek(text.ids, position) + 2
    word, threshold = peek(text.types, entry), peek(text.types, entry + 1)
    draw = np.int32(random_bits(seed + SUBSAMPLING_DRAWS + position) >> np.uint64(34))
    return pick(draw < threshold, word, DROPPED)  # type: ignore[no-any-return]


@inline
def _margin(text: ChunkedText, seed: int, position: int, direction: int) -> tuple[int, int]:
    """Walks over a window of kept tokens; returns where it stopped and how many it passed."""
    kept = 0
    while kept < text.window and 0 <= position < len(text.ids) and peek(text.ids, position) >= 0:
        kept += _look_up(text, seed, position) >= 0
        position += direction
    return position, kept


@inline
def _subsample(
    text: ChunkedText, seed: int, start: int, stop: int, examples: Examples, end: int
) -> int:
    """Appends the kept tokens. Each is written and then perhaps overwritten, to save a branch."""
    sentence = end
    for position in range(start, stop):
        prefetch(text.types, 2 * peek(text.ids, min(position + LOOK_UPS_AHEAD, stop - 1)) + 2)
        word = _look_up(text, seed, position)
        sentence = pick(word == SENTENCE_END, end, sentence)
        poke(examples.words, end, max(word, 0))
        poke(examples.sentences, end, sentence)
        end += word >= 0
    return end


@inline
def _list_centers(examples: Examples, start: int, stop: int, end: int, count: int) -> int:
    """Appends the tokens from `start` to `stop` that are not alone in their sentence."""
    while start < stop:
        sentence, sentence_end = peek(examples.sentences, start), start
        while sentence_end < end and peek(examples.sentences, sentence_end) == sentence:
            sentence_end += 1
        for center in range(start, min(sentence_end, stop) if sentence_end - sentence > 1 else 0):
            poke(examples.listed, 3 * count, center)
            poke(examples.listed, 3 * count + 1, sentence)
            poke(examples.listed, 3 * count + 2, sentence_end)
            count += 1
        start = sentence_end
    return count


@inline
def _list_windows(text: ChunkedText, seed: int, examples: Examples, centers: int) -> int:
    """Lists the examples of the centres, taking one from each stream in turn, and counts them."""
    turns, count = -(-centers // STREAMS), 0
    for turn in range(turns):
        window = text.window
        if not text.fixed_window:
            window = 1 + below(random_bits(seed + turn // text.run_length), window)
        for at in range(turn, centers, turns):
            center, start = peek(examples.listed, 3 * at), peek(examples.listed, 3 * at + 1)
            first = max(center - window, start)
            size = min(center + window + 1, peek(examples.listed, 3 * at + 2)) - first - 1
            whole = center, first, size, window
            if text.num_skips:
                bits = int(np.intp(random_bits(seed + turns + at)))
                count = _append_sample(examples, count, whole, text.num_skips, bits)
            else:
                place = 0
                while place < size:
                    count = _append(examples, count, whole, place, text.max_context)
                    place += text.max_context
    return count


@inline
def _append_sample(examples: Examples, count: int, whole: Span, wanted: int, seed: int) -> int:
    """Appends some context tokens, each alone, by selection sampling: any subset is as likely."""
    size = whole[2]
    for place in range(size):
        if below(random_bits(seed + place), size - place) < wanted:
            count, wanted = _append(examples, count, whole, place, 1), wanted - 1
    return count


@inline
def _append(examples: Examples, count: int, whole: Span, place: int, most: int) -> int:
    """Appends the part of a window that starts at context token number `place`."""
    center, first, size, window = whole
    poke(examples.spans, 4 * count, center)
    poke(examples.spans, 4 * count + 1, context_token(center, first, place))
    poke(examples.spans, 4 * count + 2, min(size - place, most))
    poke(examples.spans, 4 * count + 3, window)
    poke(examples.targets, count, peek(examples.words, center))
    return count + 1
