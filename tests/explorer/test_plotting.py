import itertools
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordvane
from wordvane import Vectors, WordvaneError
from wordvane.explorer.figures import label_offsets
from wordvane.explorer.plotting import plot

font_manager = pytest.importorskip("matplotlib.font_manager")
pytest.importorskip("sklearn")


def labels(figure):
    return [text.get_text() for text in figure.axes[0].texts]


@given(st.integers(0, 1000), st.integers(1, 60))
def test_labels_touch_neither_each_other_nor_the_edge(seed, count):
    random, page = np.random.default_rng(seed), np.array([300, 200])
    dots, sizes = random.uniform(70, 130, (count, 2)), random.uniform(5, 60, (count, 2))
    offsets = label_offsets(dots, sizes, page, 2)
    assert np.isfinite(offsets[0]).all()
    placed = [row for row in zip(dots + offsets, sizes, strict=True) if np.isfinite(row[0]).all()]
    for centre, size in placed:
        assert (size / 2 <= centre).all()
        assert (centre + size / 2 <= page).all()
    for (one, size), (other, other_size) in itertools.combinations(placed, 2):
        assert (np.abs(one - other) >= (size + other_size) / 2).any()


def test_labels_as_drawn_do_not_overlap(files, tmp_path):
    figure = plot(files["english.wv"], tmp_path / "map.PNG", around="cat")
    assert (tmp_path / "map.PNG").read_bytes().startswith(b"\x89PNG")
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert labels(figure)[0] == "cat"
    assert len(boxes) > 15
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_markup_and_dollars_stay_text_in_svg(files, tmp_path, markup):
    words = [markup, "$a$ & $\\b$", "</svg>", "nul\0"]
    plot(files["odd.wv"], tmp_path / "map.svg", words=words)
    elements = list(ElementTree.parse(tmp_path / "map.svg").iter())
    assert {each.text for each in elements if each.tag.endswith("}text")} == {
        *words[:3],
        "nul\\x00",
    }


def test_chinese_is_drawn_with_an_installed_font(files, tmp_path, require):
    from matplotlib.ft2font import FT2Font

    fonts = (path for path in font_manager.findSystemFonts() if "emoji" not in path.lower())
    require(any(FT2Font(path).get_char_index(ord("京")) for path in fonts), "a Chinese font")
    with warnings.catch_warnings(action="error", category=UserWarning):  # of a missing glyph
        figure = plot(files["中文.wv"], tmp_path / "map.png", around="北京")
    assert labels(figure)[0] == "北京"


def test_without_a_chinese_font_the_message_names_one(files, tmp_path, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.raises(WordvaneError, match="fonts-noto-cjk"):
        plot(files["中文.wv"], tmp_path / "map.png")
    assert not list(tmp_path.iterdir())


def test_one_stray_character_costs_only_its_label(monkeypatch, caplog):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    figure = plot(Vectors(["京", *range(24)], np.random.default_rng(0).normal(size=(25, 4))))
    assert labels(figure)[0] == "0"
    assert "京" in caplog.text


def test_the_loss_curve_shows_training_and_validation(files):
    model = wordvane.load(files["english.wv"])
    figure = plot(model, kind="loss")
    training, validation = (list(line.get_ydata()) for line in figure.axes[0].lines)
    assert training == [epoch.loss for epoch in model.history]
    assert validation == [epoch.validation_loss for epoch in model.history]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_neural_language_model_has_a_loss_curve_too(files):
    model = wordvane.load(files["neural.wv"])
    training = plot(model, kind="loss").axes[0].lines[0]
    assert list(training.get_ydata()) == [epoch.loss for epoch in model.history]


@pytest.mark.parametrize(
    ("name", "output", "options", "message"),
    [
        ("again.vec", "a.png", {"kind": "loss"}, "holds no losses"),
        ("english.arpa", "a.png", {}, "no word vectors"),
        ("english.wv", "a.wv", {}, ".png or .svg"),
        ("english.wv", "nowhere/a.png", {}, "folder does not exist"),
        ("english.wv", "a.png", {"around": "catt"}, "near keys"),
        ("english.wv", "a.png", {"kind": "loss", "size": 5}, "options of a map"),
    ],
)
def test_a_mistake_gets_its_reason_and_writes_nothing(
    files, tmp_path, name, output, options, message
):
    with pytest.raises(WordvaneError, match=message):
        plot(files[name], tmp_path / output, **options)
    assert not list(tmp_path.iterdir())
