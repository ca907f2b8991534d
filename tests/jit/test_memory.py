import platform

import pytest
from programs import run_python

# It is only compiled, so this processor need not have AVX-512.
SEARCH_ASSEMBLY = """
from numba import types
from wordvane.lm.backoff.search import score_stream
kinds = types.int64[:, ::1], types.int32[::1], types.float32[::1], types.uint8[::1]
score_stream.compile(kinds)
print(score_stream.inspect_asm(kinds))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
def test_the_trie_search_is_vectorised_without_gathers(tmp_path):
    target = {"NUMBA_CPU_NAME": "icelake-server", "NUMBA_CPU_FEATURES": "+avx2,+avx512f"}
    assembly = run_python(SEARCH_ASSEMBLY, NUMBA_CACHE_DIR=tmp_path, **target)
    assert "vpsrav" in assembly or "vpsrlv" in assembly
    assert "vpgather" not in assembly
    assert "vgather" not in assembly
