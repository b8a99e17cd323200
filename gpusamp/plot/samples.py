"""Drawing the objects of a model."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory, to_host
from gpusamp.errors import InputError
from gpusamp.lattice.model import Ensemble, Model, check_model, unweighted
from gpusamp.lattice.picture import SPIN, Diagram, HeightMap, Mosaic, Picture, SignMap, Staircase, Tiles
from gpusamp.models.tilings import Tilings
from gpusamp.plot.figure import new_figure, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure

KINDS = ("#E69F00", "#0B5C95", "#8FCBEB", "#B8372B")
"""Colours for kinds of tile. They differ in lightness too, for readers without colour."""
SHADED = (*("#FFD77A", "#A5D6F5", "#A9E3B8", "#FFB9AD"), *("#8A5A00", "#0B3F75", "#0B5A35", "#8F1D14"))
"""Eight colours for dominoes: four pale ones, and the same hues in a dark shade."""
_TREES = ("#C8402F", "#009E73", "#0B5C95")
_INK = "#22262B"
_ARROWHEAD = (0.8, -0.6 + 0.5j, -0.6 - 0.5j)
_MOST_VECTORS = 20_000  # more shapes than this go into an SVG or PDF as an image
_MOST_PIXELS = 1200  # along a side of a height map, which is more than a saved figure shows
_MOST_CELLS = 1024  # along a side of a mosaic, which is about as many pixels as a saved figure gives it


def draw(model: Model, heights: NDArray, axes: Axes | None = None, *, colours: int | None = None) -> Figure:
    """A figure of the object of `model` that has these heights; on `axes`, if given.

    Tilings have sides of length 1, the x axis to the right and the top of row 0 at y = 0. Dominoes may
    have 4 or 8 `colours`.

    >>> from gpusamp import DominoTilings
    >>> model = DominoTilings.aztec_diamond(4)
    >>> draw(model, model.system.top).axes[0].get_title()
    'domino tilings of 40 squares'
    """
    check_model(model)
    heights = to_host(heights)
    if heights.shape != model.shape:
        raise InputError(
            f"a picture takes the heights of one object, of shape {model.shape}, not {heights.shape}"
        )
    return draw_picture(picture_in(model, heights, colours), str(model), axes)


def picture_in(model: Ensemble, heights: NDArray, colours: int | None) -> Picture:
    """The picture of one object, in so many `colours` if they are given."""
    return (
        model.picture(heights) if colours is None else check_colours(model, colours).picture(heights, colours)
    )


def check_colours(model: Ensemble, colours: int) -> Tilings:
    """Return the domino tilings that `model` weighs or is. No other model has a choice of colours."""
    base = unweighted(model)
    if not isinstance(base, Tilings) or base.triangular:
        raise InputError(f"only dominoes have a choice of colours, not {base}")
    if colours not in (4, 8):
        raise InputError(f"dominoes have 4 or 8 colours, not {colours!r}")
    return base


def draw_picture(picture: Picture, title: str, axes: Axes | None = None) -> Figure:
    """A figure of `picture`; on `axes`, if given."""
    check_memory(f"a picture of {title}", _bytes_to_draw(picture), "draw a smaller one")
    if axes is None:
        axes = new_figure(6.6, 6).add_subplot()
    axes.set_title(plain_text(title), wrap=True)
    axes.set(xticks=[], yticks=[])
    match picture:
        case HeightMap():
            _height_map(axes, picture)
        case SignMap():
            _sign_map(axes, picture)
        case Tiles():
            _tiles(axes, picture)
        case Mosaic():
            _mosaic(axes, picture)
        case Diagram():
            _diagram(axes, picture)
        case Staircase():
            _staircase(axes, picture)
    return axes.get_figure(root=True)  # type: ignore[return-value]


def _bytes_to_draw(picture: Picture) -> int:
    """The memory that drawing and saving `picture` takes, from measurements with Matplotlib."""
    match picture:
        case HeightMap():
            return 100 * min(picture.values.size, _MOST_PIXELS**2)
        case SignMap():
            return 20 * picture.values.size
        case Tiles():
            return 100 * len(picture.corners)
        case Mosaic():
            return 4 * picture.kinds.size + 100 * min(picture.kinds.size, _MOST_CELLS**2)
        case Diagram():
            return 1000 * (len(picture.points) + len(picture.edges))
        case Staircase():
            return 600 * len(picture.path)


def _height_map(axes: Axes, picture: HeightMap) -> None:
    """Of a large map, only the face under the middle of each pixel goes to Matplotlib."""
    scale = _scale(axes, picture.least, picture.most, picture.scale)
    values = picture.values if picture.values.size else np.full((1, 1), np.nan)
    rows, cols = values.shape
    middles = (np.linspace(0, side, 2 * min(side, _MOST_PIXELS) + 1)[1::2] for side in values.shape)
    image = axes.imshow(
        values[np.ix_(*(middle.astype(int) for middle in middles))],
        scale.cmap,
        interpolation="none",
        aspect="auto" if max(rows, cols) > 20 * min(rows, cols) else "equal",
        extent=(-0.5, cols - 0.5, rows - 0.5, -0.5),
    )
    image.set_clim(scale.get_clim())


def _sign_map(axes: Axes, picture: SignMap) -> None:
    size = len(picture.values)
    for sign, colour in ((1, KINDS[1]), (-1, KINDS[0])):
        rows, cols = np.nonzero(picture.values == sign)
        area = min((0.75 if size <= 40 else 1.3) * _width(axes) / size, 30) ** 2
        axes.scatter(cols, rows, area, colour, linewidths=0, label=f"{sign:+}", rasterized=size > 300)
    if size <= 40:
        for lines in (axes.hlines, axes.vlines):
            lines(np.arange(size - 1) + 0.5, -0.5, size - 0.5, colors="0.88", linewidths=0.6)
    axes.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5), aspect="equal")
    axes.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, markerscale=7 / area**0.5
    )


def _tiles(axes: Axes, picture: Tiles) -> None:
    """Polygons of one colour share a path: that is many times faster than one each, and leaves no seams."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    _frame(axes, picture.corners)
    if picture.span is None:
        shade, colours = picture.values, to_rgba_array(KINDS + SHADED)
    else:
        scale = _scale(axes, *picture.span, picture.scale)
        shade = (np.asarray(scale.norm(picture.values.astype(float))) * scale.cmap.N).astype(int)
        colours = scale.cmap(np.arange(scale.cmap.N))
        if picture.outside is not None:
            axes.set_axis_on()
            axes.set_facecolor(tuple(scale.to_rgba(np.array([picture.outside]))[0]))

    count = len(shade)
    order = np.argsort(shade, kind="stable")
    lengths = picture.sizes[order] + 1
    ends = np.cumsum(lengths)
    codes = np.full(lengths.sum(), Path.LINETO, Path.code_type)
    codes[ends - lengths], codes[ends - 1] = Path.MOVETO, Path.CLOSEPOLY
    shift = (np.cumsum(picture.sizes) - picture.sizes)[order] - (ends - lengths)
    corners = _xy(picture.corners.take(np.arange(len(codes)) + np.repeat(shift, lengths), mode="clip"))

    cuts = (ends - lengths)[np.flatnonzero(np.diff(shade[order])) + 1]
    layers = list(zip(np.split(corners, cuts), np.split(codes, cuts), colours[np.unique(shade)], strict=True))
    width = min(1.2, 0.07 * _width(axes) / count**0.5)
    if count > _MOST_VECTORS / 2:  # too small for outlines; a layer of their mean colour hides the gaps
        layers, width = [(corners, codes, colours[shade].mean(axis=0).clip(0, 1)), *layers], 0
    for vertices, steps, colour in layers:
        patch = PathPatch(Path(vertices, steps), facecolor=colour, edgecolor=_INK, linewidth=width)
        patch.set(joinstyle="round", snap=False, in_layout=False, rasterized=count > _MOST_VECTORS)
        axes.add_artist(patch)


def _mosaic(axes: Axes, picture: Mosaic) -> None:
    """A pixel for each cell, or for each block of cells, whose even sides average out stripes."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.transforms import Affine2D

    shape = picture.kinds.shape
    tall, wide = (1 if side <= _MOST_CELLS else 2 * math.ceil(side / (2 * _MOST_CELLS)) for side in shape)
    kinds = np.pad(picture.kinds, [(0, -shape[0] % tall), (0, -shape[1] % wide)], constant_values=-1)
    palette = np.rint(255 * to_rgba_array([*KINDS, *SHADED, (1, 1, 1, 0)])).astype(np.uint32)
    parts = (palette[kinds[row::tall, col::wide]] for row, col in np.ndindex(tall, wide))
    means = functools.reduce(np.add, parts) // (tall * wide)

    start, end = picture.frame
    down, across = (end - start).imag / shape[0], (end - start).real / shape[1]
    extent = start.real, start.real + across * kinds.shape[1], start.imag + down * kinds.shape[0], start.imag
    image = axes.imshow(means.astype(np.uint8), extent=extent, interpolation="hanning")
    image.set_transform(Affine2D().rotate(picture.angle) + axes.transData)
    inside = picture.kinds >= 0
    rows = np.flatnonzero(inside.any(axis=1))
    ends = np.array([inside.argmax(axis=1), shape[1] - inside[:, ::-1].argmax(axis=1)])[:, rows]
    _frame(axes, (start + across * ends + 1j * down * rows).ravel() * np.exp(1j * picture.angle))


def _diagram(axes: Axes, picture: Diagram) -> None:
    from matplotlib.collections import LineCollection, PolyCollection

    extent = _frame(axes, picture.points, margin=0.05)
    tails, heads = picture.points[picture.edges].T
    typical = np.median(np.abs(heads - tails)) if len(tails) else extent
    unit = min(typical, extent / max(len(picture.points), 16) ** 0.5) or extent / 4
    weight = min(1.4, 0.07 * _width(axes) * unit / extent)
    curves = _curves(tails, heads, picture.edges, unit)
    _frame(axes, np.append(picture.points, curves), margin=0.05)  # curved edges need more room
    colours = (
        [_INK if picture.directed else "0.6"] if picture.kinds is None else np.take(_TREES, picture.kinds)
    )
    many = len(curves) > _MOST_VECTORS
    axes.add_collection(LineCollection(_xy(curves), colors=colours, linewidths=weight, rasterized=many))
    if picture.frame is not None:
        axes.fill(*_xy(picture.points[picture.frame]).T, fill=False, edgecolor="0.6", linewidth=weight)
    if picture.directed:
        middle = curves.shape[1] // 2
        step = curves[:, [middle + 1]] - curves[:, [middle - 1]]
        length = np.minimum(0.16 * unit, 0.25 * np.abs(np.diff(curves)).sum(axis=1, keepdims=True))
        heads = curves[:, [middle]] + length * np.exp(1j * np.angle(step)) * _ARROWHEAD
        axes.add_collection(PolyCollection(_xy(heads), facecolors=colours, linewidths=0, rasterized=many))
    if picture.matched is not None:
        dimers = LineCollection(_xy(curves[picture.matched]), colors=KINDS[3], linewidths=5 * weight)
        dimers.set(capstyle="round", rasterized=many)
        axes.add_collection(dimers)
        white = np.isin(np.arange(len(picture.points)), picture.edges[:, 1])
        fill, diameter = np.where(white, "white", _INK), 4 * weight
    elif picture.values is None:
        fill, diameter = np.array([_INK]), 2.5 * weight
    else:
        fill = _scale(axes, *picture.span, picture.scale).to_rgba(picture.values)
        diameter = min(14, 0.45 * _width(axes) * unit / extent)
    x, y = picture.points.real, picture.points.imag
    axes.scatter(x, y, diameter**2, fill, edgecolors=_INK, linewidths=weight / 2, zorder=3, rasterized=many)


def _curves(tails: NDArray, heads: NDArray, edges: NDArray, unit: float) -> NDArray:
    """Points along each edge. Parallel edges bow apart, and loops are circles."""
    _, bundle, sizes = np.unique(np.sort(edges, axis=1), axis=0, return_inverse=True, return_counts=True)
    size, loop = sizes[bundle.ravel()], edges[:, 0] == edges[:, 1]
    rank = np.argsort(np.argsort(bundle.ravel(), kind="stable")) - (np.cumsum(sizes) - sizes)[bundle.ravel()]
    time = np.linspace(0, 1, 25 if (size > 1).any() or loop.any() else 3)
    bow = np.sign(edges[:, 1] - edges[:, 0]) * (2 * rank + 1 - size) / size
    path = time + 1j * bow[:, None] * time * (1 - time)
    circle = (loop * unit * 0.3 * (rank + 1) / size)[:, None] * 1j * (1 - np.exp(2j * np.pi * time))
    return tails[:, None] + (heads - tails)[:, None] * path + circle


def _staircase(axes: Axes, picture: Staircase) -> None:
    extent = _frame(axes, picture.highest)
    for roof, colour in ((picture.highest, "0.93"), (picture.path, KINDS[2])):
        outline = np.concatenate([picture.lowest, roof[::-1]])
        (area,) = axes.fill(outline.real, outline.imag, facecolor=colour, edgecolor="0.6", linewidth=0.6)
    if extent <= 80:
        for lines in (axes.hlines, axes.vlines):
            lines(np.arange(extent), 0, extent, colors="white", linewidths=0.5).set_clip_path(area)
    axes.plot(picture.path.real, picture.path.imag, color=KINDS[1], linewidth=2)


def _scale(axes: Axes, least: int, most: int, label: str) -> ScalarMappable:
    """One colour for each whole number or spin, and a bar beside `axes` that shows them."""
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.ticker import MaxNLocator

    step, ticks = (2, [-1, 1]) if label == SPIN else (1, MaxNLocator(integer=True, min_n_ticks=1))
    colours = colormaps["viridis"].resampled(min((most - least) // step + 1, 256))
    scale = ScalarMappable(Normalize(least - step / 2, most + step / 2), colours)
    axes.figure.colorbar(scale, ax=axes, label=label, ticks=ticks, shrink=0.5)
    return scale


def _frame(axes: Axes, points: NDArray, margin: float = 0.02) -> float:
    """Fit the view to `points`, with equal scales and no axes. Returns the longer side."""
    xy = _xy(points) if len(points) else np.zeros((1, 2))
    low, high = xy.min(axis=0), xy.max(axis=0)
    extent = float((high - low).max()) or 1.0
    x_limits, y_limits = np.transpose([low - margin * extent, high + margin * extent])
    axes.set(xlim=x_limits, ylim=y_limits, aspect="equal")
    axes.set_axis_off()
    return extent


def _width(axes: Axes) -> float:
    """The shorter side of `axes` in points, which sets the weight of lines and dots."""
    return 72 * min(axes.get_window_extent().size) / axes.figure.dpi


def _xy(points: NDArray) -> Any:
    """Complex points as Matplotlib takes them, with a last axis for x and y."""
    return np.stack([points.real, points.imag], axis=-1)
