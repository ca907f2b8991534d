import pickle
import random

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from wordvane import Vectors
from wordvane.compat.sklearn import SentenceVectorizer

TOPICS = [["cat", "dog", "fox", "horse", "mouse"], ["bread", "cake", "soup", "rice", "tea"]]
LABELS = [0, 1] * 100
TEXTS = [" ".join(random.Random(at).choices(TOPICS[at % 2], k=8)) for at in range(200)]
GIVEN = Vectors(["cat", "dog", "tea"], [[3, 0], [3, 8], [0, 1]])


@pytest.fixture(params=["trains", "given"])
def vectorizer(request):
    return SentenceVectorizer(GIVEN) if request.param == "given" else SentenceVectorizer(dim=2)


# The others feed it arrays of numbers, and scikit-learn skips them for its own vectorizers too.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_transformers_unfitted",
    ],
)
def test_it_passes_the_estimator_checks_that_need_no_numbers(check):
    if not hasattr(estimator_checks, check):
        pytest.skip("needs a newer scikit-learn")
    getattr(estimator_checks, check)("SentenceVectorizer", SentenceVectorizer(dim=2))


def test_it_keeps_on_texts_what_the_other_checks_ask_on_numbers(vectorizer):
    with pytest.raises(NotFittedError):
        vectorizer.transform(TEXTS)
    before = vectorizer.get_params()
    assert vectorizer.fit(TEXTS, LABELS) is vectorizer
    assert vectorizer.get_params() == before
    state, matrix = vars(vectorizer).copy(), vectorizer.transform(TEXTS)
    assert (matrix.shape, matrix.dtype, vars(vectorizer)) == ((200, 2), np.float32, state)
    assert np.array_equal(clone(vectorizer).fit_transform(iter(TEXTS)), matrix)
    assert np.array_equal(vectorizer.fit(np.array(TEXTS)[:, None]).transform(TEXTS), matrix)
    assert np.array_equal(pickle.loads(pickle.dumps(vectorizer)).transform(TEXTS), matrix)
    assert vectorizer.transform(TEXTS[9:2:-1]) == pytest.approx(matrix[9:2:-1])
    assert list(vectorizer.get_feature_names_out()) == [f"sentencevectorizer{n}" for n in (0, 1)]


def test_given_vectors_or_their_file_give_the_mean(tmp_path):
    GIVEN.save(tmp_path / "a.vec")
    texts = ["Cat, dog!", ["tea"], None, "owl"]
    found = SentenceVectorizer(tmp_path / "a.vec").fit_transform(texts)
    assert found.tolist() == [[3, 4], [0, 1], [0, 0], [0, 0]]
    assert SentenceVectorizer(GIVEN, normalize=True).fit_transform(texts)[0] == pytest.approx(
        [0.6, 0.8]
    )


def test_a_grid_search_over_a_table_learns_two_topics():
    frame = pytest.importorskip("pandas").DataFrame({"text": TEXTS, "other": 1})
    columns = make_column_transformer((SentenceVectorizer(threads=1), ["text"]))
    pipeline = make_pipeline(columns.set_output(transform="pandas"), LogisticRegression(C=100))
    grid = {"columntransformer__sentencevectorizer__dim": [4, 8]}
    assert GridSearchCV(pipeline, grid, cv=2).fit(frame, LABELS).best_score_ > 0.95


def test_it_trains_on_token_lists_and_never_takes_a_text_for_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("secret words")
    for texts in ["notes.txt", *TEXTS], [text.split() for text in TEXTS]:
        words = SentenceVectorizer(dim=2, epochs=1, min_count=1).fit(texts).vectors_
        assert ("cat" in words, "secret" in words) == (True, False)


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ({}, "one text", "a list of texts"),
        ({}, np.array([["a", "b"]]), "one column"),
        ({"vectors": GIVEN, "dim": 5}, TEXTS, "dim is for training"),
        ({"vectors": GIVEN, "weighting": "idf"}, TEXTS, "mean or sif"),
        ({"dim": 5, "options": {"dim": 6}}, TEXTS, "both"),
        ({"options": {"negative": 6}}, TEXTS, "negatives"),
    ],
)
def test_a_mistake_is_a_value_error(options, texts, message):
    with pytest.raises(ValueError, match=message):
        SentenceVectorizer(**options).fit(texts)
