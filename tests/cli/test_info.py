import json

import pytest
from programs import SMALL, topic_text

import wordvane

TEXT = topic_text(100)


@pytest.mark.parametrize(
    ("name", "make", "line"),
    [
        ("a.wv", lambda: wordvane.train(TEXT, **SMALL), "settings.dim\t16"),
        ("a.bin", lambda: wordvane.train(TEXT, **SMALL), "words\t40"),
        ("a.wv", lambda: wordvane.prepare(TEXT), "tokens\t800"),
        ("a.wv", lambda: wordvane.train_lm(TEXT, order=2), "order\t2"),
    ],
    ids=["model", "vectors", "corpus", "language-model"],
)
def test_every_kind_of_file_is_described(command, tmp_path, name, make, line):
    make().save(tmp_path / name)
    lines = command("info", tmp_path / name, "--verify").out.splitlines()
    assert line in lines
    assert f"kind\t{json.loads(command('info', tmp_path / name, '--json').out)['kind']}" in lines


def test_verify_finds_an_altered_number(command, tmp_path):
    path, model = tmp_path / "a.wv", wordvane.train(TEXT, **SMALL)
    model.save(path)
    path.write_bytes(path.read_bytes().replace(model.input_vectors[3].tobytes(), bytes(64)))
    assert command("info", path, "--no-verify").status == 0
    status, _, err = command("info", path, "--verify")
    assert status == 1
    assert "input fails its checksum" in err
