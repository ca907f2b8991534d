import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wordvane

TEXT = ["a b", "b c"]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda model: wordvane.train_lm(TEXT, phrase_threshold=0.2), "phrase_threshold"),
        (lambda model: wordvane.train_lm(TEXT, connector_words=["of"]), "connector_words"),
        (lambda model: wordvane.train_lm(TEXT, checkpoint_every=5), "checkpoint_every"),
        (lambda model: wordvane.train_lm(TEXT, encoding="gbk"), "encoding"),
        (lambda model: wordvane.train_lm(wordvane.prepare(TEXT), column="text"), "column"),
        (lambda model: wordvane.mix([model, model], column="text"), "column"),
        (lambda model: wordvane.mix([model, model], weights=[1, 2], encoding="gbk"), "encoding"),
        (lambda model: model.perplexity({"text": TEXT}, encoding="gbk"), "encoding"),
        (lambda model: model.perplexity(wordvane.prepare(TEXT), tokenizer="words"), "tokenizer"),
        (lambda model: model.generate(threads=2), "threads"),
    ],
)
def test_an_option_that_would_change_nothing_is_refused(model, call, name):
    with pytest.raises(wordvane.WordvaneError, match=f"^(there is no option )?{name}"):
        call(model)


def test_an_encoding_is_refused_for_parquet(model, tmp_path):
    pq.write_table(pa.table({"text": TEXT}), tmp_path / "held_out.parquet")
    with pytest.raises(wordvane.WordvaneError, match=r"(^|: )encoding"):
        model.perplexity(tmp_path / "held_out.parquet", encoding="gbk")


def test_a_prepared_corpus_is_measured_like_its_text(model):
    assert model.perplexity(wordvane.prepare(TEXT)) == model.perplexity(TEXT)
