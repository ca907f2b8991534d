import itertools
import threading

import pytest

from wordvane import WordvaneError
from wordvane.parallel import in_order


@pytest.mark.parametrize("threads", [1, 3, -1])
@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_results_come_in_the_order_of_the_items(threads, count):
    assert list(in_order(str, range(count), threads)) == list(map(str, range(count)))


def test_only_a_few_items_are_drawn_ahead():
    items = itertools.count()
    assert next(in_order(str, items, 3)) == "0"
    assert next(items) <= 5


def test_a_single_item_starts_no_thread():
    assert list(in_order(lambda _: threading.get_ident(), [0], 3)) == [threading.get_ident()]


def test_no_threads_is_an_error():
    with pytest.raises(WordvaneError, match="threads is 0"):
        list(in_order(str, [0], 0))
