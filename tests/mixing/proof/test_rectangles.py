import math
import sys
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from gpusamp import InputError, TooLarge, mixing
from gpusamp.io.certificate import as_document
from gpusamp.mixing.proof import rectangles
from tests.mixing.proof import brute_force
from tests.mixing.proof.brute_force import summary

SMALL = [(k, r, c) for k in (1, 2, 3) for r in (1, 2, 3) for c in (1, 2, 3) if (k, r, c) != (3, 3, 3)]


@pytest.mark.parametrize(("k", "rows", "columns"), [*SMALL, (4, 2, 2), (6, 1, 2), (2, 4, 1), (2, 2, 4)])
def test_agrees_with_brute_force(k, rows, columns):
    proof = mixing.certify(k, (rows, columns))
    assert summary(proof) == brute_force.rectangle(k, rows, columns)
    assert mixing.check_certificate(as_document(proof)) == proof.ratio


@pytest.mark.parametrize(
    ("k", "side", "boundaries", "fillings", "divergence", "ratio"),
    [
        (2, 2, 2_401, 35, "10/13", 1.538),
        (2, 3, 83_521, 2_021, "780186/767519", 1.335),
        (2, 4, 2_825_761, 536_453, "131869348787/107640391860", 1.172),
        (3, 4, 15_784_802, 552_925, "1362512303/777389018", 1.738),
    ],
)
def test_known_values(k, side, boundaries, fillings, divergence, ratio):
    proof = mixing.certify(k=k, block=(side, side))
    assert (proof.boundaries, proof.max_fillings) == (boundaries, fillings)
    assert proof.divergence == Fraction(divergence)
    assert round(proof.ratio, 3) == Fraction(str(ratio))
    assert not proof.contracts
    assert mixing.check_certificate(as_document(proof)) == proof.ratio


@pytest.mark.parametrize(("k", "shape"), [(3, (3, 3)), (2, (4, 3)), (2, (2, 5)), (4, (3, 2))])
def test_agrees_with_the_method_for_any_graph(k, shape):
    general = mixing.block_divergence(k, *brute_force.rectangle_in_grid(*shape))
    assert summary(mixing.certify(k, shape)) == summary(general)


@pytest.mark.parametrize(("k", "shape"), [(2, (4, 4)), (3, (1, 4)), (3, (2, 3))])
@pytest.mark.parametrize(("entries", "width"), [(20, 1), (500, 30), (10**7, 10**4)])
def test_tiles_change_no_value_and_threads_no_witness(k, shape, entries, width, monkeypatch):
    expected = summary(mixing.certify(k, shape))
    monkeypatch.setattr(rectangles, "TABLE_ENTRIES", 10 * entries)
    monkeypatch.setattr(rectangles, "HOST_TILE", rectangles.TileShape(entries, width))
    proof = mixing.certify(k, shape, threads=1)
    assert summary(proof) == expected
    assert mixing.certify(k, shape, threads=3) == proof


@pytest.mark.gpu
@pytest.mark.parametrize(("k", "shape"), [(3, (2, 3)), (2, (2, 4))])
def test_cupy_agrees_with_brute_force(k, shape):
    assert summary(mixing.certify(k, shape, backend="cupy")) == brute_force.rectangle(k, *shape)


@pytest.mark.gpu
@pytest.mark.parametrize(("k", "shape"), [(2, (4, 4)), (3, (3, 4))])
def test_cupy_agrees_with_numpy(k, shape):
    on_gpu, on_host = (mixing.certify(k, shape, backend=backend) for backend in ("cupy", "numpy"))
    assert summary(on_gpu) == summary(on_host)


@pytest.mark.gpu
def test_only_large_blocks_go_to_the_gpu():
    assert [mixing.proof_cost(2, (side, side)).xp.__name__ for side in (4, 6)] == ["numpy", "cupy"]


def test_without_cupy_only_an_explicit_request_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert mixing.proof_cost(2, (6, 6)).xp is np
    with pytest.raises(InputError, match="CuPy"):
        mixing.certify(2, (2, 2), backend="cupy")


def test_progress_rises_to_its_total():
    reports = []
    mixing.certify(2, (3, 4), progress=lambda *report: reports.append(report))
    done, totals = zip(*reports, strict=True)
    assert list(done) == sorted(set(done))
    assert {done[-1]} == set(totals)


def test_the_largest_blocks_in_reach_are_planned_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=4 * 10**9))
    assert mixing.proof_cost(2, (6, 6), backend="numpy", threads=4).operations < 8e11
    assert mixing.proof_cost(4, (6, 6), backend="numpy", threads=4).memory < 1.5e9
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**7))
    with pytest.raises(TooLarge, match="of memory"):
        mixing.certify(2, (6, 6), backend="numpy")


def test_a_long_proof_says_so_before_it_starts(monkeypatch, caplog):
    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(rectangles.ProofPlan, "expected_seconds", lambda plan: 3 * 3600)
    with pytest.raises(KeyboardInterrupt):
        mixing.certify(3, (5, 6), backend="numpy", progress=interrupt)
    assert "about 3 hours" in caplog.text


@pytest.mark.parametrize(
    "ask",
    [
        lambda: mixing.certify(2, (7, 6)),
        lambda: mixing.certify(2, (1, 40)),
        lambda: mixing.certify(2, (30, 30)),
        lambda: mixing.certify(3, (4, 5, 6, 5, 4), lattice="honeycomb"),
        lambda: mixing.search(3, (20, 20), seed=0),
    ],
)
def test_a_block_past_a_limit_is_too_large(ask):
    with pytest.raises(TooLarge):
        ask()


def test_the_bound_on_sums_is_the_total_of_all_heights():
    assert rectangles._total_height(2, 6, 6) == 3_780_952_160_847 * 36
    assert rectangles._total_height(3, 3, 3) == 3_682 * 9 * 3 // 2


@pytest.mark.parametrize(
    ("k", "block", "message"),
    [
        (2, (7, 6), "2\\^53"),
        (2, (20, 20), "2\\^53"),
        (2, (1, 40), "boundaries to try"),
        (2, (10**9, 10**9), "at most 400"),
        (0, (2, 2), "k must be at least 1"),
        (2.0, (2, 2), "whole number"),
        (2, (0, 2), "at least 1"),
        (2, (2, 2, 2), "rows, columns"),
        (2, 6, "such as"),
        (2, "6x6", "such as"),
    ],
)
def test_refusals(k, block, message):
    with pytest.raises(InputError, match=message):
        mixing.certify(k, block)


def test_mixing_time_only_follows_from_contraction():
    with pytest.raises(InputError, match="not a claim of slow mixing"):
        mixing.certify(2, (2, 2)).mixing_time(100)
    free = mixing.certify(1, (2, 2))  # nothing binds, so it is the coupon collector's bound
    assert free.ratio == 0
    assert free.mixing_time(100, eps=0.01) == math.ceil(25 * math.log(100 / 0.01))
    for faces, eps in [(5, 0.25), (100, 0), (100, 1), (100, math.nan), (100, "small")]:
        with pytest.raises(InputError):
            free.mixing_time(faces, eps)
