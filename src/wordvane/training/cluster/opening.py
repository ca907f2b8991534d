"""From the options of a run to a source that workers read."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.settings.run import RunOptions
from wordvane.settings.training import Settings
from wordvane.text.spread import SpreadSource, shared_files

log = logging.getLogger(__name__)


@contextlib.contextmanager
def spread_over_workers(source: Any, settings: Settings, options: RunOptions) -> Iterator[Any]:
    """The source as `read_corpus` should get it. Any workers last as long as this context."""
    if not (workers := options.workers):
        yield source
        return
    # `threads` is for each machine, and without an address there is only this one.
    threads = max(settings.threads // (workers if options.ray_address is None else 1), 1)
    if settings.loss == "softmax":
        raise WordvaneError(
            "full softmax changes every row at every step, which workers cannot exchange; "
            "leave out workers, or choose loss negative or hierarchical"
        )
    if settings.deterministic and threads > 1:
        raise WordvaneError(
            f"workers are deterministic with one thread each, and these would have {threads}; "
            "give threads 1"
        )
    from wordvane.training.cluster.connection import ray_team  # other runs need not wait for it

    files = shared_files(source)
    with ray_team(workers, threads, options.ray_address) as team:
        log.info(f"Workers: {workers:,}; threads in each: {threads:,}.")
        yield SpreadSource(files, team)
