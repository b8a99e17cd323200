"""How a run is cut into chunks. The cut depends on the run alone, never on the machine."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gpusamp.errors import InputError, TooLarge, format_bytes
from gpusamp.sampling.run import Run

CHUNK_BYTES = 2**22
PARTS = 64
"""A short run still has about so many chunks, to share out and to keep if it is stopped."""
TILE = 4096
"""The side of a tile. Its margin then adds a few percent to the work, for k <= 3."""
MAX_CHUNK_BYTES = 2**30
MAX_CHUNKS = 2**24
MAX_COUNT = 2**32


@dataclass(frozen=True)
class Chunks:
    """The blocks of shape `size` that cover an array of `shape`, numbered in row-major order.

    >>> chunks = Chunks(shape=(10, 5), size=(4, 5))
    >>> len(chunks), chunks[2]
    (3, (slice(8, 10, None), slice(0, 5, None)))
    """

    shape: tuple[int, ...]
    size: tuple[int, ...]

    @classmethod
    def of(cls, run: Run) -> Chunks:
        """Whole samples, a few megabytes at a time; or tiles, if a sample is large and has windows."""
        plan, count, part = run.plan, len(run.numbers), run.shape
        if run.window and not math.prod(part):
            raise InputError(f"the {run.window} has no face; ranges leave out their ends")
        if plan.first_margin and (run.window or _needs_tiles(run)):
            part = _tile(*part)
        part = tuple(max(side, 1) for side in part)
        part_bytes = math.prod(part) * run.model.dtype.itemsize
        if part_bytes > MAX_CHUNK_BYTES:
            raise TooLarge(f"one sample takes {format_bytes(part_bytes)}, and cannot be cut into tiles")
        wanted = -(-max(count, 1) // (PARTS * plan.group)) * plan.group
        samples = 1 if part != run.shape else min(wanted, count, CHUNK_BYTES // part_bytes)
        chunks = cls((count, *run.shape), (max(samples, 1), *part))
        if math.prod(chunks.grid) > MAX_CHUNKS or count > MAX_COUNT:
            raise TooLarge(
                f"one run holds at most {MAX_COUNT:,} samples and {MAX_CHUNKS:,} chunks, and this one has "
                f"{count:,} and {math.prod(chunks.grid):,}; split it by start and count, or by windows"
            )
        return chunks

    @property
    def grid(self) -> tuple[int, ...]:
        """How many chunks there are along each axis."""
        return tuple(-(-side // step) for side, step in zip(self.shape, self.size, strict=True))

    @property
    def tiled(self) -> bool:
        return any(count > 1 for count in self.grid[1:])

    def __len__(self) -> int:
        return math.prod(self.grid)

    def __getitem__(self, number: int) -> tuple[slice, ...]:
        place = map(int, np.unravel_index(number, self.grid))
        return tuple(
            slice(i * step, min((i + 1) * step, side))
            for i, step, side in zip(place, self.size, self.shape, strict=True)
        )


def _needs_tiles(run: Run) -> bool:
    """If a tile needs a wide margin, tiles wait until there is no other way."""
    return run.sample_bytes > (2 * TILE**2 if run.plan.tiles_pay else MAX_CHUNK_BYTES)


def _tile(rows: int, cols: int) -> tuple[int, int]:
    """A square, unless the grid is too slender to hold one."""
    height = min(rows, max(TILE, TILE**2 // cols))
    return height, min(cols, max(TILE, TILE**2 // height))
