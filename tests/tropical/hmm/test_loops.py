"""The compiled sums: underflow, sparse transitions, threads and posterior paths."""

import math
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from gpusamp import InputError
from gpusamp.tropical import HMM
from gpusamp.tropical.hmm import logarithms, loops
from tests.tropical.hmm.oracles import NOISY, banded_tables, marginals, path_weights, peer, random_tables


def harsh(rng, *shape):
    """Weights that span the whole range of floats, with some zeros."""
    exponents = rng.choice([0, 0, 0, 0, 0, 1, 1, 5, 60, 110, 160, 300], shape)
    weights = 10.0**-exponents * (rng.random(shape) > 0.2)
    weights[..., 0] += weights.max(axis=-1) < 1e-3
    return weights / weights.sum(axis=-1, keepdims=True)


@pytest.fixture
def redone(monkeypatch):
    """The lengths of the sequences that were summed in logarithms."""
    lengths, forward = [], logarithms.forward
    monkeypatch.setattr(logarithms, "forward", lambda *a: lengths.append(a[4] - a[3]) or forward(*a))
    return lengths


def test_extreme_models_match_exact_arithmetic(redone):
    rng, trials = np.random.default_rng(0), 150
    for _ in range(trials):
        tables = harsh(rng, 3, 3), harsh(rng, 3, 2), harsh(rng, 3), harsh(rng, 3)
        hmm, obs = HMM(*tables), rng.integers(0, 2, 4)
        weights = path_weights(*tables, obs)
        total = sum(weights.values())
        expected = math.log(total.numerator) - math.log(total.denominator) if total else -math.inf
        assert hmm.log_likelihood(obs) == pytest.approx(expected, rel=1e-12, abs=1e-12)
        assert_allclose(hmm.posterior(obs), marginals(weights, 3), rtol=1e-10, atol=1e-150)
    assert 0.2 < len(redone) / (2 * trials) < 0.8  # so both kinds of sum were tested


def test_only_the_sequences_that_lose_mass_are_redone(redone):
    hmm = HMM(np.eye(2), NOISY)
    batch = [[0] * 60 + [1] * 100, [0] * 400 + [1] * 500, [], [0, 1] * 300]
    terms = np.log([0.9, 0.1])[[[0, 1], [1, 0]]]
    expected = [np.logaddexp(*terms[:, obs].sum(axis=1)) - math.log(2) for obs in batch]
    expected[2] = 0
    assert_allclose(hmm.log_likelihood(batch), expected, atol=1e-10)
    assert redone == [900]
    assert_allclose([each[0, 1] for each in hmm.posterior(batch) if len(each)], [1, 1, 0.5])


def test_rare_entries_and_exact_zeros_need_no_logarithms(redone):
    rare = HMM(NOISY, [[0.5, 0.5, 1e-320], [0.2, 0.3, 0.5]], [1, 1e-310])
    cycle = HMM(np.roll(np.eye(3), 1, axis=1), np.full((3, 2), 0.5), [1, 0, 0])
    assert cycle.log_likelihood([0] * 3000) == pytest.approx(3000 * math.log(0.5))
    assert rare.posterior([0, 2])[1, 1] == 1
    assert redone == []


def test_costs_beyond_the_range_of_floats():
    hmm = HMM.from_costs([[0, 5000], [math.inf, 0]], [[0, 6000], [9000, 0]], final=[-1e4, 2000])
    for obs in ([0, 1], [0, 1, 1, 1], [1, 0, 1]):
        assert hmm.log_likelihood(obs) == pytest.approx(hmm.log_likelihood(obs, backend="numpy"), rel=1e-13)
        assert_allclose(hmm.posterior(obs), hmm.posterior(obs, backend="numpy"), atol=1e-11)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, sparse.dia_array, np.asarray])
@pytest.mark.parametrize("one_start", [False, True])
def test_a_band_agrees_with_hmmlearn(form, one_start, redone):
    transition, emission, initial = banded_tables(60, seed=1)
    if one_start:
        transition, initial = np.eye(60) + 1e-8 * transition, np.eye(60)[0]
        transition /= transition.sum(axis=1, keepdims=True)
    hmm, model = HMM(form(transition), emission, initial), peer(transition, emission, initial)
    obs = hmm.simulate(100, seed=1).obs
    assert len(hmm.chain.moves) == 3 * 60 - 2
    assert_allclose(np.exp(-hmm.transition_costs), transition)
    log_probability, path = model.decode(obs[:, None])
    assert_array_equal(hmm.viterbi(obs).path, path)
    assert_allclose(
        [hmm.viterbi(obs).cost, hmm.log_likelihood(obs)], [-log_probability, model.score(obs[:, None])]
    )
    assert_allclose(hmm.posterior(obs), model.predict_proba(obs[:, None]), atol=1e-11)
    assert bool(redone) == one_start


def test_a_model_too_large_to_be_dense():
    k = 60_000
    ring = sparse.coo_array((np.ones(k), (np.arange(k), np.roll(np.arange(k), -1))))
    hmm = HMM(ring, np.eye(2)[np.arange(k) % 2], np.arange(k) == k - 2)
    path, obs = hmm.simulate(4, seed=1)
    assert path.tolist() == hmm.viterbi(obs).path.tolist() == [k - 2, k - 1, 0, 1]
    assert hmm.fit(obs, 1).log_likelihood(obs) == 0
    assert_array_equal(hmm.sample_paths(obs, 1, seed=1), [path])


def test_stored_zeros_and_duplicates_mean_what_they_do_in_scipy():
    given = sparse.coo_array(([0.25, 0.25, 0.5, 0, 1], ([0, 0, 0, 1, 1], [0, 0, 1, 0, 1])))
    assert_array_equal(HMM(given).transition_costs, HMM(given.toarray()).transition_costs)
    assert given.nnz == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HMM(sparse.csr_array([[1, 0], [0, 0.5]])), r"row transition\[1\] sums to 0.5"),
        (lambda: HMM(sparse.csr_array([[1, 0], [-1, 2]])), r"transition\[1, 0\] is -1"),
        (lambda: HMM(sparse.csr_array([[1, 0], [0, np.nan]])), r"transition\[1, 1\] is nan"),
        (lambda: HMM(sparse.csr_array([[1, 0]])), "must be a square"),
        (lambda: HMM.from_costs(sparse.eye_array(2)), "cost of 0 or of inf"),
        (lambda: HMM(NOISY, NOISY).sample_paths([0], -1), "count must be"),
        (lambda: HMM(NOISY, NOISY).sample_paths([0] * 1000, 10**13), "ask for fewer paths"),
    ],
)
def test_errors_name_the_place(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_no_result_depends_on_the_threads(monkeypatch):
    hmm, rng = HMM(*random_tables(3, 4, seed=1)), np.random.default_rng(1)
    batch = [rng.integers(0, 4, n) for n in (0, 300, 1, 0, 40, 200, 5, 0)]

    def results():
        paths, fitted = hmm.sample_paths(batch, 2, seed=1), hmm.fit(batch, 2)
        return [
            *hmm.viterbi(batch),
            hmm.log_likelihood(batch),
            hmm.posterior(batch),
            paths,
        ], fitted.chain.parts

    whole = results()
    monkeypatch.setattr(loops, "PIECE_OPERATIONS", 1)
    cut = []
    for threads in "1", "3":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        cut.append(results())
    np.testing.assert_equal(cut[0], cut[1])
    np.testing.assert_equal(cut[0][0], whole[0])
    assert_allclose(cut[0][1][1], whole[1][1])


@pytest.mark.parametrize("seed", range(3))
def test_paths_have_the_posterior_law(seed):
    tables, obs, count = (*random_tables(3, 4, seed, sparse=seed == 1), [1, 0.3, 0]), [3, -1, 0, 0], 20_000
    weights = {path: float(weight) for path, weight in path_weights(*tables, obs).items() if weight}
    drawn = Counter(map(tuple, HMM(*tables).sample_paths(obs, count, seed=seed).tolist()))
    assert drawn.keys() <= weights.keys()
    expected = count * np.array([*weights.values()]) / sum(weights.values())
    assert stats.chisquare([drawn[path] for path in weights], expected).pvalue > 1e-3


def test_paths_find_a_state_that_fell_far_behind():
    paths = HMM(np.eye(2), NOISY).sample_paths([0] * 400 + [1] * 401, 2000, seed=1)
    assert (paths == paths[:, :1]).all()
    assert paths.mean() == pytest.approx(0.9, abs=0.025)


def test_paths_come_in_the_form_of_the_input():
    hmm = HMM(np.eye(2), np.eye(2))
    ragged = hmm.sample_paths([[1, 1], [0, 1, 0], []], 2, seed=1)
    assert [paths.tolist() for paths in ragged] == [[[1, 1]] * 2, [[-1] * 3] * 2, [[]] * 2]
    assert hmm.sample_paths([[0] * 4, [1] * 4], 3, seed=1).tolist() == [[[0] * 4] * 3, [[1] * 4] * 3]
    pinned = HMM(NOISY).sample_paths(count=50, emission_costs=[[0, 0], [math.inf, 0]], seed=1)
    assert (set(pinned[:, 0]), set(pinned[:, 1]), pinned.dtype) == ({0, 1}, {1}, np.int64)
    assert_array_equal(*(HMM(NOISY, NOISY).sample_paths("0110", count, seed=2)[:5] for count in (5, 9)))
