"""From a caption folder to a training set."""

import json
import logging
import math
import os
import re
import resource
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import av
import numpy as np
import pytest

from tests.captioning.scripted import film, picture, say_colours
from tests.video.footage import RATE, dissolve, plain, saved, shot, still, with_ball
from tests.video.numbered import H264, ffmpeg
from tests.workflow.projects import vidgraph
from tools.score_scan import write_video
from vidgraph.bundle import PACKAGE
from vidgraph.captioning.api import CaptionFolder, CaptionJob, VideoCaptioner, export_clips
from vidgraph.captioning.export import job
from vidgraph.captioning.export.target import ExportFolder
from vidgraph.cli.main import main
from vidgraph.corpus.read import read_corpus, require_splits
from vidgraph.corpus.splits import split_corpus
from vidgraph.errors import DiskFull, VidgraphError
from vidgraph.io.locks import hold
from vidgraph.settings.data import DataSettings
from vidgraph.video.worker import DecoderProcess

RED, GREEN, BLUE = (f"A {colour} ball lies on a table." for colour in ("red", "green", "blue"))


@pytest.fixture(autouse=True)
def colours(workplace, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "vidgraph")
    say_colours(monkeypatch)


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Starting a decoder would take longer than any of these tests."""

    def exchange(self, work, path, arguments, streams):
        results = work(path, *arguments)
        yield from results if streams else [results]

    monkeypatch.setattr(DecoderProcess, "_exchange", exchange)


@pytest.fixture
def cuts(monkeypatch):
    """How many clips each pass over a video was for."""
    counts, cut_clips = [], job.cut_clips
    monkeypatch.setattr(job, "cut_clips", lambda *a: counts.append(len(a[1])) or cut_clips(*a))
    return counts


def caption(videos="in", out="captions", segments=None):
    captioner = VideoCaptioner(scenes=not segments)
    assert not CaptionJob(captioner, videos, out, format="json", segments=segments).run()


@pytest.fixture
def three_shots():
    film(Path("in/a.mp4"), ("red", 2), ("green", 1), ("blue", 3))
    caption()


def export(**options):
    return export_clips("captions", "set", **options)


def rows():
    return [*map(json.loads, Path("set/metadata.jsonl").read_text("utf-8").splitlines())]


def captions():
    """Also checks that the clips, the .txt files and the rows agree."""
    files = [Path("set", row["file_name"]) for row in rows()]
    assert sorted(files) == sorted(Path("set").glob("*.mp4"))
    texts = [file.with_suffix(".txt").read_text("utf-8") for file in files]
    assert texts == [row["caption"] for row in rows()]
    assert len([*Path("set").glob("*.txt")]) == len(files)
    return texts


def pixels(video):
    with av.open(str(video)) as container:
        return np.array([f.to_ndarray(format="rgb24") for f in container.decode(video=0)], float)


def correct(*lines):
    Path("captions/captions.csv").write_text("\n".join(["video,start,end,caption", *lines]))


def snapshot():
    files = (file for file in Path("set").iterdir() if file.is_file())
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def test_a_film_gives_just_its_live_shots_and_no_frame_of_a_neighbour_or_a_dissolve(caplog):
    one, two, three, four, five = (with_ball(shot(seed, 3)) for seed in range(5))
    fade = dissolve(dissolve(four, plain(0, 1.3), 0.5), five, 0.5)
    parts = [one, plain(0, 2), dissolve(two, three, 1), still(9, 2), one, fade]
    frames = pixels(write_video(Path("in/film.mp4"), np.concatenate(parts), RATE, crf=10))
    caption()
    result = export()
    assert [one.reason for one in result.dropped] == ["blank", "frozen", "duplicate"]
    assert "1 duplicate (--keep duplicate), such as film.mp4 at 12.0 s" in caplog.text
    pure = [(0, 30), (50, 70), (80, 100), (150, 175), (188, 213)]  # Each shot's unmixed frames.
    assert len(captions()) == len(pure)
    for row, clip, (first, last) in zip(rows(), map(pixels, result.clips), pure, strict=True):
        start = math.ceil(row["source_start"] * RATE - 0.01)
        assert first <= start and start + len(clip) <= last and 2 * len(clip) >= last - first
        near = frames[first : last + 1, ::4, ::4]
        alike = [np.abs(near - one[::4, ::4]).mean((1, 2, 3)).argmin() for one in clip]
        assert [first + number for number in alike] == [*range(start, start + len(clip))]
    assert len(pixels(result.clips[0])) == 30
    assert len(export(keep=["blank", "frozen", "duplicate"]).clips) == 8


def test_times_that_miss_a_cut_by_a_frame_take_nothing_from_the_next_shot(caplog):
    film(Path("in/a.mp4"), ("red", 2), ("green", 1), ("blue", 3))
    Path("rows.csv").write_text("start,end\n1.9,3.1\n0,3.1")
    caption(segments="rows.csv")
    whole, green = (pixels(clip).mean((1, 2)).argmax(1).tolist() for clip in export().clips)
    assert green == [1] * 10 and len(whole) == 31
    assert "1 trimmed, to leave out a dissolve or another shot's frames" in caplog.text
    assert "1 with several shots (`vidgraph caption --scenes` separates them)" in caplog.text


def test_a_shot_that_another_video_repeats_is_exported_once():
    saved(Path("in/a.mp4"), with_ball(shot(1, 2)), with_ball(shot(2, 2)))
    ffmpeg("-i", "in/a.mp4", "-ss", 2, "-s", "320x192", *H264.split(), "in/b.mkv")
    Path("in/copy").mkdir()
    shutil.copy("in/a.mp4", "in/copy")
    caption()
    originals = [one.original for one in export().dropped]
    assert originals == ["a.mp4 at 2.0 s", "a.mp4 at 0.0 s", "a.mp4 at 2.0 s"]
    assert len(export(keep="duplicate").clips) == len(captions()) == 5


def test_a_repeat_is_found_where_a_cut_falls_between_milliseconds():
    one, two, three = (with_ball(shot(seed, 2)) for seed in range(3))
    for name, shots in {"a": (one, two), "b": (one, three)}.items():
        write_video(Path(f"in/{name}.mp4"), np.concatenate(shots), 12)  # The cut is at 1.6667 s.
    caption()
    assert [(d.video.name, d.end, d.original) for d in export().dropped] == [
        ("b.mp4", 1.667, "a.mp4 at 0.0 s")
    ]


def test_a_shot_that_is_left_out_takes_its_repeats_along_unless_one_is_accepted():
    one, two, three = (with_ball(shot(seed, 2)) for seed in range(3))
    saved(Path("in/a.mp4"), one, two, one, three, one)
    caption()
    correct("a.mp4,0,2,")
    assert [one.start for one in export().dropped] == [0, 4, 8]
    correct("a.mp4,0,2,", "a.mp4,8,10,A hill.")
    assert [one.start for one in export().dropped] == [0, 4]
    correct("a.mp4,8,10,A hill.")
    assert [one.start for one in export().dropped] == [4, 8]


def test_a_picture_is_exported_only_when_asked_for_as_a_still_second():
    picture(Path("in/photo.jpg"), "red")
    caption()
    assert [one.reason for one in export().dropped] == ["picture"] and not rows()
    [clip] = export(keep="picture", fps=8).clips
    assert pixels(clip).shape == (8, 48, 64, 3) and captions() == [RED]


@pytest.mark.usefixtures("three_shots")
def test_the_command_takes_every_option(capsys):
    options = "--min-seconds 2 --max-seconds 2.5 --fps 4 --size 32x32 --camera --keep blank,frozen"
    assert main(["export", "captions", "--to", "set", *options.split(), "--prefix", 'é "x",']) == 0
    assert captions() == [f'é "x", {text} The camera is static.' for text in (RED, BLUE)]
    assert [[*row.values()][2:] for row in rows()] == [
        ["../in/a.mp4", 0, 2],
        ["../in/a.mp4", 3.25, 5.75],
    ]
    shapes = [pixels(Path("set", row["file_name"])).shape for row in rows()]
    assert shapes == [(8, 32, 32, 3), (10, 32, 32, 3)]
    said = capsys.readouterr().err
    assert "1 under --min-seconds" in said and "1 shortened by --max-seconds" in said


def test_the_measured_move_ends_the_caption_once():
    saved(Path("in/a.mp4"), shot(1, 2, "pan left", 0.1), shot(2, 2, "zoom in", 0.1))
    caption()
    correct("a.mp4,0,2,A hill", "a.mp4,2,4,The camera zooms in on a hill.")
    export(camera=True)
    assert captions() == ["A hill. The camera pans left.", "The camera zooms in on a hill."]


@pytest.mark.usefixtures("three_shots")
def test_a_rerun_follows_corrections_and_cuts_only_what_is_missing(cuts, caplog):
    export()
    before = snapshot()
    export()
    assert snapshot() == before and cuts == [3] and "Skipped 3 of 3" in caplog.text
    correct("a.mp4,0,2,A tomato.", "a.mp4,2,3,")
    assert [one.reason for one in export().dropped] == ["left-out"]
    assert captions() == ["A tomato.", BLUE]
    export(checked=True, prefix="ohwx")
    assert captions() == ["ohwx A tomato."] and cuts == [3]
    export(keep="left-out")
    assert captions() == ["A tomato.", GREEN, BLUE] and cuts == [3, 2]
    export(size=32)
    assert cuts == [3, 2, 2]


@pytest.mark.usefixtures("three_shots")
@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_an_interrupted_export_lists_what_it_finished_and_resumes(monkeypatch, cuts, fault):
    add_clip, added = ExportFolder.add_clip, []

    def fail_at_the_second(*arguments):
        added.append(arguments)
        if len(added) == 2:
            raise fault
        add_clip(*arguments)

    monkeypatch.setattr(ExportFolder, "add_clip", fail_at_the_second)
    with pytest.raises((KeyboardInterrupt, DiskFull)):
        export()
    assert captions() == [RED]
    export()
    assert captions() == [RED, GREEN, BLUE] and cuts == [3, 2]
    assert not [*Path("set/.vidgraph").rglob("*.mp4")]


def test_a_disk_that_fills_within_a_clip_is_named_and_no_part_of_the_clip_is_left():
    saved(Path("in/a.mp4"), with_ball(shot(1, 3)))
    caption()
    code = "import sys; sys.modules['torch'] = None; import vidgraph.__main__ as m; exit(m.start())"
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, "export", "captions", "--to", "set"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
        env=os.environ | {"PYTHONPATH": str(PACKAGE.parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "the disk or your quota is full" in done.stderr and not [*Path("set").rglob("*.mp4")]


@pytest.mark.usefixtures("three_shots")
def test_no_file_that_a_person_wrote_or_edited_is_lost():
    Path("set").mkdir()
    own = {Path("set", name): f"my {name}" for name in ("metadata.jsonl", "README.md", "b.mp4")}
    for file, text in own.items():
        file.write_text(text)
    red, green, blue = export().clips
    edits = {red.with_suffix(".txt"): "my red", green: "my green", blue.with_suffix(".txt"): "mine"}
    for file, text in edits.items():
        file.write_text(text)
    correct("a.mp4,0,2,A tomato.", "a.mp4,2,3,")
    export(size=32)
    texts = {content for content, _ in snapshot().values()}
    assert {text.encode() for text in (own | edits).values()} <= texts
    assert [row["caption"] for row in rows()] == ["A tomato.", "mine"]


@pytest.mark.usefixtures("three_shots")
def test_an_edited_txt_gives_its_row_the_caption_until_the_clip_gets_a_new_one():
    file = export().clips[1].with_suffix(".txt")
    file.write_text("Un pré vert.\r\n", "utf-16")
    export()
    assert [row["caption"] for row in rows()] == [RED, "Un pré vert.", BLUE]
    correct("a.mp4,2,3,A lawn.")
    export()
    assert [row["caption"] for row in rows()] == [RED, file.read_text(), BLUE]
    assert file.read_text() == "A lawn."
    assert file.with_suffix(".kept-1.txt").read_text("utf-16") == "Un pré vert.\n"


@pytest.mark.usefixtures("three_shots")
def test_a_moved_video_costs_only_itself_and_its_clips_stay():
    film(Path("in/b.mp4"), ("yellow", 2))
    caption()
    clips = export().clips
    Path("in/a.mp4").rename("away.mp4")
    assert not export(prefix="ohwx").problems  # Captions need no video.
    for options in ({"size": 32}, {"min_seconds": 1.5}):
        [(video, [problem])] = export(**options).problems.items()
        assert video.name == "a.mp4" and "is gone. Put it back" in problem
        assert all(clip.exists() for clip in clips)
    Path("away.mp4").rename("in/a.mp4")
    assert not export(min_seconds=1.5).problems and len(captions()) == 3


@pytest.mark.usefixtures("three_shots")
def test_a_replaced_video_keeps_its_clips_until_it_is_captioned_again():
    export()
    film(Path("in/a.mp4"), ("green", 2))
    assert main(["export", "captions", "--to", "set"]) == 1 and len(captions()) == 3
    caption()
    assert not export().problems and captions() == [GREEN]


@pytest.mark.usefixtures("three_shots")
def test_two_caption_folders_add_up_in_one_export():
    caption(film(Path("b.mp4"), ("red", 1)), "other")
    export_clips("other", "set")
    export()
    assert captions() == [RED, RED, GREEN, BLUE]


def test_captions_from_before_the_scan_are_filtered_too(caplog):
    saved(Path("in/a.mp4"), plain(0, 2), with_ball(shot(1, 2, "tilt up", 0.1)))
    caption()
    shutil.rmtree("captions/.vidgraph/scans")
    for log in Path("captions/.vidgraph/results").glob("*.jsonl"):
        log.write_text(re.sub(r', "(camera": "[^"]*"|flags": \[[^]]*\])', "", log.read_text()))
    assert not any(s.camera or s.flags for v in CaptionFolder("captions") for s in v.segments)
    for _ in range(2):
        assert [one.reason for one in export(camera=True).dropped] == ["blank"]
    assert captions()[0].endswith("The camera tilts up.") and caplog.text.count("Scanning") == 1


NAMES = ["train", "a test_2", "val1", "-dev.eval", "[é]*::?", "x" * 240, "one/same", "two/same"]


@pytest.fixture
def oddly_named():
    for seed, name in enumerate(NAMES):
        (video := Path("in", f"{name}.mp4")).parent.mkdir(exist_ok=True)
        saved(video, with_ball(shot(seed, 1)), with_ball(shot(seed + 20, 1)))
    caption()
    assert len(export().clips) == 2 * len(NAMES)


@pytest.mark.usefixtures("oddly_named")
def test_no_name_gives_a_loader_a_split_and_a_run_keeps_each_source_in_one():
    # The patterns of `datasets.data_files`.
    words = ["train", "training", "validation", "valid", "dev", "val", "test", "eval"]
    patterns = [f"{before}{word}[-._ 0-9]*" for word in words for before in ("", "*[-._ 0-9]")]
    assert not [n for n in snapshot() for pattern in patterns if fnmatchcase(n, pattern)]
    for table in ("set", "set/metadata.jsonl"):
        data = DataSettings(captions=table, videos="set")
        corpus = split_corpus(read_corpus(data, need_videos=True, skip_missing=False), {})
        require_splits(corpus, data)
        splits = {clip.video: clip.split for clip in corpus.clips if clip.start is None}
        pairs = {(row["source_video"], splits[row["file_name"]]) for row in rows()}
        assert len(pairs) == len(NAMES)


def test_the_datasets_library_loads_it_whole(request):
    datasets = pytest.importorskip("datasets", reason="`pip install datasets` to run it")
    request.getfixturevalue("oddly_named")
    for arguments in ({"path": "videofolder", "data_dir": "set"}, {"path": "./set"}):
        [loaded] = datasets.load_dataset(**arguments, cache_dir="cache").values()
        assert list(loaded["caption"]) == captions()


@pytest.mark.workflow
@pytest.mark.usefixtures("three_shots")
def test_the_finetune_preset_plans_on_the_clips_of_one_film():
    export()
    Path("config.yaml").write_text("preset: finetune\ndata: {captions: set, videos: set}\n")
    planned = vidgraph(Path.cwd(), "run", "-n")
    assert "too few source videos" in planned.stderr


@pytest.mark.usefixtures("three_shots")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nowhere --to set", "nowhere is not a caption folder"),
        ("captions --to captions", "a folder of its own"),
        ("captions --to .", "holds the video"),
        ("captions --to in/a.mp4/x", "can't be written to"),
        ("captions --to set --fps 1/0", '--fps is "1/0"'),
        ("captions --to set --size 33x32", "even numbers"),
        ("captions --to set --keep duplicates", "closest: duplicate"),
        ("captions --to set --max-seconds nan", "above 0"),
        ("captions --to set --min-seconds 3 --max-seconds 2", "from 0 to --max-seconds"),
    ],
)
def test_bad_input_is_refused_with_its_cure_before_anything_is_written(capsys, words, message):
    assert main(["export", *words.split()]) == 1
    assert message in capsys.readouterr().err and not Path("set").exists()


@pytest.mark.usefixtures("three_shots")
def test_a_second_export_into_one_folder_is_refused():
    with hold(Path("set/.vidgraph/export.lock"), False), pytest.raises(VidgraphError, match="Wait"):
        export()
