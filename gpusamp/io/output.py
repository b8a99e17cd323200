"""Output files: checked before the work starts, written whole or not at all, never lost by accident."""

import mmap
import os
import platform
import secrets
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import psutil

from gpusamp.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

FORCE = "choose another name, or replace it with --force (overwrite=True in Python)"
ABANDONED_SECONDS = 86_400
"""A scratch file this old counts as abandoned, even if its process cannot be asked, as on another machine."""

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"


def user_path(path: PathLike) -> Path:
    """`path` with a leading `~` or `~user` expanded. If there is no such user, it is a plain name.

    >>> user_path("~my run.npz").name
    '~my run.npz'
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111 (`Path.expanduser` would raise)


def check_output(
    path: PathLike, suffixes: Sequence[str] = (), *, overwrite: bool = False, stamp: str | None = None
) -> Path:
    """Return `path` if it can be written without losing anything.

    A file that exists is accepted if `overwrite` is set, if it is empty, or if it `holds` the `stamp` of the
    result that is about to be written. In the last case the writer must leave it as it is.
    """
    path = user_path(path)
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
        if path.exists() and path.stat().st_size and not overwrite and not holds(path, stamp):
            raise InputError(f"{path} exists; {FORCE}")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    return path


def holds(path: Path, stamp: str | None) -> bool:
    """Whether `path` is a file with this stamp in it. Its owner may have added to it since it was written."""
    if stamp is None or not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        return contents.rfind(stamp.encode()) >= 0


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` only if the block succeeds."""
    target = Path(path).resolve()
    with scratch_beside(target) as scratch:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an unused hidden name in the folder of `path`, and remove whatever has that name at the end.

    The name says which process owns it, so what killed processes have left in the folder is removed first.
    """
    with suppress(OSError):  # a folder may be writable and not readable
        for other in path.parent.glob(".gpusamp-*-*-*.partial*"):
            if _abandoned(other):
                _remove(other)
    scratch = path.with_name(f".gpusamp-{_HOST}-{os.getpid()}-{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        yield scratch
    finally:
        _remove(scratch)


def _abandoned(scratch: Path) -> bool:
    _, host, process, *_ = scratch.name.split("-")
    if host == _HOST and process.isdecimal() and not psutil.pid_exists(int(process)):
        return True
    return time.time() - scratch.stat().st_mtime > ABANDONED_SECONDS


def _remove(scratch: Path) -> None:
    if scratch.is_dir():
        shutil.rmtree(scratch, ignore_errors=True)
    else:
        scratch.unlink(missing_ok=True)
