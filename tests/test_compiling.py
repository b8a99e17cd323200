import ctypes
import signal

import numba
import numpy as np
import pytest

import gpusamp as gs
from gpusamp.compiling import call
from gpusamp.lattice import extremes
from gpusamp.lattice.counting import elimination
from gpusamp.pool import submit


@pytest.fixture
def send():
    """A function with which compiled code signals its own process."""
    function = getattr(ctypes.CDLL(None), "raise")
    function.argtypes, function.restype = [ctypes.c_int], ctypes.c_int
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield function
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_inside_a_kernel_that_returns_arrays_is_a_keyboard_interrupt(send):
    @numba.njit(nogil=True)
    def kernel(number):
        send(number)
        return np.zeros(1), np.ones(1), np.ones(2)

    with pytest.raises(KeyboardInterrupt):  # on the first call, Numba alone would crash
        call(kernel, int(signal.SIGINT))
    assert call(kernel, 0)[1].tolist() == [1]  # signal 0 is not sent
    assert submit(call, kernel, 0).result()[1].tolist() == [1]
    with pytest.raises(KeyboardInterrupt):
        call(kernel, int(signal.SIGINT))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_while_the_extreme_states_are_found_is_a_keyboard_interrupt(send, monkeypatch):
    kernel, number = extremes._shortest_paths, int(signal.SIGINT)

    @numba.njit(nogil=True)
    def interrupted(lower, upper, start, head, cost):
        send(number)
        return kernel(lower, upper, start, head, cost)

    monkeypatch.setattr(extremes, "_shortest_paths", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gs.HeightSystem([0, 0], [1, 2], [(0, 1, 1)])


def test_ctrl_c_while_a_count_is_planned_is_a_keyboard_interrupt(send, monkeypatch):
    kernel, number = elimination._forest, int(signal.SIGINT)

    @numba.njit(nogil=True)
    def interrupted(start, edges):
        send(number)
        return kernel(start, edges)

    monkeypatch.setattr(elimination, "_forest", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gs.count(gs.KHeights(gs.grid(2, 2), k=2))
