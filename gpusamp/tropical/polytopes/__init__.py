"""Parametric inference: how the best explanation depends on the parameters.

From the ground up:

    integers, simplex, double_description, convexity    exact linear algebra and convex sets
    skeleton, cone, walk, polytope                      polytopes, normal fans and Minkowski sums
    layout, propagation, evaluation, family, families   models, and their recurrences on polytopes and numbers
    newton, functions                                   the explanations of one observation, and of all
    polygons, slices, intervals, regions                one or two parameters on a long sequence
"""
