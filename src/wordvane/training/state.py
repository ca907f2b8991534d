"""Everything that a word model knows, and how it is stored."""

import dataclasses
from dataclasses import dataclass
from typing import Self

from wordvane.network.parameters import Parameters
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
class ModelState:
    settings: ChosenSettings
    chosen: tuple[str, ...]
    """The names of the settings that followed from the corpus."""
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    parameters: Parameters
    history: tuple[Epoch, ...]
    report: CorpusReport

    @property
    def query_tokenizer(self) -> Tokenizer:
        """As it is saved, so that saving changes no answer. An update needs every term."""
        return trimmed(self.tokenizer, self.vocabulary.words)

    def derive_vectors(self, progress: bool | None = False) -> Vectors:
        matrix = word_matrix(self.parameters, self.settings)
        vectors = Vectors.of_vocabulary(self.vocabulary, matrix, self.query_tokenizer)
        if self.settings.subwords:
            return vectors.with_subwords(threads=self.settings.threads, progress=progress)
        return vectors

    def to_record(self, vectors: Vectors) -> Record:
        values = {
            "settings": self.settings.as_json(),
            "chosen": self.chosen,
            "history": self.history,
            "report": dataclasses.asdict(self.report),
        }
        parts = {
            "vocabulary": self.vocabulary.to_record(),
            "tokenizer": self.query_tokenizer.to_record(),
            "vectors": vectors.to_record(),
        }
        if vectors.words.data is self.vocabulary.words.data:  # they too say "seen 3 times"
            parts["vectors"].parts["vocabulary"] = parts["vocabulary"]
        return Record(KIND, values, self.parameters.to_arrays(), parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        settings = ChosenSettings(**record.values["settings"])
        vocabulary = Vocabulary.from_record(record.parts["vocabulary"])
        parameters = Parameters.from_arrays(record.arrays)
        parameters.check(settings, len(vocabulary))
        return cls(
            settings,
            tuple(record.values["chosen"]),
            Tokenizer.from_record(record.parts["tokenizer"]),
            vocabulary,
            parameters,
            tuple(Epoch(*epoch) for epoch in record.values["history"]),
            CorpusReport(**record.values["report"]),
        )
