import ctypes
import signal

import numba
import numpy as np
import pytest

from gpusamp.compiling import call


def test_ctrl_c_inside_a_kernel_that_returns_arrays_is_a_keyboard_interrupt():
    send = getattr(ctypes.CDLL(None), "raise")
    send.argtypes, send.restype = [ctypes.c_int], ctypes.c_int

    @numba.njit(nogil=True)
    def kernel(number):
        send(number)
        return np.zeros(1), np.ones(1)

    assert call(kernel, 0)[1].tolist() == [1]  # signal 0 is not sent
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            call(kernel, int(signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, previous)
