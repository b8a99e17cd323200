import numpy as np
import pytest

from gpusamp import tropical as tp
from gpusamp.progress import silent
from gpusamp.tropical.polytopes.convexity import extreme_points
from gpusamp.tropical.polytopes.growth import grow_hull
from gpusamp.tropical.polytopes.integers import distinct, narrow, product


@pytest.mark.parametrize("lifted", [False, True])
@pytest.mark.parametrize("dim", [1, 2, 3, 4, 5])
@pytest.mark.parametrize(("side", "count", "scale"), [(3, 60, 1), (3, 150, 1), (30, 60, 1), (4, 12, 10**20)])
def test_it_finds_the_hull_even_if_answers_are_not_vertices(dim, lifted, side, count, scale):
    random = np.random.default_rng(dim)
    cloud = random.integers(0, side, (count, dim)).astype(object)
    points = distinct(narrow(np.column_stack([cloud[:, 0] * 2, cloud * scale])))[0]
    shuffled = random.permutation(points)

    def least(functionals, progress):
        return shuffled[product(functionals, shuffled.T).argmin(axis=1)]

    vertices, skeleton = grow_hull(least, dim + 1, lifted, 1, 1, silent)
    expected = tp.Polytope(points[extreme_points(points, lifted, 1e12)], tuple("abcdef"[: dim + 1 - lifted]))
    assert vertices.tolist() == expected.vertices.tolist()
    assert skeleton.normals.tolist() == expected.skeleton.normals.tolist()
    assert (skeleton.incidence != expected.skeleton.incidence).nnz == 0
    assert (skeleton.neighbours != expected.skeleton.neighbours).nnz == 0
