"""The six-vertex model against its definition, and against the enumerations of alternating sign matrices."""

import hashlib
import math
from fractions import Fraction
from functools import cache
from math import factorial

import numpy as np
import pytest
from scipy.stats import binom, chisquare

import gpusamp as gs
from gpusamp import mixing
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.plans import make_plan
from tests.models import brute_force as brute
from tests.models.harness import SIGNIFICANCE, law_p_value, plain
from tests.sampling.cases import assert_same_as_numpy, every_fast_engine

matrices = cache(brute.alternating_sign_matrices)


def weight(matrix, a, b, c):
    """The product over the vertices. The partial sums before an entry are the arrows that come into it."""
    matrix = np.reshape(matrix, (math.isqrt(np.size(matrix)), -1))
    left, above = matrix.cumsum(axis=1) - matrix, matrix.cumsum(axis=0) - matrix
    return np.where(matrix != 0, c, np.where(left != above, a, b)).prod()


def enumeration(n, x):
    """The sum of x to the number of -1 entries, by the product formulas for x = 1, 2 and 3."""
    if x == 1:
        return math.prod(Fraction(factorial(3 * k + 1), factorial(n + k)) for k in range(n))
    if x == 2:
        return 2 ** (n * (n - 1) // 2)
    m = (n - 1) // 2
    ratios = (Fraction(factorial(3 * k - 1), factorial(m + k)) for k in range(1, m + 1))
    odd = 3 ** (m * (m + 1)) * math.prod(ratios) ** 2
    return odd if n % 2 else odd * 3**m * factorial(3 * m + 2) * factorial(m) / factorial(2 * m + 1) ** 2


@pytest.mark.parametrize(
    ("dynamics", "kernel"), [("heat-bath", "six-vertex"), ("heat-bath", "energies"), ("walk", "auto")]
)
@pytest.mark.parametrize("abc", [(1.0, 0.8, 1.2), (0.85, 1.0, 1.0)])
def test_the_whole_law(abc, dynamics, kernel):
    model, weights = gs.SixVertex(4, *abc), {item: weight(item, *abc) for item in matrices(4)}
    heights = gs.sample(model, 10_000, seed=1, dynamics=dynamics, kernel=kernel).to_numpy()
    assert law_p_value(model, heights, weights) > SIGNIFICANCE


def test_the_law_with_a_weight_on_the_rank():
    model = gs.SixVertex(3, 1, 1, 1.5).weighted(0.8)
    ranks = {item: model.encode(np.reshape(item, (3, 3))).sum() for item in matrices(3)}
    weights = {item: weight(item, 1, 1, 1.5) * 0.8**rank for item, rank in ranks.items()}
    assert law_p_value(model, gs.sample(model, 5000, seed=1).to_numpy(), weights) > SIGNIFICANCE


@pytest.mark.parametrize("abc", [(1, 1, 2**0.5), (0.3, 2, 2), (1, 1 - 2**-53, 1 + 2**-52), (1e-9, 0.1, 9.0)])
def test_each_move_has_the_conditional_law_and_keeps_the_order_after_rounding(abc):
    model = gs.SixVertex(5, *abc)
    plan, states = make_plan(model, "heat-bath", "six-vertex"), gs.states(model)
    kernel, levels = get_engine("numpy").compile(plan), np.array([plan.levels(h)[:, 0] for h in states])
    (low, high), thresholds = kernel.choices(levels), kernel.thresholds(levels)

    weights = {row.tobytes(): weight(model.decode(h), *abc) for row, h in zip(levels, states, strict=True)}
    for state, site in np.argwhere(low < high):
        choices = np.tile(levels[state], (2, 1))
        choices[:, site] = low[state, site], high[state, site]
        down, up = (weights[choice.tobytes()] for choice in choices)
        assert thresholds[state, site] / 2**53 == pytest.approx(down / (down + up), abs=1e-14)

    below, above = np.nonzero((levels[:, None] <= levels).all(axis=2))
    for u in np.append(plan.biases, plan.biases - 1):  # a move changes only at these
        moved = np.where(u >= thresholds, high, low)
        assert (moved[below] <= moved[above]).all()


def test_the_explicit_chain_converges_to_the_law():
    model = gs.SixVertex(4, 0.6, 1, 1.3)
    chain = mixing.chain(model, "heat-bath", kernel="six-vertex")
    weights = np.array([weight(model.decode(heights), 0.6, 1, 1.3) for heights in chain.states])
    assert chain.stationary() == pytest.approx(weights / weights.sum(), rel=1e-9)


@every_fast_engine
@pytest.mark.parametrize("n", [2, 5, 6, 7, 8, 100])
def test_the_same_bits_everywhere(engine, n):
    model = gs.SixVertex(n, 1, 0.7, 1.5)
    plan = make_plan(model, "heat-bath", "six-vertex")
    assert_same_as_numpy(plan, engine, samples=[2**32 // plan.places], sweeps=(2, 8))


@pytest.mark.parametrize("n", [1, 2, 4])
def test_the_partition_function_is_the_sum_of_the_weights(n):
    total = sum(weight(item, 0.5, 1.5, 2.5) for item in matrices(n))
    assert gs.log_partition_function(gs.SixVertex(n, 0.5, 1.5, 2.5)) == pytest.approx(math.log(total))


@pytest.mark.parametrize("x", [1, 2, 3])
@pytest.mark.parametrize("n", [3, 6, 9])
def test_the_partition_function_has_the_product_formula(n, x):
    expected = math.log(enumeration(n, x)) + n * math.log(x) / 2
    assert gs.log_partition_function(gs.SixVertex(n, 1, 1, x**0.5)) == pytest.approx(expected, rel=1e-12)


def test_large_samples_give_the_2_and_3_enumerations():
    """The mean number of -1 entries is the derivative of the enumeration's logarithm by log x."""
    n, count = 40, 100

    @cache
    def minus_ones(x):
        draws = gs.sample(gs.SixVertex(n, 1, 1, x**0.5), count, seed=round(100 * x))
        assert draws.kernel == "six-vertex"
        return [np.count_nonzero(matrix < 0) for matrix in draws]

    for low, high in (1, 2), (2, 3):
        simpson = np.array([1, 4, 1]) / 6 * math.log(high / low)
        integrals = simpson @ [minus_ones(x) for x in (low, (low * high) ** 0.5, high)]
        expected = math.log(enumeration(n, high)) - math.log(enumeration(n, low))
        assert abs(integrals.mean() - expected) < 4 * integrals.std() / count**0.5 < 0.03 * expected


def test_on_the_free_fermion_line_the_first_row_is_binomial():
    """If a^2 + b^2 = c^2, the matrices are those of an Aztec diamond whose dominoes prefer one axis."""
    n, count, edges = 26, 600, [-1, 6, 7, 8, 9, 10, 11, 25]
    columns = [matrix[0].argmax() for matrix in gs.sample(gs.SixVertex(n, 4, 3, 5), count, seed=1)]
    seen = np.histogram(columns, np.add(edges, 0.5))[0]
    assert chisquare(seen, count * np.diff(binom.cdf(edges, n - 1, 9 / 25))).pvalue > SIGNIFICANCE


def test_the_stream_never_changes():
    heights = gs.sample(gs.SixVertex(12, 1, 2, 4), 2, seed=1, kernel="six-vertex").to_numpy()
    assert hashlib.sha256(heights).hexdigest()[:16] == "93159a51fbb8e549"


def test_a_single_entry():
    assert plain(gs.sample(gs.SixVertex(1, 1, 1, 2), seed=1)[0]) == (1,)


@pytest.mark.parametrize(
    ("abc", "message"),
    [
        ((1, 2, 1.5), r"needs c >= max\(a, b\), not a=1.0, b=2.0, c=1.5.*not monotone"),
        ((2, 1, 1.5), r"needs c >= max\(a, b\)"),
        ((0, 1, 1), "the weight a must be a positive"),
        ((1, math.nan, 1), "the weight b must be a positive"),
        ((1, 1, math.inf), "the weight c must be a positive, finite"),
        ((1, 1, "2"), "the weight c must be"),
    ],
)
def test_other_weights_are_refused(abc, message):
    with pytest.raises(gs.InputError, match=message):
        gs.SixVertex(4, *abc)
