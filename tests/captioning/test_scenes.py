import json
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.captioning.mock_server import MockServer, completion
from tests.captioning.scripted import Colours, film, say_colours, segment
from tests.video.footage import plain, saved, shot, still
from vidgraph.captioning.api import CaptionFolder, VideoCaptioner
from vidgraph.captioning.writers.formats import as_json, as_srt
from vidgraph.captioning.writers.subtitles import joined, readable_cues
from vidgraph.cli.main import main
from vidgraph.features.vlm.frames import choose_frames
from vidgraph.metrics.prediction_files import read_predictions
from vidgraph.predictions import Prediction
from vidgraph.settings.data import SamplingSettings
from vidgraph.settings.served import SERVED_FRAMES
from vidgraph.video.index import Span
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video
from vidgraph.video.scan.record import Scan

pytestmark = pytest.mark.usefixtures("workplace")


def caption(capfd, words):
    assert main(["caption", *words.split()]) == 0
    return capfd.readouterr().out


def test_every_shot_is_an_entry_and_only_subtitles_join_them(monkeypatch, capfd):
    say_colours(monkeypatch)
    film("a.mp4", ("red", 2), ("0x000080", 3), ("0x9090ff", 2), ("0x900000", 0.5), ("lime", 2))
    entries = json.loads(caption(capfd, "a.mp4 --scenes --format json"))
    assert [(one["start"], one["caption"][2]) for one in entries] == [
        *zip([0, 2, 5, 7, 7.5], "rbbrg", strict=True)
    ]
    cues = joined(segment("a", one["start"], one["end"], one["caption"]) for one in entries)
    assert [(cue.start, cue.end, cue.caption[2]) for cue in cues] == [
        (0, 2, "r"),
        (2, 7.5, "b"),
        (7.5, 9.5, "g"),
    ]


@given(st.lists(st.tuples(st.integers(1, 30), st.sampled_from("ab")), min_size=10))
def test_subtitles_cover_the_shots_and_are_neither_brief_nor_repeated(shots):
    edges = [0, *(total / 10 for total in accumulate(tenths for tenths, _ in shots))]
    cues = joined(
        segment("a", *s, text) for s, (_, text) in zip(pairwise(edges), shots, strict=True)
    )
    assert (cues[0].start, cues[-1].end) == (0, edges[-1])
    assert all(cue.end - cue.start > 0.999 for cue in cues)
    assert all(a.end == b.start and a.caption != b.caption for a, b in pairwise(cues))


@pytest.fixture
def mixed():
    pan = shot(1, 2, "pan left", 0.2)
    return saved(Path("a.mp4"), pan, plain(0, 3), still(2, 2), pan)


def test_a_served_model_sees_no_blank_one_frame_of_a_still_and_states_no_wrong_move(mixed, capfd):
    said = "A field. The camera pans left. The camera then zooms in. A field."
    with MockServer(lambda request: completion(request, said)) as server:
        out = caption(capfd, f"a.mp4 --server {server.url} --scenes --format json")
    assert [(e["caption"], e["flags"], e["camera"]) for e in json.loads(out)] == [
        ("A field. The camera pans left.", [], "pan left"),
        ("A black screen.", ["blank"], "static"),
        ("A still picture: A field.", ["frozen"], "static"),
        ("A field. The camera pans left.", ["duplicate"], "pan left"),
    ]
    asked = sorted((len(one.images), "still picture" in one.texts[-1]) for one in server.asked)
    assert asked == [(1, True), (SERVED_FRAMES, False), (SERVED_FRAMES, False)]


def test_a_pretrained_model_reads_one_frame_of_a_still_and_four_of_a_minute(tiny_models):
    video = saved(Path("a.mp4"), still(1, 0.5), shot(2, 60, speed=0.01, rate=1), rate=1)
    captioner, tokens = VideoCaptioner(tiny_models.captioner, "cpu"), []

    def describe(clips, data, explain=False):
        tokens.extend(len(data.stores["tokens"][clip.id]["features"]) for clip in clips)
        return [Prediction("Hills.")] * len(clips)

    captioner.backend.route.describe = describe
    captioner.caption(video, [(0, 5), (5, 15), (5, 65)])
    assert tokens == [tokens[0] * frames for frames in (1, 2, 4)]


@pytest.mark.parametrize(("times", "ticks"), [([1.2, 1.5], [20, 50]), ([1.5, 2.5], [50, 150])])
def test_a_local_model_is_told_the_true_times_of_its_frames(times, ticks):
    index = index_video(video := film(Path("a.mp4"), ("red", 3)))
    how = SamplingSettings(2), None, [np.array(times)]
    [(_, arrays)] = sample_video(video, index, [Span(1, 3)], *how)
    assert choose_frames(SampledClip(arrays), 2)[1:] == (ticks, 200)


def test_a_backend_with_frames_of_its_own_keeps_them(mixed, monkeypatch):
    say_colours(monkeypatch)
    monkeypatch.setattr(Colours, "_describe", lambda _, clip: Prediction(f"{clip.times.tolist()}"))
    entries = VideoCaptioner().caption(mixed, [(0, 4), (5, 7)])
    assert [json.loads(one.caption) for one in entries] == [[1, 3], [5.5, 6.5]]


def test_a_folder_keeps_the_scan_and_a_damaged_one_is_made_again(mixed, monkeypatch, capfd):
    say_colours(monkeypatch)
    caption(capfd, "a.mp4 --out out")
    [file] = Path("out/.vidgraph/scans").iterdir()
    replace(Scan.load(file), cuts=np.array([1.0])).save(file)
    caption(capfd, "a.mp4 --out out --scenes")
    assert [one.start for one in CaptionFolder("out")[mixed].segments] == [0, 1]
    file.write_bytes(file.read_bytes()[:100])
    caption(capfd, "a.mp4 --out out --scenes --window 9")
    assert [one.start for one in CaptionFolder("out")[mixed].segments] == [0, 2, 5, 7]


def test_redo_cuts_anew_but_not_through_a_corrected_segment(monkeypatch, capfd):
    say_colours(monkeypatch)
    video = film(Path("a.mp4"), ("red", 2), ("blue", 1), ("lime", 2), ("red", 1), ("blue", 1))
    Path("old.csv").write_text("start,end\n0,2\n2,5.1\n5.1,7")
    caption(capfd, "a.mp4 --out out --segments old.csv")
    Path("out/captions.csv").write_text("video,start,end,caption\na.mp4,2,5.1,Mine.")
    for again in ("--redo", ""):
        caption(capfd, f"a.mp4 --out out --scenes {again}")
        entries = CaptionFolder("out")[video].segments
        assert [one.start for one in entries] == [0, 2, 5.1, 6]
        assert [one.caption for one in entries if one.corrected] == ["Mine."]


def test_the_cameras_move_is_not_taken_for_a_prediction():
    entries = [
        replace(segment(video, 0, 1, "A dog runs."), camera=move)
        for video, move in (("a.mp4", "pan left"), ("b.mp4", "zoom in"))
    ]
    Path("said.json").write_text(as_json(entries))
    assert [one.caption for one in read_predictions(Path("said.json")).captions] == [
        "A dog runs."
    ] * 2


def test_plain_windows_mention_scenes_once(monkeypatch, capfd):
    say_colours(monkeypatch)
    film("in/a.mp4", ("red", 2)), film("in/b.mp4", ("red", 2))
    main(["caption", "in", "--window", "1"])
    assert capfd.readouterr().err.count("--scenes") == 1


def test_a_long_caption_becomes_cues_of_two_lines():
    text = " ".join(["abcdefghi"] * 12)
    cues = as_srt([segment("a", 10, 22, text)], readable=True).split("\n\n")
    line = " ".join(["abcdefghi"] * 3)
    assert cues[:2] == [
        f"1\n00:00:10,000 --> 00:00:16,000\n{line}\n{line}",
        f"2\n00:00:16,000 --> 00:00:22,000\n{line}\n{line}",
    ]


@given(st.text("ab 犬\n", max_size=300))
def test_cues_keep_the_text_and_fit_the_screen(text):
    cues = list(readable_cues(segment("a", 1, 9, text)))
    lines = [line for *_, own in cues for line in own]
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert all(len(line) <= 42 for line in lines) and all(len(own) <= 2 for *_, own in cues)
    assert all(earlier[1] == later[0] for earlier, later in pairwise(cues))
