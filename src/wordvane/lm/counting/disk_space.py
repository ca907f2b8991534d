"""Whether the temporary folder can hold a job, judged before the counting starts."""

import logging
from collections.abc import Callable

from wordvane.errors import WordvaneError
from wordvane.machine import format_size
from wordvane.settings.language_model import LanguageModelSettings
from wordvane.storage.scratch import Scratch

MODEL_BYTES_PER_NGRAM = 9
# Its counts and extensions, its row and the next order's, and its history's place and back-off.
WORKING_BYTES_PER_NGRAM = 48
# A sample from the start has more new n-grams than the whole, but seldom this many times more.
MOST_OVERESTIMATE = 2

log = logging.getLogger(__name__)


def check_disk_space(
    scratch: Scratch, settings: LanguageModelSettings, expected_counts: Callable[[], list[int]]
) -> None:
    """Refuses a job that cannot fit, and tells what any other will need of the disk."""
    worst = [scratch.words] + [scratch.rows] * (settings.chosen_order - 1)
    if bytes_needed(scratch.rows, worst, settings) <= scratch.spool_bytes:
        return
    needed = bytes_needed(scratch.rows, expected_counts(), settings) - scratch.spool_bytes
    if needed <= 0:
        return
    free = scratch.free_disk_bytes
    message = (
        f"counting needs about {format_size(needed)} of temporary files, and {scratch.folder} has "
        f"{format_size(free)} free"
    )
    if needed > MOST_OVERESTIMATE * free:
        raise WordvaneError(f"{message}; name another temporary_folder, lower order or set prune")
    log.log(logging.WARNING if needed > free else logging.INFO, "C%s.", message[1:])


def bytes_needed(tokens: int, counts: list[int], settings: LanguageModelSettings) -> int:
    """The most that the spools hold at once, given the n-grams of each order."""
    most = model = 0
    for order, count in enumerate(counts, 1):
        columns = len(counts) - order + 1
        counting = 4 * tokens * (2 * columns - 1) + WORKING_BYTES_PER_NGRAM * count // 2
        interpolating = 4 * tokens * (columns - 1) + WORKING_BYTES_PER_NGRAM * count
        # Most n-grams are seen once, so pruning leaves little of an order.
        model += MODEL_BYTES_PER_NGRAM * count // (settings.prune_limit(order) + 1) ** 2
        most = max(most, model + max(counting, interpolating))
    return most
