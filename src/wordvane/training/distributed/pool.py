"""The workers as the driver sees them: it gives orders to all, and replaces any that dies."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from typing import Any, TypeVar

from wordvane.errors import WordvaneError
from wordvane.text.corpus import Corpus
from wordvane.training.checkpoint import corpus_fingerprint
from wordvane.training.distributed.transport import Cancelled, Contact, Lost
from wordvane.training.distributed.worker import Worker

Result = TypeVar("Result")
Orders = Sequence[tuple[Any, ...]]
"""For each worker, the arguments of a call."""

START_SECONDS = 60  # for a new worker to be placed and to answer
SILENT_SECONDS = 120  # a worker answers while it works, so after this long it counts as dead
ROLL_CALL_SECONDS = 5
MOST_ATTEMPTS = 4

log = logging.getLogger(__name__)


class WorkerPool:
    """Keeps a journal of the orders that leave a mark, and gives them again to a replacement."""

    def __init__(
        self, hire: Callable[[int, int], Contact], count: int, threads: int, *, is_local: bool
    ) -> None:
        self.count, self.threads, self.is_local = count, threads, is_local
        self.contacts = [hire(place, threads) for place in range(count)]
        self.newcomers: set[int] = set()
        """The places of the workers that hold no matrices yet, for the stepper to strike off."""
        self._hire, self._hosts, self._attempt = hire, [""] * count, 0
        self._journal: list[tuple[str, Orders]] = []
        self._untaught = set(range(count))
        self._lost: set[int] = set()
        self._fingerprints: list[str] = []

    def ask(self, question: Callable[[], Result]) -> Result:
        return self.persist(lambda: self.call("answer", [(question,)], [0]))[0]  # type: ignore[no-any-return]

    def read(self, readings: Sequence[Callable[[], Corpus]]) -> None:
        self.teach("read", [(reading,) for reading in readings])
        self._fingerprints = self.measure([corpus_fingerprint] * self.count)

    def change(self, change: Callable[[Corpus], Corpus]) -> None:
        self.teach("change", [(change,)] * self.count)

    def measure(self, measures: Sequence[Callable[[Corpus], Result]]) -> list[Result]:
        return self.persist(lambda: self.call("measure", [(measure,) for measure in measures]))

    def teach(self, method: str, orders: Orders) -> None:
        """Gives an order that every later replacement will get too."""
        done: set[Contact] = set()

        def give() -> None:
            places = [at for at, contact in enumerate(self.contacts) if contact not in done]
            done.update(self.contacts)  # whoever survives has carried it out
            self.call(method, orders, places)

        self.persist(give)
        self._journal.append((method, orders))

    def persist(self, job: Callable[[], Result]) -> Result:
        """Does a job with a whole team, and again if a worker is lost over it."""
        for _ in range(MOST_ATTEMPTS):
            try:
                self._bring_up()
                return job()
            except Lost:
                self._replace_the_lost()
        raise WordvaneError(
            f"workers were lost {MOST_ATTEMPTS} times over the same work; see whether their "
            "machines have wordvane installed and enough memory, and Ray's logs there"
        )

    def call(self, method: str, orders: Orders, places: Sequence[int] | None = None) -> list[Any]:
        """Calls some workers, or all. Unless a user's mistake ends it, none is left at work."""
        asked = {
            at: self.contacts[at].ask(method, *orders[at])
            for at in (range(self.count) if places is None else places)
        }
        while pending := [each for each in asked.values() if not each.done()]:
            if self._any_lost(asked):
                for contact in self.contacts:
                    contact.ask("cancel", self._attempt)
            if not wait(pending, ROLL_CALL_SECONDS, FIRST_EXCEPTION).done:
                self._call_the_roll()
        if self._any_lost(asked):
            raise Lost
        return [each.result() for each in asked.values()]

    def call_together(self, method: str, *arguments: Any) -> list[Any]:
        """Calls a method for which all workers need each other."""
        self._attempt += 1
        return self.call(method, [(*arguments, self.contacts, self._attempt)] * self.count)

    def dismiss(self) -> None:
        for contact in self.contacts:
            contact.dismiss()

    def _any_lost(self, asked: dict[int, Future[Any]]) -> bool:
        errors = {at: each.exception() for at, each in asked.items() if each.done()}
        for at, error in errors.items():
            if isinstance(error, WordvaneError) and not self.is_local:
                raise type(error)(f"worker {at + 1} on {self._hosts[at]}: {error}") from error
            if error and not isinstance(error, Lost):
                raise error
            if error and not isinstance(error, Cancelled):
                self._lost.add(at)  # even if it comes back, nobody knows how far it got
        return any(errors.values())

    def _call_the_roll(self) -> None:
        """Ends whoever does not answer, so that nobody waits for them."""
        answers = [contact.ask("greet") for contact in self.contacts]
        wait(answers, SILENT_SECONDS)
        for at, answer in enumerate(answers):
            if not answer.done() or answer.exception():
                self.contacts[at].dismiss()
                self._lost.add(at)

    def _replace_the_lost(self) -> None:
        self._call_the_roll()
        for at in sorted(self._lost):
            log.info(f"Worker {at + 1} was lost; another takes its place.")
            self.contacts[at].dismiss()
            self.contacts[at] = self._hire(at, self.threads)
        self._untaught |= self._lost
        self._lost.clear()

    def _bring_up(self) -> None:
        """Takes new workers through everything that the others have done."""
        if not (places := sorted(self._untaught)):
            return
        greetings = {at: self.contacts[at].ask("greet") for at in places}
        if late := wait(greetings.values(), START_SECONDS).not_done:
            raise WordvaneError(
                f"Ray did not start {len(late)} of the {self.count} workers in {START_SECONDS} s; "
                "give the cluster more free processors, or ask for fewer workers or threads"
            )
        for at, greeting in greetings.items():
            self._hosts[at], theirs = greeting.result()
            if theirs != (ours := Worker.greet().version):
                raise WordvaneError(
                    f"{self._hosts[at]} has wordvane {theirs}, and this is {ours}; "
                    "install the same on every machine"
                )
        for method, orders in self._journal:
            self.call(method, orders, places)
            if method == "read" and self._fingerprints:
                found = self.call("measure", [(corpus_fingerprint,)] * self.count, places)
                if found != [self._fingerprints[at] for at in places]:
                    raise WordvaneError("the corpus has changed since the run began; start again")
        self.newcomers.update(places)
        self._untaught.difference_update(places)
