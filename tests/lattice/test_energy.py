import numpy as np
import pytest

from gpusamp.errors import InputError
from gpusamp.lattice.energy import Energy, Potential


def test_a_potential_goes_on_in_a_straight_line():
    assert Potential([4, 1, 0, 2], first=3)(range(1, 9)).tolist() == [10, 7, 4, 1, 0, 2, 4, 6]


def test_rounding_errors_do_not_count_as_concave():
    slopes = Potential.even(0.1 * np.arange(10_000)).slopes
    assert (np.diff(slopes) >= 0).all()
    assert abs(slopes) == pytest.approx(0.1, abs=1e-12)


def test_an_energy_sums_signed_differences():
    energy = Energy([(0, 1), (2, 1), (0, 1)], [Potential([0, 1], 0), Potential.even([0, 10])], [0, 0, 1])
    assert energy.of([3, 1, 0]) == -2 + 1 + 20


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Potential.even([0, 2, 3]), "not convex.* 2 from the difference 0 to 1.*not monotone"),
        (lambda: Potential.even([1, 0]), "not convex"),
        (lambda: Potential([0, np.nan], 0), "finite"),
        (lambda: Potential([0, 1j], 0), "real"),
        (lambda: Potential([0], 0), "two or more"),
        (lambda: Energy([(0, 1, 2)], [Potential([0, 1], 0)]), "rows"),
        (lambda: Energy([(0, 1)], [Potential([0, 1], 0)], [1]), "kinds"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(InputError, match=message):
        build()
