"""Watching stores from outside."""

import time


def contents(folder):
    """The time and the bytes of every file, and the name of every folder."""
    return {
        path: path.is_file() and (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*")
    }


def marks(store):
    """The marks of the finished chunks."""
    return [mark for mark in store.glob("run/marks/*") if mark.name.isdecimal()]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.002)
