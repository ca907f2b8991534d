import numpy as np
import pytest
import reference_neural as reference
from hypothesis import given
from hypothesis import strategies as st

from wordvane import train_lm
from wordvane.lm.markers import END, NO_CONTEXT, START
from wordvane.lm.neural import losses as outputs
from wordvane.lm.neural import optimizers
from wordvane.lm.neural.losses import Minibatch
from wordvane.lm.neural.network import NgramNetwork, histories_at, is_predicted
from wordvane.lm.neural.ngram import Gradient, Ngram
from wordvane.lm.neural.stepper import Batches

LOSSES = "sampled", "softmax", "negative", "hierarchical"
streams = st.lists(st.integers(-1, 6), max_size=60).map(lambda rows: np.int32([START, *rows]))


@given(streams, st.integers(1, 12))
def test_a_history_stops_at_the_start_of_its_sentence(stream, order):
    found = histories_at(stream, np.flatnonzero(is_predicted(stream)), order - 1).tolist()
    expected = [history for history, _ in reference.examples(stream, order)]
    assert found == [each + [-1] * (order - 1 - len(each)) for each in expected]


@given(streams, st.integers(1, 70), st.integers(0, 3))
def test_an_epoch_takes_every_word_once(stream, batch_size, epoch):
    shuffle = Batches(stream, batch_size, seed=1)
    batches = [shuffle.indices(epoch, step) for step in range(shuffle.steps)]
    assert max(map(len, batches)) <= batch_size
    assert sorted(np.concatenate(batches)) == np.flatnonzero(is_predicted(stream)).tolist()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "form", [{}, {"hidden": 0}, {"history": "sum"}, {"order": 1}, {"order": 2}], ids=str
)
def test_probabilities_follow_the_formulas_and_sum_to_one(texts, held_out, monkeypatch, form, loss):
    model = train_lm(texts[:100], method="neural", loss=loss, dim=10, epochs=2, **form)
    monkeypatch.setattr(outputs, "SCORES_AT_ONCE", 500)  # so the vocabulary takes several blocks
    stream = np.concatenate(
        [model.vocabulary.encode(held_out[:4], bos=bos).stream for bos in (1, 0)]
    )
    scores = model.score_stream(stream)[0][is_predicted(stream)]
    for score, (history, row) in zip(scores, reference.examples(stream, model.order), strict=True):
        expected = reference.distribution(model.network.arrays(), loss, history)
        found = model.distribution(np.int32([NO_CONTEXT, *history[::-1]]))
        assert found.sum() == pytest.approx(1, abs=1e-6)
        np.testing.assert_allclose(found, expected, rtol=1e-4)
        assert score == pytest.approx(np.log10(expected[row]), abs=1e-5)


def test_the_textbook_form_is_plain_gradient_ascent():
    texts, rate, epochs = ["a b a a c", "b b c a", "c"], 0.5, 3
    options = {"history": "sum", "dim": 5, "batch_size": 1, "learning_rate": rate, "epochs": epochs}
    model = train_lm(texts, method="neural", **options)
    start = NgramNetwork.untrained(model.settings, model.network.counts).matrices
    assert start.keys() == {"input", "output"}
    expected = {name: matrix.astype(float) for name, matrix in start.items()}
    stream = model.vocabulary.encode(texts).stream
    at = dict(zip(np.flatnonzero(stream != START), reference.examples(stream, 3), strict=True))
    shuffle, steps = Batches(stream, 1, seed=1), epochs * len(stream)
    for step in range(steps):
        for place in shuffle.indices(*divmod(step, len(stream))):
            now = rate - (rate - rate / 250) * step / steps
            reference.textbook_step(expected["input"], expected["output"], *at[place], now)
    for name, matrix in expected.items():
        assert np.abs(matrix - start[name]).max() > 0.1
        np.testing.assert_allclose(model.network.matrices[name], matrix, atol=1e-4)


@pytest.mark.parametrize("dropout", [0, 0.3])
@pytest.mark.parametrize(("positional", "units"), [(True, 4), (True, 0), (False, 0)])
def test_gradients_match_finite_differences(positional, units, dropout):
    random, architecture = np.random.default_rng(0), Ngram(5, 3, positional, units)
    shapes = architecture.shapes(6)
    matrices = {name: random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    stream = np.int32([START, 3, 4, 3, 3, 5, 0, 4, END, NO_CONTEXT, 4, END])
    places = np.flatnonzero(is_predicted(stream))
    histories, output = histories_at(stream, places, 5), outputs.Softmax("input", random.random(6))

    def mask(like):
        return (np.random.default_rng(1).random(like.shape) >= dropout) / (1 - dropout)

    def learn():
        made = architecture.forward(matrices, histories, mask if dropout else None)
        return made, output.learn(
            matrices["input"], Minibatch(made.hidden, stream[places], 1, random)
        )

    made, lesson = learn()
    found = {name: np.zeros(shape) for name, shape in shapes.items()}
    for name, values, rows in lesson.gradients + architecture.backward(
        matrices, made, lesson.errors
    ):
        found[name][slice(None) if rows is None else rows] += values
    for name, matrix in matrices.items():
        for index in np.ndindex(matrix.shape):
            losses = []
            for change in 1e-6, -2e-6, 1e-6:
                matrix[index] += change
                losses.append(learn()[1].loss)
            assert found[name][index] == pytest.approx((losses[1] - losses[0]) / 2e-6, abs=1e-5)


def test_sampled_softmax_points_the_way_of_the_full_one():
    random, counts = np.random.default_rng(0), 20_000 // np.arange(1, 401)
    counts[START] = 0
    log_prior = np.log(counts + 0.5)
    rows, hidden = random.normal(0, 0.4, (400, 4)), np.tile(random.normal(0, 1, 4), (32, 1))
    sampled = outputs.SampledSoftmax("input", log_prior, counts, draws=64)
    gaps, spreads = [], []
    for _ in range(300):
        targets = random.choice(400, 32, p=counts / counts.sum())
        exact, drawn = (
            each.learn(rows, Minibatch(hidden, targets, 1, random))
            for each in (outputs.Softmax("input", log_prior), sampled)
        )
        assert len(drawn.gradients[0].rows) < 100
        gaps.append([*(drawn.errors - exact.errors).mean(axis=0), (drawn.loss - exact.loss) / 32])
        spreads.append(exact.errors.mean(axis=0))
    assert np.abs(np.mean(gaps, axis=0)).max() < 0.02
    assert np.abs(np.mean(spreads, axis=0)).max() > 0.1


def test_tiles_take_the_hierarchical_steps_one_example_after_another(texts):
    model = train_lm(texts[:100], method="neural", loss="hierarchical", dim=10, epochs=1)
    network, random = model.network, np.random.default_rng(0)
    hidden, targets = np.float32(random.normal(size=(9, 10))), np.int32([0, 2, 3, 3, 9, 3, 2, 7, 8])
    expected, errors = network.outputs.astype(float), np.zeros((9, 10))
    for row, target, error in zip(hidden, targets, errors, strict=True):
        child = ~(target - (target > START))
        while child:
            child, code = np.argwhere(network.tree == child)[0]
            gain = 1 - code - 1 / (1 + np.exp(-expected[child] @ row))
            error += gain * expected[child]
            expected[child] += 0.1 * gain * row
    lesson = network.output.learn(network.outputs, Minibatch(hidden, targets, 0.1, random))
    np.testing.assert_allclose(lesson.errors, errors, atol=1e-3)
    np.testing.assert_allclose(network.outputs, expected, atol=1e-3)


def test_adaptive_steps_follow_their_formulas():
    random, rate, rows = np.random.default_rng(0), 0.1, np.array([2, 0])
    matrices = {name: np.float32(random.normal(size=(3, 20))) for name in ("input", "expand")}
    inputs, dense = (matrix.astype(float) for matrix in matrices.values())
    steps = optimizers.AdaptiveOptimizer(
        matrices | optimizers.AdaptiveOptimizer.initial_state(matrices)
    )
    mean, square, row_squares = 0, 0, 0.1**2
    for step in range(1, 60):
        values = np.float32(random.normal(size=(3, 20)))
        steps.apply(
            [Gradient("expand", values), Gradient("input", values[:2], rows)], rate, step - 1
        )
        mean, square = 0.9 * mean + 0.1 * values, 0.99 * square + 0.01 * values**2
        adam = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step))
        dense += rate * (adam * min(1, step / 50) - 0.4 * dense)
        row_squares = 0.999 * row_squares + 0.001 * (values[:2] ** 2).mean(axis=1, keepdims=True)
        inputs[rows] += rate * (3 * values[:2] / np.sqrt(row_squares) - 0.03 * inputs[rows])
    np.testing.assert_allclose(matrices["expand"], dense, atol=1e-3)
    np.testing.assert_allclose(matrices["input"], inputs, atol=1e-3)
