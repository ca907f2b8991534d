"""KenLM's Python interface: `from wordvane.compat import kenlm`."""

import enum
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any, NamedTuple

from wordvane.compat.errors import BadArgumentError, UnreadableError, raised_as
from wordvane.lm.loading import load_language_model
from wordvane.lm.markers import START, UNKNOWN
from wordvane.text.tokenizer import Tokenizer

LoadMethod = enum.IntEnum(
    "LoadMethod", "LAZY POPULATE_OR_LAZY POPULATE_OR_READ READ PARALLEL_READ", start=0
)
ARPALoadComplain = enum.IntEnum("ARPALoadComplain", "ALL EXPENSIVE NONE", start=0)


@dataclass(slots=True)
class Config:
    """KenLM's choices of how to load, none of which changes a score."""

    load_method: LoadMethod = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: ARPALoadComplain = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


class State:
    """The words that the next score can depend on. Equal states have equal futures."""

    __slots__ = ("_rows",)

    def __init__(self) -> None:
        self._rows: tuple[int, ...] = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._rows == other._rows

    def __lt__(self, other: "State") -> bool:
        return self._rows < other._rows

    def __le__(self, other: "State") -> bool:
        return self._rows <= other._rows

    def __hash__(self) -> int:
        return hash(self._rows)

    def __copy__(self) -> "State":
        copy = State()
        copy._rows = self._rows
        return copy


class Model:
    """An ARPA file or any of wordvane's language models. Scores are base-10 logarithms."""

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        if not isinstance(config, Config | None):
            raise BadArgumentError(f"config is {config!r:.60}; give a Config from this module")
        name = os.fsdecode(path)
        with raised_as(UnreadableError):
            self._model = load_language_model(name).with_tokenizer(Tokenizer())
        self.path = os.fsencode(os.path.abspath(name))  # noqa: PTH100 (links stay as they are)
        self.order = self._model.order

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        return self._model.score(_text(sentence), bos=bool(bos), eos=bool(eos)).log10_probability

    def perplexity(self, sentence: str | bytes) -> float:
        return self._model.score(_text(sentence)).perplexity

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each word: its score, the length of the n-gram used, and whether it is unknown."""
        vocabulary = self._model.vocabulary
        rows = list(map(self._row_of, vocabulary.tokens_of(_text(sentence)), repeat(UNKNOWN)))
        stream = vocabulary.stream_of(rows, bos=bos, eos=eos)
        scores, lengths = self._model.score_stream(stream)
        every = zip(scores.tolist(), lengths.tolist(), (stream == UNKNOWN).tolist(), strict=True)
        return compress(every, lengths.tolist())  # a length of 0 marks the start of a sentence

    def BeginSentenceWrite(self, state: State) -> None:
        state._rows = (START,)[: self.order - 1]

    def NullContextWrite(self, state: State) -> None:
        state._rows = ()

    def BaseScore(self, in_state: State, word: str | bytes, out_state: State) -> float:
        score, _, out_state._rows = self._model.step(
            in_state._rows, self._row_of(_text(word), UNKNOWN)
        )
        return score

    def BaseFullScore(
        self, in_state: State, word: str | bytes, out_state: State
    ) -> FullScoreReturn:
        row = self._row_of(_text(word), UNKNOWN)
        score, length, out_state._rows = self._model.step(in_state._rows, row)
        return FullScoreReturn(score, length, row == UNKNOWN)

    @functools.cached_property
    def _row_of(self) -> Callable[[Any, int], int]:
        return self._model.words.rows.get

    def __contains__(self, word: str | bytes) -> bool:
        return _text(word) in self._model

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"  # noqa: PTH119 (it is bytes)


LanguageModel = Model


def _text(text: str | bytes) -> str:
    return text if isinstance(text, str) else str(text, "utf-8", "backslashreplace")
