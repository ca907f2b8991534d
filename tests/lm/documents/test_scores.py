import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordvane
from wordvane.lm.documents import pieces, scores

DOCUMENTS = ["w1 w2\nw3 qzx w1", "", None, "w2\r\n\n \nw1 w1\n", " \n", "W1, w2."]


def summed(model, document):
    """The plain reference: the scores of the lines that have words."""
    lines = [line for line in (document or "").split("\n") if model.vocabulary.tokens_of(line)]
    each = [model.score(line) for line in lines]
    names = "log10_probability", "tokens", "unknown_words"
    return [*(sum(getattr(score, name) for score in each) for name in names), len(lines)]


def rows(found):
    columns = found.log10_probabilities, found.tokens, found.unknown_words, found.sentences
    return np.transpose(columns)


def test_a_document_is_the_sum_of_its_lines_and_an_empty_one_has_no_perplexity(model):
    found = model.score_documents(DOCUMENTS)
    expected = np.array([summed(model, document) for document in DOCUMENTS])
    assert rows(found) == pytest.approx(expected)
    assert found.perplexities[0] == pytest.approx(10 ** (-expected[0, 0] / 7))
    assert np.isnan(found.perplexities).tolist() == [False, True, True, False, True, False]


def test_many_blocks_on_threads_and_a_cache_that_fills_change_nothing(texts, monkeypatch):
    model = wordvane.train_lm([f"{text.title()}, too." for text in texts[:200]], order=2)
    documents = ["\n".join(texts[at : at + 3]) + f"! New{at}." for at in range(0, 900, 3)]
    monkeypatch.setattr(scores, "BLOCK_BYTES", 300)
    monkeypatch.setattr(pieces, "MAX_CACHED_BYTES", 500)
    expected = [summed(model, document) for document in documents]
    assert rows(model.score_documents(documents, threads=6)) == pytest.approx(np.array(expected))


def test_a_word_that_the_tokenizer_would_change_is_not_taken_as_it_is(model):
    cased = wordvane.train_lm(["W1 w2", "w1 w3 w3"], keep_case=True)
    lowering = cased.with_tokenizer(model.vocabulary.tokenizer)
    assert rows(lowering.score_documents(["W1 w2"]))[0] == pytest.approx(summed(lowering, "w1 w2"))


@pytest.mark.parametrize("markers", [{}, {"bos": False}, {"eos": False}])
@pytest.mark.parametrize("mark", ["", ",", " <unk>"])
def test_stop_words_phrases_and_sentences_are_as_for_single_lines(texts, mark, markers):
    options = {"phrases": 2, "phrase_min_count": 1, "phrase_threshold": 0.1, "min_count": 2}
    lines = [f"{text}{mark} of New York{mark} the end" for text in texts[:100]]
    model = wordvane.train_lm(lines, order=2, stop_words=["the"], split_sentences=True, **options)
    assert model.piece_encoder
    lines = [f"{line}. The. Qzx of New York qzx!\r{line}" for line in lines[::3]]
    found = model.score_documents([f"{line}\n\nthe\n{line}" for line in lines], **markers)
    expected = model.score(lines, **markers)
    assert found.log10_probabilities == pytest.approx(2 * expected.log10_probabilities)
    assert (found.unknown_words == 2 * expected.unknown_words).all()
    assert (found.tokens == 2 * expected.tokens).all()


def test_every_kind_of_column_gives_the_same_scores(model):
    pandas = pytest.importorskip("pandas")
    expected, cells = rows(model.score_documents(DOCUMENTS)), pa.array(DOCUMENTS)
    for column in (
        iter(DOCUMENTS),
        np.array(DOCUMENTS, object),
        pa.array(["x", *DOCUMENTS], pa.large_string())[1:],
        pa.chunked_array([cells[:2], cells[2:]]),
        cells.dictionary_encode(),
        *(pandas.Series(DOCUMENTS, dtype=kind) for kind in (None, object, "string", "category")),
        pa.table({"id": range(6), "body": cells}),
        pandas.DataFrame({"id": range(6), "body": DOCUMENTS}),
        {"id": range(6), "body": DOCUMENTS},
    ):
        assert (rows(model.score_documents(column)) == expected).all()
    assert len(model.score_documents([])) == 0


def test_a_list_of_tokens_is_one_sentence(model):
    for column in [["w1", "w2"], None], pa.array([["w1", "w2"], None]):
        found = model.score_documents(column)
        assert found.log10_probabilities == pytest.approx([summed(model, "w1 w2")[0], 0])


def test_half_of_a_character_is_an_unknown_word(model):
    assert model.score_documents(["w1 \ud83d"]).unknown_words.tolist() == [1]


def test_a_fragment_and_another_tokenizer_are_as_for_sentences(model):
    options = {"bos": False, "eos": False, "tokenizer": "whitespace"}
    found = model.score_documents(["W1 w2\n\nw3"], **options)
    expected = model.score(["W1 w2", "w3"], **options)
    assert found.log10_probabilities[0] == pytest.approx(expected.log10_probabilities.sum())
    assert (found.tokens[0], found.sentences[0]) == (3, 2)


def test_against_prefers_what_is_typical_of_the_domain_to_what_is_merely_easy():
    domain = wordvane.train_lm(["take one pill daily", *["thank you"] * 5], order=2)
    general = wordvane.train_lm(["the match ended", *["thank you"] * 5], order=2)
    documents = ["thank you", "take one pill", "the match ended"]
    assert domain.score_documents(documents).best(1 / 3).tolist() == [True, False, False]
    found = domain.score_documents(documents, against=general)
    assert found.best(1 / 3).tolist() == [False, True, False]
    ratio = domain.score(documents[1]).perplexity / general.score(documents[1]).perplexity
    assert found.cross_entropy_differences[1] == pytest.approx(math.log2(ratio))


@given(st.lists(st.sampled_from([1.0, 2.0, 3.0, math.inf, math.nan])), st.integers(1, 100))
def test_the_best_share_is_the_start_of_a_stable_sort(ranks, percent):
    ranks = np.array(ranks)
    filled = np.flatnonzero(~np.isnan(ranks))
    count = -(-percent * len(filled) // 100)
    cutoff = scores.Cutoff(ranks[filled], percent / 100)
    passed = np.concatenate([cutoff.passes(part) for part in np.array_split(ranks, 3)])
    assert np.flatnonzero(passed).tolist() == sorted(sorted(filled, key=ranks.item)[:count])


def test_add_scores_returns_the_kind_of_table_that_it_was_given(model):
    pandas = pytest.importorskip("pandas")
    columns = {"id": [3, 1], "text": ["w1 w2", None]}
    expected = model.score("w1 w2").perplexity
    for table in columns, pa.table(columns), pa.record_batch(columns), pandas.DataFrame(columns):
        scored = model.add_scores(table, column="text", prefix="lm_")
        assert type(scored) is type(table)
        assert np.asarray(scored["lm_perplexity"]) == pytest.approx([expected, np.nan], nan_ok=True)
    assert model.add_scores(pa.table(columns))["perplexity"].null_count == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.score_documents("docs.jsonl"), "give a file to score_file"),
        (lambda model: model.score_documents(["a"], column="text"), "has no columns"),
        (lambda model: model.score_documents([b"a"]), "found bytes"),
        (lambda model: model.score_documents(["a"], keep=0.3), r"best\(share\)"),
        (lambda model: model.score_documents(["a"]).best(30), "share is 30"),
        (lambda model: model.score_documents(["a"]).cross_entropy_differences, "against"),
        (lambda model: model.score_documents(["a"], against=3), "give a language model"),
        (lambda model: model.add_scores({"text": ["a"], "tokens": [1]}), "already has 'tokens'"),
        (lambda model: model.add_scores(["a"]), "cannot take more columns"),
    ],
)
def test_a_mistake_is_named(model, call, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        call(model)
