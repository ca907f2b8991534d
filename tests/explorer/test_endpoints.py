import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from kenlm_samples import FOLDER as KENLM_FILES

import wordvane
from wordvane.storage.quantized import QuantizedMatrix


def pairs(rows, value):
    return [(row["word"], row[value]) for row in rows]


@pytest.fixture
def model(files):
    return wordvane.load(files["english.wv"])


def test_each_model_is_listed_with_what_it_can_answer(ask, model, files):
    models = {each["name"]: each for each in ask("models")["models"]}
    assert list(models) == list(files)
    assert models["english.wv"]["abilities"] == ["vectors", "network", "tree"]
    assert models["english.wv"]["description"] == model.describe()
    assert models["again.vec"]["abilities"] == ["vectors"]
    assert models["english.arpa"]["abilities"] == ["language"]


def test_neighbours_are_those_of_python_with_counts(ask, model):
    answer, vectors = ask("nearest", word="Cat", k=5), model.vectors
    assert pairs(answer["neighbors"], "similarity") == vectors.nearest("cat", 5)
    row = vectors.row("cat")
    assert answer["query"] == [{"word": "cat", "rank": row + 1, "count": vectors.counts[row]}]
    mixed = ask("nearest", word=["cat", "king"], negative="dog", top=20)["neighbors"]
    assert pairs(mixed, "similarity") == vectors.nearest(["cat", "king"], negative="dog", top=20)


@pytest.mark.parametrize("method", ["additive", "multiplicative"])
def test_analogies_are_those_of_python(ask, model, method):
    answer = ask("analogy", a="cat", b="mice", c="king", method=method)["neighbors"]
    assert pairs(answer, "similarity") == model.vectors.analogy(
        "cat", "mice", "king", method=method
    )


def test_completion_follows_the_models_spelling(ask):
    assert {each["word"] for each in ask("complete", prefix="Ca")["words"]} == {"cat", "cake"}
    assert ask("complete", model="中文.wv", prefix="北")["words"][0]["word"] == "北京"


def test_integer_keys_stay_integers(ask):
    neighbors = ask("nearest", model="odd.wv", word="7")["neighbors"]
    assert 2**62 + 1 in [each["word"] for each in neighbors]


def test_predictions_are_those_of_python(ask, model):
    answer = ask("center", before="The qzx", after="chased mice")
    assert (answer["before"], answer["unknown"]) == (["the", "qzx"], ["qzx"])
    expected = model.predict_center(["the", "chased", "mice"], position=1)
    assert pairs(answer["predictions"], "probability") == expected
    associated = ask("context", word="king", by="association")["predictions"]
    assert pairs(associated, "association") == model.predict_context("king", by="association")


def test_a_path_names_words_down_each_branch_not_taken(ask, model):
    answer = ask("path", word="ruled", given="king")
    assert answer["probability"] == pytest.approx(
        model.context_probabilities("king")[model.vectors.row("ruled")], rel=1e-4
    )
    codes = [branch["code"] for branch in answer["branches"]]
    for depth, branch in enumerate(answer["branches"]):
        assert branch["others"]
        for other in branch["others"]:
            start = [each.code for each in model.huffman_path(other, "king")][: depth + 1]
            assert start == [*codes[:depth], 1 - codes[depth]]


def test_scores_and_next_words_are_those_of_python(ask, files):
    lm, texts = wordvane.load(files["english.arpa"]), ["the cat saw mice", "qzx cat"]
    scores = ask("score", model="english.arpa", sentence=texts)["scores"]
    for answer, expected in zip(scores, lm.score(texts), strict=True):
        assert answer["log10_probability"] == expected.log10_probability
        assert answer["per_token"] == [token._asdict() for token in expected.per_token]
    following = ask("next", model="english.arpa", history="the")["predictions"]
    assert pairs(following, "probability") == lm.predict_next("the")


def test_a_language_model_of_item_ids_reads_their_digits(ask, files):
    lm, ids = wordvane.load(files["items-lm.wv"]), [2**62 + 2, 2**62 + 4]
    text = " ".join(map(str, ids))
    (score,) = ask("score", model="items-lm.wv", sentence=text)["scores"]
    assert (score["sentence"], score["unknown_words"]) == (text, 0)
    assert score["log10_probability"] == lm.score([ids])[0].log10_probability
    following = ask("next", model="items-lm.wv", history=text)["predictions"]
    assert pairs(following, "probability") == lm.predict_next(ids)


def test_an_impossible_sentence_is_null_and_not_broken_json(client):
    response = client.get("api/score", params={"model": "mle.wv", "sentence": "cat the"})
    (score,) = response.json(parse_constant=pytest.fail)["scores"]
    assert score["log10_probability"] is score["perplexity"] is None


def test_a_map_holds_a_word_and_then_its_neighbours(ask, model):
    points = ask("map", around="cat", size=6)["points"]
    neighbors = [word for word, _ in model.vectors.nearest("cat", 5)]
    assert [point["word"] for point in points] == ["cat", *neighbors]
    assert all(math.isfinite(point["x"] + point["y"]) for point in points)


@pytest.mark.parametrize(
    ("address", "parameter"),
    [
        ("nearest?word=Kign", "word"),
        ("nearest?word=cat&negative=kign", "negative"),
        ("analogy?c=dgo&a=cat&b=kign", "b"),
        ("path?word=dgo&given=kign", "given"),
        ("map?around=kign", "around"),
        ("center?before=kign", None),
    ],
)
def test_an_unknown_word_comes_with_suggestions_for_its_parameter(client, address, parameter):
    body = client.get(f"api/{address}").json()
    assert (body["parameter"], body["suggestions"][0]["word"]) == (parameter, "king")


def test_examples_are_made_of_the_models_own_words(ask, files):
    for name, file in files.items():
        examples, model = ask("examples", model=name), wordvane.load(file)
        if "words" in examples:
            assert len(ask("nearest", model=name, word=examples["words"])["query"]) == 3
        else:
            scores = ask("score", model=name, sentence=examples["sentences"])["scores"]
            assert [score["unknown_words"] for score in scores] == [0, 0], model
            assert len(set(examples["sentences"])) == 2


def test_twenty_clients_at_once_get_their_own_answers(ask, model):
    words = list(model.vectors.words) * 3
    with ThreadPoolExecutor(20) as clients:
        answers = clients.map(lambda word: ask("nearest", word=word)["neighbors"], words)
        found = [pairs(answer, "similarity") for answer in answers]
    assert found == [model.vectors.nearest(word) for word in words]


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        ("nearest?word=catt", 404, "'catt' is not among"),
        ("nearest", 400, "word is missing"),
        ("nearest?word=cat&k=0", 400, "1 or more"),
        ("nearest?word=cat&k=-3", 400, "1 or more"),
        ("nearest?word=cat&k=1e3", 400, "whole number"),
        ("nearest?word=cat&k=1001", 400, "at most 1,000"),
        pytest.param("nearest?word=cat&k=" + "9" * 900, 400, "whole number", id="huge k"),
        ("nearest?word=cat&k=1&k=2", 400, "twice"),
        ("nearest?word=cat&kk=1", 400, "no parameter 'kk'"),
        pytest.param("nearest?word=" + "a" * 1001, 400, "up to 1,000", id="long word"),
        pytest.param("nearest?" + "word=a&" * 101, 400, "more than 100", id="many words"),
        ("nearest?word=cat&model=other.wv", 404, "no model 'other.wv'"),
        ("nearest?word=cat&model=english.arpa", 400, "no word vectors"),
        ("analogy?a=cat&b=dog&c=fox&method=x", 400, "additive or multiplicative"),
        ("context?word=cat&model=again.vec", 400, "no network"),
        ("context?word=cat&by=x", 400, "probability or association"),
        ("center", 400, "empty"),
        pytest.param("center?before=" + "cat+" * 41, 400, "up to 40", id="long context"),
        ("score?sentence=a", 400, "not a language model"),
        ("map?size=3001", 400, "at most 3,000"),
        ("map?projection=umap", 400, "tsne or pca"),
        ("nearest/cat", 404, "no such endpoint"),
        ("save", 404, "no such endpoint"),
    ],
)
def test_a_mistake_gets_its_reason(client, address, status, message):
    response = client.get(f"api/{address}")
    assert response.status_code == status
    assert message in response.json()["error"]


@pytest.mark.parametrize("name", ["probing_6", "trie_6", "trie_unspelt"])
def test_a_kenlm_binary_is_scored_and_predicts_if_it_can_spell(name):
    httpx, path = pytest.importorskip("httpx"), KENLM_FILES / f"{name}.klm"
    model = wordvane.load(path)
    with (
        wordvane.explore(path, port=0) as running,
        httpx.Client(base_url=running.address, timeout=120, trust_env=False) as client,
    ):
        listed, scored, following, examples = (
            client.get(f"api/{question}").raise_for_status().json()
            for question in ("models", "score?sentence=a+b+new", "next?history=a&k=3", "examples")
        )
    assert listed["models"][0]["abilities"] == ["language"]
    assert scored["scores"][0]["log10_probability"] == model.score("a b new").log10_probability
    expected = [] if "unspelt" in name else model.predict_next("a", 3)
    assert pairs(following["predictions"], "probability") == expected
    assert [bool(each) for each in examples["sentences"]] == [bool(expected)] * 2


def test_quantised_vectors_are_explored_as_they_are_stored(explorer, files, tmp_path, monkeypatch):
    import httpx

    wordvane.load(files["subwords.wv"]).save(path := tmp_path / "small.wv", bits=4)
    vectors, expand = wordvane.load(path), QuantizedMatrix.__array__

    def expand_only_a_map(matrix, *arguments, **options):
        assert len(matrix) < len(vectors)
        return expand(matrix, *arguments, **options)

    monkeypatch.setattr(QuantizedMatrix, "__array__", expand_only_a_map)
    with (
        wordvane.explore(path, port=0) as running,
        httpx.Client(base_url=f"{running.address}api/", timeout=120, trust_env=False) as session,
    ):

        def ask(question, **parameters):
            return session.get(question, params=parameters).raise_for_status().json()

        for word in "cat", "rabbitt":
            assert pairs(ask("nearest", word=word)["neighbors"], "similarity") == vectors.nearest(
                word
            )
        found = ask("analogy", a="cat", b="mice", c="king")["neighbors"]
        assert pairs(found, "similarity") == vectors.analogy("cat", "mice", "king")
        assert len(ask("map", around="cat", size=12)["points"]) == 12
        assert ask("examples")["words"]
        assert ask("models")["models"][0]["description"]["bits"] == 4
