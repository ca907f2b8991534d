"""The earth mover's distance between two weighted sets of points, solved exactly."""

from collections.abc import Sequence

import numpy as np

from wordvane.compat.errors import BadValueError
from wordvane.jit.compile import kernel


def earth_movers_distance(
    first: np.ndarray, first_counts: Sequence[int], second: np.ndarray, second_counts: Sequence[int]
) -> float:
    """The least mean Euclidean distance that turns one set into the other."""
    first, second = np.ascontiguousarray(first, float), np.ascontiguousarray(second, float)
    costs = np.empty((len(first), len(second)))
    _distances(first, second, costs)
    if not np.isfinite(costs).all():
        raise BadValueError("a vector holds NaN or an infinity")
    # Both sides are scaled to the same whole number, so that no rounding is left to move.
    supplies = np.array(first_counts, np.int64) * sum(second_counts)
    demands = np.array(second_counts, np.int64) * sum(first_counts)
    flows, nodes = np.zeros(costs.shape[::-1], np.int64), sum(costs.shape)
    _transport(
        costs, supplies, demands, flows, np.zeros((2, nodes)), np.zeros((2, nodes), np.int64)
    )
    return float((costs * flows.T).sum() / flows.sum())


@kernel
def _distances(first: np.ndarray, second: np.ndarray, costs: np.ndarray) -> None:
    for i in range(len(first)):
        for j in range(len(second)):
            total = 0.0
            for k in range(first.shape[1]):
                total += (first[i, k] - second[j, k]) ** 2
            costs[i, j] = np.sqrt(total)


@kernel
def _transport(
    costs: np.ndarray,
    supplies: np.ndarray,
    demands: np.ndarray,
    flows: np.ndarray,
    reals: np.ndarray,
    integers: np.ndarray,
) -> None:
    """Successive shortest paths. Sink j is node j, and source i is node `sinks + i`.

    Prices keep every reduced cost at 0 or above, so Dijkstra's search finds each path. A path goes
    from a source to any sink, and from a sink back to a source that has sent it something.
    """
    sources, sinks = costs.shape
    prices, distances, previous, is_settled = reals[0], reals[1], integers[0], integers[1]
    for start in range(sources):
        while supplies[start]:
            for node in range(sinks + sources):
                is_settled[node] = 0
            is_settled[sinks + start], distances[sinks + start] = 1, 0.0
            for j in range(sinks):
                distances[j] = costs[start, j] - prices[sinks + start] - prices[j]
                previous[j] = start
            while True:
                end = -1
                for j in range(sinks):
                    if not is_settled[j] and (end < 0 or distances[j] < distances[end]):
                        end = j
                if demands[end]:
                    break
                is_settled[end] = 1
                for i in range(sources):
                    node = sinks + i
                    if flows[end, i] and not is_settled[node]:
                        is_settled[node], distances[node], previous[node] = 1, distances[end], end
                        for j in range(sinks):
                            length = distances[node] + costs[i, j] - prices[node] - prices[j]
                            if length < distances[j] and not is_settled[j]:
                                distances[j], previous[j] = length, i
            for node in range(sinks + sources):
                if is_settled[node]:
                    gain = distances[end] - distances[node]
                    prices[node] += gain if node >= sinks else -gain
            amount, i = min(supplies[start], demands[end]), previous[end]
            while i != start:
                amount = min(amount, flows[previous[sinks + i], i])
                i = previous[previous[sinks + i]]
            supplies[start] -= amount
            demands[end] -= amount
            while previous[end] != start:
                i = previous[end]
                flows[end, i] += amount
                end = previous[sinks + i]
                flows[end, i] -= amount
            flows[end, start] += amount
