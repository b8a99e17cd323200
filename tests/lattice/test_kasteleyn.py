import functools
import math
from decimal import Decimal, localcontext
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.special import logsumexp

import gpusamp as gs
from gpusamp import devices
from gpusamp.geometry import regions
from gpusamp.lattice.counting import kasteleyn
from gpusamp.lattice.counting.kasteleyn import factors, gauge, modular
from gpusamp.lattice.counting.kasteleyn.matrix import Matrix
from gpusamp.progress import silent

STEPS = (0, 1), (1, 0), (0, -1)  # right, down, left


@pytest.fixture(params=[2, None], ids=["deep", "default"])
def leaves(request, monkeypatch):
    """With tiny leaves, a graph that brute force can list still has a deep tree of fronts."""
    for module in (gauge, modular) if request.param else ():
        monkeypatch.setattr(module, "LEAF_ROWS", request.param)


def brute_force(nodes, edges, weights):
    """The number of matchings, their total weight and each edge's probability, in exact arithmetic."""
    around = {node: [] for node in nodes}
    for edge, ends in enumerate(edges):
        for node in ends if weights[edge] else ():
            around[node].append(edge)

    @functools.cache
    def total(left):
        if not left:
            return 1, Fraction(1)
        rests = [(edge, total(left - {*edges[edge]})) for edge in around[min(left)] if {*edges[edge]} <= left]
        return sum(n for _, (n, _) in rests), sum(Fraction(weights[edge]) * z for edge, (_, z) in rests)

    count, whole = total(everything := frozenset(nodes))
    shares = [Fraction(w) * total(everything - {*ends})[1] for ends, w in zip(edges, weights, strict=True)]
    return count, whole, [float(share / (whole or 1)) for share in shares]


def log(fraction):
    return math.log(fraction.numerator) - math.log(fraction.denominator)


def places(mask, triangular):
    """Each place for a tile, as its index in the weights and its two cells."""
    cells = {*map(tuple, np.argwhere(mask).tolist())}
    return {
        (kind, r, c): ((r, c), (r + down, c + across))
        for r, c in cells
        for kind, (down, across) in enumerate(STEPS[: 2 + triangular])
        if (r + down, c + across) in cells and not (triangular and (r + c) % 2)
    }


def agrees_with_brute_force(kind, mask, weights):
    """Compare all three results. False if there is no tiling."""
    found = places(mask, kind.triangular)
    nodes = [*map(tuple, np.argwhere(mask).tolist())]
    count, whole, shares = brute_force(nodes, [*found.values()], [weights[index] for index in found])
    if not count:
        return False
    model, expected = kind(mask).edge_weighted(*weights), np.zeros(weights.shape)
    expected[tuple(np.transpose([*found]))] = shares
    assert gs.count(model) == count
    assert gs.log_partition_function(model) == pytest.approx(log(whole), rel=1e-13, abs=1e-11)
    assert gs.edge_probabilities(model) == pytest.approx(expected, abs=1e-12)
    return True


@pytest.mark.parametrize("kind", [gs.DominoTilings, gs.LozengeTilings])
@pytest.mark.parametrize("strength", [0, 1, 200])
def test_random_regions_match_brute_force(kind, strength, leaves):
    random, tested = np.random.default_rng(strength), 0
    whole = regions.hexagon(3, 2, 3) if kind.triangular else regions.rectangle(6, 6)
    cells = np.argwhere(whole)
    while tested < 15:
        mask, number = whole.copy(), random.integers(1, 4)
        for colour in 0, 1:  # single cells, so that a hole can have an odd number of them
            mask[*random.choice(cells[cells.sum(axis=1) % 2 == colour], number, replace=False).T] = False
        weights = np.exp(strength * random.uniform(-1, 1, (2 + kind.triangular, *mask.shape)))
        tested += agrees_with_brute_force(kind, mask, weights * (random.random(weights.shape) > 0.05))


def random_plane_graph(random):
    """A part of a grid or of a stacked quadrangulation, with parallel edges and its nodes in no order."""
    if random.random() < 0.5:
        edges = [*nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 5)).edges]
    else:
        edges, faces = [*nx.cycle_graph(4).edges], [(0, 1, 2, 3), (0, 1, 2, 3)]
        for node in range(4, 14):
            a, b, c, d = np.roll(faces.pop(random.integers(len(faces))), random.integers(4)).tolist()
            edges += [(a, node), (c, node)]
            faces += [(a, b, c, node), (a, node, c, d)]
    graph = nx.empty_graph(random.permutation(np.max(edges) + 1).tolist(), nx.MultiGraph)
    for edge in edges:
        for _ in range(random.choice(3, p=[0.15, 0.7, 0.15])):
            graph.add_edge(
                *edge, weight=random.choice([0, 1, 2.5, 1e-30, 1e9], p=[0.04, 0.5, 0.4, 0.03, 0.03])
            )
    return graph


def test_random_plane_graphs_match_brute_force(leaves):
    random, seen = np.random.default_rng(1), []
    while len(seen) < 60:
        graph = random_plane_graph(random)
        weights = [weight for *_, weight in graph.edges(data="weight")]
        count, whole, shares = brute_force(graph, [*graph.edges()], weights)
        if count:
            model = gs.Dimers(graph)
            assert kasteleyn.count(model.dimer_graph()) == gs.count(model) == count
            for found in (
                kasteleyn.log_partition_function(model.dimer_graph()),
                gs.log_partition_function(model),
            ):
                assert found == pytest.approx(log(whole), abs=1e-12)
            expected = dict(zip(graph.edges, shares, strict=True))
            assert gs.edge_probabilities(model) == pytest.approx(expected, abs=1e-12)
            seen.append((not nx.is_connected(graph), nx.has_bridges(graph)))
    assert np.any(seen, axis=0).all()


def test_the_diamond_as_a_plain_graph():
    tilings = gs.DominoTilings.aztec_diamond(40)
    tiles = places(tilings.mask, False)
    model = gs.Dimers(graph := nx.Graph([*tiles.values()]))
    found, expected = gs.edge_probabilities(model), gs.edge_probabilities(tilings)
    assert [*found] == [*graph.edges]
    assert gs.count(model) == 2**820
    assert max(abs(found.get(t, found.get(t[::-1])) - expected[at]) for at, t in tiles.items()) < 1e-12


def test_the_empty_graph_has_one_matching():
    model = gs.Dimers(nx.Graph())
    assert (gs.count(model), gs.log_partition_function(model), gs.edge_probabilities(model)) == (1, 0, {})


def test_an_island_in_an_odd_hole_matches_brute_force(leaves):
    rows = "#######.##", "#.....#.##", "#.###.#...", "#.###.#.##", "#.....####", "#.....#.##", "#######..."
    mask = np.array([[cell == "#" for cell in row] for row in rows])
    mask[4, 7] = False
    assert gs.count(gs.DominoTilings(mask)) == 2 * 3 * 2 * 3
    assert agrees_with_brute_force(gs.DominoTilings, mask, np.random.default_rng(1).random((2, 7, 10)))


@pytest.mark.parametrize("seed", range(6))
def test_site_weights_keep_their_meaning(seed):
    random, mask = np.random.default_rng(seed), np.ones((5, 5), bool)
    mask[2, 2] = False
    base = gs.DominoTilings(mask) if seed % 2 else gs.LozengeTilings.hexagon(2, 3, 2)
    weights = random.uniform(0.5, 2, (2 + base.triangular, *base.mask.shape))
    weights[random.random(weights.shape) < 0.04 * (seed > 3)] = 0
    q = np.exp(random.normal(size=base.shape))
    model, index = base.edge_weighted(*weights).weighted(q).weighted(0.7), places(base.mask, base.triangular)
    held = np.zeros((len(states := gs.states(base)), *weights.shape), bool)
    for row, heights in zip(held, states, strict=True):
        tiles = base.decode(heights)
        row[tuple(np.transpose([at for at, tile in index.items() if tuple(sorted(tile)) in tiles]))] = True
    law = np.where(held, weights, 1).prod(axis=(1, 2, 3)) * ((0.7 * q) ** states).prod(axis=(1, 2))
    assert gs.count(model) == np.count_nonzero(law)
    assert gs.log_partition_function(model) == pytest.approx(math.log(law.sum()), abs=1e-12)
    assert gs.edge_probabilities(model) == pytest.approx(np.tensordot(law / law.sum(), held, 1), abs=1e-12)


@pytest.mark.parametrize("box", [(3, 2, 2), (2, 3, 3), (1, 1, 1), (2, 3, 0)])
def test_plane_partitions_are_their_hexagon(box):
    (a, b, _), model = box, gs.PlanePartitions(*box)
    q = np.random.default_rng(1).uniform(0.3, 2, a + b)[np.subtract.outer(range(a), range(b))]
    law = (q ** (states := gs.states(model))).prod(axis=(1, 2))
    found = gs.edge_probabilities(model.weighted(q))
    for index, tile in places(model.hexagon.mask, True).items():
        held = [tuple(sorted(tile)) in model.to_tiling(heights) for heights in states]
        assert found[index] == pytest.approx(law @ held / law.sum(), abs=1e-12)


def test_plane_partitions_with_other_weights_are_eliminated():
    model, q = gs.PlanePartitions(2, 2, 2), np.array([[1, 2], [3, 4]])
    expected = logsumexp((gs.states(model) * np.log(q)).sum(axis=(1, 2)))
    assert gs.log_partition_function(model.weighted(q)) == pytest.approx(expected, rel=1e-13)
    with pytest.raises(gs.InputError, match="constant on each diagonal"):
        gs.edge_probabilities(model.weighted(q))


@pytest.mark.parametrize("order", [1, 2, 20, 61])
def test_the_aztec_diamond(order):
    assert gs.count(gs.DominoTilings.aztec_diamond(order)) == 2 ** (order * (order + 1) // 2)


@pytest.mark.parametrize("box", [(30, 30, 30), (7, 41, 22), (3, 4, 300), (1, 1, 10**6), (30, 25, 0)])
def test_macmahon(box):
    hooks = [i + j + 1 for i in range(box[0]) for j in range(box[1])]
    expected = math.prod(hook + box[2] for hook in hooks) // math.prod(hooks)
    assert gs.count(gs.PlanePartitions(*box)) == expected


@pytest.mark.parametrize("q", [1e-300, 0.5, 0.97, 1.1, 1e300])
def test_macmahon_by_volume(q):
    def log_one_minus(power):  # of |1 - q ** power|
        return max(power * math.log(q), 0) + math.log(-math.expm1(-abs(power * math.log(q))))

    hooks = [i + j + 1 for i in range(50) for j in range(40)]
    expected = math.fsum(log_one_minus(hook + 45) - log_one_minus(hook) for hook in hooks)
    for model in gs.PlanePartitions(50, 40, 45), gs.LozengeTilings.hexagon(50, 40, 45):
        assert gs.log_partition_function(model.weighted(q)) == pytest.approx(expected, rel=1e-12, abs=1e-10)


@pytest.mark.parametrize(("rows", "cols", "right"), [(50, 50, 1), (31, 60, 1), (4, 3000, 1), (60, 40, 7.5)])
def test_kasteleyns_rectangles(rows, cols, right):
    down, across = (2 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1)) for n in (rows, cols))
    expected = np.log(np.add.outer(down**2, (right * across) ** 2)).sum() / 4
    model = gs.DominoTilings.rectangle(rows, cols).edge_weighted(right, 1)
    assert gs.log_partition_function(model) == pytest.approx(expected, rel=1e-13)
    assert right != 1 or math.log(gs.count(model)) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(("order", "a"), [(3, 0.5), (100, 0.5), (63, 3.0), (80, 1e-40)])
def test_the_two_periodic_diamond(order, a):
    def formula(n, a):  # two rounds of urban renewal take 2 from the order, and invert a
        factor = n * math.log(2) + n**2 // 2 * 2 * math.log(a) + (n - 1) * math.log1p(a**-2)
        return factor + formula(n - 2, 1 / a) if n > 0 else 0

    found = gs.log_partition_function(gs.DominoTilings.two_periodic(order, a))
    assert found == pytest.approx(formula(order, a), rel=1e-13)


def holey_diamond(order):
    mask = regions.aztec_diamond(order)
    mask[order - 4 : order + 1, order : order + 5] = mask[order + 9, order] = False
    return gs.DominoTilings(mask)


ILL_CONDITIONED = {
    "diamond with odd holes": lambda: holey_diamond(64),
    "cored hexagon": lambda: gs.LozengeTilings.hexagon_with_hole(36, 40, 44, 7),
    "sawtooth": lambda: gs.LozengeTilings.sawtooth(range(60, 0, -1)),
}


@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_ill_conditioned_regions_match_exact_ratios(name):
    model, random = ILL_CONDITIONED[name](), np.random.default_rng(1)
    found, count = gs.edge_probabilities(model), gs.count(model)
    assert gs.log_partition_function(model) == pytest.approx(math.log(count), rel=1e-14)
    for index in map(tuple, random.choice(np.argwhere((found > 1e-6) & (found < 0.9)), 3)):
        weights = np.ones(found.shape)
        weights[index] = 0
        exact = 1 - Fraction(gs.count(model.edge_weighted(*weights)), count)
        assert found[index] == pytest.approx(float(exact), abs=1e-12)


def test_a_sawtooth_matches_weyls_dimension_formula():
    parts = np.sort(np.random.default_rng(1).integers(0, 50, 40))[::-1].tolist()
    expected = math.prod(Fraction(parts[i] - parts[j] + j - i, j - i) for j in range(40) for i in range(j))
    assert gs.count(gs.LozengeTilings.sawtooth(parts)) == expected


@pytest.mark.parametrize("strength", [3, 40])
def test_strong_weights_match_an_inverse_with_400_digits(strength, monkeypatch):
    monkeypatch.setattr(gauge, "LEAF_ROWS", 8)
    base = gs.LozengeTilings.hexagon_with_hole(5, 5, 5, 2)  # around an even hole, every sign is +
    weights = np.exp(strength * np.random.default_rng(1).choice([-1, 0, 0, 0, 1], (3, *base.mask.shape)))
    index = places(base.mask, True)
    row, column = (
        np.unique(cells, axis=0, return_inverse=True)[1] for cells in zip(*index.values(), strict=True)
    )
    entries, size = np.array([Decimal(weights[at]) for at in index]), row.max() + 1
    table = np.hstack([np.zeros((size, size), int), np.eye(size, dtype=int)]) * Decimal(1)
    table[row, column] = entries
    with localcontext(prec=400):
        for pivot in range(size):  # Gauss and Jordan
            best = pivot + np.abs(table[pivot:, pivot]).argmax()
            table[[pivot, best]] = table[[best, pivot]]
            table[pivot] /= table[pivot, pivot]
            others = np.setdiff1d(np.flatnonzero(table[:, pivot]), pivot)
            table[others] -= np.outer(table[others, pivot], table[pivot])
    found = gs.edge_probabilities(base.edge_weighted(*weights))[tuple(np.transpose([*index]))]
    assert found == pytest.approx((entries * table[column, size + row]).astype(float), abs=1e-12)


def test_a_violent_gauge_changes_nothing():
    model = holey_diamond(40)
    cells = 2.0 ** np.random.default_rng(1).integers(-500, 500, model.mask.shape)
    weighted = model.edge_weighted(cells * np.roll(cells, -1, axis=1), cells * np.roll(cells, -1, axis=0))
    assert gs.edge_probabilities(weighted) == pytest.approx(gs.edge_probabilities(model), abs=1e-12)


def test_a_matrix_that_stays_ill_conditioned_is_refused(monkeypatch):
    monkeypatch.setattr(gauge, "MAX_ROUNDS", 1)
    for function in gs.log_partition_function, gs.edge_probabilities:
        with pytest.raises(gs.TooLarge, match="too ill-conditioned"):
            function(gs.DominoTilings.aztec_diamond(60))


def test_wrong_factors_are_refused_although_their_inverse_is_small(monkeypatch):
    monkeypatch.setattr(gauge, "MAX_ROUNDS", 3)
    monkeypatch.setattr(factors, "LEAST_PIVOT", 1.0)
    with pytest.raises(gs.TooLarge, match="too ill-conditioned"):
        gs.log_partition_function(gs.DominoTilings.aztec_diamond(8))


def test_a_front_of_many_pivots_has_an_exact_determinant():
    """A Hadamard matrix attains the bound, and its one large front must reduce its sums on the way."""
    row, column = np.indices((512, 512)).reshape(2, -1)
    sign = np.random.default_rng(1).permutation(hadamard(512)).ravel().astype(float)
    matrix = Matrix(512, row, row, column, sign, 0 * sign, row == column)
    assert modular.exact_determinant(matrix, silent) == 512**256


def test_what_is_too_large_is_refused_without_its_tables():
    model = gs.DominoTilings.aztec_diamond(1500)
    for function in gs.count, gs.log_partition_function, gs.edge_probabilities:
        for large in model, model.weighted(2), gs.PlanePartitions(10**5, 10**5, 10**5):
            with pytest.raises(gs.TooLarge, match="dimers, and the limit is"):
                function(large)
    assert "_matched" not in vars(model)


def test_too_much_work_or_memory_is_refused(monkeypatch):
    model = gs.DominoTilings.aztec_diamond(60)
    assert model.dimer_graph().size == 3660  # its tables are built while there is memory
    monkeypatch.setattr(modular, "MAX_OPERATIONS", 1e6)
    monkeypatch.setattr(devices, "free_memory", lambda: 10**6)
    with pytest.raises(gs.TooLarge, match=r"7,320 squares.*operations, and the limit is"):
        gs.count(model)
    with pytest.raises(gs.TooLarge, match="the factors would take"):
        gs.edge_probabilities(model)


def test_zeros_that_leave_no_tiling_are_an_error():
    model = gs.DominoTilings.rectangle(101, 102).edge_weighted(right=0, down=1)
    for function in gs.count, gs.log_partition_function, gs.edge_probabilities:
        with pytest.raises(gs.Infeasible):
            function(model)


def test_only_dimers_have_edge_probabilities():
    with pytest.raises(gs.InputError, match="are for dimers, tilings and plane partitions"):
        gs.edge_probabilities(gs.AlternatingSignMatrices(3))
    with pytest.raises(gs.InputError, match="expected a model"):
        gs.edge_probabilities(gs.grid(2, 2))


@pytest.mark.parametrize("function", [gs.count, gs.log_partition_function, gs.edge_probabilities])
def test_progress_reaches_its_end(function):
    reports = []
    function(gs.DominoTilings.aztec_diamond(40), progress=lambda done, total: reports.append(done / total))
    assert reports == sorted(reports)
    assert reports[-1] == 1
