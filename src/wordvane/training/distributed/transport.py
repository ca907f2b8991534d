"""Messages between workers, which go straight from one to another."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Protocol


class Lost(Exception):
    """A worker has died, or cannot be reached."""


class Cancelled(Lost):
    """A worker has given up its part, because another was lost."""


class Contact(Protocol):
    """A worker, as others reach it."""

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        """Calls a method of `Worker`. The answer is `Lost` if the worker is gone."""

    def dismiss(self) -> None:
        """Ends the worker, if it still lives."""


class Mailbox:
    """Holds messages until they are wanted. Those of a cancelled attempt are thrown away."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._messages: dict[tuple[int, int], dict[int, Any]] = {}
        self._cancelled = -1

    def put(self, attempt: int, topic: int, sender: int, message: Any) -> None:
        with self._changed:
            if attempt > self._cancelled:
                self._messages.setdefault((attempt, topic), {})[sender] = message
                self._changed.notify()

    def take(self, attempt: int, topic: int, senders: int) -> list[Any]:
        """Waits for everybody's message on a topic."""
        with self._changed:
            while len(self._messages.get((attempt, topic), ())) < senders:
                if attempt <= self._cancelled:
                    raise Cancelled
                self._changed.wait()
            return [message for _, message in sorted(self._messages.pop((attempt, topic)).items())]

    def cancel(self, attempt: int) -> None:
        """Ends the waiting in this attempt and all before it."""
        with self._changed:
            self._cancelled = max(self._cancelled, attempt)
            self._messages = {
                key: held for key, held in self._messages.items() if key[0] > self._cancelled
            }
            self._changed.notify()


class Transport:
    """One worker's part in one attempt at some rounds."""

    def __init__(self, mailbox: Mailbox, team: Sequence[Contact], place: int, attempt: int) -> None:
        self.place, self.workers = place, len(team)
        self._mailbox, self._team, self._attempt, self._topic = mailbox, team, attempt, 0
        self._deliveries: list[Future[None]] = []

    def swap(
        self, messages: Mapping[int, Any], senders: int, meanwhile: Callable[[], None]
    ) -> list[Any]:
        """Sends some workers a message each, and returns what so many have sent to this one."""
        self._topic += 1
        address = self._attempt, self._topic, self.place
        # Each begins with its neighbour, so that they do not all send to the same worker first.
        for place in sorted(messages, key=lambda at: (at - self.place - 1) % self.workers):
            if place == self.place:
                self._mailbox.put(*address, messages[place])
            else:
                delivery = self._team[place].ask("deliver", *address, messages[place])
                delivery.add_done_callback(self._sent)
                self._deliveries.append(delivery)
        meanwhile()
        return self._mailbox.take(self._attempt, self._topic, senders) if senders else []

    def finish(self) -> None:
        """Waits until all that was sent has arrived, or others might wait for it for ever."""
        if any(delivery.exception() for delivery in self._deliveries):
            raise Cancelled

    def _sent(self, delivery: Future[None]) -> None:
        if delivery.exception():
            self._mailbox.cancel(self._attempt)
