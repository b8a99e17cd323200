"""The engines under test, and models that between them reach every kernel."""

from dataclasses import replace

import numpy as np
import pytest

import gpusamp as gs
from gpusamp.devices import to_host
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.engines import get_engine
from tests.sampling.emulator import H100, T4, Machine

EMULATED = {
    "few multiprocessors": replace(T4, multiprocessors=2),  # so that groups share a block
    "no shared memory": replace(H100, shared_bytes=0, backwards=True),
}
"""Variants of the cards that send small cases down the paths of large ones."""
CUDA = pytest.param("cuda", marks=pytest.mark.gpu)
every_fast_engine = pytest.mark.parametrize("engine", ["cpu", CUDA, *EMULATED])


def make_engine(name):
    return Machine(EMULATED[name]).engine() if name in EMULATED else get_engine(name)


def trace(plan, engine, samples=(0, 1, 130), seed=2**63 + 2**31 + 5, sweeps=(2, 3), heights=None):
    """All that can be seen of some chains after a few slices of sweeps."""
    chains = Chains(Runner(plan, make_engine(engine)), seed, samples, 2**40 + 3, heights)
    for count in sweeps:
        chains.advance(count)
    return to_host(chains.heights(0)), to_host(chains.heights(1)), chains.apart


def assert_same_as_numpy(plan, engine, **options):
    for got, expected in zip(trace(plan, engine, **options), trace(plan, "numpy", **options), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def _weights(shape):
    return np.random.default_rng(0).uniform(0.3, 3, shape)


def _ring():
    mask = np.ones((7, 7), bool)
    mask[2:5, 2:5] = False
    return mask


TABLES = {
    "parity": ("ParityPlan", "heat-bath", lambda: gs.DominoTilings(_ring())),
    "parity, many sites": ("ParityPlan", "heat-bath", lambda: gs.AlternatingSignMatrices(20)),
    "weighted parity": ("ParityPlan", "heat-bath", lambda: gs.AlternatingSignMatrices(20).weighted(0.7)),
    "stencil": ("StencilPlan", "heat-bath", lambda: gs.AlternatingSignMatrices(40)),
    "staggered stencil": ("StencilPlan", "heat-bath", lambda: gs.LozengeTilings.hexagon(15, 14, 16)),
    "line": ("StencilPlan", "heat-bath", lambda: gs.LatticePaths(300, 250)),
    "weighted stencil": (
        "StencilPlan",
        "heat-bath",
        lambda: (model := gs.AlternatingSignMatrices(70)).weighted(_weights(model.shape)),
    ),
    "mod4": ("Mod4Plan", "heat-bath", lambda: gs.KHeights(gs.grid(40, 37), k=40, boundary=20)),
    "six-vertex": ("SixVertexPlan", "heat-bath", lambda: gs.SixVertex(30, 0.8, 1, 1.3)),
    "hexagon": ("HexagonStencilPlan", "heat-bath", lambda: gs.PlanePartitions(15, 14, 16).weighted(0.9)),
    "layers": ("ParityPlan", "layers", lambda: gs.PlanePartitions(3, 2, 4).system),
    "weighted layers": (
        "ParityPlan",
        "layers",
        lambda: gs.PlanePartitions(3, 2, 4).weighted(_weights((3, 2))),
    ),
    "integers": ("IntegerPlan", "heat-bath", lambda: gs.PlanePartitions(17, 18, 5).system),
    "a thin torus": ("IntegerPlan", "heat-bath", lambda: gs.KHeights(gs.torus(1, 7), 3)),
    "large k": ("IntegerPlan", "heat-bath", lambda: gs.KHeights(gs.torus(3, 4), 200)),
    "wide ranges": ("IntegerPlan", "heat-bath", lambda: gs.HeightSystem(-5, [10**9] * 9, [(0, 1, -7)])),
    "weighted integers": (
        "IntegerPlan",
        "heat-bath",
        lambda: gs.PlanePartitions(4, 3, 90).weighted(_weights((4, 3)) ** 0.1),
    ),
    "energies": ("EnergyPlan", "heat-bath", lambda: gs.Surface.discrete_gaussian(gs.grid(19, 20), 0.4)),
    "wide energies": (
        "EnergyPlan",
        "heat-bath",
        lambda: gs.Surface(gs.grid(4, 5), 0.5 * np.arange(129), lower=-3, boundary=0).weighted(
            _weights((4, 5)) ** 0.2
        ),
    ),
    "energy walk": (
        "EnergyWalkPlan",
        "walk",
        lambda: gs.Surface(gs.torus(3, 3), [0, 0.2, 1], 0, 4).weighted(0.9),
    ),
    "nothing free": ("IntegerPlan", "walk", lambda: gs.HeightSystem([3, 4], [3, 4])),
    "walk": ("WalkPlan", "walk", lambda: gs.KHeights(gs.torus(3, 3), 1)),
    "weighted walk": ("WalkPlan", "walk", lambda: gs.PlanePartitions(3, 3, 2).weighted(_weights((3, 3)))),
}


def runner_of(sampler):
    return sampler.method.scope.runner
