"""Part of an exact k-height sample, at a cost that depends on the part alone.

Run the two chains on the window and a margin, with everything beyond pinned at 0 and at k. They enclose the
chains of the whole grid, so wherever they meet they have the value of the whole sample, bit for bit. Doubt
from the pinned edge dies out with depth. If some is left in the window, widen the margin and start earlier.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory, to_host
from gpusamp.errors import InputError, NotCoalesced, check_choice, check_integer
from gpusamp.lattice.model import Model, check_model
from gpusamp.progress import Progress, silent
from gpusamp.sampling.chains import Chains, Runner, sample_limit
from gpusamp.sampling.driver import check_max_sweeps
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.base import LOWER, UPPER, Engine
from gpusamp.sampling.horizons import Horizons
from gpusamp.sampling.philox import check_seed
from gpusamp.sampling.plans import PlanePlan, make_plan
from gpusamp.sampling.plans.planes import MAX_PLANES, Axis

MAX_MARGIN = 256
SWEEPS_PER_MARGIN = 64
"""The horizon stops growing too, at this many times the widest margin."""


def sample_window(
    model: Model,
    rows: tuple[int, int],
    cols: tuple[int, int],
    *,
    seed: int,
    index: int = 0,
    engine: str | Engine = "auto",
    dynamics: str = "heat-bath",
    max_margin: int = MAX_MARGIN,
    max_sweeps: int | None = None,
    threads: int | None = None,
    progress: Progress = silent,
) -> NDArray[np.int8]:
    """Rows `r0 .. r1-1` and columns `c0 .. c1-1` of sample `index`, as a NumPy array.

    `model` is the uniform k-heights of a grid or torus of any size. On a torus, a window may run past the
    edge and wraps around. `NotCoalesced` is raised if a margin of `max_margin` faces does not settle it.

    >>> import gpusamp as gs
    >>> huge = gs.KHeights(gs.torus(10**6, 10**6), k=2)
    >>> window = gs.sample_window(huge, rows=(-50, 50), cols=(123_000, 123_200), seed=1)
    >>> corner = gs.sample_window(huge, rows=(0, 5), cols=(123_000, 123_005), seed=1)
    >>> window.shape, bool((window[50:55, :5] == corner).all())
    ((100, 200), True)
    """
    whole = window_plan(model, dynamics)
    rows, cols = check_span("rows", rows, whole.rows), check_span("cols", cols, whole.cols)
    seed, max_margin = check_seed(seed), check_integer("max_margin", max_margin, 1)
    index = check_integer("index", index, 0, sample_limit(whole) - 1)
    engine, max_sweeps = get_engine(engine, threads), check_max_sweeps(max_sweeps)
    shape = rows[1] - rows[0], cols[1] - cols[0]
    check_memory("this window", 8 * shape[0] * shape[1], "take it in smaller tiles", engine.free_bytes())

    margin, horizon = 32 * 2 ** min(max(whole.k - 2, 0), 3), 0  # nearly always enough, for k <= 4
    while True:
        margin = min(margin, max_margin)
        plan = replace(whole, rows=_around(whole.rows, rows, margin), cols=_around(whole.cols, cols, margin))
        longest = max_sweeps if plan == whole else min(max_sweeps, SWEEPS_PER_MARGIN * max_margin)
        runner = Runner(plan, engine)
        horizon = min(2 * horizon or Horizons(runner).first(), longest)
        chains = Chains(runner, seed, [index], horizon)
        chains.advance(horizon, progress)
        chains.patch(longest)
        lower, upper = (
            _crop(to_host(chains.heights(chain))[0], plan, rows, cols) for chain in (LOWER, UPPER)
        )
        if (lower == upper).all():
            return lower.copy()
        if horizon == longest and (plan == whole or margin == max_margin):
            raise NotCoalesced(
                f"the window has not settled with a margin of {margin} faces and {horizon:,} sweeps; "
                "raise max_margin or max_sweeps, or sample the whole grid"
            )
        margin = 3 * margin // 2 + 1


def window_plan(model: Model, dynamics: str) -> PlanePlan:
    """The plan of the whole grid, if `model` is one that windows can be cut from."""
    check_model(model)
    check_choice("the dynamics of a window", dynamics, ("heat-bath", "layers"))
    grid_heights = model.grid_heights
    if not grid_heights or min(model.shape) < 2 or grid_heights[1] > MAX_PLANES:
        raise InputError(
            f"windows need the uniform k-heights of a grid or torus, with k <= {MAX_PLANES} and sides of 2 "
            f"or more; not {model}"
        )
    plan = make_plan(model, dynamics)
    assert isinstance(plan, PlanePlan)
    return plan


def check_span(name: str, span: Any, axis: Axis) -> tuple[int, int]:
    """Return `span` as (start, stop), if it is a stretch of `axis`."""
    try:
        start, stop = span
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a pair (start, stop), not {span!r}") from error
    start = check_integer(f"the start of {name}", start, -axis.side * axis.periodic, axis.side)
    return start, check_integer(f"the end of {name}", stop, start, axis.side + start * axis.periodic)


def _around(axis: Axis, span: tuple[int, int], margin: int) -> Axis:
    return Axis.covering(axis.side, axis.periodic, axis.unit, span[0] - margin, span[1] + margin)


def _crop(heights: NDArray, plan: PlanePlan, rows: tuple[int, int], cols: tuple[int, int]) -> NDArray:
    def part(axis: Axis, start: int, stop: int) -> slice | NDArray:
        first = (start - axis.first * axis.unit) % axis.side
        last = first + stop - start
        return slice(first, last) if last <= axis.length else np.arange(first, last) % axis.side

    return heights[part(plan.rows, *rows)][:, part(plan.cols, *cols)]
