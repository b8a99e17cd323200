"""What a hidden Markov model is asked about: one sequence, a batch or a ragged list, laid end to end."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from gpusamp.errors import InputError
from gpusamp.tropical.alphabet import Alphabet
from gpusamp.tropical.costs import as_costs
from gpusamp.tropical.hmm.chain import row_least

FEWER = "give it fewer or shorter sequences at a time"
"""The remedy for a question that does not fit in memory."""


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
        floor = np.trunc(row_least(self.data))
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

    def per_sample(self, values: np.ndarray) -> Any:
        """`values` (count, positions) as (count, n) for each sequence, in the form that they came in."""
        parts = self.per_position(values.T)
        return [part.T for part in parts] if self.form == "ragged" else parts.swapaxes(-1, -2)

    def per_sequence(self, values: np.ndarray) -> Any:
        """A float for one sequence, or else the array."""
        return float(values[0]) if self.form == "one" else values


def gather_codes(obs: Any, alphabet: Alphabet) -> Sequences:
    """`obs` as codes of symbols, in the narrowest type, so that a long sequence takes a byte for each."""
    if isinstance(obs, list | tuple) and obs and _are_names(obs, alphabet):
        return Sequences(alphabet.encode(obs), np.array([len(obs)]), "one")
    codes = Sequences.gather("obs", obs, alphabet.encode, ndim=1)
    if len(codes.lengths) > 1 and (codes.lengths == 1).all() and not _holds_arrays_or_strings(obs):
        raise InputError(
            f"obs has shape ({len(codes.lengths)}, 1), which is ambiguous: for one sequence, as in "
            "hmmlearn, pass X[:, 0]; for a batch of sequences of one symbol each, pass list(X), "
            "where X = np.asarray(obs)"
        )
    return codes


def gather_costs(emission_costs: Any, states: int) -> Sequences:
    """The costs (positions, states) of each state at each position."""

    def convert(values: Any, name: str) -> np.ndarray:
        costs = as_costs(name, values)
        if costs.shape[-1:] != (states,):
            raise InputError(f"{name} must have shape (..., n, {states}), not {costs.shape}")
        return costs

    return Sequences.gather("emission_costs", emission_costs, convert, ndim=2).levelled()


def _are_names(items: list | tuple, alphabet: Alphabet) -> bool:
    """Whether each item can be one symbol; any other string is a sequence."""
    words = any(len(symbol) != 1 for symbol in alphabet.symbols)
    return all(item is None or (isinstance(item, str) and (len(item) == 1 or words)) for item in items)


def _holds_arrays_or_strings(obs: Any) -> bool:
    """Whether each item of `obs` is plainly a sequence of its own, and not a row of one table."""
    is_list = isinstance(obs, list | tuple) or getattr(obs, "ndim", None) == 1
    return is_list and all(isinstance(item, np.ndarray | str) for item in obs)


def _is_ragged(given: Any, ndim: int) -> bool:
    """Whether `given` is a list of sequences, of whatever lengths."""
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.dtype == object)
    return is_list and _depth(given) > ndim


def _depth(given: Any) -> int:
    if isinstance(given, list | tuple) or (getattr(given, "dtype", None) == np.dtype(object) and given.ndim):
        return 1 + (_depth(next(iter(given))) if len(given) else 0)
    return 1 if isinstance(given, str | range) else np.ndim(given)
