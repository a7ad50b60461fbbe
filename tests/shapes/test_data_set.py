import csv
import itertools
import json
import random
from dataclasses import replace

import av
import numpy as np
import pytest

from vidgraph.corpus.shapes import video_names
from vidgraph.corpus.shapes.drawing import PAINTS
from vidgraph.corpus.shapes.generate import generate
from vidgraph.corpus.shapes.scenes import invent_scene
from vidgraph.corpus.types import Corpus
from vidgraph.settings.data import ShapesSettings

CUES = {
    "towards": {"towards", "approaches", "closer"},
    "away": {"away", "leaves", "retreats"},
    "around": {"around", "circles", "orbits"},
    "past": {"past", "passes", "by"},
}


def painted_box(picture, colour):
    """Around the pixels of a colour: an answer that owes nothing to the annotations."""
    y, x = np.nonzero(np.linalg.norm(picture - np.array(PAINTS[colour]), axis=-1) < 75)
    return np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])


@pytest.fixture(scope="module")
def scenes():
    counts = {"train": 240, "val": 40, "test": 60}
    return {
        split: [invent_scene(split, n, random.Random(f"{split}{n}")) for n in range(count)]
        for split, count in counts.items()
    }


def test_names_are_known_before_the_videos_exist(corpus):
    assert [clip.video for clip in corpus.clips] == list(video_names(ShapesSettings(40, 4, 4)))


def test_videos_are_two_seconds_of_h264(corpus, videos):
    with av.open(corpus.files["val0000"]) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        assert container.duration == 2 * av.time_base
    assert {video.shape for video in videos.values()} == {(30, 96, 128, 3)}


def test_fewer_clips_are_the_same_clips_byte_for_byte(shapes_folder, corpus, tmp_path):
    generate(tmp_path, ShapesSettings(2, 1, 1))
    assert set(Corpus.load(tmp_path / "corpus.json").clips) < set(corpus.clips)
    for video in (tmp_path / "videos").iterdir():
        assert video.read_bytes() == (shapes_folder / "videos" / video.name).read_bytes()


def test_another_seed_gives_other_scenes(corpus, tmp_path):
    generate(tmp_path, replace(ShapesSettings(1, 1, 1), seed=1))
    assert not set(Corpus.load(tmp_path / "corpus.json").clips) & set(corpus.clips)


def test_a_words_box_surrounds_its_colour_on_the_frame_that_it_names(corpus, videos):
    for clip in corpus.clips[::3]:
        for caption in clip.captions:
            assert len(caption.boxes) == 2
            for box in caption.boxes:
                colour, shape = caption.tokens[box.words[0] - 1 : box.words[0] + 1]
                assert box.classes == (shape,)
                assert box.time == pytest.approx(0.1 + 0.2 * box.frame)
                seen = painted_box(videos[clip.id][int(box.time * 15)], colour)
                assert seen == pytest.approx(box.xyxy, abs=3.5)  # Sharp tips fade out.


def test_captions_are_short_worded_apart_and_agree_with_the_motion(corpus):
    for clip in corpus.clips:
        assert len({caption.text for caption in clip.captions}) == 4
        places = {}
        for box in clip.objects:
            places.setdefault(box.classes[0], set()).add(box.xyxy)
        for caption in clip.captions:
            assert 7 <= len(caption.tokens) <= 10
            assert [a for a, cues in CUES.items() if cues & set(caption.tokens)] == [clip.action]
            assert [s for s in places if len(places[s]) > 1] == [caption.boxes[0].classes[0]]


def test_each_action_does_what_its_name_says(scenes):
    for scene in scenes["train"]:
        gaps = np.linalg.norm(scene.mover.track - scene.landmark.track, axis=1)
        nearing = np.diff(gaps.round(6)) < 0
        holds = {
            "towards": nearing.all(),
            "away": not nearing.any() and np.ptp(gaps) > 30,
            "around": np.ptp(gaps) < 1e-6 and np.ptp(scene.mover.track, axis=0).min() > 20,
            "past": nearing[:14].all() and not nearing[15:].any(),
        }
        assert [action for action, true in holds.items() if true] == [scene.action]


def test_the_landmark_is_the_only_thing_that_the_mover_comes_near(scenes):
    for scene in scenes["train"]:
        gaps = [np.linalg.norm(scene.mover.track - t.track, axis=1).min() for t in scene.things[1:]]
        assert gaps[0] < 29 and min(gaps[1:]) > 41
        assert len({t.shape for t in scene.things}) == len(scene.things) in (3, 4)
        assert len({t.colour for t in scene.things}) == len(scene.things)
        assert ((scene.mover.track >= 12) & (scene.mover.track <= (116, 84))).all()


def test_the_test_split_holds_new_combinations_of_familiar_parts(scenes):
    def combinations(*splits):
        return {(s.mover.shape, s.action, s.landmark.shape) for x in splits for s in scenes[x]}

    assert not combinations("test") & combinations("train", "val")
    for parts in itertools.combinations(range(3), 2):
        new, known = (
            {(c[parts[0]], c[parts[1]]) for c in combinations(s)} for s in ("test", "train")
        )
        assert new <= known


def test_the_table_holds_every_caption(shapes_folder, corpus):
    with (shapes_folder / "captions.csv").open(newline="") as stream:
        rows = [(r["video"], r["caption"], r["split"]) for r in csv.DictReader(stream)]
    assert rows == [(f"{c.id}.mp4", x.text, c.split) for c in corpus.clips for x in c.captions]


def test_relations_come_from_training_scenes_and_match_their_boxes(shapes_folder, corpus):
    entries = json.loads((shapes_folder / "relations" / "relationships.json").read_text())
    directions = {"right of": (0, 1), "left of": (0, -1), "below": (1, 1), "above": (1, -1)}
    for entry, clip in zip(entries, corpus.split("train"), strict=True):
        acted = []
        for relation in entry["relationships"]:
            first, second = relation["subject"], relation["object"]
            if relation["predicate"] in directions:
                axis, sign = directions[relation["predicate"]]
                assert sign * (first["xy"[axis]] - second["xy"[axis]]) > 0
            else:
                acted += [first["name"], second["name"]]
        assert acted == [box.classes[0] for box in clip.captions[0].boxes]
