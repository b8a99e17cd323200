"""Planning a model and preparing its kernel either stay within the free memory, or are refused first."""

import tracemalloc

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import devices
from gpusamp.errors import TooLarge
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.plans import make_plan
from tests.sampling.cases import make_engine


def sparse_cells():
    """Weighted free sites in two rows of a bounding box that is sixteen times as large."""
    upper = [[int(row in (0, 31))] * 4000 for row in range(32)]
    return gs.HeightSystem(0, upper).weighted(2)


def heights(rows, cols):
    return lambda: gs.KHeights(gs.torus(rows, cols), 2)


CASES = {
    "a tall grid": (heights(100_001, 2), "heat-bath", "planes", "cpu"),
    "a wide grid": (heights(2, 400_001), "heat-bath", "planes", "cpu"),
    "wide weighted ranges": (
        lambda: gs.HeightSystem(0, [10**9] * 9999).weighted(0.9),
        "heat-bath",
        "integers",
        "cpu",
    ),
    "a sparse stencil": (sparse_cells, "heat-bath", "stencil", "cpu"),
    "layers": (lambda: gs.PlanePartitions(9, 9, 200), "layers", "parity", "cpu"),
    "numpy on a grid": (heights(501, 501), "heat-bath", "planes", "numpy"),
    "numpy on a tall grid": (heights(10_001, 2), "heat-bath", "planes", "numpy"),
    "numpy on a wide grid": (heights(2, 30_001), "heat-bath", "planes", "numpy"),
    "numpy on bits": (lambda: gs.AlternatingSignMatrices(30).weighted(2), "heat-bath", "parity", "numpy"),
    "numpy on integers": (
        lambda: gs.PlanePartitions(80, 80, 9).weighted(2),
        "heat-bath",
        "integers",
        "numpy",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_work_is_refused_if_it_would_not_fit_and_not_if_there_is_ample_room(monkeypatch, case):
    build, dynamics, kernel, engine = CASES[case]
    model = build()

    def peak_with(budget):
        monkeypatch.setattr(devices, "free_memory", lambda: budget - tracemalloc.get_traced_memory()[0])
        tracemalloc.start()
        try:
            runner = Runner(make_plan(model, dynamics, kernel), make_engine(engine))
            if engine == "numpy":
                Chains(runner, 1, [0], 1).advance(1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    make_plan(model, dynamics, kernel), make_engine(engine)  # imports and the model's own tables
    peak = peak_with(2**40)
    with pytest.raises(TooLarge, match="of memory"):
        peak_with(int(0.9 * peak))
    assert peak_with(4 * peak) <= 4 * peak


@pytest.mark.gpu
def test_a_gpu_needs_room_on_the_host_to_pack_a_given_state(monkeypatch):
    monkeypatch.setattr(devices, "free_memory", lambda: 4000**2 // 2)  # two planes of two chains, once
    kernel = make_engine("cuda").compile(make_plan(heights(4000, 4000)(), "layers"))
    with pytest.raises(TooLarge, match="on the host"):
        kernel.start(1, np.zeros((4000, 4000), np.int8))
