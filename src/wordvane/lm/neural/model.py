"""A language model that computes each probability with a small network."""

import dataclasses
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from wordvane.lm.model import LanguageModel
from wordvane.lm.neural.network import NgramNetwork, is_predicted
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.settings.language_model import ChosenNeuralSettings
from wordvane.storage.container import Record
from wordvane.storage.pickling import Stored
from wordvane.training.schedule import Epoch
from wordvane.vectors.table import Vectors


class NeuralModel(LanguageModel, Stored):
    """The `LanguageModel` that `train_lm(method="neural")` makes. Its probabilities sum to 1."""

    history: list[Epoch]
    """The loss after each epoch."""

    def __init__(
        self, vocabulary: MarkedVocabulary, network: NgramNetwork, history: Sequence[Epoch]
    ) -> None:
        if len(network.counts) != len(vocabulary):
            raise ValueError("its network does not match its vocabulary")
        super().__init__(vocabulary, network.settings.order)
        self.network = network
        self.history = list(history)

    @property
    def settings(self) -> ChosenNeuralSettings:
        return self.network.settings

    @cached_property
    def vectors(self) -> Vectors:
        """The input rows as word vectors, those of `<unk>`, `<s>` and `</s>` first."""
        matrix, counts = self.network.inputs, self.network.counts
        return Vectors.sharing(self.words, matrix, counts, self.vocabulary.tokenizer)

    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predicted, indices = is_predicted(stream), np.arange(len(stream))
        scores = np.zeros(len(stream), np.float32)
        natural = self.network.target_log_probabilities(stream, indices[predicted])
        scores[predicted] = natural / math.log(10)
        # The matched order is the length of the n-gram that the network saw.
        starts = np.maximum.accumulate(np.where(predicted, 0, indices))
        orders = np.minimum(indices - starts + (stream[starts] >= 0), self.order)
        return scores, (orders * predicted).astype(np.uint8)

    def distribution(self, history: np.ndarray) -> np.ndarray:
        return np.exp(self.network.log_distribution(history))  # type: ignore[no-any-return]

    def to_record(self) -> Record:
        values = {"settings": dataclasses.asdict(self.settings), "history": self.history}
        parts = {"vocabulary": self.vocabulary.to_record(), "vectors": self.vectors.to_record()}
        return Record("neural-language-model", values, self.network.arrays(), parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        settings = ChosenNeuralSettings(**record.values["settings"])
        return cls(
            MarkedVocabulary.from_record(record.parts["vocabulary"]),
            NgramNetwork.of(settings, record.arrays),
            [Epoch(*epoch) for epoch in record.values["history"]],
        )

    def _details(self) -> dict[str, Any]:
        return {
            "method": "neural",
            "settings": dataclasses.asdict(self.settings),
            "weights": sum(matrix.size for matrix in self.network.matrices.values()),
            "history": [epoch._asdict() for epoch in self.history],
        }
