"""The JSON interface: each function answers the path of its name, and takes its parameters."""

import functools
import inspect
import math
import re
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.explorer.loaded_models import LoadedModel
from wordvane.explorer.projection import word_map
from wordvane.lm.model import LanguageModel
from wordvane.lm.scoring import Score
from wordvane.model import Model, Ranking
from wordvane.settings.explorer import MapSettings
from wordvane.settings.vectors import Method
from wordvane.storage.keys import Key
from wordvane.vectors.query_parsing import context_keys, sentence_keys
from wordvane.vectors.table import Neighbor, Vectors

Answer = dict[str, Any]

# Under skip-gram, each word of a context costs a pass over the vocabulary.
MAX_CONTEXT_WORDS = 40
BRANCH_EXAMPLES = 3
MAX_K = 1000
MAX_TEXT = 1000
MAX_VALUES = 100
WHOLE_NUMBER = re.compile(r"[0-9]{1,12}")


def complete(exhibit: LoadedModel, /, prefix: str = "", k: int = 10) -> Answer:
    vectors = exhibit.vectors
    words = vectors.complete(prefix, k)
    spelt = str(vectors.tokenizer.normalize(prefix)) if vectors.tokenizer else prefix
    if spelt and spelt != prefix:
        words = list(dict.fromkeys(words + vectors.complete(spelt, k)))[:k]
    return {"words": [_entry(vectors, word) for word in words]}


def nearest(
    exhibit: LoadedModel,
    /,
    word: Sequence[str],
    negative: Sequence[str] = (),
    k: int = 10,
    top: int | None = None,
) -> Answer:
    vectors = exhibit.vectors
    positive = list(map(vectors.key_for, word))
    found = vectors.nearest(positive, k, negative=map(vectors.key_for, negative), top=top)
    return _neighbors(vectors, positive, found)


def analogy(
    exhibit: LoadedModel,
    /,
    a: str,
    b: str,
    c: str,
    k: int = 10,
    top: int | None = None,
    method: Method = "additive",
) -> Answer:
    vectors = exhibit.vectors
    first, second, third = query = list(map(vectors.key_for, (a, b, c)))
    found = vectors.analogy(first, second, third, k, top=top, method=method)
    return _neighbors(vectors, query, found)


def map_of_words(
    exhibit: LoadedModel,
    /,
    around: str | None = None,
    word: Sequence[str] = (),
    size: int | None = None,
    clusters: int | None = None,
    projection: Any = None,
) -> Answer:
    settings = MapSettings(
        around=around, words=word or None, size=size, clusters=clusters, projection=projection
    )
    drawn = word_map(exhibit.vectors, settings)
    return {"projection": drawn.projection, "points": [each._asdict() for each in drawn.points]}


def center(
    exhibit: LoadedModel,
    /,
    before: str = "",
    after: str = "",
    k: int = 10,
    by: Ranking = "probability",
) -> Answer:
    model = exhibit.network
    tokenizer, words = model.state.tokenizer, model.vectors.words
    left, right = (context_keys([side], tokenizer, words) for side in (before, after))
    if len(context := left + right) > MAX_CONTEXT_WORDS:
        raise WordvaneError(f"the context has {len(context)} words; give up to {MAX_CONTEXT_WORDS}")
    predictions = model.predict_center(context, k, by=by, position=len(left))
    return {
        "before": left,
        "after": right,
        "unknown": [word for word in context if word not in model.vectors],
        "predictions": [each._asdict() for each in predictions],
    }


def context(exhibit: LoadedModel, /, word: str, k: int = 10, by: Ranking = "probability") -> Answer:
    predictions = exhibit.network.predict_context(exhibit.vectors.key_for(word), k, by=by)
    return {"predictions": [each._asdict() for each in predictions]}


def path(exhibit: LoadedModel, /, word: str, given: str) -> Answer:
    model, key_for = exhibit.network, exhibit.vectors.key_for
    branches = model.huffman_path(key_for(word), key_for(given))
    return {
        "probability": math.prod(branch.probability for branch in branches),
        "branches": [
            branch._asdict() | {"others": _words_under(model, branch.node, 1 - branch.code)}
            for branch in branches
        ],
    }


def score(exhibit: LoadedModel, /, sentence: Sequence[str]) -> Answer:
    model = exhibit.language_model
    scores = model.score([_tokens(model, text) for text in sentence])
    return {"scores": list(map(_explained, sentence, scores))}


def next_words(exhibit: LoadedModel, /, history: str = "", k: int = 10) -> Answer:
    model = exhibit.language_model
    predictions = model.predict_next(_tokens(model, history), k)
    return {"predictions": [each._asdict() for each in predictions]}


QUESTIONS: dict[str, Callable[..., Answer]] = {
    "complete": complete,
    "nearest": nearest,
    "analogy": analogy,
    "map": map_of_words,
    "center": center,
    "context": context,
    "path": path,
    "score": score,
    "next": next_words,
}


def _entry(vectors: Vectors, word: Key) -> Answer:
    """A word as the vocabulary spells it, its place there, and how often it was seen."""
    row = vectors.row(word)
    count = None if vectors.counts is None else vectors.counts.item(row)
    return {"word": vectors.words[row], "rank": row + 1, "count": count}


def _neighbors(vectors: Vectors, query: Iterable[Key], found: list[Neighbor]) -> Answer:
    return {
        "query": [_entry(vectors, word) for word in query],
        "neighbors": [_entry(vectors, word) | {"similarity": cosine} for word, cosine in found],
    }


def _tokens(model: LanguageModel, text: str) -> list[Key]:
    return sentence_keys(text, model.vocabulary.tokenizer, model.words)


def _words_under(model: Model, node: int, code: int) -> list[Key]:
    """The shallowest words below one branch of the Huffman tree, which are its most frequent."""
    tree = model.state.parameters["tree"]
    level, rows = tree[[node], code], list[int]()
    while len(level) and len(rows) < BRANCH_EXAMPLES:
        rows += np.sort(~level[level < 0]).tolist()
        level = tree[level[level >= 0]].ravel()
    return [model.vectors.words[row] for row in rows[:BRANCH_EXAMPLES]]


def _explained(sentence: str, scored: Score) -> Answer:
    tokens = [_without_infinity(token._asdict()) for token in scored.per_token]
    totals = scored._asdict() | {"sentence": sentence, "perplexity": scored.perplexity}
    return _without_infinity(totals) | {"per_token": tokens}


def _without_infinity(values: Answer) -> Answer:
    """An unsmoothed model gives a probability of 0, whose logarithm JSON cannot hold."""
    return {
        name: None if isinstance(value, float) and math.isinf(value) else value
        for name, value in values.items()
    }


def read_arguments(
    question: Callable[..., Any], pairs: Iterable[tuple[str, str]]
) -> dict[str, Any]:
    """The question's signature says which parameters are needed, numbers, or repeatable."""
    parameters, arguments = _parameters(question), dict[str, Any]()
    for name, text in pairs:
        if name not in parameters:
            known = ", ".join(["model", *parameters])
            raise WordvaneError(f"there is no parameter {name!r:.40}; there are {known}")
        if len(text) > MAX_TEXT:
            raise WordvaneError(f"{name} has {len(text):,} characters; give up to {MAX_TEXT:,}")
        kind = parameters[name].annotation
        if typing.get_origin(kind) is Sequence:
            arguments[name] = (*arguments.get(name, ()), text)
            if len(arguments[name]) > MAX_VALUES:
                raise WordvaneError(f"{name} is given more than {MAX_VALUES} times")
        elif name in arguments:
            raise WordvaneError(f"{name} is given twice; give it once")
        else:
            arguments[name] = _number(name, text) if kind in (int, int | None) else text
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise WordvaneError(f"the parameter {name} is missing")
    return arguments


@functools.cache
def _parameters(question: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    parameters = inspect.signature(question).parameters.values()
    return {each.name: each for each in parameters if each.kind is not each.POSITIONAL_ONLY}


def _number(name: str, text: str) -> int:
    if not WHOLE_NUMBER.fullmatch(text) or not int(text):
        raise WordvaneError(f"{name} is {text!r:.40}; it must be a whole number, 1 or more")
    if name == "k" and int(text) > MAX_K:
        raise WordvaneError(f"k is {int(text):,}; it must be at most {MAX_K:,}")
    return int(text)
