"""Baum-Welch: each iteration replaces every probability by its share of the expected counts."""

import math
from dataclasses import replace

import numpy as np

from gpusamp.errors import InputError
from gpusamp.progress import Progress, log
from gpusamp.tropical.alphabet import Alphabet
from gpusamp.tropical.costs import costs_of
from gpusamp.tropical.hmm.chain import Chain
from gpusamp.tropical.hmm.loops import Counts, expected_counts
from gpusamp.tropical.hmm.observations import Sequences
from gpusamp.tropical.minima import finite_or_zero, shares


def baum_welch(
    chain: Chain,
    alphabet: Alphabet,
    sequences: Sequences,
    iterations: int,
    tolerance: float,
    progress: Progress,
) -> Chain:
    """The fitted chain. Like the given one, it has a row of emissions for each symbol."""
    if not len(sequences.data):
        raise InputError("obs has no symbols to fit the model to")
    before = math.inf
    for iteration in range(iterations):
        progress(iteration, iterations)
        counts, costs = expected_counts(chain.emitting(alphabet.extend(chain.emission.T).T), sequences)
        if (impossible := costs == math.inf).any():
            name = "obs" if sequences.form == "one" else f"obs[{impossible.argmax()}]"
            raise InputError(f"{name} is impossible under the model, and fitting keeps every zero")
        log.info(f"log-likelihood {-costs.sum():.6f} before iteration {iteration + 1:,}")
        if abs(before - costs.sum()) < tolerance:
            break
        emitted = _by_symbol(counts.emission, chain.emission, alphabet)
        chain, before = _reestimated(chain, counts._replace(emission=emitted)), costs.sum()
    progress(iterations, iterations)
    return chain


def _by_symbol(counts: np.ndarray, emission: np.ndarray, alphabet: Alphabet) -> np.ndarray:
    """Counts (codes, k) as counts (m, k). An IUPAC letter is shared out as its symbols' probabilities are."""
    emitted = counts[: len(emission)].copy()
    for code, members in enumerate(alphabet.sets, len(emission)):
        if counts[code].any():
            emitted[members] += counts[code] * shares(emission[members])
    return emitted


def _reestimated(chain: Chain, counts: Counts) -> Chain:
    """A state with no counts keeps its probabilities, scaled to sum to 1."""
    k, sources = chain.edges.states, chain.edges.sources
    moves = counts.moves
    if (unused := np.bincount(sources, moves, k)[sources] == 0).any():
        least = np.full(k, math.inf)
        np.minimum.at(least, sources, chain.moves)
        moves = np.where(unused, np.exp(finite_or_zero(least)[sources] - chain.moves), moves)
    emitted = np.where(counts.emission.any(axis=0), counts.emission, shares(chain.emission))
    return replace(
        chain,
        initial=_costs(counts.initial, counts.initial.sum()),
        moves=_costs(moves, np.bincount(sources, moves, k)[sources]),
        emission=_costs(emitted, emitted.sum(axis=0)),
    )


def _costs(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return costs_of(counts / np.where(totals > 0, totals, 1))
