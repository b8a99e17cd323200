"""Which kernel a model gets, by name and by default."""

import pickle

import numpy as np
import pytest

import gpusamp as gs
from gpusamp.sampling.plans import DYNAMICS, KERNELS, make_plan, version1_kernel
from tests.sampling.cases import trace


def bits(shape, constraints=(), free=...):
    """Heights of 0 or 1 on the cells `free`, and 0 elsewhere."""
    upper = np.zeros(shape, int)
    upper[free] = 1
    return gs.HeightSystem(0, upper, constraints)


# The kernels of release 0.1.0 for heat-bath, layers and the walk. Its files depend on them.
VERSION1 = {
    "torus": (lambda: gs.KHeights(gs.torus(5, 4), 2), "planes planes walk"),
    "k = 0": (lambda: gs.KHeights(gs.grid(2, 2), 0), "planes planes integers"),
    "k = 32": (lambda: gs.KHeights(gs.grid(2, 2), 32), "planes planes walk"),
    "k = 33": (lambda: gs.KHeights(gs.grid(2, 2), 33), "integers parity walk"),
    "one row": (lambda: gs.KHeights(gs.torus(1, 7), 2), "integers parity walk"),
    "one row, k = 1": (lambda: gs.KHeights(gs.grid(1, 600), 1), "stencil stencil walk"),
    "weighted torus": (lambda: gs.KHeights(gs.torus(4, 4), 2).weighted(2), "integers parity walk"),
    "plane partitions": (lambda: gs.PlanePartitions(3, 3, 3), "integers parity walk"),
    "nothing free": (lambda: gs.HeightSystem([3, 4], [3, 4]), "integers integers integers"),
    "small matrices": (lambda: gs.AlternatingSignMatrices(23), "parity parity walk"),
    "large matrices": (lambda: gs.AlternatingSignMatrices(24), "stencil stencil walk"),
    "hexagon": (lambda: gs.LozengeTilings.hexagon(15, 14, 16), "stencil stencil walk"),
    "511 sites": (lambda: bits(511), "parity parity walk"),
    "512 sites": (lambda: bits(512), "stencil stencil walk"),
    "three dimensions": (lambda: bits((8, 8, 8)), "parity parity walk"),
    "a diagonal edge": (lambda: bits((30, 30), [(0, 31, 0)]), "stencil stencil walk"),
    "a long edge": (lambda: bits((30, 30), [(0, 2, 0)]), "parity parity walk"),
    "a rigid pair": (lambda: bits((30, 30), [(0, 1, 0), (1, 0, 0)]), "parity parity walk"),
    "a sixteenth full": (lambda: bits((32, 256), free=[0, 31]), "stencil stencil walk"),
    "less full": (lambda: bits((33, 256), free=[0, 32]), "parity parity walk"),
}


@pytest.mark.parametrize("case", VERSION1)
def test_the_kernels_of_version_1_never_change(case):
    build, kernels = VERSION1[case]
    assert [version1_kernel(build(), dynamics) for dynamics in DYNAMICS] == kernels.split()


@pytest.mark.parametrize("dynamics", DYNAMICS)
@pytest.mark.parametrize("case", VERSION1)
def test_a_plan_comes_back_by_its_name_and_from_a_pickle(case, dynamics):
    model = VERSION1[case][0]()
    plan = make_plan(model, dynamics)
    expected = trace(plan, "cpu")
    for again in make_plan(model, dynamics, plan.name), pickle.loads(pickle.dumps(plan)):
        np.testing.assert_equal(trace(again, "cpu"), expected)
    assert plan.first_horizon(0) >= 1


@pytest.mark.parametrize(
    ("case", "dynamics", "able"),
    [
        ("torus", "heat-bath", "planes, sublattices, integers"),
        ("torus", "layers", "planes, sublattices, parity"),
        ("torus", "walk", "walk"),
        ("k = 33", "heat-bath", "integers"),
        ("small matrices", "heat-bath", "stencil, parity, mod4, integers"),
        ("large matrices", "layers", "stencil, parity, integers"),
        ("a long edge", "heat-bath", "parity, integers"),
        ("nothing free", "heat-bath", "parity, integers"),
        ("nothing free", "walk", "integers, walk"),
    ],
)
def test_a_named_kernel_is_taken_or_the_error_names_those_that_can(case, dynamics, able):
    model = VERSION1[case][0]()
    for kernel in KERNELS:
        if kernel in able.split(", "):
            assert make_plan(model, dynamics, kernel).name == kernel
        else:
            with pytest.raises(gs.InputError, match=f"{kernel} cannot .*: it .*; choose {able} or auto"):
                make_plan(model, dynamics, kernel)


def test_a_wrong_kernel_for_a_huge_torus_is_refused_without_its_tables():
    with pytest.raises(gs.InputError, match="choose planes, sublattices, integers or auto"):
        make_plan(gs.KHeights(gs.torus(10**6, 10**6), 2), "heat-bath", "stencil")
    with pytest.raises(gs.InputError, match="kernel must be one of auto, planes"):
        make_plan(gs.KHeights(gs.torus(4, 4), 2), "heat-bath", "bits")


def test_the_error_offers_no_kernel_whose_tables_would_not_fit():
    with pytest.raises(gs.InputError, match=r"planes cannot .* many faces at once; choose walk or auto"):
        make_plan(gs.KHeights(gs.torus(10**6, 10**6), 2), "walk", "planes")
