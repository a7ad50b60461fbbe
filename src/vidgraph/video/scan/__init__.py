"""One pass over a video at a small size, which measures what a model would only guess."""

from pathlib import Path
from typing import TYPE_CHECKING

from vidgraph.video.index import VideoIndex
from vidgraph.video.scan.record import Scan

if TYPE_CHECKING:
    from vidgraph.video.scan.measure import OnFrame


def scan_video(path: Path, index: VideoIndex, on_frame: "OnFrame | None" = None) -> Scan:
    """Scan a video. This is a job for a `DecoderProcess`, which alone imports OpenCV.

    `on_frame` gets each frame at its full size.
    """
    from vidgraph.video.scan.measure import measure, small_frames

    return measure(small_frames(path, index, on_frame), index.duration)
