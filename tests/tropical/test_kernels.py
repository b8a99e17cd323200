import itertools
import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpusamp import InputError
from gpusamp.tropical import HMM, kernels
from gpusamp.tropical.costs import costs_of

BLOCKS = pytest.mark.parametrize("in_blocks", [False, True])


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def random_chain(k, n, seed):
    """Small whole costs, so that there are ties, and some infinite ones."""
    rng = np.random.default_rng(seed)
    tables = [rng.integers(-1, 5, shape) for shape in [k, (k, k), (n, k), k]]
    return [np.where(table > 3, np.inf, table) for table in tables]


def brute_force(initial, transition, emissions, final):
    """The best path and cost, -log likelihood, posterior and expected transitions."""
    n, k = emissions.shape
    paths = np.array(list(itertools.product(range(k), repeat=n)))[:, ::-1]
    costs = initial[paths[:, 0]] + transition[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    costs += emissions[range(n), paths].sum(axis=1) + final[paths[:, -1]]
    total, visits = np.exp(-costs).sum(), np.eye(k)[paths]
    weights = np.exp(-costs) / (total or 1)
    best = paths[costs.argmin()] if total else np.full(n, -1)
    moves = np.einsum("p,pti,ptj->ij", weights, visits[:, :-1], visits[:, 1:])
    return best, costs.min(), costs_of(total), np.einsum("p,pti->ti", weights, visits), moves


@BLOCKS
@pytest.mark.parametrize("put", [np.asarray, jax.device_put])
def test_every_length_matches_brute_force(put, in_blocks):
    possible = set()
    for seed, length in itertools.product(range(8), range(1, 8)):
        initial, transition, emissions, final = random_chain(3, 7, seed)
        path, cost, total, posterior, _ = brute_force(initial, transition, emissions[:length], final)
        emissions[length:] = np.nan
        chain, options = (
            (initial, transition, put(emissions), final),
            {"length": length, "in_blocks": in_blocks},
        )
        found = kernels.viterbi(*chain, **options)
        assert (found[0].tolist(), found[1]) == ([*path, *[-1] * (7 - length)], cost)
        assert isinstance(found[0], type(chain[2]))
        assert_allclose(kernels.forward(*chain, **options), total, atol=1e-12)
        assert_allclose(kernels.posterior(*chain, **options), np.pad(posterior, [(0, 7 - length), (0, 0)]))
        possible.add(cost < math.inf)
    assert possible == {False, True}


@BLOCKS
def test_gradients_under_jit_and_vmap_are_expected_counts(in_blocks):
    def gradients(*chain):
        soft = jax.grad(kernels.forward, argnums=(0, 1, 2, 3))(*chain, in_blocks=in_blocks)
        return *soft, jax.grad(lambda *chain: kernels.viterbi(*chain, in_blocks=in_blocks)[1], 2)(*chain)

    chains = [random_chain(2, 7, seed) for seed in range(24)]
    found = jax.jit(jax.vmap(gradients))(*map(np.array, zip(*chains, strict=True)))
    for chain, *gradient in zip(chains, *map(np.asarray, found), strict=True):
        path, _, _, posterior, moves = brute_force(*chain)
        expected = posterior[0], moves, posterior, posterior[-1], path[:, None] == [0, 1]
        for one, other in zip(gradient, expected, strict=True):
            assert_allclose(one, other)


def test_messages_are_the_posteriors_of_prefixes():
    initial, transition, emissions, _ = random_chain(3, 5, seed=0)
    expected = [brute_force(initial, transition, emissions[:n], np.zeros(3))[3][-1] for n in range(1, 6)]
    assert_allclose(np.exp(-kernels.messages(initial, transition, emissions)), expected)


@pytest.mark.parametrize(("dtype", "in_blocks"), [(np.float32, True), (np.float64, False)])
def test_a_state_that_falls_far_behind_does_not_underflow(dtype, in_blocks):
    emissions = costs_of(np.array([[0.9, 0.1]] * 400 + [[0.1, 0.9]] * 500))
    chain = [table.astype(dtype) for table in (costs_of(np.full(2, 0.5)), costs_of(np.eye(2)), emissions)]
    path, cost = kernels.viterbi(*chain, in_blocks=in_blocks)
    total, posterior = jax.value_and_grad(kernels.forward, 2)(*chain, in_blocks=in_blocks)
    assert (path.tolist(), cost.dtype, total.dtype) == ([1] * 900, dtype, dtype)
    assert_allclose([cost, total], 974.4074, rtol=1e-5)
    assert_allclose(posterior, [[0, 1]] * 900, atol=1e-5)


@BLOCKS
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_paths_with_the_same_entries_in_another_order_tie(dtype, in_blocks):
    hmm = HMM([[0.9, 0.1], [0.1, 0.9]], [[0.7, 0.3], [0.3, 0.7]])
    obs = hmm.simulate(3000, seed=1).obs
    chain = [
        table.astype(dtype) for table in (hmm.initial_costs, hmm.transition_costs, hmm.emission_costs.T[obs])
    ]
    assert_array_equal(kernels.viterbi(*chain, in_blocks=in_blocks)[0], hmm.viterbi(obs).path)


def test_an_outlier_that_all_states_share_changes_nothing():
    initial, transition, emissions = np.zeros(2), np.eye(2) / 3, np.random.default_rng(0).random((6, 2))
    emissions[2], outlier = 0, 1e30 * (np.arange(6) == 2)[:, None]
    assert_allclose(*(kernels.posterior(initial, transition, e) for e in (emissions, emissions + outlier)))


def test_nan_is_not_hidden_and_a_huge_cost_is_not_infinite():
    initial, transition = np.zeros(2, np.float32), np.zeros((2, 2), np.float32)
    undefined = jax.device_put(np.float32([[0, 0], [0, np.nan]]))
    path, cost = kernels.viterbi(initial, transition, undefined)
    assert path.tolist() == [-1, -1]
    assert np.isnan([cost, kernels.forward(initial, transition, undefined)]).all()
    huge = np.float32([[np.inf, np.inf], [np.inf, 1e35]])
    assert kernels.viterbi(initial, huge, jax.device_put(transition))[0].tolist() == [1, 1]


def test_an_empty_sequence_costs_nothing():
    chain = random_chain(2, 3, seed=0)
    path, cost = kernels.viterbi(*chain, length=0)
    assert (path.tolist(), cost, kernels.forward(*chain, length=0)) == ([-1] * 3, 0, 0)


def check_a_long_sequence_on_the_device(k):
    rng = np.random.default_rng(k)
    chain = rng.random(k), 4 * rng.random((k, k)), rng.random((2000, k))
    resident = jax.device_put(chain)
    with jax.transfer_guard("disallow"):
        (path, cost), total = kernels.viterbi(*resident), kernels.forward(*resident)
    assert path.devices() == total.devices() == resident[0].devices()
    expected = kernels.viterbi(*chain, in_blocks=False)
    assert_array_equal(jax.device_get(path), expected[0])
    assert_allclose(jax.device_get([cost, total]), [expected[1], kernels.forward(*chain, in_blocks=False)])


@pytest.mark.usefixtures("accelerator")
@pytest.mark.parametrize("k", [3, 20])
def test_an_accelerator_scans_few_states_in_blocks(k):
    check_a_long_sequence_on_the_device(k)
    shapes = [jax.ShapeDtypeStruct(shape, np.float32) for shape in [(k,), (k, k), (2000, k)]]
    program = str(jax.make_jaxpr(kernels.viterbi)(*shapes))
    assert ("length=2000" in program) == (k > 16)


@pytest.mark.gpu
@pytest.mark.hardware
@pytest.mark.parametrize("k", [3, 16, 20])
def test_a_long_sequence_on_a_gpu(k):
    assert jax.default_backend() == "gpu"
    check_a_long_sequence_on_the_device(k)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition": np.zeros((2, 3))}, r"transition must have shape \(2, 2\)"),
        ({"emission_costs": np.zeros((2, 5))}, r"emission_costs must have shape \(n, 2\)"),
        ({"final": [0]}, r"final must have shape \(2,\)"),
        ({"length": 6}, "length must be at most 5"),
    ],
)
def test_errors_name_the_argument(change, message):
    chain = {"initial": np.zeros(2), "transition": np.zeros((2, 2)), "emission_costs": np.zeros((5, 2))}
    with pytest.raises(InputError, match=message):
        kernels.forward(**chain | change)
