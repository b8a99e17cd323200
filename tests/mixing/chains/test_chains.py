import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.stats import chisquare

import gpusamp as gs
from gpusamp import mixing
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.plans import DYNAMICS, make_plan, studied_kernel

MODELS = {
    "grid": gs.KHeights(gs.grid(2, 2), 3),
    "odd torus": gs.KHeights(gs.torus(2, 3), 2),
    "triangle": gs.KHeights(nx.cycle_graph(3), 3),
    "weighted": gs.KHeights(gs.grid(1, 3), 3).weighted([0.5, 2, 1.3]),
    "boxes": gs.PlanePartitions(2, 2, 2).weighted(0.7),
    "dominoes": gs.DominoTilings(np.ones((4, 4), bool)),
    "rigid": gs.HeightSystem(0, [4, 4, 3], [(0, 1, 0), (1, 0, 0), (1, 2, 1)]).weighted([2, 0.75, 1]),
}


@pytest.mark.parametrize("dynamics", DYNAMICS)
@pytest.mark.parametrize("name", MODELS)
def test_it_is_the_chain_that_the_engine_runs(name, dynamics):
    model, runs = MODELS[name], 4096
    chain, plan = (
        mixing.chain(model, dynamics),
        make_plan(model, dynamics, studied_kernel(model, dynamics, "auto")),
    )
    kernel, groups = get_engine("numpy").compile(plan), np.arange(runs // plan.group, dtype=np.uint64)
    number = {state.tobytes(): i for i, state in enumerate(chain.states)}
    for start in (0, len(chain) // 3, len(chain) - 2):
        state = kernel.start(len(groups), chain.states[start])
        kernel.advance(state, start, groups, 1, 1, False)
        ends = kernel.heights(state, 0, np.arange(runs)).astype(model.dtype)
        seen = np.bincount([number[end.tobytes()] for end in ends.astype(np.int64)], minlength=len(chain))
        law = chain.law(plan.ticks, start)
        assert not seen[law == 0].any()
        assert chisquare(seen[law > 0], runs * law[law > 0]).pvalue > 1e-5


@pytest.mark.parametrize("dynamics", DYNAMICS)
@pytest.mark.parametrize("name", MODELS)
def test_it_converges_to_the_law_of_the_model(name, dynamics):
    model = MODELS[name]
    chain = mixing.chain(model, dynamics)
    weights = (getattr(model, "q", 1.0) ** chain.states).reshape(len(chain), -1).prod(axis=1)
    assert chain.ergodic
    assert chain.stationary() == pytest.approx(weights / weights.sum(), rel=1e-10)


def test_the_walk_matches_its_definition():
    q = np.array([0.5, 2, 1.3])
    chain = mixing.chain(MODELS["weighted"])
    number = {tuple(state.ravel()): i for i, state in enumerate(chain.states)}
    expected = np.zeros((len(chain), len(chain)))
    for state, i in number.items():
        for site, step in np.ndindex(3, 2):
            moved = tuple(np.add(state, (2 * step - 1) * np.eye(3, dtype=int)[site]))
            expected[i, number.get(moved, i)] += q[site] ** step / (1 + q[site]) / 3
    assert chain.reversible
    assert chain.matrix.toarray() == pytest.approx(expected)


@pytest.mark.parametrize(("a", "b"), [(3, 4), (7, 7)])
def test_lattice_paths_have_wilsons_gap(a, b):
    gap = mixing.chain(gs.LatticePaths(a, b)).spectral_gap()
    assert gap == pytest.approx((1 - np.cos(np.pi / (a + b))) / (a + b - 1))


def test_a_model_with_one_state():
    assert mixing.chain(gs.KHeights(gs.torus(3, 3), 0), "layers").mixing_time() == 0


def test_sizes_that_cannot_fit_are_refused():
    with pytest.raises(gs.InputError, match="the limit is 8,192"):
        mixing.chain(gs.KHeights(gs.torus(4, 4), 2), "heat-bath")
    with pytest.raises(gs.InputError, match="the limit is 1,000,000"):
        mixing.chain(gs.KHeights(gs.torus(400, 400), 2))
    with pytest.raises(gs.InputError, match="linear extensions, which is the limit"):
        mixing.extension_chain(nx.empty_graph(500, nx.DiGraph))
    with pytest.raises(gs.InputError, match="dynamics"):
        mixing.chain(MODELS["grid"], "gibbs")


def test_the_swap_chain_of_an_antichain_must_be_lazy():
    antichain = nx.empty_graph(4, nx.DiGraph)
    assert mixing.extension_chain(antichain, lazy=False).period == 2
    lazy = mixing.extension_chain(antichain)
    assert lazy.ergodic
    assert lazy.spectral_gap() == pytest.approx((1 - np.cos(np.pi / 4)) / 3)


def test_the_swap_chain_is_uniform_on_all_linear_extensions():
    poset = nx.DiGraph(["fa", "fb", "ac", "bc", "bd", "ed"])
    chain = mixing.extension_chain(poset)
    assert sorted(chain.states) == sorted(map(tuple, nx.all_topological_sorts(poset)))
    assert chain.stationary() == pytest.approx(np.full(len(chain), 1 / len(chain)))
    assert mixing.extension_chain(nx.path_graph(3, nx.DiGraph)).matrix.toarray().tolist() == [[1]]


@pytest.mark.parametrize(
    "ask",
    [
        lambda: mixing.chain(gs.KHeights(gs.grid(4, 4), 2), "layers"),
        lambda: mixing.MarkovChain(sparse.coo_array((2**25, 2**25))),
        lambda: mixing.MarkovChain(sparse.eye_array(10**4)).distance(1),
        lambda: mixing.dominance({0: 1}, {0: 1}, nx.empty_graph(20_001, nx.DiGraph)),
    ],
)
def test_work_past_a_limit_is_too_large(ask):
    with pytest.raises(gs.TooLarge):
        ask()


def test_the_states_of_a_chain_are_int64():
    assert (mixing.chain(gs.HeightSystem([0], [20])).states ** 2).max() == 400
