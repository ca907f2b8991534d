import numpy as np
import pytest

from wordvane.text.encode import scan


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (scan.LINES, "a b c  d  e"),
        (scan.ROWS, "a b c d  e"),
        (scan.FIELDS, "a\u3000b c d  e"),
    ],
)
def test_each_mode_has_its_own_spaces_and_line_ends(mode, expected):
    for indent in range(70):
        data = (" " * indent + "a\u3000b\tc\rd\r\ne").encode()
        starts, ends = np.empty((2, len(data)), np.int64)
        spans = scan.find_spans(np.frombuffer(data, np.uint8), mode, starts, ends)
        assert [data[starts[at] : ends[at]].decode() for at in range(spans)] == expected.split(" ")
