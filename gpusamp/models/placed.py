"""What the models with one value on each site of a graph share."""

from typing import Any, SupportsInt

from numpy.typing import NDArray

from gpusamp.geometry.places import Place
from gpusamp.lattice.model import Model, set_fields, widen


class Placed(Model):
    """A model on the sites of a `graph`, whose objects are the `values` of its heights."""

    graph: Any
    place: Place

    def take_graph(self, graph: Any, positions: Any) -> None:
        """Set `place`, and the fields `graph` and `positions`, from what the user gave."""
        place = Place.of(graph, positions)
        set_fields(self, place=place, graph=place.graph, positions=place.positions)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.place.shape

    def decode(self, heights: NDArray) -> NDArray:
        return self.values(widen(heights))

    def site_name(self, number: SupportsInt) -> str:
        return f"site {self.place.site(int(number))!r}"


def describe_pins(boundary: int | None, fixed: Any) -> str:
    """The end of a model's description.

    >>> describe_pins(0, {"a": 1})
    ', boundary 0, 1 fixed'
    """
    return ("" if boundary is None else f", boundary {boundary}") + (
        f", {len(fixed):,} fixed" if fixed else ""
    )
