"""Three engines that give identical bits: `numpy` defines them, `cpu` and `cuda` are fast."""

from gpusamp.devices import find_gpus, thread_count
from gpusamp.errors import check_choice
from gpusamp.sampling.engines.base import Engine

ENGINES = ("cuda", "cpu", "numpy")


def get_engine(engine: str | Engine = "auto", threads: int | None = None) -> Engine:
    """The engine of that name. `auto` is `cuda` on the current GPU if there is one, and otherwise `cpu`."""
    return _engines(engine, threads, every_gpu=False)[0]


def every_engine(engine: str | Engine = "auto", threads: int | None = None) -> list[Engine]:
    """Like `get_engine`, but `cuda` gives an engine for each visible GPU. Use each inside its `current()`."""
    return _engines(engine, threads, every_gpu=True)


def _engines(engine: str | Engine, threads: int | None, every_gpu: bool) -> list[Engine]:
    if isinstance(engine, Engine):
        return [engine]
    check_choice("engine", engine, ("auto", *ENGINES))
    threads = thread_count(threads)
    if engine == "numpy":
        from gpusamp.sampling.engines.numpy import NumpyEngine

        return [NumpyEngine()]
    if engine != "cpu" and (gpus := find_gpus(required=engine == "cuda", every=every_gpu)):
        from gpusamp.sampling.engines.cuda import CudaEngine

        return [CudaEngine(gpu) for gpu in gpus]
    from gpusamp.sampling.engines.cpu import CpuEngine

    return [CpuEngine(threads)]
