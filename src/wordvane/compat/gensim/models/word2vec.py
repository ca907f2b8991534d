"""gensim's Word2Vec, on wordvane's training. As in gensim, the corpus readers are here too."""

import dataclasses
import inspect
import logging
import math
import secrets
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from typing import Any, NoReturn, Self

import numpy as np

from wordvane.compat.classic import (
    DEFAULT_SAMPLE,
    TOKENIZER,
    classic_settings,
    corpus_of_counts,
    default_subsample,
)
from wordvane.compat.errors import (
    BadArgumentError,
    BadValueError,
    NoSuchAttributeError,
    NotReadyError,
    no_attribute,
    raised_as,
    refuse_arguments,
)
from wordvane.compat.gensim.models.keyedvectors import KeyedVectors
from wordvane.compat.gensim.saving import SaveLoad, extras_of, with_extras
from wordvane.compat.gensim.sentences import (
    MAX_WORDS_IN_BATCH,
    LineSentence,
    PathLineSentences,
    Text8Corpus,
    as_tokens,
    read_sentences,
)
from wordvane.compat.gensim.utils import RULE_DISCARD, RULE_KEEP
from wordvane.errors import NothingToLearnError, WordvaneError
from wordvane.network.parameters import Parameters
from wordvane.network.prediction import likeliest
from wordvane.settings.base import ALL_CORES
from wordvane.settings.run import RunOptions
from wordvane.settings.training import MAX_WINDOW, ChosenSettings
from wordvane.storage.container import Record
from wordvane.storage.keys import Key
from wordvane.text.corpus import Corpus
from wordvane.text.vocabulary import CorpusReport, Vocabulary, corpus_report, select_vocabulary
from wordvane.training.schedule import Epoch
from wordvane.training.state import ModelState

__all__ = ["MAX_WORDS_IN_BATCH", "LineSentence", "PathLineSentences", "Text8Corpus", "Word2Vec"]

# Programs assert that this is above -1, which would mean that training is not compiled.
FAST_VERSION = 1
# A `sample` of 1 or more is the count where subsampling starts: √x + x is 1 at x = 1 / this.
SUBSAMPLING_ONSET = (3 + math.sqrt(5)) / 2
GENSIM_NAMES = {
    "dim": "vector_size",
    "learning_rate": "alpha",
    "final_learning_rate": "min_alpha",
    "subsample": "sample",
    "threads": "workers",
    "negatives": "negative",
    "noise_exponent": "ns_exponent",
    "max_vocabulary": "max_final_vocab",
}
# The attribute that holds each loss's output rows.
OUTPUTS = {"negative": "syn1neg", "hierarchical": "syn1"}
NOT_SAVED_AS_JSON = ("wv", "load", "hashfxn", *OUTPUTS.values())

TrimRule = Callable[[Any, int, int], int | None]

log = logging.getLogger(__name__)


class _Default(int):
    """Equals gensim's default, but `is` distinguishes it from the same number from a caller."""


DEFAULT_WORKERS = _Default(3)


class Word2Vec(SaveLoad):
    """gensim 4's Word2Vec, with its defaults. docs/switching.md lists every difference."""

    syn1neg: np.ndarray
    corpus_count: int | None = 0
    corpus_total_words: int | None = 0
    raw_vocab: dict[Key, int] | None = None
    train_count = 0
    total_train_time = running_training_loss = 0.0

    _vocabulary: Vocabulary | None = None
    _tree: np.ndarray | None = None
    _parents: np.ndarray | None = None  # of the tree, once `score` needs them
    _report: CorpusReport
    _history: tuple[Epoch, ...] = ()
    _trim_rule: TrimRule | None = None
    _callbacks: tuple[Any, ...] = ()
    _last_read: tuple[Any, Corpus] | None = None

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
        self.wv = self._new_vectors()
        vars(self)["load"] = _load_on_instance
        if sentences is None and corpus_file is None:
            self._trim_rule, self._callbacks = trim_rule, tuple(callbacks or ())
            return
        corpus = self._read(sentences, corpus_file)
        self._last_read = None
        self._build_vocabulary(corpus, False, False, trim_rule)
        self._train(corpus, tuple(callbacks or ()))

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(KeyedVectors, name):
            raise NoSuchAttributeError(
                f"since gensim 4, {name} belongs to the vectors: model.wv.{name}"
            )
        raise no_attribute(self, name)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the corpus, and the words of `raw_vocab` that are not in the vocabulary."""
        raw = self.raw_vocab and {
            word: count for word, count in self.raw_vocab.items() if word in self.wv.key_to_index
        }
        return vars(self) | {"_last_read": None, "raw_vocab": raw}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.wv._vocabulary = self._vocabulary

    def __repr__(self) -> str:
        return f"Word2Vec<vocab={len(self.wv)}, vector_size={self.vector_size}, alpha={self.alpha}>"

    def _new_vectors(self) -> KeyedVectors:
        return KeyedVectors(self.vector_size)

    # The vocabulary

    def build_vocab(
        self,
        corpus_iterable: Any = None,
        corpus_file: Any = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        **kwargs: Any,
    ) -> None:
        """Chooses the words and gives them starting vectors; `update` adds to those it has."""
        for name in kwargs.keys() & {"min_count", "sample"}:
            setattr(self, name, kwargs.pop(name))
        refuse_arguments("build_vocab", kwargs)
        self._build_vocabulary(
            self._read(corpus_iterable, corpus_file), update, keep_raw_vocab, trim_rule
        )

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Key, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        self._build_vocabulary(corpus_of_counts(word_freq), update, keep_raw_vocab, trim_rule)
        self.corpus_count = corpus_count or 0

    @property
    def effective_min_count(self) -> float:
        """`min_count`, or the count of the rarest word if a limit on the vocabulary raised it."""
        counts = self._state().vocabulary.counts
        return (
            int(counts.min()) if len(counts) == self._settings().max_vocabulary else self.min_count
        )

    def reset_from(self, other_model: "Word2Vec") -> None:
        """Takes another model's vocabulary, with fresh weights."""
        state = other_model._state()
        self._initialize(state.vocabulary, None, state.report)
        self.corpus_count = other_model.corpus_count
        self.corpus_total_words = other_model.corpus_total_words

    def _read(self, sentences: Any, corpus_file: Any) -> Corpus:
        if (sentences is None) == (corpus_file is None):
            raise BadArgumentError("give either sentences or corpus_file")
        source = corpus_file if sentences is None else sentences
        with raised_as(BadArgumentError):
            corpus = read_sentences(source, self._settings().threads)
        if self._last_read and self._last_read[0] is source and not corpus.tokens:
            return self._last_read[1]  # an iterator that `build_vocab` exhausted
        self._last_read = None if isinstance(source, Collection) else (source, corpus)
        return corpus

    def _build_vocabulary(
        self, corpus: Corpus, update: bool, keep_raw: bool, rule: TrimRule | None
    ) -> None:
        earlier = self._state() if update else None
        if earlier and len(self.wv) > len(earlier.vocabulary):
            raise NotReadyError("wv has keys that were added by hand, so it cannot be updated")
        if (self._history or self.train_count) and not update:
            raise NotReadyError("this would discard the trained vectors; pass update=True")
        old = earlier.vocabulary if earlier else None
        with raised_as(NotReadyError, GENSIM_NAMES):
            vocabulary = _choose_vocabulary(corpus, self._settings(), rule or self._trim_rule, old)
        if not (self.sorted_vocab or update):
            ids = vocabulary.ids_of(corpus)
            ids = ids[ids >= 0]  # in the order of first appearance
            words, counts = vocabulary.words.take(ids), vocabulary.counts[ids]
            vocabulary = Vocabulary(words, counts, vocabulary.min_count, vocabulary.rare)
        self._initialize(
            vocabulary, earlier.parameters if earlier else None, corpus_report(corpus, vocabulary)
        )
        self.corpus_count = corpus.sentences + corpus.skipped_rows
        self.corpus_total_words = corpus.tokens
        if keep_raw:
            self.raw_vocab = dict(zip(corpus.types, corpus.counts.tolist(), strict=True))

    def _initialize(
        self, vocabulary: Vocabulary, learned: Parameters | None, report: CorpusReport
    ) -> None:
        from wordvane.network.network import initial_parameters

        parameters = initial_parameters(self._settings(), vocabulary.counts, learned)
        self._vocabulary = self.wv._vocabulary = vocabulary
        self._tree, self._parents, self._report = parameters.tree, None, report
        if not learned:
            self._history, self.train_count = (), 0
        self.wv._set_vectors(vocabulary.words, parameters.input[:, : self.vector_size].copy())
        self.wv.expandos = (self.wv.expandos if learned else {}) | {
            "count": vocabulary.counts.copy()
        }
        self.wv.allocate_vecattrs()
        self._set_outputs(parameters.outputs)

    def _adopt(self, vocabulary: Vocabulary, parameters: Parameters) -> None:
        """Takes over the weights of a model that gensim trained, whose `wv` is in place."""
        self._vocabulary = self.wv._vocabulary = vocabulary
        self._tree, outputs = parameters.tree, dict(parameters.outputs)
        if "negative" in outputs:
            self.syn1neg = outputs.pop("negative")
        self._set_outputs(outputs)
        kept = int(vocabulary.counts.sum())
        tokens = max(int(self.corpus_total_words or 0), kept)
        self._report = CorpusReport(
            sentences=int(self.corpus_count or 0),
            tokens=tokens,
            vocabulary=len(vocabulary),
            min_count=vocabulary.min_count,
            rare_share=1 - kept / tokens,
            kept_share=1.0,
            skipped_rows=0,
            tokenizer=TOKENIZER.name,
        )

    # Training

    def train(
        self,
        corpus_iterable: Any = None,
        corpus_file: Any = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool = False,
        callbacks: Iterable[Any] = (),
        **kwargs: Any,
    ) -> tuple[int, int]:
        """Returns the words trained on, as expected after subsampling, and the words read."""
        refuse_arguments("train", kwargs)
        if word_count:
            raise BadArgumentError("word_count is not supported; lower start_alpha instead")
        if epochs is None or total_examples is total_words is None:
            raise BadValueError("give epochs=model.epochs and total_examples=model.corpus_count")
        self._state()
        first = self.alpha if start_alpha is None else start_alpha
        last = self.min_alpha if end_alpha is None else end_alpha
        self._settings(epochs=epochs, learning_rate=first, final_learning_rate=last)
        corpus = self._read(corpus_iterable, corpus_file)
        self.epochs, self.alpha, self.min_alpha = epochs, first, last
        return self._train(corpus, tuple(callbacks or self._callbacks))

    def get_latest_training_loss(self) -> float:
        """The sum of each epoch's mean loss so far in the last `train`. It is always measured."""
        return self.running_training_loss

    def init_sims(self, replace: bool = False) -> None:
        self.wv.init_sims(replace)

    def _train(self, corpus: Corpus, callbacks: tuple[Any, ...]) -> tuple[int, int]:
        """With callbacks, each epoch is a separate run, since they may change the model."""

        def notify(event: str) -> None:
            for callback in callbacks:
                getattr(callback, event)(self)

        began, self.running_training_loss, trained = time.monotonic(), 0.0, 0.0
        notify("on_train_begin")
        epochs, step = self.epochs, 1 if callbacks else self.epochs
        for first in range(0, epochs, step):
            notify("on_epoch_begin")
            rates = np.linspace(self.alpha, self.min_alpha, epochs + 1).tolist()
            span = {"learning_rate": rates[first], "final_learning_rate": rates[first + step]}
            with raised_as(NotReadyError, GENSIM_NAMES):
                trained += self._train_epochs(corpus, epochs=step, **span)
            notify("on_epoch_end")
        self.train_count += 1
        self.total_train_time += time.monotonic() - began
        notify("on_train_end")
        return round(trained), epochs * corpus.tokens

    def _train_epochs(self, corpus: Corpus, **schedule: Any) -> float:
        from wordvane.training.word2vec import Start, fit

        old = self._state()
        # As in gensim, one batch takes one thread, and so always gives the same vectors.
        threads = max(1, min(old.settings.threads, -(-corpus.tokens // max(self.batch_words, 1))))
        settings = dataclasses.replace(old.settings, threads=threads, **schedule)
        start = Start(old.parameters, old.history, self._frozen(len(old.vocabulary)))
        options = RunOptions(progress=False)
        try:
            new = fit(corpus, old.vocabulary, settings, options, start)
        except NothingToLearnError as error:
            if not old.history:
                raise
            log.warning(f"Nothing was trained: {error}")
            return 0
        self.wv._writable()[: len(old.vocabulary)] = new.parameters.input
        self._set_outputs(new.parameters.outputs, in_place=True)  # the user may hold them
        self._history, self._report = new.history, new.report
        self.running_training_loss += sum(epoch.loss for epoch in new.history[len(old.history) :])
        return settings.epochs * corpus.tokens * (1 - new.report.rare_share) * new.report.kept_share

    def _frozen(self, words: int) -> np.ndarray | None:
        locks = self.wv._locks()[:words]
        if not np.isin(locks, (0, 1)).all():
            raise BadValueError("vectors_lockf may hold only 0, which freezes a vector, and 1")
        return None if locks.all() else locks == 0

    # Predictions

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
        self._reorder_as_wv()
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
        from wordvane.compat.gensim.likelihood import log_likelihoods
        from wordvane.network.losses.huffman import parents

        if not self.hs:
            raise NotReadyError("this needs a model that was trained with hs=1")
        (vocabulary, parameters), rest = self._parameters(), iter(sentences)
        id_of = vocabulary.words.key_to_id
        tokens = map(as_tokens, islice(rest, int(total_sentences)))
        ids = ([id_of[word] for word in words if word in id_of] for words in tokens)
        if self._parents is None:
            assert parameters.tree is not None
            self._parents = parents(parameters.tree)
        scores = log_likelihoods(
            ids,
            parameters.input,
            parameters.outputs["hierarchical"],
            self._parents,
            window=self._window(),
            is_skipgram=bool(self.sg),
            is_mean=bool(self.cbow_mean),
            threads=self._settings().threads,
        ).astype(np.float32)
        if next(rest, None) is not None:
            log.warning(f"Only the first {len(scores):,} were scored; raise total_sentences.")
        return scores

    # From gensim's attributes to wordvane's settings and matrices, and back

    def _settings(self, vocabulary: Vocabulary | None = None, **changes: Any) -> ChosenSettings:
        caps = [int(cap) for cap in (self.max_vocab_size, self.max_final_vocab) if cap is not None]
        settings: dict[str, Any] = {
            "dim": self.vector_size,
            "window": self._window(),
            "fixed_window": not self.shrink_windows,
            "combine": "mean" if self.cbow_mean or self.sg else "sum",
            "noise_exponent": self.ns_exponent,
            "subsample": self._subsample(vocabulary),
            "min_count": max(math.ceil(self.min_count or 1), 1),
            "max_vocabulary": min(caps, default=None),
            "epochs": self.epochs,
            # A loop that lowers the rate by hand may end below 0, which must not stop `save`.
            "learning_rate": max(self.alpha, sys.float_info.min),
            "final_learning_rate": max(self.min_alpha, 0),
            "seed": self.seed,
            "skipgram": bool(self.sg),
            "hierarchical": bool(self.hs),
            "negatives": self.negative,
            "threads": self.workers,
        }
        with raised_as(BadValueError, GENSIM_NAMES):
            return classic_settings(**settings | changes)

    def _window(self) -> int:
        """Recommenders ask for the whole sentence with a huge number, such as 9999999."""
        return min(int(self.window), MAX_WINDOW)

    def _subsample(self, vocabulary: Vocabulary | None) -> float:
        sample = self.sample or 0
        if vocabulary is None:
            return min(sample, 1)
        counts = vocabulary.counts
        if sample >= 1:
            return min(sample * SUBSAMPLING_ONSET / int(counts.sum()), 1)
        if self.sample_is_default and sample == DEFAULT_SAMPLE:
            return default_subsample(counts)
        return sample

    def _state(self) -> ModelState:
        """The model in wordvane's own form. It shares the arrays, which users may have changed."""
        vocabulary, parameters = self._parameters()
        settings = self._settings(vocabulary)
        return ModelState(
            settings, (), TOKENIZER, vocabulary, parameters, self._history, self._report
        )

    def _parameters(self) -> tuple[Vocabulary, Parameters]:
        """The vocabulary and the matrices, with their shapes checked, since kernels do not."""
        self._reorder_as_wv()
        if (vocabulary := self._vocabulary) is None:
            raise NotReadyError("the model has no vocabulary; call build_vocab first")
        words = len(vocabulary)
        parameters = {"input": self.wv._rows[:words]}
        for loss, is_used in ("hierarchical", self.hs), ("negative", self.negative > 0):
            if is_used and OUTPUTS[loss] not in vars(self):
                raise NotReadyError("hs and negative cannot be turned on after build_vocab")
            if is_used:
                parameters[loss] = vars(self)[OUTPUTS[loss]][: words - (loss == "hierarchical")]
        for name, matrix in parameters.items():
            if matrix.shape != (expected := (words - (name == "hierarchical"), self.vector_size)):
                shown = OUTPUTS.get(name, "wv.vectors")
                raise NotReadyError(f"{shown} has the shape {matrix.shape}, not {expected}")
        if self.hs and self._tree is not None:
            parameters["tree"] = self._tree
        return vocabulary, Parameters.from_arrays(parameters)

    def _reorder_as_wv(self) -> None:
        """After `wv` was sorted or cut down, gives each word its own output weights again."""
        old, keys = self._vocabulary, self.wv.index_to_key
        if old is None or (keys if len(keys) == len(old) else keys[: len(old)]) == old.words.keys:
            return
        ids = np.fromiter(map(old.words.find, keys), np.intp, len(keys))
        ids = ids[: np.count_nonzero(ids >= 0)]  # keys that were added by hand come last
        is_whole = len(ids) == len(old)
        if ids.min(initial=0) < 0 or len(set(ids.tolist())) < max(len(ids), 1):
            raise NotReadyError("wv's keys are no longer those of build_vocab; save model.wv alone")
        if self._tree is not None:
            if not is_whole:
                raise NotReadyError("with hs=1, no key can be removed; save model.wv alone")
            tree, is_leaf = self._tree.copy(), self._tree < 0
            tree[is_leaf] = ~np.argsort(ids)[~tree[is_leaf]]
            self._tree, self._parents = tree, None
        if "syn1neg" in vars(self) and len(self.syn1neg) >= len(old):
            self.syn1neg = self.syn1neg[ids]
        words, counts = old.words.take(ids), old.counts[ids]
        self._vocabulary = self.wv._vocabulary = Vocabulary(words, counts, old.min_count, old.rare)

    def _set_outputs(self, parameters: Mapping[str, np.ndarray], in_place: bool = False) -> None:
        """Sets `syn1neg` and `syn1`. Each has a row for every word, though a tree has one fewer."""
        for loss in OUTPUTS.keys() & parameters.keys():
            shape, outputs = (len(self.wv), self.vector_size), vars(self).get(OUTPUTS[loss])
            if outputs is None or not in_place or not outputs.flags.writeable:
                outputs = np.zeros(shape, np.float32)
            outputs[: len(parameters[loss])] = parameters[loss][:, : self.vector_size]
            setattr(self, OUTPUTS[loss], outputs)

    def _to_record(self) -> Record:
        """A file that `wordvane.load` opens too."""
        state, vectors = self._state(), self.wv._to_record()
        if len(self.wv) == len(state.vocabulary):  # then the file holds the matrix once
            parameters = dataclasses.replace(state.parameters, input=vectors.arrays["matrix"])
            state = dataclasses.replace(state, parameters=parameters)
        public = {name: value for name, value in self.__getstate__().items() if name[0] != "_"}
        values = {name: public[name] for name in public if name not in NOT_SAVED_AS_JSON}
        record = state.to_record(state.derive_vectors())
        record = dataclasses.replace(record, parts=record.parts | {"vectors": vectors})
        return with_extras(record, Record("Word2Vec", values))

    @classmethod
    def _from_record(cls, record: Record, mapped: bool) -> Self | None:
        if cls is Word2Vec and "subwords" in record.parts.get("vectors", record).parts:
            from wordvane.compat.gensim.models.fasttext import FastText

            return FastText._from_record(record, mapped)  # type: ignore[return-value]
        extras, vectors = extras_of(record, "Word2Vec"), KeyedVectors._from_record(record, mapped)
        if extras is None or vectors is None:
            return None
        model, state = cls.__new__(cls), ModelState.from_record(record)
        vars(model).update(extras.values, wv=vectors, hashfxn=hash, load=_load_on_instance)
        model._vocabulary = vectors._vocabulary = state.vocabulary
        model._history, model._report = state.history, state.report
        model._tree = state.parameters.tree
        outputs = dict(state.parameters.outputs)
        if mapped and "negative" in outputs:
            model.syn1neg = outputs.pop("negative")
        model._set_outputs(outputs)
        return model


def _choose_vocabulary(
    corpus: Corpus, settings: ChosenSettings, rule: TrimRule | None, earlier: Vocabulary | None
) -> Vocabulary:
    """A new vocabulary, or the `earlier` one with the corpus's counts and new words."""
    kept, min_count = [], settings.min_count or 1
    if rule is not None:
        counted = zip(corpus.types, corpus.counts.tolist(), strict=True)
        decisions = np.array([rule(word, count, min_count) or 0 for word, count in counted])
        kept = corpus.types.take(np.flatnonzero(decisions == RULE_KEEP)).keys
        counts = np.where(decisions == RULE_DISCARD, 0, corpus.counts)
        if earlier is None and len(counts) and not counts.any():
            raise WordvaneError(f"trim_rule discards all {len(counts):,} words")
        corpus = dataclasses.replace(corpus, counts=counts)
    if earlier is None:
        return select_vocabulary(corpus, dataclasses.replace(settings, keep_words=kept))
    cap = settings.max_vocabulary
    return earlier.extended(corpus, min_count=min_count, max_vocabulary=cap, keep_words=kept)


def _load_on_instance(*arguments: Any, **options: Any) -> NoReturn:
    raise NoSuchAttributeError("load returns a new model; write model = Word2Vec.load(name)")
