import dataclasses
import inspect
import os
import pickle
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import wordvane
from wordvane import LanguageModel, Model, Vectors, WordvaneError
from wordvane.settings.explorer import ServerSettings

EXPORTED = {name: getattr(wordvane, name) for name in wordvane.__all__}
PUBLIC = {name: value for name, value in EXPORTED.items() if inspect.isroutine(value)} | {
    f"{owner.__name__}.{name}": method
    for owner in (wordvane.Corpus, LanguageModel, Model, Vectors)
    for name, method in inspect.getmembers(owner, inspect.isroutine)
    if callable(method) and not name.startswith("_")
}
WITH_OPTIONS = [name for name, value in PUBLIC.items() if "Options\n---" in (value.__doc__ or "")]

# Each comment names the error that mypy must find on its line. The other lines must pass.
PROGRAM = """
import wordvane

model = wordvane.train("a.txt", dim=8, window="sentence", checkpoint="run.wv", init="old.wv")
wordvane.train(corpus=[["a"]], tokenizer=str.split, stop_words=["the"], callback=print)
wordvane.train("a.txt", dimm=8)  # call-arg
wordvane.train("a.txt", loss="hs")  # arg-type
wordvane.train("a.txt", 8)  # call-arg
lm = wordvane.train_lm("a.txt", order=3, prune=[0, 0, 1])
wordvane.train_lm("a.txt", order="3")  # arg-type
wordvane.train_lm("a.txt", workers=2)  # call-arg
lm.generate(prompt="the", temperature=0.5).upper()
lm.generate_many(3, top_k=0.5)  # arg-type
wordvane.evaluate(model, "pairs.txt", topn=5)  # call-arg
wordvane.plot(model, output="map.png", kind="map", around="king")
wordvane.prepare("a.txt", min_count=2)  # call-arg
wordvane.mix([lm, "b.wv"], weights=[1, 2])
wordvane.compare(model, "b.wv", retrained="c.wv", k=5)
wordvane.load_vectors("a.bin", limit="9")  # arg-type
wordvane.explore("a.wv", "b.wv", "c.wv", port=0)
model.update("b.txt", epochs=2).added_words
model.save(path="a.txt", format="glove")
model.save("a.txt", format="gloves")  # arg-type

wordvane.load("a.wv").vectors.nearest("king")[0].similarity + 1
wordvane.load("a.bin").nearest("king")
wordvane.load("a.arpa").perplexity("b.txt", column="text")
wordvane.load("a.wv").vectrs  # union-attr
annotated: wordvane.Model = wordvane.load("a.wv")
loaded = wordvane.load("a.wv")
if not isinstance(loaded, wordvane.Model):
    wordvane.train("a.txt", dimm=8)  # call-arg
"""


def test_mypy_finds_exactly_the_mistakes_in_a_users_program(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM, "utf-8")
    # Leaving out other packages, which no option's type comes from, makes this much quicker.
    flags = ["--strict", "--no-site-packages", "--follow-imports=silent"]
    report = subprocess.run(
        [sys.executable, "-m", "mypy", *flags, "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(Path(wordvane.__file__).parents[1])},
        capture_output=True,
        text=True,
    ).stdout
    found = re.findall(r"(?m)^program.py:(\d+): error: .*\[(.+)\]$", report)
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == [(str(at), line.split("# ")[1]) for at, line in lines if "# " in line], report


@pytest.mark.parametrize("name", PUBLIC)
def test_no_public_signature_hides_its_options(name):
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    assert not [each for each in parameters if each.kind is each.VAR_KEYWORD]


@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_help_gives_each_option_its_default_and_a_description(name):
    shown = pydoc.plain(pydoc.render_doc(PUBLIC[name]))
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    options = [each for each in parameters if each.kind is each.KEYWORD_ONLY]
    assert options
    for option in options:
        assert re.search(re.escape(f"    {option.name} = {option.default!r}\n") + " {8}\\S", shown)


def test_help_on_a_method_of_an_object_leaves_out_self():
    save = Vectors(["a"], [[1.0]]).save
    assert list(inspect.signature(save).parameters)[:2] == ["path", "threads"]
    assert "The format to write" in pydoc.render_doc(save)


def test_explore_takes_the_options_of_its_command():
    fields = {field.name: field.default for field in dataclasses.fields(ServerSettings)}
    assert wordvane.explore.__kwdefaults__ == fields


def test_a_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(wordvane.train)) is wordvane.train


def test_arguments_may_be_named_and_options_must_be():
    assert wordvane.prepare(source=[["a", "b"]]).tokens == 2
    with pytest.raises(TypeError, match=r"train\(\) takes its options as keyword"):
        wordvane.train("a.txt", "b.txt")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("vector_size", "dim"),
        ("sg", "architecture"),
        ("hs", "loss"),
        ("alpha", "learning_rate"),
        ("min_alpha", "final_learning_rate"),
        ("sample", "subsample"),
        ("negative", "negatives"),
    ],
)
def test_gensims_names_get_an_error_with_ours(command, theirs, ours):
    with pytest.raises(WordvaneError, match=rf"no option {theirs}; .*gensim's name for {ours}\b"):
        wordvane.train([["a", "b"]], **{theirs: 1})
    status, _, err = command("train", "a.txt", "-o", "a.wv", f"--{theirs}=1")
    assert (status, err.count("\n")) == (2, 1)
    assert f"gensim's name for --{ours.replace('_', '-')}" in err


def test_gensims_keyword_for_the_text_is_explained():
    with pytest.raises(WordvaneError, match="give the text as the first argument"):
        wordvane.train(sentences=[["a", "b"]])


def test_a_counterpart_that_the_function_lacks_is_not_suggested():
    with pytest.raises(WordvaneError, match="no option sg; the options are"):
        wordvane.train_lm([["a", "b"]], sg=1)


def test_every_argument_of_gensims_word2vec_is_ours_or_is_explained():
    gensim = pytest.importorskip("gensim")
    theirs = inspect.signature(gensim.models.Word2Vec).parameters.keys()
    unused_by_word2vec = {"comment", "null_word"}
    for name in theirs - inspect.signature(wordvane.train).parameters.keys() - unused_by_word2vec:
        with pytest.raises(WordvaneError, match="gensim's"):
            wordvane.train([["a", "b"]], **{name: 1})
