"""What a hidden Markov model is asked about: one sequence, a batch or a ragged list, laid end to end."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from gpusamp.errors import InputError
from gpusamp.tropical.minima import finite_or_zero


@dataclass(frozen=True)
class Sequences:
    """`data` (positions, ...) holds sequences of these `lengths`, which came in this `form`.

    Each sequence costs `shared` more than its data says.
    """

    data: np.ndarray
    lengths: np.ndarray
    form: Literal["one", "batch", "ragged"]
    shared: np.ndarray | float = 0.0

    @staticmethod
    def gather(name: str, given: Any, convert: Callable[[Any, str], np.ndarray], ndim: int) -> "Sequences":
        """`convert(sequence, name)` checks and returns an array, which has `ndim` axes for one sequence."""
        if _is_ragged(given, ndim):
            parts = [convert(sequence, f"{name}[{row}]") for row, sequence in enumerate(given)]
            for row, part in enumerate(parts):
                if part.ndim != ndim:
                    raise InputError(f"{name}[{row}] is not one sequence: it has shape {part.shape}")
            lengths = np.array([len(part) for part in parts])
            return Sequences(np.concatenate(parts), lengths, "ragged" if np.ptp(lengths) else "batch")
        array = convert(given, name)
        if array.ndim == ndim:
            return Sequences(array, np.array([len(array)]), "one")
        if array.ndim != ndim + 1:
            raise InputError(f"{name} is neither a sequence nor a batch of them: it has shape {array.shape}")
        count, length, *rest = array.shape
        return Sequences(array.reshape(count * length, *rest), np.full(count, length), "batch")

    def levelled(self) -> "Sequences":
        """Move the whole part of each position's least cost to `shared`, so the rest keeps its digits."""
        floor = np.trunc(finite_or_zero(self.data.min(axis=1)))
        owners = np.repeat(np.arange(len(self.lengths)), self.lengths)
        shared = np.bincount(owners, floor, len(self.lengths))
        return replace(self, data=self.data - floor[:, None], shared=shared)

    def per_position(self, values: np.ndarray) -> Any:
        """`values` (positions, ...), in the form that the sequences came in."""
        if self.form == "ragged":
            return np.split(values, np.cumsum(self.lengths)[:-1])
        if self.form == "batch":
            return values.reshape(len(self.lengths), self.lengths.max(initial=0), *values.shape[1:])
        return values

    def per_sequence(self, values: np.ndarray) -> Any:
        """A float for one sequence, or else the array."""
        return float(values[0]) if self.form == "one" else values


def _is_ragged(given: Any, ndim: int) -> bool:
    """Whether `given` is a list of sequences, of whatever lengths."""
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.dtype == object)
    return is_list and _depth(given) > ndim


def _depth(given: Any) -> int:
    if isinstance(given, list | tuple) or (getattr(given, "dtype", None) == np.dtype(object) and given.ndim):
        return 1 + (_depth(next(iter(given))) if len(given) else 0)
    return 1 if isinstance(given, str | range) else np.ndim(given)
