"""One pass over a video at a small size, which measures what a model would only guess."""

from pathlib import Path

from vidgraph.video.index import VideoIndex
from vidgraph.video.scan.record import Scan


def scan_video(path: Path, index: VideoIndex) -> Scan:
    """Scan a video. This is a job for a `DecoderProcess`, which alone imports OpenCV."""
    from vidgraph.video.scan.measure import measure, small_frames

    return measure(small_frames(path, index), index.duration)
