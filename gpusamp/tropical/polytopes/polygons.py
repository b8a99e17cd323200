"""Convex polygons with exact corners."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TypeAlias

Corner: TypeAlias = tuple[int, ...]
"""The point (x / w, y / w) in homogeneous coordinates (x, y, w)."""

Span: TypeAlias = tuple[Fraction, Fraction]


def height(plane: Sequence[int], functional: Sequence[int]) -> int:
    """The product of a plane and a functional."""
    return sum(a * b for a, b in zip(plane, functional, strict=True))


def reduced(coordinates: Iterable[int]) -> Corner:
    """The same corner in lowest terms."""
    corner = tuple(coordinates)
    divisor = math.gcd(*corner)
    return tuple(coordinate // divisor for coordinate in corner)


def box_corners(box: Sequence[Span]) -> list[tuple[Fraction, Fraction]]:
    """The corners of a box, anticlockwise."""
    (left, right), (bottom, top) = box
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def clip(polygon: Sequence[Corner], line: Sequence[int]) -> list[Corner]:
    """The part of a convex polygon where `height(line, corner) >= 0`; or nothing, if that has no area.

    >>> clip([(0, 0, 1), (2, 0, 1), (0, 2, 1)], (2, 0, -1))
    [(1, 0, 2), (2, 0, 1), (1, 3, 2)]
    """
    values = [height(line, corner) for corner in polygon]
    if max(values, default=0) <= 0:
        return []
    part = []
    for at, (corner, value) in enumerate(zip(polygon, values, strict=True)):
        after, next_value = polygon[at + 1 - len(polygon)], values[at + 1 - len(polygon)]
        if value >= 0:
            part.append(corner)
        if value * next_value < 0:
            part.append(
                reduced(abs(next_value) * a + abs(value) * b for a, b in zip(corner, after, strict=True))
            )
    return part
