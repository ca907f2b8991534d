import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wordvane.training.distributed.ray import CHUNK_BYTES, from_chunks, to_chunks

SIZES = [0, 1, CHUNK_BYTES // 4 - 1, CHUNK_BYTES // 4, CHUNK_BYTES, 2 * CHUNK_BYTES + 1]


@given(st.lists(st.sampled_from(SIZES), max_size=8))
def test_a_message_arrives_whole_in_chunks_small_enough_to_go_with_a_call(sizes):
    random = np.random.default_rng(0)
    arrays = [random.integers(256, size=size, dtype=np.uint8) for size in sizes]
    chunks = to_chunks(("tag", arrays))
    assert max(map(len, chunks)) <= CHUNK_BYTES
    tag, received = from_chunks(chunks)
    assert tag == "tag"
    assert [each.tobytes() for each in received] == [each.tobytes() for each in arrays]
