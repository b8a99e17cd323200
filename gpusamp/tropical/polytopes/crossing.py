"""Following one edge of a Minkowski sum in all its summands."""

import numpy as np

from gpusamp.compiling import compiled


@compiled
def cross(
    choices: np.ndarray, headings: np.ndarray, starts: np.ndarray, directions: np.ndarray, ends: np.ndarray
) -> None:
    """Move each vertex in `choices[i]` along its edge in the direction `headings[i]`, if it has one.

    The edges of vertex v are `starts[v] : starts[v + 1]` of `directions` and `ends`.
    """
    for i in range(len(choices)):
        for summand in range(choices.shape[1]):
            vertex = choices[i, summand]
            for edge in range(starts[vertex], starts[vertex + 1]):
                if directions[edge] == headings[i]:
                    choices[i, summand] = ends[edge]
