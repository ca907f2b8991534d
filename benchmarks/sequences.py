"""Item sequences and graph walks, each with the scores that its users would judge vectors by.

A score takes a matrix whose row n is the unit vector of item n, or zeros if it has none.
"""

import lzma
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from harness import DATA

NEAREST = 20
QUERIES = 4000


class Sequences(NamedTuple):
    sentences: list[list[int]]
    items: int
    scores: dict[str, Callable[[np.ndarray], float]]


def hit_rate(pairs, unit):
    """The share of held-out pairs whose second item is among the nearest to the first."""
    first, second = pairs[pairs[:, 0] != pairs[:, 1]][:QUERIES].T
    is_known = unit.any(axis=1)
    cosines = unit[first] @ unit[is_known].T
    closer = (cosines > (unit[first] * unit[second]).sum(axis=1, keepdims=True) + 1e-6).sum(axis=1)
    return float(((closer <= NEAREST) & is_known[first] & is_known[second]).mean())


def _auc(high, low):
    return float(np.searchsorted(np.sort(low), high).mean() / len(low))


def _random_pairs(unit):
    first, second = np.random.default_rng(0).choice(np.flatnonzero(unit.any(axis=1)), (2, 60_000))
    return first, second, (unit[first] * unit[second]).sum(axis=1)


def group_auc(groups, unit):
    """How often a pair from one group has a higher cosine than a pair from two."""
    first, second, cosines = _random_pairs(unit)
    same = groups[first] == groups[second]
    return _auc(cosines[same], cosines[~same])


def link_auc(edges, unit):
    """How often a held-out edge has a higher cosine than a random pair."""
    return _auc((unit[edges[:, 0]] * unit[edges[:, 1]]).sum(axis=1), _random_pairs(unit)[2])


def movielens():
    """Each user's films in time order. The last five are held out, each with the one before."""
    with lzma.open(DATA / "corpora/movielens_ratings.csv.xz") as file:
        user, film, _, time = np.loadtxt(file, delimiter=",", skiprows=1).T
    films = np.unique(film, return_inverse=True)[1][np.lexsort((time, user))]
    users = np.split(films, np.flatnonzero(np.diff(np.sort(user))) + 1)
    pairs = np.concatenate([np.c_[each[-6:-1], each[-5:]] for each in users])
    scores = {"next item": partial(hit_rate, pairs)}
    return Sequences([each[:-5].tolist() for each in users], films.max() + 1, scores)


def _walks(edges, groups, walks, steps, random, *, returning=1.0, directed=False):
    """Walks from every node, without a tenth of the edges.

    A step straight back is accepted with the probability `returning`, which is node2vec's 1/p.
    """
    edges = edges if directed else np.sort(edges, axis=1)
    edges = random.permutation(np.unique(edges[edges[:, 0] != edges[:, 1]], axis=0))
    held_out, edges = np.split(edges, [len(edges) // 10])
    edges = edges if directed else np.r_[edges, edges[:, ::-1]]
    stuck = np.setdiff1d(np.arange(len(groups)), edges[:, 0])
    edges = np.unique(np.r_[edges, np.c_[stuck, random.choice(edges[:, 0], len(stuck))]], axis=0)
    starts = np.searchsorted(edges[:, 0], np.arange(len(groups) + 1))
    path = [np.concatenate([random.permutation(len(groups)) for _ in range(walks)])]
    while len(path) < steps:
        at = path[-1]
        drawn, again = edges[
            starts[at] + random.integers(np.diff(starts)[at], size=(2, len(at))), 1
        ]
        is_refused = (drawn == path[-2:][0]) & (random.random(len(at)) > returning)
        path.append(np.where(is_refused, again, drawn))
    scores = {"communities": partial(group_auc, groups), "links": partial(link_auc, held_out)}
    return Sequences(np.array(path).T.tolist(), len(groups), scores)


def community_walks(nodes, communities, degree, walks, steps, *, inside=0.85, hubs=0.0, **walking):
    """A graph whose edges mostly stay within a community. `hubs` is its degrees' Zipf exponent."""
    random, size = np.random.default_rng(nodes), nodes // communities
    groups, origins = np.arange(nodes) % communities, np.arange(nodes).repeat(degree // 2)
    ranks = random.choice(size, len(origins), p=_zipf(size, hubs))
    elsewhere = random.integers(communities, size=len(origins))
    targets = np.where(random.random(len(origins)) < inside, groups[origins], elsewhere)
    edges = np.c_[origins, ranks * communities + targets]
    return _walks(edges, groups, walks, steps, random, **walking)


def digit_walks(walks, steps):
    """A graph of real data: each of scikit-learn's 1,797 digits is joined to its ten nearest."""
    from sklearn.datasets import load_digits
    from sklearn.neighbors import kneighbors_graph

    images, digits = load_digits(return_X_y=True)
    edges = np.transpose(kneighbors_graph(images, 10).nonzero())
    return _walks(edges, digits, walks, steps, np.random.default_rng(0))


def _zipf(items, exponent):
    weights = np.arange(1, items + 1) ** -float(exponent)
    return weights / weights.sum()


def _drawn_within(groups, weights, wanted, random):
    """An item of each wanted group, in proportion to the items' weights."""
    order = np.argsort(groups, kind="stable")
    totals = np.append(0, weights[order].cumsum())
    bounds = totals[np.searchsorted(groups[order], np.arange(groups.max() + 2))]
    points = random.uniform(bounds[wanted], bounds[wanted + 1])
    return order[np.searchsorted(totals, points, "right").clip(1, len(order)) - 1]


def _with_held_out(rows, lengths, groups, *, distinct=False):
    sentences = [row[:length] for row, length in zip(rows.tolist(), lengths, strict=True)]
    pairs = rows[:QUERIES, :2]
    if distinct:
        sentences = [list(dict.fromkeys(sentence)) for sentence in sentences]
    scores = {"next item": partial(hit_rate, pairs), "categories": partial(group_auc, groups)}
    return Sequences(sentences[QUERIES:], len(groups), scores)


def baskets(items, categories, count, mean_size, exponent):
    """Each basket draws from two categories, and a fifth of its items from anywhere."""
    random, longest = np.random.default_rng(items), 5 * mean_size
    groups, shape = random.permutation(items) % categories, (count + QUERIES, longest)
    chosen = random.integers(categories, size=(shape[0], 2))
    wanted = np.take_along_axis(chosen, (random.random(shape) < 0.3).astype(int), axis=1)
    rows = _drawn_within(groups, _zipf(items, exponent), wanted, random)
    anywhere = random.choice(items, shape, p=_zipf(items, exponent))
    rows = np.where(random.random(shape) < 0.2, anywhere, rows)
    lengths = 1 + random.geometric(1 / (mean_size - 1), shape[0])
    return _with_held_out(rows, lengths, groups, distinct=True)


def sessions(items, categories, count, mean_size, exponent, *, linked=0.3, revisits=0.1):
    """Clicks that stay in a category, follow one of an item's five links, or go back."""
    random, weights, count = np.random.default_rng(items), _zipf(items, exponent), count + QUERIES
    groups = random.permutation(items) % categories
    links = _drawn_within(groups, weights**0.5, groups[:, None].repeat(5, axis=1), random)
    path = [random.choice(items, count, p=weights)]
    while len(path) < 5 * mean_size:
        at, dice = path[-1], random.random(count)
        kinds = [dice < linked, dice < linked + revisits, dice < 0.85]
        choices = [
            links[at, random.integers(5, size=count)],
            path[-2:][0],
            _drawn_within(groups, weights, groups[at], random),
        ]
        path.append(np.select(kinds, choices, random.choice(items, count, p=weights)))
    lengths = 1 + random.geometric(1 / (mean_size - 1), count)
    return _with_held_out(np.array(path).T, lengths, groups)
