"""The caption folder is the truth, and every file is a view of it."""

import errno
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import psutil
import pytest

from tests.captioning.scripted import film, picture, say_colours, tracked
from tests.captioning.test_folder_jobs import ENVIRONMENT, files
from vidgraph.captioning.api import CaptionFolder, CaptionJob, VideoCaptioner
from vidgraph.captioning.boxes import BoxFinder
from vidgraph.captioning.folder import store
from vidgraph.cli.main import main
from vidgraph.errors import VidgraphError
from vidgraph.video.worker import DecoderProcess

pytestmark = pytest.mark.usefixtures("workplace")


@pytest.fixture(autouse=True)
def said(workplace, monkeypatch):
    film("in/a.mp4", ("red", 2)), film("in/b.mp4", ("blue", 1), ("lime", 1))
    return say_colours(monkeypatch)


def caption(words):
    return main(["caption", *words.split()])


def page(folder="out"):
    text = Path(folder, "review.html").read_text(encoding="utf-8")
    shown = json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])
    return [(clip["name"], clip["caption"].split()[1]) for clip in shown]


def test_the_api_fills_a_folder_and_reads_it(said):
    Path("in/c.mp4").write_text("<html>")
    problems = CaptionJob(VideoCaptioner(window=1), ["in"], "out", format="srt").run()
    assert [*problems] == [Path("in/c.mp4")] and files("out").keys() == {"a.srt", "b.srt"}

    folder = CaptionFolder("out")
    assert [video.path for video in folder] == [Path.cwd() / "in/a.mp4", Path.cwd() / "in/b.mp4"]
    found = [(s.video, s.start, s.end, s.caption[2:6]) for s in folder["in/b.mp4"].segments]
    assert found == [("in/b.mp4", 0, 1, "blue"), ("in/b.mp4", 1, 2, "gree")]
    film("in/b.mp4", ("red", 1))
    with pytest.raises(KeyError):
        folder["in/b.mp4"]
    shutil.rmtree("in")
    assert [len(video.segments) for video in folder] == [2]
    with pytest.raises(VidgraphError, match="not a caption folder"):
        CaptionFolder("absent")


def test_any_changed_byte_is_seen_and_an_untouched_file_is_not_read(said, monkeypatch):
    picture("p.bmp", "red", (400, 400))
    caption("p.bmp --out out --format txt")
    with Path("p.bmp").open("r+b") as stream:  # Blue, but for the first, middle and last 30 KB.
        for row in (*range(25, 175), *range(225, 375)):
            stream.seek(54 + row * 1200)
            stream.write(b"\xff\0\0" * 400)
    caption("p.bmp --out out --format txt")
    assert "blue" in Path("out/p.txt").read_text()
    monkeypatch.setattr(store, "content_hash", None)
    assert caption("p.bmp --out out --format txt") == 0 and len(said) == 2


def test_a_copy_and_a_moved_video_are_not_captioned_again(said):
    shutil.copy("in/a.mp4", "in/copy.mp4")
    caption("in --out out --format html")
    Path("in/sub").mkdir(), Path("in/b.mp4").rename("in/sub/c.mp4")
    caption("in --out out --format html")
    assert len(said) == 2 and [name for name, _ in page()] == ["a.mp4", "copy.mp4", "sub/c.mp4"]
    assert len(list(CaptionFolder("out"))) == 3


def test_a_video_that_changes_while_it_is_read_keeps_no_caption(monkeypatch, capfd):
    original = Path("in/a.mp4").read_bytes()
    say_colours(monkeypatch, lambda _: film("in/a.mp4", ("lime", 2)))
    assert caption("in/a.mp4 --out out") == 1 and "changed while" in capfd.readouterr().err
    Path("in/a.mp4").write_bytes(original)
    again = say_colours(monkeypatch)
    assert caption("in/a.mp4 --out out") == 0 and len(again) == 1


@pytest.mark.parametrize("out", ["", "--out out", "--out in"])
def test_drawing_beside_the_videos_leaves_ones_own_captioned_video(out, capfd):
    own = film(Path("in/a.captioned.mp4"), ("lime", 1)).read_bytes()
    for _ in range(2):
        assert caption(f"in --draw in {out}") == 0
        assert Path("in/a.captioned.mp4").read_bytes() == own
    films = sorted(path.name.removesuffix(".captioned.mp4") for path in Path("in").glob("*ed.mp4"))
    assert films == ["a", "a.captioned", "a.drawn", "b"]
    assert "as drawings of --draw: a.captioned.captioned.mp4, a.drawn" in capfd.readouterr().err


def test_an_edited_drawing_is_kept_without_a_caption_folder_too():
    caption("in/b.mp4 --window 1 --draw drawn")
    Path("drawn/b.000.png").write_text("mine")
    caption("in/b.mp4 --draw drawn")
    assert files("drawn").keys() == {"b.000.png", "b.000.kept-1.png", "b.captioned.mp4"}
    assert files("drawn")["b.000.kept-1.png"] == b"mine"


@pytest.mark.parametrize("form", ["json", "html"])
def test_after_the_decoder_died_once_a_rerun_ends_as_an_unbroken_job(monkeypatch, form):
    stream, options = DecoderProcess.stream, f"in/b.mp4 --window 0.5 --format {form}"

    def dying(self, job, *arguments):
        yield next(stream(self, job, *arguments))
        raise VidgraphError("the decoder crashed on it")

    with monkeypatch.context() as patch:
        patch.setattr(DecoderProcess, "stream", dying)
        assert caption(f"{options} --out out --draw out") == 1
    assert "b.000.png" in files("out") and "b.001.png" not in files("out")
    assert caption(f"{options} --out out --draw out") == 0
    caption(f"{options} --out whole --draw whole")
    assert files("out") == files("whole") and "b.003.png" in files("out")


def test_the_page_shows_the_whole_folder_as_it_is():
    Path("more").mkdir(), film("more/c.mp4", ("lime", 1))
    caption("in --out out --format html")
    caption("in/b.mp4 --out out --format srt --scenes")
    film("in/a.mp4", ("blue", 2))
    caption("in/a.mp4 --out out --format txt")
    expected = [("a.mp4", "blue"), ("b.mp4", "blue"), ("b.mp4", "green")]
    assert page() == expected
    caption("more --out out --format html")
    assert page() == [*((f"in/{name}", c) for name, c in expected), ("more/c.mp4", "green")]
    film("in/a.mp4", ("red", 1))  # And not captioned again.
    caption("more --out out --format html")
    assert [name for name, _ in page()] == ["in/b.mp4", "in/b.mp4", "more/c.mp4"]


def test_a_file_shows_its_own_jobs_result_until_the_video_changes():
    caption("in/b.mp4 --out out --format json --window 1")
    caption("in/b.mp4 --out out --format txt")
    assert len(json.loads(files("out")["b.json"])) == 2
    film("in/b.mp4", ("red", 1))
    caption("in/b.mp4 --out out --format txt")
    assert [entry["caption"][2:5] for entry in json.loads(files("out")["b.json"])] == ["red"]
    Path("in/b.mp4").write_text("<html>")
    assert caption("in/b.mp4 --out out --format txt") == 1 and files("out") == {}


@pytest.mark.parametrize("spelling", ["{here}/in", "./in/", "{here}-link/in", "in/../in", "alias"])
def test_another_spelling_of_the_path_changes_nothing(spelling):
    Path(f"{Path.cwd()}-link").symlink_to(Path.cwd())
    Path("alias").symlink_to("in")
    caption("in --out out --format csv"), caption("in --out out --format html")
    Path("out/a.csv").write_text("corrected")
    before = files("out")
    for form in ("csv", "html"):
        assert caption(f"{spelling.format(here=Path.cwd())} --out out --format {form}") == 0
    assert files("out") == before | ({"review.html": ANY} if spelling == "alias" else {})


def test_names_follow_copies_and_a_video_with_two_names_to_another_place():
    shutil.copy("in/a.mp4", "in/a.mov")
    Path("in/sub").mkdir(), Path("in/b.mp4").rename("in/sub/b.mp4")
    for folder in ("in", "moved", "copied"):
        caption(f"{folder} --out out --format txt"), caption(f"{folder}/sub --out out --format txt")
        assert files("out").keys() == {"a.txt", "a-2.txt", "sub/b.txt", "b.txt"}
        shutil.move("in", "moved") if folder == "in" else shutil.copytree(folder, f"{folder}-2")
        if folder == "moved":
            Path("moved-2").rename("copied")


def test_a_change_of_permissions_during_a_job_costs_nothing(monkeypatch):
    said = say_colours(monkeypatch, lambda _: Path("in/a.mp4").chmod(0o600))
    assert caption("in/a.mp4 --out out") == caption("in/a.mp4 --out out") == 0 and len(said) == 1


def test_drawings_are_kept_out_of_a_folder_of_frames(capfd):
    Path("frames").mkdir()
    for number in range(3):
        picture(f"frames/{number}.png", "red", (64, 48))
    assert (
        caption("frames --out out --draw frames") == 1
        and "Draw elsewhere" in capfd.readouterr().err
    )
    assert len(files("frames")) == 3 and files("out").keys() == {"frames.txt"}


def test_the_api_takes_an_array_of_segments_and_prints_in_a_notebook():
    assert len(VideoCaptioner().caption("in/b.mp4", np.array([[0, 1], [1, 2]]))) == 2
    with redirect_stdout(io.StringIO()) as printed:
        CaptionJob(VideoCaptioner(), "in/a.mp4", format="txt").run()
    assert printed.getvalue() == "A red ball lies on a table.\n"


def test_an_edit_stays_when_its_video_moves():
    caption("in --out out --format csv")
    Path("out/a.csv").write_text("corrected"), Path("in").rename("videos")
    caption("videos --out out --format csv")
    assert files("out")["a.csv"] == b"corrected" and b"videos/b.mp4" in files("out")["b.csv"]
    assert len(files("out")) == 2


def test_ten_times_the_shots_write_ten_times_the_bytes(monkeypatch):
    def with_boxes(finder, decoder, video, index, segments):
        ball = tracked("ball", 2, [(n / 8, (1, 2, 3, 4)) for n in range(8)])
        return enumerate(replace(one, objects=[ball], unsupported=()) for one in segments)

    for name, value in {"key": "a key", "load": lambda _: None, "with_boxes": with_boxes}.items():
        monkeypatch.setattr(BoxFinder, name, value)

    def written(shots):
        before = psutil.Process().io_counters().write_chars
        assert caption(f"{shots}.mp4 --window 0.5 --out out{shots} --boxes") == 0
        return psutil.Process().io_counters().write_chars - before

    film("20.mp4", ("red", 10)), film("200.mp4", ("red", 100))
    assert 5 < written(200) / written(20) < 11


@pytest.mark.parametrize("failing", ["write_bytes", "open"])
def test_a_full_disk_gets_a_cure_that_works_and_leaves_no_draft(monkeypatch, capfd, failing):
    original = getattr(Path, failing)

    def full(path, *arguments, **options):
        result = original(path, *arguments, **options)
        if path.suffix == ".srt" and failing == "write_bytes" or arguments == ("a",):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return result

    with monkeypatch.context() as patch:
        patch.setattr(Path, failing, full)
        assert caption("in --out out --format srt") == 1
    told = capfd.readouterr().err
    assert "disk or your quota is full" in told and "clean" not in told and "Traceback" not in told
    assert not [*Path("out").rglob("*.srt"), *Path("out").rglob("*unfinished*")]
    assert caption("in --out out --format srt") == 0 and len(files("out")) == 2


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
def test_a_signal_to_the_command_stops_its_worker_in_the_environment(number):
    worker = 'import time; print("started", flush=True); time.sleep(20); print("went on")'
    environment = Path("environment/bin").absolute()
    environment.mkdir(parents=True)
    (environment / "python").write_text(f"#!/bin/sh\nexec {sys.executable} -c '{worker}'\n")
    (environment / "python").chmod(0o755)
    script = "import sys; sys.modules['torch'] = None; from vidgraph.cli.main import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, "caption", "in"],
        env=os.environ | ENVIRONMENT | {"VIDGRAPH_ENVIRONMENT": str(environment.parent)},
        stdout=subprocess.PIPE,
    ) as command:
        assert command.stdout.readline() == b"started\n"
        command.send_signal(number)
        assert command.stdout.read() == b""
