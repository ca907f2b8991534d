"""Holds every number of both tutorials to the library.

For each section, `Tutorial` gives the section's numbers in the order in which the page prints them,
with the words of its tables and diagrams. Code, and formulas in the prose, are left out of that.
"""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import reference
from stepping import Setup, Window

from docs.pages import PAGES, ROOT
from docs.running import run_python
from wordvane.network.windows import Windows

# The tutorial's own choices. Rows are in the order of the word ids, and of the tree's nodes.
THE, CAT, SLEPT, RAN, DOG = range(5)
INPUTS = np.array([[1.2, 0.2], [0.5, -1.0], [0.8, 0.8], [0.6, 1.0], [-0.4, 0.6]])
OUTPUTS = np.array([[0.2, 0.4], [0.4, -0.2], [-0.6, 0.2], [-0.2, -0.4], [0.8, 0.4]])
NODES = np.array([[0.6, -0.4], [-0.4, 0.2], [0.2, 0.2], [-0.2, 0.6]])
NODE_NAMES = "ABCD"
WINDOW = Window([THE], CAT, [SLEPT])
NOISE = [THE, DOG]
RATE = 0.1
EXPONENT = 0.75

NUMBER = r"(?<![A-Za-z\d.])[−-]?\d+(?:\.\d+)?"
SLACK = 1e-4  # for float32 and the kernel's logistic function, on top of the page's rounding


class Step:
    """One real training step on the tutorial's window, from the tutorial's matrices."""

    def __init__(self, sentences, architecture, loss):
        options = {"dim": 2, "window": 1, "combine": "mean", "min_count": 1, "subsample": 0}
        options |= {"negatives": len(NOISE), "noise_exponent": EXPONENT, "learning_rate": RATE}
        self.setup = Setup(sentences, architecture=architecture, loss=loss, **options)
        self.name, self.network = loss, self.setup.network
        self.before = {"input": INPUTS, loss: NODES if loss == "hierarchical" else OUTPUTS}
        self.seed = next(seed for seed in range(1000) if self._draws_the_noise(seed))
        self.loss = self._take(self.seed, self.before)[0]
        self.after = {name: matrix.copy() for name, matrix in self.setup.matrices().items()}
        self.loss_after = self._take(self.seed, self.after)[0]
        self._set(self.before)

    def gradient(self, name):
        return (self.after[name] - self.before[name]) / RATE

    def hidden(self):
        windows = Windows(np.array([CAT]), np.array([WINDOW.words]), np.array([WINDOW.offsets]))
        return self.network.architecture.forward(self.network.parameters.unpadded(2), windows)[0][0]

    def probabilities(self, hidden):
        (loss,) = self.network.losses
        return np.exp(loss.log_probabilities(self.before[self.name], hidden[None])[0])

    def check_working(self, hidden, errors, sources):
        """The page's rule, from its errors `g`, must give what the step did."""
        passed_back = sources.T @ errors @ self.before[self.name]
        np.testing.assert_allclose(self.gradient("input"), passed_back, atol=2 * SLACK)
        np.testing.assert_allclose(self.gradient(self.name), errors.T @ hidden, atol=2 * SLACK)

    def _draws_the_noise(self, seed):
        return self.name != "negative" or sorted(self._take(seed, self.before)[1]) == NOISE

    def _set(self, matrices):
        for name, matrix in self.setup.matrices().items():
            matrix[:] = matrices[name]

    def _take(self, seed, matrices):
        """The loss before the step, and its noise words."""
        self._set(matrices)
        if self.name == "softmax":
            return self.setup.softmax_step([WINDOW], RATE, None), None
        [(_, noise)], loss, _ = self.setup.sparse_steps([WINDOW], RATE, seed, None)
        return loss, noise


class Tutorial:
    def __init__(self, page):
        self.text, self.made = page.path.read_text("utf-8"), {}
        for example in page.examples:
            run_python(example, page.path, self.made)
        self.words = list(self.made["model"].vectors.words)
        self.counts = self.made["model"].vectors.counts
        self.ids = [[*map(self.words.index, each)] for each in self.made["sentences"]]
        self.sentence = self.made["sentence"]

    def expected(self):
        sections = [[], self.corpus(), self.windows(), self.matrices()]
        sections += [self.mean(), self.softmax("cbow"), self.tree(), self.noise()]
        sections += [INPUTS[CAT], self.softmax("skipgram")]
        sections += [self.pairs("hierarchical"), self.pairs("negative"), self.training()]
        sections += [[], self.counted(), self.smoothed(), self.neural(), []]
        return [list(flattened(section)) for section in sections]

    def corpus(self):
        yield self.counts.sum(), len(self.words)
        yield zip(self.words, range(len(self.words)), self.counts, strict=True)

    def windows(self):
        examples = list(Setup(self.ids, window=1, fixed_window=True, subsample=0).examples())
        found = {(center, *context) for center, context, _ in examples}
        for example in (THE, CAT), (CAT, THE, SLEPT), (SLEPT, CAT):
            assert example in found
            yield [self.words[word] for word in example]
        yield len(examples), sum(len(context) for _, context, _ in examples)

    def matrices(self):
        yield zip(self.words, INPUTS, OUTPUTS, strict=True)
        yield RATE

    def mean(self):
        yield INPUTS[WINDOW.words], len(WINDOW.words), Step(self.ids, "cbow", "softmax").hidden()

    def softmax(self, architecture):
        step, is_cbow = Step(self.ids, architecture, "softmax"), architecture == "cbow"
        sources, targets = (WINDOW.words, [CAT]) if is_cbow else ([CAT], WINDOW.words)
        hidden, labels = step.hidden(), np.bincount(targets, minlength=len(self.words))
        scores, predicted = OUTPUTS @ hidden, step.probabilities(hidden)
        errors = labels - len(targets) * predicted
        step.check_working(hidden[None], errors[None], self._marked([sources]))
        if is_cbow:
            yield np.column_stack([OUTPUTS[THE], hidden]), scores[THE], np.exp(scores).sum()
        yield zip(self.words, scores, np.exp(scores), predicted, labels, errors, strict=True)
        yield predicted[targets], step.loss
        if is_cbow:
            yield errors[CAT], hidden, step.gradient("softmax")[CAT]
            for name, matrix in ("W", "input"), ("U", "softmax"):  # the page's own NumPy
                np.testing.assert_allclose(self.made[name], step.after[matrix], atol=1e-6)
        yield self._moves(step)

    def tree(self):
        step = Step(self.ids, "cbow", "hierarchical")
        tree, hidden = step.network.parameters.tree, step.hidden()

        def count(child):
            return self.counts[~child] if child < 0 else sum(map(count, tree[child]))

        def drawn(child):
            yield [self.words[~child]] if child < 0 else [], count(child)
            yield [] if child < 0 else zip((0, 1), map(drawn, tree[child]), strict=True)

        yield drawn(0), zip(NODE_NAMES, NODES, strict=True)
        yield self._decisions(step, hidden[None], [WINDOW.words])
        first, second = reference.sigmoid(NODES[:2] @ hidden)
        yield 1, first, second, step.probabilities(hidden)[CAT], step.loss
        yield step.probabilities(hidden), step.probabilities(hidden).sum(), self._moves(step)

    def noise(self):
        step = Step(self.ids, "cbow", "negative")
        noise = np.exp(step.network.losses[0].log_noise)
        shares = self.counts / self.counts.sum()
        yield EXPONENT, zip(self.words, shares, self.counts**EXPONENT, noise, strict=True)
        yield self._decisions(step, step.hidden()[None], [WINDOW.words])
        right, *wrong = reference.sigmoid(OUTPUTS[[CAT, *NOISE]] @ step.hidden())
        yield right, [(1, each) for each in wrong], step.loss, self._moves(step)

    def pairs(self, loss):
        step = Step(self.ids, "skipgram", loss)
        yield self._decisions(step, INPUTS[WINDOW.words], [[word] for word in WINDOW.words])
        yield step.loss, self._moves(step)

    def training(self):
        context = [self.words[word] for word in WINDOW.words]
        yield self.made["model"].center_probabilities(context)[[CAT, DOG]]

    def counted(self):
        bigrams, histories = self._bigrams()
        for pair, score in self._scored("mle", self.sentence):
            yield pair, bigrams[pair], histories[pair[0]], 10**score.log10_probability

    def smoothed(self):
        model, (bigrams, histories) = self.made["kneser_ney"], self._bigrams()
        discounts, same = model.describe()["discounts"]
        assert discounts == same

        def discount(count):
            return discounts[min(count, 3) - 1] if count else 0

        def unigram(word):
            return 10 ** model.score_word([], word).log10_probability

        yield discounts
        before = Counter(word for _, word in bigrams)
        total, freed = before.total(), sum(map(discount, before.values()))
        yield total, freed, len(model.words) - 1
        for word in self.words[RAN], "</s>":
            yield word, before[word], discount(before[word]), total
            yield freed, total, len(model.words) - 1, unigram(word)
        for (history, word), score in self._scored("kneser_ney", self.sentence):
            count, seen = bigrams[history, word], histories[history]
            freed = sum(discount(n) for pair, n in bigrams.items() if pair[0] == history)
            by_hand = (count - discount(count)) / seen + freed / seen * unigram(word)
            assert by_hand == pytest.approx(10**score.log10_probability, rel=1e-5)
            yield history, word, count, discount(count), seen, freed, seen, unigram(word), by_hand
        yield self._total(model)

    def neural(self):
        model, (the, dog, ran) = self.made["neural"], self.sentence
        rows = dict(zip(model.words, model.network.inputs, strict=True))
        hidden = rows[the] + rows[dog]
        yield the, dog, rows[the], rows[dog], hidden
        predicted = dict(model.predict_next([the, dog], None))
        outputs = dict(zip(model.words, model.network.outputs, strict=True))
        weights = {word: np.exp(u @ hidden) for word, u in outputs.items() if word != "<s>"}
        for word, weight in weights.items():
            assert predicted[word] == pytest.approx(weight / sum(weights.values()), rel=1e-4)
            yield word, outputs[word], outputs[word] @ hidden, predicted[word]
        yield predicted[ran], rows[self.words[CAT]], rows[dog]
        tokens = ["<s>", *self.sentence]
        for at, ((_, word), score) in enumerate(self._scored("neural", self.sentence)):
            yield tokens[max(at - 1, 0) : at + 1], word, 10**score.log10_probability
        yield self._total(model)
        for name in "mle", "kneser_ney", "neural":
            orders = self.made["sentences"][0], self.sentence, self.sentence[::-1]
            scores = self.made[name].score(orders).log10_probabilities
            yield [score if np.isfinite(score) else str(score) for score in scores]

    def _marked(self, sources):
        return np.array([np.bincount(words, minlength=len(self.words)) for words in sources])

    def _decisions(self, step, hidden, sources):
        """A table of yes-or-no decisions. With several hidden rows, each line names its word."""
        if step.name == "negative":
            names, decisions = self.words, reference.negative_decisions(CAT, NOISE)
        else:
            names = NODE_NAMES
            decisions = reference.path_decisions(step.network.parameters.tree, CAT)
        scores = hidden @ step.before[step.name].T
        predicted, errors = reference.sigmoid(scores), np.zeros_like(scores)
        for at, words in enumerate(sources):
            for row, label in decisions:
                errors[at, row] = label - predicted[at, row]
                yield [self.words[words[0]]] if len(sources) > 1 else []
                yield names[row], scores[at, row], predicted[at, row], label, errors[at, row]
        step.check_working(hidden, errors, self._marked(sources))

    def _moves(self, step):
        """A table of just the rows that the step changed, and then the loss before and after."""
        for name in step.name, "input":
            letter = {"input": "w", "hierarchical": "θ"}.get(name, "u")
            names = NODE_NAMES if name == "hierarchical" else self.words
            for row in np.flatnonzero(np.abs(step.gradient(name)).max(axis=1) > SLACK):
                yield f"{letter}[{names[row]}]", step.before[name][row]
                yield step.gradient(name)[row], step.after[name][row]
        yield step.loss, step.loss_after

    def _bigrams(self):
        marked = (["<s>", *each, "</s>"] for each in self.made["sentences"])
        pairs = [pair for each in marked for pair in pairwise(each)]
        return Counter(pairs), Counter(history for history, _ in pairs)

    def _scored(self, name, sentence):
        pairs = pairwise(["<s>", *sentence, "</s>"])
        return zip(pairs, self.made[name].per_token(sentence), strict=True)

    def _total(self, model):
        score = model.score([self.sentence])[0]
        return 10**score.log10_probability, score.log10_probability, score.perplexity


def flattened(values):
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        yield values
    else:
        for value in values:
            yield from flattened(value)


def printed(text, words):
    """Each section's heading, with its numbers and the words of its tables and diagrams."""
    word = rf"(?<!\w)(?:{'|'.join(words)}|</s>)(?!\w)"
    text = re.sub(r"(?s)```python.*?```|\]\(.*?\)", "", text)
    text = re.sub(r"(?m)^\|.*\n\|[-|]+\n", "", text)  # the tables' headers
    for section in re.split(r"(?m)^#+ ", text)[1:]:
        heading, _, body = section.partition("\n")
        found = []
        for part in re.split(r"(?m)(```(?s:.*?)```|^\|.*)", body):
            if part.startswith("```"):
                found += re.findall(f"{word}|{NUMBER}", part)
            elif part.startswith("|"):
                found += [each.strip("`") for each in re.findall(f"`.+?`|{NUMBER}", part)]
            else:
                found += re.findall(NUMBER, re.sub("`.+?`", "", part))
        yield heading, found


def agrees(shown, value):
    if isinstance(value, str) or not re.fullmatch(NUMBER, shown):
        return shown == value
    decimals = len(shown.partition(".")[2])
    # Only a value that is exact may be shown with fewer than two decimals.
    rounding = 0.5 * 10**-decimals if decimals > 1 else 0
    slack = min(SLACK, 0.1 * 10**-decimals)
    return abs(float(shown.replace("−", "-")) - value) <= rounding + slack


def mistakes(text, words, expected):
    for (heading, shown), values in zip(printed(text, words), expected, strict=True):
        wrong = [pair for pair in zip(shown, values, strict=False) if not agrees(*pair)]
        if wrong or len(shown) != len(values):
            yield f"{heading}: {len(shown)} of {len(values)} values; (page, library): {wrong}"


@pytest.fixture(scope="module", params=["tutorial.md", "tutorial.zh.md"])
def tutorial(request):
    made = Tutorial(PAGES[ROOT / "docs" / request.param])
    return made.text, made.words, made.expected()


def test_the_page_shows_what_the_library_computes(tutorial):
    assert list(mistakes(*tutorial)) == []


def test_an_edited_number_is_found(tutorial):
    text, *rest = tutorial
    skipped = r"(?m:^\|.*\n\|[-|]+\n)|```python(?s:.*?)```|```|`.+?`|\]\(.*?\)"
    numbers = [found for found in re.finditer(f"{skipped}|({NUMBER})", text) if found[1]]
    assert len(numbers) > 500
    for found in numbers[::7]:
        last = found.end() - 1
        edited = f"{text[:last]}{(int(text[last]) + 2) % 10}{text[last + 1 :]}"
        assert next(mistakes(edited, *rest), None), text[last - 40 : last + 40]
