"""Reading regions, as text or PNG."""

import io
import re

import numpy as np

from gpusamp.errors import InputError
from gpusamp.geometry.regions import Mask, check_size
from gpusamp.io.output import PathLike
from gpusamp.io.text import read_bytes, reading


def read_region(path: PathLike) -> Mask:
    """The cells of a region, as a boolean (rows, columns) array.

    In text, `#` is a cell, and `.` or a space is none. In a PNG, each dark, opaque pixel is a cell.

    >>> path = getfixture("tmp_path") / "ell.txt"
    >>> _ = path.write_text("#\\n###\\n")
    >>> read_region(path).astype(int)
    array([[1, 0, 0],
           [1, 1, 1]])
    """
    with reading(path) as file:
        data = read_bytes(file)
        if data.startswith(b"\x89PNG") or file.suffix.lower() == ".png":
            return _from_png(data)
        return _from_text(data.decode("utf-8-sig"))


def _from_text(text: str) -> Mask:
    lines = [line.replace("\N{NO-BREAK SPACE}", " ").rstrip() for line in text.splitlines()]
    for number, line in enumerate(lines, 1):
        if stray := re.search("[^#. ]", line):
            place = f"line {number}, column {stray.start() + 1}"
            raise InputError(f"{place} has {stray[0]!r}; write # for a cell, and . or a space for none")
    if "#" not in text:
        raise InputError("the region has no cells; write # for each")
    rows = "\n".join(lines).strip("\n").split("\n")
    width = max(map(len, rows))
    check_size(len(rows), width)
    return np.frombuffer("".join(row.ljust(width) for row in rows).encode(), "S1").reshape(-1, width) == b"#"


def _from_png(data: bytes) -> Mask:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            check_size(image.height, image.width)
            if image.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip
                mask = np.asarray(image) < 2**15
            else:
                paper = Image.new("RGBA", image.size, "white")
                mask = np.asarray(Image.alpha_composite(paper, image.convert("RGBA")).convert("L")) < 128
    except Image.UnidentifiedImageError as error:
        raise InputError("it is not a PNG image") from error
    except (Image.DecompressionBombError, SyntaxError) as error:
        raise InputError(f"the image cannot be read: {error}") from error
    if not mask.any():
        raise InputError("the region has no cells; each is a dark pixel on a light or transparent ground")
    return mask
