"""What large samples ask of a GPU: launches, transfers and waits, counted on the tests' stand-in for CuPy.

It needs g++ and no GPU, and takes some minutes. Slices of time are made as short as they can be, so a real
device has no more of them. The look at the chains that a long run takes once a second is left out.
"""

import math
from collections.abc import Iterator
from itertools import product

import gpusamp as gs
from benchmarks.timing import print_table
from gpusamp.lattice.model import Model
from gpusamp.sampling import chains, monitor
from tests.sampling.emulator import H100, T4, Card, Machine

HEXAGON_SWEEPS = 1024
"""A whole sample of the hexagon takes some hundred thousand sweeps, which are too many to emulate."""


def row(model: Model, count: int, dynamics: str, card: Card, sweeps: int = 0) -> list[object]:
    """The counts for a whole call of `sample`, or else for so many `sweeps` from the extreme states."""
    machine = Machine(card)
    sampler, gpu = gs.Sampler(model, dynamics=dynamics, engine=machine.engine()), machine.gpu
    runner = sampler.method.scope.runner
    advance, slices = runner.kernel.advance, []

    def counted(*args):
        slices.append(args[4])
        return advance(*args)

    runner.kernel.advance = counted
    if sweeps:
        chains.Chains(runner, 1, range(count), sweeps).advance(sweeps)
    else:
        sampler.sample(count, seed=1)
    launches, tiling, cells = (
        len(gpu.launches) + gpu.operations,
        runner.kernel.tiling(count),
        runner.kernel.cells,
    )
    rows, cols = cells.spans(tiling)
    counts = sum(slices), launches, f"{sum(slices) / launches:.1f}", len(gpu.uploads) + len(gpu.downloads)
    tiles = len(rows) * len(cols), f"{cells.repeated(tiling):.0%}"
    return [card.name, dynamics, *counts, gpu.synchronisations, *tiles]


def rows() -> Iterator[list[object]]:
    dynamics = "heat-bath", "layers"
    for side, card, name in product((4096, 400), (H100, T4), dynamics):
        yield [f"{side}x{side} torus", *row(gs.KHeights(gs.torus(side, side), 2), 1, name, card)]
    for name in dynamics:
        yield ["20 of them", *row(gs.KHeights(gs.torus(400, 400), 2), 20, name, T4)]
    for card, name in product((H100, T4), dynamics):
        hexagon = gs.LozengeTilings.hexagon(200, 200, 200)
        yield ["hexagon of side 200", *row(hexagon, 1, name, card, HEXAGON_SWEEPS)]


if __name__ == "__main__":
    chains.SLICE_SECONDS, monitor.SECONDS_BETWEEN_LOOKS = 0, math.inf
    header = "work, GPU, dynamics, sweeps, launches, sweeps a launch, transfers, waits, tiles, repeated"
    print_table(header.split(", "), rows())
