"""Large samples against the determinant, which shares no arithmetic with either sampler."""

import numpy as np
import pytest
from scipy import stats

import gpusamp as gs
from gpusamp.geometry import regions
from gpusamp.lattice.model import unweighted

LEVEL = 1e-4
PATCH = 12

diamond, rectangle = gs.DominoTilings.aztec_diamond, gs.DominoTilings.rectangle
hexagon = gs.LozengeTilings.hexagon


def p_value(draws, model):
    """The least of many p-values, times their number: each edge's, and each patch's for a direction.

    An edge is binomial, which finds a gross fault in one place. A patch finds a slight one in many.
    """
    tilings = unweighted(model)
    directions, cells = tilings.anchors()
    _, ends, least = tilings.places()
    exact = gs.edge_probabilities(model).reshape(2 + tilings.triangular, -1)[directions, cells]
    heights = draws.heights.reshape(count := len(draws), -1)
    held = least ^ (heights[:, ends[:, 0]] != heights[:, ends[:, 1]])
    law, seen = stats.binom(count, exact), held.sum(axis=0)
    tails = np.minimum(law.cdf(seen), law.sf(seen - 1))

    row, col = np.divmod(cells, tilings.mask.shape[1])
    kinds = [directions, (row + col) % 2, row // PATCH, col // PATCH]
    patch = np.unique(kinds, axis=1, return_inverse=True)[1]
    excess = np.array([np.bincount(patch, sample - exact) for sample in held])
    excess = excess[:, excess.std(axis=0) > 0.5]  # a patch that hardly varies has no normal mean
    scores = np.abs(excess.mean(axis=0)) / stats.sem(excess)
    return 4 * min(
        tails.min() * len(tails), stats.t.sf(scores, count - 1).min(initial=1) * max(len(scores), 1)
    )


def random_weights(tilings, strength, zeros=0.0):
    """Weights within a factor exp(strength) of 1. The zeros spare one tiling, so that some are left."""
    random = np.random.default_rng(1)
    weights = np.exp(strength * random.uniform(-1, 1, (2 + tilings.triangular, tilings.mask.size)))
    spared = gs.sample(tilings, 1, seed=1).heights.ravel()
    _, ends, least = tilings.places()
    unused = least == (spared[ends[:, 0]] != spared[ends[:, 1]])
    weights[tilings.anchors()] *= ~(unused & (random.random(len(least)) < zeros))
    return tilings.edge_weighted(*weights.reshape(-1, *tilings.mask.shape))


def holey_diamond():
    mask = regions.aztec_diamond(20)
    mask[14:17, 15:18] = mask[24, 24] = False
    return gs.DominoTilings(mask)


SHUFFLED = {
    "uniform": lambda: diamond(100),
    "two-periodic": lambda: gs.DominoTilings.two_periodic(80, 0.5),
    "random": lambda: random_weights(diamond(60), 1),
    "strong": lambda: random_weights(diamond(60), 600),
    "zeros": lambda: random_weights(diamond(60), 0.5, zeros=0.2),
    "volume": lambda: diamond(60).weighted(0.95),
    "hexagon": lambda: hexagon(30, 40, 25),
    "weighted hexagon": lambda: random_weights(hexagon(20, 25, 30), 2, zeros=0.1).weighted(1.05),
    "rectangle": lambda: rectangle(61, 80),
}
COUPLED = {
    "diamond with odd holes": holey_diamond,
    "cored hexagon": lambda: gs.LozengeTilings.hexagon_with_hole(10, 12, 14, 3),
    "weighted sawtooth": lambda: random_weights(
        gs.LozengeTilings.sawtooth(range(15, 0, -1)), 0.3, zeros=0.05
    ),
}


@pytest.mark.parametrize("name", SHUFFLED)
def test_shuffling(name):
    model = SHUFFLED[name]()
    assert p_value(gs.sample(model, 1000, seed=1, dynamics="shuffling", engine="cpu"), model) > LEVEL


@pytest.mark.parametrize("name", COUPLED)
def test_coupling_from_the_past(name):
    model = COUPLED[name]()
    assert p_value(gs.sample(model, 1024, seed=1, dynamics="heat-bath", engine="cpu"), model) > LEVEL


def test_slightly_wrong_weights_are_rejected():
    draws = gs.sample(gs.DominoTilings.two_periodic(80, 0.52), 1000, seed=1, engine="cpu")
    assert p_value(draws, gs.DominoTilings.two_periodic(80, 0.5)) < LEVEL


def test_one_wrong_weight_is_rejected():
    model = diamond(60)
    right = np.ones(model.mask.shape)
    right[60, 60] = 2
    assert p_value(gs.sample(model.edge_weighted(right, 1), 1000, seed=1, engine="cpu"), model) < LEVEL


def test_a_sampler_that_favours_low_tilings_is_rejected():
    model = holey_diamond()
    assert p_value(gs.sample(model.weighted(0.99), 1024, seed=1, engine="cpu"), model) < LEVEL
