"""Real Ray, on this machine's loopback."""

import contextlib
import ipaddress
import os
import signal
import socket
import sys
import threading
import time
import types

import numpy as np
import psutil
import pytest
import threadpoolctl  # noqa: F401 (its import sets a variable, which must not be taken for ours)
from loopback_ray import CHECKED_VERSION, loopback_cluster
from programs import SMALL, flags, start_python, topic_purity, topic_text, write_text

import wordvane
from wordvane.training.distributed import ray as ray_backend

ray = pytest.importorskip("ray", reason="needs the ray extra")
OPTIONS = SMALL | {"workers": 2}

# Fails the run if Python code in the driver so much as looks up another machine.
WATCHED_DRIVER = """
import os, sys
import psutil, wordvane
from programs import SMALL

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        target = arguments[1] if event == "socket.connect" else arguments
        if isinstance(target, tuple) and target[0] not in ("localhost", "127.0.0.1", "::1"):
            os._exit(3)

def wait(model, epoch):
    if epoch.epoch == 2:
        constants = sys.modules["ray._private.ray_constants"]
        print("follows uv run:", constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV, flush=True)
        psutil.Process().suspend()

sys.addaudithook(watch)
options = {"checkpoint": sys.argv[2], "checkpoint_every": 0, "callback": wait}
options |= {"workers": 2, "ray_address": sys.argv[3], "tokenizer": lambda line: line.split()}
wordvane.train(sys.argv[1], **SMALL, **options)
"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_text(tmp_path_factory.mktemp("ray") / "corpus.txt", topic_text())


@pytest.fixture(scope="module")
def expected(corpus):
    """What workers learn in this process."""
    return wordvane.train(corpus, **OPTIONS)


def workers_below(process):
    found = []
    for child in process.children(recursive=True):
        try:
            if child.cmdline()[:1] and child.cmdline()[0].startswith("ray::Worker"):
                found.append(child)
        except psutil.Error:
            continue
    return found


def survivors(processes):
    alive = []
    for process in psutil.wait_procs(processes, 20)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def is_loopback(host):
    address = ipaddress.ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def refused(match, corpus, seconds=30, **options):
    began = time.monotonic()
    with pytest.raises(wordvane.WordvaneError, match=match) as caught:
        wordvane.train(corpus, **OPTIONS | options)
    assert time.monotonic() - began < seconds
    assert "\n" not in str(caught.value)
    assert not ray.is_initialized()


@pytest.mark.skipif(
    not ray.__version__.startswith(CHECKED_VERSION), reason="this Ray may not stay on loopback"
)
class TestOnThreeNodes:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls):
        with loopback_cluster(3, 1) as cluster:
            yield cluster

    def test_too_few_processors_are_refused(self, cluster, corpus, monkeypatch):
        monkeypatch.setattr(ray_backend, "FREE_PROCESSORS_SECONDS", 0.5)
        options = {"threads": 2, "ray_address": cluster.address}
        refused("room for 0 workers of 2 threads, and workers is 2", corpus, **options)

    def test_a_path_that_workers_cannot_see_is_refused(self, cluster, tmp_path):
        message = "worker 1 on .*absent.txt: no such file"
        refused(message, tmp_path / "absent.txt", workers=1, ray_address=cluster.address)

    def test_a_program_without_the_token_is_turned_away(self, cluster, corpus, tmp_path):
        arguments = "-m", "wordvane", "train", corpus, "-o", tmp_path / "model.wv"
        options = flags(OPTIONS | {"ray_address": cluster.address})
        stranger = start_python(*arguments, *options, RAY_AUTH_TOKEN="0" * 64)
        _, err = stranger.communicate(timeout=60)
        assert stranger.returncode == 1
        assert "same token" in err.splitlines()[-1]

    def test_a_programs_own_ray_is_used_and_left_running(self, cluster, expected, tmp_path, caplog):
        rows = "".join(f"{n},{' '.join(words)}\n" for n, words in enumerate(topic_text()))
        (table := tmp_path / "corpus.csv").write_text(f"id,text\n{rows}", "utf-8")
        ray.init(cluster.address, log_to_driver=False)
        try:
            before = dict(os.environ)
            with caplog.at_level("INFO", "wordvane"):
                model = wordvane.train(table, **OPTIONS)
            assert ray.is_initialized()
            assert os.environ == before
            with pytest.raises(wordvane.WordvaneError, match="this program has joined Ray at"):
                wordvane.train(table, ray_address="127.0.0.1:1", **OPTIONS)
        finally:
            ray.shutdown()
        assert "in this process" not in caplog.text
        assert model.report == expected.report
        assert caplog.text.count("Reading the column 'text'") == 1

    def test_a_tokenizer_that_cannot_reach_the_workers_is_named(self, cluster, corpus, monkeypatch):
        module, lock = types.ModuleType("only_here"), threading.Lock()
        exec("def cut(line): return line.split()", vars(module))
        monkeypatch.setitem(sys.modules, "only_here", module)
        options = {"workers": 1, "ray_address": cluster.address}
        refused("No module named 'only_here'", corpus, tokenizer=module.cut, **options)
        refused("cannot pickle.*lock", corpus, tokenizer=lambda line: [str(lock)], **options)

    @pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
    def test_all_stays_on_loopback_and_a_dead_drivers_run_resumes(
        self, cluster, corpus, expected, tmp_path, caplog
    ):
        checkpoint = tmp_path / "run.wv"
        driver = start_python("-c", WATCHED_DRIVER, corpus, checkpoint, cluster.address)
        try:
            said = driver.stdout.readline().strip()
            assert said, driver.communicate()
            workers, sockets, commands = workers_below(psutil.Process()), [], ""
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):  # Ray starts and ends idle workers
                    sockets += process.net_connections()
                    commands += " ".join(process.cmdline())
        finally:
            driver.kill()
            driver.communicate()
        assert said == "follows uv run: False"
        assert len(sockets) > 5
        assert all(is_loopback(end.ip) for s in sockets for end in (s.laddr, s.raddr) if end)
        assert "dashboard.py" not in commands  # which holds the usage reporting
        assert len(workers) == 2
        assert not survivors(workers)

        with caplog.at_level("INFO", "wordvane"):
            resumed = wordvane.train(corpus, checkpoint=checkpoint, **OPTIONS)
        assert "Resuming" in caplog.text
        assert np.array_equal(resumed.input_vectors, expected.input_vectors)

    def test_ctrl_c_leaves_no_worker_and_the_program_as_it_was(self, cluster, corpus, monkeypatch):
        workers = []

        def interrupt(model, epoch):
            workers.extend(workers_below(psutil.Process()))
            signal.raise_signal(signal.SIGINT)

        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)  # which an earlier `ray.init` left
        variables, handler = dict(os.environ), signal.getsignal(signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt):
            wordvane.train(corpus, callback=interrupt, ray_address="auto", **OPTIONS)
        assert not {name for name, _ in os.environ.items() ^ variables.items()}
        assert signal.getsignal(signal.SIGTERM) == handler
        assert not ray.is_initialized()
        assert len(workers) == 2
        assert not survivors(workers)

    def test_a_killed_worker_changes_no_byte(self, cluster, corpus, expected, caplog):
        nodes = []

        def kill_one(model, epoch):
            if epoch.epoch == 1:
                workers = workers_below(psutil.Process())
                nodes.extend({worker.ppid() for worker in workers})
                workers[0].kill()

        with caplog.at_level("INFO", "wordvane"):
            model = wordvane.train(
                corpus, ray_address=cluster.address, callback=kill_one, **OPTIONS
            )
        assert len(nodes) == 2
        assert caplog.text.count("was lost; another takes its place") == 1
        assert topic_purity(model.vectors) > 0.95
        assert np.array_equal(model.input_vectors, expected.input_vectors)
        assert model.history == expected.history

    def test_a_lost_node_changes_no_byte(self, cluster, corpus, expected, caplog):
        def remove_one(model, epoch):
            if epoch.epoch == 1:
                busy = {worker.ppid(): worker for worker in workers_below(psutil.Process())}
                nodes = {n.all_processes["raylet"][0].process.pid: n for n in cluster.worker_nodes}
                scheduler = min(busy.keys() & nodes.keys())
                cluster.remove_node(nodes[scheduler], allow_graceful=False)
                with contextlib.suppress(psutil.NoSuchProcess):
                    busy[scheduler].kill()  # it would outlive its node by a second

        with caplog.at_level("INFO", "wordvane"):
            options = OPTIONS | {"ray_address": cluster.address, "callback": remove_one}
            model = wordvane.train(corpus, **options)
        assert "was lost" in caplog.text
        assert np.array_equal(model.input_vectors, expected.input_vectors)


def test_a_closed_port_is_refused_at_once(corpus):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        refused(f"no Ray cluster answers at {address}", corpus, ray_address=address)


def test_auto_is_refused_at_once_if_its_cluster_is_gone(corpus, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", address := f"127.0.0.1:{closed.getsockname()[1]}")
        refused(f"no Ray cluster answers at {address}", corpus, ray_address="auto")


def test_auto_is_refused_at_once_if_no_node_runs_here(corpus, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr(psutil, "process_iter", lambda names: [])
    monkeypatch.setattr(ray, "init", None)
    refused("no Ray node runs on this machine", corpus, ray_address="auto")


def test_a_ray_address_of_local_in_the_environment_starts_nothing(corpus, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setattr(ray, "init", None)
    refused("give the head node's HOST:PORT", corpus, ray_address="auto")


def test_a_port_that_stays_silent_is_refused(corpus, monkeypatch):
    monkeypatch.setattr(ray_backend, "CONNECT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        refused(f"no Ray cluster answers at {address}", corpus, ray_address=address)


@pytest.mark.parametrize("address", ["", "head", "ray://127.0.0.1:10001", "127.0.0.1:port"])
def test_a_malformed_address_is_refused(corpus, address):
    refused("give the head node's HOST:PORT", corpus, ray_address=address)
