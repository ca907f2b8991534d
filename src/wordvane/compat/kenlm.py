"""KenLM's Python interface: `from wordvane.compat import kenlm`."""

import enum
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from wordvane.compat.errors import BadArgumentError, UnreadableError, raised_as
from wordvane.lm.loading import load_language_model
from wordvane.lm.markers import START, UNKNOWN
from wordvane.lm.scoring import EMPTY_STATE, perplexity_of
from wordvane.lm.vocabulary import as_text
from wordvane.storage.files import display_name, is_url

LoadMethod = enum.IntEnum(
    "LoadMethod", "LAZY POPULATE_OR_LAZY POPULATE_OR_READ READ PARALLEL_READ", start=0
)
ARPALoadComplain = enum.IntEnum("ARPALoadComplain", "ALL EXPENSIVE NONE", start=0)


@dataclass(slots=True)
class Config:
    """KenLM's choices of how to load, none of which changes a score. LAZY skips the checks."""

    load_method: LoadMethod = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: ARPALoadComplain = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


# A decoder keeps one for each word that it tries. The garbage collector tracks every instance of
# a plain class, and every tuple that holds one, which cost pyctcdecode more than its scoring did.
class State(msgspec.Struct, gc=False, eq=False, kw_only=True):
    """The words that the next score can depend on. Equal states have equal futures."""

    _held: bytes = EMPTY_STATE

    # msgspec's own comparisons would tell a subclass's states from these.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._held == other._held

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: "State") -> bool:
        return self._held < other._held

    def __le__(self, other: "State") -> bool:
        return self._held <= other._held

    def __hash__(self) -> int:
        return hash(self._held)


class Model:
    """A KenLM binary, an ARPA file or any of wordvane's language models. Scores are log10."""

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        if not isinstance(config, Config | None):
            raise BadArgumentError(f"config is {config!r:.60}; give a Config from this module")
        name = os.fsdecode(path)
        with raised_as(UnreadableError):
            is_lazy = config is not None and config.load_method == LoadMethod.LAZY
            self._model = load_language_model(name, verify=not is_lazy).with_tokenizer("whitespace")
        self._scorer = self._model.scorer
        self.path = os.fsencode(display_name(name) if is_url(name) else os.path.abspath(name))  # noqa: PTH100 (links stay as they are)
        self.order = self._model.order

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        text = sentence if type(sentence) is str else _text(sentence)
        return self._scorer.totals(text, bos, eos)[0]

    def perplexity(self, sentence: str | bytes) -> float:
        return perplexity_of(*self._scorer.totals(_text(sentence), True, True)[:2])

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each word: its score, the length of the n-gram used, and whether it is unknown."""
        return self._scorer.token_results(_text(sentence), bos, eos)

    def BeginSentenceWrite(self, state: State) -> None:
        state._held = self._after_start

    def NullContextWrite(self, state: State) -> None:
        state._held = EMPTY_STATE

    def BaseScore(self, in_state: State, word: str | bytes, out_state: State) -> float:
        word_id = self._id_of(word if type(word) is str else _text(word), UNKNOWN)
        score, _, out_state._held = self._step(in_state._held, word_id)
        return score

    def BaseFullScore(
        self, in_state: State, word: str | bytes, out_state: State
    ) -> FullScoreReturn:
        word_id = self._id_of(word if type(word) is str else _text(word), UNKNOWN)
        score, length, out_state._held = self._step(in_state._held, word_id)
        return tuple.__new__(FullScoreReturn, (score, length, word_id == UNKNOWN))  # twice as quick

    @functools.cached_property
    def _after_start(self) -> bytes:
        return self._step(EMPTY_STATE, START)[2]

    @functools.cached_property
    def _step(self) -> Callable[[bytes, int], tuple[float, int, bytes]]:
        return self._scorer.step

    @functools.cached_property
    def _id_of(self) -> Callable[[str, int], int]:
        return as_text(self._model.words).key_to_id.get

    def __contains__(self, word: str | bytes) -> bool:
        return self._id_of(word if type(word) is str else _text(word), UNKNOWN) != UNKNOWN

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"  # noqa: PTH119 (it is bytes)


LanguageModel = Model


def _text(text: str | bytes) -> str:
    return text if isinstance(text, str) else str(text, "utf-8", "backslashreplace")
