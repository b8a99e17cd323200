"""CuPy's devices, for the callers that do not yet ask `gpusamp.devices`."""

from collections.abc import Iterator

from gpusamp.devices import Gpu, find_gpus


def CupyDevice() -> Gpu:
    return find_gpus(required=True)[0]


def each_device() -> Iterator[int]:
    """Make each visible GPU the current one in turn, and yield its number."""
    for gpu in find_gpus(required=True, every=True):
        with gpu.current():
            yield gpu.number
