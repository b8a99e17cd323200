"""Experiments that are stopped, sharded and extended give the results of one unbroken call."""

from functools import partial

import numpy as np
import pytest

import gpusamp as gs
from gpusamp import mixing
from gpusamp.runs.tasks import Worker
from tests.runs.files import contents

MODEL = gs.KHeights(gs.torus(8, 8), k=2)
OBSERVABLES = {"corner": lambda h: h[:, 0, 0]}
EXPERIMENTS = {
    "times": partial(mixing.coalescence_times, MODEL, 300),
    "statistics": partial(mixing.statistics, MODEL, 3000, offsets=[(0, 1)], observables=OBSERVABLES),
    "count": partial(gs.estimate_count, gs.PlanePartitions(2, 2, 2), rel_error=0.3),
}
every_experiment = pytest.mark.parametrize("experiment", EXPERIMENTS.values(), ids=EXPERIMENTS)


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def batches(monkeypatch):
    """The sizes of the batches that are computed."""
    sizes, do = [], Worker.do
    monkeypatch.setattr(
        Worker, "do", lambda self, index, batch: sizes.append(len(batch)) or do(self, index, batch)
    )
    return sizes


@every_experiment
def test_the_last_shard_has_the_result(experiment, journal):
    *early, last = (experiment(seed=1, journal=journal, shard=(part, 3)) for part in (2, 0, 1))
    assert early == [None, None]
    assert list(last.rows()) == list(experiment(seed=1).rows())


@every_experiment
def test_a_journal_that_was_cut_short_resumes_with_its_seed(experiment, journal, batches):
    whole = list(experiment(journal=journal).rows())
    needed = sum(batches)
    journal.write_bytes(journal.read_bytes()[:-50])
    assert list(experiment(journal=journal).rows()) == whole
    assert needed < sum(batches) < 2 * needed


@every_experiment
@pytest.mark.parametrize(
    "change", [{"seed": 2}, {"dynamics": "walk"}, {"kernel": "integers", "dynamics": "heat-bath"}], ids=str
)
def test_a_journal_of_other_work_is_refused_untouched(experiment, journal, change):
    experiment(seed=1, journal=journal, shard=(0, 3))
    before = contents(journal.parent)
    with pytest.raises(gs.InputError, match="other parameters"):
        experiment(**{"seed": 1, **change}, journal=journal)
    assert contents(journal.parent) == before


@every_experiment
def test_shards_need_a_seed_and_a_journal(experiment, journal):
    with pytest.raises(gs.InputError, match="need a seed"):
        experiment(journal=journal, shard=(0, 2))
    with pytest.raises(gs.InputError, match="give a journal"):
        experiment(seed=1, shard=(0, 2))


def test_more_runs_are_added_on_the_kernel_that_began_them(journal, batches):
    mixing.coalescence_times(MODEL, 20, seed=1, kernel="integers", journal=journal)
    times = mixing.coalescence_times(MODEL, 50, journal=journal)
    assert (sum(batches), times.setting.kernel) == (50, "integers")
    assert np.array_equal(
        times.updates, mixing.coalescence_times(MODEL, 50, seed=1, kernel="integers").updates
    )


class Tail:
    def __init__(self, least):
        self.least = least

    def __call__(self, heights):
        return heights.sum(axis=(1, 2)) >= self.least


def tail(heights, least):
    return Tail(least)(heights)


@pytest.mark.parametrize(
    "make",
    [
        Tail,
        lambda least: Tail(np.array(least)).__call__,
        lambda least: partial(tail, least=least),
        lambda least: lambda h: tail(h, least),
        lambda least: eval("lambda h: tail(h, LEAST)", {"tail": tail, "LEAST": least}),
        lambda least: eval(f"lambda h: tail(h, {least})"),
    ],
)
def test_an_observable_that_was_edited_is_noticed_though_no_sample_shows_it(journal, make):
    journal.touch()
    for _ in range(2):
        mixing.statistics(MODEL, 2, seed=1, journal=journal, observables={"tail": make(120)})
    with pytest.raises(gs.InputError, match="other parameters"):
        mixing.statistics(MODEL, 2, seed=1, journal=journal, observables={"tail": make(121)})


def test_a_file_of_the_user_is_no_journal(journal):
    journal.write_text("notes")
    with pytest.raises(gs.InputError, match="holds something else"):
        EXPERIMENTS["times"](journal=journal)
    assert journal.read_text() == "notes"
