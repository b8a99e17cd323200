"""Every model through the shared harness, and the counts that are known from elsewhere."""

from functools import cache
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

import gpusamp as gs
from tests.models import brute_force as brute
from tests.models.cases import CASES, ISLAND, RING
from tests.models.harness import SIGNIFICANCE, check_lattice, check_law, law_p_value, plain, region


@cache
def case(name):
    build, enumerate_objects = CASES[name]
    return build(), enumerate_objects()


def test_every_model_has_a_case():
    models = {getattr(gs.models, name) for name in gs.models.__all__}
    assert {type(case(name)[0]) for name in CASES} >= {m for m in models if issubclass(m, gs.Model)}


@pytest.mark.parametrize("name", CASES)
def test_heights_stand_for_all_objects(name):
    check_lattice(*case(name))


@pytest.mark.parametrize("name", CASES)
def test_samples_are_uniform(name):
    model, expected = case(name)
    check_law(model, dict.fromkeys(expected, 1))


@pytest.mark.parametrize("name", CASES)
def test_a_saved_run_loads_as_the_same_objects(name, tmp_path):
    model, _ = case(name)
    draws = gs.sample(model, 5, seed=2)
    draws.save(tmp_path / "run.npz")
    loaded = gs.load(tmp_path / "run.npz")
    assert [plain(loaded[i]) for i in range(5)] == [plain(draws[i]) for i in range(5)]
    assert np.array_equal(gs.sample(loaded.model, 5, seed=2).to_numpy(), draws.to_numpy())


@pytest.mark.parametrize("name", CASES)
def test_narrow_heights_decode_to_wide_objects(name):
    model, _ = case(name)
    item = model.decode(model.system.top.astype(model.dtype))
    assert plain(item) == plain(model.decode(model.system.top))
    assert model.encode(item).dtype == np.int64
    assert not isinstance(item, np.ndarray) or item.dtype == np.int64


def test_the_harness_rejects_a_slightly_biased_sampler():
    model, expected = case("plane partitions")
    biased = gs.sample(model.weighted(1.08), 100 * len(expected), seed=1).to_numpy()
    assert law_p_value(model, biased, dict.fromkeys(expected, 1)) < SIGNIFICANCE


def inversions(word):
    return sum(pair == ("N", "E") for pair in combinations(word, 2))


def bruhat_rank(matrix):
    return (
        sum((i - j) ** 2 * entry for (i, j), entry in zip(product(range(4), repeat=2), matrix, strict=True))
        / 2
    )


def signed_columns(tiling):
    """Raising a corner adds 1 to this: each vertical domino counts its column, signed by colour."""
    return sum(c * (-1) ** (r + c + 1) for (r, c), (_, other) in tiling if c == other)


@pytest.mark.parametrize(
    ("name", "volume"),
    [
        ("graph", sum),
        ("downsets", len),
        ("paths", inversions),
        ("plane partitions", sum),
        ("asm", bruhat_rank),
        ("4x4 dominoes", signed_columns),
        ("ring", signed_columns),
        ("unbalanced holes", signed_columns),
    ],
)
def test_weights_are_q_to_the_volume(name, volume):
    model, expected = case(name)
    assert len({h.sum() - volume(plain(model.decode(h))) for h in gs.states(model)}) == 1
    check_law(model.weighted(0.8), {item: 0.8 ** volume(item) for item in expected})


def test_one_weight_per_site():
    model, expected = case("plane partitions")
    q = np.array([[1.5, 0.7], [1.0, 2.0]])
    check_law(model.weighted(q), {item: np.prod(q.ravel() ** item) for item in expected})


def test_a_hole_counts_all_its_corners_but_not_its_island():
    assert gs.DominoTilings(RING).system.top.sum() == 4
    assert gs.DominoTilings(region("##### #...# #...# #...# #####")).system.top.sum() == 16
    heights = gs.DominoTilings(ISLAND).system.top
    assert heights.sum() == (5 * 7 - 2) + 2  # the plateau, and the two flips of the 2x3 island


def boolean_lattice(n):
    order = nx.empty_graph(2**n, nx.DiGraph)
    order.add_edges_from((s, s | 1 << i) for s in range(2**n) for i in range(n) if not s >> i & 1)
    return order


def stacked_chains(n):
    return nx.DiGraph((u, v) for u, v in nx.grid_graph([n] * 3).to_directed().edges if u < v)


@pytest.mark.parametrize(
    ("build", "counts"),
    [
        (lambda n: gs.KHeights(nx.grid_2d_graph(n, n), 2), [3, 35, 2021, 536453, 661407975]),
        (lambda n: gs.KHeights(gs.grid(n, n), 3), [4, 54, 3682, 1209830, 1909172038]),
        (lambda n: gs.KHeights(gs.torus(n + 1, n + 1), 2), [35, 1275, 254475, 236700443]),
        (gs.AlternatingSignMatrices, [1, 2, 7, 42, 429, 7436]),
        (lambda n: gs.PlanePartitions(n, n, n), [2, 20, 980, 232848]),
        (lambda n: gs.LozengeTilings.hexagon(n, n, n), [2, 20, 980, 232848]),
        (lambda n: gs.Downsets(stacked_chains(n + 1)), [20, 980]),
        (lambda n: gs.DominoTilings.rectangle(2 * n, 2 * n), [2, 36, 6728, 12988816]),
        (gs.DominoTilings.aztec_diamond, [2 ** (n * (n + 1) // 2) for n in range(1, 7)]),
        (lambda n: gs.Downsets(boolean_lattice(n - 1)), [2, 3, 6, 20, 168, 7581]),
        (lambda n: gs.LatticePaths.between("E" * n + "N" * n, "EN" * n), [1, 2, 5, 14, 42]),
    ],
)
def test_known_counts(build, counts):
    assert [gs.count(build(n)) for n in range(1, len(counts) + 1)] == counts


def test_all_horizontal_and_all_vertical_are_not_the_extremes():
    model = gs.DominoTilings.rectangle(4, 4)
    for heights in (model.system.bottom, model.system.top):
        assert {first[0] == second[0] for first, second in model.decode(heights)} == {True, False}


def test_the_odd_torus_has_the_known_share_of_middle_heights():
    graph = brute.lattice_graph(3, 3, brute.square_steps, periodic=True)
    heights = gs.sample(gs.KHeights(graph, 2), 20_000, seed=1).to_numpy()
    share = (heights == 1).mean(axis=1)
    assert abs(share.mean() - 0.52470588) < 4 * share.std() / len(share) ** 0.5


@pytest.mark.parametrize(
    "model",
    [
        gs.DominoTilings.aztec_diamond(20),
        gs.LozengeTilings.hexagon(15, 14, 16),
        gs.AlternatingSignMatrices(26),
        gs.EulerianPatch.rectangle(26, 27),
        gs.EulerianPatch.triangle(26),
    ],
    ids=str,
)
def test_large_arrays_give_valid_objects(model):
    draws = gs.sample(model, 2, seed=1)
    assert np.array_equal(model.encode(draws[1]), draws.to_numpy()[1])
    free = model.system.reduction
    inner = free.neighbour < free.size
    places = np.column_stack(np.unravel_index(free.representative, model.shape))
    assert free.two_valued
    assert np.abs(places[free.owner[inner]] - places[free.neighbour[inner]]).max() == 1
