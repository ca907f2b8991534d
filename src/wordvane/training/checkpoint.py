"""Saving a run so that the same call can resume it."""

import contextlib
import dataclasses
import json
import logging
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.container import Record, checksum, interpreting, load_record, save_record
from wordvane.storage.files import Location
from wordvane.storage.writer import remove_unfinished
from wordvane.text.corpus import Corpus
from wordvane.training.schedule import TrainingProgress

Matrices = dict[str, np.ndarray]

log = logging.getLogger(__name__)


class Checkpoint:
    """A file that belongs to one run. `identity` is whatever must be the same to resume it."""

    def __init__(self, path: Location, seconds: float, identity: Mapping[str, Any]) -> None:
        self._path, self._seconds = path, seconds
        self._identity = json.loads(json.dumps(identity))
        self._saved_at = time.monotonic()
        self._signal: int | None = None

    def resume(self, matrices: Matrices, best: Matrices) -> TrainingProgress:
        """Fills the matrices from the file, if there is one, and says where the run stood."""
        remove_unfinished(self._path)
        if not Path(self._path).expanduser().exists():
            return TrainingProgress()
        record = load_record(self._path)
        if record.kind != "checkpoint":
            raise WordvaneError(
                f"{self._path} holds a {record.kind}, not a checkpoint; choose another name"
            )
        with interpreting(self._path):
            self._require_same(record.values["identity"])
            for name, matrix in matrices.items():
                matrix[:] = record.arrays[name]
            best.update({name: kept.copy() for name, kept in record.parts["best"].arrays.items()})
            progress = TrainingProgress.from_json(record.values["position"])
        log.info(f"Resuming from {self._path}, with {len(progress.history)} epochs done.")
        return progress

    @property
    def is_due(self) -> bool:
        return self._signal is not None or time.monotonic() - self._saved_at >= self._seconds

    def save(self, progress: TrainingProgress, matrices: Matrices, best: Matrices) -> None:
        values = {"identity": self._identity, "position": dataclasses.asdict(progress)}
        parts = {"best": Record("matrices", arrays=best)}
        save_record(self._path, Record("checkpoint", values, matrices, parts))
        self._saved_at = time.monotonic()
        if self._signal is not None:
            log.info(f"Saved {self._path}; run the same again to resume.")
            raise _Signalled

    @contextlib.contextmanager
    def holding_signals(self) -> Iterator[None]:
        """Puts Ctrl-C and SIGTERM off until the next save. A second one acts at once."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        previous = {number: signal.getsignal(number) for number in numbers}
        held = [number for number in numbers if previous[number] not in (signal.SIG_IGN, None)]

        def release() -> None:
            for number in held:
                signal.signal(number, previous[number])

        def hold(number: int, frame: object) -> None:
            self._signal = number
            release()

        for number in held:
            signal.signal(number, hold)
        try:
            with contextlib.suppress(_Signalled):
                yield
        finally:
            release()
        if self._signal is not None:
            signal.raise_signal(self._signal)
            raise KeyboardInterrupt  # the program's own handler returned, but the run is over

    def _require_same(self, saved: Mapping[str, Any]) -> None:
        differences = [
            f"{name} changed from {saved.get(name)} to {value}"
            for name, value in self._identity.items()
            if saved.get(name) != value
        ]
        if differences:
            raise WordvaneError(
                f"{self._path} is from another run: {'; '.join(differences[:3])}; "
                "delete it, or choose another name"
            )


def fingerprint(*arrays: np.ndarray) -> str:
    """A short checksum that changes with any of some arrays."""
    return f"{checksum(np.array([checksum(array) for array in arrays])):08x}"


def corpus_fingerprint(corpus: Corpus) -> str:
    checksums = corpus.measured(lambda shard: [checksum(shard.ids), checksum(shard.types.data)])
    return f"{checksum(np.array(checksums)):08x}"


def describe_corpus(corpus: Corpus) -> str:
    return f"{corpus.tokens:,} tokens ({corpus_fingerprint(corpus)})"


class _Signalled(Exception):
    """Leaves the training loop once its state is safe."""
