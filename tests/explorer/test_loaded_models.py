import shutil

import pytest

import wordvane
from wordvane import WordvaneError
from wordvane.explorer.loaded_models import load_models


def test_files_of_one_name_are_told_apart(files, tmp_path):
    for year in ("2015", "2025"):
        (tmp_path / year).mkdir()
        shutil.copy(files["odd.wv"], tmp_path / year / "m.wv")
    sources = [tmp_path / year / "m.wv" for year in ("2015", "2025", "2025")]
    assert list(load_models(sources)) == ["2015/m.wv", "2025/m.wv", "2025/m.wv (2)"]


def test_a_corpus_or_nothing_is_refused():
    with pytest.raises(WordvaneError, match="is a Corpus"):
        load_models([wordvane.prepare(["a b"])])
    with pytest.raises(WordvaneError, match="nothing to explore"):
        load_models([])
