"""A KenLM binary file as a language model."""

import functools
from typing import Any, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.backoff.model import BackoffModel
from wordvane.lm.kenlm import search
from wordvane.lm.kenlm.layout import BACKOFF, COUNT, PROBABILITY, TABLE, WIDTH, read_layout
from wordvane.lm.kenlm.scorer import KenlmScorer, KenlmTables
from wordvane.lm.kenlm.tables import check_tables, converted
from wordvane.lm.kenlm.words import read_words
from wordvane.lm.markers import END, NO_CONTEXT, START, UNKNOWN
from wordvane.lm.model import LanguageModel
from wordvane.lm.scoring import EMPTY_STATE
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import Record, interpreting, read_only
from wordvane.storage.foreign import ForeignFile
from wordvane.storage.pickling import Stored
from wordvane.storage.reader import Input
from wordvane.text.privacy import trimmed
from wordvane.text.tokenize.tokenizer import Tokenizer


def read_kenlm(file: Input, settings: LoadSettings) -> "KenlmModel":
    with file.random_access() as local:
        data = np.frombuffer(ForeignFile(local, file.name, file.path), np.uint8)
    with interpreting(file.name):
        model = KenlmModel(data, file.name)
        if settings.verify:
            check_tables(model.tables.data, model.tables.levels)
    return model


class KenlmModel(LanguageModel, Stored):
    """A probing or trie file, which is queried as it is."""

    def __init__(self, data: np.ndarray, name: str) -> None:
        self._data, self._name = read_only(data), name
        self._layout = read_layout(self._data, name)
        vocabulary, file_ids = read_words(self._data, self._layout, name)
        super().__init__(vocabulary, len(self._layout.levels))
        self.tables = KenlmTables(self._data, self._layout.levels, file_ids)

    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, orders = np.empty(len(stream), np.float32), np.empty(len(stream), np.uint8)
        arrays = np.ascontiguousarray(stream, np.int32), scores, orders
        if self.tables.forgets_history:
            search.score_stream_by_steps(*self.tables, *arrays)
        else:
            search.score_stream(*self.tables, *arrays)
        return scores, orders

    def distribution(self, history: np.ndarray) -> np.ndarray:
        return self.probabilities_of(history, np.arange(len(self.words)))

    def probabilities_of(self, history: np.ndarray, ids: np.ndarray) -> np.ndarray:
        state, scores = EMPTY_STATE, np.empty(len(ids))
        for word in history[history != NO_CONTEXT].tolist():
            state = self.scorer.step(state, word)[2]
        search.score_next_words(*self.tables, state, ids, scores)
        return 10.0**scores

    @functools.cached_property
    def scorer(self) -> KenlmScorer:
        return KenlmScorer(self.vocabulary, self.order, self.score_stream, self.tables)

    def as_backoff(self) -> BackoffModel:
        if obstacle := self._obstacle_to_listing():
            raise WordvaneError(
                f"{self._name} {obstacle}, so it cannot be pruned, quantised or written as ARPA; "
                "use the ARPA file that it was built from"
            )
        with interpreting(self._name):
            trie = converted(*self.tables)
        return BackoffModel(self.vocabulary, trie, {"method": "kenlm"})

    def quantised(self, bits: int) -> BackoffModel:
        return self.as_backoff().quantised(bits)

    def to_record(self) -> Record:
        """Our own trie if the n-grams can be listed; if not, the file as it is."""
        if self._obstacle_to_listing():
            return self._record_to_pickle()
        return self.as_backoff().to_record()

    @classmethod
    def from_record(cls, record: Record) -> Self:
        model = cls(record.arrays["file"].view(np.uint8).reshape(-1), "the KenLM file")
        return model.with_tokenizer(Tokenizer.from_record(record.parts["tokenizer"]))

    def _record_to_pickle(self) -> Record:
        parts = {"tokenizer": trimmed(self.vocabulary.tokenizer, self.words).to_record()}
        return Record("kenlm-language-model", arrays={"file": self._data}, parts=parts)

    def _obstacle_to_listing(self) -> str | None:
        file_ids = self.tables.file_ids
        obstacles = {
            "is a probing file, which holds only hashes of its n-grams": (
                self._layout.structure == "probing"
            ),
            "was built without the spellings of its words": not self.words.is_spelt,
            "has back-offs of one bit, which no table can copy": self.tables.forgets_history,
            "was built without <s> or </s>": UNKNOWN in (file_ids[START], file_ids[END]),
        }
        return next((obstacle for obstacle, holds in obstacles.items() if holds), None)

    def _details(self) -> dict[str, Any]:
        layout = self._layout
        details = {
            "method": f"kenlm {layout.structure}",
            "ngrams": layout.levels[:, COUNT].tolist(),
            "spellings": layout.spellings is not None,
        }
        for name, field in ("probability_bits", PROBABILITY), ("backoff_bits", BACKOFF):
            if layout.levels[1, field + TABLE]:
                details[name] = layout.levels.item(1, field + WIDTH)
        return details
