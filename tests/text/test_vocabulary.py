import dataclasses
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import WordvaneError, prepare
from wordvane.settings.text import TextSettings
from wordvane.storage.container import load_record, save_record
from wordvane.storage.keys import KeyTable
from wordvane.text.vocabulary import Vocabulary, corpus_report, ids_in, select_vocabulary


def select(source, **options):
    return select_vocabulary(prepare(source), TextSettings(**options))


def entries(vocabulary):
    return list(zip(vocabulary.words, vocabulary.counts.tolist(), strict=True))


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(1, 4), st.integers(1, 40))
def test_words_are_the_commonest_with_ties_by_first_appearance(tokens, min_count, cap):
    tokens, counts = tokens + tokens[:1] * 3, Counter(tokens + tokens[:1] * 3)
    corpus = prepare([tokens])
    chosen = select_vocabulary(corpus, TextSettings(min_count=min_count, max_vocabulary=cap))
    assert entries(chosen) == [entry for entry in counts.most_common(cap) if entry[1] >= min_count]
    rows = [chosen.words.find(key) for key in corpus.types]
    assert chosen.ids_of(corpus).tolist() == chosen.ids_of(prepare([tokens])).tolist() == rows
    assert all(chosen.rare_count(key) == counts[key] for key in counts if key not in chosen.words)


def test_a_cap_keeps_exactly_the_top_words():
    sentences = [[f"w{number}"] * number for number in range(1, 501)]
    expected = [(f"w{number}", number) for number in range(500, 400, -1)]
    assert entries(select(sentences, max_vocabulary=100)) == expected


def test_words_to_keep_outrank_min_count_and_fit_within_the_cap():
    options = {"min_count": 2, "keep_words": ["Rare", "absent"]}
    assert entries(select(["a a a b b rare"], max_vocabulary=2, **options)) == [
        ("a", 3),
        ("rare", 1),
    ]
    with pytest.raises(WordvaneError, match="keep_words holds 2"):
        select(["a b"], max_vocabulary=1, keep_words=["a", "b"])


def test_too_high_a_min_count_gives_the_counts_and_one_that_works():
    with pytest.raises(WordvaneError, match=r"6 tokens of 3 words.*3 times; min_count 2 would"):
        select(["a a a b b c"], min_count=5)


def test_a_word_is_added_once_its_remembered_and_new_counts_suffice(tmp_path):
    first = select(["a a a a a"], min_count=5).extended(prepare(["sled sled sled a"]))
    assert (entries(first), first.rare_count("sled")) == ([("a", 6)], 3)
    save_record(tmp_path / "a.wv", first.to_record())
    saved = Vocabulary.from_record(load_record(tmp_path / "a.wv"))
    second = saved.extended(prepare(["sled sled sled", "b " * 9]))
    assert (entries(second), second.rare_count("sled")) == ([("a", 6), ("b", 9), ("sled", 6)], 0)
    assert list(saved.extended(prepare(["b " * 9]), max_vocabulary=1).words) == ["a"]


def test_only_the_commonest_rare_words_are_remembered(monkeypatch):
    monkeypatch.setattr("wordvane.text.privacy.MAX_RARE_WORDS", 1)
    chosen = select(["c b b a a a"], min_count=3)
    assert (chosen.rare_count("b"), chosen.rare_count("c")) == (2, 0)


def test_the_report_says_what_was_read_and_dropped():
    corpus = prepare(["a a a b", "", "a"])
    report = corpus_report(corpus, select_vocabulary(corpus, TextSettings(min_count=2)), 0.5)
    assert str(report) == (
        "2 sentences, 5 tokens (tokenizer: whitespace); 1 empty rows skipped\n"
        "1 words in the vocabulary (min_count 2); 20.0% of tokens dropped as rare; "
        "subsampling keeps 50.0%"
    )
    assert json.loads(json.dumps(dataclasses.asdict(report)))["rare_share"] == 0.2


def test_keys_are_found_in_a_table_that_holds_an_empty_one_and_integers():
    table, keys = KeyTable.from_keys(["b", "", 7, "a"]), KeyTable.from_keys(["a", "7", 7, "c", "b"])
    assert ids_in(table, keys).tolist() == [3, -1, 2, -1, 0]


def test_a_version_1_vocabulary_adds_tied_words_in_the_order_that_its_checkpoints_hold():
    record = select([["old"] * 3], min_count=3).to_record()
    record.parts["rare_words"] = KeyTable.from_keys(["b", "a"]).to_record()
    record.arrays["rare_counts"] = np.array([1, 1])
    vocabulary = Vocabulary.from_record(record)
    extended = vocabulary.extended(prepare([["new"] * 3 + ["a", "b"] * 2]))
    assert entries(extended) == [("old", 3), ("b", 3), ("a", 3), ("new", 3)]
    assert vocabulary.to_record().parts.keys() == {"words"}
