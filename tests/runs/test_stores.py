"""Stores written in this process: their contents, and what they survive."""

import errno
import json
import shutil
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray
import zarr

import gpusamp as gs
from gpusamp.runs import chunks as chunking
from gpusamp.runs import dealing
from gpusamp.runs.chunks import Chunks
from gpusamp.runs.store import Store
from gpusamp.sampling.run import Run
from tests.models.cases import CASES
from tests.runs.files import contents

MODEL = gs.KHeights(gs.torus(6, 9), k=2)
COUNT = 11  # in chunks of 3, so that the last is short
EXPECTED = gs.sample(MODEL, COUNT, seed=1, engine="numpy").heights


@pytest.fixture(autouse=True)
def few_chunks(monkeypatch):
    monkeypatch.setattr(chunking, "PARTS", 4)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.zarr"


def write(path, model=MODEL, count=COUNT, **options):
    return gs.sample_to_store(model, path, count, **{"seed": 1, "engine": "numpy", **options})


def test_xarray_opens_a_store_without_a_warning(path):
    with warnings.catch_warnings(action="error"):
        write(path, count=8, start=3)
        dataset = xarray.open_zarr(path)
    assert list(dataset.data_vars) == ["heights"]
    assert (dataset.heights.dims, dataset.heights.dtype) == (("sample", "row", "col"), np.float32)
    assert xarray.open_zarr(path, mask_and_scale=False).heights.dtype == np.int8
    assert (dataset.heights.values == EXPECTED[3:]).all()
    assert (dataset.heights.sel(sample=7).values == EXPECTED[7]).all()
    assert dataset.attrs.items() >= {"model": str(MODEL), "seed": 1, "start": 3, "format_version": 2}.items()


def test_load_returns_the_batch(path):
    write(path, count=8, start=3)
    draws = gs.load(path)
    assert (draws.seed, draws.start, draws.dynamics, draws.engine) == (1, 3, "heat-bath", "numpy")
    assert (draws.heights == EXPECTED[3:]).all()


@pytest.mark.parametrize("name", CASES)
def test_every_model_is_recognised_after_storing(name):
    from gpusamp.io.specs import describe, rebuild, stamp_of

    model = CASES[name][0]()
    assert stamp_of(*rebuild(*describe(model))) == stamp_of(model)


@pytest.mark.parametrize(
    "model",
    [
        gs.DominoTilings.aztec_diamond(3),
        gs.PlanePartitions(2, 2, 3).weighted(0.5),
        gs.KHeights(gs.grid(3, 3), 0),
    ],
    ids=["groups of 128", "weighted", "all zero"],
)
def test_other_models(path, model):
    write(path, model, 140, start=5, seed=2**64 - 1)
    draws = gs.sample(model, 140, start=5, seed=2**64 - 1, engine="numpy")
    assert (xarray.open_zarr(path).heights.values == draws.heights).all()
    assert np.array_equal(gs.load(path)[139], draws[139])


def test_an_empty_run_is_complete(path):
    assert write(path, count=0, start=4).missing == 0
    assert gs.load(path).heights.shape == xarray.open_zarr(path).heights.shape == (0, 6, 9)


@pytest.mark.parametrize("least", [0, -128])
def test_a_missing_chunk_reads_as_no_height(path, least):
    model = gs.HeightSystem([least], [least + 1], [])
    write(path, model, 512, shard=(0, 2))
    raw, masked = zarr.open_group(path, mode="r")["heights"][:], xarray.open_zarr(path).heights
    assert set(raw[:256, 0]) == set(masked.values[:256, 0]) == {least, least + 1}
    assert (raw[256:] < least).all()
    assert masked[256:].isnull().all()
    assert float(masked.mean()) == raw[:256].mean()
    write(path, model, 512)
    assert gs.load(path).heights.dtype == np.int8


def test_a_partial_run_is_refused_and_then_resumed(path):
    assert write(path, shard=(1, 2)).missing == 2
    with pytest.raises(gs.InputError, match=r"only 2 of its 4 chunks.*biased.*resume"):
        gs.load(path)
    report = write(path)
    assert (report.kept, report.drawn, report.damaged, report.missing) == (2, 2, (), 0)
    assert (gs.load(path).heights == EXPECTED).all()


def test_a_complete_store_is_left_as_it_is(path):
    write(path)
    before = contents(path)
    assert write(path, overwrite=True).drawn == 0
    assert contents(path) == before


def test_without_a_seed_the_store_supplies_it(path):
    seed = write(path, seed=None).seed
    again = write(path, seed=None)
    assert (again.seed, again.drawn) == (seed, 0)
    assert write(path, count=2, seed=None, overwrite=True).seed != seed


@pytest.mark.parametrize("parts", [3, 7])
def test_shards_draw_each_chunk_once(path, parts):
    reports = [write(path, shard=(part, parts)) for part in reversed(range(parts))]
    assert (sum(report.drawn for report in reports), sum(report.kept for report in reports)) == (4, 0)
    assert (gs.load(path).heights == EXPECTED).all()


@pytest.mark.filterwarnings("ignore:Consolidated metadata")  # threads undo each other's filters
def test_writers_that_race_for_one_store_lose_nothing(path):
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(write, [path] * 3))
    assert [report.missing for report in reports] == [0, 0, 0]
    assert (gs.load(path).heights == EXPECTED).all()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 2}, "seed '1', not '2'"),
        ({"count": 12}, "count '11', not '12'"),
        ({"count": 12, "seed": None}, "count '11', not '12'"),
        ({"start": 1}, "start"),
        ({"dynamics": "layers"}, "dynamics"),
        ({"kernel": "integers"}, "kernel 'planes', not 'integers'"),
        ({"model": gs.KHeights(gs.torus(6, 9), k=3)}, "not '3-heights"),
        ({"window": ((0, 6), (1, 10))}, "window 0:6,1:10"),
    ],
)
def test_another_run_is_refused_untouched(path, change, cause):
    write(path, shard=(0, 4))
    before = contents(path)
    with pytest.raises(gs.InputError, match=f"another run.*{cause}"):
        write(path, **change)
    assert contents(path) == before


def test_a_store_resumes_on_the_kernel_that_began_it(path):
    write(path, shard=(0, 2), kernel="integers")
    assert write(path).kernel == gs.load(path).kernel == "integers"
    assert np.array_equal(gs.load(path), gs.sample(MODEL, COUNT, seed=1, kernel="integers", engine="numpy"))


def test_stores_that_start_apart_concatenate(path):
    write(path, count=4)
    write(later := path.with_name("later.zarr"), count=7, start=4)
    both = xarray.concat(map(xarray.open_zarr, [path, later]), "sample")
    assert (both.heights.values == EXPECTED).all()
    assert both["sample"].values.tolist() == list(range(COUNT))


def test_a_store_that_xarray_has_added_to_is_resumed_and_never_replaced(path):
    write(path, shard=(0, 2))
    with warnings.catch_warnings(action="ignore"):
        xarray.Dataset({"mine": ("x", [1, 2])}).to_zarr(path, mode="a")
    assert write(path).kept == 2
    assert (gs.load(path).heights == EXPECTED).all()
    before = contents(path.parent)
    with pytest.raises(gs.InputError, match=r"would delete mine/"):
        write(path, seed=2, overwrite=True)
    assert contents(path.parent) == before
    assert xarray.open_zarr(path).mine.values.tolist() == [1, 2]


def test_a_store_is_replaced_only_by_a_complete_one(path):
    write(path, seed=2)
    before = contents(path)
    with pytest.raises(gs.NotCoalesced):
        write(path, overwrite=True, max_sweeps=2)
    assert contents(path) == before
    assert write(path, seed=None, overwrite=True).seed == 2
    assert write(path, overwrite=True).missing == 0
    assert (gs.load(path).heights == EXPECTED).all()
    assert list(path.parent.iterdir()) == [path]


def test_a_replacement_that_was_killed_between_its_two_renames_is_finished(path):
    write(path)
    path.rename(path.with_name("run.zarr.unfinished"))
    assert write(path, seed=None).kept == 4
    assert list(path.parent.iterdir()) == [path]


def test_the_last_shard_checks_the_chunks_of_the_others(path, caplog):
    write(path, shard=(0, 2))
    (path / "heights/c/1/0/0").unlink()
    report = write(path, shard=(1, 2))
    assert (report.damaged, report.drawn, report.missing) == ((1,), 3, 0)
    assert caplog.messages == [f"chunk 1 of {path} is damaged, and will be drawn again"]
    assert (gs.load(path).heights == EXPECTED).all()


def test_a_store_must_fit_on_its_disk_once_compressed(path, monkeypatch):
    model = gs.KHeights(gs.torus(200, 200), 1)  # 4 MB of heights, and a bit of entropy in each
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=400_000))
    with pytest.raises(gs.TooLarge, match=r"about \d+ kB, and its disk has 400 kB free"):
        write(path, model, 100, engine="cpu")
    assert not list(path.parent.iterdir())
    assert write(path, model, 40, engine="cpu").missing == 0


def test_models_that_only_read_alike_are_told_apart(path):
    write(path, gs.KHeights(gs.grid(2, 2), 1, fixed={(0, 0): 0}))
    with pytest.raises(gs.InputError, match="other details"):
        write(path, gs.KHeights(gs.grid(2, 2), 1, fixed={(0, 0): 1}))


def test_a_writer_stops_when_its_store_is_replaced(path):
    old = Store.for_run(path, Run.of(MODEL, COUNT, seed=2))
    write(path, overwrite=True)
    with pytest.raises(gs.InputError, match="replaced"):
        old.write(None, range(1), [np.zeros((3, 6, 9))], "numpy")
    assert (gs.load(path).heights == EXPECTED).all()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_text("notes"),
        lambda path: (path / "notes").mkdir(parents=True),
        lambda path: zarr.create_group(path).create_array("heights", data=EXPECTED),
    ],
    ids=["file", "folder", "zarr"],
)
def test_what_is_not_our_store_is_never_replaced(path, make):
    make(path)
    before = contents(path.parent)
    for overwrite in False, True:
        with pytest.raises(gs.InputError, match="not a store of gpusamp"):
            write(path, overwrite=overwrite)
    with pytest.raises(gs.InputError):
        gs.load(path)
    assert contents(path.parent) == before


def test_an_empty_folder_and_a_link_to_it_will_do(path, tmp_path):
    (tmp_path / "scratch").mkdir()
    path.symlink_to(tmp_path / "scratch")
    write(path)
    assert path.is_symlink()
    assert (gs.load(tmp_path / "scratch").heights == EXPECTED).all()


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 4] ^= 1
    file.write_bytes(data)


def rewrite_with_zarr(path):
    zarr.open_array(path / "heights", mode="r+")[10, 0, 0] = (EXPECTED[10, 0, 0] + 1) % 3


def copy_another_chunk(path):
    shutil.copy(path / "heights/c/1/0/0", path / "heights/c/0/0/0")
    shutil.copy(path / "run/marks/1", path / "run/marks/0")


@pytest.mark.parametrize(
    ("number", "damage"),
    [
        (1, lambda path: flip_a_bit(path / "heights/c/1/0/0")),
        (3, lambda path: flip_a_bit(path / "heights/c/3/0/0")),
        (2, lambda path: (path / "heights/c/2/0/0").write_bytes(b"")),
        (2, lambda path: (path / "heights/c/2/0/0").write_bytes(bytes(4))),
        (2, lambda path: shutil.rmtree(path / "heights/c/2")),
        (0, lambda path: flip_a_bit(path / "run/marks/0")),
        (0, lambda path: (path / "run/marks/0").write_bytes(b"\xff")),
        (3, rewrite_with_zarr),
        (0, copy_another_chunk),
    ],
)
def test_a_damaged_chunk_is_reported_and_drawn_again(path, number, damage):
    write(path)
    damage(path)
    with pytest.raises(gs.InputError, match=f"chunk {number} .* is damaged"):
        gs.load(path)
    report = write(path)
    assert (report.damaged, report.kept, report.drawn) == ((number,), 3, 1)
    assert (gs.load(path).heights == EXPECTED).all()


def test_a_damaged_description_is_mended_by_its_own_run_alone(path):
    write(path)
    for damage in (path / "run/model.npz").unlink, lambda: (path / "heights/zarr.json").write_text("{"):
        damage()
        before = contents(path)
        with pytest.raises(gs.InputError, match="mends it"):
            gs.load(path)
        with pytest.raises(gs.InputError, match="another run"):
            write(path, seed=2)
        assert contents(path) == before
        assert write(path, seed=None).drawn == 0
    assert (gs.load(path).heights == EXPECTED).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "another version"),
        ({"seed": 2}, "damaged"),
        ({"count": "x"}, "damaged|count .x."),
    ],
)
def test_changed_attributes_are_refused(path, change, message):
    write(path, shard=(0, 4))
    metadata = json.loads((path / "run/zarr.json").read_text())
    metadata["attributes"] |= change
    (path / "run/zarr.json").write_text(json.dumps(metadata))
    for use in gs.load, write:
        with pytest.raises(gs.InputError, match=message):
            use(path)


@pytest.mark.parametrize("room", [4, 5], ids=["at a chunk", "at a mark"])
def test_a_full_disk_loses_nothing_that_was_finished(path, monkeypatch, room):
    Store.for_run(path, Run.of(MODEL, COUNT, seed=1))
    files, real_open = iter(range(99)), Path.open

    def open_until_full(self, mode="r", *args, **options):
        if "w" in mode and next(files) >= room:
            real_open(self, mode, *args, **options).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(self, mode, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(dealing, "BATCHES_EACH", 1)
        patch.setattr(Path, "open", open_until_full)
        with pytest.raises(OSError, match=r"No space left.*finished is kept"):
            write(path)
    report = write(path)
    assert (report.kept, report.drawn, report.damaged) == (2, 2, ())
    assert (gs.load(path).heights == EXPECTED).all()


def test_a_sample_that_does_not_coalesce_leaves_the_run_partial(path):
    with pytest.raises(gs.NotCoalesced):
        write(path, max_sweeps=2)
    with pytest.raises(gs.InputError, match="partial"):
        gs.load(path)
    write(path)
    assert (gs.load(path).heights == EXPECTED).all()


def test_an_interrupt_stops_a_slow_task(path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):  # this sample would take years
        write(path, gs.KHeights(gs.torus(64, 64), k=30), engine="cpu", progress=interrupt)
    assert not Store.at(path).finished().any()


def test_progress_rises_to_the_end(path):
    write(path, shard=(0, 2))
    calls = []
    write(path, progress=lambda done, total: calls.append(done / total))
    assert calls == sorted(calls)
    assert calls[-1] == 1


def test_memory_does_not_grow_with_the_run(path, monkeypatch):
    from gpusamp.sampling.engines.cpu import CpuEngine

    monkeypatch.setattr(chunking, "CHUNK_BYTES", 2**20)
    monkeypatch.setattr(CpuEngine, "working_bytes", 2**21)
    model = gs.KHeights(gs.torus(512, 512), k=1)
    write(path, model, 1, engine="cpu")
    tracemalloc.start()
    try:
        write(path, model, 120, engine="cpu", overwrite=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 120 * 512 * 512 / 3


@pytest.mark.parametrize(
    ("place", "tiles"), [(gs.torus(75, 101), 6), (gs.grid(70, 90), 4), (gs.torus(2, 3000), 3)], ids=str
)
def test_tiles_make_up_the_whole_sample(path, monkeypatch, place, tiles):
    monkeypatch.setattr(chunking, "TILE", 50)
    model = gs.KHeights(place, k=2)
    report = write(path, model, 2, start=3, engine="cpu")
    assert report.chunks == 2 * tiles
    assert (gs.load(path).heights == gs.sample(model, 2, start=3, seed=1, engine="cpu").heights).all()


@pytest.mark.parametrize("tile", [4, 4096])
def test_a_window_keeps_its_coordinates(path, monkeypatch, tile):
    monkeypatch.setattr(chunking, "TILE", tile)
    write(path, count=5, start=2, window=((-2, 3), (4, 9)), engine="cpu")
    heights = xarray.open_zarr(path).heights
    assert (heights.values == np.roll(EXPECTED, 2, axis=1)[2:7, :5, 4:]).all()
    assert heights.sel(sample=6, row=-1, col=8) == EXPECTED[6, 5, 8]
    assert (str(gs.load(path).model), str(gs.load(path).window)) == (str(MODEL), "window -2:3,4:9")


@pytest.mark.parametrize(
    ("side", "k", "count", "size"),
    [(400, 3, 10**6, (26, 400, 400)), (4096, 2, 5, (1, 4096, 4096)), (8192, 6, 1, (1, 8192, 8192))]
    + [(side, k, 2, (1, 4096, 4096)) for side, k in [(8192, 2), (10**5, 6), (10**6, 2)]],
)
def test_the_cut_of_large_runs(side, k, count, size):
    assert Chunks.of(Run.of(gs.KHeights(gs.torus(side, side), k), count, seed=1)).size == size


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shard": (2, 2)}, "count from 0"),
        ({"shard": (0, 0)}, "number of shards"),
        ({"shard": "0/2"}, "pair"),
        ({"shard": (0, 2), "seed": None}, "need a seed"),
        ({"shard": (0, 2), "overwrite": True}, "may not replace"),
        ({"client": "127.0.0.1"}, "Client"),
        ({"model": gs.torus(4, 4)}, "expected a model"),
        ({"count": -1}, "count"),
        ({"count": 10**12}, "at most"),
        ({"start": 2**63}, "start"),
        ({"dynamics": "bath"}, "dynamics"),
        ({"engine": "gpu"}, "engine"),
        ({"threads": 0}, "threads"),
        ({"max_sweeps": 0}, "max_sweeps"),
        ({"window": ((0, 0), (0, 1))}, "no face"),
        ({"window": ((0, 7), (0, 1))}, "rows"),
        ({"window": ((0, 1), (0, 1)), "dynamics": "walk"}, "dynamics of a window"),
        ({"window": ((0, 1), (0, 1)), "model": gs.AlternatingSignMatrices(3)}, "windows need"),
        ({"model": gs.KHeights(gs.torus(10**9, 10**9), 2)}, "at most"),
    ],
)
def test_bad_input_leaves_nothing_behind(path, change, message):
    with pytest.raises(gs.InputError, match=message):
        write(path, **change)
    assert not list(path.parent.iterdir())
