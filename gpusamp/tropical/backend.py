"""The few operations in which NumPy and JAX differ, so that each kernel is written once."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gpusamp.devices import thread_count, worth_compiling
from gpusamp.errors import check_choice, require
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
    `put(array, index, value)` returns the array with that entry set, and may reuse its memory.
    `compile(kernel, *constants)` is `kernel(backend, *constants, *arrays)` as a function of the arrays,
    to be called inside `with precise():`, which turns on 64-bit types for this thread alone.
    """

    name: str
    xp: ModuleType
    loop: Callable[[Any, Callable[[Any, Any], Any], Any], Any]
    put: Callable[[Array, Any, Array], Array]
    jit: Callable[[Callable[..., Any]], Callable[..., Any]]
    precise: Callable[[], AbstractContextManager[Any]]
    on_host: bool = True

    @functools.lru_cache(maxsize=128)  # noqa: B019 - there are two backends, and both live for ever
    def compile(self, kernel: Callable[..., Any], *constants: Any) -> Callable[..., Any]:
        return self.jit(functools.partial(kernel, self, *constants))

    def place(self, array: np.ndarray) -> Array:
        """`array` on the device, so that it is copied there once and not for each call of a kernel."""
        with self.precise():
            return self.xp.asarray(array)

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


def _put(array: np.ndarray, index: Any, value: np.ndarray) -> np.ndarray:
    array[index] = value
    return array


NUMPY = Backend("numpy", np, _loop, _put, jit=lambda kernel: kernel, precise=contextlib.nullcontext)


@functools.cache
def _jax_backend() -> Backend:
    import jax

    return Backend(
        "jax",
        jax.numpy,
        loop=lambda count, body, state: jax.lax.fori_loop(0, count, body, state),
        put=lambda array, index, value: jax.lax.dynamic_update_index_in_dim(array, value, index, 0),
        jit=jax.jit,
        precise=lambda: jax.enable_x64(True),
        on_host=jax.default_backend() == "cpu",
    )


def choose_backend(name: str, operations: float = math.inf, *, calls: int = 0, kernels: float = 1) -> Backend:
    """The backend called `name`. "auto" is JAX if that is installed and the job is `worth_compiling`.

    >>> choose_backend("auto", operations=1000).name
    'numpy'
    """
    check_choice("backend", name, BACKENDS)
    if name == "numpy" or (name == "auto" and not worth_compiling(operations, calls=calls, kernels=kernels)):
        return NUMPY
    if name == "jax":
        require("jax", "backend='jax'")
    try:
        import jax  # noqa: F401
    except ImportError:
        return NUMPY
    return _jax_backend()


def power_of_two(size: int) -> int:
    """The least power of two that holds `size`. Padding to it lets many sizes share one compilation."""
    return 1 << max(int(size) - 1, 0).bit_length()
