import json
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest

from gpusamp import InputError
from gpusamp import tropical as tp
from gpusamp.io.parametric import polytope_document, write_cdd, write_json


def read_cdd(path):
    """The words before the matrix, and the matrix."""
    words = path.read_text().split()
    begin = words.index("begin")
    shape = int(words[begin + 1]), int(words[begin + 2])
    assert words[-1] == "end"
    return words[:begin], np.array(words[begin + 4 : -1], int).reshape(shape)


@pytest.mark.parametrize(
    "family", [tp.HMMFamily(), tp.HMMFamily().fix(s00=0.5, t11=2)], ids=["free", "lifted"]
)
def test_the_two_cdd_files_describe_one_body(family, tmp_path):
    polytope = tp.newton_polytope(family, "0110")
    for name in ("p.ext", "p.ine"):
        write_cdd(polytope, tmp_path / name)
    (v_header, generators), (h_header, rows) = read_cdd(tmp_path / "p.ext"), read_cdd(tmp_path / "p.ine")
    assert v_header[-1] == "V-representation"
    equations = int(h_header[h_header.index("linearity") + 1])
    slack = rows @ generators.T
    assert (generators[:, 0] == 0).sum() == polytope.lifted
    assert not slack[:equations].any()
    assert (len(slack) - equations, slack.min()) == (polytope.f_vector[-1], 0)
    assert all(np.linalg.matrix_rank(generators[row == 0]) == polytope.dim for row in slack[equations:])


def test_a_name_cannot_become_a_keyword(tmp_path):
    write_cdd(tp.Polytope.hull([[0, 0], [1, 2]], ["begin", "é\nend"]), tmp_path / "p.ext")
    header, generators = read_cdd(tmp_path / "p.ext")
    assert header[2:4] == ["1:begin", "2:__end"]
    assert generators.tolist() == [[1, 0, 0], [1, 1, 2]]


def test_json_keeps_fractions_and_huge_counts_exact(tmp_path):
    family = tp.HMMFamily().fix(dict.fromkeys(tp.HMMFamily().entries, Fraction(1, 3)))
    document = polytope_document(tp.newton_polytope(family, "0" * 60))
    write_json(document, tmp_path / "p.json")
    (vertex,) = json.loads((tmp_path / "p.json").read_text())["vertices"]
    assert (vertex["fixed_cost"], vertex["multiplicity"]) == ("119/3", str(2**60))
    with pytest.raises(InputError, match="exists"):
        write_json(document, tmp_path / "p.json")


def test_results_save_themselves_in_the_format_of_the_suffix(tmp_path):
    def saved(result):
        result.save(tmp_path / "result.json", overwrite=True)
        with pytest.raises(InputError, match="exists"):
            result.save(tmp_path / "result.json")
        return json.loads((tmp_path / "result.json").read_text())

    polytope, functions = tp.newton_polytope(tp.HMMFamily(), "011"), tp.inference_functions(tp.HMMFamily(), 2)
    assert saved(polytope)["f_vector"] == [8, 22, 26, 12]
    assert len(saved(functions)["functions"]) == 38
    for result, count in (polytope, 8), (functions, 38), (functions.polytope, 38):
        result.save(tmp_path / "result.ext", overwrite=True)
        assert len(read_cdd(tmp_path / "result.ext")[1]) == count

    hmm = tp.HMM.from_costs([[0, 3], [3, 0]], [[0, 2], [2, 0]], states="ab")
    interval = saved(tp.robustness(hmm, "000011110", ("sab", "sba")))
    assert (interval["path"], interval["intervals"][0]["high"]["exact"]) == ([[0, 4, "a"], [4, 9, "b"]], 6)
    chart = saved(tp.region_map(hmm, "000011110", ("sab", "sba"), ("ta1", "tb0"), (1, 8), (1, 3)))
    assert interval["path"] in [region["path"] for region in chart["regions"]]


def test_polymake_gets_the_generators_that_cddlib_gets(tmp_path):
    polytope = tp.newton_polytope(tp.HMMFamily().fix(s00=0.5, t11=2), "0110")
    for name in "p.poly", "p.ext":
        polytope.save(tmp_path / name)
    document = json.loads((tmp_path / "p.poly").read_text())
    assert document["_type"] == "polytope::Polytope<Rational>"
    assert np.array_equal(np.array(document["VERTICES"], int), read_cdd(tmp_path / "p.ext")[1])
    assert document["VERTEX_LABELS"] == [*polytope.explanations, "up"]
    assert len(document["COORDINATE_LABELS"]) == document["CONE_AMBIENT_DIM"] == len(document["VERTICES"][0])


@pytest.mark.skipif(not shutil.which("polymake"), reason="polymake is not installed")
def test_polymake_finds_the_same_f_vector(tmp_path):
    tp.newton_polytope(tp.HMMFamily(), "011").save(tmp_path / "p.poly")
    command = ["polymake", "--no-config", 'use application "polytope"; print load("p.poly")->F_VECTOR;']
    assert (
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        == "8 22 26 12"
    )
