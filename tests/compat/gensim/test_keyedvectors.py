import copy
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordvane
from wordvane.compat.gensim import KeyedVectors

WORDS = [f"w{number}" for number in range(300)]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 20)).astype(np.float32)
VECTOR = MATRIX[7] + MATRIX[9]


def filled(kind, words=WORDS, matrix=MATRIX):
    table = kind(matrix.shape[1])
    table.add_vectors(words, matrix[: len(words)])
    return table


@pytest.fixture
def ours():
    return filled(KeyedVectors)


@pytest.fixture
def theirs(gensim):
    return filled(gensim.models.KeyedVectors)


def assert_alike(found, expected):
    if isinstance(expected, dict):
        assert_alike(sorted(found.items()), sorted(expected.items()))
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, str):
        assert found == expected
    else:
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


CALLS = [
    "most_similar('w1')",
    "most_similar(['w1', 'w2'], ['w3'], topn=25)",
    "most_similar([('w1', 0.3), ('w2', 2.0)], [('w3', -0.5)])",
    "most_similar([VECTOR, 'w4'])",
    "most_similar(MATRIX[:3])",
    "most_similar(negative='w1')",
    "most_similar(5)",
    "most_similar('w1', topn=None)",
    "most_similar('w1', topn=1000)",
    "most_similar('w1', restrict_vocab=40)",
    "most_similar('w60', clip_start=50, clip_end=90)",
    "most_similar('w60', clip_start=50, clip_end=90, topn=None)",
    "most_similar('w60', clip_end=-250)",
    "most_similar_cosmul(['w1', 'w2'], ['w3'])",
    "most_similar_cosmul(['w1', 'w2'], ['w3'], topn=None)",
    "similar_by_word('w1', 3)",
    "similar_by_vector(VECTOR, restrict_vocab=100)",
    "most_similar_to_given('w1', WORDS[5:50])",
    "similarity('w1', 'w2')",
    "distance('w1', 'w2')",
    "n_similarity(['w1', 'w2', 'unknown'], ['w3', 'w4'])",
    "distances('w1')",
    "distances(VECTOR, ['w3', 'w1'])",
    "cosine_similarities(VECTOR, MATRIX)",
    "doesnt_match(['w1', 'w2', 'unknown', 'w3', 'w4'])",
    "rank_by_centrality(WORDS[:6])",
    "rank_by_centrality(WORDS[:6], use_norm=False)",
    "rank('w1', 'w2')",
    "closer_than('w1', 'w2')",
    "relative_cosine_similarity('w1', 'w2', 5)",
    "get_vector('w1', norm=True)",
    "get_normed_vectors()",
    "get_mean_vector(['w1', 'unknown', VECTOR], [1, 5, -2], post_normalize=True)",
    "get_mean_vector(['w1', 'w2'], pre_normalize=False)",
    "get_index('unknown', -1)",
    "__getitem__(['w3', 'w1'])",
    "__getitem__(3)",
    "vectors_for_all(['w5', 'unknown', 'w2', 'w5']).index_to_key",
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:gensim")
@pytest.mark.parametrize("call", CALLS)
def test_a_query_answers_as_in_gensim(ours, theirs, call):
    assert_alike(eval(f"ours.{call}"), eval(f"theirs.{call}"))


def test_methods_take_the_arguments_of_gensim(gensim):
    from wordvane.compat.gensim import models

    for name in ("KeyedVectors", "Word2Vec", "Phrases"):
        kind, peer = getattr(models, name), getattr(gensim.models, name)
        for method, function in inspect.getmembers(kind, inspect.isroutine):
            if method[0] != "_" or method == "__init__":
                found, expected = (
                    {p.name: p.default for p in inspect.signature(f).parameters.values()}
                    for f in (function, getattr(peer, method))
                )
                if "args" not in expected:
                    found.pop("unknown", None)
                    assert list(found.items()) == list(expected.items()), method


@pytest.mark.parametrize("options", [{}, {"dummy4unknown": True}, {"restrict_vocab": 150}])
def test_scores_are_those_of_gensim(ours, theirs, tmp_path, options):
    random, questions = np.random.default_rng(1), []
    for at, (a, b, c, d) in enumerate(random.choice([*WORDS[:200], "unknown"], (300, 4)).tolist()):
        if at % 2 and "unknown" not in (a, b, c):
            d = ours.most_similar([b, c], [a])[0][0]
        questions += [f": part{at}"] * (at % 100 == 0) + [f"{a.upper()} {b} {c} {d}"]
    (analogies := tmp_path / "analogies.txt").write_text("\n".join(questions))
    pairs = (line.split()[2:] for line in questions if line[0] != ":")
    text = "\n".join(f"{c}|{d}|{random.random():.1f}" for c, d in pairs)
    (tmp_path / "pairs.txt").write_text(text)

    score, sections = ours.evaluate_word_analogies(analogies, **options)
    assert score > 0.1
    assert (score, sections) == theirs.evaluate_word_analogies(str(analogies), **options)
    found, expected = (
        table.evaluate_word_pairs(str(tmp_path / "pairs.txt"), "|", **options)
        for table in (ours, theirs)
    )
    assert_alike(found, expected)


@pytest.mark.parametrize("binary", [False, True])
def test_each_reads_the_files_of_the_other(ours, theirs, tmp_path, binary):
    loaded = []
    for writer, reader in (ours, theirs), (theirs, ours):
        for row, word in enumerate(WORDS):
            writer.set_vecattr(word, "count", row * 7 % 11)
        names = str(tmp_path / "vectors"), str(tmp_path / "counts")
        writer.save_word2vec_format(*names, binary, total_vec=600)
        writer.save_word2vec_format(*names, binary, write_header=False, prefix="*", append=True)
        loaded.append(type(reader).load_word2vec_format(*names, binary))
    first, second = loaded
    assert len(first) == 600
    assert first.index_to_key == second.index_to_key
    np.testing.assert_array_equal(first.vectors, second.vectors)
    np.testing.assert_array_equal(first.expandos["count"], second.expandos["count"])


def test_an_integer_is_never_a_position_among_integer_keys():
    items = filled(KeyedVectors, [55, 2, 1002, 1003, 7])
    assert 3 not in items
    with pytest.raises(KeyError, match="3 is not among"):
        items.most_similar(3)
    np.testing.assert_array_equal(items[np.int64(2)], MATRIX[1])


EDITS = st.lists(
    st.tuples(st.sampled_from(["set", "add", "write", "held", "assign"]), st.integers(0, 29))
)


@given(EDITS)
def test_queries_see_every_change(edits):
    table, held = filled(KeyedVectors, WORDS[:30]), None
    for step, (kind, row) in enumerate(edits):
        vector = MATRIX[100 + step] * 5
        if kind == "set":
            table[WORDS[row]] = vector
        elif kind == "add":
            table.add_vector(f"new{step}", vector)
        elif kind == "write":
            table.vectors[row] = vector
        elif kind == "assign":
            held = table.vectors = table.vectors * 2
        else:
            held = table.vectors if held is None else held
            held[row] = vector
        rows = table[table.index_to_key]
        assert np.linalg.norm(table.get_vector(WORDS[row], norm=True)) == pytest.approx(1)
        cosines = rows @ vector / np.linalg.norm(rows, axis=1) / np.linalg.norm(vector)
        for _ in range(5):  # enough for the search to start remembering
            found = [cosine for _, cosine in table.most_similar([vector], topn=3)]
            np.testing.assert_allclose(found, np.sort(cosines)[:-4:-1], atol=1e-5)


def test_adding_keys_singly_seldom_moves_the_matrix_and_spares_a_held_one():
    table, places = KeyedVectors(MATRIX.shape[1]), set()
    for word, vector in zip(WORDS[:-1], MATRIX, strict=False):
        table[word] = vector
        places.add(table._buffer.shape)
    assert len(places) < 50
    held = table.vectors
    table[WORDS[-1]] = MATRIX[-1]
    held[:] = 0
    assert np.array_equal(table.vectors, MATRIX)
    assert np.array_equal(pickle.loads(pickle.dumps(table)).vectors, MATRIX)


def test_load_without_mmap_lets_go_of_the_file(ours, tmp_path):
    ours.save(path := tmp_path / "a.kv")
    loaded = KeyedVectors.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert np.array_equal(loaded.vectors, MATRIX)


@pytest.mark.parametrize("mmap", [None, "r"])
def test_a_damaged_file_is_refused(ours, tmp_path, mmap):
    ours.save(path := tmp_path / "a.kv")
    path.write_bytes(path.read_bytes().replace(MATRIX[5].tobytes(), MATRIX[6].tobytes()))
    with pytest.raises(wordvane.WordvaneError, match="checksum"):
        KeyedVectors.load(path, mmap)


def test_reserved_rows_are_filled_in_turn_and_never_found(tmp_path):
    table = KeyedVectors(20, count=5)
    assert [table.add_vector(word, MATRIX[at]) for at, word in enumerate("xyz")] == [0, 1, 2]
    assert {word for word, _ in table.most_similar("x")} == {"y", "z"}
    table.save(tmp_path / "kv")
    assert KeyedVectors.load(tmp_path / "kv").index_to_key == ["x", "y", "z"]


@pytest.mark.parametrize("name", ["vectors.kv", "vectors.kv.gz"])
def test_save_keeps_keys_attributes_and_type_without_a_pickle(tmp_path, name):
    table = KeyedVectors(20, dtype=np.float16)
    table.add_vectors(["a b", 7, "7"], MATRIX[:3], {"tag": ["x", "yy", "z"], "count": [3, 2, 9]})
    table.save(tmp_path / name)
    loaded = KeyedVectors.load(tmp_path / name)
    assert loaded.index_to_key == ["a b", 7, "7"]
    assert (loaded.get_vecattr(7, "tag"), loaded.get_vecattr("7", "count")) == ("yy", 9)
    assert loaded.vectors.dtype == np.float16
    assert loaded.most_similar(7) == table.most_similar(7)
    assert list(wordvane.load_vectors(tmp_path / name)) == table.index_to_key


def test_a_mapped_file_is_not_copied_and_never_changes(ours, tmp_path):
    ours.save(tmp_path / "kv")
    assert not KeyedVectors.load(tmp_path / "kv", mmap="r").vectors.flags.writeable
    KeyedVectors.load(tmp_path / "kv").vectors[:] = 0
    np.testing.assert_array_equal(KeyedVectors.load(tmp_path / "kv").vectors, MATRIX)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
def test_a_copy_has_vectors_of_its_own(ours, clone):
    other, expected = clone(ours), ours.most_similar("w1")
    ours.vectors[1] = 0
    assert other.most_similar("w1") == expected
    other["w2"] = VECTOR
    np.testing.assert_array_equal(ours["w2"], MATRIX[2])


def test_mistakes_raise_what_programs_catch(ours, tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps(WORDS))
    (tmp_path / "short").write_text("3 2\na 0.1 0.2\n")
    mistakes = [
        (KeyError, "near keys: 'w1'", lambda: ours["W1"]),
        (ValueError, "nothing in it was run", lambda: KeyedVectors.load(tmp_path / "pickled")),
        (FileNotFoundError, "absent", lambda: KeyedVectors.load(tmp_path / "absent")),
        (FileNotFoundError, "absent", lambda: ours.load_word2vec_format(tmp_path / "absent")),
        (EOFError, "says 3 rows", lambda: ours.load_word2vec_format(tmp_path / "short")),
        (ValueError, "NaN", lambda: ours.add_vector("bad", VECTOR * np.nan)),
        (AttributeError, "use index_to_key", lambda: ours.index2word),
        (TypeError, "mapfile_path", lambda: KeyedVectors(5, mapfile_path="file")),
    ]
    for kind, message, mistake in mistakes:
        with pytest.raises(kind, match=message) as caught:
            mistake()
        assert isinstance(caught.value, wordvane.WordvaneError)


def test_a_mean_of_unknown_words_says_so(ours, caplog):
    assert not ours.get_mean_vector(["qzx"]).any()
    assert "qzx" in caplog.text


def test_opening_and_querying_a_file_does_not_load_the_compiler(ours, tmp_path):
    ours.save(tmp_path / "kv")
    script = (
        "import sys; from wordvane.compat.gensim import KeyedVectors;"
        "KeyedVectors.load(sys.argv[1]).most_similar('w1'); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "kv"], check=True)


@pytest.mark.parametrize("norm", [True, False])
def test_the_word_movers_distance_is_the_optimum_of_its_linear_program(ours, norm):
    linprog = pytest.importorskip("scipy.optimize").linprog
    random = np.random.default_rng(0)
    for sizes in [(1, 1), (1, 6), (7, 1), (40, 40), *random.integers(2, 25, (8, 2))]:
        documents = [random.choice(WORDS[:30], size).tolist() for size in sizes]
        first, second = (np.array([ours.get_vector(w, norm) for w in each]) for each in documents)
        costs, (n, m) = np.linalg.norm(first[:, None] - second, axis=2), sizes
        sums = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
        best = linprog(costs.ravel(), A_eq=sums, b_eq=[1 / n] * n + [1 / m] * m).fun
        found = ours.wmdistance([*documents[0], "unknown"], documents[1], norm)
        assert found == pytest.approx(best, rel=1e-5)
    assert ours.wmdistance(WORDS[:3], WORDS[2::-1]) == 0
    assert ours.wmdistance(WORDS[:3], ["unknown"]) == np.inf


def test_resizing_gives_new_keys_gensims_random_vectors(gensim):
    tables = [filled(kind) for kind in (KeyedVectors, gensim.models.KeyedVectors)]
    for table in tables:
        table.set_vecattr(WORDS[0], "count", 3)
        table.key_to_index["new"] = len(table)
        table.index_to_key.append("new")
        table.resize_vectors(seed=5)
    np.testing.assert_array_equal(tables[0].vectors, tables[1].vectors)
    assert tables[0].get_vecattr("new", "count") == 0


PAIRS = [f"w{at}\tw{at * 7 + 1}\t{at % 5}.5" for at in range(12)]


@pytest.mark.parametrize(
    "odd", ["w1\tw2\t3.0\tnoun", "w1\tw2", "w1\tw2\tn/a", ":)\tw2\t1", "the end"]
)
@pytest.mark.parametrize("delimiter", ["\t", " :: "])
def test_odd_lines_among_word_pairs_count_as_in_gensim(ours, theirs, tmp_path, odd, delimiter):
    lines = ["first\tsecond\thuman", *PAIRS[:6], odd, *PAIRS[6:], odd]
    (path := tmp_path / "pairs").write_text("\n".join(lines).replace("\t", delimiter))
    assert_alike(*(each.evaluate_word_pairs(str(path), delimiter) for each in (ours, theirs)))


def test_a_damaged_question_is_left_out_with_a_warning(ours, theirs, tmp_path, caplog):
    (path := tmp_path / "questions").write_text(": s\nw1 w2 w3 w4\nw1 w2 w3\nw5 w6 w7 w8\n")
    assert ours.evaluate_word_analogies(path) == theirs.evaluate_word_analogies(str(path))
    assert "1 lines, from line 3 on" in caplog.text


def test_unclear_columns_name_no_option_that_the_adapter_lacks(ours, tmp_path):
    (path := tmp_path / "pairs").write_text("".join(f"{line}\t0.25\n" for line in PAIRS))
    with pytest.raises(ValueError, match=r"cannot tell.*save a copy"):
        ours.evaluate_word_pairs(path)


def test_float64_keeps_every_digit_through_text_files(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(len(WORDS), 30))
    table = KeyedVectors(30, dtype=np.float64)
    table.add_vectors(WORDS, matrix)
    table.expandos["count"] = np.arange(len(WORDS))
    table.save_word2vec_format(tmp_path / "wide.vec.gz")
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "wide.vec.gz", datatype=np.float64)
    assert loaded.index_to_key == WORDS[::-1]
    np.testing.assert_array_equal(loaded[WORDS], matrix)
    cosine = matrix[1] @ matrix[2] / np.linalg.norm(matrix[1:3], axis=1).prod()
    assert abs(float(loaded.similarity("w1", "w2")) - cosine) < 1e-14
