import io
import itertools
import logging
import pickle
import sys
import threading
from collections import Counter
from concurrent.futures import Future

import numpy as np
import pytest
from programs import SMALL, topic_purity, topic_text, write_text

import wordvane
from wordvane.training import epoch_plan, loop
from wordvane.training.cpu.merge import SyncSchedule
from wordvane.training.distributed import pool, stepper, sync, worker
from wordvane.training.distributed.in_process import ThreadContact
from wordvane.training.distributed.worker import Greeting, Worker

pytestmark = pytest.mark.usefixtures("simulated")


@pytest.fixture(autouse=True)
def _few_rounds_and_several_tiers_and_slabs(monkeypatch):
    sync_schedule = stepper.BETWEEN_MACHINES._replace(
        fewest_rounds=192, leeway=1, first_rows=4, growth=4
    )
    monkeypatch.setattr(stepper, "BETWEEN_MACHINES", sync_schedule)
    monkeypatch.setattr(sync, "SLAB_BYTES", 25 * 4 * SMALL["dim"])
    monkeypatch.setattr(sync, "LEAST_PART_BYTES", 8 * 4 * SMALL["dim"])


def train(corpus, **options):
    return wordvane.train(corpus, **SMALL | {"workers": 3} | options)


def assert_same(first, second):
    assert first.history == second.history
    assert np.array_equal(first.input_vectors, second.input_vectors)
    assert np.array_equal(first.output_vectors, second.output_vectors)


def kill(monkeypatch, method, at, victims=None):
    """Ends some workers, by default the one called, at some calls of a method."""
    calls, contacts, deaths = itertools.count(), {}, []
    create, call = ThreadContact.__init__, ThreadContact._call

    def created(contact, place, threads):
        create(contact, place, threads)
        contacts[place] = contact

    def called(contact, name, *arguments):
        if name == method and next(calls) in at:
            for victim in [contacts[place] for place in victims] if victims else [contact]:
                deaths.append(victim)
                victim.dismiss()
        return call(contact, name, *arguments)

    monkeypatch.setattr(ThreadContact, "__init__", created)
    monkeypatch.setattr(ThreadContact, "_call", called)
    return deaths


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"threads": 6},
        {"workers": 1},
        {"loss": "hierarchical"},
        {"architecture": "cbow", "learning_rate": 0.05},
        {"architecture": "cbow", "learning_rate": 0.05, "loss": "hierarchical"},
        {"architecture": "positional", "learning_rate": 0.05},
        {"window": "sentence"},
    ],
    ids=str,
)
def test_workers_learn_what_one_process_learns(corpus, options):
    model, alone = train(corpus, **options), train(corpus, **options | {"workers": None})
    assert topic_purity(model.vectors) > 0.95
    assert model.history[-1].loss == pytest.approx(alone.history[-1].loss, rel=0.05)
    assert (model.report, model.settings) == (alone.report, alone.settings)
    assert list(model.vectors.words) == list(alone.vectors.words)


def test_every_shard_is_learned_although_they_share_no_word(tmp_path):
    text = [sentence for topic in "abcd" for sentence in topic_text(250, topic)]
    assert topic_purity(train(write_text(tmp_path / "sorted.txt", text), workers=4).vectors) > 0.95


def test_each_example_is_trained_on_once_an_epoch(corpus, monkeypatch):
    measured, run = [], stepper.DistributedStepper.run

    def counted(*arguments):
        measured.append(run(*arguments))
        return measured[-1]

    monkeypatch.setattr(stepper.DistributedStepper, "run", counted)
    deaths = kill(monkeypatch, "deliver", {50})
    train(corpus, window=1, epochs=2)
    assert deaths
    assert np.vstack(measured)[:, 1].sum() == 2 * 1000 * 14  # the pairs of eight words in a row


def test_training_while_messages_travel_loses_nothing(corpus, monkeypatch):
    """A single worker's merges change nothing but the rounding, whenever they take place."""
    monkeypatch.setattr(epoch_plan, "LONGEST_PIECE", 4)
    withdrawn, withdraw = [], sync.Replica._withdraw
    monkeypatch.setattr(sync.Replica, "_withdraw", lambda *a: withdrawn.append(withdraw(*a)))
    overlapped, together = train(corpus, workers=1), train(corpus, workers=2)
    assert withdrawn
    assert topic_purity(together.vectors) > 0.95
    monkeypatch.setattr(worker, "LEADS_PER_ROUND", 10**6)
    waiting = train(corpus, workers=1)
    np.testing.assert_allclose(overlapped.input_vectors, waiting.input_vectors, atol=0.01)
    assert np.abs(waiting.input_vectors).max() > 0.5


def test_the_result_does_not_depend_on_how_the_clock_groups_rounds(corpus, monkeypatch):
    monkeypatch.setattr(epoch_plan, "LONGEST_PIECE", 4)
    monkeypatch.setattr(loop, "SPAN_SECONDS", 0)
    in_short_spans = train(corpus, workers=2)
    monkeypatch.setattr(loop, "SPAN_SECONDS", 1000)
    assert_same(train(corpus, workers=2), in_short_spans)


def test_a_message_that_goes_astray_repeats_the_span(corpus, monkeypatch):
    """The last of a span is the one that its sender has no later reason to wait for."""
    ask, sent, astray = ThreadContact.ask, [], []

    def asked(contact, method, *arguments):
        if method == "deliver":
            sent.append(arguments[:3])
            if arguments[:3] in astray:
                threading.Timer(0.05, (failed := Future()).set_exception, [pool.Lost()]).start()
                return failed
        return ask(contact, method, *arguments)

    monkeypatch.setattr(ThreadContact, "ask", asked)
    undisturbed = train(corpus, workers=2)
    astray.append(max(address for address in sent if address[0] == 1))
    assert_same(train(corpus, workers=2), undisturbed)


def test_no_worker_receives_much_more_than_its_share(corpus, monkeypatch):
    received, deliver = Counter(), Worker.deliver

    def weighed(receiver, *message):
        received[receiver] += len(pickle.dumps(message))
        deliver(receiver, *message)

    monkeypatch.setattr(Worker, "deliver", weighed)
    monkeypatch.setattr(sync, "LEAST_PART_BYTES", 4 * SMALL["dim"])
    train(corpus, workers=4)
    assert max(received.values()) < 0.3 * received.total()


def test_more_workers_than_lines_is_no_error(tmp_path):
    model = train(write_text(tmp_path / "short.txt", topic_text(2)), workers=5)
    assert model.report.sentences == 2


def test_rare_rows_are_sent_less_often(corpus, monkeypatch, caplog):
    def bytes_per_word(first_rows):
        monkeypatch.setattr(stepper, "BETWEEN_MACHINES", SyncSchedule(512, 2, first_rows, 4))
        with caplog.at_level(logging.INFO, "wordvane"):
            train(corpus)
        return caplog.records[-1].bytes_per_word / caplog.records[-1].rounds

    assert 0 < bytes_per_word(4) < 0.6 * bytes_per_word(40)


@pytest.mark.parametrize(
    ("method", "at", "victims"),
    [
        ("greet", {1}, None),
        ("read", {1}, None),
        ("change", {2}, None),
        ("measure", {4}, None),
        ("prepare", {0}, None),
        ("store", {4}, None),
        ("train", {4}, None),
        ("deliver", {1}, None),
        ("deliver", {120, 260}, None),
        ("deliver", {120}, [0, 2]),
        ("deliver", {120}, [0, 1, 2]),
        ("deliver", {120, 150}, [0, 1, 2]),
        ("fetch", {1}, None),
    ],
    ids=str,
)
def test_a_run_that_loses_workers_ends_with_the_same_bytes(
    corpus, monkeypatch, method, at, victims
):
    undisturbed = train(corpus, stop_words=["a1"])
    deaths = kill(monkeypatch, method, at, victims)
    assert_same(train(corpus, stop_words=["a1"]), undisturbed)
    assert len(deaths) == len(at) * len(victims or "1")


def test_a_worker_that_falls_silent_is_replaced(corpus, monkeypatch):
    undisturbed, ask, calls, silent = train(corpus), ThreadContact.ask, itertools.count(), {}
    dismiss = ThreadContact.dismiss

    def asked(contact, method, *arguments):
        if method == "train" and next(calls) == 4:
            silent[contact] = []
        if contact in silent and not contact._is_gone:
            silent[contact].append(answer := Future())
            return answer
        return ask(contact, method, *arguments)

    def dismissed(contact):
        dismiss(contact)
        while silent.get(contact):
            silent[contact].pop().set_exception(pool.Lost())

    monkeypatch.setattr(ThreadContact, "ask", asked)
    monkeypatch.setattr(ThreadContact, "dismiss", dismissed)
    monkeypatch.setattr(pool, "ROLL_CALL_SECONDS", 0.05)
    monkeypatch.setattr(pool, "SILENT_SECONDS", 0.05)
    assert_same(train(corpus), undisturbed)
    assert silent


def test_workers_that_keep_dying_end_the_run(corpus, monkeypatch):
    kill(monkeypatch, "train", range(1000))
    with pytest.raises(wordvane.WordvaneError, match="workers were lost 4 times"):
        train(corpus)


def test_half_fetched_matrices_are_not_trained_on(corpus, monkeypatch):
    kill(monkeypatch, "fetch", {2}, [0, 1, 2])
    with pytest.raises(wordvane.WordvaneError, match="every worker was lost"):
        train(corpus)


def test_a_replacement_refuses_a_corpus_that_has_changed(corpus, monkeypatch):
    def edit(model, epoch):
        corpus.write_bytes(corpus.read_bytes().replace(b"a1", b"a2"))

    kill(monkeypatch, "fetch", {5})
    with pytest.raises(wordvane.WordvaneError, match="corpus has changed"):
        train(corpus, callback=edit)


def test_a_checkpoint_resumes_to_the_same_bytes_and_only_with_as_many_workers(corpus, tmp_path):
    def cut(model, epoch):
        if epoch.epoch == 2:
            raise KeyboardInterrupt

    saving = {"checkpoint": tmp_path / "run.wv", "checkpoint_every": 0}
    with pytest.raises(KeyboardInterrupt):
        train(corpus, callback=cut, **saving)
    for workers in (2, None):
        with pytest.raises(wordvane.WordvaneError, match=f"workers changed from 3 to {workers}"):
            train(corpus, workers=workers, **saving)
    seen = []
    resumed = train(corpus, callback=lambda model, epoch: seen.append(epoch.epoch), **saving)
    assert seen == [2, 3]
    assert_same(resumed, train(corpus, deterministic=True))


def test_a_checkpoint_from_mid_epoch_needs_workers_of_as_many_threads(
    corpus, monkeypatch, tmp_path
):
    saving, run = (
        {"checkpoint": tmp_path / "run.wv", "checkpoint_every": 0},
        stepper.DistributedStepper.run,
    )

    def cut(cluster, epoch, steps, rates):
        if epoch == 1 and steps.start:
            raise KeyboardInterrupt
        return run(cluster, epoch, steps, rates)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(loop, "SPAN_SECONDS", 0)
        patch.setattr(stepper.DistributedStepper, "run", cut)
        train(corpus, **saving)
    with pytest.raises(wordvane.WordvaneError, match="each worker's threads changed from 1 to 2"):
        train(corpus, threads=6, **saving)
    assert_same(train(corpus, **saving), train(corpus))


def test_patience_keeps_the_model_that_the_callback_saw_at_its_best(corpus, tmp_path):
    random, seen = np.random.default_rng(0), []
    noise = random.permutation(np.ravel(topic_text(100))).reshape(-1, 8).tolist()
    options = {"validation": noise, "patience": 2, "epochs": 12}
    model = train(corpus, callback=lambda model, _: seen.append(model), **options)
    best = np.argmin([epoch.validation_loss for epoch in model.history])
    assert len(model.history) == best + 3 < 12
    assert np.array_equal(model.input_vectors, seen[best].input_vectors)
    assert not np.array_equal(seen[0].input_vectors, seen[1].input_vectors)


@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
def test_an_update_learns_new_words_and_keeps_the_old(corpus, tmp_path, loss):
    model = train(corpus, loss=loss, workers=None)
    more = write_text(tmp_path / "more.txt", topic_text(topics="aef"))
    assert len(model.update(more, workers=3, threads=1).added_words) == 20
    assert topic_purity(model.vectors, "abcdef") > 0.95


def test_frozen_vectors_stay_exactly_as_given(corpus):
    given = train(topic_text(topics="ab"), workers=None).vectors
    model = train(corpus, init=given, freeze=True)
    assert np.array_equal(model.vectors[list(given.words)], given.matrix)
    assert topic_purity(model.vectors, "cd") > 0.95


def test_divergence_is_reported(corpus):
    with pytest.raises(wordvane.WordvaneError, match="diverged"):
        train(corpus, learning_rate=50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "softmax"}, "full softmax changes every row"),
        ({"phrases": 1}, "finding phrases takes the whole corpus"),
        ({"deterministic": True, "threads": 6}, "deterministic with one thread each"),
        ({"device": "cuda"}, "workers train on processors"),
    ],
)
def test_options_that_workers_cannot_honour_are_refused(corpus, options, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        train(corpus, **options)


def test_text_that_only_the_driver_has_is_refused_unread(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a b\n")))
    once = iter(topic_text(5))
    for source in (once, topic_text(5), "-", wordvane.prepare(topic_text(5)), io.StringIO("a b")):
        with pytest.raises(wordvane.WordvaneError, match="workers read their own shares of files"):
            train(source)
    assert len(list(once)) == 5


def test_a_file_that_one_worker_cannot_see_is_named_with_the_worker(corpus, monkeypatch):
    read = Worker.read

    def unmounted(reader, reading):
        corpus.unlink(missing_ok=True)
        read(reader, reading)

    monkeypatch.setattr(Worker, "read", unmounted)
    with pytest.raises(wordvane.WordvaneError, match=r"worker \d on .*corpus.txt: no such file"):
        train(corpus, ray_address="elsewhere:1")


def test_workers_of_another_version_are_refused(corpus, monkeypatch):
    call = ThreadContact._call
    monkeypatch.setattr(
        ThreadContact,
        "_call",
        lambda *asked: Greeting("far", "0.0.1") if asked[1] == "greet" else call(*asked),
    )
    with pytest.raises(wordvane.WordvaneError, match=r"far has wordvane 0\.0\.1"):
        train(corpus)


def test_a_missing_ray_is_named(corpus, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(wordvane.WordvaneError, match="needs ray, which is not installed"):
        train(corpus)
