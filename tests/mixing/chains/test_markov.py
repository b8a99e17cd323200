import re
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import chisquare

import gpusamp as gs
from gpusamp.mixing import MarkovChain
from gpusamp.mixing.chains import spectra

TALK = [[0, 1 / 3, 2 / 3], [1 / 2, 1 / 4, 1 / 4], [0, 2 / 3, 1 / 3]]


def random_matrix(size, seed, density=0.3):
    rng = np.random.default_rng(seed)
    weights = rng.random((size, size)) * (rng.random((size, size)) < density)
    weights += 0.1 * (np.eye(size) + np.roll(np.eye(size), 1, axis=1))
    return weights / weights.sum(axis=1, keepdims=True)


def birth_and_death(size, up, down):
    moves = sparse.diags_array([up, down], offsets=[1, -1], shape=(size, size))
    return moves + sparse.diags_array(1 - moves.sum(axis=1))


def worst_distance(matrix, t):
    law = np.linalg.matrix_power(matrix, 2**14)[0]
    return abs(np.linalg.matrix_power(matrix, t) - law).sum(axis=1).max() / 2


@pytest.mark.parametrize("seed", range(4))
def test_everything_matches_dense_linear_algebra(seed):
    matrix = random_matrix(12, seed)
    chain = MarkovChain(sparse.coo_matrix(matrix) if seed % 2 else matrix)
    assert (chain.ergodic, chain.reversible) == (True, False)
    assert chain.stationary() == pytest.approx(np.linalg.matrix_power(matrix, 2**14)[0])
    assert chain.law(5, start=3) == pytest.approx(np.linalg.matrix_power(matrix, 5)[3])
    distances = [worst_distance(matrix, t) for t in range(150)]
    assert chain.distance([7, 0, 2, 7]) == pytest.approx([distances[t] for t in (7, 0, 2, 7)])
    for eps in (1, 0.25, 1e-3):
        assert chain.mixing_time(eps) == next(t for t, distance in enumerate(distances) if distance <= eps)
    assert chain.spectral_gap() == pytest.approx(1 - np.sort(abs(np.linalg.eigvals(matrix)))[-2])
    assert chain.distance(3, start=chain.stationary()) < 1e-14


def test_fractions_are_accepted_and_a_tie_counts_as_mixed():
    chain = MarkovChain([[Fraction(9, 10), Fraction(1, 10)], [Fraction(1, 10), Fraction(9, 10)]])
    assert [chain.mixing_time(float(Fraction(4, 5) ** t / 2)) for t in range(12)] == list(range(12))


def test_a_very_slow_chain():
    chain = MarkovChain([[1 - 1e-12, 1e-12], [3e-12, 1 - 3e-12]])
    assert chain.stationary() == pytest.approx([0.75, 0.25], rel=1e-12)
    assert chain.mixing_time() == pytest.approx(np.log(3) / 4e-12, rel=1e-6)


def test_a_bottleneck_without_detailed_balance():
    matrix = np.kron(np.eye(2), [[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]])
    matrix[0, 3], matrix[3, 0] = 1e-18, 3e-18
    assert MarkovChain(matrix).stationary() == pytest.approx(np.repeat([1 / 4, 1 / 12], 3), rel=1e-12)


def test_a_periodic_chain_has_a_law_but_does_not_mix():
    chain = MarkovChain(np.roll(np.eye(3), 1, axis=1))
    assert (chain.irreducible, chain.period, chain.ergodic, chain.spectral_gap()) == (True, 3, False, 0)
    assert chain.distance(100) == pytest.approx(2 / 3)
    for ask in (chain.mixing_time, chain.sample):
        with pytest.raises(gs.InputError, match="period 3"):
            ask()
    assert chain.lazy().ergodic


def test_the_gap_sees_a_negative_eigenvalue():
    chain = MarkovChain([[0.05, 0.95], [0.95, 0.05]])
    assert (chain.spectral_gap(), chain.spectral_gap(absolute=False)) == pytest.approx((0.1, 1.9))


def test_a_gap_that_rounding_decides_is_refused():
    climb = np.eye(60, k=1)
    climb[-1, -1] = 1
    streak = MarkovChain((climb + np.eye(1, 60)) / 2)  # its other eigenvalues are 0, and LAPACK finds 0.26
    with pytest.raises(gs.InputError, match="rounding decides"):
        streak.spectral_gap()
    assert MarkovChain(climb).lazy().spectral_gap() == 0.5  # as defective, but triangular


def test_reducible_chains():
    absorbed = MarkovChain([[0.5, 0.5], [0, 1]])
    assert (absorbed.ergodic, absorbed.stationary().tolist(), absorbed.mixing_time()) == (False, [0, 1], 2)
    assert set(absorbed.sample(20, seed=1)) == {1}
    split = MarkovChain(np.eye(3))
    assert (split.ergodic, split.spectral_gap()) == (False, 0)
    with pytest.raises(gs.InputError, match="no unique stationary law"):
        split.stationary()
    single = MarkovChain([[1]])
    assert (single.ergodic, single.mixing_time(), single.spectral_gap(), single.sample()[0]) == (
        True,
        0,
        1,
        0,
    )


def test_a_long_path_matches_its_formulas():
    size, up, down = 20_000, 0.2, 0.3
    chain = MarkovChain(birth_and_death(size, up, down))
    assert chain.stationary()[:900] == pytest.approx((up / down) ** np.arange(900) / 3, rel=1e-9, abs=0)
    assert chain.spectral_gap() == pytest.approx(up + down - 2 * (up * down) ** 0.5 * np.cos(np.pi / size))
    assert chain.distance(0, start=0) == pytest.approx(2 / 3)
    with pytest.raises(gs.InputError, match="name a start"):
        chain.mixing_time()


@pytest.mark.parametrize("operations", [0, 10**10], ids=["arpack", "banded"])
@pytest.mark.parametrize("reversible", [False, True])
def test_the_sparse_solvers_agree_with_the_dense_ones(monkeypatch, operations, reversible):
    weights = random_matrix(80, 1, density=0.05)
    weights = weights + weights.T if reversible else weights
    matrix = weights / weights.sum(axis=1, keepdims=True)

    def answers():
        chain = MarkovChain(matrix)
        return [chain.spectral_gap(), chain.spectral_gap(absolute=False), *chain.stationary()]

    dense = answers()
    monkeypatch.setattr(spectra, "DENSE", 0)
    monkeypatch.setattr(spectra, "MAX_DIRECT_OPERATIONS", operations)
    assert answers() == pytest.approx(dense, rel=1e-9)


@pytest.mark.parametrize(
    "matrix",
    [
        TALK,
        [[0.5, 0.5], [1, 0]],  # stopping where forward paths meet always gives state 0
        [[0.5, 0.5, 0, 0], [0, 0.5, 0.5, 0], [0, 0, 0.5, 0.5], [0.5, 0, 0, 0.5]],
        random_matrix(15, 1),
    ],
)
def test_samples_are_stationary(matrix):
    law = np.linalg.matrix_power(matrix, 2**12)[0]
    draws = MarkovChain(matrix).sample(15_000, seed=1)
    assert chisquare(np.bincount(draws), law / law.sum() * len(draws)).pvalue > 1e-4


def test_a_sample_depends_only_on_the_seed_and_its_number():
    chain = MarkovChain(birth_and_death(9, 0.3, 0.3))
    draws = chain.sample(60, seed=3).tolist()
    assert [chain.sample(seed=3, start=i)[0] for i in range(60)] == draws
    with pytest.raises(gs.NotCoalesced, match="seed 3 "):
        chain.sample(60, seed=3, max_steps=20)


def test_a_drawn_seed_is_announced_before_the_work(caplog):
    chain, said = MarkovChain(birth_and_death(9, 0.3, 0.3)), []
    draws = chain.sample(60, progress=lambda *_: said.append(caplog.text))
    seed = int(re.search(r"seed\W(\d+)", said[0])[1])
    assert chain.sample(60, seed=seed).tolist() == draws.tolist()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: MarkovChain([[1, 0]]), "square"),
        (lambda: MarkovChain([[1], [0, 1]]), "rectangular"),
        (lambda: MarkovChain(sparse.csr_array([[1 + 1j]])), "probabilities"),
        (lambda: MarkovChain([[1.5, -0.5], [0, 1]]), r"entry \(0, 1\)"),
        (lambda: MarkovChain([[np.nan]]), "not a probability"),
        (lambda: MarkovChain(np.transpose(TALK)), "row 0 .* transpose"),
        (lambda: MarkovChain(TALK, states="ab"), "2 states"),
        (lambda: MarkovChain(TALK).distance(-1), "t must be"),
        (lambda: MarkovChain(TALK).distance(1, start=[1, 1, 1]), "sum 1"),
        (lambda: MarkovChain(TALK).mixing_time(0), "eps"),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(gs.InputError, match=message):
        ask()
