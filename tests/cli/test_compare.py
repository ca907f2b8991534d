import json

import numpy as np

from wordvane import Vectors


def test_compare_lists_the_words_that_moved(command, tmp_path):
    first, second = tmp_path / "a.wv", tmp_path / "b.bin"
    vectors = Vectors([f"w{n}" for n in range(99)], np.random.default_rng(0).normal(size=(99, 5)))
    vectors.save(first)
    vectors["w7"] = -vectors["w7"]
    vectors.save(second)
    assert command("compare", first, second, "--show", 1).out.splitlines()[-1].startswith("w7\t")
    result = json.loads(command("compare", first, second, first, "--json").out)
    assert (result["moved"][0]["word"], result["noise"]) == ("w7", {"similarity": 1, "overlap": 1})
