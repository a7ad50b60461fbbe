"""`--out` repeats nothing and loses nothing."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.captioning.scripted import film, say_colours
from vidgraph.bundle import PACKAGE
from vidgraph.cli.main import main

ENVIRONMENT = {"PYTHONPATH": os.pathsep.join(map(str, PACKAGE.parents[:2]))}
KILLED = """
import os, sys, pytest
from tests.captioning.scripted import Colours, say_colours
from vidgraph.cli.main import main
Colours.batch_size = 1
say_colours(pytest.MonkeyPatch(), lambda said: len(said) == 3 and os.kill(os.getpid(), 9))
main(sys.argv[1:])
"""


@pytest.fixture
def caption(workplace, tiny_models):
    film("in/a.mp4", ("red", 2)), film("in/b.mp4", ("blue", 1), ("lime", 1))
    return lambda options: main(
        ["caption", "in", "--model", tiny_models.captioner, *options.split()]
    )


@pytest.fixture
def said(monkeypatch):
    return say_colours(monkeypatch)


def files(folder):
    found = (file for file in Path(folder).rglob("*") if ".vidgraph" not in file.parts)
    return {str(file.relative_to(folder)): file.read_bytes() for file in found if file.is_file()}


def test_only_a_changed_video_or_option_is_done_again(caption, said, capfd):
    def work(options=""):
        said.clear()
        assert caption(f"--out out {options}") == 0
        return len(said)

    assert [work(), work()] == [2, 0] and "Skipped 2 of 2" in capfd.readouterr().err
    Path("out/a.txt").unlink()
    assert work("--format txt") == work("--format srt") == 0
    assert Path("out/a.txt").read_text() == "A red ball lies on a table.\n"
    film("in/a.mp4", ("lime", 2))
    assert work("--format srt") == 1 and "green" in Path("out/a.srt").read_text()
    assert work("--frames 2") == 0  # The default, spelled out.
    assert [work("--prompt What?"), work("--prompt What? --window 1")] == [2, 4]
    assert not list(Path("out").glob("*kept*"))


def test_boxes_are_added_without_captioning_again(caption, said, tiny_models):
    caption("--out out --format json")
    caption(f"--out out --format json --detector {tiny_models.detector} --min-score 0")
    [entry] = json.loads(Path("out/a.json").read_text())
    assert len(said) == 2 and [named["word"] for named in entry["objects"]] == ["ball", "table"]


def test_an_edited_file_stays_until_there_is_news_and_then_lies_beside_it(caption, said, capfd):
    caption("--out out --format srt")
    Path("out/a.srt").write_text("corrected")
    caption("--out out --format srt")
    assert Path("out/a.srt").read_text() == "corrected"
    film("in/a.mp4", ("blue", 2))
    caption("--out out --format srt")
    assert files("out")["a.kept-1.srt"] == b"corrected" and b"blue" in files("out")["a.srt"]
    assert "kept as out/a.kept-1.srt" in capfd.readouterr().err


def test_files_of_others_are_never_lost(caption, said):
    Path("out").mkdir()
    theirs = {"a.txt": b"1", "a.kept-1.txt": b"2", "a.000.png": b"3", "a.captioned.mp4": b"4"}
    for name, content in theirs.items():
        Path("out", name).write_bytes(content)
    assert caption("--out out --draw out") == 0
    assert set(theirs.values()) < set(files("out").values()) and files("out")["a.txt"] != b"1"


@pytest.mark.parametrize("kind", ["videos", "names", "results", "written"])
def test_a_damaged_record_costs_only_its_work(caption, said, kind):
    caption("--out out")
    before = files("out")
    min(Path("out/.vidgraph", kind).iterdir()).write_text("{")
    assert caption("--out out") == 0 and files("out") == before
    assert len(said) == (3 if kind == "results" else 2)


def test_colliding_and_long_names_are_announced_and_keep_their_videos(caption, said, capfd):
    film(f"in/{'é' * 125}.mp4", ("red", 1))
    assert caption("--out out --format txt --draw drawn") == 0
    film("in/a.avi", ("blue", 1))  # It sorts before a.mp4.
    caption("--out out --format txt")
    assert b"red" in files("out")["a.txt"] and b"blue" in files("out")["a-2.txt"]
    told = capfd.readouterr().err
    assert "too long" in told and "named a-2" in told and len(said) == len(files("out")) == 4


def test_a_name_stays_with_a_video_that_is_away_or_has_moved(caption, said, monkeypatch):
    caption("--out out")
    monkeypatch.chdir(shutil.copytree(".", f"{Path.cwd()}-copy"))
    Path("in/a.mp4").rename("in/a.mov")
    assert caption("--out out") == 0 and len(said) == len(files("out")) == 2
    Path("in/a.mov").unlink(), film("in/a.avi", ("lime", 1))
    caption("--out out")
    assert b"red" in files("out")["a.txt"] and b"green" in files("out")["a-2.txt"]


def test_drawings_in_another_folder_are_brought_up_to_date(caption, said):
    caption("--out out --draw one")
    film("in/a.mp4", ("lime", 2))
    caption("--out out --draw two"), caption("--out out --draw one")
    assert files("one")["a.000.png"] == files("two")["a.000.png"]


def test_a_bad_file_costs_only_itself_and_is_tried_again(caption, said, capfd):
    Path("in/0.mp4").write_text("<html>")
    assert caption("--out out") == 1 and files("out").keys() == {"a.txt", "b.txt"}
    assert "in/0.mp4: it is damaged" in capfd.readouterr().err
    film("in/0.mp4", ("red", 1))
    assert caption("--out out") == 0 and len(said) == 3


@pytest.mark.parametrize("form", ["csv", "json", "jsonl"])
def test_ctrl_c_keeps_what_is_done_in_a_whole_document(caption, monkeypatch, capfd, form):
    def interrupt(said):
        if len(said) == 3:
            raise KeyboardInterrupt

    say_colours(monkeypatch, interrupt)
    assert caption(f"--window 1 --format {form}") == 130
    printed = capfd.readouterr().out
    assert printed.count("ball") == 3 and (form != "json" or len(json.loads(printed)) == 3)


@pytest.mark.slow
def test_a_killed_job_ends_as_an_unbroken_one(caption, said, tiny_models):
    options = f"--window 1 --format json --detector {tiny_models.detector}"
    words = ["caption", "in", "--model", tiny_models.captioner, *options.split()]
    command = [sys.executable, "-c", KILLED, *words, "--out", "out", "--draw", "out"]
    assert subprocess.run(command, env=os.environ | ENVIRONMENT).returncode == -9
    assert "a.json" in files("out") and "b.json" not in files("out")

    assert caption(f"{options} --out out --draw out") == 0 and len(said) == 1
    caption(f"{options} --out whole --draw whole")
    assert files("out") == files("whole")


def test_a_wrong_model_is_refused_before_torch_is_loaded(caption):
    Path("other").mkdir()
    Path("other/config.json").write_text('{"model_type": "bert"}')
    script = (
        "import sys; from vidgraph.cli.main import main\n"
        "for option in '--model=absent', '--detector=other':\n"
        "    assert main(['caption', 'in', option, *sys.argv[1:] * ('det' in option)]) == 1\n"
        "assert 'torch' not in sys.modules\n"
        # Only transformers knows which other families it can run.
        "assert main(['caption', 'in', '--model=other']) == 1"
    )
    Path("smol").mkdir()
    Path("smol/config.json").write_text('{"model_type": "smolvlm"}')
    command = [sys.executable, "-c", script, "--model=smol"]
    done = subprocess.run(command, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("`bert` model") == 2, done.stderr
