import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordvane
from wordvane.network.kernels.rows import padded_copy, padded_zeros
from wordvane.training.cpu.merge import (
    BETWEEN_MACHINES,
    BETWEEN_THREADS,
    DAMPING,
    INPUT_AXIS_DAMPING,
    OUTPUT_AXIS_DAMPING,
    MergeRule,
    common_axis,
    merge_replicas,
)

DIM = 20


def merged(base, changes, axis=None, is_output=False, rate=1e-8):
    """The change that the kernel makes to `base`, after checking that every replica receives it."""
    shared, replicas = padded_copy(base), [padded_copy(base + change) for change in changes]
    unit = padded_copy(np.zeros((1, DIM)) if axis is None else axis[None])[0]
    merge_replicas(
        shared,
        np.array([replica.ctypes.data for replica in replicas], np.intp),
        0,
        len(base),
        MergeRule.of(unit, rate, is_output=is_output),
        padded_zeros(1, DIM),
        np.zeros(len(changes), np.intp),
    )
    assert all(np.array_equal(replica, shared) for replica in replicas)
    return shared[:, :DIM] - base


def plainly_merged(changes, axis, is_output, rate):
    along, rest = 0, np.zeros(DIM)
    axis_damping = rate * (OUTPUT_AXIS_DAMPING if is_output else INPUT_AXIS_DAMPING)
    for change in changes:
        across = change - (change @ axis) * axis
        rest += np.clip(1 - across @ rest / (across @ across + rate * DAMPING), 0, 1) * across
        along = along * axis_damping / (change @ change + axis_damping) + change @ axis
    return rest + along * axis


@given(st.integers(0, 2**32), st.integers(1, 9), st.booleans(), st.floats(0.01, 10))
def test_the_kernel_follows_the_rule(seed, replicas, is_output, rate):
    random = np.random.default_rng(seed)
    base, axis = random.normal(size=(5, DIM)).astype(np.float32), random.normal(size=DIM)
    axis /= np.linalg.norm(axis)
    changes = random.normal(size=(replicas, 5, DIM)) + random.normal(size=(5, DIM))
    changes *= random.random((replicas, 5, 1)) < 0.7
    expected = [plainly_merged(changes[:, row], axis, is_output, rate) for row in range(5)]
    np.testing.assert_allclose(merged(base, changes, axis, is_output, rate), expected, atol=1e-4)


def test_unrelated_changes_add_up():
    changes = np.eye(DIM)[:8, None]
    np.testing.assert_allclose(merged(np.ones((1, DIM)), changes), changes.sum(axis=0))


def test_the_same_correction_counts_once():
    change = np.linspace(-1, 2, DIM)[None]
    np.testing.assert_allclose(merged(np.ones((1, DIM)), [change] * 64), change, atol=1e-4)


@pytest.mark.parametrize("is_output", [False, True])
@pytest.mark.parametrize("replicas", [8, 64])
def test_a_long_change_along_the_axis_counts_about_once(replicas, is_output):
    axis = np.eye(DIM)[0]
    change = merged(np.ones((1, DIM)), [3 * axis[None]] * replicas, axis, is_output, rate=0.025)
    np.testing.assert_allclose(change[0], 3 * axis, rtol=0.2)


def test_single_steps_add_up_even_if_they_agree():
    step, axis = np.full((1, DIM), 0.002), np.eye(DIM)[0]
    change = merged(np.ones((1, DIM)), [step] * 8, axis, rate=0.025)
    np.testing.assert_allclose(change, 8 * step, rtol=0.02)


def test_the_common_axis_is_the_main_direction_of_the_rows():
    rows = np.random.default_rng(0).normal(size=(300, DIM)) + np.linspace(0, 2, DIM)
    assert abs(common_axis(rows) @ np.linalg.svd(rows)[2][0]) > 0.999
    assert not common_axis(np.zeros((3, DIM))).any()


def test_rarer_rows_are_merged_less_often():
    assert [BETWEEN_THREADS.rows(number) // 1024 for number in range(1, 9)] == [
        1,
        8,
        1,
        64,
        1,
        8,
        1,
        512,
    ]


def test_the_longer_rounds_of_fewer_workers_take_more_rows():
    two = BETWEEN_MACHINES.for_replicas(2)
    assert [two.rows(2**power) for power in range(5)] == [2048, 4096, 8192, 16384, 32768]
    assert BETWEEN_MACHINES.for_replicas(8) == BETWEEN_MACHINES.for_replicas(99) == BETWEEN_MACHINES


@pytest.mark.parametrize("deterministic", [False, True])
def test_many_threads_learn_as_well_as_one(shared_data, deterministic):
    text = wordvane.prepare(shared_data / "corpora" / "ptb.train.txt.xz")
    options = {"epochs": 3, "validation": shared_data / "corpora" / "ptb.valid.txt.xz"}
    one = wordvane.train(text, threads=1, **options).history
    many = wordvane.train(text, threads=16, deterministic=deterministic, **options).history
    assert many[-1].validation_loss == pytest.approx(one[-1].validation_loss, rel=0.02)
    assert one[-1].validation_loss < 0.98 * one[0].validation_loss
