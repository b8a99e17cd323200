"""Parametric inference: how the best explanation depends on the parameters.

From the ground up:

    integers, simplex, double_description, convexity    exact linear algebra and convex sets
    skeleton, cone, symmetry, orbits                    faces, normal cones and their symmetries
    kernels, graphs, frontier, walk, polytope           Minkowski sums in batches, and polytopes
    forms, polynomial                                   linear forms and polynomials in the parameters
    layout, propagation, evaluation, family, families   models, and their recurrences on polytopes and numbers
    newton, functions                                   the explanations of one observation, and of all
    polygons, envelope, slices, intervals, regions      one or two parameters on a long sequence
    rescaling, curves, surfaces                         the same for probabilities, whose rows sum to 1
"""
