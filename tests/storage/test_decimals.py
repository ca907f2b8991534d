import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wordvane.storage.decimals import parse_rows
from wordvane.vectors.formats.text import PADDING, parse_line, text_rows


def parse(content, rows, dim):
    matrix, spans = np.empty((rows, dim), np.float32), np.empty((rows, 2), np.intp)
    _, found = parse_rows(
        np.frombuffer(content + PADDING, np.uint8), 0, len(content), matrix, spans
    )
    return matrix[:found]


def test_any_float_is_printed_exactly_and_briefly():
    bits = np.random.default_rng(0).integers(1 << 32, size=60_000, dtype=np.uint32)
    powers = np.concatenate([2.0 ** np.arange(-149, 128), 10.0 ** np.arange(-45, 39)]).astype("f4")
    edges = [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), [-0.0, 7.038531e-26]]
    values = np.concatenate([bits.view(np.float32), *edges], dtype=np.float32)
    values = values[np.isfinite(values)]
    printed = bytes(text_rows([b"k"] * len(values), values[:, None]))
    numbers = printed.split()[1::2]
    assert np.array(list(map(float, numbers)), np.float32).tobytes() == values.tobytes()
    assert parse(printed, len(values), 1).tobytes() == values.tobytes()
    assert sum(map(len, numbers)) < 1.01 * sum(map(len, map(str, values)))


def test_round_numbers_look_as_people_write_them():
    row = np.array([[0, 0.1, -12.5, 300, 0.00025, 1e-7, 3e20]], np.float32)
    assert bytes(text_rows([b"a"], row)) == b"a 0.0 0.1 -12.5 300.0 0.00025 1.0e-07 3.0e+20\n"


NUMBERS = st.from_regex(r"-?[0-9]{0,22}\.?[0-9]{0,26}([eE][-+]?[0-9]{0,4})?", fullmatch=True)
HALFWAY = st.floats(-1e6, 1e6, width=32).map(
    lambda x: repr(x + float(np.spacing(np.float32(x))) / 2)
)


@settings(max_examples=400)
@given(NUMBERS | HALFWAY | st.text("0123456789.eE+-_ \t\r\0é:/", max_size=12))
def test_the_kernel_takes_a_line_only_as_python_would(field):
    line = f"key {field}".encode()
    if len(taken := parse(line, 1, 1)):
        assert taken[0].tobytes() == parse_line(line, 1, False)[1].tobytes()


def test_the_kernel_takes_the_lines_that_real_tools_write():
    line = b"key -1.671300083398818970e-02 7.513586315326393E-4\t0.123456 1 .5 \r\n"
    assert parse(line, 1, 5).tobytes() == parse_line(line, 5, False)[1].tobytes()
