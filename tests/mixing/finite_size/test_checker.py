import ast
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from scipy.stats import binom

import gpusamp as gs
from gpusamp import mixing
from gpusamp.io.certificate import read_certificate
from gpusamp.mixing.finite_size import checker
from gpusamp.mixing.finite_size.cone import cover
from gpusamp.mixing.finite_size.rule import Rule
from tests.mixing.finite_size.rules import CASES, case

STORED = Path(__file__).parents[2] / "io/version2/finite-size.json"
DOCUMENT = read_certificate(STORED)


def test_a_stored_certificate_opens_and_all_its_trials_end_as_stated():
    assert DOCUMENT["failed"]
    assert mixing.check_finite_size(DOCUMENT, reruns=10**6) == list(range(DOCUMENT["trials"]))


def test_the_checker_runs_alone():
    tree = ast.parse(Path(checker.__file__).read_bytes())
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    imported |= {node.names[0].name for node in ast.walk(tree) if isinstance(node, ast.Import)}
    assert imported <= sys.stdlib_module_names
    assert b"is right" in subprocess.check_output([sys.executable, "-I", checker.__file__, STORED])


@pytest.mark.parametrize(("allowed", "trials", "blocks"), [(0, 600, 21), (2, 1100, 57), (6, 10**8, 10**6)])
def test_the_tail_is_that_of_the_binomial_law(allowed, trials, blocks):
    tail = checker.binomial_tail(allowed, trials, Fraction(1, blocks))
    assert float(tail) == pytest.approx(binom.cdf(allowed, trials, 1 / blocks), rel=1e-7, abs=0)


@pytest.mark.parametrize(("kind", "lattice"), CASES)
def test_the_checker_derives_the_same_sweep_and_cone(kind, lattice):
    rule = Rule.of(*case(kind, lattice, 4, 4))
    stages, passes, any_sides = checker.sweep_of(vars(rule), rule.dynamics)
    assert (stages, passes, any_sides) == ([*map(list, rule.stages)], rule.passes, not rule.needs_even_sides)
    assert float(checker.rounding(vars(rule))) == pytest.approx(rule.rounding, rel=1e-12, abs=0)
    strips = cover(rule, 31, 10)
    assert checker.check_cover(strips, lattice, stages, 31, 10) == sum(strip.blocks for strip in strips)
    with pytest.raises(checker.Contradiction, match="not covered"):
        checker.check_cover(strips, lattice, stages, 33, 10)


def bounds(**changes):
    return {"bounds": DOCUMENT["bounds"] | changes}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"error": DOCUMENT["error"] * 0.9}, "chance of error may be"),
        ({"contraction": "3/4"}, "chance of error may be"),
        ({"contraction": "1"}, "not between 0 and 1"),
        ({"allowed_failures": DOCUMENT["allowed_failures"] + 1}, "chance of error may be"),
        ({"cone_blocks": DOCUMENT["cone_blocks"] - 1}, "the cover has"),
        ({"cover": DOCUMENT["cover"][1:]}, "not covered"),
        ({"cover": DOCUMENT["cover"][:-1]}, "not covered"),
        ({"cover": [[top + 1, left, n] for top, left, n in DOCUMENT["cover"]]}, "not aligned"),
        ({"sweeps": 2 * DOCUMENT["sweeps"]}, "not covered"),
        ({"margin": DOCUMENT["margin"] + 1}, "not aligned"),
        ({"trials": DOCUMENT["trials"] - 1}, "wrong trial"),
        ({"contracts": False}, "verdict"),
        ({"claim": "torus"}, "only statistical"),
        ({"failures": 0}, "are listed"),
        ({"failed": [-1] * DOCUMENT["failures"]}, "not a list"),
        ({"failed": [0], "failures": 1}, "trial 0 does not fail"),
        ({"failed": [], "failures": 0}, f"trial {DOCUMENT['failed'][0]} fails"),
        ({"seed": "12345"}, "fail"),
        ({"description": "9-heights of the honeycomb lattice"}, "which is 2-heights"),
        ({"bounds": None}, "bounds go with"),
        (bounds(smallest_side=DOCUMENT["side"]), "does not hold the window"),
        (bounds(even_sides_only=False), "only even sides"),
        (bounds(relaxation_per_site=DOCUMENT["bounds"]["relaxation_per_site"] - 2), "too short"),
    ],
)
def test_a_false_certificate_is_rejected(changes, message):
    with pytest.raises(mixing.FalseCertificate, match=message):
        mixing.check_finite_size(DOCUMENT | changes, reruns=10**6)


@pytest.mark.parametrize("field", sorted(DOCUMENT.keys() - {"title", "meaning"}))
@pytest.mark.parametrize("value", ["missing", "x", [[]], float("nan"), -1, 10**30])
def test_a_damaged_certificate_is_refused_with_a_message(field, value):
    document = {name: item for name, item in (DOCUMENT | {field: value}).items() if item != "missing"}
    with pytest.raises((gs.InputError, mixing.FalseCertificate)):
        mixing.check_finite_size(document)
