"""How functions are compiled for the CPU. Importing this loads Numba."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on its first call. It releases the GIL, and is kept on disk if that is possible.

    With a read-only install and home there is nowhere to keep it, so each process compiles it again. A shared
    temporary folder is no substitute, since Numba unpickles what it finds in its cache.
    """
    dispatcher = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


def call(kernel: Any, *args: Any) -> Any:
    """Call a kernel that returns a tuple with arrays in it, and hold Ctrl-C back until it has returned.

    Numba runs Python code to hand over each array. A KeyboardInterrupt in that code leaves a hole in the
    tuple, which ends in a SystemError or crashes the interpreter. A single array is safe without this.
    """
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        return kernel(*args)  # no handler of Python's can run
    if not kernel.signatures:  # compiling takes seconds, and is safe to interrupt
        kernel.compile(tuple(map(numba.typeof, args)))
    pressed: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        return kernel(*args)
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)
