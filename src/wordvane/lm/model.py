"""The one interface of count, neural and mixed language models."""

import abc
import copy
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, Self, overload

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.markers import END, MARKERS, NO_CONTEXT, START, UNKNOWN
from wordvane.lm.sampling import sample_sentence
from wordvane.lm.scoring import (
    Perplexity,
    Score,
    Scorer,
    Scores,
    TokenScore,
    in_blocks,
    perplexity_of,
)
from wordvane.lm.vocabulary import IDS_PER_STREAM, MarkedVocabulary, ScoreStream, Sentence, as_text
from wordvane.network.prediction import Prediction, likeliest, top_rows
from wordvane.notebook import Ranked, description_html
from wordvane.parallel import score_blocks
from wordvane.settings.base import ALL_CORES
from wordvane.settings.language_model import GenerationSettings, HeldOutSettings
from wordvane.storage.container import Record, save_record
from wordvane.storage.files import Location, check_writable, format_suffix
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.sources.files import files_at
from wordvane.text.tokenize.tokenizer import Tokenizer


class LanguageModel(abc.ABC):
    """Gives each word a probability after the words before it.

    A kind of model supplies the four abstract methods, which work on streams of rows (see
    `markers`) and may be called from several threads at once.
    """

    def __init__(self, vocabulary: MarkedVocabulary, order: int) -> None:
        self.vocabulary = vocabulary
        self.order = order

    @abc.abstractmethod
    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log10 probability (float32) and matched order (uint8); both 0 at an opener."""

    @abc.abstractmethod
    def distribution(self, history: np.ndarray) -> np.ndarray:
        """A new float64 array of every row's probability; that of START is 0.

        `history` is a stream: an opener, then at most `order - 1` words.
        """

    @abc.abstractmethod
    def to_record(self) -> Record:
        """The model as it is stored; `loading.from_record` builds it again."""

    @abc.abstractmethod
    def _details(self) -> dict[str, Any]:
        """The `method`, and whatever else `describe` should tell of this kind, as JSON values."""

    @property
    def words(self) -> KeyTable:
        """`<unk>`, `<s>`, `</s>`, then every word that the model knows."""
        return self.vocabulary.words

    @functools.cached_property
    def calls(self) -> Scorer:
        return Scorer(self.vocabulary, self.order, self.score_stream)

    def __contains__(self, word: object) -> bool:
        return self.words.find(word) > UNKNOWN

    @overload
    def score(self, sentences: str, *, bos: bool = ..., eos: bool = ...) -> Score: ...  # type: ignore[overload-overlap]
    @overload
    def score(
        self, sentences: Iterable[Sentence], *, bos: bool = ..., eos: bool = ..., threads: int = ...
    ) -> Scores: ...
    def score(
        self, sentences: Any, *, bos: bool = True, eos: bool = True, threads: int = ALL_CORES
    ) -> Score | Scores:
        """Scores one text, or a batch of texts or token lists.

        `bos` starts each sentence at `<s>`, and `eos` also predicts `</s>`.
        """
        if isinstance(sentences, str):
            return Score(sentences, self.calls.totals(sentences, bos, eos), self, bos, eos)
        is_other = isinstance(sentences, bytes | Mapping) or hasattr(sentences, "columns")
        if is_other or not isinstance(sentences, Iterable):
            raise WordvaneError(
                f"a {type(sentences).__name__} cannot be scored; give a text or a list of them"
            )
        batch = list(sentences)
        if set(map(type, batch)) != {str}:
            tokens_of = self.vocabulary.tokens_of
            batch = [each if isinstance(each, str) else tokens_of(each) for each in batch]
        score = functools.partial(self.calls.block_totals, bos=bos, eos=eos)
        totals = score_blocks(score, in_blocks(batch), threads)
        return Scores(batch, np.hstack([np.empty((3, 0)), *totals]), self, bos, eos)

    def per_token(
        self, sentence: Sentence, *, bos: bool = True, eos: bool = True
    ) -> list[TokenScore]:
        """The score of each token of one sentence."""
        tokens = self.vocabulary.tokens_of(sentence)
        rows = self.vocabulary.rows_of(tokens)
        stream = self.vocabulary.stream_of(rows, bos=bos, eos=eos)
        scores, orders = self.score_stream(stream)
        predicted = orders > 0
        words = np.full(len(stream), MARKERS[END], object)
        words[predicted & (stream != END)] = [
            token for token, row in zip(tokens, rows, strict=True) if row not in (START, END)
        ]
        columns = (each[predicted].tolist() for each in (words, scores, orders, stream == UNKNOWN))
        return list(map(tuple.__new__, repeat(TokenScore), zip(*columns, strict=True)))

    def score_word(self, history: str | Sequence[Key], word: Key) -> TokenScore:
        """One step, for decoders. `history` has `<s>` first in a new sentence."""
        if isinstance(history, str):
            history = self.vocabulary.tokens_of(history)
        recent = history[max(0, len(history) - self.order + 1) :]
        rows = self.vocabulary.rows_of([*recent, word])
        return TokenScore(word, *self.calls.last(rows), rows[-1] == UNKNOWN)

    def rank(self, candidates: Iterable[Sentence], *, per_token: bool = False) -> list[Score]:
        """The candidates' scores, likeliest first. `per_token` stops short ones being favoured."""
        scores = self.score([candidates] if isinstance(candidates, str) else candidates)
        keys = scores.log10_probabilities_per_token if per_token else scores.log10_probabilities
        return Ranked(scores[at] for at in top_rows(keys, None).tolist())

    def perplexity(self, source: Any, **options: Any) -> Perplexity:
        """Measures any source that training takes. The options are `HeldOutSettings`."""
        settings = HeldOutSettings.from_options(options)
        streams = self.read_streams(source, settings)
        return measure_perplexity(self.score_stream, self.order, streams, settings.threads)

    def read_streams(self, source: Any, settings: HeldOutSettings) -> Iterator[np.ndarray]:
        """Held-out text, cut as the training text was."""
        from wordvane.text.read import read_corpus

        tokenizer = self.vocabulary.tokenizer
        corpus = read_corpus(
            source,
            settings.for_text(),
            tokenizer=tokenizer,
            known=self.words,
            for_language_model=True,
        )
        if not len(corpus.ids):
            raise WordvaneError("the held-out text has no words; check the file and the column")
        return self.vocabulary.streams(corpus)

    def predict_next(
        self, history: Sentence = "", k: int | None = 10, *, bos: bool = True
    ) -> list[Prediction]:
        """The k likeliest words after the start of a sentence; all of them if k is None."""
        rows = self.vocabulary.encode([history], bos=bos, eos=False).stream.tolist()
        top = likeliest(self.words, self._distribution_after(rows), k)
        return Ranked(prediction for prediction in top if prediction.probability > 0)

    def generate(self, prompt: Sentence = "", **options: Any) -> str:
        """Draws a sentence that starts with `prompt`. The options are `GenerationSettings`."""
        return self.generate_many(1, prompt, **options)[0]

    def generate_many(self, sentences: int, prompt: Sentence = "", **options: Any) -> list[str]:
        drawn = self.generate_tokens(sentences, prompt, **options)
        return list(map(self.vocabulary.text_of, drawn))

    def generate_tokens(
        self, sentences: int, prompt: Sentence = "", **options: Any
    ) -> list[list[Key]]:
        """Draws some sentences as lists of tokens. `<unk>` is never drawn."""
        settings = GenerationSettings.from_options(options)
        if not isinstance(sentences, int | np.integer) or sentences < 1:
            raise WordvaneError(f"sentences is {sentences!r}; give a whole number, 1 or more")
        random, tokens = np.random.default_rng(settings.seed), self.vocabulary.tokens_of(prompt)
        rows = self.vocabulary.encode([tokens], eos=False).stream.tolist()
        endings = (
            sample_sentence(self._distribution_after, rows, settings, random)
            for _ in range(sentences)
        )
        return [tokens + [self.words[row] for row in ending] for ending in endings]

    def save(self, path: Location) -> None:
        """Writes our `.wv` file, or ARPA for a name such as `.arpa`, `.arpa.gz` or `.lm`."""
        check_destination(path)
        if names_arpa(path):
            from wordvane.lm.arpa.write import write_arpa

            write_arpa(path, self.as_backoff())
        else:
            save_record(path, self.to_record())

    def as_backoff(self) -> Any:
        """The model as one table of n-grams, which ARPA files and pruning need."""
        raise WordvaneError(
            f"a {self._details()['method']} model has no table of n-grams, so it cannot be pruned "
            "or written as ARPA; save it as .wv"
        )

    def prune(self, threshold: float | None = None, *, size: int | None = None) -> "LanguageModel":
        """A smaller model, without the n-grams that matter least.

        Either drops those whose loss raises the perplexity by less than the share `threshold`,
        or keeps at most `size` n-grams.
        """
        from wordvane.lm.backoff.pruning import prune

        return prune(self.as_backoff(), threshold, size)

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        """The same model, cutting text otherwise. `Tokenizer()` only splits at blanks.

        Words that are integers become text, since a tokenizer gives nothing else.
        """
        model = copy.copy(self)
        model.vocabulary = MarkedVocabulary(as_text(self.words), tokenizer)
        return model

    def describe(self) -> dict[str, Any]:
        details = self._details()
        return {
            "kind": "language model",
            "method": details["method"],
            "order": self.order,
            "words": len(self.words),
            "tokenizer": self.vocabulary.tokenizer.name,
        } | details

    def __repr__(self) -> str:
        method = self._details()["method"]
        return f"LanguageModel({method}, order {self.order}, {len(self.words):,} words)"

    def _repr_html_(self) -> str:
        return description_html(repr(self), self.describe())

    def _distribution_after(self, rows: list[int]) -> np.ndarray:
        recent = [START] if rows[-1] == END else rows[max(0, len(rows) - self.order + 1) :]
        openers = [at for at, row in enumerate(recent) if row in (START, NO_CONTEXT)]
        history = recent[openers[-1] :] if openers else [NO_CONTEXT, *recent]
        return self.distribution(np.array(history, np.int32))


def measure_perplexity(
    score_stream: ScoreStream, order: int, streams: Iterable[np.ndarray], threads: int
) -> Perplexity:
    def measure(piece: tuple[np.ndarray, np.ndarray]) -> list[Any]:
        history, stream = piece
        scores = score_stream(np.concatenate(piece))[0][len(history) :]
        unknown = stream == UNKNOWN
        sums = [scores.sum(dtype=np.float64, where=part) for part in (~unknown, unknown)]
        return [*sums, np.count_nonzero(stream == START), len(stream), np.count_nonzero(unknown)]

    measures = score_blocks(measure, _pieces(streams, order), threads)
    known, unknown, *counts = np.sum(measures, axis=0).tolist()
    sentences, length, unknown_words = map(int, counts)
    tokens = length - sentences
    return Perplexity(
        perplexity_of(known + unknown, tokens),
        perplexity_of(known, tokens - unknown_words),
        known + unknown,
        sentences,
        tokens,
        unknown_words,
    )


def _pieces(streams: Iterable[np.ndarray], order: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Short stretches, each after its history, so that threads share even one endless sentence."""
    for stream in streams:
        for start in range(0, len(stream), 2 * IDS_PER_STREAM):
            history = np.append(np.int32(NO_CONTEXT), stream[max(0, start - order + 1) : start])
            yield history, stream[start : start + 2 * IDS_PER_STREAM]


def names_arpa(path: Location) -> bool:
    return format_suffix(path) in (".arpa", ".lm")


def check_destination(path: Location, *, inputs: Iterable[str] = ()) -> None:
    """Fails now as saving would, or if a file, folder or glob of `inputs` would lose a file.

    Another suffix is likely a slip that would overwrite a text.
    """
    is_ours = Path(path).suffix.lower() == ".wv"
    if not is_ours and not names_arpa(path):
        raise WordvaneError(f"{path}: a language model is saved as .wv, .arpa or .arpa.gz")
    check_writable(path, inputs=[file for name in inputs for file in files_at(name)])
