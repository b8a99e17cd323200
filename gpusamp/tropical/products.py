"""(min,+) products of matrices, powers and closure.

A product is cut into tiles of the result, and each tile absorbs one slab of the inner dimension at a time.
So the only intermediate is a slab of one tile, whatever the size of the matrices.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpusamp.devices import check_memory
from gpusamp.errors import InputError, check_choice, check_integer
from gpusamp.tropical.backend import BACKENDS, Array, Backend, choose_backend
from gpusamp.tropical.costs import as_numbers, first_true, place, refuse_entries
from gpusamp.tropical.minima import FAN_IN, first_least, least

INT_INF = int(np.iinfo(np.int64).max)
"""Infinity in an int64 matrix."""

_LARGEST_INTEGER = 2**60
_STAND_IN = 2**62 - 1  # for INT_INF: twice it fits, and any sum with it exceeds every finite sum


def matmul(
    a: ArrayLike, b: ArrayLike, *, argmin: bool = False, backend: str = "auto", kernel: str = "xla"
) -> Any:
    """`c[..., i, j] = min over k of a[..., i, k] + b[..., k, j]`, with the shapes of `numpy.matmul`.

    The zero is inf, or `INT_INF` in int64 matrices. Integers give int64, exactly.
    With `argmin`, the result is `(c, k)`: the lowest best k as int64, or -1 where c is infinite.
    `kernel="pallas"` runs the tiled GPU kernel; without a GPU it is interpreted, slowly.

    >>> matmul([[0, 1], [np.inf, 0]], [[5, 2], [1, np.inf]]).tolist()
    [[2.0, 2.0], [1.0, inf]]
    """
    check_choice("kernel", kernel, ("xla", "pallas"))
    if kernel == "pallas" and (argmin or backend == "numpy"):
        raise InputError("kernel='pallas' needs the JAX backend, and has no argmin")
    a, b = as_numbers("a", a), as_numbers("b", b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise InputError(f"cannot multiply shapes {a.shape} and {b.shape}: the inner lengths must agree")
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise InputError(
            f"cannot multiply shapes {a.shape} and {b.shape}: batches do not broadcast"
        ) from None
    shape = batch + a.shape[-2:-1] + (b.shape[-1:] if b.ndim > 1 else ())
    check_memory(
        "the product",
        (32 if argmin else 16) * math.prod(shape),
        "multiply fewer or smaller matrices at a time",
    )
    name = "jax" if kernel == "pallas" and backend == "auto" else backend
    engine = choose_backend(name, math.prod(shape) * a.shape[-1])

    integral = a.dtype.kind != "f" and b.dtype.kind != "f"
    left, right = _integer_operands(a, b) if integral else _float_operands(a, b)
    left, right = np.atleast_2d(left), right[:, None] if right.ndim == 1 else right
    if not (math.prod(shape) and a.shape[-1]):
        c, index = np.full(shape, _zero(left.dtype), left.dtype), np.zeros(math.prod(shape), np.int64)
    elif kernel == "pallas":
        c, index = _in_pallas(engine, left, right, batch), np.empty(0, np.int64)
    else:
        c, index = _in_tiles(engine, left, right, batch, argmin)
    if integral:
        finite = c <= 2 * _LARGEST_INTEGER
        c = np.where(finite, np.where(finite, c, 0).astype(np.int64), INT_INF)
    c = c.reshape(shape)
    if argmin:
        return c[()], np.where(c == (INT_INF if integral else math.inf), -1, index.reshape(shape))[()]
    return c[()]


def matrix_power(a: ArrayLike, exponent: int, *, backend: str = "auto") -> np.ndarray:
    """The least cost of a walk of exactly `exponent` steps from i to j, shaped like `a` (..., n, n).

    >>> matrix_power([[9, 1], [2, 9]], 1001).tolist()
    [[1509, 1501], [1502, 1509]]
    """
    check_choice("backend", backend, BACKENDS)
    exponent = check_integer("exponent", exponent)
    square = _as_squares(a)
    if not exponent:
        return _identity(square)
    power = square
    for bit in f"{exponent:b}"[1:]:
        power = _longer(power, power, backend)
        if bit == "1":
            power = _longer(power, square, backend)
    return power


def closure(a: ArrayLike, *, backend: str = "auto") -> np.ndarray:
    """The least cost of any walk from i to j, shaped like `a` (..., n, n). A negative cycle is an error.

    >>> closure([[np.inf, 1, 5], [np.inf, np.inf, 2], [np.inf, np.inf, np.inf]]).tolist()
    [[0.0, 1.0, 3.0], [inf, 0.0, 2.0], [inf, inf, 0.0]]
    """
    square = _as_squares(a)
    walks = np.minimum(square, _identity(square))
    for _ in range(square.shape[-1].bit_length()):
        shorter, walks = walks, _longer(walks, walks, backend)
        if (negative := np.diagonal(walks, axis1=-2, axis2=-1) < 0).any():
            *matrix, node = first_true(negative)
            raise InputError(
                f"{place('a', matrix)} has no closure: a walk from node {node} to itself is negative"
            )
        if np.array_equal(walks, shorter):
            break
    return walks


def _longer(walks: np.ndarray, more: np.ndarray, backend: str) -> np.ndarray:
    """The product of two powers. If their entries are too large, the error says that they grew so."""
    try:
        _magnitude("walks", walks)
    except InputError:
        raise InputError("the costs of the walks outgrow 2**60; give a as floats") from None
    return matmul(walks, more, backend=backend)


def _as_squares(a: ArrayLike) -> np.ndarray:
    """A checked copy, in the type that its products have."""
    array = as_numbers("a", a)
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        raise InputError(f"a must have shape (..., n, n), not {array.shape}")
    _magnitude("a", array)
    return array.astype(np.result_type(array, np.float32) if array.dtype.kind == "f" else np.int64)


def _identity(like: np.ndarray) -> np.ndarray:
    identity = np.full_like(like, math.inf if like.dtype.kind == "f" else INT_INF)
    np.einsum("...ii->...i", identity)[...] = 0
    return identity


def _zero(dtype: np.dtype) -> float:
    return math.inf if dtype.kind == "f" else _STAND_IN


def _infinite(array: np.ndarray) -> np.ndarray:
    return array == (math.inf if array.dtype.kind == "f" else np.int64(INT_INF))


def _magnitude(name: str, array: np.ndarray) -> float:
    """The largest absolute value of a finite entry. Refuse NaN, -inf and integers that could overflow."""
    low, high = array.min(initial=0).item(), array.max(initial=0).item()
    if not low > -math.inf:
        refuse_entries(name, array, ~(array > -math.inf), "an entry is a real number or inf")
    if high in (math.inf, INT_INF):
        high = np.where(_infinite(array), 0, array).max().item()
    if array.dtype.kind != "f" and max(-low, high) > _LARGEST_INTEGER:
        beyond = ((array > _LARGEST_INTEGER) | (array < -_LARGEST_INTEGER)) & ~_infinite(array)
        refuse_entries(name, array, beyond, "an integer lies within 2**60 of 0, or is INT_INF")
    return max(-low, high)


def _as_type(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.dtype.kind == "f":
        return array.astype(dtype, copy=False)
    return np.where(_infinite(array), dtype.type(_zero(dtype)), array.astype(dtype))


def _float_operands(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    dtype = np.result_type(a, b, np.float32)
    if _magnitude("a", a) + _magnitude("b", b) > float(np.finfo(dtype).max):
        raise InputError(f"the sums would overflow {dtype}; write an absent entry as inf")
    return _as_type(a, dtype), _as_type(b, dtype)


def _integer_operands(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fastest type in which every sum is exact."""
    largest = _magnitude("a", a) + _magnitude("b", b)
    dtype = np.dtype(np.float32 if largest <= 2**24 else np.float64 if largest <= 2**53 else np.int64)
    return _as_type(a, dtype), _as_type(b, dtype)


def _stacked(array: np.ndarray, batch: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The matrices along one axis, and which of them each member of the broadcast `batch` uses."""
    own = array.shape[:-2]
    which = np.broadcast_to(np.arange(math.prod(own)).reshape(own), batch).ravel()
    return array.reshape(-1, *array.shape[-2:]), which


def _cut(length: int, most: int) -> tuple[int, list[slice]]:
    """Pieces of one size, so that they share a compilation. The last may overlap the one before."""
    size = -(-length // -(-length // most))
    return size, [slice(at, at + size) for at in (*range(0, length - size, size), length - size)]


def _in_tiles(
    backend: Backend, a: np.ndarray, b: np.ndarray, batch: tuple[int, ...], argmin: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The products (count, m, n), with their argmin if it is wanted."""
    (a, which_a), (b, which_b) = _stacked(a, batch), _stacked(b, batch)
    side = 256 if backend.on_host else 2048
    (height, rows), (width, columns) = _cut(a.shape[1], side), _cut(b.shape[2], side)
    depth, members = _cut(len(which_a), side**2 // (height * width) if height * width <= 1024 else 1)
    slab = min(FAN_IN * max(4096 // (height * width * depth), 1), a.shape[2])
    c = np.empty((len(which_a), a.shape[1], b.shape[2]), a.dtype)
    index = np.empty(c.shape if argmin else 0, np.int64)
    if extra := -a.shape[2] % slab:
        a = np.pad(a, ((0, 0), (0, 0), (0, extra)), constant_values=_zero(a.dtype))
        b = np.pad(b, ((0, 0), (0, extra), (0, 0)), constant_values=_zero(b.dtype))

    def fill(tile: tuple[slice, slice, slice]) -> None:
        some, row, column = tile
        if depth == 1:
            left, right = a[which_a[some.start], row], b[which_b[some.start], :, column]
        else:
            left, right = (
                np.moveaxis(x, 0, -1) for x in (a[which_a[some], row], b[which_b[some], :, column])
            )
        best, at = backend.compile(_tile, slab, argmin)(left, right)
        c[tile] = np.moveaxis(np.atleast_3d(best), -1, 0)
        if argmin:
            index[tile] = np.moveaxis(np.atleast_3d(at), -1, 0)

    backend.for_each(fill, list(itertools.product(members, rows, columns)))
    return c, index


def _tile(backend: Backend, size: int, argmin: bool, a: Array, b: Array) -> tuple[Array, Array]:
    """(m, inner, ...) and (inner, n, ...) give (m, n, ...), by slabs of this `size`."""
    xp, shape = backend.xp, (len(a), *b.shape[1:])
    a = xp.moveaxis(a.reshape(len(a), -1, size, *a.shape[2:]), 0, 2)
    b = b.reshape(-1, size, *b.shape[1:])

    def absorb(slab: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        best, index = state
        terms = a[slab][:, :, None], b[slab][:, None]
        cost = least(*terms, so_far=best)
        if argmin:
            index = xp.where(cost < best, xp.int32(slab * size) + first_least(*terms), index)
        return cost, index

    start = xp.full(shape, _zero(a.dtype), a.dtype), xp.zeros(shape, np.int32) if argmin else None
    return backend.loop(len(a), absorb, start)


def _in_pallas(backend: Backend, a: np.ndarray, b: np.ndarray, batch: tuple[int, ...]) -> np.ndarray:
    from gpusamp.tropical.pallas import product

    (a, which_a), (b, which_b) = _stacked(a, batch), _stacked(b, batch)
    with backend.precise():
        return np.array(product(a[which_a], b[which_b], _zero(a.dtype), interpret=backend.on_host))
