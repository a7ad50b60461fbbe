"""`vidgraph ground`, `--boxes` and the API."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.captioning.scripted import film, picture, say_colours
from vidgraph.captioning.api import BoxOptions, VideoCaptioner
from vidgraph.captioning.writers.drawing import box_at
from vidgraph.cli.main import main
from vidgraph.features.open_vocabulary.detector import Answer
from vidgraph.features.open_vocabulary.owl import Owl

pytestmark = pytest.mark.usefixtures("workplace")
BOX = [16, 12, 48, 36]


@pytest.fixture(autouse=True)
def looks(monkeypatch):
    """The detector finds a ball in the middle of each red picture, and nothing else."""
    looks = []

    def look(_, picture):
        looks.append(picture)
        return {"red": np.array(picture[..., 0].mean() > 200)}

    def ask(_, seen, groups):
        boxes = np.array([[0.25, 0.25, 0.75, 0.75]], np.float32)
        scores = ([[0.5 if seen["red"] and "ball" in q else 1e-5] for q in own] for own in groups)
        return [Answer(boxes, np.array(own, np.float32)) for own in scores]

    monkeypatch.setattr(Owl, "look", look)
    monkeypatch.setattr(Owl, "ask", ask)
    return looks


@pytest.fixture
def ground(tiny_models, capfd):
    film("in/a.mp4", ("red", 1), ("blue", 1), speed=0)
    picture("in/b.png", "red", (64, 48))

    def run(rows, *options):
        Path("table.csv").write_text("video,caption,start,end\n" + rows)
        words = ["ground", "table.csv", "--videos", "in", "--detector", tiny_models.detector]
        code = main([*words, "--box-frames", "4", *options])
        printed, told = capfd.readouterr()
        return code, json.loads(printed or "[]"), told

    return run


def test_each_row_gets_an_entry_in_order_as_typed(ground, looks):
    code, entries, _ = ground("A,The red Ball hits a cat.,,\nb.png,a ball,,\na.mp4,Nothing!,,\n")
    assert code == 0 and len(looks) == 3  # Red, blue and b.png: once for all rows.
    track = [{"time": 0.2, "box": BOX}, {"time": 0.7, "box": BOX}]
    ball = {"word": "Ball", "time": 0.2, "box": BOX, "phrase": "The red Ball", "score": 0.5}
    assert entries[0] == {
        "video": "A",
        "start": 0,
        "end": 2,
        "caption": "The red Ball hits a cat.",
        "objects": [ball | {"track": track}],
        "unsupported": ["a cat"],
    }
    assert entries[1]["objects"][0]["track"] == [{"time": 0, "box": BOX}]
    assert entries[2]["objects"] == entries[2]["unsupported"] == []


def test_a_segment_is_searched_alone(ground):
    _, entries, _ = ground("a,a ball,0,1\na,a ball,1,2\n")
    assert [entry["unsupported"] for entry in entries] == [[], ["a ball"]]


def test_bad_rows_and_files_cost_only_themselves(ground):
    Path("in/c.mp4").write_text("<html>")
    code, entries, told = ground("gone,a,,\nc,a ball,,\na,a,9,10\na,a,soon,\nb.png,a ball,,\n")
    assert code == 1 and [entry["video"] for entry in entries] == ["b.png"]
    assert all(place in told for place in ("row 2", "c.mp4: it is damaged", "row 4", "row 5"))


def test_a_drawing_shows_the_box_in_its_words_colour(ground):
    assert ground("b.png,a ball,,\n", "--draw", "drawn")[0] == 0
    sheet = np.asarray(Image.open("drawn/b.000.png"))
    assert sheet[6 + 150, 6 + 100].tolist() == [0xF0, 0xE4, 0x42]  # The box's left side.


def test_drawings_among_pictures_do_not_hide_them(ground):
    Path("in/a.mp4").unlink()
    assert [ground("b,a ball,,\n", "--draw", "in/drawn")[0] for _ in range(2)] == [0, 0]


def test_the_api_gives_boxes_only_while_the_thing_is_there(tiny_models, monkeypatch):
    say_colours(monkeypatch)
    captioner = VideoCaptioner(tiny_models.captioner, boxes=BoxOptions(tiny_models.detector, 4))
    [segment] = captioner.caption(film("a.mp4", ("red", 1), ("blue", 1)))
    [ball] = segment.objects
    assert (ball.phrase, segment.unsupported) == ("A red ball", ("a table",))
    assert [box_at(ball, time) for time in (0.5, 1.5)] == [tuple(BOX), None]


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["dlsg", "knn"])
def test_every_family_gets_the_detectors_boxes(tiny_run, tiny_models, capfd, variant):
    words = ["caption", str(tiny_run.video), "--model", str(tiny_run.models[variant])]
    assert main([*words, "--detector", tiny_models.detector, "--format", "json"]) == 0
    [entry] = json.loads(capfd.readouterr().out)
    assert entry["unsupported"] and entry["objects"] == []  # Its picture is not red.
