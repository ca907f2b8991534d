"""`wordvane demo`, which trains on the docstrings, comments and help of Python's own library."""

import logging
import re
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

WORDS = ("file", "integer", "socket", "thread", "exception")
BEFORE_GAP, AFTER_GAP = "raise an", "if the"
SENTENCES = (
    "Return the number of items in the list.",
    "Return the list of number in the items.",
    "List the in items of number the return.",
)
WORDS_SHOWN = 6

# Tests, generated tables and third-party packages, which differ between installations.
SKIPPED_FOLDERS = {"encodings", "idle_test", "pydoc_data", "site-packages", "test", "tests"}
DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
COMMENT = re.compile(r"(?m)(?:^[ \t]*#.*\n)+")
PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
PLAIN_WORD = re.compile(r"""(?<!\S)["'(*]*[A-Za-z][a-z'-]*["')*.,:;]*(?!\S)""")
MIN_PLAIN_WORDS = 4
MIN_PLAIN_SHARE = 0.7  # below this, a paragraph is code or a table

log = logging.getLogger(__name__)


def demo() -> None:
    """Train on Python's own documentation and show the result."""
    import wordvane

    log.info("Reading the docstrings, comments and help topics of Python's standard library.")
    text = _paragraphs()
    model = wordvane.train(text, tokenizer="words", split_sentences=True)
    language_model = wordvane.train_lm(text, tokenizer="words", split_sentences=True, order=3)

    print("\nNearest words, with their cosines")
    for word in WORDS:
        print(f"  {word:<10} {_listed(model.vectors.nearest(word, WORDS_SHOWN))}")

    print(f'\nThe likeliest words in "{BEFORE_GAP} _ {AFTER_GAP}", with their probabilities')
    print(f"  {_listed(model.predict_center(f'{BEFORE_GAP} {AFTER_GAP}', WORDS_SHOWN))}")

    print("\nSentences ranked by a trigram model, with their log10 probabilities")
    for score in language_model.rank(SENTENCES):
        print(f"  {score.log10_probability:6.1f}  {score.sentence}")

    print("\nNow with your own text:")
    print("  wordvane train corpus.txt -o model.wv")
    print("  wordvane nearest model.wv WORD")


def _listed(results: Iterable[tuple[object, float]]) -> str:
    return ", ".join(f"{word} {value:.2f}" for word, value in results)


def _paragraphs() -> list[str]:
    """The standard library's distinct paragraphs of prose, each on one line."""
    found = (
        " ".join(paragraph.split())
        for passage in _passages()
        for paragraph in PARAGRAPH_BREAK.split(passage)
    )
    return list(filter(_is_prose, dict.fromkeys(found)))


def _passages() -> Iterator[str]:
    from pydoc_data.topics import topics

    yield from topics.values()
    for path in _modules(Path(sysconfig.get_path("stdlib"))):
        source = path.read_text("utf-8", errors="replace")
        yield from DOCSTRING.findall(source)
        yield from (comment.replace("#", " ") for comment in COMMENT.findall(source))


def _modules(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.suffix == ".py":
            yield path
        elif path.is_dir() and path.name not in SKIPPED_FOLDERS:
            yield from _modules(path)


def _is_prose(paragraph: str) -> bool:
    plain = len(PLAIN_WORD.findall(paragraph))
    return plain >= max(MIN_PLAIN_WORDS, MIN_PLAIN_SHARE * (paragraph.count(" ") + 1))
