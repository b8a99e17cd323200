"""Statistics of exact samples, summed on the device as the samples come, and never kept."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpusamp.devices import check_memory
from gpusamp.errors import check_integer
from gpusamp.lattice.model import Model
from gpusamp.mixing.experiments import densities
from gpusamp.mixing.experiments.moments import Moments, slices
from gpusamp.mixing.experiments.observables import Observable, check_observables, observe
from gpusamp.mixing.experiments.results import Measured, Row, Setting, Tidy, free_sites
from gpusamp.progress import Progress, silent
from gpusamp.sampling.driver import Sampler
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.philox import choose_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Statistics(Tidy):
    """Averages over `count` exact samples. Each is a `Measured`, or a dict of those that apply."""

    setting: Setting
    count: int
    mean: Measured = field(repr=False)
    """Of the height at each site, in the model's shape."""
    variance: Measured = field(repr=False)
    levels: dict[int, Measured] = field(repr=False)
    """For each height, its share of the sites that can move; unless there are over 4,096 heights."""
    tiles: dict[str, Measured] = field(repr=False)
    """For each direction, of the mask's shape: how often one tile covers a cell and that neighbour."""
    tile_shares: dict[str, Measured] = field(repr=False)
    """For each direction, its share of all tiles."""
    correlations: dict[tuple, Measured] = field(repr=False)
    """The covariance of two heights: for each of `pairs`, and its mean over sites for each of `offsets`."""
    observables: dict[str, Measured] = field(repr=False)

    def rows(self) -> Iterator[Row]:
        """A row for each number. `key` is its level, direction, offset, pair or name; `site` is its index."""
        common = {**self.setting.columns(), "count": self.count}
        for quantity in ("mean", "variance", "levels", "tiles", "tile_shares", "correlations", "observables"):
            found = getattr(self, quantity)
            for key, measured in found.items() if isinstance(found, dict) else [(None, found)]:
                for site, value in np.ndenumerate(measured.value):
                    where = {"quantity": quantity, "key": key, "site": site or None}
                    yield {**common, **where, "value": float(value), "error": float(measured.error[site])}

    def plot(self) -> Figure:
        """The mean and the variance over the sites, and the densities of the tiles."""
        from gpusamp.plot.mixing import plot_statistics

        return plot_statistics(self)


def statistics(
    model: Model,
    count: int,
    *,
    offsets: Iterable[ArrayLike] = (),
    pairs: Iterable[ArrayLike] = (),
    observables: Mapping[str, Observable] | None = None,
    seed: int | None = None,
    dynamics: str = "heat-bath",
    max_sweeps: int | None = None,
    engine: str | Engine = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> Statistics:
    """Averages, with standard errors, over the samples that `sample(model, count, seed=seed)` would return.

    `pairs` are two indices into the heights, and `offsets` are differences of two; on a torus they wrap.
    An observable takes (batch, *shape) heights on the device to a (batch, ...) array.

    >>> import gpusamp as gs
    >>> found = statistics(gs.KHeights(gs.torus(5, 5), k=2), 2000, offsets=[(0, 1)], seed=1)
    >>> found.mean.value.shape
    (5, 5)
    >>> print(found.levels[1], found.correlations[0, 1], sep="; ")
    0.5590 ± 0.0021; 0.1656 ± 0.0023
    """
    sampler = Sampler(model, engine=engine, dynamics=dynamics, max_sweeps=max_sweeps, threads=threads)
    engine, count = sampler.runner.engine, check_integer("count", count, 2)
    setting = Setting(model, dynamics, choose_seed(seed), free_sites(model), sampler.runner.plan.ticks)
    check_memory("the sums", 200 * math.prod(model.shape), "take a smaller model", engine.free_bytes())
    xp, own = engine.xp, check_observables({} if observables is None else observables)
    products = densities.offset_products(model, xp, offsets) | densities.pair_products(model, pairs)
    levels, level_shares = densities.level_shares(model, xp)
    tiles = densities.tile_indicators(model, xp)

    sums: defaultdict[Any, Moments] = defaultdict(Moments)
    for _, batch in sampler.stream(count, seed=setting.seed, progress=progress):
        for heights in (batch[piece] for piece in slices(len(batch), model.shape, engine)):
            if len(residuals := sums["mean"].residuals(xp, heights)):
                sums["variance"].add(residuals * residuals)
                for key, product in products.items():
                    sums["correlation", key].add(product(residuals))
            sums["mean"].add(heights)
            if levels:
                sums["levels"].add(level_shares(heights))
            for direction, tile in tiles.items():
                present = tile.present(heights)
                sums["tile", direction].add(present)
                sums["share", direction].add(present.sum(axis=1) / tile.total)
            for name, observable in own.items():
                sums["own", name].add(observe(name, observable, heights))

    found = {key: moments.measured() for key, moments in sums.items()}
    shares = zip(found["levels"].value, found["levels"].error, strict=True) if levels else ()
    return Statistics(
        setting,
        count,
        found["mean"],
        found["variance"],
        levels={level: Measured(*share) for level, share in zip(levels, shares, strict=True)},
        tiles={direction: tile.on_cells(found["tile", direction]) for direction, tile in tiles.items()},
        tile_shares={direction: found["share", direction] for direction in tiles},
        correlations={key: found["correlation", key] for key in products},
        observables={name: found["own", name] for name in own},
    )
