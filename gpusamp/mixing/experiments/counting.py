"""The number of states, from exact samples, with an interval that provably holds.

Let H be the volume above the least state, and Z(b) the sum of exp(-b H). Then Z(0) is the number of states,
and Z(b) falls to 1. For two neighbours a < b on a ladder of such *tilts*,

    the mean of exp((b - a) H) at tilt b is Z(a) / Z(b),
    the mean of exp((a - b) H) at tilt a is Z(b) / Z(a).

A *round* takes fresh exact samples on every rung and multiplies these sample means along the ladder. That
gives U with E[U] = Z(0) / Z(last), and D with E[D] = Z(last) / Z(0). So the products of U / E[U] and of
D / E[D] over the rounds are nonnegative martingales of mean 1. By Ville's inequality, each ever reaches
2 / (1 - confidence) with probability at most (1 - confidence) / 2. The first bounds the count from below,
and the second from above.

Nothing is assumed about variances or tails, and it is allowed to stop once the interval is narrow enough. A
poor ladder costs time, never coverage. With a good one, the samples needed grow as sites / rel_error^2.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import MAX_EMAX, Context, Decimal
from itertools import count

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import to_host
from gpusamp.errors import InputError
from gpusamp.lattice.model import Model, check_model
from gpusamp.mixing.experiments.observables import volume
from gpusamp.mixing.experiments.results import Row, Tidy, check_fraction, unweighted
from gpusamp.progress import Progress, silent, stretch
from gpusamp.sampling.driver import Sampler, check_max_sweeps
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.philox import block, choose_seed

Floats = NDArray[np.float64]

MIN_REL_ERROR = 1e-4
MAX_DIVERGENCE = 0.3
"""Between the laws on two neighbouring rungs: the sum of the relative entropies both ways."""
PILOT = 256
"""Samples on each rung, to lay out the ladder."""
FEW_LAYERS = 4
"""With up to so many levels to a site, the `layers` dynamics is the quickest for weighted laws."""


@dataclass(frozen=True)
class CountEstimate(Tidy):
    """Natural logarithms of the estimate and of its interval, from so many exact `samples`."""

    log_count: float
    log_interval: tuple[float, float]
    confidence: float
    samples: int
    seed: int
    rel_error: float
    dynamics: str
    model: Model = field(repr=False, compare=False)

    @property
    def count(self) -> Decimal:
        """The estimate to six digits, as a `Decimal`, which does not overflow."""
        return _exp(self.log_count)

    @property
    def interval(self) -> tuple[Decimal, Decimal]:
        """Its interval, likewise."""
        return _exp(self.log_interval[0]), _exp(self.log_interval[1])

    def rows(self) -> Iterator[Row]:
        """One row."""
        chain = {"model": str(self.model), "dynamics": self.dynamics, "seed": self.seed}
        asked = {"rel_error": self.rel_error, "confidence": self.confidence, "samples": self.samples}
        low, high = self.log_interval
        yield {**chain, **asked, "log_count": self.log_count, "log_low": low, "log_high": high}


def estimate_count(
    model: Model,
    *,
    rel_error: float = 0.05,
    confidence: float = 0.95,
    seed: int | None = None,
    dynamics: str | None = None,
    max_sweeps: int | None = None,
    engine: str | Engine = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> CountEstimate:
    """The number of objects in `model`, to within a factor `1 + rel_error`. Weights make no difference.

    `.log_interval` holds the true logarithm with probability at least `confidence`, for every model. The
    work grows as (sites / rel_error)^2. The result depends on the seed, and not on the engine.

    >>> import gpusamp as gs
    >>> low, high = estimate_count(gs.DominoTilings.rectangle(6, 6), rel_error=0.2, seed=1).interval
    >>> low < 6728 < high < 1.44 * float(low)
    True
    """
    check_model(model)
    if check_fraction("rel_error", rel_error) < MIN_REL_ERROR:
        raise InputError(f"rel_error must be at least {MIN_REL_ERROR}, not {rel_error!r}")
    evidence = math.log(2 / (1 - check_fraction("confidence", confidence)))
    tilted = _Tilted(unweighted(model), choose_seed(seed), dynamics, max_sweeps, get_engine(engine, threads))
    setting = tilted.seed, rel_error, tilted.dynamics, tilted.model
    if not (sites := model.system.reduction.size):
        return CountEstimate(0.0, (0.0, 0.0), confidence, 0, *setting)

    reach = math.log1p(rel_error)
    last = math.ceil(math.log(200 * sites / reach))
    rest = -sites * math.log1p(-math.exp(-last))  # log Z(last) is less, even if no constraint binds
    width = 2 * reach - rest
    tilts, effort = _ladder(tilted, last)

    # The width is the mean of -log(U D), which falls with the size of a round, plus 2 evidence / rounds.
    # It is cheapest to give half to each. If that falls short, ever larger rounds follow.
    sizes, planned = effort * effort.sum() / (width / 2), math.ceil(4 * evidence / width)
    rounds, more, up, down = 0, planned, 0.0, 0.0
    while more > 0:
        report = stretch(progress, rounds, more, rounds + more)
        log_up, log_down = _rounds(tilted, tilts, np.ceil(sizes).astype(np.int64), more, report)
        rounds, up, down, sizes = rounds + more, up + log_up, down + log_down, 1.4 * sizes
        excess = 2 * evidence - up - down - rounds * width
        more = math.ceil(min(excess / (width / 2), planned))
    low, high = (up - evidence) / rounds, (evidence - down) / rounds + rest
    low, high = sorted((low, high))  # if they cross, one has failed, and the interval is lost anyway
    return CountEstimate((low + high) / 2, (low, high), confidence, tilted.samples, *setting)


class _Tilted:
    """Exact samples of the volume at any tilt. Each request has a seed of its own, so all are independent."""

    def __init__(
        self, model: Model, seed: int, dynamics: str | None, max_sweeps: int | None, engine: Engine
    ) -> None:
        free = model.system.reduction
        if dynamics is None:
            dynamics = "layers" if free.top.sum() <= FEW_LAYERS * free.size else "heat-bath"
        self.model, self.seed, self.engine = model, seed, engine
        self.dynamics, self.max_sweeps = dynamics, check_max_sweeps(max_sweeps)
        self.samples, self._requests = 0, count()

    def volumes(self, tilt: float, rows: int, size: int) -> Floats:
        """(rows, size) independent values of H."""
        low, high, *_ = block(self.seed, next(self._requests), 0).tolist()
        model = self.model.weighted(math.exp(-tilt)) if tilt else self.model
        sampler = Sampler(model, engine=self.engine, dynamics=self.dynamics, max_sweeps=self.max_sweeps)
        volumes, least = np.empty(rows * size), int(self.model.system.bottom.sum())
        for numbers, heights in sampler.stream(len(volumes), seed=high << 32 | low):
            volumes[numbers] = to_host(volume(heights)) - least
        self.samples += len(volumes)
        return volumes.reshape(rows, size)


def _ladder(tilted: _Tilted, last: int) -> tuple[Floats, Floats]:
    """Tilts from 0 to `last` with close laws, and for each, about the spread of what it measures.

    The divergence between two rungs is exactly (step in tilt) * (drop in mean H), so no jump is overlooked.
    """

    def mean(tilt: float) -> float:
        return float(tilted.volumes(tilt, 1, PILOT).mean())

    todo = [(float(tilt), mean(tilt)) for tilt in range(last, -1, -1)]
    rungs, divergences = [todo.pop()], []
    while todo:
        (a, above), (b, below) = rungs[-1], todo[-1]
        if (divergence := (b - a) * (above - below)) > MAX_DIVERGENCE:
            middle = -math.log(math.exp(-(a + b) / 2))  # the tilt that its rounded weight stands for
            if a < middle < b:
                todo.append((middle, mean(middle)))
                continue
        rungs.append(todo.pop())
        divergences.append(max(divergence, 0.25 / PILOT))
    beside = np.pad(divergences, 1)
    return np.array([tilt for tilt, _ in rungs]), np.sqrt((beside[:-1] + beside[1:]) / 2)


def _rounds(
    tilted: _Tilted, tilts: Floats, sizes: NDArray[np.int64], rounds: int, progress: Progress
) -> tuple[float, float]:
    """The sums of log U and of log D over so many rounds, each with `sizes` samples on the rungs."""
    steps, up, down = np.pad(np.diff(tilts), 1), 0.0, 0.0
    for rung, (tilt, size) in enumerate(zip(tilts.tolist(), sizes.tolist(), strict=True)):
        at_once = max(1, 2**22 // size)
        for first in range(0, rounds, at_once):
            volumes = tilted.volumes(tilt, min(at_once, rounds - first), size)
            up += _log_means(steps[rung] * volumes)
            down += _log_means(-steps[rung + 1] * volumes)
        progress(int(sizes[: rung + 1].sum()), int(sizes.sum()))
    return up, down


def _log_means(logs: Floats) -> float:
    """The sum over the rows of the logarithm of the mean of exp."""
    most = logs.max(axis=1, keepdims=True)
    return float(most.sum() + np.log(np.exp(logs - most).mean(axis=1)).sum())


def _exp(log: float) -> Decimal:
    return Context(prec=6, Emax=MAX_EMAX).exp(Decimal(log))
