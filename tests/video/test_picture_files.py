"""A picture, and a folder of numbered frames, are clips."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.video.numbered import HEIGHT, WIDTH, encode, ffmpeg, number_of, picture
from vidgraph.cache.fingerprint import content_hash
from vidgraph.captioning.inputs import find_videos
from vidgraph.cli.main import main
from vidgraph.corpus.locate import VideoFolder
from vidgraph.errors import VidgraphError
from vidgraph.io.picture_clips import numbered_frames
from vidgraph.video.pictures import read_pictures
from vidgraph.video.probe import index_video


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, number=0, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(number)).save(name, **options)
    return Path(name)


def frames_in(folder, count=12):
    for number in range(count):
        save(f"{folder}/frame{number + 1}.png", number)
    return Path(folder)


def shown(path):
    index = index_video(path)
    return list(read_pictures(path, index, range(len(index.times))))


@pytest.mark.parametrize(
    "name", ["a.jpg", "a.JPEG", "a.png", "a.webp", "a.bmp", "a.tif", "5%d.png"]
)
def test_a_picture_is_one_frame(name):
    assert list(map(number_of, shown(save(name, 37)))) == [37]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_its_camera_says(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    turns = Image.Transpose
    undone = [None, turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM, turns.TRANSPOSE]
    turn = [*undone, turns.ROTATE_90, turns.TRANSVERSE, turns.ROTATE_270][orientation - 1]
    upright = Image.fromarray(picture(37))
    (upright if turn is None else upright.transpose(turn)).save("a.jpg", exif=exif)
    [pixels] = shown(Path("a.jpg"))
    assert pixels.shape == (HEIGHT, WIDTH, 3) and number_of(pixels) == 37
    if orientation in (1, 3, 6, 8):  # A camera's Motion JPEG has Exif in its frames too.
        ffmpeg("-loop", 1, "-i", "a.jpg", "-frames:v", 2, "-c", "copy", "a.avi")
        assert number_of(shown(Path("a.avi"))[0]) == 37


def test_16_bits_are_scaled_and_what_is_transparent_is_white():
    Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)).save("deep.png")
    Image.new("RGBA", (8, 8)).save("clear.png")
    assert [shown(Path(name))[0].mean() for name in ("deep.png", "clear.png")] == [100, 255]


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK"])
def test_every_colour_mode_gives_rgb(mode):
    name = Path("a.jpg" if mode == "CMYK" else "a.png")
    Image.fromarray(picture(5)).convert(mode).save(name)
    expected = np.asarray(Image.open(name).convert("RGB"), int)
    assert np.abs(shown(name)[0] - expected).mean() < 4


def test_frames_come_in_the_order_of_their_numbers_at_25_a_second():
    assert list(map(number_of, shown(frames_in("walk")))) == list(range(12))
    assert index_video(Path("walk")).duration == 12 / 25


def test_a_frame_of_another_size_is_fitted_and_a_damaged_one_is_named():
    before = content_hash(Path(frames_in("walk")))
    Image.fromarray(picture(2)).resize((2 * WIDTH, 2 * HEIGHT)).save("walk/frame3.png")
    assert {pixels.shape for pixels in shown(Path("walk"))} == {(HEIGHT, WIDTH, 3)}
    assert content_hash(Path("walk")) != before
    Path("walk/frame4.png").write_text("<html>")
    with pytest.raises(VidgraphError, match="frame4.png: it is damaged"):
        shown(Path("walk"))


@pytest.mark.parametrize(
    ("names", "are_frames"),
    [
        ("00000.jpg 00001.jpg notes.txt ._00001.jpg", True),
        ("f5.png f10.png f15.png", True),
        ("cat.jpg dog.jpg", False),
        ("1.jpg", False),
        ("950411653.jpg 96420612.jpg 97162922.jpg", False),
        ("IMG_0041.JPG IMG_0042.JPG", False),
        ("cat1.jpg dog2.jpg", False),
        ("1.jpg 2.jpg 40.jpg", False),
    ],
)
def test_photos_are_told_from_frames(names, are_frames):
    assert bool(numbered_frames(names.split())) == are_frames


def test_a_folder_gives_its_pictures_and_frames_only_if_it_holds_no_video(caplog):
    caplog.set_level(logging.INFO, "vidgraph")
    save("in/cat.jpg"), frames_in("in/walk", 3)
    assert find_videos([Path("in")])[0] == {Path("in/cat.jpg"): "cat", Path("in/walk"): "walk"}
    assert find_videos([Path("in/walk")])[0] == {Path("in/walk"): "walk"}
    assert "in/walk holds numbered frames" in caplog.text
    Path("in/cat.mp4").touch()
    assert find_videos([Path("in")])[0] == {Path("in/cat.mp4"): "cat"}


def test_numbered_pictures_hide_no_subfolder_and_numbered_folders_are_no_frames():
    save("q/1.jpg"), save("q/2.jpg"), frames_in("q/walk", 2)
    save("p/item1/photo.jpg"), save("p/item2/photo.jpg")
    stems = find_videos([Path("q"), Path("p")])[0].values()
    assert list(stems) == ["1", "2", "walk", "item1/photo", "item2/photo"]


@pytest.mark.parametrize(
    "pattern",
    ["DSC0011#.JPG", "dsc0011#.jpg", "P101000#.JPG", "100_004#.JPG", "IMG_20240101_12000#.jpg"],
)
def test_a_cameras_photos_are_clips_of_their_own_but_a_table_may_name_their_folder(pattern):
    photos = [save("in/trip/" + pattern.replace("#", digit)) for digit in "123"]
    assert list(find_videos([Path("in")])[0]) == list(find_videos([Path("in/trip")])[0]) == photos
    assert VideoFolder(Path("in")).matches("trip") == ["trip"]


def test_renumbered_photos_are_known_by_their_exif_or_their_sizes():
    exif = Image.Exif()
    exif[0x0110] = "A camera"
    photos = [save(f"exif/{number}.jpg", exif=exif) for number in range(3)]
    for number in range(3):
        photos.append(save(f"sizes/{number}.jpg"))
        Image.new("RGB", (8, 8 + number)).save(photos[-1])
    Image.new("RGB", (8, 8)).save(frames_in("walk", 5) / "frame3.png")
    Path("walk/depth1.pgm").touch()
    assert list(find_videos(map(Path, ["exif", "sizes", "walk"]))[0]) == [*photos, Path("walk")]


@pytest.mark.parametrize("folder", ["@eaDir/cat.jpg", "#recycle", "$RECYCLE.BIN", "M4ROOT/THMBNL"])
def test_a_devices_own_folders_are_passed_over_unless_they_are_named(folder):
    own, photo = save(f"in/{folder}/thumb.jpg"), save("in/@home/cat.jpg")
    own.with_name("film.mp4").touch()
    assert list(find_videos([Path("in")])[0]) == [photo]
    assert list(find_videos([own.parent])[0]) == [own.with_name("film.mp4")]


def test_an_animated_png_is_a_video():
    save("a.png", save_all=True, append_images=[Image.fromarray(picture(1))], duration=200)
    assert list(map(number_of, shown(Path("a.png")))) == [0, 1]


def test_a_thumbnail_never_stands_in_for_a_missing_video():
    save("in/a.jpg"), save("in/b.jpg"), Path("in/a.mp4").touch()
    folder = VideoFolder(Path("in"))
    assert [folder.matches(name) for name in ("a", "b", "b.jpg")] == [["a.mp4"], [], ["b.jpg"]]


def test_check_takes_pictures_and_frames_beside_a_video(capsys):
    save("videos/cat.jpg"), frames_in("videos/walk", 3), encode("videos/run.mp4")
    rows = ["video,caption,split", "cat.jpg,a cat,train", "walk,a walk,val", "run,a run,test"]
    Path("captions.csv").write_text("\n".join(rows))
    assert main(["check", "captions.csv", "--videos", "videos", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["clips"]) == 3
