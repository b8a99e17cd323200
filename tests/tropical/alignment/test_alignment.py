import itertools
import json
import math
from collections import defaultdict
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from gpusamp import tropical as tp
from gpusamp.errors import InputError
from gpusamp.progress import silent
from gpusamp.tropical.polytopes.propagation import propagate

OPTIONS = [
    {"transitions": transitions, "free_end_gaps": free}
    for transitions in (False, True)
    for free in (False, True)
]
PAIRS = [("", ""), ("", "AC"), ("ACG", ""), ("A", "A"), ("AG", "GAT"), ("GATTC", "aCGT"), ("CCTA", "TGCAC")]


def random_pair(seed, *lengths):
    random = np.random.default_rng(seed)
    return tuple("".join(random.choice(list("ACGT"), length)) for length in lengths)


def every_alignment(first, second):
    """In the documented order of ties."""
    if not first and not second:
        yield "", ""
    for i, j in (1, 1), (1, 0), (0, 1):
        if i <= len(first) and j <= len(second):
            for top, bottom in every_alignment(first[: len(first) - i], second[: len(second) - j]):
                yield top + (first[-1] if i else "-"), bottom + (second[-1] if j else "-")


def summary(rows, transitions=False, free_end_gaps=False):
    columns = [{a, b} for a, b in zip(*map(str.upper, rows), strict=True) if a != b and "-" not in (a, b)]
    near = sum(column in ({"A", "G"}, {"C", "T"}) for column in columns)
    rows = [row.strip("-") if free_end_gaps else row for row in rows]
    gaps = [len(list(run)) for row in rows for letter, run in itertools.groupby(row) if letter == "-"]
    return (*((near, len(columns) - near) if transitions else (len(columns),)), sum(gaps), len(gaps))


def by_summary(pair, options):
    groups = defaultdict(list)
    for rows in every_alignment(*pair):
        groups[summary(rows, **options)].append(rows)
    return groups


def biopython(costs, transitions, free_end_gaps, match=0):
    *mismatches, space, gap = map(float, costs)
    matrix = substitution_matrices.Array("AGCT", 2, -match * np.eye(4))
    for i, j in itertools.permutations(range(4), 2):
        matrix[i, j] = -mismatches[0 if i // 2 == j // 2 else -1]
    aligner = PairwiseAligner(
        substitution_matrix=matrix, open_gap_score=-gap - space, extend_gap_score=-space
    )
    if free_end_gaps:
        aligner.end_gap_score = 0
    return aligner


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("pair", PAIRS)
def test_the_polytope_is_that_of_all_alignments(pair, options):
    family, groups = tp.AlignmentFamily(**options), by_summary(pair, options)
    polytope, hull = tp.newton_polytope(family, pair), tp.Polytope.hull(list(groups))
    assert polytope.vertices.tolist() == hull.vertices.tolist()
    assert (polytope.f_vector, polytope.facets.tolist()) == (hull.f_vector, hull.facets.tolist())
    assert polytope.edges.tolist() == hull.edges.tolist()
    for vertex in polytope:
        tied = groups[tuple(vertex.exponents)]
        assert (vertex.explanation, vertex.multiplicity, vertex.tied(10**4)) == (tied[0], len(tied), tied)
        assert polytope.select(vertex.witness) == vertex
    f = family.polynomial(pair)
    assert dict(zip(map(tuple, f.exponents), f.coefficients, strict=True)) == {
        k: len(v) for k, v in groups.items()
    }


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("scale", [1, Fraction(10**25, 7)])
def test_ties_at_given_costs(options, scale):
    family = tp.AlignmentFamily(**options)
    costs = np.random.default_rng(0).integers(-1, 3, (12, len(family.parameters)))
    for pair in PAIRS:
        summaries = {rows: summary(rows, **options) for rows in every_alignment(*pair)}
        for row, best in zip(costs, family.align(pair, costs.astype(object) * scale), strict=True):
            totals = np.array(list(summaries.values())) @ row
            tied = list(itertools.compress(summaries, totals == totals.min()))
            assert (best.cost, best.multiplicity) == (int(totals.min()) * scale, len(tied))
            assert (best.explanation, best.tied(40)) == (tied[0], tied[:40])
            assert tuple(best.exponents) == summaries[tied[0]]


@pytest.mark.parametrize("options", OPTIONS)
def test_biopython_agrees_at_random_costs(options):
    family, pair = tp.AlignmentFamily(**options), random_pair(1, 41, 33)
    polytope = tp.newton_polytope(family, pair)
    costs = np.random.default_rng(2).integers(-20, 60, (60, len(family.parameters)))
    for row, best in zip(costs, family.align(pair, costs), strict=True):
        found, vertex = biopython(row, **options).align(*pair), polytope.select(row)
        assert -found.score == best.cost == vertex.exponents @ row
        assert summary(vertex.explanation, **options) == tuple(vertex.exponents)
        if best.multiplicity < 2**62:
            assert len(found) == best.multiplicity
        if vertex.normal_cone.contains(row, strictly=True):
            assert (vertex.multiplicity, vertex.explanation) == (best.multiplicity, best.explanation)
    for offset, *normal in polytope.facets.tolist():
        assert biopython(normal, **options).score(*pair) == offset


@pytest.mark.parametrize("options", OPTIONS)
def test_propagation_finds_the_same_vertices_and_multiplicities(options):
    family, pair = tp.AlignmentFamily(**options), random_pair(3, 9, 12)
    polytope = tp.newton_polytope(family, pair)
    terms = propagate(family.monomials, polytope.layout, [], 1, silent).item()
    assert terms.points.tolist() == polytope.vertices.tolist()
    assert terms.counts.tolist() == [vertex.multiplicity for vertex in polytope]


@pytest.mark.parametrize("options", OPTIONS)
def test_a_reward_for_a_match(options):
    family, pair = tp.AlignmentFamily(match=-1.5, **options), random_pair(9, 14, 17)
    polytope = tp.newton_polytope(family, pair)
    assert polytope.edges.tolist() == tp.Polytope(polytope.vertices, family.parameters).edges.tolist()
    costs = np.random.default_rng(2).integers(-2, 12, (40, len(family.parameters))) / 4
    for row, best in zip(costs, family.align(pair, costs), strict=True):
        found, vertex = biopython(row, match=-1.5, **options).align(*pair), polytope.select(row)
        assert -found.score == best.cost == vertex.exponents @ row + vertex.fixed_cost
        assert len(found) == best.multiplicity
        assert vertex.fixed_cost == -1.5 * sum(map(str.__eq__, *vertex.explanation))


def test_counts_of_any_size():
    n, m = 400, 420
    family, pair = tp.AlignmentFamily(), random_pair(4, n, m)
    delannoy = sum(math.comb(n, k) * math.comb(m, k) * 2**k for k in range(n + 1))
    assert family.align(pair, [0, 0, 0]).multiplicity == delannoy
    only_spaces = tp.newton_polytope(family.fix(gap=0), pair).select([0, -1])
    assert only_spaces.multiplicity == math.comb(n + m, n)
    assert len(set(only_spaces.tied(7))) == 7


@pytest.mark.parametrize(
    "fixed",
    [
        {"gap": 0},
        {"mismatch": 1},
        {"space": -0.5, "gap": 2},
        {"mismatch": math.inf},
        {"mismatch": math.inf, "gap": 0.3},
        {"mismatch": -math.log(0.1)},
        {"gap": Fraction(10**13 + 1, 10**13)},
        {"space": Fraction(10**30 + 1, 3 * 10**30)},
        {"mismatch": 1, "space": 1, "gap": 1},
    ],
)
def test_fixed_costs(fixed):
    family, pair = tp.AlignmentFamily().fix(fixed), random_pair(5, 8, 10)
    polytope = tp.newton_polytope(family, pair)
    terms = propagate(family.monomials, polytope.layout, [], 1, silent).item()
    assert terms.points.tolist() == polytope.vertices.tolist()
    plain = tp.Polytope(polytope.vertices, polytope.parameters, polytope.denominator)
    assert (polytope.f_vector, polytope.facets.tolist()) == (plain.f_vector, plain.facets.tolist())
    for vertex, count in zip(polytope, terms.counts, strict=True):
        best = family.align(pair, vertex.witness)
        assert (vertex.multiplicity, vertex.explanation) == (count, best.explanation)
        assert best.cost == vertex.exponents @ vertex.witness + vertex.fixed_cost


def test_tied_costs_merge_summaries():
    pair = PAIRS[-1]
    counts = defaultdict(int)
    for (mismatches, spaces, gaps), tied in by_summary(pair, {}).items():
        counts[mismatches + gaps, spaces] += len(tied)
    polytope = tp.newton_polytope(tp.AlignmentFamily().tie("mismatch", "gap"), pair)
    assert polytope.vertices.tolist() == tp.Polytope.hull(list(counts)).vertices.tolist()
    assert all(vertex.multiplicity == counts[tuple(vertex.exponents)] for vertex in polytope)


@pytest.mark.parametrize("forms", [{"transversion": "2*transition"}, {"gap": "a + 3*b + space + 0.5"}])
def test_costs_that_are_linear_forms(forms):
    family = tp.AlignmentFamily(transitions=True).substitute(forms)
    polytope = tp.newton_polytope(family, random_pair(5, 7, 6))
    terms = propagate(family.monomials, polytope.layout, [], 1, silent).item()
    assert terms.points.tolist() == polytope.vertices.tolist()
    assert terms.counts.tolist() == [vertex.multiplicity for vertex in polytope]


def test_positive_costs_select_just_the_positive_vertices():
    polytope = tp.newton_polytope(tp.AlignmentFamily(), random_pair(6, 30, 28))
    for vertex in polytope.positive:
        witness = polytope.positive_witness(vertex)
        assert witness.min() > 0
        assert vertex.normal_cone.contains(witness, strictly=True)
    costs = np.exp(np.random.default_rng(0).uniform(0, 8, (20_000, 3)))
    assert set((costs @ polytope.vertices.T).argmin(axis=1)) == {vertex.index for vertex in polytope.positive}
    with pytest.raises(InputError, match="no positive costs"):
        polytope.positive_witness(polytope[-1])


def test_letters():
    def cost(pair, **options):
        family = tp.AlignmentFamily(**options)
        return family.align(pair, [1, 2, 9, 9] if family.transitions else [1, 9, 9]).cost

    assert cost(("ANGn", "aCgN")) == 1
    assert cost(("ANGn", "aCgN"), wildcard="n") == cost(("ANGn", "aCgT"), wildcard="N", transitions=True) == 0
    assert cost(("UUU", "TCA"), transitions=True) == 3
    assert cost((Seq("MKWZ*"), SeqRecord(Seq("MKYZ*")))) == 1


@pytest.mark.parametrize(
    ("family", "pair", "message"),
    [
        (tp.AlignmentFamily(), ("AC-T", "A"), "first sequence has '-' at position 3; it seems to be aligned"),
        (tp.AlignmentFamily(), ("A", "AC T"), "second sequence has ' ' at position 3"),
        (tp.AlignmentFamily(), ("A", "\N{LATIN SMALL LETTER SHARP S}"), "only the letters"),
        (tp.AlignmentFamily(transitions=True), ("AN", "A"), "transitions are defined for"),
        (tp.AlignmentFamily(), "AC", "give two sequences"),
        (tp.AlignmentFamily(), ("A", "C", "G"), "give two sequences"),
        (tp.AlignmentFamily(), ("A", 1), "give two sequences"),
        (tp.AlignmentFamily().fix(gap=math.inf), ("A", "AC"), "cannot be aligned"),
    ],
)
def test_bad_input(family, pair, message):
    with pytest.raises(InputError, match=message):
        tp.newton_polytope(family, pair)


def test_limits_and_progress():
    with pytest.raises(tp.TooLarge, match="aligning 50,000 and 50,000 letters at about"):
        tp.newton_polytope(tp.AlignmentFamily(), ("A" * 50_000, "C" * 50_000))
    with pytest.raises(tp.TooLarge, match="effort"):
        tp.newton_polytope(tp.AlignmentFamily(), random_pair(0, 50, 50), effort=1e-8)
    with pytest.raises(InputError, match="one pair of sequences at a time"):
        tp.inference_functions(tp.AlignmentFamily(), 3)
    reports = []
    tp.newton_polytope(tp.AlignmentFamily(), random_pair(0, 50, 50), progress=lambda *at: reports.append(at))
    done, total = np.array(reports).T
    assert (np.diff(done) >= 0).all()
    assert (done <= total).all()
    assert done[-1] == total[-1]


def test_saving(tmp_path):
    polytope = tp.newton_polytope(tp.AlignmentFamily(), ("GAT", "CA"))
    polytope.save(tmp_path / "p.json")
    saved = json.loads((tmp_path / "p.json").read_text())
    assert saved["observation"] == ["GAT", "CA"]
    assert [tuple(vertex["explanation"]) for vertex in saved["vertices"]] == polytope.explanations


def test_costs_too_large_to_carry_a_summary_are_traced(monkeypatch):
    family, pair = tp.AlignmentFamily(free_end_gaps=True), random_pair(7, 25, 20)
    packed = tp.newton_polytope(family, pair)
    monkeypatch.setattr("gpusamp.tropical.alignment.aligner._ROOM", 2**20)
    traced = tp.newton_polytope(family, pair)
    assert traced.vertices.tolist() == packed.vertices.tolist()
    assert traced.aligner.steps > 2 * packed.aligner.steps


def check_a_backend(backend):
    family, pair = tp.AlignmentFamily(free_end_gaps=True), random_pair(7, 25, 20)
    polytope = tp.newton_polytope(family, pair, backend=backend)
    assert polytope.vertices.tolist() == tp.newton_polytope(family, pair).vertices.tolist()
    costs = np.random.default_rng(0).integers(-(2**53), 2**53, (5, 3))
    found = [best.cost for best in family.align(pair, costs, backend=backend)]
    assert found == (costs.astype(object) @ polytope.vertices.T).min(axis=1).tolist()


@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_backends_agree(backend):
    check_a_backend(backend)


def test_an_accelerator_gets_whole_rounds_of_queries(accelerator):
    check_a_backend("jax")
    assert set(accelerator) == {"least_cost"}
    assert len(accelerator) < 20


@pytest.mark.gpu
@pytest.mark.hardware
def test_alignment_on_a_gpu():
    assert jax.default_backend() == "gpu"
    check_a_backend("jax")


@pytest.mark.parametrize("free_end_gaps", [False, True])
def test_the_kernel_is_traceable_and_its_gradient_is_the_summary(free_end_gaps):
    pair, family = random_pair(8, 14, 11), tp.AlignmentFamily(free_end_gaps=free_end_gaps)
    first, second = (np.array(["ACGT".index(letter) for letter in each]) for each in pair)

    def least(costs):
        table = costs[0] * (1 - np.eye(4, dtype=np.int32))
        return tp.kernels.alignment(first, second, table, *costs[1:], free_end_gaps=free_end_gaps)

    vertices = list(tp.newton_polytope(family, pair))
    costs = np.array([vertex.witness for vertex in vertices])
    totals = [vertex.exponents @ vertex.witness for vertex in vertices]
    assert jax.jit(jax.vmap(least))(jnp.array(costs)).tolist() == totals == list(map(least, costs))
    gradients = jax.vmap(jax.grad(least))(jnp.array(costs, float))
    assert gradients.tolist() == [vertex.exponents.tolist() for vertex in vertices]


def test_the_kernel_takes_any_matrix():
    matrix = np.array([[0, 1, 7], [9, 0, 2]])
    assert tp.kernels.alignment([0, 1, 1], [1, 2], matrix, 10, 0) == 12
    with pytest.raises(InputError, match="codes in first must be from 0 to 1"):
        tp.kernels.alignment([2], [0], matrix, 1, 1)


def test_a_positive_witness_needs_a_vertex_of_the_same_polytope():
    polytope, other = (tp.newton_polytope(tp.AlignmentFamily(), pair) for pair in [("AC", "CA"), ("A", "C")])
    for wrong in 0, other.positive[0]:
        with pytest.raises(InputError, match="a vertex of this polytope"):
            polytope.positive_witness(wrong)
