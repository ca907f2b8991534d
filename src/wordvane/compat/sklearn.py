"""A scikit-learn transformer from texts to sentence vectors."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from wordvane.api.training import train
from wordvane.compat.errors import BadValueError, raised_as
from wordvane.evaluation.evaluate import VectorSource, as_vectors
from wordvane.vectors.cosine import unit
from wordvane.vectors.sentences import Weighting

TRAINING = ("dim", "window", "min_count", "epochs", "subwords", "seed", "threads")


class SentenceVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Gives each text, or list of tokens, the mean of its words' vectors.

    Parameters
    ----------
    vectors
        `Vectors`, a model or a file. Without them, `fit` trains vectors on its texts.
    weighting
        `mean` or `sif`, as in `Vectors.sentence_vectors`.
    normalize
        Scale each result to unit length.
    dim, window, min_count, epochs, subwords, seed, threads
        As in `wordvane.train`; None leaves the choice to it.
    options
        Any other options of `wordvane.train`. `deterministic` is on unless they turn it off.

    Attributes
    ----------
    vectors_
        The word vectors in use.
    """

    def __init__(
        self,
        vectors: VectorSource | None = None,
        *,
        weighting: Weighting = "mean",
        normalize: bool = False,
        dim: int | None = None,
        window: int | None = None,
        min_count: int | None = None,
        epochs: int | None = None,
        subwords: bool | None = None,
        seed: int | None = None,
        threads: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.vectors, self.weighting, self.normalize = vectors, weighting, normalize
        self.dim, self.window, self.min_count, self.epochs = dim, window, min_count, epochs
        self.subwords, self.seed, self.threads, self.options = subwords, seed, threads, options

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains on the texts, unless vectors were given."""
        given = {name: value for name in TRAINING if (value := getattr(self, name)) is not None}
        if twice := sorted(given.keys() & (self.options or {}).keys()):
            raise BadValueError(f"{twice[0]} is given both by itself and in options")
        given |= self.options or {}
        if self.vectors is not None and given:
            raise BadValueError(
                f"{next(iter(given))} is for training, and vectors are given; leave one out"
            )
        texts = _texts(X)
        with raised_as(BadValueError):
            if self.vectors is None:
                given.setdefault("deterministic", True)
                # The empty first row stops texts that look like file names from being opened.
                vectors = train([None, *texts], **given).vectors
            else:
                vectors = as_vectors(self.vectors)
            vectors.sentence_vectors([], weighting=self.weighting)  # checks `weighting`
        self.vectors_, self._n_features_out = vectors, vectors.dim
        return self

    def transform(self, X: Any) -> np.ndarray:
        """A float32 row for each text; zeros for one with no known word."""
        check_is_fitted(self)
        with raised_as(BadValueError):
            matrix = self.vectors_.sentence_vectors(_texts(X), weighting=self.weighting).matrix
        return unit(matrix).astype(np.float32) if self.normalize else matrix

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and then `transform`, which read an iterator only once."""
        texts = _texts(X)
        return self.fit(texts).transform(texts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _texts(given: Any) -> list[Any]:
    """A table of one column, as `ColumnTransformer` may pass, stands for that column."""
    shape: tuple[int, ...] = getattr(given, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1:
            raise BadValueError(f"expected one column of texts, found {shape[1]:,} columns")
        given = np.asarray(given, object)[:, 0]
    if hasattr(given, "to_pylist"):
        given = given.to_pylist()
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise BadValueError(f"expected a list of texts, found {type(given).__name__} {given!r:.40}")
    return list(given)
