"""The JSON interface. An endpoint is a function, and its signature lists its query parameters."""

import functools
import inspect
import math
import re
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from wordvane.errors import UnknownWordError, WordvaneError
from wordvane.explorer.examples import example_sentences, example_words
from wordvane.explorer.loaded_models import LoadedModel
from wordvane.explorer.projection import word_map
from wordvane.lm.model import LanguageModel
from wordvane.lm.scoring import Score
from wordvane.model import Model, Ranking
from wordvane.settings.explorer import MapSettings
from wordvane.settings.vectors import Method
from wordvane.storage.keys import Key
from wordvane.vectors.lookup import as_list
from wordvane.vectors.query_parsing import context_keys, sentence_keys
from wordvane.vectors.table import Neighbor, Vectors

Json = dict[str, Any]
Endpoint = Callable[..., Json]

MAX_K = 1000
MAX_CHARACTERS = 1000
MAX_REPEATS = 100
# Under skip-gram, each word of a context costs a pass over the vocabulary.
MAX_CONTEXT_WORDS = 40
WORDS_PER_BRANCH = 3
WHOLE_NUMBER = re.compile(r"[0-9]{1,12}")
# The parameters that hold one word each, in the order in which endpoints look them up.
WORD_PARAMETERS = ("given", "around", "word", "negative", "a", "b", "c")


def complete(loaded: LoadedModel, /, prefix: str = "", k: int = 10) -> Json:
    vectors = loaded.vectors
    words = vectors.complete(prefix, k)
    normalized = str(vectors.tokenizer.normalize(prefix)) if vectors.tokenizer else prefix
    if normalized and normalized != prefix:
        words = list(dict.fromkeys(words + vectors.complete(normalized, k)))[:k]
    return {"words": [_entry(vectors, word) for word in words]}


def nearest(
    loaded: LoadedModel,
    /,
    word: Sequence[str],
    negative: Sequence[str] = (),
    k: int = 10,
    top: int | None = None,
) -> Json:
    vectors = loaded.vectors
    positive = list(map(vectors.key_for, word))
    found = vectors.nearest(positive, k, negative=map(vectors.key_for, negative), top=top)
    return _neighbors(vectors, positive, found)


def analogy(
    loaded: LoadedModel,
    /,
    a: str,
    b: str,
    c: str,
    k: int = 10,
    top: int | None = None,
    method: Method = "additive",
) -> Json:
    vectors = loaded.vectors
    first, second, third = query = list(map(vectors.key_for, (a, b, c)))
    found = vectors.analogy(first, second, third, k, top=top, method=method)
    return _neighbors(vectors, query, found)


def map_of_words(
    loaded: LoadedModel,
    /,
    around: str | None = None,
    word: Sequence[str] = (),
    size: int | None = None,
    clusters: int | None = None,
    projection: Any = None,
) -> Json:
    settings = MapSettings(
        around=around, words=word or None, size=size, clusters=clusters, projection=projection
    )
    projected = word_map(loaded.vectors, settings)
    return {
        "projection": projected.projection,
        "points": [each._asdict() for each in projected.points],
    }


def center(
    loaded: LoadedModel,
    /,
    before: str = "",
    after: str = "",
    k: int = 10,
    by: Ranking = "probability",
) -> Json:
    model = loaded.word_model
    tokenizer, words = model.state.query_tokenizer, model.vectors.words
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


def context(loaded: LoadedModel, /, word: str, k: int = 10, by: Ranking = "probability") -> Json:
    predictions = loaded.word_model.predict_context(loaded.vectors.key_for(word), k, by=by)
    return {"predictions": [each._asdict() for each in predictions]}


def path(loaded: LoadedModel, /, word: str, given: str) -> Json:
    model, key_for = loaded.word_model, loaded.vectors.key_for
    branches = model.huffman_path(key_for(word), key_for(given))
    in_corpus = model.context_probabilities(key_for(given))[model.vectors.row(key_for(word))]
    return {
        "corpus_probability": float(in_corpus),
        "probability": math.prod(branch.probability for branch in branches),
        "branches": [
            branch._asdict() | {"others": _words_under(model, branch.node, 1 - branch.code)}
            for branch in branches
        ],
    }


def score(loaded: LoadedModel, /, sentence: Sequence[str]) -> Json:
    model = loaded.language_model
    scores = model.score([_tokens(model, text) for text in sentence])
    return {"scores": list(map(_score_json, sentence, scores))}


def next_words(loaded: LoadedModel, /, history: str = "", k: int = 10) -> Json:
    model = loaded.language_model
    predictions = model.predict_next(_tokens(model, history), k) if model.words.is_spelt else []
    return {"predictions": [each._asdict() for each in predictions]}


def examples(loaded: LoadedModel, /) -> Json:
    if isinstance(loaded.model, LanguageModel):
        return {"sentences": example_sentences(loaded.model)}
    return {"words": list(map(str, example_words(loaded.vectors)))}


ENDPOINTS: dict[str, Endpoint] = {
    "complete": complete,
    "nearest": nearest,
    "analogy": analogy,
    "map": map_of_words,
    "center": center,
    "context": context,
    "path": path,
    "score": score,
    "next": next_words,
    "examples": examples,
}


def parse_arguments(endpoint: Endpoint, pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The signature says which parameters are required, which are numbers, and which repeat."""
    parameters, arguments = _parameters(endpoint), dict[str, Any]()
    for name, text in pairs:
        if name not in parameters:
            known = ", ".join(["model", *parameters])
            raise WordvaneError(f"there is no parameter {name!r:.40}; there are {known}")
        if len(text) > MAX_CHARACTERS:
            raise WordvaneError(
                f"{name} has {len(text):,} characters; give up to {MAX_CHARACTERS:,}"
            )
        kind = parameters[name].annotation
        if typing.get_origin(kind) is Sequence:
            arguments[name] = (*arguments.get(name, ()), text)
            if len(arguments[name]) > MAX_REPEATS:
                raise WordvaneError(f"{name} is given more than {MAX_REPEATS} times")
        elif name in arguments:
            raise WordvaneError(f"{name} is given twice; give it once")
        else:
            arguments[name] = _number(name, text) if kind in (int, int | None) else text
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise WordvaneError(f"the parameter {name} is missing")
    return arguments


def unknown_word(error: UnknownWordError, vectors: Vectors, arguments: Mapping[str, Any]) -> Json:
    """The error's body: the keys that may have been meant, and which parameter they would mend."""

    unknown = [
        (name, word)
        for name in WORD_PARAMETERS
        for word in map(vectors.key_for, map(str, as_list(arguments.get(name, ()))))
        if word not in vectors
    ]
    # A composed word is at fault only where the network is asked, which has no row for it.
    name, _ = min(unknown, key=lambda pair: vectors.is_composed(pair[1]), default=(None, None))
    return {
        "error": error.reason,
        "parameter": name,
        "suggestions": [_entry(vectors, word) for word in error.suggestions],
    }


@functools.cache
def _parameters(endpoint: Endpoint) -> Mapping[str, inspect.Parameter]:
    parameters = inspect.signature(endpoint).parameters.values()
    return {each.name: each for each in parameters if each.kind is not each.POSITIONAL_ONLY}


def _number(name: str, text: str) -> int:
    if not WHOLE_NUMBER.fullmatch(text) or not int(text):
        raise WordvaneError(f"{name} is {text!r:.40}; it must be a whole number, 1 or more")
    if name == "k" and int(text) > MAX_K:
        raise WordvaneError(f"k is {int(text):,}; it must be at most {MAX_K:,}")
    return int(text)


def _entry(vectors: Vectors, word: Key) -> Json:
    """A word as the vocabulary spells it, its rank there, and its count."""
    if vectors.is_composed(word):
        return {"word": word, "rank": None, "count": None, "composed": True}
    row = vectors.row(word)
    count = None if vectors.counts is None else vectors.counts.item(row)
    return {"word": vectors.words[row], "rank": row + 1, "count": count}


def _neighbors(vectors: Vectors, query: Iterable[Key], found: list[Neighbor]) -> Json:
    return {
        "query": [_entry(vectors, word) for word in query],
        "neighbors": [_entry(vectors, word) | {"similarity": cosine} for word, cosine in found],
    }


def _tokens(model: LanguageModel, text: str) -> list[Key]:
    return sentence_keys(text, model.vocabulary.tokenizer, model.words)


def _words_under(model: Model, node: int, code: int) -> list[Key]:
    """The shallowest words below one branch of the Huffman tree, which are its most frequent."""
    tree = model.state.parameters.tree
    assert tree is not None
    level, rows = tree[[node], code], list[int]()
    while len(level) and len(rows) < WORDS_PER_BRANCH:
        rows += np.sort(~level[level < 0]).tolist()
        level = tree[level[level >= 0]].ravel()
    return [model.vectors.words[row] for row in rows[:WORDS_PER_BRANCH]]


def _score_json(sentence: str, scored: Score) -> Json:
    tokens = [_without_infinity(token._asdict()) for token in scored.per_token]
    totals = scored._asdict() | {"sentence": sentence, "perplexity": scored.perplexity}
    return _without_infinity(totals) | {"per_token": tokens}


def _without_infinity(values: Json) -> Json:
    """An unsmoothed model gives a probability of 0, whose logarithm JSON cannot hold."""
    return {
        name: None if isinstance(value, float) and math.isinf(value) else value
        for name, value in values.items()
    }
