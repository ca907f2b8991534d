import pickle
from html.parser import HTMLParser

import pytest

import wordvane
from wordvane.notebook import MAX_ROWS, Ranked


class Shown(HTMLParser):
    """What a notebook would make of a result."""

    def __init__(self, result):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_neighbours_and_vectors_keep_markup_as_text(files, markup):
    vectors = wordvane.load(files["odd.wv"])
    for shown in (Shown(vectors.nearest("cat")), Shown(vectors)):
        assert markup in "".join(shown.texts)
        assert "img" not in shown.tags


def test_scores_show_each_token_as_text(files, markup):
    lm = wordvane.load(files["english.arpa"])
    for result in (
        lm.score([["cat", markup]]),
        lm.score([["cat", markup]])[0],
        lm.rank([[markup]]),
    ):
        shown = Shown(result)
        assert {markup, "</s>"} <= set(shown.texts)
        assert not {"img", "s"} & set(shown.tags)


def test_models_show_their_settings(files):
    assert "hierarchical" in Shown(wordvane.load(files["english.wv"])).texts
    assert "kneser-ney" in Shown(wordvane.load(files["中文-lm.wv"])).texts


@pytest.mark.parametrize("by", ["probability", "association"])
def test_predictions_are_a_table_and_still_a_list(files, by):
    predictions = wordvane.load(files["english.wv"]).predict_context("cat", 3, by=by)
    assert Shown(predictions).texts[:3] == ["word", by, predictions[0].word]
    assert isinstance(predictions, list)
    assert repr(predictions) == repr(list(predictions))
    assert pickle.loads(pickle.dumps(predictions)) == list(predictions)


def test_a_long_list_is_cut_short():
    shown = Shown(Ranked([wordvane.Prediction("a", 0.0)] * (MAX_ROWS + 5)))
    assert shown.texts.count("a") == MAX_ROWS
    assert shown.texts[-1] == "and 5 more"


def test_a_list_of_other_things_falls_back_to_plain_text():
    assert Ranked()._repr_html_() is Ranked(["ab"])._repr_html_() is None
