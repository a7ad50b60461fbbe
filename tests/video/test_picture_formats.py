"""A picture is opened by its content, and looks as it does in a photo viewer."""

import struct
import sys
import zlib
from pathlib import Path

import av
import cv2
import numpy as np
import pillow_avif  # noqa: F401
import pillow_heif
import pytest
from PIL import Image, TiffImagePlugin

from tests.video.numbered import HEIGHT, WIDTH, encode, ffmpeg, number_of, picture, plain_decode
from tests.video.test_picture_files import inside, save, shown  # noqa: F401
from vidgraph.captioning.inputs import find_videos
from vidgraph.errors import VidgraphError
from vidgraph.migrate.stale import misread_pixels
from vidgraph.settings.data import SamplingSettings
from vidgraph.video.index import Span
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video
from vidgraph.video.scan.measure import small_frames

pillow_heif.register_heif_opener()
RAMP = np.tile(np.arange(256), (4, 1))


def tiled_heic(path, **options):
    Image.fromarray(picture(37)).resize((2 * WIDTH, 2 * HEIGHT)).save(
        path, "HEIF", tile_size=64, **options
    )
    return Path(path)


def sticker(path, options, alpha=0):
    """Three frames of a black square, on black whose opacity is `alpha`."""
    pixels = np.zeros((32, 32, 4), np.uint8)
    pixels[..., 3], pixels[8:24, 8:24, 3] = alpha, 255
    raw = "-f rawvideo -pix_fmt rgba -s 32x32 -i -"
    ffmpeg(*raw.split(), *options.split(), "-threads", 1, path, data=pixels.tobytes() * 3)
    return Path(path)


def is_misread(path):
    return bool(misread_pixels([Path(path)]))


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "JPEG", "PNG", "WEBP", "JPEG2000", "PPM"])
def test_a_picture_opens_under_any_name(kind):
    for name in ("a.JPG", "a.gif", "a.mp4", "a"):
        assert list(map(number_of, shown(save(name, 37, format=kind)))) == [37]


def test_a_video_opens_under_a_pictures_name_and_motion_jpeg_is_no_picture():
    assert len(shown(encode(Path("a.mp4"), frames=3).rename("a.jpg"))) == 3
    Path("a.mjpeg").write_bytes(save("b.jpg").read_bytes() * 3)
    assert len(shown(Path("a.mjpeg"))) == 3


def test_a_folder_gives_pictures_of_every_format():
    names = ["in/a.avif", "in/b.HEIC", "in/c.jfif", "in/d.jp2", "in/e.ppm", "in/f.tga"]
    for name in names:
        save(name, 5)
    clips = find_videos([Path("in")])[0]
    assert list(clips.values()) == list("abcdef")
    assert [number_of(shown(clip)[0]) for clip in clips] == [5] * 6


def test_a_heics_tiles_are_joined_and_never_read_one_by_one():
    [pixels] = shown(path := tiled_heic("a.heic"))
    assert pixels.shape == (2 * HEIGHT, 2 * WIDTH, 3) and number_of(pixels) == 37
    assert is_misread(path) and not is_misread(save("plain.heic", thumbnails=[32]))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(VidgraphError, match="a.heic: it is damaged"):
        shown(path)


def test_a_heic_gives_its_primary_image_and_not_a_grey_one_before_it():
    others = {"append_images": [Image.fromarray(picture(37))], "primary_index": 1}
    Image.new("L", (2 * WIDTH, 2 * HEIGHT), 40).save("a.heic", save_all=True, **others)
    assert list(map(number_of, shown(Path("a.heic")))) == [37]


@pytest.mark.parametrize("name", ["a.heic", "a.avif", "a.tif"])
def test_a_photo_is_turned_once(name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture(37)).transpose(Image.Transpose.ROTATE_90).save(
        name, exif=exif.tobytes()
    )
    assert number_of(shown(Path(name))[0]) == 37 and index_video(Path(name)).width == WIDTH


def test_a_photo_is_turned_though_another_exif_tag_has_a_wrong_type():
    tags = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    photo = save("a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4))
    index = index_video(photo)
    assert (index.width, index.height) == (HEIGHT, WIDTH)


@pytest.mark.parametrize("exif", [b"garbage!", b"II*\0"])
@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_damaged_exif_does_not_spoil_a_picture(name, exif):
    assert index_video(save(name, exif=b"Exif\0\0" + exif)).width == WIDTH


def test_only_heic_and_avif_need_their_plugins(monkeypatch):
    heic, jpeg = save("a.heic"), save("a.jpg")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert len(shown(jpeg)) == 1
    with pytest.raises(VidgraphError, match="a.heic: .* `pip install pillow-heif"):
        shown(heic)


@pytest.mark.parametrize(
    ("values", "was_right"),
    [
        ((RAMP / 255).astype("f4"), False),
        (RAMP.astype("f4"), True),
        ((RAMP * 3 - 400).astype("f4"), False),
        (RAMP.astype("i4"), False),
        ((RAMP * 257).astype("i4"), True),
        (RAMP / 255, None),
        ((np.dstack([0 * RAMP, 0 * RAMP, RAMP]) / 255).astype("f4"), None),  # Red, in BGR.
    ],
)
def test_a_tiffs_floats_and_integers_span_black_to_white(values, was_right):
    cv2.imwrite("a.tif", values, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert np.abs(shown(Path("a.tif"))[0][..., 0] - RAMP).max() <= 1
    assert is_misread("a.tif") == (was_right is False)  # None: it was refused.


def test_a_float_that_is_no_number_is_black():
    Image.fromarray(np.array([[np.nan, 0.5, 1, np.inf]], "f4")).save("a.tif")
    assert shown(Path("a.tif"))[0][0, :, 0].tolist() == [0, 127, 255, 255]


def test_a_raw_files_thumbnail_is_not_taken_for_the_photo():
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[254], tags[330] = 1, 8
    with pytest.raises(VidgraphError, match="a.dng: it is a camera's raw file"):
        shown(save("a.dng", format="TIFF", tiffinfo=tags))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(options):
    path = Path("a.jpg")
    noise = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    Image.fromarray(noise).save(path, **options)
    data, whole = path.read_bytes(), np.asarray(Image.open(path))
    for kept in (data[:-1], data[:-2], data[:-2] + bytes(50)):
        path.write_bytes(kept)
        assert np.array_equal(shown(path)[0], whole)
    at_restart = data.rfind(b"\xff\xd3") if "restart_marker_blocks" in options else -40
    for kept in (data[:-40], data[:at_restart], data[: len(data) // 2], data[:-200] + bytes(20)):
        path.write_bytes(kept)
        with pytest.raises(VidgraphError, match="a.jpg: it is damaged"):
            shown(path)


@pytest.mark.parametrize(("name", "turned"), [("a.jpg", False), ("a.jpg", True), ("a.png", False)])
def test_a_large_photo_is_reduced_but_boxes_refer_to_its_own_size(name, turned):
    image, exif = Image.fromarray(picture(37)).resize((16_501, 97)), Image.Exif()
    exif[0x0112] = 6 if turned else 1
    (image.transpose(Image.Transpose.ROTATE_90) if turned else image).save(name, exif=exif)
    [pixels] = shown(path := Path(name))
    assert pixels.shape == (25, 4126, 3) and number_of(pixels) == 37
    sampling = SamplingSettings(frames=1, short_side=32)
    [(_, arrays)] = sample_video(path, index_video(path), [Span(0, 1)], sampling, None)
    assert SampledClip(arrays).size == (16_501, 97)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(16_000, 16_000), (30_000, 30_000), (65_001, 1)])
@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_picture_over_the_limit_is_refused_from_its_header(name, size, monkeypatch):
    if name == "a.png":  # An animation that clears its canvas after each frame.
        second = Image.fromarray(picture(1))
        data = save(name, save_all=True, append_images=[second], disposal=1).read_bytes()
        header = b"IHDR" + struct.pack(">II", *size) + data[24:29]
        data = data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]
    else:
        stated = struct.pack(">HH", HEIGHT, WIDTH)
        data = save(name).read_bytes().replace(stated, struct.pack(">HH", *size[::-1]), 1)
    Path(name).write_bytes(data)
    for allocator in ("new", "fill"):
        monkeypatch.setattr(Image.core, allocator, lambda *_: pytest.fail("It was allocated."))
    with pytest.raises(VidgraphError, match=f"{name}: .* over the limit of 250 megapixels"):
        index_video(Path(name))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vp9.webm", "-c:v libvpx-vp9 -pix_fmt yuva420p"),
        ("vp8.mkv", "-c:v libvpx -auto-alt-ref 0"),
        ("prores.mov", "-c:v prores_ks -profile:v 4444"),
        ("animation.mov", "-c:v qtrle"),
        ("a.png", "-f apng"),
    ],
)
def test_a_transparent_video_is_on_white_and_an_opaque_one_is_as_it_was(name, options):
    path = sticker(name, options)
    small = [frame.pixels for frame in small_frames(path, index_video(path))]
    for pixels in (frames := shown(path) + small):
        assert pixels[1, 1].min() > 245 and pixels[len(pixels) // 2, len(pixels) // 2].max() < 10
    assert len(frames) == 6 and is_misread(path)
    sticker(name, options, alpha=255)
    assert np.array_equal(shown(path), plain_decode(path, range(3))) and not is_misread(path)


def test_an_animated_avif_keeps_its_frames_and_its_alpha():
    first, second = (Image.new("RGBA", (16, 16), (0, 0, 0, alpha)) for alpha in (0, 255))
    first.save("a.avif", save_all=True, append_images=[second], duration=200)
    assert [pixels.mean().round() for pixels in shown(Path("a.avif"))] == [255, 0]


def test_an_unused_fourth_byte_is_no_transparency():
    pixels = np.dstack([picture(37), np.zeros((HEIGHT, WIDTH), np.uint8)])
    with av.open("a.avi", "w") as output:
        stream = output.add_stream("rawvideo", 25, width=WIDTH, height=HEIGHT, pix_fmt="bgra")
        output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgba")))
    assert number_of(shown(Path("a.avi"))[0]) == 37
