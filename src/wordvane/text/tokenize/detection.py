"""Detecting which tokenizer suits a corpus, and the conventions of one that came tokenised."""

import re
from collections import Counter

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.tokenize.segmentation import ABBREVIATIONS, HAN, is_raw_chinese

SAMPLE_WINDOWS, WINDOW_IDS, MAX_SAMPLE_TOKEN = 128, 64, 200
MAX_CASED_WORDS = 8
MIXED_IN_SHARE = 0.002

WORD = r"[^\W\d_]+(?:['’-][^\W\d_]+)*"
CLOSER = r"""["'”’»)]"""
ATTACHED = re.compile(rf"""["“‘«(¿¡]*{WORD}(?:{CLOSER}*[,;:!?…،।]+{CLOSER}*|\.?["”»)][.,]?)""")
FULL_STOP = re.compile(rf"(?!(?i:{ABBREVIATIONS}|.)\.){WORD}\.+")
# Thai, Lao, Myanmar, Khmer and Japanese kana.
NO_SEGMENTER = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa]"


def sample_text(corpus: Corpus) -> str:
    """Lines sampled from all over a corpus."""
    ids = corpus.sample(SAMPLE_WINDOWS, WINDOW_IDS).ids
    words, is_token = np.full(len(ids), "\n", object), ids != SENTENCE_END
    types, places = np.unique(ids[is_token], return_inverse=True)
    spellings = [str(word)[:MAX_SAMPLE_TOKEN] for word in corpus.types.take(types)]
    words[is_token] = np.array(spellings, object)[places]
    return " ".join(words.tolist())


def choose_tokenizer(sample: str) -> str:
    """`chinese`, `words` or, for anything that may already be tokenised, `whitespace`."""
    tokens = sample.split()
    if not sample.isascii():
        long_runs = "".join(piece for piece in tokens if len(piece) > 12)
        if len(re.findall(NO_SEGMENTER, long_runs)) > 0.15 * len(sample):
            raise WordvaneError(
                "the text looks like Japanese, Thai or another language written without spaces, "
                "for which wordvane has no segmenter; give a function as the tokenizer, "
                "or choose characters or whitespace"
            )
        if re.search(f"[{HAN}]", sample) and (is_raw_chinese(sample) or _has_chinese_prose(sample)):
            return "chinese"
    if is_prose(tokens):
        # `words` would spell Chinese out; `chinese` treats everything else as `words` does.
        han = sum(map(len, re.findall(f"[{HAN}]{{2,}}", sample)))
        return "chinese" if han > MIXED_IN_SHARE * len(sample) else "words"
    if "," in sample:
        _refuse_comma_lists(sample)
    return "whitespace"


def _has_chinese_prose(sample: str) -> bool:
    """Raw Chinese with spaces around its Latin words has short runs, but attached punctuation."""
    attached = len(re.findall(f"[{HAN}][，。！？；]", sample))
    alone = len(re.findall(r"(?<!\S)[，。！？；,.]", sample))
    return attached > alone and attached > 0.1 * len(sample.split())


def _refuse_comma_lists(sample: str) -> None:
    """Spaces would make `7,` and `7` two items, or one item of `7,55,2`."""
    commas = len(re.findall(r"[^\s,],", sample))
    if commas > max(2, 0.3 * len(sample.replace(",", " ").split())):
        line = next(line for line in sample.split("\n") if "," in line).strip()
        raise WordvaneError(
            f"the tokens seem to be separated by commas, as in {line[:40]!r}; separate them by "
            "spaces, give lists (csv.reader makes them), or name a tokenizer or a table's column"
        )


def is_prose(tokens: list[str]) -> bool:
    """Whether punctuation is attached to words, more than in tokenised text's `mr.` or `u.s.`."""
    counts = Counter(tokens)
    marked = [token for token in counts if not token[-1].isalnum()]
    attached = sum(counts[token] for token in marked if ATTACHED.fullmatch(token))
    stops = sum(counts[token] for token in marked if FULL_STOP.fullmatch(token))
    detached = sum(counts[token] for token in (",", ".", "，", "。", "<unk>"))
    return attached + stops > detached and 2 * attached + stops >= 0.02 * len(tokens)


def chinese_unit(sample: str) -> str | None:
    """What the tokens of already segmented Chinese are; None for other text."""
    lengths = [] if sample.isascii() else list(map(len, re.findall(f"[{HAN}]+", sample)))
    if not lengths or len(lengths) < 0.05 * len(sample.split()):
        return None
    return "characters" if max(lengths) == 1 else "chinese"


def cased_words(corpus: Corpus) -> frozenset[str] | None:
    """The few tokens with capitals in lower-case text, such as `N`; None for any other text."""
    cased: set[str] = set()
    has_lower_case = False
    for text in corpus.type_lines():
        has_lower_case = has_lower_case or text != text.upper()
        if text != text.lower():
            cased.update(word for word in text.split("\n") if word != word.lower())
        if len(cased) > MAX_CASED_WORDS:
            return None
    return frozenset(cased) if has_lower_case and 20 * len(cased) <= len(corpus.types) else None
