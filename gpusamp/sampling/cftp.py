"""The driver: monotone coupling from the past, after Propp and Wilson.

Run the least and the greatest state from `horizon` sweeps before time zero. Every other state stays between
them, so if they have met by time zero, the result is that of a chain that has run for ever: an exact sample.
If not, start further back, with the same random bits for the sweeps already tried.

A result is the same for every longer horizon. So the choice of horizons is free, and affects only the time.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.errors import NotCoalesced
from gpusamp.progress import Progress
from gpusamp.sampling.chains import Chains
from gpusamp.sampling.engines.base import Engine
from gpusamp.sampling.horizons import Horizons
from gpusamp.sampling.method import Limits, Method
from gpusamp.sampling.monitor import Monitor
from gpusamp.sampling.run import Run
from gpusamp.sampling.scope import Scope, first_scope


class CouplingFromThePast(Method):
    """Repeated calls share the horizon that has been learnt so far."""

    def __init__(self, run: Run, engine: Engine, limits: Limits) -> None:
        super().__init__(run, engine, limits)
        self.scope = first_scope(run, engine, limits)
        self.horizons = Horizons(self.scope.runner)
        self._monitor = Monitor()

    def fill(self, out: Any, samples: range, seed: int, progress: Progress) -> None:
        done = 0

        def report(chains: Chains) -> None:
            self._monitor.look_at(chains)
            progress(done, len(samples))

        def attempt(scope: Scope, pending: NDArray[np.int64], horizon: int) -> NDArray[np.int64]:
            """Write those samples whose chains meet from this horizon, and return the others."""
            chains = Chains(scope.runner, seed, pending, horizon)
            chains.advance(horizon, report)
            chains.patch(scope.max_sweeps)
            self.horizons.learn(chains.sweeps_by_group(), horizon)
            return pending[~scope.collect(chains, out, pending - samples.start)]

        # Until a horizon is known, a first small part finds one cheaply.
        runner = self.scope.runner
        for part in runner.parts(samples, None if self.horizons.informed else runner.width):
            self._monitor.restart()
            todo = [(self.scope, part, self.horizons.first())]
            while todo:
                scope, pending, horizon = todo.pop()
                late = attempt(scope, pending, horizon := min(horizon, scope.max_sweeps))
                done += len(pending) - len(late)
                progress(done, len(samples))
                if not len(late):
                    continue
                if horizon == scope.max_sweeps and scope.is_widest:
                    raise NotCoalesced(
                        f"sample {late[0]} (seed {seed}) has not coalesced in {horizon:,} sweeps"
                        f"{scope.remedy} and keep the seed, as choosing a lucky one would bias the law"
                    )
                wider, longer = scope.widened(), self.horizons.after(horizon)
                todo += [(wider, again, longer) for again in reversed(wider.runner.split(late))]
