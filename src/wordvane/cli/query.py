"""`wordvane nearest`, `analogy` and `predict`."""

import logging
from typing import Annotated, Literal

from cyclopts import Parameter

from wordvane.cli.output import Json, print_results
from wordvane.errors import WordvaneError
from wordvane.settings.vectors import LoadSettings, Method

VectorFile = Annotated[str, Parameter(help="A model, or any vector file or URL.")]
Loading = Annotated[LoadSettings | None, Parameter(name="*", group="Reading the file")]
Count = Annotated[int, Parameter(name=("-k", "--k"), help="How many words to list.")]
Top = Annotated[int | None, Parameter(help="Search only this many of the most frequent words.")]
AnalogyMethod = Annotated[Method, Parameter(help="How the words are combined: 3CosAdd or 3CosMul.")]

log = logging.getLogger(__name__)


def nearest(
    model: VectorFile,
    positive: list[str],
    /,
    *,
    negative: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    among: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    k: Count = 10,
    top: Top = None,
    method: AnalogyMethod = "additive",
    loading: Loading = None,
    as_json: Json = False,
) -> None:
    """List the words closest to a word.

    Parameters
    ----------
    positive
        A word, or several to add up.
    negative
        Words to subtract.
    among
        Search only these words.
    """
    from wordvane.vectors.loading import load_vectors

    vectors = load_vectors(model, **(loading or LoadSettings()).as_options())
    neighbors = vectors.nearest(
        map(vectors.key_for, positive),
        k,
        negative=map(vectors.key_for, negative or ()),
        among=map(vectors.key_for, among) if among else None,
        top=top,
        method=method,
    )
    for word in filter(vectors.is_composed, [*positive, *(negative or ())]):
        log.info(f"{word!r} is not in the vocabulary; its vector is composed from its subwords.")
    print_results(neighbors, as_json=as_json)


def analogy(
    model: VectorFile,
    a: str,
    b: str,
    c: str,
    /,
    *,
    k: Count = 10,
    top: Top = None,
    method: AnalogyMethod = "additive",
    loading: Loading = None,
    as_json: Json = False,
) -> None:
    """A is to B as C is to what?

    Parameters
    ----------
    a
        For example man.
    b
        For example king.
    c
        For example woman.
    """
    nearest(
        model, [b, c], negative=[a], k=k, top=top, method=method, loading=loading, as_json=as_json
    )


def predict(
    model: str,
    words: list[str],
    /,
    *,
    k: Count = 10,
    by: Literal["probability", "association"] = "probability",
    all_words: Annotated[bool, Parameter(name="--all", negative=())] = False,
    as_json: Json = False,
) -> None:
    """Predict a word from its context, or the context of a word.

    Parameters
    ----------
    model
        A .wv file made by `wordvane train`.
    words
        One word, for its context; or the words around a gap, which _ may mark.
    by
        Rank by probability, where function words lead, or by association, for related words.
    all_words
        List the whole distribution.
    """
    import wordvane

    loaded = wordvane.load(model)
    if not isinstance(loaded, wordvane.Model):
        raise WordvaneError(
            f"{model} has no network that predicts contexts; that takes a .wv file from "
            "`wordvane train` (for a language model, use `wordvane lm next`)"
        )
    print_results(loaded.predict(words, None if all_words else k, by=by), as_json=as_json)
