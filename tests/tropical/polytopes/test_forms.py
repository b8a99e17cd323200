import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from gpusamp import InputError
from gpusamp import tropical as tp
from tests.tropical.polytopes import brute_force

BINARY = tp.HMMFamily()
# The terms of each entry's cost, with a name repeated for its coefficient.
FORMS = {
    "sums": {"s00": "", "s01": "a", "s10": "ab", "s11": "", "t00": "", "t01": "bbc", "t10": "c", "t11": ""},
    "symmetric": {
        "s00": "",
        "s01": "aab",
        "s10": "abb",
        "s11": "",
        "t00": "",
        "t01": "ac",
        "t10": "bc",
        "t11": "",
    },
    "inseparable": {
        "s00": "",
        "s01": "ab",
        "s10": "ab",
        "s11": "",
        "t00": "",
        "t01": "cc",
        "t10": "cc",
        "t11": "",
    },
    "constants": {
        "s00": [Fraction(1, 10)],
        "s01": ["a", Fraction(-3, 10)],
        "s10": "ab",
        "s11": "",
        "t00": "",
        "t01": "bb",
        "t10": "b",
        "t11": "a",
    },
}


def family_of(forms):
    return BINARY.substitute({entry: " + ".join(map(str, terms)) or 0 for entry, terms in forms.items()})


def paths_of(forms, obs):
    uses = (
        (path, [term for entry in entries for term in forms[entry]])
        for path, entries in brute_force.chain_uses(2, obs)
    )
    return brute_force.terms(uses, family_of(forms).parameters)


@pytest.mark.parametrize("forms", FORMS.values(), ids=FORMS)
def test_polytopes_and_polynomials_agree_with_brute_force(forms):
    family, paths = family_of(forms), paths_of(forms, "011010")
    polytope, f = tp.newton_polytope(family, "011010"), family.polynomial("011010")
    assert brute_force.points_of(polytope) == brute_force.vertices(paths)
    for vertex, point in zip(polytope, brute_force.points_of(polytope), strict=True):
        assert vertex.multiplicity == len(paths[point])
        assert sorted(vertex.tied()) == sorted(paths[point])
        hmm = family.hmm(vertex.witness)
        assert hmm.viterbi("011010").path.tolist() == vertex.path.tolist()
        assert polytope.select(family.costs(hmm)).index == vertex.index
    terms = zip(f.exponents.tolist(), f.constants, f.coefficients, strict=True)
    assert {(*row, c): n for row, c, n in terms} == {point: len(own) for point, own in paths.items()}


@pytest.mark.parametrize("forms", FORMS.values(), ids=FORMS)
def test_inference_functions_agree_with_brute_force(forms):
    summands = [paths_of(forms, "".join(obs)) for obs in itertools.product("01", repeat=2)]
    functions = tp.inference_functions(family_of(forms), 2)
    assert brute_force.points_of(functions.polytope) == brute_force.sum_vertices(summands)


def test_symmetries_permute_the_parameters_inside_the_forms():
    assert family_of(FORMS["symmetric"]).symmetries.permutations.tolist() == [[0, 1, 2], [1, 0, 2]]
    assert len(family_of(FORMS["sums"]).symmetries) == len(family_of(FORMS["inseparable"]).symmetries) == 1


def test_tie_and_fix_reach_inside_the_forms():
    family = BINARY.substitute(s01="a + b", s10="2 b+1e-1", t00="3c").fix(s00=0, s11=0, t01=0, t10=0, t11=0)
    assert family.tie("a", "b").entry_costs([1, 1])[1:5] == pytest.approx([2, 2.1, 0, 3])
    assert family.fix(b=math.inf).parameters == ("c",)
    assert family.costs(family.hmm([1, 2, 3])) == pytest.approx({"a": 1, "b": 2, "c": 3})
    with pytest.raises(InputError, match=r"s10 costs 5 in this model, and the family has it at 2\.1"):
        family.tie("a", "b").costs(tp.HMM.from_costs([[0, 2], [5, 0]], np.zeros((2, 2))))


@pytest.mark.parametrize(
    ("forms", "message"),
    [
        ({"s01": "a - b"}, "must not be negative"),
        ({"s01": "0.5*a"}, "stand for a/2"),
        ({"s01": "a*b"}, "must be a sum"),
        ({"s01": "a +"}, "must be a sum"),
        ({"s01": "a + inf"}, "must be a sum"),
        ({"s01": ""}, "must be a sum"),
        ({"s01": "1/0*a"}, "finite number"),
        ({"s01": "1e30*a"}, "at most 1,000,000"),
        ({"s01": "s00"}, "tied, fixed or replaced"),
        ({"s01": "s10", "s10": "a"}, "tied, fixed or replaced"),
        ({"s2": "a"}, "no free parameter"),
    ],
)
def test_mistakes_name_their_cause(forms, message):
    with pytest.raises(InputError, match=message):
        BINARY.fix(s00=0).substitute(forms)


# For each entry the terms of its weight, each as the parameters and fixed costs that it multiplies.
SUMS = {
    "sums": {"s01": ["a", "b"], "s10": ["b", ""], "t01": ["c"], "t10": ["a", "c", "b"]},
    "squares": {"s01": ["aa", "ab", "bb"], "s10": ["a", "b"], "t01": ["c"], "t10": ["c", ""]},
    "lifted": {
        "s01": ["a", [Fraction(1, 2)]],
        "s10": [[Fraction(1, 2)], ""],
        "t01": ["c"],
        "t10": ["a", "c"],
    },
}
QUIET = BINARY.fix(s00=0, s11=0, t00=0, t11=0)
WITH_SUMS = {
    "sums": QUIET.substitute_weights(s01="a + 2*b", s10="b + 0.5", t01="3*c", t10="a + c + x").tie("b", "x"),
    "squares": QUIET.substitute(s01="2*s10").substitute_weights(s10="a + b", t01="c", t10="c + 1"),
    "lifted": QUIET.substitute_weights(s01="a + b + x", s10="b + 1", t01="c", t10="a + c").fix(
        b=0.5, x="inf"
    ),
}


def paths_with_terms(name, obs):
    uses = (
        (path, [factor for term in terms for factor in term])
        for path, entries in brute_force.chain_uses(2, obs)
        for terms in itertools.product(*(SUMS[name].get(entry, [""]) for entry in entries))
    )
    return brute_force.terms(uses, WITH_SUMS[name].parameters)


@pytest.mark.parametrize("name", SUMS)
def test_weights_that_are_sums_agree_with_brute_force(name):
    family, paths = WITH_SUMS[name], paths_with_terms(name, "01101")
    polytope = tp.newton_polytope(family, "01101")
    assert brute_force.points_of(polytope) == brute_force.vertices(paths)
    for vertex, point in zip(polytope, brute_force.points_of(polytope), strict=True):
        assert (vertex.multiplicity, sorted(vertex.tied())) == (len(paths[point]), sorted(paths[point]))
        assert family.hmm(vertex.witness).viterbi("01101").path.tolist() == vertex.path.tolist()


@pytest.mark.parametrize("name", SUMS)
def test_inference_functions_of_weights_that_are_sums_are_viterbis(name):
    family, random = WITH_SUMS[name], np.random.default_rng(0)
    functions = tp.inference_functions(family, 3)
    for costs in random.integers(-(10**6), 10**6, (30, len(family.parameters))) / 2**18:
        hmm, table = family.hmm(costs), functions.select(costs).table
        assert table == {obs: "".join(map(str, hmm.viterbi(obs).path)) for obs in table}


def test_what_sums_of_weights_cannot_do_is_refused():
    with pytest.raises(InputError, match="does not fix its parameters"):
        WITH_SUMS["sums"].costs(BINARY.hmm([0] * 8))
    with pytest.raises(InputError, match="fix its cost"):
        BINARY.substitute_weights(s01=0.5)
    with pytest.raises(tp.TooLarge, match="100 terms"):
        BINARY.substitute(s00="50*x").substitute_weights(x="a + b + c")
    with pytest.raises(InputError, match="scored by costs"):
        tp.AlignmentFamily().substitute_weights(gap="a + b")


@pytest.mark.parametrize("method", ["fix", "substitute", "substitute_weights"])
def test_an_assignment_written_as_on_the_command_line_is_refused(method):
    with pytest.raises(InputError, match="by name"):
        getattr(tp.HMMFamily(), method)("s01=1")


@pytest.mark.parametrize("a", [0, -0.1])
def test_a_family_recognises_its_own_member_where_a_sum_cancels(a):
    family = tp.HMMFamily(1, 4).substitute(s00="7*a + b + 12.345", t00="b", t01="a + b", t02="1/3", t03=0)
    assert family.costs(family.hmm([a, -a])) == pytest.approx({"a": a, "b": -a}, abs=1e-9)
    with pytest.raises(InputError, match="t01 costs"):
        family.costs(tp.HMM.from_costs([[12.345]], [[0, 1e-6, 1 / 3, 0]]))
