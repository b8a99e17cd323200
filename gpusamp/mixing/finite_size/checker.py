"""Redo the arithmetic of a finite-size certificate, with integers and fractions.

This file shares no code with the test and needs only the standard library, so it can be read and run alone:
`python checker.py CERTIFICATE.json`. It confirms that the verdict and the bounds follow from the stated
failures. Only a rerun confirms that no other trial fails.
"""

import json
import math
import sys
from fractions import Fraction
from pathlib import Path
from typing import Any

FORMAT = "gpusamp finite-size certificate 1"
RANGES = {
    "sweeps": (1, 2**20),
    "side": (1, 2**16),
    "margin": (1, 2**16),
    "planned_trials": (1, 10**8),
    "allowed_failures": (0, 100),
}
UNIT = 2**1280
"""Powers are rounded up to multiples of 1 / UNIT, which is far below the least positive float."""

Site = tuple[int, int]


class Contradiction(Exception):
    """The certificate states something that the arithmetic contradicts."""


def verify(certificate: dict[str, Any]) -> Fraction:
    """Return a bound on the chance that such a test passes wrongly, or raise `Contradiction`."""
    if certificate["format"] != FORMAT:
        raise ValueError("its format is unknown")
    for name, (least, most) in RANGES.items():
        if type(value := certificate[name]) is not int or not least <= value <= most:
            raise ValueError(f"{name} must be an integer from {least} to {most:,}, not {value!r}")
    if type(error := certificate["error"]) is not float or not 0 < error < 1:
        raise ValueError(f"error must be a number between 0 and 1, not {error!r}")
    sweeps, side, margin, planned, allowed = (certificate[name] for name in RANGES)
    model, window = certificate["model"], side + 2 * margin
    stages, passes, any_sides = sweep_of(model, certificate["dynamics"])

    require(certificate["claim"] == "statistical", "the claim of such a test is only statistical")
    require(side % 2 == margin % 2 == 0, "the block is not aligned with the period of the lattice")
    blocks = check_cover(certificate["cover"], model["lattice"], stages, sweeps, side)
    require(certificate["cone_blocks"] == blocks, f"the cover has {blocks} blocks")

    contraction = Fraction(*map(int, str(certificate["contraction"]).split("/")))
    require(0 < contraction < 1, "the contraction is not between 0 and 1")
    threshold = contraction / blocks - 2 * window**2 * sweeps * passes * rounding(model)
    require(threshold > 0, "the rounding of the coins outweighs the chance that is tested")
    tail = binomial_tail(allowed, planned, threshold)
    require(tail <= Fraction(error), f"the chance of error may be {float(tail):.3g}")

    trials, failed = certificate["trials"], certificate["failed"]
    is_listed = all(type(n) is int for n in (trials, *failed)) and failed == sorted(set(failed))
    require(is_listed and all(0 <= n < trials <= planned for n in failed), "the failed trials are not a list")
    require(certificate["failures"] == len(failed), f"{len(failed)} failures are listed")
    passed = len(failed) <= allowed
    require(certificate["contracts"] is passed, "the verdict does not follow from the failures")
    require(trials == (planned if passed else failed[-1] + 1), "the test stopped at the wrong trial")

    bounds = certificate["bounds"]
    require((bounds is not None) == passed, "bounds go with a test that passed, and with no other")
    if passed:
        require(bounds["smallest_side"] >= window, "the smallest torus does not hold the window")
        require(bounds["even_sides_only"] is True or any_sides, "the test covers only even sides")
        if (constant := bounds["relaxation_per_site"]) is not None:
            require(certificate["dynamics"] == "layers", "only layers gives a bound for the lattice walk")
            require(type(constant) is int and constant > sweeps, "the relaxation time is too short")
            growth = power_rounded_up(Fraction(constant, constant - 1), len(stages) * sweeps)
            require(growth * contraction <= 1, "the relaxation time is too short")
    return tail


def require(condition: bool, message: str) -> None:
    if not condition:
        raise Contradiction(message)


def neighbours(lattice: str, row: int, col: int) -> list[Site]:
    vertical = {
        "square": [(row - 1, col), (row + 1, col)],
        "triangular": [(row - 1, col), (row + 1, col), (row - 1, col - 1), (row + 1, col + 1)],
        "honeycomb": [(row - 1 if (row + col) % 2 else row + 1, col)],
    }
    if lattice not in vertical:
        raise ValueError(f"there is no lattice {lattice!r}")
    return [(row, col - 1), (row, col + 1), *vertical[lattice]]


def sweep_of(model: dict[str, Any], dynamics: str) -> tuple[list[list[Site]], int, bool]:
    """The parities (row, column) that move in each stage; the passes; and whether odd sides are covered."""
    if dynamics not in ("layers", "heat-bath") or type(model["k"]) is not int or not 1 <= model["k"] <= 32:
        raise ValueError("its dynamics or its k is unknown")
    is_hard_core, lattice = model["log_fugacity"] is not None, model["lattice"]
    if model["coupling"] < 0 or (is_hard_core and (model["coupling"] or lattice == "triangular")):
        raise ValueError("its model is not monotone")
    even, odd = [(0, 0), (1, 1)], [(0, 1), (1, 0)]
    passes = 2 if dynamics == "layers" and model["k"] > 1 and not is_hard_core else 1
    if dynamics == "layers" and not model["coupling"] and not is_hard_core:
        return [even + odd] * passes, passes, lattice != "honeycomb"
    colours = [[parities] for parities in even + odd] if lattice == "triangular" else [even, odd]
    return colours * passes, passes, False


def check_cover(
    cover: list[list[int]], lattice: str, stages: list[list[Site]], sweeps: int, side: int
) -> int:
    """The number of blocks in strips [top, left, blocks], if they cover each row of the light cone."""
    require(all(type(n) is int for strip in cover for n in strip), "the cover is not in whole numbers")
    require(all(top % 2 == left % 2 == 0 < n for top, left, n in cover), "a strip is empty or not aligned")

    def read_by(site: Site, stages: list[list[Site]]) -> set[Site]:
        if not stages:
            return {site}
        beside = neighbours(lattice, *site) if (site[0] % 2, site[1] % 2) in stages[-1] else []
        return set().union(*(read_by(other, stages[:-1]) for other in (site, *beside)))

    steps = {(r - row, c - col) for row in (0, 1) for col in (0, 1) for r, c in read_by((row, col), stages)}
    corners = [(row, col) for row in (0, side - 1) for col in (0, side - 1)]
    farthest = {
        (a, b): max(a * r + b * c for r, c in corners) + sweeps * max(a * r + b * c for r, c in steps)
        for a in (-1, 0, 1)
        for b in (-1, 0, 1)
    }
    row = -farthest[-1, 0]
    for top, left, blocks in sorted(cover):
        while top <= row < top + side and row <= farthest[1, 0]:
            west, east = (min(farthest[a, b] - a * row for a in (-1, 0, 1)) for b in (-1, 1))
            require(left <= -west and east < left + blocks * side, f"row {row} of the cone is not covered")
            row += 1
    require(row > farthest[1, 0], f"row {row} of the cone is not covered")
    return sum(blocks for _, _, blocks in cover)


def rounding(model: dict[str, Any]) -> Fraction:
    """A bound on the chance that one move differs from the ideal one, because its coin is rounded."""
    odds = sum(abs(Fraction(model[name] or 0)) for name in ("log_q", "log_fugacity"))
    odds += len(neighbours(model["lattice"], 0, 0)) * Fraction(model["coupling"])
    return (1 + odds) / Fraction(2**49) if odds else Fraction(0)


def binomial_tail(allowed: int, trials: int, chance: Fraction) -> Fraction:
    """An upper bound on the chance of at most `allowed` failures, which exceeds it by next to nothing.

    >>> binomial_tail(1, 3, Fraction(1, 2))
    Fraction(1, 2)
    """
    allowed = min(allowed, trials)
    terms = (math.comb(trials, n) * chance**n * (1 - chance) ** (allowed - n) for n in range(allowed + 1))
    return sum(terms) * power_rounded_up(1 - chance, trials - allowed)


def power_rounded_up(base: Fraction, exponent: int) -> Fraction:
    power = Fraction(1)
    for digit in f"{exponent:b}":
        power = Fraction(math.ceil(power * power * base ** int(digit) * UNIT), UNIT)
    return power


if __name__ == "__main__":
    bound = verify(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8-sig")))
    print(f"The arithmetic is right. Such a test passes wrongly with a chance of at most {float(bound):.3g}.")
