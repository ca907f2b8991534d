"""Word2Vec's matrices: under gensim's names for its users, and as a `State` for wordvane."""

from collections.abc import Mapping

import numpy as np

from wordvane.compat.errors import NotReadyError
from wordvane.compat.gensim.models.keyedvectors import KeyedVectors
from wordvane.compat.gensim.options import Options
from wordvane.compat.recipe import TOKENIZER
from wordvane.text.report import CorpusReport
from wordvane.text.vocabulary import Vocabulary
from wordvane.training.schedule import Epoch
from wordvane.training.state import State

# The attribute that holds each loss's output rows.
OUTPUTS = {"negative": "syn1neg", "hierarchical": "syn1"}


class Weights(Options):
    wv: KeyedVectors
    syn1neg: np.ndarray

    _vocabulary: Vocabulary | None = None
    _tree: np.ndarray | None = None
    _parents: np.ndarray | None = None  # of the tree, once `score` needs them
    _report: CorpusReport
    _history: tuple[Epoch, ...] = ()

    def _start(
        self, vocabulary: Vocabulary, learned: Mapping[str, np.ndarray], report: CorpusReport
    ) -> None:
        from wordvane.network.network import trainable_parameters

        parameters = trainable_parameters(self._settings(), vocabulary.counts, learned)
        self._vocabulary = self.wv._vocabulary = vocabulary
        self._tree, self._parents, self._report = parameters.pop("tree", None), None, report
        self._history = self._history if learned else ()
        self.wv._fill(vocabulary.words, parameters.pop("input")[:, : self.vector_size].copy())
        self.wv.expandos = (self.wv.expandos if learned else {}) | {
            "count": vocabulary.counts.copy()
        }
        self.wv.allocate_vecattrs()
        self._hold_outputs(parameters)

    def _hold_outputs(self, parameters: Mapping[str, np.ndarray], in_place: bool = False) -> None:
        """gensim has a row for each word, though a tree has one node fewer."""
        for loss in OUTPUTS.keys() & parameters.keys():
            shape, outputs = (len(self.wv), self.vector_size), vars(self).get(OUTPUTS[loss])
            if outputs is None or not in_place or not outputs.flags.writeable:
                outputs = np.zeros(shape, np.float32)
            outputs[: len(parameters[loss])] = parameters[loss][:, : self.vector_size]
            setattr(self, OUTPUTS[loss], outputs)

    def _state(self) -> State:
        """The model as wordvane holds it, over the arrays that users may have changed."""
        vocabulary, parameters = self._parameters()
        settings = self._settings(vocabulary)
        return State(settings, (), TOKENIZER, vocabulary, parameters, self._history, self._report)

    def _parameters(self) -> tuple[Vocabulary, dict[str, np.ndarray]]:
        """Checked, since kernels trust their shapes."""
        if (vocabulary := self._vocabulary) is None:
            raise NotReadyError("the model has no vocabulary; call build_vocab first")
        words, keys = len(vocabulary), self.wv.index_to_key
        if (keys if len(keys) == words else keys[:words]) != vocabulary.words.keys:
            raise NotReadyError("wv's keys are no longer those of build_vocab, in their order")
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
        return vocabulary, parameters
