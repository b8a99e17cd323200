"""What the GPU kernels share: uploading tables, and launching sweeps without a wait between them."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.base import Kernel
from gpusamp.sampling.engines.cuda.modules import Module, load
from gpusamp.sampling.philox import round_keys, time_of
from gpusamp.sampling.plans import Plan

if TYPE_CHECKING:
    from gpusamp.sampling.engines.cuda import CudaEngine

THREADS = 256
"""The default size of a block of threads."""
BLOCKS_PER_MULTIPROCESSOR = 4
"""Groups share a block only while this many blocks still fit in a multiprocessor's shared memory."""
DIFFER_WORDS = 4
"""Words with a bit for each sample of a group, set if its chains differ."""


def key_fields(seed: int) -> dict[str, np.uint32]:
    """The round keys of Philox, as the fields of a `struct` that has `u32 keys[20]`."""
    return {f"key{i}": np.uint32(key) for i, key in enumerate(np.ravel(round_keys(seed)))}


class Launcher:
    """Launches the functions of one `module` on the GPU of an engine."""

    module: Module

    def __init__(self, engine: CudaEngine) -> None:
        self.gpu, self.xp = engine.gpu, engine.xp
        self._uploads: list[Any] = []

    def upload(self, table: NDArray) -> Any:
        """A copy on the device, which lives as long as the kernel."""
        self._uploads.append(self.xp.asarray(np.ascontiguousarray(table)))
        return self._uploads[-1]

    def struct(self, **fields: Any) -> NDArray:
        """A C struct to pass by value. Device arrays become pointers, and Python integers `int`."""

        def member(value: Any) -> np.generic:
            if isinstance(value, self.xp.ndarray):
                return np.uint64(value.data.ptr)
            return np.int32(value) if isinstance(value, int) else value

        members = {name: member(value) for name, value in fields.items()}
        layout = np.dtype([(name, value.dtype) for name, value in members.items()], align=True)
        return np.array([tuple(members.values())], layout)

    def launch(self, kernel: str, threads: int, *args: Any) -> None:
        """Run a kernel on at least this many threads."""
        if threads:
            load(self.gpu, self.module, kernel)((-(-threads // THREADS),), (THREADS,), args)


class DeviceKernel(Kernel, Launcher):
    """The state is (group, words). Each subclass runs a rule of the .cu files, on tables that it uploads."""

    tables: NDArray
    phases: int
    items: int
    """The most pieces of work in one phase of one group."""
    one_item_each = False
    """Whether each of those pieces needs a thread of its own."""
    words: int
    """The words of one group's state."""
    whole: tuple[int, ...] = (0,) * 10
    """The two spans of the tile that is all of a group. A table of edges has no use for them."""

    def __init__(self, plan: Plan, engine: CudaEngine) -> None:
        Kernel.__init__(self, plan, engine)
        Launcher.__init__(self, engine)
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Upload the plan's `tables`, and set `phases`, `items` and `words`."""

    @abstractmethod
    def pack(self, heights: NDArray | None) -> NDArray:
        """One group's state, on the host."""

    def start(self, groups: int, heights: NDArray | None) -> Any:
        state = self.xp.empty((groups, self.words), np.int32)
        if heights is None:
            self.fill_extremes(state)
        else:
            state[:] = self.xp.asarray(self.pack(heights).view(np.int32))
        return state

    def fill_extremes(self, state: Any) -> None:
        """Put the chains of every group at the two extreme states."""
        state[:] = self._extremes

    @cached_property
    def _extremes(self) -> Any:
        return self.upload(self.pack(None).view(np.int32))

    def advance(
        self, state: Any, seed: int, groups: NDArray[np.uint64], horizon: int, sweeps: int, until_met: bool
    ) -> NDArray[np.int64]:
        bases, samples = self.xp.asarray(groups * self.plan.places), len(groups) * self.plan.group
        differ, met = samples, samples + len(groups) * DIFFER_WORDS // 2
        counts = self.xp.zeros(met + len(groups), np.int64)  # all that must be zero, cleared at once
        batch = self.struct(
            state=state,
            bases=bases,
            apart=counts,
            differ=counts[differ:],
            met=counts[met:],
            words=np.uint64(self.words),
            **key_fields(seed),
            **{f"whole{i}": field for i, field in enumerate(self.whole)},
            groups=len(groups),
            samples=self.plan.group,
            phases=self.phases,
        )
        if self.phases:
            self.run(batch, len(groups), horizon, sweeps, until_met)
        return counts[:samples].get()

    def block_holds(self, words: Any, items: Any) -> Any:
        """Whether one block has the memory for so many words, and the threads for so many pieces of work."""
        has_threads = (items <= self.module.max_threads) | (not self.one_item_each)
        return (4 * (words + DIFFER_WORDS) <= self.gpu.shared_bytes) & has_threads

    @property
    def is_resident(self) -> bool:
        """Whether a whole group can stay in shared memory."""
        return self.block_holds(self.words, self.items)

    def run(self, batch: NDArray, groups: int, horizon: int, sweeps: int, until_met: bool) -> None:
        """Launch the sweeps: all at once if a group fits in shared memory, and otherwise phase by phase."""
        if self.is_resident:
            shared, team = 4 * (self.words + DIFFER_WORDS), min(self.items, self.module.max_threads)
            spread = -(-groups // self.gpu.multiprocessors)
            fitting = self.gpu.shared_bytes // (BLOCKS_PER_MULTIPROCESSOR * shared)
            teams = max(1, min(THREADS // team, fitting, spread))
            time = np.uint64(time_of(self.plan.purpose, horizon))
            args = batch, self.tables, time, np.int32(sweeps), np.int32(until_met), np.int32(team)
            resident = load(self.gpu, self.module, "resident")
            resident((-(-groups // teams),), (teams * team,), args, shared_mem=teams * shared)
            return
        blocks = -(-self.items // THREADS)
        for sweep in range(horizon, horizon - sweeps, -1):
            time = np.uint64(time_of(self.plan.purpose, sweep))
            for phase in range(self.phases):
                step = time, np.int32(phase), np.int32(blocks)
                self.launch("streaming", groups * blocks * THREADS, batch, self.tables, *step)
            self.launch("end_sweep", groups, batch, np.int32(until_met))
