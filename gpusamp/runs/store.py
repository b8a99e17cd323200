"""The record of samples: a Zarr store that any number of processes fill, and may leave at any moment.

It needs no lock. A chunk is a function of the run and its number, so two writers of one chunk write the same
heights. Every file appears whole, by a rename. A chunk counts only if its mark, which is written after it,
has the checksum of its heights. docs/long-runs.md has the format.
"""

from __future__ import annotations

import secrets
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.errors import InputError
from gpusamp.io.output import scratch_beside
from gpusamp.runs import layout
from gpusamp.runs.chunks import Chunks
from gpusamp.runs.layout import MARKS
from gpusamp.runs.tasks import Tasks
from gpusamp.sampling.run import Run
from gpusamp.sampling.samples import Samples

RESUME = "run the same command, or the same call of sample_to_store, again"


class Store:
    """The store at `path`, which must hold the run with this `stamp`. Its tasks are its chunks."""

    shared = True

    def __init__(self, path: Path, stamp: str) -> None:
        self.path, self.stamp = path.resolve(), stamp

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.path, self.stamp)

    @classmethod
    def at(cls, path: Path) -> Store:
        """The store at `path`, whatever run it holds. Opening it changes nothing."""
        return cls(path, layout.read_attributes(path).get("stamp", ""))

    @classmethod
    def for_run(cls, path: Path, run: Run) -> Store:
        """The store of `run` at `path`: made if need be, and mended if it is damaged or of version 1."""
        store = cls(path, run.stamp)
        try:
            if is_vacant(path):
                store._create(run)
            elif not store._is_sound(run):
                store._mend(run)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        return store

    @property
    def run(self) -> Run:
        return self._layout[0]

    @property
    def chunks(self) -> Chunks:
        return Chunks(self._layout[1].shape, self._layout[1].chunks)

    def finished(self, tasks: Tasks | None = None) -> NDArray[np.bool_]:
        """For each chunk, whether it has a mark."""
        marked = np.zeros(len(self.chunks), np.bool_)
        with suppress(FileNotFoundError):
            for mark in (self.path / MARKS).iterdir():
                if mark.name.isdecimal() and int(mark.name) < len(marked):
                    marked[int(mark.name)] = True
        return marked

    def write(self, tasks: Tasks, batch: range, results: Sequence[NDArray], engine: str) -> None:
        """Write each chunk, and then its mark."""
        self._check_stamp()
        for number, heights in zip(batch, results, strict=True):
            try:
                self._write(number, np.ascontiguousarray(heights, self._layout[1].dtype), engine)
            except OSError as error:
                if self.read(number) is None:  # or another process got there first, and may have tidied up
                    raise OSError(
                        error.errno,
                        f"cannot write to {self.path}: {error.strerror}. What was finished is kept; "
                        f"to go on, {RESUME}",
                    ) from error

    def read(self, number: int) -> tuple[NDArray, str] | None:
        """The heights of a chunk and the engine that drew them; or None if it is missing or damaged."""
        array = self._layout[1]
        try:
            checksum, engine = self._mark(number).read_text(encoding="utf-8").split()
            heights = array[self.chunks[number]]
        except (FileNotFoundError, ValueError, RuntimeError):
            return None
        return (heights, engine) if checksum == self._checksum(number, heights) else None

    def read_sound(self, number: int) -> tuple[NDArray, str]:
        """What `read` returns, of a chunk that has to be there."""
        if (chunk := self.read(number)) is None:
            raise InputError(f"chunk {number} of {self.path} is damaged. To draw it afresh, {RESUME}")
        return chunk

    def unmark(self, number: int) -> None:
        """Let a damaged chunk count as missing."""
        self._mark(number).unlink(missing_ok=True)

    def tidy(self) -> None:
        """Remove the scratch files of writers that were killed. This is for a complete store only."""
        for scratch in (*self.path.glob("heights/**/*.partial"), *self.path.glob(f"{MARKS}/*.partial")):
            scratch.unlink(missing_ok=True)

    def load(self) -> Samples:
        """All the samples, if every chunk is there and sound."""
        run, marked = self.run, self.finished()
        if not marked.all():
            raise InputError(
                f"{self.path} has only {marked.sum():,} of its {len(marked):,} chunks. Slow samples finish "
                f"last, so a partial run is biased. To resume it, {RESUME}"
            )
        check_memory(
            f"the run in {self.path}", self._layout[1].nbytes, "read parts of it with xarray.open_zarr"
        )
        heights, engines = np.empty(self.chunks.shape, run.model.dtype), set()
        for number in range(len(marked)):
            heights[self.chunks[number]], engine = self.read_sound(number)
            engines.add(engine)
        return Samples(run, heights, "+".join(sorted(engines)) or "none")

    @cached_property
    def _layout(self) -> tuple[Run, Any]:
        self._check_stamp()
        return layout.read_layout(self.path)

    def _check_stamp(self) -> None:
        if not self.path.exists():
            raise InputError(f"the store {self.path} is not there; all workers must share that file system")
        if layout.read_attributes(self.path).get("stamp", "") != self.stamp:
            raise InputError(f"{self.path} has been replaced by the store of another run")

    def _is_sound(self, run: Run) -> bool:
        attributes = layout.read_attributes(self.path)
        version = attributes.get("format_version")
        try:
            return bool(self._layout) and version == layout.FORMAT_VERSION
        except InputError:
            # What the attributes say must be true of the run, or the chunks might not be the run's either.
            true = layout.attributes_of(run) | {"format_version": version}
            if version not in layout.VERSIONS or any(
                attributes[key] != true[key] for key in attributes.keys() & true
            ):
                raise
            return False

    def _create(self, run: Run) -> None:
        """Build the store aside and rename it. If several processes race, the first rename wins."""
        with scratch_beside(self.path) as scratch:
            layout.lay_out(scratch, run)
            try:
                scratch.rename(self.path)
            except OSError:
                if not (self.path / "zarr.json").exists():
                    raise

    def _mend(self, run: Run) -> None:
        """Write the fixed part again. Chunks, marks and what users have added stay."""
        with scratch_beside(self.path) as scratch:
            layout.lay_out(scratch, run)
            version = (
                scratch / "run/zarr.json"
            )  # goes last, so that a kill leaves the mending to be done again
            for file in [*filter(Path.is_file, scratch.rglob("*"))]:
                target = self.path / file.relative_to(scratch)
                if file != version and not (file.parent == scratch and target.exists()):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    if file.name == "zarr.json":
                        layout.keep_attributes(target.parent, file.parent)
                    file.replace(target)
            layout.describe_at_root(self.path, run)
            version.replace(self.path / "run/zarr.json")
        vars(self).pop("_layout", None)

    def _write(self, number: int, heights: NDArray, engine: str) -> None:
        self._layout[1][self.chunks[number]] = heights
        (self.path / MARKS).mkdir(exist_ok=True)
        scratch = self.path / MARKS / f"{secrets.token_hex(6)}.partial"
        scratch.write_text(f"{self._checksum(number, heights)} {engine}\n", encoding="utf-8")
        scratch.replace(self._mark(number))  # with no fsync: the checksum catches a power cut

    def _mark(self, number: int) -> Path:
        return self.path / MARKS / str(number)

    def _checksum(self, number: int, heights: NDArray) -> str:
        """It covers the run and the place too, so a sound chunk from elsewhere does not pass."""
        place = zlib.crc32(f"{self.stamp} {number}".encode())
        return f"{zlib.crc32(np.ascontiguousarray(heights).data, place):08x}"


def is_vacant(path: Path) -> bool:
    """Whether there is nothing at `path`, or only an empty folder."""
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))
