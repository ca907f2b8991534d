"""Every route from a line to a trained model's tokens agrees with `Tokenizer.sentences`."""

import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wordvane
from wordvane.cli.lm.token_scores import token_rows
from wordvane.lm.documents import pieces
from wordvane.settings.text import ReadingSettings
from wordvane.text.read import read_corpus
from wordvane.text.tokenize.tokenizer import WHITESPACE

TAGGED = [" ".join(f"w{number}" for number in range(30)), "shares rose N points ."]
ENGLISH = ["the cat sat .", "mr. fox , we do n't know the cat 's name .", "the cat ran 7 ."]
PROSE = ["The cat sat, we know. Don't run!", "Mr. Fox, the cat ran. The cat sat."]
CHINESE = ["改革 开放 很 好 。", "我们 坚持 改革 ２０ 年 。"]
IDS = [[7, 20, 3], [7, 20, -4], [3, 7, 20]]
PHRASES = {"phrases": 1, "phrase_min_count": 1, "phrase_threshold": 0.3}


def at_commas(line):
    return line.split(",")


TRAINING = {
    "tokenised": (ENGLISH, {}),
    "tagged": (TAGGED, {}),
    "prose": (PROSE, {}),
    "sentences": (PROSE, {"split_sentences": True, **PHRASES}),
    "bare sentences": (PROSE, {"split_sentences": True, "keep_punctuation": False}),
    "tokenised hindi": (["है । the cat „ sat “"], {}),
    "tokenised sentences": (ENGLISH, {"split_sentences": True, "stop_words": ["we"]}),
    "segmented": (CHINESE, {}),
    "both": (ENGLISH + CHINESE, {"keep_punctuation": False}),
    "raw chinese": (["我们坚持改革开放。", "改革很好，the cat。"], {}),
    "characters": (PROSE, {"tokenizer": "characters"}),
    "boundaries": (PROSE, {"tokenizer": "characters", "word_boundaries": True}),
    "dictionary": (["我們坚持改革開放。"], {"user_words": ["雪橇", "开放 0", "革开 99", "T好"]}),
    "one script": (CHINESE, {"chinese_script": "traditional", "user_words": ["革开 99"]}),
    "japanese and thai": (["猫が好き。ฉันชอบน้ำ"], {"user_words": ["が好"], "split_sentences": True}),
    "turkish": (["Işık, İzmir'de kırık. Ο δρόμος, है।"], {}),
    "pieces": (PROSE, {"tokenizer": "pieces_file"}),
    "ids": (IDS, {}),
    "ids with phrases": (IDS, {"stop_words": [3], **PHRASES}),
    "function": (["the cat,sat,7", "sat,the cat"], {"tokenizer": at_commas}),
}
PIECES = ["the", "The", "cat", "sat", "N", "don't", "we", "qzx", "7", "20", "3", "-4", "07"]
PIECES += ["改革", "开放", "雪橇", "好", "。", ".", ".", ",", "!", "<unk>"]
PIECES += [
    "開放",
    "が",
    "好き",
    "น้ำ",
    "है",
    "।",
    "I",
    "İ",
    "Σ",
    "ß",
    "７",
    "„",
    "“",
    "T",
    "恤",
    "卡拉",
    "ok",
]
PIECES += [" "] * 12 + ["\t", "\r", "\n", "\u3000", "\xa0", "\ufeff"]
texts = st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=8)
token_lists = st.lists(st.lists(st.sampled_from([*PIECES, 7, 20, 3, ""]), max_size=6), max_size=5)
QUERIES = ["The cat sat. We don't know!", "shares rose N", "我们坚持改革开放。", "7 20 3", "sat,7"]
QUERIES += ["改革開放が好き", "IŞIK, ΔΡΌΜΟΣ"]


def train(request, name, order):
    source, options = TRAINING.get(name, (ENGLISH, {}))
    if name == "pieces":
        options = {"tokenizer": request.getfixturevalue(options["tokenizer"])}
    return wordvane.train_lm(source, order=order, **options)


@pytest.fixture(scope="module", params=[*TRAINING, "whitespace"])
def model(request):
    trained = train(request, request.param, order=3)
    return trained if request.param in TRAINING else trained.with_tokenizer("whitespace")


def totals(model, lines):
    return model.score(lines).log10_probabilities.tolist()


@given(texts)
@settings(max_examples=25)
def test_reading_and_every_way_of_scoring_follow_the_rule(model, lines):
    lines, tokenizer = ["the cat sat", *lines], model.vocabulary.tokenizer
    sentences = [tokenizer.sentences(line, model.words) for line in lines]
    corpus = read_corpus(iter(lines), ReadingSettings(), tokenizer=tokenizer, known=model.words)
    ids_of = model.vocabulary.ids_of
    assert list(map(ids_of, corpus)) == [ids_of(each) for line in sentences for each in line]

    words = [[[model.words[at] for at in ids_of(each)] for each in line] for line in sentences]
    expected = [sum(totals(model, line or [[]])) for line in words]
    assert totals(model, lines) == pytest.approx(expected)
    assert [model.score(line).log10_probability for line in lines] == pytest.approx(expected)
    rows = [row.split("\t") for row in "".join(token_rows(model, lines, True, True, 1)).split("\n")]
    assert sum(float(row[1]) for row in rows if row[0]) == pytest.approx(sum(expected))
    with_words = itertools.compress(expected, sentences)
    assert model.perplexity(iter(lines)).log10_probability == pytest.approx(sum(with_words))
    documents = [line.replace("\n", " ") for line in lines]
    expected = [total if tokens else 0 for total, tokens in zip(expected, sentences, strict=True)]
    scores = model.score_documents(documents)
    assert scores.log10_probabilities == pytest.approx(expected)


@pytest.mark.parametrize("source", [ENGLISH, ["है । the cat „ sat “"]])
def test_many_lines_are_judged_by_their_pieces_as_each_is_alone(source, monkeypatch):
    monkeypatch.setattr(pieces, "WORDS_PER_LINE", 10**6)
    model = wordvane.train_lm(source, order=2)
    words = ["the", "Élan", "cat.", "cat,", "„cat“", "है।", "।", ".", "n't", "don't", "<unk>,"]
    lines = list(map(" ".join, itertools.product([*words, "<unk>", "qzx", "mr."], repeat=3)))
    expected = totals(model, list(map(model.vocabulary.tokens_of, lines)))
    assert model.score_documents(lines).log10_probabilities == pytest.approx(expected)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_files_perplexity_does_not_depend_on_where_its_blocks_end(
    model, end, tmp_path, monkeypatch
):
    lines = [*QUERIES, "the cat sat, " * 30 + "we know .", "the cat sat, " * 30]
    (path := tmp_path / "text.txt").write_bytes(end.join([*lines, "", " ", ""]).encode())
    if end == "\r" and model.vocabulary.tokenizer == WHITESPACE:  # as in KenLM
        lines = [" ".join(lines)]
    expected = pytest.approx(sum(totals(model, lines)))
    assert model.perplexity(path).log10_probability == expected
    monkeypatch.setattr("wordvane.text.sources.lines.BLOCK_BYTES", 64)
    assert model.perplexity(path, threads=3).log10_probability == expected


@given(token_lists)
@settings(max_examples=8)
def test_the_perplexity_of_token_lists_is_the_sum_of_their_scores(model, lists):
    lists = [["the", *tokens] for tokens in [["cat"], *lists]]
    assert model.perplexity(lists).log10_probability == pytest.approx(sum(totals(model, lists)))


def test_scores_survive_saving_and_converting_to_arpa_and_back(model, tmp_path):
    function = model.vocabulary.tokenizer.function
    names = ["a.wv"] if function else ["a.wv", "b.arpa", "c.wv", "d.arpa"]
    copy = model
    for name in names:
        copy.save(tmp_path / name)
        copy = wordvane.load(tmp_path / name, tokenizer=function or "auto")
        assert totals(copy, QUERIES) == totals(model, QUERIES)
        assert totals(copy, IDS) == totals(model, IDS)


@pytest.mark.parametrize("name", ["tokenised", "segmented", "ids"])
@pytest.mark.parametrize("learns_unknown", [True, False])
def test_a_neural_models_validation_loss_is_its_perplexity(name, learns_unknown):
    source, held_out = TRAINING[name][0] * 10, [*ENGLISH * 20, *QUERIES]
    options = {"dim": 4, "epochs": 1, "max_vocabulary": 3 if learns_unknown else None}
    model = wordvane.train_lm(source, method="neural", validation=held_out, **options)
    found = model.perplexity(held_out)
    expected = math.log(found.perplexity if learns_unknown else found.perplexity_without_unknown)
    assert model.history[-1].validation_loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("source", "more", "added"),
    [(ENGLISH, "The yak sat, we know.", ["yak"]), (IDS, "7 20 99", [99])],
)
def test_an_update_reads_text_by_the_rule(source, more, added):
    model = wordvane.train(source * 10, dim=4, epochs=1, min_count=1, subsample=0)
    assert model.update([more] * 5).added_words == added


@pytest.fixture(scope="module")
def small_models(request):
    return [train(request, name, order=2) for name in TRAINING]


def test_a_mix_scores_or_is_refused_whatever_the_order_of_its_models(small_models):
    def outcome(models):
        try:
            return totals(wordvane.mix(models), QUERIES)
        except wordvane.WordvaneError as error:
            return str(error)

    pairs = list(itertools.combinations(small_models, 2))
    outcomes = list(map(outcome, pairs))
    assert outcomes == [pytest.approx(outcome(pair[::-1])) for pair in pairs]
    assert sum(isinstance(each, list) for each in outcomes) > 20


def test_a_saved_mix_keeps_its_tokenizer(tmp_path):
    mixed = wordvane.mix([wordvane.train_lm(ENGLISH), wordvane.train_lm(TAGGED)])
    mixed.save(tmp_path / "mix.wv")
    assert wordvane.load(tmp_path / "mix.wv").score("Shares rose N points.").unknown_words == 0


def test_integer_ids_mix_with_the_same_ids_as_text():
    both = [wordvane.train_lm(IDS), wordvane.train_lm(["7 20 3", "7 20 -4", "3 7 20"])]
    assert totals(wordvane.mix(both), IDS) == pytest.approx(totals(both[0], IDS))


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (["THE CAT SAT"], {}, "in capitals and another in lower case"),
        (["Ann Lee", "Bo Lee"], {}, "makes 'lee' of 'Lee', and so would leave 100% of one model"),
        (["sku-1 sku-2", "sku-3 sku-2"], {}, "makes 'sku - 2' of 'sku-2'"),
        (CHINESE, {}, "the tokenizer words makes '改 革' of '改革'"),
        (PROSE, PHRASES, "different phrases"),
        (PROSE, {"tokenizer": at_commas}, "custom and words"),
    ],
)
def test_models_whose_spellings_cannot_be_reconciled_are_refused(source, options, cause):
    with pytest.raises(wordvane.WordvaneError, match=cause):
        wordvane.mix([wordvane.train_lm(PROSE), wordvane.train_lm(source, **options)])


def test_a_mix_says_if_lower_case_hides_some_of_a_models_words(caplog):
    wordvane.mix([wordvane.train_lm(PROSE), wordvane.train_lm(["we went to london"])])
    assert "unused" not in caplog.text
    wordvane.mix([wordvane.train_lm(PROSE), wordvane.train_lm(["we went to London"])])
    assert "makes 'london' of 'London', and so would leave 25% of one model unused" in caplog.text


def test_whitespace_changes_nothing_and_writes_no_comment(tmp_path):
    model = wordvane.train_lm(ENGLISH)
    expected = totals(model, [["The", "cat\xa0sat", "sat."]])
    assert model.score("The cat\xa0sat sat.", tokenizer="whitespace").unknown_words == 3
    assert model.perplexity(["The cat\xa0sat sat."], tokenizer="whitespace").unknown_words == 3
    model.save(tmp_path / "ours.arpa")
    loaded = wordvane.load(tmp_path / "ours.arpa", tokenizer="whitespace")
    assert totals(loaded, ["The cat\xa0sat sat."]) == expected
    model.save(tmp_path / "plain.arpa", tokenizer="whitespace")
    assert (tmp_path / "plain.arpa").read_bytes().startswith(b"\\data\\\n")


def test_a_space_that_the_model_has_is_a_token(tmp_path):
    wordvane.train_lm(["a b"]).save(path := tmp_path / "model.arpa")
    path.write_bytes(path.read_bytes().replace(b"\tb", b"\t\xc2\x85").replace(b" b", b" \xc2\x85"))
    model, lists = wordvane.load(path), [["a", "\x85", "\xa0"]]
    assert model.score(lists)[0].tokens == model.perplexity(lists).tokens == 3


def test_a_word_model_gets_its_function_back_when_it_is_loaded(tmp_path):
    lines = ["the cat,sat,down", "down,the cat,ran"] * 20
    wordvane.train(lines, tokenizer=at_commas, dim=4, epochs=1).save(tmp_path / "model.wv")
    model = wordvane.load(tmp_path / "model.wv", tokenizer=at_commas)
    assert model.vectors.sentence_vectors(["the cat,sat"]).known.tolist() == [2]
    assert model.predict("the cat,sat") == model.predict_center(["the cat", "sat"])
