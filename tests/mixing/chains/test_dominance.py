import itertools
from collections import Counter
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpusamp as gs
from gpusamp import mixing

SIZE = 5
laws = st.lists(st.integers(0, 4), min_size=SIZE, max_size=SIZE).filter(any)
orders = st.sets(st.sampled_from(list(itertools.combinations(range(SIZE), 2))))


def marginals(coupling):
    sides = Counter(), Counter()
    for pair, mass in coupling.items():
        for side, element in zip(sides, pair, strict=True):
            side[element] += mass
    return sides


@settings(max_examples=120)
@given(laws, laws, orders)
def test_dominance_matches_a_search_of_all_filters(lower, upper, arcs):
    order = nx.empty_graph(SIZE, nx.DiGraph)
    order.add_edges_from(arcs)
    p, q = (Counter({x: Fraction(mass, sum(law)) for x, mass in enumerate(law)}) for law in (lower, upper))
    subsets = (frozenset(itertools.compress(order, bits)) for bits in np.ndindex((2,) * SIZE))
    excess = {f: sum(p[x] - q[x] for x in f) for f in subsets if all(v in f for u, v in arcs if u in f)}
    result = mixing.dominance(lower, upper, order)
    assert result.excess == max(excess.values())
    assert bool(result) == (result.excess == 0)
    if result.holds:
        assert marginals(result.coupling) == (p, q)
        assert all(nx.has_path(order, x, y) and mass > 0 for (x, y), mass in result.coupling.items())
    else:
        assert excess[result.filter] == result.excess


def test_whole_numbers_are_exact_and_floats_may_be_rounded():
    pair, big = nx.DiGraph(["ab"]), 10**30
    assert mixing.dominance([big, big + 1], [1, 1], pair).filter == {"b"}
    assert mixing.dominance([0.3, 0.1 + 0.2], [0.5, 0.5], pair)
    assert not mixing.dominance([0.3, 0.3 + 1e-9], [0.5, 0.5], pair)


def test_a_higher_boundary_gives_a_higher_block():
    block = gs.KHeights(gs.grid(2, 3), 2)
    low, high = (lambda h: h[0].max() <= 1), (lambda h: h[0].min() >= 1)
    states, result = gs.states(block), mixing.dominance(low, high, block)
    assert all(
        (states[x] <= states[y]).all() and low(states[x]) and high(states[y]) for x, y in result.coupling
    )
    assert [len(set(side.values())) for side in marginals(result.coupling)] == [1, 1]
    assert not mixing.dominance(high, low, block)


def test_the_walk_is_monotone():
    model = gs.PlanePartitions(2, 2, 2)
    walk = mixing.chain(model)
    assert mixing.dominance(walk.law(5, start=0), walk.law(5, start=len(walk) - 1), model)


def test_the_four_functions_of_the_block_coupling():
    block = gs.KHeights(gs.grid(2, 2), 2)
    h = gs.states(block)
    ideal, upper, any_filter = h[:, 0, 0] <= 1, h[:, 0, 0] >= 1, h.sum(axis=(1, 2)) >= 4
    result = mixing.four_functions(block, ideal & any_filter, upper, upper & any_filter, ideal)
    assert (result.hypothesis, result.holds) == (True, True)
    assert result.left == (ideal & any_filter).sum() * upper.sum()
    assert result.right == (upper & any_filter).sum() * ideal.sum()


@pytest.mark.parametrize("seed", range(10))
def test_four_functions_match_brute_force(seed):
    model, rng = gs.Downsets(nx.DiGraph({0: [1], 2: []})), np.random.default_rng(seed)
    sets = [model.decode(h) for h in gs.states(model)]
    f = rng.integers([[0], [0], [2], [2]], 4, (4, len(sets))) / 4
    us, vs = rng.choice(len(sets), (2, 2)).tolist()
    join, meet = (lambda u, v: sets.index(sets[u] | sets[v])), (lambda u, v: sets.index(sets[u] & sets[v]))
    broken = [(u, v) for u, v in np.ndindex(6, 6) if f[0, u] * f[1, v] > f[2, join(u, v)] * f[3, meet(u, v)]]
    joins, meets = ({op(u, v) for u in us for v in vs} for op in (join, meet))
    a, b, c, d = (
        g[list(members)].sum() for g, members in zip(f, (set(us), set(vs), joins, meets), strict=True)
    )
    result = mixing.four_functions(model, *f, sets=np.array([us, vs]))
    assert result == mixing.FourFunctions(a * b, c * d, a * b <= c * d, broken[0] if broken else None)


@pytest.mark.parametrize(
    ("lower", "order", "message"),
    [
        ([1], nx.DiGraph(["ab"]), "each of the 2 elements"),
        ([1, -1], nx.DiGraph(["ab"]), "-1 at 'b'"),
        ([1, np.nan], nx.DiGraph(["ab"]), "finite"),
        ([0, 0], nx.DiGraph(["ab"]), "lower has no mass"),
        ({"c": 1}, nx.DiGraph(["ab"]), "names 'c'"),
        ([1, 1], nx.DiGraph(["ab", "ba"]), "cycle"),
        ([1, 1], gs.KHeights(gs.grid(4, 4), 2), "the limit is 20,000"),
    ],
)
def test_bad_input(lower, order, message):
    with pytest.raises(gs.InputError, match=message):
        mixing.dominance(lower, [1, 1], order)
