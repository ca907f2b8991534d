import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import Corpus, WordvaneError, prepare
from wordvane.settings.text import TextSettings
from wordvane.text.read import read_corpus
from wordvane.text.tokenize import segmentation

SEGMENTED = ["小明 喜欢 牛奶 。", "他 打翻 了 桌上 的 杯子 ， 很 难过 。"]
LOWER_CASE = [" ".join(f"w{number}" for number in range(40)) + " the cat N"]


def cut(text, **options):
    return " / ".join(map(" ".join, prepare([text], **options)))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("“Don’t,” said Elizabeth—_very_ well.", {}, "don't said elizabeth very well"),
        ("Cafe\u0301 ＣＡＦÉ, Straße ﬁn", {}, "café café straße fin"),
        (
            "U.S. pays $1,000.50; new_york 👍🏽",
            {"tokenizer": "words"},
            "u.s pays 1,000.50 new_york 👍🏽",
        ),
        ("हिन्दी भाषा, hy\xadphen", {"tokenizer": "words"}, "हिन्दी भाषा hyphen"),
        ("Yes, Jane...", {"keep_case": True, "keep_punctuation": True}, "Yes , Jane ..."),
        ("The cat, THE hen.", {"stop_words": ["The"]}, "cat hen"),
        ("C++, not C, or abc++.", {"user_words": ["C++"]}, "c++ not c or abc"),
        ("a , b .", {"keep_punctuation": False}, "a b"),
        ("我在2008年买了iPhone和café。", {}, "我 在 2008 年 买 了 iphone 和 café"),
        ("你好，世界！", {"keep_punctuation": True}, "你好 ， 世界 ！"),
        ("我喜欢雪容融和T恤。", {"user_words": ["雪容融 5 n", "T恤"]}, "我 喜欢 雪容融 和 t恤"),
        ("长城 Ab，<unk>", {"tokenizer": "characters"}, "长 城 a b <unk>"),
        ("<s> Yes, <unk>. </s>", {"tokenizer": "words"}, "<s> yes <unk> </s>"),
        ("A,b C", {"tokenizer": "whitespace"}, "A,b C"),
        ("a|b c| ", {"tokenizer": lambda text: text.split("|")}, "a b c"),
        (
            "Mr. J. Doe left. “Why?” she asked. It is 3.5 m! Yes.",
            {"split_sentences": True},
            "mr j doe left / why she asked / it is 3.5 m / yes",
        ),
        ("他说：“好。”我们走吧！", {"split_sentences": True}, "他 说 好 / 我们 走 吧"),
        ("it is . so it is .", {"split_sentences": True}, "it is . / so it is ."),
    ],
)
def test_text_is_tokenised_as_the_options_say(text, options, expected):
    assert cut(text, **options) == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["SKU-12 SKU-7 user:5", "Toy_Story_(1995) SKU-12 a.b"],
        ["mr. smith of acme inc. in the u.s. said it was n't N"],
        ["Yes , Mr. Darcy said .", "He did ."],
        ["红色连衣裙 牛仔裤 运动鞋", "牛仔裤 白色衬衫"],
        SEGMENTED,
    ],
)
def test_auto_leaves_tokenised_text_alone(lines):
    corpus = prepare(lines)
    assert (corpus.tokenizer.name, list(corpus)) == ("whitespace", [line.split() for line in lines])


@pytest.mark.parametrize(
    ("name", "expected", "word"),
    [
        ("en_novels.txt.gz", "words", "elizabeth"),
        ("ptb.valid.txt.xz", "whitespace", "N"),
        ("zh_peoples_daily.txt.xz", "whitespace", "１"),
        ("zh_novels.txt.gz", "chinese", "曹操"),
    ],
)
def test_auto_tells_real_corpora_apart(shared_data, name, expected, word):
    corpus = prepare(shared_data / "corpora" / name)
    assert corpus.tokenizer.name == expected
    assert word in corpus.types
    assert "Elizabeth," not in corpus.types


def test_auto_finds_chinese_that_starts_late():
    corpus = prepare(["plain words here"] * 3000 + ["小明打翻了桌上的牛奶。"] * 3000)
    assert list(corpus)[-1] == ["小明", "打翻", "了", "桌上", "的", "牛奶"]


def test_language_models_keep_punctuation_by_default():
    corpus = read_corpus(["Yes, it is."], TextSettings(), for_language_model=True)
    assert list(corpus) == [["yes", ",", "it", "is", "."]]


@pytest.mark.parametrize(
    ("training", "query", "expected"),
    [
        (LOWER_CASE, "The CAT N No", "the cat N no"),
        (["The cat", "a Dog"], "The CAT", "The CAT"),
        (SEGMENTED, "小明打翻了牛奶。", "小明 打翻 了 牛奶 。"),
        (SEGMENTED, "小明 打翻了 牛奶", "小明 打翻了 牛奶"),
        (["小明 喜欢 牛奶"], "小明打翻了牛奶。", "小明 打翻 了 牛奶"),
        (["小 明 喜 欢"], "小明打翻了", "小 明 打 翻 了"),
        (["Yes, it is."], "NO, it’s not", "no it's not"),
    ],
)
def test_queries_and_later_text_are_tokenised_to_match_the_training_text(
    training, query, expected, tmp_path
):
    prepare(training).save(tmp_path / "a.wv")
    tokenizer = Corpus.load(tmp_path / "a.wv").tokenizer
    assert tokenizer.tokenize(query) == expected.split()
    spaced = [line.split() for line in tokenizer.separate(f"{query}\n").split("\n")]
    assert spaced == [expected.split(), []] or tokenizer.style_of(query)
    assert list(read_corpus([query], TextSettings(), tokenizer=tokenizer)) == [expected.split()]


def test_a_word_is_normalised_as_the_vocabulary_spells_it():
    tokenizer = prepare(["New York, yes. And so on."] * 9, phrases=1).tokenizer
    assert list(map(tokenizer.normalize, ["ＹＥＳ", "New York", 7])) == ["yes", "new_york", 7]
    assert prepare(LOWER_CASE, keep_case=True).tokenizer.normalize("The") == "The"


def test_token_lists_are_never_tokenised_again():
    assert list(prepare([["Yes,", "It is."]], tokenizer="words")) == [["Yes,", "It is."]]


pieces = ["a", "B", "É", "\u0301", " ", "\u3000", ".", ",", "'", "’", "_", "1", "，", "小明", "了"]
pieces += ["😀", "\ufe0f", "\u200d", "ß", "<unk>", "C++", "\ufeff", "¨"]
pieces += ["Σ", "İ", "後", "が", "ｶ", "ﾞ", "น้ำ", "\u0e34", ";"]
lines = st.lists(st.sampled_from(pieces), max_size=25).map("".join)


@pytest.mark.parametrize("name", ["whitespace", "words", "chinese", "icu", "characters"])
@given(st.lists(lines, max_size=8), st.booleans(), st.sampled_from([(), ("c++", "明了")]))
def test_a_corpus_is_tokenised_as_each_of_its_lines_would_be(name, texts, punctuation, terms):
    options = {"keep_punctuation": punctuation, "user_words": terms, "stop_words": ["a"]}
    texts = ["Z z", *texts]
    corpus = prepare(texts, tokenizer=name, phrases=1, phrase_min_count=1, **options)
    if corpus.tokenizer.chinese_unit is None:  # else each raw line is segmented, as a query
        assert list(corpus) == list(filter(None, map(corpus.tokenizer.tokenize, texts)))


def test_a_function_is_not_stored_and_its_absence_is_explained(tmp_path):
    corpus = prepare(["a|b"], tokenizer=lambda text: text.split("|"))
    assert corpus.tokenizer.tokenize("c|d") == ["c", "d"]
    corpus.save(tmp_path / "a.wv")
    for later in (
        prepare(tmp_path / "a.wv").tokenizer,
        pickle.loads(pickle.dumps(corpus.tokenizer)),
    ):
        assert list(read_corpus([["c"]], TextSettings(), tokenizer=later)) == [["c"]]
        with pytest.raises(WordvaneError, match="tokenised by a function"):
            later.tokenize("c|d")


def test_word_lists_are_read_from_files_as_people_save_them(tmp_path):
    (tmp_path / "stop").write_bytes("\ufeffThe \r\n\r\nof\r\n".encode())
    assert cut("The end of it.", stop_words=tmp_path / "stop") == "end it"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": "jieba"}, "must be auto or whitespace"),
        ({"tokenizer": str.lower}, "must return tokens"),
        ({"encoding": "utf-99"}, "encoding is 'utf-99'"),
        ({"stop_words": "absent.txt"}, "absent.txt: cannot be read"),
        ({"stop_words": 3}, "a file or a list"),
        ({"user_words": ["new york"]}, "cannot hold a space"),
        ({"phrase_threshold": 10}, "between -1 and 1"),
        ({"min_count": 5}, "when you train"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(WordvaneError, match=message):
        prepare(["a b"], **options)


@pytest.mark.parametrize(
    ("script", "unwanted"),
    [
        ("import wordvane.text.vocabulary as r; r.Corpus", "numba rjieba pyarrow regex"),
        ("import wordvane; wordvane.prepare(['a b'])", "rjieba pyarrow regex smart_open"),
    ],
)
def test_heavy_libraries_are_imported_only_when_needed(script, unwanted):
    check = f"{script}; import sys; print(*set({unwanted.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""


@pytest.mark.parametrize(
    "lines",
    [
        ["The battery lasts all day, too."] * 40 + ["我买了一个 iPhone 手机"],
        ["我们使用 Python 训练一个 CBOW 模型，在 Apple 手机 App 上面运行 10 小时。"],
    ],
)
def test_chinese_mixed_with_english_is_segmented_into_words(lines):
    corpus = prepare(lines)
    assert corpus.tokenizer.name == "chinese"
    assert {"一个", "手机"} <= set(corpus.types)


@pytest.mark.parametrize("line", ["101, 202, 303", "SKU-12,SKU-7,SKU-9", "['red', 'fox']"])
def test_auto_refuses_items_that_are_separated_by_commas(line):
    with pytest.raises(WordvaneError, match="separated by commas"):
        prepare([line] * 3)
    assert prepare([line] * 3, tokenizer="whitespace").sentences == 3


@given(st.text("ablB1é中א \n,;:!?\"”)—-.'_·<>\u0301\u200d"), st.sampled_from(["words", "icu"]))
def test_the_short_cut_for_plain_words_changes_no_token(text, name):
    rule = segmentation.TOKENS[name].replace("MORE", segmentation.MORE_LETTERS)
    without = rule.removeprefix(segmentation.PLAIN_WORD + "|")
    assert without != rule
    assert segmentation.pattern(rule).findall(text) == segmentation.pattern(without).findall(text)
