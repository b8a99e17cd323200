import networkx as nx
import numpy as np
import pytest

from gpusamp import InputError, mixing
from gpusamp.io.certificate import as_document
from gpusamp.mixing.proof.blocks import graph_block
from gpusamp.mixing.proof.transfer import Transfer


@pytest.mark.parametrize(
    ("k", "block", "lattice"),
    [(2, (3, 4), "square"), (3, (3, 3), "square"), (4, (2, 3), "square"), (3, (2, 2), "honeycomb")],
)
def test_the_search_finds_the_maxima_of_small_blocks(k, block, lattice):
    bounds = mixing.search(k, block, lattice=lattice, seed=0)
    proof = mixing.certify(k, block, lattice=lattice)
    assert bounds.divergences_at_least == proof.divergences
    assert not hasattr(bounds, "contracts")


@pytest.mark.parametrize("seed", range(8))
def test_on_any_graph_the_bounds_are_attained(seed):
    k, graph = 1 + seed % 4, nx.gnm_random_graph(10, 16, seed=seed)
    bounds = mixing.search(k, range(5), lattice=graph, jumps=3, seed=seed)
    exact = mixing.block_divergence(k, graph, range(5)).divergences
    assert all(0 <= bounds.divergences_at_least[position] <= exact[position] for position in exact)
    assert mixing.check_certificate(as_document(bounds)) == bounds.ratio_at_least


def test_counts_beyond_floating_point_are_exact():
    bounds = mixing.search(2, range(1, 61), lattice=nx.path_graph(62), jumps=0, seed=0)
    assert max(witness.sums[1] for witness in bounds.witnesses.values()) > 2**64
    assert mixing.check_certificate(as_document(bounds)) == bounds.ratio_at_least


def test_one_pass_gives_every_single_change():
    transfer = Transfer.of(3, graph_block(nx.petersen_graph(), [0, 1, 2, 7]))
    boundary = np.resize([1, 2, 2], len(transfer.positions))
    table = transfer.neighbourhood(boundary)
    for position, height in np.ndindex(table.shape[1:]):
        changed = np.where(np.arange(len(boundary)) == position, height, boundary)
        assert tuple(table[:, position, height]) == transfer.exactly(changed)


def test_a_seed_fixes_the_result():
    assert mixing.search(3, (2, 3), jumps=2, seed=5) == mixing.search(3, (2, 3), jumps=2, seed=5)


def test_a_block_that_is_too_wide_is_refused():
    with pytest.raises(InputError, match="too wide"):
        mixing.search(3, (20, 20))


def test_a_drawn_seed_is_announced_and_kept(caplog):
    bounds = mixing.search(3, (2, 3), jumps=2)
    assert str(bounds.seed) in caplog.text
    assert mixing.search(3, (2, 3), jumps=2, seed=bounds.seed) == bounds
