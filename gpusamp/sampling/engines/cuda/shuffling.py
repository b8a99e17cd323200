"""Launching the kernels of shuffling.cu. The host runs ahead of them, as far as the driver's queue allows."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.lattice.renewal import Faces
from gpusamp.sampling.engines.cuda.base import Launcher, key_fields
from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.shuffler import Shuffler, coin_shape, packed_shape, unpack
from gpusamp.sampling.philox import Purpose, time_of
from gpusamp.sampling.plans.shuffling import DIGITS_PER_BLOCK, ShufflingPlan

if TYPE_CHECKING:
    from gpusamp.sampling.engines.cuda import CudaEngine

SIZE_DIGITS = 5
"""Coins are allocated in sizes of so many binary digits, so that CuPy's pool can reuse their memory."""


class CudaShuffler(Shuffler, Launcher):
    module = Module(("shuffling.cu",))

    def __init__(self, plan: ShufflingPlan, engine: CudaEngine) -> None:
        Shuffler.__init__(self, plan, engine)
        Launcher.__init__(self, engine)
        spans, least, stride, top, left = self.reading
        tables = {"spans": self.upload(spans), "steps": self.upload(np.abs(np.diff(least)) > 1)}
        rows, cols = least.shape
        self._reading = self.struct(**tables, rows=rows, cols=cols, stride=stride, top=top, left=left)

    def renew(self, faces: Faces, chances: Any) -> None:
        tables = faces.mantissas, faces.exponents, *map(np.int64, faces.starts)
        sizes = _ints(faces.mantissas.shape[2], faces.order)
        self.launch("renew", faces.order**2, *tables, *sizes, chances, *_ints(chances.shape[1]))

    def toss(self, order: int, chances: Any, samples: range, seed: int) -> Any:
        shape = coin_shape(len(samples), order)
        words = math.prod(shape)
        step = 1 << max(words.bit_length() - SIZE_DIGITS, 0)
        coins = self.xp.empty(-(-words // step) * step, np.int32)[:words].reshape(shape)
        is_fair = chances is None
        places = math.prod(coins.shape[1:]) // 4 if is_fair else order * -(-order // DIGITS_PER_BLOCK)
        toss = self.struct(
            place=np.uint64(samples.start * places),
            time=np.uint64(time_of(Purpose.SHUFFLING if is_fair else Purpose.BIASED_SHUFFLING, order)),
            **key_fields(seed),
            samples=len(samples),
            order=order,
        )
        blocks = len(samples) * places
        if is_fair:
            self.launch("toss_fair", blocks, toss, coins, np.int64(blocks))
        else:
            self.launch("toss_biased", blocks, toss, coins, chances, *_ints(*chances.shape))
        return coins

    def start(self, count: int) -> Any:
        return self.xp.zeros(packed_shape(count, self.plan.order), np.int32)

    def grow(self, state: Any, order: int, coins: Any) -> Any:
        _, count, columns, _, rows = state.shape
        args = state[1 - order % 2], state[order % 2], coins, *_ints(count, order, columns, rows)
        self.launch("grow", count * coins.shape[1] * order, *args)
        return state

    def read(self, state: Any, out: Any) -> None:
        (_, count, columns, _, rows), n = state.shape, self.plan.order
        out.fill(0)
        args = self._reading, state[n % 2], out, *_ints(out.itemsize, count, n, columns, rows)
        self.launch("read_heights", count * out.shape[1], *args)

    def dominoes(self, state: Any) -> NDArray[np.bool_]:
        return unpack(state[self.plan.order % 2, 0].get().view(np.uint32), self.plan.order)


def _ints(*numbers: int) -> list[np.int32]:
    return [*map(np.int32, numbers)]
