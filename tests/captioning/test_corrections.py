"""A caption folder's `captions.csv` belongs to the user, and every output follows it."""

import codecs
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.captioning.scripted import film, say_colours, segment, tracked
from tests.captioning.test_folder_jobs import files
from vidgraph.cache.fingerprint import content_hash
from vidgraph.captioning import backends
from vidgraph.captioning.api import CaptionFolder
from vidgraph.captioning.folder.table import read_corrections
from vidgraph.captioning.writers.formats import FORMATS
from vidgraph.captioning.writers.reviewed import reviewed
from vidgraph.cli.main import main
from vidgraph.errors import VidgraphError

HEADER = "video,start,end,caption"
RED, BLUE, GREEN = (f"A {colour} ball lies on a table." for colour in ("red", "blue", "green"))


@pytest.fixture(scope="module")
def captioned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captioned")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder), say_colours(patch), Path("in").mkdir()
        film("in/a.mp4", ("red", 1)), film("in/b.mp4", ("blue", 1), ("lime", 1))
        assert run("caption in --out out --window 1 --format srt") == run("review out") == 0
    return folder


@pytest.fixture
def project(captioned, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(captioned, tmp_path / "project"))
    say_colours(monkeypatch)
    CaptionFolder("out")


def run(words):
    return main(words.split())


def table(*rows, header=HEADER):
    Path("out/captions.csv").write_text("\n".join([header, *rows]), encoding="utf-8")


def captions(folder="out"):
    return {v.name: [one.caption for one in v.all_segments] for v in CaptionFolder(folder).videos()}


def test_every_format_follows_the_table_without_a_model_and_returns_without_it(
    project, monkeypatch
):
    monkeypatch.setattr(backends, "BACKENDS", [])
    for form in FORMATS:
        assert run(f"review out --format {form}") == 0
    before = files("out")
    table("a.mp4,0,1,", "b,0:01,0:02,Mine.")
    assert run("review out") == 0
    after = {name: text.decode() for name, text in files("out").items() if name[:2] in "a. b."}
    assert after.keys() == {f"b.{end}" for end in ("txt", "json", "jsonl", "csv", "srt", "vtt")}
    assert all(BLUE in text and "Mine." in text and GREEN not in text for text in after.values())
    Path("out/captions.csv").unlink()
    assert run("review out") == 0 and files("out") == before


def test_a_job_follows_the_table_also_for_videos_that_it_was_not_given(project):
    table("in/a.mp4,,,Mine.", "b.mp4,0,1,")
    assert run("caption in/b.mp4 --out out --window 1 --prompt grass --format json") == 0
    assert "Mine." in Path("out/a.srt").read_text()
    assert [entry["start"] for entry in json.loads(Path("out/b.json").read_text())] == [1]


def test_a_table_that_is_saved_while_a_job_runs_reaches_its_files_and_page(project, monkeypatch):
    say_colours(monkeypatch, before=lambda _: table("a.mp4,,,Mine."))
    assert run("caption in --out out --window 1 --prompt grass --format txt") == 0
    assert all("Mine." in Path("out", f).read_text() for f in ("a.txt", "a.srt", "review.html"))


def test_a_new_draft_replaces_an_untouched_row_but_not_a_checked_or_edited_one(project):
    rows = f"a.mp4,,,{RED},no,{RED}", f"b.mp4,0,1,{BLUE},yes,{BLUE}", f"b.mp4,1,2,Mine.,no,{GREEN}"
    table(*rows, header=f"{HEADER},checked,draft")
    run("caption in --out out --window 1 --prompt grass")
    assert captions() == {"a.mp4": ["A red ball lies on grass."], "b.mp4": [BLUE, "Mine."]}
    checked = [one.checked for video in CaptionFolder("out") for one in video.segments]
    assert checked == [False, True, True]


@pytest.mark.parametrize("moved", ["folder", "both", "videos", "one video"])
def test_a_correction_survives_a_move(project, moved):
    table("b.mp4,1,2,Mine.")
    run("review out")
    out, video = Path("out"), Path("in/b.mp4")
    Path("new").mkdir()
    if moved in ("folder", "both"):
        out = out.rename("new/out")
    if moved in ("videos", "both"):
        video = Path("in").rename("new/in") / "b.mp4"
    if moved == "one video":
        video = video.rename("in/c.mp4")
    if "video" in moved:
        away = CaptionFolder(out).videos()[1]
        assert away.status == "missing" and "vidgraph review out --videos" in away.problem
        assert run(f"review out --videos {video.parent}") == 0
    found = CaptionFolder(out).videos()[1]
    assert (found.path, found.name, found.status) == (video.absolute(), video.name, "present")
    assert found.content == content_hash(video) and found.scan().cuts.tolist() == [1]
    assert run(f"review {out} --format txt") == 0
    assert (out / "b.txt").read_text() == f"{BLUE}\nMine.\n"


@pytest.mark.parametrize("read_first", [False, True])
def test_a_replaced_video_gets_no_correction_and_the_row_is_named(project, capfd, read_first):
    table("a.mp4,0,1,Mine.")
    original = Path("in/a.mp4").read_bytes()
    film("in/a.mp4", ("blue", 1))
    if read_first:
        assert "has changed since" in CaptionFolder("out").videos()[0].problem
    run("caption in --out out --window 1 --format srt")
    told = capfd.readouterr().err
    assert BLUE in Path("out/a.srt").read_text() and "captions.csv, row 2 is not applied" in told
    assert f"sha256:{content_hash(Path('in/a.mp4'))}" in told
    Path("in/back.mp4").write_bytes(original)
    run("caption in --out out --window 1 --format srt")
    assert "Mine." in Path("out/back.srt").read_text()


def test_leaving_out_a_copy_and_deleting_it_spares_the_original(project):
    shutil.copy("in/a.mp4", "in/copy.mp4")
    run("caption in --out out --window 1")
    table("copy.mp4,,,")
    assert captions()["a.mp4"] == [RED] and captions()["copy.mp4"] == [""]
    Path("in/copy.mp4").unlink()
    assert captions()["a.mp4"] == [RED]


@pytest.mark.parametrize("name", ["deleted copy.mp4", "b.mp4"])
def test_a_row_passes_to_no_video_that_the_table_has_under_its_own_name(project, caplog, name):
    content = content_hash(Path("in/a.mp4"))
    rows = f"a.mp4,,,{RED},{RED},{content}", f"{name},,,,{RED},{content}"
    table(*rows, header=f"{HEADER},draft,hash")
    assert captions()["a.mp4"] == [RED] and "row 3 is not applied" in caplog.text


@pytest.mark.parametrize(
    ("rows", "expected", "told"),
    [
        (["b.mp4,1.1,2,Mine."], [BLUE, "Mine."], ""),
        (["b.mp4,0,2,"], ["", ""], ""),
        (["b.mp4,,,Mine."], [BLUE, GREEN], "no segment from 0 to 2 s (closest: 0 to 1 s)"),
        (["bb.mp4,0,1,Mine."], [BLUE, GREEN], 'no video "bb.mp4" in this folder (closest: b.mp4)'),
        (["b.mp4,0,1,One.", "b.mp4,0,1,Two."], ["Two.", GREEN], "row 3 is for the same segment"),
    ],
)
def test_a_row_fits_by_its_times_or_is_reported(project, caplog, rows, expected, told):
    table(*rows)
    assert captions()["b.mp4"] == expected
    assert told in caplog.text and ("row 2 is not applied" in caplog.text) == bool(told)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (f"{HEADER}\na.mp4,soon,1,Mine.", 'row 2, `start`: "soon" is not a time'),
        (f"{HEADER}\na.mp4,0,1,Mine, with a comma.", "row 2 has more cells"),
        (f"{HEADER}\na.mp4,0,1,#NAME?", "row 2 holds the spreadsheet error"),
        (f"{HEADER},checked\na.mp4,0,1,Mine.,later", 'row 2: `checked` is "later"'),
        ("my notes", "no header names the columns"),
    ],
)
def test_a_faulty_table_is_named_and_changes_no_file(project, capfd, text, place):
    Path("out/captions.csv").write_text(text)
    before = files("out")
    assert run("review out") == run("caption in --out out --format txt") == 1
    assert capfd.readouterr().err.count(place) == 2 and files("out") == before


def test_a_folder_without_captions_is_refused(project):
    with pytest.raises(VidgraphError, match="in is not a caption folder"):
        CaptionFolder("in")


@pytest.mark.parametrize(
    "data",
    [
        "video,start,end,caption,Note\né.mp4,1.125,2.25,'=1+1 é,keep".encode(),
        "Video;Start;End;Caption;Note\r\né.mp4;1,125;2,250;=1+1 é;keep\r\n;;;;\r\n".encode(
            "cp1252"
        ),
        codecs.BOM_UTF16_LE
        + "Note\tcaption\tfile\tstart\tend\nkeep\t=1+1 é\té.mp4\t0:01.125\t2.25".encode(
            "utf-16-le"
        ),
    ],
)
def test_the_table_is_read_as_spreadsheets_save_it(tmp_path, data):
    (tmp_path / "captions.csv").write_bytes(data)
    [row] = read_corrections(tmp_path / "captions.csv")
    assert (row.video, row.start, row.end, row.caption) == ("é.mp4", 1.125, 2.25, "=1+1 é")
    assert row.others == (("Note", "keep"),)


def test_a_caption_that_looks_like_a_list_stays_one_text(tmp_path):
    (tmp_path / "captions.csv").write_text("video,caption\na.mp4,\"['Stop', 'Go']\"")
    assert [r.caption for r in read_corrections(tmp_path / "captions.csv")] == ["['Stop', 'Go']"]


def test_a_correction_keeps_the_boxes_of_its_words_and_drops_the_doubts_of_others():
    dog, cat = (tracked(word, at, [(0, (1, 2, 3, 4))]) for word, at in (("dog", 1), ("cat", 4)))
    draft = segment("", 0, 1, "A dog and a cat in a hat", (dog, cat), ("a hat",))
    fixed = reviewed(replace(draft, flags=("frozen", "doubtful"), match=0.01), "a.mp4", "One cat")
    assert [(named.word, named.index) for named in fixed.objects] == [("cat", 1)]
    assert (fixed.unsupported, fixed.flags, fixed.match) == ((), ("frozen",), None)
