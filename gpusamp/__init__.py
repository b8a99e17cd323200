"""Exact sampling from distributive lattices, and tropical inference."""

from typing import TYPE_CHECKING, Any

from gpusamp.errors import Infeasible, InputError, NotCoalesced, TooLarge
from gpusamp.geometry.meshes import honeycomb_grid, honeycomb_torus, triangular_grid, triangular_torus
from gpusamp.geometry.plane import plane_graph
from gpusamp.lattice.counting import count, edge_probabilities, log_partition_function, states
from gpusamp.lattice.grid import grid, torus
from gpusamp.lattice.model import Model
from gpusamp.lattice.system import HeightSystem
from gpusamp.models import (
    AlphaOrientations,
    AlternatingSignMatrices,
    Dimers,
    DominoTilings,
    Downsets,
    EulerianOrientations,
    EulerianPatch,
    HardCore,
    Ising,
    KHeights,
    LatticePaths,
    LinearExtensions,
    LozengeTilings,
    PlaneGraph,
    PlanePartitions,
    SchnyderWoods,
    SixVertex,
    Surface,
    TwoOrientations,
)
from gpusamp.models.extensions import count_linear_extensions
from gpusamp.runs.samples import load, sample_to_store
from gpusamp.sampling.sampler import Sampler, linear_extensions, sample, sample_window
from gpusamp.sampling.samples import Samples

if TYPE_CHECKING:
    from gpusamp.mixing import estimate_count

__all__ = [
    "AlphaOrientations",
    "AlternatingSignMatrices",
    "Dimers",
    "DominoTilings",
    "Downsets",
    "EulerianOrientations",
    "EulerianPatch",
    "HardCore",
    "HeightSystem",
    "Infeasible",
    "InputError",
    "Ising",
    "KHeights",
    "LatticePaths",
    "LinearExtensions",
    "LozengeTilings",
    "Model",
    "NotCoalesced",
    "PlaneGraph",
    "PlanePartitions",
    "Sampler",
    "Samples",
    "SchnyderWoods",
    "SixVertex",
    "Surface",
    "TooLarge",
    "TwoOrientations",
    "count",
    "count_linear_extensions",
    "edge_probabilities",
    "estimate_count",
    "grid",
    "honeycomb_grid",
    "honeycomb_torus",
    "linear_extensions",
    "load",
    "log_partition_function",
    "plane_graph",
    "sample",
    "sample_to_store",
    "sample_window",
    "states",
    "torus",
    "triangular_grid",
    "triangular_torus",
]


def __getattr__(name: str) -> Any:
    if name == "estimate_count":  # on demand, because `mixing` loads SciPy and networkx
        from gpusamp.mixing import estimate_count

        return estimate_count
    raise AttributeError(f"module 'gpusamp' has no attribute {name!r}")
