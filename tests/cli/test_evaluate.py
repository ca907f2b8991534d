import json


def test_evaluate_reports_each_set_and_section_with_coverage(command, tmp_path):
    vectors, questions, pairs = (tmp_path / name for name in ("v.txt", "q.txt", "p.csv"))
    vectors.write_text("man 1 0 0\nking 1 0 1\nwoman 0 1 0\nqueen 0 1 1\n")
    questions.write_text(": royal\nman king woman queen\nman king cow bull\n")
    pairs.write_text("cow,bull,9\nhen,egg,5\n")
    lines = command("evaluate", vectors, questions, pairs).out.splitlines()
    assert lines[1].split("\t")[1:] == ["royal", "accuracy", "1.0000", "1", "2", "50.0%"]
    results = json.loads(command("evaluate", vectors, questions, pairs, "--json").out)
    assert [(each["score"], each["coverage"]) for each in results] == [(1, 0.5), (None, 0)]
