"""The trial before each run passes the kernels that draw, and refuses each of them when broken."""

import runpy
from pathlib import Path

import pytest
from stepping import Setup, skewed_text
from tiling import Launcher

from wordvane import WordvaneError

pytestmark = pytest.mark.usefixtures("kernels")

# Some of the kernels' source, a fault in its place, and what the error then names.
FAULTS = [
    ("tokens + end + tl.cumsum", "tokens + tl.cumsum", "words"),
    ("tl.store(place, word,", "tl.store(place, word ^ 1,", "words"),
    ("sentence += tl.sum(ends)", "sentence += 0", "sentences"),
    ("kept * (at < margin)", "kept * (at < margin - 4)", "chunk bounds"),
    ("kept * (at < length - margin)", "kept", "chunk bounds"),
    ("_below(keeping, ALWAYS) <", "_below(keeping, ALWAYS // 8 * 7) <", "subsampling"),
    ("(seed, chunk * length + at)", "(seed, at)", "subsampling"),
    ("(seed, chunk * length + at)", "(seed & 0xFFFFFFFF, chunk * length + at)", "subsampling"),
    ("1 + _below(sizing, window)", "1 + _below(sizing, window - 1)", "window sizes"),
    ("1 + _below(sizing, window)", "_below(sizing, window + 1)", "window sizes"),
    ("_below(sizing, window)", "_below(keeping, window)", "window sizes"),
    ("tl.randint4x(seed, at)", "tl.randint4x(7, at)", "noise words"),
    ("_below(choosing, words)", "_below(choosing, words - 1)", "noise words"),
    ("_below(staying, ALIAS_SCALE)", "_below(choosing, ALIAS_SCALE)", "noise words"),
    ("tl.where(stays, slot,", "tl.where(slot >= 0, slot,", "noise words"),
]


def try_kernels(**options):
    Launcher(Setup(skewed_text(5), **options), centers=8, chunk_length=4).tiles.warmed_up()


@pytest.fixture
def break_kernels(monkeypatch, tmp_path):
    from wordvane.training.gpu import sampling

    def edit(right, wrong):
        source = Path(sampling.__file__).read_text("utf-8")
        assert source.count(right) == 1
        (path := tmp_path / "broken.py").write_text(source.replace(right, wrong), "utf-8")
        broken = runpy.run_path(str(path))
        for name in "draw_tokens", "draw_noise":
            monkeypatch.setattr(sampling, name, broken[name])

    return edit


@pytest.mark.parametrize(
    "options",
    [{"window": 1}, {"window": 24, "loss": "hierarchical"}, {"fixed_window": True}],
    ids=str,
)
def test_the_trial_passes_the_kernels(options):
    try_kernels(**options)


@pytest.mark.parametrize(("right", "wrong", "named"), FAULTS)
def test_the_trial_refuses_a_broken_kernel(break_kernels, right, wrong, named):
    break_kernels(right, wrong)
    with pytest.raises(WordvaneError, match=f"trial draw on this GPU has wrong {named},"):
        try_kernels()


def test_the_trial_refuses_a_fixed_window_that_varies(break_kernels):
    break_kernels("window if FIXED_WINDOW else ", "")
    with pytest.raises(WordvaneError, match="wrong window sizes"):
        try_kernels(fixed_window=True)
