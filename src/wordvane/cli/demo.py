"""`wordvane demo`."""

import logging
from collections.abc import Iterable

from wordvane.cli.python_prose import paragraphs

WORDS = ("file", "integer", "socket", "thread", "exception")
BEFORE_GAP, AFTER_GAP = "raise an", "if the"
SENTENCES = (
    "Return the number of items in the list.",
    "Return the list of number in the items.",
    "List the in items of number the return.",
)
SHOWN = 6

log = logging.getLogger(__name__)


def demo() -> None:
    """Train on Python's own documentation and show the result."""
    import wordvane

    log.info("Reading the docstrings, comments and help topics of Python's standard library.")
    text = paragraphs()
    model = wordvane.train(text, tokenizer="words", split_sentences=True)
    language_model = wordvane.train_lm(text, tokenizer="words", split_sentences=True, order=3)

    print("\nNearest words, with their cosines")
    for word in WORDS:
        print(f"  {word:<10} {_listed(model.vectors.nearest(word, SHOWN))}")

    print(f'\nThe likeliest words in "{BEFORE_GAP} _ {AFTER_GAP}", with their probabilities')
    print(f"  {_listed(model.predict_center(f'{BEFORE_GAP} {AFTER_GAP}', SHOWN))}")

    print("\nSentences ranked by a trigram model, with their log10 probabilities")
    for score in language_model.rank(SENTENCES):
        print(f"  {score.log10_probability:6.1f}  {score.sentence}")

    print("\nNow with your own text:")
    print("  wordvane train corpus.txt -o model.wv")
    print("  wordvane nearest model.wv WORD")


def _listed(answers: Iterable[tuple[object, float]]) -> str:
    return ", ".join(f"{word} {value:.2f}" for word, value in answers)
