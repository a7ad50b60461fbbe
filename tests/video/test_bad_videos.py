import av
import pytest

from tests.video.numbered import H264, encode, ffmpeg, remux
from vidgraph.errors import VidgraphError
from vidgraph.video import probe
from vidgraph.video.pictures import read_pictures
from vidgraph.video.probe import index_video


def refusal(path):
    with pytest.raises(VidgraphError) as caught:
        index_video(path)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value).removeprefix(f"{path}: ")


def packet_places(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize("into_packet", [0, 9])
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", ""), ("b.mp4", "-movflags faststart"), ("c.mkv", ""), ("d.avi", ""), ("e.flv", "")],
)
def test_a_truncated_file_is_refused(tmp_path, name, options, into_packet):
    path = encode(tmp_path / name, f"{H264} {options}")
    path.write_bytes(path.read_bytes()[: packet_places(path)[35][0] + into_packet])
    assert "truncated" in refusal(path)


@pytest.mark.parametrize("container", ["avi", "matroska", "flv"])
def test_a_file_written_to_a_pipe_is_not_taken_for_truncated(tmp_path, plain_mp4, container):
    path = tmp_path / "piped"
    path.write_bytes(ffmpeg("-i", plain_mp4, "-f", container, "-"))
    assert len(index_video(path).times) == 50


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = encode(tmp_path / "old.avi", "-metadata title=cafeX", frames=3)
    path.write_bytes(path.read_bytes().replace(b"cafeX", b"caf\xe9 "))
    assert len(index_video(path).times) == 3


def test_sound_that_outlasts_the_picture_is_not_taken_for_truncation(tmp_path, plain_mp4):
    path = tmp_path / "long-sound.mkv"
    ffmpeg(
        *["-f", "lavfi", "-i", "sine=d=6", "-i"], plain_mp4, *["-c:v", "copy", "-c:a", "aac"], path
    )
    assert index_video(path).duration == pytest.approx(2)


@pytest.mark.parametrize("numbers", [range(50), [30]], ids=["in order", "seeking"])
def test_damage_inside_a_file_is_named_when_it_is_reached(tmp_path, plain_mp4, numbers):
    path, data = tmp_path / "holed.mp4", bytearray(plain_mp4.read_bytes())
    for start, size in packet_places(plain_mp4)[25:33]:
        data[start : start + size] = b"\xff" * size
    path.write_bytes(data)
    index = index_video(path)
    with pytest.raises(VidgraphError, match="holed.mp4: it is damaged after frame 2"):
        list(read_pictures(path, index, numbers))


def test_what_is_not_a_video_is_called_what_it_is(tmp_path):
    cover = encode(tmp_path / "cover.png", "-update 1", frames=1)
    sound, song = tmp_path / "sound.mp4", tmp_path / "song.mp4"
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.2", sound)
    ffmpeg(
        "-i",
        sound,
        "-i",
        cover,
        *["-map", "0", "-map", "1", "-c", "copy", "-disposition:v", "attached_pic"],
        song,
    )
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "page.mp4").write_text("<html>404</html>")
    (tmp_path / "notes.txt").write_text("a line of notes\n" * 200)

    assert "only sound." in refusal(sound)
    assert "cover art" in refusal(song)
    assert "empty" in refusal(tmp_path / "empty.mp4")
    assert "not a video" in refusal(tmp_path / "page.mp4")
    assert "not a video" in refusal(tmp_path / "notes.txt")
    assert "no such file" in refusal(tmp_path / "absent.mp4")


def test_a_video_over_the_size_limit_is_refused(tmp_path):
    path = encode(tmp_path / "wide.mkv", "-vf scale=8200:16 -c:v ffv1", frames=1)
    assert "8200×16 it is over the limit of 8192" in refusal(path)


def test_a_video_over_the_length_limit_is_refused_from_its_header(tmp_path, monkeypatch):
    path = encode(tmp_path / "long.mkv", "-c:v ffv1", frames=50, rate="1/1000")
    monkeypatch.delattr(probe, "report_progress")  # Reading any packet would now fail.
    assert "over the limit of 12 hours" in refusal(path)


def test_a_late_first_timestamp_does_not_count_as_length(tmp_path, plain_mp4):
    path = remux(plain_mp4, tmp_path / "late.mkv", after="-output_ts_offset 50000")
    assert index_video(path).duration == pytest.approx(2)
