"""A store that any number of processes fill, and that any of them may leave at any moment.

It needs no lock. A chunk is a function of the run and its number, so two writers of one chunk write the same
heights. Every file appears whole, by a rename. A chunk counts only if its mark, which is written after it,
has the checksum of its heights.
"""

from __future__ import annotations

import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.errors import InputError
from gpusamp.io.output import PathLike, atomic, user_path
from gpusamp.io.runs import Run
from gpusamp.io.store.chunks import Chunks
from gpusamp.io.store.layout import MARKS, attributes_of, lay_out, read_attributes, read_layout
from gpusamp.sampling.samples import Samples

RESUME = "run the same command, or the same call of sample_to_store, again"


class Store:
    """The store at `path`, which holds `run`. Opening it changes nothing."""

    def __init__(self, path: PathLike) -> None:
        self.path = user_path(path).resolve()
        self.run, self._heights = read_layout(self.path)
        self.chunks = Chunks(self._heights.shape, self._heights.chunks)

    @classmethod
    def for_run(cls, path: PathLike, run: Run, *, overwrite: bool = False) -> Store:
        """Open the store of `run`, or make it. Only a store of another run gives way to `overwrite`."""
        path = user_path(path)
        if path.suffix.lower() != ".zarr":
            raise InputError(f"cannot write {path}: the name of a store must end in .zarr")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        try:
            vacant = not path.exists() or (path.is_dir() and not any(path.iterdir()))
            if vacant or (overwrite and read_attributes(path).get("stamp") != run.stamp):
                _create(path.resolve(), run, replace=not vacant)
            try:
                store = cls(path)
            except InputError:
                if read_attributes(path) != attributes_of(run):
                    raise
                _mend(path.resolve(), run)
                store = cls(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        if store.run.stamp != run.stamp:
            raise InputError(
                f"{path} holds another run, with {_difference(store.run, run)}; choose another name, "
                "or replace it with --force (overwrite=True in Python)"
            )
        return store

    def marked(self) -> NDArray[np.bool_]:
        """For each chunk, whether it has a mark."""
        marked = np.zeros(len(self.chunks), np.bool_)
        with suppress(FileNotFoundError):
            for mark in (self.path / MARKS).iterdir():
                if mark.name.isdecimal() and int(mark.name) < len(marked):
                    marked[int(mark.name)] = True
        return marked

    def has(self, number: int) -> bool:
        """Whether one chunk has a mark."""
        return self._mark(number).exists()

    def read(self, number: int) -> tuple[NDArray, str] | None:
        """The heights of a chunk and the engine that drew them; or None if it is missing or damaged."""
        try:
            checksum, engine = self._mark(number).read_text(encoding="utf-8").split()
            heights = self._heights[self.chunks[number]]
        except (FileNotFoundError, ValueError, RuntimeError):
            return None
        return (heights, engine) if checksum == self._checksum(number, heights) else None

    def write(self, number: int, heights: NDArray, engine: str) -> None:
        """Write one whole chunk, then its mark."""
        if read_attributes(self.path).get("stamp") != self.run.stamp:
            raise InputError(f"{self.path} has been replaced by the store of another run")
        heights = np.ascontiguousarray(heights, self._heights.dtype)
        try:
            self._heights[self.chunks[number]] = heights
            (self.path / MARKS).mkdir(exist_ok=True)
            with atomic(self._mark(number), sync=False) as scratch:  # the checksum catches a power cut
                scratch.write_text(f"{self._checksum(number, heights)} {engine}\n", encoding="utf-8")
        except OSError as error:
            if self.read(number) is None:  # or another process got there first, and may have tidied up
                raise OSError(
                    error.errno,
                    f"cannot write to {self.path}: {error.strerror}. What was finished is kept; "
                    f"to go on, {RESUME}",
                ) from error

    def unmark(self, number: int) -> None:
        """Let a damaged chunk count as missing."""
        self._mark(number).unlink(missing_ok=True)

    def tidy(self) -> None:
        """Remove the scratch files of writers that were killed. This is for a complete store only."""
        for scratch in (*self.path.glob("heights/**/*.partial"), *self.path.glob(f"{MARKS}/.*.partial")):
            scratch.unlink(missing_ok=True)

    def load(self) -> Samples:
        """All the samples, if every chunk is there and sound."""
        run, marked = self.run, self.marked()
        if not marked.all():
            raise InputError(
                f"{self.path} has only {marked.sum():,} of its {len(marked):,} chunks. Slow samples finish "
                f"last, so a partial run is biased. To resume it, {RESUME}"
            )
        check_memory(
            f"the run in {self.path}", self._heights.nbytes, "read parts of it with xarray.open_zarr"
        )
        heights, engines = np.empty(self.chunks.shape, run.model.dtype), set()
        for number in range(len(self.chunks)):
            heights[self.chunks[number]], engine = self.read_sound(number)
            engines.add(engine)
        return run.samples(heights, engines)

    def read_sound(self, number: int) -> tuple[NDArray, str]:
        """What `read` returns, of a chunk that has to be there."""
        if (chunk := self.read(number)) is None:
            raise InputError(f"chunk {number} of {self.path} is damaged. To draw it afresh, {RESUME}")
        return chunk

    def _mark(self, number: int) -> Path:
        return self.path / MARKS / str(number)

    def _checksum(self, number: int, heights: NDArray) -> str:
        """It covers the run and the place too, so a sound chunk from elsewhere does not pass."""
        place = zlib.crc32(f"{self.run.stamp} {number}".encode())
        return f"{zlib.crc32(np.ascontiguousarray(heights).data, place):08x}"


def _create(path: Path, run: Run, replace: bool) -> None:
    """Build the store aside and rename it. If several processes race, the first rename wins."""
    with _laid_out_beside(path, run) as new:
        if replace:
            path.rename(new.with_name("old"))
        try:
            new.rename(path)
        except OSError:
            if not (path / "zarr.json").exists():
                raise


def _mend(path: Path, run: Run) -> None:
    """Write the fixed part of a store again. Its chunks and their marks stay."""
    with _laid_out_beside(path, run) as new:
        for file in [*filter(Path.is_file, new.rglob("*"))]:
            target = path / file.relative_to(new)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


@contextmanager
def _laid_out_beside(path: Path, run: Run) -> Iterator[Path]:
    """An empty store of `run`, in a scratch folder that goes when the block ends."""
    chunks = Chunks.of(run)
    scratch = path.with_name(f".{secrets.token_hex(6)}.partial")
    scratch.mkdir()
    try:
        lay_out(scratch / "new", run, chunks)
        yield scratch / "new"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _difference(stored: Run, asked: Run) -> str:
    for name, value in stored.parameters.items():
        if value != asked.parameters[name]:
            return f"{name} '{value}', not '{asked.parameters[name]}'"
    return "a model that has the same description and other details"
