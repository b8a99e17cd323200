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
    assert [text.get_text().strip() for text in body.axes[0].texts] == polytope.explanations
    assert list(labelled(fan)) == polytope.explanations
    for figure in (body, fan):
        figure.savefig(io.BytesIO(), format="png", dpi=20)
    for number, (x, y) in enumerate(labelled(fan).values()):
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


def labelled(figure):
    """The place of each label, by what it says in full."""
    key = dict(line.split() for text in figure.texts for line in text.get_text().splitlines())
    return {key.get(text.get_text(), text.get_text()): text.get_position() for text in figure.axes[0].texts}


def test_a_crowded_fan_has_a_key_and_no_labels_overlap():
    polytope = tp.newton_polytope(FAMILIES["lifted plane"], "001011100101000111101101001011")
    figure = plot_fan(polytope)
    assert len(labelled(figure)) > 20
    for explanation, point in labelled(figure).items():
        assert polytope.select(point).explanation == explanation
    figure.draw_without_rendering()
    boxes = [text.get_window_extent().padded(-1) for text in figure.axes[0].texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("stochastic", [False, True])
def test_regions_are_labelled_with_their_paths(stochastic):
    hmm = tp.HMM([[0.8, 0.2], [0.3, 0.7]], [[0.8, 0.2], [0.25, 0.75]], states="$a")
    chart = tp.region_map(hmm, "0010111", "s$a", "ta0", (0.3, 4), (0.3, 3), stochastic=stochastic, effort=0.2)
    figure = chart.plot()
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    assert len(labelled(figure)) > 4
    for word, point in labelled(figure).items():
        assert word == "".join([r"\$", "a"][state] for state in chart.select(*point).path)


def test_long_paths_are_drawn_as_tracks():
    hmm = tp.HMM([[0.8, 0.2], [0.3, 0.7]], [[0.8, 0.2], [0.25, 0.75]])
    chart = tp.region_map(hmm, hmm.simulate(60, seed=1).obs, "s01", "t10", (1, 4), (1, 2))
    tracks = (figure := chart.plot()).axes[1]
    assert len(tracks.images) == len(labelled(figure)) > 3
    for tag, image in zip(tracks.get_yticklabels(), tracks.images, strict=True):
        region = chart.select(*labelled(figure)[tag.get_text()])
        assert np.array_equal(np.diff(image.get_array()[0, :, 0]) != 0, np.diff(region.path) != 0)
