import io
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from wordvane.text.sources import lines

PIECES = [b"a", b"\n", "é".encode(), "猫".encode(), "猫".encode()[:2], b"\x80", b"\xff"]


@given(
    st.lists(st.sampled_from(PIECES)).map(b"".join),
    st.integers(1, 7),
    st.sampled_from(["replace", "backslashreplace"]),
)
def test_bad_bytes_are_replaced_alike_wherever_a_block_ends(data, size, undecodable):
    with mock.patch.object(lines, "BLOCK_BYTES", size):
        chunks = list(lines.utf8_chunks(io.BytesIO(data), "text", "utf-8", undecodable))
    assert b"".join(chunks) == data.decode(errors=undecodable).encode()
