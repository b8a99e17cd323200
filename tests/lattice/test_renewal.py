"""Urban renewal of face weights, against Propp's rule for the weights of the edges in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

from gpusamp.lattice.renewal import Scaled, periodic_chances, renew


def face_weights(edges):
    north, east, west, south = (Scaled.of(side) for side in edges)
    above = west.at(*np.s_[:-1, 1:]).times(east.at(*np.s_[1:, :-1]))
    between = above.over(south.at(*np.s_[:-1, :-1]).times(north.at(*np.s_[1:, 1:])))
    return east.times(west).over(north.times(south)), between


@pytest.mark.parametrize(("order", "digits"), [(9, 1), (5, 300)])
def test_the_chances_are_right_to_the_last_digits(order, digits):
    rng = np.random.default_rng(1)
    edges = rng.integers(1, 5, (4, order, order)) * 2.0 ** (
        3 * digits * rng.integers(-1, 2, (4, order, order))
    )
    blocks, between = face_weights(edges)
    north, east, west, south = np.vectorize(Fraction)(edges)
    while north.size:
        total = north * south + east * west
        chances, smaller = renew(blocks, between)
        assert chances == pytest.approx((north * south / total).astype(float), abs=1e-14)
        blocks, between = smaller, blocks.at(*np.s_[1:-1, 1:-1])
        north, east = (north / total)[:-1, :-1], (east / total)[:-1, 1:]
        west, south = (west / total)[1:, :-1], (south / total)[1:, 1:]


def test_a_period_has_the_chances_of_the_whole_table():
    cells = np.random.default_rng(1).uniform(0.1, 10, (2, 3, 3))
    periodic = periodic_chances(*map(Scaled.of, cells), 12)
    blocks, between = Scaled.of(np.tile(cells[0], (4, 4))), Scaled.of(np.tile(cells[1], (4, 4))[:-1, :-1])
    for order in range(12, 0, -1):
        chances, smaller = renew(blocks, between)
        assert np.array_equal(chances, np.tile(periodic[order - 1], (4, 4))[:order, :order])
        blocks, between = smaller, blocks.at(*np.s_[1:-1, 1:-1])
