"""The one test of every model: its lattice and its whole law, against the objects that brute force finds."""

from collections import Counter

import networkx as nx
import numpy as np
from scipy.stats import chisquare

import gpusamp as gs

SIGNIFICANCE = 1e-4


def plain(item):
    """An object in the hashable form that `brute_force` uses."""
    if isinstance(item, np.ndarray):
        return tuple(item.ravel().tolist())
    if isinstance(item, nx.DiGraph):
        return frozenset((*arc, *item.edges[arc].values()) for arc in item.edges)
    return item


def region(text):
    return np.array([[cell == "#" for cell in row] for row in text.split()])


def check_lattice(model, expected):
    """The heights stand for exactly the expected objects, once each, and join and meet agree with them."""
    states = gs.states(model)
    items = [model.decode(heights) for heights in states]
    assert len(items) == len(expected) == gs.count(model)
    assert set(map(plain, items)) == expected
    for first, second in np.random.default_rng(0).integers(len(states), size=(8, 2)):
        assert np.array_equal(model.encode(items[first]), states[first])
        for operation, pointwise in ((model.join, np.maximum), (model.meet, np.minimum)):
            result = operation(items[first], items[second])
            assert plain(result) in expected
            assert np.array_equal(model.encode(result), pointwise(states[first], states[second]))


def law_p_value(model, heights, weights):
    """Pearson's test of the objects with these heights against {object: weight}. Each must occur."""
    states, counts = np.unique(heights, axis=0, return_counts=True)
    seen = Counter()
    for state, count in zip(states, counts, strict=True):
        seen[plain(model.decode(state))] += count
    assert seen.keys() == weights.keys()
    law = np.array(list(weights.values())) / sum(weights.values())
    return chisquare([seen[item] for item in weights], len(heights) * law).pvalue if len(law) > 1 else 1.0


def check_law(model, weights, seed=1):
    """The default and heat-bath follow the law, in runs where the rarest object is expected 100 times."""
    count = round(100 * sum(weights.values()) / min(weights.values()))
    for dynamics in {gs.Sampler(model).dynamics, "heat-bath"}:
        heights = gs.sample(model, count, seed=seed, dynamics=dynamics).to_numpy()
        assert law_p_value(model, heights, weights) > SIGNIFICANCE
