"""The one pool of threads for work on the host. Numba's own `parallel=True` does not survive a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from gpusamp.devices import MAX_THREADS, thread_count
from gpusamp.progress import REPORT_SECONDS, Progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def submit(work: Callable[..., Result], *args: object) -> Future[Result]:
    """Start `work(*args)` on an idle thread, or on a new one. So a call never waits behind its own caller."""
    return _pool(os.getpid()).submit(work, *args)


def share(work: Callable[[int, int], object], size: int, threads: int, pieces_each: int = 8) -> None:
    """Call `work(start, stop)` on pieces that make up `range(size)`, and wait for all of them.

    This is for short work: the caller's thread takes pieces too.
    """
    pieces = min(size, threads * pieces_each)
    if threads == 1 or pieces <= 1:
        work(0, size)
        return
    todo = iter([*pairwise(size * piece // pieces for piece in range(pieces + 1))])

    def take_pieces() -> None:
        for start, stop in todo:
            work(start, stop)

    others = [submit(take_pieces) for _ in range(min(threads, pieces) - 1)]
    take_pieces()
    for other in others:
        if not other.cancel():
            other.result()


def thread_map(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Yield `work(item)` for each item, in order, with up to `threads` calls under way.

    >>> list(thread_map(abs, [-1, 2, -3], threads=2))
    [1, 2, 3]
    """
    if threads == 1:
        yield from map(work, items)
        return
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            while len(running) >= 2 * threads or (running and running[0].done()):
                yield running.popleft().result()
            if len(busy := [future for future in running if not future.done()]) >= threads:
                wait(busy, return_when="FIRST_COMPLETED")
            running.append(submit(work, item))
        while running:
            yield running.popleft().result()
    finally:
        wait(running)


def run_interruptibly(
    work: Callable[[int, NDArray[np.bool_]], None], size: int, threads: int | None, progress: Progress
) -> None:
    """Call `work(number, stop)` for each number below `size`. It must return soon once `stop[0]` is set.

    This is for long compiled calls: the caller's thread only reports progress, so it hears Ctrl-C.
    """
    threads = min(thread_count(threads), max(size, 1))
    todo, done, stop = iter(range(size)), [0] * threads, np.zeros(1, np.bool_)

    def take_numbers(thread: int) -> None:
        for number in todo:
            work(number, stop)
            if stop[0]:
                return
            done[thread] += 1

    running = {submit(take_numbers, thread) for thread in range(threads)}
    try:
        while running:
            finished, running = wait(running, REPORT_SECONDS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            progress(sum(done), size)
    finally:
        stop[0] = True
        wait(running)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, as a forked child has none of its parent's threads. It grows on demand."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="gpusamp")
