"""The parts of `gensim.utils` that word2vec programs use."""

import re
import unicodedata

LETTERS = re.compile(r"[^\W\d]+")
RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = range(3)


def simple_preprocess(
    doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15
) -> list[str]:
    """The runs of letters and underscores, in lower case, except those that start with `_`."""
    text = (doc.decode(errors="ignore") if isinstance(doc, bytes) else doc).lower()
    if deacc:
        apart = unicodedata.normalize("NFD", text)
        bare = "".join(each for each in apart if unicodedata.category(each) != "Mn")
        text = unicodedata.normalize("NFC", bare)
    runs = LETTERS.findall(text)
    return [run for run in runs if min_len <= len(run) <= max_len and run[0] != "_"]
