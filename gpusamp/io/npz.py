"""Samples as an .npz file that plain NumPy reads. docs/sampling.md has the format."""

import zipfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpusamp.errors import InputError
from gpusamp.io.output import FORCE, PathLike, atomic, check_output, holds, user_path
from gpusamp.io.specs import describe, rebuild
from gpusamp.lattice.model import Ensemble
from gpusamp.lattice.window import Window

FORMAT_VERSION = 2
_VERSION1_FIELDS = "dynamics", "seed", "start", "engine"
_FIELDS = {1: _VERSION1_FIELDS, 2: (*_VERSION1_FIELDS, "kernel", "step")}


class Contents(NamedTuple):
    """What a file holds. `fields` has its numbers and names, and the `count` of the samples."""

    model: Ensemble
    window: Window | None
    heights: NDArray
    fields: Mapping[str, Any]


def write_run(path: PathLike, contents: Contents, stamp: str, *, overwrite: bool = False) -> None:
    """Write the file atomically. One with the same stamp and heights stays, with whatever was added to it."""
    path = check_output(path, (".npz",), overwrite=overwrite, stamp=stamp)
    if holds(path, stamp) and not overwrite:
        try:
            if np.array_equal(read_run(path).heights, contents.heights):
                return
        except InputError as error:
            raise InputError(f"{error}; {FORCE}") from error
        raise InputError(f"{path} held this run, and its heights have been changed; {FORCE}")
    text, arrays = describe(contents.model, contents.window)
    fields = {**contents.fields, "seed": np.uint64(contents.fields["seed"]), "format_version": FORMAT_VERSION}
    with atomic(path) as scratch, scratch.open("wb") as file:
        members = {"heights": contents.heights, "model": text, **fields, **arrays, "stamp": stamp.encode()}
        np.savez(file, allow_pickle=False, **members)


def read_run(path: PathLike) -> Contents:
    """The contents of a file of any version of the format."""
    path = user_path(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as members:
            return _contents(members)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from error
    except OSError as error:
        raise InputError(f"cannot load {path}: {error.strerror or error}") from error
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"cannot load {path}: it is damaged, or not a run of gpusamp ({error})") from error


def _contents(members: Mapping[str, NDArray]) -> Contents:
    if (version := int(members["format_version"])) > FORMAT_VERSION:
        raise InputError(f"its format is version {version}, which needs a newer gpusamp")
    (model, window), heights = rebuild(str(members["model"]), members), members["heights"]
    if heights.shape[1:] != (window or model).shape or heights.dtype.kind != "i":
        raise InputError(f"its heights, {heights.dtype} of shape {heights.shape}, do not fit its model")
    fields = {name: members[name].item() for name in _FIELDS[version]}
    return Contents(model, window, heights, {**fields, "count": len(heights)})
