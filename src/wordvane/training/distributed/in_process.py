"""Stand-ins for a real cluster, for tests and benchmarks."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from wordvane.training.distributed import local
from wordvane.training.distributed.pool import WorkerPool
from wordvane.training.distributed.transport import Lost
from wordvane.training.distributed.worker import Worker

AT_ANY_TIME = ("greet", "deliver", "cancel")


class ThreadContact:
    """A worker in a thread of this process. It learns just what it would learn under Ray."""

    def __init__(self, place: int, threads: int) -> None:
        self._worker, self._thread = Worker(place, threads), ThreadPoolExecutor(1)
        self._is_gone = False

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        if method not in AT_ANY_TIME:
            return self._thread.submit(self._call, method, *arguments)
        answer: Future[Any] = Future()
        try:
            answer.set_result(self._call(method, *arguments))
        except Lost as error:
            answer.set_exception(error)
        return answer

    def dismiss(self) -> None:
        self._is_gone = True
        self._worker.cancel(1 << 62)

    def _call(self, method: str, *arguments: Any) -> Any:
        answer = None if self._is_gone else getattr(self._worker, method)(*arguments)
        if self._is_gone:
            raise Lost
        return answer


@contextlib.contextmanager
def in_process_pool(workers: int, threads: int, address: str | None) -> Iterator[WorkerPool]:
    """Stands in for `connection.ray_team`."""
    team = WorkerPool(ThreadContact, workers, threads, is_local=address is None)
    try:
        yield team
    finally:
        team.dismiss()


@contextlib.contextmanager
def local_nodes(nodes: int, processors: int) -> Iterator[Any]:
    """Several Ray nodes on this machine, each with its own scheduler and object store."""
    from ray.cluster_utils import Cluster

    with local.seclusion():
        cluster = Cluster()
        try:
            for _ in range(nodes):
                cluster.add_node(num_cpus=processors, object_store_memory=1 << 29, **local.NODE)
            yield cluster
        finally:
            cluster.shutdown()
