"""`wordvane predict`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from wordvane.cli.output import Json, print_results
from wordvane.cli.query import Count
from wordvane.errors import WordvaneError


def predict(
    model: str,
    words: list[str],
    /,
    *,
    k: Count = 10,
    by: Literal["probability", "association"] = "probability",
    whole: Annotated[bool, Parameter(name="--all", negative=())] = False,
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
        By probability, function words lead; association brings up related words.
    whole
        List the whole distribution.
    """
    import wordvane

    loaded = wordvane.load(model)
    if not isinstance(loaded, wordvane.Model):
        raise WordvaneError(
            f"{model} has no network that predicts contexts; that takes a .wv file from "
            "`wordvane train` (language models answer to `wordvane lm next`)"
        )
    print_results(loaded.predict(words, None if whole else k, by=by), as_json=as_json)
