import functools
import itertools
import math

import jax
import numpy as np
import pytest

from gpusamp import InputError
from gpusamp import tropical as tp
from gpusamp.tropical.polytopes import frontier
from gpusamp.tropical.polytopes.frontier import Stepper

BINARY = tp.HMMFamily()


@functools.cache
def binary(length):
    return tp.inference_functions(BINARY, length)


def assert_same(found, expected):
    for name in ("vertices", "edges", "facets", "equations"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name, strict=True)
    assert (found.skeleton.incidence != expected.skeleton.incidence).nnz == 0


@pytest.fixture
def on_host(monkeypatch):
    """A list of how many cones each call of the unbounded routine took."""
    counts, describe = [], Stepper._describe_on_host

    def counting(stepper, choices, *others):
        counts.append(len(choices))
        return describe(stepper, choices, *others)

    monkeypatch.setattr(Stepper, "_describe_on_host", counting)
    return counts


def clouds(dim, seed, spread=2):
    random = np.random.default_rng(seed)
    return [random.integers(-spread, spread + 1, (size, dim)) for size in (2, 3, dim + 1)]


def hull_of_sums(parts):
    return tp.Polytope.hull([sum(points) for points in itertools.product(*parts)])


@pytest.mark.parametrize("dim", range(2, 8))
def test_the_kernel_finds_the_hull_of_all_sums(dim, on_host):
    parts = clouds(dim, dim, spread=1 + (dim < 5))
    total = tp.minkowski_sum(map(tp.Polytope.hull, parts), backend="numpy")
    assert_same(total, hull_of_sums(parts))
    assert sum(on_host) < len(total.vertices) / 2


def test_the_kernel_finishes_every_cone_of_the_binary_model(on_host):
    expected = binary(5).polytope
    on_host.clear()
    assert_same(tp.inference_functions(BINARY, 5, backend="numpy").polytope, expected)
    assert not on_host


@pytest.mark.parametrize("room", [(6, 24), (16, 7)], ids=["slots", "cuts"])
def test_cones_that_outgrow_the_kernel_go_to_the_host(room, on_host, monkeypatch):
    expected = binary(4).polytope
    on_host.clear()
    monkeypatch.setitem(frontier._ROOM, 5, room)
    monkeypatch.setattr(frontier, "_HOST_BATCH", 16)
    assert_same(tp.inference_functions(BINARY, 4, backend="numpy").polytope, expected)
    assert 0 < sum(on_host) < len(expected.walked.points)


@pytest.mark.parametrize(
    ("backend", "spread"), [("numpy", 200), ("numpy", 3000), ("numpy", 2**40), ("jax", 200)]
)
def test_numbers_that_outgrow_the_kernel_go_to_the_host(backend, spread, on_host):
    parts = [*clouds(3, 1), clouds(3, 2, spread)[1]]
    total = tp.minkowski_sum(map(tp.Polytope.hull, parts), backend=backend)
    assert_same(total, hull_of_sums(parts))
    assert 0 < sum(on_host) <= len(total.vertices) - (spread == 200)


def test_hints_change_nothing(monkeypatch):
    expected, random = binary(4).polytope, np.random.default_rng(0)

    def misleading(stepper, cones, sources, headings):
        return random.integers(-1, 2, (len(sources), 5)).astype(np.float32)

    monkeypatch.setattr(Stepper, "_hints", misleading)
    assert_same(tp.inference_functions(BINARY, 4, backend="numpy").polytope, expected)


def test_the_kernel_takes_fixed_costs(on_host):
    family = BINARY.fix(s00=0, s11=1, s10=math.inf, t01=2)
    found = tp.inference_functions(family, 4, backend="numpy").polytope
    assert found.lifted
    assert not on_host
    assert_same(found, tp.inference_functions(family, 4).polytope)


def test_a_lost_edge_is_noticed(monkeypatch):
    join = frontier.Cones.join

    def without_one(parts):
        cones = join(parts)
        return frontier.Cones(*cones[:2], *(each[len(cones.owners) > 50 :] for each in cones[2:]))

    monkeypatch.setattr(frontier.Cones, "join", without_one)
    with pytest.raises(RuntimeError, match="do not fit together"):
        tp.inference_functions(BINARY, 4)


def test_on_an_accelerator_only_rays_and_edges_come_back(accelerator, monkeypatch):
    expected, shapes, fetched = tp.inference_functions(BINARY, 4, backend="numpy"), set(), frontier.fetched

    def watching(values):
        shapes.update(leaf.shape for leaf in jax.tree.leaves(values))
        return fetched(values)

    monkeypatch.setattr(frontier, "fetched", watching)
    monkeypatch.setattr(frontier, "_DEVICE_BATCH", 32)
    found = tp.inference_functions(BINARY, 4, backend="jax")
    assert_same(found.polytope, expected.polytope)
    assert np.array_equal(found.choices(), expected.choices())
    assert shapes == {(32, 16, 5), (32, 16), (32, 24), (32,)}
    assert set(accelerator) == {"pick", "cross", "normal_cones", "_total_costs", "_best_vertices"}


def test_auto_takes_jax_sooner_on_an_accelerator(monkeypatch):
    def names():
        return [frontier._choose("auto", operations).name for operations in (1e5, 1e8, 1e11)]

    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    assert names() == ["numpy", "numpy", "jax"]
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert names() == ["numpy", "jax", "jax"]


def test_a_sum_refuses_an_unknown_backend():
    with pytest.raises(InputError, match="backend"):
        tp.minkowski_sum([tp.Polytope.hull([[0]])], backend="cuda")


@pytest.mark.gpu
@pytest.mark.hardware
def test_auto_finds_the_cones_on_a_gpu(on_host):
    assert jax.default_backend() == "gpu"
    with jax.transfer_guard("disallow"):
        found = tp.inference_functions(BINARY, 7)
    assert len(found) == 55_230
    assert sum(on_host) < len(found.polytope.walked.points) / 100
    assert_same(found.polytope, tp.inference_functions(BINARY, 7, backend="numpy").polytope)


@pytest.mark.gpu
@pytest.mark.hardware
@pytest.mark.parametrize(("dim", "spread"), [(3, 200), (6, 1), (8, 1)])
def test_a_gpu_hands_large_cones_to_the_host(dim, spread):
    assert jax.default_backend() == "gpu"
    parts = clouds(dim, 0, spread)
    assert_same(tp.minkowski_sum(map(tp.Polytope.hull, parts), backend="jax"), hull_of_sums(parts))
