"""The constructors of regions, and what is read from a tiling: height functions, paths and patterns."""

import math
import tracemalloc
from collections import Counter
from itertools import combinations, pairwise, product

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.devices import to_host
from gpusamp.io.specs import stamp_of
from tests.models.cases import (
    ISLAND,
    ISLAND_AT_A_CORNER,
    LOZENGE_HOLES,
    LOZENGE_RING,
    TWO_PARTS,
    UNBALANCED_HOLES,
)
from tests.models.harness import region

Dominoes, Lozenges = gs.DominoTilings, gs.LozengeTilings
OUTLINES = [
    *map(Dominoes.aztec_diamond, range(1, 7)),
    *(Dominoes.rectangle(m, n) for m, n in product(range(1, 8), repeat=2) if m * n % 2 == 0),
    *(Lozenges.hexagon(*sides) for sides in product((1, 2, 5), repeat=3)),
]
DEPTH = np.maximum(*np.abs(np.indices((12, 12)) - 5.5)).astype(int)
NESTED = np.isin(DEPTH, (0, 2, 4, 5))


def sides_of(model):
    """Each side of a cell, as the cell, its neighbour, and the side's corners in clockwise order."""
    for r, c in np.argwhere(model.mask).tolist():
        if not model.triangular:
            corners = [(r, c), (r, c + 1), (r + 1, c + 1), (r + 1, c)]
            neighbours = [(r - 1, c), (r, c + 1), (r + 1, c), (r, c - 1)]
        elif (r + c) % 2 == 0:
            corners, neighbours = (
                [(r, c), (r + 1, c + 1), (r + 1, c - 1)],
                [(r, c + 1), (r + 1, c), (r, c - 1)],
            )
        else:
            corners, neighbours = [(r, c - 1), (r, c + 1), (r + 1, c)], [(r - 1, c), (r, c + 1), (r, c - 1)]
        corners = [(row, (col + 1) // 2 if model.triangular else col) for row, col in corners]
        for neighbour, ends in zip(neighbours, pairwise([*corners, corners[0]]), strict=True):
            yield (r, c), neighbour, *ends


def jumps(model, heights):
    """The sides along which the height function breaks Thurston's rule."""
    function, tiling, found = model.height_function(heights), set(model.decode(heights)), set()
    for cell, neighbour, start, end in sides_of(model):
        rise = -3 + model.triangular if tuple(sorted((cell, neighbour))) in tiling else 1
        if function[end] - function[start] != rise * (-1) ** sum(cell):
            found.add(tuple(sorted((start, end))))
    return found


def test_closed_forms_agree_with_the_tables():
    for model in OUTLINES:
        padded = type(model)(np.pad(model.mask, [(0, 1), (0, 0)]))
        assert model.outline
        assert not padded.outline
        assert model.outline.depth == padded.system.top.max()
        for heights in padded.extremes:
            assert model.decode(heights[:-1]) == padded.decode(heights)
            assert np.array_equal(model.height_function(heights[:-1]), padded.height_function(heights)[:-1])


@pytest.mark.parametrize(
    "model",
    [
        Dominoes.aztec_diamond(3),
        Dominoes.two_periodic(2, 3),
        Dominoes(TWO_PARTS),
        Dominoes(ISLAND),
        Dominoes(ISLAND_AT_A_CORNER),
        Dominoes(NESTED),
        Lozenges.hexagon(2, 3, 1),
        Lozenges(LOZENGE_RING),
        Lozenges.sawtooth([3, 1, 0]),
    ],
    ids=str,
)
def test_the_height_function_follows_thurstons_rule(model):
    batch = np.array([*model.extremes, *gs.sample(model, 6, seed=1).to_numpy()], model.dtype)
    assert not any(jumps(model, heights) for heights in batch)
    functions = model.height_function(batch)
    assert functions.dtype == np.int64
    assert np.array_equal(functions, [model.height_function(heights) for heights in batch])
    assert np.allclose(model.height_function(batch.mean(axis=0)), functions.mean(axis=0))
    assert set(map(tuple, np.argwhere(model.corners).tolist())) == {side[2] for side in sides_of(model)}
    assert not functions[:, ~model.corners].any()


def test_the_aztec_diamond_has_the_usual_boundary_heights():
    for order in 4, 5:
        model = Dominoes.aztec_diamond(order)
        function = model.height_function(model.system.top)
        assert sorted([function[0, order], function[order, 0]]) == [0, 2 * order]


@pytest.mark.parametrize(
    ("model", "rows"),
    [(Dominoes(UNBALANCED_HOLES), [1]), (Lozenges.hexagon_with_hole(3, 3, 3, 2), [3, 4])],
    ids=["dominoes", "lozenges"],
)
def test_an_unbalanced_hole_has_one_cut_for_all_tilings(model, rows):
    [cut] = {frozenset(jumps(model, heights)) for heights in gs.sample(model, 10, seed=1).to_numpy()}
    [(top, bottom)] = {(start[0], end[0]) for start, end in cut}
    assert top in rows
    assert bottom == top + 1


@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_height_function_is_an_observable(engine):
    model, how = Dominoes(ISLAND), {"seed": 1, "engine": engine}
    found = mixing.statistics(model, 40, observables={"H": model.height_function}, **how)
    functions = model.height_function(gs.sample(model, 40, **how).heights)
    assert isinstance(functions, np.ndarray) == (engine == "cpu")
    assert np.allclose(found.observables["H"].value, to_host(functions).mean(axis=0))


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (Dominoes.aztec_diamond(2), 2),
        (Dominoes.aztec_diamond(3), 3),
        (Dominoes.rectangle(4, 3), 2),
        (Dominoes(UNBALANCED_HOLES), 3),
        (Lozenges.hexagon(2, 3, 2), 2),
        (Lozenges(LOZENGE_HOLES), 4),
    ],
    ids=str,
)
def test_paths_never_meet_and_tell_tilings_apart(model, count):
    steps = {(1, -1), (1, 1)} if model.triangular else {(-1, 1), (1, 1), (0, 2)}
    families = [[[*map(tuple, path.tolist())] for path in model.paths(h)] for h in gs.states(model)]
    for paths in families:
        assert len(paths) == count
        assert not any(set(first) & set(second) for first, second in combinations(paths, 2))
        assert {tuple(step) for path in paths for step in np.diff(path, axis=0).tolist()} <= steps
    assert (
        len({frozenset(point for path in paths for point in (path[0], path[-1])) for paths in families}) == 1
    )
    assert len(set(map(str, families))) == len(families)


def patterns_ending_in(row):
    if not row:
        return [()]
    above = product(*(range(low, high + 1) for high, low in pairwise(row)))
    return [(*pattern, row) for shorter in above for pattern in patterns_ending_in(shorter)]


def patterns_of(model):
    return Counter(tuple(tuple(row.tolist()) for row in model.gelfand_tsetlin(h)) for h in gs.states(model))


@pytest.mark.parametrize("partition", [(0,), (2,), (0, 0), (2, 2), (3, 1, 0), (4, 2, 2, 1)])
def test_a_sawtooth_is_the_patterns_of_its_partition(partition):
    assert patterns_of(Lozenges.sawtooth(partition)) == Counter(patterns_ending_in(partition))


def test_a_hexagon_is_the_patterns_of_a_rectangle():
    assert patterns_of(Lozenges.hexagon(2, 3, 1)) == Counter(patterns_ending_in((2, 0, 0, 0)))


@pytest.mark.parametrize("order", [2, 3])
def test_the_aztec_diamond_is_the_two_enumeration_of_monotone_triangles(order):
    expected = {
        pattern: 2 ** sum(len(set(row) - set(following)) for row, following in pairwise(pattern))
        for pattern in patterns_ending_in(tuple(range(order, -1, -1)))
        if all(len(set(row)) == len(row) for row in pattern)
    }
    assert patterns_of(Dominoes.aztec_diamond(order)) == expected


def test_polygons_are_the_regions_that_they_outline():
    for sides in product(range(1, 4), repeat=3):
        assert np.array_equal(Lozenges.polygon(sides * 2).mask, Lozenges.hexagon(*sides).mask)
    assert np.array_equal(Lozenges.polygon("nw3, w2, sw1, se3, e2, ne1").mask, Lozenges.hexagon(2, 3, 1).mask)
    assert np.array_equal(Dominoes.polygon([4, 3, 4, 3]).mask, region("#### #### ####"))
    assert np.array_equal(Dominoes.polygon("S1 E2 S1 E2 N2 W4").mask, region("#### ..##"))


def hyperfactorial(n):
    return math.prod(map(math.factorial, range(n)))


@pytest.mark.parametrize(("a", "b", "c", "m"), [(2, 2, 2, 0), (2, 2, 2, 2), (2, 4, 2, 2)])
def test_the_cored_hexagon_has_the_known_count(a, b, c, m):
    """Theorem 1 of Ciucu, Eisenkölbl, Krattenthaler and Zare, where all four numbers are even."""
    pairs, total = [a + b, a + c, b + c], a + b + c
    above = [a + m, b + m, c + m, total + m, *[m + total // 2, m // 2, a // 2, b // 2, c // 2] * 2]
    above += [(pair + m) // 2 for pair in pairs] * 2
    below = [
        *(pair + m for pair in pairs),
        *(m + pair // 2 for pair in pairs),
        *(pair // 2 for pair in pairs),
    ]
    below += [(side + m) // 2 for side in (a, b, c, total)] * 2
    count = math.prod(map(hyperfactorial, above)) // math.prod(map(hyperfactorial, below))
    assert gs.count(Lozenges.hexagon_with_hole(a, b, c, m)) == count


def test_the_hole_always_lies_inside_the_hexagon():
    for a, b, c, m in product((1, 2, 3), repeat=4):
        assert Lozenges.hexagon_with_hole(a, b, c, m).mask.sum() == 2 * (
            a * b + b * c + c * a + m * (a + b + c)
        )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Dominoes.polygon("E2 S2 W1"), "ends 2 rows south and 1 sides east"),
        (lambda: Dominoes.polygon("E2 SE2"), "not 'SE2'"),
        (lambda: Dominoes.polygon("E2.5"), "not '.5'"),
        (lambda: Dominoes.polygon("E4 S2 W2 N4 W2 S2"), "crosses itself"),
        (lambda: Dominoes.polygon("E2 W2"), "no cells"),
        (lambda: Dominoes.polygon([]), "needs its sides"),
        (lambda: Dominoes.polygon([2, -1, 2, -1]), "the length of a side"),
        (lambda: Dominoes.polygon([10**9] * 4), "smaller region"),
        (lambda: Lozenges.polygon("E2 SW2 NW2"), "1 up and 3 down"),
        (lambda: Lozenges.sawtooth([1, 2]), "never increase"),
        (lambda: Lozenges.sawtooth(3), "list of whole numbers"),
        (lambda: Lozenges.hexagon_with_hole(2, 2, 2, -1), "the side of the hole"),
        (lambda: Dominoes.rectangle(2, 4).gelfand_tsetlin(np.zeros((3, 5))), "only the Aztec diamond"),
        (lambda: (m := Lozenges(LOZENGE_HOLES)).gelfand_tsetlin(m.system.top), "a hexagon or a sawtooth"),
        (lambda: (m := Dominoes.rectangle(2, 4)).height_function(m.decode(m.system.top)), "model.encode"),
    ],
)
def test_bad_regions_and_requests_are_refused(build, message):
    with pytest.raises((gs.InputError, gs.Infeasible, gs.TooLarge), match=message):
        build()


def test_a_large_diamond_needs_no_tables():
    tracemalloc.start()
    model = Dominoes.two_periodic(500, 0.5)
    heights = np.zeros(model.shape, model.dtype)
    stamp_of(model), str(model), model.picture(heights), model.height_function(heights)
    assert len(model.paths(heights)) == 500
    assert len(model.gelfand_tsetlin(heights)) == 501
    assert len(model.tiles(heights)) == 500 * 501
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * model.mask.size
