import subprocess
import sys
import tracemalloc

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import floyd_warshall

from gpusamp import InputError
from gpusamp.tropical import INT_INF, closure, matmul, matrix_power

BACKENDS = pytest.mark.parametrize("backend", ["numpy", "jax"])


def costs(shape, seed, dtype=np.float64):
    """Few distinct values, so that there are ties, and many infinite ones."""
    values = np.random.default_rng(seed).integers(-5, 15, shape)
    return np.where(values > 5, np.inf, values).astype(dtype)


def all_sums(a, b):
    return a[..., None] + b[..., None, :, :]


@BACKENDS
@pytest.mark.parametrize(
    ("left", "right", "dtype"),
    [
        ((301, 37), (37, 259), np.float32),
        ((2, 1, 4, 3), (5, 3, 2), np.float64),
        ((3, 40, 2), (2, 40), np.float64),
        ((2, 40_000), (40_000, 1), np.float32),
    ],
)
def test_matches_the_definition(backend, left, right, dtype):
    a, b = costs(left, 1, dtype), costs(right, 2, dtype)
    c, index = matmul(a, b, argmin=True, backend=backend)
    assert_array_equal(c, all_sums(a, b).min(axis=-2), strict=True)
    assert_array_equal(index, np.where(c < np.inf, all_sums(a, b).argmin(axis=-2), -1))


@BACKENDS
def test_views_give_the_same_as_copies(backend):
    a = np.random.default_rng(0).random((9, 9))
    assert_array_equal(matmul(a.T, a[::-1], backend=backend), all_sums(a.T, a[::-1]).min(axis=1))


def test_vectors_and_empty_matrices_follow_numpy():
    for left, right in [
        ((3,), (3,)),
        ((3,), (2, 3, 4)),
        ((2, 4, 3), (3,)),
        ((0, 3), (3, 2)),
        ((2, 0), (0, 2)),
    ]:
        a, b = np.ones(left), np.ones(right)
        assert_array_equal(matmul(a, b), np.where(a @ b, 2, np.inf), strict=True)


@BACKENDS
@pytest.mark.parametrize(("large", "dtype"), [(127, np.int8), (2**31 - 1, np.int32), (2**60, np.int64)])
def test_integers_neither_wrap_nor_round(backend, large, dtype):
    a = np.array([[large, large - 1], [-large, large]], dtype)
    assert matmul(a, a, backend=backend).tolist() == all_sums(a.astype(object), a).min(axis=1).tolist()


@BACKENDS
@pytest.mark.parametrize("size", [7, 2**60])
def test_integer_infinity_absorbs(backend, size):
    a = np.array([[INT_INF, INT_INF], [-size, size]])
    c, index = matmul(a, a, argmin=True, backend=backend)
    assert (c.tolist(), index.tolist()) == ([[INT_INF, INT_INF], [0, 2 * size]], [[-1, -1], [1, 1]])
    assert matmul(a, np.zeros(2), backend=backend).tolist() == [np.inf, -size]


def test_no_cubic_intermediate():
    a = costs((400, 400), 0)
    tracemalloc.start()
    matmul(a, a, backend="numpy")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 400**3 / 20


@BACKENDS
def test_powers_are_repeated_products(backend):
    a = costs((2, 5, 5), 3)
    expected = np.where(np.eye(5), 0, np.inf) + np.zeros_like(a)
    for exponent in range(7):
        assert_array_equal(matrix_power(a, exponent, backend=backend), expected)
        expected = all_sums(expected, a).min(axis=-2)


@BACKENDS
def test_closure_is_shortest_paths(backend):
    rng = np.random.default_rng(4)
    potential = rng.random(30) * 5
    a = (
        np.where(rng.random((30, 30)) < 0.07, 0.1 + rng.random((30, 30)), np.inf)
        + potential[:, None]
        - potential
    )
    assert_allclose(closure(a, backend=backend), floyd_warshall(a), atol=1e-12)


@pytest.mark.parametrize("n", [1, 2, 4, 9])
def test_a_negative_cycle_through_every_node_is_found(n):
    a = np.full((n, n), INT_INF)
    a[range(n), np.roll(range(n), 1)] = [-1] + [0] * (n - 1)
    with pytest.raises(InputError, match="node 0 to itself is negative"):
        closure(a)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([[1, np.nan]], [1, 1], r"a\[0, 1\] is nan"),
        ([1, 1], [1, -np.inf], r"b\[1\] is -inf"),
        ([2**62], [1], r"a\[0\] is 4611686018427387904"),
        (np.float32([3e38]), np.float32([3e38]), "overflow float32"),
        (np.ones((2, 3)), np.ones((2, 3)), "inner lengths"),
        (np.ones((2, 1, 1)), np.ones((3, 1, 1)), "do not broadcast"),
        (np.ones((10**6, 1)), np.ones((1, 10**6)), "memory"),
        (["a"], [1], r"a\[0\] is 'a', not a real number"),
    ],
)
def test_errors_name_the_cause(a, b, message):
    with pytest.raises(InputError, match=message):
        matmul(a, b)


def test_a_power_that_would_wrap_around_is_refused():
    with pytest.raises(InputError, match="the walks outgrow"):
        matrix_power([[3]], 2**62)


def test_traced_products_match_the_definition():
    a, b = costs((3, 2, 5, 37), 5, np.float32), costs((37, 4), 6, np.float32)
    expected = all_sums(a, b).min(axis=-2)
    assert_array_equal(jax.jit(matmul)(a, b), expected, strict=True)
    c, index = jax.vmap(lambda one: matmul(one, b, argmin=True))(a)
    assert_array_equal(c, expected)
    assert_array_equal(index, np.where(expected < np.inf, all_sums(a, b).argmin(axis=-2), -1))


def test_the_gradient_follows_the_lowest_best_sum():
    a, b, weights = costs((2, 5, 3), 7), costs((3, 4), 8), np.arange(40.0).reshape(2, 5, 4)
    sums = all_sums(a, b)
    used = (sums.argmin(axis=-2)[:, :, None] == np.arange(3)[:, None]) & (sums < np.inf)
    assert not used.any(axis=2).all()
    found = jax.jit(jax.grad(lambda a, b: (matmul(a, b) * weights).sum(), (0, 1)))(a, b)
    assert_array_equal(found[0], np.einsum("bikj,bij->bik", used, weights))
    assert_array_equal(found[1], np.einsum("bikj,bij->kj", used, weights))


def test_a_gradient_has_no_cubic_intermediate():
    a = jax.ShapeDtypeStruct((512, 512), np.float32)
    program = jax.jit(jax.grad(lambda a: matmul(a, a).sum())).lower(a).compile()
    assert program.memory_analysis().temp_size_in_bytes < 4 * 512**3 / 20


def test_gradients_of_powers_and_closure_count_the_edges_of_the_best_walk():
    a = np.array([[9, 1, 5], [2, 9, 1], [np.inf, np.inf, 9]])
    assert jax.grad(lambda a: closure(a)[0, 2])(a).tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    counts = jax.jit(jax.grad(lambda a: matrix_power(a, 6)[0, 2]))(a)
    assert counts.tolist() == [[0, 3, 0], [2, 0, 1], [0, 0, 0]]
    assert jax.jit(closure)(a - 2)[0, 0] < 0


def test_constants_inside_jit_keep_their_infinities():
    a, b = np.array([[INT_INF, 1], [INT_INF, INT_INF]]), jax.device_put(np.float32([0, 5]))
    assert jax.jit(lambda b: matmul(a, b))(b).tolist() == [6, np.inf]
    assert jax.jit(lambda: matmul(a, b, backend="jax"))().tolist() == [6, np.inf]
    with pytest.raises(InputError, match="a does not fit in JAX's int32"):
        jax.jit(lambda b: matmul(a, b))(np.int32([0, 5]))
    with pytest.raises(InputError, match="backend='numpy' cannot run inside jit"):
        jax.jit(lambda b: matmul(b, b, backend="numpy"))(b)


def test_an_array_that_jit_has_used_as_a_constant_keeps_its_precision(monkeypatch):
    a = np.random.default_rng(0).random((3, 3))
    closed_over = jax.jit(lambda b: b + a)
    closed_over(1.0)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert_array_equal(matmul(a, a, backend="jax"), all_sums(a, a).min(axis=1), strict=True)


def test_the_result_is_on_the_device_of_the_operand():
    code = """
import jax, numpy as np
from gpusamp import tropical as tp
jax.config.update("jax_num_cpu_devices", 2)
a = jax.device_put(np.eye(2, dtype=np.int32), jax.devices()[1])
for platform in "cpu", "gpu":
    jax.default_backend = lambda: platform
    results = tp.matmul(np.eye(2), a), tp.TreeModel(tp.Tree([-1, 0, 0]), np.eye(2)).log_likelihood(a)
    print(*(result.device.id for result in results))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["1"] * 4


def test_integers_in_jax_never_wrap():
    a = np.int32([[2**31 - 1, 2**31 - 2], [-(2**31), 5]])
    exact = all_sums(a.astype(np.int64), a).min(axis=1)
    assert_array_equal(jax.jit(matmul)(a, a), exact.clip(-(2**31), 2**31 - 1))
    with pytest.raises(InputError, match="the result does not fit in JAX's int32"):
        matmul(jax.device_put(a), a)
    with jax.enable_x64(True):
        assert_array_equal(jax.jit(matmul)(a, a), exact, strict=True)
        large = np.array([[2**60, INT_INF], [1 - 2**60, INT_INF]])
        assert_array_equal(jax.jit(matmul)(large, large), matmul(large, large), strict=True)


def check_products_on_the_device(backend):
    a, b = costs((300, 37), 1, np.float32), costs((37, 259), 2, np.float32)
    square = np.random.default_rng(0).integers(0, 99, (2, 9, 9), np.int32)
    expected = [*matmul(a, b, argmin=True), matrix_power(square, 3), closure(square)]
    a, square, bad = jax.device_put((a, square, np.float32([1, np.nan])))
    with jax.transfer_guard("disallow"):
        found = [*matmul(a, b, argmin=True, backend=backend)]
        found += [matrix_power(square, 3, backend=backend), closure(square, backend=backend)]
        with pytest.raises(InputError, match=r"a\[1\] is nan"):
            matmul(bad, bad, backend=backend)
    for one, other in zip(found, expected, strict=True):
        assert one.devices() == a.devices()
        assert_array_equal(jax.device_get(one), other)


def test_jax_arrays_give_jax_arrays():
    check_products_on_the_device("numpy")


@pytest.mark.usefixtures("accelerator")
def test_products_stay_on_an_accelerator():
    check_products_on_the_device("auto")


def test_a_product_on_an_accelerator_is_one_launch_after_the_checks(accelerator):
    a = costs((600, 3), 1)
    c = matmul(a, a.T, backend="jax")
    assert (type(c), c.flags.writeable, len(accelerator)) == (np.ndarray, True, 3)
    assert_array_equal(c, all_sums(a, a.T).min(axis=1), strict=True)


@pytest.mark.gpu
@pytest.mark.hardware
def test_products_on_a_gpu():
    assert jax.default_backend() == "gpu"
    check_products_on_the_device("auto")
