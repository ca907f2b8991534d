"""The kernels compile for real GPUs, into the instructions and the room that the design needs."""

import itertools
import json
import re

import pytest
from programs import output_of, start_python

pytestmark = pytest.mark.usefixtures("kernels")

MODELS = [
    {"architecture": architecture, "loss": loss, "dim": dim, "window": 5}
    for architecture, loss, dim in itertools.product(
        ("skipgram", "cbow"), ("negative", "hierarchical"), (128, 300)
    )
]
UNUSUAL = [
    {"architecture": "skipgram", "loss": "hierarchical", "dim": 1, "window": 24},
    {"architecture": "cbow", "dim": 1000, "window": 24, "combine": "sum", "fixed_window": True},
]
SPILLED_BYTES = {90: 64, 80: 512}  # before sm_90 changes are added one by one, at a cost
SMALLEST_SHARED_MEMORY = 99 * 1024  # of any GPU that Triton supports; an H100 has twice that


@pytest.mark.parametrize("capability", [90, 80])
def test_every_kernel_compiles_and_fits(capability, tmp_path):
    runs = map(json.dumps, MODELS + UNUSUAL)
    variables = {"TRITON_INTERPRET": 0, "TRITON_CACHE_DIR": tmp_path}
    lines = output_of(start_python("-m", "compiling", capability, *runs, **variables))
    compiled = list(map(json.loads, lines.splitlines()))
    tiles = [each for each in compiled if each["kernel"] == "learn_tiles"]
    assert {each["kernel"] for each in compiled} == {"draw_tokens", "draw_noise", "learn_tiles"}
    assert len(tiles) == len(MODELS + UNUSUAL)
    for each in compiled:
        assert each["shared"] <= SMALLEST_SHARED_MEMORY, each
        assert each["spilled"] <= SPILLED_BYTES[capability] or each["window"] > 12, each
    for each in tiles:
        used = each["instructions"]
        assert any("MMA" in name for name in used), "no tensor cores"
        assert "LDG.E.128.STRONG.GPU" in used, "rows are not read in vectors, past the first cache"
        assert not any(re.match(r"ATOM|MEMBAR.*GPU", name) for name in used), "changes wait"
        assert capability < 90 or any(name.startswith("REDG.E.ADD.F32x4") for name in used)
