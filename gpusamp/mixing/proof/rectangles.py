"""Every boundary of a rectangle, as dense products of half blocks.

All entries are non-negative integers, and no partial sum exceeds the total height of all k-heights of the
rectangle. `plan` refuses a size at which that reaches 2**53, so float64 is exact in any order of summation.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from types import ModuleType

import numpy as np

from gpusamp.devices import check_memory
from gpusamp.errors import InputError
from gpusamp.mixing.proof.blocks import Block, Face
from gpusamp.mixing.proof.devices import Device, choose_device
from gpusamp.mixing.proof.gaps import EXACT_BELOW, Array, Rise, Sieve, Table
from gpusamp.mixing.proof.halves import Halves, Job, Rows, Sweep, near, paths, portions, sweeps
from gpusamp.mixing.proof.results import REMEDY, Certificate, Witness, keep_widest
from gpusamp.progress import Progress

MOST_BOUNDARIES = 10**12
TABLE_ENTRIES = 2**26  # of upper halves by states that are held at once: 1 GiB of counts and sums
OPERATIONS_PER_GAP = 60  # of matrix product, that take about as long as computing and comparing one gap


@dataclass(frozen=True)
class Plan:
    """The work of an exhaustive run, and what it costs."""

    k: int
    block: Block
    device: Device = field(repr=False)
    work: tuple[tuple[Sweep, list[Job]], ...] = field(repr=False)

    @property
    def operations(self) -> int:
        """The multiplications and additions in the products of halves."""
        return sum(6 * len(job.live) * _entries(sweep, job) for sweep, jobs in self.work for job in jobs)

    @property
    def memory(self) -> int:
        """Bytes for the upper halves of one sweep, and for the tiles that are in use at once."""
        states = len(self.work[0][0].rows.states)
        groups, members = max((sweep.upper.shape for sweep, _ in self.work), key=np.prod)
        tile = max(self.device.entries, max(members, states) * max(self.device.width, states))
        return 16 * states * groups * members + 128 * tile * self.device.threads

    @property
    def effort(self) -> int:
        """The time that the run takes, in operations of matrix product."""
        return sum(
            _table_effort(sweep) + sum(_effort(sweep, job) for job in jobs) for sweep, jobs in self.work
        )

    def expected_seconds(self) -> float:
        """A rough running time, from a short trial of the device's matrix product."""
        return self.effort / self.device.product_rate()


@dataclass
class Findings:
    """What some of the boundaries have shown."""

    boundaries: int = 0
    max_fillings: int = 0
    witnesses: dict[Face, Witness] = field(default_factory=dict)


def plan(k: int, block: Block, backend: str) -> Plan:
    """Lay out the run, or refuse it if it could not be exact or would not fit."""
    height, columns = sorted(block.shape, reverse=True)
    inexact = f"the sums for k={k} on the {block} reach 2^53, so they could not all be exact; {REMEDY}"
    if 2 ** len(block.faces) >= EXACT_BELOW:  # every choice of 0s and 1s is a filling
        raise InputError(inexact)
    boundaries = (_count_paths(k, height) * _count_paths(k, columns)) ** 2
    if boundaries > MOST_BOUNDARIES:
        raise InputError(
            f"for k={k} the {block} has {boundaries:.1e} boundaries to try, "
            f"and the limit is {MOST_BOUNDARIES:.0e}; {REMEDY}"
        )
    if _total_height(k, height, columns) >= EXACT_BELOW:
        raise InputError(inexact)
    device = choose_device(backend, worth_a_gpu=boundaries > 10**8)
    rows = Rows.of(k, columns, device.xp)
    work = tuple((sweep, list(sweep.jobs(device.width))) for sweep in sweeps(k, height, rows, TABLE_ENTRIES))
    found = Plan(k, block, device, work)
    check_memory(f"the half blocks of the {block}", found.memory, REMEDY, device.free_memory)
    return found


def run(plan: Plan, progress: Progress) -> Certificate:
    """Carry out `plan`."""
    block, device = plan.block, plan.device
    sieve = Sieve(plan.k * len(block.faces), device.xp)
    done, total = 0, plan.effort
    progress(done, total)
    best: dict[Face, Witness] = {}
    boundaries = max_fillings = 0
    with device.workers() as map_jobs:
        for sweep, jobs in plan.work:
            examine = partial(_examine, sweep, _upper_table(sweep, device, map_jobs), sieve, device)
            progress(done := done + _table_effort(sweep), total)
            for job, findings in zip(jobs, map_jobs(examine, jobs), strict=True):
                boundaries += findings.boundaries if sweep.tallies else 0
                max_fillings = max(max_fillings, findings.max_fillings)
                for witness in findings.witnesses.values():
                    keep_widest(best, witness)
                progress(done := done + _effort(sweep, job), total)
            del examine  # frees the table before the next is made
    witnesses: dict[Face, Witness] = {}
    for image, position in product(_placements(block), sorted(best)):
        keep_widest(witnesses, best[position].moved(image))
    return Certificate(plan.k, block, boundaries, max_fillings, {p: witnesses[p] for p in block.boundary})


def _upper_table(sweep: Sweep, device: Device, map_jobs: Callable[..., Iterator]) -> Array:
    """Counts and sums of the upper halves by the state below them, shape (2, states, groups, members)."""
    states, (groups, members) = len(sweep.rows.states), sweep.upper.shape
    table = device.xp.empty((2, states, groups, members))

    def fill(some: np.ndarray) -> None:
        part = sweep.rows.step @ sweep.upper.fill(sweep.rows, some, device.xp)
        table[:, :, int(some[0]) : int(some[-1]) + 1] = part.reshape(2, states, -1, members)

    list(map_jobs(fill, portions(np.arange(groups), device.entries // (states * members))))
    return table


def _tiles(sweep: Sweep, table: Array, device: Device, job: Job) -> Iterator[tuple[np.ndarray, Array, Array]]:
    """Yield upper groups with counts and sums on the axes (group, member, lower group, lower member)."""
    xp, live, (_, states, upper_groups, members) = device.xp, device.xp.asarray(job.live), table.shape
    starts = xp.concatenate([live, states + live])[:, None] * upper_groups
    below = sweep.lower.fill(sweep.rows, job.lower, xp).take(live, axis=1)
    crossed = xp.concatenate([below[1], below[0]])
    for groups in portions(job.upper, device.entries // (members * max(below.shape[1:]))):
        above = table.reshape(-1, members).take(starts + xp.asarray(groups), axis=0)
        _, left, right = sweep.upper.sides(groups)
        fits = sweep.fits(left, right, job.seam)
        if not fits.all():
            above *= xp.asarray(fits)
        above = above.reshape(2 * len(live), -1)
        counts = above[: len(live)].T @ below[0]
        sums = above.T @ crossed  # upper counts times lower sums, plus upper sums times lower counts
        shape = (len(groups), members, len(job.lower), -1)
        yield groups, counts.reshape(shape), sums.reshape(shape)


def _examine(sweep: Sweep, upper_table: Array, sieve: Sieve, device: Device, job: Job) -> Findings:
    """Count the boundaries of one job, and keep the widest gaps that pass the sieve."""
    xp, findings = device.xp, Findings()
    rises = [Rise(position, xp.asarray(before), xp.asarray(after)) for position, before, after in sweep.rises]
    for groups, counts, sums in _tiles(sweep, upper_table, device, job):
        filled = (counts > 0).sum(axis=1, dtype=np.int32).sum(axis=2)
        findings.boundaries += int((filled * xp.asarray(sweep.multiplicity(groups, job.lower))).sum())
        findings.max_fillings = max(findings.max_fillings, int(counts.max()))
        table = Table.of(counts.reshape(*counts.shape[:2], -1), sums.reshape(*sums.shape[:2], -1), xp)
        views = [(table, groups, job.lower, False)]
        if sweep.reversible:
            views.append((_upside_down(table, len(job.lower), xp), job.lower, groups, True))
        for (view, own, other, reverse), rise in product(views, rises):
            if gap := sieve.widest(view, rise):
                group, member, column = gap.entry
                partner, end = divmod(column, len(sweep.rows.states))
                halves, position = [(own[group], member), (other[partner], end)], rise.position
                if reverse:
                    halves, position = halves[::-1], (2 * sweep.upper.flanks.shape[1], position[1])
                keep_widest(findings.witnesses, Witness(position, sweep.boundary(*halves), *gap[1:]))
    return findings


def _upside_down(table: Table, lower_groups: int, xp: ModuleType) -> Table:
    """The same boundaries, with the lower group and member on the first two axes."""

    def turn(array: Array) -> Array:
        return array.reshape(-1, lower_groups, array.shape[2] // lower_groups).transpose(1, 2, 0)

    before = xp.ascontiguousarray(turn(table.mean_before))
    after = before if table.mean_after is table.mean_before else xp.ascontiguousarray(turn(table.mean_after))
    return Table(turn(table.counts), turn(table.sums), before, after)


def _placements(block: Block) -> Iterator[dict[Face, Face]]:
    """The maps of the upright rectangle's boundary onto that of `block`: 4, or 8 for a square."""
    height, columns = sorted(block.shape, reverse=True)
    for flip, mirror, turn in product((False, True), repeat=3):
        if block.shape == ((columns, height) if turn else (height, columns)):
            image = {}
            for row, column in product(range(-1, height + 1), range(-1, columns + 1)):
                face = (height - 1 - row if flip else row, columns - 1 - column if mirror else column)
                image[row, column] = face[::-1] if turn else face
            yield image


def _entries(sweep: Sweep, job: Job) -> int:
    return len(job.upper) * sweep.upper.shape[1] * len(job.lower) * sweep.lower.shape[1]


def _table_effort(sweep: Sweep) -> int:
    return _fill_effort(sweep.rows, sweep.upper, sweep.upper.shape[0])


def _fill_effort(rows: Rows, halves: Halves, groups: int) -> int:
    states, depth = len(rows.states), halves.flanks.shape[1]
    return groups * halves.shape[1] * states * depth * (4 * states + 2 * OPERATIONS_PER_GAP)


def _effort(sweep: Sweep, job: Job) -> int:
    gaps = sum(len(rise.before) for rise in sweep.rises) / sweep.upper.shape[1] * (1 + sweep.reversible)
    tiles = _entries(sweep, job) * (6 * len(job.live) + OPERATIONS_PER_GAP * (gaps + 2))
    return int(tiles) + _fill_effort(sweep.rows, sweep.lower, len(job.lower))


def _count_paths(k: int, length: int) -> int:
    ending_at = [1] * (k + 1)
    for _ in range(length - 1):
        ending_at = [sum(ending_at[max(0, h - 1) : h + 2]) for h in range(k + 1)]
    return sum(ending_at)


def _total_height(k: int, height: int, columns: int) -> int:
    """The sum of all heights in all k-heights of the rectangle. By the flip, a face has mean k/2."""
    states = paths(k, columns)
    neighbours = near(states[:, None], states)
    counts = np.ones(len(states), dtype=object)
    for _ in range(height - 1):
        counts = np.array([counts[row].sum() for row in neighbours], dtype=object)
    return counts.sum() * k * height * columns // 2
