"""Making and saving figures."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from gpusamp.io.output import PathLike, atomic, check_output, holds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


def new_figure(width: float = 6.0, height: float = 4.0) -> Figure:
    """An empty figure, in inches, that a notebook shows without pyplot."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")

    def as_png() -> bytes:
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png")
        return buffer.getvalue()

    figure._repr_png_ = as_png  # type: ignore[attr-defined]
    return figure


def plain_text(text: object) -> str:
    r"""Users' text, escaped so that Matplotlib shows it as typed and never as mathematics.

    >>> print(plain_text("a$b$"))
    a\$b\$
    """
    return str(text).replace("$", r"\$")


def save_figure(figure: Figure, path: PathLike, *, overwrite: bool = False, stamp: str | None = None) -> None:
    """Write `figure` atomically as PNG, SVG or PDF, unless the file holds this `stamp` already."""
    path = check_output(path, FIGURE_SUFFIXES, overwrite=overwrite, stamp=stamp)
    if holds(path, stamp) and not overwrite:
        return
    with atomic(path) as scratch:
        figure.savefig(
            scratch, format=path.suffix[1:].lower(), dpi=200, metadata={"Title": stamp} if stamp else None
        )
