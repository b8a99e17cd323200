import math

import numpy as np
import pytest

from gpusamp import tropical as tp
from gpusamp.tropical.polytopes.integers import distinct
from tests.tropical.polytopes.test_frontier import assert_same

BINARY = tp.HMMFamily()


def plain_sum(summands):
    """The sum of polytopes that know no family, and so no symmetry."""
    return tp.minkowski_sum(
        tp.Polytope(each.vertices, each.parameters, each.denominator) for each in summands
    )


@pytest.mark.parametrize(
    ("family", "length", "order"),
    [
        (BINARY, 4, 8),
        (BINARY, 1, 8),
        (tp.HMMFamily(initial=True), 2, 4),
        (tp.HMMFamily(2, 3), 2, 24),
        (tp.HMMFamily(3, 2).tie("s01", "s02", "s10", "s12", "s20", "s21").fix(s00=0, s11=0, s22=0), 2, 12),
        (BINARY.tie("s01", "s10").tie("t01", "t10"), 4, 2),
        (BINARY.fix(s00=1, s11=1), 3, 8),
        (BINARY.fix(s00=2**70, s11=2**70, t00=0, t11=0), 3, 4),
        (BINARY.fix(s00=1, s11=2), 3, 4),
        (BINARY.fix(s10=math.inf), 3, 4),
        (tp.TreeFamily("((a,b),c);", root=True), None, 2),
        (tp.NetworkFamily({"a": [], "b": ["a"], "c": ["a"]}, ["b", "c"]), None, 8),
    ],
)
def test_symmetries_change_no_result(family, length, order):
    functions = tp.inference_functions(family, length)
    assert len(functions.polytope.walked.space.symmetries) == len(family.symmetries) == order
    assert_same(functions.polytope, plain_sum(functions.summands))
    total = sum(
        each.vertices[chosen] for each, chosen in zip(functions.summands, functions.choices().T, strict=True)
    )
    assert np.array_equal(total, functions.polytope.vertices)
    for summand in functions.summands:
        alone = tp.newton_polytope(family, summand.observation)
        assert np.array_equal(summand.vertices, alone.vertices)
        assert summand.explanations == alone.explanations


def test_the_walk_visits_each_orbit_once():
    polytope = tp.inference_functions(BINARY, 4).polytope
    images = polytope.vertices[:, BINARY.symmetries.permutations].tolist()
    assert len(polytope.walked.points) == len({min(map(tuple, orbit)) for orbit in images}) < 1570 / 6


@pytest.mark.parametrize("numbers", [[0, 1, 2], [1, *range(8)]], ids=["some", "one twice"])
def test_summands_that_are_not_permuted_get_no_symmetry(numbers):
    summands = [tp.inference_functions(BINARY, 3).summands[number] for number in numbers]
    total = tp.minkowski_sum(summands)
    assert len(total.walked.space.symmetries) == 1
    assert_same(total, plain_sum(summands))


def test_a_large_model_keeps_a_subgroup():
    group = tp.HMMFamily(6, 5).symmetries
    assert len(group) == 120 * 2
    first, second = np.random.default_rng(0).integers(len(group), size=2)
    point = np.arange(66) ** 2
    assert np.array_equal(
        point[group.permutations[group.products[first, second]]],
        point[group.permutations[second]][group.permutations[first]],
    )


@pytest.mark.parametrize("bits", [1, 9, 29, 30, 31, 60, 61, 62])
def test_packed_keys_sort_as_their_rows_do(bits):
    rows = np.random.default_rng(bits).choice([-(2**bits), 1 - 2**bits, -1, 0, 1, 2**bits], (500, 7))
    different, places = distinct(rows)
    assert list(map(tuple, different.tolist())) == sorted(set(map(tuple, rows.tolist())))
    assert np.array_equal(different[places], rows)
