"""How functions are compiled for the CPU. Importing this loads Numba."""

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


def call(kernel: Callable[..., Any], *args: Any) -> Any:
    """Call a kernel that returns arrays, and let Ctrl-C through, which Numba would wrap in a SystemError."""
    try:
        return kernel(*args)
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise
