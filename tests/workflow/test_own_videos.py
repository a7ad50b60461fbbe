import os
import shutil

import pytest

from tests.video.numbered import encode
from tests.workflow.own_videos import SPLITS, add
from tests.workflow.projects import configure, planned, vidgraph
from vidgraph.corpus.types import Corpus

pytestmark = pytest.mark.workflow


def test_bad_videos_are_all_named_at_once_or_else_counted(own):
    add(own, "empty").touch()
    add(own, "text").write_text("not a video")

    message = vidgraph(own, "run", "results/own/usable.json", fails=True).stderr
    ending = message.rpartition("Failed: screen/own")[2]
    assert "empty.mp4" in ending and "text.mp4" in ending and "on_bad_video: skip" in ending

    vidgraph(configure(own, on_bad_video="skip"), "run", "results/own/usable.json")
    usable = Corpus.load(own / "results/own/usable.json")
    assert {clip.video for clip in usable.clips} == set(SPLITS) and len(usable.left_out) == 2


def test_only_new_and_replaced_videos_are_extracted(own):
    target = "results/own/stores/appearance/000.h5"
    vidgraph(own, "run", target)
    os.utime(own / "videos/001.mp4")
    with (own / "captions.csv").open("a") as table:
        table.write("001;one more caption;train\n")
    assert planned(own, target).keys() <= {"corpus"}

    encode(add(own, "new"), frames=30)
    shutil.copyfile(own / "videos/001.mp4", own / "videos/NA.mp4")
    said = vidgraph(own, "run", target).stderr
    assert "Sampling 2 of 7 clips" in said and "Extracting 2 of 7 clips" in said


def test_a_run_says_how_it_read_and_that_the_split_has_changed(own):
    assert "Separated by semicolons" in vidgraph(own, "run", "results/own/corpus.json").stderr
    table = own / "captions.csv"
    assert "has changed" not in vidgraph(own, "run", "-n").stderr
    table.write_text(table.read_text("utf-8").replace(";test", ";val"), "utf-8")
    assert "(test, now val)" in vidgraph(own, "run", "-n", "features").stderr


def test_an_empty_split_stops_training_at_once_but_not_features(own):
    table = own / "captions.csv"
    table.write_text(table.read_text("utf-8").replace(";test", ";val"), "utf-8")
    assert "has no clip in the split test" in vidgraph(own, "run", fails=True).stderr
    assert planned(own, "features")["appearance"] == 1


def test_frames_can_be_dropped_once_their_features_exist(own):
    vidgraph(configure(own, keep_frames=False), "run", "features")
    assert not list(own.glob("results/own/*/frames/**/*.h5"))
    assert planned(own, "features") == {}
