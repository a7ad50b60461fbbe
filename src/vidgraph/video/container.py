"""Opens a video with PyAV and decodes it in order, with messages in place of FFmpeg's errors."""

import logging
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.codec.context import Flags
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from vidgraph.errors import VidgraphError
from vidgraph.video.alpha import decoder_with_alpha
from vidgraph.video.framing import Framer, best_stream, container_crop
from vidgraph.video.worker import report_progress

log = logging.getLogger(__name__)
REPLACE = "Copy or download it again."
# FFmpeg also makes videos of still pictures and of text files.
_NOT_VIDEOS = ("_pipe", "image2", "tty")
_ONLY_FILES = {"protocol_whitelist": "file"}  # A playlist may name addresses.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"}  # Old files have tags that are not UTF-8.


class DamagedFrames(VidgraphError):
    """Decoding failed part of the way, so the frames before may be sound."""


def job_cores() -> int:
    """Return the job's cores, which Snakemake and SLURM state in OMP_NUM_THREADS."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(stated) if stated.isdigit() else os.cpu_count() or 1)


def decoding_threads() -> int:
    return min(job_cores(), 4)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    if not path.is_file():
        raise VidgraphError(f"{path}: there is no such file. Check the path.")
    if not path.stat().st_size:
        raise VidgraphError(f"{path}: the file is empty. {REPLACE}")
    try:
        # A relative `take:1.mp4` would be taken for a protocol.
        with av.open(str(path.absolute()), container_options=_ONLY_FILES, **_ANY_TAGS) as container:
            yield container, _picture_stream(path, container)
    except PermissionError as error:
        raise VidgraphError(f"{path}: you may not read it. Check its permissions.") from error
    except av.FFmpegError as error:
        raise VidgraphError(
            f"{path}: it is damaged, truncated or not a video ({error.strerror}). {REPLACE}"
        ) from error


def _picture_stream(path: Path, container: InputContainer) -> VideoStream:
    if container.format.name.endswith(_NOT_VIDEOS):
        raise VidgraphError(
            f"{path}: it is not a video, nor a picture of a known format. "
            "Convert it to JPEG or MP4, or leave it out."
        )
    if not (streams := _without_covers(container)):
        if not container.streams.audio:
            raise VidgraphError(f"{path}: it is damaged, truncated or not a video. {REPLACE}")
        held = "sound and cover art" if container.streams.video else "sound"
        raise VidgraphError(f"{path}: it has no video track, only {held}. Leave it out.")
    stream = best_stream(streams)
    if stream.codec_context is None:
        raise VidgraphError(f"{path}: FFmpeg has no decoder for it. Convert it to H.264.")
    return stream


def _without_covers(container: InputContainer) -> list[VideoStream]:
    return [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]


def reframing(path: Path) -> str:
    """How the pictures differ from those of the first stream, plainly decoded. Mostly not at all.

    Those are what decord gives.
    """
    with open_video(path) as (container, stream):
        streams = _without_covers(container)
        if stream is not max(streams, key=lambda s: bool(s.disposition & Disposition.default)):
            return f"from its stream of {stream.width}×{stream.height}"
        if container_crop(container, stream):
            return "with its container's crop"
        stated = stream.width
        for packet in container.demux(stream):
            report_progress()
            try:
                for frame in packet.decode():  # To stay aligned, it may keep some of the left.
                    return "with its left edge cropped" if 0 < frame.width - stated < 128 else ""
            except av.InvalidDataError as error:
                log.warning(
                    "%s: a packet at its start can't be decoded (%s).", path, error.strerror
                )
    return ""


def decode_in_order(path: Path, threads: int | None = None) -> Generator[av.VideoFrame, None, None]:
    """Yield every frame that a player shows. FFmpeg drops those that an edit list hides."""
    with open_video(path) as (container, stream):
        decoder = decoder_with_alpha(stream)
        decoder.thread_type = "AUTO"
        decoder.thread_count = threads or decoding_threads()
        decoder.flags |= Flags.unaligned
        shown, framed = 0, Framer(path, container_crop(container, stream))
        skipped = concealed = False  # Each is logged once.
        for packet in container.demux(stream):
            report_progress()
            if not packet.size and packet.pts is not None:
                continue  # It repeats the last picture, but the decoder would take it for the end.
            try:
                frames = decoder.decode(packet)
            except av.InvalidDataError as error:
                if shown:
                    fault = f"it is damaged after frame {shown}"
                    raise DamagedFrames(f"{path}: {fault}. {REPLACE}") from error
                if not skipped:  # A recording may start between keyframes.
                    log.warning(
                        "%s: skipping a start that can't be decoded (%s).", path, error.strerror
                    )
                skipped = True
                continue
            if not concealed and (concealed := any(frame.is_corrupt for frame in frames)):
                log.warning(
                    "%s: FFmpeg conceals damage at frame %d, and perhaps later.", path, shown
                )
            shown += len(frames)
            yield from map(framed, frames)
        if not shown:
            raise VidgraphError(f"{path}: none of its frames can be decoded. {REPLACE}")
