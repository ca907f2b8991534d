"""Workers as actors on the user's Ray cluster. Nothing here starts a cluster."""

import contextlib
import logging
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import groupby
from logging.handlers import BufferingHandler
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import psutil

from wordvane.errors import WordvaneError, import_optional
from wordvane.training.distributed.pool import WorkerPool
from wordvane.training.distributed.transport import WorkerLost
from wordvane.training.distributed.worker import Worker

CONNECT_SECONDS = 4
FREE_PROCESSORS_SECONDS = 3  # those that were just released take a moment to show
CHUNK_BYTES = 96_000  # an argument over 100 KiB would take a detour through Ray's object store
# By default glibc returns a message's memory to the system, and pays for each page of the next.
REUSE_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
}
UV_RUN_VARIABLE = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
HTTP2_PREFACE, HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"

log = logging.getLogger(__name__)


def is_connected() -> bool:
    """Whether this program has called `ray.init`. Asking does not import Ray."""
    ray = sys.modules.get("ray")
    return bool(ray and ray.is_initialized())


@contextlib.contextmanager
def ray_pool(workers: int, threads: int, address: str | None) -> Iterator[WorkerPool]:
    """A pool on the cluster at an address. The program's own connection is used, and left open."""
    ray = _import_ray()
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(_connection(ray, "auto" if address is None else address))
        elif address not in (None, "auto", joined := ray.get_runtime_context().gcs_address):
            raise WordvaneError(
                f"this program has joined Ray at {joined}, and ray_address is {address}; "
                "leave it out, or call ray.shutdown() first"
            )
        _require_processors(ray, workers, threads)
        yield stack.enter_context(contextlib.closing(WorkerPool(RayWorker, workers, threads)))


def _import_ray() -> ModuleType:
    # Under `uv run`, Ray would upload the working folder and build each worker an environment.
    # It reads the variable that turns this off when it is imported.
    with _restoring(UV_RUN_VARIABLE):
        os.environ.setdefault(UV_RUN_VARIABLE, "0")
        return import_optional("ray", extra="ray")


@contextlib.contextmanager
def _restoring(variable: str) -> Iterator[None]:
    before = os.environ.get(variable)
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(variable, None)
        else:
            os.environ[variable] = before


@contextlib.contextmanager
def _connection(ray: ModuleType, address: str) -> Iterator[None]:
    """Ray would retry a wrong address for many minutes, so the usual mistakes are found first."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or "auto"
    if address != "auto":
        _require_grpc_server(address)
    running = {process.info["name"] for process in psutil.process_iter(["name"])}
    if not running & {"raylet", "raylet.exe"}:
        raise WordvaneError(
            f"ray_address is {address}, and no Ray node runs on this machine; "
            "run this on the head node, or join the cluster with `ray start --address`"
        )
    with contextlib.ExitStack() as stack:
        # Ray takes over `breakpoint()` and SIGTERM, and does not give them back.
        stack.enter_context(_restoring("PYTHONBREAKPOINT"))
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.callback(ray.shutdown)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise WordvaneError(
                f"cannot join the Ray cluster at {address} ({_one_line(error)}); "
                "run this on one of its nodes, with the same Ray and the same token"
            ) from error
        yield


def _require_grpc_server(address: str) -> None:
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or "/" in address:
        raise WordvaneError(f"ray_address is {address!r}; give the head node's HOST:PORT, or auto")
    try:
        with socket.create_connection((host, port), CONNECT_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                connection.sendall(HTTP2_PREFACE)  # which the dashboard's port does not answer
                if connection.recv(4, socket.MSG_WAITALL)[3:] != HTTP2_SETTINGS:
                    raise ConnectionError("another program does")
    except OSError as error:
        raise WordvaneError(
            f"no Ray cluster answers at {address} ({error.strerror or error}); "
            "start one with `ray start --head`, or leave ray_address out to train on this machine"
        ) from error


def _require_processors(ray: ModuleType, workers: int, threads: int) -> None:
    """Ray would keep a worker waiting for ever. It tells free processors only as a total."""
    deadline = time.monotonic() + FREE_PROCESSORS_SECONDS
    while True:
        nodes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        free = int(ray.available_resources().get("CPU", 0))
        if (room := min(sum(size // threads for size in nodes), free // threads)) >= workers:
            return
        if time.monotonic() > deadline:
            raise WordvaneError(
                f"the cluster has room for {room} workers of {threads} threads, and workers is "
                f"{workers} (free processors: {free} on {len(nodes)} nodes); "
                "lower workers or threads, or add nodes"
            )
        time.sleep(0.1)


class LoggedResult(NamedTuple):
    result: Any
    messages: list[str]


class WorkerActor(Worker):
    def deliver_chunks(self, *chunks: bytes) -> None:
        self.deliver(*from_chunks(chunks))

    def run(self, function: Callable[[], Any]) -> LoggedResult:
        """The user must hear what was made of the files, such as which column is read."""
        package, handler = logging.getLogger("wordvane"), BufferingHandler(sys.maxsize)
        package.setLevel(logging.INFO)
        package.addHandler(handler)
        try:
            return LoggedResult(function(), [record.getMessage() for record in handler.buffer])
        finally:
            package.removeHandler(handler)


class RayWorker:
    """The handle of a new `WorkerActor`."""

    def __init__(self, rank: int, threads: int) -> None:
        import ray

        as_actor = ray.remote(
            num_cpus=threads,
            max_concurrency=4,  # a worker takes in messages and answers pings while it trains
            scheduling_strategy="SPREAD",
            enable_task_events=False,
            runtime_env={"env_vars": REUSE_MEMORY},
        )
        self._actor = as_actor(WorkerActor).remote(rank, threads)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        if method == "deliver":
            method, arguments = "deliver_chunks", to_chunks(arguments)
        try:
            remote = getattr(self._actor, method).remote(*arguments).future()
        except TypeError as error:
            raise _unpicklable(error.__cause__ or error) from error
        future: Future[Any] = Future()
        remote.add_done_callback(lambda done: _resolve(future, done))
        return future

    def kill(self) -> None:
        import ray

        ray.kill(self._actor)


def _resolve(future: Future[Any], remote: Future[Any]) -> None:
    if error := remote.exception():
        future.set_exception(_translated(error))
        return
    if isinstance(result := remote.result(), LoggedResult):
        result, messages = result
        for message in messages:
            log.info(message)
    future.set_result(result)


def _translated(error: BaseException) -> BaseException:
    """What the worker raised is raised as it is. Any failure of Ray's own is a lost worker."""
    from ray.exceptions import RayError, RaySystemError, RayTaskError

    cause: BaseException = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, RaySystemError) and cause is not error:  # the arguments did not unpickle
        return _unpicklable(cause.client_exc)
    if isinstance(cause, RayError):
        return WorkerLost(str(cause))
    return cause if isinstance(cause, WordvaneError | WorkerLost) else error


def _unpicklable(reason: object) -> WordvaneError:
    return WordvaneError(
        f"the settings cannot be sent to a worker ({_one_line(reason)}); "
        "a tokenizer of your own must be picklable, and its modules installed on every machine"
    )


def _one_line(reason: object) -> str:
    return " ".join(str(reason).split())[:200]


def to_chunks(message: Any) -> tuple[bytes, ...]:
    """A pickle and then its large arrays, which are copied only once. An empty chunk ends each."""
    large: list[pickle.PickleBuffer] = []

    def stays_in_band(buffer: pickle.PickleBuffer) -> bool:
        if not (is_small := buffer.raw().nbytes < CHUNK_BYTES // 4):
            large.append(buffer)
        return is_small

    pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_in_band)
    chunks: list[bytes] = []
    for whole in (memoryview(pickled), *(buffer.raw() for buffer in large)):
        starts = range(0, len(whole), CHUNK_BYTES)
        chunks += [*(bytes(whole[start : start + CHUNK_BYTES]) for start in starts), b""]
    return tuple(chunks)


def from_chunks(chunks: Iterable[bytes]) -> Any:
    pickled, *large = (b"".join(run) for has_bytes, run in groupby(chunks, bool) if has_bytes)
    return pickle.loads(pickled, buffers=large)
