import itertools
import math

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gpusamp import InputError
from gpusamp.tropical import HMM, BayesNet, elimination

BACKENDS = pytest.mark.parametrize("backend", ["numpy", "jax"])
SIZES = {"e": 2, "a": 2, "b": 3, "c": 2, "d": 3, "constant": 1, "alone": 2}
PARENTS = {"b": ["a"], "c": ["constant", "a"], "d": ["c", "b"], "e": ["d", "a"]}


def random_net(sizes, parents, seed):
    rng, tables = np.random.default_rng(seed), {}
    for name, size in sizes.items():
        shape = (*(sizes[parent] for parent in parents.get(name, ())), size)
        weights = rng.random(shape) * (rng.random(shape) > 0.25)
        weights[..., 0] += weights.sum(axis=-1) == 0
        tables[name] = weights / weights.sum(axis=-1, keepdims=True)
    return BayesNet({name: range(size) for name, size in sizes.items()}, parents, tables)


def probability(net, assignment):
    return math.prod(
        table[tuple(int(assignment[v]) for v in (*net.parents[name], name))]
        for name, table in net.tables.items()
    )


def check_against_brute_force(net, rows, backend):
    assignments, costs = net.explain(rows, backend=backend)
    likelihoods, marginals = net.log_likelihood(rows, backend=backend), net.marginals(rows, backend=backend)
    worlds = [dict(zip(net.variables, w, strict=True)) for w in itertools.product(*net.states.values())]
    for at, row in enumerate(rows):
        weights = np.array([probability(net, world) * (row.items() <= world.items()) for world in worlds])
        assert_allclose(np.exp([-costs[at], likelihoods[at]]), [weights.max(), weights.sum()])
        if weights.any():
            assert row.items() <= assignments[at].items()
            assert probability(net, assignments[at]) == pytest.approx(weights.max())
        else:
            assert assignments[at] is None
        for name in net.variables:
            mass = np.bincount([int(world[name]) for world in worlds], weights)
            assert_allclose(marginals[name][at], mass / (weights.sum() or 1))


@BACKENDS
@pytest.mark.parametrize("seed", range(3))
def test_a_batch_of_mixed_evidence_matches_brute_force(backend, seed, monkeypatch):
    monkeypatch.setattr(elimination, "_TILE_ENTRIES", 200)
    rows = [{"e": e} | more for e in "01" for more in ({}, {"b": "2"}, {"b": "0", "a": "1", "d": "1"})]
    check_against_brute_force(random_net(SIZES, PARENTS, seed), rows, backend)


@pytest.mark.parametrize("row", [{}, dict.fromkeys(SIZES, "0"), {"a": "1", "d": "2"}])
@pytest.mark.parametrize("seed", range(4))
def test_one_row_matches_brute_force(row, seed):
    check_against_brute_force(random_net(SIZES, PARENTS, seed), [row], "numpy")


def test_a_long_chain_is_a_hidden_markov_model():
    rng = np.random.default_rng(1)
    transition, emission, obs = rng.dirichlet([1, 1], 2), rng.dirichlet([1, 1, 1], 2), rng.integers(0, 3, 800)
    steps = range(len(obs))
    net = BayesNet(
        {f"x{t}": "01" for t in steps} | {f"y{t}": "012" for t in steps},
        {f"x{t}": [f"x{t - 1}"] for t in steps[1:]} | {f"y{t}": [f"x{t}"] for t in steps},
        {f"x{t}": transition if t else [0.5, 0.5] for t in steps} | {f"y{t}": emission for t in steps},
    )
    hmm, evidence = HMM(transition, emission), {f"y{t}": obs[t] for t in steps}
    assert net.explain(evidence).cost == pytest.approx(hmm.viterbi(obs, backend="numpy").cost)
    assert_allclose(net.marginals(evidence)["x400"], hmm.posterior(obs, backend="numpy")[400])


@BACKENDS
def test_ties_go_to_the_first_state(backend):
    net = BayesNet({"a": "xy", "b": "xy"}, {"b": ["a"]}, {"a": [0.5, 0.5], "b": [[0, 1], [1, 0]]})
    assert net.explain(backend=backend).assignment == {"a": "y", "b": "x"}


def test_a_wide_grid_is_refused_unless_the_evidence_cuts_it():
    cells = list(itertools.product(range(45), repeat=2))
    parents = {str((i, j)): [str(p) for p in ((i - 1, j), (i, j - 1)) if min(p) >= 0] for i, j in cells}
    net = BayesNet(
        dict.fromkeys(parents, "01"),
        parents,
        {v: np.full((2,) * (len(p) + 1), 0.5) for v, p in parents.items()},
    )
    with pytest.raises(InputError, match=r"would take .* of memory"):
        net.explain()
    evidence = {str((i, j)): "0" for i, j in cells if i % 3}
    assert net.log_likelihood(evidence) == pytest.approx(-len(evidence) * math.log(2))


def test_an_empty_batch_has_empty_answers():
    net = random_net(SIZES, PARENTS, 0)
    assert (net.explain([]).assignment, net.marginals([])["b"].shape) == ([], (0, 3))


def pair(parents, b):
    return BayesNet({"a": "xy", "b": "xy"}, parents, {"a": [1, 0], "b": b})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pair({"b": ["a"]}, [[1, 0], [1, 1]]), "row of 'b' given a=y sums to 2"),
        (lambda: pair({"b": ["a"]}, [1, 0]), r"tables\['b'\] must have shape \(2, 2\)"),
        (lambda: pair({}, [np.nan, 1]), r"tables\['b'\]\[0\] is nan"),
        (lambda: pair({"b": ["a"], "a": ["b"]}, [1, 0]), "cycle: a -> b -> a"),
        (lambda: pair({"b": ["c"]}, [1, 0]), "no variable 'c'"),
        (lambda: pair({}, None), "'b' has no table"),
        (lambda: pair({}, [1, 0]).explain({"c": "x"}), "no variable 'c'"),
        (lambda: pair({}, [1, 0]).explain([{}, {"a": "z"}]), "row 2: 'a' has no state 'z', only x, y"),
        (lambda: pair({}, [1, 0]).explain("a=x"), "must be a dict"),
    ],
)
def test_errors_name_the_place(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("missing", [None, math.nan, np.float32("nan"), pd.NA])
def test_nan_is_unobserved_and_a_whole_float_names_its_state(missing):
    net = BayesNet(
        {"a": [0, 1], "b": ["nan", "x"]}, {"b": ["a"]}, {"a": [0.8, 0.2], "b": [[0.9, 0.1], [0.4, 0.6]]}
    )
    rows = [{"a": 1.0, "b": missing}, {"a": missing, "b": "nan"}]
    np.testing.assert_allclose(np.exp(net.log_likelihood(rows)), [0.2, 0.8 * 0.9 + 0.2 * 0.4])


def test_a_state_may_be_spelled_another_way_unless_that_fits_two():
    states = ["true", "0.5", "a\N{NO-BREAK SPACE}bit", "2_4", "Aa", "aA"]
    shares = np.arange(1, 7) / 21
    net = BayesNet({"x": states}, {}, {"x": shares})
    rows = [{"x": state} for state in (True, "5E-01", "a bit", "2_4", "Aa", "aA")]
    assert_allclose(np.exp(net.log_likelihood(rows)), shares)
    for state in ("aa", 24):
        with pytest.raises(InputError, match="has no state"):
            net.log_likelihood({"x": state})


def check_a_network_on_the_device(evidence):
    states = {"rain": ["no", "yes"], "grass": ["dry", "wet"], "sun": ["up"]}
    tables = {"rain": np.array([0.75, 0.25]), "grass": np.array([[1, 0], [0.5, 0.5]]), "sun": np.ones(1)}
    resident = jax.device_put(tables)
    with jax.transfer_guard("disallow"):
        answers = []
        for given, backend in (resident, "auto"), (tables, "numpy"):
            net = BayesNet(states, {"grass": ["rain"]}, given)
            marginals = net.marginals(evidence, backend=backend)
            assert list(marginals) == list(states)
            explanation = net.explain(evidence, backend=backend)
            answers.append([*explanation, net.log_likelihood(evidence, backend=backend), *marginals.values()])
    (assignment, *found), (best, *expected) = answers
    assert assignment == best
    for one, other in zip(found, expected, strict=True):
        assert (one.devices(), one.shape) == (resident["rain"].devices(), np.shape(other))
        assert_allclose(jax.device_get(one), other, atol=1e-6)


ROWS = [{}, {"grass": "wet"}, {"rain": "no", "grass": "wet"}] * 3


def test_jax_tables_give_jax_arrays():
    check_a_network_on_the_device(ROWS)


@pytest.mark.parametrize("evidence", [ROWS, ROWS[1]])
def test_an_accelerator_takes_all_tiles_in_a_few_launches(evidence, accelerator, monkeypatch):
    monkeypatch.setattr(elimination, "_TILE_ENTRIES", 1)
    check_a_network_on_the_device(evidence)
    assert (accelerator.count("_each_tile"), len(accelerator)) == (3, 13)


@pytest.mark.gpu
@pytest.mark.hardware
def test_a_network_on_a_gpu():
    assert jax.default_backend() == "gpu"
    check_a_network_on_the_device(ROWS)
