import functools
import itertools
import logging
import math
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from gpusamp import InputError
from gpusamp import tropical as tp
from gpusamp.tropical.polytopes import functions as module
from gpusamp.tropical.polytopes import walk
from gpusamp.tropical.polytopes.evaluation import estimate_functions
from tests.tropical.polytopes import brute_force

BINARY = tp.HMMFamily(states=2, symbols=2)


@functools.cache
def binary(length):
    return tp.inference_functions(BINARY, length=length)


def words(symbols, length):
    return ["".join(word) for word in itertools.product("012"[:symbols], repeat=length)]


@pytest.mark.parametrize(("length", "count"), [(1, 4), (2, 38), (3, 398), (4, 1570), (5, 5266)])
def test_known_counts(length, count):
    assert len(binary(length)) == count
    assert brute_force.obeys_euler(binary(length).polytope)


def test_known_f_vectors():
    assert binary(3).polytope.f_vector == (398, 1136, 1150, 478, 68)
    assert binary(4).polytope.f_vector == (1570, 4404, 4326, 1712, 222)
    quartet = tp.inference_functions(tp.TreeFamily("((a,b),(c,d));"))
    assert quartet.polytope.f_vector == (32, 50, 20)
    assert {len(summand) for summand in quartet.summands} == {4, 8}


def test_the_table_of_pachter_and_sturmfels():
    function = binary(3).select([6, 5, 8, 1, 0, 8, 8, 8])
    assert list(function.table) == words(2, 3)
    assert " ".join(function.table.values()) == "000 001 000 011 000 111 110 111"
    assert function([1, 0, 1]) == "111"


def test_every_witness_reproduces_its_table_through_viterbi_without_a_tie():
    functions = binary(3)
    observations = np.array([summand.observed for summand in functions.summands])
    witnesses, choices = np.array([function.witness for function in functions]), functions.choices()
    assert len(np.unique(choices, axis=0)) == len(functions)
    for summand, chosen in zip(functions.summands, choices.T, strict=True):
        costs = witnesses @ summand.vertices.T
        assert np.array_equal(costs == costs.min(axis=1, keepdims=True), np.eye(len(summand))[chosen])
    for function, witness in zip(functions, witnesses, strict=True):
        paths = BINARY.hmm(witness).viterbi(observations, backend="numpy").path
        assert ["".join(map(str, path)) for path in paths] == list(function.table.values())


@pytest.mark.parametrize(
    ("k", "m", "length", "meaning"),
    [
        (2, 2, 2, {}),
        (3, 2, 2, dict(zip(tp.HMMFamily(3, 2).entries, "xyzzxyyzzxzyxzy", strict=True))),
        (
            2,
            3,
            2,
            dict(zip(tp.HMMFamily(2, 3).entries, [0, "x", "x", 0, "y", 0, "z", 0, "z", "y"], strict=True)),
        ),
        (2, 2, 3, {"s00": 0, "s11": 1, "s10": Fraction(5, 2), "t01": Fraction(1, 3), "t10": 2, "t11": 0}),
        (2, 2, 3, {"s10": math.inf, "t01": math.inf, "t10": math.inf, "s00": 0}),
        (2, 2, 3, {"s10": math.inf, "s00": 0, "s11": 0, "t00": 1, "t11": 1}),
        (2, 1, 4, {}),
        (2, 2, 2, dict.fromkeys(BINARY.entries, 0)),
        (2, 2, 2, dict(zip(BINARY.entries, range(8), strict=True))),
    ],
)
def test_chains_agree_with_brute_force(k, m, length, meaning):
    family = tp.HMMFamily(k, m).fix({entry: v for entry, v in meaning.items() if not isinstance(v, str)})
    for name in sorted(set("xyz") & set(meaning.values())):
        family = family.tie(*(entry for entry in meaning if meaning[entry] == name), name=name)
    uses = {obs: brute_force.chain_uses(k, obs) for obs in words(m, length)}
    check(tp.inference_functions(family, length), uses, meaning)


def test_a_network_agrees_with_brute_force():
    parents, sizes = {"a": [], "b": ["a"], "c": ["b"]}, {"a": 2, "b": 3, "c": 2}
    family = tp.NetworkFamily(parents, ["c", "a"], sizes).tie("b_0_0", "b_1_1", "c_2_0").tie("b_0_2", "c_0_1")
    meaning = {"b_1_1": "b_0_0", "c_2_0": "b_0_0", "c_0_1": "b_0_2"}
    uses = {c + a: brute_force.network_uses(sizes, parents, {"c": c, "a": a}) for c, a in words(2, 2)}
    check(tp.inference_functions(family), uses, meaning)


def check(functions, uses, meaning):
    paths = {obs: brute_force.terms(each, functions.family.parameters, meaning) for obs, each in uses.items()}
    paths = {obs: terms for obs, terms in paths.items() if terms}
    assert functions.observations == list(paths)
    assert brute_force.points_of(functions.polytope) == brute_force.sum_vertices(list(paths.values()))
    assert brute_force.obeys_euler(functions.polytope)
    for function in functions:
        assert functions.select(function.witness) == function
        for obs, terms in paths.items():
            best = min(terms, key=lambda point: brute_force.cost(point, function.witness.tolist()))
            assert sorted(function.vertex(obs).tied()) == terms[best]
            assert function.table[obs] in terms[best]


def test_costs_beyond_64_bits_give_tables_that_viterbi_confirms():
    hmm = tp.HMM([[0.8, 0.2], [0.3, 0.7]], [[0.9, 0.1], [0.35, 0.65]], [0.6, 0.4])
    family = tp.HMMFamily.around(hmm, "s01", "t00")
    functions = tp.inference_functions(family, 3)
    assert len(functions) > 30
    assert brute_force.obeys_euler(functions.polytope)
    for function in functions:
        paths = family.hmm(function.witness).viterbi(functions.observations).path
        assert ["".join(map(str, path)) for path in paths] == list(function.table.values())


def test_random_costs_select_the_function_that_viterbi_computes():
    functions = binary(4)
    for costs in np.random.default_rng(0).normal(size=(30, 8)):
        paths = BINARY.hmm(costs).viterbi(words(2, 4)).path
        assert ["".join(map(str, path)) for path in paths] == list(functions.select(costs).table.values())


def test_jax_and_numpy_give_the_same_tables():
    jax, numpy = (tp.inference_functions(BINARY, 3, backend=name) for name in ("jax", "numpy"))
    assert np.array_equal(jax.choices(), numpy.choices())
    assert len(tp.inference_functions(tp.TreeFamily("((a,b),(c,d));"), backend="jax")) == 32


def test_it_works_where_jax_cannot_be_imported():
    binary(2)  # fills Numba's cache for the other process
    code = "import sys; sys.modules['jax'] = None; from gpusamp import tropical as tp; "
    code += "print(len(tp.inference_functions(tp.HMMFamily(), 3)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "398\n"


def test_the_recurrence_catches_a_lost_vertex(monkeypatch):
    def without_one(summands, **options):
        first = tp.Polytope(summands[0].vertices[1:], summands[0].parameters)
        return tp.minkowski_sum([first, *summands[1:]], **options)

    monkeypatch.setattr(module, "minkowski_sum", without_one)
    with pytest.raises(RuntimeError, match="disagrees"):
        tp.inference_functions(BINARY, 3)


@pytest.mark.parametrize("length", [2, 3, 5])
def test_the_estimate_that_refuses_requests_is_low(length):
    estimate = estimate_functions(BINARY.monomials, BINARY.layout(length), 8000, "numpy")
    assert len(binary(length)) / 4 < estimate <= len(binary(length))


@pytest.mark.parametrize(
    ("family", "length", "effort", "message"),
    [
        (BINARY, 40, 1, "1,099,511,627,776 observations"),
        (BINARY, 5000, 1, r"about 10\^1505 observations"),
        (tp.HMMFamily(4, 4), 3, 1, r"random costs point to [\d,]+ inference functions or more on 64"),
        (BINARY, 12, 1, r"lengths up to \d point to [\d,]+ inference functions or more on 4,096"),
        (tp.HMMFamily(3, 2).fix(s00=1), 3, 1e-3, r"dimension \d+ and at least [\d,]+ vertices"),
        (BINARY, 5, 0.0025, r"at least [\d,]+ vertices, and the limit is 5,000"),
        (BINARY, 0, 1, "length must be at least 1"),
        (BINARY, None, 1, "length"),
        (BINARY.fix(dict.fromkeys(BINARY.entries, math.inf)), 2, 1, "every observation is impossible"),
    ],
)
def test_requests_out_of_reach_are_refused_with_their_size(family, length, effort, message):
    with pytest.raises(InputError, match=message):
        tp.inference_functions(family, length, effort=effort)


@pytest.fixture
def early_survey(monkeypatch):
    monkeypatch.setattr(walk, "_SURVEY_AT", 0)


@pytest.mark.parametrize(
    ("family", "length"), [(BINARY, 5), (tp.HMMFamily(2, 3).fix(s00=1), 3)], ids=["free", "lifted"]
)
def test_a_large_walk_announces_its_size_and_its_bar_aims_at_it(family, length, early_survey, caplog):
    reports = []
    with caplog.at_level(logging.INFO, "gpusamp"):
        functions = tp.inference_functions(family, length, progress=lambda *report: reports.append(report))
    estimate = int(re.search(r"estimated ([\d,]+) vertices", caplog.messages[-1])[1].replace(",", ""))
    assert len(functions) / 2 < estimate < 2 * len(functions)
    assert any(done < estimate / 2 and total > 0.9 * estimate for done, total in reports)
    assert reports[-1] == (len(functions), len(functions))


def test_a_slow_walk_warns_and_one_that_cannot_fit_is_refused(early_survey, monkeypatch, caplog):
    summands = binary(5).summands
    monkeypatch.setattr(walk, "LONG_SECONDS", 0)
    assert len(tp.minkowski_sum(summands).vertices) == 5266
    assert "which will take roughly" in caplog.text
    with pytest.raises(tp.TooLarge, match=r"an estimated [\d,]+ or more vertices, which would take at least"):
        tp.minkowski_sum(summands, effort=0.001)
    monkeypatch.setattr("gpusamp.devices.free_memory", lambda: 10**5)
    with pytest.raises(tp.TooLarge, match=r"estimated [\d,]+ vertices, whose cones would take .* of memory"):
        tp.minkowski_sum(summands)


def test_a_table_has_no_row_of_another_length():
    with pytest.raises(InputError, match="no row for '01'"):
        binary(3)[-1]("01")


def test_a_mask_chooses_functions_as_their_numbers_do():
    functions = tp.inference_functions(tp.HMMFamily(), length=1)
    assert functions.choices([False, False, True, True]).tolist() == functions.choices()[2:].tolist()
    assert functions.choices([]).shape == (0, 2)
