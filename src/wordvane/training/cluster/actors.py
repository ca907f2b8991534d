"""Workers as Ray actors."""

import pickle
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Self

from wordvane.errors import WordvaneError
from wordvane.training.cluster.post import Lost
from wordvane.training.cluster.worker import Worker

# Ray sends a smaller argument with the call, and a larger one through two object stores.
PIECE_BYTES = 96_000


class WorkerActor(Worker):
    def deliver_pieces(self, *pieces: bytes) -> None:
        self.deliver(*pickle.loads(b"".join(pieces)))


@dataclass(frozen=True, eq=False)
class RayContact:
    actor: Any

    @classmethod
    def hire(cls, place: int, threads: int) -> Self:
        import ray

        # Several calls at once, as a worker takes in messages and answers while it trains.
        options = {"num_cpus": threads, "max_concurrency": 4, "scheduling_strategy": "SPREAD"}
        return cls(ray.remote(**options)(WorkerActor).remote(place, threads))

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        if method == "deliver":
            method, whole = "deliver_pieces", pickle.dumps(arguments, pickle.HIGHEST_PROTOCOL)
            starts = range(0, len(whole), PIECE_BYTES)
            arguments = tuple(whole[start : start + PIECE_BYTES] for start in starts)
        answer: Future[Any] = Future()
        call = getattr(self.actor, method).remote(*arguments).future()
        call.add_done_callback(lambda done: _pass_on(done, answer))
        return answer

    def dismiss(self) -> None:
        import ray

        ray.kill(self.actor)


def _pass_on(call: Future[Any], answer: Future[Any]) -> None:
    """What the worker raised is raised as it is. Any other failure of Ray's is a loss."""
    from ray.exceptions import RayError, RayTaskError

    error = call.exception()
    if isinstance(error, RayTaskError) and isinstance(error.cause, WordvaneError | Lost | RayError):
        error = error.cause
    if isinstance(error, RayError) and not isinstance(error, RayTaskError):
        error = Lost(str(error))
    if error:
        answer.set_exception(error)
    else:
        answer.set_result(call.result())
