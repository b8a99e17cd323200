"""Shuffling is the default where it applies, and what was begun or written for heat-bath goes on."""

from pathlib import Path

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from tests.models.harness import region

DIAMOND = gs.DominoTilings.aztec_diamond(3)
RING = gs.DominoTilings(region("#### #..# #### ####"))
COMMAND = "sample", "dominoes", "--aztec", 3, "--count", 4, "--seed", 1


@pytest.mark.parametrize(
    ("model", "dynamics"),
    [
        (DIAMOND, "shuffling"),
        (gs.DominoTilings(DIAMOND.mask).edge_weighted(2, 1).weighted(0.5), "shuffling"),
        (gs.DominoTilings.rectangle(40, 61), "shuffling"),
        (gs.LozengeTilings.hexagon(2, 3, 40), "shuffling"),
        (gs.PlanePartitions(20, 20, 20).weighted(0.9), "shuffling"),
        (gs.DominoTilings.rectangle(4, 1000), "heat-bath"),
        (gs.PlanePartitions(3, 3, 10**6), "heat-bath"),
        (gs.PlanePartitions(3, 3, 0), "heat-bath"),
        (gs.PlanePartitions(2, 2, 2).weighted([[1, 2], [3, 4]]), "heat-bath"),
        (RING, "heat-bath"),
        (DIAMOND.system, "heat-bath"),
    ],
    ids=str,
)
def test_the_default(model, dynamics):
    assert gs.Sampler(model, engine="numpy").dynamics == dynamics


def test_a_kernel_implies_its_dynamics():
    assert gs.sample(gs.DominoTilings.rectangle(2, 30), kernel="shuffling").dynamics == "shuffling"
    draws = gs.sample(DIAMOND, 5, seed=1, kernel="parity")
    assert draws.dynamics == "heat-bath"
    assert np.array_equal(draws, gs.sample(DIAMOND, 5, seed=1, dynamics="heat-bath"))


def test_a_limit_on_sweeps_changes_nothing():
    assert np.array_equal(gs.sample(DIAMOND, 5, seed=1, max_sweeps=1), gs.sample(DIAMOND, 5, seed=1))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (RING, {}, "Aztec diamond or a rectangle, the lozenge tilings of a hexagon, or plane partitions"),
        (gs.KHeights(gs.torus(4, 4), 2), {}, "take heat-bath"),
        (gs.PlanePartitions(2, 2, 2).weighted([[1, 2], [3, 4]]), {}, r"q\[i, j\] = q\[i \+ 1, j \+ 1\]"),
        (gs.LozengeTilings.hexagon(500, 500, 500).weighted(1e-300), {}, "weights so far apart"),
        (DIAMOND, {"kernel": "stencil"}, "the kernel of shuffling"),
        (DIAMOND, {"kernel": "shuffling", "dynamics": "layers"}, "only the dynamics shuffling"),
        (DIAMOND, {"window": ((0, 1), (0, 1))}, "window"),
    ],
)
def test_where_shuffling_does_not_apply(model, options, message):
    with pytest.raises(gs.InputError, match=message):
        gs.sample(model, **{"dynamics": "shuffling", **options})


@pytest.mark.parametrize(
    "experiment",
    [
        lambda **options: mixing.coalescence_times(DIAMOND, 2, seed=1, **options),
        lambda **options: mixing.gap_curve(DIAMOND, 2, 2, seed=1, **options),
        lambda **options: mixing.run_forward(DIAMOND, "top", 2, seed=1, **options),
    ],
)
def test_experiments_on_chains_keep_heat_bath(experiment):
    assert experiment().setting.dynamics == "heat-bath"
    with pytest.raises(gs.InputError, match="no Markov chain"):
        experiment(dynamics="shuffling")


def test_explicit_chains_and_mix_refuse_shuffling(cli):
    with pytest.raises(gs.InputError, match="no Markov chain"):
        mixing.chain(DIAMOND, "shuffling")
    outcome = cli("mix", "dominoes", "--aztec", 3, "--dynamics", "shuffling")
    assert (outcome.status, "no Markov chain" in outcome.err) == (2, True)


@pytest.mark.parametrize("dynamics", [None, "shuffling"])
def test_estimates_of_the_count(dynamics):
    low, high = gs.estimate_count(DIAMOND, rel_error=0.2, seed=1, dynamics=dynamics).interval
    assert low < 64 < high


@pytest.mark.parametrize("begun", ["heat-bath", "shuffling"])
def test_a_store_is_resumed_on_the_dynamics_that_began_it(begun, tmp_path):
    gs.sample_to_store(DIAMOND, store := tmp_path / "run.zarr", 300, seed=1, dynamics=begun, shard=(0, 2))
    report = gs.sample_to_store(DIAMOND, store, 300)
    assert min(report.kept, report.drawn) > 0
    assert np.array_equal(gs.load(store), gs.sample(DIAMOND, 300, seed=1, dynamics=begun))
    with pytest.raises(gs.InputError, match=f"dynamics '{begun}'"):
        gs.sample_to_store(DIAMOND, store, 300, dynamics="shuffling" if begun == "heat-bath" else "heat-bath")


@pytest.mark.parametrize("begun", ["heat-bath", "shuffling"])
def test_a_journal_is_resumed_on_the_dynamics_that_began_it(begun, tmp_path):
    journal = tmp_path / "journal"
    assert mixing.statistics(DIAMOND, 3000, seed=1, dynamics=begun, journal=journal, shard=(0, 2)) is None
    expected = mixing.statistics(DIAMOND, 3000, seed=1, dynamics=begun)
    assert list(mixing.statistics(DIAMOND, 3000, journal=journal).rows()) == list(expected.rows())
    assert mixing.statistics(DIAMOND, 2, seed=1).setting.dynamics == "shuffling"


@pytest.mark.parametrize("output", [("--out", "run.npz"), ("--plot", "run.png"), ("--out", "run.zarr")])
def test_the_command_knows_what_it_wrote_by_heat_bath(cli, output):
    assert cli(*COMMAND, *output, "--dynamics", "heat-bath").status == 0
    outcome = cli(*COMMAND, *output)
    assert "heat-bath, seed 1" in outcome.out
    assert "holds this run already" in outcome.out or "0 of 1 chunks drawn" in outcome.out
    Path(output[1]).rename("moved")
    assert "shuffling, seed 1" in cli(*COMMAND, *output).out


def test_a_slender_rectangle_with_weights_on_its_tiles_is_shuffled():
    right, down = np.random.default_rng(1).lognormal(sigma=8, size=(2, 2, 14))
    strip = gs.DominoTilings.rectangle(2, 14)
    model, options = strip.edge_weighted(right, down), {"seed": 1, "engine": "numpy", "max_sweeps": 256}
    with pytest.raises(gs.NotCoalesced):
        gs.sample(model, dynamics="heat-bath", **options)
    assert gs.sample(model, **options).dynamics == "shuffling"
    assert gs.sample(model.weighted(0.5), **options).dynamics == "shuffling"
    assert gs.sample(strip, **options).dynamics == "heat-bath"
    long = gs.DominoTilings.rectangle(2, 2002).edge_weighted(right=1, down=2)
    assert gs.sample(long, **options).dynamics == "heat-bath"
