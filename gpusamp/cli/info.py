"""`gpusamp info`: the engines and devices of this machine, each checked against the NumPy engine."""

import platform
from importlib.metadata import version

import typer

from gpusamp.cli.console import progress_bar
from gpusamp.errors import InputError


def info() -> None:
    """List the engines and devices, and check that each gives the bits of the NumPy engine."""
    from gpusamp.sampling.engines import Engine, every_engine, get_engine
    from gpusamp.sampling.engines.selfcheck import wrong_kernels

    def check(label: str, engine: Engine) -> bool:
        with engine.current(), progress_bar(f"checking {label}"):
            wrong = wrong_kernels(engine)
        verdict = f"DIFFERS from numpy in {'; '.join(wrong)}" if wrong else "agrees with numpy"
        print(f"{label:7} {engine.describe()}: {verdict}")
        return not wrong

    print(f"gpusamp {version('gpusamp')}, Python {platform.python_version()}")
    print(f"{'numpy':7} {get_engine('numpy').describe()}: the definition")
    sound = [check("cpu", get_engine("cpu"))]
    try:
        sound += [check(f"cuda:{number}", engine) for number, engine in enumerate(every_engine("cuda"))]
    except InputError as error:
        print(f"{'cuda':7} not available: {error}")
    print(f"{'auto':7} takes {get_engine().name}")
    if not all(sound):
        raise typer.Exit(1)
