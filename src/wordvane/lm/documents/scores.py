"""Scoring documents: each line is a sentence, and the lines are summed, as in CCNet."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from wordvane.errors import WordvaneError
from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.encoding import add_up_sentences
from wordvane.lm.vocabulary import marked
from wordvane.parallel import in_order, one_blas_thread, spans, weighted_spans
from wordvane.settings.documents import DocumentSettings
from wordvane.storage.container import read_only
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.scan import CARRIAGE_RETURN, LINE_FEED
from wordvane.text.sources.arrow import column_names, frame_column
from wordvane.text.sources.blocks import BLOCK_BYTES
from wordvane.text.sources.records import check_free, documents_of, offsets_of
from wordvane.text.tokenize.segmentation import break_sentences

if TYPE_CHECKING:
    from wordvane.lm.model import LanguageModel

TOTALS = 4  # the log10 probability, tokens, unknown words and sentences
TOKEN_LISTS_PER_BLOCK = 4096
RANKS_PER_SPAN = 1 << 20


@dataclass(frozen=True, eq=False)
class DocumentScores:
    """Arrays with an item for each document. One without words has the perplexity NaN."""

    log10_probabilities: np.ndarray
    tokens: np.ndarray
    """How many tokens were predicted, including each `</s>`."""
    unknown_words: np.ndarray
    sentences: np.ndarray
    against: "DocumentScores | None" = None
    """The scores under the second model, if one was given."""
    prefix: str = ""
    """The text before the name of each of the `columns`."""

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def cross_entropies(self) -> np.ndarray:
        """In bits for each token."""
        counts = np.where(self.tokens > 0, self.tokens, np.nan)
        return -math.log2(10) * self.log10_probabilities / counts  # type: ignore[no-any-return]

    @property
    def perplexities(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp2(self.cross_entropies)  # type: ignore[no-any-return]

    @property
    def cross_entropy_differences(self) -> np.ndarray:
        """This model's less the second's (Moore and Lewis 2010); lower is more like this one's."""
        if self.against is None:
            raise WordvaneError("a difference needs a second model; give it as against")
        own = self.cross_entropies
        with np.errstate(invalid="ignore"):
            return np.where(own == np.inf, own, own - self.against.cross_entropies)

    @property
    def ranks(self) -> np.ndarray:
        """What documents are selected by; lower is better."""
        return self.cross_entropies if self.against is None else self.cross_entropy_differences

    def best(self, share: float) -> np.ndarray:
        """Marks the best share of the documents that have words. Of equals, the first win."""
        ranks = self.ranks
        return Cutoff(ranks[~np.isnan(ranks)], share).passes(ranks)

    def columns(self) -> dict[str, np.ndarray]:
        """The columns that are added to a table."""
        columns = {
            "perplexity": self.perplexities,
            "log10_probability": self.log10_probabilities,
            "tokens": self.tokens,
            "unknown_words": self.unknown_words,
            "sentences": self.sentences,
        }
        if self.against is not None:
            columns["against_perplexity"] = self.against.perplexities
            columns["cross_entropy_difference"] = self.cross_entropy_differences
        return {self.prefix + name: values for name, values in columns.items()}

    def to_arrow(self) -> Any:
        """The `columns` as an Arrow table, with null for NaN."""
        columns = self.columns()
        return pa.table({name: _with_nulls(values) for name, values in columns.items()})


def _with_nulls(values: np.ndarray) -> Any:
    """`pa.array` would import pandas, which takes longer than a small job."""
    valid = pa.py_buffer(np.packbits(values == values, bitorder="little"))
    buffers = [valid, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


class Cutoff:
    """Passes exactly a share of some ranks, when it is shown them again in their first order."""

    def __init__(self, ranks: np.ndarray, share: float) -> None:
        """Reorders `ranks`, which may be a mapped file."""
        if isinstance(share, bool) or not isinstance(share, numbers.Real) or not 0 < share <= 1:
            raise WordvaneError(f"share is {share!r}; give one above 0 and at most 1, such as 0.3")
        self.value: float = -math.inf
        self._equals_left: int = 0
        if count := math.ceil(round(share * len(ranks), 6)):
            ranks.partition(count - 1)
            self.value = float(ranks[count - 1])
            parts = (ranks[span] for span in spans(count, RANKS_PER_SPAN))
            self._equals_left = sum(int(np.count_nonzero(part == self.value)) for part in parts)

    def passes(self, ranks: np.ndarray) -> np.ndarray:
        passed, equals = (
            ranks < self.value,
            np.flatnonzero(ranks == self.value)[: self._equals_left],
        )
        passed[equals], self._equals_left = True, self._equals_left - len(equals)
        return passed


class DocumentScorer:
    """Scores blocks of documents, from any number of threads."""

    def __init__(self, model: "LanguageModel", settings: DocumentSettings) -> None:
        models = [model] if settings.against is None else [model, settings.against]
        if not hasattr(models[-1], "score_stream"):
            raise WordvaneError(
                f"against is {models[-1]!r:.60}; give a language model, as wordvane.load returns"
            )
        self._models = [each.with_tokenizer(settings.tokenizer) for each in models]
        self._settings = settings
        self._encoders = [each.piece_encoder for each in self._models]
        self.names = list(self.joined([]).columns())
        # A user's function may not be safe in other threads.
        is_custom = any(each.vocabulary.tokenizer.function for each in self._models)
        self.threads = 1 if is_custom else settings.threads

    def totals(self, documents: Any) -> np.ndarray:
        """For each model, a column of TOTALS for each of what `documents_of` gave."""
        lines: Any
        if isinstance(documents, list):
            lines, starts = documents, np.arange(len(documents) + 1)
        else:
            lines, starts = _lines_of(documents)
        totals = np.zeros((len(self._models), TOTALS, len(documents)))
        for at in range(len(self._models)) if len(documents) else ():
            by_line = self._line_totals(at, lines, int(starts[-1]))
            has_words = by_line[1] > self._settings.eos  # perplexity skips the others too
            by_line = np.where(has_words, np.vstack([by_line, has_words]), 0)
            totals[at] = np.add.reduceat(by_line, starts[:-1], axis=1)
        return totals

    def joined(self, blocks: Iterable[np.ndarray]) -> DocumentScores:
        scores = None
        for totals in np.dstack([np.empty((len(self._models), TOTALS, 0)), *blocks])[::-1]:
            tokens, unknown, sentences = totals[1:].astype(np.int64)
            scores = DocumentScores(
                totals[0], tokens, unknown, sentences, scores, self._settings.prefix
            )
        assert scores is not None
        return scores

    def _line_totals(self, at: int, lines: Any, count: int) -> np.ndarray:
        model, encoder = self._models[at], self._encoders[at]
        bos, eos = self._settings.bos, self._settings.eos
        if isinstance(lines, list):
            tokens = list(map(model.vocabulary.tokens_of, lines))
            return model.scorer.block_totals(tokens, bos, eos)
        tokenizer = model.vocabulary.tokenizer
        # Without `bos` or `eos`, only a line's first or last sentence lacks its marker.
        if encoder is None or (tokenizer.split_sentences and not (bos and eos)):
            return model.scorer.block_totals(str(lines.data, "utf-8").split("\n")[:-1], bos, eos)
        if tokenizer.split_sentences:
            lines, firsts, count = _sentences_of(lines, tokenizer.revised)
        totals = np.empty((TOTALS - 1, count))
        for which, ids in encoder.encode(lines):
            stream, ends = marked(ids, int(np.count_nonzero(ids == SENTENCE_END)), bos, eos)
            some = np.empty((TOTALS - 1, len(ends)))
            add_up_sentences(stream, model.score_stream(stream)[0], ends, some)
            totals[:, which] = some
        if tokenizer.split_sentences:
            return np.add.reduceat(np.where(totals[1] > eos, totals, 0), firsts, axis=1)
        return totals


def _sentences_of(lines: np.ndarray, revised: bool) -> tuple[np.ndarray, np.ndarray, int]:
    """Some lines' sentences as lines, the first sentence of each, and how many there are."""
    # Meanwhile a return marks the end of a line, and a line feed a break within one.
    text = str(lines.data, "utf-8").replace("\r", " ").replace("\n", "\r")
    broken = break_sentences(text, revised).encode()
    data = np.frombuffer(broken, np.uint8)
    ends = data[(data == LINE_FEED) | (data == CARRIAGE_RETURN)]
    firsts = np.append(0, np.flatnonzero(ends == CARRIAGE_RETURN)[:-1] + 1)
    return np.frombuffer(broken.replace(b"\r", b"\n"), np.uint8), firsts, len(ends)


def _lines_of(texts: Any) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 of some Arrow strings, with a line feed after each; and each one's first line."""
    offsets = offsets_of(texts)
    data = read_only(np.frombuffer(texts.buffers()[2] or b"", np.uint8))
    lines = np.empty(offsets[-1] - offsets[0] + len(texts), np.uint8)
    starts = np.empty(len(offsets), np.int64)
    _end_lines(data, offsets, lines, starts)
    return read_only(lines), starts


def score_documents(
    model: "LanguageModel", documents: Any, settings: DocumentSettings
) -> DocumentScores:
    """`LanguageModel.score_documents`."""
    scorer = DocumentScorer(model, settings)
    blocks = _in_blocks(documents_of(_cells(documents, settings.column), "the documents"))
    with one_blas_thread():
        return scorer.joined(in_order(scorer.totals, blocks, scorer.threads, most=scorer.threads))


def add_scores(model: "LanguageModel", table: Any, settings: DocumentSettings) -> Any:
    """`LanguageModel.add_scores`."""
    is_arrow = isinstance(table, pa.Table | pa.RecordBatch)
    if not (is_arrow or isinstance(table, Mapping) or hasattr(table, "assign")):
        raise WordvaneError(
            f"a {type(table).__name__} cannot take more columns; give an Arrow table, a pandas "
            "DataFrame or a dict of columns, or call score_documents"
        )
    scores = score_documents(model, table, settings)
    check_free(list(scores.columns()), column_names(table) or (), "the table")
    if not is_arrow:
        columns = scores.columns()
        return {**table, **columns} if isinstance(table, Mapping) else table.assign(**columns)
    return with_columns(table, scores.to_arrow())


def with_columns(table: Any, more: Any) -> Any:
    for name, cells in zip(more.column_names, more.columns, strict=True):
        table = table.append_column(name, cells.combine_chunks())
    return table


def _cells(documents: Any, column: str | None) -> Any:
    if column_names(documents) is not None:
        return frame_column(documents, column)
    if column is not None:
        raise WordvaneError(
            f"column is {column!r}, but a {type(documents).__name__} has no columns; "
            "give the whole table, or leave column out"
        )
    if isinstance(documents, str | bytes) or not isinstance(documents, Iterable):
        raise WordvaneError(
            f"{documents!r:.40} is not a column of documents; put one text in a list, "
            "and give a file to score_file"
        )
    return documents


def _in_blocks(documents: Any) -> Iterator[Sequence[Any]]:
    if isinstance(documents, list):
        return (documents[span] for span in spans(len(documents), TOKEN_LISTS_PER_BLOCK))
    sizes = offsets_of(documents) + np.arange(len(documents) + 1)
    return (documents[span] for span in weighted_spans(sizes, BLOCK_BYTES))


@kernel
def _end_lines(
    data: np.ndarray, offsets: np.ndarray, lines: np.ndarray, starts: np.ndarray
) -> None:
    count = 0
    for text in range(len(offsets) - 1):
        shift, end = text - peek(offsets, 0), peek(offsets, text + 1)
        poke(starts, text, count + text)
        for at in range(peek(offsets, text), end):
            byte = peek(data, at)
            poke(lines, at + shift, byte)
            count += byte == LINE_FEED
        poke(lines, end + shift, LINE_FEED)
    poke(starts, len(offsets) - 1, count + len(offsets) - 1)
