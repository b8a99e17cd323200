"""Observables: functions from a batch of heights on the device to a number, or an array, for each."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from gpusamp.errors import InputError

Observable: TypeAlias = Callable[[Any], Any]


def volume(heights: Any) -> Any:
    """The sum of the heights of each state in a batch.

    >>> volume(np.ones((2, 3, 4), np.int8))
    array([12, 12])
    """
    return heights.sum(axis=tuple(range(1, heights.ndim)), dtype=np.int64)


def check_observables(observables: object) -> dict[str, Observable]:
    """Return a dict of its own, if these are named functions."""
    if not isinstance(observables, Mapping) or not all(map(callable, observables.values())):
        raise InputError("observables must be a dict {name: function of a batch of heights}")
    return dict(observables)


def observe(name: str, observable: Observable, heights: Any) -> Any:
    """Apply an observable to a batch, and refuse what is not one real value or array for each state.

    A user's function gets its own copy in int64, since arithmetic in the stored type would wrap around.
    """
    values = observable(heights if observable is volume else heights.astype(np.int64))
    if getattr(values, "shape", ())[:1] != (len(heights),) or values.dtype.kind not in "biuf":
        raise InputError(
            f"the observable {name!r} is given heights of shape {heights.shape}, "
            f"and must return a real array with {len(heights)} rows, one for each state"
        )
    return values
