"""Caption folders that 0.2 filled go on with no captioning. make_captions.sh made them."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.captioning import test_folder_jobs
from tests.captioning.mock_server import MockServer, completion
from tests.captioning.scripted import film
from tests.video.test_picture_formats import tiled_heic
from vidgraph.captioning import boxes
from vidgraph.captioning.api import CaptionFolder
from vidgraph.captioning.backends import local, pretrained, smolvlm, tokens
from vidgraph.captioning.writers.formats import as_json
from vidgraph.cli.main import main
from vidgraph.io.files import digest
from vidgraph.migrate import captions
from vidgraph.migrate.fingerprint import fingerprint
from vidgraph.predictions import Prediction

PRETRAINED = "--out pretrained --boxes --box-frames 3 --min-score 0.001"
TINY = "--out tiny --model model --window 1 --format csv --draw drawn"
DETECTOR_REVISION = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"


class Computed(Exception):
    pass


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """Any use of a network raises `Computed`."""

    def compute(*_):
        raise Computed

    with tarfile.open(Path(__file__).with_name("captions-0.2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pretrained, "model_config", lambda *_: {"model_type": "smolvlm"})
    monkeypatch.setattr(tokens, "resolve_revision", lambda *_: "a revision")
    monkeypatch.setattr(boxes, "resolve_revision", lambda *_: DETECTOR_REVISION)
    monkeypatch.setattr(smolvlm.SmolVLMBackend, "native", None)
    monkeypatch.setattr(local.LocalBackend, "load", compute)
    monkeypatch.setattr(boxes.BoxFinder, "load", compute)


def files(folder):
    """Of the page only the data that 0.2 had counts, since the rest is today's."""
    found = test_folder_jobs.files(folder)
    pages = (name for name in found if name.endswith(".html"))
    return found | {name: old_data(found[name]) for name in pages}


def old_data(page):
    clips = json.loads(re.search(rb'json">(.+?)</script>', page)[1])
    names = ("name", "address", "size", "start", "end", "whole", "caption", "stills", "objects")
    return [[clip[name] for name in (*names, "unsupported")] for clip in clips]


def caption(words):
    return main(["caption", *words.split()])


def test_a_folder_opens_whole_even_without_its_videos():
    shutil.rmtree("in")
    read = {video.path.name: as_json(video.segments) for video in CaptionFolder("pretrained")}
    names = {"a.avi": "a.json", "a.mp4": "a-2.json", "b.mp4": "sub/b.json"}
    assert read == {video: Path("pretrained", name).read_text() for video, name in names.items()}
    assert json.loads(read["b.mp4"])[0]["objects"]


@pytest.mark.parametrize("options", [f"{PRETRAINED} --format json", TINY])
def test_the_same_command_skips_all_and_changes_no_file(options, capfd):
    Path("tiny/a.csv").write_text("corrected"), Path("drawn/a.000.png").write_text("mine")
    before = files(".")
    for _ in range(2):
        assert caption(f"in {options}") == 0 and "Skipped 3 of 3" in capfd.readouterr().err
        assert files(".") == before


def test_redo_renews_old_entries_once_and_keeps_every_correction(monkeypatch, capfd):
    Path("tiny/a.csv").write_text("corrected")
    Path("tiny/captions.csv").write_text(table := "video,start,end,caption\nb.mp4,0,1,Mine.\n")
    assert caption(f"in {TINY}") == 0
    said = []

    def describe(_, clips, *__):
        said.extend(clips)
        return [Prediction("New.")] * len(clips)

    monkeypatch.setattr(local.LocalBackend, "load", lambda *_: None)
    monkeypatch.setattr(local.LocalBackend, "extract", lambda *_: {})
    monkeypatch.setattr(local.LocalBackend, "describe", describe)
    monkeypatch.setattr(pretrained.PretrainedBackend, "reads_hints", lambda _: False)
    plain = TINY.removesuffix(" --draw drawn")
    for again in ("--redo", "--redo", ""):
        assert caption(f"in {plain} {again}") == 0
        entries = [one for video in CaptionFolder("tiny") for one in video.segments]
        assert len(said) == len(entries) == 5
        assert all(one.draft.endswith("New.") and one.camera for one in entries)
        assert [one.caption for one in entries if one.corrected] == ["Mine."]
    assert Path("tiny/a.kept-1.csv").read_text() == "corrected"
    assert Path("tiny/captions.csv").read_text() == table


def test_review_gives_an_old_folder_corrected_files_under_the_names_that_it_has():
    Path("pretrained/captions.csv").write_text("video,caption\na.mp4,Mine.\nb.mp4,")
    assert main(["review", "pretrained", "--format", "txt"]) == 0
    written = files("pretrained")
    corrected = [name for name, text in written.items() if b"Mine." in text]
    assert sorted(corrected) == ["a-2.json", "a-2.txt", "captions.csv"]
    assert "a.txt" in written and not [name for name in written if name.startswith("sub/")]


def test_old_shots_keep_their_times_when_boxes_are_dropped():
    def as_shots(own):
        options = vars(boxes.BoxOptions())
        cut = [one | {"end": 0.7} for one in own["segments"]]
        return {"segments": cut, "finished_with": digest([None, digest([[None, True], options])])}

    edit_ledgers("pretrained", as_shots)
    assert caption("in --out pretrained --scenes --format csv") == 0
    assert ",0.0,0.7," in Path("pretrained/a.csv").read_text()


def test_videos_that_return_after_the_migration_have_their_captions():
    Path("in").rename("away")
    before = [video.segments for video in CaptionFolder("pretrained")]
    Path("away").rename("in")
    assert [video.segments for video in CaptionFolder("pretrained")] == before and len(before) == 3


def edit_ledgers(folder, change):
    for file in Path(folder, ".vidgraph").iterdir():
        ledger = json.loads(file.read_text())
        file.write_text(json.dumps(ledger | change(ledger)))


@pytest.mark.parametrize("away", [False, True])
def test_the_caption_of_one_tile_is_not_the_photos(away, monkeypatch, capfd):
    def as_photo(own):
        if not own["video"].endswith("a.avi"):
            return {}
        mark = fingerprint("in/a.heic")
        made_from = digest([mark, "options"])
        return {"video": "../in/a.heic", "content": mark, "made_from": made_from}

    Path("in/a.avi").unlink(), tiled_heic("in/a.heic"), edit_ledgers("tiny", as_photo)
    monkeypatch.setattr(captions, "_captions_key", lambda _: "options")
    if away:
        Path("in").rename("away"), CaptionFolder("tiny"), Path("away").rename("in")
    for _ in range(2):
        assert [video.path.name for video in CaptionFolder("tiny")] == ["a.mp4", "b.mp4"]
    assert capfd.readouterr().err.count("a.heic was misread") == 1
    with pytest.raises(Computed):
        caption("in/a.heic --out tiny --window 1")


def test_an_edit_of_a_file_that_was_written_twice_stays_even_if_the_video_moved():
    edit_ledgers("tiny", lambda own: {"written": {k: ["0", *v] for k, v in own["written"].items()}})
    Path("tiny/a.csv").write_text("corrected"), Path("in").rename("videos")
    assert caption(f"videos {TINY}") == 0 and Path("tiny/a.csv").read_text() == "corrected"


def test_an_unfinished_job_goes_on_from_its_captions_and_boxes():
    before = files("pretrained")
    edit_ledgers("pretrained", lambda _: {"segments": [], "stills": None})
    assert caption(f"in {PRETRAINED} --format json") == 0 and files("pretrained") == before


def test_fewer_options_reuse_the_captions_and_the_boxes():
    assert caption("in --out pretrained --format srt") == 0
    assert "vertical bars" in Path("pretrained/a.srt").read_text()
    before = files("pretrained")
    assert caption(f"in {PRETRAINED} --format json --window 5") == 0
    assert files("pretrained") == before


def test_videos_that_moved_before_the_upgrade_keep_their_names_and_captions():
    before = files("tiny")
    Path("in").rename("videos")
    assert caption(f"videos {TINY}") == 0
    assert files("tiny") == {name: t.replace(b"in/", b"videos/") for name, t in before.items()}


@pytest.mark.parametrize("change", ["--prompt Why?", "--frames 3", "--float32", ""])
def test_other_options_or_a_replaced_video_take_no_old_caption(change):
    if not change:
        film("in/a.mp4", ("red", 1))
    with pytest.raises(Computed):
        caption(f"in --out pretrained {change}")


def test_a_served_model_takes_no_old_caption_and_leaves_them_to_their_own_model(capfd):
    with MockServer(lambda request: completion(request, "Served.")) as server:
        assert caption(f"in --out pretrained --format txt --server {server.url}") == 0
    assert "Served." in Path("pretrained/a.txt").read_text()
    assert caption(f"in {PRETRAINED} --format json") == 0
    assert "Skipped 3 of 3" in capfd.readouterr().err
