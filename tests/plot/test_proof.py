import networkx as nx
import pytest

from gpusamp import InputError, mixing
from gpusamp.plot.proof import plot_ratios


def test_bounds_are_marked_apart_from_exact_ratios():
    bounds = mixing.search(2, (3, 3), jumps=0, seed=0)
    lines = plot_ratios([bounds, mixing.certify(2, (2, 2))]).axes[0].lines
    points = {line.get_marker(): line.get_xydata().tolist() for line in lines if len(line.get_xdata()) == 1}
    assert points == {"o": [[4, 20 / 13]], "^": [[9, float(bounds.ratio_at_least)]]}


def test_a_result_plots_itself():
    family = mixing.certify_triangulation(2, nx.icosahedral_graph())
    assert [[5, 49 / 62]] in [line.get_xydata().tolist() for line in family.plot().axes[0].lines]


def test_nothing_to_plot():
    with pytest.raises(InputError, match="no results"):
        plot_ratios([])
