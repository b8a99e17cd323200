"""Likelihoods, posteriors, banded models and Baum-Welch, against hmmlearn's faster implementation.

Run `python -m benchmarks.hmm [genome.fa]`. Without a FASTA file, Baum-Welch fits a simulated genome.
"""

import copy
import logging
import sys
from collections.abc import Callable, Iterator

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from scipy.sparse import csr_array

from benchmarks.timing import print_table, seconds
from gpusamp import tropical as tp
from gpusamp.io.fasta import read_fasta

DENSE = {2: 400_000, 4: 200_000, 8: 100_000, 13: 64_000, 16: 32_000, 64: 3200, 512: 160}  # states: positions
BATCH = 16
BAND_STATES, BAND_LENGTH = 1001, 200
GENOME = (
    [[0.9998, 0.0002], [0.0002, 0.9998]],
    [[0.27, 0.21, 0.20, 0.32], [0.25, 0.25, 0.30, 0.20]],
    [0.5, 0.5],
)
GENOME_LENGTH = 48_502  # that of phage lambda
HEADER = ["work", "gpusamp", "hmmlearn", "ratio", "target"]


def peers(transition: np.ndarray, emission: np.ndarray, initial: np.ndarray) -> Iterator[CategoricalHMM]:
    for implementation in ("scaling", "log"):
        peer = CategoricalHMM(
            len(initial), n_features=4, implementation=implementation, init_params="", n_iter=1
        )
        peer.transmat_, peer.emissionprob_, peer.startprob_ = map(np.array, (transition, emission, initial))
        yield peer


def row(name: str, ours: Callable, theirs: Callable, tables: tuple, target: int) -> list[str]:
    """`theirs(peer)` must agree with `ours()`. The slower of the peers is run only once."""
    answer, trials = ours(), []
    for peer in peers(*tables):
        check = lambda peer=peer: np.testing.assert_allclose(answer, theirs(peer), rtol=1e-7, atol=1e-7)  # noqa: E731
        trials.append((seconds(check, repeats=1, warm=False), peer))
    faster = min(trials, key=lambda trial: trial[0])[1]
    own, other = seconds(ours, repeats=9), seconds(lambda: theirs(faster), warm=False)
    return [name, f"{1e3 * own:.2f} ms", f"{1e3 * other:.1f} ms", f"{other / own:.1f}x", f"{target}x"]


def question_rows(name: str, hmm: tp.HMM, tables: tuple, obs: np.ndarray, target: int) -> Iterator[list[str]]:
    data = obs.reshape(-1, 1), [obs.shape[-1]] * (obs.size // obs.shape[-1])
    questions = {
        "likelihood": (lambda: np.sum(hmm.log_likelihood(obs)), lambda peer: peer.score(*data)),
        "posterior": (
            lambda: hmm.posterior(obs).reshape(obs.size, -1),
            lambda peer: peer.predict_proba(*data),
        ),
    }
    if len(hmm.states) == BAND_STATES:  # benchmarks.tropical has Viterbi on dense models
        questions["Viterbi"] = lambda: -hmm.viterbi(obs).cost, lambda peer: peer.decode(*data)[0]
    for question, (ours, theirs) in questions.items():
        yield row(f"{question}, {name}", ours, theirs, tables, target)


def dense_rows() -> Iterator[list[str]]:
    for k, positions in DENSE.items():
        rng = np.random.default_rng(k)
        tables = rng.dirichlet(np.ones(k), k), rng.dirichlet(np.ones(4), k), np.full(k, 1 / k)
        obs = rng.integers(0, 4, (BATCH, positions // BATCH))
        yield from question_rows(f"{k} states, 1 x {obs.size:,}", tp.HMM(*tables), tables, obs.ravel(), 2)
        yield from question_rows(f"{k} states, {BATCH} x {obs.shape[1]:,}", tp.HMM(*tables), tables, obs, 2)


def band_rows() -> Iterator[list[str]]:
    """From a single start, the far states fall out of the range of scaled probabilities."""
    k, rng = BAND_STATES, np.random.default_rng(0)
    band = rng.random((k, k)) ** 2 * (abs(np.subtract.outer(range(k), range(k))) <= 2)
    transition, emission = band / band.sum(axis=1, keepdims=True), rng.dirichlet(np.ones(4), k)
    for start, initial in {"any start": np.full(k, 1 / k), "one start": np.eye(k)[k // 2]}.items():
        hmm = tp.HMM(csr_array(transition), emission, initial)
        obs = hmm.simulate(BAND_LENGTH, seed=1).obs
        yield from question_rows(
            f"{k:,} states in a band of 5, {start}", hmm, (transition, emission, initial), obs, 30
        )


def fit_row(fasta: str | None) -> list[str]:
    hmm = tp.HMM(*GENOME, symbols="ACGT")
    obs = hmm.encode(next(read_fasta(fasta))[1]) if fasta else hmm.simulate(GENOME_LENGTH, seed=1).obs
    obs = obs[(obs >= 0) & (obs < 4)]  # hmmlearn has no ambiguous letters
    return row(
        f"one Baum-Welch iteration, 2 states, {len(obs):,} {'real' if fasta else 'simulated'} bases",
        lambda: np.exp(-hmm.fit(obs, iterations=1).emission_costs),
        lambda peer: copy.copy(peer).fit(obs[:, None]).emissionprob_,
        GENOME,
        2,
    )


def main() -> None:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    print_table(HEADER, [fit_row(sys.argv[1] if len(sys.argv) > 1 else None)])
    print_table(HEADER, dense_rows())
    print_table(HEADER, band_rows())


if __name__ == "__main__":
    main()
