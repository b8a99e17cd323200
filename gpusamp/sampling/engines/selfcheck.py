"""A quick check that an engine gives the bits of the NumPy engine, on this machine, for every kernel."""

from collections.abc import Iterator

import numpy as np

from gpusamp.devices import to_host
from gpusamp.geometry.meshes import triangular_torus
from gpusamp.lattice.grid import Grid, grid, torus
from gpusamp.lattice.model import Model
from gpusamp.lattice.system import HeightSystem
from gpusamp.models.heights import KHeights
from gpusamp.models.six_vertex import SixVertex
from gpusamp.models.surfaces import Surface
from gpusamp.models.tilings import DominoTilings, LozengeTilings
from gpusamp.sampling.chains import Chains, Runner
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.base import LOWER, UPPER, Engine
from gpusamp.sampling.plans import Plan, PlanePlan, SublatticePlan, make_plan
from gpusamp.sampling.sampler import sample


def wrong_kernels(engine: Engine) -> list[str]:
    """The kernels whose chains after a few sweeps, or whose tilings, differ from the NumPy engine's."""
    reference = get_engine("numpy")
    wrong = [name for name, plan in _plans() if _trace(plan, engine) != _trace(plan, reference)]
    return wrong + [
        name for name, model in _tilings() if _shuffled(model, engine) != _shuffled(model, reference)
    ]


def _plans() -> Iterator[tuple[str, Plan]]:
    for shape in torus(21, 45), grid(264, 1024):  # the second is too large for one block of a GPU
        yield f"planes, heat-bath on the {shape}", PlanePlan.of(shape, 3, layers=False)
        yield f"planes, layers on the {shape}", PlanePlan.of(shape, 3, layers=True)
    pinned = KHeights(triangular_torus(21, 45), 3, {(0, 0): 0})
    for dynamics in "heat-bath", "layers":
        yield f"sublattices, {dynamics}", SublatticePlan.make(pinned, dynamics)
        yield f"sublattices, {dynamics} with weights", SublatticePlan.make(pinned.weighted(0.7), dynamics)
    bits, levels = _ordered(grid(30, 30), 1), _ordered(grid(5, 5), 9)
    for kernel, model in ("stencil", bits), ("parity", bits), ("integers", levels), ("walk", levels):
        dynamics = "walk" if kernel == "walk" else "heat-bath"
        yield kernel, make_plan(model, dynamics, kernel)
        yield f"{kernel} with weights", make_plan(model.weighted(0.7), dynamics, kernel)
    yield "mod4", make_plan(KHeights(grid(15, 15), k=14, boundary=7), "heat-bath", "mod4")
    yield "six-vertex", make_plan(SixVertex(12, 1, 0.7, 1.5), "heat-bath", "six-vertex")
    gaussian = Surface(grid(7, 7), 0.3 * np.arange(16) ** 2, boundary=0).weighted(0.7)
    for dynamics, kernel in ("heat-bath", "energies"), ("walk", "energy-walk"):
        yield kernel, make_plan(gaussian, dynamics, kernel)


def _tilings() -> Iterator[tuple[str, Model]]:
    yield "shuffling", DominoTilings.aztec_diamond(35)
    yield "shuffling with weights", LozengeTilings.hexagon(11, 12, 13).weighted(0.9)


def _shuffled(model: Model, engine: Engine) -> bytes:
    return (
        sample(model, 2, seed=2**63 + 1, start=2**33, dynamics="shuffling", engine=engine)
        .to_numpy()
        .tobytes()
    )


def _ordered(shape: Grid, top: int) -> HeightSystem:
    """Arrays of heights that never rise along a row or column."""
    return HeightSystem(0, np.full(shape.shape, top), np.pad(shape.edges(), [(0, 0), (0, 1)]))


def _trace(plan: Plan, engine: Engine) -> list[bytes]:
    chains = Chains(Runner(plan, engine), seed=2**63 + 1, samples=[1, 2**33], horizon=5)
    chains.advance(5)
    return [
        to_host(array).tobytes() for array in (chains.heights(LOWER), chains.heights(UPPER), chains.apart)
    ]
