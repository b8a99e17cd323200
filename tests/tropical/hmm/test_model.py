import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM, GaussianHMM, MultinomialHMM
from numpy.testing import assert_allclose, assert_array_equal

from gpusamp import InputError
from gpusamp.tropical import HMM, HMMFamily, robustness
from gpusamp.tropical.backend import choose_backend
from gpusamp.tropical.hmm import arrays, loops
from tests.tropical.hmm.oracles import NOISY, marginals, path_weights, peer, random_tables

BACKENDS = pytest.mark.parametrize("backend", ["numpy", "auto"])
EVERY_BACKEND = pytest.mark.parametrize("backend", ["numpy", "jax", "auto"])


def path_cost(hmm, path, obs):
    moves = hmm.transition_costs[path[:-1], path[1:]]
    return hmm.initial_costs[path[0]] + moves.sum() + hmm.emission_costs[path, obs].sum()


def textbook_viterbi(U, V, obs):
    """For integer costs, with pointers to the lowest best predecessor."""
    cost, pointers = V[:, obs[0]], []
    for symbol in obs[1:]:
        options = cost[:, None] + U
        pointers.append(options.argmin(axis=0))
        cost = options.min(axis=0) + V[:, symbol]
    path = [cost.argmin()]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    return path[::-1], cost.min()


@EVERY_BACKEND
@pytest.mark.parametrize("seed", range(4))
def test_a_ragged_batch_with_gaps_matches_brute_force(backend, seed):
    tables = *random_tables(3, 4, seed, sparse=seed % 2), [0.25, 0, 1] if seed > 1 else None
    hmm, rng = HMM(*tables), np.random.default_rng(seed)
    batch = [rng.integers(-1, 4, n) for n in (5, 1, 3, 5, 2, 4)]
    paths, costs = hmm.viterbi(batch, backend=backend)
    likelihoods = np.exp(hmm.log_likelihood(batch, backend=backend))
    for row, (obs, posterior) in enumerate(zip(batch, hmm.posterior(batch, backend=backend), strict=True)):
        weights = path_weights(*tables, obs)
        best = min(weights, key=lambda h: (-weights[h], h[::-1]))
        total = sum(weights.values())
        assert tuple(paths[row]) == (best if total else (-1,) * len(obs))
        assert_allclose([np.exp(-costs[row]), likelihoods[row]], [float(weights[best]), float(total)], 1e-11)
        assert_allclose(posterior, marginals(weights, 3), rtol=1e-11)


@BACKENDS
def test_the_table_of_the_talk(backend):
    hmm = HMM.from_costs([[6, 5], [8, 1]], [[0, 8], [8, 8]])
    paths, costs = hmm.viterbi(list(itertools.product([0, 1], repeat=3)), backend=backend)
    assert " ".join("".join(map(str, path)) for path in paths) == "000 001 000 011 000 111 110 111"
    assert costs.tolist() == [12, 19, 20, 22, 20, 26, 25, 26]


@EVERY_BACKEND
def test_a_state_that_falls_far_behind_can_still_win(backend):
    hmm = HMM(np.eye(2), NOISY)
    path, cost = hmm.viterbi([0] * 400 + [1] * 500, backend=backend)
    assert path.all()
    assert cost == pytest.approx(974.4074, abs=1e-4)
    assert hmm.log_likelihood([0] * 60 + [1] * 100, backend=backend) == pytest.approx(-149.3843, abs=1e-4)
    long = [0] * 5000 + [1] * 5001
    assert hmm.viterbi(long, backend=backend).path.all()
    assert_allclose(hmm.posterior(long, backend=backend), [[0.1, 0.9]] * len(long), rtol=1e-7)


@BACKENDS
@pytest.mark.parametrize("obs", [[0, 1], [0] * 9000 + [1] + [0] * 99], ids=["short", "long"])
def test_an_impossible_observation_claims_nothing(backend, obs):
    hmm = HMM(np.eye(2), np.eye(2), [1, 0])
    path, cost = hmm.viterbi(obs, backend=backend)
    assert (set(path), cost) == ({-1}, math.inf)
    assert hmm.log_likelihood(obs, backend=backend) == -math.inf
    assert not hmm.posterior(obs, backend=backend).any()


@BACKENDS
def test_exact_zeros_stay_exact(backend):
    hmm = HMM([[0.5, 0.5], [0, 1]], np.eye(2), [1, 0])
    path, cost = hmm.viterbi([0, 0, 1], backend=backend)
    assert (path.tolist(), cost) == ([0, 0, 1], pytest.approx(math.log(4)))
    assert hmm.posterior([0, 0, 1], backend=backend).tolist() == [[1, 0], [1, 0], [0, 1]]


@BACKENDS
@pytest.mark.parametrize(("k", "n"), [(2, 40_001), (3, 700), (21, 300)])
def test_agrees_with_hmmlearn(backend, k, n):
    model = peer(*random_tables(k, 4, seed=k))
    hmm = HMM.from_hmmlearn(model)
    obs = hmm.simulate(n, seed=1).obs
    path, cost = hmm.viterbi(obs, backend=backend)
    assert_allclose([cost, path_cost(hmm, path, obs)], -model.decode(obs[:, None])[0], rtol=1e-11)
    assert_allclose(hmm.log_likelihood(obs, backend=backend), model.score(obs[:, None]), rtol=1e-11)
    assert_allclose(hmm.posterior(obs, backend=backend), model.predict_proba(obs[:, None]), atol=1e-8)


@pytest.mark.parametrize(("backend", "k"), [("numpy", 8), ("numpy", 17), ("jax", 3), ("auto", 17)])
def test_every_backend_has_one_rule_for_ties(backend, k):
    rng = np.random.default_rng(5)
    U, V, obs = np.eye(k), rng.integers(0, 2, (k, 4)), rng.integers(0, 4, 900)
    path, cost = HMM.from_costs(U, V).viterbi(obs, backend=backend)
    assert (path.tolist(), cost) == textbook_viterbi(U, V, obs)


@pytest.mark.parametrize("k", [1, 3, 16, 40])
@pytest.mark.parametrize("history", [1, 100, 2**20])
def test_recomputed_stretches_keep_the_rule_for_ties(k, history, monkeypatch):
    monkeypatch.setattr(loops, "HISTORY_BYTES", history)
    rng = np.random.default_rng(k)
    U, V = np.where(np.eye(k, k, 1), math.inf, np.eye(k)), rng.integers(0, 2, (k, 4))
    if k == 40:  # few enough edges to be listed
        U[abs(np.subtract.outer(range(k), range(k))) > 2] = math.inf
    batch = [rng.integers(-1, 4, n) for n in (100, 1, 101, 2, 99)]
    paths, costs = HMM.from_costs(U, V).viterbi([[], *batch])
    for obs, path, cost in zip(batch, paths[1:], costs[1:], strict=True):
        assert (path.tolist(), cost) == textbook_viterbi(U, np.pad(V, ((0, 0), (0, 1))), obs)


def test_ties_between_reordered_sums_do_not_depend_on_the_backend():
    hmm = HMM(*random_tables(3, 4, seed=2))
    obs = hmm.simulate(9000, seed=2).obs
    in_blocks = hmm.viterbi(obs, backend="numpy").path
    assert_array_equal(hmm.viterbi(obs, backend="jax").path, in_blocks)
    assert_array_equal(hmm.viterbi(obs).path, in_blocks)


def test_a_million_symbols_decode_like_hmmlearn():
    model = peer(np.array([[0.9991, 0.0009], [0.0013, 0.9987]]), *random_tables(2, 4, seed=3)[1:])
    hmm = HMM.from_hmmlearn(model)
    obs = hmm.simulate(10**6, seed=3).obs
    path, cost = hmm.viterbi(obs)
    assert np.array_equal(path, hmm.viterbi(obs, backend="jax").path)
    log_probability, theirs = model.decode(obs[:, None])
    assert (path != theirs).mean() < 1e-3  # hmmlearn breaks ties by its rounding
    assert path_cost(hmm, path, obs) <= path_cost(hmm, theirs, obs) + 1e-7
    assert_allclose([cost, -log_probability], path_cost(hmm, path, obs), rtol=1e-9)


@EVERY_BACKEND
def test_each_member_of_a_ragged_batch_is_decoded_as_if_alone(backend):
    hmm, rng = HMM(*random_tables(2, 4, seed=4)), np.random.default_rng(4)
    batch = [rng.integers(0, 4, n) for n in (0, 1, 9001, 2, 0, 33, 700, 1, 34, 0)]
    paths, costs = hmm.viterbi(batch, backend=backend)
    for obs, path, cost in zip(batch, paths, costs, strict=True):
        alone = hmm.viterbi(obs, backend="numpy")
        assert (path.tolist(), cost) == (alone.path.tolist(), pytest.approx(alone.cost))


def test_lengths_up_to_a_power_of_two_share_a_compilation():
    hmm, kernel = HMM(*random_tables(2, 4, seed=0)), choose_backend("jax").compile(arrays._batch, "decode")
    hmm.viterbi(np.zeros(100, int), backend="jax")
    compiled = kernel._cache_size()
    for n in (65, 101, 128):
        hmm.viterbi(np.zeros(n, int), backend="jax")
    assert kernel._cache_size() == compiled > 0


@BACKENDS
def test_emission_costs_stand_in_for_a_table_or_add_to_it(backend):
    tables = random_tables(3, 4, seed=6)
    hmm, bare = HMM(*tables), HMM(tables[0], initial=tables[2])
    obs = hmm.simulate(20, 2, seed=6).obs
    costs = hmm.emission_costs.T[obs]
    assert_array_equal(bare.viterbi(emission_costs=costs, backend=backend).path, hmm.viterbi(obs).path)
    ragged = bare.posterior(emission_costs=[costs[0], costs[1, :7]], backend=backend)
    assert_allclose(ragged[1], hmm.posterior(obs[1, :7]))
    pinned = np.zeros((2, 20, 3))
    pinned[:, 9, :2] = math.inf
    assert hmm.viterbi(obs, emission_costs=pinned, backend=backend).path[:, 9].tolist() == [2, 2]


@pytest.mark.parametrize("outlier", [1e18, -1e30])
def test_a_cost_that_all_states_share_changes_no_path(outlier):
    hmm, costs = HMM(NOISY), np.array([[5, 0], [5, 0], [0, 0], [0, 0.1]])
    raised = costs + np.c_[[0, 0, outlier, 0]]
    paths, totals = hmm.viterbi(emission_costs=[costs, costs[:0], raised])
    assert (paths[2].tolist(), totals[1:].tolist()) == ([1, 1, 1, 1], [0, outlier])
    assert_allclose(hmm.posterior(emission_costs=raised), hmm.posterior(emission_costs=costs))
    assert hmm.log_likelihood(emission_costs=raised) == -outlier


def test_gaussian_emissions_from_hmmlearn():
    model = GaussianHMM(2)
    model.startprob_, model.transmat_ = np.array([0.3, 0.7]), np.array(NOISY)
    model.means_, model.covars_ = np.array([[0.0], [1.5]]), np.ones((2, 1))
    x = np.random.default_rng(0).normal(0.7, 1, (60, 1))
    hmm = HMM.from_hmmlearn(model)
    assert_array_equal(hmm.viterbi(emission_costs=(x - model.means_.T) ** 2 / 2).path, model.predict(x))
    with pytest.raises(InputError, match="no emission table"):
        hmm.viterbi([0])


@pytest.mark.parametrize("method", ["viterbi", "log_likelihood", "posterior"])
def test_a_column_is_refused_and_both_remedies_work(method):
    ask, X = getattr(HMM(NOISY, NOISY), method), np.array([[0], [1], [0]])
    for column in (X, X.tolist(), X.astype(object), np.ma.array(X)):
        with pytest.raises(InputError, match=r"\(3, 1\), which is ambiguous.* X\[:, 0\];.* list\(X\)"):
            ask(column)
    np.testing.assert_equal(ask(X[:, 0]), ask("010"))
    together, alone = ask(list(X)), [ask(row) for row in X]
    np.testing.assert_equal([*zip(*together, strict=True)] if method == "viterbi" else [*together], alone)


def test_paths_and_codes_are_wide_enough_to_compute_with():
    hmm = HMM(np.eye(20), np.eye(20), np.eye(20)[19])
    decoded = [hmm.viterbi([19] * 3, backend=backend).path for backend in ("auto", "numpy", "jax")]
    for values in (*decoded, *hmm.simulate(3, seed=1), hmm.encode([19] * 3)):
        assert (values**14).tolist() == [19**14] * 3


def test_a_drawn_seed_is_announced_and_repeats_the_simulation(caplog):
    hmm = HMM(*random_tables(3, 4, seed=0))
    drawn = hmm.simulate(50)
    seed = int(caplog.text.partition("seed=")[2].split()[0])
    np.testing.assert_equal(hmm.simulate(50, seed=seed), drawn)
    assert len(caplog.messages) == 1


def test_hmmlearn_conventions_are_not_misread():
    counts = MultinomialHMM(2, n_trials=3)
    counts.transmat_, counts.emissionprob_, counts.startprob_ = random_tables(2, 4, seed=0)
    assert HMM.from_hmmlearn(counts).symbols == ()
    with pytest.raises(InputError, match="fit it first"):
        HMM.from_hmmlearn(CategoricalHMM(2))


def test_a_model_from_hmmlearn_takes_names():
    model = peer(*random_tables(2, 4, seed=0))
    hmm = HMM.from_hmmlearn(model, states=["low", "high"], symbols="ACGT")
    assert hmm.states == ("low", "high")
    assert hmm.log_likelihood("GAT") == pytest.approx(model.score([[2], [0], [3]]))


def test_every_way_to_write_a_sequence_means_the_same():
    hmm = HMM(*random_tables(2, 4, seed=7), symbols="ACGT")
    masked = (
        np.ma.array([0, 3, 9, 2], mask=[0, 0, 1, 0]),
        np.ma.array(np.uint8([0, 3, 0, 2]), mask=[0, 0, 1, 0]),
    )
    forms = ["ATNG", "au?g", list("ATNG"), ["A", "T", None, "G"], [0, 3, None, 2], np.array([0.0, 3, -1, 2])]
    for obs in [*forms, *masked, np.array(list("ATNG"))]:
        assert hmm.log_likelihood(obs) == hmm.log_likelihood([0, 3, -1, 2])
    either = np.logaddexp.reduce(hmm.log_likelihood(["AAT", "AGT"]))
    assert hmm.log_likelihood("ArT") == pytest.approx(either)
    words = HMM(NOISY, NOISY, symbols=["dry", "wet"])
    assert words.viterbi(["wet", "wet"]).path.tolist() == [1, 1]
    assert [path.tolist() for path in words.viterbi([["wet"], ["dry", "dry"]]).path] == [[1], [0, 0]]


@BACKENDS
@pytest.mark.parametrize("m", [127, 128, 256])
def test_the_last_symbol_of_a_large_alphabet_is_not_missing(backend, m):
    hmm = HMM.from_costs([[0]], [np.arange(m) + 1])
    assert hmm.viterbi([m - 1, -1, 0], backend=backend).cost == m + 1


def test_costs_of_any_scale_keep_their_order():
    assert HMM.from_costs(np.zeros((2, 2)), [[2e-20], [1e-20]]).viterbi([0, 0]).path.tolist() == [1, 1]
    assert HMM.from_costs([[0, 1e15], [1e15, 0]], [[2e-6], [1e-6]]).viterbi([0, 0]).path.tolist() == [1, 1]


@pytest.mark.parametrize("final", [None, [1, 0, 0.2]])
def test_simulation_has_the_law_of_the_model(final):
    hmm = HMM(*random_tables(3, 3, seed=1, sparse=True), final)
    path, obs = hmm.simulate(3, 20_000, seed=1)
    assert_array_equal(obs, hmm.simulate(3, 20_000, seed=1).obs)
    assert np.isfinite(hmm.transition_costs[path[:, :-1], path[:, 1:]]).all()
    expected = 20_000 * np.exp(hmm.log_likelihood(list(itertools.product(range(3), repeat=3))))
    expected /= np.exp(hmm.log_likelihood([-1] * 3))
    assert (np.abs(np.bincount(obs @ [9, 3, 1], minlength=27) - expected) <= 4 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HMM([[0.9, 0.1], [0.5, 0.6]], NOISY), r"row transition\[1\] sums to 1.1"),
        (lambda: HMM(NOISY, [[0.5, 0.5], [np.nan, 1]]), r"emission\[1, 0\] is nan"),
        (lambda: HMM(NOISY, [[-0.5, 1.5], [0, 1]]), r"emission\[0, 0\] is -0.5"),
        (lambda: HMM(NOISY, NOISY, [0.5, 0.4]), "initial sums to 0.9"),
        (lambda: HMM(NOISY, NOISY, final=[1]), r"final must have shape \(2,\)"),
        (lambda: HMM(NOISY, NOISY, final=[1, 2]), r"final\[1\] is 2"),
        (lambda: HMM(NOISY, NOISY, final=[0, 0]), "no sequence could end"),
        (lambda: HMM.from_costs([[0]], final=[np.nan]), r"final\[0\] is nan"),
        (lambda: HMM(np.eye(2), NOISY, [1, 0], [0, 1]).simulate(3, seed=1), "no path of length 3"),
        (lambda: robustness(HMM(NOISY, NOISY, final=[1, 0]), "01", "s01"), "has final costs"),
        (lambda: HMMFamily.around(HMM(NOISY, NOISY, final=[1, 0]), "s01"), "has final costs"),
        (lambda: HMM(NOISY, NOISY, [1]), r"initial must have shape \(2,\)"),
        (lambda: HMM(NOISY, [[1]] * 3), r"emission must have shape \(2, symbols\)"),
        (lambda: HMM([[1, 0], [1]], NOISY), "transition has rows of different lengths"),
        (lambda: HMM([[1, 0]], NOISY), "transition must be a square"),
        (lambda: HMM(NOISY, NOISY, symbols="AA"), "'A' comes twice in symbols"),
        (lambda: HMM(NOISY, NOISY, symbols=[1, 2]), r"symbols\[0\] is the number 1"),
        (lambda: HMM.from_costs([[-np.inf]], [[0]]), r"U\[0, 0\] is -inf"),
        (lambda: HMM.from_costs([[1]], [[0]]).simulate(3), r"exp\(-U\)\[0\] sums to"),
        (lambda: HMM(NOISY, NOISY).viterbi([[0, 1], [0, 1, 2]]), r"obs\[1\]\[2\] is 2"),
        (lambda: HMM(NOISY, NOISY).viterbi(np.array([[0, 1], [-2, 0]])), r"obs\[1, 0\] is -2"),
        (lambda: HMM(NOISY, NOISY).viterbi([0, 0.5]), r"obs\[1\] is 0.5"),
        (lambda: HMM(NOISY, NOISY).viterbi([0, np.nan]), r"obs\[1\] is nan"),
        (lambda: HMM(NOISY, NOISY).viterbi("01\N{EM DASH}"), "at position 3"),
        (lambda: HMM(NOISY, NOISY).viterbi(np.zeros((2, 2, 2))), "neither a sequence nor a batch"),
        (lambda: HMM(NOISY, NOISY).viterbi([0], backend="cuda"), "backend must be one of"),
        (lambda: HMM(NOISY).viterbi(emission_costs=[[0, np.nan]]), r"emission_costs\[0, 1\] is nan"),
        (lambda: HMM(NOISY).viterbi(emission_costs=np.zeros((2, 3))), r"shape \(..., n, 2\)"),
    ],
)
def test_errors_name_the_place(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_works_where_jax_cannot_be_imported():
    script = """
import sys
sys.modules["jax"] = None
import numpy as np, gpusamp.tropical as tp
print(tp.HMM(np.eye(2), np.eye(2)).posterior([1] * 99).sum(), tp.matmul(*np.ones((2, 200, 200))).max())
tp.matmul([1], [1], backend="jax")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "99.0 2.0\n"
    assert "InputError: backend='jax' needs jax" in done.stderr


def test_the_precision_of_jax_is_left_alone():
    import jax

    HMM(NOISY, NOISY).viterbi([0, 1], backend="jax")
    assert jax.numpy.zeros(1).dtype == np.float32
