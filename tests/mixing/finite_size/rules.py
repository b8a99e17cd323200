"""A model of each kind that the finite-size test covers, as a function of the sides of its torus."""

import gpusamp as gs

TORI = {"square": gs.torus, "triangular": gs.triangular_torus, "honeycomb": gs.honeycomb_torus}
KINDS = {
    "2-heights": (lambda torus: gs.KHeights(torus, 2), "layers"),
    "weighted 3-heights": (lambda torus: gs.KHeights(torus, 3).weighted(0.8), "layers"),
    "heat-bath": (lambda torus: gs.KHeights(torus, 2), "heat-bath"),
    "ising": (lambda torus: gs.Ising(torus, 0.2, field=0.1), "layers"),
    "hard core": (lambda torus: gs.HardCore(torus, 1.5), "layers"),
    "energy": (lambda torus: gs.Surface.lipschitz(torus, weight=0.6, lower=0, upper=2), "layers"),
}
CASES = [
    (kind, lattice) for kind in KINDS for lattice in TORI if (kind, lattice) != ("hard core", "triangular")
]


def case(kind, lattice, rows, cols):
    """The model and its dynamics."""
    build, dynamics = KINDS[kind]
    return build(TORI[lattice](rows, cols)), dynamics
