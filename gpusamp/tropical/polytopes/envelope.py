"""The lower envelope of planes that are known only through the lowest one at each point.

The planes found so far cut a convex frame into cells. Asking at a corner of a cell either confirms its plane
there or finds a lower one, which gets a cell of its own. The envelope is concave, so a plane that is right
at all the corners of its cell is right on the whole cell. When every corner is confirmed, the envelope is
complete. Corners are integer triples in homogeneous coordinates, so nothing is rounded.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from gpusamp.progress import Progress, silent
from gpusamp.tropical.polytopes import limits
from gpusamp.tropical.polytopes.polygons import Corner, clip, height
from gpusamp.tropical.polytopes.slices import Plane

TOO_MANY = "the box has at least {} regions"


def lower_envelope(
    frame: Sequence[Corner], lowest_at: Callable[[Corner], Plane], most: float, progress: Progress = silent
) -> dict[Plane, Sequence[Corner]]:
    """The polygon of each plane that is the lowest on some area of `frame`. Refuse more than `most`."""
    cells = _Cells(frame, lowest_at(frame[0]))
    confirmed: set[Corner] = set()
    waiting = list(frame)
    while waiting:
        corner = waiting.pop()
        if corner in confirmed or not cells.owners[corner]:
            continue
        confirmed.add(corner)
        lowest = lowest_at(corner)
        if height(lowest, corner) < cells.height(corner):
            waiting += cells.insert(lowest, corner)
            limits.check_size(len(cells.polygons), most, TOO_MANY)
        progress(len(confirmed), len(confirmed) + len(waiting))
    return cells.polygons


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
