"""Telling the user how slow chains are getting on, since nobody knows how long they will take to meet."""

import math
import time

import numpy as np

from gpusamp.progress import log
from gpusamp.sampling.chains import Chains
from gpusamp.sampling.engines.base import LOWER, UPPER

SECONDS_BETWEEN_LOOKS = 1.0
WIDE_GAP = 0.05
"""A gap below this share of the first one rises and falls by chance, and is never called stuck."""


class Monitor:
    """Logs the sweeps so far and the gap in volume between two chains, and warns once if it is stuck."""

    def __init__(self) -> None:
        self._first_gap, self._warned = 0, False
        self.restart()

    def restart(self) -> None:
        """Begin with other samples."""
        self._due = time.monotonic() + SECONDS_BETWEEN_LOOKS
        self._gaps: list[tuple[int, float]] = []

    def look_at(self, chains: Chains) -> None:
        """Report on the first pair that is still apart, if it is time to."""
        if time.monotonic() < self._due or chains.met.all():
            return
        runner, sweeps = chains.runner, f"{chains.sweeps:,} sweeps"
        if math.prod(runner.plan.shape) > runner.engine.working_bytes:  # no room to unpack the heights
            log.info(sweeps)
        else:
            self._first_gap = self._first_gap or _gap(Chains(runner, chains.seed, [0], 1))
            gap = _gap(chains) / self._first_gap
            earlier = [then for after, then in self._gaps if 2 * after <= chains.sweeps]
            stuck = bool(earlier) and gap >= max(earlier[-1], WIDE_GAP) and not chains.met.any()
            if stuck and not self._warned:
                self._warned = True
                log.warning(
                    f"after {sweeps}, the gap between the two chains has stopped shrinking, at {gap:.0%} of "
                    "what it was. They may take exponentially long to meet; max_sweeps sets a limit"
                )
            log.info(f"{sweeps}, chains {gap:.1%} apart")
            self._gaps.append((chains.sweeps, gap))
        self._due = time.monotonic() + SECONDS_BETWEEN_LOOKS


def _gap(chains: Chains) -> int:
    which = np.flatnonzero(~chains.met)[:1]
    upper, lower = (int(chains.heights(chain, which).sum(dtype=np.int64)) for chain in (UPPER, LOWER))
    return upper - lower
