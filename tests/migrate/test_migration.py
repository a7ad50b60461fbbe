"""The migration by itself, where a project is not as its release left it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.migrate.in_place import RESULTS, migrated
from tests.migrate.unpacking import listing, unpack
from tests.runtime.test_file_hashes import edit_in_place
from tests.video.numbered import encode
from tests.video.test_framing import with_pixel_crop
from tests.video.test_picture_formats import sticker
from tests.workflow.projects import ENVIRONMENT, configure
from vidgraph.cache import file_hashes
from vidgraph.cache.store import Store
from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError
from vidgraph.migrate import aliases
from vidgraph.migrate.fingerprint import fingerprint
from vidgraph.migrate.origin import LAYOUT
from vidgraph.migrate.stale import edited_files
from vidgraph.models.card import ModelCard
from vidgraph.workflow.job import file_keys


@pytest.fixture(autouse=True)
def _in_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stale(plan):
    """Returns the videos whose key is not the one that the release stored in its index."""
    index = Store(plan.root.glob("stores/index/*.h5"))
    keys = {v: key for shard in plan.shards.values() for v, key in shard.fingerprints.items()}
    return {video for video, key in keys.items() if video not in index or index.key(video) != key}


def kept(pattern):
    return {path.name for path in RESULTS.glob(pattern) if path.is_dir()}


def test_a_video_that_was_edited_before_the_upgrade_is_not_taken_for_its_old_self(tmp_path, capsys):
    unpack("own-0.2", tmp_path)
    edit_in_place(Path("videos/raw.avi"))
    for name in ("raw.avi", "clip1.mp4"):
        os.utime(f"videos/{name}")
    assert stale(migrated()) == stale(migrated()) == {"raw"}
    assert capsys.readouterr().err.count("raw.avi has changed since its results were made") == 1


def test_videos_that_were_copied_without_their_dates_keep_their_results(tmp_path):
    for video in unpack("own-0.2", tmp_path).glob("videos/*"):
        if video.name != "clip0.mp4":
            os.utime(video)
    assert stale(migrated()) == set()


def test_only_an_uncompressed_avi_can_hide_an_edit(tmp_path):
    old = [encode(tmp_path / f"{number}.mp4", frames=1) for number in range(2)]
    codecs = ("rawvideo", "mjpeg -q:v 1")
    raw, packed = (encode(tmp_path / f"{c[0]}.avi", f"-c:v {c}", frames=200) for c in codecs)
    made = dict.fromkeys(old, float("inf")) | {raw: 0, packed: 0}
    assert packed.stat().st_size > 50_000 and edited_files(made, made) == {raw}


def test_an_edit_is_seen_although_another_shard_was_indexed_after_it(tmp_path):
    unpack("own-0.2", tmp_path)
    edit_in_place(raw := Path("videos/raw.avi"))
    os.utime(raw, (later := raw.stat().st_mtime + 86400, later))
    os.utime(next(p for p in RESULTS.glob("own/stores/index/*.h5") if "raw" not in Store([p])))
    assert stale(migrated()) == {"raw"}


def test_a_video_that_was_edited_while_it_was_away_is_noticed(tmp_path):
    unpack("own-0.2", tmp_path)
    edit_in_place(raw := Path("videos/raw.avi").rename("raw.avi"))
    migrated(on_bad_video="skip")
    os.utime(raw.rename("videos/raw.avi"))
    assert stale(migrated()) == {"raw"}


def test_a_released_file_that_was_away_at_the_upgrade_keeps_its_key(tmp_path):
    path = next(unpack("shapes-0.2", tmp_path).glob("release/fc6*/*.npy"))
    path.rename("away")
    migrated("anet")
    Path("away").rename(path)
    assert migrated("anet").file_keys.of(path) == fingerprint(path)


@pytest.mark.parametrize("lost", ["layout.json", "kept/aliases.json"])
def test_a_migrated_project_that_loses_a_record_keeps_its_keys(lost, tmp_path):
    unpack("own-0.2", tmp_path)
    (migrated().root / lost).unlink()
    assert stale(migrated()) == set()


@pytest.mark.parametrize("lost", [["layout.json"], ["layout.json", "kept/aliases.json"]])
def test_a_new_project_that_loses_its_records_keeps_its_keys(lost, tmp_path):
    shutil.rmtree(unpack("own-0.2", tmp_path) / "results")
    before = migrated()
    for name in lost:
        (before.root / name).unlink()
    assert migrated().shards == before.shards


@pytest.mark.parametrize(
    "first",
    [
        {"preset": "own-videos"},
        {"preset": "laptop", "data": {"kind": "shapes"}, "variants": {"long": {"extends": "lsg"}}},
    ],
)
def test_a_first_run_with_another_config_loses_no_old_default_and_no_key(first, tmp_path):
    unpack("own-0.1", tmp_path)
    migrated(**first, datasets=["own"])
    plan = migrated()
    train = plan.models.recipe("temporal-attention").train
    assert (train.learning_rate, train.min_steps) == (0.002, 0) and stale(plan) == set()
    (plan.root / "overrides.yaml").unlink()
    assert migrated().models.recipe("temporal-attention").train.learning_rate == 0.0007


def test_a_training_that_02_had_not_taken_over_is_filed_whatever_the_first_run_asks(tmp_path):
    unpack("taken-over-0.2", tmp_path)
    migrated(dlsg={"train": {"epochs": 3}})
    assert "f3b768623b3c26a4" in kept("own/kept/trained/*")  # That of the config's `baseline`.


def test_videos_that_were_away_at_the_upgrade_keep_their_results(tmp_path):
    unpack("own-0.2", tmp_path)
    away = [Path("videos", name).rename(name) for name in ("raw.avi", "cropped.mkv")]
    migrated(on_bad_video="skip")
    for path in away:
        path.rename("videos" / path)
    assert stale(migrated()) == set()


@pytest.mark.parametrize("tree", ["own-0.1", "own-0.2"])
def test_videos_keep_their_split_even_if_the_outputs_were_deleted(tree, tmp_path):
    root = unpack(tree, tmp_path) / "results/own"
    splits = {clip.video: clip.split for clip in Corpus.load(root / "corpus.json").clips}
    assert [*splits.values()].count("val") == 2  # A new split of so many videos would have 3.
    (root / "corpus.json").unlink()
    for dry in (True, False, False):
        assert {clip.video: clip.split for clip in migrated(dry=dry).corpus.clips} == splits


def test_a_job_reads_no_video_whole_that_the_plan_has_hashed(tmp_path, monkeypatch):
    unpack("own-0.2", tmp_path)
    plan = migrated(data={"videos": "./videos/"})
    planned = {v: key for shard in plan.shards.values() for v, key in shard.fingerprints.items()}
    monkeypatch.delattr(file_hashes, "file_digest")
    keys = file_keys(plan.root)
    assert {v: keys.of(Path(file), v) for v, file in plan.corpus.files.items()} == planned


def test_an_edit_is_noticed_and_undoing_it_costs_nothing(tmp_path):
    unpack("own-0.2", tmp_path)
    migrated()
    for expected in ({"raw"}, set()):
        edit_in_place(Path("videos/raw.avi"))
        assert stale(migrated()) == expected


def test_a_video_that_01_misread_does_not_get_the_key_of_its_frames(
    tmp_path_factory, tmp_path, capsys
):
    unpack("own-0.1", tmp_path)
    shutil.copy(with_pixel_crop(tmp_path_factory.mktemp("crop"), "mp4"), "videos/clip1.mp4")
    index = next(p for p in RESULTS.glob("own/stores/index/*.h5") if "clip1" in Store([p]))
    old, video = Store([index]).key("clip1"), Path("videos/clip1.mp4")
    index.write_bytes(index.read_bytes().replace(old.encode(), fingerprint(video).encode()))
    plan = migrated()
    assert plan.file_keys.of(video, "clip1") == plan.hashes.of(video) and stale(plan) == {"clip1"}
    assert "clip1.mp4 has a crop or several streams" in capsys.readouterr().err


def test_a_transparent_video_does_not_get_the_key_of_its_black_frames(tmp_path, capsys):
    unpack("own-0.2", tmp_path)
    old, video = fingerprint("videos/clip1.mp4"), sticker("videos/clip1.mov", "-c:v qtrle")
    Path("videos/clip1.mp4").unlink()
    for index in RESULTS.glob("own/**/index/**/*.h5"):
        index.write_bytes(index.read_bytes().replace(old.encode(), fingerprint(video).encode()))
    assert stale(migrated()) == stale(migrated()) == {"clip1"}
    assert capsys.readouterr().err.count("clip1.mov was misread") == 1


def test_an_extractor_that_02_trained_on_a_cropped_video_is_kept(tmp_path):
    root = unpack("own-0.2", tmp_path) / "results/own"
    rows = ["cropped,a bar moves,train", "raw,a bar moves,val", "clip0,a bar moves,test"]
    Path("captions.csv").write_text("\n".join(["video,caption,split", *rows]))
    (root / "kept/networks/fbf6ef8ad106cc16").mkdir(parents=True)  # 0.2's key for these settings.
    assert migrated(motion={"extractor": "trained"}).networks.kept("motion").is_dir()


def test_results_wait_for_the_settings_that_made_them(tmp_path):
    root = unpack("shapes-0.1", tmp_path) / "results/shapes"
    detector = (root / "networks/regions/model.safetensors").read_bytes()
    other = migrated("shapes", detector_training={"steps": 41})
    assert not other.networks.kept("regions").exists() and other.networks.kept("motion").exists()
    shutil.rmtree(root / "networks")  # As Snakemake does before it trains them again.

    assert (
        migrated("shapes").networks.kept("regions") / "model.safetensors"
    ).read_bytes() == detector


def test_a_checkpoint_waits_for_the_settings_that_made_it(tmp_path):
    unpack("own-0.1", tmp_path)
    migrated(variants={"long": {"train": {"epochs": 9}}})
    assert not kept("own/checkpoints/long/seed0/*")
    shutil.rmtree("results/own/stores")
    migrated()
    assert len(kept("own/checkpoints/long/seed0/*")) == 1 and not kept("own/kept/legacy/*")


def test_a_copy_without_hidden_files_or_links_keeps_its_trainings(tmp_path, monkeypatch):
    whole = unpack("shapes-0.1", tmp_path / "whole")
    bare = shutil.copytree(whole, tmp_path / "bare", ignore=shutil.ignore_patterns(".*"))
    found = []
    for folder in (whole, bare):
        monkeypatch.chdir(folder)
        migrated("shapes")
        found.append(kept("shapes/kept/*/*"))
    assert found[0] == found[1] and len(kept("shapes/kept/networks/*")) == 3


def test_a_training_of_other_data_is_kept_but_not_passed_off_as_current(tmp_path, monkeypatch):
    found = []
    for name in ("trained on these", "trained on others"):
        monkeypatch.chdir(unpack("own-0.1", tmp_path / name))
        usable = Path("results/own/usable.json")
        usable.write_text(usable.read_text().replace("a bar moves", "a bar jumps"))
        if name == "trained on these":  # Without 0.1's proof, the data is taken as it is.
            shutil.rmtree("results/.stamps")
        migrated()
        found.append(kept("own/kept/trained/*"))
    assert len(found[0]) == len(found[1]) == 2 and not found[0] & found[1]


@pytest.mark.parametrize("tree", ["own-0.1", "taken-over-0.2"])
def test_a_kill_at_any_write_loses_nothing(tree, tmp_path, monkeypatch):
    """Each attempt gets one rename further than the last, in the same project."""
    monkeypatch.setattr(aliases, "misread_videos", lambda _: set())  # It starts a process.

    def contents(folder):
        files = listing(folder).items()
        return {name: found[0] for name, found in files if found and "file-hashes" not in name}

    monkeypatch.chdir(unbroken := unpack(tree, tmp_path / "unbroken"))
    migrated()
    monkeypatch.chdir(killed := unpack(tree, tmp_path / "killed"))
    replace, done = Path.replace, set()

    def die_after_a_new_write(draft, path):
        replace(draft, path)
        if path not in done:
            done.add(path)
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", die_after_a_new_write)
    while True:
        try:
            migrated()
            break
        except KeyboardInterrupt:
            continue
    assert len(done) > 10 and contents(killed) == contents(unbroken)


@pytest.mark.parametrize("tree", ["own-0.2", "shapes-0.2"])
def test_a_card_of_02_is_written_again_byte_for_byte(tree, tmp_path):
    """The upgrade assembles each model folder again, and its bytes are in its captions' keys."""
    folders = [*unpack(tree, tmp_path).glob("results/*/models/*/seed0")]
    assert folders
    for folder in folders:
        ModelCard.load(folder).save(tmp_path)
        assert Path("model.json").read_bytes() == (folder / "model.json").read_bytes()


def test_a_new_project_is_never_taken_for_a_legacy_one(tmp_path, capsys):
    configure(tmp_path)
    migrated("shapes")
    Path("results/shapes/kept/trained").mkdir()
    assert not migrated("shapes").file_keys.aliases and not capsys.readouterr().err


def test_the_layout_of_a_later_release_is_refused(tmp_path):
    configure(tmp_path)
    path = migrated("shapes").root / "layout.json"
    path.write_text(path.read_text().replace(f'"layout": {LAYOUT}', '"layout": 99'))
    with pytest.raises(VidgraphError, match="later release. Upgrade"):
        migrated("shapes")


@pytest.mark.parametrize(("tree", "fault"), [("own-0.2", ""), ("own-0.1", "needs `h5py`")])
def test_only_results_of_01_need_more_than_a_plain_snakemake(tree, fault, tmp_path):
    script = """if True:
        import sys; from pathlib import Path
        sys.modules["h5py"] = None
        from vidgraph.cache.file_hashes import FileHashes
        from vidgraph.migrate.project import DatasetPlan, migrate
        from vidgraph.project.load import load_project
        migrate(DatasetPlan(load_project().datasets["own"], Path("results"), FileHashes()), False)
    """
    unpack(tree, tmp_path)
    done = subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True)
    assert bool(done.returncode) == bool(fault) and fault.encode() in done.stderr
