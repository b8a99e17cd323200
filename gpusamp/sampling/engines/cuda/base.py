"""What the GPU kernels share: uploading tables, and launching sweeps without a wait between them."""

from __future__ import annotations

from abc import abstractmethod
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


class DeviceKernel(Kernel):
    """The state is (group, words). Each subclass runs a rule of the .cu files, on tables that it uploads."""

    module: Module
    tables: NDArray
    phases: int
    items: int
    """The most pieces of work in one phase of one group."""
    one_item_each = False
    """Whether each of those pieces needs a thread of its own."""

    def __init__(self, plan: Plan, engine: CudaEngine) -> None:
        super().__init__(plan, engine)
        self.gpu, self.xp = engine.gpu, engine.xp
        self._uploads: list[Any] = []
        self._extremes = None
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Upload the plan's `tables`, and set `phases` and `items`."""

    @abstractmethod
    def pack(self, heights: NDArray | None) -> NDArray:
        """One group's state, on the host."""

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

    def start(self, groups: int, heights: NDArray | None) -> Any:
        if self._extremes is None:
            self._extremes = self.upload(self.pack(None))
        words = self._extremes if heights is None else self.xp.asarray(self.pack(heights))
        state = self.xp.empty((groups, words.size), words.dtype)
        state[:] = words
        return state

    def advance(
        self, state: Any, seed: int, groups: NDArray[np.uint64], horizon: int, sweeps: int, until_met: bool
    ) -> NDArray[np.int64]:
        bases = self.xp.asarray(groups * self.plan.places)
        differ = self.xp.zeros((len(groups), DIFFER_WORDS), np.uint32)
        apart = self.xp.zeros(len(groups) * self.plan.group, np.int64)
        batch = self.struct(
            state=state,
            bases=bases,
            differ=differ,
            apart=apart,
            words=np.uint64(state.shape[1]),
            **{f"key{i}": np.uint32(key) for i, key in enumerate(np.ravel(round_keys(seed)))},
            groups=len(groups),
            samples=self.plan.group,
            phases=self.phases,
        )
        if self.phases:
            self.run(batch, len(groups), state.shape[1], horizon, sweeps, until_met)
        return apart.get()

    def run(
        self, batch: NDArray, groups: int, words: int, horizon: int, sweeps: int, until_met: bool
    ) -> None:
        """Launch the sweeps: all at once if a group fits in shared memory, and otherwise phase by phase."""
        shared = 4 * (words + DIFFER_WORDS)
        team = min(self.items, self.module.max_threads)
        if shared <= self.gpu.shared_bytes and not (self.one_item_each and team < self.items):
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
            self.launch("end_sweep", DIFFER_WORDS * groups, batch)
