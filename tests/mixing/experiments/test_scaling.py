from dataclasses import replace

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing

SIZES = np.array([20, 40, 80, 160, 320])
TEMPLATE = mixing.coalescence_times(gs.LatticePaths(1, 1), 1, dynamics="walk", seed=1, engine="numpy")


def noisy(means, seed=1, runs=400, cap=np.inf):
    """Runs with these means and a relative spread of 1/4."""
    updates = np.random.default_rng(seed).gamma(16, means / 16, (runs, len(means))).T
    return [replace(TEMPLATE, updates=np.minimum(row, cap).round(), censored=row > cap) for row in updates]


@pytest.mark.parametrize(
    ("law", "c", "a", "means"),
    [
        ("c n ln n", 7, None, 7 * SIZES * np.log(SIZES)),
        ("c n ln n + a n", 9, -22, SIZES * (9 * np.log(SIZES) - 22)),
        ("c n^a", 3, 2, 3.0 * SIZES**2),
        ("c n^a ln n", 3, 2, 3 * SIZES**2 * np.log(SIZES)),
        ("c n exp(a sqrt n)", 50, 0.5, 50 * SIZES * np.exp(0.5 * SIZES**0.5)),
        ("c n exp(a n)", 50, 0.03, 50 * SIZES * np.exp(0.03 * SIZES)),
    ],
)
def test_the_true_law_wins_with_its_constants(law, c, a, means):
    best = mixing.fit_scaling(noisy(means, runs=4000), SIZES).best
    assert best.law == law
    assert abs(best.c.value - c) < 3 * best.c.error < 0.05 * c
    assert best.a is None if a is None else abs(best.a.value - a) < 3 * best.a.error
    assert best(SIZES) == pytest.approx(means, rel=0.02)


def test_the_error_bars_match_the_scatter():
    fits = [mixing.fit_scaling(noisy(3.0 * SIZES**2, seed, 50), SIZES).fits["c n^a"] for seed in range(200)]
    assert 0.75 < np.std([(fit.a.value - 2) / fit.a.error for fit in fits]) < 1.1


def test_a_censored_size_does_not_bend_the_fit():
    scaling = mixing.fit_scaling(noisy(3.0 * SIZES**2, cap=60_000), SIZES)
    assert [times.censored.any() for times in scaling.times] == [False, False, False, True, True]
    assert scaling.fits["c n^a"].a.value == pytest.approx(2, abs=0.03)


def test_a_censored_size_refutes_a_law_below_it():
    times = noisy(np.append(7 * SIZES[:4] * np.log(SIZES[:4]), 1e9), cap=1e6)
    assert mixing.fit_scaling(times[:4], SIZES[:4]).fits["c n ln n"].chi2 < 12
    assert mixing.fit_scaling(times, SIZES).fits["c n ln n"].chi2 > 1000


def test_lattice_paths_have_the_known_constant():
    for n in (16, 32):
        times = mixing.coalescence_times(gs.LatticePaths(n // 2, n // 2), 400, dynamics="walk", seed=1)
        assert times.mean().value / (n**3 * np.log(n) / np.pi**2) == pytest.approx(2.0, abs=0.15)


def test_the_slow_families_outgrow_their_fast_twins():
    def sweeps(model):
        return mixing.coalescence_times(model, 20, dynamics="walk", seed=1, max_sweeps=3000).sweeps.mean()

    assert sweeps(mixing.random_bipartite(100, 8, seed=1)) > 20 * sweeps(
        mixing.random_bipartite(100, 4, seed=1)
    )
    assert sweeps(mixing.holed_triangle(22, 7)) > 2 * sweeps(mixing.holed_triangle(22, 0))
    assert sweeps(mixing.kleitman_rothschild(128, seed=1)) > 20 * sweeps(
        mixing.kleitman_rothschild(32, seed=1)
    )


@pytest.mark.parametrize(
    ("times", "sizes", "message"),
    [
        ([], None, "at least 2 sizes"),
        ([1, 2], None, "results of coalescence_times"),
        (noisy(SIZES, cap=1), SIZES, "no run is censored"),
        (noisy(SIZES, runs=1), SIZES, "2 runs"),
        (noisy(SIZES), SIZES[:2], "must be 5 numbers"),
        (noisy(SIZES), -SIZES, "above 1"),
    ],
)
def test_what_cannot_be_fitted_is_refused(times, sizes, message):
    with pytest.raises(gs.InputError, match=message):
        mixing.fit_scaling(times, sizes)


def test_chi2_is_measured_alike_for_every_law():
    times = noisy(50 * SIZES * np.exp(0.02 * SIZES))
    means = [each.capped_mean() for each in times]
    for fit in mixing.fit_scaling(times, SIZES).fits.values():
        scores = [
            np.log(m.value / fitted) * m.value / m.error for m, fitted in zip(means, fit(SIZES), strict=True)
        ]
        assert fit.chi2 == pytest.approx(np.square(scores).sum(), rel=1e-4), fit.law


def test_sizes_that_share_their_random_bits_are_not_taken_as_independent():
    def fitted_error(sides, seeds):
        times = (
            mixing.coalescence_times(gs.KHeights(gs.torus(side, side), 2), 300, seed=seed)
            for side, seed in zip(sides, seeds, strict=True)
        )
        return mixing.fit_scaling(times).fits["c n ln n"].c.error

    assert fitted_error((50, 50, 50, 56), (1, 1, 1, 1)) == pytest.approx(
        fitted_error((50, 56), (1, 1)), rel=0.1
    )
    assert fitted_error((50, 56), (1, 1)) > 1.15 * fitted_error((50, 56), (1, 2))
