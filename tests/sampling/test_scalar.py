import numpy as np
import pytest

from gpusamp.sampling.philox import Purpose, block, time_of
from gpusamp.sampling.scalar import random_halves


@pytest.mark.parametrize(
    ("seed", "place", "sweep", "draw"),
    [(0, 0, 0, 0), (2**64 - 1, 2**63 - 1, 2**44 - 1, 4095), (7, 2**33, 9, 1)],
)
@pytest.mark.parametrize("purpose", [Purpose.WALK, Purpose.BLOCK_DYNAMICS])
def test_it_is_the_stream_of_the_engines(purpose, seed, place, sweep, draw):
    expected = block(seed, place, time_of(purpose, sweep) + draw).astype("<u4").view("<i8")
    assert random_halves(np.uint64(seed), place, purpose, sweep, draw) == tuple(expected)
