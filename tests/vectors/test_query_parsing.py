import pytest

from wordvane.storage.keys import KeyTable
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.vectors.query_parsing import marked_context, sentence_keys

WORDS = KeyTable.from_keys(["the", "cat", ",", "Star Wars", "北京", "访问", "北京_大学", 7, "8", 8])


@pytest.mark.parametrize(
    ("texts", "keys", "position"),
    [
        (["The cat"], ["the", "cat"], None),
        (["the _", "qzx"], ["the", "qzx"], 1),
        (["_ cat, the"], ["cat", ",", "the"], 0),
        (["Star Wars", "_", "7 8 9"], ["Star Wars", 7, "8", "9"], 1),
        (["访问_北京"], ["访问", "北京"], 1),
        (["北京_"], ["北京"], 1),
        (["北京_大学"], ["北京_大学"], None),
        (["new_york"], ["new_york"], None),
    ],
)
def test_typed_text_becomes_keys_around_its_gap(texts, keys, position):
    tokenizer = Tokenizer(keep_case=False, parts_punctuation=True)
    assert marked_context(texts, tokenizer, WORDS) == (keys, position)


def test_spaces_split_only_where_the_users_function_is_lost():
    assert sentence_keys("the cat", Tokenizer("custom"), WORDS) == ["the", "cat"]
    assert sentence_keys(
        "7|a b", Tokenizer("custom", function=lambda text: text.split("|")), WORDS
    ) == [7, "a b"]
