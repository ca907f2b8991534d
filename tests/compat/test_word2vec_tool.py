import io

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from wordvane.compat.word2vec_tool import write_fixed_rows


@given(st.lists(st.floats(-(2**39), 2**39, width=32) | st.floats(-2, 2, width=32), min_size=1))
@example([-0.0, -1e-9, 2**-7, 3 * 2**-7, 0.9999996, 9.9999996, 10.0])
def test_rows_are_printed_as_printf_prints_them(numbers):
    matrix, file = np.array([numbers, numbers[::-1]], np.float32), io.BytesIO()
    write_fixed_rows(file, [b"a", b"bc"], matrix)
    line = b"%b " + b"%f " * len(numbers) + b"\n"
    assert file.getvalue() == line % (b"a", *matrix[0]) + line % (b"bc", *matrix[1])
