"""Parametric inference: how the best explanation depends on the parameters.

From the ground up:

    integers, simplex, double_description, convexity    exact linear algebra and convex sets
    skeleton, cone, walk, polytope                      polytopes, normal fans and Minkowski sums
    layout, propagation, evaluation, family, families   models, and their recurrences on polytopes and numbers
    newton, functions                                   the explanations of one observation, and of all
    polygons, slices, intervals, regions                one or two parameters on a long sequence
"""

from gpusamp.tropical.polytopes.cone import NormalCone
from gpusamp.tropical.polytopes.families import HMMFamily, NetworkFamily, TreeFamily
from gpusamp.tropical.polytopes.family import Family
from gpusamp.tropical.polytopes.functions import InferenceFunction, InferenceFunctions, inference_functions
from gpusamp.tropical.polytopes.intervals import Robustness, robustness
from gpusamp.tropical.polytopes.newton import NewtonPolytope, Vertex, newton_polytope
from gpusamp.tropical.polytopes.polynomial import Polynomial
from gpusamp.tropical.polytopes.polytope import NormalFan, Polytope, minkowski_sum
from gpusamp.tropical.polytopes.regions import Region, RegionMap, region_map

__all__ = [
    "Family",
    "HMMFamily",
    "InferenceFunction",
    "InferenceFunctions",
    "NetworkFamily",
    "NewtonPolytope",
    "NormalCone",
    "NormalFan",
    "Polynomial",
    "Polytope",
    "Region",
    "RegionMap",
    "Robustness",
    "TreeFamily",
    "Vertex",
    "inference_functions",
    "minkowski_sum",
    "newton_polytope",
    "region_map",
    "robustness",
]
