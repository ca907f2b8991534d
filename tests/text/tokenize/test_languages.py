import io
import logging
import sys

import numpy as np
import pytest

import wordvane
from wordvane import WordvaneError, prepare
from wordvane.text.read import HEAD_BYTES
from wordvane.text.tokenize import unspaced
from wordvane.text.tokenize.tokenizer import Tokenizer

SIMPLIFIED = "我们先去图书馆，然后一起吃饭。这个问题对于经济发展非常关键。"
TRADITIONAL = "我們先去圖書館，然後一起吃飯。這個問題對於經濟發展非常關鍵。"


def words(lines, **options):
    return " / ".join(map(" ".join, prepare(lines, **options)))


@pytest.mark.parametrize(
    ("lines", "name", "expected"),
    [
        (["लड़का घर जाता है।", "वह यहाँ है।"], "words", "है"),
        (["அவன் வீட்டுக்குப் போகிறான்."], "words", "போகிறான்"),
        (["वह घर जाता है| वह आता है|"], "words", "है"),
        (["لڑکا گھر جاتا ہے۔"], "words", "ہے"),
        (["Նա տուն է գնում։"], "words", "գնում"),
        (["ሰው፡ሁሉ፡እኩል፡ነው።"], "words", "ሁሉ"),
        (["그는 집에 간다. 좋다ㅋㅋ!"], "words", "좋다ㅋㅋ"),
        (["猫が好き。", "駅はどこですか。"], "icu", "好き"),
        (["猫が好き 犬も好き", "ｺｰﾋｰを飲む 水を飲む"], "icu", "コーヒー"),
        (["ฉันชอบดื่มน้ำเย็นมากที่สุด"], "icu", "น้ำ"),
        (["មនុស្សទាំងអស់កើតមកមានសេរីភាព"], "icu", "សេរីភាព"),
        (["ມະນຸດເກີດມາມີສິດເສລີພາບ"], "icu", "ມະນຸດ"),
        (["လူတိုင်းသည် တူညီလွတ်လပ်သော ဂုဏ်သိက္ခာဖြင့်။"], "icu", "တူညီ"),
        (["你在干什么 快点过来", "我不知道 他没告诉我"], "chinese", "知道"),
        (["自然语言处理", "机器学习方法"], "chinese", "处理"),
        (["猫 が 好き 。", "駅 は どこ です か 。"], "whitespace", "。"),
        (["ฉัน ชอบ ดื่ม น้ำเย็น มาก"], "whitespace", "น้ำเย็น"),
        (["वह यहाँ है , और वह जाता है ।"], "whitespace", "।"),
    ],
)
def test_auto_finds_the_words_of_any_script(lines, name, expected, caplog):
    corpus = prepare(lines * 3)
    assert (corpus.tokenizer.name, expected in corpus.types) == (name, True)
    assert not caplog.records


@pytest.mark.parametrize(
    ("language", "word"),
    [
        ("bengali", "রয়েছে"),
        ("chinese_traditional", "權利"),
        ("german", "maßnahmen"),
        ("greek", "άνθρωπος"),
        ("hindi", "अधिकार"),
        ("japanese", "権利"),
        ("thai", "ดำรง"),
        ("turkish", "hakkı"),
        ("urdu", "ہے"),
    ],
)
def test_real_text_gives_words_without_punctuation(shared_data, language, word, caplog):
    types = prepare(shared_data / f"languages/udhr_{language}.txt").types
    assert word in types
    assert max(map(len, types)) < 25
    assert not [each for each in types if each[-1] in ",.;।۔،。，、"]
    assert not caplog.records


@pytest.mark.parametrize("place", [0, 1234, 20_000])
def test_a_little_raw_chinese_is_found_wherever_it_stands(place):
    lines = ["plain words that came tokenised ."] * 20_000
    lines[place:place] = [SIMPLIFIED] * 200
    assert "图书馆" in prepare(lines).types


def test_a_long_start_of_raw_chinese_is_read_as_a_short_one_is():
    lines = [SIMPLIFIED, f"{TRADITIONAL} Café"]
    long = prepare(lines * (HEAD_BYTES // 200))
    assert list(long)[-2:] == list(prepare(lines))


def test_giant_rare_tokens_are_never_silent(caplog):
    prepare([f"{number}{SIMPLIFIED}" for number in range(9)], tokenizer="whitespace")
    assert "100% of the text is in very long, rare tokens" in caplog.text


def test_a_missing_segmenter_gives_the_command_that_installs_it(monkeypatch):
    unspaced._icu.cache_clear()
    monkeypatch.setitem(sys.modules, "icu4py.breakers", None)
    with pytest.raises(WordvaneError, match=r"\[icu\] extra, run: .*install.*icu4py"):
        prepare(["猫が好き。"])


@pytest.mark.parametrize(
    ("text", "expected", "in_version_1"),
    [
        ("Maße, Masse", "maße masse", "masse masse"),
        ("ΔΡΌΜΟΣ, δρόμος", "δρόμος δρόμος", "δρόμοσ δρόμοσ"),
        ("İzmir, I\u0307ZMIR", "izmir izmir", "i\u0307zmir i\u0307zmir"),
        ("Irmak, ışık, IŞIK", "ırmak ışık ışık", "irmak ışık işik"),
        (
            'צה"ל ג׳ורג׳ col·legi അവന്\u200d',
            'צה"ל ג׳ורג׳ col·legi അവന്\u200d',
            "צה ל ג ורג col legi അവന്",
        ),
        ("10 m², nº ２０ ﬁn ﻻ", "10 m² nº 20 fin لا", "10 m2 no 20 fin لا"),
    ],
)
def test_keys_are_spelt_as_the_language_spells_them(text, expected, in_version_1):
    corpus = prepare([text], tokenizer="words")
    assert list(corpus) == [corpus.tokenizer.tokenize(text)] == [expected.split()]
    stored = Tokenizer("words", keep_case=False, keep_punctuation=False)
    assert stored.tokenize(text) == in_version_1.split()


def test_a_version_1_model_segments_chinese_as_it_was_trained():
    stored = Tokenizer("chinese", keep_case=False).with_terms({"品质": 5})
    assert stored.tokenize("产品质量，然後一起") == ["产", "品质", "量", "，", "然", "後", "一起"]


def test_sentences_end_at_any_scripts_full_stop():
    assert words(["وہ آیا۔ وہ گیا۔"], split_sentences=True) == "وہ آیا / وہ گیا"


@pytest.mark.parametrize("keys", [["Regierung", "die", "tagt"], ["regierung", "die", "tagt"]])
def test_training_from_vectors_changes_their_own_rows_in_any_case(keys):
    start = wordvane.Vectors(keys, np.eye(3, dtype=np.float32))
    tuned = wordvane.train(["Heute, wie immer, tagt die Regierung."] * 30, init=start).vectors
    assert {"Regierung", "regierung"} & set(tuned.words) == {keys[0]}
    assert tuned[keys[0]].tolist() != [1, 0, 0]


def test_traditional_chinese_is_split_as_simplified_is_and_keeps_its_characters():
    simplified, traditional = prepare([SIMPLIFIED, TRADITIONAL], keep_punctuation=True)
    assert list(map(len, traditional)) == list(map(len, simplified))
    assert "".join(traditional) == TRADITIONAL


@pytest.mark.parametrize("script", ["simplified", "traditional"])
@pytest.mark.parametrize("segmented", [False, True])
def test_one_script_can_be_folded_into_the_other(script, segmented):
    lines = [SIMPLIFIED, TRADITIONAL]
    lines = list(map(" ".join, prepare(lines))) if segmented else lines
    corpus = prepare(lines, chinese_script=script)
    expected = next(iter(prepare([SIMPLIFIED if script == "simplified" else TRADITIONAL])))
    assert list(corpus) == [expected, expected]
    assert {corpus.tokenizer.normalize(word) for word in ("图书馆", "圖書館")} == {expected[3]}


# As jieba 0.42.1 splits them, given the same dictionary.
@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["品质", "和服"], "产品质量和服务都很好", "产品质量 和 服务 都 很 好"),
        (["和服 900000000"], "产品质量和服务都很好", "产品质量 和服 务 都 很 好"),
        (["土豆 1777511"], "土豆丝很好吃", "土豆 丝 很 好吃"),
        (["土豆\t1777511"], "土豆丝很好吃", "土豆丝 很 好吃"),
        (["雪容融"], "我喜欢雪容融", "我 喜欢 雪容融"),
        (["中国 0"], "我爱中国", "我 爱 中 国"),
    ],
)
def test_jieba_weighs_the_users_terms(terms, text, expected):
    assert words([text], tokenizer="chinese", user_words=terms) == expected
    assert words(["我爱中国"]) == "我 爱 中国"


@pytest.mark.parametrize("terms", [None, ["C++"]])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我买了T恤和t恤衫", "我 买 了 t恤 和 t恤衫"),
        ("Ａ股市场，A股上涨", "a股 市场 a股 上涨"),
        ("去4S店找阿Q吧", "去 4s店 找 阿q 吧"),
        ("這是X光", "這是 x光"),
        ("新CPU盘点和café股", "新 cpu 盘点 和 café 股"),
    ],
)
def test_jiebas_words_with_latin_letters_stay_whole(text, expected, terms):
    assert words([text], tokenizer="chinese", user_words=terms) == expected
    assert Tokenizer("chinese").tokenize("买T恤") == ["买", "T", "恤"]


def test_saving_changes_no_answer_of_a_model_with_terms_that_it_lacks(tmp_path):
    lines, query = ["We like c, and we like tea."] * 9, "we like C++"
    model = wordvane.train(lines, user_words=["C++"], dim=4, epochs=1, subsample=0)
    model.save(tmp_path / "a.wv")
    saved = wordvane.load(tmp_path / "a.wv")
    means = [each.vectors.sentence_vectors([query]).matrix.tolist() for each in (model, saved)]
    assert means[0] == means[1]
    assert model.predict(query) == saved.predict(query)
    assert model.update([query] * 9).added_words == ["c++"]


def test_terms_hold_in_traditional_chinese_and_in_japanese():
    assert "雲原生" in prepare(["我們採用雲原生架構。"], user_words=["雲原生"]).types
    assert words(["私は鬼滅の刃が好き。"], user_words=["鬼滅の刃"]) == "私 は 鬼滅の刃 が 好き"


def test_a_saved_model_segments_alike_without_the_terms_that_it_never_saw(tmp_path):
    terms = ["雪容融 9", "中国 0", "祕密項目 900000000"]
    lines = ["我爱中国和雪容融。", "产品质量和服务都很好，速度快。"]
    model = wordvane.train(lines * 9, user_words=terms, dim=4, epochs=1, subsample=0)
    model.save(tmp_path / "a.wv")
    saved = wordvane.load(tmp_path / "a.wv").state.tokenizer
    assert {term for term, _ in saved.user_frequencies} == {"", "雪容融", "中国"}
    assert list(map(saved.tokenize, lines)) == list(prepare(lines, user_words=terms))
    assert saved.tokenize(lines[1]) != next(iter(prepare(lines[1:])))


@pytest.mark.parametrize("line", ["丁香\t125472s".encode(), b"new york", b"\xe4\xb8 5"])
def test_a_damaged_line_of_a_dictionary_is_reported_and_left_out(line, tmp_path, caplog):
    good = "\ufeff雪容融 5 nz\r\n\r\n冰墩墩\t7\r\n云原生,3\r\nC++\r\n".encode()
    (tmp_path / "terms").write_bytes(good + line)
    corpus = prepare(["雪容融和冰墩墩。"], user_words=tmp_path / "terms")
    assert corpus.tokenizer.user_words == {"雪容融", "冰墩墩", "云原生", "C++"}
    assert [(each.levelno, "terms, line 6:" in each.message) for each in caplog.records] == [
        (logging.WARNING, True)
    ]


def test_a_word_list_may_be_an_open_text_file():
    terms, stop_words = io.StringIO("曲面屏 2000 n\n\nC++\n"), io.StringIO("\ufeff支持\r\n")
    corpus = prepare(["曲面屏好看，支持C++。"], user_words=terms, stop_words=stop_words)
    assert list(corpus) == [["曲面屏", "好看", "c++"]]


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
@pytest.mark.parametrize("lists_are_utf8", [False, True])
def test_word_lists_are_in_the_corpus_encoding_or_utf8(encoding, lists_are_utf8, tmp_path):
    lists = {"stop_words": "喜欢\n", "user_words": "雪容融 5\n"}
    for name, text in lists.items():
        (tmp_path / name).write_text(text, "utf-8" if lists_are_utf8 else encoding)
    (tmp_path / "text").write_text("我喜欢雪容融。", encoding)
    files = {name: tmp_path / name for name in lists}
    assert words(tmp_path / "text", encoding=encoding, **files) == "我 雪容融"
    for name in () if lists_are_utf8 else lists:
        with pytest.raises(WordvaneError, match="line 1: not UTF-8"):
            prepare(["a b"], **{name: files[name]})


def test_a_character_model_can_keep_word_boundaries():
    options = {"tokenizer": "characters", "word_boundaries": True}
    assert words(["An ox - ok"], **options) == "▁ a n ▁ o x ▁ o k"
    model = wordvane.train_lm(["an ox"] * 9, order=4, **options)
    assert model.vocabulary.text_of(model.vocabulary.tokens_of("An ox")) == "an ox"
    with pytest.raises(WordvaneError, match="for the tokenizer characters"):
        prepare(["an ox"], word_boundaries=True)


def test_a_sentencepiece_model_is_the_tokenizer_and_is_stored(pieces_file, tmp_path):
    import sentencepiece

    lines = ["The cat sat, we know.", "the cats\xa0ran"]
    expected = sentencepiece.SentencePieceProcessor(str(pieces_file)).encode(lines, out_type=str)
    assert list(prepare(lines, tokenizer=str(pieces_file))) == expected
    model = wordvane.train(lines * 9, tokenizer=str(pieces_file), dim=4, epochs=1, subsample=0)
    model.save(tmp_path / "a.wv")
    assert b"secretname" not in (tmp_path / "a.wv").read_bytes()
    loaded = wordvane.load(tmp_path / "a.wv")
    assert list(map(loaded.state.tokenizer.tokenize, lines)) == expected
    assert loaded.vectors["cat"].tolist() == model.vectors["▁cat"].tolist()


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_the_paths_that_a_sentencepiece_model_records_are_not_saved(kind, tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    lines = ["The cat sat, we know.", "the cats ran 7 改革"] * 9
    (tmp_path / "secret.txt").write_bytes("\n".join(lines).encode())
    (tmp_path / "secret.tsv").write_bytes(b"54\t74\n")
    sentencepiece.SentencePieceTrainer.train(
        input=tmp_path / "secret.txt",
        model_prefix=tmp_path / "secret",
        normalization_rule_tsv=tmp_path / "secret.tsv",
        model_type=kind,
        vocab_size=280,
        byte_fallback=True,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    pieces = tmp_path / "secret.model"
    assert b"secret.txt" in pieces.read_bytes()
    wordvane.train_lm(lines, tokenizer=pieces, order=2).save(tmp_path / "a.wv")
    assert b"secret" not in (tmp_path / "a.wv").read_bytes()
    tokenize = wordvane.load(tmp_path / "a.wv").vocabulary.tokenizer.tokenize
    expected = sentencepiece.SentencePieceProcessor(str(pieces)).encode("The cät", out_type=str)
    assert tokenize("The cät") == expected


def test_a_sentencepiece_model_can_be_named_for_a_model_of_its_pieces(pieces_file):
    model = wordvane.train_lm(list(prepare(["The cat sat."], tokenizer=pieces_file)))
    assert model.score("The cat sat.", tokenizer=pieces_file).unknown_words == 0
    assert model.perplexity(["The cat sat."], tokenizer=pieces_file).unknown_words == 0


@pytest.mark.parametrize("content", [b"", b"<unk>\t0\n"])
def test_another_file_is_not_taken_for_a_sentencepiece_model(content, tmp_path):
    (tmp_path / "a.vocab").write_bytes(content)
    with pytest.raises(WordvaneError, match=r"a\.vocab: not a SentencePiece model"):
        prepare(["a b"], tokenizer=tmp_path / "a.vocab")
