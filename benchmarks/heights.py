"""k-heights on tori, against the plain NumPy sampler. On a GPU, the GPU tests run first.

python -m benchmarks.heights [--baseline FILE]
"""

import argparse
import math
import runpy
import subprocess
import sys
import tracemalloc
from pathlib import Path

import gpusamp as gs
from benchmarks.timing import print_table, seconds
from gpusamp.devices import to_host
from gpusamp.sampling.engines import get_engine

DYNAMICS = "heat-bath", "layers"
CASES = [(400, 2, 256), (400, 3, 256), (400, 4, 32), (401, 2, 256), (16, 2, 100_000), (4096, 2, 1)]


def rate(engine: str, dynamics: str, side: int, k: int, count: int) -> float:
    """Samples a second: the median of three whole calls with seeds of their own, after one to warm up."""
    model, seeds = gs.KHeights(gs.torus(side, side), k), iter(range(4))

    def draw() -> None:
        draws = gs.sample(model, count, seed=next(seeds), engine=engine, dynamics=dynamics)
        to_host(draws.heights[-1, -1])  # waits for the device

    return count / seconds(draw)


def report(engine: str, baseline: float) -> None:
    print(f"\n{engine}: {get_engine(engine).describe()}")

    def rows():
        for side, k, count in CASES:
            count *= 16 if engine == "cuda" and count > 1 else 1
            cells = []
            for dynamics in DYNAMICS:
                speed = rate(engine, dynamics, side, k, count)
                ratio = f", **{speed * baseline:,.0f}x**" if (side, k) == (400, 2) else ""
                cells.append(
                    f"{speed:,.{max(0, 2 - int(math.log10(speed)))}f} ({1e9 / speed / side**2:.3g}){ratio}"
                )
            yield f"{side}x{side}", k, f"{count:,}", *cells

    print_table(["torus", "k", "batch", *(f"{name}: samples/s (ns/face)" for name in DYNAMICS)], rows())


def peak_memory() -> None:
    tracemalloc.start()
    output = gs.sample(
        gs.KHeights(gs.torus(400, 400), 2), 4000, seed=1, engine="cpu", dynamics="layers"
    ).heights
    peak = tracemalloc.get_traced_memory()[1]
    print(f"\nPeak memory for {output.nbytes / 1e6:.0f} MB of samples: {peak / 1e6:.0f} MB")


def main() -> None:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--baseline", default=here / "plain_numpy.py", help="a file with seconds_per_sample()"
    )
    arguments = parser.parse_args()
    on_gpu = get_engine().name == "cuda"
    if on_gpu:
        subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu"], cwd=here.parent, check=True)
    baseline = runpy.run_path(str(arguments.baseline))["seconds_per_sample"]()
    print(f"Plain NumPy: {baseline:.3f} s for one 400x400 2-height")
    for engine in ("cuda", "cpu") if on_gpu else ("cpu",):
        report(engine, baseline)
    peak_memory()


if __name__ == "__main__":
    main()
