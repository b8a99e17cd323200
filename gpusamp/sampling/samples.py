"""A batch of exact samples, with all that it takes to draw them again."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpusamp.devices import to_host
from gpusamp.lattice.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gpusamp.io.output import PathLike


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """Samples `start`, `start + 1`, ... of a model. `draws[i]` is one of them, as the model's own object.

    `heights` is (count, *model.shape), and stays on the device of the `engine` that ran: a CuPy array for
    `cuda`, else NumPy. `jax.numpy.from_dlpack` and `torch.from_dlpack` take it, or the batch itself.
    """

    model: Model
    heights: Any
    seed: int
    start: int
    dynamics: str
    engine: str

    def __repr__(self) -> str:
        return f"<{len(self):,} exact: {self.model}; {self.dynamics}, seed {self.seed}, engine {self.engine}>"

    def __len__(self) -> int:
        return len(self.heights)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self.model.decode(heights) for heights in to_host(self.heights[index])]
        return self.model.decode(self._on_host(index))

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self.to_numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.heights.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.heights.__dlpack_device__()

    def to_numpy(self) -> NDArray:
        """The heights, on the host."""
        return to_host(self.heights)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write an .npz file for `gpusamp.load`. Unless `overwrite`, only this same run is ever replaced."""
        from gpusamp.io.runs import save

        save(self, path, overwrite=overwrite)

    def plot(self, index: int = 0) -> Figure:
        """A Matplotlib figure of one sample."""
        from gpusamp.plot.samples import draw

        return draw(self.model, self._on_host(index))

    def _on_host(self, index: int) -> NDArray:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no sample {index} in a batch of {len(self)}")
        return to_host(self.heights[index])
