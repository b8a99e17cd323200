"""The regions of two costs on each of which one Viterbi path is the best.

The planes found so far cut a box into cells. Decoding at a corner of a cell either confirms its plane
there or finds a lower one, which gets a cell of its own. The best cost is concave, so a plane that is
right at all the corners of its cell is right on the whole cell. When every corner is confirmed, the map is
complete. Corners are integer triples in homogeneous coordinates, so nothing is rounded.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from gpusamp.errors import InputError, check_choice
from gpusamp.progress import Progress, silent
from gpusamp.tropical.backend import BACKENDS
from gpusamp.tropical.hmm import HMM
from gpusamp.tropical.polytopes import limits
from gpusamp.tropical.polytopes.family import Group
from gpusamp.tropical.polytopes.integers import rational
from gpusamp.tropical.polytopes.intervals import Robustness, robustness
from gpusamp.tropical.polytopes.polygons import Corner, Span, box_corners, clip, height, reduced
from gpusamp.tropical.polytopes.slices import Plane, Slice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gpusamp.io.output import PathLike


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """A convex polygon with exact `corners`, anticlockwise.

    Inside it, the best path costs `uses[0] * x + uses[1] * y + fixed_cost`.
    """

    corners: tuple[tuple[Fraction, Fraction], ...]
    uses: tuple[int, int]
    fixed_cost: Fraction
    _slice: Slice

    def __repr__(self) -> str:
        return f"<Region with {len(self.corners)} corners, whose path uses the two costs {self.uses} times>"

    @property
    def witness(self) -> tuple[Fraction, Fraction]:
        """A point strictly inside."""
        x, y = (sum(values, Fraction(0)) / len(values) for values in zip(*self.corners, strict=True))
        return x, y

    @property
    def path(self) -> np.ndarray:
        """The best path (n,), decoded anew on each request so that a map holds no paths."""
        return self._slice.best(self._slice.functional(self.witness))[0]


@dataclass(frozen=True, eq=False)
class RegionMap:
    """The `regions` that tile a `box` of the costs of two `parameters`. The model itself is at `costs`.

    `states` has the names of the states, which the paths give by number.
    """

    parameters: tuple[str, ...]
    costs: tuple[Fraction | float, ...]
    box: tuple[Span, Span]
    regions: tuple[Region, ...]
    states: tuple[str, ...]

    def select(self, x: Any, y: Any) -> Region:
        """The region of a point in the box; on a border, the first of those that meet."""
        x, y = rational("x", x), rational("y", y)
        if not all(low <= cost <= high for cost, (low, high) in zip((x, y), self.box, strict=True)):
            raise InputError(f"the point ({float(x):g}, {float(y):g}) is outside the map")
        return min(
            self.regions, key=lambda region: region.uses[0] * x + region.uses[1] * y + region.fixed_cost
        )

    @property
    def current(self) -> Region | None:
        """The region of the model itself, if that is in the box."""
        inside = all(low <= cost <= high for cost, (low, high) in zip(self.costs, self.box, strict=True))
        return self.select(*self.costs) if inside else None

    def save(self, path: "PathLike", *, overwrite: bool = False) -> None:
        """Write the regions and their paths as JSON. Unless `overwrite`, an existing file is refused."""
        from gpusamp.io.parametric import robustness_document, write_json

        write_json(robustness_document(self.states, [], self), path, overwrite=overwrite)

    def plot(self) -> "Figure":
        """The regions, with the model's own marked."""
        from gpusamp.plot.parametric import plot_regions

        return plot_regions(self)


def region_map(
    hmm: HMM,
    obs: Any,
    x: Group,
    y: Group,
    x_range: Sequence[Any] | None = None,
    y_range: Sequence[Any] | None = None,
    *,
    backend: str = "auto",
    effort: float = 1,
    progress: Progress = silent,
) -> RegionMap:
    """Every Viterbi path of `obs` as the costs `x` and `y` vary, each with its exact region.

    The parameters are named as in `robustness`. A range is (low, high), by default a little more than
    the interval that `robustness` finds on `backend`.

    >>> hmm = HMM.from_costs([[0, 3], [3, 0]], [[0, 2], [2, 0]])
    >>> chart = region_map(hmm, "000011110", ("s01", "s10"), ("t01", "t10"), (1, 8), (1, 3))
    >>> len(chart.regions), chart.current.path.tolist()
    (3, [0, 0, 0, 0, 1, 1, 1, 1, 1])
    """
    check_choice("backend", backend, BACKENDS)
    effort, plane = limits.check_effort(effort), Slice.through(hmm, obs, [x, y])
    across, up = (
        _around(robustness(hmm, obs, group, backend=backend)) if given is None else _span(name, given)
        for group, name, given in zip((x, y), plane.names, (x_range, y_range), strict=True)
    )
    box = across, up
    frame = [reduced(plane.functional(corner)) for corner in box_corners(box)]
    cells = _Cells(frame, plane.best(frame[0])[1])
    most = effort * min(limits.REGIONS, limits.DECODING / (len(plane.codes) * plane.states**2))
    confirmed: set[Corner] = set()
    waiting = list(frame)
    while waiting:
        corner = waiting.pop()
        if corner in confirmed or not cells.owners[corner]:
            continue
        confirmed.add(corner)
        lowest = plane.best(corner)[1]
        if height(lowest, corner) < cells.height(corner):
            waiting += cells.insert(lowest, corner)
            limits.check_size(len(cells.polygons), most, "the box has at least {} regions")
        progress(len(confirmed), len(confirmed) + len(waiting))

    def in_costs(corner: Corner) -> tuple[Fraction, Fraction]:
        scale = corner[2] * plane.denominator
        return Fraction(corner[0], scale), Fraction(corner[1], scale)

    regions = (
        Region(tuple(map(in_costs, polygon)), (a, b), Fraction(rest, plane.denominator), plane)
        for (a, b, rest), polygon in sorted(cells.polygons.items())
    )
    return RegionMap(plane.names, plane.here, box, tuple(regions), hmm.states)


class _Cells:
    """The lower envelope of some planes over a box: each plane's polygon, and the planes at each corner."""

    def __init__(self, frame: Sequence[Corner], first: Plane) -> None:
        self.frame = frame
        self.polygons: dict[Plane, Sequence[Corner]] = {}
        self.owners: defaultdict[Corner, set[Plane]] = defaultdict(set)
        self._set(first, frame)

    def height(self, corner: Corner) -> int:
        return height(next(iter(self.owners[corner])), corner)

    def insert(self, new: Plane, corner: Corner) -> Sequence[Corner]:
        """Add a plane that is lower at `corner`, and return its polygon. The cells it cuts are connected."""
        cut, stack = set(self.owners[corner]), list(self.owners[corner])
        while stack:
            old = stack.pop()
            for other in self.polygons[old]:
                if height(new, other) < height(old, other):
                    stack += self.owners[other] - cut
                    cut |= self.owners[other]
        polygon = self.frame
        for old in cut:
            rise = [a - b for a, b in zip(new, old, strict=True)]
            polygon = clip(polygon, [-value for value in rise])
            self._set(old, clip(self.polygons[old], rise))
        self._set(new, polygon)
        return polygon

    def _set(self, plane: Plane, polygon: Sequence[Corner]) -> None:
        for corner in self.polygons.pop(plane, ()):
            self.owners[corner].remove(plane)
        for corner in polygon:
            self.owners[corner].add(plane)
        if polygon:
            self.polygons[plane] = polygon


def _around(interval: Robustness) -> Span:
    """The interval with a margin, which is modest because regions can be dense just outside.

    An infinite end is first brought to 1 from the model's cost.
    """
    if not isinstance(cost := interval.cost, Fraction):
        raise InputError(f"the model's own cost of {interval.parameter} is inf, so give a range for it")
    low = interval.low if isinstance(interval.low, Fraction) else cost - 1
    high = interval.high if isinstance(interval.high, Fraction) else cost + 1
    margin = min(cost - low, high - cost) / 2 or Fraction(1, 10)
    return low - margin, high + margin


def _span(name: str, given: Sequence[Any]) -> Span:
    ends = [rational(f"an end of the range of {name}", end) for end in np.array(given, object).ravel()]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError(f"the range of {name} must be a low cost and a higher one, not {given!r}")
    return ends[0], ends[1]
