import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpusamp import InputError
from gpusamp.tropical import HMM
from tests.tropical.hmm.oracles import NOISY, banded_tables, path_weights, peer, random_tables


def tables_of(hmm):
    return [np.exp(-costs) for costs in (hmm.transition_costs, hmm.emission_costs, hmm.initial_costs)]


@pytest.mark.parametrize(
    "tables",
    [
        random_tables(2, 4, seed=1),
        random_tables(3, 4, seed=2, sparse=True),
        random_tables(14, 4, seed=3),
        banded_tables(40, seed=4),
        (np.array([[0.99, 0.01, 0], [0, 0.99, 0.01], [0, 0, 1]]), 0.01 + 0.96 * np.eye(3, 4), np.eye(3)[0]),
    ],
    ids=["two", "zeros", "dense", "band", "underflowing"],
)
def test_iterations_agree_with_hmmlearn(tables):
    hmm = HMM(*tables)
    batch = [hmm.simulate(n, seed=n).obs for n in (600, 1, 50)]
    model = peer(*tables, n_iter=4, tol=-np.inf).fit(np.concatenate(batch)[:, None], [600, 1, 50])
    theirs = model.transmat_, model.emissionprob_, model.startprob_
    for given, own, other in zip(tables, tables_of(hmm.fit(batch, 4)), theirs, strict=True):
        assert_allclose(own, other, atol=1e-9)
        assert not own[given == 0].any()
    assert_allclose(tables_of(hmm)[0], tables[0])


def test_one_iteration_with_gaps_ambiguity_and_final_matches_brute_force():
    tables = *random_tables(2, 4, seed=5), [0.2, 1]
    moves, emitted, starts = np.zeros((2, 2)), np.zeros((2, 4)), np.zeros(2)
    for obs in itertools.product([1], [0, 2], [-1], [3], [0]):  # what CRNTA stands for
        for path, weight in path_weights(*tables, obs).items():
            starts[path[0]] += weight
            np.add.at(moves, (path[:-1], path[1:]), float(weight))
            np.add.at(emitted, (np.delete(path, 2), np.delete(obs, 2)), float(weight))
    fitted = HMM(*tables, states="xy", symbols="ACGT").fit("CRNTA", 1)
    for own, counts in zip(tables_of(fitted), (moves, emitted, starts), strict=True):
        assert_allclose(own, counts / counts.sum(axis=-1, keepdims=True))
    assert (fitted.states, np.exp(-fitted.final_costs).tolist()) == (("x", "y"), [0.2, 1])


def test_the_model_is_recovered_and_a_tolerance_stops_early():
    truth = HMM([[0.95, 0.05], [0.1, 0.9]], [[0.8, 0.2], [0.1, 0.9]])
    obs, reports = truth.simulate(20_000, seed=1).obs, []
    start = HMM([[0.7, 0.3], [0.3, 0.7]], [[0.6, 0.4], [0.4, 0.6]])
    fitted = start.fit(obs, 1000, tolerance=1e-4, progress=lambda *report: reports.append(report))
    assert_allclose(tables_of(fitted)[:2], tables_of(truth)[:2], atol=0.02)
    assert fitted.log_likelihood(obs) > truth.log_likelihood(obs)
    assert (len(reports) < 500, reports[-1]) == (True, (1000, 1000))


def test_a_state_that_is_never_visited_keeps_its_rows():
    hmm = HMM([[1, 0], [0.3, 0.7]], [[0.5, 0.5], [0.2, 0.8]], [1, 0])
    transition, emission, _ = tables_of(hmm.fit([0, 0, 0, 1]))
    assert_allclose([transition, emission], [[[1, 0], [0.3, 0.7]], [[0.75, 0.25], [0.2, 0.8]]])
    assert_array_equal(hmm.fit([0], 0).emission_costs, hmm.emission_costs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HMM(np.eye(2), np.eye(2)).fit([[0, 0], [0, 1]]), r"obs\[1\] is impossible"),
        (lambda: HMM(NOISY, NOISY).fit(""), "no symbols"),
        (lambda: HMM(NOISY).fit([0]), "no emission table"),
        (lambda: HMM(NOISY, NOISY).fit([0], -1), "iterations must be"),
        (lambda: HMM(NOISY, NOISY).fit([0], tolerance=np.nan), "tolerance must be"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
