"""gensim's FastText: Word2Vec's training followed by the fit of subwords, and fastText's files."""

import dataclasses
import inspect
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from wordvane.compat.classic import DEFAULT_SAMPLE
from wordvane.compat.errors import (
    BadArgumentError,
    BadValueError,
    NotReadyError,
    raised_as,
    refuse_arguments,
)
from wordvane.compat.gensim.models.keyedvectors import KeyedVectors
from wordvane.compat.gensim.models.word2vec import DEFAULT_WORKERS, TrimRule, Word2Vec
from wordvane.compat.gensim.sentences import MAX_WORDS_IN_BATCH
from wordvane.network.parameters import Parameters
from wordvane.storage.container import Record, read_only
from wordvane.storage.files import Location
from wordvane.storage.keys import KEY_TYPES
from wordvane.text.corpus import Corpus
from wordvane.text.vocabulary import CorpusReport, Vocabulary
from wordvane.vectors.cosine import unit
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.subwords.ngrams import MAX_LENGTH, HashedNgrams, Subwords, require_spellings
from wordvane.vectors.table import Vectors

MIN_N, MAX_N, BUCKETS = 3, 6, 2_000_000


class FastTextKeyedVectors(KeyedVectors):
    """As in gensim, `in` says whether a word has a vector, and `key_to_index` is the vocabulary."""

    _subwords: Subwords | None = None

    def __init__(
        self,
        vector_size: int,
        min_n: int = MIN_N,
        max_n: int = MAX_N,
        bucket: int = BUCKETS,
        count: int = 0,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(vector_size, count, dtype)
        self.min_n, self.max_n, self.bucket = min_n, max_n, bucket

    @property
    def vectors_ngrams(self) -> np.ndarray:
        """The n-grams' vectors, read-only."""
        if self._subwords is None:
            return np.zeros((0, self.vector_size), np.float32)
        return read_only(np.asarray(self._subwords.matrix, np.float32))

    def __contains__(self, key: Any) -> bool:
        return self.has_index_for(key) or self._subword_vector(key) is not None

    def __getitem__(self, key_or_keys: Any) -> np.ndarray:
        if isinstance(key_or_keys, KEY_TYPES):
            return self.get_vector(key_or_keys)
        return np.reshape(list(map(self.get_vector, key_or_keys)), (-1, self.vector_size))

    def get_vector(self, word: Any, norm: bool = False) -> np.ndarray:
        composed = self._subword_vector(word, norm)
        return super().get_vector(word, norm) if composed is None else composed

    word_vec = get_vector  # type: ignore[assignment]

    def get_mean_vector(
        self,
        keys: Sequence[Any],
        weights: Sequence[float] | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> np.ndarray:
        keys = [self._key_or_subword_vector(key, pre_normalize) for key in keys]
        return super().get_mean_vector(keys, weights, pre_normalize, post_normalize, ignore_missing)

    def get_sentence_vector(self, sentence: Sequence[Any]) -> np.ndarray:
        return self.get_mean_vector(sentence)

    def vectors_for_all(  # type: ignore[override]
        self, keys: Iterable[Any], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> KeyedVectors:
        """A plain table of those keys that have a vector."""
        has_vector = self.__contains__ if allow_inference else self.has_index_for
        listed = list(filter(has_vector, dict.fromkeys(keys)))
        chosen = KeyedVectors(self.vector_size)
        chosen.add_vectors(listed, self[listed])
        for key in filter(self.has_index_for, listed if copy_vecattrs else ()):
            for name in self.expandos:
                chosen.set_vecattr(key, name, self.get_vecattr(key, name))
        return chosen

    def _subword_vector(self, key: Any, norm: bool = False) -> np.ndarray | None:
        """An unknown word's vector from its n-grams. None if it has none, or if it is known."""
        if self._subwords is None or not isinstance(key, str) or key in self.key_to_index:
            return None
        vector = self._subwords.compose(key)
        return unit(vector).astype(np.float32) if norm and vector is not None else vector

    def _key_or_subword_vector(self, key: Any, norm: bool) -> Any:
        return key if (composed := self._subword_vector(key, norm)) is None else composed

    def _as_vectors(self) -> Vectors:
        vectors = super()._as_vectors()
        vectors.subwords = self._subwords
        return vectors

    @classmethod
    def _from_vectors(cls, vectors: Vectors, matrix: np.ndarray) -> Self:
        table = super()._from_vectors(vectors, matrix)
        table._subwords = subwords = vectors.subwords
        if subwords is None:
            table.bucket = 0
        elif isinstance(ngrams := subwords.ngrams, HashedNgrams):
            table.min_n, table.max_n, table.bucket = *ngrams.lengths, ngrams.buckets
        return table


class FastText(Word2Vec):
    """gensim 4's FastText, with its defaults. docs/switching.md lists every difference."""

    wv: FastTextKeyedVectors
    _inputs: np.ndarray | None = None
    """The input matrix as trained, from which `wv` is derived."""

    def __init__(
        self,
        sentences: Any = None,
        corpus_file: Any = None,
        sg: int = 0,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = DEFAULT_SAMPLE,
        seed: int | None = 1,
        workers: int = DEFAULT_WORKERS,
        min_alpha: float = 0.0001,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Any = hash,
        epochs: int = 5,
        null_word: int = 0,
        min_n: int = MIN_N,
        max_n: int = MAX_N,
        sorted_vocab: int = 1,
        bucket: int = BUCKETS,
        trim_rule: TrimRule | None = None,
        batch_words: int = MAX_WORDS_IN_BATCH,
        callbacks: Iterable[Any] = (),
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        **unknown: Any,
    ) -> None:
        given = dict(locals())
        refuse_arguments(
            "FastText", unknown, inspect.signature(FastText).parameters if unknown else ()
        )
        if word_ngrams != 1:
            raise BadArgumentError("word_ngrams must be 1; for no subwords, give max_n=0")
        if min_n < 0 or max_n > MAX_LENGTH:
            raise BadValueError(f"min_n and max_n are {min_n} and {max_n}; give 0 to {MAX_LENGTH}")
        self._ngrams = int(min_n), int(max_n), int(bucket) if max_n >= max(min_n, 1) else 0
        shared = given.keys() & inspect.signature(Word2Vec).parameters.keys() - {"unknown"}
        super().__init__(**{name: given[name] for name in shared})

    @classmethod
    def load_fasttext_format(cls, model_file: Location, encoding: str = "utf8") -> Self:
        return cls._of_vectors(load_facebook_vectors(model_file, encoding))

    @classmethod
    def _of_vectors(cls, vectors: FastTextKeyedVectors) -> Self:
        model = cls(vector_size=vectors.vector_size)
        model.wv = vectors
        return model

    def _new_vectors(self) -> KeyedVectors:
        return FastTextKeyedVectors(self.vector_size, *self._ngrams)

    def _initialize(
        self, vocabulary: Vocabulary, learned: Parameters | None, report: CorpusReport
    ) -> None:
        if self.wv.bucket:
            with raised_as(BadValueError):
                require_spellings(vocabulary.words)
        super()._initialize(vocabulary, learned, report)
        self._derive_vectors(is_trained=learned is not None)

    def _train_epochs(self, corpus: Corpus, **schedule: Any) -> float:
        before = self._history
        trained = super()._train_epochs(corpus, **schedule)
        if self._history is not before:
            self._derive_vectors(is_trained=True)
        return trained

    def _derive_vectors(self, is_trained: bool) -> None:
        """Fits subwords to the input matrix, which `wv` holds, and blends them into `wv`."""
        from wordvane.vectors.subwords.fit import fit_subwords

        table, vocabulary = self.wv, self._vocabulary
        assert vocabulary is not None
        self._inputs, table._subwords = table._rows[: len(vocabulary)].copy(), None
        if not (is_trained and table.bucket):
            return
        lengths = (
            None if (table.min_n, table.max_n) == (MIN_N, MAX_N) else (table.min_n, table.max_n)
        )
        with raised_as(BadValueError):
            matrix, table._subwords = fit_subwords(
                vocabulary.words,
                self._inputs,
                vocabulary.counts,
                self._settings().threads,
                lengths=lengths,
            )
        frozen = self._frozen(len(matrix))
        moved = np.arange(len(matrix))[slice(None) if frozen is None else ~frozen]
        table._writable()[moved] = matrix[moved]

    def _parameters(self) -> tuple[Vocabulary, Parameters]:
        if self._vocabulary is None and len(self.wv):
            raise NotReadyError(
                "a model that fastText or gensim trained can be queried, and not trained further "
                "or saved whole; model.wv.save keeps its vectors"
            )
        vocabulary, parameters = super()._parameters()
        assert self._inputs is not None
        return vocabulary, dataclasses.replace(parameters, input=self._inputs)

    def _to_record(self) -> Record:
        record = super()._to_record()
        return dataclasses.replace(record, arrays=self._parameters()[1].to_arrays())

    @classmethod
    def _from_record(cls, record: Record, mapped: bool) -> Self | None:
        if (vectors := FastTextKeyedVectors._from_record(record, mapped)) is None:
            return None
        if (model := super()._from_record(record, mapped)) is None:
            return cls._of_vectors(vectors)
        model.wv, model._inputs = vectors, Parameters.from_arrays(record.arrays).input
        vectors._vocabulary = model._vocabulary
        return model


def load_facebook_vectors(path: Location, encoding: str = "utf-8") -> FastTextKeyedVectors:
    """The vectors of fastText's `.bin` file. Those of its n-grams stay mapped."""
    with raised_as(BadValueError):
        vectors = load_vectors(path, encoding=encoding)
        return FastTextKeyedVectors._from_vectors(vectors, vectors.matrix)


def load_facebook_model(path: Location, encoding: str = "utf-8") -> FastText:
    """A model for its `wv`; it cannot be trained further."""
    return FastText.load_fasttext_format(path, encoding)
