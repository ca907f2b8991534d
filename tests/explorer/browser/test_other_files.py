"""The page with quantised models and with other tools' files."""

from pathlib import Path

import pytest

import wordvane

KENLM_FILES = Path(__file__).parents[2] / "lm" / "kenlm" / "files"
SENTENCES = [["cat", "saw", "rabbit"], ["dog", "bit", "cat"], ["fox", "saw", "dog"]] * 50


@pytest.fixture(scope="module")
def paths(files, tmp_path_factory):
    gensim, folder = pytest.importorskip("gensim").models, tmp_path_factory.mktemp("others")
    wordvane.train_lm(SENTENCES, order=3, bits=8).save(folder / "counts.wv")
    wordvane.load(files["subwords.wv"]).save(folder / "small.wv", bits=4)
    gensim.Word2Vec(SENTENCES, vector_size=8).save(str(folder / "gensim.model"))
    fasttext = gensim.FastText(SENTENCES, vector_size=8, bucket=500)
    gensim.fasttext.save_facebook_model(fasttext, str(folder / "fasttext.bin"))
    found = [*folder.iterdir(), KENLM_FILES / "trie_3.klm", KENLM_FILES / "trie_unspelt.klm"]
    return {path.name: path for path in found}


@pytest.fixture(scope="module")
def explorer(paths):
    for module in ("starlette", "uvicorn", "sklearn"):
        pytest.importorskip(module)
    with wordvane.explore(*paths.values(), port=0) as running:
        yield running


def check_model_view(page, expect, name):
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("link", name="Model", exact=True).click()
    expect(page.locator("main h1")).to_have_text(name)
    assert not [label for label in page.locator(".columns dt").all_inner_texts() if label.islower()]


@pytest.mark.parametrize(
    ("name", "sentence"),
    [("trie_3.klm", "a b"), ("trie_unspelt.klm", "a b"), ("counts.wv", "cat saw")],
)
def test_a_language_model_scores_and_suggests_if_it_can_spell(visit, expect, paths, name, sentence):
    page = visit(model=name, first=sentence, second=f"{sentence} {sentence} {sentence}")
    score = wordvane.load(paths[name]).score(sentence).log10_probability
    expect(page.locator(".figures dd").first).to_have_text(f"−{-score:.2f}")
    expect(page.locator(".verdict")).to_contain_text("sentence wins")
    expect(page.locator(".bars")).to_have_count(0 if "unspelt" in name else 2)
    check_model_view(page, expect, name)


@pytest.mark.parametrize(
    ("name", "word"), [("small.wv", "rabit"), ("fasttext.bin", "rabit"), ("gensim.model", "rabbit")]
)
def test_vectors_have_neighbours_and_mark_a_composed_word(visit, expect, paths, name, word):
    page, neighbors = visit(model=name, word=word), wordvane.load_vectors(paths[name]).nearest
    expect(page.locator(".bars .word")).to_have_text([each.word for each in neighbors(word, 20)])
    expect(page.locator(".drawing text[data-role=chosen]")).to_have_text(word)
    expect(page.get_by_text("composed from subwords")).to_have_count(int(word == "rabit"))
    check_model_view(page, expect, name)
