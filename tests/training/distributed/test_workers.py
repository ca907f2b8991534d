import io
import itertools
import logging
import pickle
import signal
import sys
import threading
from collections import Counter
from concurrent.futures import Future

import numpy as np
import pytest
from programs import SMALL, topic_purity, topic_text, walks, write_text

import wordvane
from wordvane.training import epoch_plan, loop
from wordvane.training.cpu.merge import SyncSchedule
from wordvane.training.distributed import pool, stepper, sync, worker
from wordvane.training.distributed.pool import LocalWorker
from wordvane.training.distributed.transport import WorkerLost
from wordvane.training.distributed.worker import Worker, WorkerInfo


class MortalWorker(LocalWorker):
    """Fails its calls once it is killed, as a worker on a cluster does."""

    def __init__(self, rank, threads):
        super().__init__(rank, threads)
        self.is_dead = False

    def call(self, method, *arguments):
        if method == "train":
            return self._thread.submit(self.run, method, *arguments)
        future = Future()
        try:
            future.set_result(self.run(method, *arguments))
        except WorkerLost as error:
            future.set_exception(error)
        return future

    def run(self, method, *arguments):
        result = None if self.is_dead else getattr(self._worker, method)(*arguments)
        if self.is_dead:
            raise WorkerLost
        return result

    def kill(self):
        self.is_dead = True
        self._worker.cancel(sys.maxsize)


@pytest.fixture
def mortal(monkeypatch):
    monkeypatch.setattr(stepper, "LocalWorker", MortalWorker)


@pytest.fixture(autouse=True)
def _few_rounds_and_several_tiers_and_buckets(monkeypatch):
    sync_schedule = stepper.BETWEEN_MACHINES._replace(
        fewest_rounds=192, leeway=1, first_rows=4, growth=4
    )
    monkeypatch.setattr(stepper, "BETWEEN_MACHINES", sync_schedule)
    monkeypatch.setattr(sync, "MAX_BUCKET_BYTES", 25 * 4 * SMALL["dim"])
    monkeypatch.setattr(sync, "MIN_PART_BYTES", 8 * 4 * SMALL["dim"])


def train(corpus, **options):
    return wordvane.train(corpus, **SMALL | {"workers": 3} | options)


def assert_same(first, second):
    assert first.history == second.history
    assert np.array_equal(first.input_vectors, second.input_vectors)
    assert np.array_equal(first.output_vectors, second.output_vectors)


def kill_at(monkeypatch, method, at, victims=None):
    """Ends some workers, by default the one called, at some calls of a method."""
    calls, handles, deaths = itertools.count(), {}, []
    create, call = MortalWorker.__init__, MortalWorker.run

    def created(handle, rank, threads):
        create(handle, rank, threads)
        handles[rank] = handle

    def called(handle, name, *arguments):
        if name == method and next(calls) in at:
            for victim in [handles[rank] for rank in victims] if victims else [handle]:
                deaths.append(victim)
                victim.kill()
        return call(handle, name, *arguments)

    monkeypatch.setattr(stepper, "LocalWorker", MortalWorker)
    monkeypatch.setattr(MortalWorker, "__init__", created)
    monkeypatch.setattr(MortalWorker, "run", called)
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
    deaths = kill_at(monkeypatch, "deliver", {50})
    train(corpus, window=1, epochs=2)
    assert deaths
    assert np.vstack(measured)[:, 1].sum() == 2 * 1000 * 14  # the pairs of eight words in a row


def prose(sentences=1500):
    """Eight word classes, half of them closed, in an order that fades with distance."""
    random = np.random.default_rng(0)
    steps = random.integers(1, 4, (sentences, 10))
    classes = (steps.cumsum(axis=1) + np.arange(sentences)[:, None]) % 8
    ranks = random.zipf(1.3, classes.shape) % np.where(classes % 2, 2000, 2)
    return (8 * ranks + classes).astype(str)


@pytest.mark.parametrize(
    ("sentences", "options", "scale"),
    [
        (prose(), {"workers": 2}, 1.26),
        (prose(), {"workers": 4}, 1.12),
        (prose(), {"workers": 1}, 1),
        (prose(), {"workers": 9}, 1),
        (prose(), {"workers": 2, "loss": "hierarchical"}, 1),
        (prose(sentences=1300), {"workers": 2}, 1),
        (prose(), {"workers": 2, "max_vocabulary": 900}, 1),
        (walks(2000, 1, 20).astype(str), {"workers": 2}, 1),
    ],
)
def test_a_few_workers_learn_a_large_text_at_a_higher_rate(
    sentences, options, scale, tmp_path, monkeypatch
):
    rates, run = [], Worker.train

    def recorded(receiver, span, *rest):
        rates.append(span.rates[0])
        return run(receiver, span, *rest)

    monkeypatch.setattr(Worker, "train", recorded)
    monkeypatch.setattr(stepper, "LEAST_SCALED_TOKENS", 14_000)
    monkeypatch.setattr(sync, "MAX_BUCKET_BYTES", 1 << 20)
    model = train(write_text(tmp_path / "lines.txt", sentences), epochs=1, **options)
    assert rates[0] == pytest.approx(scale * model.settings.learning_rate, rel=0.01)


def test_training_while_messages_travel_loses_nothing(corpus, monkeypatch):
    """A single worker's merges change nothing but the rounding, whenever they take rank."""
    monkeypatch.setattr(epoch_plan, "LONGEST_SEGMENT", 4)
    subtracted, subtract = [], sync.Replica._subtract
    monkeypatch.setattr(sync.Replica, "_subtract", lambda *a: subtracted.append(subtract(*a)))
    overlapped, together = train(corpus, workers=1), train(corpus, workers=2)
    assert subtracted
    assert topic_purity(together.vectors) > 0.95
    monkeypatch.setattr(worker, "OVERLAP_DIVISOR", 10**6)
    waiting = train(corpus, workers=1)
    np.testing.assert_allclose(overlapped.input_vectors, waiting.input_vectors, atol=0.01)
    assert np.abs(waiting.input_vectors).max() > 0.5


def test_the_result_does_not_depend_on_how_the_clock_groups_rounds(corpus, monkeypatch):
    monkeypatch.setattr(epoch_plan, "LONGEST_SEGMENT", 4)
    monkeypatch.setattr(loop, "SPAN_SECONDS", 0)
    in_short_spans = train(corpus, workers=2)
    monkeypatch.setattr(loop, "SPAN_SECONDS", 1000)
    assert_same(train(corpus, workers=2), in_short_spans)


def test_a_message_that_goes_astray_repeats_the_span(corpus, monkeypatch, mortal):
    """The last of a span is the one that its sender has no later reason to wait for."""
    call, sent, astray = MortalWorker.call, [], []

    def called(handle, method, *arguments):
        if method == "deliver":
            sent.append(arguments[:3])
            if arguments[:3] in astray:
                threading.Timer(0.05, (failed := Future()).set_exception, [WorkerLost()]).start()
                return failed
        return call(handle, method, *arguments)

    monkeypatch.setattr(MortalWorker, "call", called)
    undisturbed = train(corpus, workers=2)
    astray.append(max(address for address in sent if address[0] == 1))
    assert_same(train(corpus, workers=2), undisturbed)


def test_no_worker_receives_much_more_than_its_share(corpus, monkeypatch):
    received, deliver = Counter(), Worker.deliver

    def weighed(receiver, *message):
        received[receiver] += len(pickle.dumps(message))
        deliver(receiver, *message)

    monkeypatch.setattr(Worker, "deliver", weighed)
    monkeypatch.setattr(sync, "MIN_PART_BYTES", 4 * SMALL["dim"])
    train(corpus, workers=4)
    assert max(received.values()) < 0.3 * received.total()


def test_more_workers_than_lines_is_no_error(tmp_path):
    model = train(write_text(tmp_path / "short.txt", topic_text(2)), workers=5)
    assert model.report.sentences == 2


def test_more_rows_are_merged_at_the_start_of_a_run(corpus, monkeypatch):
    merged, merge = [], sync.Replica.merge

    def counted(replica, rows, turn, rate, transport, *rest):
        if not transport.rank:
            merged.append(rows)
        merge(replica, rows, turn, rate, transport, *rest)

    monkeypatch.setattr(sync.Replica, "merge", counted)
    train(corpus, workers=8, epochs=2)
    assert len(merged) > 150
    assert min(merged[:8]) > min(merged[16:]) == 4


def test_rare_rows_are_sent_less_often(corpus, monkeypatch, caplog):
    def bytes_per_word(first_rows):
        monkeypatch.setattr(stepper, "BETWEEN_MACHINES", SyncSchedule(72, 0, first_rows, 4))
        with caplog.at_level(logging.INFO, "wordvane"):
            train(corpus)
        return caplog.records[-1].bytes_per_word / caplog.records[-1].rounds

    assert 0 < bytes_per_word(4) < 0.6 * bytes_per_word(40)


@pytest.mark.parametrize(
    ("method", "at", "victims"),
    [
        ("ping", {1}, None),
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
    deaths = kill_at(monkeypatch, method, at, victims)
    assert_same(train(corpus, stop_words=["a1"]), undisturbed)
    assert len(deaths) == len(at) * len(victims or "1")


def test_a_worker_that_falls_silent_is_replaced(corpus, monkeypatch, mortal):
    undisturbed, call, calls, silent = train(corpus), MortalWorker.call, itertools.count(), {}
    kill = MortalWorker.kill

    def called(handle, method, *arguments):
        if method == "train" and next(calls) == 4:
            silent[handle] = []
        if handle in silent and not handle.is_dead:
            silent[handle].append(answer := Future())
            return answer
        return call(handle, method, *arguments)

    def killed(handle):
        kill(handle)
        while silent.get(handle):
            silent[handle].pop().set_exception(WorkerLost())

    monkeypatch.setattr(MortalWorker, "call", called)
    monkeypatch.setattr(MortalWorker, "kill", killed)
    monkeypatch.setattr(pool, "PING_EVERY_SECONDS", 0.05)
    monkeypatch.setattr(pool, "SILENT_SECONDS", 0.05)
    assert_same(train(corpus), undisturbed)
    assert silent


def test_workers_that_keep_dying_end_the_run(corpus, monkeypatch):
    kill_at(monkeypatch, "train", range(1000))
    with pytest.raises(wordvane.WordvaneError, match="workers were lost 4 times"):
        train(corpus)


def test_half_fetched_matrices_are_not_trained_on(corpus, monkeypatch):
    kill_at(monkeypatch, "fetch", {2}, [0, 1, 2])
    with pytest.raises(wordvane.WordvaneError, match="every worker was lost"):
        train(corpus)


def test_a_replacement_refuses_a_corpus_that_has_changed(corpus, monkeypatch):
    def edit(model, epoch):
        corpus.write_bytes(corpus.read_bytes().replace(b"a1", b"a2"))

    kill_at(monkeypatch, "fetch", {5})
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
        ({"workers": 129}, "at most 128 run without a cluster"),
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
        with pytest.raises(wordvane.WordvaneError, match="workers read their own shards of files"):
            train(source)
    assert len(list(once)) == 5


def test_a_file_that_changes_while_it_is_read_is_refused(corpus, monkeypatch):
    read = Worker.read

    def read_and_append(worker, reader):
        read(worker, reader)
        corpus.write_bytes(corpus.read_bytes() + b"more\n")

    monkeypatch.setattr(Worker, "read", read_and_append)
    with pytest.raises(wordvane.WordvaneError, match="must not change during a run"):
        train(corpus)


def test_workers_of_another_version_are_refused(corpus, monkeypatch, mortal):
    call = MortalWorker.run
    monkeypatch.setattr(
        MortalWorker,
        "run",
        lambda *called: WorkerInfo("far", "0.0.1") if called[1] == "ping" else call(*called),
    )
    with pytest.raises(wordvane.WordvaneError, match=r"far has wordvane 0\.0\.1"):
        train(corpus)


def test_a_missing_ray_is_named(corpus, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(wordvane.WordvaneError, match="needs ray, which is not installed"):
        train(corpus, ray_address="auto")


def test_without_a_cluster_workers_need_no_ray_and_point_to_threads(corpus, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "ray", None)
    rows = "".join(f"{n},{' '.join(words)}\n" for n, words in enumerate(topic_text()))
    (table := corpus.with_suffix(".csv")).write_text(f"id,text\n{rows}", "utf-8")
    with caplog.at_level(logging.INFO, "wordvane"):
        model = train(table)
    assert caplog.text.count("leave out workers and use threads") == 1
    assert caplog.text.count("Reading the column 'text'") == 1
    assert_same(model, train(table))


def test_without_a_cluster_a_tokenizer_is_called_in_the_callers_thread(corpus):
    threads = set()
    train(corpus, tokenizer=lambda line: threads.add(threading.get_ident()) or line.split())
    assert threads == {threading.get_ident()}


def test_ctrl_c_while_workers_wait_for_each_other_ends_their_threads(corpus, monkeypatch):
    threads, run = set(), Worker.train

    def interrupted(worker, *arguments):
        threads.add(threading.current_thread())
        if worker._rank == 1:
            signal.raise_signal(signal.SIGINT)
            raise WorkerLost
        return run(worker, *arguments)

    monkeypatch.setattr(Worker, "train", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(corpus)
    assert len(threads) > 1
    for thread in threads:  # one that was interrupted as it started ends a moment later
        thread.join(10)
    assert not any(thread.is_alive() for thread in threads)
