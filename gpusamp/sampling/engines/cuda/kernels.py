"""Uploading a plan's tables, and launching its kernels. The host hears back once, after all the sweeps."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import Gpu
from gpusamp.errors import InputError
from gpusamp.sampling.engines.base import Kernel
from gpusamp.sampling.engines.cuda.modules import Module, load
from gpusamp.sampling.philox import Purpose, round_keys, time_of
from gpusamp.sampling.plans import IntegerPlan, ParityPlan, Plan, PlanePlan, StencilPlan, WalkPlan
from gpusamp.sampling.plans.planes import BAND, Axis

THREADS = 256
"""The size of a block wherever the work does not set it."""


class DeviceKernel(Kernel):
    """The state is (group, words). Subclasses name a worker of the .cu files, and give it its tables."""

    module: Module
    tables: NDArray
    phases: int
    items: int
    """The most pieces of work in one phase of one group."""
    one_item_each = False
    """Whether a thread can do only one of them."""

    def __init__(self, plan: Plan, gpu: Gpu) -> None:
        self.plan, self.gpu, self.xp = plan, gpu, gpu.xp
        self._uploads: list[Any] = []
        self._extremes = None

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
        """Run a kernel on at least so many threads."""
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
        differ = self.xp.zeros((len(groups), 4), np.uint32)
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
        shared = 4 * words + 16
        team = min(self.items, self.module.max_threads)
        if shared <= self.gpu.shared_bytes and not (self.one_item_each and team < self.items):
            spread = -(-groups // self.gpu.multiprocessors)
            teams = max(1, min(THREADS // team, self.gpu.shared_bytes // (4 * shared), spread))
            time = np.uint64(time_of(self.plan.purpose, horizon))
            args = batch, self.tables, time, np.int32(sweeps), np.int32(until_met), np.int32(team)
            resident = load(self.gpu, self.module, "resident")
            resident((-(-groups // teams),), (teams * team,), args, shared_mem=teams * shared)
            return
        blocks = -(-self.items // THREADS)
        for sweep in range(horizon, horizon - sweeps, -1):
            time = np.uint64(time_of(self.plan.purpose, sweep))
            for phase in range(self.phases):
                args = batch, self.tables, time, np.int32(phase), np.int32(blocks)  # type: ignore[assignment]
                self.launch("streaming", groups * blocks * THREADS, *args)
            self.launch("end_sweep", 4 * groups, batch)


class PlaneKernel(DeviceKernel):
    plan: PlanePlan
    one_item_each = True  # its tile's neighbours and dice stay in registers

    def __init__(self, plan: PlanePlan, gpu: Gpu) -> None:
        super().__init__(plan, gpu)
        threads = (1024 if plan.layers else 768) if plan.k <= 4 else 512
        self.module = Module("planes.cu", "Layers" if plan.layers else "HeatBath", threads, plan.k)
        self.phases, self.items = plan.phases, plan.rows.count * plan.cols.count
        self.tiles = (self.items // 32 + 1) * 32
        if self.tiles * 2 * plan.k * BAND > 2**32:
            raise InputError("the chains of one sample may take at most 16 GiB on a GPU; take it in windows")
        self.row_at = self.upload(plan.rows.position(plan.rows.cells).astype(np.int32))
        self.tables = self.struct(
            bands=self.upload(_blocks(plan.rows)),
            words=self.upload(_blocks(plan.cols)),
            quads=np.uint64(plan.quads),
            band_count=plan.rows.count,
            word_count=plan.cols.count,
        )

    def pack(self, heights: NDArray | None) -> NDArray:
        words = self.plan.pack(heights)
        tiles = np.empty((2, self.plan.k, self.tiles, BAND), np.uint32)
        tiles[:] = words[:, :, -1:, -1:]
        tiles[:, :, : self.items] = words[:, :, :-1, :-1].reshape(2, self.plan.k, self.items, BAND)
        return tiles.reshape(2 * self.plan.k, self.tiles // 32, 32, BAND).transpose(1, 0, 3, 2).ravel()

    def heights(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        out = self.xp.empty((len(picks), *self.plan.shape), np.int8)
        self.write(state, chain, picks, out, self.xp.asarray(np.arange(len(picks))))
        return out

    def write(self, state: Any, chain: int, picks: NDArray[np.int64], out: Any, rows: Any) -> None:
        source = self.tables, state, np.uint64(state.shape[1]), np.int32(chain), self.xp.asarray(picks)
        lines = len(picks) * out.shape[1]
        target = self.row_at, *map(np.int32, self.plan.shape), out, rows, np.uint64(lines)
        self.launch("unpack_planes", 32 * lines, *source, *target)


class TableKernel(DeviceKernel):
    plan: ParityPlan | IntegerPlan | WalkPlan

    def __init__(self, plan: ParityPlan | IntegerPlan | WalkPlan, gpu: Gpu) -> None:
        super().__init__(plan, gpu)
        if isinstance(plan, ParityPlan):
            self.tree, self.address = self.upload(plan.tree), [self.upload(bits) for bits in plan.address]
        if isinstance(plan, StencilPlan):
            self.module = Module("tables.cu", "Stencil")
            self.phases, self.items = plan.colours, plan.length // 4
            self.tables = self._strings(plan)
        else:
            sizes = np.diff(plan.sites.free.colour_start)
            self.module = Module("tables.cu", "Parity" if isinstance(plan, ParityPlan) else "Integer", 768)
            self.phases, self.items = len(sizes), int(sizes.max(initial=0))
            self.tables = self._table(plan)

    def _table(self, plan: ParityPlan | IntegerPlan | WalkPlan) -> NDArray:
        geometric, rising = (
            (plan.geometric, plan.rising) if isinstance(plan, IntegerPlan) else np.zeros((2, 0, 0))
        )
        return self.struct(
            colour_start=self.upload(plan.sites.free.colour_start),
            start=self.upload(plan.sites.free.start),
            edges=self.upload(plan.edges),
            thresholds=self.upload(plan.thresholds),
            geometric=self.upload(geometric),
            rising=self.upload(rising),
            size=plan.size,
            bits=geometric.shape[1],
            weighted=plan.weighted,
        )

    def _strings(self, plan: StencilPlan) -> NDArray:
        return self.struct(
            shifts=self.upload(plan.shifts),
            masks=self.upload(plan.masks),
            digits=self.upload(plan.digits),
            places=plan.places,
            length=plan.length // 4,
            margin=plan.margin,
            upper=plan.words // 2,
            directions=len(plan.masks),
            weighted=plan.weighted,
        )

    def pack(self, heights: NDArray | None) -> NDArray:
        return self.plan.pack(heights)

    def heights(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        plan = self.plan
        if isinstance(plan, ParityPlan):
            levels = self.xp.zeros((len(picks), plan.size + 1), np.int32)
            source = self.tree, self.address[chain], state, np.uint64(state.shape[1]), np.int32(plan.group)
            target = self.xp.asarray(picks), levels, np.int32(len(picks)), np.int32(plan.size)
            self.launch("unpack_parity", len(picks), *source, *target)
        else:
            levels = plan.read(self.xp, state, chain, picks)
        return plan.sites.heights(self.xp, levels)


class WalkKernel(TableKernel):
    def run(
        self, batch: NDArray, groups: int, words: int, horizon: int, sweeps: int, until_met: bool
    ) -> None:
        times = (np.uint64(time_of(purpose, horizon)) for purpose in (Purpose.WALK, Purpose.WALK_DIRECTION))
        self.launch("walk", groups, batch, self.tables, *times, np.int32(sweeps), np.int32(until_met))


def _blocks(axis: Axis) -> NDArray[np.int32]:
    return np.column_stack([axis.blocks, axis.sizes, axis.seam_bits, axis.before, axis.after]).astype(
        np.int32
    )
