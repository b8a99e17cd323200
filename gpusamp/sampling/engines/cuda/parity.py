"""Parity bits on a GPU: a thread moves one site of 128 samples."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.tables import TABLE_THREADS, TableKernel
from gpusamp.sampling.plans import ParityPlan


class ParityKernel(TableKernel):
    plan: ParityPlan
    module = Module(("tables.cuh", "parity.cu"), "Parity", TABLE_THREADS)

    @cached_property
    def _tree(self) -> list[Any]:
        plan = self.plan
        return [self.upload(table) for table in (plan.tree, euler_tour(plan.tree), plan.address)]

    def levels(self, state: Any, chain: int, picks: NDArray[np.int64]) -> Any:
        plan, (tree, tour, address) = self.plan, self._tree
        rises = self.xp.zeros((len(picks), tour.size), np.int32)
        layout = tree, tour, address[chain], np.int64(plan.plane_bits)
        source = state, np.uint64(self.words), np.int32(plan.group), self.xp.asarray(picks)
        target = rises, np.uint64(len(picks)), np.uint64(plan.size)
        self.launch("unpack_parity", len(picks) * plan.size, *layout, *source, *target)
        return self.xp.take(self.xp.cumsum(rises, axis=1, dtype=np.int32), tour[0], axis=1)


def euler_tour(tree: NDArray[np.int32]) -> NDArray[np.int64]:
    """(2, nodes): the steps at which a walk around a `ParityPlan.tree` enters each node, and leaves it.

    This is the technique of Tarjan and Vishkin. Sums over descendants and over ancestors are taken by
    doubling, since a tree may be as deep as it is large.

    >>> euler_tour(np.array([0, 3, 0, 2, 3, 0, 1, 0, 0]))  # the root 3 has children 0 and 2, and 0 has 1
    array([[1, 2, 5, 0],
           [4, 3, 6, 7]])
    """
    child, parent = tree[0::3], tree[1::3]
    root = len(child)
    above = np.full(root + 2, root + 1)  # one more node, above the root, collects what passes it
    above[child] = parent

    def jumps() -> Iterator[NDArray[np.int64]]:
        """The ancestors of the nodes at the distances 1, 2, 4, ..."""
        ancestors = above
        while ancestors.min() <= root:
            yield ancestors
            ancestors = ancestors[ancestors]

    steps = np.full(root + 2, 2)  # that the walk spends on a node and its descendants
    for ancestors in jumps():
        steps[:-1] += np.bincount(ancestors, steps)[:-1].astype(np.int64)
    # Breadth first, the children of a node follow each other.
    before = np.cumsum(steps[child]) - steps[child]
    enter = np.zeros(root + 2, np.int64)
    enter[child] = 1 + before - np.maximum.accumulate(np.where(np.diff(parent, prepend=-1), before, 0))
    for ancestors in jumps():
        enter += enter[ancestors]
    return np.array([enter, enter + steps - 1])[:, :-1]
