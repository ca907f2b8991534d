"""`wordvane predict`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from wordvane.cli.output import Json, print_results
from wordvane.cli.query import Count
from wordvane.errors import WordvaneError

GAP = "_"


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
    vectors, count = loaded.vectors, None if whole else k

    def keys(text: str) -> list[str | int]:
        is_key = vectors.key_for(text) in vectors
        tokens = [text] if is_key else loaded.state.tokenizer.tokenize(text)
        return [vectors.key_for(str(token)) for token in tokens]

    typed = [part for word in words for part in ([word] if word in vectors else word.split())]
    if typed.count(GAP) > 1:
        raise WordvaneError(f"the context has {typed.count(GAP)} gaps; mark only one with {GAP}")
    gap = typed.index(GAP) if GAP in typed else len(typed)
    before, after = (
        [key for text in side for key in keys(text)] for side in (typed[:gap], typed[gap + 1 :])
    )
    if GAP not in typed and len(before) == 1:
        answers = loaded.predict_context(before[0], count, by=by)
    else:
        position = len(before) if GAP in typed else None
        answers = loaded.predict_center(before + after, count, by=by, position=position)
    print_results(answers, as_json=as_json)
