import re

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chisquare

import gpusamp as gs
from gpusamp.mixing import BlockDynamics

TORUS = gs.KHeights(gs.torus(8, 9), 3)
SMALL = {
    "grid": lambda: BlockDynamics.rectangles(gs.KHeights(gs.grid(2, 3), 2), 2, 2),
    "torus": lambda: BlockDynamics.rectangles(gs.KHeights(gs.torus(2, 3), 3), 1, 2),
    "graph": lambda: BlockDynamics.balls(gs.KHeights(nx.cycle_graph(5), 3, fixed={0: 1}), 1),
}


def tally(dynamics, start, runs):
    number = {state.tobytes(): i for i, state in enumerate(gs.states(dynamics.model))}
    ends = [number[dynamics.run(start, 1, seed=1, index=i).tobytes()] for i in range(runs)]
    return np.bincount(ends, minlength=len(number))


def test_a_block_is_redrawn_uniformly_given_its_boundary():
    model = gs.KHeights(nx.path_graph("abcdef"), 9, fixed={"a": 3, "f": 4})
    seen = tally(BlockDynamics.of(model, ["bcde"]), model.system.bottom, 4000)
    assert len(seen) == 45  # the trinomial coefficient: five steps in -1..1 with sum 1
    assert chisquare(seen).pvalue > 1e-4


@pytest.mark.parametrize("name", SMALL)
def test_a_move_follows_the_exact_chain(name):
    dynamics = SMALL[name]()
    chain = dynamics.chain()
    assert chain.ergodic
    assert abs(chain.matrix - chain.matrix.T).max() < 1e-15
    start = len(chain) // 2
    seen, law = tally(dynamics, chain.states[start], 3000), chain.law(1, start)
    assert not seen[law == 0].any()
    assert chisquare(seen[law > 0], 3000 * law[law > 0]).pvalue > 1e-4


@pytest.mark.parametrize("name", SMALL)
def test_a_move_keeps_every_pair_of_states_in_order(name):
    dynamics = SMALL[name]()
    states = gs.states(dynamics.model)

    def below(heights):
        flat = np.reshape(heights, (len(states), -1))
        return (flat[:, None] <= flat).all(axis=2)

    for seed in range(8):
        assert below([dynamics.run(state, 1, seed=seed) for state in states])[below(states)].all()


def test_a_coalescence_time_is_when_the_extreme_runs_first_meet():
    dynamics = BlockDynamics.rectangles(TORUS, 4, 4)
    times = dynamics.coalescence_times(3, seed=2)
    assert times.moves.tolist() == dynamics.coalescence_times(3, seed=2, threads=1).moves.tolist()
    assert times.updates.tolist() == (16 * times.moves).tolist()
    for index, moves in enumerate(times.moves):
        ends = [
            dynamics.run(h, moves - 1, seed=2, index=index) for h in (TORUS.system.bottom, TORUS.system.top)
        ]
        assert not np.array_equal(*ends)
        assert np.array_equal(*(dynamics.run(h, 1, seed=2, index=index, after=moves - 1) for h in ends))


def test_runs_that_reach_the_cap_are_censored():
    dynamics = BlockDynamics.rectangles(TORUS, 4, 4)
    free = dynamics.coalescence_times(9, seed=1).moves
    cap = int(np.median(free))
    capped = dynamics.coalescence_times(9, seed=1, max_moves=cap)
    assert capped.censored.tolist() == (free > cap).tolist()
    assert capped.moves.tolist() == np.minimum(free, cap).tolist()
    rows = [(row["seed"], row["max_moves"], row["moves"], row["censored"]) for row in capped.rows()]
    assert rows == [(1, cap, min(moves, cap), moves > cap) for moves in free]


def test_drawn_seeds_are_announced_before_the_work(caplog):
    dynamics, said = BlockDynamics.rectangles(TORUS, 4, 4), []
    heights = dynamics.run(TORUS.system.top, 9, progress=lambda *_: said.append(caplog.text))
    seed = int(re.search(r"seed\W(\d+)", said[0])[1])
    assert heights.dtype == np.int64
    assert np.array_equal(dynamics.run(TORUS.system.top, 9, seed=seed), heights)
    said.clear()
    times = dynamics.coalescence_times(2, progress=lambda *_: said.append(caplog.text))
    assert str(times.seed) in said[0]


def test_a_block_that_does_not_coalesce_names_the_seed(monkeypatch):
    monkeypatch.setattr("gpusamp.mixing.block_moves.advance", lambda *_: (0, 0, 0, False))
    with pytest.raises(gs.NotCoalesced, match="seed 77 "):
        BlockDynamics.balls(TORUS, 1).coalescence_times(1, seed=77)


def test_the_plot_has_every_run():
    times = BlockDynamics.rectangles(TORUS, 4, 4).coalescence_times(9, seed=1, max_moves=150)
    met, censored = (bars.datavalues.sum() for bars in times.plot().axes[0].containers)
    assert (met, censored) == ((~times.censored).sum(), times.censored.sum())


def test_a_model_with_one_state_has_met_already():
    times = BlockDynamics.balls(gs.KHeights(gs.grid(2, 2), 0), 1).coalescence_times(2, seed=1)
    assert (times.moves.tolist(), times.censored.any()) == ([0, 0], False)


@pytest.mark.parametrize("graph", [gs.grid(4, 5), gs.torus(4, 5), gs.torus(2, 3)])
def test_every_face_is_in_equally_many_rectangles(graph):
    blocks = BlockDynamics.rectangles(gs.KHeights(graph, 2), 2, 3).blocks
    assert np.bincount(blocks.indices).tolist() == [6] * graph.rows * graph.cols


def test_balls_match_networkx():
    graph = nx.random_regular_graph(3, 20, seed=1)
    blocks = BlockDynamics.balls(gs.KHeights(graph, 2), 2).blocks.toarray()
    assert blocks.tolist() == [[v in nx.ego_graph(graph, u, 2) for v in graph] for u in graph]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: BlockDynamics.rectangles(TORUS.weighted(2), 2, 2), "unweighted KHeights"),
        (lambda: BlockDynamics.rectangles(TORUS, 9, 2), "rows must be at most 8"),
        (lambda: BlockDynamics.rectangles(gs.KHeights(nx.path_graph(3), 2), 1, 1), "need a grid"),
        (lambda: BlockDynamics.rectangles(gs.KHeights(gs.torus(10**6, 10**6), 2), 6, 6), "memory"),
        (lambda: BlockDynamics.of(TORUS, [[(0, 0)]]), r"no block holds \(0, 1\)"),
        (lambda: BlockDynamics.of(TORUS, [[(8, 0)]]), r"names \(8, 0\)"),
        (lambda: BlockDynamics.of(TORUS, []), "at least one block"),
        (lambda: BlockDynamics.balls(TORUS, 1).run(3 * np.eye(8, 9), 1), "more than 1"),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(gs.InputError, match=message):
        ask()
