import dataclasses
import json

import numpy as np
import pytest

from wordvane import WordvaneError, train
from wordvane.machine import usable_cores
from wordvane.settings.run import RunOptions
from wordvane.settings.training import Settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 0}, "dim is 0; it must be at least 1"),
        ({"dim": 10**9}, "dim is 1000000000; it must be at most"),
        ({"dim": 2.5}, "dim is 2.5; it must be a whole number"),
        ({"dim": True}, "dim is True"),
        ({"epochs": "5"}, "epochs is '5'"),
        ({"window": "all"}, "a whole number or sentence"),
        ({"window": 0}, "window is 0"),
        ({"negatives": 0}, "negatives is 0"),
        ({"learning_rate": 0}, "must be above 0"),
        ({"learning_rate": float("nan")}, "a finite number"),
        ({"subsample": -1e-3}, "subsample is -0.001"),
        ({"loss": "hs"}, "negative or hierarchical or softmax"),
        ({"deterministic": "no"}, "true or false"),
        ({"threads": -2}, "-1 for all cores"),
        ({"seed": -1}, "seed is -1"),
        ({"architecture": "cbow", "num_skips": 2}, "num_skips is for skip-gram"),
        ({"architecture": "skipgram", "combine": "sum"}, "combine is for CBOW"),
        ({"architecture": "positional", "window": "sentence"}, "a window that is a number"),
        ({"loss": "hierarchical", "add_output_vectors": True}, "a row for each word"),
        ({"epoch": 3}, "no option epoch; did you mean epochs"),
        ({"sg": 1}, "no option sg; that is gensim's name for architecture"),
        ({"xyz": 1}, "no option xyz; the options are .*architecture"),
    ],
)
def test_an_impossible_setting_is_named_in_one_line(options, message):
    with pytest.raises(WordvaneError, match=message) as error:
        train([["a", "b"]], **options)
    assert "\n" not in str(error.value)


def test_numpy_numbers_become_plain_ones_that_survive_json():
    settings = Settings(dim=np.int64(8), learning_rate=np.float32(0.5), subsample=0)
    assert Settings(**json.loads(json.dumps(settings.as_json()))) == settings


def test_threads_default_to_the_usable_cores_and_a_given_count_is_never_capped():
    assert Settings().threads == usable_cores()
    assert Settings(threads=512).threads == 512


def test_settings_cannot_change():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Settings().dim = 3


def test_a_runs_options_are_split_from_the_models():
    run, rest = RunOptions.split_from({"checkpoint": "run.wv", "dim": 3})
    assert (run, rest) == (RunOptions(checkpoint="run.wv"), {"dim": 3})


@pytest.mark.parametrize("options", [{"checkpoint_every": -1}, {"checkpoint": True}], ids=str)
def test_an_impossible_run_option_is_named(options):
    with pytest.raises(WordvaneError, match=next(iter(options))):
        RunOptions(**options)
