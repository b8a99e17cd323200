"""Ties that hold for the numbers as typed, against exact arithmetic on fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from gpusamp import tropical as tp
from gpusamp.tropical.rounding import factored_cost

SPLIT_WALL = tp.HMM([[0.04, 0.96], [0.08, 0.92]], [[0.92, 0.08], [0.46, 0.54]])


def tables_by_viterbi(family, functions):
    for function in functions:
        paths = family.hmm(function.witness).viterbi(functions.observations).path
        yield ["".join(map(str, path)) for path in paths]


def test_equal_products_make_one_wall():
    family = tp.HMMFamily.around(SPLIT_WALL, "t11")
    functions = tp.inference_functions(family, 2)
    assert len(functions) == 3
    assert list(tables_by_viterbi(family, functions)) == [list(f.table.values()) for f in functions]


def test_logarithms_given_to_fix_tie_as_their_products_do():
    costs = np.concatenate([SPLIT_WALL.transition_costs.ravel(), SPLIT_WALL.emission_costs.ravel()])
    family = tp.HMMFamily().fix(dict(zip(tp.HMMFamily().entries[:-1], costs, strict=False)))
    assert len(tp.inference_functions(family, 2)) == 3


@pytest.mark.parametrize("length", [2, 3, 4])
def test_a_witness_reproduces_its_table_when_fixed_decimals_tie(length):
    family = tp.HMMFamily().fix(s00=0.1, s10=0, s11=0.4, t00=0.1, t10=0.2, t11=0.3)
    functions = tp.inference_functions(family, length)
    assert list(tables_by_viterbi(family, functions)) == [list(f.table.values()) for f in functions]


def test_decimal_costs_of_a_model_tie_as_typed():
    whole, tenths = (
        tp.HMM.from_costs(np.array([[1, 3], [0, 4]]) / n, np.array([[1, 7], [2, 3]]) / n) for n in (1, 10)
    )
    counts = [len(tp.inference_functions(tp.HMMFamily.around(hmm, "t01"), 4)) for hmm in (whole, tenths)]
    assert counts[0] == counts[1]


@pytest.mark.parametrize("parts", [10, 12])
def test_viterbi_breaks_ties_of_equal_products_by_its_rule(parts):
    random, words = np.random.default_rng(parts), list(itertools.product((0, 1), repeat=4))
    for _ in range(40):
        rows = [[Fraction(int(n), parts), 1 - Fraction(int(n), parts)] for n in random.integers(1, parts, 4)]
        A, E = rows[:2], rows[2:]
        paths = tp.HMM(np.array(A, float), np.array(E, float)).viterbi(words).path
        for obs, path in zip(words, paths.tolist(), strict=True):
            weights = {
                states: math.prod(A[i][j] for i, j in itertools.pairwise(states))
                * math.prod(E[i][x] for i, x in zip(states, obs, strict=True))
                for states in words
            }
            assert tuple(path) == min(words, key=lambda states: (-weights[states], states[::-1]))


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_trees_and_networks_give_equal_products_to_the_first_state(order):
    prior, given = np.array([1 / 3, 2 / 3])[order], np.array([[0.92, 0.08], [0.46, 0.54]])[order]
    net = tp.BayesNet({"a": "01", "b": "01"}, {"b": ["a"]}, {"a": prior, "b": given})
    assert net.explain({"b": "0"}).assignment["a"] == "0"
    assert tp.TreeModel(tp.Tree([-1, 0]), given, prior).explain([0]).states.tolist() == [0]


def test_factoring_moves_a_cost_by_little_and_leaves_other_numbers_alone():
    for probability in (0.5, 0.99999999, 2**26 / 10**8, 1e-30, 1 / 9973):
        assert factored_cost(-math.log(probability)) == pytest.approx(-math.log(probability), abs=2e-12)
    assert {factored_cost(cost) for cost in np.random.default_rng(0).exponential(size=500)} == {None}
