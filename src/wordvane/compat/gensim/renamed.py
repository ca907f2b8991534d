"""Errors for names that gensim 3 had, with what gensim 4 calls them."""

import difflib
from collections.abc import Iterable, Mapping

from wordvane.compat.errors import BadArgumentError, NoSuchAttributeError

ARGUMENTS = {
    "size": "vector_size",
    "iter": "epochs",
    "sentences": "corpus_iterable",
    "common_terms": "connector_words",
}
ATTRIBUTES = {
    "vocab": "key_to_index, index_to_key and get_vecattr(key, 'count')",
    "index2word": "index_to_key",
    "index2entity": "index_to_key",
    "syn0": "vectors",
    "syn0norm": "get_normed_vectors()",
    "vectors_norm": "get_normed_vectors()",
    "add": "add_vectors",
    "accuracy": "evaluate_word_analogies",
    "iter": "epochs",
}


def refuse_arguments(call: str, unknown: Mapping[str, object], known: Iterable[str] = ()) -> None:
    for name in unknown:
        if name in ARGUMENTS:
            raise BadArgumentError(f"{name} is gensim 3's name; use {ARGUMENTS[name]}")
        near = difflib.get_close_matches(name, list(known), n=1)
        advice = f"; did you mean {near[0]}?" if near else ""
        raise BadArgumentError(f"{call} has no argument {name}{advice}")


def no_attribute(owner: object, name: str) -> NoSuchAttributeError:
    if name in ATTRIBUTES:
        return NoSuchAttributeError(f"{name} is gensim 3's name; use {ATTRIBUTES[name]}")
    return NoSuchAttributeError(f"wordvane's {type(owner).__name__} has no attribute {name!r}")
