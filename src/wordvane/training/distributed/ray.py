"""Workers as actors on a Ray cluster."""

import contextlib
import logging
import os
import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import groupby
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple, Self
from unittest import mock
from urllib.parse import urlsplit

from wordvane.errors import WordvaneError, import_optional
from wordvane.machine import require_memory
from wordvane.training.distributed import local
from wordvane.training.distributed.pool import WorkerPool
from wordvane.training.distributed.sync import SLAB_BYTES
from wordvane.training.distributed.transport import Lost
from wordvane.training.distributed.worker import Worker

# Left to itself glibc returns a message's memory to the system, and pays for each page of the next.
REUSE_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
}
MOST_NOTES = 10_000

log = logging.getLogger(__name__)
PIECE_BYTES = 96_000
ANSWER_SECONDS, FREEING_SECONDS = 4, 3
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HTTP2_SETTINGS = b"\x04"
WORKER_BYTES = 300_000_000  # Python, Numba and Ray, before any text
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Noted(NamedTuple):
    result: Any
    notes: list[str]


class WorkerActor(Worker):
    def deliver_pieces(self, *pieces: bytes) -> None:
        self.deliver(*from_chunks(pieces))

    def answer(self, question: Callable[[], Any]) -> Noted:
        """The user must hear what was made of the files, such as which column is read."""
        package, kept = logging.getLogger("wordvane"), BufferingHandler(MOST_NOTES)
        package.setLevel(logging.INFO)
        package.addHandler(kept)
        try:
            return Noted(question(), [record.getMessage() for record in kept.buffer])
        finally:
            package.removeHandler(kept)


@dataclass(frozen=True, eq=False)
class RayContact:
    actor: Any

    @classmethod
    def hire(cls, place: int, threads: int) -> Self:
        import ray

        as_actor = ray.remote(
            num_cpus=threads,
            max_concurrency=4,  # a worker takes in messages and answers while it trains
            scheduling_strategy="SPREAD",
            enable_task_events=False,
            runtime_env={"env_vars": REUSE_MEMORY},
        )
        return cls(as_actor(WorkerActor).remote(place, threads))

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        if method == "deliver":
            method, arguments = "deliver_pieces", in_chunks(arguments)
        try:
            call = getattr(self.actor, method).remote(*arguments).future()
        except TypeError as error:
            raise _unsendable(error.__cause__ or error) from error
        answer: Future[Any] = Future()
        call.add_done_callback(lambda done: _pass_on(done, answer))
        return answer

    def dismiss(self) -> None:
        import ray

        ray.kill(self.actor)


def _pass_on(call: Future[Any], answer: Future[Any]) -> None:
    if error := call.exception():
        answer.set_exception(_as_ours(error))
        return
    if isinstance(result := call.result(), Noted):
        result, notes = result
        for note in notes:
            log.info(note)
    answer.set_result(result)


def _as_ours(error: BaseException) -> BaseException:
    """What the worker raised is raised as it is. Any other failure of Ray's is a loss."""
    from ray.exceptions import RayError, RaySystemError, RayTaskError

    cause: BaseException = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, RaySystemError) and cause is not error:  # it could not unpickle its orders
        return _unsendable(cause.client_exc)
    if isinstance(cause, RayError):
        return Lost(str(cause))
    return cause if isinstance(cause, WordvaneError | Lost) else error


def _unsendable(reason: object) -> WordvaneError:
    return WordvaneError(
        f"the settings cannot be sent to a worker ({' '.join(str(reason).split()):.200}); "
        "a tokenizer of your own must be picklable, and its modules installed on every machine"
    )


def in_chunks(message: Any) -> tuple[bytes, ...]:
    """A pickle and then its large arrays, which are copied only once. An empty piece ends each."""
    large: list[pickle.PickleBuffer] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if not (is_small := buffer.raw().nbytes < PIECE_BYTES // 4):
            large.append(buffer)
        return is_small

    pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_inside)
    pieces: list[bytes] = []
    for whole in (memoryview(pickled), *(buffer.raw() for buffer in large)):
        starts = range(0, len(whole), PIECE_BYTES)
        pieces += [*(bytes(whole[start : start + PIECE_BYTES]) for start in starts), b""]
    return tuple(pieces)


def from_chunks(pieces: Iterable[bytes]) -> Any:
    pickled, *large = (b"".join(run) for has_bytes, run in groupby(pieces, bool) if has_bytes)
    return pickle.loads(pickled, buffers=large)


@contextlib.contextmanager
def ray_pool(workers: int, threads: int, address: str | None) -> Iterator[WorkerPool]:
    ray = import_optional("ray", extra="ray")
    with contextlib.ExitStack() as stack:
        is_local = address is None and not ray.is_initialized()
        if ray.is_initialized():
            _require_connected_to(address, ray.get_runtime_context().gcs_address)
        else:
            if threading.current_thread() is threading.main_thread():  # Ray takes it over
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            stack.enter_context(
                _started(workers, threads) if address is None else _connected(address)
            )
        if not is_local:
            _require_processors(workers, threads)
        team = WorkerPool(RayContact.hire, workers, threads, is_local=is_local)
        stack.callback(team.dismiss)
        yield team


@contextlib.contextmanager
def _started(workers: int, threads: int) -> Iterator[None]:
    import ray

    require_memory(workers * WORKER_BYTES, f"starting {workers:,} workers", "ask for fewer")
    room = (workers + 3) * SLAB_BYTES
    with local.seclusion():
        try:
            _init("local", num_cpus=workers * threads, object_store_memory=room, **local.NODE)
            yield
        finally:
            ray.shutdown(wait_for_processes=True)


@contextlib.contextmanager
def _connected(address: str) -> Iterator[None]:
    import ray
    from ray._private.services import find_node_ids

    address = _found_address() if address == "auto" else address
    is_near = _require_answer(address) in LOOPBACK
    if not find_node_ids():
        raise WordvaneError(
            f"ray_address is {address}, and no Ray node runs on this machine; "
            "run this on the head node, or join the cluster with `ray start --address`"
        )
    with local.on_loopback() if is_near else contextlib.nullcontext():
        try:
            try:
                _init(address)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                reason = " ".join(str(error).split())
                raise WordvaneError(
                    f"cannot join the Ray cluster at {address} ({reason:.200}); "
                    "run this on one of its nodes, with the same Ray and the same token"
                ) from error
            yield
        finally:
            ray.shutdown()


def _init(address: str, **options: Any) -> None:
    import ray

    quiet = {"log_to_driver": False, "logging_level": logging.ERROR, "_skip_env_hook": True}
    with (
        # Ray would print deaths to standard output.
        mock.patch("ray._private.worker.listen_error_messages"),
        # Under `uv run` it would upload the working folder, and build each worker an environment.
        mock.patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        ray.init(address, **quiet, **options)


def _found_address() -> str:
    """What Ray means by auto. That cluster may be long gone."""
    from ray._private.services import get_ray_address_from_environment

    try:
        return str(get_ray_address_from_environment("auto", None))
    except ConnectionError as error:
        raise WordvaneError(
            "ray_address is auto, and this machine has joined no cluster; "
            "run this on the head node, or join the cluster with `ray start --address`"
        ) from error


def _require_answer(address: str) -> str:
    """Ray itself would try for many minutes. Returns the host."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or "/" in address:
        raise WordvaneError(f"ray_address is {address!r}; give the head node's HOST:PORT, or auto")
    try:
        with socket.create_connection((host, port), ANSWER_SECONDS) as line:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                line.sendall(HTTP2_GREETING)  # Ray speaks gRPC; its dashboard's port does not
                if line.recv(4, socket.MSG_WAITALL)[3:] != HTTP2_SETTINGS:
                    raise ConnectionError("another program does")
    except OSError as error:
        raise WordvaneError(
            f"no Ray cluster answers at {address} ({error.strerror or error}); "
            "start one with `ray start --head`, or leave ray_address out to train on this machine"
        ) from error
    return host


def _require_connected_to(address: str | None, connected: str) -> None:
    if address not in (None, "auto", connected):
        raise WordvaneError(
            f"this program has joined Ray at {connected}, and ray_address is {address}; "
            "leave it out, or call ray.shutdown() first"
        )


def _require_processors(workers: int, threads: int) -> None:
    """Ray would keep a worker waiting for ever. Processors just set free take a moment to show."""
    from ray._private.state import available_resources_per_node

    deadline = time.monotonic() + FREEING_SECONDS
    while True:
        free = [int(node.get("CPU", 0)) for node in available_resources_per_node().values()]
        if (room := sum(count // threads for count in free)) >= workers:
            return
        if time.monotonic() > deadline:
            raise WordvaneError(
                f"the cluster has room for {room} workers of {threads} threads, and workers is "
                f"{workers} (free processors: {sum(free)} on {len(free)} nodes); "
                "lower workers or threads, or add nodes"
            )
        time.sleep(0.1)
