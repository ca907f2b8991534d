import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wordvane.network.kernels.rows import padded_copy, padded_zeros
from wordvane.training.cpu.merge import MergeRule, merge_replicas
from wordvane.training.distributed.sync import Changes

DIM, ROWS = 20, 12


def test_only_touched_rows_are_sent_at_two_bytes_a_number():
    base = padded_copy(np.random.default_rng(0).normal(size=(ROWS, DIM)))
    own = padded_copy(base)
    own[[1, 4, 9], 3] += 1e-3
    changes = Changes.between(base, own, range(2, ROWS), DIM)
    assert changes.rows.tolist() == [4, 9]
    assert changes.size == 2 * (4 + 2 * DIM)


def test_rounding_is_relative_to_the_change_and_unbiased():
    random = np.random.default_rng(0)
    base = padded_copy(random.normal(size=(2000, DIM)))
    own = padded_copy(base[:, :DIM] + random.uniform(0.01, 0.1, (2000, DIM)))
    wanted, before = (own - base)[:, :DIM], base.copy()
    Changes.between(base, own, range(2000), DIM).add_to(base, mirror=own)
    errors = (base - before)[:, :DIM] / wanted - 1
    assert np.abs(errors).max() < 0.004
    assert abs(errors.mean()) < 5e-5
    assert np.array_equal(own, base)


def test_a_diverged_row_stays_visible():
    base, own = padded_zeros(2, DIM), padded_zeros(2, DIM)
    own[0, 0], own[1, 0] = np.nan, np.inf
    Changes.between(base, own, range(2), DIM).add_to(base, mirror=own)
    assert not np.isfinite(base[:, 0]).any()


@given(st.integers(0, 2**32), st.integers(1, 9), st.booleans())
def test_workers_merge_as_threads_do(seed, count, is_output):
    random = np.random.default_rng(seed)
    base, direction = padded_copy(random.normal(size=(ROWS, DIM))), random.normal(size=(1, DIM))
    unit = padded_copy(direction / np.linalg.norm(direction))[0]
    rule = MergeRule.of(unit, 1, is_output=is_output)
    changes = random.normal(size=(count, ROWS, DIM)) + random.normal(size=(ROWS, DIM))
    changes *= random.random((count, ROWS, 1)) < 0.5
    replicas = [padded_copy(base[:, :DIM] + change) for change in changes]
    sent = [Changes.between(base, replica, range(ROWS), DIM) for replica in replicas]

    expected, addresses = padded_copy(base), np.array([each.ctypes.data for each in replicas])
    scratch = padded_zeros(1, DIM), np.zeros(count, np.intp)
    merge_replicas(expected, addresses, 0, ROWS, rule, *scratch)
    for rows in (range(5), range(5, ROWS)):
        merged = Changes.merged([each.within(rows) for each in sent], rule)
        merged.add_to(base)
    np.testing.assert_allclose(base, expected, atol=0.05)
