"""Pictures of polytopes, of their normal fans, and of the regions of two parameters."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

from gpusamp.devices import check_memory
from gpusamp.errors import InputError
from gpusamp.plot.figure import new_figure, plain_text
from gpusamp.tropical.polytopes.integers import over_one_denominator
from gpusamp.tropical.polytopes.layout import as_text
from gpusamp.tropical.polytopes.polygons import box_corners, clip

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpusamp.tropical import Polytope, RegionMap

_MOST_LABELS, _LONGEST_LABEL = 32, 16
_EDGE_BYTES = 500  # what Matplotlib holds for one line segment
_INK, _MARK = "#26456e", "#c4302b"


def plot_polytope(polytope: Polytope) -> Figure:
    """The vertices and edges: in the polytope's own coordinates up to dimension 3, and projected beyond.

    >>> from gpusamp.tropical import Polytope
    >>> plot_polytope(Polytope.hull([[0, 0], [2, 0], [0, 1]])).axes[0].get_title()
    'dimension 2, 3 vertices'
    """
    from matplotlib.collections import LineCollection
    from mpl_toolkits.mplot3d.art3d import Line3DCollection

    check_memory("the picture", _EDGE_BYTES * len(polytope.edges), "tie or fix some parameters")
    points, names = polytope.vertices[:, polytope.axes].astype(float), _axis_names(polytope)
    if polytope.lifted:
        points[:, -1] /= polytope.denominator
    title = f"dimension {polytope.dim}, {len(points):,} vertices"
    if polytope.dim > 3:  # onto a plane in general position, so that no two vertices coincide
        plane = np.linalg.qr(np.random.default_rng(1).normal(size=(polytope.dim, 2)))[0]
        points, names, title = (points - points.mean(axis=0)) @ plane, [], f"{title}, projected to a plane"
    points = np.pad(points, ((0, 0), (0, max(2 - points.shape[1], 0))))

    figure, solid = new_figure(6, 5.5), points.shape[1] == 3
    axes: Any = figure.add_subplot(projection="3d" if solid else None, title=title)
    thin = min(1.0, 10 / np.sqrt(len(points)))
    axes.scatter(*points.T, s=22 * thin**2, color=_MARK, zorder=3)
    lines = Line3DCollection if solid else LineCollection
    axes.add_collection(lines(list(points[polytope.edges]), colors=_INK, linewidths=thin), autolim=False)
    for point, label in zip(points, _labels(polytope), strict=False):
        axes.text(*point, f" {label}", fontsize=8, va="bottom")
    axes.margins(0.12)
    for axis, name in itertools.zip_longest("xyz"[: points.shape[1]], names):
        if name is None:
            axes.set(**{f"{axis}ticks": []})
        else:
            axes.set(**{f"{axis}label": name})
            axes.locator_params(axis, integer=True)
    return figure


def plot_fan(polytope: Polytope) -> Figure:
    """The normal cones: in the plane of two costs, or on the sphere of three.

    >>> from gpusamp.tropical import Polytope
    >>> plot_fan(Polytope.hull([[0, 0], [2, 0], [0, 1]], "ab")).axes[0].get_xlabel()
    'cost of a'
    """
    varying = polytope.dim - polytope.lifted
    if varying > 3 - polytope.lifted or varying == 0:
        raise InputError(
            f"this fan has {varying} independent costs, and a picture holds 1 to {3 - polytope.lifted}; "
            "tie or fix parameters to get there"
        )
    figure = new_figure(7.5, 4.5) if varying == 3 else new_figure(6, 5.5)
    axes = _fan_on_sphere(figure, polytope) if varying == 3 else _fan_in_plane(figure, polytope)
    axes.set_title(f"{len(polytope.vertices):,} normal cones")
    return figure


def plot_regions(chart: RegionMap) -> Figure:
    """The regions, with the model's own marked.

    >>> from gpusamp.tropical import HMM, region_map
    >>> hmm = HMM.from_costs([[0, 3], [3, 0]], [[0, 2], [2, 0]])
    >>> plot_regions(region_map(hmm, "000011110", "s01", "t01", (1, 8), (1, 3))).axes[0].get_ylabel()
    'cost of t01'
    """
    figure, (x, y) = new_figure(6.5, 5.5), map(plain_text, chart.parameters)
    axes = figure.add_subplot(
        title=f"Viterbi paths: {len(chart.regions):,}", xlabel=f"cost of {x}", ylabel=f"cost of {y}"
    )
    _tile(axes, [region.corners for region in chart.regions])
    if current := chart.current:
        axes.fill(*np.array(current.corners, float).T, facecolor="white", edgecolor=_MARK, linewidth=1.2)
        axes.plot(*map(float, chart.costs), "+", color=_MARK, markersize=10, label="the model, in its region")
        figure.legend(loc="outside lower center", frameon=False)
    axes.set(xlim=tuple(map(float, chart.box[0])), ylim=tuple(map(float, chart.box[1])))
    return figure


def _fan_in_plane(figure: Figure, polytope: Polytope) -> Axes:
    """A box around all the corners of the fan. Costs other than those on the axes are 0, at no loss."""
    columns = polytope.axes[: polytope.dim - polytope.lifted]
    corners = [[Fraction(0)] * 2]
    if polytope.lifted:
        rays = [ray for ray in polytope.skeleton.normals.tolist() if ray[-1]]
        corners = [
            [Fraction(cost, ray[-1] * polytope.denominator) for cost in [*ray[:-1], 0][:2]] for ray in rays
        ]
    box = []
    for values in zip(*corners, strict=True):
        margin = max(Fraction(1), (max(values) - min(values)) / 4)
        box.append((min(values) - margin, max(values) + margin))

    polygons = []
    for vertex in range(len(polytope.vertices)):
        cone = polytope.normal_cone(vertex)
        polygon = [tuple(over_one_denominator([*corner, Fraction(1)])[0]) for corner in box_corners(box)]
        for row, constant in zip(cone.inequalities[:, columns].tolist(), cone.constants, strict=True):
            polygon = clip(polygon, over_one_denominator([*map(Fraction, [*row, 0][:2]), constant])[0])
        polygons.append([(Fraction(x, scale), Fraction(y, scale)) for x, y, scale in polygon])

    x, y = [*(f"cost of {name}" for name in _axis_names(polytope)[: len(columns)]), ""][:2]
    axes = figure.add_subplot(
        xlabel=x, ylabel=y, xlim=tuple(map(float, box[0])), ylim=tuple(map(float, box[1]))
    )
    axes.yaxis.set_visible(len(columns) == 2)
    _tile(axes, polygons)
    for outline, label in zip(polygons, _labels(polytope), strict=False):
        points = np.array(outline, float)
        (across, up), share = points.mean(axis=0), np.ptp(points[:, 0]) / np.ptp(axes.get_xlim())
        axes.text(across, up, label, ha="center", va="center", fontsize=min(8, 500 * share / len(label)))
    return axes


def _fan_on_sphere(figure: Figure, polytope: Polytope) -> Axes:
    """Each wall is an arc of a great circle, between the two rays that its edge's cones share."""

    def angles(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = vectors.T
        return np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))

    axes, cones = figure.add_subplot(projection="mollweide"), polytope.normal_fan.cones
    axes.set(xticks=[], yticks=[])
    rays = polytope.skeleton.normals.astype(float)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    for one, other in polytope.edges:
        start, end = rays[np.intersect1d(cones[one], cones[other])]
        longitude, latitude = angles(np.linspace(start, end, 201)[1:-1])
        longitude[1:][np.abs(np.diff(longitude)) > np.pi] = np.nan  # the arc crosses the seam
        axes.plot(longitude, latitude, color=_INK, linewidth=min(1.0, 10 / np.sqrt(len(cones))))
    for cone, label in zip(cones, _labels(polytope), strict=False):
        longitude, latitude = angles(rays[cone].sum(axis=0))
        axes.text(float(longitude), float(latitude), label, ha="center", va="center", fontsize=8)
    centre, east, north = _axis_names(polytope)
    axes.set_xlabel(f"directions of costs: {centre} at the centre, {east} 90° east of it, {north} at the top")
    return axes


def _tile(axes: Axes, polygons: Sequence[Sequence[tuple[Fraction, Fraction]]]) -> None:
    """Fill the polygons, so that two with a side in common differ in colour."""
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection

    graph, sides = nx.empty_graph(len(polygons)), dict[frozenset, int]()
    for number, polygon in enumerate(polygons):
        for side in map(frozenset, itertools.pairwise([*polygon, polygon[0]])):
            if sides.setdefault(side, number) != number:
                graph.add_edge(sides[side], number)
    colours = nx.greedy_color(graph, "smallest_last")
    axes.add_collection(
        PolyCollection(
            [np.array(polygon, float) for polygon in polygons],
            facecolors=[colormaps["Set3"](colours[number]) for number in graph],
            edgecolors=_INK,
            linewidths=min(0.8, 6 / np.sqrt(len(polygons))),
        )
    )


def _axis_names(polytope: Polytope) -> list[str]:
    return [plain_text([*polytope.parameters, "fixed cost"][axis]) for axis in polytope.axes]


def _labels(polytope: Polytope) -> list[str]:
    """The explanations, if this is a Newton polytope and they are few and short."""
    few = len(polytope.vertices) <= _MOST_LABELS
    labels = list(map(as_text, getattr(polytope, "explanations", ()))) if few else []
    return list(map(plain_text, labels)) if all(len(label) <= _LONGEST_LABEL for label in labels) else []
