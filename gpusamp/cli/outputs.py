"""The check of a command's output options against its inputs and `--force`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from gpusamp.errors import InputError
from gpusamp.io.output import user_path


def check_output_options(
    outputs: Mapping[str, Path | None], inputs: Iterable[Path | None], force: bool
) -> None:
    """Refuse an output that is one of the `inputs`, and `--force` without any of `outputs` {option: path}."""
    if force and not any(outputs.values()):
        raise InputError(f"--force goes with {' or '.join(outputs)}")
    for source in filter(None, inputs):
        for option, path in outputs.items():
            with suppress(OSError):  # a file that does not exist is not lost
                if path and user_path(path).samefile(user_path(source)):
                    raise InputError(f"{option} would replace the input {source}; choose another name")
