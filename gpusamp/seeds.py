"""Seeds: checked or drawn in the same way by everything that is random."""

import secrets

from gpusamp.errors import check_integer
from gpusamp.progress import log


def check_seed(seed: int) -> int:
    """Return `seed` if it is a whole number of at most 64 bits, the size of Philox's key."""
    return check_integer("seed", seed, 0, 2**64 - 1)


def choose_seed(seed: int | None, *, announce: bool = False) -> int:
    """Check `seed`, or draw a fresh one if it is None.

    A function whose result has no place for the seed must `announce` the one that it drew.
    """
    if seed is not None:
        return check_seed(seed)
    seed = secrets.randbits(63)
    if announce:
        log.warning(f"no seed was given; pass seed={seed} to repeat this result")
    return seed
