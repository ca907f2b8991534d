"""Workers as Ray actors."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple, Self

from wordvane.errors import WordvaneError
from wordvane.training.cluster.pieces import from_pieces, in_pieces
from wordvane.training.cluster.post import Lost
from wordvane.training.cluster.worker import Worker

# Left to itself glibc returns a message's memory to the system, and pays for each page of the next.
REUSE_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
}
MOST_NOTES = 10_000

log = logging.getLogger(__name__)


class Noted(NamedTuple):
    result: Any
    notes: list[str]


class WorkerActor(Worker):
    def deliver_pieces(self, *pieces: bytes) -> None:
        self.deliver(*from_pieces(pieces))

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
            method, arguments = "deliver_pieces", in_pieces(arguments)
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
