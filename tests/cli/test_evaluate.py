import json

import numpy as np

from wordvane import Vectors


def test_evaluate_reports_each_set_and_section_with_coverage(command, tmp_path):
    vectors, questions, pairs = (tmp_path / name for name in ("v.txt", "q.txt", "p.csv"))
    vectors.write_text("man 1 0 0\nking 1 0 1\nwoman 0 1 0\nqueen 0 1 1\n")
    questions.write_text(": royal\nman king woman queen\nman king cow bull\n")
    pairs.write_text("cow,bull,9\nhen,egg,5\n")
    lines = command("evaluate", vectors, questions, pairs).out.splitlines()
    assert lines[1].split("\t")[1:] == ["royal", "accuracy", "1.0000", "1", "2", "50.0%"]
    results = json.loads(command("evaluate", vectors, questions, pairs, "--json").out)
    assert [(each["score"], each["coverage"]) for each in results] == [(1, 0.5), (None, 0)]


def test_compare_lists_the_words_that_moved(command, tmp_path):
    first, second = tmp_path / "a.wv", tmp_path / "b.bin"
    vectors = Vectors([f"w{n}" for n in range(99)], np.random.default_rng(0).normal(size=(99, 5)))
    vectors.save(first)
    vectors["w7"] = -vectors["w7"]
    vectors.save(second)
    assert command("compare", first, second, "--show", 1).out.splitlines()[-1].startswith("w7\t")
    result = json.loads(command("compare", first, second, first, "--json").out)
    assert (result["moved"][0]["word"], result["noise"]) == ("w7", {"similarity": 1, "overlap": 1})
