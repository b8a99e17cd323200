"""What the tests of hidden Markov models compare with: brute force, the textbook and hmmlearn."""

import itertools
import math
from fractions import Fraction

import numpy as np
from hmmlearn.hmm import CategoricalHMM

NOISY = [[0.9, 0.1], [0.1, 0.9]]


def random_tables(k, m, seed, sparse=False):
    rng = np.random.default_rng(seed)

    def rows(*shape):
        weights = rng.random(shape) * (rng.random(shape) > 0.4 * sparse)
        weights[..., 0] += weights.sum(axis=-1) == 0
        return weights / weights.sum(axis=-1, keepdims=True)

    return rows(k, k), rows(k, m), rows(k)


def banded_tables(k, seed):
    transition, emission, initial = random_tables(k, 4, seed)
    band = transition * (abs(np.subtract.outer(range(k), range(k))) <= 1)
    return band / band.sum(axis=1, keepdims=True), emission, initial


def peer(transition, emission, initial, **options):
    model = CategoricalHMM(len(initial), n_features=emission.shape[1], init_params="", **options)
    model.transmat_, model.emissionprob_, model.startprob_ = transition, emission, initial
    return model


def path_weights(transition, emission, initial, final, obs):
    """The exact probability of each path, so that tied paths are tied and none underflows."""

    def joint(path):
        factors = [initial[path[0]], *(transition[pair] for pair in itertools.pairwise(path))]
        factors += [emission[h, y] for h, y in zip(path, obs, strict=True) if y >= 0]
        return math.prod(map(Fraction, [*factors, 1 if final is None else final[path[-1]]]))

    return {path: joint(path) for path in itertools.product(range(len(initial)), repeat=len(obs))}


def marginals(weights, k):
    total, n = sum(weights.values()), len(next(iter(weights)))
    expected = np.zeros((n, k))
    for path, weight in weights.items():
        expected[range(n), path] += float(weight / (total or 1))
    return expected
