"""Means and standard errors of a stream of arrays, kept on the device that makes them."""

import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from gpusamp.devices import to_host
from gpusamp.mixing.experiments.results import Measured
from gpusamp.sampling.engines.base import Engine


class Moments:
    """The running mean and sum of squared deviations, merged batch by batch as in Chan, Golub and LeVeque."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Any = 0.0
        self.squares: Any = 0.0

    def add(self, values: Any) -> None:
        """Take in a batch, (batch, ...) on the device."""
        size, mean = len(values), values.mean(axis=0, dtype=np.float64)
        deviations, shift = values - mean, mean - self.mean
        deviations *= deviations
        self.count += size
        self.squares += deviations.sum(axis=0) + shift * shift * (size * (1 - size / self.count))
        self.mean += shift * (size / self.count)

    def residuals(self, xp: ModuleType, values: Any) -> Any:
        """Each of a batch not yet added, less the mean of all before it, scaled to keep its variance.

        These are Helmert's contrasts: uncorrelated, and the mean of their products is exactly the sample
        covariance. So one pass gives covariances as plain means, with errors. The very first value has none.
        """
        values = values - self.mean if self.count else values.astype(np.float64)
        first = 0 if self.count else 1
        seen = np.arange(self.count + first, self.count + len(values), dtype=np.float64) + 1
        seen = xp.asarray(seen.reshape(-1, *[1] * (values.ndim - 1)))
        return (values[first:] - xp.cumsum(values, axis=0)[first:] / seen) * (seen / (seen - 1)) ** 0.5

    def measured(self) -> Measured:
        """The mean so far and its standard error, on the host."""
        mean, squares = to_host(self.mean)[()], to_host(self.squares)[()]
        if self.count < 2:
            return Measured(mean, squares + math.inf)
        return Measured(mean, np.sqrt(squares / (self.count * (self.count - 1))))


def slices(count: int, shape: tuple[int, ...], engine: Engine) -> Iterator[slice]:
    """Split `count` arrays of `shape`, so that some float copies of one slice fit in working memory."""
    step = max(1, engine.working_bytes // (256 * max(math.prod(shape), 1)))
    return (slice(first, min(first + step, count)) for first in range(0, count, step))
