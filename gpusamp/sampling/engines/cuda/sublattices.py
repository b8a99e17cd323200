"""Bit planes on any stencil on a GPU: a thread moves 128 sites of one sublattice."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.errors import TooLarge
from gpusamp.sampling.engines.cuda.base import DeviceKernel
from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.plans.planes import QUAD
from gpusamp.sampling.plans.sublattice_words import SublatticeWords
from gpusamp.sampling.plans.sublattices import SublatticePlan

FILES = "tables.cuh", "dice.cuh", "sublattices.cu"
THREADS, COUPLED_THREADS = 512, 256
"""The largest blocks that leave each thread enough registers for its coins."""
MAX_WORDS = 2**31
"""Offsets within one plane have 32 bits and a sign."""


class SublatticeKernel(DeviceKernel):
    plan: SublatticePlan

    def prepare(self) -> None:
        plan = self.plan
        self.words = words = SublatticeWords(plan)
        if 4 * words.pitch >= MAX_WORDS:
            raise TooLarge("one plane of a sample may take at most 8 GiB on a GPU; take it in windows")
        rule = f"Sublattices<{words.degree}, {plan.counts}, {int(plan.layers)}>"
        self.module = Module(FILES, rule, COUPLED_THREADS if plan.coupling else THREADS)
        counts = words.copies[:, 2]
        first_copy = np.append(0, np.cumsum(counts))
        copies = np.repeat(words.copies[:, [0, 1, 3, 4]], counts, axis=0)  # one for each word
        copies[:, :2] += (np.arange(len(copies)) - np.repeat(first_copy[:-1], counts))[:, None]
        steps = 2 if len(copies) else 1
        self.phases, self.items = plan.passes * len(plan.phases) * steps, words.size // QUAD
        self.tables = self.struct(
            parities=self.upload(plan.parities.astype(np.int32)),
            sublattices=self.upload(words.sublattices.astype(np.int32)),
            neighbours=self.upload(words.neighbours.astype(np.int32)),
            moving=self.upload(words.moving),
            kinds=self.upload(words.kinds),
            homes=self.upload(words.homes.astype(np.int32)),
            missing=self.upload(words.missing),
            digits=self.upload(words.digits),
            positions=self.upload(words.positions),
            copies=self.upload(copies.astype(np.uint32)),
            first_copy=self.upload(first_copy[words.first_copy].astype(np.int32)),
            k=plan.k,
            phases=len(plan.phases),
            steps=steps,
            size=words.size,
            pitch=words.pitch,
            span=words.span,
            fair=plan.is_fair,
        )
        self.addresses = [self.upload(table) for table in (words.row_words, words.col_words, words.col_bits)]

    def pack(self, heights: NDArray | None) -> NDArray:
        return self.words.state(heights).ravel()

    def heights(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        plan = self.plan
        levels = self.xp.empty((len(picks), *plan.shape), np.int8)
        source = state, np.uint64(state.shape[1]), np.int32(plan.k), np.int32(chain), self.xp.asarray(picks)
        target = *map(np.uint64, plan.shape), levels, np.uint64(levels.size)
        self.launch("unpack_sublattices", levels.size, *source, *self.addresses, *target)
        heights = levels.astype(plan.dtype, copy=False)
        heights += plan.least
        return heights
