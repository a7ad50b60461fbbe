"""A clip has exactly its span's frames and sound, whatever the source's format."""

import json
import subprocess

import av
import numpy as np
import pytest
from PIL import Image

from tests.video.numbered import H264, encode, ffmpeg, number_of, picture, remux
from tests.video.test_pictures import ENCODINGS, REMUXES
from vidgraph.captioning.export import cutting
from vidgraph.captioning.export.cutting import cut_clips
from vidgraph.captioning.export.options import ClipFormat
from vidgraph.video.index import Span

BEEP = "aevalsrc='sin(2*PI*1000*t)*between(t,{0},{0}+0.1)':d={1}:s={2}"


def cut(video, *spans, fps=None, size=None, max_seconds=None):
    form = ClipFormat.parse(fps, size, max_seconds)
    files = dict(cut_clips(video, [Span(*span) for span in spans], form, video.parent))
    return [files[place] for place in range(len(spans))]


def frames_of(clip):
    """Returns each frame's time and pixels."""
    with av.open(str(clip)) as container:
        return [(f.time, f.to_ndarray(format="rgb24")) for f in container.decode(video=0)]


def numbers_in(clip):
    return [number_of(pixels) for _, pixels in frames_of(clip)]


def probed(clip, kind="v"):
    command = ["ffprobe", "-v", "error", "-show_streams", "-select_streams", kind, "-of", "json"]
    return json.loads(subprocess.check_output([*command, clip]))["streams"][0]


def beep_in(clip):
    """Returns when the sound gets loud, and when it ends."""
    with av.open(str(clip)) as container:
        frames = list(container.decode(audio=0))
        stream = container.streams.audio[0]
        samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        onset = frames[0].time + (np.abs(samples) > 0.15).argmax() / stream.rate
        return onset, float(stream.duration * stream.time_base)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("plain") / "plain.mp4")


@pytest.mark.parametrize("name", [*ENCODINGS, *REMUXES])
def test_clips_share_out_the_frames_of_every_format(tmp_path, plain, name):
    video = tmp_path / name
    encode(video, ENCODINGS[name]) if name in ENCODINGS else remux(plain, video, "", REMUXES[name])
    clips = cut(video, (0, 0.52), (0.52, 1.3), (1.3, 2))
    assert [*map(numbers_in, clips)] == [[*range(13)], [*range(13, 33)], [*range(33, 50)]]
    assert [time for time, _ in frames_of(clips[1])] == pytest.approx(np.arange(20) / 25)


def test_overlapping_clips_in_any_order_take_one_pass(tmp_path, plain, monkeypatch):
    passes, shown = [], cutting.shown_frames
    monkeypatch.setattr(cutting, "shown_frames", lambda *a: passes.append(a) or shown(*a))
    clips = cut(remux(plain, tmp_path / "a.mp4"), (1, 2), (0, 2), (0.41, 0.42), (0.4, 1.2))
    assert [*map(numbers_in, clips)] == [[*range(25, 50)], [*range(50)], [10], [*range(10, 30)]]
    assert len(passes) == 1


def test_times_rounded_to_milliseconds_find_their_frames_and_the_rate_stays_exact(tmp_path):
    for name in ("a.mp4", "a.mkv"):
        video = encode(tmp_path / name, rate="30000/1001")
        edges = [round(number * 1001 / 30000, 3) for number in range(0, 50, 7)]
        clips = cut(video, *zip(edges, edges[1:], strict=False))
        assert [*map(numbers_in, clips)] == np.arange(49).reshape(7, 7).tolist()
        assert probed(clips[1])["avg_frame_rate"] == "30000/1001"


def test_a_variable_rate_keeps_each_frames_time_unless_a_rate_is_asked_for(tmp_path):
    kept = "select='lt(n,10)+not(mod(n,5))*lt(n,21)+gte(n,45)'"  # Frame 20 stays for a second.
    video = encode(tmp_path / "a.mkv", f"-vf {kept} -fps_mode vfr {H264}")
    first, second = cut(video, (0.32, 1.2), (1.2, 2))
    assert numbers_in(first) == [8, 9, 10, 15, 20]
    assert [time for time, _ in frames_of(first)] == pytest.approx([0, 0.04, 0.08, 0.28, 0.48])
    assert numbers_in(second) == [20, 45, 46, 47, 48, 49]
    assert [float(probed(clip)["duration"]) for clip in (first, second)] == [0.88, 0.8]
    [steady] = cut(video, (0.32, 0.92), fps=25)
    assert numbers_in(steady) == [8, 9, *[10] * 5, *[15] * 5, *[20] * 3]


def test_another_rate_drops_or_repeats_only_the_clips_own_frames(tmp_path):
    video = encode(tmp_path / "a.mp4")
    assert numbers_in(*cut(video, (0.4, 1.4), fps=5)) == [12, 17, 22, 27, 32]
    assert numbers_in(*cut(video, (0.4, 0.52), fps=50)) == [10, 10, 11, 11, 12, 12]
    [clip] = cut(video, (0, 1.03), fps=16, max_seconds=1.03)
    assert (probed(clip)["avg_frame_rate"], probed(clip)["nb_frames"]) == ("16/1", "16")
    assert len(numbers_in(*cut(video, (0, 1.03), max_seconds=1.03))) == 25


@pytest.mark.parametrize("turn", ["90", "180", "270", "0 -display_hflip", "90 -display_hflip"])
def test_a_turned_video_with_odd_sides_is_stored_as_ffmpeg_shows_it(tmp_path, turn):
    odd = encode(tmp_path / "odd.mp4", "-vf format=yuv444p,pad=97:49 -c:v libx264", frames=20)
    video = remux(odd, tmp_path / "a.mp4", f"-display_rotation {turn}")
    ffmpeg("-ss", 0.2, "-i", video, "-frames:v", 1, tmp_path / "shown.png")
    shown = np.array(Image.open(tmp_path / "shown.png"), float)[:-1, :-1]
    [clip] = cut(video, (0.2, 0.4))
    assert np.abs(frames_of(clip)[0][1] - shown).mean() < 3
    assert "side_data_list" not in probed(clip)


@pytest.mark.parametrize(
    ("size", "expected"), [(None, (192, 48)), (24, (96, 24)), ("128x32", (128, 32))]
)
def test_pixels_become_square(tmp_path, size, expected):
    [clip] = cut(encode(tmp_path / "a.mp4", f"-vf setsar=2 {H264}"), (0.2, 0.28), size=size)
    stream = probed(clip)
    assert (stream["width"], stream["height"]) == expected and numbers_in(clip) == [5, 6]
    assert stream.get("sample_aspect_ratio", "1:1") == "1:1"


def test_another_shape_is_cropped_from_the_middle_and_not_stretched(tmp_path):
    [clip] = cut(encode(tmp_path / "a.mp4"), (1.6, 1.64), size=(48, 48))
    assert np.abs(frames_of(clip)[0][1] - picture(40)[:, 24:72].astype(float)).mean() < 3


def test_interlacing_is_removed_without_a_trace_of_the_next_shot(tmp_path):
    bar = (
        "color=black:s=96x48:r=50:d=0.8[b];color=white:s=16x48:r=50[w];[b][w]overlay=2*n:shortest=1"
    )
    shots = f"{bar}[a];testsrc2=s=96x48:r=50:d=0.4[c];[a][c]concat,interlace=lowpass=0"
    video = tmp_path / "a.mpg"
    ffmpeg("-lavfi", shots, "-c:v", "mpeg2video", "-q:v", 1, "-g", 1, "-flags", "+ildct", video)

    def combing(clip):
        """The bar is upright, so a frame's rows are all alike."""
        return [np.abs(np.diff(p.astype(float), axis=0)).mean() for _, p in frames_of(clip)][:20]

    [clip] = cut(video, (0, 0.8))
    assert min(combing(video)) > 5 and len(frames_of(clip)) == 20
    assert max(combing(clip)) < 1


@pytest.mark.parametrize(
    "options",
    [
        "-vf scale=out_color_matrix=bt709 -pix_fmt yuv420p -colorspace bt709 -c:v libx264",
        "-vf scale=out_range=pc -pix_fmt yuvj420p -c:v mjpeg -q:v 2",
        "-pix_fmt yuv422p10le -c:v ffv1",
        "-c:v png",
    ],
)
def test_colours_survive_every_matrix_range_and_depth(tmp_path, options):
    video = tmp_path / "a.mkv"
    green = "color=0x30c060:s=64x48:d=0.2,format=rgb24"
    ffmpeg("-f", "lavfi", "-i", green, *options.split(), video)
    [clip] = cut(video, (0, 0.2))
    assert frames_of(clip)[0][1][9, 9] == pytest.approx([0x30, 0xC0, 0x60], abs=4)
    assert probed(clip)["pix_fmt"] == "yuv420p"


@pytest.mark.slow
def test_hdr_is_tone_mapped_to_the_colours_of_sdr(tmp_path):
    """By BT.2087 and SMPTE 2084, SDR's red at 100 nits is (117, 69, 45) in HDR10: a dull brown."""
    tags = "color_trc=smpte2084:color_primaries=bt2020"
    coded = f"scale=out_color_matrix=bt2020,format=yuv420p10le,setparams={tags}"
    source = f"color=0x75452d:s=64x48:d=0.08,format=rgb24,{coded}"
    ffmpeg("-lavfi", source, "-c:v", "ffv1", video := tmp_path / "a.mkv")
    [clip] = cut(video, (0, 0.08))
    red, green, blue = frames_of(clip)[0][1][9, 9]
    assert red > 110 and max(green, blue) < 40
    assert (probed(clip)["color_transfer"], probed(clip)["color_primaries"]) == ("bt709", "bt709")


def test_frames_and_pictures_become_clips_with_white_for_transparency(tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for number in range(10):
        Image.fromarray(picture(number)).save(frames / f"{number}.png")
    assert numbers_in(*cut(frames, (0.08, 0.2))) == [2, 3, 4]
    Image.new("RGBA", (33, 33)).save(tmp_path / "a.png")
    [(_, pixels)] = frames_of(*cut(tmp_path / "a.png", (0, 1)))
    assert pixels.shape == (32, 32, 3) and pixels.min() > 250


@pytest.mark.parametrize(
    ("name", "options", "rate"),
    [
        ("a.mp4", f"{H264} -c:a aac", 44100),
        ("a.mkv", f"{H264} -c:a libopus -ac 6 -output_ts_offset 5", 48000),
        ("a.ts", f"{H264} -c:a ac3", 48000),
        ("a.mpg", "-c:v mpeg2video -bf 2 -q:v 3 -c:a mp2 -ac 2", 44100),
        ("a.avi", "-c:v mpeg4 -q:v 3 -c:a pcm_s16le -ac 2", 37000),
    ],
)
def test_the_sound_stays_with_its_frame(tmp_path, plain, name, options, rate):
    beep = BEEP.format(1.2, 2, rate)  # At frame 30.
    ffmpeg("-i", plain, "-f", "lavfi", "-i", beep, *options.split(), video := tmp_path / name)
    for fps in (None, 5):
        clips = cut(video, (0.8, 1.6), (1, 2), fps=fps)
        assert [*map(beep_in, clips)] == [
            pytest.approx((0.4, 0.8), abs=0.004),
            pytest.approx((0.2, 1), abs=0.004),
        ]


def test_sound_that_starts_early_or_late_or_has_a_gap_stays_in_place(tmp_path, plain):
    def muxed(name, beep, video_delay=0, sound_delay=0, filters="anull"):
        inputs = ["-itsoffset", video_delay, "-i", plain, "-itsoffset", sound_delay, "-f", "lavfi"]
        codecs = ["-c:v", "copy", "-af", filters, "-c:a", "pcm_s16le"]
        ffmpeg(*inputs, "-i", BEEP.format(beep, 1.5, 8000), *codecs, tmp_path / name)
        return tmp_path / name

    [clip] = cut(muxed("early.mkv", 1, video_delay=0.4), (0, 2.4))
    assert beep_in(clip) == pytest.approx((0.6, 2), abs=0.004) and len(numbers_in(clip)) == 50
    [clip] = cut(muxed("late.mkv", 0.5, sound_delay=0.7), (0.4, 2))
    assert beep_in(clip) == pytest.approx((0.8, 1.6), abs=0.004)
    [clip] = cut(muxed("gap.mkv", 1.2, filters="aselect='not(between(t,0.3,0.8))'"), (0.2, 2))
    assert beep_in(clip) == pytest.approx((1, 1.8), abs=0.004)


def test_joined_recordings_keep_their_sound_across_the_restart_of_the_clock(tmp_path, plain):
    parts = []
    for beep, channels in ((9, 2), (0.4, 1)):
        sound = ["-f", "lavfi", "-i", BEEP.format(beep, 2, 48000), "-ac", channels, "-c:a", "mp2"]
        parts.append(ffmpeg("-i", plain, *sound, "-c:v", "copy", "-f", "mpegts", "-"))
    (video := tmp_path / "a.ts").write_bytes(b"".join(parts))
    [clip] = cut(video, (2, 3))
    assert numbers_in(clip) == [*range(25)]
    assert beep_in(clip)[0] == pytest.approx(0.4, abs=1 / 25)
