"""gensim's two steps, `build_vocab` and `train`, over wordvane's training."""

import dataclasses
import logging
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from wordvane.compat.errors import BadArgumentError, BadValueError, NotReadyError, raised_as
from wordvane.compat.gensim.options import GENSIM_NAMES
from wordvane.compat.gensim.renamed import refuse_arguments
from wordvane.compat.gensim.sentences import read_sentences
from wordvane.compat.gensim.trimming import TrimRule, choose_vocabulary
from wordvane.compat.gensim.weights import Weights
from wordvane.errors import NothingToLearnError
from wordvane.settings.run import RunOptions
from wordvane.storage.keys import Key
from wordvane.text.corpus import Corpus
from wordvane.text.report import corpus_report

log = logging.getLogger(__name__)


class Learning(Weights):
    corpus_count: int | None = 0
    corpus_total_words: int = 0
    raw_vocab: dict[Key, int] | None = None
    train_count = 0
    total_train_time = running_training_loss = 0.0

    _trim_rule: TrimRule | None = None
    _callbacks: tuple[Any, ...] = ()
    _last_read: tuple[Any, Corpus] | None = None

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
        self._build(self._read(corpus_iterable, corpus_file), update, keep_raw_vocab, trim_rule)

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Key, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        self._build(Corpus.of_counts(word_freq), update, keep_raw_vocab, trim_rule)
        self.corpus_count = corpus_count or 0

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

    def reset_from(self, other_model: "Learning") -> None:
        """Takes another model's vocabulary, with fresh weights."""
        state = other_model._state()
        self._start(state.vocabulary, {}, state.report)
        self.corpus_count = other_model.corpus_count
        self.corpus_total_words = other_model.corpus_total_words

    def _read(self, sentences: Any, corpus_file: Any) -> Corpus:
        if (sentences is None) == (corpus_file is None):
            raise BadArgumentError("give either sentences or corpus_file")
        source = corpus_file if sentences is None else sentences
        with raised_as(BadArgumentError):
            corpus = read_sentences(source, self._settings().threads)
        if self._last_read and self._last_read[0] is source and not corpus.tokens:
            return self._last_read[1]  # an iterator, spent by the step before
        self._last_read = None if isinstance(source, Collection) else (source, corpus)
        return corpus

    def _build(self, corpus: Corpus, update: bool, keep_raw: bool, rule: TrimRule | None) -> None:
        earlier = self._state() if update else None
        if earlier and len(self.wv) > len(earlier.vocabulary):
            raise NotReadyError("wv has keys that were added by hand, so it cannot be updated")
        if self._history and not update:
            raise NotReadyError("this would discard the trained vectors; pass update=True")
        old = earlier.vocabulary if earlier else None
        with raised_as(NotReadyError, GENSIM_NAMES):
            vocabulary = choose_vocabulary(corpus, self._settings(), rule or self._trim_rule, old)
        if not (self.sorted_vocab or update):
            rows = vocabulary.rows_of(corpus)
            vocabulary = vocabulary.reordered(rows[rows >= 0])
        self._start(
            vocabulary, earlier.parameters if earlier else {}, corpus_report(corpus, vocabulary)
        )
        self.corpus_count = corpus.sentences + corpus.skipped_rows
        self.corpus_total_words = corpus.tokens
        if keep_raw:
            self.raw_vocab = dict(zip(corpus.types, corpus.counts.tolist(), strict=True))

    def _train(self, corpus: Corpus, callbacks: tuple[Any, ...]) -> tuple[int, int]:
        """With callbacks, each epoch is a run of its own, from the model as they leave it."""

        def tell(event: str) -> None:
            for callback in callbacks:
                getattr(callback, event)(self)

        began, self.running_training_loss, trained = time.monotonic(), 0.0, 0.0
        tell("on_train_begin")
        epochs, step = self.epochs, 1 if callbacks else self.epochs
        for first in range(0, epochs, step):
            tell("on_epoch_begin")
            rates = np.linspace(self.alpha, self.min_alpha, epochs + 1).tolist()
            span = {"learning_rate": rates[first], "final_learning_rate": rates[first + step]}
            with raised_as(NotReadyError, GENSIM_NAMES):
                trained += self._run(corpus, epochs=step, **span)
            tell("on_epoch_end")
        self.train_count += 1
        self.total_train_time += time.monotonic() - began
        tell("on_train_end")
        return round(trained), epochs * corpus.tokens

    def _run(self, corpus: Corpus, **schedule: Any) -> float:
        from wordvane.training.fit import Start
        from wordvane.training.session import trained_state

        old = self._state()
        # As in gensim, one batch takes one thread, and so always gives the same vectors.
        threads = max(1, min(old.settings.threads, -(-corpus.tokens // max(self.batch_words, 1))))
        settings = dataclasses.replace(old.settings, threads=threads, **schedule)
        start = Start(old.parameters, len(old.history), self._frozen(len(old.vocabulary)))
        watching = RunOptions(progress=False)
        try:
            new = trained_state(
                corpus, old.vocabulary, settings, [], watching, None, start, old.history
            )
        except NothingToLearnError as error:
            if not old.history:
                raise
            log.warning(f"Nothing was trained: {error}")
            return 0
        self.wv._edit()[: len(old.vocabulary)] = new.parameters["input"]
        self._hold_outputs(new.parameters, in_place=True)  # the user may hold them
        self._history, self._report = new.history, new.report
        self.running_training_loss += sum(epoch.loss for epoch in new.history[len(old.history) :])
        return settings.epochs * corpus.tokens * (1 - new.report.rare_share) * new.report.kept_share

    def _frozen(self, words: int) -> np.ndarray | None:
        locks = self.wv._locks()[:words]
        if not np.isin(locks, (0, 1)).all():
            raise BadValueError("vectors_lockf may hold only 0, which freezes a vector, and 1")
        return None if locks.all() else locks == 0
