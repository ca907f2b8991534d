"""What reading found, so that a wrong choice shows before hours of training."""

from dataclasses import dataclass

import numpy as np

from wordvane.text.corpus import Corpus
from wordvane.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class CorpusReport:
    sentences: int
    tokens: int
    vocabulary: int
    min_count: int
    rare_share: float
    """The share of tokens whose words are not in the vocabulary."""
    kept_share: float
    """The share of the other tokens that subsampling keeps in an epoch."""
    skipped_rows: int
    tokenizer: str

    def __str__(self) -> str:
        read = f"{self.sentences:,} sentences, {self.tokens:,} tokens (tokenizer: {self.tokenizer})"
        if self.skipped_rows:
            read += f"; {self.skipped_rows:,} empty rows skipped"
        chosen = (
            f"{self.vocabulary:,} words in the vocabulary (min_count {self.min_count:,}); "
            f"{self.rare_share:.1%} of tokens dropped as rare"
        )
        if self.kept_share < 1:
            chosen += f"; subsampling keeps {self.kept_share:.1%}"
        return f"{read}\n{chosen}"


def corpus_report(
    corpus: Corpus, vocabulary: Vocabulary, kept_share: float = 1.0, rows: np.ndarray | None = None
) -> CorpusReport:
    """`rows` is `vocabulary.rows_of(corpus)`, if that is at hand."""
    rows = vocabulary.rows_of(corpus) if rows is None else rows
    rare_tokens = int(corpus.counts[rows < 0].sum())
    return CorpusReport(
        sentences=corpus.sentences,
        tokens=corpus.tokens,
        vocabulary=len(vocabulary),
        min_count=vocabulary.min_count,
        rare_share=rare_tokens / max(1, corpus.tokens),
        kept_share=float(kept_share),
        skipped_rows=corpus.skipped_rows,
        tokenizer=corpus.tokenizer.name,
    )
