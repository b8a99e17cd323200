"""Every engine shuffles to the same bits, however the work is cut."""

import hashlib
import signal
import tracemalloc

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import devices
from gpusamp.devices import to_host
from gpusamp.lattice.renewal import Faces
from gpusamp.sampling import shuffling
from gpusamp.sampling.engines import get_engine
from gpusamp.sampling.engines.cpu import CpuEngine
from gpusamp.sampling.engines.cpu import shuffling as cpu_shuffling
from gpusamp.sampling.engines.shuffler import coin_shape
from gpusamp.sampling.philox import Purpose, block, time_of
from gpusamp.sampling.plans.shuffling import WORD
from gpusamp.sampling.run import sample_limit
from tests.sampling.cases import CUDA, make_engine
from tests.sampling.test_shuffling_law import STRONG, diamond, hexagon, randomly, rectangle

SEED = 2**63 + 2**31 + 5
MODELS = {
    "order 1": lambda: diamond(1),
    "a whole word": lambda: diamond(32),
    "three words": lambda: diamond(65),
    "two-periodic": lambda: gs.DominoTilings.two_periodic(37, 0.5),
    "period 15": lambda: diamond(48).edge_weighted([[1, 2, 3]], [[1], [2], [0.5], [4], [1]]),
    "period 65": lambda: diamond(67).edge_weighted(np.linspace(1, 2, 65)[None], 1),
    "random": lambda: randomly(diamond(33)),
    "strong": lambda: randomly(diamond(16), STRONG),
    "rectangle": lambda: rectangle(31, 40),
    "hexagon": lambda: hexagon(11, 12, 14).weighted(0.9),
    "box": lambda: gs.PlanePartitions(3, 4, 5),
}
fast_engines = pytest.mark.parametrize("engine", ["cpu", CUDA, "no shared memory"])


def shuffled(model, engine, count=3, **options):
    engine = make_engine(engine) if isinstance(engine, str) else engine
    return to_host(gs.sample(model, count, seed=SEED, dynamics="shuffling", engine=engine, **options).heights)


@pytest.mark.sanitized
@fast_engines
@pytest.mark.parametrize("name", MODELS)
def test_the_bits_are_those_of_numpy(name, engine):
    model = MODELS[name]()
    last = sample_limit(gs.Sampler(model, engine="numpy").method.run.plan) - 3
    np.testing.assert_array_equal(*(shuffled(model, e, start=last) for e in (engine, "numpy")), strict=True)


@pytest.mark.parametrize("engine", [CUDA])
def test_heights_of_two_bytes(engine):
    model = diamond(260).edge_weighted([[1, 2]], 1.2).weighted(1.2)
    assert np.array_equal(heights := shuffled(model, engine, 1), shuffled(model, "cpu", 1))
    assert heights.max() > 127


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("three words", "b68dfce673d1ddc8"),
        ("two-periodic", "ff27c1663f6d2d1f"),
        ("rectangle", "a6c8b97fb29c7933"),
        ("hexagon", "a6de3dd5a95c5e9e"),
    ],
)
def test_the_stream_is_pinned(name, digest):
    assert hashlib.sha256(shuffled(MODELS[name](), "cpu", start=5).tobytes()).hexdigest()[:16] == digest


def kernel_on(engine, model):
    return gs.Sampler(model, engine=make_engine(engine)).method.kernel


@fast_engines
@pytest.mark.parametrize("name", ["random", "strong", "hexagon"])
def test_every_chance_has_the_bits_of_numpy(name, engine):
    """Samples would hardly show a last digit."""

    def chances(engine):
        sampler = gs.Sampler(MODELS[name](), engine=make_engine(engine))
        method, order = sampler.method, sampler.method.plan.order
        faces, table = method.weights.copy(), method.engine.xp.zeros((order, order + WORD))
        while faces.order:
            method.kernel.renew(faces, table)
            yield to_host(table[: faces.order, : faces.order]).tobytes()
            faces.shrink()

    assert list(chances(engine)) == list(chances("numpy"))


@pytest.mark.sanitized
@pytest.mark.parametrize("engine", ["numpy", "cpu", CUDA, "no shared memory"])
def test_a_coin_depends_on_the_last_of_its_53_digits(engine):
    order, sample, time = 37, 6, time_of(Purpose.BIASED_SHUFFLING, 37)
    numbers = np.zeros((order, order + WORD))
    for i, j in np.ndindex(order, order):
        place = (sample * order + i) * 5 + j // 8
        first = int(block(SEED, place, time)[j % 8 // 2]) >> 16 * (j % 2) & 0xFFFF
        low, high, *_ = block(SEED, place, time + 1 + j % 8).tolist()
        numbers[i, j] = (first << 37 | high << 5 | low >> 27) / 2**53
    kernel = kernel_on(engine, diamond(order))
    for chances, heads in (numbers, 0), (numbers + 2**-53, 1), (0 * numbers, 0), (0 * numbers + 1, 1):
        coins = to_host(
            kernel.toss(order, kernel.engine.xp.asarray(chances), range(sample, sample + 1), SEED)
        )
        if engine != "numpy":
            words, (i, j) = np.resize(coins, coin_shape(1, order)), np.ogrid[:order, :order]
            coins = words[0, j // WORD, i] >> j % WORD & 1
        assert (coins == heads).all()


@pytest.mark.parametrize("name", ["three words", "period 15", "random", "hexagon"])
@pytest.mark.parametrize(("threads", "memory"), [(1, 1), (3, 2**18), (3, 2**30)])
def test_parts_threads_and_checkpoints_change_no_bit(name, threads, memory, monkeypatch):
    model, engine = MODELS[name](), CpuEngine(threads)
    expected = shuffled(model, "cpu", 11)
    engine.working_bytes = memory
    monkeypatch.setattr(cpu_shuffling, "MIN_SHARED_NANOSECONDS", 1)
    monkeypatch.setattr(shuffling, "SHARING", 2)
    assert np.array_equal(shuffled(model, engine, 9, start=2), expected[2:])
    monkeypatch.setattr(shuffling, "COIN_BYTES", 1000)
    monkeypatch.setattr(Faces, "bytes_for", lambda order: 100)
    assert np.array_equal(shuffled(model, engine, 2, start=9), expected[9:])


@pytest.mark.parametrize(("threads", "coin_bytes"), [(1, 2**29), (2, 2**29), (5, 2**17)])
def test_several_orders_in_one_pass_change_no_bit(threads, coin_bytes, monkeypatch):
    model = randomly(diamond(cpu_shuffling.LONG_ROW + 45))
    monkeypatch.setattr(shuffling, "COIN_BYTES", coin_bytes)
    monkeypatch.setattr(Faces, "bytes_for", lambda order: 100)
    in_passes = shuffled(model, CpuEngine(threads), start=2**40)
    monkeypatch.setattr(cpu_shuffling, "LONG_ROW", 1000)
    assert np.array_equal(in_passes, shuffled(model, "cpu", start=2**40))


@pytest.mark.parametrize("engine", ["numpy", "cpu", CUDA])
def test_checkpoints_are_renewed_again_and_a_batch_shares_the_renewal(engine, monkeypatch):
    model, kind, orders = MODELS["random"](), get_engine(engine).shuffler, []
    renew = kind.renew
    monkeypatch.setattr(
        kind, "renew", lambda self, faces, out: orders.append(faces.order) or renew(self, faces, out)
    )
    expected = shuffled(model, engine, 20)
    assert orders == list(range(33, 0, -1))
    orders.clear()
    monkeypatch.setattr(shuffling, "COIN_BYTES", 1000)
    monkeypatch.setattr(Faces, "bytes_for", lambda order: 100)
    assert np.array_equal(shuffled(model, engine, 1), expected[:1])
    assert (orders.count(33), orders.count(1)) == (2, 1)


def test_the_memory_that_is_checked_is_enough(monkeypatch):
    model, asked = randomly(diamond(400)), []
    shuffled(MODELS["random"](), "cpu")
    monkeypatch.setattr(shuffling, "check_memory", lambda what, needed, *_: asked.append(needed))
    tracemalloc.start()
    shuffled(model, "cpu", 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(asked) / 2 < peak < max(asked) * 1.1


def test_a_diamond_that_does_not_fit_is_refused_at_once(monkeypatch):
    model = hexagon(1000, 1000, 1000)
    monkeypatch.setattr(devices, "free_memory", lambda: 2**29)
    with pytest.raises(gs.TooLarge, match="shuffling a diamond of order 2,999"):
        gs.sample(model)


@pytest.mark.parametrize("name", ["three words", "random"])
def test_progress_moves_within_one_sample(name):
    reports = []
    shuffled(MODELS[name](), "cpu", 1, progress=lambda done, total: reports.append(done / total))
    assert len(reports) > 30
    assert reports == sorted(reports)
    assert reports[-1] == 1


@pytest.mark.parametrize("count", [1, 4])
def test_ctrl_c_stops_large_samples_midway(count, monkeypatch):
    orders, grow = [], cpu_shuffling.CpuShuffler.grow

    def interrupting(self, state, order, coins):
        if order == 10 and not orders:
            orders.append(order)
            signal.raise_signal(signal.SIGINT)
        orders.extend([order] * (order > 10))
        return grow(self, state, order, coins)

    monkeypatch.setattr(cpu_shuffling.CpuShuffler, "grow", interrupting)
    with pytest.raises(KeyboardInterrupt):
        shuffled(diamond(5000), CpuEngine(2), count)
    assert max(orders) < 5000
