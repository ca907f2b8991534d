"""Real Ray, on this machine's loopback."""

import contextlib
import ipaddress
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
import types
from pathlib import Path

import numpy as np
import psutil
import pytest
from programs import SMALL, flags, start_python, topic_purity, topic_text, write_text

import wordvane
from wordvane.training.distributed import ray as connection
from wordvane.training.distributed.in_process import in_process_pool, local_nodes

ray = pytest.importorskip("ray", reason="needs the ray extra")
OPTIONS = SMALL | {"workers": 2}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_text(tmp_path_factory.mktemp("ray") / "corpus.txt", topic_text())


@pytest.fixture(scope="module")
def expected(corpus):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "ray_pool", in_process_pool)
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


def refused(match, corpus, seconds=30, **options):
    began = time.monotonic()
    with pytest.raises(wordvane.WordvaneError, match=match) as caught:
        wordvane.train(corpus, **OPTIONS | options)
    assert time.monotonic() - began < seconds
    assert "\n" not in str(caught.value)
    assert not ray.is_initialized()


class TestOnThreeNodes:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls):
        with local_nodes(3, 1) as cluster:
            yield cluster

    def test_too_few_processors_are_refused(self, cluster, corpus, monkeypatch):
        monkeypatch.setattr(connection, "FREEING_SECONDS", 0.5)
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

    def test_a_programs_own_ray_is_used_and_left_running(
        self, cluster, expected, tmp_path, caplog, monkeypatch
    ):
        rows = "".join(f"{n},{' '.join(words)}\n" for n, words in enumerate(topic_text()))
        (table := tmp_path / "corpus.csv").write_text(f"id,text\n{rows}", "utf-8")
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        with connection._connected("auto"):
            before = dict(os.environ)
            with caplog.at_level("INFO", "wordvane"):
                model = wordvane.train(table, **OPTIONS)
            assert ray.is_initialized()
            assert os.environ == before
        assert model.report == expected.report
        assert caplog.text.count("Reading the column 'text'") == 1

    def test_a_tokenizer_that_cannot_reach_the_workers_is_named(self, cluster, corpus, monkeypatch):
        module, lock = types.ModuleType("only_here"), threading.Lock()
        exec("def cut(line): return line.split()", vars(module))
        monkeypatch.setitem(sys.modules, "only_here", module)
        options = {"workers": 1, "ray_address": cluster.address}
        refused("No module named 'only_here'", corpus, tokenizer=module.cut, **options)
        refused("cannot pickle.*lock", corpus, tokenizer=lambda line: [str(lock)], **options)

    def test_a_killed_worker_changes_no_byte(self, cluster, corpus, expected, caplog, capsys):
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
        assert not capsys.readouterr().out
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


# Fails the run if Python code in the driver so much as looks up another machine.
WATCHED_DRIVER = """
import ipaddress, os, sys
import psutil, wordvane
from programs import SMALL

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        target = arguments[1] if event == "socket.connect" else arguments
        if isinstance(target, tuple) and target[0] not in ("localhost", "127.0.0.1", "::1"):
            os._exit(3)

def wait(model, epoch):
    if epoch.epoch == 2:
        print(os.environ["RAY_TMPDIR"], flush=True)
        psutil.Process().suspend()

sys.addaudithook(watch)
options = {"checkpoint": sys.argv[2], "checkpoint_every": 0, "callback": wait}
wordvane.train(sys.argv[1], workers=2, tokenizer=lambda line: line.split(), **SMALL, **options)
"""


def is_loopback(host):
    address = ipaddress.ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def survivors(processes):
    alive = []
    for process in psutil.wait_procs(processes, 20)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def test_a_local_ray_stays_on_loopback_and_a_dead_driver_resumes(corpus, expected, tmp_path):
    checkpoint, output = tmp_path / "run.wv", tmp_path / "model.wv"
    driver = start_python("-c", WATCHED_DRIVER, corpus, checkpoint)
    try:
        folder = driver.stdout.readline().strip()
        assert folder, driver.communicate()
        family = psutil.Process(driver.pid).children(recursive=True)
        sockets, commands, agents = [], "", []
        for process in psutil.Process(driver.pid), *family:
            with contextlib.suppress(psutil.NoSuchProcess):  # Ray starts and ends idle workers
                sockets += process.net_connections()
                commands += (command := " ".join(process.cmdline()))
                if "Agent" in command.partition(" ")[0]:
                    agents.append(process)
        mode = Path(folder).stat().st_mode
    finally:
        driver.send_signal(signal.SIGKILL)
        driver.communicate()
    for agent in agents:  # they would spend a minute trying to report the death
        with contextlib.suppress(psutil.NoSuchProcess):
            agent.kill()
    shutil.rmtree(folder, ignore_errors=True)
    assert len(sockets) > 5
    assert all(is_loopback(end.ip) for each in sockets for end in (each.laddr, each.raddr) if end)
    assert "dashboard.py" not in commands  # which holds the usage reporting
    assert mode & 0o077 == 0
    assert not survivors(family)

    options = flags(OPTIONS | {"checkpoint": checkpoint})
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        command = "-m", "wordvane", "train", corpus, "-o", output, *options
        resumed = start_python(*command, TMPDIR=temporary)
        _, notes = resumed.communicate()
        assert resumed.returncode == 0, notes
        assert not list(Path(temporary).iterdir())
    assert "Resuming" in notes
    assert np.array_equal(wordvane.load(output).input_vectors, expected.input_vectors)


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


def test_ctrl_c_leaves_no_process_and_the_environment_as_it_was(corpus):
    family = []

    def interrupt(model, epoch):
        family.extend(set(psutil.Process().children(recursive=True)) - earlier)
        signal.raise_signal(signal.SIGINT)

    earlier = set(psutil.Process().children(recursive=True))
    before = dict(os.environ), signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt):
        wordvane.train(corpus, callback=interrupt, **OPTIONS)
    assert (os.environ, signal.getsignal(signal.SIGTERM)) == before
    assert len(family) > 3
    assert not survivors(family)


def test_a_port_that_stays_silent_is_refused(corpus, monkeypatch):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        refused(f"no Ray cluster answers at {address}", corpus, ray_address=address)


@pytest.mark.parametrize("address", ["", "head", "ray://127.0.0.1:10001", "127.0.0.1:port"])
def test_a_malformed_address_is_refused(corpus, address):
    refused("give the head node's HOST:PORT", corpus, ray_address=address)
