import math
from types import SimpleNamespace

import numpy as np
import pytest

from wordvane import Vectors, WordvaneError, evaluate
from wordvane.vectors.cosine import unit

ROYALS = {"man": [1, 0, 0], "king": [1, 0, 1], "woman": [0, 1, 0], "queen": [0, 1, 1]}
PAIRS = "man\tking\t7.5\nman\twoman\t2\nking\tqueen\t5\nman\tzebra\t1\n"


def laid_out(pattern):
    return "".join(pattern.format(*line.split()) + "\n" for line in PAIRS.splitlines())


@pytest.fixture
def score(tmp_path):
    def run(content, rows=ROYALS, **options):
        (tmp_path / "set").write_bytes(content if isinstance(content, bytes) else content.encode())
        return evaluate(Vectors(rows, list(rows.values())), tmp_path / "set", **options)

    return run


def test_analogies_are_scored_by_section_with_coverage(score):
    result = score(
        ": right\nMan King Woman Queen\n: mixed\nman king woman man\nwoman queen man king\n"
        "man king cow bull\n: unknown\na b c d\n"
    )
    assert (result.score, result.covered, result.total, result.coverage) == (2 / 3, 3, 5, 0.6)
    assert result.sections[:2] == (("right", 1, 1, 1), ("mixed", 0.5, 2, 3))
    assert math.isnan(result.sections[2].score)


def test_no_spelling_of_a_given_word_is_an_answer_and_any_of_the_expected_one_is(score):
    rows = ROYALS | {
        "queen": [0, 0, -1],
        "WOMAN": [-0.3, 1, 0.7],
        "Queen": [0, 1, 1],
        "x": [0, 3, 1],
    }
    assert score("man king woman queen", rows).score == 1
    assert score("man king woman queen", rows, case_sensitive=True).score == 0
    assert score("man king woman queen", rows, top=3).covered == 0


@pytest.mark.parametrize(
    "content",
    [
        PAIRS,
        PAIRS.replace("\t", "\t\t").replace("king", "ｋｉｎｇ"),
        "".join("{2} {0} {1}\n".format(*line.split()) for line in PAIRS.splitlines()),
        "\ufeff" + PAIRS.replace("\n", "\r\n\r\n"),
        PAIRS.replace("\t", " ").upper(),
        PAIRS.replace("\t", "\u3000"),
        "# a comment\nWord 1,Word 2,Human (mean)\n" + PAIRS.replace("\t", ",") + ",,\n",
        "My pairs\n\n" + PAIRS.replace("\t", ";").replace(".", ","),
        "".join('"{}","{}","{}"\n'.format(*line.split()) for line in PAIRS.splitlines()),
        ",a,b,s\n"
        + "".join(f"{n},{','.join(x.split())}\n" for n, x in enumerate(PAIRS.splitlines())),
        "word1\tword2\tPOS\tSimLex999\tconc(w1)\n" + laid_out("{}\t{}\tN\t{}\t4.5"),
        "POS,Word 1,Word 2,raters,Human (mean)\n" + laid_out("N,{},{},13,{}"),
        "Judged in 2020\t\t\n" + PAIRS,
        "0,1,2\n" + laid_out("{},{},{}"),
        "Pairs, as judged in 2020\n" + laid_out("{}|{}|{}"),
        PAIRS.replace("\t", " ").replace(".", ","),
    ],
)
def test_word_pairs_are_read_in_their_usual_layouts(score, content):
    result = score(content)
    assert (result.metric, result.covered, result.total) == ("spearman", 3, 4)
    assert result.score == pytest.approx(1)
    assert result.pearson == pytest.approx(np.corrcoef([0.5**0.5, 0, 0.5], [7.5, 2, 5])[0, 1])


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (laid_out("man\t{}\t{}\t{}"), "2,3,4"),
        (laid_out("{} {} N {}"), [1, 2, 4]),
        (laid_out("{}\t{}\t4.5\t{}"), "1, 2, 4"),
        (laid_out("{};{};man;king;{}"), "1,2,5"),
        ("left,right,ann,bob\n" + laid_out("{},{},3,{}"), "left,right,Bob"),
        ("word1,word2,mean,score\n" + laid_out("{},{},3,{}"), ["word1", "word2", "score"]),
    ],
)
def test_columns_that_have_several_readings_are_asked_for(score, content, columns):
    with pytest.raises(WordvaneError, match="option columns"):
        score(content)
    result = score(content, columns=columns)
    assert (result.score, result.covered, result.total) == (pytest.approx(1), 3, 4)


@pytest.mark.parametrize(
    ("header", "pattern", "columns"),
    [
        ("", "{1},{2},{3},{4}", None),
        ("", "{0} {1} {2} {3} {4}", None),
        ("My analogies\n", "{1};{2};{3};{4}", None),
        ("word1,word2,word3,word4\n", "{1},{2},{3},{4}", None),
        ("target,word1,word2,word3\n", "{4},{1},{2},{3}", None),
        (",type,word1,word2,word3,target\n", "{0},family,{1},{2},{3},{4}", None),
        ("a,b,c,d\n", "{1},{2},{3},{4}", "a,b,c,d"),
        ("", "family {1} {2} {3} {4}", "2,3,4,5"),
    ],
)
def test_analogies_are_read_from_tables(score, header, pattern, columns):
    questions = "man king woman queen", "woman queen man king", "king man queen woman"
    lines = [pattern.format(number, *each.split()) for number, each in enumerate(questions)]
    result = score(header + "\n".join(lines), columns=columns)
    assert (result.metric, result.score, result.covered, result.total) == ("accuracy", 1, 3, 3)


def test_a_first_question_is_not_taken_for_a_header(score):
    assert score("ask,question,reply,answer\nman,king,woman,queen\n").total == 2


def test_item_ids_are_words_and_a_decimal_is_not(score):
    rows = dict(zip([10, 20, 30, 40], ROYALS.values(), strict=True))
    assert score("10,20,7.5\n10,30,2\n20,40,5\n", rows).score == pytest.approx(1)
    assert score("score,a,b\n7,10,20\n2,10,30\n5,20,40\n", rows).score == pytest.approx(1)
    assert score("10 20 30 40\n30 40 10 20\n", rows).score == 1
    with pytest.raises(WordvaneError, match="option columns"):
        score("7.5,10,20\n2,10,30\n5,20,40\n", rows)


@pytest.mark.parametrize(
    ("columns", "message"),
    [("1,2", "two words and a score"), ("1,1,3", "two words and a score"), ("1,2,9", "'9'")],
)
def test_columns_that_cannot_be_meant_are_refused(score, columns, message):
    with pytest.raises(WordvaneError, match=message):
        score(PAIRS, columns=columns)


def test_chinese_sets_are_read_in_the_encoding_that_is_named(score):
    rows = dict(zip(["男人", "国王", "女人", "王后"], ROYALS.values(), strict=True))
    content = ": 家庭\r\n男人 国王 女人 王后\r\n".encode("gb18030")
    assert score(content, rows, encoding="gb18030").sections == (("家庭", 1, 1, 1),)
    with pytest.raises(WordvaneError, match="line 1: not utf-8"):
        score(content, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "holds no analogies"),
        (": s\na b c d\na b c\n", "line 3: expected four words"),
        ("a b c d\nb c d e\nc d e f g\n", "line 3: expected four words"),
        (PAIRS + "a\tb\thigh\n", "line 5: expected two words and a score"),
        ("one\tother\tscore\na\tb\tn/a\n" + PAIRS, "line 2"),
        (PAIRS + "a\tb\tnan\n", "line 5"),
        ("a\tb\tNaN\n" + PAIRS, "line 1"),
        ("a\tb\t\n" + PAIRS, "line 1"),
    ],
)
def test_a_bad_line_is_an_error_and_is_never_skipped(score, content, message):
    with pytest.raises(WordvaneError, match=message):
        score(content)


@pytest.mark.parametrize("method", ["additive", "multiplicative"])
def test_a_set_is_answered_as_its_questions_are_one_by_one(tmp_path, monkeypatch, method):
    monkeypatch.setattr("wordvane.evaluation.evaluate.BLOCK_COLUMNS", 37)
    random = np.random.default_rng(0)
    vectors = Vectors([f"w{row}" for row in range(300)], random.standard_normal((300, 8)))
    asked = [[f"w{row}" for row in rows] for rows in random.integers([2, 3, 300], size=(500, 3))]
    lines = [" ".join([*each, vectors.analogy(*each, 1, method=method)[0].word]) for each in asked]
    (tmp_path / "set").write_text("\n".join(lines))
    model = SimpleNamespace(vectors=vectors)
    assert evaluate(model, tmp_path / "set", method=method).score == 1


def test_scores_agree_with_gensim_on_the_real_sets(shared_data):
    pytest.importorskip("gensim")
    random, sets = np.random.default_rng(0), shared_data / "eval"
    for name in "questions-words.txt", "ca8_semantic.txt", "wordsim353.tsv", "zh_wordsim240.txt":
        words = sorted(set((sets / name).read_text("utf-8").split()))
        vectors = Vectors(
            random.permutation(words).tolist(), random.standard_normal((len(words), 30))
        )
        for line in (sets / name).read_text("utf-8").splitlines()[::9]:
            if len(question := line.split()) == 4:  # make some of the analogies hold
                vectors[question[3]] = [-1, 1, 1] @ unit(vectors[question[:3]])
        top = len(words) * 2 // 3
        ours, peer = evaluate(vectors, sets / name, top=top), vectors.to_gensim()
        if ours.metric == "accuracy":
            accuracy, sections = peer.evaluate_word_analogies(sets / name, restrict_vocab=top)
            assert ours.score == accuracy > 0
            covered = [len(each["correct"] + each["incorrect"]) for each in sections[:-1]]
            assert [each.covered for each in ours.sections] == covered
        else:
            pearson, spearman, missing = peer.evaluate_word_pairs(sets / name, restrict_vocab=top)
            expected = spearman[0], pearson[0], 1 - missing / 100
            assert (ours.score, ours.pearson, ours.coverage) == pytest.approx(expected, abs=1e-4)
