"""Runs that outlast a process, a device or the memory of a machine."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import check_memory
from gpusamp.errors import InputError, check_integer
from gpusamp.io.output import PathLike, user_path
from gpusamp.io.runs import Run
from gpusamp.io.store.chunks import Chunks
from gpusamp.io.store.layout import read_attributes
from gpusamp.io.store.store import Store
from gpusamp.jobs.cluster import check_client, cluster_team, reopen
from gpusamp.jobs.crew import local_team
from gpusamp.jobs.dealing import Team, stretches
from gpusamp.jobs.devices import Settings, find_devices
from gpusamp.lattice.model import Model
from gpusamp.models.window import Window
from gpusamp.progress import Progress, silent
from gpusamp.sampling.driver import sample
from gpusamp.sampling.philox import choose_seed
from gpusamp.sampling.samples import Samples
from gpusamp.sampling.windows import MAX_MARGIN

CHECK_BYTES = 2**26
"""How many bytes of heights one task checks."""


@dataclass(frozen=True)
class StoreReport:
    """What one call did to the store at `path`. The counts are of chunks."""

    path: Path
    seed: int
    chunks: int
    """In the whole store."""
    kept: int
    """Found finished and sound."""
    drawn: int
    damaged: tuple[int, ...]
    """The numbers of those that failed their checksum, and were drawn again."""
    missing: int
    """Left to other shards. The store is complete if there is none."""
    engines: tuple[str, ...]


def sample_to_store(
    model: Model,
    path: PathLike,
    count: int = 1,
    *,
    seed: int | None = None,
    start: int = 0,
    window: tuple[tuple[int, int], tuple[int, int]] | None = None,
    shard: tuple[int, int] | None = None,
    client: Any = None,
    engine: str = "auto",
    dynamics: str = "heat-bath",
    max_sweeps: int | None = None,
    max_margin: int = MAX_MARGIN,
    threads: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> StoreReport:
    """Write the samples of `gpusamp.sample` to the Zarr store `path`, in constant memory, or resume it.

    The work goes to every GPU of this machine, or to the workers of a Dask `client`. With `shard=(i, n)`,
    only part `i` of `n` is done, counting from 0. `window=(rows, cols)` keeps that part of each sample, as
    in `sample_window`. With no seed, that of the store is taken, or else a new one. A store of another run
    is refused, or replaced if `overwrite` is set.

    >>> import tempfile, gpusamp as gs
    >>> model = gs.KHeights(gs.torus(8, 8), k=2)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first = gs.sample_to_store(model, f"{folder}/run.zarr", 10, seed=1, shard=(0, 2), engine="numpy")
    ...     rest = gs.sample_to_store(model, f"{folder}/run.zarr", 10, seed=1, engine="numpy")
    ...     first.missing, rest.kept, rest.missing, gs.load(rest.path).heights.shape
    (5, 5, 0, (10, 8, 8))
    """
    if window is not None:
        model = Window(model, *_check_pair("window", "(rows, cols)", window))
    return fill_store(
        path,
        run_for_store(path, model, dynamics, seed, start, count, sharded=shard is not None),
        Settings(engine, threads, max_sweeps, max_margin),
        shard=shard,
        client=client,
        overwrite=overwrite,
        progress=progress,
    )


def run_for_store(
    path: PathLike, model: Model, dynamics: str, seed: int | None, start: int, count: int, sharded: bool
) -> Run:
    """The run to write. With no seed it is the one at `path`, if that agrees in everything else."""
    if seed is None and sharded:
        raise InputError("shards need a seed, the same for all of them")
    run = Run(model, dynamics, choose_seed(seed), start, count)
    if seed is None:
        with suppress(InputError, OSError):  # `Store.for_run` says what is wrong
            attributes = read_attributes(user_path(path))
            if (stored := replace(run, seed=attributes.get("seed", 0))).stamp == attributes.get("stamp"):
                return stored
    return run


def fill_store(
    path: PathLike,
    run: Run,
    settings: Settings,
    *,
    shard: tuple[int, int] | None = None,
    client: Any = None,
    overwrite: bool = False,
    progress: Progress = silent,
    on_damage: Callable[[int], None] = lambda number: None,
) -> StoreReport:
    """Check the finished chunks of a shard, and then draw the others. The store is made if need be."""
    part, parts = (0, 1) if shard is None else _check_pair("shard", "(i, n)", shard)
    parts = check_integer("the number of shards", parts, 1)
    part = check_integer(f"the number of one of {parts:,} shards, which count from 0,", part, 0, parts - 1)
    if overwrite and parts > 1:
        raise InputError("a shard may not replace a store, which others may be writing; delete the old one")
    if client is None:
        hire = partial(local_team, devices=find_devices(settings))
    else:
        check_client(client)
        hire = partial(cluster_team, client)

    store = Store.for_run(path, run, overwrite=overwrite)
    total = len(store.chunks)
    mine = range(total * part // parts, total * (part + 1) // parts)
    with hire(store, settings=settings) as team:
        kept, damaged = _check(team, store, mine, on_damage, lambda done: progress(done, len(mine)))
        drawn, engines = team.fill(mine, store.has, lambda done: progress(kept + done, len(mine)))
    missing = total - int(store.marked().sum())
    if drawn and not missing:
        store.tidy()
    return StoreReport(store.path, run.seed, total, kept, drawn, damaged, missing, tuple(sorted(engines)))


def gather(run: Run, settings: Settings, progress: Progress = silent) -> Samples:
    """A run in memory, drawn by every device of this machine. Its model may be a window."""
    devices = find_devices(settings)
    if len(devices) == 1 and not isinstance(run.model, Window):
        return sample(
            run.model,
            run.count,
            seed=run.seed,
            start=run.start,
            engine=devices[0].engine,
            dynamics=run.dynamics,
            max_sweeps=settings.max_sweeps,
            progress=progress,
        )
    target = _InMemory(run)
    chunks = range(len(target.chunks))
    with local_team(target, devices, settings) as team:
        _, engines = team.fill(chunks, lambda number: False, lambda done: progress(done, len(chunks)))
    return run.samples(target.heights, engines)


class _InMemory:
    def __init__(self, run: Run) -> None:
        self.run, self.chunks = run, Chunks.of(run)
        size = math.prod(self.chunks.shape) * run.model.dtype.itemsize
        check_memory("this run", size, "ask for fewer or smaller samples, or stream them to a Zarr store")
        self.heights = np.empty(self.chunks.shape, run.model.dtype)

    def write(self, number: int, heights: NDArray, engine: str) -> None:
        self.heights[self.chunks[number]] = heights


def _check(
    team: Team, store: Store, chunks: range, on_damage: Callable[[int], None], report: Callable[[float], None]
) -> tuple[int, tuple[int, ...]]:
    """Read every chunk that has a mark. Returns how many are sound, and the others, which lose the mark."""
    marked, size = store.marked(), max(CHECK_BYTES // math.prod(store.chunks.size), 1)
    tasks = stretches(chunks, marked.__getitem__, lambda: size)
    kept, damaged = 0, list[int]()
    for task, failed in team.deal(partial(_damaged, store.path, store.run.stamp), tasks, report):
        kept += len(task) - len(failed)
        damaged += failed
        for number in failed:
            on_damage(number)
            store.unmark(number)
    return kept, tuple(sorted(damaged))


def _damaged(path: Path, stamp: str, task: range) -> list[int]:
    store = reopen(path, stamp)
    return [number for number in task if store.read(number) is None]


def _check_pair(name: str, form: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"{name} must be a pair {form}, not {value!r}")
    return value[0], value[1]
