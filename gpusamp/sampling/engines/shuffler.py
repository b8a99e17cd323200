"""What domino shuffling asks of an engine: a few steps, each on one order of the diamond."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.lattice.renewal import Faces
from gpusamp.sampling.plans.shuffling import WORD, ShufflingPlan

if TYPE_CHECKING:
    from gpusamp.sampling.engines.base import Engine

ROWS = 16
"""The fast engines round the rows of a tiling up to a multiple of this."""


class Shuffler(ABC):
    """A `ShufflingPlan`, made ready for one engine. Coins and states are in the engine's own layout."""

    threads = 1
    """How many threads of the host may call it at once, or share one of its steps."""
    coin_bytes = 1 / 8
    """The memory of one coin."""

    def __init__(self, plan: ShufflingPlan, engine: Engine) -> None:
        self.plan, self.engine, self.reading = plan, engine, plan.reading()

    @abstractmethod
    def renew(self, faces: Faces, chances: Any) -> None:
        """Write the blocks' chances to a corner of `chances`, and renewed blocks over `faces.between`."""

    @abstractmethod
    def toss(self, order: int, chances: Any, samples: range, seed: int) -> Any:
        """A coin for each block of each sample: fair if `chances` is None. Heads is the horizontal pair.

        Block (i, j) has entry (i % p, j % p) of `chances`, whose p + WORD columns go on repeating.
        """

    def descend(self, faces: Faces, most: int, samples: range, seed: int) -> list[Any]:
        """Take `faces` down by at least one order and at `most` so many, and return the coins of each.

        With no `samples`, this only renews.
        """
        order, side = faces.order, -(-faces.order // WORD) * WORD  # few sizes, so that memory is reused
        chances = self.engine.xp.zeros((side, side + WORD))
        self.renew(faces, chances)
        faces.shrink()
        return [self.toss(order, chances, samples, seed) if samples else None]

    @abstractmethod
    def start(self, count: int) -> Any:
        """A state for this many samples: the empty tiling of order 0."""

    @abstractmethod
    def grow(self, state: Any, order: int, coins: Any) -> Any:
        """The state of `order`, from that of one less, which may be overwritten."""

    @abstractmethod
    def read(self, state: Any, out: Any) -> None:
        """Write the heights of the finished tilings to `out`, as `Reading` says."""

    @abstractmethod
    def dominoes(self, state: Any) -> NDArray[np.bool_]:
        """The first finished tiling, on the host: whether each block has each of its four dominoes."""


def packed_shape(count: int, order: int) -> tuple[int, ...]:
    """The shape of the words of the fast engines: two states, by sample, column of words, side and row."""
    return 2, count, -(-order // WORD), 4, -(-order // ROWS) * ROWS


def coin_shape(count: int, order: int) -> tuple[int, ...]:
    """The shape of their coins: by sample, column of words and row, as fair ones lie in the stream."""
    return count, -(-order // WORD), -(-order // 4) * 4


def unpack(words: NDArray, order: int) -> NDArray[np.bool_]:
    """One tiling in the layout of the fast engines, as (4, order, order)."""
    by_row = np.ascontiguousarray(words.transpose(1, 2, 0)[:, :order], "<u4")
    return np.unpackbits(by_row.view(np.uint8), axis=2, count=order, bitorder="little").view(np.bool_)
