"""Word2Vec, and the files of sentences that gensim keeps beside it."""

import dataclasses
import inspect
import logging
import secrets
from collections.abc import Iterable
from itertools import islice
from typing import Any, NoReturn, Self

import numpy as np

from wordvane.compat.errors import BadArgumentError, NoSuchAttributeError, NotReadyError
from wordvane.compat.gensim.learning import Learning
from wordvane.compat.gensim.models.keyedvectors import KeyedVectors
from wordvane.compat.gensim.renamed import no_attribute, refuse_arguments
from wordvane.compat.gensim.saving import Saved, extras_of, plain_values, with_extras
from wordvane.compat.gensim.sentences import (
    MAX_WORDS_IN_BATCH,
    LineSentence,
    PathLineSentences,
    Text8Corpus,
)
from wordvane.compat.gensim.trimming import TrimRule
from wordvane.compat.gensim.weights import OUTPUTS
from wordvane.compat.recipe import DEFAULT_SAMPLE
from wordvane.network.prediction import likeliest
from wordvane.settings.base import ALL_CORES
from wordvane.storage.container import Record
from wordvane.training.state import State

__all__ = ["MAX_WORDS_IN_BATCH", "LineSentence", "PathLineSentences", "Text8Corpus", "Word2Vec"]

STORED_APART = ("wv", "load", "hashfxn", *OUTPUTS.values())

log = logging.getLogger(__name__)


class _Default(int):
    """Equal to gensim's default, yet told apart from the same number when a caller gives it."""


DEFAULT_WORKERS = _Default(3)


class Word2Vec(Learning, Saved):
    """gensim 4's Word2Vec, with its defaults. docs/switching.md lists every difference."""

    def __init__(
        self,
        sentences: Any = None,
        corpus_file: Any = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        sample: float = DEFAULT_SAMPLE,
        seed: int | None = 1,
        workers: int = DEFAULT_WORKERS,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Any = hash,
        epochs: int = 5,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = MAX_WORDS_IN_BATCH,
        compute_loss: bool = False,
        callbacks: Iterable[Any] = (),
        comment: Any = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        **unknown: Any,
    ) -> None:
        refuse_arguments(
            "Word2Vec", unknown, inspect.signature(Word2Vec).parameters if unknown else ()
        )
        if null_word:
            raise BadArgumentError("null_word is not supported; it only serves Doc2Vec")
        self.vector_size = self.layer1_size = int(vector_size)
        self.sg, self.hs, self.negative, self.ns_exponent = sg, hs, int(negative), ns_exponent
        self.window, self.shrink_windows, self.cbow_mean = int(window), shrink_windows, cbow_mean
        self.alpha, self.min_alpha, self.epochs = alpha, min_alpha, epochs
        self.min_count, self.sorted_vocab, self.null_word = min_count, sorted_vocab, null_word
        self.max_vocab_size, self.max_final_vocab = max_vocab_size, max_final_vocab
        # By identity: a caller's own 1e-3 is another object, and is honoured.
        self.sample, self.sample_is_default = sample, sample is DEFAULT_SAMPLE
        self.seed = secrets.randbits(32) if seed is None else seed
        self.workers = ALL_CORES if workers is DEFAULT_WORKERS else int(workers)
        self.batch_words = batch_words
        self.hashfxn, self.compute_loss, self.comment = hashfxn, compute_loss, comment
        self._settings(learning_rate=alpha, final_learning_rate=min_alpha)
        self.wv = KeyedVectors(self.vector_size)
        vars(self)["load"] = _load_on_instance
        if sentences is None and corpus_file is None:
            self._trim_rule, self._callbacks = trim_rule, tuple(callbacks or ())
            return
        corpus = self._read(sentences, corpus_file)
        self._last_read = None
        self._build(corpus, False, False, trim_rule)
        self._train(corpus, tuple(callbacks or ()))

    @property
    def effective_min_count(self) -> float:
        """`min_count`, or the count of the rarest word if a cap cut the vocabulary above that."""
        counts = self._state().vocabulary.counts
        return (
            int(counts.min()) if len(counts) == self._settings().max_vocabulary else self.min_count
        )

    def predict_output_word(
        self, context_words_list: Iterable[Any], topn: int = 10
    ) -> list[tuple[Any, float]] | None:
        """The softmax of the output scores; None if no word of the context is known."""
        if not self.negative or "syn1neg" not in vars(self):
            raise NotReadyError("this needs a model that was trained with negative above 0")
        if not (known := [word for word in context_words_list if word in self.wv]):
            log.warning("No word of the context is known, so there is no prediction.")
            return None
        hidden = self.wv[known].sum(axis=0) / (len(known) if self.cbow_mean else 1)
        scores = self.syn1neg @ hidden
        weights = np.exp(scores - scores.max())
        top = likeliest(self.wv.index_to_key, weights / weights.sum(), topn) if topn != 0 else []
        return [(word, probability) for word, probability in top]

    def score(
        self,
        sentences: Iterable[Any],
        total_sentences: int = 1000000,
        chunksize: int = 100,
        queue_factor: int = 2,
        report_delay: float = 1,
    ) -> np.ndarray:
        """The log-likelihood of each of the first `total_sentences`. Unknown words are skipped."""
        from wordvane.evaluation.likelihood import log_likelihoods
        from wordvane.network.losses.huffman import parents

        if not self.hs:
            raise NotReadyError("this needs a model that was trained with hs=1")
        (vocabulary, parameters), rest = self._parameters(), iter(sentences)
        row_of = vocabulary.words.rows
        tokens = (
            each.split() if isinstance(each, str) else each
            for each in islice(rest, int(total_sentences))
        )
        rows = ([row_of[word] for word in words if word in row_of] for words in tokens)
        if self._parents is None:
            self._parents = parents(parameters["tree"])
        scores = log_likelihoods(
            rows,
            parameters["input"],
            parameters["hierarchical"],
            self._parents,
            window=self._window(),
            is_skipgram=bool(self.sg),
            is_mean=bool(self.cbow_mean),
            threads=self._settings().threads,
        ).astype(np.float32)
        if next(rest, None) is not None:
            log.warning(f"Only the first {len(scores):,} were scored; raise total_sentences.")
        return scores

    def init_sims(self, replace: bool = False) -> None:
        self.wv.init_sims(replace)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(KeyedVectors, name):
            raise NoSuchAttributeError(
                f"since gensim 4, {name} belongs to the vectors: model.wv.{name}"
            )
        raise no_attribute(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last_read": None}

    def __repr__(self) -> str:
        return f"Word2Vec<vocab={len(self.wv)}, vector_size={self.vector_size}, alpha={self.alpha}>"

    def _to_record(self) -> Record:
        """A file that `wordvane.load` opens too."""
        state, vectors = self._state(), self.wv._to_record()
        if len(self.wv) == len(state.vocabulary):  # then the file holds the matrix once
            state.parameters["input"] = vectors.arrays["matrix"]
        public = {name: value for name, value in vars(self).items() if name[0] != "_"}
        values = plain_values({name: public[name] for name in public if name not in STORED_APART})
        record = state.to_record(state.derive_vectors())
        record = dataclasses.replace(record, parts=record.parts | {"vectors": vectors})
        return with_extras(record, Record("Word2Vec", values))

    @classmethod
    def _from_record(cls, record: Record, mapped: bool) -> Self | None:
        extras, vectors = extras_of(record, "Word2Vec"), KeyedVectors._from_record(record, mapped)
        if extras is None or vectors is None:
            return None
        model, state = cls.__new__(cls), State.from_record(record)
        vars(model).update(extras.values, wv=vectors, hashfxn=hash, load=_load_on_instance)
        model._vocabulary = vectors._vocabulary = state.vocabulary
        model._tree, model._history, model._report = (
            state.parameters.get("tree"),
            state.history,
            state.report,
        )
        outputs = dict(state.parameters)
        if mapped and "negative" in outputs:
            model.syn1neg = outputs.pop("negative")
        model._hold_outputs(outputs)
        return model


def _load_on_instance(*arguments: Any, **options: Any) -> NoReturn:
    raise NoSuchAttributeError("load returns a new model; write model = Word2Vec.load(name)")
