import numpy as np
import pytest
from numba import njit

from wordvane.jit.compile import OPTIONS
from wordvane.jit.random import below, random_bits


@njit(**OPTIONS)
def draw(bits, numbers, bound):
    for counter in range(len(bits)):
        bits[counter] = random_bits(counter + 1)
        numbers[counter] = below(bits[counter], bound)


@pytest.fixture(scope="module")
def draws():
    bits, numbers = np.zeros(100_000, np.uint64), np.zeros(100_000, np.intp)
    draw(bits, numbers, 7)
    return bits, numbers


def test_the_bits_are_splitmix64s_from_a_seed_of_zero(draws):
    assert draws[0][:3].tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


def test_consecutive_draws_are_uniform_and_unrelated(draws):
    pairs = np.bincount(7 * draws[1][::2] + draws[1][1::2])
    assert pairs == pytest.approx([50_000 / 49] * 49, rel=0.12)
