"""The compiled sweeps of k-heights as bit planes. `layout.py` describes the layout."""

from typing import Any

import numpy as np
from numba import int8, int64, none, uint32, uint64
from numba.extending import overload
from numpy.typing import NDArray

from gpusamp.sampling.engines.cpu.batch import Batch, Ints, Places, Words
from gpusamp.sampling.engines.cpu.philox import fill_by_word
from gpusamp.sampling.engines.cpu.planes.dice import roll
from gpusamp.sampling.engines.cpu.planes.layout import EVEN_BITS, LANES, TILE_WORDS, Column, Layout
from gpusamp.sampling.engines.cpu.planes.moves import heat_bath, layer
from gpusamp.sampling.engines.cpu.simd import (
    Vec,
    any_set,
    bits_of,
    inline,
    kernel,
    lane,
    load,
    splat,
    store,
    store_first,
)
from gpusamp.sampling.philox import SWEEP

_QUARTERS = np.array(
    [bits * (np.arange(TILE_WORDS) // 4 % 2 == half) for bits in (0xFFFF, 0xFFFF0000) for half in (0, 1)],
    np.uint32,
)


@inline
def _column(layout: Layout, word: int) -> tuple[Column, Column, bool]:
    """Returns a column, a copy with the constant shifts of an inner column, and whether the copy is right."""
    table = layout.columns
    column = Column(
        table[word, 0], table[word, 1], table[word, 2], table[word, 3], table[word, 4], table[word, 5]
    )
    is_plain = column.west_shift == 0 and column.east_shift == 0 and column.last == 31
    return column, Column(column.west, int64(0), column.east, int64(0), int64(31), int64(-1)), is_plain


@inline
def _renew_halo(halo: Ints, stack: Words, column: int) -> None:
    for i in range(len(halo)):
        store(stack, column + halo[i, 0], load(stack, column + halo[i, 1], 1))


@inline
def _layers(layout: Layout, stack: Words, random: Words, phase: int, strip: Ints) -> None:
    (k, words, height), end = stack.shape, strip[3] + strip[2] - strip[1]
    word, top, coins = strip[0], TILE_WORDS + 2 * strip[1], random[0, strip[3] : end]
    column, plain, is_plain = _column(layout, word)
    for plane in range(phase, k, 2):
        start, ends = (plane * words + word) * height, (plane == 0, plane == k - 1)
        if is_plain and ends == (True, False):
            layer(stack, start + top, coins, plain, (True, False))
        elif is_plain and ends == (False, True):
            layer(stack, start + top, coins, plain, (False, True))
        elif is_plain and ends == (False, False):
            layer(stack, start + top, coins, plain, (False, False))
        else:
            layer(stack, start + top, coins, column, ends)
        _renew_halo(layout.halo, stack, start)


@inline
def _heat_bath(layout: Layout, stack: Words, random: Words, phase: int, strip: Ints) -> None:
    (k, words, height), end = stack.shape, strip[3] + strip[2] - strip[1]
    word, dice = strip[0], (random[0, strip[3] : end], random[1, strip[3] : end])
    top, seam_rows = word * height + TILE_WORDS + 2 * strip[1], layout.seam_rows[strip[1] :]
    column, plain, is_plain = _column(layout, word)
    if not is_plain or column.seam >= 0:
        heat_bath(stack, top, dice, column, phase & 1, seam_rows, phase >= 2)
    elif phase == 0:
        heat_bath(stack, top, dice, plain, 0, seam_rows, False)
    else:
        heat_bath(stack, top, dice, plain, 1, seam_rows, False)
    for plane in range(k):
        _renew_halo(layout.halo, stack, (plane * words + word) * height)


def _dynamics(
    layout: Layout, stack: Words, random: Words, phase: int, strip: Ints, spare: Words | None
) -> None:
    """`_layers` or `_heat_bath`, chosen by the type of `spare`, so that only the one in use is compiled."""


@overload(_dynamics, jit_options={"forceinline": True, "_nrt": False}, strict=False)
def _choose_dynamics(layout: Any, stack: Any, random: Any, phase: Any, strip: Any, spare: Any) -> Any:
    chosen = _layers if spare == none else _heat_bath
    return lambda layout, stack, random, phase, strip, spare: chosen(layout, stack, random, phase, strip)


@kernel
def move(
    layout: Layout,
    stack: Words,
    places: Words,
    near: bool,
    random: Words,
    spare: Words | None,
    seed: int,
    time: int,
    phase: int,
    strips: Ints,
) -> None:
    """One phase of a sweep, on these consecutive strips.

    `random` has a row for the coins and one for the middles. Only the heat-bath needs those, and `spare`
    words to make them: for `layers` that is None.
    """
    first, last = strips[0, 3] // 4, (strips[-1, 3] + strips[-1, 2] - strips[-1, 1]) // 4
    if spare is None or phase == 0:
        fill_by_word(random[0, 4 * first :], places, first, last, near, seed, time + uint64(phase))
        if spare is not None:
            roll(random[1], places, first, last, near, seed, time, spare)
    for i in range(len(strips)):
        _dynamics(layout, stack, random, phase, strips[i], spare)


@kernel
def locate(layout: Layout, bases: Places, strips: Ints, places: Words) -> bool:
    """Fill in the `places` of a stack's quads. Returns whether their high words are all equal."""
    i, spread = 0, uint64(0)
    for strip in strips:
        for quad in range(strip[1] // 4, strip[2] // 4):
            place = (
                bases[layout.quads[0, quad]] + layout.column_places[strip[0]] + uint64(layout.quads[1, quad])
            )
            places[0, i], places[1, i] = place, place >> 32
            spread |= place >> 32 ^ places[1, 0]
            i += 1
    return spread == 0


@inline
def _disagreement(layout: Layout, stack: Words, sample: int, word: int, tile: int) -> Vec:
    """The faces of a tile, counted from the margin, at which the chains of one sample differ."""
    difference = splat(uint32(0), TILE_WORDS)
    for plane in range(len(stack)):
        both = load(stack[plane, word], tile * TILE_WORDS, TILE_WORDS)
        difference |= both ^ both >> 1
    return difference & load(layout.owned[sample], tile * TILE_WORDS, TILE_WORDS)


@inline
def _differ(layout: Layout, stack: Words, sample: int) -> bool:
    for word in range(len(layout.columns)):
        for tile in range(layout.rows[sample, 0] // TILE_WORDS, layout.rows[sample, -1] // TILE_WORDS + 1):
            if any_set(_disagreement(layout, stack, sample, word, tile)):
                return True
    return False


@kernel
def find_disagreement(
    layout: Layout, state: Words, quarters: NDArray[np.bool_], start: int, stop: int
) -> None:
    """Mark in `quarters`, (stack, column, row), the quarters of tiles in which the chains differ."""
    for i in range(start, stop):
        for word in range(quarters.shape[1] // 2):
            for tile in range(quarters.shape[2] // 2):
                faces = _disagreement(layout, state[i], 0, word, tile + 1)
                for quarter in range(4 if any_set(faces) else 0):
                    marked = any_set(faces & load(_QUARTERS, quarter * TILE_WORDS, TILE_WORDS))
                    quarters[i, 2 * word + quarter // 2, 2 * tile + quarter % 2] = marked


@kernel
def tally(layout: Layout, stack: Words, sweep: int, apart: Ints) -> bool:
    """Count this sweep for the samples whose chains still differ, and say whether any do.

    A sample whose `apart` is below `sweep` has met, and is skipped. So -1 turns the count off.
    """
    some = False
    for sample in range(len(apart)):
        if apart[sample] == sweep and _differ(layout, stack, sample):
            apart[sample] += 1
            some = True
    return some


@kernel
def run(
    layout: Layout, batch: Batch, strips: Ints, own_strips: Ints, places: Words, spare: Words | None
) -> None:
    """Run all the sweeps of one stack before the next, so that it stays in the cache."""
    state, bases, random, seed, time, sweeps, until_met, apart = batch
    for i in range(len(state)):
        stack, moved = state[i], strips[own_strips[i, 0] : own_strips[i, 1]]
        near = locate(layout, bases[i], moved, places)
        for sweep in range(sweeps if len(moved) else 0):
            now = time - uint64(sweep * SWEEP)
            for phase in range(layout.phases):
                move(layout, stack, places, near, random, spare, seed, now, phase, moved)
            if not tally(layout, stack, sweep, apart[i]) and until_met:
                break


@kernel
def unpack(
    layout: Layout,
    state: Words,
    chain: int,
    picks: Ints,
    out: NDArray[np.int8],
    into: Ints,
    start: int,
    stop: int,
) -> None:
    """Add up the planes into `out[into]`: rows `start .. stop-1`, counted through all the picks."""
    stacked, rows = layout.rows.shape
    for line in range(start, stop):
        pick, row = picks[line // rows], line % rows
        stack, at = state[pick // stacked], layout.rows[pick % stacked, row]
        face = (into[line // rows] * rows + row) * out.shape[2]
        for word in range(len(layout.columns)):
            heights, width = splat(int8(0), 32), layout.columns[word, 4] + 1
            for plane in range(len(stack)):
                both = load(stack[plane, word], at, 1), load(stack[plane, word], at + LANES, 1)
                heights += bits_of(
                    lane(both[0] >> chain & EVEN_BITS | (both[1] >> chain & EVEN_BITS) << 1, 0)
                )
            store_first(out, face, heights, width)
            face += width
