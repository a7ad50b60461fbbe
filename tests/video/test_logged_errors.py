"""What a decoder skips, conceals or gives up on reaches the log of the process that asked."""

import logging
import sys

import pytest
from PIL import Image

from tests.video.numbered import encode
from tests.video.test_bad_videos import packet_places
from vidgraph.errors import VidgraphError
from vidgraph.video.pictures import read_pictures
from vidgraph.video.probe import index_video
from vidgraph.video.worker import DecoderProcess


@pytest.fixture(scope="module")
def decoder():
    with DecoderProcess() as process:
        yield process


def read(decoder, path, numbers=None):
    index = decoder.call(index_video, path)
    return list(decoder.stream(read_pictures, path, index, numbers or range(len(index.times))))


def overwritten(source, target, packets, spared=0.0):
    """A copy in which these packets are noise, but for a share at the start of each."""
    data = bytearray(source.read_bytes())
    for start, size in packet_places(source)[packets]:
        kept = int(size * spared)
        data[start + kept : start + size] = b"\xff" * (size - kept)
    target.write_bytes(data)
    return target


@pytest.mark.parametrize("numbers", [None, [49]], ids=["in order", "seeking"])
def test_an_intact_video_logs_nothing(decoder, plain_mp4, caplog, numbers):
    caplog.set_level(logging.DEBUG, "vidgraph")
    assert read(decoder, plain_mp4, numbers) and not caplog.records


def test_a_skipped_start_is_logged(decoder, plain_mp4, tmp_path, caplog):
    path = overwritten(plain_mp4, tmp_path / "start.mp4", slice(12))
    assert len(read(decoder, path)) == 50 - 12
    assert f"{path}: skipping a start that can't be decoded" in caplog.text


def test_concealed_damage_is_logged_once_with_its_frame(decoder, tmp_path, caplog):
    whole = encode(tmp_path / "whole.mp4", "-c:v mpeg4 -g 10", frames=30)
    path = overwritten(whole, tmp_path / "blocks.mp4", slice(10, 21, 10), spared=0.5)
    assert len(read(decoder, path)) == 30
    assert caplog.messages == [f"{path}: FFmpeg conceals damage at frame 10, and perhaps later."]


def test_decords_failure_is_logged_before_pyav_takes_over(decoder, plain_mp4, tmp_path, caplog):
    path = overwritten(plain_mp4, tmp_path / "holed.mp4", slice(25, 33))
    with pytest.raises(VidgraphError, match="it is damaged after frame"):
        read(decoder, path, [30])
    assert f"{path}: decord failed" in caplog.text


def test_an_install_without_decord_draws_no_warning(plain_mp4, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "decord", None)
    assert list(read_pictures(plain_mp4, index_video(plain_mp4), [49])) and not caplog.records


def test_pillows_warning_is_logged_for_each_file(decoder, tmp_path, caplog):
    cut_short = b"Exif\0\0II*\0\x08\0\0\0\x05\0"  # It promises five tags, and has none.
    for path in (tmp_path / "a.jpg", tmp_path / "b.jpg"):
        Image.new("RGB", (8, 8)).save(path, exif=cut_short)
        assert len(read(decoder, path)) == 1
        assert f"{path}: Corrupt EXIF data" in caplog.text


def test_the_parents_log_level_decides(decoder, tmp_path, caplog):
    bare = encode(tmp_path / "bare.h264", frames=3)
    caplog.set_level(logging.WARNING, "vidgraph")
    caplog.handler.setLevel(logging.INFO)
    decoder.call(index_video, bare)
    assert not caplog.records
    caplog.set_level(logging.INFO, "vidgraph")
    decoder.call(index_video, bare)
    assert "no usable timestamps; assuming 25 frames per second" in caplog.text
