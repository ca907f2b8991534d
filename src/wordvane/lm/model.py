"""The one interface of count, neural and mixed language models."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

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
    measure_perplexity,
)
from wordvane.lm.vocabulary import MarkedVocabulary, Sentence
from wordvane.network.prediction import Prediction, likeliest, top_indices
from wordvane.notebook import Ranked, description_html
from wordvane.parallel import score_blocks
from wordvane.settings.base import ALL_CORES
from wordvane.settings.documents import DocumentFileSettings, DocumentSettings
from wordvane.settings.language_model import GenerationSettings, HeldOutSettings, StorageOptions
from wordvane.settings.signatures import P, method_with_options
from wordvane.settings.text import TokenizerChoice, Words
from wordvane.storage.container import Record, save_record
from wordvane.storage.files import Location
from wordvane.storage.keys import Key, KeyTable
from wordvane.storage.writer import output_suffix
from wordvane.text.tokenize.tokenizer import Tokenizer

if TYPE_CHECKING:
    from wordvane.lm.documents.filtering import FileReport
    from wordvane.lm.documents.pieces import PieceEncoder
    from wordvane.lm.documents.scores import DocumentScores


class LanguageModel(abc.ABC):
    """Gives each word a probability after the words before it. `word in model` tests for a word.

    Any number of threads may query it at once.
    """

    order: int
    """The n of its n-grams: a word is predicted from the n - 1 before it."""

    def __init__(self, vocabulary: MarkedVocabulary, order: int) -> None:
        self.vocabulary = vocabulary
        self.order = order
        self._last_variant: tuple[object, Self] | None = None

    # A kind of model supplies four abstract methods, which work on streams of word ids (see
    # `markers`) and may be called from several threads at once.

    @abc.abstractmethod
    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each word's log10 probability (float32) and matched order (uint8); 0 at an opener."""

    @abc.abstractmethod
    def distribution(self, history: np.ndarray) -> np.ndarray:
        """A new float64 array of every word's probability; that of START is 0.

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
    def scorer(self) -> Scorer:
        return Scorer(self.vocabulary, self.order, self.score_stream)

    @functools.cached_property
    def piece_encoder(self) -> "PieceEncoder | None":
        """The quick way from documents to word ids, if the tokenizer allows it."""
        from wordvane.lm.documents.pieces import PieceEncoder

        suits = PieceEncoder.suits(self.vocabulary.tokenizer)
        return PieceEncoder(self.vocabulary) if suits else None

    def probabilities_of(self, history: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Part of the `distribution`, which a kind of model may find more quickly."""
        return self.distribution(history)[ids]  # type: ignore[no-any-return]

    def __contains__(self, word: object) -> bool:
        return self.words.find(word) > UNKNOWN

    @overload
    def score(  # type: ignore[overload-overlap]
        self, sentences: str, *, bos: bool = ..., eos: bool = ..., tokenizer: TokenizerChoice = ...
    ) -> Score: ...
    @overload
    def score(
        self,
        sentences: Iterable[Sentence],
        *,
        bos: bool = ...,
        eos: bool = ...,
        tokenizer: TokenizerChoice = ...,
        threads: int = ...,
    ) -> Scores: ...
    def score(
        self,
        sentences: Any,
        *,
        bos: bool = True,
        eos: bool = True,
        tokenizer: TokenizerChoice = "auto",
        threads: int = ALL_CORES,
    ) -> Score | Scores:
        """Scores one text, or a batch of texts or token lists.

        `bos` starts each sentence at `<s>`, `eos` also predicts `</s>`, and `tokenizer` is as for
        `with_tokenizer`.
        """
        if tokenizer != "auto":
            return self.with_tokenizer(tokenizer).score(
                sentences, bos=bos, eos=eos, threads=threads
            )
        if isinstance(sentences, str):
            return Score(sentences, self.scorer.totals(sentences, bos, eos), self, bos, eos)
        is_other = isinstance(sentences, bytes | Mapping) or hasattr(sentences, "columns")
        if is_other or not isinstance(sentences, Iterable):
            raise WordvaneError(
                f"a {type(sentences).__name__} cannot be scored; give a text or a list of them"
            )
        batch = list(sentences)
        if set(map(type, batch)) != {str}:
            tokens_of = self.vocabulary.tokens_of
            batch = [each if isinstance(each, str) else tokens_of(each) for each in batch]
        score = functools.partial(self.scorer.block_totals, bos=bos, eos=eos)
        totals = score_blocks(score, in_blocks(batch), threads)
        return Scores(batch, np.hstack([np.empty((3, 0)), *totals]), self, bos, eos)

    @method_with_options(DocumentSettings)
    def score_documents(
        self, make: Callable[P, DocumentSettings], documents: Any, *_: P.args, **options: P.kwargs
    ) -> "DocumentScores":
        """Scores a list of texts, an Arrow or pandas column, or a table's `column`.

        Each line of a document is a sentence, and the lines with words are summed.
        """
        from wordvane.lm.documents.scores import score_documents

        return score_documents(self, documents, make(*_, **options))

    @method_with_options(DocumentSettings)
    def add_scores(
        self, make: Callable[P, DocumentSettings], table: Any, *_: P.args, **options: P.kwargs
    ) -> Any:
        """An Arrow table, a DataFrame or a dict of columns, with its documents' scores added."""
        from wordvane.lm.documents.scores import add_scores

        return add_scores(self, table, make(*_, **options))

    @method_with_options(DocumentFileSettings)
    def score_file(
        self,
        make: Callable[P, DocumentFileSettings],
        source: Any,
        output: Location,
        *_: P.args,
        **options: P.kwargs,
    ) -> "FileReport":
        """Writes the records of some files, in order, with their documents' scores added.

        The suffix of `output` chooses JSON Lines, CSV, TSV or Parquet.
        """
        from wordvane.lm.documents.filtering import score_file

        return score_file(self, source, output, make(*_, **options))

    def per_token(
        self, sentence: Sentence, *, bos: bool = True, eos: bool = True
    ) -> list[TokenScore]:
        """The score of each token of one sentence."""
        tokens = self.vocabulary.tokens_of(sentence)
        ids = self.vocabulary.ids_of(tokens)
        stream = self.vocabulary.stream_of(ids, bos=bos, eos=eos)
        scores, orders = self.score_stream(stream)
        predicted = orders > 0
        words = np.full(len(stream), MARKERS[END], object)
        words[predicted & (stream != END)] = [
            token for token, word in zip(tokens, ids, strict=True) if word not in (START, END)
        ]
        columns = (each[predicted].tolist() for each in (words, scores, orders, stream == UNKNOWN))
        return list(map(tuple.__new__, repeat(TokenScore), zip(*columns, strict=True)))

    def score_word(self, history: str | Sequence[Key], word: Key) -> TokenScore:
        """Scores one word after a history, which in a new sentence starts with `<s>`."""
        if isinstance(history, str):
            tokens = self.vocabulary.tokens_of(history)
            history = [MARKERS[START] if token == MARKERS[END] else token for token in tokens]
        ids = self.vocabulary.ids_of([*history[max(0, len(history) - self.order + 1) :], word])
        return TokenScore(word, *self.scorer.last(ids), ids[-1] == UNKNOWN)

    def rank(self, candidates: Iterable[Sentence], *, per_token: bool = False) -> list[Score]:
        """The candidates' scores, likeliest first.

        `per_token` ranks by the mean for a token, which stops short candidates being favoured.
        """
        scores = self.score([candidates] if isinstance(candidates, str) else candidates)
        keys = scores.log10_probabilities_per_token if per_token else scores.log10_probabilities
        return Ranked(scores[at] for at in top_indices(keys, None).tolist())

    @method_with_options(HeldOutSettings)
    def perplexity(
        self, make: Callable[P, HeldOutSettings], source: Any, *_: P.args, **options: P.kwargs
    ) -> Perplexity:
        """The perplexity of any source that training takes, over all its lines with words."""
        from wordvane.text.sources.files import refuse_unused_reading

        refuse_unused_reading(settings := make(*_, **options), source, also=["tokenizer"])
        streams = self.read_streams(source, settings)
        return measure_perplexity(self.score_stream, self.order, streams, settings.threads)

    def read_streams(self, source: Any, settings: HeldOutSettings) -> Iterator[np.ndarray]:
        """Held-out text, with the tokens that `score` would give each line."""
        from wordvane.lm.held_out import read_streams

        streams = read_streams(self.with_tokenizer(settings.tokenizer), source, settings.for_text())
        if (first := next(streams, None)) is None:
            raise WordvaneError("the held-out text has no words; check the file and the column")
        return chain([first], streams)

    def predict_next(
        self, history: Sentence = "", k: int | None = 10, *, prefix: str = "", bos: bool = True
    ) -> list[Prediction]:
        """The k likeliest words after the start of a sentence; all of them if k is None.

        With a `prefix`, only the words that start with it are listed.
        """
        ids = self.vocabulary.encode([history], bos=bos, eos=False).stream.tolist()
        if prefix == "":
            top = likeliest(self.words, self._distribution_after(ids), k)
        else:
            candidates = self.vocabulary.completions(prefix)
            probabilities = self.probabilities_of(self._history(ids), candidates)
            best = top_indices(probabilities, k)
            words = self.words.keys_at(candidates[best].tolist())
            top = list(map(Prediction, words, probabilities[best].tolist()))
        return Ranked(prediction for prediction in top if prediction.probability > 0)

    @method_with_options(GenerationSettings)
    def generate(
        self,
        make: Callable[P, GenerationSettings],
        prompt: Sentence = "",
        *_: P.args,
        **options: P.kwargs,
    ) -> str:
        """Samples a sentence that starts with `prompt`. `<unk>` is never sampled."""
        return self.vocabulary.text_of(self._sample(1, prompt, make(*_, **options))[0])

    @method_with_options(GenerationSettings)
    def generate_many(
        self,
        make: Callable[P, GenerationSettings],
        sentences: int,
        prompt: Sentence = "",
        *_: P.args,
        **options: P.kwargs,
    ) -> list[str]:
        """`generate`, for a number of sentences."""
        sampled = self._sample(sentences, prompt, make(*_, **options))
        return list(map(self.vocabulary.text_of, sampled))

    @method_with_options(GenerationSettings)
    def generate_tokens(
        self,
        make: Callable[P, GenerationSettings],
        sentences: int,
        prompt: Sentence = "",
        *_: P.args,
        **options: P.kwargs,
    ) -> list[list[Key]]:
        """`generate_many`, with each sentence as a list of tokens."""
        return self._sample(sentences, prompt, make(*_, **options))

    def save(
        self, path: Location, *, bits: int | None = None, tokenizer: TokenizerChoice = "auto"
    ) -> None:
        """Writes our `.wv` file, or ARPA for a name such as `.arpa`, `.arpa.gz` or `.lm`.

        `bits` rounds each probability and back-off of a count model in a `.wv` file. With
        `tokenizer="whitespace"`, an ARPA file has no comment line.
        """
        model = self.with_tokenizer(tokenizer)
        if names_arpa(path, StorageOptions(bits=bits).bits):
            model.as_backoff().write_arpa(path)
        else:
            save_record(path, (model.quantised(int(bits)) if bits else model).to_record())

    def as_backoff(self) -> Any:
        """The model as one table of n-grams, which ARPA files and pruning need."""
        raise WordvaneError(
            f"a {self._details()['method']} model has no table of n-grams, so it cannot be pruned "
            "or written as ARPA; save it as .wv"
        )

    def quantised(self, bits: int) -> "LanguageModel":
        """The model with each probability and back-off rounded to a code of so many bits."""
        raise WordvaneError(
            f"bits is for count models, and this is a {self._details()['method']} model"
        )

    def prune(
        self, threshold: float | None = None, *, size: int | None = None, vocabulary: Words = None
    ) -> "LanguageModel":
        """A smaller model, without the n-grams that matter least.

        Either drops those whose loss raises the perplexity by less than the share `threshold`,
        or keeps at most `size` n-grams. `vocabulary`, a list or a file, first drops every other
        word; alone, it drops nothing more.
        """
        model = self.as_backoff()
        if vocabulary is not None:
            model = model.restricted(vocabulary)
            if threshold is None and size is None:
                return model  # type: ignore[no-any-return]
        return model.pruned(threshold, size)  # type: ignore[no-any-return]

    def with_tokenizer(self, tokenizer: TokenizerChoice | Tokenizer) -> Self:
        """The same model with another tokenizer: a name, or a function from a line to its tokens.

        `whitespace` splits at ASCII spaces and changes nothing, as KenLM does. `auto` keeps the
        model's own.
        """
        if tokenizer == "auto":
            return self
        last = self._last_variant  # so that a loop over `score` builds its indexes once
        if last is None or last[0] != tokenizer:
            model = object.__new__(type(self))
            vars(model).update(vars(self), _last_variant=None)
            for derived in "scorer", "piece_encoder", "vectors":
                vars(model).pop(derived, None)
            chosen = self.vocabulary.tokenizer.replaced_by(tokenizer, self.words)
            model.vocabulary = dataclasses.replace(self.vocabulary, tokenizer=chosen)
            last = self._last_variant = tokenizer, model
        return last[1]

    def describe(self) -> dict[str, Any]:
        """The method, order and size, as `wordvane info --json` prints them."""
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

    def _sample(
        self, count: int, prompt: Sentence, settings: GenerationSettings
    ) -> list[list[Key]]:
        if not isinstance(count, int | np.integer) or count < 1:
            raise WordvaneError(f"sentences is {count!r}; give a whole number, 1 or more")
        random, tokens = np.random.default_rng(settings.seed), self.vocabulary.tokens_of(prompt)
        ids = self.vocabulary.encode([tokens], eos=False).stream.tolist()
        if isinstance(prompt, str) and self.vocabulary.tokenizer.split_sentences:
            tokens = [token for token in tokens if token != MARKERS[END]]
        endings = (
            sample_sentence(self._distribution_after, ids, settings, random) for _ in range(count)
        )
        return [tokens + [self.words[word] for word in ending] for ending in endings]

    def _distribution_after(self, ids: list[int]) -> np.ndarray:
        return self.distribution(self._history(ids))

    def _history(self, ids: list[int]) -> np.ndarray:
        recent = [START] if ids[-1] == END else ids[max(0, len(ids) - self.order + 1) :]
        openers = [at for at, word in enumerate(recent) if word in (START, NO_CONTEXT)]
        history = recent[openers[-1] :] if openers else [NO_CONTEXT, *recent]
        return np.array(history, np.int32)


def names_arpa(path: Location, bits: int | None = None) -> bool:
    """Whether a name asks for ARPA or for our own format; any other name is an error."""
    is_arpa = output_suffix(path, for_stream=".arpa") in (".arpa", ".lm")
    if not is_arpa and Path(path).suffix.lower() != ".wv":
        raise WordvaneError(f"{path}: a language model is saved as .wv, .arpa or .arpa.gz")
    if is_arpa and bits:
        raise WordvaneError(f"{path}: bits makes only a .wv file smaller; leave it out for ARPA")
    return is_arpa
