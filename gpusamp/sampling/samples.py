"""A batch of exact samples, with all that it takes to draw them again."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpusamp.devices import to_host
from gpusamp.io.output import PathLike
from gpusamp.lattice.model import Ensemble, widen
from gpusamp.lattice.picture import Tiles
from gpusamp.lattice.window import Window
from gpusamp.sampling.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FETCH_BYTES = 2**20
"""Iterating brings about so many bytes of heights to the host at a time."""


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """Exact samples of a model. `draws[i]` is one of them as the model's own object, and a slice is a batch.

    `heights` is (count, *shape) in the smallest integer type that holds them, and stays on the device of the
    `engine` that ran: a CuPy array for `cuda`, else NumPy. `jax.numpy.from_dlpack` and `torch.from_dlpack`
    take it, or the batch itself. `np.asarray(draws)` is an int64 copy, to compute with. Where heights only
    code a value at each site, such as a spin, it has those values.
    """

    run: Run
    heights: Any
    engine: str

    @property
    def model(self) -> Ensemble:
        return self.run.model

    @property
    def dynamics(self) -> str:
        return self.run.dynamics

    @property
    def kernel(self) -> str:
        return self.run.kernel

    @property
    def seed(self) -> int:
        return self.run.seed

    @property
    def start(self) -> int:
        """The number of the first sample."""
        return self.run.numbers.start

    @property
    def window(self) -> Window | None:
        """The part of each sample that was kept, unless it is all."""
        return self.run.window

    def __repr__(self) -> str:
        how = f"{self.dynamics}, kernel {self.kernel}, seed {self.seed}, engine {self.engine}"
        return f"<{len(self):,} exact: {self.run}; {how}>"

    def __len__(self) -> int:
        return len(self.heights)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            numbers = self.run.numbers[index] or range(self.start, self.start)
            return Samples(replace(self.run, numbers=numbers), self.heights[index], self.engine)
        return self.model.decode(self._on_host(index))

    def __iter__(self) -> Iterator[Any]:
        step = FETCH_BYTES // self.run.sample_bytes + 1
        for first in range(0, len(self), step):
            yield from map(self.model.decode, to_host(self.heights[first : first + step]))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        values = self.model.values(self.to_numpy())
        return widen(values) if dtype is None else np.array(values, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.heights.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.heights.__dlpack_device__()

    def to_numpy(self) -> NDArray:
        """The heights, on the host."""
        return to_host(self.heights)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write an .npz file for `gpusamp.load`. One that holds these very samples is left as it is."""
        from gpusamp.io.npz import Contents, write_run

        contents = Contents(
            self.model, self.window, self.to_numpy(), self.run.fields | {"engine": self.engine}
        )
        write_run(path, contents, self.run.stamp, overwrite=overwrite)

    def plot(self, index: int = 0, *, colours: int | None = None) -> Figure:
        """A Matplotlib figure of one sample. Dominoes may have 4 or 8 `colours`."""
        from gpusamp.plot.samples import draw_picture, picture_in

        picture = picture_in(self.model, self._on_host(index), colours)
        if self.window and isinstance(picture, Tiles):  # which way a triangle points depends on where it is
            model: Any = self.model
            picture = replace(picture, corners=model.stencil.grid.outlines(self.window).ravel())
        return draw_picture(picture, str(self.run))

    def _on_host(self, index: int) -> NDArray:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no sample {index} in a batch of {len(self)}")
        return to_host(self.heights[index])
