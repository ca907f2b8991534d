"""Messages between workers, which go straight from one to another and not through the driver."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Protocol


class WorkerLost(Exception):
    """A worker has died, or cannot be reached."""


class Cancelled(WorkerLost):
    """A worker has given up an attempt, because another was lost."""


class WorkerHandle(Protocol):
    """How the driver and the other workers reach a worker."""

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """Calls a method of `Worker`. The future fails with `WorkerLost` if the worker is gone."""

    def kill(self) -> None:
        """Ends the worker, if it still lives."""


class Mailbox:
    """Holds messages until they are wanted. Those of a cancelled attempt are thrown away."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._messages: dict[tuple[int, int], dict[int, Any]] = {}
        self._cancelled = -1

    def put(self, attempt: int, tag: int, sender: int, message: Any) -> None:
        with self._changed:
            if attempt > self._cancelled:
                self._messages.setdefault((attempt, tag), {})[sender] = message
                self._changed.notify()

    def take(self, attempt: int, tag: int, senders: int) -> list[Any]:
        """Waits for so many messages with a tag, and returns them in the order of their senders."""
        with self._changed:
            while len(self._messages.get((attempt, tag), ())) < senders:
                if attempt <= self._cancelled:
                    raise Cancelled
                self._changed.wait()
            return [message for _, message in sorted(self._messages.pop((attempt, tag)).items())]

    def cancel(self, attempt: int) -> None:
        """Ends the waiting in this attempt and all before it."""
        with self._changed:
            self._cancelled = max(self._cancelled, attempt)
            self._messages = {
                key: held for key, held in self._messages.items() if key[0] > self._cancelled
            }
            self._changed.notify()


class Transport:
    """One worker's link to all workers, for one attempt at a span."""

    def __init__(self, mailbox: Mailbox, peers: Sequence[WorkerHandle], rank: int, attempt: int):
        self.rank, self.workers = rank, len(peers)
        self._mailbox, self._peers, self._attempt, self._tag = mailbox, peers, attempt, 0
        self._deliveries: list[Future[None]] = []

    def exchange(
        self, messages: Mapping[int, Any], senders: int, overlap: Callable[[], None] | None
    ) -> list[Any]:
        """Sends a message to each of some ranks, calls `overlap`, and receives from `senders`."""
        self._tag += 1
        header = self._attempt, self._tag, self.rank
        # Each begins with its neighbour, so that they do not all send to the same worker first.
        for rank in sorted(messages, key=lambda to: (to - self.rank - 1) % self.workers):
            if rank == self.rank:
                self._mailbox.put(*header, messages[rank])
            else:
                delivery = self._peers[rank].call("deliver", *header, messages[rank])
                delivery.add_done_callback(self._cancel_if_failed)
                self._deliveries.append(delivery)
        if overlap:
            overlap()
        return self._mailbox.take(self._attempt, self._tag, senders) if senders else []

    def flush(self) -> None:
        """Waits until all that was sent has arrived, or others might wait for it for ever."""
        if any(delivery.exception() for delivery in self._deliveries):
            raise Cancelled

    def _cancel_if_failed(self, delivery: Future[None]) -> None:
        if delivery.exception():
            self._mailbox.cancel(self._attempt)
