import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wordvane.training.distributed.ray import PIECE_BYTES, from_chunks, in_chunks

SIZES = [0, 1, PIECE_BYTES // 4 - 1, PIECE_BYTES // 4, PIECE_BYTES, 2 * PIECE_BYTES + 1]


@given(st.lists(st.sampled_from(SIZES), max_size=8))
def test_a_message_arrives_whole_in_pieces_small_enough_to_go_with_a_call(sizes):
    random = np.random.default_rng(0)
    arrays = [random.integers(256, size=size, dtype=np.uint8) for size in sizes]
    pieces = in_chunks(("topic", arrays))
    assert max(map(len, pieces)) <= PIECE_BYTES
    topic, received = from_chunks(pieces)
    assert topic == "topic"
    assert [each.tobytes() for each in received] == [each.tobytes() for each in arrays]
