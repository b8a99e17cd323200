import io

import numpy as np
import pytest

from gpusamp import tropical as tp
from gpusamp.plot.parametric import plot_fan, plot_polytope

SYMMETRIC = tp.HMMFamily().tie("s01", "s10").tie("t01", "t10").fix(s11=0, t00=0, t11=0)
FAMILIES = {
    "line": SYMMETRIC.fix(s00=0, t01=1),
    "plane": SYMMETRIC.fix(s00=0),
    "lifted plane": SYMMETRIC.fix(s00=0.5),
    "sphere": SYMMETRIC,
}


@pytest.mark.parametrize("name", FAMILIES)
def test_every_explanation_is_labelled_and_in_its_own_cone(name):
    polytope = tp.newton_polytope(FAMILIES[name], "00101")
    body, fan = plot_polytope(polytope), plot_fan(polytope)
    for figure in (body, fan):
        assert [text.get_text().strip() for text in figure.axes[0].texts] == polytope.explanations
        figure.savefig(io.BytesIO(), format="png", dpi=20)
    for number, text in enumerate(fan.axes[0].texts):
        x, y = text.get_position()
        costs = [np.cos(x) * np.cos(y), np.sin(x) * np.cos(y), np.sin(y)] if name == "sphere" else [x, y]
        assert polytope.locate(costs[: len(polytope.parameters)]) == number


def test_a_projection_draws_every_edge():
    (axes,) = tp.newton_polytope(tp.HMMFamily(), "011").plot().axes
    assert "projected" in axes.get_title()
    assert len(axes.collections[1].get_segments()) == 22


def test_inference_functions_draw_their_sum():
    assert "38 vertices" in tp.inference_functions(tp.HMMFamily(), 2).plot().axes[0].get_title()


def test_a_map_draws_every_region_and_names_stay_text():
    hmm = tp.HMM.from_costs([[0, 3], [3, 0]], [[0, 2], [2, 0]], states=["$a", "b$"])
    chart = tp.region_map(hmm, "0010111010", "s_$a_b$", "t_$a_1", (-3, 8), (-2, 3))
    (axes,) = chart.plot().axes
    assert len(axes.collections[0].get_paths()) == len(chart.regions) > 3
    assert axes.get_xlabel() == r"cost of s_\$a_b\$"
