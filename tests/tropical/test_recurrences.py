"""Each recurrence, run over polynomials, must expand to one monomial per hidden assignment."""

import itertools
from collections import Counter

import numpy as np

from gpusamp.tropical import LOG, MIN_PLUS, Semiring
from gpusamp.tropical.ordering import elimination_steps
from gpusamp.tropical.recurrences import Factor, chain, eliminate, prune


def product(f, g):
    result = Counter()
    for (a, m), (b, n) in itertools.product(f.items(), g.items()):
        result[tuple(sorted(a + b))] += m * n
    return result


POLYNOMIALS = Semiring.of_objects(Counter(), Counter({(): 1}), lambda terms: sum(terms, Counter()), product)


def unknowns(letter, *shape):
    table = np.empty(shape, object)
    for index in np.ndindex(shape):
        table[index] = Counter({((letter, *index),): 1})
    return table


def expansion(monomials):
    return Counter(tuple(sorted(monomial)) for monomial in monomials)


def test_chain_expands_to_all_paths():
    obs = [0, 1, 1, 0]
    result = chain(POLYNOMIALS, unknowns("p", 3), unknowns("s", 3, 3), unknowns("t", 3, 2).T[obs])
    assert result.item() == expansion(
        [("p", h[0])]
        + [("s", *pair) for pair in itertools.pairwise(h)]
        + [("t", *pair) for pair in zip(h, obs, strict=True)]
        for h in itertools.product(range(3), repeat=4)
    )


def test_pruning_expands_to_all_labellings():
    parents = [-1, 0, 1, 1, 0, 0]
    below = prune(POLYNOMIALS, parents, unknowns("s", 6, 2, 2), unknowns("w", 6, 2))
    assert POLYNOMIALS.total(below[0]).item() == expansion(
        [("w", v, h[v]) for v in range(6)] + [("s", v, h[parents[v]], h[v]) for v in range(1, 6)]
        for h in itertools.product(range(2), repeat=6)
    )


def test_elimination_expands_to_all_assignments():
    sizes, scopes = [2, 3, 2, 2, 2], [(2, 0), (1, 2), (3, 1, 0), (4,), ()]
    factors = [Factor(s, unknowns(str(s), *(sizes[v] for v in s))) for s in scopes]
    order = [variable for variable, _ in elimination_steps(scopes, sizes)]
    assert eliminate(POLYNOMIALS, factors, order).item() == expansion(
        [(str(s), *(h[v] for v in s)) for s in scopes] for h in np.ndindex(*sizes)
    )


def test_tuples_are_single_elements():
    words = Semiring.of_objects(None, (), min, lambda a, b: a + b)
    table = np.empty(2, object)
    table[0], table[1] = (2, 1), (1, 5)
    factors = [Factor((0,), table), Factor((1,), table)]
    assert eliminate(words, factors, [0, 1]).item() == (1, 5, 1, 5)


def test_sums_of_impossible_terms_are_exactly_impossible():
    costs = np.array([[np.inf, 2000.0], [np.inf, 2000.0]])
    assert MIN_PLUS.total(costs).tolist() == [np.inf, 2000]
    assert LOG.total(costs).tolist() == [np.inf, 2000 - np.log(2)]


def test_a_star_is_eliminated_from_its_leaves():
    steps = elimination_steps([(0, leaf) for leaf in range(1, 2000)], [2] * 2000)
    assert max(entries for _, entries in steps) == 4
