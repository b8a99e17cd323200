import numpy as np
import pytest

import gpusamp as gs
from gpusamp.io.systems import read_system, read_weights


def test_a_system_from_npz(tmp_path):
    np.savez(tmp_path / "a.npz", lower=0, upper=[[2, 2]], constraints=[(0, 1, -1)])
    assert read_system(tmp_path / "a.npz").top.tolist() == [[2, 1]]


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", lower=np.array([{}]), upper=1, constraints=[])
    with pytest.raises(gs.InputError, match="not a NumPy file of numbers"):
        read_system(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lower: 0", "not JSON"),
        ('{"lower": 0, "upper": [1], "constraint": []}', "it has 'lower', 'upper', 'constraint'"),
        ('{"lower": 0, "upper": [1], "constraints": [], "constraints": []}', "key 'constraints' twice"),
        ('{"lower": 0, "upper": [1.5], "constraints": []}', "whole numbers"),
        ('{"lower": 0, "upper": [1, 1], "constraints": [[0, 1, 0], [1, 0, -1]]}', "negative sum"),
    ],
)
def test_a_bad_system_is_refused(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(gs.InputError, match=rf"a\.json.*{cause}"):
        read_system(tmp_path / "a.json")


def test_weights_repeat(tmp_path):
    (tmp_path / "q.csv").write_text("1, 2\n3, 4\n")
    assert read_weights(tmp_path / "q.csv", (3, 3)).tolist() == [[1, 2, 1], [3, 4, 3], [1, 2, 1]]
    np.save(tmp_path / "q.npy", [[1], [2]])
    assert read_weights(tmp_path / "q.npy", (3,)).tolist() == [1, 2, 1]
    for shape in ((4,), (1, 5)):
        with pytest.raises(gs.InputError, match=r"weights have shape \(2, 2\)"):
            read_weights(tmp_path / "q.csv", shape)


@pytest.mark.parametrize(
    ("text", "shape", "weights"),
    [
        ("1,5\n2,5\n", (2,), [1.5, 2.5]),
        ("1,5;2\n", (1, 2), [[1.5, 2]]),
        ("1.5,2\n", (1, 2), [[1.5, 2]]),
        ("1,2,3\n", (3,), [1, 2, 3]),
        ("1e-05\n2\n", (2,), [1e-5, 2]),
    ],
)
def test_commas_are_read_in_the_one_way_that_fits(tmp_path, text, shape, weights):
    (tmp_path / "q.txt").write_text(text)
    assert read_weights(tmp_path / "q.txt", shape).tolist() == weights


@pytest.mark.parametrize(("text", "shape"), [("1,5\n2,5\n", (2, 2)), ("1,5", (2,)), ("1,500\n2", (2,))])
def test_ambiguous_commas_are_refused(tmp_path, text, shape):
    (tmp_path / "q.txt").write_text(text)
    with pytest.raises(gs.InputError, match="commas could be"):
        read_weights(tmp_path / "q.txt", shape)
