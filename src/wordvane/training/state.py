"""Everything that a word model knows, and how it is stored."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np

from wordvane.settings.training import ChosenSettings
from wordvane.storage.container import Record
from wordvane.text.privacy import trimmed
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.text.vocabulary import CorpusReport, Vocabulary
from wordvane.training.postprocessing import word_matrix
from wordvane.training.schedule import Epoch
from wordvane.vectors.table import Vectors

KIND = "word-model"


@dataclass(frozen=True, eq=False)
class State:
    settings: ChosenSettings
    chosen: tuple[str, ...]
    """The names of the settings that followed from the corpus."""
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    parameters: dict[str, np.ndarray]
    history: tuple[Epoch, ...]
    report: CorpusReport

    def derive_vectors(self) -> Vectors:
        matrix = word_matrix(self.parameters, self.settings)
        return Vectors.of_vocabulary(self.vocabulary, matrix, self.tokenizer)

    def to_record(self, vectors: Vectors) -> Record:
        values = {
            "settings": self.settings.as_json(),
            "chosen": self.chosen,
            "history": self.history,
            "report": dataclasses.asdict(self.report),
        }
        parts = {
            "vocabulary": self.vocabulary.to_record(),
            "tokenizer": trimmed(self.tokenizer, self.vocabulary.words).to_record(),
            "vectors": vectors.to_record(),
        }
        if vectors.words.data is self.vocabulary.words.data:  # they too say "seen 3 times"
            parts["vectors"].parts["vocabulary"] = parts["vocabulary"]
        return Record(KIND, values, self.parameters, parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        settings = ChosenSettings(**record.values["settings"])
        vocabulary = Vocabulary.from_record(record.parts["vocabulary"])
        if record.arrays["input"].shape != (len(vocabulary), settings.dim):
            raise ValueError("its vectors do not match its vocabulary")
        if "tree" in record.arrays and not is_tree(record.arrays["tree"], len(vocabulary)):
            raise ValueError("its Huffman tree is broken")
        return cls(
            settings,
            tuple(record.values["chosen"]),
            Tokenizer.from_record(record.parts["tokenizer"]),
            vocabulary,
            record.arrays,
            tuple(Epoch(*epoch) for epoch in record.values["history"]),
            CorpusReport(**record.values["report"]),
        )


def is_tree(tree: np.ndarray, words: int) -> bool:
    """Kernels walk a tree unchecked: each word and inner node must hang once, below its parent."""
    inner = words - 1
    if tree.shape != (inner, 2) or not -words <= tree.min() <= tree.max() < inner:
        return False
    reached = np.zeros(inner + words, bool)
    reached[tree] = True
    return bool(reached[1:].all() and ((tree < 0) | (tree > np.arange(inner)[:, None])).all())
