"""The options for reading text, finding phrases and choosing a vocabulary."""

import codecs
import io
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

from wordvane.errors import WordvaneError
from wordvane.settings.base import Options, option, settings_class

TokenizerName = Literal["auto", "whitespace", "words", "chinese", "icu", "characters"]
Undecodable = Literal["strict", "backslashreplace", "replace", "ignore"]
MAX_PHRASE_PASSES = 8

if TYPE_CHECKING:
    TokenizerChoice = TokenizerName | os.PathLike[str] | Callable[[str], Iterable[str | int]]
    Words = str | os.PathLike[str] | Iterable[str | int] | None
    Columns = str | Iterable[str] | None
else:
    # What a command line can spell. Python may also pass a function, or the words themselves.
    TokenizerChoice = str
    Words = Columns = str | None

DECODING = "encoding", "undecodable"
PHRASE_OPTIONS = (
    *("phrase_score", "phrase_threshold", "phrase_min_count", "phrase_delimiter"),
    "connector_words",
)
WORD_LISTS = ("stop_words", "user_words", "keep_words", "connector_words", "vocabulary")


@settings_class
class ReadingSettings(Options):
    """How text is read and tokenised."""

    _ADVICE: ClassVar[Mapping[str, str]] = {
        name: f"a prepared corpus keeps every word; give {name} when you train"
        for name in ("min_count", "max_vocabulary", "keep_words")
    }

    tokenizer: TokenizerChoice = option("auto", also=(Callable, os.PathLike))
    """How text is split into tokens: whitespace, words, chinese, icu (Japanese, Thai and others),
    characters, or a SentencePiece .model file. auto chooses among the first four."""
    encoding: str = "utf-8"
    """The encoding of the files."""
    undecodable: Undecodable = "strict"
    """What becomes of bytes that are not in that encoding; strict makes them an error."""
    column: str | None = None
    """The column of a table (a name, or a number from 1) or the JSON field that holds the text."""
    group_by: Columns = option(None, also=tuple)
    """For a log with one item a row: the column, such as a user or a basket, whose rows form one
    sentence. Separate several columns by commas."""
    order_by: Columns = option(None, also=tuple)
    """The column of numbers, dates or times that orders each group. By default, the rows' order."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read dates such as 01/02/2024 in `order_by`, if none of them shows it."""
    keep_case: bool = False
    """Leave capitals as they are when tokenising raw text."""
    chinese_script: Literal["simplified", "traditional"] | None = None
    """Convert all Chinese to this script, in the text and in queries."""
    word_boundaries: bool = False
    """With the characters tokenizer, start each word with the token ▁."""
    keep_punctuation: bool | None = None
    """Keep the punctuation marks of raw text as tokens. Language models do by default."""
    split_sentences: bool = False
    """Also end a sentence at a full stop, a question mark or an exclamation mark."""
    stop_words: Words = option(None, also=tuple)
    """Words to drop from the text: a file with one a line."""
    user_words: Words = option(None, also=tuple)
    """Terms for the tokenizer to keep whole: a file with one a line, or a jieba dictionary."""

    phrases: int = option(0, least=0, most=MAX_PHRASE_PASSES)
    """Passes that join phrases: 1 finds new_york, 2 also new_york_times."""
    phrase_score: Literal["npmi", "mikolov"] = "npmi"
    """How a pair of words is scored as a phrase."""
    phrase_threshold: float | None = None
    """Pairs that score above this are joined. By default 0.5 for npmi and 100 for mikolov."""
    phrase_min_count: int = option(5, least=1)
    """Pairs seen less often are never joined."""
    phrase_delimiter: str = "_"
    """The text that joins the words of a phrase."""
    connector_words: Words = option(None, also=tuple)
    """Words such as `of` that may occur inside a phrase but not at its ends: a file, or english."""

    def __post_init__(self) -> None:
        for name in WORD_LISTS:
            if not isinstance(words := getattr(self, name, None), str | None):
                object.__setattr__(self, name, _word_list(name, words))
        for name in "group_by", "order_by":
            if isinstance(columns := getattr(self, name), Iterable) and not isinstance(
                columns, str
            ):
                object.__setattr__(self, name, tuple(map(str, columns)))
        super().__post_init__()
        names, choice = get_args(TokenizerName), self.tokenizer
        if not (choice in names or callable(choice) or sentencepiece_file(choice)):
            raise WordvaneError(
                f"tokenizer is {choice!r}; it must be {' or '.join(names)}, or a SentencePiece "
                ".model file"
            )
        if self.word_boundaries and choice != "characters":
            raise WordvaneError("word_boundaries is for the tokenizer characters; name that too")
        if self.order_columns and not self.group_columns:
            raise WordvaneError(
                "order_by orders the rows of each group; also give --group-by (group_by= in "
                "Python), with the column of the user, the session or the basket"
            )
        if not self.order_columns:
            self.refuse_given(["date_order"], "is for the dates of order_by, which is not given")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise WordvaneError(
                f"encoding is {self.encoding!r}; give one such as utf-8, gb18030, utf-16 or cp1252"
            ) from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        threshold = self.phrase_threshold
        if self.phrase_score == "npmi" and threshold is not None and not -1 <= threshold <= 1:
            raise WordvaneError(
                f"phrase_threshold is {threshold:g}; npmi lies between -1 and 1 "
                "(larger thresholds go with phrase_score mikolov)"
            )

    @property
    def group_columns(self) -> tuple[str, ...]:
        return _column_names(self.group_by)

    @property
    def order_columns(self) -> tuple[str, ...]:
        return _column_names(self.order_by)

    def as_json(self) -> dict[str, Any]:
        """Without paths and word lists, which the user may not want shown."""
        values = super().as_json() | {name: None for name in WORD_LISTS if hasattr(self, name)}
        return values | {"tokenizer": "auto"} if sentencepiece_file(self.tokenizer) else values


@settings_class
class PhraseSettings(ReadingSettings):
    """Reading for `wordvane phrases`, which makes one pass by default."""

    phrases: int = option(1, least=1, most=MAX_PHRASE_PASSES)
    """Passes that join phrases: 1 finds new_york, 2 also new_york_times."""


@settings_class
class TextSettings(ReadingSettings):
    """Reading, and which of the tokens a model learns."""

    min_count: int | None = option(None, least=1)
    """Words seen less often are left out. By default it depends on the size of the corpus."""
    max_vocabulary: int | None = option(None, least=1)
    """Keep at most this many words, the most frequent."""
    keep_words: Words = option(None, also=tuple)
    """Words that stay in the vocabulary however rare they are: a file with one a line."""


def _column_names(columns: Columns) -> tuple[str, ...]:
    return tuple(map(str.strip, columns.split(",")) if isinstance(columns, str) else columns or ())


def sentencepiece_file(tokenizer: object) -> str | None:
    """The file that a choice of tokenizer names, if it names one."""
    if isinstance(tokenizer, os.PathLike):
        return str(os.fspath(tokenizer))
    return tokenizer if isinstance(tokenizer, str) and {*"./\\"} & {*tokenizer} else None


def _word_list(name: str, words: object) -> object:
    """A path as text; words as a tuple, so that an iterator is not exhausted by its first use."""
    if isinstance(words, os.PathLike):
        return os.fspath(words)
    if isinstance(words, io.TextIOBase):
        return tuple(filter(None, (line.removeprefix("\ufeff").strip() for line in words)))
    if not isinstance(words, Iterable):
        raise WordvaneError(f"{name} is {words!r}; give a file or a list of words")
    return tuple(words)
