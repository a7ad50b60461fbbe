"""Costly work is done once, and again only when it is asked for."""

import json
import os
import shutil

import pytest

from tests.video.numbered import encode
from tests.workflow.own_videos import MODEL, SPLITS, add
from tests.workflow.projects import CLONE, configure, planned, snakemake, vidgraph, work, work_in
from vidgraph.corpus.types import Corpus

pytestmark = pytest.mark.workflow
EVERYTHING = {"sample": 6, "appearance": 6, "motion": 6, "fit": 1}


def weights(folder):
    return (folder / MODEL / "model.safetensors").read_bytes()


def usable(folder):
    return {clip.video for clip in Corpus.load(folder / "results/own/usable.json").clips}


def run_with_a_change_after_planning(folder, change, fails=False):
    (folder / "Snakefile").write_text(f'import os\ninclude: "{CLONE}/Snakefile"\n{change}\n')
    return snakemake(folder, "train", "--cores", "2", fails=fails).stderr


def test_a_subfolder_that_is_away_for_a_run_loses_nothing(trained):
    before = weights(trained)
    (trained / "videos/far").rename(trained / "away")
    assert work(trained, "train") == {"fit": 1} and len(usable(trained)) == 4
    (trained / "away").rename(trained / "videos/far")
    assert work(trained, "train") == {} and weights(trained) == before


def test_a_subfolder_that_drops_out_after_planning_is_not_left_out_for_good(own):
    configure(own, on_bad_video="skip")
    said = run_with_a_change_after_planning(own, 'os.rename("videos/far", "away")', fails=True)
    assert "far1.mp4 has gone or changed since the run was planned" in said
    (own / "away").rename(own / "videos/far")
    assert work(own, "train") == EVERYTHING and usable(own) == set(SPLITS)


def test_jobs_keep_to_the_plan_whatever_happens_to_the_files(trained):
    encode(add(trained, "planned"), frames=30)
    encode(trained / "videos/late.mp4", frames=31)
    row = 'print("late;a bar moves;train", file=open("captions.csv", "a"), flush=True)'
    said = run_with_a_change_after_planning(trained, f'{row}\nos.rename("videos/far", "away")')
    assert work_in(said) == dict.fromkeys(EVERYTHING, 1)
    assert usable(trained) == {*SPLITS, "planned"}

    (trained / "away").rename(trained / "videos/far")
    assert work(trained, "train") == dict.fromkeys(EVERYTHING, 1)
    assert usable(trained) == {*SPLITS, "planned", "late"}


def test_a_setting_changed_back_costs_nothing_until_it_is_cleaned(trained):
    before = weights(trained)
    assert work(configure(trained, sampling={"frames": 3}), "train") == EVERYTHING
    other = weights(trained)
    assert work(configure(trained, sampling={"frames": 2}), "train") == {}
    assert weights(trained) == before != other

    kept = trained / "results/own/kept"
    files = set(kept.rglob("*"))
    listing = vidgraph(trained, "clean").stdout
    assert "unused" in listing and "sampling: {frames: 3" in listing
    assert "sampling: {frames: 2" not in listing
    vidgraph(trained, "clean", "unused", "--dry-run")
    assert set(kept.rglob("*")) == files
    vidgraph(trained, "clean", "unused")
    assert len([*kept.rglob("*.h5")]) == 4 and len([*kept.glob("trained/[!.]*/")]) == 1
    assert planned(trained, "train") == {}
    for folder in ("stores", "trained"):  # What is left is enough to restore them.
        shutil.rmtree(trained / "results/own" / folder)
    shutil.rmtree(trained / "results/own/models")
    assert work(trained, "train") == {}


@pytest.mark.parametrize("keep_frames", [True, False])
def test_a_new_number_of_shards_costs_nothing(trained, keep_frames):
    if not keep_frames:
        vidgraph(trained, "clean", "frames")
    assert work(configure(trained, shards=3, keep_frames=keep_frames), "train") == {}
    assert work(configure(trained, shards=2), "train") == {}
    stores, kept = trained / "results/own/stores/motion", trained / "results/own/kept/motion"
    assert {p.stat().st_ino for p in kept.rglob("*.h5")} == {
        p.stat().st_ino for p in stores.iterdir()
    }


def test_without_frames_only_the_new_video_is_sampled(trained):
    vidgraph(trained, "clean", "frames")
    encode(add(trained, "new", "test"), frames=30)
    done = work(configure(trained, keep_frames=False), "train")
    assert done == {"sample": 1, "appearance": 1, "motion": 1}  # No test clip bears on training.
    assert work(trained, "train", "--forcerun", "motion") == {"sample": 7, "motion": 7}


def test_one_changed_byte_of_local_weights_is_noticed(trained):
    path = trained / "resnet/model.safetensors"
    status, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 16 * 4] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert work(trained, "features") == {"appearance": 6, "motion": 6}


@pytest.mark.parametrize(
    ("words", "repeated"),
    [
        (["--forcerun", "fit"], {"fit": 1}),
        (["--forcerun", "./results/own/stores/motion/000.h5"], {"motion": 6}),
        (["--forceall"], EVERYTHING),
        (["--forcerun", "decode"], {}),
    ],
)
def test_forcing_repeats_that_work(trained, words, repeated):
    assert work(trained, "train", *words) == repeated


def test_clean_spares_what_an_unfinished_run_may_need(trained):
    encode(add(trained, "new"), frames=30)
    run_with_a_change_after_planning(trained, 'os.rename("videos/new.mp4", "new.mp4")', fails=True)
    assert "Some results were kept" in vidgraph(trained, "clean", "unused").stdout
    assert "closest: unused" in vidgraph(trained, "clean", "unsued", fails=True).stderr
    (trained / "new.mp4").rename(trained / "videos/new.mp4")
    assert "Indexing 1 of 7" in vidgraph(trained, "run", "results/own/usable.json").stderr


def test_clean_never_takes_what_todays_settings_need(trained, tmp_path):
    def cleaned(project):
        vidgraph(project, "clean", "unused")
        return project

    copy = shutil.copytree(trained, tmp_path / "without links")
    vidgraph(configure(copy, dlsg={"decode": {"beam_size": 2}}), "run", "train")
    vidgraph(cleaned(copy), "run", "train", "--delete-all-output")
    assert work(cleaned(copy), "train") == {}

    vidgraph(configure(trained, shards=3), "run", "features")
    vidgraph(configure(trained, shards=1), "run", "results/own/stores/appearance/000.h5")
    assert work(cleaned(trained), "train") == {}


def test_boxes_in_the_test_split_dont_retrain_a_model_that_ignores_them(trained):
    rows = [line.split(";") for line in (trained / "captions.csv").read_text().splitlines()[1:]]
    rows = [dict(zip(("video", "caption", "split"), row, strict=True)) for row in rows]
    [tested] = (row for row in rows if row["split"] == "test")
    tested["boxes"] = [{"word": "bar", "time": 0.1, "box": [1, 1, 9, 9]}]
    (trained / "captions.json").write_text(json.dumps(rows))
    assert work(configure(trained, data={"captions": "captions.json"}), "train") == {}
