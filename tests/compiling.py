"""Compiles the GPU's kernels as a real run would, for a GPU that is not there.

`python compiling.py CAPABILITY OPTIONS...` prints a line of JSON for each kernel that it compiles.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import triton
from stepping import Setup, skewed_text
from tiling import Launcher
from triton.backends.compiler import GPUTarget

from wordvane.training.gpu import device

INSTRUCTION = re.compile(r"\*/\s+(?:@!?U?P\w+\s+)?([A-Z][\w.]+)")


def resources(compiled):
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "kernel.cubin")
        binary.write_bytes(compiled.asm["cubin"])
        dump = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary]
        dump += ["-sass"] * (compiled.name == "learn_tiles")  # which takes a second
        listing = subprocess.check_output(dump, text=True)
    registers, stack = map(int, re.search(r"REG:(\d+) STACK:(\d+)", listing).groups())
    return {
        "kernel": compiled.name,
        "registers": registers,
        "spilled": stack,
        "shared": compiled.metadata.shared,
        "instructions": sorted(set(INSTRUCTION.findall(listing))),
    }


def main(capability, *runs):
    target, run = GPUTarget("cuda", int(capability), 32), triton.JITFunction.run
    driver = SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)
    device.is_interpreted = lambda: True  # so that the tensors stay on the processor

    def compile_only(kernel, *arguments, warmup, **options):
        compiled = run(kernel, *arguments, warmup=True, **options)
        print(json.dumps(asked | resources(compiled)))

    triton.JITFunction.run = compile_only
    for asked in map(json.loads, runs):
        Launcher(Setup(skewed_text(20), **asked)).tiles.run(0, range(1), np.ones(1))


if __name__ == "__main__":
    main(*sys.argv[1:])
