"""The few operations in which NumPy and JAX differ, so that each kernel is written once."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gpusamp.devices import thread_count, worth_compiling
from gpusamp.errors import InputError, check_choice
from gpusamp.pool import thread_map

Array: TypeAlias = Any
"""A NumPy array, a JAX array or a JAX tracer."""

BACKENDS = ("auto", "jax", "numpy")
_MOST_THREADS = 16  # each holds the temporaries of one job

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Backend:
    """An array library.

    `loop(count, body, state)` applies `state = body(i, state)` for i = 0 .. count - 1.
    `scan(body, state, items)` applies `state, outputs = body(state, item)` along axis 0 of an array, or of
    a tuple of arrays. It returns the last state, and the tuple of `outputs`, each stacked.
    `loop_while(condition, body, state)` applies `state = body(state)` as long as `condition(state)` holds.
    `add_at(array, places, values)` is `np.add.at` on a flat array, which it returns and may reuse.
    `put(array, index, value)` returns the array with that entry set, and may reuse its memory.
    `compile(kernel, *constants)` is `kernel(backend, *constants, *arrays)` as a function of the arrays,
    to be called inside `with precise():`, which turns on 64-bit types for this thread alone.
    """

    name: str
    xp: ModuleType
    loop: Callable[[Any, Callable[[Any, Any], Any], Any], Any]
    scan: Callable[[Callable[[Any, Any], Any], Any, Any], Any]
    put: Callable[[Array, Any, Array], Array]
    jit: Callable[[Callable[..., Any]], Callable[..., Any]]
    precise: Callable[[], AbstractContextManager[Any]]
    loop_while: Callable[[Callable[[Any], Any], Callable[[Any], Any], Any], Any]
    add_at: Callable[[Array, Array, Array], Array]
    on_host: bool = True

    @functools.lru_cache(maxsize=128)  # noqa: B019 - the few backends live for ever
    def compile(self, kernel: Callable[..., Any], *constants: Any) -> Callable[..., Any]:
        return self.jit(functools.partial(kernel, self, *constants))

    def place(self, arrays: Any, like: Array = None) -> Any:
        """An array, or a list or tuple of them, on the device: by default JAX's own, or else that of `like`.

        This is an explicit transfer, which JAX's transfer guard allows, and it keeps 64-bit types.
        """
        if self is NUMPY:
            return arrays
        import jax

        devices = () if like is None or is_traced(like) else like.devices()
        device = next(iter(devices)) if len(devices) == 1 else None
        with self.precise():
            return jax.device_put(jax.tree.map(_fresh, arrays), device)

    def in_jit(self) -> bool:
        """Whether the caller is inside `jax.jit`, where even a kernel on constants returns tracers."""
        return is_traced(self.place(np.zeros(())))

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        """Yield `work(job)` for each job in order, with 64-bit types on. JAX on a CPU uses threads."""

        def run(job: Job) -> Result:
            with self.precise():
                return work(job)

        threaded = self is not NUMPY and self.on_host and len(jobs) > 1
        return thread_map(run, jobs, min(thread_count(), _MOST_THREADS) if threaded else 1)

    def for_each(self, work: Callable[[Job], None], jobs: Sequence[Job]) -> None:
        """Run `work(job)` for each job as `map` does, and discard what it returns."""
        for _ in self.map(work, jobs):
            pass


def _loop(count: int, body: Callable[[int, Any], Any], state: Any) -> Any:
    for index in range(count):
        state = body(index, state)
    return state


def _scan(body: Callable[[Any, Any], Any], state: Any, items: Any) -> tuple[Any, tuple[np.ndarray, ...]]:
    history = []
    for item in zip(*items, strict=True) if isinstance(items, tuple) else items:
        state, outputs = body(state, item)
        history.append(outputs)
    return state, tuple(np.array(column) for column in zip(*history, strict=True))


def _put(array: np.ndarray, index: Any, value: np.ndarray) -> np.ndarray:
    array[index] = value
    return array


def _loop_while(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    while condition(state):
        state = body(state)
    return state


def _add_at(array: np.ndarray, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    np.add.at(array, places, values)
    return array


NUMPY = Backend(
    "numpy",
    np,
    _loop,
    _scan,
    _put,
    jit=lambda kernel: kernel,
    precise=contextlib.nullcontext,
    loop_while=_loop_while,
    add_at=_add_at,
)


def _fresh(value: Any) -> Any:
    """A new view of a NumPy array.

    Once a jitted function has used an array as a 32-bit constant, JAX hands out that copy whenever it meets
    the same object, even with 64-bit types on.
    """
    return value.view() if isinstance(value, np.ndarray) else value


def _jax_backend() -> Backend:
    import jax

    return _jax_on(jax.default_backend() == "cpu")


@functools.cache
def _jax_on(host: bool) -> Backend:
    """A gradient recomputes each step of a scan, and so stores only the states."""
    import jax

    return Backend(
        "jax",
        jax.numpy,
        loop=lambda count, body, state: jax.lax.fori_loop(0, count, body, state),
        scan=lambda body, state, items: jax.lax.scan(jax.checkpoint(body, prevent_cse=False), state, items),
        put=lambda array, index, value: jax.lax.dynamic_update_index_in_dim(array, value, index, 0),
        jit=jax.jit,
        precise=lambda: jax.enable_x64(True),
        loop_while=jax.lax.while_loop,
        add_at=lambda array, places, values: array.at[places].add(values, wrap_negative_indices=False),
        on_host=host,
    )


def choose_backend(
    name: str, operations: float = math.inf, *, calls: int = 0, kernels: float = 1, like: Array = None
) -> Backend:
    """The backend called `name`.

    "auto" is JAX if that can be imported and the job is `worth_compiling`, or if the caller gave a JAX array,
    `like`, and there is an accelerator.

    >>> choose_backend("auto", operations=1000).name
    'numpy'
    """
    check_choice("backend", name, BACKENDS)
    if name == "auto" and not backend_of(like).on_host:
        return backend_of(like)
    if name == "numpy" or (name == "auto" and not worth_compiling(operations, calls=calls, kernels=kernels)):
        return NUMPY
    try:
        import jax  # noqa: F401
    except ImportError as error:
        if name == "jax":
            raise InputError(f"backend='jax' needs jax, which cannot be imported: {error}") from error
        return NUMPY
    return _jax_backend()


def is_jax(value: object) -> bool:
    """Whether `value` is a JAX array or tracer. Asking does not import JAX."""
    return isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))


def is_traced(value: object) -> bool:
    """Whether `value` stands for an array inside `jit`, `vmap` or `grad`, so that it cannot be read."""
    return is_jax(value) and isinstance(value, sys.modules["jax"].core.Tracer)


def first_jax(*given: Any) -> Array | None:
    """The first JAX array that is one of `given`, or an item or value of one; or None."""
    if not sys.modules.get("jax"):
        return None
    for value in given:
        items = value.values() if isinstance(value, Mapping) else value
        for item in items if isinstance(value, Mapping | list | tuple) else [value]:
            if type(item) not in (int, float, str) and is_jax(item):
                return item
    return None


def backend_of(*arrays: Any) -> Backend:
    """JAX if any of `arrays` is a JAX array, and otherwise NumPy."""
    return _jax_backend() if any(map(is_jax, arrays)) else NUMPY


def fetched(values: Any) -> Any:
    """`values`, with each JAX array in it as a NumPy array. The transfer is explicit."""
    if not (jax := sys.modules.get("jax")):
        return values
    leaves, structure = jax.tree.flatten(values)
    if any(map(is_traced, leaves)):
        raise InputError("this input cannot be traced; inside jit, vmap or grad, use tp.kernels")
    return structure.unflatten(jax.device_get(leaf) if is_jax(leaf) else leaf for leaf in leaves)


def returned(result: Any, like: Array | None) -> Any:
    """The arrays and floats in `result`, as JAX arrays on the device of `like`; or in NumPy, if that is None.

    JAX arrays come in the caller's types, which have 32 bits unless `jax_enable_x64` is on. So call this
    outside `precise()`. Lists and tuples keep their form.
    """
    if not (jax := sys.modules.get("jax")):
        return result
    if like is None:
        return jax.tree.map(lambda leaf: np.array(fetched(leaf)) if is_jax(leaf) else leaf, result)
    backend, (leaves, structure) = _jax_backend(), jax.tree.flatten(result)
    leaves = [leaf if is_jax(leaf) else np.asarray(leaf) for leaf in leaves]
    dtypes = tuple(jax.dtypes.canonicalize_dtype(leaf.dtype) for leaf in leaves)
    if any(map(is_jax, leaves)):
        with backend.precise():
            return structure.unflatten(backend.compile(_cast, dtypes)(backend.place(leaves, like)))
    return structure.unflatten(backend.place(_cast(NUMPY, dtypes, leaves), like))


def _cast(backend: Backend, dtypes: Sequence[np.dtype], arrays: Sequence[Array]) -> list[Array]:
    return [backend.xp.asarray(array, dtype) for array, dtype in zip(arrays, dtypes, strict=True)]


def power_of_two(size: int) -> int:
    """The least power of two that holds `size`. Padding to it lets many sizes share one compilation."""
    return 1 << max(int(size) - 1, 0).bit_length()
