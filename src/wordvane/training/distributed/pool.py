"""The driver's pool of workers: it calls them, and replaces any that dies."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from wordvane.errors import WordvaneError
from wordvane.text.corpus import Corpus
from wordvane.training.checkpoint import corpus_fingerprint
from wordvane.training.distributed.transport import Cancelled, WorkerHandle, WorkerLost
from wordvane.training.distributed.worker import Worker

Result = TypeVar("Result")
Arguments = Sequence[tuple[Any, ...]]
"""The arguments of a call, for each rank."""

START_SECONDS = 60  # for a new worker to be scheduled and to answer
PING_EVERY_SECONDS = 5
SILENT_SECONDS = 120  # a worker answers pings while it works, so after this long it counts as dead
MAX_ATTEMPTS = 4

log = logging.getLogger(__name__)


class LocalWorker:
    """A worker in this process.

    Only training has a thread, as workers then wait for each other. They read in the caller's,
    where Ctrl-C stops them and a user's tokenizer need not be thread-safe.
    """

    def __init__(self, rank: int, threads: int) -> None:
        self._worker, self._thread = Worker(rank, threads), ThreadPoolExecutor(1)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        if method == "train":
            return self._thread.submit(self._worker.train, *arguments)
        future: Future[Any] = Future()
        with _without_notes() if method == "read" else contextlib.nullcontext():
            future.set_result(getattr(self._worker, method)(*arguments))
        return future

    def kill(self) -> None:
        self._worker.cancel(sys.maxsize)
        self._thread.shutdown()


@contextlib.contextmanager
def _without_notes() -> Iterator[None]:
    """Every shard would repeat what was said about the start of the text."""
    package = logging.getLogger("wordvane")
    level = package.level
    package.setLevel(max(package.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        package.setLevel(level)


class WorkerPool:
    """Logs the calls that change a worker's state, and replays them to a replacement."""

    def __init__(self, spawn: Callable[[int, int], WorkerHandle], count: int, threads: int) -> None:
        self.count, self.threads = count, threads
        self.workers = [spawn(rank, threads) for rank in range(count)]
        self.is_local = isinstance(self.workers[0], LocalWorker)
        self.without_matrices: set[int] = set()
        """The ranks of new workers, until the stepper has sent them the matrices."""
        self._spawn, self._hosts, self._attempt = spawn, [""] * count, 0
        self._replay_log: list[tuple[str, Arguments]] = []
        self._new = set(range(count))
        self._lost: set[int] = set()
        self._fingerprints: list[str] = []

    def close(self) -> None:
        for worker in self.workers:
            worker.kill()

    def run_on_one(self, function: Callable[[], Result]) -> Result:
        return self.retry(lambda: self.call("run", [(function,)], [0]))[0]  # type: ignore[no-any-return]

    def read_shards(self, readers: Sequence[Callable[[], Corpus]]) -> None:
        self.call_and_log("read", [(reader,) for reader in readers])
        self._fingerprints = self.map_shards([corpus_fingerprint] * self.count)

    def map_shards(self, functions: Sequence[Callable[[Corpus], Result]]) -> list[Result]:
        return self.retry(lambda: self.call("measure", [(function,) for function in functions]))

    def call(self, method: str, arguments: Arguments, ranks: Sequence[int] = ()) -> list[Any]:
        """Calls some workers, by default all. If one is lost, waits until the rest have stopped."""
        calls = {
            rank: self.workers[rank].call(method, *arguments[rank])
            for rank in ranks or range(self.count)
        }
        while pending := [call for call in calls.values() if not call.done()]:
            if self._any_lost(calls):
                for worker in self.workers:
                    worker.call("cancel", self._attempt)
            if not wait(pending, PING_EVERY_SECONDS, FIRST_EXCEPTION).done:
                self._kill_unresponsive()
        if self._any_lost(calls):
            raise WorkerLost
        return [call.result() for call in calls.values()]

    def call_collective(self, method: str, *arguments: Any) -> list[Any]:
        """Calls a method in which all workers exchange messages."""
        self._attempt += 1
        return self.call(method, [(*arguments, self.workers, self._attempt)] * self.count)

    def call_and_log(self, method: str, arguments: Arguments) -> None:
        """Makes a call once on every worker, and on every later replacement."""
        called: set[WorkerHandle] = set()

        def call_the_rest() -> None:
            ranks = [rank for rank, worker in enumerate(self.workers) if worker not in called]
            called.update(self.workers)  # whoever survives has carried it out
            if ranks:
                self.call(method, arguments, ranks)

        self.retry(call_the_rest)
        self._replay_log.append((method, arguments))

    def retry(self, job: Callable[[], Result]) -> Result:
        """Does a job with a full pool, and again if a worker is lost during it."""
        for _ in range(MAX_ATTEMPTS):
            try:
                if self._new:
                    self._set_up(sorted(self._new))
                return job()
            except WorkerLost:
                self._replace_lost()
        raise WordvaneError(
            f"workers were lost {MAX_ATTEMPTS} times over the same work; see whether their "
            "machines have wordvane installed and enough memory, and Ray's logs there"
        )

    def _any_lost(self, calls: dict[int, Future[Any]]) -> bool:
        """Any other failure of a finished call is raised."""
        errors = {rank: call.exception() for rank, call in calls.items() if call.done()}
        for rank, error in errors.items():
            if isinstance(error, WordvaneError):
                raise type(error)(f"worker {rank + 1} on {self._hosts[rank]}: {error}") from error
            if error and not isinstance(error, WorkerLost):
                raise error
            if error and not isinstance(error, Cancelled):
                self._lost.add(rank)  # even if it comes back, nobody knows how far it got
        return any(errors.values())

    def _kill_unresponsive(self) -> None:
        pings = [worker.call("ping") for worker in self.workers]
        wait(pings, SILENT_SECONDS)
        for rank, ping in enumerate(pings):
            if not ping.done() or ping.exception():
                self.workers[rank].kill()
                self._lost.add(rank)

    def _replace_lost(self) -> None:
        self._kill_unresponsive()
        for rank in sorted(self._lost):
            log.info(f"Worker {rank + 1} was lost; another takes its place.")
            self.workers[rank].kill()
            self.workers[rank] = self._spawn(rank, self.threads)
        self._new |= self._lost
        self._lost.clear()

    def _set_up(self, ranks: list[int]) -> None:
        """Waits for new workers to start, and replays the log to them."""
        pings = {rank: self.workers[rank].call("ping") for rank in ranks}
        if late := wait(pings.values(), START_SECONDS).not_done:
            raise WordvaneError(
                f"Ray did not start {len(late)} of the {self.count} workers in {START_SECONDS} s; "
                "give the cluster more free processors, or ask for fewer workers or threads"
            )
        for rank, ping in pings.items():
            self._hosts[rank], theirs = ping.result()
            if theirs != (ours := Worker.ping().version):
                raise WordvaneError(
                    f"{self._hosts[rank]} has wordvane {theirs}, and this is {ours}; "
                    "install the same on every machine"
                )
        for method, arguments in self._replay_log:
            self.call(method, arguments, ranks)
            if method == "read" and self._fingerprints:
                found = self.call("measure", [(corpus_fingerprint,)] * self.count, ranks)
                if found != [self._fingerprints[rank] for rank in ranks]:
                    raise WordvaneError("the corpus has changed since the run began; start again")
        self.without_matrices.update(ranks)
        self._new.clear()
