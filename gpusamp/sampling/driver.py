"""Monotone coupling from the past, after Propp and Wilson.

Run the least and the greatest state from `horizon` sweeps before time zero. Every other state stays between
them, so if they have met by time zero, the result is that of a chain that has run for ever: an exact sample.
If not, start further back, with the same random bits for the sweeps already tried.

A result is the same for every longer horizon. So the choice of horizons is free, and affects only the time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.errors import NotCoalesced, check_integer
from gpusamp.lattice.model import Model, check_model
from gpusamp.progress import Progress, silent, stretch
from gpusamp.sampling.chains import Chains, Runner, sample_numbers
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.horizons import Horizons
from gpusamp.sampling.philox import MAX_HORIZON, check_seed, choose_seed
from gpusamp.sampling.plans import make_plan
from gpusamp.sampling.samples import Samples


def sample(
    model: Model,
    count: int = 1,
    *,
    seed: int | None = None,
    start: int = 0,
    engine: str | Engine = "auto",
    dynamics: str = "heat-bath",
    max_sweeps: int | None = None,
    threads: int | None = None,
    progress: Progress = silent,
) -> Samples:
    """Draw samples `start .. start + count - 1` of `model`, exactly from its law.

    Sample `i` depends on the model, `dynamics`, `seed` and `i`, and on nothing else. With no seed, one is
    drawn and recorded in the result. If a sample needs more than `max_sweeps`, `NotCoalesced` is raised.
    `threads` limits the `cpu` engine, which otherwise takes every core.

    >>> import gpusamp as gs
    >>> model = gs.KHeights(gs.torus(40, 40), k=2)
    >>> draws = gs.sample(model, 10, seed=1)
    >>> draws.heights.shape
    (10, 40, 40)
    >>> bool((draws[7] == gs.sample(model, seed=1, start=7, engine="numpy")[0]).all())
    True
    """
    check_model(model)
    engine = get_engine(engine, threads)
    _check_room(model, count, engine)
    sampler = Sampler(model, engine=engine, dynamics=dynamics, max_sweeps=max_sweeps)
    return sampler.sample(count, seed=seed, start=start, progress=progress)


class Sampler:
    """A model made ready on an engine. Repeated calls share the plan, and the horizon learnt so far."""

    def __init__(
        self,
        model: Model,
        *,
        engine: str | Engine = "auto",
        dynamics: str = "heat-bath",
        max_sweeps: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.model, self.dynamics = model, dynamics
        self.max_sweeps = check_max_sweeps(max_sweeps)
        self.runner = Runner(make_plan(model, dynamics), get_engine(engine, threads))
        self._horizons = Horizons(self.runner)

    def sample(
        self, count: int = 1, *, seed: int | None = None, start: int = 0, progress: Progress = silent
    ) -> Samples:
        """What `gpusamp.sample` returns."""
        samples, seed, engine = (
            sample_numbers(self.runner.plan, start, count),
            choose_seed(seed),
            self.runner.engine,
        )
        _check_room(self.model, len(samples), engine)
        out = engine.xp.empty((len(samples), *self.model.shape), self.model.dtype)
        for numbers, chains, which in self._coalesce(samples, seed, progress):
            chains.write(which, out, numbers - samples.start)
        return Samples(self.model, out, seed, samples.start, self.dynamics, engine.name)

    def stream(
        self, count: int, *, seed: int, start: int = 0, progress: Progress = silent
    ) -> Iterator[tuple[NDArray[np.int64], Any]]:
        """Yield (sample numbers, their heights on the device), in bounded memory.

        Slow samples come late. Only the whole stream has the right law: never use a part of it.
        """
        samples = sample_numbers(self.runner.plan, start, count)
        for numbers, chains, which in self._coalesce(samples, check_seed(seed), progress):
            yield numbers, chains.heights(which=which)

    def _coalesce(
        self, samples: range, seed: int, progress: Progress
    ) -> Iterator[tuple[NDArray[np.int64], Chains, NDArray[np.int64]]]:
        """Yield (sample numbers, chains that have reached time zero, where among them these have met)."""
        runner, horizons, done = self.runner, self._horizons, 0.0
        at_once = max(1, runner.engine.working_bytes // (16 * math.prod(self.model.shape) + 1))
        for pending in runner.parts(samples, None if horizons.informed else runner.engine.width):
            # For the progress bar, each attempt covers a share of the way that a sample has left.
            horizon, share, left = horizons.first(), 0.9 if horizons.informed else 0.3, 1.0
            while len(pending):
                horizon = min(horizon, self.max_sweeps)
                chains = Chains(runner, seed, pending, horizon)
                gain = len(pending) * left * share
                chains.advance(horizon, stretch(progress, done, gain, len(samples)))
                chains.patch(self.max_sweeps)
                met, late = np.flatnonzero(chains.met), pending[~chains.met]
                if len(late) and horizon == self.max_sweeps:
                    raise NotCoalesced(
                        f"sample {late[0]} (seed {seed}) has not coalesced in {horizon:,} sweeps; raise "
                        "max_sweeps and keep the seed, as choosing a lucky one would bias the law"
                    )
                for first in range(0, len(met), at_once):
                    which = met[first : first + at_once]
                    yield pending[which], chains, which
                horizons.learn(chains.sweeps_by_group(), horizon)
                left *= 1 - share
                done += gain + len(met) * left
                pending, horizon, share = late, horizons.after(horizon), 0.15
                del chains  # before the next are made
        progress(len(samples), len(samples))


def check_max_sweeps(max_sweeps: int | None) -> int:
    """The longest horizon to try."""
    return MAX_HORIZON if max_sweeps is None else min(check_integer("max_sweeps", max_sweeps, 1), MAX_HORIZON)


def _check_room(model: Model, count: int, engine: Engine) -> None:
    count = check_integer("count", count)
    size = count * max(math.prod(model.shape), 1) * model.dtype.itemsize
    remedy = "ask for fewer or smaller samples, stream them to a Zarr store, or take a window"
    check_memory(f"{count:,} sample{'s' * (count != 1)} of this model", size, remedy, engine.free_bytes())
