"""`vidgraph clean` on a cache that is filled without Snakemake."""

import shutil
from argparse import Namespace

import numpy as np
import pytest

from vidgraph.cache.disk_use import removable
from vidgraph.cache.kept import keep
from vidgraph.cache.pool import Pool
from vidgraph.cache.store_writer import StoreWriter
from vidgraph.cache.uses import NEEDS_FILE, record_needs
from vidgraph.cli import clean
from vidgraph.errors import VidgraphError
from vidgraph.io.locks import hold
from vidgraph.workflow.run_lock import use_results

OLD, NEW = "a" * 16, "b" * 16
STORES, TRAINED = ["stores/frames/000.h5", "stores/frames/001.h5"], "trained/lsg/seed0"


def sample(root, shard, frames):
    pool = Pool(root / "kept/frames", f"00{shard}of2")
    writer = StoreWriter(root / STORES[shard], {"frames": frames}, {f"clip{shard}": "key"}, pool)
    for clip in writer.missing():
        writer.add(clip, {"x": np.array([frames])})
    writer.finish()
    return pool.folder_for(writer.settings).name


def train(root, key):
    def make(folder):
        folder.mkdir(parents=True)
        (folder / "weights").write_text(key)

    keep(root / "kept/trained" / key, {}, make, root / TRAINED)


def end_run(root, *current):
    record_needs(root, [root / name for name in current], [root / n for n in (*STORES, TRAINED)])


def groups(root):
    return {item.key: item.group for item in removable(root.parent) if item.key}


def run_clean(results, *names):
    clean.main(Namespace(names=list(names), results=results, dry_run=False))


@pytest.fixture
def cache(tmp_path):
    """A data set after two whole runs with different settings, and the first one's frames key."""
    root = tmp_path / "project/results/own"
    for frames, key in ((2, OLD), (3, NEW)):
        sample(root, 0, frames), sample(root, 1, frames), train(root, key)
        end_run(root, *STORES, TRAINED)
    return root, Pool(root).folder_for({"frames": 2}).name


@pytest.mark.parametrize("loses", ["nothing", "links", "links and records of use"])
def test_only_the_results_of_earlier_settings_are_unused(cache, tmp_path, loses):
    root, frames = cache
    if loses != "nothing":
        lost = shutil.ignore_patterns(".uses") if "records" in loses else None
        root = shutil.copytree(root, tmp_path / "copy/own", ignore=lost)
    assert groups(root) == {frames: "unused", OLD: "unused"}
    run_clean(root.parent, "unused")
    assert groups(root) == {} and len([*root.glob("kept/frames/*/*.h5")]) == 2
    assert (root / "kept/trained" / NEW / "weights").read_text() == NEW


def test_the_record_outlives_a_deleted_output(cache):
    root, _ = cache
    shutil.rmtree(root / "trained")
    assert groups(root)[OLD] == "unused" and NEW not in groups(root)
    shutil.rmtree(root / "kept/trained/.uses")
    assert groups(root)[OLD] == groups(root)[NEW] == "undecided"


def test_nothing_is_unused_in_a_project_without_records(cache):
    root, frames = cache
    (root / NEEDS_FILE).unlink()
    for folder in root.glob("kept/*/.uses"):
        shutil.rmtree(folder)
    assert groups(root) == {frames: "undecided", OLD: "undecided"}


def test_a_setting_that_is_changed_back_keeps_what_its_run_has_not_reached(cache):
    root, old = cache
    new = Pool(root).folder_for({"frames": 3}).name
    sample(root, 0, 2)
    end_run(root, STORES[0])
    assert groups(root) == dict.fromkeys([old, new, OLD], "undecided")
    sample(root, 1, 2)
    end_run(root, *STORES)
    assert groups(root) == {new: "unused", OLD: "undecided"}


@pytest.mark.parametrize("name", ["", " ", "a", "*"])
def test_a_name_that_is_not_listed_removes_nothing(cache, name):
    root, _ = cache
    with pytest.raises(VidgraphError, match="is not a group or a key"):
        run_clean(root.parent, "unused", name)
    assert (root / STORES[0]).exists() and (root / "kept/trained" / OLD).exists()


@pytest.mark.parametrize("user", ["run", "job of a killed run"])
@pytest.mark.parametrize("way", ["project/results", "link", "other"])
def test_results_in_use_are_refused_by_any_path(cache, tmp_path, monkeypatch, user, way):
    root, _ = cache
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(root.parent)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/own").symlink_to(root)
    job = root.parent / ".jobs/fit/own/lsg/seed0.lock"
    with use_results(root) if user == "run" else hold(job, wait=False):
        with pytest.raises(VidgraphError, match="A run is active"):
            run_clean(tmp_path / way, "frames")
        assert (root / STORES[0]).exists()
    run_clean(tmp_path / way, "frames")
    assert not (root / STORES[0]).exists()
