"""What the driver asks of an engine."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.plans import Plan

LOWER, UPPER = 0, 1


class Kernel(ABC):
    """A plan, ready on a device. It moves pairs of chains, in groups of `plan.group` samples.

    Group `i` is samples `i * plan.group` and on. A state is an array in the kernel's own layout.
    """

    patch_faces = 0
    """If the kernel can `patch`, the cost of settling one doubt, in faces of a plain run."""

    @abstractmethod
    def start(self, groups: int, heights: NDArray | None) -> Any:
        """A state for so many groups, with both chains at `heights`, or else at the two extremes."""

    @abstractmethod
    def advance(
        self, state: Any, seed: int, groups: NDArray[np.uint64], horizon: int, sweeps: int, until_met: bool
    ) -> NDArray[np.int64]:
        """Apply sweeps `horizon`, `horizon - 1`, ... in place, `sweeps` of them.

        Returns, for each sample, after how many of these ticks its chains were still apart. With
        `until_met`, a group may stop early once all its chains have met.
        """

    @abstractmethod
    def heights(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        """The (picks, *plan.shape) heights of one chain of the chosen samples, on the device."""

    def patch(
        self, state: Any, seed: int, groups: NDArray[np.uint64], horizon: int, widen: int
    ) -> NDArray[np.bool_]:
        """Narrow chains that have reached time zero, and say for each sample whether they are now equal.

        Where they differ in few places, those and their surroundings are rerun from `horizon` with the rest
        pinned at the extremes. As for a window, that encloses the chains of a whole rerun. The surroundings
        are `widen` times as wide as mostly does.
        """
        raise NotImplementedError

    def write(self, state: Any, chain: int, picks: NDArray[np.int64], out: Any, rows: Any) -> None:
        """Put those heights in these rows of `out`."""
        out[rows] = self.heights(state, chain, picks)


class Engine(ABC):
    """A device, and the kernels for it."""

    name: str
    xp: ModuleType
    """NumPy or CuPy: what makes arrays on the device."""
    width: int
    """How many groups it takes to keep the device busy."""
    working_bytes: int
    """The memory that one part of a batch may use."""
    longest_slice = 2**30
    """The most sweeps in one call of `Kernel.advance`, however quick they seem."""

    @abstractmethod
    def describe(self) -> str:
        """The device, for people."""

    @abstractmethod
    def compile(self, plan: Plan) -> Kernel:
        """The kernel that runs `plan` here."""

    def current(self) -> AbstractContextManager[Any]:
        """A context inside which the calling thread may use this engine, its kernels and its arrays."""
        return nullcontext()

    def free_bytes(self) -> int | None:
        """Free memory on the device, beside the working memory; or None if that is the host."""
        return None
