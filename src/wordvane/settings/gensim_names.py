"""What gensim's arguments are called here, for the error that a user of gensim gets."""

from collections.abc import Container

# Our option, and how its value differs.
_OURS = {
    "alpha": ("learning_rate", ""),
    "binary": ("format", " (binary or text)"),
    "callbacks": ("callback", " (one function)"),
    "case_insensitive": ("case_sensitive", " (the opposite)"),
    "cbow_mean": ("combine", " (mean or sum)"),
    "delimiter": ("phrase_delimiter", ""),
    "hs": ("loss", " (hierarchical for 1, negative for 0)"),
    "iter": ("epochs", ""),
    "max_final_vocab": ("max_vocabulary", ""),
    "max_vocab_size": ("max_vocabulary", ""),
    "min_alpha": ("final_learning_rate", ""),
    "negative": ("negatives", ""),
    "ns_exponent": ("noise_exponent", ""),
    "restrict_vocab": ("top", ""),
    "sample": ("subsample", ""),
    "scoring": ("phrase_score", " (npmi, or mikolov for gensim's default)"),
    "sg": ("architecture", " (skipgram for 1, cbow for 0)"),
    "shrink_windows": ("fixed_window", " (the opposite)"),
    "size": ("dim", ""),
    "threshold": ("phrase_threshold", ""),
    "topn": ("k", ""),
    "trim_rule": ("keep_words", " (the words to keep however rare they are)"),
    "unicode_errors": ("undecodable", ""),
    "vector_size": ("dim", ""),
    "workers": ("threads", ""),
}
_NOT_NEEDED = {
    "batch_words": "batches are sized automatically",
    "compute_loss": "every model's history has the loss",
    "corpus_file": "give the file as the first argument",
    "hashfxn": "the seed alone decides the starting vectors",
    "no_header": "the format is detected",
    "sentences": "give the text as the first argument",
    "sorted_vocab": "the vocabulary is always sorted by frequency",
}


def gensim_advice(name: str, options: Container[str], *, as_flag: bool = False) -> str | None:
    """What to write instead, if `name` is gensim's and `options` has its counterpart."""
    if name in _OURS and _OURS[name][0] in options:
        ours, values = _OURS[name]
        if as_flag:
            ours = "--" + ours.replace("_", "-")
        return f"that is gensim's name for {ours}{values}"
    return f"that is gensim's, and {_NOT_NEEDED[name]}" if name in _NOT_NEEDED else None
