import dataclasses

import numpy as np
import pytest

from wordvane import WordvaneError, prepare
from wordvane.storage.container import Record, save_record


def test_a_saved_corpus_is_the_same_source_under_any_name(tmp_path):
    corpus = prepare(["Yes, it is.", "", "No."])
    corpus.save(tmp_path / "corpus")
    saved = prepare([str(tmp_path / "corpus")])
    assert (list(saved), saved.tokenizer, saved.skipped_rows) == (list(corpus), corpus.tokenizer, 1)
    assert prepare(corpus) is corpus


def test_a_corpus_is_written_as_tokens_under_a_text_name(tmp_path):
    prepare(["Yes, it is.", "No."]).save(tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text() == "yes it is\nno\n"
    with pytest.raises(WordvaneError, match="'new york' holds a space"):
        prepare([["new york"]]).save(tmp_path / "a.txt")


def test_blocks_hold_whole_sentences():
    corpus = prepare([["a"] * length for length in (1, 9000, 2, 3)])
    assert [len(block) for block in corpus.blocks(3)] == [9003, 3, 4]


@pytest.mark.parametrize(
    "options", [{"tokenizer": "characters"}, {"keep_case": True}, {"keep_punctuation": True}]
)
def test_options_that_come_too_late_are_refused(options):
    with pytest.raises(WordvaneError, match=f"the corpus was prepared .*{next(iter(options))}"):
        prepare(prepare(["Yes, it is."]), **options)


def test_files_that_are_not_a_sound_corpus_are_refused(tmp_path):
    path = tmp_path / "a.wv"
    dataclasses.replace(prepare(["a b"]), ids=np.array([0, 2, -1], np.int32)).save(path)
    with pytest.raises(WordvaneError, match="ids that stand for no token"):
        prepare(path)
    with pytest.raises(WordvaneError, match="the only source"):
        prepare([path, path])
    save_record(path, Record("vectors"))
    with pytest.raises(WordvaneError, match="a saved vectors"):
        prepare(path)
