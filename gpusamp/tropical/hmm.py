"""Hidden Markov models."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpusamp.devices import check_memory, worth_compiling
from gpusamp.errors import InputError, check_integer
from gpusamp.seeds import choose_seed
from gpusamp.tropical.alphabet import Alphabet, as_symbols
from gpusamp.tropical.backend import choose_backend
from gpusamp.tropical.costs import (
    NO_STATE,
    as_costs,
    as_names,
    as_numbers,
    as_probabilities,
    as_square,
    check_shape,
    costs_of,
)
from gpusamp.tropical.minima import FAN_IN, finite_or_zero, shares
from gpusamp.tropical.observations import Sequences
from gpusamp.tropical.rounding import factored, on_grid
from gpusamp.tropical.schedule import Results, sweep
from gpusamp.tropical.semiring import LOG, MIN_PLUS, Semiring
from gpusamp.tropical.sweeps import MOST_STEPS, Chain

_KERNEL_SHARE = 1 / 8  # one compilation serves every length, so a single job need not repay all of it
_CALLS_PER_STEP = 16  # into NumPy, in a sweep
_LOOP_SPEEDUP = 8  # of the sequential loop over NumPy, roughly
_MOST_LOOP_STATES = 256  # that loop keeps a state in a byte
_FEW_LANES = 8  # so few sequences do not fill the vector unit


class Decoding(NamedTuple):
    """The best hidden `path`, as int64, and its `cost`: -log of its joint probability with `obs`."""

    path: Any
    cost: Any


class Simulation(NamedTuple):
    """A hidden `path` and the observation `obs` that it emitted."""

    path: np.ndarray
    obs: np.ndarray


@dataclass(frozen=True, eq=False, init=False, repr=False)
class HMM:
    """A model with k hidden states and m symbols, from probabilities.

    The rows of `transition` (k, k) and `emission` (k, m) sum to 1, and `initial` (k,) is uniform by default.
    `states` and `symbols` are optional names. A model that only gets `emission_costs` needs no `emission`.

    Each question takes `obs`: one sequence (n,), a batch (batch, n), or a list of sequences of different
    lengths, for which paths and posteriors are lists too. A sequence is a string, or numbers with -1 for
    missing. `emission_costs` has one more axis, of length k, and is used instead of `obs` or added to it.
    A column (n, 1), which hmmlearn reads as one sequence, is refused as ambiguous.

    >>> hmm = HMM([[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]], symbols="HT")
    >>> hmm.viterbi("HHHTHHTTTTT").path.tolist()
    [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    """

    transition_costs: np.ndarray
    emission_costs: np.ndarray
    initial_costs: np.ndarray
    states: tuple[str, ...]
    symbols: tuple[str, ...]

    def __init__(
        self,
        transition: ArrayLike,
        emission: ArrayLike | None = None,
        initial: ArrayLike | None = None,
        states: Iterable[object] | None = None,
        symbols: Iterable[object] | None = None,
    ) -> None:
        transition, emission, initial = _shaped(("transition", "emission"), transition, emission, initial)
        k = len(transition)
        self._fill(
            costs_of(as_probabilities("transition", transition)),
            np.empty((k, 0)) if emission is None else costs_of(as_probabilities("emission", emission)),
            np.full(k, math.log(k)) if initial is None else costs_of(as_probabilities("initial", initial)),
            states,
            symbols,
        )

    @classmethod
    def from_costs(
        cls,
        U: ArrayLike,
        V: ArrayLike | None = None,
        initial: ArrayLike | None = None,
        states: Iterable[object] | None = None,
        symbols: Iterable[object] | None = None,
    ) -> "HMM":
        """A model from -log weights, which need not be normalised. Starting costs nothing by default.

        >>> HMM.from_costs([[6, 5], [8, 1]], [[0, 8], [8, 8]]).viterbi([0, 1, 1])
        Decoding(path=array([0, 1, 1]), cost=22.0)
        """
        U, V, initial = _shaped(("U", "V"), U, V, initial)
        model = object.__new__(cls)
        model._fill(
            as_costs("U", U),
            np.empty((len(U), 0)) if V is None else as_costs("V", V),
            np.zeros(len(U)) if initial is None else as_costs("initial", initial),
            states,
            symbols,
        )
        return model

    @classmethod
    def from_hmmlearn(cls, model: Any) -> "HMM":
        """A copy of a fitted `CategoricalHMM`; or of the hidden chain alone, for hmmlearn's other models.

        >>> from hmmlearn.hmm import CategoricalHMM
        >>> HMM.from_hmmlearn(CategoricalHMM(2, random_state=0).fit([[0], [1], [2], [1]] * 5))
        <HMM with 2 states and 3 symbols>
        """
        if not (hasattr(model, "transmat_") and hasattr(model, "startprob_")):
            raise InputError(f"{type(model).__name__} has no transmat_ and startprob_; fit it first")
        emits_counts = hasattr(model, "n_trials")
        emission = None if emits_counts else getattr(model, "emissionprob_", None)
        return cls(model.transmat_, emission, model.startprob_)

    def _fill(self, U: np.ndarray, V: np.ndarray, initial: np.ndarray, states: Any, symbols: Any) -> None:
        for table in (U, V, initial):
            table.setflags(write=False)
        vars(self).update(
            transition_costs=U,
            emission_costs=V,
            initial_costs=initial,
            states=as_names("states", states, V.shape[0]),
            symbols=as_symbols(symbols, V.shape[1]),
        )

    def __repr__(self) -> str:
        return f"<HMM with {len(self.states)} states and {len(self.symbols)} symbols>"

    @functools.cached_property
    def alphabet(self) -> Alphabet:
        """The symbols, with their IUPAC letters."""
        return Alphabet(self.symbols)

    @functools.cached_property
    def emission_table(self) -> np.ndarray:
        """The emission costs (k, codes) of whatever `encode` returns."""
        return self.alphabet.extend(self.emission_costs)

    def encode(self, obs: Any, name: str = "obs") -> np.ndarray:
        """The columns of `emission_table` that `obs` selects, as int64. Errors call it `name`."""
        return self._codes(obs, name).astype(np.int64)

    def _codes(self, obs: Any, name: str = "obs") -> np.ndarray:
        """`encode`, in the narrowest type, so that a long sequence takes a byte for each symbol."""
        if not self.symbols:
            raise InputError("this model has no emission table; give emission_costs instead of obs")
        return self.alphabet.encode(obs, name)

    def viterbi(self, obs: Any = None, *, emission_costs: Any = None, backend: str = "auto") -> Decoding:
        """The best path, shaped like `obs`, and its cost: a float, or (batch,).

        Of tied paths, the one with the lowest last state wins, then the lowest state before that, and so on.
        An impossible observation has cost inf, and its path is -1 throughout.

        >>> HMM(np.eye(2), np.eye(2)).viterbi([[1, 1, 1], [0, 1]]).path
        [array([1, 1, 1]), array([-1, -1])]
        """
        sequences = self._gather(obs, emission_costs)
        check_memory("the paths", 8 * len(sequences.data), "give it fewer or shorter sequences at a time")
        cost, path = np.zeros(len(sequences.lengths)), np.empty(len(sequences.data), np.int64)
        if self._suits_loop(sequences, backend):
            from gpusamp.tropical.sequential import decode

            decode(*self._tables(MIN_PLUS, sequences), sequences.lengths, Results(cost, path))
        else:
            sweep(self._chain(MIN_PLUS, sequences, backend), sequences.lengths, Results(cost, path))
        if (impossible := cost == math.inf).any():
            path[np.repeat(impossible, sequences.lengths)] = NO_STATE
        return Decoding(sequences.per_position(path), sequences.per_sequence(cost + sequences.shared))

    def log_likelihood(self, obs: Any = None, *, emission_costs: Any = None, backend: str = "auto") -> Any:
        """The log probability of each sequence: a float, or (batch,). It is -inf for an impossible one.

        >>> round(math.exp(HMM([[0.5, 0.5], [0, 1]], np.eye(2), [1, 0]).log_likelihood([0, 0, 1])), 9)
        0.25
        """
        sequences = self._gather(obs, emission_costs)
        cost = np.zeros(len(sequences.lengths))
        sweep(self._chain(LOG, sequences, backend), sequences.lengths, Results(cost))
        return sequences.per_sequence(0.0 - cost - sequences.shared)

    def posterior(self, obs: Any = None, *, emission_costs: Any = None, backend: str = "auto") -> Any:
        """The probability of each state at each position: (n, k) a sequence, all 0 if it is impossible.

        >>> HMM([[0.5, 0.5], [0, 1]], np.eye(2), [1, 0]).posterior([0, -1, 1]).round(3).tolist()
        [[1.0, 0.0], [0.333, 0.667], [0.0, 1.0]]
        """
        sequences = self._gather(obs, emission_costs)
        data, lengths, k = sequences.data, sequences.lengths, len(self.states)
        check_memory("the posterior", 24 * k * len(data), "give it fewer or shorter sequences at a time")
        forward, backward = np.empty((k, len(data))), np.empty((k, len(data)))
        unused = np.zeros(len(lengths))
        sweep(self._chain(LOG, sequences, backend), lengths, Results(unused, messages=forward))
        mirrored = self._chain(LOG, sequences, backend, backwards=True)
        sweep(mirrored, lengths[::-1], Results(unused, messages=backward))
        posterior = np.empty((len(data), k))
        step = max(2**16 // k, 1)
        for part in (slice(start, start + step) for start in range(0, len(data), step)):
            emitted = data[part].T if data.ndim == 2 else self.emission_table[:, data[part]]
            later = backward[:, ::-1][:, part] - finite_or_zero(emitted)  # both messages include the emission
            posterior[part] = shares(forward[:, part] + later).T
        return sequences.per_position(posterior)

    def simulate(self, length: int, count: int | None = None, *, seed: int | None = None) -> Simulation:
        """A random path and its observation, each (length,), or (count, length) if `count` is given.

        Without a `seed`, one is drawn and announced on the logger `gpusamp`.

        >>> HMM([[0, 1], [1, 0]], [[0, 0, 1], [1, 0, 0]], [1, 0]).simulate(4, seed=1).obs.tolist()
        [2, 0, 2, 0]
        """
        from gpusamp.tropical.simulation import simulate

        if not self.symbols:
            raise InputError("this model has no emission table to simulate from")
        shape = (1 if count is None else check_integer("count", count), check_integer("length", length))
        check_memory("the simulation", 16 * math.prod(shape), "ask for fewer or shorter sequences")
        path, obs = simulate(
            as_probabilities("exp(-initial)", shares(self.initial_costs)),
            as_probabilities("exp(-U)", np.exp(np.minimum(-self.transition_costs, 700))),
            as_probabilities("exp(-V)", np.exp(np.minimum(-self.emission_costs, 700))),
            shape,
            np.random.default_rng(choose_seed(seed, announce=True)),
        )
        return Simulation(path[0], obs[0]) if count is None else Simulation(path, obs)

    def _gather(self, obs: Any, emission_costs: Any) -> Sequences:
        """The input as codes of symbols; or as costs at each position, if `emission_costs` is given."""
        if obs is None and emission_costs is None:
            raise InputError("give obs, or emission_costs")
        if emission_costs is None:
            return self._gather_codes(obs)
        costs = Sequences.gather("emission_costs", emission_costs, self._as_emission_costs, ndim=2).levelled()
        if obs is None:
            return costs
        codes = self._gather_codes(obs)
        if not np.array_equal(codes.lengths, costs.lengths):
            raise InputError(f"obs has lengths {codes.lengths}, but emission_costs has {costs.lengths}")
        return Sequences(
            costs.data + self.emission_table.T[codes.data], codes.lengths, codes.form, costs.shared
        )

    def _gather_codes(self, obs: Any) -> Sequences:
        if isinstance(obs, list | tuple) and obs and all(self._is_name(item) for item in obs):
            obs = self._codes(obs)
            return Sequences(obs, np.array([len(obs)]), "one")
        codes = Sequences.gather("obs", obs, self._codes, ndim=1)
        if len(codes.lengths) > 1 and (codes.lengths == 1).all() and not _holds_arrays_or_strings(obs):
            raise InputError(
                f"obs has shape ({len(codes.lengths)}, 1), which is ambiguous: for one sequence, as in "
                "hmmlearn, pass X[:, 0]; for a batch of sequences of one symbol each, pass list(X), "
                "where X = np.asarray(obs)"
            )
        return codes

    def _is_name(self, item: Any) -> bool:
        """Whether a list entry can be one symbol; any other string is a sequence."""
        return item is None or (isinstance(item, str) and (len(item) == 1 or self._has_words))

    @functools.cached_property
    def _has_words(self) -> bool:
        return any(len(symbol) != 1 for symbol in self.symbols)

    def _as_emission_costs(self, values: Any, name: str) -> np.ndarray:
        costs = as_costs(name, values)
        if costs.shape[-1:] != (len(self.states),):
            raise InputError(f"{name} must have shape (..., n, {len(self.states)}), not {costs.shape}")
        return costs

    def _suits_loop(self, sequences: Sequences, backend: str) -> bool:
        """Whether the sequential loop is quickest: for a brief job, or a few small sequences on a CPU."""
        k, positions = len(self.states), len(sequences.data)
        if backend != "auto" or k > _MOST_LOOP_STATES:
            return False
        work = positions * k * k
        if not worth_compiling(work, kernels=_KERNEL_SHARE):
            return True
        too_few_to_vectorise = k <= FAN_IN and positions <= _FEW_LANES * sequences.lengths.max(initial=0)
        return too_few_to_vectorise and choose_backend(backend, work / _LOOP_SPEEDUP).on_host

    def _tables(
        self, semiring: Semiring, sequences: Sequences
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray]:
        """The initial, transition and emission costs, and the data. If that holds costs, emission is None."""
        data = sequences.data
        initial, transition, table = self.initial_costs, self.transition_costs, self.emission_table
        if semiring is MIN_PLUS:
            initial, transition, table = self._factored_tables
            if data.ndim == 2:
                initial, transition, data = on_grid(initial, transition, data)
            else:
                initial, transition, table = on_grid(initial, transition, table)
        return initial, transition, None if data.ndim == 2 else table, data

    @functools.cached_property
    def _factored_tables(self) -> list[np.ndarray]:
        return factored(self.initial_costs, self.transition_costs, self.emission_table)

    def _chain(self, semiring: Semiring, sequences: Sequences, name: str, backwards: bool = False) -> Chain:
        """The model on its data. The backward recurrence is the forward one, with time and U reversed."""
        initial, transition, table, data = self._tables(semiring, sequences)
        k = len(initial)
        backend = choose_backend(
            name, len(data) * k * k, calls=_CALLS_PER_STEP * len(data), kernels=_KERNEL_SHARE
        )
        if table is not None:
            data = data.view(f"u{data.itemsize}")
        if backwards:
            initial, transition, data = np.zeros(k), transition.T, data[::-1]
        padded = np.concatenate([data, np.zeros((MOST_STEPS, *data.shape[1:]), data.dtype)])
        return Chain(backend, semiring, initial, backend.place(transition), table, padded)


def _holds_arrays_or_strings(obs: Any) -> bool:
    """Whether each item of `obs` is plainly a sequence of its own, and not a row of one table."""
    is_list = isinstance(obs, list | tuple) or getattr(obs, "ndim", None) == 1
    return is_list and all(isinstance(item, np.ndarray | str) for item in obs)


def _shaped(names: tuple[str, str], transition: Any, emission: Any, initial: Any) -> tuple[Any, Any, Any]:
    """The three tables as arrays whose shapes agree."""
    transition = as_square(names[0], transition)
    if emission is not None:
        emission = as_numbers(names[1], emission)
        check_shape(names[1], emission, len(transition), "symbols")
    if initial is not None:
        initial = as_numbers("initial", initial)
        check_shape("initial", initial, len(transition))
    return transition, emission, initial
