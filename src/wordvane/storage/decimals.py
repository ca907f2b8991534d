"""Kernels that turn rows of float32 into decimal text and back, exactly."""

from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import eight_bytes, peek, poke, trailing_zeros

NEWLINE, SPACE, TAB, RETURN, PLUS, MINUS, POINT, ZERO, LETTER_E = b"\n \t\r+-.0e"
LOWER_CASE = 0x20
MAX_POWER = 80
POWERS = np.array([float(f"1e{exponent}") for exponent in range(-MAX_POWER, MAX_POWER + 1)])
# The distance between neighbouring float32s, for each value of the exponent field.
SPACINGS = 2.0 ** (np.arange(256).clip(1) - 150.0)
THREE_DIGITS = np.frombuffer(b"".join(b"%03d" % number for number in range(1000)), np.uint8)
EACH_BYTE = 0x0101010101010101
LARGEST = float(np.finfo(np.float32).max)
# Far more than the rounding error of the few float64 steps that build a number.
MAX_ERROR = 1e-14


@kernel
def parse_rows(text: Any, at: int, end: int, matrix: Any, key_spans: Any) -> tuple[int, int]:
    """Reads lines from `at` until one needs the slow parser. Returns its start, and the count."""
    rows, dim = 0, matrix.shape[1]
    while at < end and rows < len(matrix):
        cursor = at
        while peek(text, cursor) > SPACE:
            cursor += 1
        if cursor == at:
            break
        poke(key_spans, 2 * rows, at)
        poke(key_spans, 2 * rows + 1, cursor)
        for column in range(dim):
            if not _is_space(peek(text, cursor)):
                return at, rows
            cursor += 1
            while _is_space(peek(text, cursor)):
                cursor += 1
            value, cursor = parse_number(text, cursor)
            # Only Python's exact parser can round a number that is halfway between two float32s.
            rounded = np.float32(value * (1 - MAX_ERROR))
            if not abs(value) <= LARGEST or rounded != np.float32(value * (1 + MAX_ERROR)):
                return at, rows
            poke(matrix, rows * dim + column, rounded)
        while _is_space(peek(text, cursor)) or peek(text, cursor) == RETURN:
            cursor += 1
        if peek(text, cursor) != NEWLINE:
            break
        at, rows = cursor + 1, rows + 1
    return at, rows


@inline
def _is_space(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB)


@inline
def parse_number(text: Any, at: int) -> tuple[float, int]:
    """The value, or NaN, and where it ends."""
    negative = peek(text, at) == MINUS
    start = at + negative
    value, at = _more_digits(text, start, 0.0)
    digits, exponent = at - start, 0
    if peek(text, at) == POINT:
        # Sixteen digits without a branch: their number varies, and mispredictions are slow.
        first, count = _leading_digits(eight_bytes(text, at + 1))
        second, more = _leading_digits(eight_bytes(text, at + 9) if count == 8 else 0)
        value = (value * POWERS[MAX_POWER + count] + first) * POWERS[MAX_POWER + more] + second
        value, stop = _more_digits(text, at + 1 + count + more, value)
        digits, exponent, at = digits + stop - at - 1, at + 1 - stop, stop
    if peek(text, at) | LOWER_CASE == LETTER_E:
        sign = peek(text, at + 1)
        start = at + 1 + ((sign == MINUS) | (sign == PLUS))
        stated, at = _more_digits(text, start, 0.0)
        if not 0 < at - start < 4:
            return np.nan, at
        exponent += -int(stated) if sign == MINUS else int(stated)
    if digits == 0 or abs(exponent) > MAX_POWER:
        return np.nan, at
    return np.copysign(value * peek(POWERS, MAX_POWER + exponent), 0.5 - negative), at


@inline
def _more_digits(text: Any, at: int, value: float) -> tuple[float, int]:
    while ZERO <= peek(text, at) <= ZERO + 9:
        value = 10 * value + (peek(text, at) - ZERO)
        at += 1
    return value, at


@inline
def _leading_digits(word: int) -> tuple[int, int]:
    """The value of the leading digits of eight bytes, and their count."""
    digits = word ^ (ZERO * EACH_BYTE)
    others = (((digits + 0x76 * EACH_BYTE) | digits) >> 7) & EACH_BYTE
    count = trailing_zeros(others) >> 3
    digits = digits << (32 - 4 * count) << (32 - 4 * count)
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
    return (digits * 10000 + (digits >> 32)) & 0xFFFFFFFF, count


@kernel
def print_rows(prefixes: Any, prefix_ends: Any, bits: Any, separator: int, text: Any) -> int:
    """Writes a line for each row of float32 bits. Returns the length of the text."""
    at = copied = 0
    dim = bits.shape[1]
    for row in range(len(bits)):
        while copied < peek(prefix_ends, row):
            poke(text, at, peek(prefixes, copied))
            at, copied = at + 1, copied + 1
        for column in range(dim):
            at = print_number(np.int64(peek(bits, row * dim + column)), text, at) + 1
            poke(text, at - 1, separator)
        poke(text, at - 1, NEWLINE)
    return at


@inline
def print_number(bits: Any, text: Any, at: int) -> int:
    poke(text, at, MINUS)
    at += bits >> 31
    digits, count, exponent = _shortest_digits(bits & 0x7FFFFFFF)
    if -5 < exponent < 0:
        for place in range(5):
            poke(text, at + place, POINT if place == 1 else ZERO)
        return _print_digits(digits, count, text, at + 1 - exponent)
    whole = exponent + 1 if 0 <= exponent < 8 else 1
    end = max(_print_digits(digits, count, text, at + 1), at + whole + 2)
    carried = POINT
    for place in range(at + whole, at - 1, -1):
        displaced = peek(text, place)
        poke(text, place, carried)
        carried = displaced
    if whole == exponent + 1:
        return end
    poke(text, end, LETTER_E)
    poke(text, end + 1, MINUS if exponent < 0 else PLUS)
    poke(text, end + 2, ZERO + abs(exponent) // 10)
    poke(text, end + 3, ZERO + abs(exponent) % 10)
    return end + 4


@inline
def _shortest_digits(bits: int) -> tuple[int, int, int]:
    """Nine digits, how many of them are significant, and the decimal exponent."""
    if bits == 0:
        return 0, 1, 0
    biased_exponent, fraction = bits >> 23, bits & 0x7FFFFF
    spacing = peek(SPACINGS, biased_exponent)
    value = (fraction + ((biased_exponent > 0) << 23)) * spacing
    exponent = (biased_exponent - 127) * 1233 >> 12  # log10(2) is 1233 / 4096
    exponent += value >= peek(POWERS, MAX_POWER + exponent + 1)
    while value < peek(POWERS, MAX_POWER + exponent):
        exponent -= 1
    scale = peek(POWERS, MAX_POWER + 8 - exponent)
    value *= scale
    # A decimal this close reads back the same. Below a power of two, the spacing halves.
    tolerance = spacing * scale * (0.499 if fraction else 0.249)
    eight, seven, six = _round(value, 10), _round(value, 100), _round(value, 1000)
    fits = (
        abs(eight - value) < tolerance,
        abs(seven - value) < tolerance,
        abs(six - value) < tolerance,
    )
    digits = int(six if fits[2] else seven if fits[1] else eight if fits[0] else np.rint(value))
    if digits == 10**9:
        return 10**8, 1, exponent + 1
    return digits, 9 - fits[0] - fits[1] - fits[2], exponent


@inline
def _round(value: float, step: int) -> float:
    return np.rint(value * (1 / step)) * step  # type: ignore[no-any-return]


@inline
def _print_digits(digits: int, count: int, text: Any, at: int) -> int:
    """Writes all nine digits, and returns the end of the significant ones."""
    unsigned, thousand = np.uint64(digits), np.uint64(1000)
    for group in range(3):
        triple, unsigned = np.intp(unsigned % thousand), unsigned // thousand
        for place in range(3):
            poke(text, at + 6 - 3 * group + place, peek(THREE_DIGITS, 3 * triple + place))
    while peek(text, at + count - 1) == ZERO and count > 1:
        count -= 1
    return at + count
